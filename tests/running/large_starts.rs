//! Rough starts with 100,000 unknowns.

use std::time::{Duration, Instant};

use sundials_ida::{ErrorKind, Ida, InitCond, LinSolver, Model, Scalar, anyhow};

use crate::common::checks::*;
use crate::common::suspects::both_ways;

const CELLS: usize = 50_000;

/// A line of capacitors, each fed through a diode and a resistor from 5 V. The second variable of each
/// cell is the diode's voltage, which is 0.6 V while the capacitor is empty.
#[derive(Clone, Copy)]
struct Line;

impl Model for Line {
    fn residual<S: Scalar>(
        &self,
        _: S,
        y: &[S],
        yp: &[S],
        _: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()> {
        for k in (0..y.len()).step_by(2) {
            let current = (5.0 - y[k] - y[k + 1]) / 1e3;
            let neighbours = y[k.saturating_sub(2)] + y[(k + 2).min(y.len() - 2)] - 2.0 * y[k];
            r[k] = 1e-12 * yp[k] - current - neighbours / 1e3;
            r[k + 1] = current - 4.4e-3 * ((y[k + 1] - 0.6) / 0.025).exp();
        }
        Ok(())
    }
}

#[test]
fn a_long_line_of_diodes_starts_under_any_solver() {
    let cases = [
        (2 * CELLS, LinSolver::default()),
        (2000, LinSolver::spgmr()),
    ];
    for (builder, (n, linsolver)) in both_ways(Line).into_iter().zip(cases) {
        let builder = builder
            .linsolver(linsolver)
            .algebraic_vars_idx((1..n).step_by(2));
        let mut solver = builder.compute_initcond(InitCond::Yp0).build().unwrap();
        let start = solver.init_step(0.0, vec![0.0; n], vec![0.0; n]).unwrap();
        for k in (0..n).step_by(2) {
            assert_near(start.y[k + 1], 0.6, 1e-6);
            assert_near(start.ydot[k], 4.4e9, 1e6);
        }
    }
}

#[test]
fn a_deadline_ends_a_hopeless_search() {
    let builder = Ida::builder(|_, y, yp, r| {
        (0..y.len()).for_each(|k| r[k] = yp[k] + y[k].sin() + 2.0);
    });
    let deadline = Instant::now() + Duration::from_millis(300);
    let mut solver = builder.compute_initcond(InitCond::Y0).build().unwrap();
    solver.set_deadline(deadline);
    let result = solver.solve_from([0.0, 1.0], vec![1.0; 2 * CELLS]);
    failure(result, ErrorKind::Cancelled, &[]);
}
