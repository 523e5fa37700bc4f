//! Runs that C IDA calls a success, though their values are wrong.

use std::f64::consts::{PI, TAU};

use sundials_ida::{Action, Builder, Cause, ErrorKind, Flag, Ida, InitCond, LinSolver};

use super::ways::*;
use crate::common::checks::*;

/// v' = sin(ωt) − v, from 0.
pub fn response(omega: f64, t: f64) -> f64 {
    ((omega * t).sin() - omega * (omega * t).cos() + omega * (-t).exp()) / (1.0 + omega * omega)
}

fn mains<'a>() -> Builder<'a> {
    Ida::builder(|t, y, yp, r| r[0] = yp[0] + y[0] - (50.0 * TAU * t).sin())
}

fn pulse<'a>() -> Builder<'a> {
    Ida::builder(|t, _y, yp, r| r[0] = yp[0] - f64::from((50.0..51.0).contains(&t)))
}

const REST: Start<'_> = (&[0.0], &[0.0]);

#[test]
fn an_input_is_followed_though_the_first_steps_meet_only_its_zeros() {
    let exact = |t| response(50.0 * TAU, t);
    assert_follows(mains(), (&[0.0, 10.0], REST), (0, exact), 1e-6);
    let mut plain = mains().safeguards(false).build().unwrap();
    let missed = plain.solve([0.0, 10.0], [0.0], [0.0]).unwrap();
    assert!(missed.values.y[[1, 0]].abs() < 1e-9 && missed.recoveries.is_empty());
    assert_eq!(missed.stats.audit_res_evals, 0);
}

#[test]
fn a_matrix_is_renewed_when_a_clamp_lets_go() {
    for (rtol, solver) in [1e-3, 1e-6]
        .into_iter()
        .zip([LinSolver::auto(), LinSolver::dense()])
    {
        let builder = Ida::builder(|t, y, yp, r| {
            r[0] = yp[0] - (1e9 * (1.0 - t).max(0.0) * (1.0 - y[0]) + 2.0 - y[0]);
            r[1] = yp[1] + y[1];
        });
        let start: Start<'_> = (&[1.0, 1.0], &[1.0, -1.0]);
        let exact = |t: f64| 2.0 - (1.0 - (PI / 2e9).sqrt()) * (1.0 - t).exp();
        let builder = builder.rtol(rtol).linsolver(solver);
        assert_follows(builder, (&[0.0, 2.0], start), (0, exact), 20.0 * rtol);
    }
}

#[test]
fn a_wrong_jacobian_is_dropped() {
    let builder = Ida::builder(uncoupled).jacfn(|_t, _y, _yp, _r, cj, jac| jac[[0, 0]] = cj + 1e12);
    let run = (&[0.0, 0.5, 1.0][..], (&[1.0][..], &[-1.0][..]));
    assert_follows(builder, run, (0, |t: f64| (-t).exp()), 1e-4);
}

#[test]
fn a_band_that_is_too_narrow_is_dropped() {
    let builder = Ida::builder(|t, y, yp, r| {
        uncoupled(t, y, yp, r);
        r[0] += 1e9 * (y[0] - y[2]);
        r[2] -= 1e9 * (y[0] - y[2]);
    });
    let run = (&[0.0, 2.0][..], (&[1.0; 3][..], &[-1.0; 3][..]));
    let builder = builder.linsolver(LinSolver::band(1, 1));
    assert_follows(builder, run, (0, |t: f64| (-t).exp()), 1e-4);
}

#[test]
fn an_excluded_variable_of_index_1_is_right_at_outputs() {
    let builder = Ida::builder(|t, y, yp, r| r.copy_from_slice(&[yp[0], y[1] - t.sin()]))
        .algebraic_vars_idx([1])
        .exclude_algvar_from_error(true);
    let start: Start<'_> = (&[0.0, 0.0], &[0.0, 1.0]);
    assert_follows(builder, (&[0.0, 10.0], start), (1, f64::sin), 1e-4);
}

#[test]
fn a_pulse_that_holds_an_output_time_is_found() {
    let exact = |t: f64| (t - 50.0).clamp(0.0, 1.0);
    assert_follows(pulse(), (&grid(100.0, 400), REST), (0, exact), 1e-5);
}

#[test]
fn dense_output_and_quadratures_follow_a_repair() {
    let mut solver = (pulse().dense_output(true))
        .quadratures(1, |_t, y, _yp, q| q[0] = y[0])
        .build()
        .unwrap();
    let solution = solver.solve(grid(100.0, 400), [0.0], [0.0]).unwrap();
    assert_near(solution.quadratures.as_ref().unwrap()[[400, 0]], 49.5, 1e-3);
    for t in grid(100.0, 1111) {
        assert_near(
            solution.at(t).unwrap().y[0],
            (t - 50.0).clamp(0.0, 1.0),
            1e-5,
        );
    }
    assert!(
        solution.recoveries[0]
            .to_string()
            .contains("y[0] missed the equations")
    );
}

#[test]
fn a_repair_repeats_no_handler_and_loses_no_root() {
    let mut seen = Vec::new();
    let mut solver = pulse()
        .rootfn(2, |t, y, _yp, g| {
            g.copy_from_slice(&[(t - 45.1) * (t - 70.1), y[0] - 0.4])
        })
        .onroot(|event| {
            seen.push(event.t());
            Action::Continue
        })
        .build()
        .unwrap();
    let solution = solver.solve(grid(100.0, 400), [0.0], [0.0]).unwrap();
    assert_all_near(&solution.roots.t, &[45.1, 50.4, 70.1], 1e-5);
    drop(solver);
    assert_eq!(seen, solution.roots.t.to_vec());
}

#[test]
fn a_pulse_behind_a_row_that_the_user_has_is_an_error() {
    // It is too short for the probes of a long step.
    let spike = |t: f64| f64::from((50.499..50.501).contains(&t));
    let mut solver = Ida::builder(|t, _y, yp, r| r[0] = yp[0] - spike(t))
        .build()
        .unwrap();
    solver.init_step(0.0, [0.0], [0.0]).unwrap();
    assert_eq!(solver.step(52.0).unwrap().flag, Flag::Success);
    failure(
        solver.interpolate(50.5),
        ErrorKind::Unreliable,
        &["are in doubt", "t = 50.5"],
    );
}

#[test]
fn a_start_so_late_that_steps_round_is_refused() {
    let builder = || Ida::builder(|_t, y, yp, r| r[0] = yp[0] + 50.0 * y[0]);
    let mut solver = builder().build().unwrap();
    for way in WAYS {
        let late = rows(
            &mut solver,
            way,
            &[1.7e12, 1.7e12 + 0.125],
            (&[1.0], &[-50.0]),
        );
        failure(late, ErrorKind::Unreliable, &["count time from the start"]);
    }
    // Seconds of Unix time are fine for a slower decay.
    let run = (&[1.7e9, 1.7e9 + 5.0][..], (&[1.0][..], &[-1.0][..]));
    assert_follows(
        Ida::builder(uncoupled),
        run,
        (0, |t: f64| (1.7e9 - t).exp()),
        1e-6,
    );
}

#[test]
fn growth_from_below_the_default_atol_is_followed() {
    let exact = |t: f64| 1e-15 * t.exp();
    let alone = Ida::builder(|_t, y, yp, r| r[0] = yp[0] - y[0]);
    assert_follows(
        alone,
        (&[0.0, 30.0], (&[1e-15], &[1e-15])),
        (0, exact),
        1e-5,
    );
    let seed = Ida::builder(|_t, y, yp, r| r.copy_from_slice(&[yp[0] - y[1] * y[0], yp[1]]));
    let start: Start<'_> = (&[1e-15, 1.0], &[1e-15, 0.0]);
    assert_follows(seed, (&[0.0, 30.0], start), (0, exact), 1e-5);

    let mut solver = Ida::builder(|t, y, yp, r| r[0] = yp[0] + y[0] - 1e-15 * t.sin())
        .build()
        .unwrap();
    let solution = solver.solve([0.0, 20.0], [0.0], [0.0]).unwrap();
    assert_near(1e15 * solution.values.y[[1, 0]], response(1.0, 20.0), 1e-4);
}

#[test]
fn equations_switched_at_a_stop_time_work_however_it_is_compared() {
    type Window = fn(f64) -> bool;
    let windows: [Window; 4] = [
        |t| t > 5.0 && t < 5.001,
        |t| (5.0..5.001).contains(&t),
        |t| t > 5.0 && t <= 5.001,
        |t| (5.0..=5.001).contains(&t),
    ];
    for (is_on, corrects) in windows.into_iter().flat_map(|on| [(on, false), (on, true)]) {
        let direct = Ida::builder(move |t, y, yp, r| {
            r.copy_from_slice(&[yp[0] - f64::from(is_on(t)), y[1] - y[0]])
        });
        let through_algebra = Ida::builder(move |t, y, yp, r| {
            r.copy_from_slice(&[yp[0] - y[1], y[1] - f64::from(is_on(t))])
        });
        for mut builder in [direct, through_algebra] {
            if corrects {
                builder = builder
                    .algebraic_vars_idx([1])
                    .compute_initcond(InitCond::Yp0);
            }
            let run = (&[0.0, 10.0][..], (&[0.0; 2][..], &[0.0; 2][..]));
            assert_follows(
                restarting_at(builder, &[5.0, 5.001]),
                run,
                (0, |_| 1e-3),
                1e-8,
            );
        }
    }
}

#[test]
fn a_pulse_that_begins_at_a_stop_time_is_found_without_a_restart() {
    let mut solver = Ida::builder(|t, _y, yp, r| r[0] = yp[0] - f64::from(t > 5.0 && t < 5.001))
        .stop_times([5.0])
        .ontstop(|_| Action::Continue)
        .build()
        .unwrap();
    let solution = solver.solve([0.0, 10.0], [0.0], [0.0]).unwrap();
    assert_near(solution.values.y[[1, 0]], 1e-3, 1e-8);
}

#[test]
fn a_large_system_is_audited_without_a_dense_matrix() {
    let n = 30_000;
    let mut solver = Ida::builder(move |t, y, yp, r| {
        uncoupled(t, y, yp, r);
        r[n / 2] -= 1e3 * f64::from((0.5..0.501).contains(&t));
    })
    .linsolver(LinSolver::spgmr())
    .atol(1e-9)
    .build()
    .unwrap();
    let zeros = vec![0.0; n];
    let solution = solver.solve([0.0, 0.5005, 1.0], &zeros, &zeros).unwrap();
    let exact = 1e3 * (f64::exp(-0.499) - f64::exp(-0.5));
    assert_near(solution.values.y[[2, n / 2]], exact, 3e-3);
}

#[test]
fn a_krylov_solver_refuses_an_equation_that_is_missing_or_repeated() {
    type Row = fn(&[f64]) -> f64;
    let flaws: [(Row, &[usize], &[usize]); 4] = [
        (|_| 0.0, &[1], &[3, 2000]),
        (|r| r[0], &[0, 1], &[3, 2000]),
        (|r| -3.0 * r[2], &[1, 2], &[3, 2000]),
        (|r| r[0] + r[2], &[0, 1, 2], &[3, 30]),
    ];
    for ((row, blamed, sizes), linsolver) in flaws.into_iter().zip(krylov_solvers()) {
        for &n in sizes {
            let builder = Ida::builder(move |_t, y, yp, r| {
                (0..n).for_each(|i| r[i] = yp[i] + y[i] - 0.1 * (y[(i + 1) % n] - y[i]));
                r[1] = row(r);
            });
            let mut solver = builder.linsolver(linsolver.clone()).build().unwrap();
            let error = (solver.solve([0.0, 1.0], vec![1.0; n], vec![-1.0; n])).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unreliable, "{error}");
            let cause = &error.findings()[0].cause;
            assert!(
                matches!(cause, Cause::SingularMatrix { equations, .. } if equations == blamed),
                "{error}"
            );
        }
    }
}
