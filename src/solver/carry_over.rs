//! Carrying the signs of the root functions over a restart.
//!
//! The state there is interpolated, and its correction moves it by about the tolerance. That can set
//! a function back before a zero that it has just crossed, or push it across one unseen. Such a
//! function keeps its old sign until it has clearly taken a side.

use super::departure::Held;
use super::session::Session;
use crate::error::Error;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Checked, Tolerances};

/// A correction of up to this many tolerances is put down to interpolation, and a larger one to a
/// change of the equations.
const SLIGHT: f64 = 10.0;

/// The state before the correction of a restart.
#[derive(Default)]
pub(super) struct Uncorrected {
    /// Its time, if there is one in this run.
    pub t: Option<f64>,
    /// The step from which it was interpolated.
    step: f64,
    y: Vec<f64>,
    yp: Vec<f64>,
    /// The root functions, before and after.
    g: [Vec<f64>; 2],
}

impl Session {
    /// Keeps the state that is about to be corrected, unless a restart at this time has done so.
    pub fn keep_uncorrected(&mut self) -> Result<(), OutOfMemory> {
        let kept = &mut self.uncorrected;
        if kept.t != Some(self.t) {
            let (y, yp) = self.integrator.state();
            memory::refill(&mut kept.y, y.iter().copied())?;
            memory::refill(&mut kept.yp, yp.iter().copied())?;
            (kept.t, kept.step) = (Some(self.t), self.integrator.probe().last_step());
        }
        Ok(())
    }

    /// Holds each function whose sign only the slight part of the correction has changed, or that
    /// was still held when the run restarted.
    pub fn carry_signs_over(&mut self, problem: &mut Checked<'_>) -> Result<(), Error> {
        let (t, options) = (self.t, problem.options);
        let corrected = self.uncorrected.t == Some(t);
        if options.roots == 0 || (!corrected && self.work.departures.unsettled.is_empty()) {
            return Ok(());
        }
        let (y, yp) = self.integrator.state();
        let [before, now] = &mut self.uncorrected.g;
        memory::refill_with_zeros(now, options.roots)?;
        problem.roots(t, y, yp, now)?;
        memory::refill(before, now.iter().copied())?;
        if corrected {
            if !options.algebraic.is_empty() {
                self.blur_recent_roots(problem)?;
            }
            let (y, yp) = self.integrator.state();
            let kept = &mut self.uncorrected;
            kept.accept_large_changes(y, yp, &options.tolerances);
            problem.roots(t, &kept.y, &kept.yp, &mut kept.g[0])?;
        }

        let [before, now] = &mut self.uncorrected.g;
        let departures = &mut self.work.departures;
        for held in &departures.unsettled {
            if let Some(g) = before.get_mut(held.index).filter(|g| held.covers(**g)) {
                *g = held.value;
            }
        }
        // Of the functions that have just fired, only those that were set back are dealt with here.
        for (index, last) in self.roots.recent(t) {
            let bounces = last.jumped && departures.heads_back(index, last);
            let set_back = last.came_from(now[index]) && !last.came_from(before[index]) && !bounces;
            before[index] = if set_back { -now[index] } else { 0.0 };
        }
        for (index, (&before, &now)) in before.iter().zip(now.iter()).enumerate() {
            if before != 0.0 && now * before.signum() <= 0.0 {
                let held = Held {
                    index,
                    value: if now == 0.0 { before } else { -now },
                    duration: f64::INFINITY,
                    band: Some(2.0 * now.abs()),
                };
                memory::push(&mut departures.held, held)?;
            }
        }
        Ok(())
    }

    /// Tells the roots that have just fired how sharply their time is known. That also covers a
    /// function that a switch has moved to another variable, whose tolerance says nothing.
    fn blur_recent_roots(&mut self, problem: &mut Checked<'_>) -> Result<(), Error> {
        let (t, kept) = (self.t, &mut self.uncorrected);
        if self.roots.recent(t).next().is_none() {
            return Ok(());
        }
        let blur = kept.time_to_move_slightly(&problem.options.tolerances);
        let [before, now] = &mut kept.g;
        problem.roots(t, &kept.y, &kept.yp, before)?;
        for (index, last) in self.roots.recent(t) {
            let (before, now) = (before[index], now[index]);
            let handler_set_it_back = last.came_from(before) && before.abs() > 1e-3 * now.abs();
            last.blur = last.blur.max(blur);
            last.may_have_bounced |= last.jumped;
            last.may_repeat |= !last.jumped && !handler_set_it_back;
        }
        Ok(())
    }
}

impl Uncorrected {
    /// The largest slight change of a variable. IDA's tolerance is that of the start of the step,
    /// which matters where the variable is near zero now.
    fn slight(&self, index: usize, tolerances: &Tolerances) -> f64 {
        let size = self.y[index].abs() + (self.yp[index] * self.step).abs();
        SLIGHT * tolerances.allowed(index, size)
    }

    /// How soon the fastest variable makes such a change; at most the step.
    fn time_to_move_slightly(&self, tolerances: &Tolerances) -> f64 {
        let times = (0..self.y.len()).map(|j| self.slight(j, tolerances) / self.yp[j].abs());
        times.fold(self.step.abs(), f64::min)
    }

    /// Takes from the corrected state each entry that has changed more than slightly.
    fn accept_large_changes(&mut self, y: &[f64], yp: &[f64], tolerances: &Tolerances) {
        for index in 0..y.len() {
            let slight = self.slight(index, tolerances);
            if (self.y[index] - y[index]).abs() > slight {
                self.y[index] = y[index];
            }
            if ((self.yp[index] - yp[index]) * self.step).abs() > slight {
                self.yp[index] = yp[index];
            }
        }
    }
}
