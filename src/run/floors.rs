//! Keeping the tolerances of rewritten equations above what rounding does to their unknowns.
//!
//! No step is short enough to get below that. It matters for a variable at zero beside large ones, and
//! where a mechanism passes a singular position.

use crate::autodiff::Point;
use crate::error::Error;
use crate::events::Span;
use crate::memory;
use crate::problem::{Checked, Request};

/// The most steps between two looks, each of which costs as much as several steps.
const LONGEST_WAIT: u64 = 512;
/// Floors below this share of the tolerances are dropped.
const NEGLIGIBLE: f64 = 0.01;

#[derive(Default)]
pub(super) struct Floors {
    /// One for each unknown, or none.
    values: Vec<f64>,
    /// The highest of them, in tolerances.
    height: f64,
    /// The step count at the next look, and the steps since the one before.
    due: u64,
    wait: u64,
    /// A step below this size calls for a look at once.
    alarming: f64,
}

impl Floors {
    #[inline]
    pub fn is_due(&mut self, span: Span) -> bool {
        let size = span.next.abs();
        if span.count == 0 {
            (self.due, self.wait, self.alarming) = (0, LONGEST_WAIT, 0.0);
        }
        let has_collapsed = size < self.alarming;
        self.alarming = match has_collapsed {
            true => 0.5 * size,
            false => self.alarming.max(0.03 * size),
        };
        has_collapsed || span.count >= self.due
    }

    /// Looks at the state after `count` steps.
    #[cold]
    pub fn measure(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        count: u64,
    ) -> Result<(), Error> {
        memory::refill_with_zeros(&mut self.values, at.y.len())?;
        problem.rewrite(Request::Doubts(at, &mut self.values))?;
        let height = (0..at.y.len() - problem.options.hidden)
            .map(|j| self.values[j] / problem.tolerances.allowed(j, at.y[j]))
            .fold(0.0, f64::max);
        let is_steady = (0.7..1.4).contains(&(height / self.height));
        self.wait = if height < NEGLIGIBLE {
            self.values.clear();
            LONGEST_WAIT
        } else if is_steady || height < 1.0 {
            (2 * self.wait).min(LONGEST_WAIT)
        } else {
            1
        };
        (self.height, self.due) = (height, count + self.wait);
        Ok(())
    }

    /// Whether they were above the tolerances at the last look.
    pub fn are_high(&self) -> bool {
        self.height >= 1.0
    }

    #[inline]
    pub fn apply(&self, weights: &mut [f64]) {
        for (weight, floor) in weights.iter_mut().zip(&self.values) {
            *weight = weight.min(floor.recip());
        }
    }
}
