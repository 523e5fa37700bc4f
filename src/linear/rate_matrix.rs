//! The matrix K = [∂F/∂x', ∂F/∂z], for differential variables x and algebraic ones z.
//!
//! In a system of index 1, K is regular and turns a change in x or in a parameter into the changes
//! in x' and z that keep the residual zero. Consistent sensitivities and adjoints come from it.

use super::factoring::{factor, pattern_lu};
use crate::autodiff::{Point, Weights};
use crate::derivatives::Differentiator;
use crate::error::{Error, ErrorKind};
use crate::kernels::PatternLu;
use crate::memory::{self, OutOfMemory};
use crate::names::Number;
use crate::problem::{Checked, Refusal};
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
    differentiator: Differentiator,
    /// Made on first use.
    solver: Option<PatternLu>,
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
            differentiator: Differentiator::default(),
            solver: None,
            algebraic: memory::filled(0.0, n)?,
            differential: memory::filled(1.0, n)?,
            residual: memory::filled(0.0, n)?,
            transposed,
        })
    }

    /// Forgets whatever could make the next run differ from that of a new solver.
    pub fn reset(&mut self) {
        self.differentiator.forget_growth();
        if let Some(lu) = &mut self.solver {
            lu.reset(self.differentiator.matrix().is_some());
        }
    }

    /// Whether no equation holds this variable's derivative, at the point last factored.
    pub fn is_algebraic(&self, index: usize) -> bool {
        self.algebraic[index] == 1.0
    }

    /// The entries of K, at the point last factored.
    pub fn entries(&self) -> impl Iterator<Item = ((usize, usize), &f64)> {
        let matrix = self.differentiator.matrix().into_iter();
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

    fn try_factor(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        unknowns: Unknowns,
    ) -> Result<bool, Refusal> {
        let (options, tolerances) = (problem.options, problem.tolerances);
        problem.residual(at.t, at.y, at.yp, &mut self.residual)?;
        // Generous steps, so that rounding hides no entry. The callers refine what they solve.
        let largest =
            at.y.iter()
                .fold(0.0, |largest: f64, y| largest.max(y.abs()));
        let increment = |algebraic: &[f64], j: usize| match algebraic[j] == 1.0 {
            true => (1e-7 * at.y[j].abs().max(1e-2 * largest)).max(tolerances.allowed(j, at.y[j])),
            false => 1e-6 * at.yp[j].abs().max(1.0),
        };

        let all_algebraic = unknowns == Unknowns::Values;
        self.algebraic.fill(f64::from(all_algebraic));
        self.differential.fill(f64::from(!all_algebraic));
        for pass in usize::from(all_algebraic)..2 {
            let (y, yp) = (&self.algebraic[..], &self.differential[..]);
            let weights = Weights::PerColumn { y, yp };
            let increment = |j| increment(y, j);
            let matrix =
                (self.differentiator).evaluate(problem, at, &self.residual, weights, increment)?;
            // The first pass gives ∂F/∂y', whose empty columns are the algebraic variables.
            let SparseMatrix { pattern, values } = matrix;
            let mut settled = true;
            for j in (0..pattern.dim()).filter(|_| pass == 0) {
                if values[pattern.span(j)].iter().all(|&value| value == 0.0) {
                    (self.algebraic[j], self.differential[j], settled) = (1.0, 0.0, false);
                }
            }
            if !settled {
                continue;
            }
            let lu = self
                .solver
                .get_or_insert_with(|| pattern_lu(false, options));
            if !self.transposed {
                return Ok(factor(lu, matrix, options)?);
            }
            let transposed = SparseMatrix::from_fn(pattern.transposed()?, |i, j| matrix.get(j, i))?;
            return Ok(factor(lu, &transposed, options)?);
        }
        Ok(false)
    }

    pub fn solve(&mut self, b: &mut [f64]) {
        self.solver
            .as_mut()
            .expect("`factor` came first")
            .solve(None, b);
    }
}
