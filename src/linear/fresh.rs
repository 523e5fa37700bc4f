//! An iteration matrix that owes nothing to the one that IDA uses.

use super::factoring::{factor, pattern_lu};
use crate::autodiff::{Point, Weights};
use crate::derivatives::Differentiator;
use crate::error::ErrorKind;
use crate::kernels::PatternLu;
use crate::problem::{Checked, Refusal};

#[derive(Default)]
pub(crate) struct Fresh {
    differentiator: Differentiator,
    lu: Option<PatternLu>,
}

impl Fresh {
    /// Forgets whatever could make the next run differ from that of a new solver.
    pub fn reset(&mut self) {
        self.differentiator.calls = 0;
        self.differentiator.forget_growth();
        if let Some(lu) = &mut self.lu {
            lu.reset(self.differentiator.matrix().is_some());
        }
    }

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

    /// Factors the matrix of an implicit Euler step of the signed size `step` at `at`, where the
    /// residual is `r0`. Gives `false` if it is singular or too large.
    pub fn factor(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        r0: &[f64],
        step: f64,
    ) -> Result<bool, Refusal> {
        let (options, tolerances) = (problem.options, problem.tolerances);
        let increment = |j: usize| {
            let size = (1e-8 * at.y[j].abs().max((step * at.yp[j]).abs()))
                .max(tolerances.atol(j).min(1e-8));
            (at.y[j] + size.max(f64::MIN_POSITIVE)) - at.y[j]
        };
        let weights = Weights::Iteration { cj: step.recip() };
        let lu = self.lu.get_or_insert_with(|| pattern_lu(false, options));
        let factored = (self
            .differentiator
            .evaluate(problem, at, r0, weights, increment))
        .and_then(|matrix| Ok(factor(lu, matrix, options)?));
        match factored {
            Err(Refusal::Fatal(error)) if error.kind() == ErrorKind::LimitExceeded => Ok(false),
            other => other,
        }
    }

    pub fn solve(&mut self, b: &mut [f64]) {
        self.lu
            .as_mut()
            .expect("`factor` came first")
            .solve(None, b);
    }
}
