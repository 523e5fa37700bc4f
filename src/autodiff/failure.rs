//! The error of taking derivatives.

use crate::memory::OutOfMemory;
use crate::structure::TooDense;

/// Why a derivative or a pattern could not be had.
#[derive(Debug)]
pub(crate) enum Failure {
    /// The user's code failed.
    User(anyhow::Error),
    OutOfMemory(OutOfMemory),
    /// The pattern has at least this many entries, which is more than was allowed.
    TooDense {
        entries: usize,
    },
}

impl From<OutOfMemory> for Failure {
    fn from(refused: OutOfMemory) -> Self {
        Self::OutOfMemory(refused)
    }
}

impl From<TooDense> for Failure {
    fn from(TooDense(entries): TooDense) -> Self {
        Self::TooDense { entries }
    }
}
