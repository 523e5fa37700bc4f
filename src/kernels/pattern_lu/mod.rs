//! LU factorisation of matrices that share a sparsity pattern, by the method that suits it.
//!
//! The results are deterministic, but not bit for bit those of SUNDIALS' own solvers.

mod candidates;
mod factors;
mod inverse;
#[cfg(feature = "sparse")]
mod sparse;
mod stored;
#[cfg(test)]
mod tests;

pub(crate) use factors::FactorError;

use super::Isa;
use crate::memory;
use crate::results::LinSolverUsed;
use crate::structure::{Pattern, SparseMatrix};
use candidates::Candidate;
use factors::{Factors, Scaled};
use stored::Band;

/// Factors one matrix after another on the same pattern, and solves with the latest.
pub(crate) struct PatternLu {
    len: usize,
    row_scales: Vec<f64>,
    pub method: LinSolverUsed,
    factors: Box<dyn Factors>,
    factored: bool,
}

impl PatternLu {
    /// Analyses `pattern`. It refuses one whose factors would have more than `max_entries` values.
    pub fn new(
        pattern: &Pattern,
        always_sparse: bool,
        isa: Isa,
        max_entries: usize,
    ) -> Result<Self, FactorError> {
        let n = pattern.dim();
        let chosen = match always_sparse {
            #[cfg(feature = "sparse")]
            true => Candidate::cheapest(
                [Candidate::Sparse(sparse::Analysis::new(pattern)?)],
                n,
                max_entries,
            )?,
            _ => Candidate::fastest(pattern, max_entries)?,
        };
        let method = chosen.method();
        let factors: Box<dyn Factors> = match chosen {
            Candidate::Dense => inverse::dense_factors(n, isa)?,
            Candidate::Band(shape) => Box::new(Band::new(n, shape, isa)?),
            #[cfg(feature = "sparse")]
            Candidate::Sparse(analysis) => analysis.into_factors(pattern, isa)?,
        };
        Ok(Self {
            len: pattern.len(),
            row_scales: memory::filled(0.0, n)?,
            method,
            factors,
            factored: false,
        })
    }

    /// The entries of the pattern.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Factors the matrix on the pattern that was analysed.
    pub fn factor(&mut self, matrix: &SparseMatrix) -> Result<(), FactorError> {
        assert_eq!(matrix.values.len(), self.len);
        self.factored = false;
        let matrix = Scaled::new(&matrix.pattern, &matrix.values, &mut self.row_scales)?;
        self.factors.factor(matrix)?;
        self.factored = true;
        Ok(())
    }

    /// Overwrites `b` with the solution of `A x = b`, or with NaN if the latest `factor` failed.
    pub fn solve(&mut self, b: &mut [f64]) {
        assert_eq!(b.len(), self.row_scales.len());
        if !self.factored {
            return b.fill(f64::NAN);
        }
        for (b, scale) in b.iter_mut().zip(&self.row_scales) {
            *b *= scale;
        }
        self.factors.solve(b);
    }

    /// Like `solve`, with the solution in `x`, which saves a copy.
    #[inline]
    pub fn solve_into(&mut self, b: &[f64], x: &mut [f64]) {
        assert!(b.len() == self.row_scales.len() && x.len() == b.len());
        match self.factored {
            true => self.factors.solve_scaled(b, &self.row_scales, x),
            false => x.fill(f64::NAN),
        }
    }

    /// Forgets every matrix seen, so that what follows has the bits of a new object.
    pub fn reset(&mut self) {
        self.factored = false;
        self.factors.forget_pivots();
    }
}
