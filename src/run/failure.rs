//! Turning a failed call of IDA into an error that names the cause.

use super::messages::pass_on;
use super::projected;
use super::stepper::{Breakdown, Stepper};
use crate::diagnose::{self, Evidence};
use crate::error::{Error, ErrorKind};
use crate::ffi::flags::*;
use crate::finding::{Cause, Finding};
use crate::memory;
use crate::names::Number;
use crate::problem::{Checked, Message, Options, Setback, Trouble};

/// What a call of the run set out to do.
#[derive(Clone, Copy)]
pub(super) struct Leg {
    pub correcting_start: bool,
    pub from: f64,
    pub target: f64,
    /// The steps taken so far.
    pub steps: u64,
}

/// `stepper` stands at the last accepted state.
#[cold]
pub(super) fn explain(
    stepper: &mut Stepper,
    problem: &mut Checked<'_>,
    breakdown: Breakdown,
    leg: Leg,
) -> Error {
    let Breakdown {
        code,
        fatal,
        setback,
        messages,
    } = breakdown;
    let error_elsewhere = match fatal {
        None => error_elsewhere(stepper, problem.options),
        Some(_) => 0.0,
    };
    let (options, t, step_size) = (problem.options, stepper.t(), stepper.probe().current_step());
    let was_halted = fatal.is_some();
    let heard = pass_on(problem, &messages, t);
    let mut error = match fatal.or(heard.err()).or(options.team.check().err()) {
        // The flag of a halted call says only which callback came next.
        Some(error)
            if error.kind() != ErrorKind::Callback || code >= 0 || code == IDA_ILL_INPUT =>
        {
            error
        }
        Some(error) => error.with_code(code),
        None => {
            let (kind, what) = describe(code, leg, options, setback.as_ref(), &messages);
            let place = match leg.correcting_start {
                true => String::new(),
                false => format!(" with a step of {}", Number(step_size)),
            };
            let message = format!("at t = {}{place}, {what} (IDA flag {code})", Number(t));
            let error = Error::new(kind, message).with_code(code);
            match leg.correcting_start {
                true => (error.with_kind(ErrorKind::InitCond))
                    .during("could not compute consistent initial values"),
                false if kind == ErrorKind::Callback => error.followed_by(
                    "see why it keeps asking for a retry, or stop before then with a `rootfn`",
                ),
                false => error,
            }
        }
    };

    if let Some(remedy) = usual_remedy(error.kind(), code) {
        let is_stuck = was_halted || matches!(code, IDA_ERR_FAIL | IDA_CONV_FAIL);
        if let Err(cause) = projected::explain(stepper, problem, leg.from, is_stuck) {
            return cause
                .during(&format!("at t = {}", Number(t)))
                .with_code(code);
        }
        let weighted_errors = weighted_errors(stepper, options).unwrap_or_default();
        let (y, yp) = stepper.state();
        let evidence = Evidence {
            kind: error.kind(),
            was_halted,
            correcting_start: leg.correcting_start,
            t,
            y,
            yp,
            start_t: stepper.origin().t,
            steps_since_start: stepper.span().count,
            from: leg.from,
            target: leg.target,
            steps_in_call: leg.steps,
            step_size,
            weighted_errors: &weighted_errors,
            error_elsewhere,
            setback: setback.as_ref(),
            stats: &stepper.stats(),
            tolerances: problem.tolerances,
        };
        error = explained(error, problem, &evidence, remedy);
    }
    match setback.map(|setback| setback.trouble) {
        Some(Trouble::Asked(source))
            if error.callback_error().is_none() && blames_retries(&error) =>
        {
            error.with_source(source)
        }
        _ => error,
    }
}

/// The last error estimate, in units of the tolerances. Only the diagnosis needs it.
fn weighted_errors(stepper: &mut Stepper, options: &Options) -> Option<Vec<f64>> {
    if options.skip_diagnosis {
        return None;
    }
    let (errors, weights) = stepper.errors_and_weights().ok()?;
    memory::collected(
        errors
            .iter()
            .zip(weights)
            .map(|(error, weight)| error * weight),
    )
    .ok()
}

/// The sum of the squares of that estimate on the other ranks.
fn error_elsewhere(stepper: &mut Stepper, options: &Options) -> f64 {
    if !options.team.is_shared() {
        return 0.0;
    }
    let errors = weighted_errors(stepper, options).unwrap_or_default();
    let tested = (0..errors.len()).filter(|&j| !options.excludes(j));
    let own = tested.map(|j| errors[j].powi(2)).sum();
    options.team.sum(own) - own
}

/// Whether a callback's last request for a retry can be what ended the run.
fn blames_retries(error: &Error) -> bool {
    use ErrorKind::{Callback, ConvFail, InitCond, TooMuchWork};
    matches!(error.kind(), Callback | ConvFail | InitCond | TooMuchWork)
}

/// Adds the findings to a numerical failure, or else the usual remedy.
fn explained(
    mut error: Error,
    problem: &mut Checked<'_>,
    evidence: &Evidence<'_>,
    remedy: &str,
) -> Error {
    let findings = match problem.options.skip_diagnosis {
        true => Vec::new(),
        false => diagnose::explain(problem, evidence),
    };
    let tells_setback =
        |finding: &Finding| matches!(finding.cause, Cause::NonFiniteResidual { .. });
    if let Some(setback) = evidence.recent_setback()
        && !findings.iter().any(tells_setback)
    {
        let last = setback.describe(&problem.options.names);
        error = error.followed_by(&format!("before that, {last}"));
    }
    let at_floor = |floor: f64| floor > 0.0 && evidence.step_size.abs() <= 1.001 * floor;
    if !evidence.correcting_start && problem.options.min_step_size.is_some_and(at_floor) {
        error = error.followed_by("`min_step_size` allows no smaller step, so try lowering it");
    }
    match findings.is_empty() {
        true => error.followed_by(remedy),
        false => error.with_findings(findings),
    }
}

/// What to try when nothing more is known. `None` unless the failure is a numerical one.
fn usual_remedy(kind: ErrorKind, code: i32) -> Option<&'static str> {
    Some(match kind {
        ErrorKind::InitCond => "check that the equations have a solution, and improve the guess",
        ErrorKind::TooMuchWork if code == IDA_TOO_MUCH_WORK => {
            "raise `max_steps`, and if the run then ends at the same time, check the model there"
        }
        ErrorKind::TooMuchWork => "check the model there, or stop before then with a `rootfn`",
        ErrorKind::TooMuchAcc => "raise `rtol` or `atol`",
        ErrorKind::ErrFail => {
            "check that the start is consistent and that the model is not noisy, or loosen `rtol` \
             and `atol`"
        }
        ErrorKind::ConvFail if matches!(code, IDA_LSETUP_FAIL | IDA_LSOLVE_FAIL) => {
            "try another `linsolver` or a better preconditioner"
        }
        ErrorKind::ConvFail => {
            "check that the start is consistent and that the equations still have a solution here"
        }
        ErrorKind::ConstrFail => "check that the true solution keeps the `constraints`",
        _ => return None,
    })
}

/// What one of IDA's flags means.
fn describe(
    code: i32,
    leg: Leg,
    options: &Options,
    setback: Option<&Setback>,
    messages: &[Message],
) -> (ErrorKind, String) {
    let said = messages.last().map_or("", |message| &message.text);
    let (kind, what) = match code {
        IDA_TOO_MUCH_WORK => {
            let what = format!(
                "the limit of {} steps (`max_steps`) was reached on the way to t = {}",
                options.step_limit(),
                Number(leg.target)
            );
            return (ErrorKind::TooMuchWork, what);
        }
        IDA_REP_RES_ERR | IDA_REP_QRHS_ERR | IDA_REP_SRES_ERR | IDA_FIRST_RES_FAIL
        | IDA_FIRST_QRHS_ERR => {
            let what = "no step could be found on which the callbacks succeed";
            match setback.filter(|setback| matches!(setback.trouble, Trouble::Asked(_))) {
                Some(last) => {
                    let last = last.describe(&options.names);
                    return (ErrorKind::Callback, format!("{what}: {last}"));
                }
                None => (ErrorKind::ConvFail, what),
            }
        }
        IDA_TOO_MUCH_ACC => (
            ErrorKind::TooMuchAcc,
            "the tolerances ask for more than double precision can give",
        ),
        IDA_ERR_FAIL => (ErrorKind::ErrFail, "the error test kept failing"),
        IDA_CONV_FAIL | IDA_LINESEARCH_FAIL | IDA_NO_RECOVERY if leg.correcting_start => {
            (ErrorKind::InitCond, "Newton's method did not converge")
        }
        IDA_CONV_FAIL => (ErrorKind::ConvFail, "Newton's method kept failing"),
        IDA_LSETUP_FAIL | IDA_LSOLVE_FAIL => (ErrorKind::ConvFail, "the linear solver broke down"),
        IDA_CONSTR_FAIL => (
            ErrorKind::ConstrFail,
            "the sign constraints could not be met",
        ),
        IDA_MEM_FAIL => (ErrorKind::OutOfMemory, "IDA ran out of memory"),
        IDA_ILL_INPUT | IDA_BAD_EWT => (ErrorKind::InvalidInput, said),
        _ => (ErrorKind::Other, said),
    };
    (kind, what.to_owned())
}
