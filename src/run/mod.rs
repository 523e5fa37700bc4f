//! One run of IDA, from its start through its steps, events and restarts.
//!
//! The [`Engine`] holds the settings, and an `ActiveRun` for the current number of unknowns. The run
//! decides what happens next, and its `Stepper` has IDA take one step at a time.

mod adapter;
mod amendments;
mod blur;
mod branches;
mod checkpoint;
mod engine;
mod euler;
mod failure;
mod floors;
mod guard;
mod guided;
mod handler;
mod history;
mod inspector;
mod life_cycle;
mod mark;
mod messages;
mod outputs;
mod passages;
mod polish;
mod projected;
mod recorder;
mod root_views;
mod roots;
mod settler;
mod state;
mod stepper;
mod sweep;
mod watch;

pub(crate) use engine::Engine;
pub(crate) use history::History;
pub(crate) use life_cycle::{Goal, Restart, indistinguishable};
#[cfg(feature = "reference")]
pub(crate) use recorder::Recorder;
