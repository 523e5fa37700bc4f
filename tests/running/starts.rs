//! Starts and restarts at which an algebraic variable leaves zero, with a derivative that no
//! equation gives.

use sundials_ida::anyhow::Result;
use sundials_ida::{Action, Builder, Cause, ErrorKind, Ida, InitCond, Model, Objective, Scalar};

use crate::common::checks::*;

/// A capacitor charges through a resistor, from a sine that is switched on at `on`.
fn circuit(on: f64) -> Builder<'static> {
    Ida::mass_form(&[("v", 1.0), ("i", 0.0)], move |t, y, f| {
        let source = if t >= on { (t - on).sin() } else { 0.0 };
        (f[0], f[1]) = (y[1], source - y[0] - y[1]);
    })
}

/// The same from t = 0, with the amplitude as its parameter.
struct Circuit;

impl Model for Circuit {
    fn residual<S: Scalar>(&self, t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        (r[0], r[1]) = (yp[0] - y[1], p[0] * t.sin() - y[0] - y[1]);
        Ok(())
    }
}

impl Objective for Circuit {
    fn at_output<S: Scalar>(&self, _index: usize, _t: f64, y: &[S], _p: &[S]) -> S {
        y[0]
    }
}

fn model() -> Builder<'static, Circuit> {
    let builder = Ida::autodiff(Circuit).params([3.0]).algebraic_vars_idx([1]);
    builder
        .compute_initcond(InitCond::Yp0)
        .rtol(1e-8)
        .max_steps(5000)
}

fn voltage(t: f64) -> f64 {
    (t.sin() - t.cos() + (-t).exp()) / 2.0
}

#[test]
fn a_driven_circuit_starts_from_rest_without_derivatives() {
    for linsolver in direct_solvers() {
        let builder = circuit(0.0).linsolver(linsolver).dense_output(true);
        let mut solver = builder.build().unwrap();
        let solution = solver.solve_from([0.0, 1.0], [0.0, 0.0]).unwrap();
        assert_near(solution.values.y[[1, 0]], voltage(1.0), 2e-6);
        assert_near(solution.at(0.3).unwrap().y[0], voltage(0.3), 2e-6);
        let again = solver.solve_from([0.0, 1.0], [0.0, 0.0]).unwrap();
        assert!(same_run(again, &solution));
    }
}

#[test]
fn it_does_so_backward_and_with_sensitivities() {
    let mut solver = model().sensitivities(true).build().unwrap();
    for end in [1.0, -1.0] {
        let solution = solver.solve_from([0.0, end], [0.0, 0.0]).unwrap();
        assert_near(solution.values.y[[1, 0]], 3.0 * voltage(end), 1e-6);
        let sensitivities = solution.sensitivities.unwrap();
        assert_near(sensitivities[[1, 0, 0]], voltage(end), 1e-6);
    }
}

#[test]
fn it_does_so_when_an_event_switches_it_on() {
    let builder = circuit(2.0).stop_times([2.0]).ontstop(|event| {
        event.restart();
        Action::Continue
    });
    let mut solver = builder.build().unwrap();
    let solution = solver.solve_from([0.0, 3.0], [0.0, 0.0]).unwrap();
    assert_near(solution.values.y[[1, 0]], voltage(1.0), 2e-6);
    assert_eq!(solution.tstop.t.len(), 1);
}

#[test]
fn it_does_so_when_stepped_by_hand() {
    let mut solver = circuit(2.0).tstop(2.0).build().unwrap();
    solver.init_step(0.0, [0.0, 0.0], [0.0, 0.0]).unwrap();
    solver.step(2.0).unwrap();
    solver.restart().unwrap();
    assert_near(solver.step(3.0).unwrap().y[0], voltage(1.0), 2e-6);
}

#[test]
fn it_does_so_for_a_gradient() {
    for steps in [5, 1000] {
        let mut solver = model().checkpoint_steps(steps).build().unwrap();
        let gradient = solver.gradient(&Circuit, [0.0, 1.0], [0.0; 2], [0.0; 2]);
        assert_near(gradient.unwrap().params[0], voltage(1.0), 1e-6);
    }
}

#[cfg(feature = "reference")]
#[test]
fn the_comparison_says_that_c_gives_up_there() {
    let mut solver = circuit(0.0).build().unwrap();
    let comparison = solver
        .compare_with_c([0.0, 1.0], [0.0; 2], [0.0; 2])
        .unwrap();
    assert!(comparison.wrapper().error.is_none() && comparison.c().error.is_some());
    assert!(
        comparison.caveats()[0].contains("first step"),
        "{comparison}"
    );
}

#[test]
fn without_a_correction_the_wrong_derivative_is_put_right_or_named() {
    let builder = || Ida::autodiff(Circuit).params([1.0]).names(["v", "i"]);
    let solution = builder()
        .build()
        .unwrap()
        .solve([0.0, 1.0], [0.0; 2], [0.0; 2]);
    assert_near(solution.unwrap().values.y[[1, 0]], voltage(1.0), 2e-6);

    let mut solver = builder().safeguards(false).build().unwrap();
    let result = solver.solve([0.0, 1.0], [0.0, 0.0], [0.0, 0.0]);
    let words = ["yp[1] (i) is 0, and the step saw 1."];
    let error = failure(result, ErrorKind::ErrFail, &words);
    let cause = &error.findings()[0].cause;
    assert!(matches!(cause, Cause::DominantError { variable: 1, .. }));

    let solution = solver.solve([0.0, 1.0], [0.0, 0.0], [0.0, 1.0]).unwrap();
    assert_near(solution.values.y[[1, 0]], voltage(1.0), 2e-6);
}

#[test]
fn a_jump_just_after_the_start_is_crossed() {
    for t0 in [0.0, 1.0] {
        let builder = Ida::mass_form(&[("v", 1.0), ("i", 0.0)], |t, y, f| {
            (f[0], f[1]) = (y[1], f64::from(t > t0) - y[0] - y[1]);
        });
        let result = builder.build().unwrap().solve_from([t0, 2.0], [0.0, 0.0]);
        assert_near(
            result.unwrap().values.y[[1, 0]],
            1.0 - (t0 - 2.0).exp(),
            1e-5,
        );
    }
}

#[test]
fn a_high_index_is_still_named() {
    let builder = Ida::mass_form(&[("x", 1.0), ("u", 0.0)], |t, y, f| {
        (f[0], f[1]) = (y[1], y[0] - (1.0 - t.cos()));
    });
    let result = builder.build().unwrap().solve_from([0.0, 1.0], [0.0, 0.0]);
    let error = result.unwrap_err();
    let cause = &error.findings()[0].cause;
    assert!(
        matches!(cause, Cause::HighIndex { index: 2, .. }),
        "{error}"
    );
}
