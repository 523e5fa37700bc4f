//! The Jacobian of a residual on its own pattern: exact for a model, by differences for a closure.

use super::checked::{Callee, Checked, OwnFailure, Refusal, Setback};
use super::options::Options;
use crate::autodiff::{self, Failure, Point, SparseJacobian, Update, Weights};
use crate::finite::first_non_finite;
use crate::memory;
use crate::pattern::Pattern;

#[derive(Default)]
pub(crate) struct Differentiator {
    matrix: Option<SparseJacobian>,
    increments: Vec<f64>,
    /// Residual calls spent on probing and on differences.
    pub calls: u64,
}

impl Differentiator {
    /// The matrix of the last evaluation. Its pattern only ever grows.
    pub fn matrix(&self) -> Option<&SparseJacobian> {
        self.matrix.as_ref()
    }

    /// Drops a pattern that has grown, so that a new run does not depend on an earlier one.
    pub fn forget_growth(&mut self) {
        self.matrix.take_if(|matrix| matrix.has_grown());
    }

    /// Evaluates the Jacobian at `at`, where the residual is `r0`. `increment(j)` is the step for
    /// the difference quotient of column `j`.
    pub fn evaluate(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        r0: &[f64],
        weights: Weights<'_>,
        increment: impl Fn(usize) -> f64,
    ) -> Result<&SparseJacobian, Refusal> {
        problem.options.interrupt.check()?;
        let n = at.y.len();
        let exact = self.try_exact(problem, at, weights);
        // Where an exact derivative is infinite, as for a square root at 0, a secant still serves.
        if !exact.map_err(|failure| problem.refusal(failure, at.t, n))? {
            memory::refill(&mut self.increments, (0..n).map(increment))?;
            self.differences(problem, at, r0, weights)?;
        }
        let matrix = self.matrix.as_ref().expect("both ways leave a matrix");
        match first_non_finite(matrix.values()) {
            None => Ok(matrix),
            Some(position) => {
                let (row, column) = matrix.pattern().entries().nth(position).unwrap_or_default();
                let value = matrix.values()[position];
                let setback = Setback::non_finite(Callee::JACOBIAN, at.t, row, Some(column), value);
                Err(Refusal::Retry(setback))
            }
        }
    }

    /// Whether there is a model, and its derivatives are all finite.
    fn try_exact(
        &mut self,
        problem: &Checked<'_>,
        at: Point<'_>,
        weights: Weights<'_>,
    ) -> Result<bool, Failure> {
        let Some(model) = problem.system.model() else {
            return Ok(false);
        };
        let max_entries = problem.options.limits.matrix_entries();
        let matrix = ensure_matrix(&mut self.matrix, problem.options, at.y.len(), || {
            let found = autodiff::trace(model, at, max_entries)?;
            Ok(found.y.union(&found.yp)?)
        })?;
        matrix.exact(model, at, weights)?;
        Ok(first_non_finite(matrix.values()).is_none())
    }

    fn differences(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        r0: &[f64],
        weights: Weights<'_>,
    ) -> Result<(), Refusal> {
        let (options, n) = (problem.options, at.y.len());
        let mut setback = None;
        let mut residual = |y: &[f64], yp: &[f64], r: &mut [f64]| {
            self.calls += 1;
            match problem.residual(at.t, y, yp, r) {
                Ok(()) => Ok(true),
                Err(Refusal::Fatal(error)) => Err(OwnFailure(error).into()),
                Err(Refusal::Retry(latest)) => {
                    setback = Some(latest);
                    Ok(false)
                }
            }
        };
        let increments = &self.increments;
        let update = ensure_matrix(&mut self.matrix, options, n, || {
            let mut scales = memory::copied(increments)?;
            // Far larger than the increments, so that rounding hides no product of variables that
            // are still zero. Each entry found later costs a new ordering.
            let largest =
                at.y.iter()
                    .fold(0.0, |largest: f64, y| largest.max(y.abs()));
            let typical = if largest > 0.0 { largest.min(1.0) } else { 1.0 };
            for (scale, y) in scales.iter_mut().zip(at.y) {
                *scale = scale.abs().max(1e-4 * y.abs().max(typical));
            }
            autodiff::probe_union(&mut residual, at, &scales, options.limits.matrix_entries())
        })
        .and_then(|matrix| matrix.differences(&mut residual, at, r0, increments, weights));
        match update {
            Ok(Update::Done | Update::Grew) => Ok(()),
            Ok(Update::OutsideDomain) => Err(Refusal::Retry(setback.unwrap_or_else(|| {
                Setback::non_finite(Callee::RESIDUAL, at.t, 0, None, f64::NAN)
            }))),
            Err(Failure::User(error)) => Err(match error.downcast() {
                Ok(OwnFailure(error)) => error.into(),
                Err(error) => Refusal::from_user(Callee::RESIDUAL, at.t, error),
            }),
            Err(failure) => Err(problem.refusal(failure, at.t, n)),
        }
    }
}

/// The matrix, made on first use from the user's pattern or else from the one that `find` gives.
fn ensure_matrix<'m>(
    matrix: &'m mut Option<SparseJacobian>,
    options: &Options,
    n: usize,
    find: impl FnOnce() -> Result<Pattern, Failure>,
) -> Result<&'m mut SparseJacobian, Failure> {
    if let Some(matrix) = matrix {
        return Ok(matrix);
    }
    let pattern = match &options.sparsity {
        Some(entries) => Pattern::from_entries(n, entries.iter().copied())?,
        None => find()?,
    };
    Ok(matrix.insert(SparseJacobian::new(
        pattern,
        options.limits.matrix_entries(),
    )?))
}
