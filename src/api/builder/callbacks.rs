//! The setters that take a closure.

use super::Builder;
use crate::error::invalid;
use crate::jacobian::Jacobian;
use crate::problem::{Action, Event, Events, Linearization, Message, Outcome, Progress};

/// # Callbacks
///
/// Each may return an [`anyhow::Result`]; see [`Outcome`]. Each output must be assigned in full.
impl<'a, D> Builder<'a, D> {
    /// The Jacobian `|t, y, yp, res, cj, jac|`, with `jac[[i, j]]` = ∂r\[i\]/∂y\[j\] +
    /// cj·∂r\[i\]/∂yp\[j\]. It serves every direct solver. Without it, the Jacobian is exact for a
    /// [`Model`](crate::Model) and comes from differences otherwise.
    pub fn jacfn<R: Outcome>(
        self,
        mut jacfn: impl FnMut(f64, &[f64], &[f64], &[f64], f64, &mut Jacobian<'_>) -> R + Send + 'a,
    ) -> Self {
        self.jacfn_with(move |_, t, y, yp, res, cj, jac| jacfn(t, y, yp, res, cj, jac))
    }

    /// Like [`jacfn`](Self::jacfn), with the user data first.
    pub fn jacfn_with<R: Outcome>(
        mut self,
        mut jacfn: impl FnMut(&mut D, f64, &[f64], &[f64], &[f64], f64, &mut Jacobian<'_>) -> R
        + Send
        + 'a,
    ) -> Self {
        self.callbacks.jacobian = Some(Box::new(move |data, at, _, jac| {
            jacfn(data, at.t, at.y, at.yp, at.res, at.cj, jac).into_result()
        }));
        self
    }

    /// Like [`jacfn`](Self::jacfn), with the [`params`](Self::params): `|t, y, yp, p, res, cj, jac|`.
    pub fn jacfn_parametric<R: Outcome>(
        mut self,
        mut jacfn: impl FnMut(f64, &[f64], &[f64], &[f64], &[f64], f64, &mut Jacobian<'_>) -> R
        + Send
        + 'a,
    ) -> Self {
        self.callbacks.jacobian = Some(Box::new(move |_, at, p, jac| {
            jacfn(at.t, at.y, at.yp, p, at.res, at.cj, jac).into_result()
        }));
        self
    }

    /// `count` root functions `|t, y, yp, g|`. The solver pauses wherever one changes sign.
    ///
    /// A zero at the start is not reported. Two crossings within one internal step both are, and so
    /// is a [jump](crate::Crossing::jumped) across zero in a restart. Values must be finite.
    pub fn rootfn<R: Outcome>(
        self,
        count: usize,
        mut rootfn: impl FnMut(f64, &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Self {
        self.rootfn_with(count, move |_, t, y, yp, g| rootfn(t, y, yp, g))
    }

    /// Like [`rootfn`](Self::rootfn), with the user data first.
    pub fn rootfn_with<R: Outcome>(
        self,
        count: usize,
        mut rootfn: impl FnMut(&mut D, f64, &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Self {
        self.roots(count, false, move |data, t, y, yp, _, g| {
            rootfn(data, t, y, yp, g)
        })
    }

    /// Like [`rootfn`](Self::rootfn), with the [`params`](Self::params): `|t, y, yp, p, g|`.
    pub fn rootfn_parametric<R: Outcome>(
        self,
        count: usize,
        mut rootfn: impl FnMut(f64, &[f64], &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Self {
        self.roots(count, false, move |_, t, y, yp, p, g| {
            rootfn(t, y, yp, p, g)
        })
    }

    /// Takes the root functions, and what happens at them, from the user data's [`Events`].
    ///
    /// At a root, any [`onroot`](Self::onroot) runs first, and then the reset. In stepping, a root's
    /// step holds the state before the reset, and the run goes on from the state after it.
    pub fn model_events(self) -> Self
    where
        D: Events,
    {
        let count = self.data().root_count();
        if count == 0 {
            return self;
        }
        let mut builder = self.roots(count, true, |data, t, y, _, p, g| data.roots(t, y, p, g));
        builder.callbacks.as_events = Some(|data| data);
        builder
    }

    fn roots<R: Outcome>(
        mut self,
        count: usize,
        from_events: bool,
        mut roots: impl FnMut(&mut D, f64, &[f64], &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Self {
        if self.callbacks.roots.is_some() && self.callbacks.as_events.is_some() != from_events {
            self.error.get_or_insert(invalid!(
                "both `rootfn` and `model_events` are set; put every root function in `Events::roots`"
            ));
        }
        self.options.roots = count;
        self.callbacks.roots = Some(Box::new(move |data, at, g| {
            roots(data, at.t, at.y, at.yp, at.p, g).into_result()
        }));
        self
    }

    /// What `solve` does at a root. Without a handler it stops there.
    pub fn onroot<R: Outcome<Action>>(
        mut self,
        mut handler: impl FnMut(&mut Event<'_, D>) -> R + Send + 'a,
    ) -> Self {
        self.callbacks.onroot = Some(Box::new(move |event| handler(event).into_result()));
        self
    }

    /// What `solve` does at a stop time. Without a handler it stops there.
    pub fn ontstop<R: Outcome<Action>>(
        mut self,
        mut handler: impl FnMut(&mut Event<'_, D>) -> R + Send + 'a,
    ) -> Self {
        self.callbacks.ontstop = Some(Box::new(move |event| handler(event).into_result()));
        self
    }

    /// Prepares the preconditioner of [`prec_solvefn`](Self::prec_solvefn): `|data, at|`. IDA calls
    /// it when it would otherwise compute a new Jacobian.
    pub fn prec_setupfn<R: Outcome>(
        mut self,
        mut setup: impl FnMut(&mut D, &Linearization<'_>) -> R + Send + 'a,
    ) -> Self {
        self.callbacks.prec_setup = Some(Box::new(move |data, at| setup(data, at).into_result()));
        self
    }

    /// A Krylov solver's preconditioner `|data, at, rvec, z|`, which solves P·z = rvec for some P
    /// close to the Jacobian. It is applied on the left, as IDA's convergence test assumes.
    ///
    /// ```
    /// # use sundials_ida::{Ida, LinSolver};
    /// let rates = [1.0, 100.0];
    /// let mut solver = Ida::builder(|_t, y, yp, r| (0..2).for_each(|i| r[i] = yp[i] + rates[i] * y[i]))
    ///     .linsolver(LinSolver::spgmr())
    ///     .prec_solvefn(|_, at, rvec, z| (0..2).for_each(|i| z[i] = rvec[i] / (at.cj + rates[i])))
    ///     .build()?;
    /// let solution = solver.solve([0.0, 0.1], [1.0, 1.0], [-1.0, -100.0])?;
    /// assert!(solution.stats.prec_solves > 0);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn prec_solvefn<R: Outcome>(
        mut self,
        mut solve: impl FnMut(&mut D, &Linearization<'_>, &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Self {
        self.callbacks.prec_solve = Some(Box::new(move |data, at, rvec, z| {
            solve(data, at, rvec, z).into_result()
        }));
        self
    }

    /// Prepares the products of [`jac_times_vecfn`](Self::jac_times_vecfn), before each linear
    /// solve: `|data, at|`.
    pub fn jac_times_setupfn<R: Outcome>(
        mut self,
        mut setup: impl FnMut(&mut D, &Linearization<'_>) -> R + Send + 'a,
    ) -> Self {
        self.callbacks.jac_times_setup =
            Some(Box::new(move |data, at| setup(data, at).into_result()));
        self
    }

    /// A Krylov solver's product of the Jacobian with a vector: `|data, at, v, jv|`. Without it, the
    /// product is exact for a [`Model`](crate::Model) and comes from a difference otherwise.
    pub fn jac_times_vecfn<R: Outcome>(
        mut self,
        mut product: impl FnMut(&mut D, &Linearization<'_>, &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Self {
        self.callbacks.jac_times = Some(Box::new(move |data, at, v, jv| {
            product(data, at, v, jv).into_result()
        }));
        self
    }

    /// `count` integrands `|t, y, yp, q|`, integrated from the start of the run into
    /// [`Solution::quadratures`](crate::Solution::quadratures). They take part in the error test,
    /// but not in Newton's method, so they cost less than extra variables.
    pub fn quadratures<R: Outcome>(
        self,
        count: usize,
        mut integrands: impl FnMut(f64, &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Self {
        self.quadratures_with(count, move |_, t, y, yp, q| integrands(t, y, yp, q))
    }

    /// Like [`quadratures`](Self::quadratures), with the user data first.
    pub fn quadratures_with<R: Outcome>(
        mut self,
        count: usize,
        mut integrands: impl FnMut(&mut D, f64, &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Self {
        self.options.quadratures = count;
        self.callbacks.quadratures = Some(Box::new(move |data, at, q| {
            integrands(data, at.t, at.y, at.yp, q).into_result()
        }));
        self
    }

    /// Like [`quadratures`](Self::quadratures), with the [`params`](Self::params): `|t, y, yp, p, q|`.
    pub fn quadratures_parametric<R: Outcome>(
        mut self,
        count: usize,
        mut integrands: impl FnMut(f64, &[f64], &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Self {
        self.options.quadratures = count;
        self.callbacks.quadratures = Some(Box::new(move |_, at, q| {
            integrands(at.t, at.y, at.yp, at.p, q).into_result()
        }));
        self
    }

    /// Is told of every internal step. An error from it ends the run.
    pub fn progress<R: Outcome>(
        mut self,
        mut report: impl FnMut(&Progress) -> R + Send + 'a,
    ) -> Self {
        self.callbacks.progress = Some(Box::new(move |progress| report(progress).into_result()));
        self
    }

    /// Receives the errors and warnings that SUNDIALS would print, each time IDA returns. A failure
    /// comes back as an [`Error`](crate::Error) with or without it.
    pub fn err_handler<R: Outcome>(
        mut self,
        mut handler: impl FnMut(&Message) -> R + Send + 'a,
    ) -> Self {
        self.callbacks.messages = Some(Box::new(move |message| handler(message).into_result()));
        self
    }
}
