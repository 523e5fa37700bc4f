//! Screening the roots that IDA reports: dropping echoes, and noticing events that pile up.

use crate::error::{Error, ErrorKind};
use crate::memory::{self, OutOfMemory};
use crate::names::Number;
use crate::results::{Crossing, Direction};

/// Two events are at one instant if they lie within this many of IDA's root tolerances.
const INSTANT: f64 = 1000.0;

/// How often one function may fire at one instant.
const MAX_AT_ONE_INSTANT: u32 = 20;

#[derive(Default)]
pub(super) struct RootLog {
    /// The crossings of the event being reported.
    pub crossings: Vec<Crossing>,
    /// The last event of each root function.
    last: Vec<Option<LastEvent>>,
    /// Counts the restarts.
    epoch: u64,
}

#[derive(Clone, Copy)]
struct LastEvent {
    t: f64,
    /// How exactly IDA located it.
    tolerance: f64,
    direction: Direction,
    epoch: u64,
    /// The handler changed the state there.
    jumped: bool,
    /// The time since the event before.
    gap: f64,
    /// For how many events in a row the gap has shrunk, and has been no more than an instant.
    shrinking: u32,
    crowded: u32,
}

impl RootLog {
    pub fn reset(&mut self, count: usize) -> Result<(), OutOfMemory> {
        self.crossings.clear();
        self.last.clear();
        memory::reserve(&mut self.last, count)?;
        self.last.resize(count, None);
        Ok(())
    }

    pub fn note_restart(&mut self) {
        self.epoch += 1;
    }

    /// The handler of the current event has changed the state.
    pub fn note_jump(&mut self) {
        for crossing in &self.crossings {
            if let Some(last) = &mut self.last[crossing.index] {
                last.jumped = true;
            }
        }
    }

    /// Removes from `crossings` those that only repeat the last event, and records the rest.
    /// `first_step` is the size of the first step after the last restart.
    pub fn screen(&mut self, t: f64, tolerance: f64, first_step: f64) -> Result<(), Error> {
        let epoch = self.epoch;
        self.crossings.retain(|crossing| {
            let Some(last) = &mut self.last[crossing.index] else {
                return true;
            };
            let gap = (t - last.t).abs();
            // IDA finds an exact zero again when an output time lies within rounding of it.
            let repeat = last.epoch == epoch && gap <= 2.0 * last.tolerance;
            // The state at a root lies just past it, so a bounce has to cross back first.
            let rebound = std::mem::take(&mut last.jumped)
                && crossing.direction != last.direction
                && gap <= INSTANT * last.tolerance;
            !repeat && !rebound
        });

        for &Crossing { index, direction } in &self.crossings {
            let mut event = LastEvent {
                t,
                tolerance,
                direction,
                epoch,
                jumped: false,
                gap: f64::NAN,
                shrinking: 0,
                crowded: 0,
            };
            let mut piles_up = false;
            if let Some(last) = self.last[index] {
                let instant = INSTANT * tolerance.max(last.tolerance);
                event.gap = (t - last.t).abs();
                if event.gap <= instant {
                    event.crowded = last.crowded + 1;
                }
                if event.gap < last.gap && last.epoch != epoch {
                    event.shrinking = last.shrinking + 1;
                }
                // An event inside the first step after a restart could pass unseen, and a bouncing
                // ball would then drop through the floor. So this looks one event ahead.
                let next_gap = event.gap * event.gap / last.gap;
                let unresolved = next_gap <= instant.max(4.0 * first_step.abs());
                piles_up =
                    event.crowded >= MAX_AT_ONE_INSTANT || (event.shrinking >= 2 && unresolved);
            }
            if piles_up {
                self.last[index] = None;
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
