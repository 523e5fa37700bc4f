//! A factorisation on a pattern, within the user's limits.

use crate::error::Error;
use crate::kernels::{FactorError, PatternLu};
use crate::problem::Options;
use crate::structure::SparseMatrix;

pub(super) fn pattern_lu(always_sparse: bool, options: &Options) -> PatternLu {
    PatternLu::new(always_sparse, options.isa, options.limits.matrix_entries())
}

/// Gives `false` if the matrix is singular.
pub(super) fn factor(
    lu: &mut PatternLu,
    matrix: &SparseMatrix,
    options: &Options,
) -> Result<bool, Error> {
    match lu.factor(matrix) {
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
