//! All that we assume of IDAS beyond its public interface, and the check that it is a release whose
//! source has been read against this list.
//!
//! | Assumption | Relied on by | Test that fails without it |
//! | --- | --- | --- |
//! | The layout of the context: [`RawContext`] | `context` | every run |
//! | The layout of the logger: [`RawLogger`] | `context` | the one below |
//! | `IDAGetSolution`, which only a private header declares, interpolates as `IDASolve` does | `integrator` | `equal_to_c` |
//! | Single steps are those of a call that takes several | `integrator` | `equal_to_c` |
//! | The first two failures of the error test ignore their limit: [`LEAST_ERROR_FAILURES`] | `integrator` | `stepping` |
//! | A failed `jac_times_setupfn` is called unrecoverable, always: [`FALSE_ALARM`] | `context` | `failing_callbacks` |
//! | Callbacks get live vectors of ours, and no output is also an input | `trampolines` | `make memcheck` |
//! | The first weights asked for are those of y, and the next norm taken is that of y | `trampolines` | `equal_to_c`, `sensitivities` |
//! | A failed residual before the sensitivities' correction leaves the step half done | `trampolines` | `random_calls` |
//! | A fatal first call of the integrands crashes while it formats its message | `trampolines` | `failing_callbacks` |
//! | A linear solver's unknown flags count as success, and TFQMR calls one retry fatal | `trampolines`, `linear_solver` | `failing_callbacks` |
//! | GMRES keeps its basis in its content, and leaves a solution of no iterations in its work vector | `gmres` | `equal_to_c` |
//! | Allocations go unchecked, and vectors and matrices are reached only through their tables | `vector`, `matrix`, `setup` | `long_lived` |
//! | The tolerance setters crash a run under way, and a weight function does not | `setup` | `stepping` |
//! | A restart leaves the linear solver's counters stale | `counters` | `stepping` |
//! | In a step, norms of one vector serve only to lower the order: [`ESTIMATES_CLONE`] | `order_vote` | `hard_derivatives` |
//! | Quadratures refuse a time within rounding of the step's start | `extras` | `random_calls` |

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use super::sys::*;

/// The releases that have been checked.
const CHECKED: &[[u32; 3]] = &[[7, 1, 1]];

const _: () = assert!(
    is_checked([
        SUNDIALS_VERSION_MAJOR,
        SUNDIALS_VERSION_MINOR,
        SUNDIALS_VERSION_PATCH
    ]),
    "sundials-ida has not been checked against this release of SUNDIALS; use one that \
     src/ffi/quirks.rs lists"
);

const fn is_checked(version: [u32; 3]) -> bool {
    let mut rest = CHECKED;
    while let [[major, minor, patch], others @ ..] = rest {
        if *major == version[0] && *minor == version[1] && *patch == version[2] {
            return true;
        }
        rest = others;
    }
    false
}

/// A lower limit on the failures of the error test acts as this one.
pub(super) const LEAST_ERROR_FAILURES: usize = 3;

/// Which of the vectors that `IDAInit` clones, from 0, holds the error estimates at lower orders.
pub(super) const ESTIMATES_CLONE: usize = 2;

/// The code of the message that follows a failed `jac_times_setupfn`. If the failure was fatal, a
/// second message says so.
pub(super) const FALSE_ALARM: c_int = 0;

/// x86 and ARM, of 32 and of 64 bits, pass a `va_list` as one word. It is never read.
pub(super) type VaList = *mut c_void;

/// `struct SUNContext_`. We fill it ourselves because `SUNContext_Create` empties the files that the
/// `SUNLOGGER_*` environment variables name, and crashes if it cannot.
#[repr(C)]
pub(super) struct RawContext {
    profiler: *mut c_void,
    own_profiler: c_int,
    logger: *mut RawLogger,
    own_logger: c_int,
    last_err: SUNErrCode,
    err_handler: *mut c_void,
    comm: SUNComm,
}

impl RawContext {
    pub fn new(logger: *mut RawLogger) -> Self {
        Self {
            profiler: ptr::null_mut(),
            own_profiler: 0,
            logger,
            own_logger: 0,
            last_err: 0,
            err_handler: ptr::null_mut(),
            comm: SUN_COMM_NULL as SUNComm,
        }
    }
}

/// Receives the logger, the level, the place, the function, the text and its arguments.
type QueueMessage = unsafe extern "C" fn(
    *const RawLogger,
    SUNLogLevel,
    *const c_char,
    *const c_char,
    *const c_char,
    VaList,
) -> SUNErrCode;

/// `struct SUNLogger_`. Warnings go only to a logger, which the public interface can direct only to
/// files. With `queuemsg` set, `SUNLogger_QueueMsg` reads no other field, and since the context does
/// not own the logger, nothing flushes or destroys it.
#[repr(C)]
pub(super) struct RawLogger {
    comm_and_rank: [c_int; 2],
    files_format_and_content: [*mut c_void; 7],
    queuemsg: QueueMessage,
    flush_and_destroy: [*mut c_void; 2],
}

impl RawLogger {
    pub fn new(queuemsg: QueueMessage) -> Self {
        Self {
            comm_and_rank: [0; 2],
            files_format_and_content: [ptr::null_mut(); 7],
            queuemsg,
            flush_and_destroy: [ptr::null_mut(); 2],
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sundials_finds_our_logger_and_its_function() {
        unsafe extern "C" fn answer(
            _: *const RawLogger,
            _: SUNLogLevel,
            _: *const c_char,
            _: *const c_char,
            _: *const c_char,
            _: VaList,
        ) -> SUNErrCode {
            77
        }
        let mut logger = RawLogger::new(answer);
        let mut context = RawContext::new(&raw mut logger);
        let (mut found, text) = (ptr::null_mut(), c"".as_ptr());
        // SAFETY: both live until the end of the test, and the text has no placeholder.
        let code = unsafe {
            SUNContext_GetLogger((&raw mut context).cast(), &mut found);
            SUNLogger_QueueMsg(found, SUNLogLevel_SUN_LOGLEVEL_WARNING, text, text, text)
        };
        assert_eq!(code, 77);
        assert!(!is_checked([7, 1, 0]));
    }
}
