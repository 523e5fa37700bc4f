//! The solver without the types of its callbacks: options, the session, and single moves.

use super::session::{Restart, Session};
use super::stops::check_ahead;
use super::watch::{Checkpoint, Recording};
use crate::autodiff::Point;
use crate::error::{Error, ErrorKind, require};
use crate::ffi::Task;
use crate::memory;
use crate::names::{Names, Number};
use crate::problem::{Checked, InitCond, Options, System, Tolerances, check_finite, check_time};
use crate::results::{Flag, Stats, Step};

pub(crate) struct Engine {
    pub options: Options,
    /// The arguments of the current call. They are kept so that the next one need not allocate.
    pub times: Vec<f64>,
    pub y0: Vec<f64>,
    pub yp0: Vec<f64>,
    pub spare: Vec<f64>,
    pub(super) session: Option<Box<Session>>,
    pub(super) phase: Phase,
    /// The tolerances to return to, after an event has changed them for one run.
    pub usual_tolerances: Option<Tolerances>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// There is no run to continue.
    Idle,
    /// Inside a call. Seen from outside, this means that a callback has panicked.
    Busy,
    /// `solve` has returned, and `step` may go on from there.
    Solved,
    Stepping,
}

impl Engine {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            times: Vec::new(),
            y0: Vec::new(),
            yp0: Vec::new(),
            spare: Vec::new(),
            session: None,
            phase: Phase::Idle,
            usual_tolerances: None,
        }
    }

    pub fn stats(&self) -> Stats {
        self.session
            .as_ref()
            .map(|session| session.stats())
            .unwrap_or_default()
    }

    /// Checks `y0` and `yp0`, and the options against their size.
    pub fn check_start(&self) -> Result<(), Error> {
        self.options.validate_size(self.y0.len())?;
        if let Some(tolerances) = &self.usual_tolerances {
            tolerances.validate_size(self.y0.len())?;
        }
        (self.options).validate_state(["y0", "yp0"], &self.y0, &self.yp0)
    }

    /// Fills `yp0` for a start from `y0` alone.
    pub fn guess_derivatives(&mut self, system: &mut dyn System, t0: f64) -> Result<(), Error> {
        let (options, n) = (&self.options, self.y0.len());
        require!(
            options.initcond.is_some(),
            "no yp0 is given, and `compute_initcond` is not set; set it to `InitCond::Yp0`, or \
             pass yp0 to `solve`"
        );
        memory::refill_with_zeros(&mut self.yp0, n)?;
        self.check_start()?;
        if options.masses.is_empty() || options.initcond == Some(InitCond::Y0) {
            return Ok(());
        }
        // The residual m·y' - f at y' = 0 gives y' itself, which IDA would only approach.
        memory::refill_with_zeros(&mut self.spare, n)?;
        let phase = std::mem::replace(&mut self.phase, Phase::Busy);
        let evaluated =
            (Checked { system, options }).residual(t0, &self.y0, &self.yp0, &mut self.spare);
        self.phase = phase;
        evaluated.map_err(|refusal| refusal.into_error(&options.names).at(t0))?;
        for ((yp, &mass), r) in self.yp0.iter_mut().zip(&options.masses).zip(&self.spare) {
            *yp = if mass == 0.0 { 0.0 } else { (0.0 - r) / mass };
        }
        Ok(())
    }

    /// Begins a run from `y0` and `yp0`, which `check_start` has passed.
    pub(super) fn begin(
        &mut self,
        system: &mut dyn System,
        t0: f64,
        correction: Option<InitCond>,
        direction: Option<f64>,
        recording: Option<Recording>,
    ) -> Result<(), Error> {
        if let Some(tolerances) = self.usual_tolerances.take() {
            self.options.tolerances = tolerances;
        }
        let n = self.y0.len();
        // A panic or a refused allocation may have left anything half done.
        let suspect = self.phase == Phase::Busy;
        (self.session)
            .take_if(|session| suspect || session.broken || session.integrator.len() != n);
        self.phase = Phase::Idle;
        let options = &self.options;
        options.interrupt.check().map_err(|error| error.at(t0))?;
        let session = match &mut self.session {
            Some(session) => session,
            empty => empty.insert(Box::new(Session::new(n, options, system.provided())?)),
        };
        let start = Point {
            t: t0,
            y: &self.y0,
            yp: &self.yp0,
            p: &options.params,
        };
        self.phase = Phase::Busy;
        let problem = &mut Checked { system, options };
        let result = session.begin(problem, start, correction, direction, recording);
        self.settle(Phase::Stepping, result)
    }

    /// Ends a call in which user code ran, and tells an error where the run stands.
    pub(super) fn settle<T>(&mut self, phase: Phase, result: Result<T, Error>) -> Result<T, Error> {
        let session = self.session.as_ref().expect("a call has a session");
        self.phase = if session.broken { Phase::Idle } else { phase };
        result.map_err(|error| {
            let state = session.step(session.t, Flag::Failed, &self.options);
            error.at(session.t).with_state(state.ok())
        })
    }

    pub(super) fn running(&mut self) -> Result<(&mut Session, &mut Options), Error> {
        let message = match (self.phase, &mut self.session) {
            (Phase::Solved | Phase::Stepping, Some(session)) => {
                return Ok((session, &mut self.options));
            }
            (Phase::Busy, _) => "a callback panicked during the last call",
            _ => "there is no run to continue",
        };
        let message = format!("{message}; start one with `init_step`");
        Err(Error::new(ErrorKind::NotInitialized, message))
    }

    /// Makes a move of the current run.
    pub(super) fn drive<T>(
        &mut self,
        system: &mut dyn System,
        phase: Phase,
        action: impl FnOnce(&mut Session, &mut Checked<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.running()?;
        self.phase = Phase::Busy;
        let session = self.session.as_mut().expect("a run has a session");
        let options = &self.options;
        let result = action(session, &mut Checked { system, options });
        self.settle(phase, result)
    }

    pub fn init_step(&mut self, system: &mut dyn System, t0: f64) -> Result<Step, Error> {
        check_time("t0", t0)?;
        self.check_start()?;
        self.begin(system, t0, self.options.initcond, None, None)?;
        let (session, options) = self.running()?;
        Ok(session.step(t0, Flag::Success, options)?)
    }

    pub fn step(
        &mut self,
        system: &mut dyn System,
        target: f64,
        task: Task,
    ) -> Result<Step, Error> {
        check_time(
            if task == Task::Normal {
                "t"
            } else {
                "`towards`"
            },
            target,
        )?;
        self.drive(system, Phase::Stepping, |session, problem| {
            problem.options.interrupt.check()?;
            let behind = |direction| (target - session.t) * direction < 0.0;
            // Sent backwards, IDA would search the last step for roots once more.
            if task == Task::Normal && session.direction.is_some_and(behind) {
                return session.interpolate(target, problem.options);
            }
            let arrival = session.advance(problem, target, task)?;
            Ok(session.step(arrival.t, arrival.flag, problem.options)?)
        })
    }

    pub fn interpolate(&mut self, t: f64) -> Result<Step, Error> {
        check_time("t", t)?;
        let (session, options) = self.running()?;
        session.interpolate(t, options)
    }

    /// Restarts the current run from `y0` and `yp0`.
    pub fn reinit(&mut self, system: &mut dyn System, t: f64) -> Result<Step, Error> {
        check_time("t", t)?;
        let n = self.running()?.0.integrator.len();
        require!(
            self.y0.len() == n,
            "y has {} entries, but the run has {n} variables; use `init_step` to change the size",
            self.y0.len()
        );
        (self.options).validate_state(["y", "yp"], &self.y0, &self.yp0)?;
        if self.options.sensitivity_count() > 0 {
            let message = "`reinit` cannot carry sensitivities across a new state, whose own \
                           derivatives are unknown; start again with `init_step`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let session = self.session.as_mut().expect("a run has a session");
        if t != session.t {
            session.roots.reset(self.options.roots)?;
        } else if session.integrator.state().0 != self.y0 {
            session.roots.note_jump(t);
        }
        session.move_to(t, &self.y0, &self.yp0);
        self.drive(system, Phase::Stepping, |session, problem| {
            session.restart(problem, Restart::AsIs)?;
            Ok(session.step(t, Flag::Success, problem.options)?)
        })
    }

    /// Restarts the current run where it stands.
    pub fn restart(&mut self, system: &mut dyn System) -> Result<Step, Error> {
        if self.running()?.1.sensitivity_count() > 0 {
            let message = "`restart` cannot carry sensitivities, since its time may depend on the \
                           parameters; use `solve` with `stop_times`, and restart in `ontstop`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.drive(system, Phase::Stepping, |session, problem| {
            problem.options.interrupt.check()?;
            session.restart(problem, Restart::Corrected)?;
            Ok(session.step(session.t, Flag::Success, problem.options)?)
        })
    }

    pub fn set_tstop(&mut self, tstop: Option<f64>) -> Result<(), Error> {
        check_ahead(tstop, 0.0, None)?;
        let stepping = self.phase == Phase::Stepping;
        if let Ok((session, _)) = self.running() {
            match check_ahead(tstop, session.t, session.direction) {
                Ok(()) => session.stops.single = tstop,
                Err(error) if stepping => return Err(error),
                // After `solve`, a time that has passed is meant for the next run.
                Err(_) => session.stops.single = None,
            }
        }
        if !stepping {
            self.options.tstop = tstop;
        }
        Ok(())
    }

    pub fn set_tolerances(&mut self, tolerances: Tolerances) -> Result<(), Error> {
        tolerances.validate(&self.options.names)?;
        if self.phase == Phase::Stepping {
            tolerances.validate_size(self.running()?.0.integrator.len())?;
        }
        (self.options.tolerances, self.usual_tolerances) = (tolerances, None);
        let Ok((session, options)) = self.running() else {
            return Ok(());
        };
        if options
            .tolerances
            .validate_size(session.integrator.len())
            .is_ok()
        {
            if options.initcond.is_some() && session.integrator.probe().steps() == 0 {
                // The first step would use the weights from the correction of the start.
                session.pending.get_or_insert(Restart::AsIs);
            }
            return session.apply_tolerances(options);
        }
        // After `solve`, they may be meant for a next run of another size.
        self.phase = Phase::Idle;
        Ok(())
    }

    /// Takes the parameters from `spare`.
    pub fn set_params(&mut self) -> Result<(), Error> {
        let (given, known) = (self.spare.len(), self.options.params.len());
        require!(
            given == known,
            "`set_params` is given {given} parameters, but the solver was built with {known}; give \
             one value for each"
        );
        check_finite("params", &self.spare, &Names::default())?;
        self.options.params.copy_from_slice(&self.spare);
        if self.options.sensitivity_count() > 0 && self.phase != Phase::Busy {
            self.phase = Phase::Idle;
        } else if let Ok((session, _)) = self.running() {
            session.pending = Some(Restart::Corrected);
        }
        Ok(())
    }

    /// Follows a change of the root function, which now has `count` entries.
    pub fn roots_changed(&mut self, count: usize) -> Result<(), Error> {
        self.options.roots = count;
        let Some(session) = &mut self.session else {
            return Ok(());
        };
        // Without a restart, IDA would compare the new function with the old one's last values.
        session.work.roots_need_reset = true;
        session.work.departures.forget();
        session.pending.get_or_insert(Restart::AsIs);
        (session.undelivered).take_if(|arrival| arrival.flag == Flag::RootReturn);
        let reset = session.roots.reset(count);
        if reset.is_err() {
            (self.session, self.phase) = (None, Phase::Idle);
        }
        Ok(reset?)
    }

    /// Integrates from `start` to `end` again, with no events, and gives the dense output.
    /// `first_steps` is how many steps the whole of the first run took.
    pub fn retrace(
        &mut self,
        system: &mut dyn System,
        start: &Checkpoint,
        end: f64,
        first_steps: u64,
    ) -> Result<Recording, Error> {
        self.y0.copy_from_slice(&start.y);
        self.yp0.copy_from_slice(&start.yp);
        self.begin(system, start.t, None, None, Some(Recording::whole()))?;
        self.drive(system, Phase::Idle, |session, problem| {
            session.stops.single = Some(end);
            // One step at a time, since the stretch may span many output times and their budgets.
            let budget = first_steps.saturating_mul(10).saturating_add(10_000);
            for _ in 0..budget {
                if session.advance(problem, end, Task::OneStep)?.t == end {
                    return Ok(session.work.watch.recording.take().expect("it was given"));
                }
            }
            let message = format!(
                "repeating the run from t = {} for the gradient takes more than {budget} steps, \
                 where all of it took {first_steps} at first; make sure that the model gives the \
                 same results each time, or raise `checkpoint_steps` so that nothing is repeated",
                Number(start.t)
            );
            Err(Error::new(ErrorKind::TooMuchWork, message))
        })
    }
}
