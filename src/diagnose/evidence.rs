//! What the solver knows of a failed call, and what kind of failure that makes it.

use crate::error::ErrorKind;
use crate::problem::{InitCond, Options, Setback, Tolerances};
use crate::results::Stats;

pub(crate) struct Evidence<'e> {
    pub kind: ErrorKind,
    /// We ended the run, and not IDA or its step limit.
    pub was_halted: bool,
    /// The failure came while correcting initial values, and not while stepping.
    pub correcting_start: bool,
    /// The last accepted state: the start, if `steps_since_start` is 0.
    pub t: f64,
    pub y: &'e [f64],
    pub yp: &'e [f64],
    /// Where the run started or last restarted, and the steps accepted since.
    pub start_t: f64,
    pub steps_since_start: u64,
    /// The failed call went from `from` towards `target`, and accepted `steps_in_call` steps.
    pub from: f64,
    pub target: f64,
    pub steps_in_call: u64,
    /// The signed size of the step that failed, or that would have come next.
    pub step_size: f64,
    /// The last Newton correction, which estimates the local error, times the error weights.
    pub weighted_errors: &'e [f64],
    /// The sum of their squares on other ranks.
    pub error_elsewhere: f64,
    /// The last recoverable failure of a callback in this call.
    pub setback: Option<&'e Setback>,
    pub stats: &'e Stats,
    pub tolerances: &'e Tolerances,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Symptom {
    NoInitialValues,
    /// One step failed again and again.
    StepFailed,
    /// The step limit ended a run that was advancing.
    OutOfSteps,
    /// The step limit ended a run that was getting nowhere.
    Stalled,
}

impl Evidence<'_> {
    pub(super) fn symptom(&self) -> Symptom {
        match self.kind {
            _ if self.correcting_start => Symptom::NoInitialValues,
            ErrorKind::TooMuchWork if self.has_stalled() => Symptom::Stalled,
            ErrorKind::TooMuchWork => Symptom::OutOfSteps,
            _ => Symptom::StepFailed,
        }
    }

    fn has_stalled(&self) -> bool {
        let step = self.step_size.abs();
        // A sharp turn of a sound solution also shrinks the step, but Newton's method copes there.
        let struggles = self.stats.step_solve_fails > self.stats.steps / 10 + 10;
        let collapsed = step < self.mean_step() * if struggles { 1e-3 } else { 1e-8 };
        let hopeless = (self.target - self.t).abs() > 1e5 * step;
        self.was_halted || self.step_is_lost_in_rounding() || (collapsed && hopeless)
    }

    pub(super) fn step_is_lost_in_rounding(&self) -> bool {
        self.step_size.abs() <= 200.0 * f64::EPSILON * self.t.abs()
    }

    /// The mean size of the steps since the last restart.
    pub(super) fn mean_step(&self) -> f64 {
        (self.t - self.start_t).abs() / self.steps_since_start.max(1) as f64
    }

    /// About the size of the last iteration matrix's `cj`.
    pub(super) fn cj(&self) -> f64 {
        let step = match self.correcting_start {
            true => self.target - self.from,
            false => self.step_size,
        };
        let cj = step.abs().recip();
        if cj.is_normal() { cj.min(1e100) } else { 1.0 }
    }

    /// The correction of the start that failed, if one did.
    pub(super) fn correction(&self, options: &Options) -> Option<InitCond> {
        let mode = options.initcond.filter(|_| self.correcting_start)?;
        Some(match self.stats.restarts {
            0 => mode,
            _ => InitCond::Yp0,
        })
    }

    /// The last setback, unless the run had left it well behind.
    pub(crate) fn recent_setback(&self) -> Option<&Setback> {
        let setback = self.setback?;
        let behind = (self.t - setback.t) * (self.target - self.from).signum();
        let recent = behind <= self.mean_step().max(self.step_size.abs());
        (recent && self.symptom() != Symptom::OutOfSteps).then_some(setback)
    }
}
