//! The pictures of a forecast and of its errors.

use common::{Colour, Figure, Plot, Series};

use crate::forecast::Prediction;
use crate::frame::{Frame, Point, UNITS_PER_PIXEL};
use crate::score::Score;

const HORIZON: &str = "frames ahead";

fn by_frame(values: impl Iterator<Item = f64>) -> impl Iterator<Item = (f64, f64)> {
    (1..).map(f64::from).zip(values)
}

/// The tip's path and the four features, over the truth if there is one.
pub fn forecast(
    title: &str,
    last_seen: &Frame,
    forecast: &[Prediction],
    truth: Option<&[Frame]>,
) -> Figure {
    let upright = |point: Point| {
        let pixels = (point - last_seen.pivot) / UNITS_PER_PIXEL;
        (pixels.y, -pixels.x)
    };
    let mut path = Plot::new(
        "Path of the tip",
        "right of the pivot (pixels)",
        "height (pixels)",
    )
    .equal_scales();
    let mut angles = ["Upper arm's angle", "Angle between the arms"]
        .map(|title| Plot::new(title, HORIZON, "sine and cosine").y_range(-1.1..1.1));
    if let Some(truth) = truth {
        let filmed = |points: Vec<_>| Series::line(Colour::GREY.pale(), points).width(5.0);
        path = path
            .with(filmed(truth.iter().map(|frame| upright(frame.tip)).collect()).label("truth"));
        for k in 0..4 {
            let values = by_frame(truth.iter().map(|frame| frame.features()[k]));
            angles[k / 2] = angles[k / 2].clone().with(filmed(values.collect()));
        }
    }
    for (k, (colour, label)) in (0..4).zip(
        [(Colour::BLUE, "sine"), (Colour::GREEN, "cosine")]
            .into_iter()
            .cycle(),
    ) {
        let values = by_frame(forecast.iter().map(|predicted| predicted.features[k]));
        angles[k / 2] = angles[k / 2]
            .clone()
            .with(Series::line(colour, values).label(label));
    }
    let arms = [last_seen.pivot, last_seen.elbow, last_seen.tip].map(upright);
    let tips = forecast
        .iter()
        .map(|predicted| upright(predicted.frame.tip));
    let path = path
        .with(Series::line(Colour::ORANGE, tips).label("forecast"))
        .with(Series::line(Colour::BLACK, arms).label("last frame seen"))
        .with(Series::dots(Colour::BLACK, arms));
    Figure::grid(
        title,
        3,
        [path].into_iter().chain(angles).collect(),
        1200,
        420,
    )
}

pub fn errors(title: &str, scores: &[(&str, Score)]) -> Figure {
    let mut features = Plot::new("Sines and cosines", HORIZON, "RMSE").log_y();
    let mut tip = Plot::new("Tip", HORIZON, "mean distance (pixels)").log_y();
    let colours = [Colour::GREY, Colour::PURPLE, Colour::BLUE, Colour::ORANGE];
    for ((name, score), colour) in scores.iter().zip(colours) {
        let line = |values: &[f64]| Series::line(colour, by_frame(values.iter().copied()));
        features = features.with(line(&score.rmse_by_frame).label(*name));
        tip = tip.with(line(&score.tip_by_frame));
    }
    Figure::grid(title, 2, vec![features, tip], 1300, 480)
}
