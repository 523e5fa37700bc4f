//! Following the root functions through a run.
//!
//! Each function has a side of zero, and an event is a change of side. After one, the function is
//! on its new side for sure only once it is further from zero than the solution's error explains;
//! until then, straying back within that band is no event.

use super::bracket::Bracket;
use super::function::{Band, Firing, Function, sign};
use super::path::{Junction, Path, Span, Version};
use crate::error::{Error, ErrorKind};
use crate::memory::{self, OutOfMemory};
use crate::names::Number;
use crate::results::{Crossing, Direction};

#[derive(Default)]
pub(crate) struct Tracker {
    functions: Vec<Function>,
    /// All events up to here are found.
    t: f64,
    g: Vec<f64>,
    /// Those of the last event.
    crossings: Vec<Crossing>,
    /// An event has been handed out, so the functions may have been switched.
    interrupted: bool,
    /// The evaluations that C IDA makes too.
    calls: u64,
    bracket: Bracket,
    work: [Vec<f64>; 6],
}

impl Tracker {
    /// Prepares for `count` functions of which nothing is known.
    pub fn reset(
        &mut self,
        count: usize,
        directions: Option<&[Option<Direction>]>,
    ) -> Result<(), OutOfMemory> {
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

    /// Takes the sides as they are at `t`.
    pub fn start(&mut self, junction: &mut impl Junction, t: f64) -> Result<(), Error> {
        junction.values(Version::Restarted, &mut self.work[0])?;
        self.stand_at(t);
        (self.functions.iter_mut().zip(&self.g)).for_each(|(function, &g)| function.settle(g));
        Ok(())
    }

    fn stand_at(&mut self, t: f64) {
        std::mem::swap(&mut self.g, &mut self.work[0]);
        (self.t, self.interrupted) = (t, false);
        self.calls += 1;
    }

    /// Carries the sides over a restart at `t`, which followed `span`. `written` means that the
    /// user has changed the variables.
    pub fn restart(
        &mut self,
        junction: &mut impl Junction,
        t: f64,
        span: Span,
        written: bool,
    ) -> Result<(), Error> {
        let [after, before, noise, error, trend, other_trend] = &mut self.work;
        junction.values(Version::Restarted, after)?;
        junction.values(Version::Reached, before)?;
        let in_doubt = |index: usize, function: &Function| {
            let side = function.side;
            function.band.is_some() || side * after[index] <= 0.0 || side * before[index] <= 0.0
        };
        if !(self.functions.iter().enumerate()).any(|(index, function)| in_doubt(index, function)) {
            self.stand_at(t);
            return Ok(());
        }

        let recent = self
            .functions
            .iter()
            .filter(|function| function.fired_at(t));
        let last = recent.filter_map(|function| function.last).next_back();
        let (step, moment) =
            last.map_or((span.size, span.moment()), |last| (last.step, last.moment));
        junction.noise(step, before, noise)?;
        let known = junction.exact_values(error)?;
        for ((error, before), noise) in error.iter_mut().zip(&*before).zip(&*noise) {
            *error = match known {
                true => 2.0 * (*error - before).abs() + 0.01 * noise,
                false => 5.0 * noise,
            };
        }
        let mut has_trend = false;
        for (index, function) in self.functions.iter_mut().enumerate() {
            if !in_doubt(index, function) {
                continue;
            }
            let (before, after, noise) = (before[index], after[index], noise[index]);
            // Two functions that are both exactly zero here still differ nearby.
            let fired = function
                .last
                .filter(|last| last.t == t && last.step == step);
            let switched = self.t == t
                && (before != self.g[index]
                    || fired
                        .and_then(|last| last.fingerprint)
                        .is_some_and(|then| then != noise));
            let was_at_zero = !switched && (function.fired_at(t) || function.side * before <= 0.0);
            let error = error[index] + f64::from(was_at_zero) * 2.0 * before.abs();
            if after.abs() > error {
                function.settle(after);
                continue;
            }
            if !std::mem::replace(&mut has_trend, true) {
                junction.trend(Version::Restarted, moment, trend)?;
            }
            let setback = 2.0 * after.abs();
            let band = Some(Band { noise, setback });
            if switched || function.side == 0.0 {
                function.settle(if trend[index] == 0.0 {
                    after
                } else {
                    trend[index]
                });
                (function.band, function.reach) = (band.filter(|_| function.side != 0.0), 0.0);
                continue;
            }
            (function.band, function.reach) = (band, 0.0);

            // It is at zero. Does it leave to the other side, or only settle within its error?
            let (side, may_bounce) = (function.side, written && was_at_zero);
            let heads_out = side * trend[index] < 0.0;
            let gets_clear = heads_out && {
                let duration = moment * (3.0 * noise / trend[index].abs()).max(1.0);
                junction.trend(Version::Restarted, duration, other_trend)?;
                side * other_trend[index] < -noise
            };
            let bounces = may_bounce
                && (gets_clear
                    || function.last.is_some_and(|last| last.faint)
                    || (heads_out && {
                        junction.trend(Version::Reached, moment, other_trend)?;
                        side * other_trend[index] >= 0.0
                    }));
            if bounces {
                (function.side, function.bounce) = (-side, Some(noise));
                let noise = f64::from(gets_clear) * noise;
                function.band = Some(Band { noise, setback });
            } else if gets_clear {
                function.band = None;
            }
        }
        self.stand_at(t);
        Ok(())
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
            }
        }
        Ok(())
    }

    /// Takes up a step that an earlier call has left, and says whether any of it is yet to search.
    pub fn resume(&mut self, path: &mut impl Path, span: Span) -> Result<bool, Error> {
        if self.interrupted {
            self.leave_event(path, span)?;
        }
        let unsearched = (span.end - self.t).abs() > span.resolution();
        self.interrupted &= !unsearched;
        Ok(unsearched)
    }

    fn leave_event(&mut self, path: &mut impl Path, span: Span) -> Result<(), Error> {
        let (t, [now, ahead, ..]) = (self.t, &mut self.work);
        path.values(t, now)?;
        let at_zero = |(function, &g): (&Function, &f64)| g == 0.0 && function.side != 0.0;
        let any_zero = self.functions.iter().zip(&*now).any(at_zero);
        if any_zero {
            path.values(t + span.resolution().copysign(span.size), ahead)?;
            // A slow function rounds to zero for longer.
            if self.functions.iter().zip(&*ahead).any(at_zero) {
                path.values(t + 0.1 * span.size, ahead)?;
            }
        }
        for (index, function) in self.functions.iter_mut().enumerate() {
            if at_zero((function, &now[index])) {
                if ahead[index] == 0.0 && function.fired_at(t) {
                    return Err(stays_at_zero(index, t));
                }
                // It may only have touched zero.
                (now[index], function.side) = (ahead[index], sign(ahead[index]));
            } else if now[index] != self.g[index] {
                function.settle(now[index]);
            }
        }
        std::mem::swap(&mut self.g, now);
        self.calls += 1 + u64::from(any_zero);
        Ok(())
    }

    /// Looks for the first event up to `end`, within `span`, and gives its time. `hasty` means that
    /// the state has hardly moved since the last restart.
    pub fn search(
        &mut self,
        path: &mut impl Path,
        end: f64,
        span: Span,
        hasty: bool,
    ) -> Result<Option<f64>, Error> {
        self.calls += 1;
        path.values(end, &mut self.work[0])?;
        self.narrow_bands(path, end, span)?;
        let at_end = &self.work[0];
        let leaves = |index: usize| {
            let function = &self.functions[index];
            function.has_left(at_end[index]) && function.exit().is_some()
        };
        if !(0..at_end.len()).any(leaves) {
            std::mem::swap(&mut self.g, &mut self.work[0]);
            self.t = end;
            (self.functions.iter_mut().zip(&self.g)).for_each(|(function, &g)| function.follow(g));
            return Ok(None);
        }

        // One that was already across, within its band, is reported as early as is still possible.
        let is_across = |index: usize| self.functions[index].side * self.g[index] <= 0.0;
        let overdue = (0..at_end.len()).any(|index| leaves(index) && is_across(index));
        let watched = |index: usize| {
            let function = &self.functions[index];
            leaves(index)
                || (function.band.is_none() && function.exit().is_some() && !is_across(index))
        };
        let near = (self.t, &self.g[..]);
        (self.bracket).set(near, if overdue { near } else { (end, at_end) })?;
        self.calls += self.bracket.narrow(path, watched, span.resolution())?;

        let (t, at_root) = (self.bracket.far, &mut self.bracket.at_far);
        self.crossings.clear();
        for (index, function) in self.functions.iter().enumerate() {
            if let Some(direction) = function.exit()
                && watched(index)
                && function.side * at_root[index] <= 0.0
            {
                memory::push(&mut self.crossings, Crossing { index, direction })?;
            }
        }
        if overdue {
            // The state that will be handed out belongs to this step, and `g` to the one before.
            path.values(t, at_root)?;
        }
        let noise = &mut self.work[1];
        if self
            .crossings
            .iter()
            .any(|crossing| at_root[crossing.index] == 0.0)
        {
            path.noise(t, span.size, at_root, noise)?;
        }
        self.g.copy_from_slice(at_root);
        (self.t, self.interrupted) = (t, true);
        let mut crossings = self.crossings.iter().peekable();
        for (index, function) in self.functions.iter_mut().enumerate() {
            if crossings
                .next_if(|crossing| crossing.index == index)
                .is_none()
            {
                function.follow(self.g[index]);
                continue;
            }
            let firing = Firing {
                t,
                moment: span.moment(),
                fingerprint: (self.g[index] == 0.0).then(|| noise[index]),
                step: span.size,
                faint: false,
                crowded: 0,
            };
            function.fire(index, firing, hasty)?;
        }
        Ok(Some(t))
    }

    /// Measures the noise before a band hides a change of sign, each time: that of y' falls as the
    /// steps grow, and that of y as the variables shrink.
    fn narrow_bands(&mut self, path: &mut impl Path, end: f64, span: Span) -> Result<(), Error> {
        let [at_end, noise, ..] = &mut self.work;
        let hidden = |&(function, &g): &(&Function, &f64)| {
            function.band.is_some() && function.side * g <= 0.0 && !function.has_left(g)
        };
        let steps = (self.functions.iter().zip(&*at_end).filter(hidden))
            .map(|(function, _)| function.last.map_or(0.0, |last| last.step.abs()));
        let Some(step) = steps.reduce(f64::max) else {
            return Ok(());
        };
        path.noise(end, step.max(span.size.abs()), at_end, noise)?;
        for (function, &noise) in self.functions.iter_mut().zip(&*noise) {
            if let Some(band) = &mut function.band {
                band.noise = band.noise.min(noise);
            }
            function.band.take_if(|band| function.reach > band.width());
        }
        Ok(())
    }

    /// The time up to which all events are found.
    pub fn searched(&self) -> f64 {
        self.t
    }
}

fn stays_at_zero(index: usize, t: f64) -> Error {
    let message = format!(
        "at t = {}, root function g[{index}] reached zero and stayed there; write it so that it \
         changes sign",
        Number(t)
    );
    Error::new(ErrorKind::EventPileUp, message)
}
