//! Derivatives that nobody has to write: forward and reverse mode, sparsity and colouring.
//!
//! A [`Model`] is evaluated on numbers that carry a derivative beside their value. Only the model's
//! own code is compiled for each kind of number; everything else sees a `dyn Differentiable`.

mod active;
mod colouring;
mod differences;
mod forward;
mod frame;
mod jacobian;
mod lanes;
mod matrix;
mod model;
mod probe;
mod recorded;
mod recorder;
mod refine;
mod reverse;
mod scalar;
#[cfg(test)]
mod tests;
mod trace;

pub(crate) use colouring::Colouring;
pub(crate) use forward::{Direction, Tangents};
pub(crate) use jacobian::{SparseJacobian, Update};
pub(crate) use matrix::Weights;
pub(crate) use model::{Differentiable, DifferentiableObjective, Term};
pub use model::{Model, Objective};
pub(crate) use probe::{Residual, probe, probe_union};
pub(crate) use reverse::Tape;
pub use scalar::Scalar;
pub(crate) use trace::trace;

use crate::memory::{self, OutOfMemory};
use crate::pattern::Pattern;

/// The arguments of a residual. `y` and `yp` have the same length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point<'a> {
    pub t: f64,
    pub y: &'a [f64],
    pub yp: &'a [f64],
    pub p: &'a [f64],
}

/// Which residuals (rows) depend on which variables and on which of their rates (columns).
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Dependencies {
    pub y: Pattern,
    pub yp: Pattern,
}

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

/// Refuses a pattern that is too large.
#[inline]
fn check_size(entries: usize, max_entries: usize) -> Result<(), Failure> {
    if entries > max_entries {
        return Err(Failure::TooDense { entries });
    }
    Ok(())
}

/// `memory::push`, with the common case inlined.
#[inline]
fn push<T>(vec: &mut Vec<T>, item: T) -> Result<(), OutOfMemory> {
    if vec.len() == vec.capacity() {
        memory::reserve(vec, 32)?;
    }
    vec.push(item);
    Ok(())
}

/// A number in [0.5, 1) that looks random but is fixed by its arguments, so that runs repeat.
#[inline]
pub(crate) fn scatter(index: usize, stream: u32) -> f64 {
    let mut bits = index as u64 + (u64::from(stream) << 40) + 1;
    for _ in 0..3 {
        bits = bits.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits ^= bits >> 32;
    }
    f64::from_bits(0.5f64.to_bits() | bits >> 12)
}
