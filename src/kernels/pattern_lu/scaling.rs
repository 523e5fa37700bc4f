//! Row scaling, which makes the choice of pivots independent of the units of the equations.

use super::FactorError;
use crate::pattern::Pattern;

/// A matrix whose rows are scaled so that their magnitudes sum to about 1.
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
    /// Writes the factor of each row to `scales`. Fails on a row that is zero or not finite.
    pub fn new(
        pattern: &'a Pattern,
        values: &'a [f64],
        scales: &'a mut [f64],
    ) -> Result<Self, FactorError> {
        scales.fill(0.0);
        for (&row, value) in pattern.rows().iter().zip(values) {
            scales[row as usize] += value.abs();
        }
        for scale in scales.iter_mut() {
            if *scale == 0.0 || !scale.is_finite() {
                return Err(FactorError::Singular);
            }
            // A power of two scales without rounding.
            let exponent_only = f64::from_bits(scale.to_bits() & f64::INFINITY.to_bits());
            *scale = 1.0 / exponent_only.max(f64::MIN_POSITIVE);
        }
        Ok(Self {
            pattern,
            values,
            scales,
        })
    }

    /// The rows and values of one column.
    #[inline]
    pub fn column(self, column: usize) -> impl Iterator<Item = (usize, f64)> {
        let values = &self.values[self.pattern.span(column)];
        let entries = self.pattern.column(column).iter().zip(values);
        entries.map(move |(&row, value)| (row as usize, value * self.scales[row as usize]))
    }
}
