//! Making the state consistent after a jump that the user did not have to announce.

use super::euler::Euler;
use super::state::State;
use super::stepper::Stepper;
use crate::error::{Error, ErrorKind};
use crate::events::{Flow, Span};
use crate::memory::OutOfMemory;
use crate::names::Number;
use crate::problem::Checked;

#[derive(Default)]
pub(super) struct Settler {
    flow: Option<Flow>,
    guess: State,
    /// A typical step, with the sign of the run's direction.
    pub step: f64,
}

impl Settler {
    /// Forgets the last run.
    pub fn reset(&mut self) {
        self.flow.iter_mut().for_each(Flow::reset);
        self.step = 0.0;
    }

    pub fn calls(&self) -> u64 {
        (self.flow.as_ref()).map_or(0, |flow| flow.matrix.fresh.calls())
    }

    /// Takes the scale of time from the last step, or else from the way that is left to `aim`.
    pub fn note_step(&mut self, span: Span, aim: f64) {
        if span.count > 0 {
            self.step = span.size.abs().max(span.next.abs()).copysign(span.size);
        } else if self.step == 0.0 {
            self.step = 1e-3 * (aim - span.end);
        }
    }

    /// Times closer together than this are one, near `t`.
    pub fn resolution(&self, t: f64) -> f64 {
        100.0 * f64::EPSILON * (t.abs() + self.step.abs())
    }

    pub fn flow(&mut self, n: usize) -> Result<&mut Flow, OutOfMemory> {
        if self.flow.is_none() {
            self.flow = Some(Flow::new(n)?);
        }
        Ok(self.flow.as_mut().expect("it has just been made"))
    }

    /// Keeps the differential variables and finds the rest. Gives `false`, and changes nothing, if
    /// it cannot.
    pub fn settle(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        euler: &mut Euler,
    ) -> Result<bool, Error> {
        if problem.options.rewritten {
            return stepper.complete(problem).map(|()| true);
        }
        let (t, step, n) = (stepper.t(), self.step, stepper.len());
        self.guess.set(t, stepper.state())?;
        let (flow, (y, yp)) = (self.flow(n)?, stepper.state_mut());
        if flow.settle(problem, (t, y, yp), step)? {
            return flow
                .complete_rates(problem, (t, y, yp), step)
                .map(|()| true);
        }
        // Implicit steps need no division into differential and algebraic variables.
        let size = (1e3 * self.resolution(t))
            .max(1e-7 * step.abs())
            .copysign(step);
        euler.state.set(t, self.guess.parts())?;
        let mut is_settled =
            euler.settle_from_afar(problem, &mut stepper.starter, size, f64::INFINITY)?;
        if !is_settled && problem.options.exclude_algebraic {
            euler.state.set(t, self.guess.parts())?;
            is_settled = euler.settle_roughly(problem, size)?;
        }
        let state = if is_settled {
            &euler.state
        } else {
            &self.guess
        };
        stepper.place(t, state.parts());
        Ok(is_settled)
    }
}

/// The error for a state that could not be settled after `what` has happened.
pub(super) fn unsettled(what: &str, t: f64) -> Error {
    let message = format!(
        "{what} at t = {}, and no values were found that satisfy the equations beyond it; check \
         that they determine every variable on both sides",
        Number(t)
    );
    Error::new(ErrorKind::InitCond, message)
}
