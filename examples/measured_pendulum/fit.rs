//! From recordings and rough starting values to everything that a forecast needs.

use anyhow::{Result, ensure};
use common::progress_bar;

use crate::camera::Camera;
use crate::frame::{Features, Frame, Pose, mean_lengths, median, zoom};
use crate::model::CONSTANTS;
use crate::noise::Noise;
use crate::parameters::Parameters;
use crate::shooting::{Effort, Rig, Window, refine};

/// The frames per window, the most windows and the effort of each stage. Short windows forgive
/// wrong constants; only long ones show the friction.
const STAGES: [(usize, usize, Effort); 3] = [
    (
        20,
        100,
        Effort {
            passes: 20,
            outlier: 10.0,
        },
    ),
    (
        60,
        100,
        Effort {
            passes: 10,
            outlier: 3.0,
        },
    ),
    (
        LONGEST,
        2500,
        Effort {
            passes: 5,
            outlier: 1.5,
        },
    ),
];
const LONGEST: usize = 148;
const FEWEST_WINDOWS: usize = 10;
/// A window with this misfit, in thousandths of the arms, was not followed at all.
const ASTRAY: f64 = 10.0;

pub struct Fit {
    pub parameters: Parameters,
    pub windows: usize,
    /// The median over the windows, in thousandths of the arms.
    pub misfit: f64,
}

/// At most `most` windows, spread evenly over the recordings.
fn cut(recordings: &[Vec<Frame>], frames: usize, most: usize) -> Vec<Window<'_>> {
    let mut all = Vec::new();
    for recording in recordings {
        let zoom = zoom(recording);
        all.extend(
            recording
                .chunks_exact(frames)
                .map(|frames| Window::new(frames, zoom)),
        );
    }
    let count = all.len().min(most);
    (0..count)
        .map(|k| all[k * all.len() / count].clone())
        .collect()
}

pub fn fit(recordings: &[Vec<Frame>]) -> Result<Fit> {
    let mut stages = STAGES.map(|(frames, most, effort)| (cut(recordings, frames, most), effort));
    let count = stages[2].0.len();
    ensure!(
        count >= FEWEST_WINDOWS,
        "the recordings hold {count} stretches of {LONGEST} frames, and a fit needs {FEWEST_WINDOWS}"
    );
    let work = |(windows, effort): &(Vec<Window<'_>>, Effort)| {
        windows.len() * windows[0].frames.len() * effort.passes
    };
    let bar = progress_bar("Fitting", stages.iter().map(work).sum());

    let mut rig = Rig {
        constants: CONSTANTS.map(|(_, _, rough)| rough),
        camera: Camera::ideal(mean_lengths(&recordings[0])),
    };
    for (windows, effort) in &mut stages {
        refine(&mut rig, windows, *effort, &bar)?;
    }

    let [.., (mut windows, _)] = stages;
    let misfit = median(windows.iter().map(|window| window.misfit));
    ensure!(
        misfit < ASTRAY,
        "the fitted pendulum misses the markers by {:.1} % of its length; the recordings must show a \
         freely swinging double pendulum, frame by frame, with x pointing down",
        misfit / 10.0
    );
    windows.retain(|window| window.misfit < ASTRAY);
    let noise = Noise::learn(&rig, &windows)?;

    let frames = || {
        windows
            .iter()
            .flat_map(|window| window.frames.iter().map(|frame| (frame, window.zoom)))
    };
    let total = frames().count() as f64;
    let parameters = Parameters {
        rig,
        noise,
        mean_features: frames()
            .map(|(frame, _)| frame.features())
            .sum::<Features>()
            / total,
        mean_pose: frames()
            .map(|(frame, zoom)| frame.pose(frame.pivot, zoom))
            .sum::<Pose>()
            / total,
    };
    Ok(Fit {
        parameters,
        windows: count,
        misfit,
    })
}
