//! Carrying the signs of the root functions over a restart.
//!
//! The state there is interpolated, and its correction moves it by about the tolerance. That can set
//! a function back before a zero that it has just crossed, or push it across one unseen. Such a
//! function keeps its old sign until it has clearly taken a side.

use super::departure::Held;
use super::session::Session;
use crate::error::Error;
use crate::memory::{self, OutOfMemory};
use crate::problem::Checked;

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
        let (t, count) = (self.t, problem.options.roots);
        let (y, yp) = self.integrator.state();
        let kept = &mut self.uncorrected;
        let corrected = kept.t == Some(t) && (kept.y != y || kept.yp != yp);
        if count == 0 || (!corrected && self.work.departures.unsettled.is_empty()) {
            return Ok(());
        }
        let [before, now] = &mut kept.g;
        memory::refill(now, std::iter::repeat_n(0.0, count))?;
        problem.roots(t, y, yp, now)?;
        memory::refill(before, now.iter().copied())?;
        if corrected {
            for (index, &value) in y.iter().enumerate() {
                let slight = SLIGHT * problem.options.tolerances.allowed(index, value);
                if (kept.y[index] - value).abs() > slight {
                    kept.y[index] = value;
                }
                if ((kept.yp[index] - yp[index]) * kept.step).abs() > slight {
                    kept.yp[index] = yp[index];
                }
            }
            problem.roots(t, &kept.y, &kept.yp, before)?;
        }
        let departures = &mut self.work.departures;
        for held in &departures.unsettled {
            if let Some(g) = before.get_mut(held.index).filter(|g| held.covers(**g)) {
                *g = held.value;
            }
        }
        // Of the functions that have just fired, only those that were set back are dealt with here.
        for (index, last) in self.roots.recent(t) {
            let bounces = last.jumped && departures.heads_back(index, last);
            let set_back = last.came_from(now[index]) && !last.came_from(before[index]);
            before[index] = if set_back && !bounces {
                -now[index]
            } else {
                0.0
            };
        }
        for (index, (&before, &now)) in before.iter().zip(now.iter()).enumerate() {
            if before != 0.0 && now * before.signum() < 0.0 {
                let held = Held {
                    index,
                    value: -now,
                    duration: f64::INFINITY,
                    band: Some(2.0 * now.abs()),
                };
                memory::push(&mut departures.held, held)?;
            }
        }
        Ok(())
    }
}
