//! Fast vertical shaking holds three rods upright, even after a push: the Kapitza effect.
//!
//! The equations are in `model.rs`. They show a mass matrix that depends on the state, and a force
//! that jumps at known times. `lagrangian.rs` has the solver derive them.

mod lagrangian;
mod model;
#[cfg(test)]
mod model_tests;
mod pictures;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use sundials_ida::Trajectory;

/// An inverted triple pendulum, held upright by a vibrating cart
#[derive(Parser)]
struct Flags {
    /// How the problem is stated
    #[arg(long, value_enum, default_value_t = Form::Implicit)]
    form: Form,
    /// Start the cart at its rest height, and watch the pendulum fall
    #[arg(long)]
    no_vibration: bool,
    /// How long to simulate
    #[arg(long, value_name = "SECONDS", default_value_t = 15.0, value_parser = common::seconds(300.0))]
    time: f64,
    #[command(flatten)]
    output: common::OutputFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// Equations of motion, derived by hand
    Implicit,
    /// The Lagrangian and the applied forces
    Lagrangian,
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(flags: Flags, stdout: &mut dyn Write) -> Result<()> {
    let mut output = flags.output.open()?;
    let (amplitude, title) = match flags.no_vibration {
        false => (model::AMPLITUDE, "Triple pendulum on a vibrating cart"),
        true => (0.0, "Triple pendulum without vibration"),
    };
    let times = common::output_times(flags.time, 15.0, 449);
    let (start, end) = (model::start(amplitude), flags.time);
    let (run, elapsed) = match flags.form {
        Form::Implicit => common::solve_timed(model::pendulum(model::PUSH), end, |solver| {
            solver.solve_from(times, start)
        })?,
        Form::Lagrangian => {
            common::solve_timed(lagrangian::pendulum(model::PUSH), end, |solver| {
                solver.solve_from(times, start)
            })?
        }
    };

    writeln!(stdout, "{title}, pushed from 2 to 2.4 s.\n")?;
    print_table(stdout, &run.values)?;
    let (elapsed, steps) = (elapsed.as_secs_f64(), run.stats.steps);
    writeln!(stdout, "\nSolved in {elapsed:.3} s, with {steps} steps.")?;

    output.trajectory("trajectory.csv", &run.values)?;
    output.picture("paths.png", &pictures::paths(title, &run.values))?;
    output.picture("angles.png", &pictures::angles(title, &run.values))?;
    pictures::animate(&mut output, &run.values)?;
    output.finish(stdout)
}

fn print_table(out: &mut dyn Write, states: &Trajectory) -> Result<()> {
    writeln!(
        out,
        " t (s)   tilt from upright of rods 1, 2, 3 (°)   height of the top (m)"
    )?;
    let last = states.t.len() - 1;
    for row in (0..last).step_by(last.div_ceil(10)).chain([last]) {
        let (t, state) = (states.t[row], states.y.row(row));
        let [a1, a2, a3] = [2, 3, 4].map(|i| state[i].to_degrees().rem_euclid(360.0) - 180.0);
        let (_, top) = model::points(state)[3];
        writeln!(out, "{t:6.2} {a1:19.1} {a2:9.1} {a3:9.1} {top:23.3}")?;
    }
    Ok(())
}
