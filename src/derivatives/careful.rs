//! Central differences, with steps that suit a variable far below its absolute tolerance.
//!
//! A step of about the tolerance can dwarf such a variable, and then measures a secant. A step scaled
//! to the variable can be lost in the rounding of other terms. So both are taken, and each entry gets
//! the short one only where that shows the long one to be wrong. Still shorter ones keep clear of a
//! kink within a tolerance of the variable, as in an ideal diode that conducts.

use super::probing::{Trial, TrialFn};
use super::quotients::Quotients;
use crate::autodiff::Failure;
use crate::memory;
use crate::structure::{Colouring, SparseMatrix};

/// The short steps, as shares of their variable.
const OWN_SHARES: [f64; 3] = [1e-4, 1e-8, 1e-12];
/// Slopes on the two sides of a short step that differ by more than this share are rounding or a kink.
const AGREEMENT: f64 = 1e-2;

/// Improves the one-sided quotients in `matrix`, in up to seven more calls for each colour.
pub(super) fn refine_quotients(
    matrix: &mut SparseMatrix,
    colouring: &Colouring,
    residual: &mut TrialFn,
    of: Quotients,
) -> Result<(), Failure> {
    let mut trial = Trial::default();
    trial.load(of.at)?;
    for colour in 0..colouring.len() {
        if of.evaluate(residual, &mut trial, colouring.columns(colour), |_| -1.0)? {
            for j in colouring.columns(colour) {
                for (row, value) in matrix.column_mut(j) {
                    *value = value.midpoint((of.r0[row] - trial.r[row]) / of.increments[j]);
                }
            }
        }
    }

    let (mut terms, mut ahead) = (Vec::new(), Vec::new());
    matrix.multiply(|j| of.at.y[j], &mut terms)?;
    let passes = OWN_SHARES.map(|own| (0..colouring.len()).map(move |colour| (own, colour)));
    for (own, colour) in passes.into_iter().flatten() {
        let step = |j: usize| own * of.weights.times(j, of.at.y[j])[0].abs();
        let is_short = |&j: &usize| step(j).is_normal() && step(j) < of.increments[j].abs();
        let share = |j: usize| step(j) / of.increments[j];
        let columns = colouring.columns(colour).filter(is_short);
        if columns.clone().next().is_none()
            || !of.evaluate(residual, &mut trial, columns.clone(), share)?
        {
            continue;
        }
        memory::refill(&mut ahead, trial.r.iter().copied())?;
        if !of.evaluate(residual, &mut trial, columns.clone(), |j| -share(j))? {
            continue;
        }
        for j in columns {
            for (row, value) in matrix.column_mut(j) {
                let [up, down] = [ahead[row] - of.r0[row], of.r0[row] - trial.r[row]];
                let (change, spread) = (up.midpoint(down), (up - down).abs());
                let rounding = 4.0 * f64::EPSILON * (of.r0[row].abs() + terms[row][1]);
                if spread < AGREEMENT * change.abs() && (change - *value * step(j)).abs() > rounding
                {
                    *value = change / step(j);
                }
            }
        }
    }
    Ok(())
}
