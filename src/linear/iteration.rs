//! Our part in the linear algebra of IDA's Newton iteration.

use super::pattern_solver::PatternSolver;
use super::plan::{Plan, Scheme};
use crate::derivatives::IterationMatrix;
use crate::error::Error;
use crate::jacobian::Layout;
use crate::kernels::{BandLu, DenseLu};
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
    Dense(DenseLu),
    Band(BandLu),
    Pattern(PatternSolver),
}

impl Linear {
    pub fn new(n: usize, options: &Options, provided: Provided) -> Result<Self, Error> {
        let (plan, isa) = (Plan::new(n, options, provided), options.isa);
        let lu = match plan.scheme {
            Scheme::Stock(_) | Scheme::Krylov(_) => Lu::Elsewhere,
            Scheme::Stored(Layout::Dense) => Lu::Dense(DenseLu::new(n, isa)?),
            Scheme::Stored(Layout::Band { lower, upper }) => {
                Lu::Band(BandLu::new(n, lower, upper, isa)?)
            }
            Scheme::OnPattern { always_sparse } => Lu::Pattern(PatternSolver::new(always_sparse)),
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
            _ => Some(LinSolverUsed::of(self.plan.layout())),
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
            (Lu::Dense(lu), _) => Ok(lu.factor(matrix).is_ok()),
            (Lu::Band(lu), _) => Ok(lu.factor(matrix).is_ok()),
            (Lu::Pattern(solver), Some(sparse)) => solver.factor(sparse, options),
            _ => Ok(false),
        }
    }

    #[inline]
    pub fn solve(&mut self, matrix: &[f64], b: &[f64], x: &mut [f64]) {
        match &mut self.lu {
            Lu::Dense(lu) => lu.solve_into(matrix, b, x),
            Lu::Band(lu) => {
                x.copy_from_slice(b);
                lu.solve(matrix, x);
            }
            Lu::Pattern(solver) => solver.solve_into(b, x),
            Lu::Elsewhere => x.fill(f64::NAN),
        }
    }
}
