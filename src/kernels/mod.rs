//! Tuned vector operations and factorisations. Nothing here knows a SUNDIALS type.

mod gmres;
pub(crate) mod gram_schmidt;
mod ilu;
mod isa;
mod lu;
pub(crate) mod passes;
mod pattern_lu;
pub(crate) mod vector;

pub(crate) use gmres::{Gmres, Goal, Reached, norm};
pub(crate) use ilu::Ilu;
pub(crate) use isa::Isa;
pub(crate) use lu::{LeanLu, StoredLu};
pub(crate) use pattern_lu::{FactorError, PatternLu};
