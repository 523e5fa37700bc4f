//! The pictures of the double pendulum.

use std::ops::Range;

use anyhow::Result;
use common::{Colour, Figure, Output, Plot, Series};
use sundials_ida::{Solution, Trajectory};

use crate::model;

/// The columns of x1 and x2; each y follows its x.
const UPPER: usize = 0;
const LOWER: usize = 2;

fn place(states: &Trajectory, bob: usize, row: usize) -> (f64, f64) {
    (states.y[[row, bob]], states.y[[row, bob + 1]])
}

fn path(states: &Trajectory, bob: usize, rows: Range<usize>, colour: Colour) -> Series {
    Series::line(colour, rows.map(|row| place(states, bob, row)))
}

fn stage(title: impl Into<String>) -> Plot {
    Plot::space(title).x_range(-7.5..7.5).y_range(-7.6..2.0)
}

fn with_pose(plot: Plot, states: &Trajectory, row: usize) -> Plot {
    let [pivot, upper, lower] = [
        (0.0, 0.0),
        place(states, UPPER, row),
        place(states, LOWER, row),
    ];
    plot.with(Series::line(Colour::BLACK, [pivot, upper, lower]).width(2.0))
        .with(Series::dots(Colour::BLACK, [pivot]).width(6.0))
        .with(Series::dots(Colour::BLUE, [upper]).width(13.0))
        .with(Series::dots(Colour::ORANGE, [lower]).width(10.0))
}

pub fn orbits(states: &Trajectory) -> Figure {
    let rows = states.t.len();
    let title = format!("Double pendulum: orbits over {} s", states.t[rows - 1]);
    let plot = stage(title)
        .with(
            path(states, LOWER, 0..rows, Colour::ORANGE)
                .width(0.5)
                .label("lower bob"),
        )
        .with(path(states, UPPER, 0..rows, Colour::BLUE).label("upper bob"));
    with_pose(plot, states, rows - 1).figure(800, 580)
}

pub fn energy(index1: &Trajectory, index2: &Trajectory) -> Figure {
    let error = |states: &Trajectory, colour| {
        let errors = states.y.rows().into_iter().map(|y| model::energy(y).abs());
        Series::line(colour, states.t.iter().copied().zip(errors)).width(1.0)
    };
    Plot::new(
        "Double pendulum: error in the energy",
        "time (s)",
        "size of the error (J)",
    )
    .log_y()
    .y_range(1e-9..10.0)
    .with(error(index1, Colour::PURPLE).label("index 1"))
    .with(error(index2, Colour::GREEN).label("stabilised index 2"))
    .figure(800, 480)
}

/// Twelve crossings spread over the run, each with the second that led up to it.
pub fn crossings(run: &Solution) -> Figure {
    let panel = |k: usize| {
        let t = run.roots.t[k];
        let end = run.values.t.iter().take_while(|&&time| time <= t).count();
        let plot = stage(format!("no. {}, t = {t:.2} s", k + 1))
            .with(Series::dashes(Colour::GREY, [(0.0, 2.0), (0.0, -7.6)]))
            .with(path(
                &run.values,
                LOWER,
                end.saturating_sub(100)..end,
                Colour::ORANGE.pale(),
            ));
        with_pose(plot, &run.roots, k)
    };
    let count = run.roots.t.len();
    let shown = count.min(12);
    let mut panels: Vec<_> = (0..shown).map(|k| panel(k * count / shown)).collect();
    if panels.is_empty() {
        panels.push(stage("no crossing yet"));
    }
    let height = 30 + 240 * panels.len().div_ceil(4) as u32;
    let title =
        "Poses at crossings of the vertical axis, with the lower bob's path in the second before";
    Figure::grid(title, 4, panels, 1200, height)
}

/// The first 40 s in real time. The states are a hundredth of a second apart.
pub fn animate(output: &mut Output, states: &Trajectory) -> Result<()> {
    const STRIDE: usize = 4;
    let frames = states.t.len().min(4001).div_ceil(STRIDE);
    output.animation("motion.gif", frames, STRIDE as u16, &|frame| {
        let row = frame * STRIDE;
        let trail = row.saturating_sub(150)..row + 1;
        let plot = stage(format!("Double pendulum, t = {:.1} s", states.t[row]))
            .with(Series::dashes(Colour::GREY, [(0.0, 2.0), (0.0, -7.6)]))
            .with(path(states, LOWER, trail, Colour::ORANGE.pale()));
        with_pose(plot, states, row).figure(480, 340)
    })
}
