//! What the factorisations on a pattern have in common.

use crate::memory::OutOfMemory;
use crate::structure::Pattern;

/// IDA solves between 3 and 60 times with each factorisation.
pub(super) const SOLVES_PER_FACTOR: f64 = 15.0;

/// Why a matrix could not be factored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FactorError {
    /// A pivot is zero, or a value is not finite.
    Singular,
    OutOfMemory(OutOfMemory),
    /// Even the smallest factors would have more entries than allowed.
    TooLarge {
        entries: usize,
    },
}

impl From<OutOfMemory> for FactorError {
    fn from(error: OutOfMemory) -> Self {
        Self::OutOfMemory(error)
    }
}

#[cfg(feature = "sparse")]
pub(super) fn check_entries(entries: usize, max_entries: usize) -> Result<(), FactorError> {
    (entries <= max_entries)
        .then_some(())
        .ok_or(FactorError::TooLarge { entries })
}

/// One way to factor the matrices on a pattern.
pub(super) trait Factors: Send {
    fn factor(&mut self, matrix: Scaled) -> Result<(), FactorError>;

    /// Solves for the right-hand side `b` times `scales`. The latest `factor` must have succeeded.
    fn solve(&mut self, b: &[f64], scales: &[f64], x: &mut [f64]);

    /// Makes the next `factor` independent of the earlier ones.
    fn forget_pivots(&mut self) {}
}

/// Writes `b` times `scales` to `x`.
#[inline]
pub(super) fn scale_into(b: &[f64], scales: &[f64], x: &mut [f64]) {
    for ((x, b), scale) in x.iter_mut().zip(b).zip(scales) {
        *x = b * scale;
    }
}

/// A matrix whose rows are scaled so that their magnitudes sum to about 1, which makes the choice
/// of pivots independent of the units of the equations.
///
/// Scaling by the sum, not the maximum, keeps a long row from becoming a pivot row and filling in
/// all the others.
#[derive(Clone, Copy)]
pub(super) struct Scaled<'a> {
    pub pattern: &'a Pattern,
    values: &'a [f64],
    scales: &'a [f64],
}

impl<'a> Scaled<'a> {
    /// Writes the factor of each row to the zeroed `scales`. Fails on a row that is zero or not finite.
    pub fn new(
        pattern: &'a Pattern,
        values: &'a [f64],
        scales: &'a mut [f64],
    ) -> Result<Self, FactorError> {
        for (&row, value) in pattern.rows().iter().zip(values) {
            scales[row as usize] += value.abs();
        }
        // Without an early exit, the loop is vectorised.
        let mut regular = true;
        for scale in scales.iter_mut() {
            regular &= (*scale > 0.0) & (*scale <= f64::MAX);
            // A power of two scales without rounding.
            let exponent_only = f64::from_bits(scale.to_bits() & f64::INFINITY.to_bits());
            *scale = 1.0 / exponent_only.max(f64::MIN_POSITIVE);
        }
        if !regular {
            return Err(FactorError::Singular);
        }
        Ok(Self {
            pattern,
            values,
            scales,
        })
    }

    /// The values in the order of the pattern.
    #[cfg(feature = "sparse")]
    #[inline]
    pub fn values(self) -> impl Iterator<Item = f64> {
        let entries = self.pattern.rows().iter().zip(self.values);
        entries.map(move |(&row, value)| value * self.scales[row as usize])
    }

    /// The rows and values of one column.
    #[inline]
    pub fn column(self, column: usize) -> impl Iterator<Item = (usize, f64)> {
        let values = &self.values[self.pattern.span(column)];
        let entries = self.pattern.column(column).iter().zip(values);
        entries.map(move |(&row, value)| (row as usize, value * self.scales[row as usize]))
    }
}
