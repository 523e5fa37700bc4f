//! What follows from which equation uses which variable, whatever the values.

use super::evidence::{Evidence, Symptom};
use super::singular;
use super::wording::{equations, variables};
use crate::finding::{Cause, Finding};
use crate::memory::indices;
use crate::problem::{InitCond, Options};
use crate::structure::{Dependencies, HighIndex, TooCostly, high_index, surplus_seekers};

/// A structurally singular system, or one whose index is too high for the way it is solved.
pub(super) fn flaw(
    seen: &Dependencies,
    evidence: &Evidence<'_>,
    options: &Options,
) -> Result<Option<Finding>, TooCostly> {
    let by_variable = seen.y.union(&seen.yp)?;
    let by_equation = by_variable.transposed()?;
    let equations = surplus_seekers(&by_equation)?;
    if equations.is_empty() {
        let index = high_index(seen, &by_equation)?;
        return Ok(index.and_then(|index| blame_index(index, evidence, options)));
    }
    // A run that advances has a regular matrix, so the pattern must lack an entry.
    if evidence.symptom() == Symptom::OutOfSteps {
        return Ok(None);
    }
    let variables = surplus_seekers(&by_variable)?;
    Ok(Some(singular::finding(
        equations,
        variables,
        true,
        &options.names,
    )))
}

fn blame_index(found: HighIndex, evidence: &Evidence<'_>, options: &Options) -> Option<Finding> {
    let is_untested = |&j: &usize| {
        options.excludes(j) || evidence.tolerances.atol(j) >= evidence.y[j].abs().max(1.0)
    };
    let untested = found.variables.iter().all(is_untested);
    let remedy = match (found.index, evidence.symptom()) {
        (_, Symptom::OutOfSteps) if untested => return None,
        (2, Symptom::NoInitialValues) => {
            "`compute_initcond` keeps the differential variables, so those must satisfy the \
             constraints as given; correct them, or write the equations as a `Model` for \
             `Ida::any_index`"
        }
        (2, _) if untested => return None,
        (2, _) => {
            "The error test on such variables probably forces the step down; list them in \
             `algebraic_vars_idx` and set `exclude_algvar_from_error(true)`, or write the \
             equations as a `Model` for `Ida::any_index`"
        }
        _ => {
            "That is beyond IDA, and probably why it failed; write the equations as a `Model` for \
             `Ida::any_index`, or replace the constraints by their time derivatives"
        }
    };
    let text = format!(
        "The system appears to have index {}: by its structure, only differentiating {} \
         determines {}. {remedy}.",
        found.index,
        equations(&found.constraints, &options.names),
        variables(&found.variables, &options.names),
    );
    let cause = Cause::HighIndex {
        index: found.index,
        constraints: found.constraints,
        variables: found.variables,
    };
    Some(Finding { cause, text })
}

/// Whether IDA leaves this variable out of its error test.
/// Variables on the wrong side of `algebraic_vars_idx`, when `InitCond::Yp0` has failed.
pub(super) fn wrong_marks(
    seen: &Dependencies,
    evidence: &Evidence<'_>,
    options: &Options,
) -> Option<Finding> {
    if evidence.correction(options) != Some(InitCond::Yp0) {
        return None;
    }
    let n = seen.yp.dim();
    let marks = options.differential_marks(n).ok()?;
    let has_rate = |j: usize| !seen.yp.column(j).is_empty();
    let missing = indices(n, |j| marks[j] != 0.0 && !has_rate(j)).ok()?;
    let surplus = indices(n, |j| marks[j] == 0.0 && has_rate(j)).ok()?;
    let [add, remove] = [&missing, &surplus].map(|list| variables(list, &options.names));
    let mut faults = Vec::new();
    if !missing.is_empty() {
        faults.push(format!(
            "add {add}, whose derivative no equation was seen to use"
        ));
    }
    if !surplus.is_empty() {
        faults.push(format!(
            "remove {remove}, whose derivative the residual uses"
        ));
    }
    (!faults.is_empty()).then(|| Finding {
        cause: Cause::AlgebraicMarks { missing, surplus },
        text: format!(
            "`InitCond::Yp0` relies on `algebraic_vars_idx`, which does not seem to match the \
             equations: {}.",
            faults.join("; ")
        ),
    })
}
