//! Findings that need only what the run left behind, and no further call of the user's code.

use super::wording::roughly;
use super::{Evidence, Symptom};
use crate::error::ErrorKind;
use crate::finding::{Cause, Finding};
use crate::names::Number;
use crate::problem::{Callee, Options, Provided, Trouble};

pub(super) fn non_finite_residual(evidence: &Evidence<'_>, options: &Options) -> Option<Finding> {
    let setback = evidence.recent_setback()?;
    let (Callee::RESIDUAL, &Trouble::NonFinite { row, value, .. }) =
        (setback.callee, &setback.trouble)
    else {
        return None;
    };
    let remedy = match evidence.steps_since_start {
        0 => "check the initial values and the parameters",
        _ => "keep the variables inside with `constraints`, or extend the formula beyond the edge",
    };
    let vast = (evidence.y.iter().chain(evidence.yp)).any(|value| value.abs() > 1e140);
    let reason = match vast {
        true => "The solution has grown until it overflows; stop before then with a `rootfn`, or \
                 check the model's signs"
            .to_owned(),
        false => format!(
            "That equation probably left its domain (a root, a logarithm, a division); {remedy}"
        ),
    };
    let text = format!(
        "The residual gave {} = {value} at t = {}. {reason}.",
        options.names.entry("r", row),
        Number(setback.t)
    );
    let cause = Cause::NonFiniteResidual {
        equation: row,
        t: setback.t,
    };
    Some(Finding { cause, text })
}

pub(super) fn dominant_error(evidence: &Evidence<'_>, options: &Options) -> Option<Finding> {
    if evidence.kind != ErrorKind::ErrFail && evidence.symptom() != Symptom::Stalled {
        return None;
    }
    let tested = (evidence
        .weighted_errors
        .iter()
        .map(|error| error.abs())
        .enumerate())
    .filter(|&(variable, _)| !options.excludes(variable));
    let (variable, largest) = tested.clone().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let sum: f64 = tested.map(|(_, error)| (error / largest).powi(2)).sum();
    let share = (sum + evidence.error_elsewhere / largest / largest).recip();
    // An error far within the tolerance is not what holds the step down.
    let dominates = options.team.global_len(evidence.y.len()) > 1 && share > 0.8 && largest > 0.01;
    let value = *evidence.y.get(variable).filter(|_| dominates)?;
    let allowed = evidence.tolerances.allowed(variable, value);
    let advice = if evidence.steps_since_start == 0 {
        let given = evidence.yp[variable];
        let seen = given + evidence.weighted_errors[variable] * allowed / evidence.step_size;
        format!(
            "Its derivative at the start may be wrong, as is usual for an algebraic variable: {} \
             is {}, and the step saw {}. Start with that rate, or raise its entry in `atol_vec`. \
             If the rate is absurd, the variable jumps, and the start is probably inconsistent.",
            options.names.entry("yp", variable),
            Number(given),
            roughly(seen)
        )
    } else if options.safeguards() || !options.stop_times.is_empty() {
        "It may blow up here. If it is only noisy, raise its entry in `atol_vec`.".to_owned()
    } else {
        "It may jump or blow up here: put a jump in `stop_times` or at a root, with a handler that \
         calls `restart()`. If it is only noisy, raise its entry in `atol_vec`."
            .to_owned()
    };
    let text = format!(
        "{} = {} makes up {:.0} % of the last error estimate, with a tolerance of {}. {advice}",
        options.names.entry("y", variable),
        Number(value),
        100.0 * share,
        roughly(allowed)
    );
    let cause = Cause::DominantError { variable, share };
    Some(Finding { cause, text })
}

pub(super) fn no_preconditioner(
    evidence: &Evidence<'_>,
    options: &Options,
    provided: Provided,
) -> Option<Finding> {
    let (solver, stats) = (&options.linsolver, evidence.stats);
    let (iterations, failures) = (stats.lin_iters, stats.lin_conv_fails);
    let bare =
        solver.is_krylov() && solver.kept_band.is_none() && !solver.ilu && !provided.prec_solve;
    (bare && failures > 0).then(|| Finding {
        cause: Cause::NoPreconditioner {
            iterations,
            failures,
        },
        text: format!(
            "The Krylov solver has no preconditioner, and {failures} of its solves did not \
             converge ({iterations} iterations in {} steps). That probably keeps the steps small; \
             add `band_preconditioner` or a `prec_solvefn`, or use a direct solver such as \
             `LinSolver::auto()`.",
            stats.steps
        ),
    })
}

/// Tells a step limit that is too low from time that has stalled. `explained` says that a fault of
/// the model or of its settings has been found, whose remedy comes first.
pub(super) fn pace(evidence: &Evidence<'_>, options: &Options, explained: bool) -> Option<Finding> {
    let stuck = evidence.steps_since_start > 0 && evidence.step_is_lost_in_rounding();
    match evidence.symptom() {
        Symptom::Stalled => Some(stalled(evidence, options, explained)),
        Symptom::StepFailed if stuck && !explained => Some(stalled(evidence, options, explained)),
        Symptom::OutOfSteps => Some(step_limit(evidence, options, explained)),
        _ => None,
    }
}

fn stalled(evidence: &Evidence<'_>, options: &Options, explained: bool) -> Finding {
    let (t, step_size) = (evidence.t, evidence.step_size.abs());
    let mut text = format!(
        "Time has stalled: the step is down to {}",
        roughly(step_size)
    );
    if evidence.kind == ErrorKind::TooMuchWork {
        text += ", so a higher `max_steps` will probably not help";
    }
    text += match explained {
        true => ".",
        false => {
            ". The solution may end, blow up or switch back and forth here; stop before that \
                  with a `rootfn`, or change the model there."
        }
    };
    if let Some(variable) = pressing_on_its_bound(evidence, options) {
        text += &format!(
            " {} is at the bound that `constraints` sets and heads across it, so the true solution \
             may not keep that constraint.",
            options.names.entry("y", variable)
        );
    }
    let cause = Cause::Stalled { t, step_size };
    Finding { cause, text }
}

fn pressing_on_its_bound(evidence: &Evidence<'_>, options: &Options) -> Option<usize> {
    let direction = evidence.step_size.signum();
    let mut constraints = options.constraints.iter();
    let pressing = constraints.find(|&&(variable, constraint)| {
        let heading = evidence.yp[variable] * direction;
        let at_bound = evidence.y[variable].abs() <= evidence.tolerances.atol(variable);
        at_bound && heading != 0.0 && !constraint.allows(heading)
    });
    pressing.map(|&(variable, _)| variable)
}

fn step_limit(evidence: &Evidence<'_>, options: &Options, explained: bool) -> Finding {
    let (step, mean) = (evidence.step_size.abs(), evidence.mean_step());
    let taken = evidence.steps_in_call as f64;
    // The last step alone swings widely, and the call's mean alone is held down by the first steps.
    let pace = step.midpoint((evidence.t - evidence.from).abs() / taken.max(1.0));
    let needed = taken + ((evidence.target - evidence.t).abs() / pace).ceil();
    let estimate = format!(
        "at this pace the output interval takes about {} steps",
        roughly(needed)
    );
    let text = if explained {
        format!("Otherwise raise `max_steps`: {estimate}.")
    } else if options
        .max_step_size
        .is_some_and(|most| step >= 0.99 * most)
    {
        format!("The step is held at `max_step_size`, and {estimate}. Raise that or `max_steps`.")
    } else if step < 1e-2 * mean {
        format!(
            "The step has shrunk to {} from a mean of {}, which may be a passing sharp turn. Raise \
             `max_steps`; if the run then ends at nearly the same time, the solution probably \
             blows up or ends there.",
            roughly(step),
            roughly(mean)
        )
    } else {
        let trend = match step > 3.0 * mean {
            true => ", or far fewer if the step keeps growing",
            false => "",
        };
        format!(
            "The run was still advancing, so the limit is probably just too low: {estimate}{trend}. \
             Raise `max_steps` with room to spare, or ask for more output times."
        )
    };
    let cause = Cause::StepLimit {
        steps_needed: needed as u64,
    };
    Finding { cause, text }
}
