//! What the diagnosis of a failed run found.

use std::fmt;

/// One observation about a failed run, as data and, through `Display`, as a sentence with its
/// remedy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// What was found.
    pub cause: Cause,
    pub(crate) text: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A possible cause of a failure. Indices count from 0.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cause {
    /// The residual gave NaN or an infinity in the last steps.
    #[non_exhaustive]
    NonFiniteResidual {
        /// The first such entry.
        equation: usize,
        /// The time of the last such call.
        t: f64,
    },
}
