//! A Jacobian and a solver that owe nothing to the user's `jacfn`, band or preconditioner, and that
//! IDA knows nothing of.

use super::pattern_solver::PatternSolver;
use crate::autodiff::{Point, Weights};
use crate::derivatives::{Differencing, Differentiator, increments};
use crate::error::Error;
use crate::memory;
use crate::problem::{Checked, Options, Refusal};
use crate::structure::SparseMatrix;

/// It allocates nothing until it is used, and then keeps the pattern and its analysis.
#[derive(Default)]
pub(crate) struct Fresh {
    pub differencing: Differencing,
    /// Factors for the steps of differences in y'; 1 where there is none.
    pub rate_boosts: Vec<f64>,
    differentiator: Differentiator,
    solver: PatternSolver,
    /// The transposed matrix, if that is the one to solve with.
    transpose: Option<SparseMatrix>,
    /// The error allowed in each unknown, and then a right-hand side.
    work: Vec<f64>,
}

impl Fresh {
    /// Forgets whatever could make the next run differ from that of a new solver.
    pub fn reset(&mut self) {
        self.differencing = Differencing::default();
        self.differentiator.reset();
        self.solver.reset(self.differentiator.matrix().is_some());
    }

    /// The residual calls since `reset`.
    pub fn calls(&self) -> u64 {
        self.differentiator.calls
    }

    /// A residual call that counts in `calls`.
    pub fn residual(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        r: &mut [f64],
    ) -> Result<(), Refusal> {
        self.differentiator.calls += 1;
        problem.residual(at.t, at.y, at.yp, r)
    }

    /// Evaluates and factors the matrix of an implicit Euler step of the signed size `step`. Gives
    /// `false` if it is singular or too large.
    pub fn factor(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        r0: &[f64],
        step: f64,
    ) -> Result<bool, Refusal> {
        let weights = Weights::Iteration { cj: step.recip() };
        let evaluated = self.evaluate(problem, at, r0, weights).map(drop);
        match evaluated.and_then(|()| Ok(self.factor_evaluated(false, problem.options)?)) {
            Err(Refusal::Fatal(error)) if problem.options.team.can_do_without(&error) => Ok(false),
            other => other,
        }
    }

    /// The matrix last evaluated.
    pub fn matrix(&self) -> Option<&SparseMatrix> {
        self.differentiator.matrix()
    }

    /// Evaluates the matrix at `at`, where the residual is `r0`: exactly for a model, and otherwise
    /// by differences.
    pub fn evaluate(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        r0: &[f64],
        weights: Weights<'_>,
    ) -> Result<&SparseMatrix, Refusal> {
        let (tolerances, largest) = (problem.tolerances, increments::largest(at.y));
        let is_rate = |j| weights.times(j, 1.0)[0] == 0.0;
        let allowed = |j| tolerances.allowed(j, if is_rate(j) { at.yp[j] } else { at.y[j] });
        memory::refill(&mut self.work, (0..at.y.len()).map(allowed))?;
        let increment = |problem: &Checked<'_>, j| match weights {
            Weights::Iteration { cj } if cj != 0.0 => {
                increments::for_step(problem, at, cj.recip(), j)
            }
            _ if is_rate(j) => {
                increments::for_rate(at, j) * self.rate_boosts.get(j).unwrap_or(&1.0)
            }
            _ => increments::for_value(problem, at, largest, j),
        };
        self.differentiator.differencing = self.differencing;
        (self.differentiator).evaluate(problem, at, r0, weights, increment)
    }

    /// Factors what `evaluate` has just given, or its transpose. Gives `false` if that is singular,
    /// and fails if no method fits `max_matrix_bytes`.
    pub fn factor_evaluated(&mut self, transposed: bool, options: &Options) -> Result<bool, Error> {
        let matrix = self
            .differentiator
            .matrix()
            .expect("`evaluate` comes first");
        self.transpose = None;
        if !transposed {
            return self.solver.factor(matrix, |j| self.work[j], options);
        }
        let transpose =
            SparseMatrix::from_fn(matrix.pattern.transposed()?, |i, j| matrix.get(j, i))?;
        // Its unknowns go with the equations, whose units are unknown.
        (self.solver).factor(self.transpose.insert(transpose), |_| 1.0, options)
    }

    /// Replaces `b` by the solution, to a relative error of about `accuracy` or better in units of
    /// the tolerances. Gives `false`, and NaN, if it cannot.
    pub fn solve(
        &mut self,
        b: &mut [f64],
        accuracy: f64,
        options: &Options,
    ) -> Result<bool, Error> {
        memory::refill(&mut self.work, b.iter().copied())?;
        let solved = match self.transpose.as_ref().or(self.differentiator.matrix()) {
            Some(matrix) => self
                .solver
                .solve(matrix, &self.work, b, accuracy, options)?,
            None => false,
        };
        if !solved {
            b.fill(f64::NAN);
        }
        Ok(solved)
    }
}
