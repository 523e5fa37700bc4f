//! Check this crate against C IDA on your own problem, with [`Ida::compare_with_c`]. Needs the
//! feature `reference`.
//!
//! The other side is a short C program (`vendor/driver.c`) that calls IDA as its manual describes,
//! on SUNDIALS' own vectors, matrices and linear solvers.

#[cfg(feature = "_c-problems")]
#[doc(hidden)]
pub mod c_problems;
mod comparison;
mod report;
mod run;
mod validate;

pub use comparison::{Comparison, Difference};
pub use run::Run;

#[cfg(doc)]
use crate::Ida;
