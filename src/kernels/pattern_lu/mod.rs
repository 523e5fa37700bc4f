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
use crate::structure::SparseMatrix;
use candidates::Candidate;
use factors::{Factors, Scaled};

/// Factors one matrix after another, on a pattern that may grow, and solves with the latest.
pub(crate) struct PatternLu {
    always_sparse: bool,
    isa: Isa,
    /// The most values that the factors may have.
    max_entries: usize,
    /// With the number of entries that they were planned for, which names a growing pattern.
    planned: Option<(Box<dyn Factors>, LinSolverUsed, usize)>,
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

    pub fn used(&self) -> Option<LinSolverUsed> {
        Some(self.planned.as_ref()?.1)
    }

    pub fn factor(&mut self, matrix: &SparseMatrix) -> Result<(), FactorError> {
        let (pattern, mut scales) = (&matrix.pattern, std::mem::take(&mut self.row_scales));
        self.planned.take_if(|(.., len)| *len != pattern.len());
        let (factors, ..) = match &mut self.planned {
            Some(planned) => planned,
            empty => {
                let chosen = Candidate::choose(pattern, self.always_sparse, self.max_entries)?;
                let used = chosen.method();
                empty.insert((chosen.into_factors(pattern, self.isa)?, used, pattern.len()))
            }
        };
        memory::refill_with_zeros(&mut scales, pattern.dim())?;
        factors.factor(Scaled::new(pattern, &matrix.values, &mut scales)?)?;
        self.row_scales = scales;
        Ok(())
    }

    /// Solves for `b`, or without it for what `x` holds. Gives NaN if the latest `factor` failed.
    #[inline]
    pub fn solve(&mut self, b: Option<&[f64]>, x: &mut [f64]) {
        let scales = &self.row_scales[..];
        match (self.planned.as_mut().filter(|_| scales.len() == x.len()), b) {
            (None, _) => x.fill(f64::NAN),
            (Some((factors, ..)), Some(b)) => factors.solve_scaled(b, scales, x),
            (Some((factors, ..)), None) => {
                x.iter_mut().zip(scales).for_each(|(x, scale)| *x *= scale);
                factors.solve(x);
            }
        }
    }

    /// Makes what follows have the bits of a new object, on the same pattern or on another.
    pub fn reset(&mut self, same_pattern: bool) {
        self.row_scales.clear();
        match &mut self.planned {
            Some((factors, ..)) if same_pattern => factors.forget_pivots(),
            planned => *planned = None,
        }
    }
}
