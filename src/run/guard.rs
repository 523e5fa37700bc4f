//! Auditing the steps of a run, and keeping the states to which it can go back.

use super::inspector::{Inspector, Offence, Scene, Spot, Strictness};
use super::mark::Mark;
use super::roots::Roots;
use super::stepper::Stepper;
use crate::audit::{Comb, Schedule, Strays};
use crate::error::Error;

/// The point of a step that no period of an input divides evenly.
const GOLDEN: f64 = 0.618_033_988_749_895;
/// After this many steps, their size no longer tells of the launch.
const CALM: u64 = 100;
/// For the interpolant. Honest runs reach 56, and the faults that we know begin at 18,000.
const BETWEEN: Strictness = Strictness {
    screen: 10.0,
    verdict: 100.0,
};
/// The same after an alarm.
const VIGILANT: Strictness = Strictness {
    screen: 5.0,
    verdict: 40.0,
};
/// For the end of a step, which Newton's method should have left within a third.
const AT_END: Strictness = Strictness {
    screen: 1.5,
    verdict: 2.0,
};
/// For a single end of a step, with nothing to confirm it.
const UNCONFIRMED: Strictness = Strictness {
    screen: 5.0,
    verdict: 30.0,
};

/// The error, in tolerances, with which a step may cross a jump of the equations.
const STRADDLE: f64 = 50.0;
/// For the point of such a step at which the error has come to that.
const STRADDLING: Strictness = Strictness {
    screen: 5.0,
    verdict: 0.4 * STRADDLE,
};

/// A step that IDA has accepted, and should not have.
#[derive(Clone, Copy)]
pub(super) struct Alarm {
    pub t: f64,
    pub fault: Fault,
    pub offence: Offence,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    /// Newton's method seemed to converge, on a matrix that was stale or wrong.
    Unconverged,
    /// The ends of the step satisfy the equations, and what lies between does not.
    Skipped,
    /// The equations jump within a step far shorter than the one before, where the error test is lax.
    Straddled,
    /// The error test does not look at the variable.
    Untested,
}

pub(super) type Audited = Result<Option<Alarm>, Error>;

#[derive(Default)]
pub(super) struct Guard {
    pub inspector: Inspector,
    pub schedule: Schedule,
    pub comb: Comb,
    pub strays: Strays,
    /// The last state that the user has seen for good, or acted on. No repair goes back further.
    barrier: Mark,
    /// The run stands at what is to become the barrier.
    at_barrier: bool,
    /// The start of the last step that passed an audit, if that lies beyond the barrier.
    recent: Mark,
    has_recent: bool,
    /// For rewritten equations: an older state than `recent`, from before any collapse of the steps,
    /// and the size of the step that made it so.
    haven: Mark,
    haven_step: Option<f64>,
    /// By their counts since the launch: the last step with a whole audit, the last whose end was
    /// examined, and the last whose end left no doubt.
    audited: u64,
    ended: u64,
    clean: u64,
    /// The rejections by the error test up to the last step that was cut, and the size that it was to
    /// have if only a Krylov method failed.
    rejections: u64,
    too_long: Option<f64>,
}

impl Guard {
    pub fn launch(&mut self) {
        self.schedule.launch();
        self.strays.launch();
        self.inspector.screen.forget_scale();
        (self.audited, self.ended, self.clean) = (0, 0, 0);
        (self.rejections, self.too_long) = (0, None);
    }

    /// Nothing up to the present state may be taken back.
    #[inline]
    pub fn commit(&mut self) {
        self.at_barrier = true;
    }

    /// Call this before the run leaves a state.
    #[inline]
    pub fn depart(&mut self, stepper: &mut Stepper, roots: &Roots) -> Result<(), Error> {
        if self.at_barrier {
            self.barrier.set_here(stepper, roots)?;
            (self.at_barrier, self.has_recent, self.haven_step) = (false, false, None);
        }
        Ok(())
    }

    pub fn barrier(&self) -> &Mark {
        &self.barrier
    }

    /// The last good state or, with `far`, the earliest to which the run may go back.
    pub fn retreat(&mut self, far: bool) -> &Mark {
        self.has_recent &= !far;
        self.haven_step.take_if(|_| far);
        if self.has_recent {
            &self.recent
        } else {
            &self.barrier
        }
    }

    /// A good state from which steps have room to grow before the present trouble.
    pub fn retreat_to_haven(&mut self) -> &Mark {
        self.has_recent = false;
        match self.haven_step {
            Some(_) => &self.haven,
            None => &self.barrier,
        }
    }

    /// Whether `review` has anything to do for a step that is new, or not.
    #[inline]
    pub fn is_due(&self, stepper: &Stepper, end: f64, is_new: bool) -> bool {
        let span = stepper.span();
        (is_new
            && (self.schedule.is_due(span.count, span.size)
                || self.strays.is_due(span.count)
                || Schedule::is_surprise(span.size, stepper.span_before().next)))
            || self.schedule.has_suspect(end, span.size.signum())
    }

    /// Looks at the last step up to `end`, before any root is looked for there.
    #[inline(never)]
    pub fn review(
        &mut self,
        scene: &mut Scene<'_, '_>,
        roots: &Roots,
        end: f64,
        is_new: bool,
    ) -> Audited {
        let (span, before) = (scene.stepper.span(), scene.stepper.span_before());
        let direction = span.size.signum();
        if is_new && Schedule::is_surprise(span.size, before.next) && !self.is_routine(scene) {
            // What the rejected attempt ran into may be over by the end of a later step.
            self.schedule.suspect(before.end + before.next, direction)?;
            // And a matrix that was stale until now has just been renewed.
            if (self.schedule).note_surprise(span.count, span.size / before.next)
                && let Some(alarm) = self.examine_collapse(scene, roots)?
            {
                return Ok(Some(alarm));
            }
        }
        while let Some(t) = self.schedule.take_suspect(end, direction) {
            if (t - self.barrier.state.t) * direction > 0.0
                && let Some(alarm) = self.examine_within(scene, span.clamp(t))?
            {
                return Ok(Some(alarm));
            }
        }
        if !is_new || !self.schedule.is_due(span.count, span.size) {
            return Ok(None);
        }
        let alarm = self.audit(scene, end)?;
        if alarm.is_none()
            && self.clean == span.count
            && (span.start() - self.barrier.state.t) * direction > span.resolution()
            && roots.are_settled()
        {
            let is_calm = span.count > CALM
                && !self.schedule.is_vigilant()
                && !scene.stepper.is_singular()
                && (self.haven_step).is_none_or(|step| span.size.abs() > 0.25 * step);
            if scene.problem.options.rewritten && self.has_recent && is_calm {
                std::mem::swap(&mut self.haven, &mut self.recent);
                self.haven_step = Some(span.size.abs());
            }
            self.recent.set_at_step(scene.stepper, roots)?;
            self.has_recent = true;
        }
        Ok(alarm)
    }

    /// Whether the last step was cut only because a Krylov method failed, at a size where it has before.
    fn is_routine(&mut self, scene: &Scene<'_, '_>) -> bool {
        let (stepper, rejections) = (&scene.stepper, scene.stepper.failures()[1]);
        let announced = stepper.span_before().next.abs();
        let is_mild = std::mem::replace(&mut self.rejections, rejections) == rejections
            && scene.problem.options.linsolver.is_krylov()
            && stepper.span().size.abs() > 0.05 * announced;
        let too_long = std::mem::replace(&mut self.too_long, is_mild.then_some(announced));
        is_mild && too_long.is_some_and(|size| announced >= 0.5 * size)
    }

    /// Looks at both sides of the start of a step that is far shorter than it was to be.
    #[cold]
    fn examine_collapse(&mut self, scene: &mut Scene<'_, '_>, roots: &Roots) -> Audited {
        let (span, before) = (scene.stepper.span(), scene.stepper.span_before());
        if let Some((t, offence)) = self.examine_stale(scene)? {
            let fault = Fault::Unconverged;
            return Ok(Some(Alarm { t, fault, offence }));
        }
        // IDA weighs a correction by the share that the step has of the last two. A model's jumps are located.
        let share = STRADDLE * span.size / before.size;
        if share > 0.5 || !roots.are_settled() || scene.problem.system.provided().model {
            return Ok(None);
        }
        let t = span.start() + share * span.size;
        let Some(offence) = (self.inspector).examine(scene, Spot::Within(t), STRADDLING, false)?
        else {
            return Ok(None);
        };
        let alarm = self.classify(scene, t, offence)?;
        if alarm.is_none_or(|alarm| alarm.fault != Fault::Skipped) {
            return Ok(alarm);
        }
        if (span.start() - self.barrier.state.t) * span.size.signum() > span.resolution() {
            self.recent.set_at_step(scene.stepper, roots)?;
            self.recent
                .state
                .set(before.end, scene.stepper.state_before())?;
            self.has_recent = true;
        }
        let fault = Fault::Straddled;
        Ok(alarm.map(|alarm| Alarm { fault, ..alarm }))
    }

    /// Probes the part of the last step between two times, with gaps of at most `spacing`.
    pub fn probe(
        &mut self,
        scene: &mut Scene<'_, '_>,
        (from, to): (f64, f64),
        spacing: f64,
    ) -> Audited {
        if !self.comb.knows_a_pulse() && !is_blind(scene)? {
            return Ok(None);
        }
        let count = ((to - from).abs() / spacing).floor();
        for k in 0..count as u64 {
            let t = from + (to - from) * (k as f64 + GOLDEN) / (count + 1.0 - GOLDEN / 2.0);
            if self.inspector.fails_screen(scene, t, self.limits())?
                && let Some(alarm) = self.examine_within(scene, t)?
            {
                return Ok(Some(alarm));
            }
        }
        Ok(None)
    }

    /// About how long the equations are missed around `t`, within the last step.
    #[cold]
    pub fn width_at(&mut self, scene: &mut Scene<'_, '_>, t: f64) -> Result<f64, Error> {
        let (span, mut width) = (scene.stepper.span(), 0.0);
        for side in [-1.0, 1.0] {
            let mut reach = 1e-9 * span.size.abs();
            while span.clamp(t + side * reach) == t + side * reach
                && reach < span.size.abs()
                && (self.inspector).fails_screen(scene, t + side * reach, VIGILANT)?
            {
                reach *= 1.5;
            }
            width += reach / 1.5;
        }
        Ok(width)
    }

    /// Audits the last step up to `end`: its own end unless that is done, and a point within.
    pub fn audit(&mut self, scene: &mut Scene<'_, '_>, end: f64) -> Audited {
        if let Some(alarm) = self.audit_end(scene)? {
            return Ok(Some(alarm));
        }
        let span = scene.stepper.span();
        if std::mem::replace(&mut self.audited, span.count) != span.count {
            self.inspector.age();
            let (is_clean, is_wary) = (self.clean == span.count, self.inspector.doubts_differences);
            (self.schedule).note_audit(span.count, (span.end, span.size), is_clean, is_wary);
        }
        let from = span.clamp(self.barrier.state.t);
        match (end - from).abs() > span.resolution() {
            true => self.examine_within(scene, from + GOLDEN * (end - from)),
            false => Ok(None),
        }
    }

    /// Sees whether Newton's method has converged in the last step, unless that is known.
    fn audit_end(&mut self, scene: &mut Scene<'_, '_>) -> Audited {
        let count = scene.stepper.span().count;
        if std::mem::replace(&mut self.ended, count) == count {
            return Ok(None);
        }
        let doubt = self.examine_end(scene)?;
        self.clean = if doubt.is_none() { count } else { 0 };
        self.confirm(scene, doubt)
    }

    /// Audits the state, which is about to become a row. A `firm` one cannot be taken back, so more
    /// of its step is looked at first.
    #[inline]
    pub fn audit_row(&mut self, scene: &mut Scene<'_, '_>, firm: bool) -> Audited {
        let (t, span) = (scene.stepper.t(), scene.stepper.span());
        if firm && self.ended != span.count {
            let found = match t == span.end || self.schedule.has_doubled(span.size) {
                true => self.audit(scene, t)?,
                false => self.audit_end(scene)?,
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        if firm && t == span.end && !scene.problem.options.exclude_algebraic {
            return Ok(None);
        }
        match (self.inspector).examine(scene, Spot::Output(t), self.limits(), false)? {
            Some(offence) => self.judge_row(scene, offence),
            None => Ok(None),
        }
    }

    /// Where the equations switch at the very time of a row, it is right for those before.
    #[cold]
    fn judge_row(&mut self, scene: &mut Scene<'_, '_>, offence: Offence) -> Audited {
        let (t, span) = (scene.stepper.t(), scene.stepper.span());
        let nudge = span.resolution().copysign(span.size);
        let early = Spot::Output(span.clamp(t - nudge));
        if (self.inspector.examine(scene, early, self.limits(), false)?).is_some() {
            return self.classify(scene, t, offence);
        }
        self.schedule.suspect(t + nudge, nudge.signum())?;
        Ok(None)
    }

    /// Audits a time that the user asks for and the run does not stop at.
    pub fn audit_aside(&mut self, scene: &mut Scene<'_, '_>, t: f64) -> Audited {
        let span = scene.stepper.span();
        let nudge = span.resolution().copysign(span.size);
        match self.examine_within(scene, t)? {
            Some(_) if (t - span.start()).abs() > 2.0 * nudge.abs() => {
                self.examine_within(scene, t - nudge)
            }
            _ => Ok(None),
        }
    }

    fn limits(&self) -> Strictness {
        if self.schedule.is_vigilant() {
            VIGILANT
        } else {
            BETWEEN
        }
    }

    fn examine_within(&mut self, scene: &mut Scene<'_, '_>, t: f64) -> Audited {
        match (self.inspector).examine(scene, Spot::Within(t), self.limits(), false)? {
            Some(offence) => self.classify(scene, t, offence),
            None => Ok(None),
        }
    }

    /// Tells why the interpolant is off at `t`.
    #[cold]
    fn classify(&mut self, scene: &mut Scene<'_, '_>, t: f64, offence: Offence) -> Audited {
        let options = scene.problem.options;
        if (options.team).holds_at(offence.variable, |j| scene.stepper.is_untested(j, options)) {
            return Ok(Some(Alarm {
                t,
                fault: Fault::Untested,
                offence,
            }));
        }
        let at_end = self.examine_end(scene)?;
        let fault = match at_end.is_some_and(|at_end| at_end.error > 0.05 * offence.error) {
            true => Fault::Unconverged,
            false => Fault::Skipped,
        };
        Ok(Some(Alarm { t, fault, offence }))
    }

    fn examine_end(&mut self, scene: &mut Scene<'_, '_>) -> Result<Option<Offence>, Error> {
        if scene.stepper.is_step_moved() {
            return Ok(None);
        }
        let t = scene.stepper.span().end;
        let found = self
            .inspector
            .examine_solved(scene, (Spot::End, t), AT_END)?;
        if found.is_some() || self.inspector.has_poor_matrix {
            return Ok(found);
        }
        self.inspector.try_matrix(scene)?;
        match self.inspector.has_poor_matrix {
            true => self.inspector.examine_solved(scene, (Spot::End, t), AT_END),
            false => Ok(None),
        }
    }

    /// A small error at the end of a step is an alarm if the step before has the same.
    fn confirm(&mut self, scene: &mut Scene<'_, '_>, doubt: Option<Offence>) -> Audited {
        let Some(offence) = doubt else {
            return Ok(None);
        };
        let (t, fault, j) = (
            scene.stepper.span().end,
            Fault::Unconverged,
            offence.variable,
        );
        let alarm = Alarm { t, fault, offence };
        if offence.error > self.limits().verdict {
            return Ok(Some(alarm));
        }
        let errors = scene.stepper.errors_and_weights()?.0;
        let moved = scene.problem.options.team.value_at(j, |j| errors[j].abs());
        if moved > 0.5 * offence.correction.abs() {
            return Ok(None);
        }
        let before = self.examine_before(scene, AT_END)?;
        let is_alike =
            |before: Offence| before.variable == j && before.correction * offence.correction > 0.0;
        Ok(before
            .filter(|&(_, before)| is_alike(before))
            .map(|_| alarm))
    }

    /// The end of the step before, with more suspicion if a matrix may have been far too stiff for it.
    fn examine_stale(
        &mut self,
        scene: &mut Scene<'_, '_>,
    ) -> Result<Option<(f64, Offence)>, Error> {
        let (calls, spot) = (
            self.inspector.screen.calls,
            Spot::Before(scene.stepper.span_before().end),
        );
        let found = self.examine_before(scene, UNCONFIRMED)?;
        let was_examined = self.inspector.screen.calls > calls;
        match found.is_none() && was_examined && self.inspector.has_softened(scene, spot)? {
            true => self.examine_before(scene, AT_END),
            false => Ok(found),
        }
    }

    fn examine_before(
        &mut self,
        scene: &mut Scene<'_, '_>,
        limits: Strictness,
    ) -> Result<Option<(f64, Offence)>, Error> {
        let before = scene.stepper.span_before();
        let t = before.end;
        // Up to the barrier, the user may have had other equations.
        if before.count == 0 || (t - self.barrier.state.t) * before.size.signum() <= 0.0 {
            return Ok(None);
        }
        // The interpolant errs by more than Newton's method does.
        let limits = if scene.stepper.left_a_row {
            BETWEEN
        } else {
            limits
        };
        let found = (self.inspector).examine_solved(scene, (Spot::Before, t), limits)?;
        Ok(found.map(|offence| (t, offence)))
    }
}

/// Whether the error test saw nothing at all in the last step.
fn is_blind(scene: &mut Scene<'_, '_>) -> Result<bool, Error> {
    let (errors, weights) = scene.stepper.errors_and_weights()?;
    let is_slight = |(error, weight): (&f64, &f64)| (error * weight).abs() < 1e-3;
    Ok((scene.problem.options.team).all(errors.iter().zip(weights).all(is_slight)))
}
