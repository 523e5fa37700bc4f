//! Chains from their Lagrangian, against the stabilised index-2 form as an expert writes it.

use std::hint::black_box;

use sundials_ida::anyhow::{Result, ensure};
use sundials_ida::{Builder, Ida, LinSolver, Model, Scalar, Solution};

use crate::problems::{Rods, even_times};
use crate::scaling::Cost;
use crate::table::{Filter, ratio, time, verdict};
use crate::timing::{Inputs, race};

pub fn run(filter: &Filter) -> Result<()> {
    let mut table = filter.table(
        "A Lagrangian against the form by hand",
        ["by hand", "ours", "ours/hand", "target"],
    );
    table.row("pendulum, 100 s", || against_hand(1, 100.0, 1e-8))?;
    table.row("double pendulum, 100 s", || against_hand(2, 100.0, 1e-8))?;
    table.row("100 links, 1 s", || against_hand(100, 1.0, 1e-6))?;

    let mut table = filter.table(
        "A Lagrangian from rough values",
        ["start", "peak memory", "1 s run", "share", "target"],
    );
    for links in [250, 1000, 4000] {
        table.row(&format!("{links} links"), || rough_start(links))?;
    }
    Ok(())
}

/// Each link has the unknowns x, y, u, v, λ and μ, and its rows are in the order that suits a band.
#[derive(Clone, Copy)]
struct Stabilised(Rods);

impl Model for Stabilised {
    #[inline]
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        let (links, rates) = (y.as_chunks::<6>().0, yp.as_chunks::<6>().0);
        let (zero, length) = (S::from(0.0), self.0.length);
        let (mut dx, mut dy, mut u_above, mut v_above) = (y[0], y[1], zero, zero);
        let rows = links.iter().zip(rates).zip(r.as_chunks_mut::<6>().0);
        for (i, ((&[x, y, u, v, lambda, mu], rate), r)) in rows.enumerate() {
            let [dx_below, dy_below, lambda_below, mu_below] = match links.get(i + 1) {
                Some(below) => [below[0] - x, below[1] - y, below[4], below[5]],
                None => [zero; 4],
            };
            *r = [
                rate[0] - u + mu * dx - mu_below * dx_below,
                rate[1] - v + mu * dy - mu_below * dy_below,
                rate[2] + lambda * dx - lambda_below * dx_below,
                rate[3] + lambda * dy - lambda_below * dy_below + Rods::GRAVITY,
                dx * (u - u_above) + dy * (v - v_above),
                0.5 * (dx * dx + dy * dy - length * length),
            ];
            (dx, dy, u_above, v_above) = (dx_below, dy_below, u, v);
        }
        Ok(())
    }
}

/// Those of `Ida::lagrangian`'s settings that a user can make, without which this form is slower or fails.
fn tuned<D>(builder: Builder<'static, D>, links: usize, tolerance: f64) -> Builder<'static, D> {
    let is_multiplier = |j: &usize| j % 6 >= 4;
    builder
        .algebraic_vars_idx((0..6 * links).filter(is_multiplier))
        .exclude_algvar_from_error(true)
        .rtol(tolerance)
        .atol_vec((0..6 * links).map(|j| if is_multiplier(&j) { 1e100 } else { tolerance }))
        .nonlin_conv_coef(0.02)
        .max_steps(1_000_000)
}

/// The form by hand gets a consistent start, and the quickest of the dense or band solver and `auto()`.
fn against_hand(links: usize, end: f64, tolerance: f64) -> Result<[String; 4]> {
    let rods = Rods::metre(links);
    let inputs = Inputs {
        times: even_times(end, 100),
        y0: (1..=links)
            .flat_map(|i| [i as f64 * rods.length, 0.0, 0.0, 0.0, 0.0, 0.0])
            .collect(),
        yp0: [0.0, 0.0, 0.0, -Rods::GRAVITY, 0.0, 0.0].repeat(links),
    };
    let by_hand = |linsolver: LinSolver| {
        tuned(Ida::autodiff(Stabilised(rods)), links, tolerance).linsolver(linsolver)
    };
    let stored = match links {
        ..=2 => LinSolver::dense(),
        _ => LinSolver::band(11, 11),
    };
    let derived = || -> Result<Solution> {
        let mut solver = Ida::lagrangian(rods)
            .rtol(tolerance)
            .atol(tolerance)
            .build()?;
        Ok(solver.solve_from(&inputs.times, rods.start())?)
    };
    let (found, expected) = (
        derived()?.values.y,
        inputs.solve(by_hand(stored.clone()))?.values.y,
    );
    let (found, expected) = (found[[1, 2 * links - 1]], expected[[1, 6 * links - 5]]);
    ensure!(
        (found - expected).abs() < 100.0 * tolerance,
        "{found} against {expected}"
    );

    let [stored, auto, ours] = race([
        &mut inputs.ours(|| by_hand(stored.clone())),
        &mut inputs.ours(|| by_hand(LinSolver::auto())),
        &mut || derived().map(|solution| drop(black_box(solution))),
    ])?;
    let hand = stored.min(auto);
    let met = ours <= hand.mul_f64(1.3);
    Ok([
        time(hand),
        time(ours),
        ratio(ours, hand),
        verdict("≤ 1.3×", met),
    ])
}

fn rough_start(links: usize) -> Result<[String; 5]> {
    let measure = || Cost::of("rods", "Lagrangian", links);
    let start = measure()?.min(measure()?).min(measure()?);
    let mut cells = [
        time(start.time),
        start.memory(),
        String::new(),
        String::new(),
        String::new(),
    ];
    if links == 1000 {
        let rods = Rods::metre(links);
        let [run] = race([&mut || {
            let mut solver = Ida::lagrangian(rods).rtol(1e-6).atol(1e-6).build()?;
            Ok(solver.solve_from([0.0, 1.0], rods.start()).map(drop)?)
        }])?;
        let met = 10 * start.time <= run;
        cells[2..].clone_from_slice(&[time(run), ratio(start.time, run), verdict("≤ 0.1×", met)]);
    }
    Ok(cells)
}
