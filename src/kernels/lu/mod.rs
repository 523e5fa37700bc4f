//! Dense and band LU factorisations whose solutions equal those of SUNDIALS' own.
//!
//! Equal means the same pivots and, for each element, the same roundings in the same order: updates
//! in the order of the pivots, a product and then a difference, multipliers from the reciprocal of
//! the pivot, and true division in the back substitution. What is free is the order in which
//! different elements are visited, and whether a product with zero is subtracted or skipped.

mod band;
mod blocked;
mod compact;
mod dense;
mod discovery;
mod elimination;
mod input;
mod lean;
mod lists;
mod narrow;
mod small;
mod stored;
mod substitution;
#[cfg(test)]
mod tests;

pub(crate) use lean::LeanLu;
pub(crate) use stored::StoredLu;
