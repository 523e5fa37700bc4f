//! Derivatives of a solution with respect to its parameters.

use sundials_ida::anyhow::{Context, Result, ensure};
use sundials_ida::reference::c_problems::RobertsonInC;
use sundials_ida::{Ida, Model, Scalar};

use crate::problems::{Classic, Robertson};
use crate::table::{Filter, at_least, ratio, time, verdict};
use crate::timing::{Inputs, race};

pub fn run(filter: &Filter) -> Result<()> {
    let mut table = filter.table("Sensitivities", ["baseline", "ours", "ratio", "target"]);
    table.row("Robertson, 3 forward, to C IDAS", robertson_forward)?;
    table.row("10,000 parameters, to 1,000", many_parameters)
}

/// One decay whose rate is the mean of all parameters.
struct Pooled;

impl Model for Pooled {
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        r[0] = yp[0] + p.iter().sum::<S>() / p.len() as f64 * y[0];
        Ok(())
    }
}

/// Proportion would be ten times as long. The target leaves room for the caches.
fn many_parameters() -> Result<[String; 4]> {
    let solve = |count: usize| -> Result<()> {
        let mut solver = Ida::autodiff(Pooled)
            .params(vec![1.0; count])
            .sensitivities(true)
            .build()?;
        let slopes = solver.solve([0.0, 1.0], [1.0], [-1.0])?.sensitivities;
        let total = slopes.context("they were asked for")?.sum();
        ensure!(
            (total + f64::exp(-1.0)).abs() < 1e-5,
            "the sensitivities add up to {total}"
        );
        Ok(())
    };
    let [few, many] = race([&mut || solve(1000), &mut || solve(10_000)])?;
    Ok([
        time(few),
        time(many),
        ratio(many, few),
        verdict("≤ 15×", many <= 15 * few),
    ])
}

/// C has hand-written derivatives, and ours are automatic.
fn robertson_forward() -> Result<[String; 4]> {
    let (rates, rtol, atol) = (Robertson::RATES, 1e-6, 1e-10);
    let inputs = Inputs::of(&Robertson);
    let in_c = RobertsonInC {
        rates,
        rtol,
        atol: [atol; 3],
        max_steps: 500,
    };
    let builder = || {
        Robertson
            .model()
            .rtol(rtol)
            .atol(atol)
            .params(rates)
            .sensitivities(true)
    };

    let (_, expected, _) = in_c.forward(&inputs.times)?;
    let found = inputs
        .solve(builder())?
        .sensitivities
        .context("they were asked for")?;
    for ((index, found), expected) in found.indexed_iter().zip(&expected) {
        let allowed = 100.0 * (rtol * expected.abs() + atol / rates[index.2]);
        ensure!(
            (found - expected).abs() <= allowed,
            "{index:?}: {found} against {expected}"
        );
    }
    let [c, ours] = race([
        &mut || Ok(in_c.forward(&inputs.times).map(drop)?),
        &mut inputs.ours(builder),
    ])?;
    Ok([time(c), time(ours), ratio(c, ours), at_least(1.0, c, ours)])
}
