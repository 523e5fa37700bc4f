//! The SUNDIALS context, with its errors and warnings kept instead of printed.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

use super::sys::*;
use crate::problem::Message;

/// One failure brings a few messages, and IDA itself stops warning after ten.
const MAX_MESSAGES: usize = 64;

/// x86 and ARM, of 32 and of 64 bits, pass a `va_list` as one word. It is never read.
type VaList = *mut c_void;

pub(super) struct Context {
    raw: SUNContext,
    /// From `Box::into_raw`, since C holds a pointer to it.
    inbox: *mut Inbox,
}

/// `struct SUNContext_` of SUNDIALS 7.1.1. We fill it ourselves because `SUNContext_Create` empties
/// the files that the `SUNLOGGER_*` environment variables name, and crashes if it cannot.
#[repr(C)]
struct RawContext {
    profiler: *mut c_void,
    own_profiler: c_int,
    logger: *mut Inbox,
    own_logger: c_int,
    last_err: SUNErrCode,
    err_handler: *mut c_void,
    comm: SUNComm,
}

/// SUNDIALS sends warnings only to a logger, and its public interface can direct a logger only to
/// files. So this begins with `struct SUNLogger_` of SUNDIALS 7.1.1, whose `queuemsg` replaces the
/// printing. `SUNLogger_QueueMsg` then reads no other field, and since the context does not own the
/// logger, nothing flushes or destroys it.
#[repr(C)]
struct Inbox {
    comm_and_rank: [c_int; 2],
    files_format_and_content: [*mut c_void; 7],
    queuemsg: unsafe extern "C" fn(
        *const Inbox,
        SUNLogLevel,
        *const c_char,
        *const c_char,
        *const c_char,
        VaList,
    ) -> SUNErrCode,
    flush_and_destroy: [*mut c_void; 2],
    messages: RefCell<Vec<Message>>,
    has_listener: Cell<bool>,
}

impl Context {
    pub fn new() -> Self {
        let inbox = Box::into_raw(Box::new(Inbox {
            comm_and_rank: [0; 2],
            files_format_and_content: [ptr::null_mut(); 7],
            queuemsg: keep_warning,
            flush_and_destroy: [ptr::null_mut(); 2],
            messages: RefCell::default(),
            has_listener: Cell::new(false),
        }));
        let raw: SUNContext = Box::into_raw(Box::new(RawContext {
            profiler: ptr::null_mut(),
            own_profiler: 0,
            logger: inbox,
            own_logger: 0,
            last_err: 0,
            err_handler: ptr::null_mut(),
            comm: SUN_COMM_NULL as SUNComm,
        }))
        .cast();
        // SAFETY: the context is complete, and `drop` frees it before the inbox.
        unsafe { SUNContext_PushErrHandler(raw, Some(keep_error), inbox.cast()) };
        Self { raw, inbox }
    }

    pub fn raw(&self) -> SUNContext {
        self.raw
    }

    /// Warnings can come in every call, so they are kept only for a handler or for `tracing`.
    pub fn set_listener(&self, present: bool) {
        // SAFETY: the inbox lives as long as `self`, and is only ever shared.
        unsafe { &*self.inbox }.has_listener.set(present);
    }

    /// What SUNDIALS has said since the last call.
    pub fn take_messages(&self) -> Vec<Message> {
        // SAFETY: the inbox lives as long as `self`, and is only ever shared.
        unsafe { &*self.inbox }.messages.take()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: both are owned by `self`, and `Integrator` drops its context last.
        unsafe {
            SUNContext_ClearErrHandlers(self.raw);
            drop(Box::from_raw(self.raw.cast::<RawContext>()));
            drop(Box::from_raw(self.inbox));
        }
    }
}

impl Inbox {
    /// # Safety
    /// Each pointer is null or a C string.
    unsafe fn keep(&self, code: i32, function: *const c_char, text: *const c_char) {
        #[cfg(feature = "tracing")]
        let traced = tracing::level_filters::LevelFilter::current() >= tracing::Level::WARN;
        #[cfg(not(feature = "tracing"))]
        let traced = false;
        if code == IDA_WARNING && !traced && !self.has_listener.get() {
            return;
        }
        let [function, text] = [function, text].map(|string| match string.is_null() {
            true => String::new(),
            // SAFETY: it is not null, so it is a C string.
            false => unsafe { CStr::from_ptr(string) }
                .to_string_lossy()
                .into_owned(),
        });
        let mut messages = self.messages.borrow_mut();
        if messages.len() < MAX_MESSAGES {
            messages.push(Message {
                code,
                function,
                text,
            });
        }
    }
}

unsafe extern "C" fn keep_error(
    _line: c_int,
    function: *const c_char,
    _file: *const c_char,
    text: *const c_char,
    code: SUNErrCode,
    inbox: *mut c_void,
    _context: SUNContext,
) {
    // SAFETY: this is the inbox that was registered with the handler, and SUNDIALS passes C strings
    // or, for the text of a failed check, null.
    unsafe { (*inbox.cast::<Inbox>()).keep(code, function, text) }
}

unsafe extern "C" fn keep_warning(
    inbox: *const Inbox,
    _level: SUNLogLevel,
    _place: *const c_char,
    function: *const c_char,
    text: *const c_char,
    _arguments: VaList,
) -> SUNErrCode {
    // SAFETY: SUNDIALS passes the logger itself. At the logging level that sundials-sys builds, the
    // only caller is IDAProcessError, with C strings that it has already formatted.
    unsafe { (*inbox).keep(IDA_WARNING, function, text) };
    0
}
