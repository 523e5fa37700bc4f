//! Why a callback gave no result, and how messages say so.

use std::fmt;

use super::outcome::Recoverable;
use crate::error::{Error, ErrorKind};
use crate::memory::OutOfMemory;
use crate::names::{Names, Number};

/// A callback, as messages speak of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Callee {
    pub title: &'static str,
    output: &'static str,
    /// Whether the output has one entry per variable.
    named: bool,
}

impl Callee {
    pub const RESIDUAL: Self = Self::new("the residual", "r", true);
    pub const JACOBIAN: Self = Self::new("the Jacobian", "jac", false);
    pub const JAC_TIMES: Self = Self::new("the Jacobian-vector product", "jv", true);
    pub const SENSITIVITY: Self = Self::new("a derivative of the residual", "r", true);
    pub(super) const RIGHT_SIDE: Self = Self::new("the right-hand side", "f", true);
    pub(super) const ROOTS: Self = Self::new("the root function", "g", false);
    pub(super) const QUADRATURES: Self = Self::new("the integrand", "q", false);
    pub(super) const PRECONDITIONER: Self = Self::new("the preconditioner", "z", true);

    const fn new(title: &'static str, output: &'static str, named: bool) -> Self {
        Self {
            title,
            output,
            named,
        }
    }

    pub(super) fn entry(self, index: usize, names: &Names) -> String {
        match self.named {
            true => names.entry(self.output, index),
            false => format!("{}[{index}]", self.output),
        }
    }
}

/// Why a callback gave no usable result.
pub(crate) enum Refusal {
    /// A smaller step may help.
    Retry(Setback),
    Fatal(Error),
}

/// A recoverable failure, kept in case the run ends because of it.
#[derive(Debug)]
pub(crate) struct Setback {
    pub callee: Callee,
    pub t: f64,
    pub trouble: Trouble,
}

#[derive(Debug)]
pub(crate) enum Trouble {
    /// The user's own [`Recoverable`] error.
    Asked(anyhow::Error),
    NonFinite {
        row: usize,
        /// Only a Jacobian has one.
        column: Option<usize>,
        value: f64,
    },
}

impl Setback {
    pub fn non_finite(
        callee: Callee,
        t: f64,
        row: usize,
        column: Option<usize>,
        value: f64,
    ) -> Self {
        let trouble = Trouble::NonFinite { row, column, value };
        Self { callee, t, trouble }
    }

    pub fn describe(&self, names: &Names) -> String {
        let (title, t) = (self.callee.title, Number(self.t));
        match &self.trouble {
            Trouble::Asked(error) => format!("{title} failed at t = {t}: {error:#}"),
            Trouble::NonFinite { row, column, value } => {
                let entry = match column {
                    Some(column) => jacobian_entry(*row, *column, names),
                    None => self.callee.entry(*row, names),
                };
                format!("{title} gave {entry} = {value} at t = {t}")
            }
        }
    }

    /// The error for a place where nothing can be tried again.
    pub fn into_error(self, names: &Names) -> Error {
        let message = self.describe(names);
        match self.trouble {
            Trouble::Asked(error) => Error::new(ErrorKind::Callback, message).with_source(error),
            Trouble::NonFinite { .. } => {
                let message = format!("{message}; make it finite there");
                Error::new(ErrorKind::Callback, message)
            }
        }
    }
}

impl Refusal {
    /// Sorts an error of the user's into recoverable and fatal.
    #[cold]
    pub fn from_user(callee: Callee, t: f64, error: anyhow::Error) -> Self {
        if error.is::<Recoverable>() || error.chain().any(|cause| cause.is::<Recoverable>()) {
            let trouble = Trouble::Asked(error);
            return Self::Retry(Setback { callee, t, trouble });
        }
        Self::Fatal(callback_failed(callee.title, t, error))
    }

    /// For a call at a point of our own choosing, which may lie outside the callback's domain.
    pub fn if_fatal<T>(result: Result<T, Self>) -> Result<Option<T>, Error> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(Self::Retry(_)) => Ok(None),
            Err(Self::Fatal(error)) => Err(error),
        }
    }

    pub fn into_error(self, names: &Names) -> Error {
        match self {
            Self::Retry(setback) => setback.into_error(names),
            Self::Fatal(error) => error,
        }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<OutOfMemory> for Refusal {
    fn from(refused: OutOfMemory) -> Self {
        Self::Fatal(refused.into())
    }
}

/// An error of ours on its way out of a callback that we wrote. It keeps its kind and its message.
#[derive(Debug)]
pub(crate) struct OwnFailure(pub Error);

impl fmt::Display for OwnFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for OwnFailure {}

pub(crate) fn callback_failed(title: &str, t: f64, error: anyhow::Error) -> Error {
    let error = match error.downcast() {
        Ok(OwnFailure(error)) => return error,
        Err(error) => error,
    };
    let message = format!("{title} failed at t = {}: {error:#}", Number(t));
    Error::new(ErrorKind::Callback, message).with_source(error)
}

/// `jac[[9, 3]]`, with the equation and the variable if they have names.
pub(super) fn jacobian_entry(row: usize, column: usize, names: &Names) -> String {
    match names.get(row).zip(names.get(column)) {
        Some((equation, variable)) => {
            format!("jac[[{row}, {column}]] (equation {equation}, variable {variable})")
        }
        None => format!("jac[[{row}, {column}]]"),
    }
}
