//! Whether the linked SUNDIALS rounds `a·b + c` once or twice. Its compiler decided that.

use super::sys::SUNDlsMat_denseMatvec;

/// Has SUNDIALS add a square to minus its rounded value, which leaves 0 unless the two are fused.
pub(crate) fn sundials_fuses_multiply_adds() -> bool {
    let factor = 1.0 + f64::from(f32::EPSILON) / 16.0;
    let mut row = [1.0, factor];
    let mut x = [-(factor * factor), factor];
    let mut columns = row.each_mut().map(std::ptr::from_mut);
    let mut sum = 0.0;
    // SAFETY: for a matrix of 1 × 2, the function reads one number from each of two columns and two
    // from `x`, and writes one to `sum`. All outlive the call, and it keeps no pointer.
    unsafe { SUNDlsMat_denseMatvec(columns.as_mut_ptr(), x.as_mut_ptr(), &mut sum, 1, 2) };
    sum != 0.0
}
