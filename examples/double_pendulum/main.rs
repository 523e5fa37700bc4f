//! When does the lower bob of a double pendulum cross the vertical axis?
//!
//! The equations are in `model.rs`. They show root finding, a hand-written Jacobian, and two ways
//! to state a constraint. `lagrangian.rs` leaves all that to the solver.

mod lagrangian;
mod model;
#[cfg(test)]
mod model_tests;
mod pictures;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use sundials_ida::Solution;

/// When does the lower bob of a double pendulum cross the vertical axis?
#[derive(Parser)]
struct Flags {
    /// How the rods keep their lengths
    #[arg(long, value_enum, default_value_t = Form::Index1)]
    form: Form,
    /// How long to simulate
    #[arg(long, value_name = "SECONDS", default_value_t = 300.0, value_parser = common::seconds(1000.0))]
    time: f64,
    #[command(flatten)]
    output: common::OutputFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Form {
    /// Constrain the accelerations; with an analytic Jacobian
    Index1,
    /// Constrain the positions and the velocities; drifts far less
    Index2,
    /// State only the Lagrangian and the lengths; the rods do not drift at all
    Lagrangian,
}

/// Two crossing times agree if they are this many seconds apart at most.
const AGREEMENT: f64 = 1e-3;

fn main() -> ExitCode {
    common::main(run)
}

fn run(flags: Flags, stdout: &mut dyn Write) -> Result<()> {
    let mut output = flags.output.open()?;
    let times = common::output_times(flags.time, 1.0, 100);
    // Two forms always run, because only agreement tells how far the answer can be trusted.
    let mut runs = vec![
        solve(model::index1(), &times)?,
        solve(model::index2(), &times)?,
    ];
    if let Form::Lagrangian = flags.form {
        runs.push(solve(lagrangian::pendulum(), &times)?);
    }
    let (index1, index2) = (&runs[0].0, &runs[1].0);
    let (chosen, other) = match flags.form {
        Form::Index1 => (index1, index2),
        Form::Index2 => (index2, index1),
        Form::Lagrangian => (&runs[2].0, index2),
    };

    print_crossings(stdout, chosen, other, flags.time)?;
    print_drift(stdout, &runs, flags.form)?;
    output.trajectory("trajectory.csv", &chosen.values)?;
    output.trajectory("crossings.csv", &chosen.roots)?;
    output.picture("orbits.png", &pictures::orbits(&chosen.values))?;
    output.picture(
        "energy.png",
        &pictures::energy(&index1.values, &index2.values),
    )?;
    output.picture("crossings.png", &pictures::crossings(chosen))?;
    pictures::animate(&mut output, &chosen.values)?;
    output.finish(stdout)
}

fn solve<D>(pendulum: model::Pendulum<D>, times: &[f64]) -> Result<(Solution, Duration)> {
    let (model::Pendulum { builder, y0, yp0 }, end) = (pendulum, times[times.len() - 1]);
    Ok(common::solve_timed(builder, end, |solver| {
        solver.solve(times, y0, yp0)
    })?)
}

fn print_crossings(out: &mut dyn Write, run: &Solution, other: &Solution, end: f64) -> Result<()> {
    writeln!(out, "When does the lower bob cross the vertical axis?\n")?;
    let times = run.roots.t.to_vec();
    let Some(first) = times.first() else {
        return Ok(writeln!(out, "Not in the first {end} s.")?);
    };
    let pairs = times.iter().zip(&other.roots.t);
    let agreeing = pairs
        .take_while(|&(a, b)| (a - b).abs() <= AGREEMENT)
        .count();
    let (certain, uncertain) = times.split_at(agreeing);

    writeln!(
        out,
        "First at t = {first:.5} s. These times (s) are the same, to 1 ms, in two"
    )?;
    writeln!(out, "forms of the equations:")?;
    for line in certain.chunks(8) {
        let cells: Vec<_> = line.iter().map(|t| format!("{t:9.4}")).collect();
        writeln!(out, "{}", cells.concat())?;
    }
    if let Some(parting) = uncertain.first() {
        let (more, all) = (uncertain.len(), times.len());
        writeln!(
            out,
            "\nThe motion is chaotic, and from {parting:.0} s on the two forms part. This run has\n\
             {more} more crossings, {all} in {end} s: typical of the motion, but not a prediction."
        )?;
    }
    Ok(())
}

fn print_drift(out: &mut dyn Write, runs: &[(Solution, Duration)], form: Form) -> Result<()> {
    writeln!(
        out,
        "\n--form       crossings  energy drift  rod length drift    steps  solve time"
    )?;
    for (index, (run, elapsed)) in runs.iter().enumerate() {
        let states = || run.values.y.rows().into_iter();
        let energy = states().map(|y| model::energy(y).abs()).fold(0.0, f64::max);
        let rods = states().map(model::rod_error).fold(0.0, f64::max);
        let note = if index == form as usize {
            "  (shown)"
        } else {
            ""
        };
        writeln!(
            out,
            "{:10} {:11} {energy:11.1e} J {rods:15.1e} m {:8} {:9.3} s{note}",
            ["index1", "index2", "lagrangian"][index],
            run.roots.t.len(),
            run.stats.steps,
            elapsed.as_secs_f64(),
        )?;
    }
    Ok(())
}
