//! Meshes in three dimensions, full rows and columns, and the limit on memory.

use allocation_counter::measure;
use sundials_ida::anyhow::Result;
use sundials_ida::{Builder, ErrorKind, Ida, LinSolver, LinSolverUsed, Model, Scalar, Solution};

#[cfg(feature = "sparse")]
use crate::common::checks::assert_near;
use crate::common::checks::{failure, krylov_solvers, uncoupled};
use crate::common::problems::{Classic, Cube, Physics};

fn solve<D>(problem: &impl Classic, builder: Builder<'_, D>) -> Solution {
    let [y0, yp0] = problem.start();
    builder
        .build()
        .unwrap()
        .solve(problem.times(), y0, yp0)
        .unwrap()
}

fn distance(a: &Solution, b: &Solution) -> f64 {
    (&a.values.y - &b.values.y).fold(0.0, |largest, d| d.abs().max(largest))
}

#[test]
fn gmres_takes_over_where_factors_do_not_fit_and_is_as_accurate() {
    for physics in [Physics::Heat, Physics::Flow, Physics::Eddy] {
        let cube = Cube { m: 13, physics };
        let direct = || cube.closure().linsolver(LinSolver::auto());
        let truth = solve(&cube, direct().rtol(1e-9).atol(1e-9));
        assert_ne!(truth.stats.linear_solver, Some(LinSolverUsed::Krylov));
        let usual = distance(&solve(&cube, direct()), &truth).max(1e-6);
        for iterative in [
            solve(&cube, cube.closure().max_matrix_bytes(800_000)),
            solve(&cube, cube.model().max_matrix_bytes(800_000)),
            solve(
                &cube,
                cube.closure()
                    .linsolver(LinSolver::spgmr().ilu_preconditioner()),
            ),
        ] {
            let stats = iterative.stats;
            assert_eq!(stats.linear_solver, Some(LinSolverUsed::Krylov));
            assert!(
                stats.lin_iters > 0 && stats.prec_evals > 0 && stats.lin_conv_fails == 0,
                "{stats:?}"
            );
            let error = distance(&iterative, &truth);
            assert!(
                error < 3.0 * usual,
                "{physics:?}: {error:e} against {usual:e}"
            );
        }
    }
}

#[test]
fn the_incomplete_lu_serves_every_krylov_method() {
    let cube = Cube {
        m: 8,
        physics: Physics::Flow,
    };
    let truth = solve(&cube, cube.closure().rtol(1e-9).atol(1e-9));
    for linsolver in krylov_solvers() {
        let solution = solve(
            &cube,
            cube.model().linsolver(linsolver.ilu_preconditioner()),
        );
        assert!(distance(&solution, &truth) < 5e-5);
        assert_eq!(solution.stats.lin_conv_fails, 0);
    }
}

/// Algebraic equations of Helmholtz's kind, whose matrix is indefinite, for a field t·(k mod 7).
#[cfg(feature = "sparse")]
#[test]
fn auto_goes_back_to_factors_when_gmres_fails() {
    const M: usize = 20;
    let residual = |t: f64, y: &[f64], _: &[f64], r: &mut [f64]| {
        let off = |k: usize| y.get(k).map_or(0.0, |y| y - t * (k % 7) as f64);
        for (k, r) in r.iter_mut().enumerate() {
            let around = [1, M, M * M].map(|step| off(k + step) + off(k.wrapping_sub(step)));
            *r = 3.7 * off(k) - around.iter().sum::<f64>();
        }
    };
    let mut solver = Ida::builder(residual)
        .linsolver(LinSolver::auto())
        .atol(1e-6)
        .first_step_size(0.5)
        .build()
        .unwrap();
    let rates = (0..M * M * M).map(|k| (k % 7) as f64 + 1e-7);
    let solution = solver
        .solve([0.0, 1.0], vec![0.0; M * M * M], rates)
        .unwrap();
    assert!(solution.stats.prec_evals > 0);
    assert_eq!(solution.stats.linear_solver, Some(LinSolverUsed::Sparse));
    assert_near(solution.values.y[[1, 4003]], 6.0, 1e-5);
}

/// Every equation holds every variable.
struct Everyone;

impl Model for Everyone {
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        let total: S = y.iter().sum();
        r.iter_mut().zip(yp).for_each(|(r, &yp)| *r = yp + total);
        Ok(())
    }
}

#[test]
fn a_full_pattern_is_refused_from_a_sample() {
    fn check<D>(builder: Builder<'_, D>) {
        let mut solver = builder.build().unwrap();
        let memory = measure(|| {
            let refused = solver.solve([0.0, 1.0], vec![0.0; 30_000], vec![0.0; 30_000]);
            failure(
                refused,
                ErrorKind::LimitExceeded,
                &["the Jacobian", "max_matrix_bytes"],
            );
        });
        assert!(memory.bytes_max < 30 << 20, "{memory:?}");
    }
    check(Ida::autodiff(Everyone));
    check(Ida::builder(|t, y, yp, r| {
        Everyone.residual(t, y, yp, &[], r)
    }));
}

/// With the equations out of order, the pivots leave the diagonal and the factors grow.
#[cfg(feature = "sparse")]
#[test]
fn factors_that_outgrow_the_limit_are_refused() {
    let cube = Cube {
        m: 14,
        physics: Physics::Heat,
    };
    let [y0, yp0] = cube.start();
    let shifted = || {
        Ida::builder(|t, y, yp, r| {
            cube.evaluate(t, y, yp, r);
            r.rotate_left(1);
        })
        .atol(1e-3)
        .linsolver(LinSolver::sparse())
    };
    let (mut solved, mut refused) = (0, 0);
    for megabytes in [1, 2, 3, 4, 6, 8, 16, 32] {
        let mut solver = shifted().max_matrix_bytes(megabytes << 20).build().unwrap();
        let memory = measure(|| match solver.solve([0.0, 1e-4], &y0, &yp0) {
            Ok(_) => solved += 1,
            Err(error) => refused += usize::from(error.kind() == ErrorKind::LimitExceeded),
        });
        // Vectors and the matrix itself come on top, and a growing list has spare room.
        assert!(
            memory.bytes_max < (2 * megabytes as u64 + 3) << 20,
            "{megabytes}: {memory:?}"
        );
    }
    assert!(
        solved > 0 && refused > 0 && solved + refused == 8,
        "{solved}, {refused}"
    );
}

#[test]
fn every_name_of_a_large_system_is_found() {
    let n = 50_000;
    let names = Vec::from_iter((0..n).map(|i| format!("cell {i}")));
    let mut solver = Ida::builder(uncoupled).names(&names).build().unwrap();
    let y0 = Vec::from_iter((0..n).map(f64::from));
    let solution = solver.solve([0.0], &y0, y0.iter().map(|y| -y)).unwrap();
    for (name, y) in names.iter().zip(y0) {
        assert_eq!(solution.values.component(name).unwrap()[0], y);
    }
    assert!(solution.values.component("cell").is_none());
}

#[test]
fn an_iterator_that_hides_its_length_is_given_up_early() {
    let mut solver = Ida::builder(uncoupled).build().unwrap();
    let memory = measure(|| {
        let refused = solver.solve([0.0, 1.0], std::iter::from_fn(|| Some(1.0)), [0.0]);
        failure(refused, ErrorKind::LimitExceeded, &["`y0`", "finite list"]);
    });
    assert!(memory.bytes_max < 1 << 29, "{memory:?}");
}
