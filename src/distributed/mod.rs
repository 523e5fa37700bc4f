#![doc = include_str!("../../docs/distributed.md")]

mod gather;
mod halo;
mod link;
mod partition;
mod report;
mod solver;

pub use link::Traffic;
pub use partition::Partition;
pub use solver::OnRank;
