//! A logger that hands SUNDIALS' warnings to the inbox, through the hook that came with 7.8.

use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use super::inbox::Inbox;
use super::sys::*;
use crate::memory::OutOfMemory;

pub(super) struct Logger(SUNLogger);

impl Logger {
    /// # Safety
    /// `inbox` outlives the logger's use.
    pub unsafe fn new(inbox: *const Inbox) -> Result<Self, OutOfMemory> {
        let mut raw = ptr::null_mut();
        // SAFETY: unlike `SUNLogger_CreateFromEnv`, it opens no file. The hooks get a live logger.
        unsafe {
            if SUNLogger_Create(SUN_COMM_NULL as SUNComm, 0, &mut raw) != 0 {
                return Err(OutOfMemory { bytes: 128 });
            }
            SUNLogger_SetQueueAndFlushMsgFns(
                raw,
                Some(queue),
                Some(flush),
                inbox.cast_mut().cast(),
            );
        }
        Ok(Self(raw))
    }

    pub fn raw(&self) -> SUNLogger {
        self.0
    }
}

impl Drop for Logger {
    fn drop(&mut self) {
        // SAFETY: it came from `SUNLogger_Create`, and its context is gone.
        unsafe { SUNLogger_Destroy(&mut self.0) };
    }
}

unsafe extern "C" fn queue(
    _logger: SUNLogger,
    level: SUNLogLevel,
    _prefix: *const c_char,
    _rank: c_int,
    _place: *const c_char,
    function: *const c_char,
    text: *const c_char,
    inbox: *mut c_void,
) -> SUNErrCode {
    // SAFETY: this is the inbox that was registered with the hook, and SUNDIALS passes C strings.
    unsafe { (*inbox.cast::<Inbox>()).log(level, function, text) }
}

extern "C" fn flush(_logger: SUNLogger, _level: SUNLogLevel, _inbox: *mut c_void) -> SUNErrCode {
    0
}
