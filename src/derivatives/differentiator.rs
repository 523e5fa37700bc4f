//! The Jacobian of a residual on its own pattern: exact for a model, by differences for a closure.

use super::increments;
use super::probing::probe_union;
use super::quotients::Quotients;
use super::sparse_jacobian::SparseJacobian;
use crate::autodiff::{Failure, Point, Weights};
use crate::memory;
use crate::problem::{Callee, Checked, Options, OwnFailure, Refusal, Setback};
use crate::structure::{Pattern, SparseMatrix};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Differencing {
    #[default]
    OneSided,
    /// Central, and scaled to each variable's own size. It takes two to four times the calls.
    Careful,
}

#[derive(Default)]
pub(crate) struct Differentiator {
    pub differencing: Differencing,
    /// Whether an evaluation may keep the entries off the diagonal, for as long as a test bears those out.
    pub is_thrifty: bool,
    jacobian: Option<SparseJacobian>,
    increments: Vec<f64>,
    /// Residual calls spent on probing and on differences.
    pub calls: u64,
}

impl Differentiator {
    /// The matrix of the last evaluation. Its pattern only ever grows.
    pub fn matrix(&self) -> Option<&SparseMatrix> {
        Some(&self.jacobian.as_ref()?.matrix)
    }

    /// Begins a new run, which must not depend on an earlier one by way of a pattern that has grown.
    pub fn reset(&mut self) {
        self.calls = 0;
        self.jacobian.take_if(|jacobian| jacobian.has_grown);
        self.jacobian.iter_mut().for_each(SparseJacobian::forget);
    }

    /// Evaluates the Jacobian at `at`, where the residual is `r0`. `increment` is the step for
    /// the difference quotient of a column.
    pub fn evaluate(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        r0: &[f64],
        weights: Weights<'_>,
        increment: impl Fn(&Checked<'_>, usize) -> f64,
    ) -> Result<&SparseMatrix, Refusal> {
        match problem.options.team.is_shared() {
            true => self.evaluate_share(problem, at, r0, weights, increment)?,
            false => self.evaluate_here(problem, at, r0, weights, increment)?,
        }
        Ok(self.matrix().expect("it has been evaluated"))
    }

    /// The rows of one rank. Its ghosts are further unknowns, whose own rows are zero.
    fn evaluate_share(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        r0: &[f64],
        weights: Weights<'_>,
        increment: impl Fn(&Checked<'_>, usize) -> f64,
    ) -> Result<(), Refusal> {
        let (team, n) = (&problem.options.team, at.y.len());
        let (y, yp) = (
            &team.extended(n, |j| at.y[j])?,
            &team.extended(n, |j| at.yp[j])?,
        );
        let increments = team.extended(n, |j| increment(problem, j))?;
        let columns;
        let weights = match weights {
            Weights::PerColumn { y, yp } => {
                columns = [team.extended(n, |j| y[j])?, team.extended(n, |j| yp[j])?];
                let [y, yp] = &columns;
                Weights::PerColumn { y, yp }
            }
            uniform => uniform,
        };
        let mut r = memory::filled(0.0, y.len())?;
        r[..n].copy_from_slice(r0);
        let at = Point { y, yp, ..at };
        let outcome =
            team.alone(|| self.evaluate_here(problem, at, &r, weights, |_, j| increments[j]));
        problem.agree(Callee::JACOBIAN, at.t, outcome)
    }

    fn evaluate_here(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        r0: &[f64],
        weights: Weights<'_>,
        increment: impl Fn(&Checked<'_>, usize) -> f64,
    ) -> Result<(), Refusal> {
        problem.options.interrupt.check()?;
        let n = at.y.len();
        let exact = self.try_exact(problem, at, weights);
        // Where an exact derivative is infinite, as for a square root at 0, a secant still serves.
        if !exact.map_err(|failure| problem.refusal(failure, at.t, n))? {
            memory::refill(&mut self.increments, (0..n).map(|j| increment(problem, j)))?;
            self.differences(problem, at, r0, weights)?;
        }
        let matrix = self.matrix().expect("both ways leave a matrix");
        match matrix.first_non_finite() {
            None => Ok(()),
            Some(((row, column), value)) => {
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
        let matrix = ensure_matrix(&mut self.jacobian, problem.options, at.y.len(), || {
            SparseJacobian::traced(model, at, max_entries)
        })?;
        if let Weights::Iteration { cj } = weights
            && self.is_thrifty
            && matrix.renew_exactly(model, at, cj)?
        {
            return Ok(true);
        }
        Ok(matrix
            .exact(model, at, weights)?
            .first_non_finite()
            .is_none())
    }

    fn differences(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        r0: &[f64],
        weights: Weights<'_>,
    ) -> Result<(), Refusal> {
        let (options, n) = (problem.options, at.y.len());
        let (mut setback, careful) = (None, self.differencing == Differencing::Careful);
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
        let (increments, max_entries) = (&self.increments, options.limits.matrix_entries());
        let of = Quotients {
            at,
            r0,
            increments,
            weights,
        };
        let update = ensure_matrix(&mut self.jacobian, options, n, || {
            let scales = increments::for_probing(at.y, increments)?;
            SparseJacobian::new(
                probe_union(&mut residual, at, &scales, max_entries)?,
                max_entries,
            )
        })
        .and_then(|jacobian| {
            let is_renewed =
                self.is_thrifty && !careful && jacobian.renew_by_differences(&mut residual, of)?;
            Ok(is_renewed || jacobian.differences(&mut residual, of, careful)?)
        });
        match update {
            Ok(true) => Ok(()),
            Ok(false) => Err(Refusal::Retry(setback.unwrap_or_else(|| {
                Setback::non_finite(Callee::RESIDUAL, at.t, 0, None, f64::NAN)
            }))),
            Err(failure) => Err(problem.refusal(failure, at.t, n)),
        }
    }
}

/// The matrix, made on first use from the user's pattern or else from what `find` gives.
fn ensure_matrix<'m>(
    matrix: &'m mut Option<SparseJacobian>,
    options: &Options,
    n: usize,
    find: impl FnOnce() -> Result<SparseJacobian, Failure>,
) -> Result<&'m mut SparseJacobian, Failure> {
    if let Some(matrix) = matrix {
        return Ok(matrix);
    }
    let Some(entries) = &options.sparsity else {
        return Ok(matrix.insert(find()?));
    };
    let pattern = Pattern::from_entries(n, entries.iter().copied())?;
    Ok(matrix.insert(SparseJacobian::new(
        pattern,
        options.limits.matrix_entries(),
    )?))
}
