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
    pub suspects: Vec<Suspect>,
    /// A state, and the root functions at the start and just after it.
    pub work: [Vec<f64>; 3],
}

/// For `duration` after the restart, IDA is shown the sign of `value` for this root function.
pub(super) struct Held {
    pub index: usize,
    pub value: f64,
    pub duration: f64,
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
        (self.due, self.start) = (true, t);
        self.suspects.clear();
        self.held.clear();
    }

    #[inline]
    pub fn follow(&mut self, t: f64, g: &mut [f64], earlier_calls: u64) {
        for suspect in &mut self.suspects {
            // IDA's first three calls reach to the end of the first step.
            let at_once =
                earlier_calls < 3 || (t - self.start).abs() <= suspect.event.time_to_return();
            suspect.bounced |= at_once && suspect.event.came_from(g[suspect.index]);
        }
        for held in &self.held {
            if (t - self.start).abs() <= held.duration && g[held.index] * held.value.signum() <= 0.0
            {
                g[held.index] = held.value;
            }
        }
    }
}
