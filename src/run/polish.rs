//! Ridding algebraic variables of the error of interpolation, which no first step could pass.

use super::euler::Euler;
use super::stepper::Stepper;
use crate::error::Error;
use crate::problem::Checked;

/// A state that is further off, in tolerances, is so for another reason, and is left as it is.
const INTERPOLATION_ERROR: f64 = 100.0;

/// The state lies within a step of the signed size `step`. One Newton correction for a much shorter
/// step leaves the differential variables alone, and so needs no marks.
pub(super) fn polish(
    stepper: &mut Stepper,
    problem: &mut Checked<'_>,
    euler: &mut Euler,
    step: f64,
) -> Result<(), Error> {
    let options = problem.options;
    let is_ode = options.has_right_side() && !options.masses.contains(&0.0);
    // A matrix may be just what a Krylov solver is there to avoid, and the ladder can still step in.
    if is_ode || options.rewritten || (options.linsolver.is_krylov() && options.safeguards()) {
        return Ok(());
    }
    euler.state.set(stepper.t(), stepper.state())?;
    let Some(correction) = euler.first_correction(problem, 1e-3 * step)? else {
        return Ok(());
    };
    // The correction of a variable of higher index only says how short the step is.
    let tested = || (0..correction.len()).filter(|&j| !options.excludes(j));
    let y = stepper.state_mut().0;
    let limit = |j: usize| INTERPOLATION_ERROR * problem.tolerances.allowed(j, y[j]);
    if tested().all(|j| correction[j].abs() <= limit(j)) {
        tested().for_each(|j| y[j] -= correction[j]);
    }
    Ok(())
}
