//! What watching a model's branches costs, against the same run without safeguards.

use sundials_ida::anyhow::Result;
use sundials_ida::{Ida, LinSolver, Model, Scalar};

use crate::table::{Filter, ratio, time, verdict};
use crate::timing::{Inputs, race};

const CELLS: usize = 10_000;

/// Burgers' equation on a ring, with Godunov's upwind flux. The flow goes both ways.
struct Upwind;

impl Model for Upwind {
    fn residual<S: Scalar>(&self, _t: S, u: &[S], up: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        let flux = |left: S, right: S| {
            let speed = left.max(-right).max(0.0);
            0.5 * CELLS as f64 * speed * speed
        };
        let mut inflow = flux(u[CELLS - 1], u[0]);
        for cell in 0..CELLS {
            let outflow = flux(u[cell], u[(cell + 1) % CELLS]);
            r[cell] = up[cell] - inflow + outflow;
            inflow = outflow;
        }
        Ok(())
    }
}

pub fn run(filter: &Filter) -> Result<()> {
    let mut table = filter.table("Branches", ["watched", "unwatched", "ratio", "target"]);
    table.row("upwind, 10,000 cells", || {
        let wave = |cell| 0.2 + (std::f64::consts::TAU * cell as f64 / CELLS as f64).sin();
        let (y0, rest): (Vec<f64>, _) = ((0..CELLS).map(wave).collect(), vec![0.0; CELLS]);
        let mut yp0 = rest.clone();
        Upwind.residual(0.0, &y0, &rest, &[], &mut yp0)?;
        yp0.iter_mut().for_each(|rate| *rate = -*rate);
        let times = vec![0.0, 0.1];
        let inputs = Inputs { times, y0, yp0 };
        let builder = |safeguards| {
            let builder = Ida::autodiff(Upwind).linsolver(LinSolver::auto());
            builder.atol(1e-6).max_steps(100_000).safeguards(safeguards)
        };
        let [watched, unwatched] = race([
            &mut inputs.ours(|| builder(true)),
            &mut inputs.ours(|| builder(false)),
        ])?;
        let met = watched <= unwatched.mul_f64(1.3);
        Ok([
            time(watched),
            time(unwatched),
            ratio(watched, unwatched),
            verdict("≤ 1.3×", met),
        ])
    })
}
