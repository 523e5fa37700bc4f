//! Runs on real ranks, under `mpiexec`.

#[macro_use]
mod launch;

mod allocations;
mod bad_input;
mod equal_to_c;
mod faults;
mod rod;
mod runs;
mod safeguards;
mod slab;
mod starts;
mod whole;
