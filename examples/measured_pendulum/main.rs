//! Fits a model to a filmed double pendulum, and forecasts 200 frames from 4.
//!
//! The equations are in `model.rs`. `motion.rs` asks the solver for their sensitivities, which
//! `shooting.rs` uses to fit the constants and `forecast.rs` to find a clip's start.

mod camera;
mod commands;
mod fit;
mod forecast;
mod frame;
mod markers;
mod model;
mod motion;
mod noise;
mod parameters;
mod pictures;
mod score;
mod shooting;
mod synthetic;
#[cfg(test)]
mod tests;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Args, Parser, Subcommand};

use commands::Report;
use frame::{AHEAD, SEEN};
use parameters::Parameters;
use score::Clip;

const ABOUT_THE_DATA: &str = "\
A marker file has one line per frame: x and y of the pivot, the elbow and the tip, in fifths of a
pixel, with x pointing down. Under a header (pivot_x, pivot_y, elbow_x, elbow_y, tip_x, tip_y) they
may stand in any order, among other columns.

The default parameters were fitted to the Double Pendulum Chaotic dataset by IBM Research
(CDLA-Sharing-1.0), which is not included: A. Asseman, T. Kornuta and A. Ozcan, \"Learning beyond
simulated physics\", NeurIPS 2018 workshop, https://openreview.net/forum?id=HylajWsRF7.";

/// Fits a model to a filmed double pendulum, and forecasts 200 frames from 4. Without a command,
/// runs all three on a synthetic recording.
#[derive(Parser)]
#[command(after_help = ABOUT_THE_DATA, mut_args(|flag| flag.global(true)))]
struct Flags {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    output: common::OutputFlags,
}

#[derive(Subcommand)]
enum Command {
    /// Estimate the pendulum, the camera and the noise, and write parameters.json
    Fit {
        /// A folder of marker files, each an unbroken recording
        train_dir: PathBuf,
    },
    /// Forecast 200 frames from 4
    Predict {
        /// A marker file of 4 frames
        input_file: PathBuf,
        /// A marker file of the 200 frames that followed, to compare with
        #[arg(long, value_name = "FILE")]
        truth: Option<PathBuf>,
        #[command(flatten)]
        fitted: Fitted,
    },
    /// Compare the forecasts of many clips, and simple baselines, with the truth
    Score {
        /// A folder of marker files of 4 frames
        inputs_dir: PathBuf,
        /// A folder with the next 200 frames of each, under the same names
        targets_dir: PathBuf,
        #[command(flatten)]
        fitted: Fitted,
    },
}

#[derive(Args)]
struct Fitted {
    /// A file that `fit` wrote [default: the fit to the IBM dataset's training split]
    #[arg(long, value_name = "FILE")]
    parameters: Option<PathBuf>,
}

impl Fitted {
    fn load(&self) -> Result<Parameters> {
        Parameters::load(self.parameters.as_deref())
    }
}

fn main() -> ExitCode {
    common::main(run)
}

fn run(flags: Flags, stdout: &mut dyn Write) -> Result<()> {
    let output = flags.output.open()?;
    let mut report = Report { stdout, output };
    match flags.command {
        None => return report.demonstrate(),
        Some(Command::Score {
            inputs_dir,
            targets_dir,
            fitted,
        }) => {
            return report.score(&fitted.load()?, &read_clips(&inputs_dir, &targets_dir)?);
        }
        Some(Command::Fit { train_dir }) => {
            let files = markers::files_in(&train_dir)?;
            let recordings: Result<Vec<_>> = files.iter().map(|file| markers::read(file)).collect();
            report.fit(&recordings?, None)?;
        }
        Some(Command::Predict {
            input_file,
            truth,
            fitted,
        }) => {
            let seen = markers::read_exactly(&input_file, SEEN)?;
            let truth = truth
                .map(|file| markers::read_exactly(&file, AHEAD))
                .transpose()?;
            let name = input_file.file_name().unwrap_or_default().to_string_lossy();
            report.predict(&fitted.load()?, &name, &seen, truth.as_deref())?;
        }
    }
    report.output.finish(report.stdout)
}

fn read_clips(inputs_dir: &Path, targets_dir: &Path) -> Result<Vec<Clip>> {
    let (inputs, targets) = (
        markers::files_in(inputs_dir)?,
        markers::files_in(targets_dir)?,
    );
    for (files, other_dir) in [(&inputs, targets_dir), (&targets, inputs_dir)] {
        for file in files {
            let partner = other_dir.join(file.file_name().unwrap_or_default());
            ensure!(
                partner.exists(),
                "{file:?} has no partner: {partner:?} is missing"
            );
        }
    }
    let clip = |(input, target): (&PathBuf, &PathBuf)| {
        Ok(Clip {
            name: format!("{input:?}"),
            seen: markers::read_exactly(input, SEEN)?,
            truth: markers::read_exactly(target, AHEAD)?,
        })
    };
    inputs.iter().zip(&targets).map(clip).collect()
}
