//! The pictures of the snake robot.

use anyhow::Result;
use common::{Colour, Figure, Output, Plot, Series};
use sundials_ida::ndarray::aview1;

use crate::Sample;
use crate::model::{HALF, Snake, absolute};

/// The ends of the links, from the tail to the head.
fn outline(snake: &Snake, y: &[f64]) -> Vec<(f64, f64)> {
    let ([xs, ys], angles) = (snake.centres(y), absolute(aview1(&y[..snake.n])));
    let end = |i: usize, reach: f64| {
        (
            xs[i] + reach * angles[i].cos(),
            ys[i] + reach * angles[i].sin(),
        )
    };
    let fronts = (0..snake.n).map(|i| end(i, HALF));
    [end(0, -HALF)].into_iter().chain(fronts).collect()
}

fn with_body(plot: Plot, body: Vec<(f64, f64)>, width: f64) -> Plot {
    let head = body.last().copied();
    plot.with(Series::line(Colour::GREEN, body.clone()).width(width))
        .with(Series::dots(Colour::GREEN, body).width(1.5 * width))
        .with(Series::dots(Colour::ORANGE, head).width(2.5 * width))
}

/// The path from x = `from` to `to`, and the way that the snake has come.
fn ground(title: String, snake: &Snake, samples: &[Sample], from: f64, to: f64) -> Plot {
    let track = samples
        .iter()
        .map(|sample| (sample.y[snake.n], sample.y[snake.n + 1]));
    Plot::space(title)
        .with(Series::dashes(Colour::GREY, [(from, 0.0), (to, 0.0)]).label("path"))
        .with(
            Series::line(Colour::BLUE, track)
                .width(1.0)
                .label("centre of mass"),
        )
}

pub fn path(snake: &Snake, samples: &[Sample]) -> Figure {
    let last = samples.len() - 1;
    let stride = last.div_ceil(6);
    let title = format!("Snake robot: its pose every {} s", samples[stride].t);
    let reach = samples[last].y[snake.n] + snake.n as f64 * HALF;
    let mut plot = ground(title, snake, samples, 0.0, reach);
    for sample in samples.iter().step_by(stride) {
        plot = with_body(plot, outline(snake, &sample.y), 3.0);
    }
    plot.figure(1000, 320)
}

pub fn errors(snake: &Snake, samples: &[Sample]) -> Figure {
    let over_time = |colour, value: &dyn Fn(&Sample) -> f64| {
        Series::line(
            colour,
            samples.iter().map(|sample| (sample.t, value(sample))),
        )
    };
    let distance = Plot::new(
        "Distance from the path",
        "time (s)",
        "y of the centre of mass (m)",
    )
    .with(over_time(Colour::BLUE, &|sample| sample.y[snake.n + 1]));
    let angles = Plot::new("Virtual constraints", "time (s)", "size of the error (rad)")
        .log_y()
        .y_range(1e-10..2.0)
        .with(over_time(Colour::GREEN, &Sample::joint_error).label("worst joint"))
        .with(over_time(Colour::ORANGE, &|sample| sample.control.head_error.abs()).label("head"));
    Figure::grid(
        "Snake robot: tracking errors",
        1,
        vec![distance, angles],
        800,
        720,
    )
}

/// The first 120 s at five times the speed, seen by a camera that follows the snake.
pub fn animate(output: &mut Output, snake: &Snake, samples: &[Sample]) -> Result<()> {
    let reach = snake.n as f64 * HALF + 0.1;
    let (bottom, top) = (-0.6, samples[0].y[snake.n + 1] + reach);
    let half_width = 0.85 * (top - bottom);
    output.animation("motion.gif", samples.len().min(481), 5, &|row| {
        let Sample { t, y, .. } = &samples[row];
        // The camera moves in jumps: a grid that slid would change most of each frame.
        let left = (y[snake.n] / half_width).floor() * half_width - half_width / 2.0;
        let right = left + 2.0 * half_width;
        let title = format!("Snake robot, t = {t:.0} s");
        let plot = ground(title, snake, &samples[..=row], left, right);
        let plot = plot.x_range(left..right).y_range(bottom..top);
        with_body(plot, outline(snake, y), 4.0).figure(560, 380)
    })
}
