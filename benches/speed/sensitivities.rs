//! Derivatives of a solution with respect to its parameters.

use sundials_ida::anyhow::{Context, Result, ensure};
use sundials_ida::reference::c_problems::RobertsonInC;

use crate::problems::{Classic, Robertson};
use crate::table::{Filter, at_least, ratio, time};
use crate::timing::{Inputs, race};

pub fn run(filter: &Filter) -> Result<()> {
    let mut table = filter.table("Sensitivities", ["baseline", "ours", "ratio", "target"]);
    table.row("Robertson, 3 forward, to C IDAS", robertson_forward)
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
