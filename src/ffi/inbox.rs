//! What SUNDIALS has said, kept instead of printed.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};

use super::quirks;
use super::sys::*;
use crate::problem::Message;

/// One failure brings a few messages, and IDA itself stops warning after ten.
const MAX_MESSAGES: usize = 64;

#[derive(Default)]
pub(super) struct Inbox {
    pub messages: RefCell<Vec<Message>>,
    pub has_listener: Cell<bool>,
}

impl Inbox {
    /// Keeps a warning. An installed SUNDIALS may have been built to log each step too.
    ///
    /// # Safety
    /// As for `keep`.
    pub unsafe fn log(
        &self,
        level: SUNLogLevel,
        function: *const c_char,
        text: *const c_char,
    ) -> SUNErrCode {
        if level == SUNLogLevel_SUN_LOGLEVEL_WARNING {
            // SAFETY: the caller's promise.
            unsafe { self.keep(IDA_WARNING, function, text) };
        }
        0
    }

    /// # Safety
    /// Each pointer is null or a C string.
    pub unsafe fn keep(&self, code: i32, function: *const c_char, text: *const c_char) {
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
