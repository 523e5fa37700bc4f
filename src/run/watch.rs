//! What happens after each step: dense output, reports and warnings.

use super::history::History;
use super::messages::pass_on;
use super::projected;
use super::stepper::Stepper;
use crate::error::{Error, ErrorKind};
use crate::ffi::flags;
use crate::memory::OutOfMemory;
use crate::names::{Bytes, Number};
use crate::problem::{Checked, Message, Options, Progress, Provided, callback_failed};

#[derive(Default)]
pub(super) struct Watch {
    pub history: Option<History>,
    reports_progress: bool,
    /// Whether a warning that a Krylov solver struggles is still to come.
    minds_krylov: bool,
}

impl Watch {
    pub fn new(history: Option<History>, provided: Provided, krylov: bool) -> Self {
        Self {
            history,
            reports_progress: provided.progress,
            minds_krylov: krylov && (provided.messages || cfg!(feature = "tracing")),
        }
    }

    pub fn restart(&mut self, stepper: &Stepper) -> Result<(), OutOfMemory> {
        (self.history.as_mut()).map_or(Ok(()), |history| history.restart(stepper.origin()))
    }

    pub fn rewind(&mut self, t: f64, direction: f64) {
        (self.history.iter_mut()).for_each(|history| history.rewind(t, direction));
    }

    /// Whether `after_step` has nothing to do.
    pub fn is_idle(&self, options: &Options) -> bool {
        self.history.is_none()
            && !self.reports_progress
            && !self.minds_krylov
            && !options.team.is_shared()
    }

    #[inline]
    pub fn after_step(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
    ) -> Result<(), Error> {
        let span = stepper.span();
        let t = span.end;
        if let Some(history) = &mut self.history {
            match problem.options.rewritten {
                true => projected::record_step(history, stepper, problem)?,
                false => history.record_step(stepper.probe())?,
            }
            let limit = problem.options.limits.output_bytes;
            if history.bytes() > limit {
                let message = format!(
                    "the dense output has outgrown the limit of {} at t = {}; ask for the times \
                     that you need instead, or raise `max_output_bytes`",
                    Bytes(limit),
                    Number(t)
                );
                return Err(Error::new(ErrorKind::LimitExceeded, message));
            }
        }
        if self.reports_progress {
            let (step_size, steps) = (span.size, stepper.steps());
            (problem.system.progress(&Progress {
                t,
                step_size,
                steps,
            }))
            .map_err(|error| callback_failed("the progress callback", t, error))?;
        }
        if self.minds_krylov && span.count.is_multiple_of(10) {
            let stats = stepper.stats();
            if 10 * stats.step_solve_fails > 9 * stats.steps
                || 10 * stats.lin_conv_fails > 9 * stats.nonlin_iters
            {
                self.minds_krylov = false;
                let text = format!(
                    "the Krylov solver fails in most steps up to t = {}",
                    Number(t)
                );
                pass_on(problem, &[message(flags::IDA_WARNING, text)], t)?;
            }
        }
        problem.options.team.roll_call()
    }
}

/// What `IDASolve` would have said, had it been left to take several steps in one call.
pub(super) fn message(code: i32, text: String) -> Message {
    let function = "IDASolve".to_owned();
    Message {
        code,
        function,
        text,
    }
}
