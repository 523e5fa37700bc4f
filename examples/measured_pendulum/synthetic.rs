//! A made-up film, for running without the dataset.

use std::f64::consts::TAU;

use anyhow::Result;
use fastrand::Rng;

use crate::camera::Camera;
use crate::frame::{AHEAD, Frame, Point, SEEN};
use crate::motion::{Constants, Simulator, Slopes, State};
use crate::score::Clip;

/// The pendulum that is filmed. The fit is not told.
pub const TRUTH: Constants = [12.0, 1.4, 850.0, 95.0, 2.5, 1.5, 0.008, 0.002, 0.006];
/// The camera's tilt, in radians.
const TILT: f64 = 0.01;
/// The markers' noise before they are rounded to whole units.
const NOISE: f64 = 0.25;

/// Films the pendulum, let go from high up.
pub fn recording(seed: u64, frames: usize) -> Result<Vec<Frame>> {
    let mut rng = Rng::with_seed(seed);
    let start = State::new(1.8 + 2.6 * rng.f64(), TAU * rng.f64(), 0.0, 0.0);
    let motion = Simulator::new(&TRUTH, Slopes::None)?.run(&start, frames)?;
    let camera = Camera::ideal([0.56, 0.44]);
    let mut normal = || (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (TAU * rng.f64()).cos();
    let film = |n: usize| {
        let pose = camera.view(motion.angles(n).map(|angle| angle + TILT)).pose;
        let exact = Frame::from_pose(&pose, Point::new(1250.0, 1250.0), 1.1);
        Frame::from_row(exact.row().map(|x| (x + NOISE * normal()).round()))
    };
    Ok((0..frames).map(film).collect())
}

pub fn training(recordings: u64) -> Result<Vec<Vec<Frame>>> {
    (0..recordings).map(|seed| recording(seed, 1500)).collect()
}

/// Clips from recordings that are not among those for training.
pub fn clips(count: u64) -> Result<Vec<Clip>> {
    let clip = |k: u64| {
        let mut seen = recording(u64::MAX - k, 300 + SEEN + AHEAD)?.split_off(300);
        let truth = seen.split_off(SEEN);
        Ok(Clip {
            name: format!("synthetic clip {k}"),
            seen,
            truth,
        })
    };
    (0..count).map(clip).collect()
}
