//! Forward sensitivities, quadratures and adjoint gradients, against closed forms and each other.

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use sundials_ida::ndarray::{Array1, s};
use sundials_ida::{
    Action, Builder, CancelToken, ErrorKind, Event, Ida, InitCond, LinSolver, Model, Objective,
    Scalar,
};

#[track_caller]
fn assert_near(got: f64, expected: f64, tolerance: f64) {
    let allowed = tolerance * expected.abs().max(1e-2);
    assert!((got - expected).abs() <= allowed, "{got} is not {expected}");
}

fn tight<D>(builder: Builder<'_, D>) -> Builder<'_, D> {
    builder.rtol(1e-9).atol(1e-11).max_steps(20_000)
}

fn restart<D>(event: &mut Event<'_, D>) -> Action {
    event.restart();
    Action::Continue
}

/// x' = -k·x and z = c·x², so x = x0·exp(-k·t).
struct Decay;

const K: f64 = 0.7;
const C: f64 = 3.0;
const X0: f64 = 2.0;
const START: ([f64; 2], [f64; 2]) = ([X0, C * X0 * X0], [-K * X0, -2.0 * K * C * X0 * X0]);

impl Model for Decay {
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        r[0] = yp[0] + p[0] * y[0];
        r[1] = y[1] - p[1] * y[0] * y[0];
        Ok(())
    }
}

fn decay() -> Builder<'static, Decay> {
    tight(Ida::autodiff(Decay).params([K, C]))
}

fn check_decay<D>(builder: Builder<'_, D>, times: [f64; 3]) -> Result<()> {
    let mut solver = builder
        .sensitivities(true)
        .initial_sensitivities([0])
        .build()?;
    let solution = solver.solve(times, START.0, START.1)?;
    let to_params = solution.sensitivities.unwrap();
    let to_start = solution.initial_sensitivities.unwrap();
    for (row, t) in times.into_iter().enumerate() {
        let x = X0 * (-K * t).exp();
        let expected = [
            [-t * x, 0.0, x / X0],
            [-2.0 * t * C * x * x, x * x, 2.0 * C * x * x / X0],
        ];
        for (variable, [to_k, to_c, to_x0]) in expected.into_iter().enumerate() {
            assert_near(to_params[[row, variable, 0]], to_k, 1e-6);
            assert_near(to_params[[row, variable, 1]], to_c, 1e-6);
            assert_near(to_start[[row, variable, 0]], to_x0, 1e-6);
        }
    }
    Ok(())
}

#[test]
fn forward_sensitivities_match_the_closed_form_from_row_0_on() -> Result<()> {
    let solvers = [
        LinSolver::dense(),
        LinSolver::band(1, 0),
        LinSolver::auto(),
        LinSolver::spgmr(),
    ];
    for times in [[0.0, 0.5, 2.0], [0.0, -0.5, -1.0]] {
        for linsolver in &solvers {
            check_decay(decay().linsolver(linsolver.clone()), times)?;
        }
        let closure = Ida::parametric(|t, y, yp, p, r| Decay.residual(t, y, yp, p, r));
        check_decay(tight(closure).params([K, C]), times)?;
        let corrected = decay()
            .compute_initcond(InitCond::Yp0)
            .algebraic_vars_idx([1]);
        check_decay(
            corrected.stop_times([-0.3, 0.3, 0.5]).ontstop(restart),
            times,
        )?;
    }
    Ok(())
}

#[test]
fn stepping_and_interpolation_carry_sensitivities_and_quadratures() -> Result<()> {
    let builder = decay()
        .sensitivities(true)
        .quadratures(1, |_, y, _, q| q[0] = y[0]);
    let mut solver = builder.build()?;
    solver.init_step(0.0, START.0, START.1)?;
    let ahead = solver.step(1.0)?;
    let stats = solver.stats();
    let inside = solver.interpolate(stats.current_time - 0.5 * stats.last_step)?;
    for step in [ahead, inside] {
        let x = X0 * (-K * step.t).exp();
        assert_near(step.sensitivities.unwrap()[[0, 0]], -step.t * x, 1e-6);
        assert_near(step.quadratures.unwrap()[0], (X0 - x) / K, 1e-6);
    }
    Ok(())
}

#[test]
fn quadratures_start_from_corrected_values_and_add_up_across_restarts() -> Result<()> {
    let mut solver = decay()
        .quadratures(2, |_, y, yp, q| (q[0], q[1]) = (y[1], yp[0]))
        .compute_initcond(InitCond::Yp0)
        .algebraic_vars_idx([1])
        .stop_times([0.4])
        .ontstop(restart)
        .build()?;
    for _ in 0..2 {
        let integrals = solver
            .solve_from([0.0, 1.0], [X0, 100.0])?
            .quadratures
            .unwrap();
        let x = X0 * (-K).exp();
        assert_eq!(integrals.row(0).to_vec(), [0.0, 0.0]);
        assert_near(integrals[[1, 0]], C * (X0 * X0 - x * x) / (2.0 * K), 1e-7);
        assert_near(integrals[[1, 1]], x - X0, 1e-7);
    }
    Ok(())
}

/// `scale`·(∫ y[1] dt + Σ (index + 1)·y[1]·p[0]).
struct Mixed {
    scale: f64,
}

impl Objective for Mixed {
    fn integrand<S: Scalar>(&self, _t: f64, y: &[S], _p: &[S]) -> S {
        y[1] * self.scale
    }

    fn at_output<S: Scalar>(&self, index: usize, _t: f64, y: &[S], p: &[S]) -> S {
        y[1] * p[0] * (self.scale * (index + 1) as f64)
    }
}

#[test]
fn the_gradient_matches_the_closed_form_at_any_scale_and_checkpoint_interval() -> Result<()> {
    for (times, scale, steps) in [
        ([0.0, 0.5, 2.0], 1.0, usize::MAX),
        ([0.0, 0.5, 2.0], 1e-15, 25),
        ([0.0, 2.0, 2.0], 1e15, 1),
        ([0.0, -0.5, -1.0], 1.0, 25),
    ] {
        let mut solver = decay().checkpoint_steps(steps).build()?;
        let gradient = solver.gradient(&Mixed { scale }, times, START.0, START.1)?;

        let z = |t: f64| C * X0 * X0 * (-2.0 * K * t).exp();
        let end = times[2];
        let mut value = (z(0.0) - z(end)) / (2.0 * K);
        let mut to_k = end * z(end) / K - value / K;
        for (t, weight) in times.into_iter().zip([1.0, 2.0, 3.0]) {
            value += weight * K * z(t);
            to_k += weight * z(t) * (1.0 - 2.0 * K * t);
        }
        assert_near(gradient.value / scale, value, 1e-6);
        assert_near(gradient.params[0] / scale, to_k, 1e-6);
        assert_near(gradient.params[1] / scale, value / C, 1e-6);
        assert_near(gradient.y0[0] / scale, 2.0 * value / X0, 1e-6);
        assert_eq!(gradient.y0[1], 0.0);
    }
    Ok(())
}

/// An oscillator whose mass depends on its position, with an algebraic force and a push that ends
/// at t = 1.
struct Pushed;

impl Model for Pushed {
    fn residual<S: Scalar>(&self, t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        let push = if t <= 1.0 { p[2] } else { S::from(0.0) };
        r[0] = yp[0] + 0.2 * yp[1] - y[1];
        r[1] = (1.0 + p[0] * y[0] * y[0]) * yp[1] - y[2] - push;
        r[2] = y[2] + 0.1 * y[2].powi(3) + p[1] * y[0].sin();
        Ok(())
    }
}

#[test]
fn adjoint_forward_and_differences_agree_across_a_switch_with_a_varying_mass() -> Result<()> {
    struct Misfit;
    impl Objective for Misfit {
        fn at_output<S: Scalar>(&self, _index: usize, t: f64, y: &[S], _p: &[S]) -> S {
            (y[2] - t).powi(2) + y[0]
        }
    }
    let (times, params, y0) = ([0.0, 0.7, 1.0, 1.6, 3.0], [0.5, 2.0, 0.8], [0.4, -0.3, 0.0]);
    let builder = || {
        tight(Ida::autodiff(Pushed).params(params))
            .compute_initcond(InitCond::Yp0)
            .algebraic_vars_idx([2])
            .stop_times([1.0])
            .ontstop(restart)
    };
    let mut plain = builder().checkpoint_steps(60).build()?;
    let gradient = plain.gradient(&Misfit, times, y0, [0.0; 3])?;
    let mut solver = builder()
        .sensitivities(true)
        .initial_sensitivities([0, 1])
        .build()?;
    let forward = solver.solve_from(times, y0)?;

    let outer = 2.0 * (&forward.values.y.column(2) - &forward.values.t);
    for (sensitivities, slopes) in [
        (forward.sensitivities.unwrap(), gradient.params.view()),
        (
            forward.initial_sensitivities.unwrap(),
            gradient.y0.slice(s![..2]),
        ),
    ] {
        for (k, &slope) in slopes.iter().enumerate() {
            let chained = outer.dot(&sensitivities.slice(s![.., 2, k]))
                + sensitivities.slice(s![.., 0, k]).sum();
            assert_near(slope, chained, 1e-5);
        }
    }
    for k in 0..3 {
        let mut value_at = |shift: f64| -> Result<f64> {
            let mut shifted = Array1::from(params.to_vec());
            shifted[k] += shift;
            plain.set_params(shifted)?;
            Ok(plain.gradient(&Misfit, times, y0, [0.0; 3])?.value)
        };
        assert_near(
            gradient.params[k],
            (value_at(1e-3)? - value_at(-1e-3)?) / 2e-3,
            1e-3,
        );
    }
    Ok(())
}

#[test]
fn a_steady_start_follows_the_parameters() -> Result<()> {
    /// From its steady start, the level stays at √p.
    struct Tank;
    impl Model for Tank {
        fn residual<S: Scalar>(
            &self,
            _t: S,
            y: &[S],
            yp: &[S],
            p: &[S],
            r: &mut [S],
        ) -> Result<()> {
            r[0] = yp[0] - p[0] + y[1];
            r[1] = y[1] - y[0] * y[0];
            Ok(())
        }
    }
    struct Level;
    impl Objective for Level {
        fn integrand<S: Scalar>(&self, _t: f64, y: &[S], _p: &[S]) -> S {
            y[0]
        }
    }
    let builder = tight(Ida::autodiff(Tank).params([4.0])).compute_initcond(InitCond::Y0);
    let mut solver = builder.sensitivities(true).build()?;
    let gradient = solver.gradient(&Level, [0.0, 0.5], [1.9, 3.9], [0.0, 0.0])?;
    for &slope in gradient.solution.sensitivities.unwrap().slice(s![.., 0, 0]) {
        assert_near(slope, 0.25, 1e-6);
    }
    assert_near(gradient.params[0], 0.125, 1e-6);
    Ok(())
}

#[test]
fn events_that_would_make_derivatives_wrong_are_refused_with_the_rows_so_far() -> Result<()> {
    let jump = |event: &mut Event<'_, Decay>| {
        event.y_mut()[0] += 1.0;
        Action::Continue
    };
    let with_root = || decay().rootfn(1, |_, y, _, g| g[0] = y[0] - 1.0);
    let builders = || [decay().tstop(0.9).ontstop(jump), with_root().onroot(jump)];
    let (times, objective) = ([0.0, 0.5, 2.0], Mixed { scale: 1.0 });
    let mut errors = Vec::new();
    for builder in builders() {
        errors.push(
            builder
                .sensitivities(true)
                .build()?
                .solve(times, START.0, START.1)
                .unwrap_err(),
        );
    }
    for builder in builders() {
        errors.push(
            builder
                .build()?
                .gradient(&objective, times, START.0, START.1)
                .unwrap_err(),
        );
    }
    for error in errors {
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
        assert!(error.to_string().contains("`Events`"), "{error}");
        assert_eq!(error.partial().unwrap().values.t.len(), 2);
    }
    check_decay(with_root().onroot(restart), times)?;
    check_decay(with_root().onroot(|_| Action::Continue), times)
}

#[test]
fn sensitivities_that_do_not_exist_are_refused() -> Result<()> {
    let mut solver = decay()
        .names(["x", "z"])
        .initial_sensitivities([1])
        .build()?;
    let error = solver.solve([0.0, 1.0], START.0, START.1).unwrap_err();
    assert!(
        error.to_string().contains("y[1] (z), which is algebraic"),
        "{error}"
    );

    let index_2 = Ida::parametric(|t, y, yp, p, r| {
        r[0] = yp[0] - y[1];
        r[1] = y[0] - p[0] * t;
    });
    let mut solver = index_2.params([1.0]).sensitivities(true).build()?;
    let error = solver
        .solve([0.0, 1.0], [0.0, 1.0], [1.0, 0.0])
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("index 1"), "{error}");
    Ok(())
}

#[test]
fn a_retry_at_any_call_leaves_the_sensitivities_right() -> Result<()> {
    // The start takes some forty calls and has no smaller step to fall back on.
    for failing_call in 60..200 {
        let mut calls = 0;
        let closure = Ida::parametric(|t, y, yp, p, r| {
            calls += 1;
            anyhow::ensure!(calls != failing_call, sundials_ida::Recoverable);
            Decay.residual(t, y, yp, p, r)
        });
        check_decay(tight(closure).params([K, C]), [0.0, 0.1, 0.2])?;
    }
    Ok(())
}

#[test]
fn a_model_that_does_not_repeat_itself_cannot_hang_the_gradient() -> Result<()> {
    /// Starts to shake near t = 0 once the backward pass has asked for the objective.
    struct Fickle<'f>(&'f AtomicBool);
    impl Model for Fickle<'_> {
        fn residual<S: Scalar>(
            &self,
            t: S,
            y: &[S],
            yp: &[S],
            _p: &[S],
            r: &mut [S],
        ) -> Result<()> {
            r[0] = yp[0] + y[0];
            if self.0.load(Ordering::Relaxed) && t < 0.1 {
                r[0] += (t * 1e8).sin() * (0.1 - t) * 1e8;
            }
            Ok(())
        }
    }
    impl Objective for Fickle<'_> {
        fn at_output<S: Scalar>(&self, _index: usize, _t: f64, y: &[S], _p: &[S]) -> S {
            self.0.store(true, Ordering::Relaxed);
            y[0]
        }
    }
    let shakes = AtomicBool::new(false);
    let mut solver = Ida::autodiff(Fickle(&shakes)).checkpoint_steps(5).build()?;
    let error = (solver.gradient(&Fickle(&shakes), [0.0, 1.0], [1.0], [-1.0])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TooMuchWork);
    assert!(error.to_string().contains("checkpoint_steps"), "{error}");
    assert_eq!(error.partial().unwrap().values.t.len(), 2);
    Ok(())
}

#[test]
fn the_backward_pass_can_be_cancelled_and_survives_a_panic() -> Result<()> {
    /// Acts at a time that is no output time, which only the backward pass asks for.
    struct Meddler<F>(F);
    impl<F: Fn()> Objective for Meddler<F> {
        fn integrand<S: Scalar>(&self, t: f64, y: &[S], _p: &[S]) -> S {
            if 0.2 < t && t < 0.8 {
                self.0();
            }
            y[0]
        }
    }
    let mut solver = decay().build()?;
    let token = CancelToken::new();
    solver.set_cancel(token.clone());
    let error =
        (solver.gradient(&Meddler(|| token.cancel()), [0.0, 1.0], START.0, START.1)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert_eq!(error.partial().unwrap().values.y.dim(), (2, 2));

    solver.set_cancel(None);
    let panicking = Meddler(|| std::panic::resume_unwind(Box::new(7_u8)));
    let run = || solver.gradient(&panicking, [0.0, 1.0], START.0, START.1);
    let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run)).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&7_u8));

    let gradient = solver.gradient(&Meddler(|| ()), [0.0, 1.0], START.0, START.1)?;
    assert_near(gradient.y0[0], (1.0 - (-K).exp()) / K, 1e-6);
    Ok(())
}

#[test]
#[cfg(feature = "_c-problems")]
fn robertson_agrees_with_idas_driven_from_c() -> Result<()> {
    use crate::common::problems::{Classic, Robertson};
    use sundials_ida::reference::c_problems::RobertsonInC;

    struct Product;
    impl Objective for Product {
        fn integrand<S: Scalar>(&self, _t: f64, y: &[S], _p: &[S]) -> S {
            y[2]
        }
    }
    let (rates, rtol, atol) = (Robertson::RATES, 1e-9, [1e-12, 1e-16, 1e-12]);
    let in_c = RobertsonInC {
        rates,
        rtol,
        atol,
        max_steps: 20_000,
    };
    let (times, [y0, yp0]) = ([0.0, 0.4, 40.0, 4e3, 4e5], Robertson.start());
    let builder = || {
        Robertson
            .model()
            .params(rates)
            .rtol(rtol)
            .atol_vec(atol)
            .max_steps(20_000)
    };

    let (_, expected, _) = in_c.forward(&times)?;
    let solution = builder()
        .sensitivities(true)
        .build()?
        .solve(times, &y0, &yp0)?;
    let found = solution.sensitivities.unwrap();
    assert_eq!(found.len(), expected.len());
    for (((_, variable, k), found), expected) in found.indexed_iter().zip(&expected) {
        let allowed = 1e-6 * expected.abs() + 100.0 * atol[variable] / rates[k];
        assert!(
            (found - expected).abs() <= allowed,
            "{found} is not {expected}"
        );
    }

    let (integral, slopes) = in_c.adjoint(4e5, 1e-8)?;
    let gradient = builder()
        .checkpoint_steps(300)
        .build()?
        .gradient(&Product, times, y0, yp0)?;
    assert_near(gradient.value / integral, 1.0, 1e-7);
    for (found, expected) in gradient.params.iter().zip(slopes) {
        assert_near(found / expected, 1.0, 1e-5);
    }
    Ok(())
}

#[test]
fn a_run_resumed_after_a_fatal_error_at_any_call_is_still_right() -> Result<()> {
    for failing_call in 60..200 {
        let mut calls = 0;
        let closure = Ida::parametric(|t, y, yp, p, r| {
            calls += 1;
            anyhow::ensure!(calls != failing_call * 7, "once");
            Decay.residual(t, y, yp, p, r)
        });
        let mut solver = tight(closure).params([K, C]).sensitivities(true).build()?;
        solver.init_step(0.0, START.0, START.1)?;
        let error = solver.step(2.0).unwrap_err();
        for step in [error.state().unwrap(), &solver.step(2.0)?] {
            let x = X0 * (-K * step.t).exp();
            assert_near(step.y[0], x, 1e-7);
            assert_near(
                step.sensitivities.as_ref().unwrap()[[0, 0]],
                -step.t * x,
                1e-6,
            );
        }
    }
    Ok(())
}

/// A variable at 0 shortens the step of the differences, which makes them noisier.
#[test]
fn a_closure_has_sensitivities_from_rest() -> Result<()> {
    let builder = Ida::mass_form(&[("x", 1.0), ("z", 0.0)], |_t, y, f| {
        (f[0], f[1]) = (2.0 - y[0], y[1] - y[0] * y[0] - 0.5);
    });
    let mut solver = builder.initial_sensitivities([0]).build()?;
    let found = solver
        .solve_from([0.0, 2.0], [0.0, 0.0])?
        .initial_sensitivities
        .unwrap();
    let decay = f64::exp(-2.0);
    assert!((found[[1, 0, 0]] - decay).abs() < 1e-5);
    assert!((found[[1, 1, 0]] - 4.0 * (1.0 - decay) * decay).abs() < 1e-5);
    Ok(())
}
