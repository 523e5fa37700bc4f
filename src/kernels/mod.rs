//! Tuned vector operations and factorisations. Nothing here knows a SUNDIALS type.

mod band;
mod dense;
mod isa;
#[cfg(test)]
mod lu_tests;

pub(crate) use band::BandLu;
pub(crate) use dense::DenseLu;
pub(crate) use isa::Isa;

/// A factorisation met a zero pivot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Singular {
    /// The column without a pivot, counted from 0.
    pub column: usize,
}
