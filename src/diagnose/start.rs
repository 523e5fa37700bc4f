//! Whether the initial values satisfy the equations.

use super::Evidence;
use super::sampler::Sampler;
use super::wording::{counted, roughly};
use crate::error::Error;
use crate::finding::{Cause, Finding};
use crate::memory::indices;
use crate::names::Number;

/// A residual is off if it is this many times what the tolerances account for.
const MARGIN: f64 = 10.0;

/// Compares each residual with its own response to a change of the size of the tolerances, which
/// needs no matrix and does not depend on the scale of the equation.
pub(super) fn inconsistency(
    sampler: &mut Sampler<'_>,
    evidence: &Evidence<'_>,
) -> Result<Option<Finding>, Error> {
    if evidence.steps_since_start > 0 {
        return Ok(None);
    }
    let (options, cj) = (sampler.options(), evidence.cj());
    let reach = |j: usize| {
        let allowed = evidence.tolerances.allowed(j, evidence.y[j]);
        // A wrong y' matters only if one step with it breaks the tolerance of y.
        let rate = (cj * allowed).max(evidence.tolerances.rtol * evidence.yp[j].abs());
        [allowed, rate]
    };
    let Some(response) = sampler.response(reach)? else {
        return Ok(None);
    };
    let excess = |equation: usize| sampler.residual[equation].abs() / response[equation];
    let equations = indices(sampler.dim(), |equation| excess(equation) > MARGIN)?;
    let worst = (equations.iter().rev()).max_by(|&&a, &&b| excess(a).total_cmp(&excess(b)));
    let Some(&equation) = worst else {
        return Ok(None);
    };

    let (residual, excess) = (sampler.residual[equation], excess(equation));
    let mut measured = format!(
        "{} has a residual of {}",
        options.names.equation(equation),
        Number(residual)
    );
    if excess.is_finite() {
        measured += &format!(
            ", about {} times what the tolerances explain",
            roughly(excess)
        );
    }
    if equations.len() > 1 {
        let others = counted(
            equations.len() - 1,
            "more equation is",
            "more equations are",
        );
        measured += &format!(", and {others} off");
    }
    let text = match options.initcond {
        _ if evidence.correcting_start => format!(
            "At the guess, {measured}. The guess may be too far from a solution, or there may be \
             none; check that equation, and start closer."
        ),
        None if evidence.stats.restarts > 0 => format!(
            "The state at the restart looks inconsistent: {measured}. Restart from consistent \
             values; after an event, `compute_initcond(InitCond::Yp0)` and `algebraic_vars_idx` \
             have them computed."
        ),
        None => format!(
            "The start looks inconsistent: {measured}. Correct the initial values, or set \
             `compute_initcond(InitCond::Yp0)` and `algebraic_vars_idx` to have them computed."
        ),
        Some(_) => format!(
            "The start looks inconsistent: {measured}. Correct the values; `reinit` takes them as \
             given, whereas `restart` and `init_step` apply `compute_initcond`."
        ),
    };
    let cause = Cause::InconsistentStart {
        equation,
        residual,
        excess,
        equations,
    };
    Ok(Some(Finding { cause, text }))
}
