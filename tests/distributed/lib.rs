//! Compiles the snippets that need MPI, without the many dependencies of the crate's own tests.

#[cfg(all(doctest, feature = "mpi"))]
#[doc = include_str!("../../docs/distributed.md")]
mod manual {}

/// A solver stays on its thread, as MPI requires.
///
/// ```compile_fail,E0277
/// # use sundials_ida::{Ida, distributed::Partition};
/// fn elsewhere(partition: Partition) {
///     let builder = Ida::distributed(partition, |_t, _y, _yp, _r| ());
///     std::thread::spawn(move || drop(builder));
/// }
/// ```
#[cfg(all(doctest, feature = "mpi"))]
mod threads {}
