//! Linear systems: which matrix is kept, and which factorisation or Krylov method solves with it.

mod fresh;
mod iteration;
mod krylov_guard;
mod lean_solver;
mod pattern_solver;
mod plan;
mod rate_matrix;
mod shared_solver;
#[cfg(test)]
mod tests;

pub(crate) use fresh::Fresh;
pub(crate) use iteration::Linear;
pub(crate) use krylov_guard::{Interrupted, KrylovGuard, KrylovOperators, NewtonSystem};
pub(crate) use pattern_solver::{PatternSolver, outcome};
pub(crate) use plan::{KrylovPlan, Plan, Preconditioner, Scheme, Trust};
pub(crate) use rate_matrix::{RateMatrix, Unknowns};
