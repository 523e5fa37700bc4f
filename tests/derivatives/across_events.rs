//! Derivatives across branches, restarts and resets, against closed forms.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use sundials_ida::{
    Action, Builder, Crossing, ErrorKind, Events, Flag, Ida, InitCond, Model, Objective, Scalar,
};

use super::hard_derivatives::Final;
use crate::common::checks::{assert_all_near, assert_near, failure};
use crate::common::models::on;
use crate::{integral, model};

/// Checks the derivatives of one variable at the end with respect to the parameters, by both methods.
#[track_caller]
fn check<'a, M: Model + 'a>(
    builder: impl Fn() -> Builder<'a, M>,
    (times, y0): ([f64; 2], &[f64]),
    variable: usize,
    expected: &[f64],
) {
    let (builder, rest) = (
        || builder().compute_initcond(InitCond::Yp0),
        vec![0.0; y0.len()],
    );
    let mut solver = builder().sensitivities(true).build().unwrap();
    let slopes = solver
        .solve(times, y0, &rest)
        .unwrap()
        .sensitivities
        .unwrap();
    assert_all_near(
        slopes.slice(sundials_ida::ndarray::s![1, variable, ..]),
        expected,
        5e-5,
    );
    for steps in [usize::MAX, 20] {
        let mut solver = builder().checkpoint_steps(steps).build().unwrap();
        let gradient = solver.gradient(&Final(variable), times, y0, &rest).unwrap();
        assert_all_near(&gradient.params, expected, 5e-5);
    }
}

#[test]
fn a_switching_time_is_a_parameter() {
    let cut_off = || {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] + y[0] * on::<S>(t < p[0]);
        });
        builder.params([1.0])
    };
    let slope = -f64::exp(-1.0);
    check(cut_off, ([0.0, 2.0], &[1.0]), 0, &[slope]);
    check(cut_off, ([2.0, 0.0], &[1.0]), 0, &[f64::exp(1.0)]);
    for restarts in [false, true] {
        let with_stop = || {
            cut_off().stop_times([1.0]).ontstop(move |event| {
                if restarts {
                    event.restart();
                }
                Action::Continue
            })
        };
        check(with_stop, ([0.0, 2.0], &[1.0]), 0, &[slope]);
    }
}

#[test]
fn a_pulse_train_has_derivatives_to_its_period_width_and_height() {
    // Each pulse adds its height times the integral of t over it.
    let train = || {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] - p[2] * t * on::<S>(t % p[0] < p[1]);
        });
        builder.params([1.0, 0.01, 2.0])
    };
    check(train, ([0.0, 3.5], &[0.0]), 0, &[0.12, 12.08, 0.0602]);
}

#[test]
fn a_switch_on_the_state_moves_with_it() {
    // x = t·p0 reaches p1 at 0.5, and z, which drives x, jumps to p2.
    let relay = || {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] - y[1];
            r[1] = y[1] - if y[2] > p[1].powi(3) { p[2] } else { p[0] };
            r[2] = y[2] - y[0].powi(3);
        });
        builder.params([2.0, 1.0, 3.0]).algebraic_vars_idx([1, 2])
    };
    check(relay, ([0.0, 1.0], &[0.0; 3]), 0, &[0.75, -0.5, 0.5]);
}

#[test]
fn an_algebraic_variable_follows_a_clamp() {
    let clamped = || {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] - p[0];
            r[1] = y[1] - y[0].clamp(p[1], p[2]);
            r[2] = yp[2] - y[1];
        });
        builder.params([1.0, 1.0, 2.0]).algebraic_vars_idx([1])
    };
    check(clamped, ([0.0, 3.0], &[0.0; 3]), 2, &[1.5, 1.0, 1.0]);
    check(clamped, ([0.0, 3.0], &[0.0; 3]), 1, &[0.0, 0.0, 1.0]);
}

#[test]
fn switches_that_meet_by_chance_are_told_apart() {
    let valves = || {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] - on::<S>(t < p[0]) - 2.0 * on::<S>(t < p[1]) - 4.0 * on::<S>(t < 1.0);
        });
        builder.params([1.0, 1.0])
    };
    check(valves, ([0.0, 2.0], &[0.0]), 0, &[1.0, 2.0]);
}

/// Height and speed, under the gravity `p[0]` and with the restitution `p[1]`. The energy is algebraic.
struct Ball {
    bounces: bool,
}

impl Model for Ball {
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        r[0] = yp[0] - y[1];
        r[1] = yp[1] + p[0];
        r[2] = y[2] - p[0] * y[0] - 0.5 * y[1] * y[1];
        Ok(())
    }
}

impl Events for Ball {
    fn root_count(&self) -> usize {
        1
    }

    fn roots<S: Scalar>(&self, _t: S, y: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        g[0] = y[0];
        Ok(())
    }

    fn reset<S: Scalar>(&self, _: Crossing, _t: S, y: &mut [S], p: &[S]) -> Result<Action> {
        if !self.bounces {
            return Ok(Action::Stop);
        }
        y[1] *= -p[1];
        Ok(Action::Continue)
    }
}

fn ball<'a>(bounces: bool) -> Builder<'a, Ball> {
    let builder = Ida::autodiff(Ball { bounces }).model_events();
    builder
        .params([10.0, 0.8])
        .algebraic_vars_idx([2])
        .rtol(1e-8)
}

const DROP: ([f64; 3], [f64; 3]) = ([5.0, 0.0, 50.0], [0.0, -10.0, 0.0]);

#[test]
fn a_ball_bounces_with_its_derivatives() -> Result<()> {
    // The first impact is at T = √(2h/g) = 1, and the second at T·(1 + 2e) = 2.6.
    let height = |g: f64, e: f64| {
        let (first, speed) = ((10.0 / g).sqrt(), (10.0 * g).sqrt());
        let flight = 3.0 - first * (1.0 + 2.0 * e);
        e * e * speed * flight - 0.5 * g * flight * flight
    };
    let to_gravity = (height(10.0 + 1e-6, 0.8) - height(10.0 - 1e-6, 0.8)) / 2e-6;
    let to_restitution = (height(10.0, 0.8 + 1e-6) - height(10.0, 0.8 - 1e-6)) / 2e-6;
    check(
        || ball(true),
        ([0.0, 3.0], &DROP.0),
        0,
        &[to_gravity, to_restitution],
    );
    check(
        || ball(true),
        ([0.0, 3.0], &DROP.0),
        2,
        &[5.0 * 0.4096, 200.0 * 0.512],
    );

    let mut solver = ball(true)
        .sensitivities(true)
        .initial_sensitivities([0])
        .build()?;
    let solution = solver.solve([0.0, 3.0], DROP.0, DROP.1)?;
    let second = solution.root_sensitivities[1].as_ref().unwrap();
    assert_all_near(&second.t, &[-0.13, 2.0, 0.26], 1e-6);
    assert_all_near(second.y.row(0), &[0.0; 3], 1e-6);
    assert_all_near(second.y.row(1), &[-0.4, -10.0, -0.8], 1e-6);

    solver.init_step(0.0, DROP.0, DROP.1)?;
    for speed in [-10.0, -8.0] {
        assert_near(solver.step(3.0)?.y[1], speed, 1e-6);
    }
    assert_near(
        solver.step(3.0)?.sensitivities.unwrap()[[0, 1]],
        to_restitution,
        1e-5,
    );
    Ok(())
}

#[test]
fn a_run_that_ends_at_a_root_has_a_gradient() -> Result<()> {
    /// The time of flight, once as an integral and twice as a term; and the speed of the impact.
    struct Landing;
    impl Objective for Landing {
        fn integrand<S: Scalar>(&self, _t: f64, _y: &[S], _p: &[S]) -> S {
            S::from(1.0)
        }
        fn at_root<S: Scalar>(&self, _index: usize, t: S, y: &[S], _p: &[S]) -> S {
            2.0 * t - y[1]
        }
    }
    let plain = Ida::autodiff(Ball { bounces: false })
        .params([10.0, 0.8])
        .rtol(1e-8);
    for builder in [ball(false), plain.rootfn(1, |_, y, _, g| g[0] = y[0])] {
        let gradient = builder
            .build()?
            .gradient(&Landing, [0.0, 0.5, 3.0], DROP.0, DROP.1)?;
        assert_eq!(gradient.solution.flag, Flag::RootReturn);
        assert_near(gradient.value, 13.0, 1e-5);
        assert_all_near(&gradient.params, &[-0.15 + 0.5, 0.0], 1e-5);
        assert_all_near(&gradient.y0, &[0.3 + 1.0, 0.3, 0.0], 1e-5);
    }
    Ok(())
}

/// Decay, with doses of `p[0]` at `p[1]` and of `p[2]` at `p[3]`. Above the level 5, half is spilt.
struct Dosed;

impl Model for Dosed {
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        r[0] = yp[0] + y[0];
        Ok(())
    }
}

impl Events for Dosed {
    fn root_count(&self) -> usize {
        3
    }

    fn roots<S: Scalar>(&self, t: S, y: &[S], p: &[S], g: &mut [S]) -> Result<()> {
        (g[0], g[1], g[2]) = (t - p[1], t - p[3], y[0] - 5.0);
        Ok(())
    }

    fn reset<S: Scalar>(&self, crossing: Crossing, _t: S, y: &mut [S], p: &[S]) -> Result<Action> {
        match crossing.index {
            2 if y[0] > 5.0 => y[0] *= 0.5,
            2 => {}
            dose => y[0] += p[2 * dose],
        }
        Ok(Action::Continue)
    }
}

#[test]
fn doses_have_derivatives_to_their_sizes_and_times() {
    for (params, kept) in [
        ([1.0, 0.5, 2.0, 1.5], 1.0),
        ([0.0, 0.5, 2.0, 1.5], 1.0),
        ([1.0, 1.0, 2.0, 1.0], 1.0),
        ([1.0, 0.5, 7.0, 1.5], 0.5),
    ] {
        let dosed = || Ida::autodiff(Dosed).model_events().params(params);
        let [first, second] = [params[1], params[3]].map(|t| kept * f64::exp(t - 2.0));
        let expected = [first, params[0] * first, second, params[2] * second];
        check(dosed, ([0.0, 2.0], &[0.0]), 0, &expected);
    }
}

#[test]
fn a_handler_may_switch_a_closure_at_a_root() -> Result<()> {
    // y' is p0 up to the level p1, and then 3.
    let switched = AtomicBool::new(false);
    let builder = || {
        switched.store(false, Ordering::Relaxed);
        let rate = |p: &[f64]| {
            if switched.load(Ordering::Relaxed) {
                3.0
            } else {
                p[0]
            }
        };
        Ida::parametric(move |_, _, yp, p, r| r[0] = yp[0] - rate(p))
            .rootfn_parametric(1, |_, y, _, p, g| g[0] = y[0] - p[1])
            .params([2.0, 1.0])
            .sensitivities(true)
    };
    let handled = builder().onroot(|event| {
        switched.store(true, Ordering::Relaxed);
        event.restart();
        Action::Continue
    });
    let slopes = handled
        .build()?
        .solve([0.0, 1.0], [0.0], [2.0])?
        .sensitivities
        .unwrap();
    assert_all_near(
        [&slopes[[1, 0, 0]], &slopes[[1, 0, 1]]],
        &[0.75, -0.5],
        1e-5,
    );

    let mut solver = builder().build()?;
    solver.init_step(0.0, [0.0], [2.0])?;
    assert_eq!(solver.step(1.0)?.flag, Flag::RootReturn);
    switched.store(true, Ordering::Relaxed);
    solver.restart()?;
    assert_all_near(
        &solver.step(1.0)?.sensitivities.unwrap(),
        &[0.75, -0.5],
        1e-5,
    );
    failure(
        solver.restart(),
        ErrorKind::Unsupported,
        &["only at a root"],
    );
    Ok(())
}

#[test]
fn a_root_on_the_level_of_a_branch_counts_once() {
    let relay = || {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] - if y[0] > p[1] { S::from(3.0) } else { p[0] };
        });
        let builder = builder
            .params([2.0, 1.0])
            .rootfn_parametric(1, |_, y, _, p, g| g[0] = y[0] - p[1]);
        builder.onroot(|event| {
            event.restart();
            Action::Continue
        })
    };
    check(relay, ([0.0, 1.0], &[0.0]), 0, &[0.75, -0.5]);
}

#[test]
fn a_time_without_a_derivative_is_refused_only_where_it_matters() -> Result<()> {
    let builder = |restarts: bool| {
        let decay = Ida::parametric(|_, y, yp, p, r| r[0] = yp[0] + p[0] * y[0]).params([1.0]);
        let decay = decay.rootfn(1, |_, y, _, g| g[0] = (y[0] - 0.5).signum());
        decay.sensitivities(true).onroot(move |event| {
            if restarts {
                event.restart();
            }
            Action::Continue
        })
    };
    let solution = builder(false).build()?.solve([0.0, 1.0], [1.0], [-1.0])?;
    assert_eq!(solution.root_sensitivities, [None]);
    let outcome = builder(true).build()?.solve([0.0, 1.0], [1.0], [-1.0]);
    failure(outcome, ErrorKind::Unsupported, &["finite rate"]);
    Ok(())
}

#[test]
fn a_model_has_one_set_of_roots() {
    let roots = |_: f64, y: &[f64], _: &[f64], g: &mut [f64]| g[0] = y[0];
    let late = Ida::autodiff(Dosed).rootfn(1, roots).model_events();
    for builder in [late, Ida::autodiff(Dosed).model_events().rootfn(1, roots)] {
        failure(
            builder.build(),
            ErrorKind::InvalidInput,
            &["rootfn", "model_events"],
        );
    }
}

#[test]
fn derivatives_go_back_with_a_repair() -> Result<()> {
    // Once the clamp lets go at t = 1, Newton's method only seems to converge on the old matrix.
    let clamped = || {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] - 1e9 * (1.0 - t).max(0.0) * (1.0 - y[0]) - p[0] + y[0];
            r[1] = yp[1] + y[1];
        });
        builder.params([2.0])
    };
    check(clamped, ([0.0, 2.0], &[1.0; 2]), 0, &[1.0 - f64::exp(-1.0)]);

    // The default `atol` hides this start, so the run begins again.
    let growth = || {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] - p[0] * y[0];
        });
        builder.params([1.0])
    };
    check(
        growth,
        ([0.0, 30.0], &[1e-15]),
        0,
        &[30e-15 * f64::exp(30.0)],
    );

    for steps in [3, 7, 40] {
        let mut solver = clamped().checkpoint_steps(steps).build()?;
        let gradient = solver.gradient(&Final(0), [0.0, 2.0], [1.0; 2], [1.0, -1.0])?;
        assert!(!gradient.solution.recoveries.is_empty());
        assert_near(gradient.params[0], 1.0 - f64::exp(-1.0), 5e-5);
    }
    Ok(())
}

#[test]
fn a_stiff_switch_can_be_computed_again() {
    let lag = || {
        let builder = model!(|t, y, yp, p, r| {
            (r[0], r[1]) = (1e-6 * yp[0] + y[0] - on::<S>(t > p[0]), yp[1] - y[0]);
        });
        builder.params([1.0])
    };
    check(lag, ([0.0, 2.0], &[0.0; 2]), 1, &[-1.0]);
}

#[test]
fn an_integrand_may_switch_at_a_dose() -> Result<()> {
    // From the first dose on. Each dose d at the time s adds d·(1 - exp(s - 2)).
    for times in [[0.5, 1.5], [1.0, 1.0]] {
        let params = [1.0, times[0], 2.0, times[1]];
        let mut solver = Ida::autodiff(Dosed).model_events().params(params).build()?;
        let (open, closed) = (
            integral!(|t, y, p| y[0] * on::<S>(p[1] < t)),
            integral!(|t, y, p| y[0] * on::<S>(p[1] <= t)),
        );
        let expected = -f64::exp(times[0] - 2.0) - 2.0 * f64::exp(times[1] - 2.0);
        for gradient in [
            solver.gradient(&open, [0.0, 2.0], [0.0], [0.0])?,
            solver.gradient(&closed, [0.0, 2.0], [0.0], [0.0])?,
        ] {
            assert_near(gradient.params[1] + gradient.params[3], expected, 2e-5);
        }
    }
    Ok(())
}

#[test]
fn events_that_hide_a_derivative_are_refused() -> Result<()> {
    #[derive(Clone, Copy, PartialEq)]
    enum Flaw {
        NoRoots,
        PlainTime,
        PlainDose,
        SteepDose,
    }
    impl Model for Flaw {
        fn residual<S: Scalar>(&self, t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
            Dosed.residual(t, y, yp, p, r)
        }
    }
    impl Events for Flaw {
        fn root_count(&self) -> usize {
            usize::from(*self != Self::NoRoots)
        }

        fn roots<S: Scalar>(&self, t: S, _y: &[S], p: &[S], g: &mut [S]) -> Result<()> {
            g[0] = if *self == Self::PlainTime {
                t - p[0].value()
            } else {
                t - p[0]
            };
            Ok(())
        }

        fn reset<S: Scalar>(&self, _: Crossing, _t: S, y: &mut [S], p: &[S]) -> Result<Action> {
            y[0] += match self {
                Self::PlainDose => S::from(p[0].value()),
                Self::SteepDose => (p[0] - 1.0).sqrt(),
                _ => p[0],
            };
            Ok(Action::Continue)
        }
    }
    let builder = |flaw: Flaw| Ida::autodiff(flaw).model_events().params([1.0]);
    for (flaw, kind, words) in [
        (
            Flaw::PlainTime,
            ErrorKind::Unsupported,
            ["root function 0", "value()"],
        ),
        (
            Flaw::PlainDose,
            ErrorKind::Unsupported,
            ["reset", "value()"],
        ),
        (
            Flaw::SteepDose,
            ErrorKind::Callback,
            ["reset", "not finite"],
        ),
    ] {
        let mut solver = builder(flaw).sensitivities(true).build()?;
        failure(solver.solve([0.0, 2.0], [0.0], [0.0]), kind, &words);
        let mut solver = builder(flaw).build()?;
        failure(
            solver.gradient(&Final(0), [0.0, 2.0], [0.0], [0.0]),
            kind,
            &words,
        );
        assert_eq!(solver.solve([0.0, 2.0], [0.0], [0.0])?.roots.t.len(), 1);
    }
    check(|| builder(Flaw::NoRoots), ([0.0, 2.0], &[1.0]), 0, &[0.0]);
    Ok(())
}
