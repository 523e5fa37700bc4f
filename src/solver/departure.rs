//! How a root function leaves the zero at which the run has just restarted.
//!
//! The state at a root lies on the zero or just past it, and IDA looks at signs only after a whole
//! step. Left alone it would report a bounce twice, miss one that ends within the first step, and
//! miss the return from an exact zero.

use super::roots::LastEvent;

#[derive(Default)]
pub(super) struct Departures {
    /// There has been a restart, and `held` is yet to be worked out for it.
    pub due: bool,
    start: f64,
    pub held: Vec<Held>,
    /// The holds that had not ended when the run restarted.
    pub unsettled: Vec<Held>,
    pub suspects: Vec<Suspect>,
    /// A state, and the root functions at the start and just after it.
    pub work: [Vec<f64>; 3],
}

/// For `duration` after the restart, IDA is shown the sign of `value` for this root function.
pub(super) struct Held {
    pub index: usize,
    pub value: f64,
    pub duration: f64,
    /// If set, the hold ends as soon as the function has that sign, or is further than this from zero.
    pub band: Option<f64>,
}

impl Held {
    /// Whether `g` is to be replaced.
    pub fn covers(&self, g: f64) -> bool {
        g * self.value.signum() <= 0.0 && self.band.is_none_or(|band| g.abs() <= band)
    }
}

/// A root function that may have bounced, though y', left over from before the jump, denies it.
pub(super) struct Suspect {
    pub index: usize,
    pub event: LastEvent,
    /// The first step has shown that it did.
    pub bounced: bool,
}

impl Departures {
    pub fn restart(&mut self, t: f64) {
        if !self.due {
            let elapsed = (t - self.start).abs();
            std::mem::swap(&mut self.held, &mut self.unsettled);
            self.unsettled.retain_mut(|held| {
                // The restart may come with a jump, which no hold must cover.
                held.band.get_or_insert(held.value.abs());
                elapsed <= held.duration
            });
        }
        (self.due, self.start) = (true, t);
    }

    /// Drops the holds, for a new run or new root functions.
    pub fn forget(&mut self) {
        self.held.clear();
        self.unsettled.clear();
    }

    /// Whether a function that has just fired is on its way back to the side that it came from.
    pub fn heads_back(&self, index: usize, event: &LastEvent) -> bool {
        let [_, now, later] = &self.work;
        event.came_from(later[index] - now[index])
    }

    #[inline]
    pub fn follow(&mut self, t: f64, g: &mut [f64], earlier_calls: u64) {
        for suspect in &mut self.suspects {
            // IDA's first three calls reach to the end of the first step.
            let at_once =
                earlier_calls < 3 || (t - self.start).abs() <= suspect.event.time_to_return();
            suspect.bounced |= at_once && suspect.event.came_from(g[suspect.index]);
        }
        let elapsed = (t - self.start).abs();
        for held in self.held.iter_mut().filter(|held| elapsed <= held.duration) {
            if held.covers(g[held.index]) {
                g[held.index] = held.value;
            } else if held.band.is_some() {
                held.duration = elapsed;
            }
        }
    }
}
