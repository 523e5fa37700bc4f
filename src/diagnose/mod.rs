//! Why a run failed, whether its equations determine it, and whether a hand-written Jacobian is right.

mod evidence;
mod flaws;
mod history;
mod jacobian_check;
mod partials;
mod redundancy;
mod sampler;
mod singular;
mod start;
mod wording;
mod written;

pub(crate) use evidence::Evidence;
pub use jacobian_check::JacobianCheck;
pub(crate) use jacobian_check::check_jacobian;
pub(crate) use redundancy::Redundancy;

use crate::autodiff::Point;
use crate::error::{Error, ErrorKind};
use crate::finding::{Cause, Finding};
use crate::finite::first_non_finite;
use crate::problem::{Checked, InitCond};
use evidence::Symptom;
use sampler::{Budget, Sampler};

/// Nobody reads a longer list.
const MAX_FINDINGS: usize = 3;
/// A larger system is not searched for its pattern, which leaves five calls of the residual.
const MAX_PATTERN_DIM: usize = 50_000;
const MAX_PATTERN_ENTRIES: usize = 2_000_000;
/// The calls of the user's code, and the same times the number of variables.
const MAX_CALLS: usize = 5000;
const MAX_WORK: usize = 40_000_000;

/// The findings, the most telling first. Each has a remedy.
pub(crate) fn explain(problem: &mut Checked<'_>, evidence: &Evidence<'_>) -> Vec<Finding> {
    let (options, provided) = (problem.options, problem.system.provided());
    let mut findings = Vec::new();
    if evidence.kind == ErrorKind::TooMuchAcc {
        return findings;
    }
    // The trial points are ours, so an error there must not replace the run's own. What was found
    // until then stands.
    // Rewritten equations have been examined already, and their rows are not the user's.
    // A rank has only some of the rows.
    if !options.rewritten && !options.team.is_shared() {
        let _ = examine(problem, evidence, &mut findings);
    }
    findings.extend(history::no_preconditioner(evidence, options, provided));
    let explained = !findings.is_empty();
    findings.extend(history::non_finite_residual(evidence, options));
    // Every cause above also shows in the error estimate.
    if findings.is_empty() {
        findings.extend(history::dominant_error(evidence, options));
    }
    findings.extend(history::pace(evidence, options, explained));
    findings.sort_by_key(|finding| rank(&finding.cause));
    // Every guess is off, so that is news only when nothing else was found.
    if evidence.correcting_start && findings.len() > 1 {
        findings.retain(|finding| !matches!(finding.cause, Cause::InconsistentStart { .. }));
    }
    findings.truncate(MAX_FINDINGS);
    findings
}

/// Adds the findings that take calls of the user's code.
fn examine(
    problem: &mut Checked<'_>,
    evidence: &Evidence<'_>,
    findings: &mut Vec<Finding>,
) -> Result<(), Error> {
    let (options, n) = (problem.options, evidence.y.len());
    let &Evidence { t, y, yp, .. } = evidence;
    if [&[t], y, yp]
        .into_iter()
        .any(|values| first_non_finite(values).is_some())
    {
        return Ok(());
    }
    let budget = Budget {
        calls: (MAX_WORK / n).clamp(4, MAX_CALLS),
        entries: options.limits.matrix_entries().min(MAX_PATTERN_ENTRIES),
        forgives_errors: false,
    };
    let p = &options.params;
    let sampler = &mut Sampler::new(problem.reborrow(), Point { t, y, yp, p }, budget)?;
    findings.extend(start::inconsistency(sampler, evidence)?);
    if n > MAX_PATTERN_DIM {
        return Ok(());
    }

    let seen = partials::dependencies(sampler)?;
    let flaw = flaws::flaw(&seen, evidence, options).ok().flatten();
    let may_be_singular = flaw.is_none() && evidence.symptom() != Symptom::OutOfSteps;
    findings.extend(flaw);
    findings.extend(flaws::wrong_marks(&seen, evidence, options));
    findings.extend(jacobian_check::wrong_jacobian(sampler, &seen)?);
    if may_be_singular {
        let cj = match evidence.correction(options) {
            Some(InitCond::Y0) => 0.0,
            _ => evidence.cj(),
        };
        findings.extend(singular::numerical(sampler, seen, cj)?);
    }
    Ok(())
}

/// Faults of the model come before those of the settings, and causes before symptoms.
fn rank(cause: &Cause) -> u8 {
    match cause {
        Cause::SingularMatrix { structural, .. } if *structural => 0,
        Cause::InconsistentStart { .. } => 1,
        Cause::AlgebraicMarks { .. } => 2,
        Cause::WrongJacobian { .. } => 3,
        Cause::HighIndex { .. } => 4,
        Cause::SingularMatrix { .. } => 5,
        Cause::NoPreconditioner { .. } => 6,
        Cause::Stalled { .. } => 7,
        Cause::NonFiniteResidual { .. } => 8,
        Cause::DominantError { .. } => 9,
        Cause::StepLimit { .. } => 10,
    }
}
