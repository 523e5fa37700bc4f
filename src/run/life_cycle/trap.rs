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
use crate::run::amendments::{FINEST, Tightening};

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
        // At index 2, tighter tolerances only run into rounding.
        if self.ladder.escapes == MAX_ESCAPES || options.exclude_algebraic || options.rewritten {
            return Ok(false);
        }
        let Some(sooner) = self.gains(problem, 1e-3 * span.size)? else {
            return Ok(false);
        };
        let Some(gains) = self.gains(problem, span.size)? else {
            return Ok(false);
        };
        let (team, gains) = (&options.team, &gains);
        let highest = (gains.iter().copied().enumerate()).max_by(|a, b| a.1.total_cmp(&b.1));
        let Some((culprit, most)) = team.worst(highest) else {
            return Ok(false);
        };
        let has_index_2 = team.largest(sooner) > 300.0 * most;
        let is_differential = |j: usize| (0.25..1.5).contains(&gains[j]);
        if has_index_2
            || !(LEAST_GAIN..f64::INFINITY).contains(&most)
            || !team.any((0..n).any(is_differential))
        {
            return Ok(false);
        }
        self.ladder.escapes += 1;
        let earlier = std::mem::take(&mut self.stepper.amendments().tightened);
        let (y, yp) = self.stepper.sample(span.end)?;
        let tightening = |j: usize| Tightening {
            factor: earlier.get(j).map_or(1.0, |earlier| earlier.factor)
                * if is_differential(j) {
                    MARGIN * most
                } else {
                    1.0
                },
            least: FINEST * (y[j].abs() + (span.end * yp[j]).abs()),
        };
        self.stepper.amendments().tightened = memory::collected((0..n).map(tightening))?;
        self.rewind(true);
        let trouble = format!(
            "{} magnified the errors of other variables, which held the method at its lowest orders",
            culprit.describe("variable", |j| options.names.entry("y", j))
        );
        self.note(span.end, trouble, "with tighter tolerances for those");
        Ok(true)
    }

    /// By how many tolerances each variable moves, if a step of this `size` errs by one.
    fn gains(&mut self, problem: &mut Checked<'_>, size: f64) -> Result<Option<Vec<f64>>, Error> {
        let mut weights = memory::copied(self.stepper.errors_and_weights()?.1)?;
        let (t, state) = (self.stepper.span().end, &mut self.euler.state);
        state.set(t, self.stepper.sample(t)?)?;
        for (j, rate) in state.yp.iter_mut().enumerate() {
            *rate += signed_scatter(problem.options.team.first() + j, 0) / (weights[j] * size);
        }
        let Some(moves) = self.euler.first_correction(problem, size)? else {
            return Ok(None);
        };
        (weights.iter_mut().zip(moves)).for_each(|(weight, moved)| *weight *= moved.abs());
        Ok(Some(weights))
    }
}
