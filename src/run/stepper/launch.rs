//! Starting IDA afresh, with or without a correction of the state.

use super::extras::Favour;
use super::{Attempt, Breakdown, Stepper};
use crate::error::Error;
use crate::events::Span;
use crate::ffi::flags;
use crate::problem::{Checked, InitCond, Options};
use crate::results::Recovery;
use crate::start::{Ruling, StartGoal};

impl Stepper {
    /// Keeps the counters, which the next `launch` would lose.
    pub fn count_restart(&mut self) {
        self.earlier = self.integrator.stats().after(&self.earlier);
        self.earlier.restarts += 1;
    }

    /// Starts IDA afresh from the state, after a correction that looks as far as the given time.
    pub fn launch(
        &mut self,
        problem: &mut Checked<'_>,
        correction: Option<(InitCond, f64)>,
    ) -> Result<Attempt, Error> {
        self.reinitialise(problem)?;
        let (n, retests) = (self.len(), !self.work.amendments.tested.is_empty());
        if retests {
            self.integrator
                .set_marks(&problem.options.differential_marks(n)?)?;
        }
        if let Some((mode, horizon)) = correction {
            self.work.correcting_start = true;
            let attempt = self.call(problem, |ida, adapter| {
                ida.correct_start(adapter, mode, horizon)
            });
            self.work.correcting_start = false;
            let mut attempt = attempt?;
            let replaced = self.review_start(problem, (mode, horizon), &mut attempt);
            if let Err(breakdown) = attempt {
                self.return_to_origin();
                return Ok(Err(breakdown));
            }
            if replaced || self.work.forward.is_some() || !self.integrals.is_empty() {
                // IDAS sets these up only at a start, and would keep what it saw of the guess.
                self.earlier = self.integrator.stats().after(&self.earlier);
                self.reinitialise(problem)?;
            }
            self.origin.set(self.t, self.integrator.state())?;
        }
        if retests {
            self.integrator
                .set_marks(&self.work.amendments.marks(n, problem.options)?)?;
        }
        if let Some(forward) = &mut self.work.forward {
            forward.make_consistent(problem, self.origin.point(&problem.options.params))?;
            let (values, rates) = (&forward.values, &forward.rates);
            (self.integrator).restart_sensitivities(
                values,
                rates,
                &forward.scales.of_tolerances,
            )?;
        }
        self.check_finite(problem.options).map(Ok)
    }

    /// Checks IDA's correction, and takes over if need be. Tells whether the state is now ours.
    fn review_start(
        &mut self,
        problem: &mut Checked<'_>,
        (mode, horizon): (InitCond, f64),
        attempt: &mut Attempt,
    ) -> bool {
        let is_final =
            |failure: &Breakdown| failure.fatal.is_some() || failure.code == flags::IDA_ILL_INPUT;
        if !problem.options.safeguards() || attempt.as_ref().is_err_and(|failure| is_final(failure))
        {
            return false;
        }
        let (t, direction) = (self.t, (horizon - self.t).signum());
        let (blur, state) = (self.blur, self.integrator.state_mut());
        let goal = StartGoal {
            t,
            mode,
            direction,
            blur,
        };
        match (self.starter).review(problem, goal, self.origin.parts(), state, attempt.is_err()) {
            Ok(Ruling::Upheld) => {}
            Ok(Ruling::Replaced(trouble, remedy)) => {
                Recovery::note(&mut self.recoveries, t, trouble, remedy);
                *attempt = Ok(());
                return true;
            }
            Ok(Ruling::Refused(error)) | Err(error) => {
                self.work.fatal = Some(error);
                *attempt = Err(self.breakdown(0, Vec::new()));
            }
        }
        false
    }

    /// Starts IDA afresh from the state as it is. Only `launch` makes it ready to step.
    pub fn reinitialise(&mut self, problem: &Checked<'_>) -> Result<(), Error> {
        self.origin.set(self.t, self.integrator.state())?;
        if self.span.count > 0 {
            self.blur = self.span.size.abs();
        }
        self.span = Span {
            end: self.t,
            ..Span::default()
        };
        self.favour = Favour::default();
        match self.work.amendments.order {
            Some(order) => self.integrator.restart_with_order(self.t, order)?,
            None => self.integrator.restart(self.t)?,
        }
        if let Some(changes) = problem.options.step_changes() {
            (self.integrator).set_step_changes(Some(changes).filter(|_| !self.doubles_steps))?;
        }
        self.integrator.restart_quadratures(&self.integrals)?;
        self.apply_tolerances(problem)
    }

    pub fn return_to_origin(&mut self) {
        let (y, yp) = self.integrator.state_mut();
        y.copy_from_slice(&self.origin.y);
        yp.copy_from_slice(&self.origin.yp);
    }

    /// Passes on the tolerances that IDA does not read through a callback.
    pub fn apply_tolerances(&mut self, problem: &Checked<'_>) -> Result<(), Error> {
        let tolerances = problem.tolerances;
        self.work.atol_is_normal = tolerances.atols().iter().all(|atol| atol.is_normal());
        // A weight is at most 1 / (rtol·|y|), unless that overflows.
        let are_attainable = tolerances.rtol >= 2.0 * f64::EPSILON && self.work.atol_is_normal;
        self.integrator.vouch_for_tolerances(are_attainable);
        if self.integrals.is_empty() {
            return Ok(());
        }
        let atol = (problem.options.quadrature_atol)
            .unwrap_or_else(|| tolerances.smallest_atol(&problem.options.team));
        (self.integrator).set_quadrature_tolerances(tolerances.rtol, atol)
    }

    /// The signed size of the first step after a launch; with 0, IDA chooses.
    pub fn set_first_step(&mut self, size: f64) -> Result<(), Error> {
        self.integrator.set_first_step(size)
    }

    /// Gives the algebraic variables at the origin the rates that a failed first step saw, if those
    /// explain its failure. No equation holds them, so a correction keeps their guess. Where such a
    /// variable leaves zero, its error then falls only in proportion to the step.
    pub fn learn_algebraic_rates(&mut self, options: &Options) -> Result<bool, Error> {
        let step = self.span.next;
        let (errors, weights) = self.integrator.errors_and_weights()?;
        let excess = |index: usize| (errors[index] * weights[index]).abs();
        let worst = (0..errors.len()).max_by(|&a, &b| excess(a).total_cmp(&excess(b)));
        let team = &options.team;
        let Some((worst, excess)) = team.worst(worst.map(|worst| (worst, excess(worst)))) else {
            return Ok(false);
        };
        let rate = |index: usize| self.origin.yp[index] + errors[index] / step;
        // A jump looks like a rate too, but one that needs a step below the rounding of t.
        let to_blame = !options.exclude_algebraic
            && team.holds_at(worst, |worst| options.algebraic.contains(&worst))
            && excess > 1.0
            && step.abs() / excess > 8.0 * f64::EPSILON * self.origin.t.abs()
            && team.all((options.algebraic.iter()).all(|&index| rate(index).is_finite()));
        for &index in options.algebraic.iter().filter(|_| to_blame) {
            self.origin.yp[index] += errors[index] / step;
        }
        Ok(to_blame)
    }
}
