//! A safe interface to the SUNDIALS IDA solver.
#![allow(dead_code, unused_imports)]

mod autodiff;
#[allow(unsafe_code)]
mod kernels;
mod memory;
mod pattern;

pub use autodiff::{Model, Objective, Scalar};
