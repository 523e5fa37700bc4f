//! What each command prints and writes, whether its frames are filmed or synthetic.

use std::io::Write;

use anyhow::{Context, Result};
use common::Output;

use crate::forecast::forecast;
use crate::frame::{AHEAD, COLUMNS, Frame, SEEN};
use crate::model::CONSTANTS;
use crate::motion::Constants;
use crate::parameters::Parameters;
use crate::score::{self, Clip, Score};
use crate::{fit, pictures, synthetic};

/// The frames at which the table gives the tip's error.
const HORIZONS: [usize; 4] = [10, 50, 100, 200];

pub struct Report<'a> {
    pub stdout: &'a mut dyn Write,
    pub output: Output,
}

impl Report<'_> {
    pub fn fit(
        &mut self,
        recordings: &[Vec<Frame>],
        truth: Option<Constants>,
    ) -> Result<Parameters> {
        let fit::Fit {
            parameters,
            windows,
            misfit,
        } = fit::fit(recordings)?;
        // Saved first, so that a closed pipe cannot lose the work.
        let json = parameters.to_json()?;
        self.output
            .write("parameters.json", |path| Ok(std::fs::write(path, json)?))?;

        let (out, count) = (&mut *self.stdout, recordings.len());
        writeln!(
            out,
            "Fitted to {windows} windows of {count} recordings; the median misfit is {:.3} % of the arms.\n",
            misfit / 10.0
        )?;
        let heading = if truth.is_some() { "        true" } else { "" };
        writeln!(out, "{:29}   start      fitted{heading}", "constant")?;
        for (k, (name, meaning, rough)) in CONSTANTS.into_iter().enumerate() {
            let truth = truth.map_or(String::new(), |truth| format!("{:12.5}", truth[k]));
            writeln!(
                out,
                "{name:3} {meaning:25}{rough:8}{:12.5}{truth}",
                parameters.rig.constants[k]
            )?;
        }
        Ok(parameters)
    }

    pub fn predict(
        &mut self,
        parameters: &Parameters,
        name: &str,
        seen: &[Frame],
        truth: Option<&[Frame]>,
    ) -> Result<()> {
        let forecast =
            forecast(parameters, seen).with_context(|| format!("cannot forecast {name}"))?;
        let title = format!("Forecast of {AHEAD} frames from the {SEEN} of {name}");
        writeln!(self.stdout, "{title}.\n\nframes ahead     tip x     tip y")?;
        for n in HORIZONS {
            let tip = forecast[n - 1].frame.tip;
            writeln!(self.stdout, "{n:12}{:10.1}{:10.1}", tip.x, tip.y)?;
        }

        let features = ["sin_upper", "cos_upper", "sin_between", "cos_between"];
        let header = ["frames_ahead"].into_iter().chain(COLUMNS).chain(features);
        let rows = (1..).zip(&forecast).map(|(n, predicted)| {
            [
                &[f64::from(n)],
                &predicted.frame.row()[..],
                predicted.features.as_slice(),
            ]
            .concat()
        });
        self.output.table("trajectory.csv", header, rows)?;
        self.output.picture(
            "forecast.png",
            &pictures::forecast(&title, &seen[SEEN - 1], &forecast, truth),
        )?;

        if let Some(truth) = truth {
            let clip = Clip {
                name: name.into(),
                seen: seen.into(),
                truth: truth.into(),
            };
            writeln!(
                self.stdout,
                "\nThe RMSE of its sines and cosines is {:.4}.",
                Score::new(&[forecast], &[clip]).rmse
            )?;
        }
        Ok(())
    }

    /// Ends the report, because scripts read the score from its last line.
    pub fn score(mut self, parameters: &Parameters, clips: &[Clip]) -> Result<()> {
        let scores = score::score(parameters, clips)?;
        let title = format!("Errors over {} clips", clips.len());
        writeln!(
            self.stdout,
            "{title:27}sines and cosines     tip (pixels) at frame"
        )?;
        let horizons = HORIZONS.map(|n| format!("{n:8}")).concat();
        writeln!(self.stdout, "{:27}    RMSE   median{horizons}", "")?;
        for (name, score) in &scores {
            let tips = HORIZONS
                .map(|n| format!("{:8.2}", score.tip_by_frame[n - 1]))
                .concat();
            writeln!(
                self.stdout,
                "{name:27}{:8.4}{:9.4}{tips}",
                score.rmse, score.median
            )?;
        }

        let (_, model) = scores.last().context("no method was scored")?;
        let rows = (0..AHEAD).map(|n| {
            vec![
                (n + 1) as f64,
                model.rmse_by_frame[n],
                model.tip_by_frame[n],
            ]
        });
        self.output
            .table("errors.csv", ["frames_ahead", "rmse", "tip_pixels"], rows)?;
        self.output
            .picture("errors.png", &pictures::errors(&title, &scores))?;
        self.output.finish(self.stdout)?;
        Ok(writeln!(
            self.stdout,
            "\nrmse {:.5} median {:.5}",
            model.rmse, model.median
        )?)
    }

    pub fn demonstrate(mut self) -> Result<()> {
        writeln!(
            self.stdout,
            "No command given, so this fits, predicts and scores on a SYNTHETIC recording, simulated\n\
             here with noise. For the filmed pendulum, see --help.\n"
        )?;
        let parameters = self.fit(&synthetic::training(6)?, Some(synthetic::TRUTH))?;
        let clips = synthetic::clips(12)?;
        let Clip { name, seen, truth } = &clips[0];
        for (file, frames) in [
            ("synthetic_input.csv", seen),
            ("synthetic_truth.csv", truth),
        ] {
            self.output.table(
                file,
                COLUMNS,
                frames.iter().map(|frame| frame.row().to_vec()),
            )?;
        }
        writeln!(self.stdout)?;
        self.predict(&parameters, name, seen, Some(truth))?;
        writeln!(self.stdout)?;
        self.score(&parameters, &clips)
    }
}
