//! The pictures of the triple pendulum.

use anyhow::Result;
use common::{Colour, Figure, Output, Plot, Series};
use sundials_ida::Trajectory;

use crate::model;

const PARTS: [(&str, Colour); 4] = [
    ("cart", Colour::BLACK),
    ("bob 1", Colour::BLUE),
    ("bob 2", Colour::GREEN),
    ("bob 3", Colour::ORANGE),
];

type Pose = [(f64, f64); 4];

fn poses(states: &Trajectory) -> Vec<Pose> {
    states.y.rows().into_iter().map(model::points).collect()
}

fn with_pose(plot: Plot, pose: Pose) -> Plot {
    let rods = plot.with(Series::line(Colour::BLACK, pose).width(2.0));
    let parts = PARTS.into_iter().zip(pose);
    parts.fold(rods, |plot, ((name, colour), place)| {
        plot.with(Series::dots(colour, [place]).width(11.0).label(name))
    })
}

pub fn paths(title: &str, states: &Trajectory) -> Figure {
    let poses = poses(states);
    let mut plot = Plot::space(format!("{title}: paths and last pose"));
    for (part, (_, colour)) in PARTS.into_iter().enumerate() {
        let path = poses.iter().map(|pose| pose[part]);
        plot = plot.with(Series::line(colour.pale(), path).width(1.0));
    }
    with_pose(plot, poses[poses.len() - 1]).figure(640, 560)
}

pub fn angles(title: &str, states: &Trajectory) -> Figure {
    let mut plot = Plot::new(title, "time (s)", "angle from upright (°)");
    for (rod, &(_, colour)) in PARTS.iter().enumerate().skip(1) {
        let angles = states.y.column(1 + rod).mapv(|a| a.to_degrees() - 180.0);
        let points = states.t.iter().copied().zip(angles);
        plot = plot.with(Series::line(colour, points).label(format!("rod {rod}")));
    }
    plot.figure(800, 440)
}

/// One frame per output time, up to 30 s. That rate is too low to show the true 50 Hz of the cart.
pub fn animate(output: &mut Output, states: &Trajectory) -> Result<()> {
    let poses = poses(states);
    let lowest = poses.as_flattened().iter().map(|p| p.1).fold(0.0, f64::min);
    output.animation("motion.gif", poses.len().min(900), 3, &|row| {
        let trail = poses[row.saturating_sub(20)..=row]
            .iter()
            .map(|pose| pose[3]);
        let plot = Plot::space(format!("Triple pendulum, t = {:.1} s", states.t[row]))
            .x_range(-1.2..1.2)
            .y_range(lowest - 0.1..1.65)
            .with(Series::line(Colour::ORANGE.pale(), trail));
        with_pose(plot, poses[row]).figure(500, 440)
    })
}
