//! A factorisation that follows a growing pattern.

use crate::error::Error;
use crate::kernels::{FactorError, PatternLu};
use crate::problem::Options;
use crate::results::LinSolverUsed;
use crate::structure::SparseMatrix;

pub(super) struct PatternSolver {
    always_sparse: bool,
    lu: Option<PatternLu>,
}

impl PatternSolver {
    pub fn new(always_sparse: bool) -> Self {
        let lu = None;
        Self { always_sparse, lu }
    }

    /// Prepares for a new run, on the same pattern or on one yet to be found.
    pub fn reset(&mut self, same_pattern: bool) {
        match &mut self.lu {
            Some(lu) if same_pattern => lu.reset(),
            lu => *lu = None,
        }
    }

    /// Gives `false` if the matrix is singular.
    pub fn factor(&mut self, matrix: &SparseMatrix, options: &Options) -> Result<bool, Error> {
        match self.try_factor(matrix, options) {
            Ok(()) => Ok(true),
            Err(FactorError::Singular) => Ok(false),
            Err(FactorError::OutOfMemory(refused)) => Err(refused.into()),
            Err(FactorError::TooLarge { entries }) => {
                let remedy = match cfg!(feature = "sparse") {
                    true => "use a Krylov solver",
                    false => "turn on the feature `sparse`, use a Krylov solver",
                };
                let n = matrix.pattern.dim();
                Err(options.matrix_too_large("the smallest factorisation", n, entries, remedy))
            }
        }
    }

    fn try_factor(&mut self, matrix: &SparseMatrix, options: &Options) -> Result<(), FactorError> {
        let (pattern, max_entries) = (&matrix.pattern, options.limits.matrix_entries());
        // Patterns only grow, so the number of entries names one.
        self.lu.take_if(|lu| lu.len() != pattern.len());
        let lu = match &mut self.lu {
            Some(lu) => lu,
            empty => empty.insert(PatternLu::new(
                pattern,
                self.always_sparse,
                options.isa,
                max_entries,
            )?),
        };
        lu.factor(matrix)
    }

    pub fn solve(&mut self, b: &mut [f64]) {
        match &mut self.lu {
            Some(lu) => lu.solve(b),
            None => b.fill(f64::NAN),
        }
    }

    #[inline]
    pub fn solve_into(&mut self, b: &[f64], x: &mut [f64]) {
        match &mut self.lu {
            Some(lu) => lu.solve_into(b, x),
            None => x.fill(f64::NAN),
        }
    }

    pub fn used(&self) -> Option<LinSolverUsed> {
        Some(self.lu.as_ref()?.method)
    }
}
