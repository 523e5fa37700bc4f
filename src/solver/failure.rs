//! Turning a failed call of IDA into an error, and leaving the session fit to go on.

use super::session::{Attempt, Restart, Session};
use crate::diagnose::{self, Evidence};
use crate::error::{Error, ErrorKind};
use crate::ffi::flags::*;
use crate::finding::{Cause, Finding};
use crate::memory;
use crate::names::Number;
use crate::problem::{Checked, Message, Options, Setback, Trouble};

impl Session {
    #[cold]
    pub fn fail(
        &mut self,
        problem: &mut Checked<'_>,
        code: i32,
        attempt: Attempt,
        messages: &[Message],
    ) -> Error {
        let options = problem.options;
        let probe = self.integrator.probe();
        let (steps, step_size) = (probe.steps(), probe.current_step());
        if let Err(error) = self.return_to_accepted_state(code, steps) {
            self.broken = true;
            return error;
        }
        // The way back may overflow. That ends the run, and the error to report is still the first.
        let _ = self.check_finite(options);
        let setback = self.work.setback.take();
        let mut error = match self.work.fatal.take() {
            // The flag of a halted call says only which callback came next.
            Some(error)
                if error.kind() != ErrorKind::Callback || code >= 0 || code == IDA_ILL_INPUT =>
            {
                error
            }
            Some(error) => error.with_code(code),
            None => {
                let (kind, what) = describe(code, attempt, options, setback.as_ref(), messages);
                let place = match attempt.correcting_start {
                    true => String::new(),
                    false => format!(" with a step of {}", Number(step_size)),
                };
                let message = format!("at t = {}{place}, {what} (IDA flag {code})", Number(self.t));
                let error = Error::new(kind, message).with_code(code);
                match attempt.correcting_start {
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
            let weighted_errors = self.weighted_errors(options).unwrap_or_default();
            let stats = self.stats();
            let (y, yp) = self.integrator.state();
            let evidence = Evidence {
                kind: error.kind(),
                correcting_start: attempt.correcting_start,
                t: self.t,
                y,
                yp,
                start_t: self.start.t,
                steps_since_start: steps,
                from: attempt.from,
                target: attempt.target,
                steps_in_call: steps.saturating_sub(attempt.steps_before),
                step_size,
                weighted_errors: &weighted_errors,
                setback: setback.as_ref(),
                stats: &stats,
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
    fn weighted_errors(&mut self, options: &Options) -> Option<Vec<f64>> {
        if options.skip_diagnosis {
            return None;
        }
        let (errors, weights) = self.integrator.errors_and_weights().ok()?;
        let mut weighted = memory::with_capacity(errors.len()).ok()?;
        weighted.extend(
            errors
                .iter()
                .zip(weights)
                .map(|(error, weight)| error * weight),
        );
        Some(weighted)
    }

    /// After a failure, IDA's output vectors may hold a trial point or nothing new at all.
    pub fn return_to_accepted_state(&mut self, code: i32, steps: u64) -> Result<(), Error> {
        if steps > 0 {
            let probe = self.integrator.probe();
            let (end, step) = (probe.time(), probe.last_step());
            if code != IDA_RTFUNC_FAIL {
                self.t = end;
            } else if (end - step - self.t) * step.signum() > 0.0 {
                // The last step has not been searched for roots, so the run stands before it.
                self.t = end - step;
            }
            // Out of steps, IDA has left the last step's own values.
            if code != IDA_TOO_MUCH_WORK {
                self.integrator.return_to(self.t)?;
            }
            // IDA counts a set-up that failed as done, and would go on with the broken matrix.
            if matches!(code, IDA_LSETUP_FAIL | IDA_CONV_FAIL) {
                self.pending = Some(Restart::AsIs);
            }
            return self.read_extras(self.t);
        }
        // IDA has scaled its copy of y' by the step size, and would do so again.
        let (y, yp) = self.integrator.state_mut();
        y.copy_from_slice(&self.start.y);
        yp.copy_from_slice(&self.start.yp);
        self.pending = Some(Restart::AsIs);
        Ok(())
    }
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
        ErrorKind::InitCond => {
            "improve the guess, check `algebraic_vars_idx`, or set `compute_initcond_t0` to the \
             problem's time scale"
        }
        ErrorKind::TooMuchWork if code == IDA_TOO_MUCH_WORK => {
            "raise `max_steps`, and if the run then ends at the same time, check the model there"
        }
        ErrorKind::TooMuchWork => "check the model there, or stop before then with a `rootfn`",
        ErrorKind::TooMuchAcc => "raise `rtol` or `atol`",
        ErrorKind::ErrFail => {
            "check that the start is consistent, put any jump of the model in `stop_times` or at a \
             root (with a handler that calls `restart()`), or loosen `rtol` and `atol`"
        }
        ErrorKind::ConvFail if matches!(code, IDA_LSETUP_FAIL | IDA_LSOLVE_FAIL) => {
            "try another `linsolver` or a better preconditioner"
        }
        ErrorKind::ConvFail => {
            "check that the start is consistent and that the equations still have a solution here, \
             put any jump of the model in `stop_times` or at a root (with a handler that calls \
             `restart()`), or set `max_step_size` if it turns sharply"
        }
        ErrorKind::ConstrFail => "check that the true solution keeps the `constraints`",
        _ => return None,
    })
}

/// What one of IDA's flags means.
fn describe(
    code: i32,
    attempt: Attempt,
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
                Number(attempt.target)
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
        IDA_CONV_FAIL | IDA_LINESEARCH_FAIL | IDA_NO_RECOVERY if attempt.correcting_start => {
            (ErrorKind::InitCond, "Newton's method did not converge")
        }
        IDA_CONV_FAIL => (ErrorKind::ConvFail, "Newton's method kept failing"),
        IDA_LSETUP_FAIL | IDA_LSOLVE_FAIL => (ErrorKind::ConvFail, "the linear solver broke down"),
        IDA_CONSTR_FAIL => (
            ErrorKind::ConstrFail,
            "the sign constraints could not be met",
        ),
        IDA_ILL_INPUT if said.starts_with("Root found at and very near") => (
            ErrorKind::EventPileUp,
            "a root function reached zero and stayed there; write it so that it changes sign",
        ),
        IDA_MEM_FAIL => (ErrorKind::OutOfMemory, "IDA ran out of memory"),
        IDA_ILL_INPUT | IDA_BAD_EWT => (ErrorKind::InvalidInput, said),
        _ => (ErrorKind::Other, said),
    };
    (kind, what.to_owned())
}
