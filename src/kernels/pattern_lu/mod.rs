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

/// Factors one matrix after another on the same pattern, and solves with the latest.
pub(crate) struct PatternLu {
    always_sparse: bool,
    isa: Isa,
    /// The most values that the factors may have.
    max_entries: usize,
    planned: Option<(Box<dyn Factors>, LinSolverUsed)>,
    /// Empty unless the latest `factor` succeeded.
    row_scales: Vec<f64>,
}

impl PatternLu {
    pub fn new(always_sparse: bool, isa: Isa, max_entries: usize) -> Self {
        Self {
            always_sparse,
            isa,
            max_entries,
            planned: None,
            row_scales: Vec::new(),
        }
    }

    /// Whether some method keeps the factors of this pattern within so many values.
    pub fn fits(pattern: &Pattern, max_entries: usize) -> Result<bool, FactorError> {
        match Candidate::choose(pattern, false, max_entries) {
            Err(FactorError::TooLarge { .. }) => Ok(false),
            chosen => chosen.map(|_| true),
        }
    }

    pub fn used(&self) -> Option<LinSolverUsed> {
        Some(self.planned.as_ref()?.1)
    }

    pub fn factor(&mut self, matrix: &SparseMatrix) -> Result<(), FactorError> {
        let (pattern, mut scales) = (&matrix.pattern, std::mem::take(&mut self.row_scales));
        let (factors, _) = match &mut self.planned {
            Some(planned) => planned,
            empty => {
                let chosen = Candidate::choose(pattern, self.always_sparse, self.max_entries)?;
                let used = chosen.method();
                empty.insert((
                    chosen.into_factors(pattern, self.isa, self.max_entries)?,
                    used,
                ))
            }
        };
        memory::refill_with_zeros(&mut scales, pattern.dim())?;
        factors.factor(Scaled::new(pattern, &matrix.values, &mut scales)?)?;
        self.row_scales = scales;
        Ok(())
    }

    /// Gives `false` if the latest `factor` failed.
    #[inline]
    pub fn solve(&mut self, b: &[f64], x: &mut [f64]) -> bool {
        let scales = &self.row_scales[..];
        let planned = self.planned.as_mut().filter(|_| scales.len() == x.len());
        planned
            .map(|(factors, _)| factors.solve(b, scales, x))
            .is_some()
    }

    /// Makes what follows have the bits of a new object.
    pub fn reset(&mut self) {
        self.row_scales.clear();
        self.planned
            .iter_mut()
            .for_each(|(factors, _)| factors.forget_pivots());
    }
}
