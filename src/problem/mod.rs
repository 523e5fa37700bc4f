//! What the user states: callbacks, options and their validation, events.

mod callbacks;
mod checked;
mod event;
mod inputs;
mod interrupt;
mod linsolver;
mod model_events;
mod options;
mod outcome;
mod provided;
mod refusal;
mod rewriting;
mod rewriting_options;
mod sharing;
mod tolerances;
mod validation;

pub(crate) use callbacks::{Callbacks, System};
pub use callbacks::{Linearization, Message, Progress};
pub(crate) use checked::Checked;
pub use event::{Action, Event};
pub(crate) use event::{Changes, EventState};
pub use inputs::Floats;
pub(crate) use inputs::{Times, check_finite, check_length, check_time, collect, collect_floats};
pub use interrupt::CancelToken;
pub use linsolver::LinSolver;
pub(crate) use linsolver::{Krylov, Method};
pub use model_events::Events;
pub(crate) use options::Options;
pub use options::{Constraint, InitCond, Kernels};
pub use outcome::{Outcome, Recoverable};
pub(crate) use provided::Provided;
pub(crate) use refusal::{Callee, OwnFailure, Refusal, Setback, Trouble, callback_failed};
pub(crate) use rewriting::{Brink, Draft, Extension, Perturbations, Request, Rewriting};
pub(crate) use tolerances::{Absolute, Tolerances};
