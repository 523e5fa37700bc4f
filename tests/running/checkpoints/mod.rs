//! A run that is carried over to another solver goes on as the whole run does.

mod cuts;
#[cfg(feature = "serde")]
mod stored;

use sundials_ida::{
    Action, Builder, CancelToken, Checkpoint, ErrorKind, Flag, Ida, InitCond, anyhow,
};

use crate::common::checks::*;

fn dosed<'a>(action: Action) -> Builder<'a> {
    Ida::ode(|_t, y, f| f[0] = -y[0])
        .rtol(1e-9)
        .stop_times([1.0])
        .ontstop(move |dose| {
            dose.y_mut()[0] += 1.0;
            action
        })
}

/// It lands at t = 1, 2, 2.5 and so on.
fn ball<'a>() -> Builder<'a> {
    Ida::mass_form(&[("height", 1.0), ("speed", 1.0)], |_t, y, f| {
        f.copy_from_slice(&[y[1], -9.8])
    })
    .rtol(1e-9)
    .rootfn(1, |_t, y, _yp, g| g[0] = y[0])
    .onroot(|bounce| {
        bounce.y_mut()[1] *= -0.5;
        Action::Continue
    })
}

fn checkpoint_at(builder: Builder<'_>, t: f64, y0: &[f64]) -> Checkpoint {
    let mut solver = builder.build().unwrap();
    solver.solve_from([0.0, t], y0).unwrap();
    solver.checkpoint().unwrap()
}

#[test]
fn a_dose_at_the_cut_is_given_once() {
    let after = (-1.0_f64).exp() + 1.0;
    for action in [Action::Continue, Action::Stop] {
        let saved = checkpoint_at(dosed(action), 1.0, &[1.0]);
        assert_eq!(saved.t(), 1.0);
        assert_near(saved.y()[0], after, 1e-7);
        let mut solver = dosed(action).build().unwrap();
        let rest = solver.resume(&saved, [1.0, 2.0]).unwrap();
        assert_all_near(&rest.values.y, &[after, after * (-1.0_f64).exp()], 1e-7);
        assert_near(rest.values.ydot[[0, 0]], -after, 1e-7);
        assert_eq!((rest.flag, rest.tstop.t.len()), (Flag::Success, 0));
        // A used solver does the same, and can then be stepped on.
        assert_eq!(solver.resume(&saved, [1.0, 2.0]).unwrap(), rest);
        assert_near(
            solver.step(3.0).unwrap().y[0],
            after * (-2.0_f64).exp(),
            1e-7,
        );
    }
}

#[test]
fn a_run_by_hand_is_carried_over_at_its_start_and_at_a_root() {
    let mut solver = ball().dense_output(true).build().unwrap();
    solver.init_step_from(0.0, [4.9, 0.0]).unwrap();
    let at_start = solver.checkpoint().unwrap();
    let landing = solver.step(3.0).unwrap();
    solver.reinit_from(landing.t, [landing.y[0], 4.9]).unwrap();
    let bounced = solver.checkpoint().unwrap();

    let backward = solver.resume(&at_start, [-0.5]).unwrap();
    assert_all_near(&backward.values.y, &[4.9 * 0.75, 4.9], 1e-7);
    let rest = solver.resume(&bounced, [2.6]).unwrap();
    assert_all_near(&rest.roots.t, &[2.0, 2.5], 1e-6);
    assert_near(rest.at(1.5).unwrap().y[0], 1.225, 1e-6);
}

#[test]
fn a_run_may_end_before_its_first_row() {
    let solver = || dosed(Action::Stop).dense_output(true);
    let saved = checkpoint_at(solver(), 0.5, &[1.0]);
    let rest = solver().build().unwrap().resume(&saved, [2.0]).unwrap();
    assert_eq!(
        (rest.flag, rest.values.y.dim()),
        (Flag::TstopReturn, (0, 1))
    );
    assert_near(rest.at(0.75).unwrap().y[0], (-0.75_f64).exp(), 1e-7);
}

#[test]
fn what_a_handler_has_set_is_carried_over() {
    let solver = || {
        Ida::parametric(|_t, y, yp, p, r| r[0] = yp[0] + p[0] * y[0])
            .params([1.0])
            .compute_initcond(InitCond::Yp0)
            .rtol(1e-3)
            .tstop(1e-6)
            .ontstop(|event| {
                event.set_tolerances(1e-11, 1e-14);
                event.params_mut()[0] += 1.0;
                event.set_tstop(event.t().floor() + 1.0);
                Action::Continue
            })
    };
    let saved = checkpoint_at(solver(), 0.5, &[1.0]);
    assert_eq!(saved.params(), [2.0]);
    let mut other = solver().build().unwrap();
    let rest = other.resume(&saved, [1.5]).unwrap();
    assert_eq!(
        (rest.tstop.t.to_vec(), other.params()),
        (vec![1.0], &[3.0][..])
    );
    assert_near(rest.values.y[[0, 0]] / saved.y()[0], (-2.5_f64).exp(), 1e-9);

    other.set_tstop(0.75).unwrap();
    assert_eq!(
        other.resume(&saved, [0.9]).unwrap().tstop.t.to_vec(),
        [0.75]
    );
}

#[test]
fn an_event_that_an_error_kept_from_its_handler_is_not_lost() {
    let mut limited = ball().max_events(1).build().unwrap();
    failure(
        limited.solve_from([0.0, 2.6], [4.9, 0.0]),
        ErrorKind::LimitExceeded,
        &[],
    );
    let mut refusing = ball().build().unwrap();
    let refused = refusing.solve_each([0.0, 2.6], [4.9, 0.0], [0.0, -9.8], |row| {
        anyhow::ensure!(row.t < 1.5, "the disk is full");
        Ok(())
    });
    failure(refused, ErrorKind::Callback, &["disk"]);
    for solver in [limited, refusing] {
        let rest = ball()
            .build()
            .unwrap()
            .resume(&solver.checkpoint().unwrap(), [2.6]);
        assert_all_near(&rest.unwrap().roots.t, &[2.0, 2.5], 1e-6);
    }
}

#[test]
fn a_run_that_is_cancelled_at_any_call_goes_on() {
    let cancelled_at = |last: u32| {
        let (token, mut calls) = (CancelToken::new(), 0);
        let own = token.clone();
        let builder = Ida::ode(move |_t, y, f| {
            f.copy_from_slice(&[y[1], -9.8]);
            calls += 1;
            if calls == last {
                own.cancel();
            }
        });
        let mut solver = (builder.ode_rootfn(1, |_t, y, g| g[0] = y[0]))
            .onroot(|bounce| {
                bounce.y_mut()[1] *= -0.5;
                Action::Continue
            })
            .build()
            .unwrap();
        solver.set_cancel(token);
        let outcome = solver.solve_from([0.0, 2.2], [4.9, 0.0]);
        (solver, outcome)
    };
    let mut resumed = 0;
    for last in 1.. {
        let (solver, Err(error)) = cancelled_at(last) else {
            break;
        };
        // Until the first row, there is only the user's own start to go back to.
        let Some(first) = error.partial() else {
            continue;
        };
        let saved = (solver.checkpoint()).unwrap_or_else(|error| panic!("call {last}: {error}"));
        let rest = ball().build().unwrap().resume(&saved, [2.2]).unwrap();
        assert_all_near(first.roots.t.iter().chain(&rest.roots.t), &[1.0, 2.0], 1e-4);
        assert_near(rest.values.y[[0, 0]], 0.294, 1e-4);
        resumed += 1;
    }
    assert!(resumed > 50);
}

#[test]
fn a_checkpoint_of_another_model_is_refused() {
    let saved = checkpoint_at(ball(), 0.5, &[4.9, 0.0]);
    let rooted = |builder: Builder<'static>| builder.rootfn(1, |_t, y, _yp, g| g[0] = y[0]);
    let any_size = || Ida::ode(|_t, _y, f| f.fill(0.0));
    for (builder, words) in [
        (
            rooted(any_size()).names(["a", "b", "c"]),
            "variables is 2 in the checkpoint, but 3",
        ),
        (
            rooted(any_size()).names(["speed", "height"]),
            "variable 0 is \"height\"",
        ),
        (
            rooted(any_size()).atol_vec([1e-6]),
            "checkpoint of 2 variables",
        ),
        (rooted(Ida::ode(|_t, y, f| f[0] = y[2])), "another size"),
        (any_size(), "root functions is 1 in the checkpoint, but 0"),
        (
            ball().quadratures(1, |_t, _y, _yp, q| q[0] = 1.0),
            "quadratures",
        ),
        (ball().initial_sensitivities([0]), "initial_sensitivities"),
        (
            rooted(Ida::parametric(|_t, _y, _yp, _p, _r| ())).params([1.0]),
            "parameters",
        ),
    ] {
        let outcome = builder.build().unwrap().resume(&saved, [1.0]);
        failure(outcome, ErrorKind::InvalidInput, &[words]);
    }
    let mut smaller = rooted(Ida::ode(|_t, y, f| f[0] = -y[0])).build().unwrap();
    let error = smaller.resume(&saved, [1.0]).unwrap_err().to_string();
    assert!(
        error.contains("checkpoint of 2 variables") && error.contains("[1]"),
        "{error}"
    );
}

#[test]
fn times_behind_the_checkpoint_and_a_solver_with_no_run_are_refused() {
    let mut solver = ball().build().unwrap();
    failure(solver.checkpoint(), ErrorKind::NotInitialized, &["no run"]);
    let saved = checkpoint_at(ball(), 0.5, &[4.9, 0.0]);
    for (times, words) in [
        (&[][..], "empty"),
        (&[0.0, 1.0], "times[0] = 0 lies behind"),
        (&[0.5, 0.4], "times[1] = 0.4 lies behind"),
        (&[0.9, 0.8], "order"),
        (&[f64::NAN], "NaN"),
    ] {
        failure(
            solver.resume(&saved, times),
            ErrorKind::InvalidInput,
            &[words],
        );
    }
}
