//! The solutions of the dense solver, for a matrix that is kept sparse for as long as it is.

use crate::jacobian::{Collected, Layout};
use crate::kernels::{Isa, LeanLu, StoredLu};
use crate::memory::OutOfMemory;

#[derive(Default)]
pub(super) enum LeanSolver {
    #[default]
    Undecided,
    /// With the entries of its pattern, which only grows.
    Sparse(LeanLu, usize),
    Dense(Box<StoredLu>),
}

impl LeanSolver {
    /// Gives `false` if the matrix is singular.
    pub fn factor(&mut self, store: &mut Collected, isa: Isa) -> Result<bool, OutOfMemory> {
        let (pattern, is_sparse) = (&store.matrix.pattern, store.dense.is_empty());
        match self {
            Self::Sparse(lu, len) if is_sparse && *len == pattern.len() => {
                return lu.factor(&store.matrix);
            }
            Self::Dense(lu) if !is_sparse => return Ok(lu.factor(&mut store.dense).is_ok()),
            // The old factors go before the new ones come.
            _ => *self = Self::Undecided,
        }
        *self = match is_sparse {
            true => Self::Sparse(LeanLu::new(pattern, isa)?, pattern.len()),
            false => Self::Dense(Box::new(StoredLu::new(pattern.dim(), Layout::Dense, isa)?)),
        };
        self.factor(store, isa)
    }

    pub fn solve(&mut self, store: &Collected, b: &[f64], x: &mut [f64]) {
        match self {
            Self::Sparse(lu, _) => lu.solve(b, x),
            Self::Dense(lu) => lu.solve(&store.dense, Some(b), x),
            Self::Undecided => x.fill(f64::NAN),
        }
    }
}
