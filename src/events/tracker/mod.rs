//! Following the root functions through a run.
//!
//! Each function has a side of zero, and an event is a change of side. After one, the function is
//! on its new side for sure only once it is further from zero than the solution's error explains;
//! until then, straying back within that band is no event.

mod restart;
mod search;

use super::bracket::Bracket;
use super::function::{Band, Function};
use super::path::{Junction, Span, Version};
use super::scan::Scan;
use crate::error::Error;
use crate::ledger::entry;
use crate::memory::{self, OutOfMemory};
use crate::results::{Crossing, Direction};

#[derive(Default)]
pub(crate) struct Tracker {
    functions: Vec<Function>,
    /// All events up to here are found.
    t: f64,
    g: Vec<f64>,
    /// The time from which the functions have been followed.
    outset: f64,
    /// Those of the last event.
    crossings: Vec<Crossing>,
    /// An event has been handed out, so the functions may have been switched.
    interrupted: bool,
    /// The evaluations that C IDA makes too.
    calls: u64,
    /// Whether to look between the ends of a step too.
    thorough: bool,
    scan: Scan,
    bracket: Bracket,
    work: [Vec<f64>; 6],
}

/// What a tracker knew at one time, for a run that goes back there.
#[derive(Default)]
pub(crate) struct Sides {
    functions: Vec<Function>,
    t: f64,
    g: Vec<f64>,
}

entry!(Sides { functions, t, g });

impl Sides {
    /// Whether they can be those of `count` functions.
    pub fn fit(&self, count: usize) -> bool {
        let has_side = |function: &Function| [-1.0, 0.0, 1.0].contains(&function.side);
        (self.functions.len(), self.g.len()) == (count, count)
            && self.functions.iter().all(has_side)
    }
}

impl Tracker {
    /// Prepares for `count` functions of which nothing is known.
    pub fn reset(
        &mut self,
        count: usize,
        directions: Option<&[Option<Direction>]>,
        thorough: bool,
    ) -> Result<(), OutOfMemory> {
        self.thorough = thorough;
        let functions = (0..count).map(|index| Function {
            wanted: directions.and_then(|directions| directions[index]),
            ..Function::default()
        });
        self.crossings.clear();
        memory::refill(&mut self.functions, functions)?;
        for values in self.work.iter_mut().chain([&mut self.g]) {
            memory::refill_with_zeros(values, count)?;
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.functions.is_empty()
    }

    pub fn crossings(&self) -> &[Crossing] {
        &self.crossings
    }

    pub fn calls(&self) -> u64 {
        self.calls
    }

    pub fn forget_calls(&mut self) {
        self.calls = 0;
    }

    /// Whether some function has been zero ever since the last restart.
    pub fn any_at_rest(&self) -> bool {
        self.g.contains(&0.0)
    }

    /// Whether every function is on its side beyond doubt.
    pub fn is_settled(&self) -> bool {
        self.functions
            .iter()
            .all(|function| function.band.is_none())
    }

    pub fn keep(&self, sides: &mut Sides) -> Result<(), OutOfMemory> {
        sides.t = self.t;
        memory::refill(&mut sides.functions, self.functions.iter().cloned())?;
        memory::refill(&mut sides.g, self.g.iter().copied())
    }

    /// Goes back to what `keep` kept of these same functions. `start` must follow.
    pub fn go_back(&mut self, sides: &Sides) {
        self.t = sides.t;
        self.functions.clone_from_slice(&sides.functions);
        self.g.copy_from_slice(&sides.g);
    }

    /// Takes over from another tracker, but keeps its own directions to report. A launch must follow.
    pub fn take_over(&mut self, sides: &Sides, crossings: &[Crossing]) -> Result<(), OutOfMemory> {
        (self.t, self.outset) = (sides.t, sides.t);
        self.g.copy_from_slice(&sides.g);
        for (own, &other) in self.functions.iter_mut().zip(&sides.functions) {
            let wanted = own.wanted;
            *own = Function { wanted, ..other };
        }
        memory::refill(&mut self.crossings, crossings.iter().copied())
    }

    /// Takes the sides as they are at `t`. With `keep`, so does only a function that is not on its
    /// side, give or take its band, or whose value has changed at this same time.
    pub fn start(&mut self, junction: &mut impl Junction, t: f64, keep: bool) -> Result<(), Error> {
        junction.values(Version::Restarted, &mut self.work[0])?;
        if !keep {
            self.outset = t;
        }
        for ((function, &now), &before) in self.functions.iter_mut().zip(&self.work[0]).zip(&self.g)
        {
            // The rates of algebraic variables at a launch are only a guess.
            if keep && function.response > 0.0 {
                continue;
            }
            let near_zero =
                function.fired_at(t) || function.band.is_some_and(|band| now.abs() <= band.setback);
            if !keep
                || if t == self.t {
                    now != before
                } else {
                    !near_zero
                }
            {
                function.settle(now);
            } else if t != self.t {
                let (noise, setback) = (f64::INFINITY, 2.0 * now.abs());
                (function.band, function.reach) = (Some(Band { noise, setback }), 0.0);
            }
        }
        self.stand_at(t)
    }

    fn stand_at(&mut self, t: f64) -> Result<(), Error> {
        std::mem::swap(&mut self.g, &mut self.work[0]);
        (self.t, self.interrupted) = (t, false);
        Ok(self.scan.start(t, &self.g)?)
    }

    /// Counts the evaluation with which C IDA begins a first step.
    pub fn count_start(&mut self) {
        self.calls += 1;
    }

    /// Takes note of the error of the algebraic rates in a new step.
    #[inline]
    pub fn set_blur(&mut self, blur: f64) {
        (self.functions.iter_mut()).for_each(|function| function.blur = blur);
    }

    /// Samples the start of a long first step.
    pub fn lead_in(&mut self, span: Span) {
        self.scan.lead_in(span);
    }

    /// Takes `g` for the true values at the start of the last search, withdraws the crossings that
    /// only led to those, and says whether any is left.
    pub fn withdraw_crossings(&mut self, g: &[f64]) -> bool {
        let [_, _, at_start, ..] = &self.work;
        self.crossings.retain(|&Crossing { index, .. }| {
            let side = self.functions[index].side;
            side * g[index] <= 0.0 || side * at_start[index] > 0.0
        });
        !self.crossings.is_empty()
    }

    /// Lets each function that is exactly zero take the value that `nearby` gives it, just ahead.
    pub fn step_off_zero(
        &mut self,
        nearby: impl FnOnce(&mut [f64]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if !self.any_at_rest() {
            return Ok(());
        }
        nearby(&mut self.work[0])?;
        self.calls += 1;
        for ((function, g), &ahead) in self
            .functions
            .iter_mut()
            .zip(&mut self.g)
            .zip(&self.work[0])
        {
            if *g == 0.0 && function.side * ahead >= 0.0 {
                *g = ahead;
                function.follow(ahead);
                // The tangent's rates are only those that were given.
                function.evidence = 0.0;
            }
        }
        Ok(())
    }

    /// The time up to which all events are found.
    pub fn searched(&self) -> f64 {
        self.t
    }
}
