//! Roots and stop times. Nothing here knows the integrator.

mod bracket;
mod function;
mod path;
mod scan;
mod stops;
#[cfg(test)]
mod tests;
mod tracker;

pub(crate) use path::{Junction, Path, Span, Version};
pub(crate) use stops::{Stops, check_ahead};
pub(crate) use tracker::Tracker;
