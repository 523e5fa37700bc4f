//! Experiments on the triple pendulum of the examples: it is the vibration that holds it up.

use std::f64::consts::PI;

use sundials_ida::ndarray::{Array2, ArrayView1, s};

use crate::model;

/// The states at the times 15·n/449.
fn simulate(amplitude: f64, push: &[(f64, f64)]) -> Array2<f64> {
    let times = (0..450).map(|n| 15.0 * f64::from(n) / 449.0);
    let mut solver = model::pendulum(push).build().unwrap();
    let run = solver.solve_from(times, model::start(amplitude)).unwrap();
    assert_eq!(run.tstop.t.len(), push.len());
    run.values.y
}

fn largest_tilt<'a>(angles: impl IntoIterator<Item = &'a f64>) -> f64 {
    let tilts = angles
        .into_iter()
        .map(|a| (a.rem_euclid(2.0 * PI) - PI).abs());
    tilts.fold(0.0, f64::max)
}

fn top(state: ArrayView1<f64>) -> f64 {
    model::points(state)[3].1
}

#[test]
fn the_top_rod_turns_once_and_is_caught_again() {
    let states = simulate(model::AMPLITUDE, model::PUSH);
    assert!(largest_tilt(states.slice(s![..60, 2..5])) < 0.095);
    assert!(largest_tilt(states.slice(s![420.., 2..5])) < 0.38);
    assert!((states[[449, 4]] + PI).abs() < 0.38);
    assert!(states.rows().into_iter().all(|state| top(state) > 0.45));
}

#[test]
fn without_vibration_it_falls() {
    let states = simulate(0.0, model::PUSH);
    // From DOP853. Later on, the motion is chaotic.
    let expected = [6.7879524, 2.9535534, 5.1817479];
    for (found, expected) in states.slice(s![30, 2..5]).iter().zip(expected) {
        assert!((found - expected).abs() < 1e-6, "{found} for {expected}");
    }
    assert!(top(states.row(449)) < -0.75);
}

#[test]
fn without_the_push_it_settles_upright() {
    let states = simulate(model::AMPLITUDE, &[]);
    assert!(largest_tilt(states.slice(s![.., 2..5])) < 0.092);
    assert!(largest_tilt(states.slice(s![449, 2..5])) < 0.002);
}

fn stays_up(amplitude: f64) -> bool {
    largest_tilt(simulate(amplitude, &[]).slice(s![.., 2..5])) < PI / 2.0
}

#[test]
fn a_range_of_amplitudes_holds_it_up() {
    assert_eq!([0.017, 0.02, 0.03, 0.035].map(stays_up), [true; 4]);
}

#[test]
fn weaker_or_stronger_shaking_does_not() {
    assert_eq!([0.01, 0.015, 0.04].map(stays_up), [false; 3]);
}
