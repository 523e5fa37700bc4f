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
#[path = "../common/stabilised.rs"]
mod stabilised;
mod starts;
mod whole;
