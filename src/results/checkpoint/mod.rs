//! A run, set aside.

#[cfg(feature = "serde")]
mod stored;

use std::fmt;

use crate::names::Names;

/// Where a run stands, as [`Ida::checkpoint`](crate::Ida::checkpoint) gives it and
/// [`Ida::resume`](crate::Ida::resume) takes it.
///
/// It holds the state, the parameters, the quadratures, the sensitivities, and which events are
/// done with. It does not hold the settings, the callbacks or the user data.
///
/// With the feature `serde` it can be stored, and comes back exactly from any format. Reading fails
/// if it has been changed, or is of a later format than this release knows.
#[derive(Clone, PartialEq)]
pub struct Checkpoint {
    pub(crate) t: f64,
    pub(crate) y: Vec<f64>,
    pub(crate) ydot: Vec<f64>,
    pub(crate) params: Vec<f64>,
    pub(crate) names: Names,
    /// All the rest, as a [ledger](crate::ledger).
    pub(crate) run: Vec<f64>,
}

impl Checkpoint {
    /// The time at which the run stands.
    pub fn t(&self) -> f64 {
        self.t
    }

    /// The variables, as any handler has left them.
    pub fn y(&self) -> &[f64] {
        &self.y
    }

    /// Their derivatives. After a handler that ended the run, they have yet to be recomputed.
    pub fn ydot(&self) -> &[f64] {
        &self.ydot
    }

    /// The [parameters](crate::Builder::params).
    pub fn params(&self) -> &[f64] {
        &self.params
    }
}

impl fmt::Debug for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoint")
            .field("t", &self.t)
            .field("y", &self.y)
            .field("ydot", &self.ydot)
            .field("params", &self.params)
            .finish_non_exhaustive()
    }
}
