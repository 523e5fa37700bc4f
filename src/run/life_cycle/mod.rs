//! A run: what it holds, and its stages.

mod advance;
mod interpolation;
mod jumps;
mod ladder;
mod repair;
mod restart;
mod review;
mod runaway;
mod suspension;
mod trap;

use std::sync::Arc;

pub(super) use advance::{Arrival, Finality};
pub(crate) use advance::{Goal, indistinguishable};
pub(super) use suspension::Suspension;

use self::ladder::Ladder;
use self::repair::Repairs;
use super::branches::Branches;
use super::euler::Euler;
use super::guard::Guard;
use super::history::History;
use super::passages::Passages;
use super::roots::Roots;
use super::settler::Settler;
use super::stepper::Stepper;
use super::watch::Watch;
use crate::audit::{Magnitude, Pace};
use crate::error::{Error, ErrorKind};
use crate::events::Stops;
use crate::memory::OutOfMemory;
use crate::problem::{Checked, EventState, Options, Provided, Tolerances};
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
}

fn is_interruption(error: &Error) -> bool {
    error.kind() == ErrorKind::Cancelled
}

/// What a run returns to after a handler that changes nothing.
pub(super) struct Paused(Stage);
