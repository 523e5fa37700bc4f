//! A run: its stages, and the one way to restart it.

mod advance;
mod jumps;
mod ladder;
mod repair;
mod review;
mod suspension;

use std::sync::Arc;

pub(super) use advance::{Arrival, Finality};
pub(crate) use advance::{Goal, indistinguishable};
pub(super) use suspension::Suspension;

use self::ladder::Ladder;
use self::repair::Repairs;
use super::branches::Branches;
use super::euler::Euler;
use super::failure::{self, Leg};
use super::guard::Guard;
use super::history::History;
use super::passages::Passages;
use super::roots::Roots;
use super::settler::Settler;
use super::state::refuse_overflow;
use super::stepper::Stepper;
use super::watch::Watch;
use crate::audit::{Magnitude, Pace};
use crate::autodiff::Point;
use crate::error::{Error, ErrorKind, require};
use crate::events::Stops;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Checked, EventState, InitCond, Options, Provided, Tolerances};
use crate::results::{Flag, Recovery, Row, Stats, Step};

pub(super) struct ActiveRun {
    stage: Stage,
    stepper: Stepper,
    /// 1 or -1, once the run has been given a target.
    direction: Option<f64>,
    pub stops: Stops,
    /// In a guided run, the time that the next step must not pass. Reaching it is no event.
    pub pace_limit: Option<f64>,
    roots: Roots,
    branches: Branches,
    passages: Passages,
    settler: Settler,
    euler: Euler,
    watch: Watch,
    guard: Guard,
    repairs: Repairs,
    ladder: Ladder,
    pace: Pace,
    magnitude: Magnitude,
    /// The time from which the user last started it.
    pub start: f64,
    /// That, or the time from which it was resumed.
    outset: f64,
    /// From a checkpoint until the next step: the size of the step that was cut.
    cut_step: Option<f64>,
    /// An event at which it stands, and that an error has kept from the user or the handler.
    pub owed: Option<Arrival>,
    /// From the start to its latest target.
    way: f64,
    /// The steps since it last came to rest, those that a repair has taken back included.
    leg_steps: u64,
    /// Tolerances that replace those of the settings, for this run.
    pub tolerances: Option<Arc<Tolerances>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// A restart must come before the next step.
    Due(Restart),
    /// IDA has been started afresh, with or without a correction, and has taken no step.
    Launched {
        corrected: bool,
    },
    Stepping,
    /// The run is over, and the next may reuse its memory.
    Closed,
    /// A failure may have left anything half done.
    Broken,
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Restart {
    /// From an earlier state, to which it may go back once more.
    Rewound,
    AsIs,
    /// With the derivatives and the algebraic variables computed anew, if the settings ask for it.
    Corrected,
}

impl ActiveRun {
    pub fn new(n: usize, options: &Options, provided: Provided) -> Result<Self, Error> {
        Ok(Self {
            stage: Stage::Broken,
            stepper: Stepper::new(n, options, provided)?,
            direction: None,
            stops: Stops::default(),
            pace_limit: None,
            roots: Roots::default(),
            branches: Branches::default(),
            passages: Passages::default(),
            settler: Settler::default(),
            euler: Euler::default(),
            watch: Watch::default(),
            guard: Guard::default(),
            repairs: Repairs::default(),
            ladder: Ladder::default(),
            pace: Pace::default(),
            magnitude: Magnitude::default(),
            start: 0.0,
            outset: 0.0,
            cut_step: None,
            owed: None,
            way: 0.0,
            leg_steps: 0,
            tolerances: None,
        })
    }

    pub fn len(&self) -> usize {
        self.stepper.len()
    }

    pub fn t(&self) -> f64 {
        self.stepper.t()
    }

    pub fn direction(&self) -> Option<f64> {
        self.direction
    }

    pub fn can_go_on(&self) -> bool {
        !matches!(self.stage, Stage::Closed | Stage::Broken)
    }

    /// Whether the next run may have its memory.
    pub fn is_reusable(&self) -> bool {
        self.stage != Stage::Broken && self.stepper.is_unamended()
    }

    pub fn close(&mut self) {
        if self.can_go_on() {
            self.stage = Stage::Closed;
        }
    }

    pub fn abandon(&mut self) {
        self.stage = Stage::Broken;
    }

    /// Follows an error in work that can be done again if it was only interrupted.
    fn abandon_unless_interrupted(&mut self, error: &Error) {
        if !is_interruption(error) {
            self.abandon();
        }
    }

    pub fn history(&mut self) -> &mut Option<History> {
        &mut self.watch.history
    }

    pub fn recoveries(&self) -> &[Recovery] {
        &self.stepper.recoveries
    }

    pub fn stats(&self) -> Stats {
        let mut stats = self.stepper.stats();
        stats.root_evals = self.roots.calls();
        stats.audit_res_evals += self.roots.residual_calls();
        stats.audit_res_evals +=
            self.euler.fresh.calls() + self.branches.calls() + self.settler.calls();
        stats.audit_res_evals += self.stepper.starter.calls() + self.guard.inspector.screen.calls;
        stats
    }

    /// The state, under the time `t`.
    #[inline]
    pub fn row(&self, t: f64, flag: Flag, options: &Options) -> Row<'_> {
        let crossings = self.roots.crossings(flag);
        Row {
            flag,
            crossings,
            root_sensitivity: self.passages.report().filter(|_| flag == Flag::RootReturn),
            ..self.stepper.row(t, options)
        }
    }

    pub fn to_step(&self, t: f64, flag: Flag, options: &Options) -> Result<Step, OutOfMemory> {
        Step::from_row(&self.row(t, flag, options))
    }

    /// Begins anew, as a new run would. `direction` only guides the correction of the start.
    pub fn begin(
        &mut self,
        problem: &mut Checked<'_>,
        start: Point<'_>,
        correction: Option<InitCond>,
        direction: Option<f64>,
        history: Option<History>,
    ) -> Result<(), Error> {
        self.forget(problem, start.y, history)?;
        self.place(start.t, (start.y, start.yp));
        self.launch(problem, correction, direction)
    }

    /// Forgets the last run, for one from `y0`.
    fn forget(
        &mut self,
        problem: &Checked<'_>,
        y0: &[f64],
        history: Option<History>,
    ) -> Result<(), OutOfMemory> {
        let options = problem.options;
        self.stage = Stage::Broken;
        self.stepper.begin(options, y0);
        self.roots.forget_calls();
        let adjoint = history.as_ref().is_some_and(History::is_in_stretches);
        let forward = options.sensitivity_count() > 0;
        self.branches.begin(forward || adjoint);
        self.passages.begin(forward, adjoint);
        self.settler.reset();
        self.euler.fresh.reset();
        self.guard.inspector.reset();
        self.magnitude = Magnitude::default();
        self.watch = Watch::new(
            history,
            problem.system.provided(),
            options.linsolver.is_krylov(),
        );
        self.stops.single = options.tstop;
        self.forget_roots(options)
    }

    /// Takes the root functions for new ones.
    pub fn forget_roots(&mut self, options: &Options) -> Result<(), OutOfMemory> {
        self.owed.take_if(|event| event.flag == Flag::RootReturn);
        self.roots.reset(options)
    }

    fn place(&mut self, t: f64, state: (&[f64], &[f64])) {
        self.stepper.place(t, state);
        self.direction = None;
        self.stops.start_at(t);
        self.guard.schedule.reset();
        self.guard.comb.reset();
        (self.repairs, self.ladder) = Default::default();
        (self.start, self.outset, self.leg_steps) = (t, t, 0);
        (self.owed, self.cut_step) = (None, None);
        self.commit();
    }

    /// Makes the state one that no repair goes behind, and beyond which the equations may differ.
    fn commit(&mut self) {
        self.guard.commit();
        self.guard.inspector.verdict.forget_indices();
    }

    /// Restarts from a state of the user's, from which the run may go either way.
    pub fn reinit(
        &mut self,
        problem: &mut Checked<'_>,
        t: f64,
        values: (&[f64], &[f64]),
        restart: Restart,
    ) -> Result<(), Error> {
        match t == self.t() {
            true => self.roots.keep_state(&self.stepper)?,
            false => self.forget_roots(problem.options)?,
        }
        self.stepper.lend(problem.options)?;
        self.place(t, values);
        self.stepper.take_back();
        self.roots.note_write(&self.stepper, &problem.options.team);
        self.stage = Stage::Due(restart);
        self.restart_if_due(problem)
    }

    /// Lends the state to a handler. The run is broken unless `resume` follows.
    pub fn pause<'e>(
        &'e mut self,
        t: f64,
        flag: Flag,
        options: &'e mut Options,
    ) -> Result<(Paused, EventState<'e>), OutOfMemory> {
        self.roots.keep_state(&self.stepper)?;
        self.stepper.lend(options)?;
        let paused = Paused(std::mem::replace(&mut self.stage, Stage::Broken));
        let (y, yp) = self.stepper.state_mut();
        let (n, params) = (y.len() - options.hidden, &mut options.params[..]);
        let (y, yp) = (&mut y[..n], &mut yp[..n]);
        let (crossings, changes) = (self.roots.crossings(flag), Default::default());
        Ok((
            paused,
            EventState {
                t,
                y,
                yp,
                params,
                crossings,
                changes,
            },
        ))
    }

    pub fn resume(
        &mut self,
        paused: Paused,
        restart: bool,
        problem: &Checked<'_>,
    ) -> Result<(), Error> {
        if restart {
            self.stepper.take_back();
            self.roots.note_write(&self.stepper, &problem.options.team);
            let (y, yp) = self.stepper.state_mut();
            problem.nudge_inside(y);
            problem.options.validate_state(["y", "ydot"], y, yp)?;
        }
        self.stage = if restart {
            Stage::Due(Restart::Corrected)
        } else {
            paused.0
        };
        Ok(())
    }

    /// Asks for a restart before the next step.
    pub fn request(&mut self, restart: Restart) {
        self.stage = match self.stage {
            Stage::Due(due) if due >= restart => Stage::Due(due),
            over @ (Stage::Closed | Stage::Broken) => over,
            _ => Stage::Due(restart),
        };
    }

    pub fn restart_if_due(&mut self, problem: &mut Checked<'_>) -> Result<(), Error> {
        let Stage::Due(restart) = self.stage else {
            return Ok(());
        };
        self.roots.keep_state(&self.stepper)?;
        self.stepper.count_restart();
        if restart != Restart::Rewound {
            self.commit();
            self.cross(problem).inspect_err(|_| self.abandon())?;
        }
        problem.nudge_inside(self.stepper.state_mut().0);
        // `InitCond::Y0` would throw away the state that the run has reached.
        let corrects = restart == Restart::Corrected && problem.options.initcond.is_some();
        let launched = self.launch(problem, corrects.then_some(InitCond::Yp0), self.direction);
        if launched.as_ref().is_err_and(is_interruption) {
            self.stage = Stage::Due(restart);
        }
        launched
    }

    fn launch(
        &mut self,
        problem: &mut Checked<'_>,
        correction: Option<InitCond>,
        direction: Option<f64>,
    ) -> Result<(), Error> {
        self.stage = Stage::Broken;
        self.stepper.forget_setback();
        self.stepper.complete(problem)?;
        let horizon = problem.options.initcond_horizon(self.t(), direction);
        let attempt = self
            .stepper
            .launch(problem, correction.map(|mode| (mode, horizon)))?;
        if let Err(breakdown) = attempt {
            let leg = Leg {
                correcting_start: true,
                from: self.t(),
                target: horizon,
                steps: 0,
            };
            return Err(failure::explain(
                &mut self.stepper,
                problem,
                *breakdown,
                leg,
            ));
        }
        if let Some(history) = &mut self.watch.history {
            history.tolerances.clone_from(&self.tolerances);
        }
        self.watch.restart(&self.stepper)?;
        self.branches.after_launch(problem, self.t());
        self.guard.launch();
        self.pace.launch(self.t());
        self.stage = Stage::Launched {
            corrected: correction.is_some(),
        };
        Ok(())
    }

    /// Follows a change of the tolerances in `problem`.
    pub fn apply_tolerances(&mut self, problem: &Checked<'_>) -> Result<(), Error> {
        if self.stage == (Stage::Launched { corrected: true }) {
            // The first step would use the weights from the correction.
            self.request(Restart::AsIs);
        }
        self.stepper.apply_tolerances(problem)
    }

    /// The state at `t`, which must lie within the last step. The run stays where it is.
    pub fn interpolate(&mut self, t: f64, problem: &mut Checked<'_>) -> Result<Step, Error> {
        let options = problem.options;
        let (now, span) = (self.t(), self.stepper.span());
        let (end, size) = match self.stage {
            Stage::Stepping => (span.end, span.size),
            _ => (now, 0.0),
        };
        let (low, high) = (end.min(end - size), end.max(end - size));
        let rounding = match options.rewritten && size == 0.0 {
            // It may just have been taken across a switch.
            true => self.settler.resolution(now),
            false => 4.0 * f64::EPSILON * (end.abs() + size.abs()),
        };
        require!(
            t == now || (low - rounding..=high + rounding).contains(&t),
            "t = {t} is outside the last internal step, from {} to {end}; ask for times in the \
             order of the run, or use `dense_output` and `Solution::at`",
            end - size
        );
        if t == now || size == 0.0 {
            return Ok(self.to_step(t, Flag::Success, options)?);
        }
        if options.safeguards() {
            self.review_aside(problem, t)?;
        }
        if options.rewritten {
            let step = (self
                .stepper
                .move_to(t)
                .and_then(|()| self.stepper.project(problem, t)))
            .and_then(|()| Ok(self.to_step(t, Flag::Success, options)?));
            self.stepper.move_to(now)?;
            return self.stepper.project(problem, now).and(step);
        }
        self.stepper.read_extras(t)?;
        let step = self.to_step(t, Flag::Success, options);
        self.stepper.read_extras(now)?;
        let mut step = step?;
        let (y, yp) = self.stepper.sample(t)?;
        (step.y, step.ydot) = (memory::copied(y)?.into(), memory::copied(yp)?.into());
        refuse_overflow(&step.as_row(), &options.names)?;
        Ok(step)
    }
}

fn is_interruption(error: &Error) -> bool {
    error.kind() == ErrorKind::Cancelled
}

/// What a run returns to after a handler that changes nothing.
pub(super) struct Paused(Stage);
