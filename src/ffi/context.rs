//! The SUNDIALS context, with its errors and warnings kept instead of printed.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_int, c_void};

use super::quirks::{self, RawContext, RawLogger, VaList};
use super::sys::*;
use crate::problem::Message;

/// One failure brings a few messages, and IDA itself stops warning after ten.
const MAX_MESSAGES: usize = 64;

pub(super) struct Context {
    raw: SUNContext,
    /// From `Box::into_raw`, since C holds a pointer to it.
    inbox: *mut Inbox,
}

/// SUNDIALS takes it for its logger.
#[repr(C)]
struct Inbox {
    logger: RawLogger,
    messages: RefCell<Vec<Message>>,
    has_listener: Cell<bool>,
}

impl Context {
    pub fn new() -> Self {
        let inbox = Box::into_raw(Box::new(Inbox {
            logger: RawLogger::new(keep_warning),
            messages: RefCell::default(),
            has_listener: Cell::new(false),
        }));
        let raw: SUNContext = Box::into_raw(Box::new(RawContext::new(inbox.cast()))).cast();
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

    #[inline]
    pub fn has_messages(&self) -> bool {
        // SAFETY: the inbox lives as long as `self`, and is only ever shared.
        !unsafe { &*self.inbox }.messages.borrow().is_empty()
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
        let unheard = code == IDA_WARNING && !traced && !self.has_listener.get();
        if unheard || code == quirks::FALSE_ALARM {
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
    logger: *const RawLogger,
    _level: SUNLogLevel,
    _place: *const c_char,
    function: *const c_char,
    text: *const c_char,
    _arguments: VaList,
) -> SUNErrCode {
    // SAFETY: the logger is the start of its inbox. At the logging level that sundials-sys builds, the
    // only caller is IDAProcessError, with C strings that it has already formatted.
    unsafe { (*logger.cast::<Inbox>()).keep(IDA_WARNING, function, text) };
    0
}
