//! Freeing a run that an algebraic variable holds at the lowest orders.
//!
//! A variable such as g·(u − v) magnifies the errors of the differential ones. Those jump with every
//! change of step or order, so each change fails the error test, and the order never rises. The run
//! then takes a hundred times the steps, whose errors add up. It is freed by holding the differential
//! variables so tightly that their magnified errors pass.

use super::ActiveRun;
use crate::autodiff::signed_scatter;
use crate::error::Error;
use crate::memory;
use crate::problem::Checked;

/// A variable that moves by fewer tolerances for one of the others is not to blame.
const LEAST_GAIN: f64 = 4.0;
/// The magnified errors are to stay this far below the tolerance.
const MARGIN: f64 = 30.0;
const MAX_ESCAPES: u32 = 3;

impl ActiveRun {
    /// Tells whether a variable was to blame, so that the run must start afresh.
    #[cold]
    pub(super) fn escape_trap(&mut self, problem: &mut Checked<'_>) -> Result<bool, Error> {
        let (options, span, n) = (problem.options, self.stepper.span(), self.len());
        if self.ladder.escapes == MAX_ESCAPES {
            return Ok(false);
        }
        let weights = memory::copied(self.stepper.errors_and_weights()?.1)?;
        let (state, team) = (&mut self.euler.state, &options.team);
        state.set(span.end, self.stepper.sample(span.end)?)?;
        // What an error of one tolerance in a step does to the rates, and so to every variable.
        for (j, rate) in state.yp.iter_mut().enumerate() {
            *rate += signed_scatter(team.first() + j, 0) / (weights[j] * span.size);
        }
        let Some(moves) = self.euler.first_correction(problem, span.size)? else {
            return Ok(false);
        };
        let gain = |j: usize| (moves[j] * weights[j]).abs();
        let tested = (0..n).filter(|&j| !self.stepper.is_untested(j, options));
        let Some((culprit, most)) = team.worst(
            tested
                .map(|j| (j, gain(j)))
                .max_by(|a, b| a.1.total_cmp(&b.1)),
        ) else {
            return Ok(false);
        };
        let is_differential = |j: usize| (0.25..1.5).contains(&gain(j));
        if !(LEAST_GAIN..f64::INFINITY).contains(&most) || !team.any((0..n).any(is_differential)) {
            return Ok(false);
        }
        self.ladder.escapes += 1;
        let amendments = self.stepper.amendments();
        let factor = |j: usize| {
            let so_far = amendments.tightened.get(j).copied().unwrap_or(1.0);
            so_far
                * if is_differential(j) {
                    MARGIN * most
                } else {
                    1.0
                }
        };
        amendments.tightened = memory::collected((0..n).map(factor))?;
        self.rewind(true);
        let trouble = format!(
            "{} magnified the errors of other variables, which held the method at its lowest orders",
            culprit.describe("variable", |j| options.names.entry("y", j))
        );
        self.note(span.end, trouble, "with tighter tolerances for those");
        Ok(true)
    }
}
