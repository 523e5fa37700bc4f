//! Moving a point onto the equations and their derivatives: for a start, and for each output.

mod derivative;
mod impulse;
mod least_change;
mod newton;
mod projection;
mod rounding;
mod start;
mod switch;
mod unsolved;

pub(super) use newton::{FollowerNewton, Workspace};
pub(super) use start::Leeway;
pub(super) use unsolved::Stuck;
