//! Consistent values and steady states: a solver of our own, and the check of what `IDACalcIC` gave.

mod coupled;
mod hidden;
mod line;
mod methods;
mod newton;
mod plain;
mod pseudo_time;
mod roles;
mod screen;
mod site;
mod slopes;
mod starter;

pub(crate) use starter::{Ruling, StartGoal, Starter};
