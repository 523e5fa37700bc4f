//! The matrix K = [∂F/∂x', ∂F/∂z], for differential variables x and algebraic ones z.
//!
//! In a system of index 1, K is regular and turns a change in x or in a parameter into the changes
//! in x' and z that keep the residual zero. Consistent sensitivities and adjoints come from it.

use super::fresh::Fresh;
use crate::autodiff::{Point, Weights, scatter};
use crate::error::{Error, ErrorKind};
use crate::memory::{self, OutOfMemory};
use crate::names::Number;
use crate::problem::{Checked, Options, Refusal};
use crate::structure::SparseMatrix;

/// What the equations are solved for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unknowns {
    /// x' and z, given x.
    Rates,
    /// All of y, given y', as `InitCond::Y0` does. Every variable then counts as algebraic.
    Values,
}

pub(crate) struct RateMatrix {
    pub fresh: Fresh,
    /// 1 for each algebraic variable and 0 for the rest; and the reverse.
    algebraic: Vec<f64>,
    differential: Vec<f64>,
    residual: Vec<f64>,
    /// Whether Kᵀ is the matrix to solve with.
    transposed: bool,
}

impl RateMatrix {
    pub fn new(n: usize, transposed: bool) -> Result<Self, OutOfMemory> {
        Ok(Self {
            fresh: Fresh::default(),
            algebraic: memory::filled(0.0, n)?,
            differential: memory::filled(1.0, n)?,
            residual: memory::filled(0.0, n)?,
            transposed,
        })
    }

    /// Forgets whatever could make the next run differ from that of a new solver.
    pub fn reset(&mut self) {
        self.fresh.reset();
    }

    /// Whether no equation holds this variable's derivative, at the point last factored.
    pub fn is_algebraic(&self, index: usize) -> bool {
        self.algebraic[index] == 1.0
    }

    /// The entries of K, at the point last factored.
    pub fn entries(&self) -> impl Iterator<Item = ((usize, usize), &f64)> {
        let matrix = self.fresh.matrix().into_iter();
        matrix.flat_map(|matrix| matrix.pattern.entries().zip(&matrix.values))
    }

    pub fn factor(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        unknowns: Unknowns,
    ) -> Result<(), Error> {
        let options = problem.options;
        let regular = self.try_factor(problem, at, unknowns);
        if regular.map_err(|refusal| refusal.into_error(&options.names))? {
            return Ok(());
        }
        let message = format!(
            "sensitivities need a system of index 1, in which the equations determine the \
             derivatives of the differential variables and the values of the others; at t = {} \
             they do not. Differentiate the constraints until they do, and give each algebraic \
             quantity a variable whose derivative appears nowhere",
            Number(at.t)
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }

    /// Gives `false` if K is singular.
    pub fn try_factor(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        unknowns: Unknowns,
    ) -> Result<bool, Refusal> {
        problem.residual(at.t, at.y, at.yp, &mut self.residual)?;
        let all_algebraic = unknowns == Unknowns::Values;
        self.algebraic.fill(f64::from(all_algebraic));
        self.differential.fill(f64::from(!all_algebraic));
        self.fresh.rate_boosts.clear();
        for pass in usize::from(all_algebraic)..2 {
            if pass == 1 && !all_algebraic && problem.system.model().is_none() {
                self.find_faint_rates(problem, at)?;
            }
            let (y, yp) = (&self.algebraic[..], &self.differential[..]);
            let weights = Weights::PerColumn { y, yp };
            let matrix = (self.fresh).evaluate(problem, at, &self.residual, weights)?;
            // The first pass gives ∂F/∂y', whose empty columns are the algebraic variables.
            let SparseMatrix { pattern, values } = matrix;
            let mut settled = true;
            for j in (0..pattern.dim()).filter(|_| pass == 0) {
                if values[pattern.span(j)].iter().all(|&value| value == 0.0) {
                    (self.algebraic[j], self.differential[j], settled) = (1.0, 0.0, false);
                }
            }
            if settled {
                return Ok(self
                    .fresh
                    .factor_evaluated(self.transposed, problem.options)?);
            }
        }
        Ok(false)
    }

    /// Looks again at the variables that seem algebraic, since the rounding of an equation's other
    /// terms can hide a small mass from an ordinary difference.
    fn find_faint_rates(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
    ) -> Result<(), Refusal> {
        let n = at.y.len();
        let (mut yp, mut r) = (memory::copied(at.yp)?, memory::filled(0.0, n)?);
        for boost in [1e6, 1e12, 1e18, 1e24, 1e30] {
            for (j, rate) in yp.iter_mut().enumerate() {
                *rate = at.yp[j] + self.algebraic[j] * 1e24 * scatter(j, 0);
            }
            let outcome = self
                .fresh
                .residual(problem, Point { yp: &yp, ..at }, &mut r);
            if outcome.is_err() || r == self.residual {
                return outcome.or_else(|refusal| match refusal {
                    Refusal::Fatal(error) if error.kind() == ErrorKind::Cancelled => {
                        Err(error.into())
                    }
                    _ => Ok(()),
                });
            }
            self.fresh.rate_boosts.resize(n, 1.0);
            for j in (0..n).filter(|&j| self.algebraic[j] == 1.0) {
                self.fresh.rate_boosts[j] = boost;
            }
            r.fill(0.0);
            yp.fill(1.0);
            let weights = Weights::PerColumn { y: &r, yp: &yp };
            let SparseMatrix { pattern, values } =
                self.fresh.evaluate(problem, at, &self.residual, weights)?;
            for j in (0..n).filter(|&j| values[pattern.span(j)].iter().any(|&value| value != 0.0)) {
                (self.algebraic[j], self.differential[j]) = (0.0, 1.0);
            }
            // What has only just come into view is still mostly rounding.
            (self
                .fresh
                .rate_boosts
                .iter_mut()
                .filter(|own| **own == boost))
            .for_each(|own| *own *= 1e4);
        }
        Ok(())
    }

    /// Replaces `b` by the solution, or by NaN if there is none to be had.
    pub fn solve(&mut self, b: &mut [f64], options: &Options) -> Result<(), Error> {
        self.fresh.solve(b, 1e-10, options).map(drop)
    }
}
