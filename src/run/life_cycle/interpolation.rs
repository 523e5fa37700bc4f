//! Reading a run within its last step.

use super::{ActiveRun, Stage};
use crate::error::{Error, require};
use crate::memory;
use crate::problem::Checked;
use crate::results::{Flag, Step};
use crate::run::state::refuse_overflow;

impl ActiveRun {
    /// The state at `t`, which must lie within the last step. The run stays where it is.
    pub fn interpolate(&mut self, t: f64, problem: &mut Checked<'_>) -> Result<Step, Error> {
        let options = problem.options;
        let (now, span) = (self.t(), self.stepper.span());
        let (end, size) = match self.stage {
            Stage::Stepping => (span.end, span.size),
            _ => (now, 0.0),
        };
        let (low, high) = (end.min(end - size), end.max(end - size));
        let rounding = match options.rewritten && size == 0.0 {
            // It may just have been taken across a switch.
            true => self.settler.resolution(now),
            false => 4.0 * f64::EPSILON * (end.abs() + size.abs()),
        };
        require!(
            t == now || (low - rounding..=high + rounding).contains(&t),
            "t = {t} is outside the last internal step, from {} to {end}; ask for times in the \
             order of the run, or use `dense_output` and `Solution::at`",
            end - size
        );
        if t == now || size == 0.0 {
            return Ok(self.to_step(t, Flag::Success, options)?);
        }
        if options.safeguards() {
            self.review_aside(problem, t)?;
        }
        if options.rewritten {
            let step = (self
                .stepper
                .move_to(t)
                .and_then(|()| self.stepper.project(problem, t)))
            .and_then(|()| Ok(self.to_step(t, Flag::Success, options)?));
            self.stepper.move_to(now)?;
            return self.stepper.project(problem, now).and(step);
        }
        self.stepper.read_extras(t)?;
        let step = self.to_step(t, Flag::Success, options);
        self.stepper.read_extras(now)?;
        let mut step = step?;
        let (y, yp) = self.stepper.sample(t)?;
        (step.y, step.ydot) = (memory::copied(y)?.into(), memory::copied(yp)?.into());
        refuse_overflow(&step.as_row(), &options.names)?;
        Ok(step)
    }
}
