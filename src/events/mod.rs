//! Roots, stop times and a model's branches. Nothing here knows the integrator.

mod attention;
mod bracket;
mod flow;
mod function;
mod path;
mod scan;
mod stops;
mod switch;
#[cfg(test)]
mod tests;
mod tracker;

pub(crate) use attention::{Attention, Chatter};
pub(crate) use flow::Flow;
pub(crate) use path::{Junction, Path, Span, Version};
pub(crate) use stops::{Stops, check_ahead};
pub(crate) use switch::{Switch, first_switch};
pub(crate) use tracker::{Sides, Tracker};
