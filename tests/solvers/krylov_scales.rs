//! A Krylov method must be right whatever the scale of the equations, of time, or of its
//! preconditioner.

use std::f64::consts::PI;
use std::sync::atomic::{AtomicU64, Ordering};

use sundials_ida::{Ida, LinSolver};

use crate::common::checks::{assert_near, krylov_solvers};
use crate::common::problems::{Classic, Heat};

const INVERSE_E: f64 = 0.367_879_441_171_442_3;

#[test]
fn a_nanofarad_discharges_through_a_gigaohm() {
    for linsolver in krylov_solvers() {
        let builder = Ida::builder(|_t, v, vp, r| r[0] = 1e-9 * vp[0] + v[0] / 1e9);
        let mut solver = builder.linsolver(linsolver).build().unwrap();
        let solution = solver.solve([0.0, 1.0], [1.0], [-1.0]).unwrap();
        assert!(solution.recoveries[0].to_string().contains("Krylov"));
        assert_near(solution.values.y[[1, 0]], INVERSE_E, 1e-5);
    }
}

#[test]
fn an_exact_preconditioner_may_have_any_scale() {
    for linsolver in krylov_solvers() {
        for scale in [1.0, 1e-12, 1e-6, 1e6, 1e12] {
            let mut solver = Ida::builder(|_t, v, vp, r| r[0] = 1e-12 * vp[0] + v[0] / 1e9)
                .prec_solvefn(move |_, at, r, z| z[0] = scale * r[0] / (1e-12 * at.cj + 1e-9))
                .linsolver(linsolver.clone())
                .build()
                .unwrap();
            let solution = solver.solve([0.0, 1e-3], [1.0], [-1e3]).unwrap();
            assert_near(solution.values.y[[1, 0]], INVERSE_E, 1e-5);
        }
    }
}

/// The largest error, in tolerances, of a rod that starts in its first and third modes and whose
/// first mode takes `duration` to decay. Equation `i` is multiplied by `scale(i)`.
fn rod_error(linsolver: LinSolver, duration: f64, scale: impl Fn(usize) -> f64 + Send) -> f64 {
    const N: usize = 30;
    let angle = |mode: f64| mode * PI / (N + 1) as f64;
    let conductance = 0.5 / (1.0 - angle(1.0).cos()) / duration;
    let exact = |t: f64, i: usize, order: i32| -> f64 {
        let term = |mode: f64| {
            let rate = -2.0 * conductance * (1.0 - angle(mode).cos());
            rate.powi(order) * (rate * t).exp() * (angle(mode) * (i + 1) as f64).sin()
        };
        term(1.0) + 0.3 * term(3.0)
    };
    let builder = Ida::builder(move |_t, y, yp, r| {
        let at = |i: usize| y.get(i).copied().unwrap_or(0.0);
        for (i, r) in r.iter_mut().enumerate() {
            *r =
                scale(i) * (yp[i] - conductance * (at(i.wrapping_sub(1)) - 2.0 * y[i] + at(i + 1)));
        }
    });
    let builder = builder.linsolver(linsolver).atol(1e-6).max_steps(20_000);
    let [y0, yp0] = [0, 1].map(|order| Vec::from_iter((0..N).map(|i| exact(0.0, i, order))));
    let solution = builder
        .build()
        .unwrap()
        .solve([0.0, duration], y0, yp0)
        .unwrap();
    let errors = (0..N).map(|i| (solution.values.y[[1, i]] - exact(duration, i, 0)).abs());
    errors.fold(0.0, f64::max) / 1e-6
}

#[test]
fn a_rod_may_have_any_scale_and_any_unit_of_time() {
    for linsolver in krylov_solvers() {
        for duration in [1e-9, 1.0, 1e4, 1e9] {
            for power in (-12..=12).step_by(2) {
                let error = rod_error(linsolver.clone(), duration, |_| 10_f64.powi(power));
                assert!(
                    error < 50.0,
                    "{linsolver:?}, {duration}, 1e{power}: {error}"
                );
            }
        }
    }
}

#[test]
fn each_equation_may_have_a_scale_of_its_own() {
    let scales: [fn(usize) -> f64; 3] = [
        |i| if i == 11 { 1e-10 } else { 1.0 },
        |i| if i < 15 { 1e-9 } else { 1.0 },
        |i| 10_f64.powi(i as i32 * 7 % 25 - 12),
    ];
    for linsolver in krylov_solvers() {
        for (case, scale) in scales.into_iter().enumerate() {
            let error = rod_error(linsolver.clone(), 1.0, scale);
            assert!(error < 50.0, "{linsolver:?}, case {case}: {error}");
        }
    }
}

#[test]
fn the_guard_makes_few_calls_and_counts_them_apart() {
    let heat = Heat { m: 30 };
    let [y0, yp0] = heat.start();
    let [guarded, plain] = [true, false].map(|safeguards| {
        let calls = AtomicU64::new(0);
        let mut solver = Ida::builder(|t, y, yp, r| {
            calls.fetch_add(1, Ordering::Relaxed);
            heat.evaluate(t, y, yp, r);
        })
        .linsolver(LinSolver::spgmr().band_preconditioner(1, 1))
        .atol(1e-5)
        .safeguards(safeguards)
        .build()
        .unwrap();
        let solution = solver.solve([0.0, 0.3], &y0, &yp0).unwrap();
        let stats = solution.stats;
        let of_c = stats.res_evals + stats.lin_res_evals + stats.prec_res_evals;
        assert_eq!(calls.load(Ordering::Relaxed), of_c + stats.audit_res_evals);
        solution
    });
    assert!(guarded.recoveries.is_empty());
    assert_eq!(guarded.values, plain.values);
    assert_eq!(guarded.stats.lin_res_evals, plain.stats.lin_res_evals);
    assert_eq!(plain.stats.audit_res_evals, 0);
    assert!(
        100 * guarded.stats.audit_res_evals
            < 8 * (plain.stats.res_evals + plain.stats.lin_res_evals + plain.stats.prec_res_evals),
        "{:?}",
        guarded.stats
    );
}

#[test]
fn a_stiff_exchange_at_rest_is_no_repeated_equation() {
    for (n, rate) in [(2, 1e8), (2, 1e12), (200, 1e12)] {
        let builder = Ida::builder(move |_, y, yp, r| {
            (r[0], r[1]) = (yp[0] + rate * (y[0] - y[1]), yp[1] - rate * (y[0] - y[1]));
            (2..n).for_each(|i| r[i] = yp[i] + y[i] - 1.0);
        });
        let mut solver = builder.linsolver(LinSolver::spgmr()).build().unwrap();
        let solution = solver
            .solve([0.0, 1e3], vec![1.0; n], vec![0.0; n])
            .unwrap();
        assert_eq!(solution.values.y[[1, 0]], 1.0);
    }
}
