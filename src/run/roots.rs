//! The root tracker of a run, with what it must be told of steps and restarts.

use super::euler::Euler;
use super::root_views::{AlongStep, AtRestart, RootWork};
use super::stepper::{Stepper, pass_on};
use super::watch::message;
use crate::autodiff::Point;
use crate::error::{Error, ErrorKind};
use crate::events::{Span, Tracker};
use crate::ffi::flags;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Checked, Options, Refusal};
use crate::results::{Crossing, Flag};

/// When IDA chooses the first step, this many steps move the state by about its tolerance.
const STEPS_WITHIN_TOLERANCE: u64 = 3;

#[derive(Default)]
pub(super) struct Roots {
    tracker: Tracker,
    work: RootWork,
    /// How the state may have changed since the tracker last saw it.
    change: Option<Change>,
}

#[derive(Clone, Copy)]
enum Change {
    /// It has nothing to do with the state before.
    Unrelated,
    /// At one time, after this step. `written` means that the user has changed the variables.
    InPlace { span: Span, written: bool },
}

impl Roots {
    /// Takes the functions for new ones.
    pub fn reset(&mut self, options: &Options) -> Result<(), OutOfMemory> {
        self.change = Some(Change::Unrelated);
        self.work.defect.1.clear();
        (self.tracker).reset(options.roots, options.root_directions.as_deref())
    }

    pub fn is_empty(&self) -> bool {
        self.tracker.is_empty()
    }

    /// Those of the event that has just been found, if it is a root.
    pub fn crossings(&self, event: Flag) -> &[Crossing] {
        match event {
            Flag::RootReturn => self.tracker.crossings(),
            _ => &[],
        }
    }

    pub fn searched(&self) -> f64 {
        self.tracker.searched()
    }

    pub fn calls(&self) -> u64 {
        self.tracker.calls()
    }

    pub fn forget_calls(&mut self) {
        self.tracker.forget_calls();
    }

    /// Keeps the residual at an event, by which a restart tells an error from a jump.
    pub fn note_event(
        &mut self,
        stepper: &Stepper,
        problem: &mut Checked<'_>,
        euler: &mut Euler,
    ) -> Result<(), Error> {
        if self.is_empty() || !problem.options.safeguards() {
            return Ok(());
        }
        let (t, (y, yp), p) = (stepper.t(), stepper.state(), &problem.options.params);
        let (time, defect) = &mut self.work.defect;
        *time = t;
        memory::refill_with_zeros(defect, y.len())?;
        if Refusal::if_fatal(euler.fresh.residual(problem, Point { t, y, yp, p }, defect))?
            .is_none()
        {
            defect.clear();
        }
        Ok(())
    }

    /// Call this before anything may change the state in place.
    pub fn keep_state(&mut self, stepper: &Stepper) -> Result<(), OutOfMemory> {
        let is_kept = self.change.is_some_and(|change| match change {
            Change::Unrelated => true,
            Change::InPlace { .. } => self.work.reached.t == stepper.t(),
        });
        if !is_kept && !self.is_empty() {
            let (span, written) = (stepper.span(), false);
            self.work.reached.set(stepper.t(), stepper.state())?;
            self.change = Some(Change::InPlace { span, written });
        }
        Ok(())
    }

    /// Call this after the user may have changed it.
    pub fn note_write(&mut self, stepper: &Stepper) {
        if let Some(Change::InPlace { written, .. }) = &mut self.change {
            *written |= stepper.state().0 != self.work.reached.y;
        }
    }

    /// Finds the sides of the functions, before the first step towards `aim`.
    pub fn after_launch(
        &mut self,
        stepper: &Stepper,
        problem: &mut Checked<'_>,
        euler: &mut Euler,
        aim: f64,
        stop: Option<f64>,
    ) -> Result<(), Error> {
        let Some(change) = self.change.filter(|_| !self.is_empty()) else {
            return Ok(());
        };
        let (t, safeguards) = (stepper.t(), problem.options.safeguards());
        let junction = &mut AtRestart {
            restarted: stepper.origin(),
            problem,
            work: &mut self.work,
            euler,
            room: stop.map_or(f64::INFINITY.copysign(aim - t), |stop| stop - t),
            moment: 0.0,
        };
        let outcome = match change {
            Change::InPlace { mut span, written } if safeguards => {
                if span.count == 0 {
                    span.size = 1e-3 * (aim - t);
                }
                junction.moment = span.moment();
                self.tracker.restart(junction, t, span, written)
            }
            _ => self.tracker.start(junction, t),
        };
        outcome.map_err(with_flag)?;
        self.change = None;
        Ok(())
    }

    /// Looks for a root up to `end`, in a step that is new or that an earlier call has left.
    pub fn search(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        end: f64,
        is_new: bool,
    ) -> Result<Option<f64>, Error> {
        let (span, options) = (stepper.span(), problem.options);
        let is_first = is_new && span.count == 1;
        let hasty = span.count <= STEPS_WITHIN_TOLERANCE
            && options.first_step_size.or(options.min_step_size).is_none();
        let (tracker, work) = (&mut self.tracker, &mut self.work);
        let path = &mut AlongStep {
            stepper,
            problem,
            work,
        };
        let mut search = || {
            if is_first {
                tracker.step_off_zero(|g| path.just_after_launch(g))?;
            }
            match is_new || tracker.resume(path, span)? {
                true => tracker.search(path, end, span, hasty),
                false => Ok(None),
            }
        };
        let root = search().map_err(with_flag)?;
        self.change = None;
        if is_first && root.is_none() && self.tracker.any_at_rest() {
            let text = "some root functions are still exactly zero after the first step";
            pass_on(
                problem,
                &[message(flags::IDA_WARNING, text.to_owned())],
                end,
            )?;
        }
        Ok(root)
    }
}

/// Gives a failure the flag that it has in C IDA.
fn with_flag(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Callback => error.with_code(flags::IDA_RTFUNC_FAIL),
        _ => error,
    }
}
