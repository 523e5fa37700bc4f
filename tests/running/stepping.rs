//! Driving a run by hand, changing it on the way, and going on after a failure.

use std::f64::consts::LN_2;

use sundials_ida::ErrorKind::{InvalidInput, NotInitialized, TooMuchWork};
use sundials_ida::anyhow::ensure;
use sundials_ida::ndarray::array;
use sundials_ida::{
    Builder, Constraint, ErrorKind, Flag, Ida, InitCond, LinSolver, Recoverable, Step,
};

use crate::common::checks::*;

fn started(builder: Builder<'_>) -> Ida<'_> {
    let mut solver = builder.build().unwrap();
    solver.init_step(0.0, Y0, YP0).unwrap();
    solver
}

#[track_caller]
fn assert_at(step: Step, t: f64, flag: Flag) {
    assert_eq!(step.flag, flag);
    assert_near(step.t, t, if flag == Flag::RootReturn { 1e-6 } else { 0.0 });
    let x = (-t).exp();
    assert_all_near(&step.y, &[x, 2.0 * x], 2e-6);
    assert_near(step.ydot[0], -x, 1e-4);
}

#[test]
fn nothing_moves_before_a_run_has_begun() {
    let mut solver = decay().build().unwrap();
    for result in [
        solver.step(1.0),
        solver.one_step(1.0),
        solver.interpolate(0.0),
        solver.reinit(0.0, Y0, YP0),
        solver.restart(),
    ] {
        failure(result, NotInitialized, &["init_step"]);
    }
    assert_eq!(solver.stats().steps, 0);
}

#[test]
fn a_time_at_or_within_rounding_of_the_last_gives_its_state() {
    let mut solver = started(decay());
    for t in [0.0, 1e-320, 0.0, 1.0, 1.0, 1.0_f64.next_up()] {
        assert_at(solver.step(t).unwrap(), t, Flag::Success);
    }
    for times in [&[3.0][..], &[3.0, 3.0], &[3.0, 3.0_f64.next_up()]] {
        let solution = solver.solve(times, Y0, YP0).unwrap();
        assert_all_near(&solution.values.y, &Y0.repeat(times.len()), 0.0);
    }
    failure(
        started(decay()).one_step(0.0),
        InvalidInput,
        &["`towards` is 0", "which way"],
    );
}

#[test]
fn interpolation_covers_the_last_step_and_no_more() {
    for sign in [1.0, -1.0] {
        let mut solver = started(decay());
        failure(
            solver.interpolate(sign * 1e-3),
            InvalidInput,
            &["outside the last internal step"],
        );
        solver.step(sign * 0.5).unwrap();
        let (end, size) = (solver.stats().current_time, solver.stats().last_step);
        for t in [end, end - 0.5 * size, end - size] {
            assert_at(solver.interpolate(t).unwrap(), t, Flag::Success);
        }
        assert_at(solver.step(end - size).unwrap(), end - size, Flag::Success);
        for t in [end + 0.01 * size, end - 1.01 * size, sign * 50.0] {
            failure(
                solver.interpolate(t),
                InvalidInput,
                &["outside", "dense_output"],
            );
        }
        failure(solver.step(sign * 0.1), InvalidInput, &["outside"]);

        let mut undisturbed = started(decay());
        undisturbed.step(sign * 0.5).unwrap();
        assert_eq!(solver.step(sign).unwrap(), undisturbed.step(sign).unwrap());
    }
}

#[test]
fn single_steps_stop_at_a_stop_time_beyond_their_hint() {
    let mut solver = started(decay().tstop(2.0));
    let mut steps = std::iter::repeat_with(|| solver.one_step(0.1).unwrap());
    assert_at(
        steps.find(|step| step.t >= 2.0).unwrap(),
        2.0,
        Flag::TstopReturn,
    );
    assert!(steps.next().unwrap().t > 2.0);
}

#[test]
fn tolerances_change_in_the_middle_of_a_run() {
    for corrected in [false, true] {
        let mut builder = decay()
            .rtol(0.1)
            .atol(0.1)
            .max_steps(100_000)
            .algebraic_vars_idx([1]);
        if corrected {
            builder = builder.compute_initcond(InitCond::Yp0);
        }
        let mut solver = started(builder);
        solver.set_tolerances(1e-11, 1e-13).unwrap();
        assert_near(solver.step(5.0).unwrap().y[0], (-5.0_f64).exp(), 1e-10);
        let tight = solver.stats().steps;
        solver.set_tolerances_vec(1e-3, [1e-6, 1e-6]).unwrap();
        assert_near(solver.step(10.0).unwrap().y[0], (-10.0_f64).exp(), 1e-5);
        assert!(solver.stats().steps - tight < tight / 4);

        failure(
            solver.set_tolerances_vec(1e-3, [1.0]),
            InvalidInput,
            &["has 1 entries"],
        );
        failure(
            solver.set_tolerances(f64::NAN, 1.0),
            InvalidInput,
            &["rtol is NaN"],
        );
        assert!(
            solver.solve([0.0, 1.0], Y0, YP0).is_ok(),
            "what is refused is not kept"
        );
    }
}

#[test]
fn a_stop_time_can_be_set_moved_and_cancelled() {
    let mut solver = started(decay());
    solver.step(2.0).unwrap();
    let inside_the_step = 2.0_f64.midpoint(solver.stats().current_time);
    solver.set_tstop(Some(inside_the_step)).unwrap();
    assert_at(
        solver.step(3.0).unwrap(),
        inside_the_step,
        Flag::TstopReturn,
    );
    failure(
        solver.set_tstop(Some(1.0)),
        InvalidInput,
        &["tstop is 1", "not ahead"],
    );

    solver.set_tstop(Some(2.9)).unwrap();
    solver.set_tstop(Some(3.0)).unwrap();
    assert_at(solver.step(3.0).unwrap(), 3.0, Flag::TstopReturn);
    solver.set_tstop(Some(4.0)).unwrap();
    solver.step(3.5).unwrap();
    solver.set_tstop(None).unwrap();
    assert_at(solver.step(5.0).unwrap(), 5.0, Flag::Success);

    solver.set_tstop(Some(6.0)).unwrap();
    solver.step(5.5).unwrap();
    assert_eq!(
        solver.solve([0.0, 7.0], Y0, YP0).unwrap().flag,
        Flag::Success
    );
}

#[test]
fn a_stop_time_may_be_zero_or_negative() {
    for tstop in [0.0, -0.7] {
        let solution = decay()
            .tstop(tstop)
            .build()
            .unwrap()
            .solve([-1.0, tstop, 1.0], Y0, YP0)
            .unwrap();
        assert_eq!(solution.values.t.to_vec(), [-1.0, tstop]);
        assert_eq!(solution.tstop.t.to_vec(), [tstop]);
    }
}

#[test]
fn the_root_function_can_be_added_swapped_and_removed() {
    let mut solver = started(decay());
    solver.step(0.1).unwrap();
    solver
        .set_rootfn(1, |_t, y, _yp, g| g[0] = y[0] - 0.5)
        .unwrap();
    assert_at(solver.step(0.5).unwrap(), 0.5, Flag::Success);
    // The opposite sign must not look like a crossing.
    solver
        .set_rootfn(3, |_t, y, _yp, g| {
            g.copy_from_slice(&[0.25 - y[0], 1.0, y[0] - 0.5])
        })
        .unwrap();
    for (t, index) in [(LN_2, 2), (2.0 * LN_2, 0)] {
        let step = solver.step(2.0).unwrap();
        assert_eq!(
            Vec::from_iter(step.crossings.iter().map(|c| c.index)),
            [index]
        );
        assert_at(step, t, Flag::RootReturn);
    }
    solver.remove_rootfn().unwrap();
    assert_at(solver.step(2.0).unwrap(), 2.0, Flag::Success);
    assert_eq!(
        solver.solve([0.0, 2.0], Y0, YP0).unwrap().flag,
        Flag::Success
    );
}

#[test]
fn a_restart_keeps_the_counters_and_may_turn_round() {
    for linsolver in all_solvers() {
        let mut solver = started(decay().linsolver(linsolver).first_step_size(1e-6));
        let (there, before) = (solver.step(1.0).unwrap(), solver.stats());
        assert_at(
            solver.reinit(1.0, &there.y, &there.ydot).unwrap(),
            1.0,
            Flag::Success,
        );
        for ((name, now), (_, earlier)) in solver.stats().counters().zip(before.counters()) {
            assert_eq!(now, earlier + u64::from(name == "restarts"), "{name}");
        }
        assert_at(solver.step(0.0).unwrap(), 0.0, Flag::Success);
        assert_eq!(solver.stats().initial_step, -1e-6);
    }
}

#[test]
fn a_restart_after_a_change_of_the_data_is_consistent_and_keeps_the_counters() {
    let circuit = || {
        Ida::mass_form_with(1.0, &[("v", 1.0), ("i", 0.0)], |source, _t, y, f| {
            (f[0], f[1]) = (y[1], *source - y[0] - y[1]);
        })
    };
    let mut solver = circuit().rtol(1e-8).build().unwrap();
    solver.init_step(0.0, [0.0, 1.0], [1.0, -1.0]).unwrap();
    solver.step(LN_2).unwrap();
    let before = solver.stats();

    *solver.data_mut() = 0.0;
    let restarted = solver.restart().unwrap();
    assert_eq!(restarted.t, LN_2);
    assert_all_near(&restarted.y, &[0.5, -0.5], 1e-6);
    assert_eq!(solver.stats().steps, before.steps);
    assert_all_near(&solver.step(2.0 * LN_2).unwrap().y, &[0.25, -0.25], 1e-6);

    let mut solver = circuit().initial_sensitivities([0]).build().unwrap();
    solver.init_step(0.0, [0.0, 1.0], [1.0, -1.0]).unwrap();
    failure(solver.restart(), ErrorKind::Unsupported, &["stop_times"]);
}

#[test]
fn a_run_goes_on_after_its_step_limit() {
    let mut solver = started(decay().max_steps(10));
    let mut failures = 0;
    while let Err(error) = solver.step(1.0) {
        failures += 1;
        assert_eq!(
            (error.kind(), solver.stats().steps),
            (TooMuchWork, 10 * failures)
        );
        assert_at(
            error.state().unwrap().clone(),
            solver.stats().current_time,
            Flag::Failed,
        );
    }
    assert!(failures > 2);
    assert_eq!(
        solver.step(1.0).unwrap(),
        started(decay()).step(1.0).unwrap()
    );
}

#[test]
fn a_failure_before_the_first_step_spoils_nothing() {
    let mut failures = 3;
    let builder = Ida::builder(|t, y, yp, r| {
        failures -= 1;
        ensure!(failures < 0, "not yet");
        decay_residual(t, y, yp, r);
        Ok(())
    });
    let mut solver = started(builder.rtol(1e-8).atol(1e-10));
    for _ in 0..3 {
        assert_at(
            solver.step(1.0).unwrap_err().state().unwrap().clone(),
            0.0,
            Flag::Failed,
        );
    }
    assert_eq!(
        solver.step(1.0).unwrap(),
        started(decay()).step(1.0).unwrap()
    );
}

#[test]
fn a_wall_ends_the_run_even_without_a_step_limit() {
    for wall in [Some(f64::NAN), Some(f64::INFINITY), None] {
        for min_step_size in [1e-300, 1e-14] {
            let builder = Ida::builder(|t, y, yp, r| {
                decay_residual(t, y, yp, r);
                if t > 0.5 {
                    r[1] = wall.ok_or(Recoverable)?;
                }
                Ok(())
            });
            let mut solver = started(builder.max_steps(usize::MAX).min_step_size(min_step_size));
            let error = solver.step(1.0).unwrap_err();
            assert_near(error.t().unwrap(), 0.5, 1e-9);
            assert_eq!(
                error.code(),
                Some(if min_step_size < 1e-14 { -1 } else { -9 }),
                "{error}"
            );
            assert!(
                wall.is_none() || error.to_string().contains("r[1]"),
                "{error}"
            );
        }
    }
}

#[test]
fn a_solution_that_leaves_its_constraint_or_overflows_is_an_error() {
    let builder = Ida::builder(|_t, _y, yp, r| r[0] = yp[0] + 1.0)
        .constraints([(0, Constraint::NonNegative)]);
    let error = builder
        .build()
        .unwrap()
        .solve([0.0, 2.0], [1.0], [-1.0])
        .unwrap_err();
    assert_near(error.t().unwrap(), 1.0, 1e-6);
    assert!(
        error.to_string().contains("y[0] is at the bound"),
        "{error}"
    );

    let builder = Ida::builder(|_t, y, yp, r| r[0] = yp[0] - y[0]).max_steps(usize::MAX);
    let error = builder
        .rtol(1e-3)
        .build()
        .unwrap()
        .solve([0.0, 1000.0], [1.0], [1.0])
        .unwrap_err();
    assert_near(error.t().unwrap(), f64::MAX.ln(), 10.0);
}

#[test]
fn a_failure_that_leaves_an_overflowed_state_ends_the_run() {
    let builder = Ida::builder(|_t, _y, yp, r| r[0] = yp[0] - 1e303)
        .jacfn(|_t, _y, _yp, _r, cj, jac| jac[[0, 0]] = cj)
        .rootfn(1, |t, _y, _yp, g| {
            g[0] = if t == 0.0 { 1.0 } else { f64::NAN }
        });
    let mut solver = builder.build().unwrap();
    solver.init_step(0.0, [f64::MAX], [1e303]).unwrap();
    failure(solver.step(1.0), ErrorKind::Callback, &["NaN"]);
    failure(solver.step(0.0), NotInitialized, &["init_step"]);
}

#[test]
fn a_long_run_can_be_followed_by_a_corrected_start() {
    let builder = decay()
        .max_step_size(5e-5)
        .max_steps(usize::MAX)
        .progress(|_| ());
    let mut solver = builder
        .algebraic_vars_idx([1])
        .compute_initcond(InitCond::Yp0)
        .build()
        .unwrap();
    let first = solver.solve([0.0, 1.0], Y0, YP0).unwrap();
    assert_eq!(solver.solve([0.0, 1.0], Y0, YP0).unwrap(), first);
}

#[test]
fn the_start_is_corrected_far_from_the_guess_and_at_any_time() {
    let builder = || {
        Ida::builder(|_t, y, yp, r| r.copy_from_slice(&[yp[0] + y[0], y[1].atan()]))
            .algebraic_vars_idx([1])
            .compute_initcond(InitCond::Yp0)
    };
    for (t0, offset) in [(0.0, 0.01), (0.0, -1.0), (1e6, 1e-12), (-1e15, 0.01)] {
        let mut solver = builder()
            .atol(1e-8)
            .compute_initcond_t0(offset)
            .build()
            .unwrap();
        let start = solver.init_step(t0, [1.0, 3.0], [0.0, 7.0]).unwrap();
        assert_all_near(
            start.y.iter().chain(&start.ydot),
            &[1.0, 0.0, -1.0, 7.0],
            1e-3,
        );
    }

    let builder =
        Ida::builder(|_t, y, _yp, r| r[0] = y[0] * y[0] + 1.0).compute_initcond(InitCond::Y0);
    let mut solver = builder.build().unwrap();
    let error = failure(
        solver.solve([0.0, 1.0], [2.0], [0.5]),
        ErrorKind::InitCond,
        &["initial values"],
    );
    let state = error.state().unwrap();
    assert_eq!(
        (state.y[0], state.ydot[0], error.partial()),
        (2.0, 0.5, None)
    );
    failure(solver.step(1.0), NotInitialized, &[]);
}

#[test]
fn a_start_may_be_a_column_of_a_matrix_and_change_its_size() {
    let mut solver = Ida::builder(uncoupled).rtol(1e-8).build().unwrap();
    let start = array![[1.0, -1.0], [2.0, -2.0], [3.0, -3.0]];
    let solution = solver
        .solve([0.0, LN_2], start.column(0), start.column(1))
        .unwrap();
    assert_all_near(solution.values.y.row(1), &[0.5, 1.0, 1.5], 1e-6);
    assert_all_near(
        &solver.solve([0.0, -LN_2], [4.0], [-4.0]).unwrap().values.y,
        &[4.0, 8.0],
        1e-5,
    );
}

#[test]
fn options_keep_their_full_value() {
    let run = |builder: Builder<'_>| builder.build().unwrap().solve([0.0, 1.0], Y0, YP0).unwrap();
    assert_eq!(
        run(decay().first_step_size(1.1e-7)).stats.initial_step,
        1.1e-7
    );
    assert!(
        run(decay().nonlin_conv_coef(1e-4)).stats.nonlin_iters > run(decay()).stats.nonlin_iters
    );
    assert_eq!(run(decay().order(1).max_steps(100_000)).stats.last_order, 1);
    // Sizes beyond the problem's are cut to fit.
    let huge = usize::MAX;
    for linsolver in [
        LinSolver::band(huge, huge),
        LinSolver::spgmr()
            .maxl(huge)
            .band_preconditioner(huge, huge),
        LinSolver::spbcgs().maxl(huge),
    ] {
        assert_near(
            run(decay().linsolver(linsolver)).values.y[[1, 0]],
            (-1.0_f64).exp(),
            1e-6,
        );
    }
}

#[test]
fn a_run_goes_on_after_a_singular_matrix() {
    for linsolver in direct_solvers() {
        let mut calls = 0;
        let builder =
            Ida::builder(|_, y, yp, r| r[0] = yp[0] + y[0]).jacfn(move |_, _, _, _, cj, jac| {
                calls += 1;
                jac[[0, 0]] = if calls == 5 { 0.0 } else { cj + 1.0 };
            });
        let mut solver = builder
            .linsolver(linsolver)
            .max_conv_fails(1)
            .diagnose(false)
            .build()
            .unwrap();
        solver.init_step(0.0, [1.0], [-1.0]).unwrap();
        assert_eq!(solver.step(1.0).unwrap_err().code(), Some(-4));
        assert_near(solver.step(1.0).unwrap().y[0], f64::exp(-1.0), 1e-5);
    }
}

#[test]
fn every_limit_on_the_failures_of_the_error_test_is_obeyed() {
    for limit in 1..=5 {
        let builder = decay().first_step_size(1.0).max_err_test_fails(limit);
        let mut solver = started(builder);
        let error = failure(solver.step(9.0), ErrorKind::ErrFail, &["error test"]);
        assert_eq!(
            (error.code(), solver.stats().err_test_fails),
            (Some(-3), limit as u64)
        );
    }
}
