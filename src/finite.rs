//! Finding NaN and infinities quickly.

/// The index of the first value that is NaN or infinite.
#[inline(always)]
pub(crate) fn first_non_finite(values: &[f64]) -> Option<usize> {
    if values.len() > 12 && all_finite(values) {
        return None;
    }
    values.iter().position(|value| !value.is_finite())
}

/// Has no early exit, so that it vectorises.
#[inline(always)]
pub(crate) fn all_finite(values: &[f64]) -> bool {
    // Zero times a finite number is a zero, of either sign, and times any other is NaN.
    let products = values.iter().map(|x| (x * 0.0).to_bits());
    products.fold(0, |all, bits| all | bits) << 1 == 0
}
