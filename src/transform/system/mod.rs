//! The system of index 2 that IDA integrates, for each branch that the model takes.

mod addresses;
mod branch;
mod follower;
mod stabilised;
mod stage;

pub(super) use addresses::Addresses;
pub(super) use branch::Along;
pub(super) use follower::{Follower, Snag};
pub(super) use stage::{LevelEquations, Levels};
