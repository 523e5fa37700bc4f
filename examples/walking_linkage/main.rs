//! A motor turns the six legs of a walking machine. Nobody has derived its equations.
//!
//! `model.rs` has its Lagrangian, the lengths of its rods, and a rough sketch of a leg.

mod model;
#[cfg(test)]
mod model_tests;
mod pictures;
#[cfg(test)]
mod tests;

use std::f64::consts::TAU;
use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use model::COORDINATES;
use sundials_ida::Trajectory;

/// Six legs of Jansen's linkage, from their Lagrangian
#[derive(Parser)]
struct Flags {
    /// How long to simulate
    #[arg(long, value_name = "SECONDS", default_value_t = 6.0, value_parser = common::seconds(300.0))]
    time: f64,
    #[command(flatten)]
    output: common::OutputFlags,
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(flags: Flags, stdout: &mut dyn Write) -> Result<()> {
    let mut output = flags.output.open()?;
    let times = common::output_times(flags.time, 3.0, 100);
    let (run, elapsed) = common::solve_timed(model::walker(), flags.time, |solver| {
        solver.solve_from(times, model::rough_start())
    })?;

    print_table(stdout, &run.values)?;
    let (elapsed, steps) = (elapsed.as_secs_f64(), run.stats.steps);
    writeln!(stdout, "\nSolved in {elapsed:.3} s, with {steps} steps.")?;

    output.trajectory("trajectory.csv", &run.values)?;
    output.picture("legs.png", &pictures::legs(&run.values))?;
    pictures::animate(&mut output, &run.values)?;
    output.finish(stdout)
}

fn print_table(out: &mut dyn Write, states: &Trajectory) -> Result<()> {
    writeln!(
        out,
        " t (s)    turns   speed (rad/s)   greatest tension (N)   in the rod"
    )?;
    let (names, last) = (states.names().unwrap_or_default(), states.t.len() - 1);
    for row in (0..last).step_by(last.div_ceil(10)).chain([last]) {
        let (t, y) = (states.t[row], states.y.row(row));
        let rods = 2 * COORDINATES..y.len();
        let rod = rods
            .max_by(|&a, &b| y[a].total_cmp(&y[b]))
            .expect("there are rods");
        let (turns, speed, tension, name) = (y[0] / TAU, y[COORDINATES], y[rod], &names[rod]);
        writeln!(
            out,
            "{t:6.2} {turns:8.3} {speed:15.3} {tension:22.2}   {name}"
        )?;
    }
    Ok(())
}
