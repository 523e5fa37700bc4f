//! How far the rates of algebraic variables can be trusted after a launch.
//!
//! No equation holds them: they are differences of values, and the first steps are so short that
//! the least error in a value swamps them.

use super::stepper::Stepper;
use crate::error::Error;
use crate::linear::{RateMatrix, Unknowns};
use crate::memory;
use crate::problem::{Checked, Refusal};
use crate::team::Team;

/// After so many steps in a row that have not doubled, steps have their natural size.
const CALM: u32 = 4;
/// The error of a rate, in estimated errors per step. An estimate is a small share of a correction.
const MARGIN: f64 = 16.0;

#[derive(Default)]
pub(super) struct Blur {
    /// The largest of the recent error estimates, in tolerances.
    level: f64,
    calm: u32,
    /// The algebraic variables that have been found, where the user has marked none.
    found: Option<Vec<usize>>,
    /// The residual calls that this took.
    pub calls: u64,
}

impl Blur {
    /// The error of those rates in a new step, in tolerances per time. It is zero once they are as
    /// good as any other.
    #[inline]
    pub fn after_step(&mut self, stepper: &mut Stepper, team: &Team) -> Result<f64, Error> {
        let span = stepper.span();
        if span.count == 1 {
            (self.level, self.calm) = (0.0, 0);
        }
        if self.calm >= CALM || self.found.as_ref().is_some_and(Vec::is_empty) {
            return Ok(0.0);
        }
        let doubles = span.next.abs() > 1.9 * span.size.abs();
        self.calm = if doubles { 0 } else { self.calm + 1 };
        let (errors, weights) = stepper.errors_and_weights()?;
        let largest = team.largest(errors.iter().zip(weights).map(|(e, w)| e * w));
        self.level = largest.max(0.5 * self.level);
        Ok(MARGIN * self.level.max(1e-6) / span.size.abs())
    }

    /// The variables whose rates appear in no equation, in order.
    pub fn algebraic<'a, 'p: 'a>(
        &'a mut self,
        stepper: &Stepper,
        problem: &mut Checked<'p>,
    ) -> Result<&'a [usize], Error> {
        let options = problem.options;
        if !options.algebraic.is_empty() || options.team.is_shared() {
            return Ok(&options.algebraic);
        }
        if self.found.is_none() {
            let (mut matrix, n) = (RateMatrix::new(stepper.len(), false)?, stepper.len());
            let at = stepper.origin().point(&options.params);
            let evaluated = Refusal::if_fatal(matrix.try_factor(problem, at, Unknowns::Rates))?;
            self.calls += matrix.fresh.calls() + 1;
            let is_algebraic = |j| evaluated.is_some() && matrix.is_algebraic(j);
            self.found = Some(memory::indices(n, is_algebraic)?);
        }
        Ok(self.found.as_deref().unwrap_or_default())
    }
}
