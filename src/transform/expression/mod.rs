//! Expressions as a graph: building, differentiating and running them.

mod calculus;
mod cancellation;
mod function;
mod graph;
mod program;
#[cfg(test)]
mod tests;

pub(super) use calculus::{Derivation, Partial};
pub(super) use function::{Function, functions_of_one_argument};
pub(super) use graph::{Graph, Leaf, Term, graph_too_large, most_nodes};
pub(super) use program::{Program, RESERVED_CELLS};
