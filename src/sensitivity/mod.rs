//! Forward sensitivities, and what both kinds of derivative need at an event.

mod forward;
mod leaks;
mod passage;
mod root_slopes;
mod scales;

pub(crate) use forward::Forward;
pub(crate) use leaks::{LEAK_CHECK_CALLS, check_for_leaks, check_function_for_leaks};
pub(crate) use passage::{Companion, Passage, Side, Timing, dot, steep_reset};
pub(crate) use root_slopes::{RootDifferences, root_slopes};
