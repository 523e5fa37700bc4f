//! Moving a point onto the equations and their derivatives: for a start, and for each output.

mod derivative;
mod least_change;
mod newton;
mod projection;
mod start;
mod unsolved;

pub(super) use newton::{Newton, Workspace};
pub(super) use unsolved::Stuck;
