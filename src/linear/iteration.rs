//! Our part in the linear algebra of IDA's Newton iteration.

use super::factoring::{factor, pattern_lu};
use super::plan::{Plan, Scheme};
use crate::derivatives::IterationMatrix;
use crate::error::Error;
use crate::kernels::{PatternLu, StoredLu};
use crate::problem::{Checked, Linearization, Options, Provided, Refusal};
use crate::results::LinSolverUsed;

pub(crate) struct Linear {
    pub plan: Plan,
    jacobian: IterationMatrix,
    lu: Lu,
}

#[allow(clippy::large_enum_variant, reason = "a solver has only one")]
enum Lu {
    /// SUNDIALS does the work.
    Elsewhere,
    Stored(StoredLu),
    Pattern(PatternLu),
}

impl Linear {
    pub fn new(n: usize, options: &Options, provided: Provided) -> Result<Self, Error> {
        let (plan, isa) = (Plan::new(n, options, provided), options.isa);
        let lu = match plan.scheme {
            Scheme::Stock(_) | Scheme::Krylov(_) => Lu::Elsewhere,
            Scheme::Stored(layout) => Lu::Stored(StoredLu::new(n, layout, isa)?),
            Scheme::OnPattern { always_sparse } => Lu::Pattern(pattern_lu(always_sparse, options)),
        };
        let jacobian = IterationMatrix::default();
        Ok(Self { plan, jacobian, lu })
    }

    /// Forgets whatever could make the next run differ from that of a new solver.
    pub fn reset(&mut self) {
        self.jacobian.reset();
        if let Lu::Pattern(solver) = &mut self.lu {
            solver.reset(self.jacobian.sparse().is_some());
        }
    }

    /// Residual calls that IDA does not know of.
    pub fn residual_calls(&self) -> u64 {
        self.jacobian.differentiator.calls
    }

    pub fn used(&self) -> Option<LinSolverUsed> {
        match &self.lu {
            Lu::Pattern(solver) => solver.used(),
            _ => Some(LinSolverUsed::of(self.plan.layout(), false)),
        }
    }

    /// Evaluates the Jacobian for a step of signed size `step`, into IDA's zeroed `matrix` if it
    /// has one.
    pub fn evaluate(
        &mut self,
        problem: &mut Checked<'_>,
        at: &Linearization<'_>,
        step: f64,
        matrix: &mut [f64],
    ) -> Result<(), Refusal> {
        let stored = self.plan.layout().map(|layout| (layout, matrix));
        (self.jacobian).evaluate(problem, self.plan.source, at, step, stored)
    }

    /// The Jacobian's product with `v`, for a Krylov method.
    pub fn multiply(
        &mut self,
        problem: &mut Checked<'_>,
        at: &Linearization<'_>,
        v: &[f64],
        jv: &mut [f64],
    ) -> Result<(), Refusal> {
        self.jacobian.multiply(problem, self.plan.source, at, v, jv)
    }

    /// Factors the Jacobian last evaluated. Gives `false` if it is singular.
    pub fn factor(&mut self, matrix: &mut [f64], options: &Options) -> Result<bool, Error> {
        match (&mut self.lu, self.jacobian.sparse()) {
            (Lu::Stored(lu), _) => Ok(lu.factor(matrix).is_ok()),
            (Lu::Pattern(lu), Some(sparse)) => factor(lu, sparse, options),
            _ => Ok(false),
        }
    }

    #[inline]
    pub fn solve(&mut self, matrix: &[f64], b: &[f64], x: &mut [f64]) {
        match &mut self.lu {
            Lu::Stored(lu) => lu.solve(matrix, Some(b), x),
            Lu::Pattern(lu) => lu.solve(Some(b), x),
            Lu::Elsewhere => x.fill(f64::NAN),
        }
    }
}
