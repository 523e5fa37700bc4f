//! Running the user's code on numbers that write down what is done to them.

mod source;
mod symbol;
mod transcript;

pub(crate) use source::{Code, Form};
pub(crate) use symbol::Symbol;
pub(super) use transcript::Transcript;
