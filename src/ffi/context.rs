//! The SUNDIALS context, with its errors and warnings kept instead of printed.

use std::ffi::{c_char, c_int, c_void};
use std::rc::Rc;

use super::inbox::Inbox;
use super::logger::Logger;
use super::quirks;
use super::sys::*;
use crate::error::Error;
use crate::problem::Message;

pub(super) struct Context {
    raw: SUNContext,
    _logger: Logger,
    /// Never cloned. Unlike a box, it lets C hold a pointer too.
    inbox: Rc<Inbox>,
}

impl Context {
    /// We fill it ourselves because `SUNContext_Create` empties the files that the `SUNLOGGER_*`
    /// environment variables name, and crashes if it cannot.
    pub fn new() -> Result<Self, Error> {
        quirks::check_version()?;
        let inbox = Rc::new(Inbox::default());
        let address = Rc::as_ptr(&inbox);
        // SAFETY: the inbox is dropped after the context and the logger. The context holds only
        // pointers and numbers, and with zeros it has no profiler and owns nothing.
        unsafe {
            let logger = Logger::new(address)?;
            let raw: SUNContext = Box::into_raw(Box::new(RawContext {
                logger: logger.raw(),
                ..std::mem::zeroed()
            }))
            .cast();
            SUNContext_PushErrHandler(raw, Some(keep_error), address.cast_mut().cast());
            Ok(Self {
                raw,
                _logger: logger,
                inbox,
            })
        }
    }

    pub fn raw(&self) -> SUNContext {
        self.raw
    }

    /// Warnings can come in every call, so they are kept only for a handler or for `tracing`.
    pub fn set_listener(&self, present: bool) {
        self.inbox.has_listener.set(present);
    }

    #[inline]
    pub fn has_messages(&self) -> bool {
        !self.inbox.messages.borrow().is_empty()
    }

    /// What SUNDIALS has said since the last call.
    pub fn take_messages(&self) -> Vec<Message> {
        self.inbox.messages.take()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: it is owned by `self`, and `Integrator` drops its context last.
        unsafe {
            SUNContext_ClearErrHandlers(self.raw);
            drop(Box::from_raw(self.raw.cast::<RawContext>()));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sundials_finds_our_logger_and_only_warnings_are_kept() {
        let context = Context::new().unwrap();
        context.set_listener(true);
        let mut found = std::ptr::null_mut();
        let [place, function, text] = [c"place", c"function", c"text"].map(|text| text.as_ptr());
        // SAFETY: the context is live, and the text has no placeholder.
        unsafe {
            SUNContext_GetLogger(context.raw(), &mut found);
            SUNLogger_QueueMsg(found, SUNLogLevel_SUN_LOGLEVEL_INFO, place, place, place);
            SUNLogger_QueueMsg(
                found,
                SUNLogLevel_SUN_LOGLEVEL_WARNING,
                place,
                function,
                text,
            );
        }
        let (code, function, text) = (IDA_WARNING, "function".into(), "text".into());
        assert_eq!(
            context.take_messages(),
            [Message {
                code,
                function,
                text
            }]
        );
    }
}
