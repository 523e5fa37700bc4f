//! How far to move a variable for a difference quotient.

use crate::autodiff::Point;
use crate::memory::{self, OutOfMemory};
use crate::problem::Checked;

/// IDA's own, for column `j` of a dense matrix, in a step of this size with this error weight.
pub(crate) fn of_ida(
    problem: &Checked<'_>,
    at: Point<'_>,
    step: f64,
    weight: f64,
    j: usize,
) -> f64 {
    let change = step * at.yp[j];
    let size = (f64::EPSILON.sqrt() * at.y[j].abs().max(change.abs())).max(1.0 / weight);
    directed(problem, at.y[j], change, size, j)
}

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
    directed(problem, y, change, size, j)
}

/// A step of about this size from `y`, in the direction of `change` unless a constraint forbids it.
fn directed(problem: &Checked<'_>, y: f64, change: f64, size: f64, j: usize) -> f64 {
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

/// For finding a pattern. They are far larger than the `increments`, so that rounding hides no product
/// of variables that are still zero. Each entry found later costs a new ordering.
pub(crate) fn for_probing(y: &[f64], increments: &[f64]) -> Result<Vec<f64>, OutOfMemory> {
    let largest = largest(y);
    let typical = if largest > 0.0 { largest.min(1.0) } else { 1.0 };
    let scale = |(y, increment): (&f64, &f64)| increment.abs().max(1e-4 * y.abs().max(typical));
    memory::collected(y.iter().zip(increments).map(scale))
}

pub(crate) fn largest(y: &[f64]) -> f64 {
    y.iter().fold(0.0, |largest, y| largest.max(y.abs()))
}
