//! Derivatives that nobody has to write: forward and reverse mode, and the tracing of sparsity.
//!
//! A [`Model`] is evaluated on numbers that carry a derivative beside their value. Only the model's
//! own code is compiled for each kind of number; everything else sees a `dyn Differentiable`.

mod active;
mod failure;
mod frame;
mod graph;
mod lanes;
mod model;
mod outlook;
mod point;
mod recorded;
mod reverse;
mod rows;
mod scalar;
mod slopes;
mod sweep;
mod swept;
mod tangents;
#[cfg(test)]
pub(crate) mod tests;
mod trace;

pub(crate) use failure::Failure;
pub(crate) use model::{Differentiable, DifferentiableObjective, ObjectiveTerm, OnTape};
pub use model::{Model, Objective};
pub(crate) use outlook::{Kinds, Outlook};
pub(crate) use point::{Point, Weights, scatter, signed_scatter};
pub(crate) use reverse::Tape;
pub(crate) use rows::Rows;
pub use scalar::Scalar;
pub(crate) use scalar::Sealed;
pub(crate) use slopes::{Slopes, TimedTape};
pub(crate) use sweep::{Branching, Sweep, SweptFunction};
pub(crate) use swept::Swept;
pub(crate) use tangents::{Seed, Tangents};
pub(crate) use trace::trace;
