//! A logger that hands SUNDIALS' warnings to the inbox, for releases before 7.8. Their public interface
//! can direct warnings only to files.

use std::ffi::{c_char, c_int, c_void};
use std::ptr::{self, NonNull};

use super::inbox::Inbox;
use super::sys::*;
use crate::memory::OutOfMemory;

const _: () = assert!(
    BOUND_VERSION_MINOR < 8,
    "build.rs has not found the hook of the logger"
);

pub(super) struct Logger(NonNull<RawLogger>);

/// Receives the logger, the level, the place, the function, the text and its arguments. x86 and ARM, of
/// 32 and of 64 bits, pass that `va_list` as one word. It is never read.
type QueueMessage = unsafe extern "C" fn(
    *const RawLogger,
    SUNLogLevel,
    *const c_char,
    *const c_char,
    *const c_char,
    *mut c_void,
) -> SUNErrCode;

/// `struct SUNLogger_`. With `queuemsg` set, `SUNLogger_QueueMsg` reads no other field, and since the
/// context does not own the logger, nothing flushes or destroys it.
#[repr(C)]
struct RawLogger {
    comm_and_rank: [c_int; 2],
    files_and_format: [*mut c_void; 6],
    content: *const Inbox,
    queuemsg: QueueMessage,
    flush_and_destroy: [*mut c_void; 2],
}

impl Logger {
    /// # Safety
    /// `inbox` outlives the logger's use.
    pub unsafe fn new(inbox: *const Inbox) -> Result<Self, OutOfMemory> {
        Ok(Self(NonNull::from(Box::leak(Box::new(RawLogger {
            comm_and_rank: [0; 2],
            files_and_format: [ptr::null_mut(); 6],
            content: inbox,
            queuemsg: queue,
            flush_and_destroy: [ptr::null_mut(); 2],
        })))))
    }

    pub fn raw(&self) -> SUNLogger {
        self.0.as_ptr().cast()
    }
}

impl Drop for Logger {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and its context is gone.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

unsafe extern "C" fn queue(
    logger: *const RawLogger,
    level: SUNLogLevel,
    _place: *const c_char,
    function: *const c_char,
    text: *const c_char,
    _arguments: *mut c_void,
) -> SUNErrCode {
    // SAFETY: the logger is ours, and holds a live inbox. IDAProcessError passes C strings that it has
    // already formatted.
    unsafe { (*(*logger).content).log(level, function, text) }
}
