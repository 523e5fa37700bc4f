//! A safe interface to the SUNDIALS IDA solver.
#![allow(dead_code, unused_imports)]

mod autodiff;
mod diagnose;
mod error;
#[allow(unsafe_code)]
mod ffi;
mod finding;
mod finite;
mod jacobian;
#[allow(unsafe_code)]
mod kernels;
mod memory;
mod names;
mod pattern;
mod problem;
mod results;
mod sensitivity;
mod solver;

pub use {anyhow, ndarray};

pub use autodiff::{Model, Objective, Scalar};
pub use error::{Error, ErrorKind};
pub use finding::{Cause, Finding};
pub use jacobian::Jacobian;
pub use problem::{
    Action, CancelToken, Constraint, Event, Floats, InitCond, Kernels, LinSolver, Linearization,
    Message, Outcome, Progress, Recoverable,
};
pub use results::{
    Crossing, Direction, Flag, LinSolverUsed, Row, Solution, Stats, Step, Trajectory,
};
pub use sensitivity::Gradient;
pub use solver::{Builder, Ida, Problem};
