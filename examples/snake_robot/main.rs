//! A snake robot slithers onto a straight path.
//!
//! After Rezapour, Pettersen, Liljebäck, Gravdahl and Kelasidi, "Path following control of planar
//! snake robots using virtual holonomic constraints: theory and experiments", Robotics and
//! Biomimetics 1:3 (2014). This is a reconstruction: it matches the paper's claims, not its curves.
//!
//! - **The paper's:** 11 links, the friction coefficients, the gait, the look-ahead distance, the
//!   gains, the starting pose, and the structure of the controller.
//! - **Ours:** each link's mass, length and inertia, purely viscous friction, the heading filter,
//!   the start from rest, the 120 s, the controller's formulas, and the maximal form.
//!
//! `model.rs` has the mechanics and the controller, and `maximal.rs` the form with joint forces.
//! `lagrangian.rs` states only the energies and what the controller wants.

mod lagrangian;
mod maximal;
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
use model::{Control, Snake};

/// A snake robot that finds and follows a straight path
#[derive(Parser)]
struct Flags {
    /// The number of links
    #[arg(long, value_name = "COUNT", default_value_t = 11, value_parser = common::whole_number(2, 100))]
    links: usize,
    /// The coordinates
    #[arg(long, value_enum, default_value_t = Form::Minimal)]
    form: Form,
    /// How long to simulate
    #[arg(long, value_name = "SECONDS", default_value_t = 120.0, value_parser = common::seconds(3600.0))]
    time: f64,
    #[command(flatten)]
    output: common::OutputFlags,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Form {
    /// Joint angles and the centre of mass
    Minimal,
    /// Free links and joint forces; also writes joint_forces.csv
    Maximal,
    /// The Lagrangian of free links, with the torques left to the solver; also writes joint_forces.csv
    Lagrangian,
}

/// One output time, with the state in minimal coordinates.
struct Sample {
    t: f64,
    y: Vec<f64>,
    control: Control,
}

impl Sample {
    fn joint_error(&self) -> f64 {
        self.control
            .joint_errors
            .fold(0.0, |worst, e| e.abs().max(worst))
    }
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(flags: Flags, stdout: &mut dyn Write) -> Result<()> {
    let mut output = flags.output.open()?;
    let (snake, end) = (Snake::new(flags.links), flags.time);
    let times = common::output_times(end, 1.0, 4);
    let (run, elapsed) = match flags.form {
        Form::Minimal => common::solve_timed(snake.minimal(), end, |solver| {
            solver.solve_from(&times, snake.start())
        })?,
        Form::Maximal => common::solve_timed(snake.maximal(), end, |solver| {
            let (y0, yp0) = snake.maximal_start();
            solver.solve(&times, y0, yp0)
        })?,
        Form::Lagrangian => {
            let (builder, start) = snake.lagrangian();
            common::solve_timed(builder, end, |solver| solver.solve_from(&times, start))?
        }
    };
    let states = || {
        let rows = times.iter().zip(run.values.y.rows());
        rows.map(|(&t, y)| match flags.form {
            Form::Lagrangian => (t, snake.to_maximal(&y.to_vec())),
            _ => (t, y.to_vec()),
        })
    };
    let sample = |(t, y): (f64, Vec<f64>)| {
        let y = if flags.form != Form::Minimal {
            snake.to_minimal(&y)
        } else {
            y
        };
        let control = snake.control(t, &y, &snake.mechanics(&y));
        Sample { t, y, control }
    };
    let samples: Vec<_> = states().map(sample).collect();

    let (links, unknowns) = (snake.n, run.values.y.ncols());
    writeln!(
        stdout,
        "A snake of {links} links, with {unknowns} unknowns. Its path is y = 0.\n"
    )?;
    print_table(stdout, links, &samples)?;
    let (elapsed, steps) = (elapsed.as_secs_f64(), run.stats.steps);
    writeln!(stdout, "\nSolved in {elapsed:.3} s, with {steps} steps.")?;

    write_trajectory(&mut output, links, &samples)?;
    if flags.form != Form::Minimal {
        let header = ["t".into()]
            .into_iter()
            .chain((1..links).map(|j| format!("force{j}")));
        let rows = states().map(|(t, y)| [vec![t], snake.joint_forces(&y)].concat());
        output.table("joint_forces.csv", header, rows)?;
    }
    output.picture("path.png", &pictures::path(&snake, &samples))?;
    output.picture("errors.png", &pictures::errors(&snake, &samples))?;
    pictures::animate(&mut output, &snake, &samples)?;
    output.finish(stdout)
}

fn print_table(out: &mut dyn Write, n: usize, samples: &[Sample]) -> Result<()> {
    writeln!(
        out,
        "  t (s)    x (m)    y (m)   joint error (rad)   head error (rad)"
    )?;
    let last = samples.len() - 1;
    for row in (0..last).step_by(last.div_ceil(8)).chain([last]) {
        let Sample { t, y, control } = &samples[row];
        let (px, py) = (y[n], y[n + 1]);
        let (joints, head) = (samples[row].joint_error(), control.head_error.abs());
        writeln!(out, "{t:7.2} {px:8.3} {py:8.3} {joints:19.1e} {head:18.1e}")?;
    }
    Ok(())
}

/// Of the torques, only that of the middle joint is written.
fn write_trajectory(output: &mut common::Output, n: usize, samples: &[Sample]) -> Result<()> {
    let joints: Vec<_> = (1..n).map(|j| format!("q{j}")).collect();
    let (joints, middle) = (joints.join(","), n / 2);
    let header = format!("t,px,py,thN,{joints},vx,vy,phi,r,joint_err,head_err,tau{middle}");
    let rows = samples.iter().map(|sample @ Sample { t, y, control }| {
        let rates = &y[n + 4..];
        let mut row = vec![*t, y[n], y[n + 1], y[n - 1]];
        row.extend(&y[..n - 1]);
        row.extend([rates[n], rates[n + 1], y[n + 2], y[n + 3]]);
        row.extend([
            sample.joint_error(),
            control.head_error,
            control.torques[middle - 1],
        ]);
        row
    });
    output.table("trajectory.csv", header.split(','), rows)
}
