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
fn all_finite(values: &[f64]) -> bool {
    // Adding one to an exponent of all ones carries into the sign bit.
    const EXPONENT: u64 = 0x7ff << 52;
    let carries = values.iter().map(|x| (x.to_bits() & EXPONENT) + (1 << 52));
    carries.fold(0, |all, carry| all | carry) >> 63 == 0
}
