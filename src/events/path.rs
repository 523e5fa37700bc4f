//! What the root tracker is told of the solution.

use crate::error::Error;
use crate::ledger::entry;

/// The last step. Its sizes have the sign of the run's direction.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Span {
    pub end: f64,
    pub size: f64,
    /// The size of the step to come.
    pub next: f64,
    /// The steps since the last restart.
    pub count: u64,
}

entry!(Span {
    end,
    size,
    next,
    count
});

impl Span {
    pub fn start(&self) -> f64 {
        self.end - self.size
    }

    /// Times closer together than this are one to IDA.
    pub fn resolution(&self) -> f64 {
        (self.end.abs() + self.next.abs()) * f64::EPSILON * 100.0
    }

    /// A time that is negligible, yet long enough to show which way the state moves.
    pub fn moment(&self) -> f64 {
        (1000.0 * self.resolution()).max(1e-7 * self.size.abs())
    }

    /// `t`, or the start of the step if `t` lies before it.
    pub fn clamp(&self, t: f64) -> f64 {
        match (t - self.start()) * self.size.signum() < 0.0 {
            true => self.start(),
            false => t,
        }
    }
}

/// The functions along the last step.
pub(crate) trait Path {
    fn values(&mut self, t: f64, g: &mut [f64]) -> Result<(), Error>;

    /// How far from `g`, their values at `t`, the error of steps of size `step` may put them.
    fn noise(&mut self, t: f64, step: f64, g: &[f64], noise: &mut [f64]) -> Result<(), Error>;

    /// How far from `g` they move with an error of one tolerance per time in the rates of algebraic
    /// variables. Gives `false` if none of those is small enough to be in doubt.
    fn response(&mut self, t: f64, g: &[f64], response: &mut [f64]) -> Result<bool, Error>;

    /// Their values at `t` if nothing moved. Gives `false` if they have none.
    fn at_rest(&mut self, _t: f64, _g: &mut [f64]) -> Result<bool, Error> {
        Ok(false)
    }
}

/// One of the two states that meet at a restart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Version {
    /// As the run reached it.
    Reached,
    /// After any handler and any correction.
    Restarted,
}

/// The functions, as they now are, at a restart.
pub(crate) trait Junction {
    fn values(&mut self, version: Version, g: &mut [f64]) -> Result<(), Error>;

    /// As [`Path::noise`], at the state that was reached.
    fn noise(&mut self, step: f64, g: &[f64], noise: &mut [f64]) -> Result<(), Error>;

    /// The values at the state that was reached, once that is rid of the error of interpolation.
    /// Gives `false` if the error is not known.
    fn exact_values(&mut self, g: &mut [f64]) -> Result<bool, Error>;

    /// By how much they change in about `duration`, as the equations now lead on from a state.
    fn trend(&mut self, version: Version, duration: f64, change: &mut [f64]) -> Result<(), Error>;
}
