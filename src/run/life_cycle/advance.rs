//! Moving a run on, one step at a time, until there is something to report.

use std::f64::consts::FRAC_1_SQRT_2;

use super::ladder::Hitch;
use super::{ActiveRun, Restart, Stage};
use crate::audit::Pace;
use crate::error::{Error, ErrorKind, require};
use crate::events::check_ahead;
use crate::ffi::flags;
use crate::names::Number;
use crate::problem::{Checked, Options};
use crate::results::Flag;
use crate::run::failure::{self, Leg};
use crate::run::stepper::{Attempt, Breakdown};
use crate::run::watch::message;

/// How far to go.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Goal {
    Time(f64),
    /// One step, which takes its direction from this time.
    StepTowards(f64),
}

/// Whether a repair may take back the row at the goal.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Finality {
    /// No, since the user sees it at once.
    Firm,
    Provisional,
    /// No, and it makes the provisional ones firm.
    Last,
    /// Yes, and nobody gets the row, so only its step is audited, when that is due.
    Unseen,
}

/// Where a run came to rest, and why. Its state belongs to `t`, up to rounding.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub t: f64,
    pub flag: Flag,
}

/// Whether IDA would refuse, or fail, to take a first step from one time to the other.
pub(crate) fn indistinguishable(a: f64, b: f64) -> bool {
    (a - b).abs() <= 4.0 * f64::EPSILON * (a.abs() + b.abs()) + 1e-290
}

impl ActiveRun {
    /// Moves on to the goal, or to an event on the way. Gives nothing if the run has to restart first,
    /// perhaps from an earlier time or with other tolerances.
    pub fn advance(
        &mut self,
        problem: &mut Checked<'_>,
        goal: Goal,
        finality: Finality,
    ) -> Result<Option<Arrival>, Error> {
        let outcome = self.try_advance(problem, goal, finality);
        match outcome {
            Ok(None) => self.leg_steps += 1,
            _ => self.leg_steps = 0,
        }
        outcome
    }

    #[inline]
    fn try_advance(
        &mut self,
        problem: &mut Checked<'_>,
        goal: Goal,
        finality: Finality,
    ) -> Result<Option<Arrival>, Error> {
        let (Goal::Time(target) | Goal::StepTowards(target)) = goal;
        let arrival = |t, flag| Ok(Some(Arrival { t, flag }));
        if self.direction.is_none() && indistinguishable(self.t(), target) {
            require!(
                goal == Goal::Time(target),
                "`towards` is {target}, where the run already is; give a time that shows which way \
                 to go"
            );
            return arrival(target, Flag::Success);
        }
        if self.direction.is_none() {
            let direction = (target - self.t()).signum();
            check_ahead(self.stops.single, self.t(), Some(direction))?;
            self.direction = Some(direction);
        }
        let direction = self.direction.expect("it has just been set");
        self.restart_if_due(problem)?;
        self.passages.move_on();
        let (now, span) = (self.t(), self.stepper.span());
        let fresh = span.count == 0;
        let here = |t: f64| (t - now) * direction <= 0.0 || (fresh && indistinguishable(now, t));
        let arrived = goal == Goal::Time(target) && here(target);
        let stop = self.stops.next(&problem.options.stop_times, direction);
        let stop_here = stop.filter(|&stop| here(stop) && (arrived || fresh));
        // A time within rounding of a stop time counts as that time.
        let adjoins = |stop: &f64| {
            let longest_step = 3.0 * (stop - self.stepper.origin().t).abs();
            (stop - target).abs() <= 100.0 * f64::EPSILON * (stop.abs() + longest_step)
        };
        let aim = match fresh && here(target) {
            // A mere hint may have been overtaken.
            true => problem.options.initcond_horizon(now, self.direction),
            false => stop
                .filter(|stop| !self.roots.is_empty() && adjoins(stop))
                .unwrap_or(target),
        };
        if let Some(event) = self.owed {
            return self.announce(problem, event, aim);
        }
        if fresh {
            let (stepper, will_step) = (&self.stepper, !arrived && stop_here.is_none());
            let jump = self.roots.after_launch(
                stepper,
                problem,
                &mut self.euler,
                (aim, stop),
                will_step,
            )?;
            if let Some(t) = jump {
                self.commit();
                let flag = Flag::RootReturn;
                return self.announce(problem, Arrival { t, flag }, aim);
            }
        }
        if let Some(stop) = stop_here {
            self.stops.pass(stop);
            self.guard.commit();
            return arrival(stop, Flag::TstopReturn);
        }
        if arrived {
            return arrival(target, Flag::Success);
        }
        if stop.is_some_and(|stop| (stop - span.end) * direction < 0.0) {
            // IDA has stepped past it. The state may not meet tolerances just tightened.
            self.request(Restart::Corrected);
            return Ok(None);
        }
        if fresh {
            self.choose_first_step(problem.options, self.towards(aim))?;
        }
        let leg = Leg {
            correcting_start: false,
            from: now,
            target: aim,
            steps: self.leg_steps,
        };
        let Some(flag) = self.travel(problem, goal, leg, stop)? else {
            return Ok(None);
        };
        let (t, options) = (self.t(), problem.options);
        self.stepper
            .check_finite(options)
            .inspect_err(|_| self.abandon())?;
        if options.safeguards() && (finality != Finality::Unseen || flag != Flag::Success) {
            let reviewed = self.review_row(problem, flag, finality, aim);
            // The tracker has passed the root, so a run that just went on would lose it.
            if let (Err(error), Flag::RootReturn, Stage::Stepping) = (&reviewed, flag, self.stage) {
                self.owed = Some(Arrival { t, flag });
                self.abandon_unless_interrupted(error);
            }
            if reviewed? {
                return Ok(None);
            }
        }
        if flag != Flag::Success {
            return self.announce(problem, Arrival { t, flag }, aim);
        }
        self.project(problem)?;
        arrival(t, flag)
    }

    #[inline]
    fn project(&mut self, problem: &mut Checked<'_>) -> Result<(), Error> {
        let near_side = self.branches.near_side(self.t(), self.stepper.span());
        (self.stepper.project(problem, near_side))
            .inspect_err(|error| self.abandon_unless_interrupted(error))
    }

    /// Makes ready the event at which the run stands. After an error, it is still owed.
    fn announce(
        &mut self,
        problem: &mut Checked<'_>,
        event: Arrival,
        aim: f64,
    ) -> Result<Option<Arrival>, Error> {
        self.owed = Some(event);
        if self.stage == Stage::Stepping {
            self.guard.commit();
            self.project(problem)?;
        }
        (self.roots).note_event(&self.stepper, problem, &mut self.euler)?;
        match event.flag {
            Flag::RootReturn => self.reach_root(problem, aim)?,
            _ => self.stops.pass(event.t),
        }
        Ok(self.owed.take())
    }

    /// The time that gives a first step its scale. A row just after a checkpoint must not make that so
    /// short that rounding spoils it.
    #[inline]
    fn towards(&self, aim: f64) -> f64 {
        match self.cut_step {
            Some(step) if (aim - self.t()).abs() < step.abs() => self.t() + step,
            _ => aim,
        }
    }

    fn choose_first_step(&mut self, options: &Options, aim: f64) -> Result<(), Error> {
        let t = self.t();
        // IDA tries a thousandth of the way, and must not lose that in the rounding of t.
        let least = 4.0 * f64::EPSILON * t.abs();
        let too_near = (1e-3 * (aim - t).abs() < least).then_some(least);
        let size = options
            .first_step_size
            .or(self.ladder.first_step.take())
            .or(too_near);
        self.stepper
            .set_first_step(size.map_or(0.0, |size| size.copysign(aim - t)))
    }

    /// Steps until there is something to report. Gives nothing if a restart must come first.
    fn travel(
        &mut self,
        problem: &mut Checked<'_>,
        goal: Goal,
        mut leg: Leg,
        stop: Option<f64>,
    ) -> Result<Option<Flag>, Error> {
        let (options, aim) = (problem.options, leg.target);
        let direction = self.direction.unwrap_or(1.0);
        self.stepper.forget_setback();
        // The time up to which there is nothing to report.
        let (mut clear, mut is_new) = (leg.from, false);
        let guarded = options.safeguards();
        // The audit sees only y. Round steps could meet nothing but the zeros of an input that drives
        // a quadrature or a sensitivity, so their first step is no round share of the way.
        let has_extras = guarded && (options.quadratures > 0 || options.sensitivity_count() > 0);
        let far = self.towards(aim);
        let towards = match leg.from + FRAC_1_SQRT_2 * (far - leg.from) {
            uneven if has_extras && !indistinguishable(leg.from, uneven) => uneven,
            _ => far,
        };
        if guarded {
            self.guard.depart(&mut self.stepper, &self.roots)?;
        }
        let is_unwatched =
            matches!(goal, Goal::Time(_)) && self.roots.is_empty() && self.watch.is_idle(options);
        loop {
            (self.branches.review(&mut self.stepper, problem, aim, stop))
                .map_err(|error| self.stand_at(clear, error, options))?;
            let span = self.stepper.span();
            if span.count > 0 {
                let resolution = span.resolution();
                let passed = matches!(goal, Goal::Time(_)) && (span.end - aim) * direction >= 0.0;
                let end = if passed { aim } else { span.end };
                if self.branches.is_due() {
                    self.guard.schedule.demand();
                }
                if guarded {
                    match self.review_stretch(problem, (clear, end), aim, is_new) {
                        Ok(false) => {}
                        Ok(true) => return Ok(None),
                        Err(error) => return Err(self.stand_at(clear, error, options)),
                    }
                }
                if !self.roots.is_empty() {
                    match self.roots.search(
                        &mut self.stepper,
                        problem,
                        &mut self.euler,
                        end,
                        is_new,
                    ) {
                        Ok(None) => {}
                        Ok(Some(root)) => {
                            return self.stepper.move_to(root).map(|()| Some(Flag::RootReturn));
                        }
                        Err(error) => return Err(self.stand_at(clear, error, options)),
                    }
                }
                let wants = |stop: f64| !passed || (aim - stop) * direction >= -resolution;
                if let Some(stop) =
                    stop.filter(|&stop| (span.end - stop).abs() <= resolution && wants(stop))
                {
                    return self.stepper.move_to(stop).map(|()| Some(Flag::TstopReturn));
                }
                if passed || (matches!(goal, Goal::StepTowards(_)) && (is_new || clear != end)) {
                    match !passed && is_new && self.roots.is_empty() {
                        true => self.stepper.accept_step()?,
                        false => self.stepper.move_to(end)?,
                    }
                    return Ok(Some(Flag::Success));
                }
                clear = end;
                if Pace::is_due(span.count) && self.review_pace(problem, leg, is_new)? {
                    return Ok(None);
                }
            }
            if self.branches.is_due() {
                if span.count > 0 {
                    self.stepper.move_to(span.end)?;
                    (self.roots).note_switch(&self.stepper, problem, &mut self.euler)?;
                }
                self.request(Restart::AsIs);
                return Ok(None);
            }

            if leg.steps >= options.step_limit() as u64 {
                let text = format!("mxstep (`max_steps`) was used up at t = {}", Number(clear));
                let said = vec![message(flags::IDA_ILL_INPUT, text)];
                let breakdown = self.stepper.breakdown(flags::IDA_TOO_MUCH_WORK, said);
                return self
                    .break_down(problem, *breakdown, leg, clear)
                    .map(|()| None);
            }
            let stop = self.branches.nearer(stop, &self.stepper, aim);
            let halt = match (self.repairs.halt_beyond(span, direction), self.pace_limit) {
                (Some(halt), Some(limit)) if (halt - limit) * direction > 0.0 => Some(limit),
                (halt, limit) => halt.or(limit),
            };
            let nearer =
                |halt: &f64| stop.is_none_or(|stop| (stop - halt) * direction > span.resolution());
            let stop = halt.filter(nearer).or(stop);
            let is_free =
                is_unwatched && stop.is_none() && halt.is_none() && self.branches.are_idle();
            let room = if is_free {
                options.step_limit() as u64 - leg.steps
            } else {
                1
            };
            let attempt = (self.take_steps(problem, (towards, stop), (aim, room), &mut clear))
                .inspect_err(|_| self.abandon())?;
            leg.steps += self.stepper.span().count - span.count;
            (self.leg_steps, is_new) = (leg.steps, true);
            let breakdown = match attempt {
                Err(breakdown) => breakdown,
                Ok(()) => {
                    (self.stage, self.cut_step) = (Stage::Stepping, None);
                    let Err(error) = self.watch.after_step(&mut self.stepper, problem) else {
                        continue;
                    };
                    let mut breakdown = self
                        .stepper
                        .breakdown(error.code().unwrap_or(0), Vec::new());
                    breakdown.fatal = Some(error);
                    breakdown
                }
            };
            return self
                .break_down(problem, *breakdown, leg, clear)
                .map(|()| None);
        }
    }

    /// Takes a step, and up to `room` in all while they concern nobody, moving `clear` along. On a small
    /// problem the questions of `travel` would cost a tenth of the run.
    #[inline(never)]
    fn take_steps(
        &mut self,
        problem: &mut Checked<'_>,
        (towards, stop): (f64, Option<f64>),
        (aim, mut room): (f64, u64),
        clear: &mut f64,
    ) -> Result<Attempt, Error> {
        let (guarded, gap) = (
            problem.options.safeguards(),
            self.guard.comb.least_gap((aim - self.start).abs()),
        );
        let direction = self.direction.unwrap_or(1.0);
        loop {
            let attempt = self.stepper.step(problem, towards, stop)?;
            let span = self.stepper.span();
            room -= 1;
            if room == 0
                || attempt.is_err()
                || (span.end - aim) * direction >= 0.0
                || Pace::is_due(span.count)
                || guarded
                    && (span.size.abs() > gap || self.guard.is_due(&self.stepper, span.end, true))
            {
                return Ok(attempt);
            }
            self.guard.comb.note_step(span.size, span.next);
            (self.stage, self.cut_step, *clear) = (Stage::Stepping, None, span.end);
        }
    }

    /// Leaves the run at `t`, within the last step and fit to go on, and gives `error` back.
    #[cold]
    fn stand_at(&mut self, t: f64, error: Error, options: &Options) -> Error {
        if matches!(self.stage, Stage::Due(_) | Stage::Broken) {
            return error;
        }
        let t = match error.kind() {
            ErrorKind::EventPileUp => self.roots.searched(),
            _ => t,
        };
        let moved = self.stepper.move_to(self.stepper.span().clamp(t));
        if moved
            .and_then(|()| self.stepper.check_finite(options))
            .is_err()
        {
            self.abandon();
        }
        error
    }

    /// Returns to the last good state, and either arranges another try or explains the failure.
    #[cold]
    pub(super) fn break_down(
        &mut self,
        problem: &mut Checked<'_>,
        breakdown: Breakdown,
        leg: Leg,
        clear: f64,
    ) -> Result<(), Error> {
        let (options, code) = (problem.options, breakdown.code);
        if self.stepper.span().count == 0 {
            // The restart is not corrected again, so there is only one second try.
            let tries_again = self.stage == Stage::Launched { corrected: true }
                && code == flags::IDA_ERR_FAIL
                && breakdown.fatal.is_none()
                && options.safeguards()
                && self.stepper.learn_algebraic_rates(options)?;
            // IDA has scaled its copy of y' by the step size, and would do so again.
            self.stepper.return_to_origin();
            self.request(Restart::AsIs);
            if tries_again {
                let trouble = "the first step failed over the derivative of an algebraic variable";
                self.note(self.t(), trouble, "with the rate that the step saw");
                return Ok(());
            }
        } else {
            let span = self.stepper.span();
            let moved = match code == flags::IDA_TOO_MUCH_WORK {
                true => self.stepper.accept_step(),
                false => self.stepper.move_to(span.clamp(clear)),
            };
            // IDA counts a set-up that failed as done, and would go on with the broken matrix.
            if matches!(code, flags::IDA_LSETUP_FAIL | flags::IDA_CONV_FAIL) {
                self.request(Restart::AsIs);
            }
            if moved
                .and_then(|()| self.stepper.check_finite(options))
                .is_err()
            {
                self.abandon();
            }
        }
        if breakdown.fatal.is_none() && self.recover(problem, Hitch::Failure(code), leg)? {
            return Ok(());
        }
        Err(failure::explain(&mut self.stepper, problem, breakdown, leg))
    }
}
