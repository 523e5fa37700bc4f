//! The solver without the types of its callbacks: the settings, the run, and single moves.

use super::history::{History, StretchStart};
use super::life_cycle::{ActiveRun, Arrival, Finality, Goal, Restart};
use super::projected;
use super::state::Values;
use crate::autodiff::Point;
use crate::error::{Error, ErrorKind, require};
use crate::events::check_ahead;
use crate::names::{Names, Number};
use crate::problem::{Checked, InitCond, Options, System, Tolerances, check_finite, check_time};
use crate::results::{Flag, Recovery, Stats, Step};

const NO_RUN: &str = "there is no run to continue";
const PANICKED: &str = "a callback panicked during the last call";

pub(crate) struct Engine {
    pub options: Options,
    /// The last run, or why there is none. A call takes it out, so a panic drops it.
    run: Result<Box<ActiveRun>, &'static str>,
    /// Whether the user last moved it by hand, and not with `solve`.
    by_hand: bool,
}

/// How a run is to begin.
pub(super) struct Opening<'o> {
    pub t: f64,
    pub values: Values<'o>,
    pub correction: Option<InitCond>,
    /// It only guides the correction.
    pub direction: Option<f64>,
    pub history: Option<History>,
}

/// Gives `action` the problem as `run` sees it.
pub(super) fn with_problem<T>(
    run: &mut ActiveRun,
    system: &mut dyn System,
    options: &Options,
    action: impl FnOnce(&mut ActiveRun, &mut Checked<'_>) -> T,
) -> T {
    let own = run.tolerances.clone();
    let tolerances = own.as_deref().unwrap_or(&options.tolerances);
    action(
        run,
        &mut Checked {
            system,
            options,
            tolerances,
        },
    )
}

/// Moves `run` on to `goal`, or to an event on the way.
fn reach(
    run: &mut ActiveRun,
    system: &mut dyn System,
    options: &Options,
    goal: Goal,
    finality: Finality,
) -> Result<Arrival, Error> {
    loop {
        let advance =
            |run: &mut ActiveRun, problem: &mut Checked<'_>| run.advance(problem, goal, finality);
        if let Some(arrival) = with_problem(run, system, options, advance)? {
            return Ok(arrival);
        }
    }
}

impl Engine {
    pub fn new(options: Options) -> Self {
        let (run, by_hand) = (Err(NO_RUN), false);
        Self {
            options,
            run,
            by_hand,
        }
    }

    pub fn stats(&self) -> Stats {
        self.run.as_ref().map(|run| run.stats()).unwrap_or_default()
    }

    /// Ends the run, and keeps the next from using its memory.
    pub fn abandon(&mut self) {
        self.run.iter_mut().for_each(|run| run.abandon());
    }

    pub fn recoveries(&self) -> &[Recovery] {
        self.run.as_ref().map_or(&[], |run| run.recoveries())
    }

    /// Whether a handler changed the tolerances in the last run.
    #[cfg(feature = "reference")]
    pub fn changed_tolerances(&self) -> bool {
        self.run.as_ref().is_ok_and(|run| run.tolerances.is_some())
    }

    /// Checks a start, and the settings against its size.
    pub fn check_start(&self, (y0, yp0): Values<'_>) -> Result<(), Error> {
        self.options.validate_size(y0.len())?;
        self.options.validate_state(["y0", "yp0"], y0, yp0)
    }

    /// Begins a run from values that `check_start` has passed.
    pub(super) fn begin(
        &mut self,
        system: &mut dyn System,
        opening: Opening<'_>,
    ) -> Result<(), Error> {
        let Opening {
            t,
            values: (y, yp),
            correction,
            direction,
            history,
        } = opening;
        let last = self.take_last_run(t)?;
        self.options.team.require_equal("the initial time", t)?;
        let opened = (self.options.rewritten)
            .then(|| projected::open(system, &mut self.options, t, (y, yp), false))
            .transpose()?;
        let (y, yp, alike) = match &opened {
            None => (y, yp, true),
            Some((extension, alike)) => (&extension.y[..], &extension.yp[..], *alike),
        };
        let run = self.fit_run(last.filter(|_| alike), y.len(), system)?;
        self.call(run, |run, options| {
            let start = Point {
                t,
                y,
                yp,
                p: &options.params,
            };
            run.begin(
                &mut Checked::new(system, options),
                start,
                correction,
                direction,
                history,
            )
        })
    }

    /// Ends the last run for one from `t`, and gives it if its memory can be reused.
    pub(super) fn take_last_run(&mut self, t: f64) -> Result<Option<Box<ActiveRun>>, Error> {
        let last = std::mem::replace(&mut self.run, Err(NO_RUN));
        (self.options.interrupt.check()).map_err(|error| error.at(t))?;
        Ok(last.ok().filter(|run| run.is_reusable()))
    }

    /// A run for `n` unknowns: `last`, or a new one.
    pub(super) fn fit_run(
        &self,
        last: Option<Box<ActiveRun>>,
        n: usize,
        system: &dyn System,
    ) -> Result<Box<ActiveRun>, Error> {
        let last = last.filter(|run| run.len() == n);
        let all_reuse = self.options.team.all(last.is_some());
        let mut run = match last.filter(|_| all_reuse) {
            Some(run) => run,
            None => Box::new(ActiveRun::new(n, &self.options, system.provided())?),
        };
        run.tolerances = None;
        Ok(run)
    }

    pub(super) fn standing_run(&self) -> Option<&ActiveRun> {
        self.run.as_deref().ok().filter(|run| run.can_go_on())
    }

    /// Makes a call in which user code runs, and tells an error where the run stands.
    pub(super) fn call<T>(
        &mut self,
        mut run: Box<ActiveRun>,
        action: impl FnOnce(&mut ActiveRun, &mut Options) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.run = Err(PANICKED);
        let result = action(&mut run, &mut self.options).map_err(|error| {
            let state = run.to_step(run.t(), Flag::Failed, &self.options);
            error.at(run.t()).with_state(state.ok())
        });
        self.run = Ok(run);
        result
    }

    fn running(&mut self) -> Result<(&mut ActiveRun, &mut Options), Error> {
        let reason = match &mut self.run {
            Ok(run) if run.can_go_on() => return Ok((run, &mut self.options)),
            Ok(_) => NO_RUN,
            Err(reason) => reason,
        };
        let message = format!("{reason}; start one with `init_step`");
        Err(Error::new(ErrorKind::NotInitialized, message))
    }

    /// Makes a call on the current run.
    pub(super) fn drive<T>(
        &mut self,
        by_hand: bool,
        action: impl FnOnce(&mut ActiveRun, &mut Options) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.running()?;
        self.by_hand = by_hand;
        let run = std::mem::replace(&mut self.run, Err(NO_RUN));
        self.call(run.expect("it is running"), action)
    }

    /// Takes the history out of the last run, cut where that stands.
    pub(super) fn take_history(&mut self) -> Option<History> {
        let run = self.run.as_mut().ok()?;
        let mut history = run.history().take()?;
        history.dense.cut(run.t());
        history.passages = run.take_passages();
        Some(history)
    }

    /// Makes a move by hand, and gives the state after it.
    fn move_by_hand(
        &mut self,
        system: &mut dyn System,
        action: impl FnOnce(&mut ActiveRun, &mut Checked<'_>) -> Result<(), Error>,
    ) -> Result<Step, Error> {
        self.drive(true, |run, options| {
            options.interrupt.check()?;
            with_problem(run, system, options, action)?;
            Ok(run.to_step(run.t(), Flag::Success, options)?)
        })
    }

    pub fn init_step(
        &mut self,
        system: &mut dyn System,
        t: f64,
        values: Values<'_>,
    ) -> Result<Step, Error> {
        check_time("t0", t)?;
        self.check_start(values)?;
        let (correction, direction, history) = (self.options.initcond, None, None);
        self.begin(
            system,
            Opening {
                t,
                values,
                correction,
                direction,
                history,
            },
        )?;
        self.drive(true, |run, options| {
            Ok(run.to_step(t, Flag::Success, options)?)
        })
    }

    pub fn step(&mut self, system: &mut dyn System, goal: Goal) -> Result<Step, Error> {
        match goal {
            Goal::Time(t) => check_time("t", t)?,
            Goal::StepTowards(t) => check_time("`towards`", t)?,
        }
        let (Goal::Time(target) | Goal::StepTowards(target)) = goal;
        self.options
            .team
            .require_equal("the time to step to", target)?;
        self.drive(true, |run, options| {
            options.interrupt.check()?;
            if let (Goal::Time(t), Some(direction)) = (goal, run.direction())
                && (t - run.t()) * direction < 0.0
            {
                return with_problem(run, system, options, |run, problem| {
                    run.interpolate(t, problem)
                });
            }
            let arrival = reach(run, system, options, goal, Finality::Firm)?;
            let step = run.to_step(arrival.t, arrival.flag, options)?;
            if arrival.flag == Flag::RootReturn {
                with_problem(run, system, options, ActiveRun::apply_resets)?;
            }
            Ok(step)
        })
    }

    pub fn interpolate(&mut self, system: &mut dyn System, t: f64) -> Result<Step, Error> {
        check_time("t", t)?;
        self.options.team.require_equal("t", t)?;
        self.drive(self.by_hand, |run, options| {
            with_problem(run, system, options, |run, problem| {
                run.interpolate(t, problem)
            })
        })
    }

    /// Restarts the current run from a state of the user's.
    pub fn reinit(
        &mut self,
        system: &mut dyn System,
        t: f64,
        (y, yp): Values<'_>,
        restart: Restart,
    ) -> Result<Step, Error> {
        check_time("t", t)?;
        self.options.team.require_equal("t", t)?;
        let n = self.running()?.0.len() - self.options.hidden;
        require!(
            y.len() == n,
            "y has {} entries, but the run has {n} variables; use `init_step` to change the size",
            y.len()
        );
        self.options.validate_state(["y", "yp"], y, yp)?;
        if self.options.sensitivity_count() > 0 {
            let message = "`reinit` cannot carry sensitivities across a new state, whose own \
                           derivatives are unknown; use the `Events` trait, or start again with `init_step`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.move_by_hand(system, |run, problem| {
            run.reinit(problem, t, (y, yp), restart)
        })
    }

    /// Restarts the current run where it stands.
    pub fn restart(&mut self, system: &mut dyn System) -> Result<Step, Error> {
        let (run, options) = self.running()?;
        if options.sensitivity_count() > 0 && !run.is_at_passage() {
            let message = "`restart` carries sensitivities only at a root, since another time may depend on the \
                           parameters; use `solve` with `stop_times`, and restart in `ontstop`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        self.move_by_hand(system, |run, problem| {
            run.request(Restart::Corrected);
            run.restart_if_due(problem)
        })
    }

    pub fn set_tstop(&mut self, tstop: Option<f64>) -> Result<(), Error> {
        check_ahead(tstop, 0.0, None)?;
        self.options.team.require_alike(&[("`tstop`", &tstop)])?;
        let by_hand = self.by_hand;
        if let Ok((run, _)) = self.running() {
            let ahead = check_ahead(tstop, run.t(), run.direction());
            if by_hand {
                return ahead.map(|()| run.stops.single = tstop);
            }
            // After `solve`, a time that has passed is meant for the next run.
            run.stops.single = tstop.filter(|_| ahead.is_ok());
        }
        self.options.tstop = tstop;
        Ok(())
    }

    pub fn set_tolerances(
        &mut self,
        system: &mut dyn System,
        tolerances: Tolerances,
    ) -> Result<(), Error> {
        tolerances.validate(&self.options.names)?;
        self.options.team.require_alike(&[
            ("`rtol`", &tolerances.rtol),
            ("`atol`", &tolerances.shared_atol()),
        ])?;
        if let Some(share) = self.options.team.share() {
            tolerances.validate_size(share.owned)?;
        }
        self.options.team.roll_call()?;
        let by_hand = self.by_hand;
        let Ok((run, options)) = self.running() else {
            self.options.tolerances = tolerances;
            return Ok(());
        };
        match tolerances.validate_size(run.len() - options.hidden) {
            Err(error) if by_hand => return Err(error),
            // After `solve`, they may be meant for a next run of another size.
            Err(_) => run.close(),
            Ok(()) => {}
        }
        (options.tolerances, run.tolerances) = (tolerances, None);
        run.apply_tolerances(&Checked::new(system, options))
    }

    pub fn set_params(&mut self, params: &[f64]) -> Result<(), Error> {
        let (given, known) = (params.len(), self.options.params.len());
        require!(
            given == known,
            "`set_params` is given {given} parameters, but the solver was built with {known}; give \
             one value for each"
        );
        check_finite("params", params, &Names::default())?;
        self.options.params.copy_from_slice(params);
        match &mut self.run {
            Ok(run) if self.options.sensitivity_count() > 0 => run.close(),
            Ok(run) => run.request(Restart::Corrected),
            Err(_) => {}
        }
        Ok(())
    }

    /// Follows a change of the root function, which now has `count` entries.
    pub fn roots_changed(&mut self, count: usize) -> Result<(), Error> {
        self.options.roots = count;
        let Ok(run) = &mut self.run else {
            return Ok(());
        };
        run.request(Restart::AsIs);
        Ok(run
            .forget_roots(&self.options)
            .inspect_err(|_| run.abandon())?)
    }

    /// Integrates from `start` to `end` again, with no events, and gives the dense output.
    /// `first_steps` is how many steps the whole of the first run took.
    pub fn retrace(
        &mut self,
        system: &mut dyn System,
        start: &StretchStart,
        end: f64,
        first_steps: u64,
    ) -> Result<History, Error> {
        let (t, values, history) = (start.state.t, start.state.parts(), Some(History::default()));
        let first_start = self.run.as_ref().map_or(t, |run| run.start);
        self.begin(
            system,
            Opening {
                t,
                values,
                correction: None,
                direction: None,
                history,
            },
        )?;
        self.drive(false, |run, options| {
            // The rounding of t is judged against the whole run, as it was the first time.
            (run.start, run.stops.single) = (first_start, Some(end));
            run.tolerances.clone_from(&start.tolerances);
            with_problem(run, system, options, |run, problem| run.apply_tolerances(problem))?;
            // One step at a time, since the stretch may span many output times and their budgets.
            let budget = first_steps.saturating_mul(10).saturating_add(10_000);
            let mut repeat = || {
                for _ in 0..budget {
                    if reach(run, system, options, Goal::StepTowards(end), Finality::Unseen)?.t == end {
                        return Ok(run.history().take().expect("it was given"));
                    }
                }
                let message = format!(
                    "repeating the run from t = {} for the gradient takes more than {budget} steps, \
                     where all of it took {first_steps} at first; make sure that the model gives \
                     the same results each time, or raise `checkpoint_steps` so that nothing is \
                     repeated",
                    Number(t)
                );
                Err(Error::new(ErrorKind::TooMuchWork, message))
            };
            let outcome = repeat();
            run.close();
            outcome
        })
    }
}
