//! Why a run failed. Nothing here runs unless it did.

use crate::finding::{Cause, Finding};
use crate::problem::{Callee, Checked, Setback, Trouble};
use crate::results::Stats;

/// What the solver knows of a failed call.
pub(crate) struct Evidence<'e> {
    /// IDA's flag.
    pub code: i32,
    /// The failure came while correcting initial values, and not while stepping.
    pub correcting_start: bool,
    /// The last accepted state: the start, if `steps_since_start` is 0.
    pub t: f64,
    pub y: &'e [f64],
    pub yp: &'e [f64],
    /// Where the run started or last restarted, and the steps accepted since.
    pub start_t: f64,
    pub start_y: &'e [f64],
    pub start_yp: &'e [f64],
    pub steps_since_start: u64,
    /// The failed call went from `from` towards `target`, and accepted `steps_in_call` steps.
    pub from: f64,
    pub target: f64,
    pub steps_in_call: u64,
    /// The signed size of the step that failed, or that would have come next.
    pub step_size: f64,
    /// The last Newton correction, which estimates the local error, and the error weights.
    pub local_errors: &'e [f64],
    pub weights: &'e [f64],
    /// The last recoverable failure of a callback in this call.
    pub setback: Option<&'e Setback>,
    pub stats: &'e Stats,
}

/// The findings, the most telling first.
pub(crate) fn explain(problem: &mut Checked<'_>, evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Some(setback) = evidence.setback
        && let (Callee::RESIDUAL, Trouble::NonFinite { row, .. }) =
            (setback.callee, &setback.trouble)
    {
        findings.push(Finding {
            cause: Cause::NonFiniteResidual {
                equation: *row,
                t: setback.t,
            },
            text: setback.describe(&problem.options.names),
        });
    }
    findings
}
