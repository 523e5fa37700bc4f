//! With no `linsolver`, a closure gets the bits of the dense solver without its cost.

use allocation_counter::measure;
use fastrand::Rng;
use sundials_ida::anyhow::ensure;
use sundials_ida::{Builder, Constraint, Ida, InitCond, LinSolver, Solution};

use crate::common::checks::assert_near;
use crate::common::problems::{Classic, Heat};

/// Asserts the equality of two outcomes, and gives the residual calls that each spent on Jacobians.
#[track_caller]
fn same_as_dense<'a>(
    builder: impl Fn() -> Builder<'a>,
    times: &[f64],
    [y0, yp0]: &[Vec<f64>; 2],
) -> [u64; 2] {
    let run = |builder: Builder<'_>| {
        let mut solver = builder.build().unwrap();
        let outcome = solver.solve(times, y0, yp0).map_err(|error| error.kind());
        let mut stats = solver.stats();
        let calls = std::mem::take(&mut stats.lin_res_evals);
        (
            (outcome.map(|solution: Solution| solution.values), stats),
            calls,
        )
    };
    let (default, dense) = (run(builder()), run(builder().linsolver(LinSolver::dense())));
    assert_eq!(default.0, dense.0);
    [default.1, dense.1]
}

/// A term of equation `row` that the pattern at the start may not show.
#[derive(Clone, Copy)]
struct Hidden {
    kind: u8,
    row: usize,
    column: usize,
    weight: f64,
    level: f64,
}

impl Hidden {
    fn value(self, t: f64, y: &[f64]) -> f64 {
        let (own, other) = (y[self.row], y[self.column]);
        self.weight
            * match self.kind {
                0 => other,
                1 => (t - self.level).max(0.0) * other,
                2 => (self.level - other).max(0.0),
                3 => (other - own).max(0.0).powi(2),
                4 => t * y[(self.column + (4.0 * t) as usize) % y.len()],
                _ => (1.0 - own) * (1.0 - other),
            }
    }
}

#[test]
fn hidden_and_changing_dependencies_leave_the_bits_alone() {
    let mut calls = [0; 2];
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let (n, reach) = (rng.usize(100..200), rng.usize(1..12));
        let rates = Vec::from_iter((0..n).map(|_| 10_f64.powf(3.0 * rng.f64() - 1.0)));
        let terms = Vec::from_iter((0..rng.usize(..12)).map(|_| Hidden {
            kind: rng.u8(..6),
            row: rng.usize(..n),
            column: rng.usize(..n),
            weight: 10_f64.powi(rng.i32(-12..2)),
            level: rng.f64(),
        }));
        // Equations out of order and of unlike scales make the pivots move.
        let (shift, tolerance) = (rng.usize(..3), 10_f64.powi(rng.i32(-7..-2)));
        let constraint = [
            None,
            Some(Constraint::NonNegative),
            Some(Constraint::Positive),
        ][rng.usize(..3)];
        let builder = || {
            let builder = Ida::builder(|t, y, yp, r| {
                for (i, r) in r.iter_mut().enumerate() {
                    let near = y[i.saturating_sub(reach)] * y[(i + 1).min(n - 1)];
                    let rate = if i % 7 == 3 { 0.0 } else { yp[i] };
                    *r = rate + rates[i] * (y[i] - 0.3 * near);
                }
                terms.iter().for_each(|term| {
                    r[term.row] -= 0.1 * rates[term.row] * term.value(t, y).tanh()
                });
                r.iter_mut().step_by(5).for_each(|r| *r *= 1e3);
                r.rotate_left(shift);
            });
            (builder
                .rtol(tolerance)
                .atol(tolerance)
                .compute_initcond(InitCond::Yp0))
            .algebraic_vars_idx((3..n).step_by(7))
            .constraints(
                constraint
                    .into_iter()
                    .flat_map(|sign| (0..n).map(move |i| (i, sign))),
            )
        };
        let spent = same_as_dense(builder, &[0.0, 0.5, 1.0], &[vec![1.0; n], vec![0.0; n]]);
        calls = [calls[0] + spent[0], calls[1] + spent[1]];
    }
    assert!(
        calls[1] > 100_000 && calls[0] < calls[1] * 2 / 3,
        "{calls:?}"
    );
}

#[test]
fn a_mesh_takes_neither_the_calls_nor_the_memory_of_a_dense_matrix() {
    let heat = Heat { m: 30 };
    let [default, dense] = same_as_dense(|| heat.closure(), &heat.times(), &heat.start());
    assert!(default < dense / 10, "{default} against {dense}");

    let (heat, written) = (Heat { m: 60 }, Heat { m: 60 });
    let jacobian =
        move |_, _: &[f64], _: &[f64], _: &[f64], cj, jac: &mut sundials_ida::Jacobian<'_>| {
            for k in 0..3600 {
                jac[[k, k]] = 1.0;
                if written.is_inside(k) {
                    jac[[k, k]] = cj + 4.0 * written.weight();
                    [k - 60, k - 1, k + 1, k + 60]
                        .into_iter()
                        .for_each(|j| jac[[k, j]] = -written.weight());
                }
            }
        };
    for builder in [heat.closure(), heat.closure().jacfn(jacobian)] {
        let [y0, yp0] = heat.start();
        let memory = measure(|| {
            drop(
                builder
                    .build()
                    .unwrap()
                    .solve([0.0, 0.01], y0, yp0)
                    .unwrap(),
            )
        });
        assert!(memory.bytes_max < 3600 * 3600, "{memory:?}");
    }
}

/// Each variable relaxes to the mean of the first `coupled`.
fn herd(coupled: usize) -> Builder<'static> {
    Ida::builder(move |_t, y, yp, r| {
        let mean = y[..coupled].iter().sum::<f64>() / coupled as f64;
        (0..y.len()).for_each(|i| r[i] = yp[i] + y[i] - 0.5 * mean);
    })
}

#[test]
fn a_written_jacobian_may_be_sparse_or_full_or_an_array() {
    let (n, start) = (120, [vec![1.0; 120], vec![-0.5; 120]]);
    for coupled in [1, 14, 30, n] {
        same_as_dense(|| herd(coupled), &[0.0, 1.0], &start);
        for as_array in [false, true] {
            let builder = || {
                herd(coupled).jacfn(move |_, _, _, _, cj, jac| {
                    for i in 0..n {
                        (0..coupled).for_each(|j| jac[[i, j]] -= 0.5 / coupled as f64);
                        match as_array && i > 60 {
                            true => jac.as_dense_mut().unwrap()[[i, i]] += cj + 1.0,
                            false => jac[[i, i]] += cj + 1.0,
                        }
                    }
                })
            };
            same_as_dense(builder, &[0.0, 1.0], &start);
        }
    }
}

#[test]
fn a_point_that_c_would_never_try_cannot_end_the_run() {
    let builder = || {
        Ida::builder(|_t, y, yp, r| {
            let total: f64 = y.iter().sum();
            ensure!((total - 150.0).abs() < 2e-5, "the total has changed");
            (0..150).for_each(|i| r[i] = yp[i] + y[i] - y[i ^ 1]);
            Ok(())
        })
    };
    let swing = |i: usize| if i.is_multiple_of(2) { 0.5 } else { -0.5 };
    let start = [
        Vec::from_iter((0..150).map(|i| 1.0 + swing(i))),
        Vec::from_iter((0..150).map(|i| -2.0 * swing(i))),
    ];
    same_as_dense(builder, &[0.0, 1.0], &start);
    let solution = builder()
        .build()
        .unwrap()
        .solve([0.0, 1.0], &start[0], &start[1])
        .unwrap();
    assert_near(
        solution.values.y[[1, 0]],
        1.0 + 0.5 * (-2.0_f64).exp(),
        1e-5,
    );
}

#[test]
fn a_system_too_large_for_a_dense_matrix_is_solved() {
    let n = 20_000;
    let solution = herd(1)
        .build()
        .unwrap()
        .solve([0.0, 2.0], vec![1.0; n], vec![-0.5; n]);
    assert_near(
        solution.unwrap().values.y[[1, n - 1]],
        (-1.0_f64).exp(),
        1e-5,
    );
}
