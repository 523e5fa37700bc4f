//! What a run gives back: plain data.

mod checkpoint;
mod dense_output;
#[cfg(feature = "serde")]
mod format;
mod recovery;
mod solution;
mod stats;
mod step;
mod structure;

pub use checkpoint::Checkpoint;
pub(crate) use dense_output::DenseOutput;
pub use recovery::Recovery;
pub use solution::{Solution, Trajectory};
pub use stats::{LinSolverUsed, Stats};
pub use step::{Crossing, Direction, Flag, RootSensitivity, Row, Step};
pub use structure::Structure;
