//! The adjoint equations of F(t, y, y', p) = 0, for an objective with the integrand g:
//!
//! ```text
//! μ' = λᵀ·∂F/∂y − ∂g/∂y        μ = λᵀ·∂F/∂y'        dG/dp = ∫ (∂g/∂p − λᵀ·∂F/∂p) dt
//! ```
//!
//! μ is dG/dy. Keeping it beside λ allows ∂F/∂y' to vary with the state, as a mass matrix does. For
//! an algebraic variable μ is 0, and the first equation fixes λ instead. Unknown 2j is μ\[j\] and
//! unknown 2j + 1 is λ\[j\], which keeps a banded system banded.

use anyhow::{Context, Result};

use super::stretch::Stretch;
use crate::autodiff::{
    Differentiable, DifferentiableObjective, Failure, ObjectiveTerm, Point, Tape, Weights,
};
use crate::derivatives::SparseJacobian;
use crate::jacobian::Jacobian;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Callbacks, Options, OwnFailure};

/// The model and the objective, linearised at one point of the forward run.
pub(super) struct Linearised {
    /// The time of that point, if it came from the dense output.
    cached: Option<f64>,
    pub y: Vec<f64>,
    pub yp: Vec<f64>,
    tape: Tape,
    /// The objective's term, and its derivatives.
    pub g: f64,
    pub g_y: Vec<f64>,
    pub g_p: Vec<f64>,
    /// A combination of the equations, and its derivatives after `pull_back`.
    pub lambda: Vec<f64>,
    pub f_y: Vec<f64>,
    pub f_yp: Vec<f64>,
    pub f_p: Vec<f64>,
    pub algebraic: Vec<bool>,
    /// What each parameter's integrand is multiplied by, so that one tolerance suits them all.
    pub param_scales: Vec<f64>,
    matrix: Option<SparseJacobian>,
    /// All zeros and all ones, to pick ∂F/∂y or ∂F/∂y'.
    selectors: [Vec<f64>; 2],
}

impl Linearised {
    pub fn new(n: usize, params: usize) -> Result<Self, OutOfMemory> {
        let zeros = |len| memory::filled(0.0, len);
        Ok(Self {
            cached: None,
            y: zeros(n)?,
            yp: zeros(n)?,
            tape: Tape::default(),
            g: 0.0,
            g_y: zeros(n)?,
            g_p: zeros(params)?,
            lambda: zeros(n)?,
            f_y: zeros(n)?,
            f_yp: zeros(n)?,
            f_p: zeros(params)?,
            algebraic: memory::filled(false, n)?,
            param_scales: zeros(params)?,
            matrix: None,
            selectors: [zeros(n)?, memory::filled(1.0, n)?],
        })
    }

    pub fn point<'p>(&'p self, t: f64, p: &'p [f64]) -> Point<'p> {
        let (y, yp) = (&self.y[..], &self.yp[..]);
        Point { t, y, yp, p }
    }

    /// Evaluates a term of the objective at `y`.
    pub fn differentiate_term(
        &mut self,
        objective: &dyn DifferentiableObjective,
        term: ObjectiveTerm,
        t: f64,
        p: &[f64],
    ) -> Result<(), Failure> {
        self.cached = None;
        self.g =
            (self.tape).objective(objective, term, t, &self.y, p, &mut self.g_y, &mut self.g_p)?;
        Ok(())
    }

    pub fn load<'v>(
        &mut self,
        y: impl IntoIterator<Item = &'v f64>,
        yp: impl IntoIterator<Item = &'v f64>,
    ) {
        self.cached = None;
        self.y.iter_mut().zip(y).for_each(|(to, from)| *to = *from);
        self.yp
            .iter_mut()
            .zip(yp)
            .for_each(|(to, from)| *to = *from);
    }

    /// Linearises the model at `y` and `yp`.
    pub fn record(&mut self, model: &dyn Differentiable, t: f64, p: &[f64]) -> Result<(), Failure> {
        self.cached = None;
        let (y, yp) = (&self.y[..], &self.yp[..]);
        self.tape.record(model, Point { t, y, yp, p })
    }

    pub fn pull_back(&mut self) {
        (self.tape).pull_back(&self.lambda, &mut self.f_y, &mut self.f_yp, &mut self.f_p);
    }

    /// The rows of the two equations of variable `j`, placed so that the diagonal is not empty.
    fn rows(&self, j: usize) -> (usize, usize) {
        let swap = usize::from(self.algebraic[j]);
        (2 * j + swap, 2 * j + 1 - swap)
    }
}

/// The adjoint equations over one stretch, as a problem for the solver.
pub(super) struct AdjointEquations<'e> {
    pub model: &'e dyn Differentiable,
    pub objective: &'e dyn DifferentiableObjective,
    pub options: &'e Options,
    pub stretch: &'e Stretch,
    /// The time from which the solver counts. Far from 0, its first steps would be lost in rounding.
    pub origin: f64,
    /// Where the solver is to stop. Just beyond, the integrand may jump.
    pub end: f64,
    pub at: &'e mut Linearised,
}

impl<'e> AdjointEquations<'e> {
    pub fn into_callbacks(self) -> Callbacks<'e, Self> {
        let mut callbacks = Callbacks::new(
            self,
            Box::new(|me: &mut Self, at, r| me.residual(at.t, at.y, at.yp, r)),
        );
        callbacks.jacobian = Some(Box::new(|me, at, _, jac| me.jacobian(at.t, at.cj, jac)));
        callbacks.quadratures = Some(Box::new(|me, at, q| me.integrands(at.t, at.y, q)));
        callbacks
    }

    /// The time of the forward run that goes with the solver's own.
    fn time(&self, t: f64) -> f64 {
        let (low, high) = (self.origin.min(self.end), self.origin.max(self.end));
        self.stretch.inside((self.origin + t).clamp(low, high))
    }

    /// Moves to time `t`. Newton's method asks for each time more than once.
    pub fn linearise(&mut self, t: f64) -> Result<()> {
        let t = self.time(t);
        if self.at.cached == Some(t) {
            return Ok(());
        }
        let (at, p) = (&mut *self.at, &self.options.params);
        (self.stretch.dense)
            .evaluate(t, &mut at.y, &mut at.yp)
            .context("the forward run has no dense output here")?;
        at.differentiate_term(self.objective, ObjectiveTerm::Integrand, t, p)
            .and_then(|()| at.record(self.model, t, p))
            .map_err(|failure| self.error(failure))?;
        self.at.cached = Some(t);
        Ok(())
    }

    fn pull_back(&mut self, t: f64, unknowns: &[f64]) -> Result<()> {
        self.linearise(t)?;
        for (lambda, [_, value]) in self.at.lambda.iter_mut().zip(unknowns.as_chunks().0) {
            *lambda = *value;
        }
        self.at.pull_back();
        Ok(())
    }

    fn residual(&mut self, t: f64, v: &[f64], vp: &[f64], r: &mut [f64]) -> Result<()> {
        self.pull_back(t, v)?;
        let at = &*self.at;
        for j in 0..at.y.len() {
            let (balance, definition) = at.rows(j);
            let rate = if at.algebraic[j] { 0.0 } else { vp[2 * j] };
            r[balance] = rate - at.f_y[j] + at.g_y[j];
            r[definition] = v[2 * j] - at.f_yp[j];
        }
        Ok(())
    }

    /// Those of G, and of its change with each parameter over that one's scale.
    fn integrands(&mut self, t: f64, v: &[f64], q: &mut [f64]) -> Result<()> {
        self.pull_back(t, v)?;
        let at = &*self.at;
        q[0] = at.g;
        for (k, q) in q[1..].iter_mut().enumerate() {
            *q = (at.g_p[k] - at.f_p[k]) * at.param_scales[k];
        }
        Ok(())
    }

    fn jacobian(&mut self, t: f64, cj: f64, jac: &mut Jacobian<'_>) -> Result<()> {
        self.linearise(t)?;
        self.write_jacobian(self.time(t), cj, jac)
            .map_err(|failure| self.error(failure))
    }

    fn write_jacobian(&mut self, t: f64, cj: f64, jac: &mut Jacobian<'_>) -> Result<(), Failure> {
        let known = self.at.matrix.take();
        let at = &*self.at;
        let point = at.point(t, &self.options.params);
        let mut matrix = match known {
            Some(matrix) => matrix,
            None => {
                SparseJacobian::traced(self.model, point, self.options.limits.matrix_entries())?
            }
        };
        for j in 0..at.y.len() {
            let (balance, definition) = at.rows(j);
            jac[[definition, 2 * j]] = 1.0;
            if !at.algebraic[j] {
                jac[[balance, 2 * j]] = cj;
            }
        }
        let [zeros, ones] = &at.selectors;
        let part = Weights::PerColumn { y: ones, yp: zeros };
        for ((i, j), value) in matrix.exact(self.model, point, part)?.entries() {
            jac[[at.rows(j).0, 2 * i + 1]] = -value;
        }
        let part = Weights::PerColumn { y: zeros, yp: ones };
        for ((i, j), value) in matrix.exact(self.model, point, part)?.entries() {
            // Most of this part is zero for good, and would only add to the factorisation.
            if value != 0.0 {
                jac[[at.rows(j).1, 2 * i + 1]] = -value;
            }
        }
        self.at.matrix = Some(matrix);
        Ok(())
    }

    fn error(&self, failure: Failure) -> anyhow::Error {
        let error = match failure {
            Failure::User(error) => return error,
            Failure::OutOfMemory(refused) => refused.into(),
            Failure::TooDense { entries } => {
                let (n, remedy) = (self.at.y.len(), "use forward sensitivities");
                (self.options).matrix_too_large("the Jacobian", n, entries, remedy)
            }
        };
        OwnFailure(error).into()
    }
}
