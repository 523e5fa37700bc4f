//! How far forecasts are from the truth, and simple baselines to set beside them.

use anyhow::{Context, Result};
use rayon::prelude::*;

use crate::forecast::{Prediction, forecast};
use crate::frame::{
    self, AHEAD, FRAME_TIME, Frame, Point, SEEN, UNITS_PER_PIXEL, mean_pivot, median,
};
use crate::parameters::Parameters;

/// Four frames, and the two hundred that followed.
pub struct Clip {
    pub name: String,
    pub seen: Vec<Frame>,
    pub truth: Vec<Frame>,
}

pub struct Score {
    /// The root mean square error of the features, over all clips and frames.
    pub rmse: f64,
    /// The median of each clip's own RMSE.
    pub median: f64,
    pub rmse_by_frame: Vec<f64>,
    /// The mean distance from the true tip, in pixels.
    pub tip_by_frame: Vec<f64>,
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}

impl Score {
    pub fn new(forecasts: &[Vec<Prediction>], clips: &[Clip]) -> Self {
        let (frames, all) = (0..clips[0].truth.len(), 0..clips.len());
        let squared = |k: usize, n: usize| {
            (forecasts[k][n].features - clips[k].truth[n].features()).norm_squared() / 4.0
        };
        let tip = |k: usize, n: usize| {
            (forecasts[k][n].frame.tip - clips[k].truth[n].tip).norm() / UNITS_PER_PIXEL
        };
        let by_clip = all
            .clone()
            .map(|k| mean(frames.clone().map(|n| squared(k, n))));
        Self {
            rmse: mean(by_clip.clone()).sqrt(),
            median: median(by_clip.map(f64::sqrt)),
            rmse_by_frame: frames
                .clone()
                .map(|n| mean(all.clone().map(|k| squared(k, n))).sqrt())
                .collect(),
            tip_by_frame: frames
                .map(|n| mean(all.clone().map(|k| tip(k, n))))
                .collect(),
        }
    }
}

type Method = fn(&Parameters, &[Frame]) -> Result<Vec<Prediction>>;

const METHODS: [(&str, Method); 4] = [
    ("hold the last frame", |_, seen| {
        Ok(vec![seen[SEEN - 1].into(); AHEAD])
    }),
    ("constant angular velocity", |_, seen| {
        Ok(keep_turning(seen))
    }),
    ("training mean", |parameters, seen| {
        Ok(vec![training_mean(parameters, seen); AHEAD])
    }),
    ("fitted model", forecast),
];

pub fn keep_turning(seen: &[Frame]) -> Vec<Prediction> {
    let (start, lengths, pivot) = (
        frame::straight_line_start(seen),
        frame::mean_lengths(seen),
        mean_pivot(seen),
    );
    let at = |n: usize| {
        let [upper, lower] = [0, 1].map(|arm| {
            let (sin, cos) = (start[arm] + start[2 + arm] * n as f64 * FRAME_TIME).sin_cos();
            lengths[arm] * Point::new(cos, sin)
        });
        Frame {
            pivot,
            elbow: pivot + upper,
            tip: pivot + upper + lower,
        }
        .into()
    };
    (SEEN..SEEN + AHEAD).map(at).collect()
}

fn training_mean(parameters: &Parameters, seen: &[Frame]) -> Prediction {
    Prediction {
        frame: Frame::from_pose(&parameters.mean_pose, mean_pivot(seen), frame::zoom(seen)),
        features: parameters.mean_features,
    }
}

/// The name and the score of each baseline, and lastly of the fitted model.
pub fn score(parameters: &Parameters, clips: &[Clip]) -> Result<Vec<(&'static str, Score)>> {
    let score = |(name, method): (_, Method)| {
        let run = |clip: &Clip| {
            method(parameters, &clip.seen).with_context(|| format!("cannot forecast {}", clip.name))
        };
        let forecasts: Result<Vec<_>> = clips.par_iter().map(run).collect();
        Ok((name, Score::new(&forecasts?, clips)))
    };
    METHODS.into_iter().map(score).collect()
}
