//! A whole run over output times, with its event handlers.

use super::engine::{Engine, Phase};
use super::recorder::Recorder;
use super::session::{Arrival, Restart};
use super::stops::check_ahead;
use super::watch::Recording;
use crate::error::{Error, ErrorKind, invalid};
use crate::ffi::Task;
use crate::names::{Names, Number};
use crate::problem::{
    Absolute, Action, Changes, Checked, EventState, System, Times, Tolerances, callback_failed,
    check_finite,
};
use crate::results::{Flag, Row, Solution};

/// Receives each row as it is computed.
pub(super) type Sink<'s> = dyn FnMut(&Row<'_>) -> Result<(), Error> + 's;

pub(super) fn no_times() -> Error {
    invalid!("tspan is empty; give the start time, followed by the output times")
}

impl Engine {
    /// Checks `times`, and gives the first and the direction.
    pub fn check_times(&self) -> Result<(f64, Option<f64>), Error> {
        let mut order = Times::default();
        self.times.iter().try_for_each(|&t| order.accept(t))?;
        Ok((*self.times.first().ok_or_else(no_times)?, order.direction()))
    }

    /// Runs from `y0` and `yp0` over `times`.
    pub fn solve(&mut self, system: &mut dyn System) -> Result<Solution, Error> {
        let recording = self.options.dense_output.then(Recording::whole);
        Ok(self.solve_recording(system, recording)?.0)
    }

    /// Like `solve`. A recording in stretches is handed back, and a whole one joins the solution.
    pub fn solve_recording(
        &mut self,
        system: &mut dyn System,
        recording: Option<Recording>,
    ) -> Result<(Solution, Option<Recording>), Error> {
        let (t0, direction) = self.check_times()?;
        self.check_start()?;
        let mut recorder = Recorder::new(self.times.len(), self.y0.len(), &self.options)?;

        let times = std::mem::take(&mut self.times);
        let mut rest = times[1..].iter().copied().map(Ok);
        let outcome = self.sweep(system, t0, &mut rest, direction, recording, &mut |row| {
            recorder.push(row)
        });
        self.times = times;

        let mut recording = self.session.as_mut().and_then(|session| {
            let mut recording = session.work.watch.recording.take()?;
            recording.dense.cut(session.t);
            Some(recording)
        });
        if recorder.is_empty() {
            return Err(outcome.err().unwrap_or_else(no_times));
        }
        let mut solution = recorder.finish(&self.options.names);
        solution.stats = self.stats();
        solution.flag = *outcome.as_ref().unwrap_or(&Flag::Failed);
        let whole = recording.take_if(|recording| recording.checkpoints.is_empty());
        solution.dense = whole.map(|recording| recording.dense);
        match outcome {
            Ok(_) => Ok((solution, recording)),
            Err(error) => Err(error.with_partial(solution)),
        }
    }

    /// Runs from `y0` and `yp0` over times that are read, and checked, one at a time.
    pub fn solve_each(
        &mut self,
        system: &mut dyn System,
        times: &mut dyn Iterator<Item = f64>,
        sink: &mut Sink<'_>,
    ) -> Result<Flag, Error> {
        let mut order = Times::default();
        let mut times = times.map(|t| order.accept(t).map(|()| t));
        let t0 = times.next().ok_or_else(no_times)??;
        let second = times.next().transpose()?;
        let direction = second.filter(|&t| t != t0).map(|t| (t - t0).signum());
        self.check_start()?;
        let mut rest = second.map(Ok).into_iter().chain(times);
        self.sweep(system, t0, &mut rest, direction, None, sink)
    }

    fn sweep(
        &mut self,
        system: &mut dyn System,
        t0: f64,
        times: &mut dyn Iterator<Item = Result<f64, Error>>,
        direction: Option<f64>,
        recording: Option<Recording>,
        sink: &mut Sink<'_>,
    ) -> Result<Flag, Error> {
        #[cfg(feature = "tracing")]
        let span = {
            use tracing::field::Empty;
            let n = self.y0.len();
            tracing::info_span!("solve", n, t0, steps = Empty, outcome = Empty).entered()
        };
        let outcome = check_ahead(self.options.tstop, t0, direction)
            .and_then(|()| self.begin(system, t0, self.options.initcond, direction, recording))
            .and_then(|()| {
                self.phase = Phase::Busy;
                let outcome = self.visit(system, t0, times, sink);
                self.settle(Phase::Solved, outcome)
            });
        #[cfg(feature = "tracing")]
        if !span.is_disabled() {
            span.record("steps", self.stats().steps);
            match &outcome {
                Ok(flag) => span.record("outcome", tracing::field::debug(flag)),
                Err(error) => span.record("outcome", tracing::field::debug(error.kind())),
            };
        }
        outcome
    }

    fn visit(
        &mut self,
        system: &mut dyn System,
        t0: f64,
        times: &mut dyn Iterator<Item = Result<f64, Error>>,
        sink: &mut Sink<'_>,
    ) -> Result<Flag, Error> {
        let session = self.session.as_ref().expect("the run has begun");
        sink(&session.row(t0, Flag::Success, &self.options))?;
        let mut last_flag = Flag::Success;
        for target in times {
            let target = target?;
            let mut reached = false;
            last_flag = Flag::Success;
            loop {
                self.options.interrupt.check()?;
                let session = self.session.as_mut().expect("the run has begun");
                let options = &self.options;
                let arrival =
                    session.advance(&mut Checked { system, options }, target, Task::Normal)?;
                // An event on an output time gives that row too, from before the handler runs.
                let passed = (arrival.t - target) * session.direction.unwrap_or(0.0) >= 0.0;
                if passed && !std::mem::replace(&mut reached, true) {
                    sink(&session.row(target, Flag::Success, options))?;
                }
                if arrival.flag == Flag::Success {
                    break;
                }
                sink(&session.row(arrival.t, arrival.flag, options))?;
                if self.handle_event(system, arrival)? == Action::Stop {
                    return Ok(arrival.flag);
                }
                if reached {
                    last_flag = arrival.flag;
                }
            }
        }
        Ok(last_flag)
    }

    fn handle_event(&mut self, system: &mut dyn System, arrival: Arrival) -> Result<Action, Error> {
        let session = self.session.as_mut().expect("the run has begun");
        let title = match arrival.flag {
            Flag::RootReturn => "`onroot`",
            _ => {
                session.roots.crossings.clear();
                "`ontstop`"
            }
        };
        // Whatever the handler does to the state counts only if all of this succeeds.
        session.broken = true;
        let (y, yp) = session.integrator.state_mut();
        let state = EventState {
            t: arrival.t,
            y,
            yp,
            params: &mut self.options.params,
            crossings: &session.roots.crossings,
            changes: Changes::default(),
        };
        let (action, changes) = (system.event(arrival.flag, state))
            .map_err(|error| callback_failed(title, arrival.t, error))?;
        self.apply(changes, arrival, action).map_err(|error| {
            error.during(&format!("after {title} at t = {}", Number(arrival.t)))
        })?;
        Ok(action)
    }

    fn apply(&mut self, changes: Changes, arrival: Arrival, action: Action) -> Result<(), Error> {
        let session = self.session.as_mut().expect("the run has begun");
        let options = &mut self.options;
        let recording = session.work.watch.recording.as_ref();
        let adjoint = recording.is_some_and(|recording| !recording.checkpoints.is_empty());
        if adjoint || (options.sensitivity_count() > 0 && action == Action::Continue) {
            check_differentiable(changes, arrival.flag, adjoint)?;
        }
        if changes.restart {
            let (y, yp) = session.integrator.state_mut();
            options.nudge_inside(y);
            options.validate_state(["y", "ydot"], y, yp)?;
            check_finite("params", &options.params, &Names::default())?;
            session.pending = Some(Restart::Corrected);
        }
        if changes.y {
            session.roots.note_jump(session.t);
        }
        if let Some(tstop) = changes.tstop {
            check_ahead(tstop, arrival.t, session.direction)?;
            session.stops.single = tstop;
        }
        if let Some((rtol, atol)) = changes.tolerances {
            let atol = Absolute::Shared(atol);
            let tolerances = Tolerances { rtol, atol };
            tolerances.validate(&options.names)?;
            let usual = std::mem::replace(&mut options.tolerances, tolerances);
            self.usual_tolerances.get_or_insert(usual);
            session.apply_tolerances(options)?;
        }
        // A run that stopped may be stepped on, but not with sensitivities that would be wrong.
        session.broken = options.sensitivity_count() > 0
            && check_differentiable(changes, arrival.flag, false).is_err();
        Ok(())
    }
}

/// Refuses what an event did if derivatives would be wrong from there on.
fn check_differentiable(changes: Changes, event: Flag, adjoint: bool) -> Result<(), Error> {
    let reason = if changes.y || changes.params {
        "it changed the state or the parameters, in a way whose derivatives are unknown"
    } else if event == Flag::RootReturn && (changes.restart || changes.tstop.is_some()) {
        "it restarted the run or set a stop time at a root, whose time depends on the parameters"
    } else if adjoint && changes.data {
        "it borrowed the model mutably, and the backward pass could not undo a change"
    } else {
        return Ok(());
    };
    let message = format!(
        "sensitivities cannot be carried across this event: {reason}. Switch the equations at \
         known `stop_times` instead, or solve the pieces separately and chain their \
         `initial_sensitivities`"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}
