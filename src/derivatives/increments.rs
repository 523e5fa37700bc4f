//! How far to move a variable for a difference quotient.

use crate::autodiff::Point;
use crate::problem::Checked;

/// For column `j` of the matrix of a step of this size. It is IDA's own, a whole tolerance, but cut
/// down where tolerances are loose: there the curvature over such a step can stall Newton's method.
pub(crate) fn for_step(problem: &Checked<'_>, at: Point<'_>, step: f64, j: usize) -> f64 {
    const TIGHT: f64 = 1e-7;
    let (y, change) = (at.y[j], step * at.yp[j]);
    let (rtol, atol) = (problem.tolerances.rtol, problem.tolerances.atol(j));
    let cut = (TIGHT / rtol).min(1.0);
    let size = (f64::EPSILON.sqrt() * y.abs().max(change.abs()))
        .max(cut * rtol * y.abs() + atol.min(TIGHT.max(cut * atol)))
        .max(f64::MIN_POSITIVE);
    let increment = (y + if change < 0.0 { -size } else { size }) - y;
    let constraints = &problem.options.constraints;
    match constraints.binary_search_by_key(&j, |&(index, _)| index) {
        Ok(found) if !constraints[found].1.allows(y + increment) => -increment,
        _ => increment,
    }
}

/// For ∂F/∂y alone, where no variable exceeds `largest`. It is generous, so that rounding hides no
/// entry.
pub(crate) fn for_value(problem: &Checked<'_>, at: Point<'_>, largest: f64, j: usize) -> f64 {
    (1e-7 * at.y[j].abs().max(1e-2 * largest)).max(problem.tolerances.allowed(j, at.y[j]))
}

/// The same for ∂F/∂y' alone.
pub(crate) fn for_rate(at: Point<'_>, j: usize) -> f64 {
    1e-6 * at.yp[j].abs().max(1.0)
}

pub(crate) fn largest(y: &[f64]) -> f64 {
    y.iter().fold(0.0, |largest, y| largest.max(y.abs()))
}
