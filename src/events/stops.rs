//! Which stop time comes next.

use crate::error::{Error, require};
use crate::ledger::entry;
use crate::problem::check_time;

#[derive(Clone, Copy, Default)]
pub(crate) struct Stops {
    /// The pending `tstop`.
    pub single: Option<f64>,
    /// Listed stop times up to here are done with.
    passed: f64,
}

entry!(Stops { single, passed });

impl Stops {
    pub fn are_finite(&self) -> bool {
        self.passed.is_finite() && self.single.is_none_or(f64::is_finite)
    }

    /// Takes up the list of stop times from `t` on.
    pub fn start_at(&mut self, t: f64) {
        self.passed = t;
    }

    /// `list` is in increasing order, and `direction` is 1 or -1.
    pub fn next(&self, list: &[f64], direction: f64) -> Option<f64> {
        let listed = match direction > 0.0 {
            true => list.get(list.partition_point(|&t| t <= self.passed)),
            false => list[..list.partition_point(|&t| t < self.passed)].last(),
        };
        let pending = listed.copied().into_iter().chain(self.single);
        pending.reduce(if direction > 0.0 { f64::min } else { f64::max })
    }

    pub fn pass(&mut self, t: f64) {
        self.passed = t;
        self.single.take_if(|single| *single == t);
    }
}

/// Checks that a run at `t` can still reach `tstop`.
pub(crate) fn check_ahead(tstop: Option<f64>, t: f64, direction: Option<f64>) -> Result<(), Error> {
    let Some(tstop) = tstop else { return Ok(()) };
    check_time("tstop", tstop)?;
    require!(
        direction.is_none_or(|direction| (tstop - t) * direction > 0.0),
        "tstop is {tstop}, which is not ahead of t = {t} in the direction of the run; give a time \
         that is, or cancel it with `set_tstop(None)`"
    );
    Ok(())
}
