//! The fence around SUNDIALS: owners of its objects, and the functions that it calls back.
//!
//! [`Integrator`] is the only door. No sequence of calls on it can corrupt memory; whether the
//! calls make sense is for the solver above to decide.

mod attach;
#[cfg(feature = "_c-problems")]
pub(crate) mod c_problems;
#[cfg(feature = "mpi")]
mod communicator;
mod context;
mod counters;
mod extras;
#[cfg(feature = "reference")]
pub(crate) mod fusing;
mod gmres_cycle;
mod inbox;
mod integrator;
mod krylov;
mod linear_solver;
#[cfg_attr(sundials_has_logger_hook, path = "logger_hook.rs")]
mod logger;
mod matrix;
mod order_vote;
#[cfg(feature = "reference")]
pub(crate) mod plain;
#[cfg(feature = "reference")]
pub(crate) mod plain_callbacks;
mod probe;
mod quirks;
mod setup;
mod shared_ops;
mod sys;
mod trampolines;
mod vector;
mod vector_ops;

#[cfg(feature = "mpi")]
pub(crate) use communicator::{Communicator, Unreachable};
pub(crate) use integrator::Integrator;
pub(crate) use order_vote::CALM_ERROR;
pub(crate) use probe::Probe;
#[cfg(feature = "reference")]
pub(crate) use quirks::sundials_version;
pub(crate) use sys::flags;
pub(crate) use trampolines::{Reply, Responder, SensitivityVectors};
