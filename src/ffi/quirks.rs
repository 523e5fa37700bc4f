//! All that we assume of IDAS beyond its public interface. It was read from the source of the bundled
//! release, and `vendor/bindings.h` refuses any release after the last on which the tests have run.
//!
//! | Assumption | Relied on by | Test that fails without it |
//! | --- | --- | --- |
//! | A context needs no more than its logger, in the layout of a private header | `context` | every run |
//! | Before 7.8, the layout of the logger | `logger` | the one in `context` |
//! | `IDAGetSolution`, which only a private header declares, interpolates as `IDASolve` does | `integrator` | `equal_to_c` |
//! | Single steps are those of a call that takes several | `integrator` | `equal_to_c` |
//! | `IDASolve` only writes the y and y' that it is given, so they may be others in each call | `integrator` | `equal_to_c` |
//! | A step that passes a stop time by rounding has t set to it; one that ends within rounding short of it keeps its t, and returns the state at the stop time | `integrator`, `run::stepper` | |
//! | A stop time beyond the time asked for is not reported, and one not reached outlasts a restart | `integrator` | |
//! | Between steps a direct solver keeps its factors, and a solve with them changes nothing in IDA | `integrator` | `equal_to_c` |
//! | The getters, `IDAGetDky` among them, may be called from a callback | `probe`, `trampolines`, `krylov` | |
//! | The histories of quadratures and sensitivities have room only for the order at their set-up | `setup` | |
//! | The first two failures of the error test ignore their limit: [`LEAST_ERROR_FAILURES`] | `integrator` | `stepping` |
//! | A failed `jac_times_setupfn` is called unrecoverable, always: [`FALSE_ALARM`] | `context` | `failing_callbacks` |
//! | Callbacks get live vectors of ours, and no output is also an input | `trampolines` | `make memcheck` |
//! | The first weights asked for are those of y, and the next norm taken is that of y | `trampolines` | `equal_to_c`, `sensitivities` |
//! | A failed residual before the sensitivities' correction leaves the step half done | `trampolines` | `random_calls` |
//! | A fatal first call of the integrands crashes while it formats its message | `trampolines` | `failing_callbacks` |
//! | A linear solver's unknown flags count as success, and TFQMR calls one retry fatal | `trampolines`, `linear_solver` | `failing_callbacks` |
//! | GMRES keeps its basis in its content, and leaves a solution of no iterations in its work vector | `gmres_cycle` | `equal_to_c` |
//! | A Krylov solver's content holds IDA's memory, operators and weights, and IDA takes the count of iterations from there | `krylov` | `krylov_scales` |
//! | FGMRES preconditions on the right whatever it is told | `krylov` | |
//! | A Krylov solver that expects a preconditioner calls it without looking whether there is one | `linear_solver` | |
//! | The band preconditioner's two serial vectors meet only each other, and a restart keeps its counter | `vector_ops`, `counters` | |
//! | IDA's sums of arrays of vectors feed each result into the next, and no array is empty | `vector_ops` | `equal_to_c` |
//! | Allocations go unchecked, and vectors and matrices are reached only through their tables | `vector`, `matrix`, `setup`, `attach` | `long_lived` |
//! | The tolerance setters crash a run under way, and a weight function does not | `setup` | `stepping` |
//! | A restart leaves the linear solver's counters stale | `counters` | `stepping` |
//! | In a step, norms of one vector serve only to lower the order: [`ESTIMATES_CLONE`] | `order_vote` | `hard_derivatives` |
//! | Quadratures refuse a time within rounding of the step's start | `extras` | `random_calls` |
//!
//! An empty cell is an assumption for which no single test is known to stand.

use std::ffi::c_int;

use super::sys::*;
use crate::error::{Error, ErrorKind};

const _: () = assert!(
    SUNDIALS_VERSION_MAJOR == 7 && SUNDIALS_VERSION_MINOR == BOUND_VERSION_MINOR,
    "sundials-sys was built for another SUNDIALS than SUNDIALS_INCLUDE_DIR now names; run `cargo \
     clean -p sundials-sys`"
);

/// That of the library which the program has loaded.
pub(crate) fn sundials_version() -> [c_int; 3] {
    let ([mut major, mut minor, mut patch], mut label) = ([0; 3], [0; 256]);
    // SAFETY: it writes three numbers, and a label no longer than it is told.
    unsafe {
        SUNDIALSGetVersionNumber(&mut major, &mut minor, &mut patch, label.as_mut_ptr(), 255)
    };
    [major, minor, patch]
}

/// All shared libraries of SUNDIALS 7 go by one name, though their layouts differ.
pub(super) fn check_version() -> Result<(), Error> {
    let [major, minor, _] = sundials_version();
    if [major, minor] == [7, BOUND_VERSION_MINOR as c_int] {
        return Ok(());
    }
    let message = format!(
        "this program was built for SUNDIALS 7.{BOUND_VERSION_MINOR}, but has loaded {major}.{minor}; \
         put the right one first on the library path, or build it again"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

/// An installed SUNDIALS may count in 32 bits.
pub(super) fn check_countable(entries: usize) -> Result<(), Error> {
    let message = || {
        format!(
            "a matrix of {entries} entries is more than the indices of this SUNDIALS can count; use \
             `LinSolver::auto()`, or the feature `bundled`"
        )
    };
    match sunindextype::try_from(entries) {
        Ok(_) => Ok(()),
        Err(_) => Err(Error::new(ErrorKind::LimitExceeded, message())),
    }
}

/// A lower limit on the failures of the error test acts as this one.
pub(super) const LEAST_ERROR_FAILURES: usize = 3;

/// Which of the vectors that `IDAInit` clones, from 0, holds the error estimates at lower orders.
pub(super) const ESTIMATES_CLONE: usize = 2;

/// The code of the message that follows a failed `jac_times_setupfn`. If the failure was fatal, a
/// second message says so.
pub(super) const FALSE_ALARM: c_int = 0;
