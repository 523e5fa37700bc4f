//! A damped pendulum, as a request describes it.

use std::time::Instant;

use serde::{Deserialize, Serialize};
use sundials_ida::{CancelToken, Error, Ida, Settings};

/// The most that a simulation may store as matrices, and again as results.
const MAX_BYTES: usize = 4 << 20;
const MAX_EVENTS: usize = 1000;

/// In SI units and radians. Every field may be left out.
#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pendulum {
    length: f64,
    gravity: f64,
    damping: f64,
    /// Where it is released, from straight down.
    angle: f64,
    duration: f64,
    /// How many evenly spaced times to report. Its limit bounds the size of the answer.
    samples: u32,
    settings: Settings,
}

impl Default for Pendulum {
    fn default() -> Self {
        Self {
            length: 1.0,
            gravity: 9.81,
            damping: 0.0,
            angle: 1.0,
            duration: 10.0,
            samples: 101,
            settings: Settings::default(),
        }
    }
}

#[derive(Serialize)]
pub struct Motion {
    t: Vec<f64>,
    angle: Vec<f64>,
    angular_velocity: Vec<f64>,
}

impl Pendulum {
    /// The first field that is out of range, and what is wrong with it.
    pub fn fault(&self) -> Option<(&'static str, String)> {
        let ranges = [
            ("length", self.length, 0.001, 1000.0),
            ("gravity", self.gravity, 0.0, 1000.0),
            ("damping", self.damping, 0.0, 1000.0),
            ("angle", self.angle, -7.0, 7.0),
            ("duration", self.duration, 0.001, 1e6),
            ("samples", f64::from(self.samples), 2.0, 10_000.0),
        ];
        ranges.into_iter().find_map(|(field, value, least, most)| {
            let complaint = || format!("must be from {least} to {most}, but is {value}");
            (!(least..=most).contains(&value)).then(|| (field, complaint()))
        })
    }

    pub fn has_settings(&self) -> bool {
        self.settings != Settings::default()
    }

    /// Fails with `ErrorKind::Cancelled` once the deadline passes or the token is cancelled.
    pub fn simulate(&self, deadline: Instant, token: CancelToken) -> Result<Motion, Error> {
        let variables = [("angle", 1.0), ("angular_velocity", 1.0)];
        let asked = &self.settings;
        let at_most = |most: usize, asked: Option<usize>| asked.unwrap_or(most).min(most);
        let mut solver = Ida::mass_form(&variables, |_t, y, f| {
            f[0] = y[1];
            f[1] = -self.gravity / self.length * y[0].sin() - self.damping * y[1];
        })
        .rtol(1e-8)
        .atol(1e-10)
        // The deadline bounds the work instead.
        .max_steps(usize::MAX)
        .settings(asked)
        .max_matrix_bytes(at_most(MAX_BYTES, asked.max_matrix_bytes))
        .max_output_bytes(at_most(MAX_BYTES, asked.max_output_bytes))
        .max_events(at_most(MAX_EVENTS, asked.max_events))
        .build()?;
        solver.set_deadline(deadline);
        solver.set_cancel(token);

        let last = f64::from(self.samples - 1);
        let times = (0..self.samples).map(|k| f64::from(k) / last * self.duration);
        let states = solver.solve_from(times, [self.angle, 0.0])?.values;
        Ok(Motion {
            t: states.t.to_vec(),
            angle: states.y.column(0).to_vec(),
            angular_velocity: states.y.column(1).to_vec(),
        })
    }
}
