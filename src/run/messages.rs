//! What SUNDIALS says, on its way to the user.

use crate::error::Error;
use crate::problem::{Checked, Message, callback_failed};

/// Gives SUNDIALS' messages to those who listen.
pub(super) fn pass_on(
    problem: &mut Checked<'_>,
    messages: &[Message],
    t: f64,
) -> Result<(), Error> {
    for message in messages {
        #[cfg(feature = "tracing")]
        match message.code {
            crate::ffi::flags::IDA_WARNING => {
                tracing::warn!(function = message.function, "{}", message.text)
            }
            code => tracing::debug!(function = message.function, code, "{}", message.text),
        }
        (problem.system.message(message))
            .map_err(|error| callback_failed("`err_handler`", t, error))?;
    }
    Ok(())
}
