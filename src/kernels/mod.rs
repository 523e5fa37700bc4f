//! Tuned vector operations and factorisations. Nothing here knows a SUNDIALS type.

pub(crate) mod gram_schmidt;
mod isa;
mod lu;
pub(crate) mod passes;
mod pattern_lu;
pub(crate) mod vector;

pub(crate) use isa::Isa;
pub(crate) use lu::{BandLu, DenseLu};
pub(crate) use pattern_lu::{Choice, FactorError, Method, PatternLu, PlanError};

/// A factorisation met a zero pivot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Singular {
    /// The column without a pivot, counted from 0.
    pub column: usize,
}
