//! Where Jacobians and their products come from: the user's code, exact derivatives or differences.

mod careful;
mod central;
mod differentiator;
mod directional;
mod full_rows;
pub(crate) mod increments;
mod iteration_matrix;
mod probing;
mod quotients;
mod renewal;
mod source;
mod sparse_jacobian;
mod stencil;
#[cfg(test)]
mod tests;
mod witnessed;

pub(crate) use differentiator::{Differencing, Differentiator};
pub(crate) use directional::Directional;
pub(crate) use iteration_matrix::IterationMatrix;
pub(crate) use probing::{probe, probe_union};
pub(crate) use quotients::Quotients;
pub(crate) use source::Source;
pub(crate) use sparse_jacobian::SparseJacobian;
