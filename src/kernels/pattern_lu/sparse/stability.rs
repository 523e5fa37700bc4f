//! When pivots that were chosen for sparsity are good enough.

/// The largest entry of L that is accepted from a pivot chosen for sparsity.
pub(super) const MAX_MULTIPLIER: f64 = 1e3;

/// The largest entry of U that is accepted from such pivots. Those of the matrix are below 2.
pub(super) const MAX_GROWTH: f64 = 1e5;

/// Whether no value exceeds `limit` in magnitude or is NaN.
#[inline(always)]
pub(super) fn bounded(values: &[f64], limit: f64) -> bool {
    // Without an early exit, the loop is vectorised.
    values.iter().fold(true, |ok, v| ok & (v.abs() <= limit))
}

/// The pivots on offer would lose too much accuracy.
pub(super) struct Unstable;
