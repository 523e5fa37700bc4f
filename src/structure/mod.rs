//! What follows from where a matrix is non-zero: patterns, colouring, ordering, matching, the index.

mod colouring;
mod index;
mod long_rows;
mod matching;
mod matrix;
mod offsets;
mod ordering;
mod pattern;
mod refine;
mod witnesses;

pub(crate) use colouring::Colouring;
pub(crate) use index::{HighIndex, high_index};
pub(crate) use long_rows::long_rows;
pub(crate) use matching::{TooCostly, surplus_seekers};
pub(crate) use matrix::SparseMatrix;
pub(crate) use offsets::Offsets;
pub(crate) use ordering::reverse_cuthill_mckee;
pub(crate) use pattern::{Dependencies, Pattern, TooDense};
pub(crate) use refine::{Entries, refine};
pub(crate) use witnesses::witnessed_groups;
