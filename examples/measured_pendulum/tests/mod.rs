//! None of these needs the dataset.

mod commands;
mod fitting;
mod reading;
mod scoring;
