//! Setting a run aside, and taking it up again.
//!
//! To the run, that is a restart which has been put off. It keeps all that a restart would have at
//! hand, and forgets the steps and what repairs have learned.

use std::sync::Arc;

use super::{ActiveRun, Arrival, Restart, Stage};
use crate::audit::Magnitude;
use crate::error::Error;
use crate::events::Stops;
use crate::finite::first_non_finite;
use crate::ledger::{self, entry};
use crate::memory::{self, OutOfMemory};
use crate::problem::{Absolute, Checked, Options, Tolerances};
use crate::results::{Checkpoint, Flag};
use crate::run::history::History;
use crate::run::passages::SavedPassage;
use crate::run::polish::polish;
use crate::run::roots::SavedRoots;

/// What a run knows beyond the user's variables and the parameters.
pub(crate) struct Suspension {
    /// The checkpoint's time, or the near side of a switch that is within rounding of it.
    t: f64,
    /// The hidden unknowns and their derivatives.
    hidden: (Vec<f64>, Vec<f64>),
    /// For rewritten equations: which of the user's variables a handler has written, if any.
    written: Vec<bool>,
    quadratures: Vec<f64>,
    sensitivities: Vec<f64>,
    scales: Vec<f64>,
    /// The derivatives of the time of the `passage`.
    shifts: Vec<f64>,
    passage: Option<SavedPassage>,
    start: f64,
    backward: Option<bool>,
    due: Option<Restart>,
    /// The size of the last step, if the state lies within one; and a typical size at the last event.
    step: Option<f64>,
    event_step: f64,
    owed: Option<Arrival>,
    stops: Stops,
    /// That of the settings, which may since have been passed or replaced.
    given_tstop: Option<f64>,
    tolerances: Option<OwnTolerances>,
    magnitude: Magnitude,
    roots: SavedRoots,
}

entry!(Suspension {
    t,
    hidden,
    written,
    quadratures,
    sensitivities,
    scales,
    shifts,
    passage,
    start,
    backward,
    due,
    step,
    event_step,
    owed,
    stops,
    given_tstop,
    tolerances,
    magnitude,
    roots,
});
entry!(Arrival { t, flag });
entry!(Restart: Rewound = 0, AsIs = 1, Corrected = 2);

/// Those that replace the settings' for this run.
struct OwnTolerances {
    /// Without one, the run has only lowered the default `atol`.
    rtol: Option<f64>,
    atol: Vec<f64>,
}

entry!(OwnTolerances { rtol, atol });

impl OwnTolerances {
    fn of(own: &Tolerances, given: &Tolerances) -> Result<Self, OutOfMemory> {
        let is_lowered = own.rtol == given.rtol && matches!(given.atol, Absolute::Unset(_));
        Ok(Self {
            rtol: (!is_lowered).then_some(own.rtol),
            atol: memory::copied(own.atols())?,
        })
    }

    fn over(self, given: &Tolerances) -> Option<Tolerances> {
        let is_default = matches!(given.atol, Absolute::Unset(_));
        let rtol = self.rtol.or(is_default.then_some(given.rtol))?;
        let atol = match self.atol[..] {
            [shared] => Absolute::Shared(shared),
            _ => Absolute::PerVariable(self.atol),
        };
        Some(Tolerances { rtol, atol })
    }
}

impl Suspension {
    pub fn hidden(&self) -> usize {
        self.hidden.0.len()
    }

    pub fn direction(&self) -> Option<f64> {
        (self.backward).map(|backward| if backward { -1.0 } else { 1.0 })
    }

    /// Checks it against itself, for `n` variables and settings that are known to fit.
    pub fn check(&self, n: usize, options: &Options) -> Result<(), Error> {
        let (unknowns, count) = (n + self.hidden(), options.sensitivity_count());
        let lists: [(&[f64], usize); 7] = [
            (
                &[
                    self.t,
                    self.start,
                    self.step.unwrap_or(0.0),
                    self.event_step,
                ],
                4,
            ),
            (&self.hidden.0, self.hidden()),
            (&self.hidden.1, self.hidden()),
            (&self.quadratures, options.quadratures),
            (&self.sensitivities, count.saturating_mul(unknowns)),
            (&self.scales, count),
            (&self.shifts, count),
        ];
        for (list, len) in lists {
            ledger::check(list.len() == len && first_non_finite(list).is_none())?;
        }
        ledger::check([0, n].contains(&self.written.len()))?;
        let fits = |own: &OwnTolerances| [1, n].contains(&own.atol.len());
        ledger::check(self.tolerances.as_ref().is_none_or(fits))?;
        ledger::check(self.scales.iter().all(|&scale| scale > 0.0) && self.stops.are_finite())?;
        let is_event = |at: Arrival| {
            matches!(at.flag, Flag::RootReturn | Flag::TstopReturn) && at.t.is_finite()
        };
        let leads_on = |step: f64| Some(step.signum()) == self.direction();
        ledger::check(self.step.is_none_or(leads_on))?;
        ledger::check(self.owed.is_none_or(is_event))?;
        (self.passage.iter()).try_for_each(|passage| passage.check(unknowns))?;
        self.roots.check(unknowns, options.roots)
    }
}

impl ActiveRun {
    pub fn suspend(&self, options: &Options) -> Result<Suspension, OutOfMemory> {
        let ((y, yp), n) = (self.stepper.state(), self.len() - options.hidden);
        let due = match self.stage {
            Stage::Due(restart) => Some(restart),
            _ => None,
        };
        let [quadratures, sensitivities, scales, shifts] =
            self.stepper.carried().map(memory::copied);
        let (mut shifts, passage) = (shifts?, self.passages.save(self.t())?);
        if !passage.as_ref().is_some_and(SavedPassage::is_timed) {
            shifts.fill(0.0);
        }
        let step = match self.stage {
            Stage::Stepping => Some(self.stepper.span().size),
            _ => self.cut_step.filter(|_| due.is_none()),
        };
        let own = |own: &Tolerances| OwnTolerances::of(own, &options.tolerances);
        Ok(Suspension {
            t: self.branches.near_side(self.t(), self.stepper.span()),
            hidden: (memory::copied(&y[n..])?, memory::copied(&yp[n..])?),
            written: memory::copied(&self.stepper.written)?,
            quadratures: quadratures?,
            sensitivities: sensitivities?,
            scales: scales?,
            shifts,
            passage,
            start: self.start,
            backward: self.direction.map(|direction| direction < 0.0),
            due,
            step,
            event_step: step.unwrap_or(self.settler.step),
            owed: self.owed,
            stops: self.stops,
            given_tstop: options.tstop,
            tolerances: self.tolerances.as_deref().map(own).transpose()?,
            magnitude: self.magnitude,
            roots: self.roots.save(&self.stepper)?,
        })
    }

    /// Begins where `from` stands, with the tolerances that it had. `relaunch` must follow.
    pub fn take_up(
        &mut self,
        problem: &mut Checked<'_>,
        from: &Checkpoint,
        saved: Suspension,
        history: Option<History>,
    ) -> Result<Relaunch, Error> {
        let (options, n) = (problem.options, from.y.len());
        self.forget(problem, &from.y, history)?;
        self.place(saved.t, (&from.y, &from.ydot));
        let (y, yp) = self.stepper.state_mut();
        y[n..].copy_from_slice(&saved.hidden.0);
        yp[n..].copy_from_slice(&saved.hidden.1);
        (self.stepper).carry_on([
            &saved.quadratures,
            &saved.sensitivities,
            &saved.scales,
            &saved.shifts,
        ]);
        self.stepper.reinitialise(problem)?;
        (self.start, self.direction) = (saved.start, saved.direction());
        self.stepper.written = saved.written;
        self.roots.restore(saved.roots)?;
        (self.settler.step, self.cut_step) = (saved.event_step, saved.step);
        (self.stops, self.owed, self.magnitude) = (saved.stops, saved.owed, saved.magnitude);
        let is_ahead = |t: &f64| self.direction.is_none_or(|way| (t - from.t) * way > 0.0);
        if options.tstop != saved.given_tstop {
            self.stops.single = options.tstop.filter(is_ahead).or(self.stops.single);
        }
        let own = (saved.tolerances).and_then(|own| own.over(&options.tolerances));
        if let Some(own) = &own {
            (own.validate(&options.names)).map_err(|_| ledger::damaged())?;
        }
        self.tolerances = own.map(Arc::new);
        Ok(Relaunch {
            due: saved.due,
            passage: saved.passage,
        })
    }

    pub fn relaunch(&mut self, problem: &mut Checked<'_>, how: Relaunch) -> Result<(), Error> {
        if let Some(passage) = how.passage {
            self.passages.restore(passage)?;
        }
        if let Some(restart) = how.due {
            self.stage = Stage::Due(restart);
            return self.restart_if_due(problem);
        }
        // The whole run would go straight on, so there is nothing to cross.
        (self.roots).note_resumption(&self.stepper, problem, &mut self.euler)?;
        if let Some(step) = self.cut_step.filter(|_| self.owed.is_none()) {
            polish(&mut self.stepper, problem, &mut self.euler, step)?;
        }
        problem.nudge_inside(self.stepper.state_mut().0);
        self.launch(problem, None, self.direction)?;
        // Like a correction, that may have left the rates of algebraic variables wrong.
        self.stage = Stage::Launched { corrected: true };
        Ok(())
    }
}

/// How a run that has been taken up is to be launched.
pub(crate) struct Relaunch {
    due: Option<Restart>,
    passage: Option<SavedPassage>,
}
