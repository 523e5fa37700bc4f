//! From four frames to the next two hundred.
//!
//! The frames give a start and its uncertainty. Chaos blows that uncertainty up, so the forecast
//! is the mean over many likely starts, which has the least expected squared error.

use std::f64::consts::TAU;

use anyhow::{Context, Result, ensure};
use nalgebra::{Matrix4, SMatrix, Vector4};

use crate::frame::{AHEAD, Features, Frame, SEEN, mean_pivot, straight_line_start, zoom};
use crate::model::energy;
use crate::motion::{Simulator, Slopes, State};
use crate::noise::{READINGS, pose_row, readings};
use crate::parameters::Parameters;

/// Half the number of starts: each has a mirror image.
const PAIRS: usize = 16;
const GAUSS_NEWTON_STEPS: usize = 3;
/// The farthest that the frames may be from the fitted motion, in thousandths of the arms.
const FOREIGN: f64 = 20.0;

/// One frame of a forecast. Where the starts disagree, the mean sines and cosines shrink towards
/// zero, and the mean arms shorten.
#[derive(Clone, Copy)]
pub struct Prediction {
    pub frame: Frame,
    pub features: Features,
}

impl From<Frame> for Prediction {
    fn from(frame: Frame) -> Self {
        Self {
            frame,
            features: frame.features(),
        }
    }
}

struct Estimate {
    start: State,
    covariance: Matrix4<f64>,
    zoom: f64,
}

/// Generalised least squares for the start and the zoom, through the model and the camera.
fn estimate(parameters: &Parameters, seen: &[Frame]) -> Result<Estimate> {
    const SINGULAR: &str = "the frames do not determine a start";
    let Parameters { rig, noise, .. } = parameters;
    let mut simulator = Simulator::new(&rig.constants, Slopes::Start)?;
    let mut estimate = Estimate {
        start: straight_line_start(seen),
        covariance: Matrix4::zeros(),
        zoom: zoom(seen),
    };
    let mut misfit = 0.0;
    for _ in 0..GAUSS_NEWTON_STEPS {
        let motion = simulator.run(&estimate.start, SEEN)?;
        let by_start = motion.by_start.as_ref().context(SINGULAR)?;
        let angles = std::array::from_fn(|n| motion.angles(n));
        let mut errors = readings(seen, estimate.zoom);
        let mut slopes = SMatrix::<f64, READINGS, 5>::zeros();
        for (n, &angles) in angles.iter().enumerate() {
            let view = rig.camera.view(angles);
            let mut errors = errors.fixed_rows_mut::<4>(pose_row(n));
            errors -= view.pose + noise.ripple.at(angles);
            let mut slopes = slopes.fixed_rows_mut::<4>(pose_row(n));
            (0..4).for_each(|k| slopes.set_column(k, &view.slope(by_start, n, k)));
            slopes.set_column(4, &view.pose);
        }
        let energy = energy(motion.state(0), rig.constants);
        let weighted = noise
            .covariance(energy, angles)
            .cholesky()
            .context(SINGULAR)?
            .solve(&slopes);
        let covariance = slopes
            .tr_mul(&weighted)
            .cholesky()
            .context(SINGULAR)?
            .inverse();
        let step = covariance * weighted.tr_mul(&errors);
        estimate.start += step.fixed_rows::<4>(0);
        estimate.zoom *= 1.0 + step[4];
        estimate.covariance = covariance.fixed_view::<4, 4>(0, 0).into();
        misfit = (errors - slopes * step).amax();
    }
    ensure!(
        misfit < FOREIGN,
        "a marker is {:.0} % of the pendulum's length from where the model can put it; the frames \
         must be consecutive, and show the pendulum that the parameters were fitted to",
        misfit / 10.0
    );
    Ok(estimate)
}

/// Evenly spread points that stand for a standard normal distribution in four dimensions, with
/// its mean and covariance exactly.
pub fn standard_points() -> Vec<Vector4<f64>> {
    // Box and Muller's transform of a lattice: one spiral in each pair of dimensions.
    let spiral = |k: usize, turn: f64| {
        let radius = (-2.0 * ((k as f64 + 0.5) / PAIRS as f64).ln()).sqrt();
        let (sin, cos) = (TAU * turn * k as f64).sin_cos();
        [radius * cos, radius * sin]
    };
    let point = |k: usize| {
        let ([a, b], [c, d]) = (spiral(k * 7 % PAIRS, 0.4142), spiral(k, 0.3090));
        Vector4::new(a, b, c, d)
    };
    let points: Vec<_> = (0..PAIRS).map(point).collect();
    let covariance = points
        .iter()
        .map(|p| p * p.transpose())
        .sum::<Matrix4<f64>>()
        / PAIRS as f64;
    let factor = covariance
        .cholesky()
        .expect("the points span four dimensions")
        .l();
    let whiten = factor.try_inverse().expect("a Cholesky factor is regular");
    points
        .iter()
        .flat_map(|p| [whiten * p, -whiten * p])
        .collect()
}

pub fn forecast(parameters: &Parameters, seen: &[Frame]) -> Result<Vec<Prediction>> {
    let Estimate {
        start,
        covariance,
        zoom,
    } = estimate(parameters, seen)?;
    let spread = covariance
        .cholesky()
        .context("the start has no covariance")?
        .l();
    let (pivot, points) = (mean_pivot(seen), standard_points());
    let share = 1.0 / points.len() as f64;

    let mut simulator = Simulator::new(&parameters.rig.constants, Slopes::None)?;
    let mut means = vec![(Vector4::zeros(), Features::zeros()); AHEAD];
    for point in points {
        let motion = simulator.run(&(start + spread * point), SEEN + AHEAD)?;
        for (n, (mean_pose, mean_features)) in (SEEN..).zip(&mut means) {
            let pose = parameters.rig.camera.view(motion.angles(n)).pose;
            *mean_pose += share * pose;
            *mean_features += share * Frame::from_pose(&pose, pivot, zoom).features();
        }
    }
    let predict = |(pose, features)| Prediction {
        frame: Frame::from_pose(&pose, pivot, zoom),
        features,
    };
    Ok(means.into_iter().map(predict).collect())
}
