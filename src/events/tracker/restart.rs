//! Carrying the sides over a restart, which may move a function by its error or make it jump.

use super::Tracker;
use crate::error::Error;
use crate::events::function::{Band, Firing, Function, sign};
use crate::events::path::{Junction, Span, Version};
use crate::memory;
use crate::results::Crossing;

impl Tracker {
    /// Follows a restart at `t`, after `span`, and says whether a function has jumped across zero.
    /// `written` means that the user has changed the variables.
    pub fn restart(
        &mut self,
        junction: &mut impl Junction,
        t: f64,
        span: Span,
        written: bool,
    ) -> Result<bool, Error> {
        let [after, before, noise, error, trend, other_trend] = &mut self.work;
        junction.values(Version::Restarted, after)?;
        junction.values(Version::Reached, before)?;
        self.crossings.clear();
        let in_doubt = |index: usize, function: &Function| {
            let side = function.side;
            function.band.is_some() || side * after[index] <= 0.0 || side * before[index] <= 0.0
        };
        if !(self.functions.iter().enumerate()).any(|(index, function)| in_doubt(index, function)) {
            return self.stand_at(t).map(|()| false);
        }

        let recent = self
            .functions
            .iter()
            .filter(|function| function.fired_at(t));
        let last = recent.filter_map(|function| function.last).next_back();
        let Firing { step, moment, .. } = last.unwrap_or(Firing::new(t, span));
        junction.noise(step, before, noise)?;
        let known = junction.exact_values(error)?;
        let mut has_trend = false;
        for (index, function) in self.functions.iter_mut().enumerate() {
            // Only steps of a fair size tell anything of an algebraic rate.
            let reads_rates = function.response > 0.0;
            let is_unknown = (span.count == 0 && !written) || function.is_blurred(after[index]);
            if !in_doubt(index, function) || (reads_rates && is_unknown) {
                continue;
            }
            let (before, after, noise) = (before[index], after[index], noise[index]);
            let error = match known && !reads_rates {
                true => 2.0 * (error[index] - before).abs() + 0.01 * noise,
                false => 5.0 * noise,
            };
            // Two functions that are both exactly zero here still differ nearby.
            let fired = function
                .last
                .filter(|last| last.t == t && last.step == step);
            let differs_nearby = fired
                .and_then(|last| last.fingerprint)
                .is_some_and(|then| then != noise);
            let switched = self.t == t && (before != self.g[index] || differs_nearby);
            let was_at_zero = match switched {
                true => before.abs() <= error,
                false => function.fired_at(t) || function.side * before <= 0.0,
            };
            if switched {
                function.settle(if was_at_zero { 0.0 } else { before });
                function.response = 0.0;
            }

            if after.abs() > error + f64::from(was_at_zero) * 2.0 * before.abs() {
                if let Some(direction) = function
                    .exit()
                    .filter(|_| !was_at_zero && function.side != sign(after))
                {
                    let jumped = true;
                    memory::push(
                        &mut self.crossings,
                        Crossing {
                            index,
                            direction,
                            jumped,
                        },
                    )?;
                    function.bounce = None;
                    function.fire(
                        index,
                        Firing {
                            jumped,
                            ..Firing::new(t, span)
                        },
                    )?;
                }
                function.settle(after);
                continue;
            }

            // Minute steps would show only the noise of such a rate.
            let has_a_trend = function.response == 0.0;
            if has_a_trend && !std::mem::replace(&mut has_trend, true) {
                junction.trend(Version::Restarted, moment, trend)?;
            }
            let trend = if has_a_trend { trend[index] } else { 0.0 };
            let (side, setback) = (function.side, 2.0 * after.abs());
            if side == 0.0 {
                function.settle(if trend == 0.0 { after } else { trend });
            }
            function.band = (function.side != 0.0).then_some(Band { noise, setback });
            function.reach = 0.0;

            // It is at zero. Does it leave to the other side, or only settle within its error?
            let heads_out = side * trend < 0.0;
            let gets_clear = heads_out && {
                let duration = moment * (3.0 * noise / trend.abs()).max(1.0);
                junction.trend(Version::Restarted, duration, other_trend)?;
                side * other_trend[index] < -noise
            };
            let bounces = (written && was_at_zero && side != 0.0)
                && (gets_clear
                    || function.last.is_some_and(|last| last.faint)
                    || (heads_out && {
                        junction.trend(Version::Reached, moment, other_trend)?;
                        side * other_trend[index] >= 0.0
                    }));
            if bounces {
                (function.side, function.bounce) = (-side, Some(noise));
                // A bounce that stays within the noise must land all the same.
                let noise = f64::from(gets_clear) * noise;
                function.band = Some(Band { noise, setback });
            } else if gets_clear {
                (function.band, function.turned) = (None, true);
            }
        }
        self.stand_at(t)?;
        Ok(!self.crossings.is_empty())
    }
}
