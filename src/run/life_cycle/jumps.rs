//! Resets and switches, and taking derivatives across them.

use super::{ActiveRun, Restart, Stage};
use crate::error::Error;
use crate::memory;
use crate::names::Number;
use crate::problem::{Action, Checked, callback_failed};
use crate::results::Flag;
use crate::run::settler::unsettled;
use crate::run::state::State;
use crate::sensitivity::Passage;

/// The most by which a variable is put right, as a share of its size there or at the launch.
const MAX_RECONCILED: f64 = 1e-2;

impl ActiveRun {
    /// Takes note of the root that the run has just reached on its way to `aim`.
    pub(super) fn reach_root(&mut self, problem: &mut Checked<'_>, aim: f64) -> Result<(), Error> {
        self.settler.note_step(self.stepper.span(), aim);
        let (stepper, crossings) = (&mut self.stepper, self.roots.crossings(Flag::RootReturn));
        (self
            .passages
            .reach_root(stepper, problem, &mut self.settler, crossings, true))
        .inspect_err(|error| self.abandon_unless_interrupted(error))
    }

    /// Whether derivatives can follow a restart here, because the run stands at a root.
    pub fn is_at_passage(&self) -> bool {
        self.passages.is_open()
    }

    pub fn take_passages(&mut self) -> Vec<Passage> {
        std::mem::take(&mut self.passages.list)
    }

    /// Does at the root just reached what the problem's `Events` say, if it has them.
    pub fn apply_resets(&mut self, problem: &mut Checked<'_>) -> Result<Action, Error> {
        let (t, mut action) = (self.t(), Action::Continue);
        if problem.system.events().is_none() || !self.can_go_on() {
            return Ok(action);
        }
        self.roots.keep_state(&self.stepper)?;
        self.stage = Stage::Broken;
        self.branches.postpone();
        let crossings = memory::copied(self.roots.crossings(Flag::RootReturn))?;
        let (stepper, settler) = (&mut self.stepper, &mut self.settler);
        for (index, &crossing) in crossings.iter().enumerate() {
            if index > 0 {
                (self.passages).reach_root(stepper, problem, settler, &[crossing], false)?;
            }
            stepper.lend(problem.options)?;
            let events = problem.system.events().expect("it has been checked");
            let (y, yp) = stepper.state_mut();
            let n = y.len() - problem.options.hidden;
            let asked = (events.apply(crossing, t, &mut y[..n], &problem.options.params))
                .map_err(|error| callback_failed("the reset", t, error))?;
            if asked == Action::Stop {
                action = asked;
            }
            problem.nudge_inside(y);
            (problem.options.validate_state(["y", "ydot"], y, yp))
                .map_err(|error| error.during(&format!("after the reset at t = {}", Number(t))))?;
            stepper.take_back();
            self.roots.note_write(stepper, &problem.options.team);
            if asked == Action::Stop && self.passages.require_timing().is_err() {
                // The derivatives are right up to here, but the run cannot be stepped on.
                self.stage = Stage::Closed;
                return Ok(asked);
            }
            if !settler.settle(stepper, problem, &mut self.euler)? {
                return Err(unsettled("a reset changes the state", t));
            }
            self.passages
                .cross(stepper, problem, settler, Some(crossing))?;
        }
        self.stage = Stage::Due(Restart::AsIs);
        Ok(action)
    }

    /// Where an equation barely holds an algebraic variable, as q·|q| = h does near zero, a long step
    /// can leave it further off than a short one may put right. Restarts from consistent values if
    /// so, unless they lie on another branch of the solution.
    #[cold]
    pub(super) fn reconcile(&mut self, problem: &mut Checked<'_>) -> Result<bool, Error> {
        let (stepper, options) = (&mut self.stepper, problem.options);
        if options.rewritten || options.team.is_shared() || stepper.span().count == 0 {
            return Ok(false);
        }
        let mut reached = State::default();
        reached.set(stepper.t(), stepper.state())?;
        self.settler.note_step(stepper.span(), reached.t);
        let is_settled = self.settler.settle(stepper, problem, &mut self.euler)?;
        let mut found = State::default();
        found.set(reached.t, stepper.state())?;
        stepper.place(reached.t, reached.parts());
        let exceeds = |share: f64| {
            (0..found.y.len()).any(|j| {
                let (y, size) = (reached.y[j], stepper.origin().y[j].abs());
                (found.y[j] - y).abs()
                    > problem.tolerances.allowed(j, y) + share * size.max(y.abs())
            })
        };
        if !is_settled || !exceeds(0.0) || exceeds(MAX_RECONCILED) {
            return Ok(false);
        }
        self.roots.keep_state(stepper)?;
        stepper.place(found.t, found.parts());
        self.stage = Stage::Due(Restart::AsIs);
        Ok(true)
    }

    /// Crosses the root or the switch at which the run is about to restart, if there is one.
    pub(super) fn cross(&mut self, problem: &mut Checked<'_>) -> Result<(), Error> {
        let (stepper, settler, euler) = (&mut self.stepper, &mut self.settler, &mut self.euler);
        if !self.passages.is_open() {
            return (self.branches).cross(stepper, problem, (euler, settler), &mut self.passages);
        }
        self.branches.postpone();
        self.passages.require_timing()?;
        if !settler.settle(stepper, problem, euler)? {
            return Err(unsettled("the run restarts", stepper.t()));
        }
        self.passages.cross(stepper, problem, settler, None)
    }
}
