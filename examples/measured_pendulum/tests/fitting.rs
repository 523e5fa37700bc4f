//! The model, its sensitivities, and what a fit recovers.

use std::sync::LazyLock;

use nalgebra::{Matrix4, Vector4};
use sundials_ida::{Ida, InitCond};

use crate::fit::fit;
use crate::forecast::standard_points;
use crate::frame::{Frame, Point};
use crate::model::{CONSTANTS, Pendulum};
use crate::motion::{Constants, Simulator, Slopes, State};
use crate::parameters::Parameters;
use crate::score::score;
use crate::synthetic::{self, TRUTH};

/// The motion from this start was computed by an independent implementation of the equations.
const CHECK: Constants = [
    13.136, 1.354, 911.55, 93.152, 2.23, 1.35, 0.00754, 0.00186, 0.00633,
];
const START: [f64; 4] = [1.0, 2.0, 3.0, -4.0];

fn after_half_a_second(constants: Constants, start: [f64; 4], tolerance: f64) -> State {
    let builder = Ida::autodiff(Pendulum)
        .params(constants)
        .compute_initcond(InitCond::Yp0);
    let mut solver = builder
        .rtol(tolerance)
        .atol(tolerance)
        .max_steps(100_000)
        .build()
        .unwrap();
    let solution = solver.solve_from([0.0, 0.5], start).unwrap();
    State::from_fn(|i, _| solution.values.y[[1, i]])
}

#[test]
fn the_model_gives_the_check_value() {
    let expected = State::new(-1.0738557, -1.7145412, 1.4754625, -4.4960808);
    let error = after_half_a_second(CHECK, START, 1e-10) - expected;
    assert!(error.amax() < 1e-5, "{error}");
}

#[test]
fn sensitivities_agree_with_differences() {
    let mut simulator = Simulator::new(&CHECK, Slopes::StartAndConstants).unwrap();
    let motion = simulator.run(&START.into(), 201).unwrap();
    let (by_start, by_constants) = (motion.by_start.unwrap(), motion.by_constants.unwrap());
    for k in 0..START.len() + CHECK.len() {
        let (slopes, column, step) = match k.checked_sub(START.len()) {
            None => (&by_start, k, 1e-4),
            Some(k) => (&by_constants, k, 1e-4 * CHECK[k].max(0.1)),
        };
        let moved = |step: f64| {
            let (mut start, mut constants) = (START, CHECK);
            *start.iter_mut().chain(&mut constants).nth(k).unwrap() += step;
            after_half_a_second(constants, start, 1e-12)
        };
        let differences = (moved(step) - moved(-step)) / (2.0 * step);
        let exact = State::from_fn(|i, _| slopes[[200, i, column]]);
        assert!(
            (exact - differences).norm() < 1e-3 * exact.norm(),
            "{k}: {exact} {differences}"
        );
    }
}

/// The elbow is misplaced by this much along x, in a pattern that repeats 32 times per turn.
fn ripple(upper_angle: f64) -> f64 {
    0.6 * (32.0 * upper_angle).sin()
}

static FITTED: LazyLock<Parameters> = LazyLock::new(|| {
    let mut recordings = synthetic::training(4).unwrap();
    for frame in recordings.iter_mut().flatten() {
        frame.elbow.x += ripple(frame.angles()[0]);
    }
    fit(&recordings).unwrap().parameters
});

#[test]
fn a_fit_recovers_the_constants_from_noisy_frames() {
    // Inertia and gravity shape the motion; friction and drag only trim it.
    let allowed = [0.002, 0.002, 0.002, 0.002, 0.25, 0.1, 0.25, 0.1, 0.1];
    for (k, (name, ..)) in CONSTANTS.into_iter().enumerate() {
        let fitted = FITTED.rig.constants[k];
        assert!(
            (fitted / TRUTH[k] - 1.0).abs() < allowed[k],
            "{name} = {fitted}"
        );
    }
}

#[test]
fn a_fit_recovers_the_camera_and_the_ripple() {
    let hanging = FITTED.rig.camera.view([0.0, 0.0]).pose;
    assert!(
        (hanging - Vector4::new(560.0, 5.6, 1000.0, 10.0)).amax() < 0.5,
        "{hanging}"
    );

    // The slope of the learned ripple against the true one, whose angle includes the tilt and
    // whose size the zoom. So few frames leave the tables drawn a little towards zero.
    let (mut product, mut square) = (0.0, 0.0);
    for angle in (-1500..1500).map(|k| f64::from(k) * 1e-3) {
        let truth = ripple(angle + 0.01) / 1.1;
        product += truth * FITTED.noise.ripple.at([angle, 0.0])[0];
        square += truth * truth;
    }
    assert!(
        (0.7..1.1).contains(&(product / square)),
        "{}",
        product / square
    );
}

#[test]
fn forecasts_of_new_recordings_beat_every_baseline_tenfold() {
    let mut scores = score(&FITTED, &synthetic::clips(6).unwrap()).unwrap();
    let (_, model) = scores.pop().unwrap();
    for (name, baseline) in scores {
        assert!(
            10.0 * model.rmse < baseline.rmse,
            "{} against {name}",
            model.rmse
        );
    }
}

#[test]
fn recordings_that_cannot_be_fitted_are_refused() {
    let refusal = |frames: Vec<Frame>| fit(&[frames]).err().unwrap().to_string();
    assert!(refusal(synthetic::recording(0, 500).unwrap()).contains("hold 3 stretches"));
    let hanging = Frame {
        pivot: Point::zeros(),
        elbow: Point::x(),
        tip: 2.0 * Point::x(),
    };
    assert!(refusal(vec![hanging; 1500]).contains("both arms must swing"));
}

#[test]
fn the_starts_have_the_mean_and_covariance_of_a_standard_normal() {
    let points = standard_points();
    let covariance = points
        .iter()
        .map(|p| p * p.transpose())
        .sum::<Matrix4<f64>>()
        / points.len() as f64;
    assert!(points.iter().sum::<Vector4<f64>>().amax() < 1e-12);
    assert!((covariance - Matrix4::identity()).amax() < 1e-12);
}
