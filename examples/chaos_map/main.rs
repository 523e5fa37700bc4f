//! Thousands of small problems on all cores: a map of how long a double pendulum takes to flip.
//!
//! `model.rs` has the equations and the loop, in which each thread reuses one solver.

mod model;
#[cfg(test)]
mod model_tests;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::process::ExitCode;
use std::thread::available_parallelism;
use std::time::Instant;

use anyhow::Result;
use clap::Parser;
use common::{Colour, Figure, Plot};

/// How long does a double pendulum take to flip, from each pair of starting angles?
#[derive(Parser)]
struct Flags {
    /// The number of starting angles along each side of the map
    #[arg(long, value_name = "COUNT", default_value_t = 128, value_parser = common::whole_number(1, 2048))]
    size: usize,
    /// The number of threads [default: one per core]
    #[arg(long, value_name = "COUNT", value_parser = common::whole_number(1, 256))]
    threads: Option<usize>,
    /// How long to wait for each flip
    #[arg(long, value_name = "SECONDS", default_value_t = 10.0, value_parser = common::seconds(1000.0))]
    time: f64,
    #[command(flatten)]
    output: common::OutputFlags,
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(flags: Flags, stdout: &mut dyn Write) -> Result<()> {
    let mut output = flags.output.open()?;
    let (size, limit, cells) = (flags.size, flags.time, flags.size * flags.size);
    let threads = flags
        .threads
        .unwrap_or(available_parallelism().map_or(1, usize::from));

    let (bar, started) = (common::progress_bar("Solving", cells), Instant::now());
    let times = model::flip_times(size, limit, threads, &|| bar.inc(1))?;
    let elapsed = started.elapsed().as_secs_f64();
    drop(bar);

    writeln!(
        stdout,
        "Of {size} × {size} double pendulums released from rest,"
    )?;
    for within in [limit / 10.0, limit / 2.0, limit] {
        let share = 100.0 * times.iter().filter(|&&t| t <= within).count() as f64 / cells as f64;
        writeln!(stdout, "{share:7.1} % flip within {} s", within as f32)?;
    }
    let unit = if threads == 1 { "thread" } else { "threads" };
    writeln!(stdout, "\nSolved in {elapsed:.2} s on {threads} {unit}.")?;

    let rows = times.iter().enumerate().map(|(cell, &time)| {
        let [a1, a2] = model::angles(size, cell);
        vec![a1, a2, time]
    });
    output.table("flip_times.csv", ["a1", "a2", "flip_time"], rows)?;
    output.picture("flip_times.png", &picture(size, limit, &times))?;
    output.finish(stdout)
}

/// From dark blue through purple and orange to yellow, as `share` goes from 0 to 1.
fn shade(share: f64) -> Colour {
    let stops = [
        [15, 15, 75],
        [125, 35, 140],
        [215, 70, 85],
        [250, 150, 30],
        [245, 230, 90],
    ]
    .map(Colour);
    let place = share.clamp(0.0, 1.0) * 4.0;
    let below = (place as usize).min(3);
    stops[below].towards(stops[below + 1], place - below as f64)
}

fn picture(size: usize, limit: f64, times: &[f64]) -> Figure {
    let colour = |&time: &f64| {
        if time <= limit {
            shade(time / limit)
        } else {
            Colour::WHITE
        }
    };
    let title = format!("Time until a double pendulum flips (white: not within {limit} s)");
    let map = Plot::new(
        "",
        "starting angle of the upper rod (°)",
        "starting angle of the lower rod (°)",
    )
    .x_range(-180.0..180.0)
    .y_range(-180.0..180.0)
    .cells(size, times.iter().map(colour).collect());
    let bar = Plot::new("", "", "time to the first flip (s)")
        .y_range(0.0..limit)
        .cells(1, (0..256).map(|k| shade(f64::from(k) / 255.0)).collect());
    // This size leaves a square of 512 pixels for the map.
    Figure::grid(&title, 1, vec![map], 712, 594).colour_bar(bar)
}
