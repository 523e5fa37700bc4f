//! A second try at a first step that failed over the derivatives of algebraic variables.
//!
//! No equation holds those derivatives, so a corrected start keeps their guess. IDA predicts with
//! them all the same. Where such a variable leaves zero, its error then falls only in proportion to
//! the step, and IDA gives up long before that meets `atol`.

use super::session::Session;
use crate::error::Error;
use crate::problem::Options;

impl Session {
    /// Puts the rates that the failed step saw into the start, if they explain its failure.
    pub fn learn_algebraic_rates(&mut self, options: &Options) -> Result<bool, Error> {
        let step = self.integrator.probe().current_step();
        let (errors, weights) = self.integrator.errors_and_weights()?;
        let excess = |index: usize| (errors[index] * weights[index]).abs();
        let Some(worst) = (0..errors.len()).max_by(|&a, &b| excess(a).total_cmp(&excess(b))) else {
            return Ok(false);
        };
        let rate = |index: usize| self.start.yp[index] + errors[index] / step;
        let to_blame = !options.exclude_algebraic
            && options.algebraic.contains(&worst)
            && excess(worst) > 1.0
            && (options.algebraic.iter()).all(|&index| rate(index).is_finite());
        // A jump looks like a rate too, but one that needs a step below the rounding of t.
        let next_step = step.abs() / excess(worst);
        if !to_blame || next_step <= 8.0 * f64::EPSILON * self.start.t.abs() {
            return Ok(false);
        }
        for &index in &options.algebraic {
            self.start.yp[index] += errors[index] / step;
        }
        Ok(true)
    }
}
