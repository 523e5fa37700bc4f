//! Screening the roots that IDA reports: dropping echoes, and noticing events that pile up.

use crate::error::{Error, ErrorKind};
use crate::ffi::Probe;
use crate::memory::{self, OutOfMemory};
use crate::names::Number;
use crate::problem::Options;
use crate::results::{Crossing, Direction};

/// Two events are at one instant if they lie within this many of IDA's root tolerances.
const INSTANT: f64 = 1000.0;

/// How often one function may fire at one instant.
const MAX_AT_ONE_INSTANT: u32 = 20;

/// When IDA chooses the first step, this many steps move the state by about its tolerance.
const STEPS_WITHIN_TOLERANCE: u64 = 3;

#[derive(Default)]
pub(super) struct RootLog {
    /// The crossings of the event being reported.
    pub crossings: Vec<Crossing>,
    /// The last event of each root function.
    last: Vec<Option<LastEvent>>,
    /// Counts the restarts.
    pub epoch: u64,
}

#[derive(Clone, Copy)]
pub(super) struct LastEvent {
    t: f64,
    /// How exactly IDA located it.
    tolerance: f64,
    /// A time that is negligible, yet long enough to show which way the function moves.
    pub moment: f64,
    direction: Direction,
    epoch: u64,
    /// The handler changed the state there.
    pub jumped: bool,
    /// The epoch that began with the function heading back after that jump.
    pub bounced_in: Option<u64>,
    /// The jump left the function at its zero, with derivatives that cannot be trusted.
    pub may_have_bounced: bool,
    /// After a corrected restart: the time within which the errors of algebraic variables can carry
    /// the function back and forth.
    pub blur: f64,
    /// Nothing but such errors could bring it back so soon.
    pub may_repeat: bool,
    /// Such a jump, now or earlier, has turned out to be a bounce.
    bounces_unannounced: bool,
    /// The time since the event before, or else since the last restart.
    gap: f64,
    /// For how many events in a row the gap has been negligible.
    crowded: u32,
}

impl LastEvent {
    /// Whether `value` is on the side from which the function crossed.
    pub fn came_from(&self, value: f64) -> bool {
        match self.direction {
            Direction::Rising => value < 0.0,
            Direction::Falling => value > 0.0,
        }
    }

    /// How long a bounce may take to cross back, even if it is much slower than the approach.
    pub fn time_to_return(&self) -> f64 {
        self.blur.max(100.0 * self.moment)
    }

    /// Whether a crossing only repeats this event.
    fn is_echoed_by(&self, t: f64, direction: Direction, epoch: u64) -> bool {
        let gap = (t - self.t).abs();
        match self.epoch == epoch {
            // IDA finds an exact zero again when an output time lies within rounding of it.
            true => gap <= 2.0 * self.tolerance,
            // The state at a root lies just past it, so a bounce has to cross back first.
            false if direction != self.direction => {
                self.may_have_bounced && gap <= self.time_to_return()
            }
            false => self.may_repeat && gap <= self.blur,
        }
    }

    /// Links this event to the one before, and says whether they can no longer be told apart.
    /// `hasty` means that the state has hardly moved since the last restart.
    fn piles_on(&mut self, last: &Self, hasty: bool, first_step: f64) -> bool {
        self.gap = (self.t - last.t).abs();
        self.bounces_unannounced = last.bounces_unannounced;
        let moment = self.moment.max(last.moment);
        let negligible = self.gap <= 2.0 * moment || (hasty && self.epoch == last.epoch + 1);
        if negligible {
            self.crowded = last.crowded + 1;
        }
        if self.crowded >= MAX_AT_ONE_INSTANT {
            return true;
        }
        if self.direction != last.direction {
            return false;
        }
        if last.bounced_in == Some(self.epoch) {
            return negligible;
        }
        // A hidden bounce that ends within the first step would pass unseen, and a ball would drop
        // through the floor; so this looks one event ahead.
        let next_gap = self.gap * self.gap / last.gap;
        let unresolved = self.gap < last.gap && next_gap <= moment.max(8.0 * first_step.abs());
        last.may_have_bounced && last.bounces_unannounced && unresolved
    }
}

impl RootLog {
    pub fn reset(&mut self, count: usize) -> Result<(), OutOfMemory> {
        self.crossings.clear();
        memory::refill(&mut self.last, std::iter::repeat_n(None, count))
    }

    /// The functions that fired within a moment of `t`, with their indices.
    pub fn recent(&mut self, t: f64) -> impl Iterator<Item = (usize, &mut LastEvent)> {
        let events = self.last.iter_mut().enumerate();
        events.filter_map(move |(index, last)| {
            let last = last.as_mut()?;
            ((t - last.t).abs() <= last.moment).then_some((index, last))
        })
    }

    /// The state has been changed at `t`.
    pub fn note_jump(&mut self, t: f64) {
        self.recent(t).for_each(|(_, last)| last.jumped = true);
    }

    pub fn note_unannounced_bounce(&mut self, index: usize) {
        if let Some(last) = &mut self.last[index] {
            last.bounces_unannounced = true;
        }
    }

    /// Removes from `crossings` those that are not to be reported, and records the rest. `start` is
    /// the time of the last restart.
    pub fn screen(
        &mut self,
        t: f64,
        start: f64,
        probe: &Probe<'_>,
        options: &Options,
    ) -> Result<(), Error> {
        let epoch = self.epoch;
        self.crossings.retain(|&Crossing { index, direction }| {
            // IDA skips its own filter when it steps off an exact zero.
            let wanted = options.root_directions.as_ref().and_then(|all| all[index]);
            wanted.is_none_or(|wanted| wanted == direction)
                && self.last[index].is_none_or(|last| !last.is_echoed_by(t, direction, epoch))
        });

        // What IDA itself allows when it locates a root.
        let tolerance = 100.0 * f64::EPSILON * (probe.time().abs() + probe.current_step().abs());
        let hasty = probe.steps() <= STEPS_WITHIN_TOLERANCE
            && options.first_step_size.or(options.min_step_size).is_none();
        for &Crossing { index, direction } in &self.crossings {
            let mut event = LastEvent {
                t,
                tolerance,
                moment: (INSTANT * tolerance).max(1e-7 * probe.last_step().abs()),
                direction,
                epoch,
                jumped: false,
                bounced_in: None,
                gap: (t - start).abs(),
                may_have_bounced: false,
                blur: 0.0,
                may_repeat: false,
                bounces_unannounced: false,
                crowded: 0,
            };
            let last = self.last[index].take();
            if last.is_some_and(|last| event.piles_on(&last, hasty, probe.first_step())) {
                return Err(pile_up(index, t, event.gap));
            }
            self.last[index] = Some(event);
        }
        Ok(())
    }
}

fn pile_up(index: usize, t: f64, gap: f64) -> Error {
    let message = format!(
        "events pile up at t = {}: root function g[{index}] keeps firing, last after only {}, too \
         close together to be told apart. Have `onroot` stop, or switch to a model of rest or \
         sliding, once events come this fast; if only one direction matters, set `root_directions`",
        Number(t),
        Number(gap)
    );
    Error::new(ErrorKind::EventPileUp, message)
}
