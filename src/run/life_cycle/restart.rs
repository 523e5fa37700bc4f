//! Beginning a run, and the one way to restart it.

use super::{ActiveRun, Restart, Stage, is_interruption};
use crate::audit::Magnitude;
use crate::autodiff::Point;
use crate::error::Error;
use crate::memory::OutOfMemory;
use crate::problem::{Checked, InitCond, Options};
use crate::results::Flag;
use crate::run::failure::{self, Leg};
use crate::run::history::History;
use crate::run::watch::Watch;

impl ActiveRun {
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
    pub(super) fn forget(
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

    pub(super) fn place(&mut self, t: f64, state: (&[f64], &[f64])) {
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
    pub(super) fn commit(&mut self) {
        self.guard.commit();
        self.guard.inspector.verdict.forget_indices();
        self.guard.strays.forget();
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

    pub(super) fn launch(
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
}
