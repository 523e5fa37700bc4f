//! Searching a step for the next event.

use super::Tracker;
use crate::error::{Error, ErrorKind};
use crate::events::function::{Band, Firing, Function, sign};
use crate::events::path::{Path, Span};
use crate::memory;
use crate::names::Number;
use crate::results::Crossing;

/// A function creeps if, at its present slope, it would have covered less than this share of its way.
const CREEP: f64 = 0.1;

impl Tracker {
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
        if *now != self.g {
            self.scan.start(t, now)?;
            self.scan.lead_in(span);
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

    /// Looks for the first event up to `end`, within `span`, and gives its time.
    pub fn search(
        &mut self,
        path: &mut impl Path,
        end: f64,
        span: Span,
    ) -> Result<Option<f64>, Error> {
        self.calls += 1;
        let [_, at_end, at_start, ..] = &mut self.work;
        path.values(end, at_end)?;
        at_start.copy_from_slice(&self.g);
        let start = self.t;
        // The last time at which no band hid a change of sign.
        let mut plain = start;
        loop {
            let [next, at_end, ..] = &mut self.work;
            let t = match self.thorough {
                true => {
                    let side = |index: usize| match &self.functions[index] {
                        function if function.is_blurred(at_end[index]) => 0.0,
                        function => function.side,
                    };
                    (self.scan).next(path, (self.t, &self.g), (end, at_end), side, span, next)?
                }
                false => {
                    next.copy_from_slice(at_end);
                    end
                }
            };
            self.discount_blur(path, t)?;
            self.narrow_bands(path, t, span)?;
            self.discount_rest(path, t, span)?;
            let next = &self.work[0];
            if (self.functions.iter().zip(next)).any(|(function, &g)| function.reports(g)) {
                let t = self.go_back_to(plain, start, path)?.unwrap_or(t);
                self.locate(path, t, (start, end), span)?;
                self.scan.note_event();
                return self.fire(path, span).map(Some);
            }
            self.scan.keep(t, next);
            std::mem::swap(&mut self.g, &mut self.work[0]);
            self.t = t;
            (self.functions.iter_mut().zip(&self.g)).for_each(|(function, &g)| function.follow(g));
            let is_hidden = |(f, &g): (&Function, &f64)| f.band.is_some() && f.side * g < 0.0;
            if !self.functions.iter().zip(&self.g).any(is_hidden) {
                plain = t;
            }
            if t == end {
                return Ok(None);
            }
        }
    }

    /// Once a function has left its band, goes back to bracket the crossing that the band hid, if
    /// that came after `plain` in the search from `start`. Gives the far end of the bracket.
    fn go_back_to(
        &mut self,
        plain: f64,
        start: f64,
        path: &mut impl Path,
    ) -> Result<Option<f64>, Error> {
        let [next, _, at_start, earlier, ..] = &mut self.work;
        let is_overdue = |index: usize, g: &[f64]| {
            let function = &self.functions[index];
            function.reports(next[index]) && function.side * g[index] <= 0.0
        };
        if plain == self.t || !(0..next.len()).any(|index| is_overdue(index, &self.g)) {
            return Ok(None);
        }
        match plain == start {
            true => earlier.copy_from_slice(at_start),
            false => path.values(plain, earlier)?,
        }
        let is_blurred = |(function, &g): (&Function, &f64)| function.is_blurred(g);
        if (0..next.len()).any(|index| is_overdue(index, earlier))
            || self.functions.iter().zip(&self.g).any(is_blurred)
        {
            return Ok(None);
        }
        for (function, (&g, &next)) in self.functions.iter_mut().zip(self.g.iter().zip(&*next)) {
            if function.reports(next) && function.side * g <= 0.0 {
                function.band = None;
            }
        }
        next.copy_from_slice(&self.g);
        self.g.copy_from_slice(earlier);
        Ok(Some(std::mem::replace(&mut self.t, plain)))
    }

    /// Measures the response to blurred rates before a change of sign is believed, or hidden. A
    /// function that was never seen to be on its side does not leave it.
    #[inline]
    fn discount_blur(&mut self, path: &mut impl Path, t: f64) -> Result<(), Error> {
        let [next, _, _, response, ..] = &mut self.work;
        let in_doubt = |(function, &g): (&Function, &f64)| {
            function.blur > 0.0
                && (function.reports(g) || (function.side * g < 0.0 && function.is_blurred(g)))
        };
        if self.functions.iter().zip(&*next).any(in_doubt) && path.response(t, next, response)? {
            (self.functions.iter_mut().zip(&*response)).for_each(|(f, &r)| f.response = r);
        }
        for (function, &g) in self.functions.iter_mut().zip(&*next) {
            if function.evidence < function.response && function.has_left(g) {
                function.settle(g);
            }
        }
        Ok(())
    }

    /// A rate that dies away is taken across zero by its error. So one that creeps there gets a band,
    /// and has crossed only once it leaves that.
    #[inline]
    fn discount_rest(&mut self, path: &mut impl Path, t: f64, span: Span) -> Result<(), Error> {
        for index in 0..self.functions.len() {
            let (function, [next, _, _, other, ..]) = (&mut self.functions[index], &mut self.work);
            if !self.thorough || function.band.is_some() || !function.reports(next[index]) {
                continue;
            }
            let age = (t - function.last.map_or(self.outset, |last| last.t)).abs();
            let slope = ((next[index] - self.g[index]) / (t - self.t)).abs();
            let creeps = slope * age < CREEP * function.reach;
            if !creeps || !path.at_rest(t, other)? || other[index] != 0.0 {
                continue;
            }
            // Short steps make a rate no worse than those that its own decay would allow.
            let step = span.size.abs().max(CREEP * age);
            path.noise(t, step, next, other)?;
            let (noise, setback) = (0.5 * other[index], 0.0);
            if slope * step < 8.0 * noise && noise < function.reach {
                (function.band, function.reach) = (Some(Band { noise, setback }), 0.0);
            }
        }
        Ok(())
    }

    /// Measures the noise before a band hides a change of sign, each time: that of y' falls as the
    /// steps grow, and that of y as the variables shrink.
    #[inline]
    fn narrow_bands(&mut self, path: &mut impl Path, t: f64, span: Span) -> Result<(), Error> {
        let [next, _, _, noise, ..] = &mut self.work;
        let hidden = |&(function, &g): &(&Function, &f64)| {
            (function.band.is_some() && function.side * g <= 0.0)
                && !(function.has_left(g) || function.is_blurred(g))
        };
        let steps = (self.functions.iter().zip(&*next).filter(hidden))
            .map(|(function, _)| function.last.map_or(0.0, |last| last.step.abs()));
        let Some(step) = steps.reduce(f64::max) else {
            return Ok(());
        };
        path.noise(t, step.max(span.size.abs()), next, noise)?;
        for (function, &noise) in self.functions.iter_mut().zip(&*noise) {
            if let Some(band) = &mut function.band {
                band.noise = band.noise.min(noise);
            }
            function.band.take_if(|band| function.reach > band.width());
        }
        Ok(())
    }

    /// Brackets the first event up to `t`, which the search from `start` to `end` has reached, and
    /// lists its crossings.
    fn locate(
        &mut self,
        path: &mut impl Path,
        t: f64,
        (start, end): (f64, f64),
        span: Span,
    ) -> Result<(), Error> {
        let ([next, at_end, at_start, ..], resolution) = (&self.work, span.resolution());
        let leaves = |index: usize| self.functions[index].reports(next[index]);
        let is_across = |index: usize, g: &[f64]| self.functions[index].side * g[index] <= 0.0;
        let watched = |index: usize| {
            let function = &self.functions[index];
            leaves(index)
                || (function.band.is_none()
                    && function.exit().is_some()
                    && !function.is_blurred(next[index])
                    && !is_across(index, &self.g))
        };
        // One that was already across, within its band, is reported as early as is still possible.
        let overdue = (0..next.len()).any(|index| leaves(index) && is_across(index, &self.g));
        let seen_by_ida = |index: usize| watched(index) && !is_across(index, at_start);
        let mut found = overdue;
        if overdue {
            self.bracket.set((self.t, &self.g), (self.t, &self.g))?;
        } else if (0..next.len())
            .all(|index| !leaves(index) || (seen_by_ida(index) && is_across(index, at_end)))
        {
            // The whole interval gives C IDA's bits, unless that leads to a later root.
            self.bracket.set((start, at_start), (end, at_end))?;
            self.calls += self.bracket.narrow(path, seen_by_ida, resolution)?;
            let lies_before = |a: f64, b: f64| (b - a) * span.size.signum() >= -resolution;
            found = lies_before(self.t, self.bracket.far) && lies_before(self.bracket.far, t);
        }
        if !found {
            self.bracket.set((self.t, &self.g), (t, next))?;
            self.bracket.narrow(path, watched, resolution)?;
        }

        self.crossings.clear();
        for (index, function) in self.functions.iter().enumerate() {
            if let Some(direction) = function.exit()
                && watched(index)
                && is_across(index, &self.bracket.at_far)
            {
                let jumped = false;
                memory::push(
                    &mut self.crossings,
                    Crossing {
                        index,
                        direction,
                        jumped,
                    },
                )?;
            }
        }
        match overdue {
            // The state that will be handed out belongs to this step, and `g` to the one before.
            true => path.values(self.t, &mut self.bracket.at_far),
            false => Ok(()),
        }
    }

    /// Moves to the event that has been located, and gives its time.
    fn fire(&mut self, path: &mut impl Path, span: Span) -> Result<f64, Error> {
        let (t, at_root, noise) = (self.bracket.far, &self.bracket.at_far, &mut self.work[0]);
        if self.thorough && path.response(t, at_root, noise)? {
            (self.functions.iter_mut().zip(&*noise)).for_each(|(f, &r)| f.response = r);
        }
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
            let fingerprint = (self.g[index] == 0.0).then(|| noise[index]);
            function.fire(
                index,
                Firing {
                    fingerprint,
                    ..Firing::new(t, span)
                },
            )?;
        }
        Ok(t)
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
