//! Problems and assertions that the test binaries share.
#![allow(dead_code, unused_imports, reason = "each binary uses some of them")]

pub mod checks;
pub mod models;
pub mod problems;
pub mod stabilised;
pub mod suspects;
pub mod test_set;
#[cfg(feature = "_c-problems")]
pub mod twins;
