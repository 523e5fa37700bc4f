//! Turning a failed call of IDA into an error, and leaving the session fit to go on.

use super::session::{Restart, Session};
use crate::diagnose::{self, Evidence};
use crate::error::{Error, ErrorKind};
use crate::ffi::flags::*;
use crate::memory;
use crate::names::Number;
use crate::problem::{Checked, Message, Options, Setback, Trouble};

/// What a call of IDA set out to do.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub correcting_start: bool,
    pub from: f64,
    pub target: f64,
    /// The steps between the last restart and the call.
    pub steps_before: u64,
}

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
        if let Err(error) = self.return_to_accepted_state(steps) {
            self.broken = true;
            return error;
        }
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
                    false => error,
                }
            }
        };

        let numerical = matches!(
            error.kind(),
            ErrorKind::InitCond
                | ErrorKind::TooMuchWork
                | ErrorKind::TooMuchAcc
                | ErrorKind::ErrFail
                | ErrorKind::ConvFail
                | ErrorKind::ConstrFail
        );
        if numerical && !options.skip_diagnosis {
            let stats = self.stats();
            let estimates = self
                .integrator
                .errors_and_weights()
                .and_then(|(errors, weights)| {
                    Ok((memory::copied(errors)?, memory::copied(weights)?))
                });
            if let Ok((local_errors, weights)) = estimates {
                let (y, yp) = self.integrator.state();
                let evidence = Evidence {
                    code: error.code().unwrap_or(code),
                    correcting_start: attempt.correcting_start,
                    t: self.t,
                    y,
                    yp,
                    start_t: self.start.t,
                    start_y: &self.start.y,
                    start_yp: &self.start.yp,
                    steps_since_start: steps,
                    from: attempt.from,
                    target: attempt.target,
                    steps_in_call: steps - attempt.steps_before,
                    step_size,
                    local_errors: &local_errors,
                    weights: &weights,
                    setback: setback.as_ref(),
                    stats: &stats,
                };
                error = error.with_findings(diagnose::explain(problem, &evidence));
            }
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

    /// After a failure, IDA's output vectors may hold a trial point or nothing new at all.
    fn return_to_accepted_state(&mut self, steps: u64) -> Result<(), Error> {
        if steps > 0 {
            self.t = self.integrator.return_to_last_step()?;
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

/// What one of IDA's flags means, and the usual remedy.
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
            let kind = match setback.map(|setback| &setback.trouble) {
                Some(Trouble::Asked(_)) => ErrorKind::Callback,
                _ => ErrorKind::ConvFail,
            };
            let last = setback.map(|setback| setback.describe(&options.names));
            let what = "no step could be found on which the callbacks succeed";
            return (kind, format!("{what}: {}", last.unwrap_or_default()));
        }
        IDA_TOO_MUCH_ACC => (
            ErrorKind::TooMuchAcc,
            "the tolerances ask for more than double precision can give; raise `rtol` or `atol`",
        ),
        IDA_ERR_FAIL => (ErrorKind::ErrFail, "the error test kept failing"),
        IDA_CONV_FAIL | IDA_LINESEARCH_FAIL | IDA_NO_RECOVERY if attempt.correcting_start => (
            ErrorKind::InitCond,
            "Newton's method did not converge; improve the guess, and check `algebraic_vars_idx`",
        ),
        IDA_CONV_FAIL => (ErrorKind::ConvFail, "Newton's method kept failing"),
        IDA_LSETUP_FAIL | IDA_LSOLVE_FAIL => (
            ErrorKind::ConvFail,
            "the linear solver broke down; try another `linsolver` or a better preconditioner",
        ),
        IDA_CONSTR_FAIL => (
            ErrorKind::ConstrFail,
            "the sign constraints could not be met; check that the true solution keeps them",
        ),
        IDA_ILL_INPUT if said.starts_with("Root found at and very near") => (
            ErrorKind::EventPileUp,
            "a root function reached zero and stayed there; write it so that it changes sign",
        ),
        IDA_MEM_FAIL => (ErrorKind::OutOfMemory, "IDA ran out of memory"),
        IDA_ILL_INPUT | IDA_BAD_EWT => (ErrorKind::InvalidInput, said),
        _ => (ErrorKind::Other, said),
    };
    let last = setback.filter(|_| code == IDA_CONV_FAIL || attempt.correcting_start);
    match last.map(|setback| setback.describe(&options.names)) {
        Some(last) => (kind, format!("{what}; before that, {last}")),
        None => (kind, what.to_owned()),
    }
}
