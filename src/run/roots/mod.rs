//! The root tracker of a run, with what it must be told of steps and restarts.

mod saved;

pub(super) use saved::SavedRoots;

use super::blur::Blur;
use super::euler::Euler;
use super::messages::pass_on;
use super::root_views::{AlongStep, AtRestart, RootWork};
use super::stepper::Stepper;
use super::watch::message;
use crate::autodiff::Point;
use crate::error::{Error, ErrorKind};
use crate::events::{Sides, Span, Tracker};
use crate::ffi::flags;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Checked, Options, Refusal};
use crate::results::{Crossing, Flag};
use crate::team::Team;

#[derive(Default)]
pub(super) struct Roots {
    tracker: Tracker,
    work: RootWork,
    /// How the state may have changed since the tracker last saw it.
    change: Option<Change>,
    /// The sides are those of a start as it was given.
    unverified: bool,
    /// How far the last launch had to go.
    distance: f64,
    /// The next launch is no restart of the user's, so it keeps the sides even without safeguards.
    resumed: bool,
    /// The size of recent steps, before any collapse.
    usual_step: f64,
}

#[derive(Clone, Copy)]
enum Change {
    /// It has nothing to do with the state before.
    Unrelated,
    /// It is an earlier state of this run.
    Rewound,
    /// At one time, after this step. `written` means that the user has changed the variables.
    InPlace { span: Span, written: bool },
}

impl Roots {
    /// Takes the functions for new ones.
    pub fn reset(&mut self, options: &Options) -> Result<(), OutOfMemory> {
        (self.change, self.resumed) = (Some(Change::Unrelated), false);
        self.work.defect.1.clear();
        self.work.set_resumed(false);
        self.usual_step = 0.0;
        (self.tracker).reset(
            options.roots,
            options.root_directions.as_deref(),
            options.safeguards(),
        )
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
        self.work.blur = Blur::default();
    }

    pub fn residual_calls(&self) -> u64 {
        self.work.blur.calls
    }

    /// Keeps the residual at an event, by which a restart tells an error from a jump.
    pub fn note_event(
        &mut self,
        stepper: &Stepper,
        problem: &mut Checked<'_>,
        euler: &mut Euler,
    ) -> Result<(), Error> {
        match self.is_empty() || !problem.options.safeguards() {
            true => Ok(()),
            false => self.keep_defect(stepper, problem, euler),
        }
    }

    fn keep_defect(
        &mut self,
        stepper: &Stepper,
        problem: &mut Checked<'_>,
        euler: &mut Euler,
    ) -> Result<(), Error> {
        let (t, (y, yp), p) = (stepper.t(), stepper.state(), &problem.options.params);
        let (time, defect) = &mut self.work.defect;
        *time = t;
        // Equations that switch at this very time are those that the step has solved only before it.
        let span = stepper.span();
        let t = t - f64::from(span.count > 0) * span.resolution().copysign(span.size);
        memory::refill_with_zeros(defect, y.len())?;
        if Refusal::if_fatal(euler.fresh.residual(problem, Point { t, y, yp, p }, defect))?
            .is_none()
        {
            defect.clear();
        }
        Ok(())
    }

    /// The same at a switch of the equations, unless a handler may already have changed them.
    pub fn note_switch(
        &mut self,
        stepper: &Stepper,
        problem: &mut Checked<'_>,
        euler: &mut Euler,
    ) -> Result<(), Error> {
        match stepper.span().count == 0 || self.work.defect.0 == stepper.t() {
            true => Ok(()),
            false => self.note_event(stepper, problem, euler),
        }
    }

    /// Call this before anything may change the state in place.
    pub fn keep_state(&mut self, stepper: &Stepper) -> Result<(), OutOfMemory> {
        if self.change.is_none() && !self.is_empty() {
            let (mut span, written) = (stepper.span(), false);
            // Steps that a jump has crushed are no measure of the error of y'.
            if span.count > 0 && span.next.abs() < 1e-4 * self.usual_step {
                span.size = self.usual_step.copysign(span.size);
            }
            self.work.reached.set(stepper.t(), stepper.state())?;
            self.change = Some(Change::InPlace { span, written });
        }
        Ok(())
    }

    /// Call this after the user may have changed it.
    pub fn note_write(&mut self, stepper: &Stepper, team: &Team) {
        if let Some(Change::InPlace { written, .. }) = &mut self.change {
            *written |= team.any(stepper.state().0 != self.work.reached.y);
        }
    }

    pub fn are_settled(&self) -> bool {
        self.tracker.is_settled()
    }

    pub fn keep_sides(&self, sides: &mut Sides) -> Result<(), OutOfMemory> {
        self.tracker.keep(sides)
    }

    /// Follows the run back to an earlier time, with no event in between.
    pub fn rewind(&mut self, sides: &Sides) {
        self.tracker.go_back(sides);
        self.change = Some(Change::Rewound);
    }

    /// Finds the sides of the functions after a launch, and gives the time of a jump across zero if
    /// there is one. Unless `will_step`, only such a jump is looked for.
    pub fn after_launch(
        &mut self,
        stepper: &Stepper,
        problem: &mut Checked<'_>,
        euler: &mut Euler,
        (aim, stop): (f64, Option<f64>),
        will_step: bool,
    ) -> Result<Option<f64>, Error> {
        let (t, safeguards) = (stepper.t(), problem.options.safeguards() || self.resumed);
        let in_place = safeguards && matches!(self.change, Some(Change::InPlace { .. }));
        if self.is_empty() || !(will_step || in_place) {
            return Ok(None);
        }
        // A restart that crosses a switch of the equations moves t by rounding.
        let reached = self.work.reached.t;
        let junction = &mut AtRestart {
            restarted: stepper.origin(),
            problem,
            work: &mut self.work,
            euler,
            room: stop
                .map_or(f64::INFINITY, |stop| stop - t)
                .copysign(aim - t),
            moment: 0.0,
        };
        let jumped = match self.change {
            Some(Change::InPlace { mut span, written }) if safeguards => {
                if span.count == 0 {
                    span.size = 1e-3 * (aim - t);
                }
                junction.moment = span.moment();
                self.tracker.restart(junction, reached, span, written)
            }
            Some(Change::Rewound) | None if safeguards => {
                self.tracker.start(junction, t, true).map(|()| false)
            }
            _ => self.tracker.start(junction, t, false).map(|()| false),
        };
        let jumped = jumped.map_err(with_flag)?;
        self.unverified |= matches!(self.change.take(), Some(Change::Unrelated)) && safeguards;
        (self.distance, self.resumed) = ((aim - t).abs(), false);
        if will_step && !jumped {
            self.tracker.count_start();
        }
        Ok(jumped.then_some(reached))
    }

    /// Looks for a root up to `end`, in a step that is new or that an earlier call has left.
    pub fn search(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        euler: &mut Euler,
        end: f64,
        is_new: bool,
    ) -> Result<Option<f64>, Error> {
        let span = stepper.span();
        let is_first = is_new && span.count == 1;
        self.unverified &= span.count == 1;
        if is_first && span.size.abs() >= 1e-5 * self.distance {
            self.tracker.lead_in(span);
        }
        if is_new && problem.options.safeguards() {
            self.usual_step = span.size.abs().max(0.97 * self.usual_step);
            self.tracker
                .set_blur(self.work.blur.after_step(stepper, &problem.options.team)?);
        }
        self.change = None;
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
            if !is_new && !tracker.resume(path, span)? {
                return Ok(None);
            }
            let root = tracker.search(path, end, span)?;
            // A start that is not consistent can lie on the wrong side, and only seem to cross.
            if root.is_some()
                && std::mem::take(&mut self.unverified)
                && let Some(g) = path.at_consistent_origin(euler)?
                && !tracker.withdraw_crossings(g)
            {
                return tracker.search(path, end, span);
            }
            Ok(root)
        };
        let root = search().map_err(with_flag)?;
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
