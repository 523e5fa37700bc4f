//! What a run did about trouble.

use std::borrow::Cow;
use std::fmt;

use crate::names::Number;

/// The most that one run keeps.
const MAX_RECOVERIES: usize = 100;

/// Something that the [safeguards](crate::Builder::safeguards) did where C IDA would have failed, or
/// gone on with wrong values. `Display` says what was wrong and what was done.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Recovery {
    /// Where the trouble was seen.
    pub t: f64,
    trouble: Cow<'static, str>,
    remedy: Cow<'static, str>,
}

impl fmt::Display for Recovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "at t = {}, {}; {}",
            Number(self.t),
            self.trouble,
            self.remedy
        )
    }
}

impl Recovery {
    /// Tells `tracing`, and adds to `log` unless that is full.
    #[cold]
    pub(crate) fn note(
        log: &mut Vec<Self>,
        t: f64,
        trouble: impl Into<Cow<'static, str>>,
        remedy: impl Into<Cow<'static, str>>,
    ) {
        let (trouble, remedy) = (trouble.into(), remedy.into());
        let recovery = Self { t, trouble, remedy };
        #[cfg(feature = "tracing")]
        tracing::info!(t, "recovery: {recovery}");
        if log.len() < MAX_RECOVERIES {
            log.push(recovery);
        }
    }
}
