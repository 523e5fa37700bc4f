//! Which equations must be differentiated, and how often.

mod aliases;
mod combination;
mod equations;
mod shape;
mod signature;

pub(super) use combination::Constants;
pub(super) use equations::{Equations, Jet};
pub(super) use shape::Shape;
