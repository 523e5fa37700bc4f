//! Equations of any index, and Lagrangians, as systems that IDA can take.
//!
//! The user's code is recorded as expressions (`recording`, `expression`). The `analysis` finds what
//! to differentiate, `system` states the result at index 2, and `consistency` puts starts and
//! outputs on it. The run sees all this as a [`Rewriting`](crate::problem::Rewriting).

mod analysis;
mod consistency;
mod elimination;
mod expression;
pub(crate) mod lagrangian;
mod recording;
mod reduction;
mod rewriting;
mod system;
mod wording;

pub use lagrangian::Lagrangian;
pub(crate) use recording::Form;
pub(crate) use rewriting::Reduced;
