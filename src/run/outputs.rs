//! The output times of a run, and where their rows go.

use super::life_cycle::{Finality, indistinguishable};
use super::recorder::Recorder;
use crate::error::Error;
use crate::results::Row;

/// Receives each row as it is computed.
pub(super) type Sink<'s> = dyn FnMut(&Row<'_>) -> Result<(), Error> + 's;

pub(super) trait Outputs {
    /// The first time that has no row yet.
    fn next_time(&mut self) -> Option<Result<(f64, Finality), Error>>;

    fn push(&mut self, row: &Row<'_>) -> Result<(), Error>;

    /// Drops the provisional rows beyond `t`, and tells whether there were any.
    fn take_back(&mut self, t: f64, direction: f64) -> bool;
}

/// Rows that the user sees only once the run is over.
pub(super) struct StoredRows<'s> {
    pub times: &'s [f64],
    pub recorder: &'s mut Recorder,
}

impl Outputs for StoredRows<'_> {
    fn next_time(&mut self) -> Option<Result<(f64, Finality), Error>> {
        let t = *self.times.get(self.recorder.rows())?;
        let is_last = self.times.last() == Some(&t);
        Some(Ok((
            t,
            if is_last {
                Finality::Last
            } else {
                Finality::Provisional
            },
        )))
    }

    fn push(&mut self, row: &Row<'_>) -> Result<(), Error> {
        self.recorder.push(row)
    }

    fn take_back(&mut self, t: f64, direction: f64) -> bool {
        let done = &self.times[..self.recorder.rows()];
        let kept =
            done.partition_point(|&row| (row - t) * direction <= 0.0 || indistinguishable(row, t));
        self.recorder.truncate(kept);
        kept < done.len()
    }
}

/// Rows that the user gets at once.
pub(super) struct Streamed<'s, 'f> {
    /// Those after the first.
    pub times: &'s mut dyn Iterator<Item = Result<f64, Error>>,
    pub sink: &'s mut Sink<'f>,
}

impl Outputs for Streamed<'_, '_> {
    fn next_time(&mut self) -> Option<Result<(f64, Finality), Error>> {
        Some(self.times.next()?.map(|t| (t, Finality::Firm)))
    }

    fn push(&mut self, row: &Row<'_>) -> Result<(), Error> {
        (self.sink)(row)
    }

    fn take_back(&mut self, _: f64, _: f64) -> bool {
        false
    }
}
