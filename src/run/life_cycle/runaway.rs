//! Telling a variable that the equations drive across zero from one that errors have put there.

use super::ActiveRun;
use crate::error::{Error, ErrorKind};
use crate::memory;
use crate::names::Number;
use crate::problem::{Absolute, Checked, Refusal, Tolerances};
use crate::team::Place;

/// A variable that keeps this share of its rate at zero is driven by the others.
const DRIVEN: f64 = 0.01;
/// The factor by which a repair lowers `atol`.
const CUT: f64 = 1e-4;

impl ActiveRun {
    /// Follows a new step. Tells whether the run must start afresh.
    pub(super) fn review_signs(&mut self, problem: &mut Checked<'_>) -> Result<bool, Error> {
        let (given, team) = (problem.tolerances, &problem.options.team);
        let (stepper, strays) = (&self.stepper, &mut self.guard.strays);
        let (state, count) = (stepper.state(), stepper.span().count);
        if !strays.look(state.0, count, given, problem.options)? {
            return Ok(false);
        }
        if !problem.options.rewritten
            && let Some(stray) = strays.suspect(state, stepper.state_before(), given, team)
            && self.grows_by_itself(problem, stray)?
        {
            return self.resolve_signs(problem, stray).map(|()| true);
        }
        self.guard.strays.acquit(self.stepper.state().0, given);
        Ok(false)
    }

    /// Whether `stray` would go nowhere, or back, if all doubtful variables were zero.
    #[cold]
    fn grows_by_itself(&mut self, problem: &mut Checked<'_>, stray: Place) -> Result<bool, Error> {
        let (options, given, span) = (problem.options, problem.tolerances, self.stepper.span());
        let ((y, yp), euler) = (self.stepper.state(), &mut self.euler);
        let mut residuals = [(); 3].map(|()| Vec::new());
        euler.state.set(span.end, (y, yp))?;
        // As it is; then without the rate of `stray`; and then without any doubtful variable.
        for (stage, r) in residuals.iter_mut().enumerate() {
            if stage == 1 {
                (options.team).value_at(stray, |j| std::mem::take(&mut euler.state.yp[j]));
            }
            let is_zeroed =
                |&j: &usize| stage == 2 && self.guard.strays.is_doubtful(j, y[j], given);
            for j in (0..y.len()).filter(is_zeroed) {
                (euler.state.y[j], euler.state.yp[j]) = (0.0, 0.0);
            }
            memory::refill_with_zeros(r, y.len())?;
            let at = euler.state.point(&options.params);
            if Refusal::if_fatal(euler.fresh.residual(problem, at, r))?.is_none() {
                return Ok(false);
            }
        }
        // The equations that hold its rate mostly show a drive, which spares a matrix.
        let [whole, halted, zeroed] = &residuals;
        let lacks_drive = |i: usize| {
            let pull = halted[i] - whole[i];
            pull != 0.0 && zeroed[i] / pull < DRIVEN
        };
        let stays = |rates: &[f64]| options.team.holds_at(stray, |j| rates[j] / yp[j] < DRIVEN);
        Ok(options.team.any((0..y.len()).any(lacks_drive))
            && euler.prepare(problem, span.size)?
            && euler.step(problem, span.size)?
            && stays(&euler.state.yp))
    }

    /// Begins again with a lower `atol` for the variables that have crossed, if `stray` had not yet.
    #[cold]
    fn resolve_signs(&mut self, problem: &Checked<'_>, stray: Place) -> Result<(), Error> {
        let (options, given, y) = (problem.options, problem.tolerances, self.stepper.state().0);
        let (strays, barrier) = (&self.guard.strays, &self.guard.barrier().state);
        let name = stray.describe("variable", |j| options.names.entry("y", j));
        let trouble = format!("{name} changed sign below its `atol`, and then grew by itself");
        let was_seen = |j: usize| barrier.t != self.outset && barrier.y[j] * y[j] > 0.0;
        let is_too_late = |j: usize| was_seen(j) || given.atol(j) < 1e-100;
        if options.team.holds_at(stray, is_too_late) {
            let (since, t) = (Number(barrier.t), Number(self.stepper.span().end));
            let message = format!(
                "the values from t = {since} on are in doubt: by t = {t}, {trouble}; lower its `atol`, \
                 or give it one of the `constraints`"
            );
            self.abandon();
            return Err(Error::new(ErrorKind::Unreliable, message).on_rank(stray.rank));
        }
        let atol = |j: usize| {
            given.atol(j)
                * if strays.has_crossed(j, y[j]) {
                    CUT
                } else {
                    1.0
                }
        };
        let atol = Absolute::PerVariable(memory::collected((0..y.len()).map(atol))?);
        self.refine_for(&trouble, Tolerances { atol, ..*given }, options);
        self.guard.strays.forget();
        Ok(())
    }
}
