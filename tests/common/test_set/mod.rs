//! Problems of the Test Set for IVP Solvers, with their published references.

pub mod andrews;
pub mod caraxis;
pub mod transistor;
pub mod tube;
