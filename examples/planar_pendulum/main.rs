//! A pendulum as a differential-algebraic system. Read `model.rs` first: it is the whole problem.

mod lagrangian;
mod model;
#[cfg(test)]
mod model_tests;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result};
use clap::{Parser, ValueEnum};
use common::{Colour, Figure, Plot, Series};
use sundials_ida::Trajectory;

/// A pendulum in Cartesian coordinates, with named variables
#[derive(Parser)]
struct Flags {
    /// How the problem is stated
    #[arg(long, value_enum, default_value_t = Form::Mass)]
    form: Form,
    #[command(flatten)]
    output: common::OutputFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// Equations of index 1, derived by hand
    Mass,
    /// The Lagrangian and the string's length
    Lagrangian,
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(flags: Flags, stdout: &mut dyn Write) -> Result<()> {
    let mut output = flags.output.open()?;
    let swing = match flags.form {
        Form::Mass => model::swing,
        Form::Lagrangian => lagrangian::swing,
    };
    let started = Instant::now();
    let table = swing(&[0.0, 1.0, 2.0])?.values;
    let path = swing(&common::output_times(10.0, 10.0, 59))?.values;
    let elapsed = started.elapsed().as_secs_f64();

    let names = table.names().unwrap_or_default();
    let header: Vec<_> = names.iter().map(|name| format!("{name:>11}")).collect();
    writeln!(stdout, "t{}", header.concat())?;
    for (t, state) in table.t.iter().zip(table.y.rows()) {
        let cells: Vec<_> = state.iter().map(|value| format!("{value:11.6}")).collect();
        writeln!(stdout, "{t}{}", cells.concat())?;
    }
    writeln!(stdout, "\nSolved in {elapsed:.4} s.")?;

    output.trajectory("trajectory.csv", &path)?;
    output.picture("path.png", &picture(&path)?)?;
    output.finish(stdout)
}

fn picture(path: &Trajectory) -> Result<Figure> {
    let x = path.component("x").context("no variable x")?;
    let y = path.component("y").context("no variable y")?;
    let circle = (0..=120).map(|k| f64::from(3 * k).to_radians().sin_cos());
    let circle = circle.map(|(sin, cos)| (model::LENGTH * cos, model::LENGTH * sin));
    Ok(Plot::space("Planar pendulum over 10 s")
        .with(Series::dashes(Colour::GREY, circle).label("reach of the string"))
        .with(Series::line(Colour::BLACK, [(0.0, 0.0), (x[0], y[0])]).label("start"))
        .with(
            Series::dots(Colour::BLUE, x.to_vec().into_iter().zip(y.to_vec()))
                .label("bob at 60 even times"),
        )
        .figure(560, 560))
}
