//! Where the step loop asks the safeguards. Each call tells whether the run must start afresh.

use super::ladder::{Hitch, may_recover};
use super::repair::doubt;
use super::{ActiveRun, Finality};
use crate::audit::Slowness;
use crate::derivatives::Differencing;
use crate::error::{Error, ErrorKind};
use crate::ffi::flags;
use crate::memory;
use crate::names::Number;
use crate::problem::Checked;
use crate::results::Flag;
use crate::run::failure::Leg;
use crate::run::guard::Guard;
use crate::run::inspector::Scene;
use crate::run::roots::Roots;

/// An output may be off by this many tolerances for the rounding of t.
const MAX_DRIFT: f64 = 100.0;

impl ActiveRun {
    #[inline]
    pub(super) fn consult<T>(
        &mut self,
        problem: &mut Checked<'_>,
        question: impl FnOnce(&mut Guard, &mut Scene<'_, '_>, &Roots) -> T,
    ) -> T {
        let (stepper, fresh) = (&mut self.stepper, &mut self.euler.fresh);
        question(
            &mut self.guard,
            &mut Scene {
                stepper,
                problem,
                fresh,
            },
            &self.roots,
        )
    }

    /// Audits the last step between two times, if it is its turn or so long as to hide something.
    #[inline]
    pub(super) fn review_stretch(
        &mut self,
        problem: &mut Checked<'_>,
        (from, end): (f64, f64),
        aim: f64,
        is_new: bool,
    ) -> Result<bool, Error> {
        let span = self.stepper.span();
        if is_new {
            self.guard.comb.note_step(span.size, span.next);
        }
        let spacing = self.guard.comb.spacing((aim - self.start).abs());
        let is_due = self.guard.is_due(&self.stepper, end, is_new);
        if is_due && self.review_step(problem, (end, aim), is_new)? {
            return Ok(true);
        }
        if (end - from).abs() <= spacing || spacing <= span.resolution() {
            return Ok(false);
        }
        let stretch = (span.clamp(from), end);
        match self.consult(problem, |guard, scene, _| {
            guard.probe(scene, stretch, spacing)
        })? {
            Some(alarm) => self.repair(problem, alarm, aim).map(|()| true),
            None => Ok(false),
        }
    }

    #[inline(never)]
    fn review_step(
        &mut self,
        problem: &mut Checked<'_>,
        (end, aim): (f64, f64),
        is_new: bool,
    ) -> Result<bool, Error> {
        if is_new && self.stepper.steps() == 1 && problem.options.linsolver.is_krylov() {
            self.check_equations(problem)?;
        }
        let found = self.consult(problem, |guard, scene, roots| {
            guard.review(scene, roots, end, is_new)
        })?;
        if let Some(alarm) = found {
            return self.repair(problem, alarm, aim).map(|()| true);
        }
        if !is_new {
            return Ok(false);
        }
        if self.review_signs(problem)? {
            return Ok(true);
        }
        let (given, team) = (problem.tolerances, &problem.options.team);
        if self.stepper.steps() == 1 && self.outset == self.start {
            let (n, (y0, yp0)) = (
                self.len() - problem.options.hidden,
                self.stepper.origin().parts(),
            );
            let (options, mut y0) = (problem.options, &y0[..n]);
            let tested;
            // A multiplier at the level of rounding is no seed.
            if options.rewritten {
                let value = |j| if options.excludes(j) { 0.0 } else { y0[j] };
                tested = memory::collected((0..n).map(value))?;
                y0 = &tested;
            }
            let (origin, distance) = ((y0, &yp0[..n]), aim - self.start);
            let rates = self.stepper.state().1;
            if let Some(tolerances) = self
                .magnitude
                .for_start(given, origin, rates, distance, team)?
            {
                self.refine(tolerances, problem.options);
                return Ok(true);
            }
        }
        self.magnitude.observe(self.stepper.state().0, given, team);
        let Some(tolerances) = self.magnitude.after_growth(given) else {
            return Ok(false);
        };
        self.tolerances = Some(tolerances.into());
        self.rewind(false);
        Ok(true)
    }

    /// Ends a run whose equations do not determine it.
    #[cold]
    fn check_equations(&mut self, problem: &mut Checked<'_>) -> Result<(), Error> {
        let options = problem.options;
        // Rewritten equations have been examined already, and a rank has only some of the rows.
        if options.rewritten || options.team.is_shared() {
            return Ok(());
        }
        let found = self.consult(problem, |guard, scene, _| {
            guard.inspector.find_redundancy(scene)
        })?;
        let Some(finding) = found else {
            return Ok(());
        };
        self.rewind(true);
        self.abandon();
        let message = format!(
            "the values from t = {} on are in doubt: the equations have more than one solution",
            Number(self.t())
        );
        Err(Error::new(ErrorKind::Unreliable, message).with_findings(vec![finding]))
    }

    /// Audits the state, which the user is about to get.
    #[inline]
    pub(super) fn review_row(
        &mut self,
        problem: &mut Checked<'_>,
        flag: Flag,
        finality: Finality,
        aim: f64,
    ) -> Result<bool, Error> {
        let (t, is_end) = (
            self.t(),
            flag != Flag::Success || finality == Finality::Last,
        );
        let found = self.consult(problem, |guard, scene, _| match is_end {
            true => guard
                .audit(scene, t)?
                .map_or_else(|| guard.audit_row(scene, false), |alarm| Ok(Some(alarm))),
            false => guard.audit_row(scene, finality == Finality::Firm),
        })?;
        if let Some(alarm) = found {
            return self.repair(problem, alarm, aim).map(|()| true);
        }
        if finality == Finality::Last && self.guard.barrier().state.t == self.outset {
            self.magnitude.observe(
                self.stepper.state().0,
                problem.tolerances,
                &problem.options.team,
            );
            if let Some(tolerances) = self.magnitude.for_whole_run(problem.tolerances) {
                self.refine(tolerances, problem.options);
                return Ok(true);
            }
        }
        if (t - self.start).abs() < 1e-3 * t.abs() {
            self.check_drift(problem)?;
        }
        if is_end || finality == Finality::Firm {
            self.guard.commit();
        }
        if flag == Flag::TstopReturn {
            self.suspect_next_moment()?;
        }
        Ok(false)
    }

    /// Has the equations looked at just after the present time, where they may well have been switched.
    fn suspect_next_moment(&mut self) -> Result<(), Error> {
        let (span, direction) = (self.stepper.span(), self.direction.unwrap_or(1.0));
        let t = self.t() + 10.0 * span.resolution() * direction;
        Ok(self.guard.schedule.suspect(t, direction)?)
    }

    /// Audits a time within the last step that the run does not stop at.
    pub(super) fn review_aside(&mut self, problem: &mut Checked<'_>, t: f64) -> Result<(), Error> {
        let Some(alarm) = self.consult(problem, |guard, scene, _| guard.audit_aside(scene, t))?
        else {
            return Ok(());
        };
        let span = self.stepper.span();
        self.guard.schedule.suspect(t, span.size.signum())?;
        let why = "a repair would contradict values that you already have";
        Err(doubt(span.start(), alarm, problem.options, why))
    }

    /// Far from zero, the times that IDA reports are not quite those that its steps have covered.
    #[cold]
    fn check_drift(&self, problem: &Checked<'_>) -> Result<(), Error> {
        let ((y, yp), step) = (self.stepper.state(), self.stepper.span().size);
        let (t, drift) = (self.t(), self.stepper.drift().abs());
        let allowed =
            |j: usize| (problem.tolerances).allowed(j, y[j].abs() + 20.0 * (step * yp[j]).abs());
        let is_off = |&j: &usize| drift * yp[j].abs() > MAX_DRIFT * allowed(j);
        let Some(j) = (0..y.len())
            .filter(|&j| !self.stepper.is_untested(j, problem.options))
            .find(is_off)
        else {
            return Ok(());
        };
        let message = format!(
            "the values from t = {} on are in doubt: t is so large that its rounding has put the steps \
             {} off, which moves {} by more than {MAX_DRIFT} tolerances; count time from the start of \
             the run, or loosen `rtol`",
            self.start,
            Number(drift),
            problem.options.names.entry("y", j),
        );
        Err(Error::new(ErrorKind::Unreliable, message).at(t))
    }

    /// Judges the last steps, which are searched for roots.
    #[cold]
    pub(super) fn review_pace(
        &mut self,
        problem: &mut Checked<'_>,
        leg: Leg,
        is_new: bool,
    ) -> Result<bool, Error> {
        let (t, options) = (self.stepper.span().end, problem.options);
        let least = match options.max_steps {
            None => (leg.target - t).abs() / (100.0 * options.step_limit() as f64),
            Some(_) => 0.0,
        };
        let (failures, order) = (self.stepper.failures(), self.stepper.probe().last_order());
        if self.pace.suspects_a_trap(failures, order)
            && may_recover(Hitch::Slow(Slowness::ErrorCrawl), options)
            && self.escape_trap(problem)?
        {
            return Ok(true);
        }
        let slowness = self.pace.judge(t, failures, least);
        // Differences that make Newton's method fail can also make it idle, and the audit's would agree.
        let struggles = self.pace.newton_struggles && !options.linsolver.is_krylov();
        self.guard.inspector.doubts_differences = struggles && !problem.system.provided().model;
        if self.guard.inspector.doubts_differences {
            self.euler.fresh.differencing = Differencing::Careful;
        }
        let Some(slowness) = slowness else {
            return Ok(false);
        };
        match is_new {
            true => self.stepper.accept_step()?,
            false => self.stepper.move_to(t)?,
        }
        let Slowness::Hopeless { steps, advance } = slowness else {
            return self.recover(problem, Hitch::Slow(slowness), leg);
        };
        let message = format!(
            "time has stalled at t = {} with a step of {}: the last {steps} steps advanced it by {}",
            Number(t),
            Number(self.stepper.span().next),
            Number(advance)
        );
        let mut breakdown = self.stepper.breakdown(flags::IDA_TOO_MUCH_WORK, Vec::new());
        breakdown.fatal =
            Some(Error::new(ErrorKind::TooMuchWork, message).with_code(flags::IDA_TOO_MUCH_WORK));
        self.break_down(problem, *breakdown, leg, t).map(|()| true)
    }
}
