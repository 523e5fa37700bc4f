//! Linear systems: which matrix is kept, and which factorisation or Krylov method solves with it.

mod factoring;
mod fresh;
mod iteration;
mod plan;
mod rate_matrix;

pub(crate) use fresh::Fresh;
pub(crate) use iteration::Linear;
pub(crate) use plan::{KrylovPlan, Plan, Preconditioner, Scheme};
pub(crate) use rate_matrix::{RateMatrix, Unknowns};
