//! One side of a comparison.

use crate::api::{Arguments, Ida};
use crate::error::{Error, ErrorKind};
use crate::ffi::flags;
use crate::ffi::plain::{EventSink, Job, JobRequest};
use crate::problem::{Floats, Provided, Times};
use crate::results::{Flag, Solution};
use crate::run::{Engine, Recorder};

/// What one side computed, whether or not it reached the end.
#[derive(Debug)]
#[non_exhaustive]
pub struct Run {
    /// The rows, events and counters. If the run failed, the flag is [`Flag::Failed`].
    pub solution: Solution,
    /// Why the run failed. Where IDA itself ends the C run, this has the kind
    /// [`Other`](ErrorKind::Other), and IDA's flag as its [`code`](Error::code).
    pub error: Option<Error>,
}

impl Run {
    /// Solves from the arguments that [`load`] has read. It is an error if no run begins, or if the
    /// run is interrupted.
    pub(super) fn of_wrapper<D>(solver: &mut Ida<'_, D>) -> Result<Self, Error> {
        let mut error = match solver.solve_arguments() {
            Ok(solution) => {
                return Ok(Self {
                    solution,
                    error: None,
                });
            }
            Err(error) if error.kind() == ErrorKind::Cancelled || error.t().is_none() => {
                return Err(error);
            }
            Err(error) => error,
        };
        let (engine, options) = (&solver.engine, &solver.engine.options);
        let mut solution = match error.take_partial() {
            Some(partial) => partial,
            None => Recorder::new(0, solver.arguments.y0.len(), options)?.finish(&options.names),
        };
        (solution.flag, solution.stats) = (Flag::Failed, engine.stats());
        Ok(Self {
            solution,
            error: Some(error),
        })
    }

    /// Collects what `drive` makes of the job, and gives up on it after `most_events`.
    pub(super) fn of_c(
        request: &JobRequest<'_>,
        most_events: usize,
        drive: impl FnOnce(&mut Job, &mut EventSink<'_>) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let options = request.options;
        let mut recorder = Recorder::new(request.times.len(), request.y0.len(), options)?;
        let mut job = Job::new(request)?;
        let mut events = 0;
        let outcome = drive(&mut job, &mut |event| {
            events += 1;
            if events > most_events {
                let message = format!("given up after {most_events} events");
                return Err(Error::new(ErrorKind::EventPileUp, message));
            }
            recorder.push(event)
        });
        let code = job.code();
        let error = match outcome {
            Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
            Err(error) if code < 0 => Some(error.with_code(code)),
            Err(error) => Some(error),
            Ok(()) => (code < 0).then(|| {
                Error::new(ErrorKind::Other, format!("IDA returned flag {code}")).with_code(code)
            }),
        };
        job.rows().try_for_each(|row| recorder.push(&row))?;
        let mut solution = recorder.finish(&options.names);
        solution.stats = job.stats();
        solution.flag = match code {
            _ if error.is_some() => Flag::Failed,
            flags::IDA_TSTOP_RETURN => Flag::TstopReturn,
            flags::IDA_ROOT_RETURN => Flag::RootReturn,
            _ => Flag::Success,
        };
        Ok(Self { solution, error })
    }

    pub(super) fn event_count(&self) -> usize {
        self.solution.roots.t.len() + self.solution.tstop.t.len()
    }
}

/// Reads and checks the arguments of a run.
pub(super) fn load<D>(
    solver: &mut Ida<'_, D>,
    tspan: impl Floats,
    y0: impl Floats,
    yp0: impl Floats,
) -> Result<(), Error> {
    solver.arguments.read(tspan, y0, yp0)?;
    Times::check_all(&solver.arguments.times)?;
    solver.engine.check_start(solver.arguments.start())
}

/// The loaded run.
pub(super) fn request<'r>(
    engine: &'r Engine,
    arguments: &'r Arguments,
    provided: Provided,
) -> JobRequest<'r> {
    let options = &engine.options;
    JobRequest {
        options,
        provided,
        times: &arguments.times,
        y0: &arguments.y0,
        yp0: &arguments.yp0,
        adjustable_tolerances: engine.changed_tolerances(),
        linsolver: options.chosen_linsolver(arguments.y0.len(), provided),
        step_limit: options.step_limit(),
    }
}
