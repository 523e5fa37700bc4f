//! The solver: building it, and the loops that drive IDA.
//!
//! [`Ida`] holds the user's callbacks and an [`Engine`], which is not generic. The engine keeps a
//! session for each size of problem in turn, and the session owns the integrator.

mod adapter;
mod builder;
mod carry_over;
mod departure;
mod engine;
mod failure;
mod first_step;
mod forward;
mod ida;
mod jacobian_check;
mod lookahead;
mod recorder;
mod roots;
mod session;
mod solution_at;
mod stepping;
mod stops;
mod sweep;
mod watch;

pub use builder::{Builder, Problem};
pub(crate) use engine::Engine;
pub use ida::Ida;
#[cfg(feature = "reference")]
pub(crate) use recorder::Recorder;
pub(crate) use stepping::indistinguishable;
pub(crate) use watch::Recording;
