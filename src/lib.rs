//! A safe interface to SUNDIALS IDA, the solver for differential-algebraic equations
//! F(t, y, y') = 0, with the API of Python's scikits.odes.
//!
//! ```
//! use sundials_ida::{Ida, InitCond};
//!
//! // x' = -x, and 0 = z - x².
//! let mut solver = Ida::builder(|_t, y, yp, r| {
//!     r[0] = yp[0] + y[0];
//!     r[1] = y[1] - y[0] * y[0];
//! })
//! .algebraic_vars_idx([1])
//! .compute_initcond(InitCond::Yp0)
//! .build()?;
//!
//! let solution = solver.solve_from([0.0, 1.0], [3.0, 1.0])?;
//! assert!((solution.values.y[[0, 1]] - 9.0).abs() < 1e-5);
//! assert!((solution.values.y[[1, 0]] - 3.0 / std::f64::consts::E).abs() < 1e-4);
//! # Ok::<(), sundials_ida::Error>(())
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | state a problem | [`Ida::builder`], [`Ida::mass_form`], [`Ida::ode`], [`Problem`], [`Model`] |
//! | have its index lowered, or its equations derived | [`Ida::any_index`], [`Lagrangian`] |
//! | set options and callbacks | [`Builder`], [`LinSolver`], [`Settings`] |
//! | run it | [`Ida::solve`], [`Ida::step`], [`Ida::solve_each`] |
//! | react to events | [`Builder::rootfn`], [`Builder::stop_times`], [`Event`] |
//! | go on later, or elsewhere | [`Ida::checkpoint`], [`Ida::resume`] |
//! | read the result | [`Solution`], [`Stats`], [`Error`] |
//! | differentiate it | [`Builder::sensitivities`], [`Ida::gradient`], [`Events`] |
//! | learn more | the [`manual`] |
//!
//! The default features are `bundled` (without it, an installed SUNDIALS is linked) and `sparse`
//! (sparse LU). The others are `mpi` (one problem on many processes, in the module `distributed`),
//! `reference` (comparison with plain C IDA), `serde` and `tracing`.

mod adjoint;
mod api;
mod audit;
mod autodiff;
mod derivatives;
mod diagnose;
#[cfg(feature = "mpi")]
pub mod distributed;
mod error;
mod events;
#[allow(unsafe_code)]
mod ffi;
mod finding;
mod finite;
mod jacobian;
#[allow(unsafe_code)]
mod kernels;
mod ledger;
mod linear;
#[cfg(any(doc, doctest))]
pub mod manual;
mod memory;
mod names;
mod problem;
#[cfg(feature = "reference")]
pub mod reference;
mod results;
mod run;
mod sensitivity;
mod start;
mod structure;
mod team;
mod transform;

#[cfg(feature = "_refusals")]
#[doc(hidden)]
pub use memory::refusals;
#[cfg(feature = "mpi")]
pub use mpi;
pub use {anyhow, ndarray};

pub use adjoint::Gradient;
pub use api::{Builder, Ida, Problem, Settings, odeint};
pub use autodiff::{Model, Objective, Scalar};
pub use diagnose::JacobianCheck;
pub use error::{Error, ErrorKind};
pub use finding::{Cause, Finding, JacobianPart, WrongEntry};
pub use jacobian::Jacobian;
pub use problem::{
    Action, CancelToken, Constraint, Event, Events, Floats, InitCond, Kernels, LinSolver,
    Linearization, Message, Outcome, Progress, Recoverable,
};
pub use results::{
    Checkpoint, Crossing, Direction, Flag, LinSolverUsed, Recovery, RootSensitivity, Row, Solution,
    Stats, Step, Structure, Trajectory,
};
pub use transform::Lagrangian;
