//! None of these needs the dataset.

mod commands;
mod fitting;
mod lagrangian;
mod reading;
mod scoring;
