//! Starts and restarts at which an algebraic variable leaves zero, with a derivative that no
//! equation gives.

#[path = "common/checks.rs"]
mod checks;

use checks::*;
use sundials_ida::{Action, Builder, Cause, ErrorKind, Ida, InitCond};

/// A capacitor charges through a resistor, from a sine that is switched on at `on`.
fn circuit(on: f64) -> Builder<'static> {
    Ida::mass_form(&[("v", 1.0), ("i", 0.0)], move |t, y, f| {
        let source = if t >= on { (t - on).sin() } else { 0.0 };
        (f[0], f[1]) = (y[1], source - y[0] - y[1]);
    })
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
    let builder = Ida::parametric(|t, y, yp, p, r| {
        (r[0], r[1]) = (yp[0] - y[1], p[0] * t.sin() - y[0] - y[1]);
    });
    let builder = builder.params([3.0]).sensitivities(true);
    let builder = builder.algebraic_vars_idx([1]).rtol(1e-8).max_steps(5000);
    let mut solver = builder.compute_initcond(InitCond::Yp0).build().unwrap();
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
fn a_given_derivative_is_kept_and_blamed() {
    let mut solver = circuit(0.0).build().unwrap();
    solver.solve_from([0.0, 1.0], [0.0, 0.0]).unwrap();
    let result = solver.solve([0.0, 1.0], [0.0, 0.0], [0.0, 0.0]);
    let words = ["yp[1] (i) is 0, and the step saw 1."];
    let error = failure(result, ErrorKind::ErrFail, &words);
    let cause = &error.findings()[0].cause;
    assert!(matches!(cause, Cause::DominantError { variable: 1, .. }));

    let solution = solver.solve([0.0, 1.0], [0.0, 0.0], [0.0, 1.0]).unwrap();
    assert_near(solution.values.y[[1, 0]], voltage(1.0), 2e-6);
}

#[test]
fn a_jump_just_after_the_start_is_still_an_error() {
    for t0 in [0.0, 1.0] {
        let builder = Ida::mass_form(&[("v", 1.0), ("i", 0.0)], |t, y, f| {
            (f[0], f[1]) = (y[1], f64::from(t > t0) - y[0] - y[1]);
        });
        let result = builder.build().unwrap().solve_from([t0, 2.0], [0.0, 0.0]);
        let error = failure(result, ErrorKind::ErrFail, &["jump"]);
        assert_eq!(error.t(), Some(t0));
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
