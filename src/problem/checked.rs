//! Calling the user's code and checking what it wrote.

use super::callbacks::{Linearization, System};
use super::options::{Constraint, Options};
use super::refusal::{Callee, Refusal, Setback, Trouble, jacobian_entry};
use super::rewriting::Request;
use super::tolerances::Tolerances;
use crate::autodiff::{Failure, Point};
use crate::error::{Error, ErrorKind};
use crate::finite::first_non_finite;
use crate::jacobian::{Flaw, Jacobian};
use crate::kernels::passes;
use crate::names::{Bytes, Number};

/// Fills an output before a callback runs. No arithmetic makes this NaN, so finding it afterwards
/// shows that the entry was left alone.
const UNWRITTEN: f64 = f64::from_bits(0x7ff8_0000_1da1_da00);

/// A larger root value could overflow in a secant step.
const MAX_ROOT_VALUE: f64 = 1e150;

/// The user's problem. Every call first looks for a deadline or a cancellation.
pub(crate) struct Checked<'p> {
    pub system: &'p mut dyn System,
    pub options: &'p Options,
    /// Those in force, which a run may have changed for itself.
    pub tolerances: &'p Tolerances,
}

impl<'p> Checked<'p> {
    pub fn new(system: &'p mut dyn System, options: &'p Options) -> Self {
        let tolerances = &options.tolerances;
        Self {
            system,
            options,
            tolerances,
        }
    }

    /// Moves each variable that is on the wrong side of its constraint only by the error of
    /// interpolation to the bound, since IDA refuses to restart from there.
    pub fn nudge_inside(&self, y: &mut [f64]) {
        for &(index, constraint) in &self.options.constraints {
            let value = &mut y[index];
            let slack = (10.0 * self.tolerances.atol(index)).max(1e-12);
            if !constraint.allows(*value) && value.abs() <= slack {
                *value = match constraint {
                    Constraint::NonNegative | Constraint::NonPositive => 0.0,
                    Constraint::Positive => f64::MIN_POSITIVE,
                    Constraint::Negative => -f64::MIN_POSITIVE,
                };
            }
        }
    }

    /// Does nothing unless the equations are rewritten.
    pub fn rewrite(&mut self, request: Request<'_>) -> Result<(), Error> {
        self.system.rewrite(self.options, self.tolerances, request)
    }

    /// Makes the model of rewritten equations the branch of this state.
    #[inline]
    pub fn follow(&mut self, at: Point<'_>) -> Result<(), Error> {
        match self.options.rewritten {
            true => self.rewrite(Request::Follow(at)),
            false => Ok(()),
        }
    }

    pub fn reborrow(&mut self) -> Checked<'_> {
        Checked {
            system: self.system,
            options: self.options,
            tolerances: self.tolerances,
        }
    }

    #[inline(always)]
    pub fn residual(
        &mut self,
        t: f64,
        y: &[f64],
        yp: &[f64],
        r: &mut [f64],
    ) -> Result<(), Refusal> {
        self.residual_for(&self.options.params, t, y, yp, r)
    }

    /// The residual with other parameters than the problem's own.
    #[inline(always)]
    pub fn residual_for(
        &mut self,
        p: &[f64],
        t: f64,
        y: &[f64],
        yp: &[f64],
        r: &mut [f64],
    ) -> Result<(), Refusal> {
        self.fill(Callee::RESIDUAL, t, r, |system, r| {
            system.residual(&Point { t, y, yp, p }, r)
        })
    }

    /// Anything wrong here is fatal: the search for a root cannot retry.
    pub fn roots(&mut self, t: f64, y: &[f64], yp: &[f64], g: &mut [f64]) -> Result<(), Error> {
        (self.try_roots(t, y, yp, g)).map_err(|refusal| refusal.into_error(&self.options.names))
    }

    pub fn try_roots(
        &mut self,
        t: f64,
        y: &[f64],
        yp: &[f64],
        g: &mut [f64],
    ) -> Result<(), Refusal> {
        let p = &self.options.params;
        self.fill_roots(t, g, |system, g| system.roots(Point { t, y, yp, p }, g))
    }

    /// The root functions at any values of the user's variables and parameters.
    pub fn roots_at(&mut self, at: Point<'_>, g: &mut [f64]) -> Result<(), Refusal> {
        self.fill_roots(at.t, g, |system, g| system.roots_as_given(at, g))
    }

    #[inline]
    fn fill_roots(
        &mut self,
        t: f64,
        g: &mut [f64],
        call: impl FnOnce(&mut dyn System, &mut [f64]) -> anyhow::Result<()>,
    ) -> Result<(), Refusal> {
        self.fill(Callee::ROOTS, t, g, call)?;
        for value in g {
            *value = value.clamp(-MAX_ROOT_VALUE, MAX_ROOT_VALUE);
        }
        Ok(())
    }

    pub fn quadratures(
        &mut self,
        t: f64,
        y: &[f64],
        yp: &[f64],
        q: &mut [f64],
    ) -> Result<(), Refusal> {
        let p = &self.options.params;
        self.fill(Callee::QUADRATURES, t, q, |system, q| {
            system.quadratures(Point { t, y, yp, p }, q)
        })
    }

    pub fn prec_setup(&mut self, at: &Linearization<'_>) -> Result<(), Refusal> {
        self.fill(Callee::PRECONDITIONER, at.t, &mut [], |system, _| {
            system.prec_setup(at)
        })
    }

    pub fn prec_solve(
        &mut self,
        at: &Linearization<'_>,
        r: &[f64],
        z: &mut [f64],
    ) -> Result<(), Refusal> {
        self.fill(Callee::PRECONDITIONER, at.t, z, |system, z| {
            system.prec_solve(at, r, z)
        })
    }

    pub fn jac_times_setup(&mut self, at: &Linearization<'_>) -> Result<(), Refusal> {
        self.fill(Callee::JAC_TIMES, at.t, &mut [], |system, _| {
            system.jac_times_setup(at)
        })
    }

    pub fn jac_times(
        &mut self,
        at: &Linearization<'_>,
        v: &[f64],
        jv: &mut [f64],
    ) -> Result<(), Refusal> {
        self.fill(Callee::JAC_TIMES, at.t, jv, |system, jv| {
            system.jac_times(at, v, jv)
        })
    }

    /// Runs the user's `jacfn`.
    pub fn jacobian(
        &mut self,
        at: &Linearization<'_>,
        mut jacobian: Jacobian<'_>,
    ) -> Result<(), Refusal> {
        let p = &self.options.params;
        self.fill(Callee::JACOBIAN, at.t, &mut [], |system, _| {
            system.jacobian(at, p, &mut jacobian)
        })?;
        let Some(((row, column), flaw)) = jacobian.flaw() else {
            return Ok(());
        };
        let n = jacobian.dim();
        let (kind, place) = match flaw {
            Flaw::NonFinite(value) => {
                let setback = Setback::non_finite(Callee::JACOBIAN, at.t, row, Some(column), value);
                return Err(Refusal::Retry(setback));
            }
            Flaw::OutOfMemory(refused) => return Err(refused.into()),
            Flaw::OutsideMatrix => (
                ErrorKind::Callback,
                format!(
                    "outside the {n} × {n} matrix; indices run from 0 to {}",
                    n - 1
                ),
            ),
            Flaw::OutsideBand { lower, upper } => (
                ErrorKind::Callback,
                format!("outside `LinSolver::band({lower}, {upper})`; widen the band"),
            ),
            Flaw::TooManyEntries => (
                ErrorKind::LimitExceeded,
                format!(
                    "for which there is no room within the limit of {}; write only the non-zero \
                     entries, or raise `max_matrix_bytes`",
                    Bytes(self.options.limits.matrix_bytes)
                ),
            ),
        };
        let entry = jacobian_entry(row, column, &self.options.names);
        Err(Error::new(kind, format!("the Jacobian wrote {entry}, {place}")).into())
    }

    /// Translates the failure of an evaluation with dual numbers, a tape or a tracer.
    pub fn refusal(&self, failure: Failure, t: f64, n: usize) -> Refusal {
        match failure {
            Failure::User(error) => Refusal::from_user(Callee::RESIDUAL, t, error),
            Failure::OutOfMemory(refused) => refused.into(),
            Failure::TooDense { entries } => {
                let remedy = "use a Krylov solver";
                (self.options)
                    .matrix_too_large("the Jacobian", n, entries, remedy)
                    .into()
            }
        }
    }

    /// Asks for a retry if we computed something non-finite from the user's model.
    #[inline(always)]
    pub fn require_finite(callee: Callee, t: f64, values: &[f64]) -> Result<(), Refusal> {
        match first_non_finite(values) {
            None => Ok(()),
            Some(row) => {
                let setback = Setback::non_finite(callee, t, row, None, values[row]);
                Err(Refusal::Retry(setback))
            }
        }
    }

    #[inline(always)]
    fn fill(
        &mut self,
        callee: Callee,
        t: f64,
        output: &mut [f64],
        call: impl FnOnce(&mut dyn System, &mut [f64]) -> anyhow::Result<()>,
    ) -> Result<(), Refusal> {
        match self.options.team.is_shared() {
            true => self.fill_in_step(callee, t, output, call),
            false => self.fill_here(callee, t, output, call),
        }
    }

    /// All ranks get the worst outcome, and the sum of their shares of a root function or an integrand.
    #[cold]
    #[inline(never)]
    fn fill_in_step(
        &mut self,
        callee: Callee,
        t: f64,
        output: &mut [f64],
        call: impl FnOnce(&mut dyn System, &mut [f64]) -> anyhow::Result<()>,
    ) -> Result<(), Refusal> {
        let team = &self.options.team;
        team.check()?;
        let outcome = self.fill_here(callee, t, output, call);
        if team.is_alone() {
            return outcome;
        }
        self.agree(callee, t, outcome)?;
        if callee == Callee::ROOTS || callee == Callee::QUADRATURES {
            team.combine(output, |a, b| a + b);
        }
        Ok(team.check()?)
    }

    /// Turns the outcome of this rank into the worst of all.
    #[track_caller]
    pub fn agree(
        &self,
        callee: Callee,
        t: f64,
        outcome: Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let team = &self.options.team;
        if let Err(Refusal::Fatal(_)) = outcome {
            team.give_up(None);
            return outcome;
        }
        let retrying = team.retrying_rank(outcome.is_err());
        team.check()?;
        outcome?;
        retrying.map_or(Ok(()), |rank| {
            let trouble = Trouble::Asked(anyhow::anyhow!("rank {rank} wants a smaller step"));
            Err(Refusal::Retry(Setback { callee, t, trouble }))
        })
    }

    #[inline(always)]
    fn fill_here(
        &mut self,
        callee: Callee,
        t: f64,
        output: &mut [f64],
        call: impl FnOnce(&mut dyn System, &mut [f64]) -> anyhow::Result<()>,
    ) -> Result<(), Refusal> {
        self.options.interrupt.check()?;
        passes::fill(self.options.isa, output, UNWRITTEN);
        call(self.system, output).map_err(|error| Refusal::from_user(callee, t, error))?;
        match passes::is_finite(self.options.isa, output) {
            true => Ok(()),
            false => Err(self.unusable(callee, t, output)),
        }
    }

    #[cold]
    fn unusable(&self, callee: Callee, t: f64, output: &[f64]) -> Refusal {
        let unwritten = |value: &f64| value.abs().to_bits() == UNWRITTEN.to_bits();
        let Some(index) = output.iter().position(unwritten) else {
            let non_finite = first_non_finite(output).unwrap_or(0);
            let value = output[non_finite];
            return Refusal::Retry(Setback::non_finite(callee, t, non_finite, None, value));
        };
        let callee = match callee {
            Callee::RESIDUAL if self.options.has_right_side() => Callee::RIGHT_SIDE,
            other => other,
        };
        let message = format!(
            "{} never wrote {} at t = {}; assign each entry in every call (they do not arrive \
             zeroed, so `+=` alone is not enough), and check that {} is the right number of them",
            callee.title,
            callee.entry(index, &self.options.names),
            Number(t),
            output.len()
        );
        Error::new(ErrorKind::Callback, message).into()
    }
}
