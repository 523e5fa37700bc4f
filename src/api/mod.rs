//! The solver as users build and hold it. This is the only layer that is generic over their data.

mod any_index;
mod arguments;
mod builder;
mod checkpoints;
mod ida;
mod jacobian_check;
mod solution_at;
mod together;

#[cfg(feature = "reference")]
pub(crate) use arguments::Arguments;
pub use builder::{Builder, Problem, Settings, odeint};
pub use ida::Ida;
