//! Keeping the tolerances of rewritten equations above what rounding does to their unknowns.
//!
//! No step is short enough to get below that. It matters for a variable at zero beside large ones, and
//! where a mechanism passes a singular position.

use crate::autodiff::Point;
use crate::error::Error;
use crate::events::Span;
use crate::memory;
use crate::problem::{Checked, Perturbations, Request};

/// The most steps between two looks, each of which costs as much as several steps.
const LONGEST_WAIT: u64 = 512;
/// Floors below this share of the tolerances are dropped.
const NEGLIGIBLE: f64 = 0.01;
/// A floor at this share of the largest value is ten thousand times the usual.
const SINGULAR: f64 = 1e-10;

#[derive(Default)]
pub(super) struct Floors {
    /// One for each unknown, and then for each of its scaled sensitivities; or none.
    values: Vec<f64>,
    /// Where those of the next sensitivity begin.
    next: usize,
    /// The highest of them, in tolerances.
    height: f64,
    is_singular: bool,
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
        tangents: Option<Perturbations<'_>>,
        count: u64,
    ) -> Result<(), Error> {
        let (size, shown) = (at.y.len(), at.y.len() - problem.options.hidden);
        let mut sizes = memory::copied(at.y)?;
        if let Some(tangents) = &tangents {
            memory::reserve(&mut sizes, tangents.values.len())?;
            for (values, scale) in tangents.values.chunks_exact(size).zip(tangents.scales) {
                sizes.extend(values.iter().map(|value| scale * value));
            }
        }
        let earlier = std::mem::replace(&mut self.values, memory::filled(0.0, sizes.len())?);
        problem.rewrite(Request::Doubts(at, tangents, &mut self.values))?;
        // At the very position there is nothing to measure, and the last verdict stands.
        if self.values.iter().any(|&floor| floor > 0.0) {
            let is_blurred = |(floors, sizes): (&[f64], &[f64])| {
                let held = (0..size).filter(|&j| floors[j] > 0.0);
                let largest = held.map(|j| sizes[j].abs()).fold(0.0, f64::max);
                floors.iter().any(|&floor| floor > SINGULAR * largest)
            };
            self.is_singular = (self.values.chunks(size).zip(sizes.chunks(size))).any(is_blurred);
        }
        // The doubt about a sensitivity falls faster than the noise leaves IDA's history.
        for (floor, earlier) in self.values.iter_mut().zip(earlier).skip(size) {
            *floor = floor.max(0.5 * earlier);
        }
        let height = (0..sizes.len())
            .filter(|at| at % size < shown)
            .map(|at| self.values[at] / problem.tolerances.allowed(at % size, sizes[at]))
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

    /// Whether the last look found constraints that nearly touch.
    pub fn is_singular(&self) -> bool {
        self.is_singular
    }

    /// Lowers the weights of the state.
    #[inline]
    pub fn apply(&mut self, weights: &mut [f64]) {
        self.next = 0;
        self.apply_to_next(weights);
    }

    /// Lowers those of each sensitivity in turn, after `apply`.
    #[inline]
    pub fn apply_to_next(&mut self, weights: &mut [f64]) {
        if self.values.is_empty() {
            return;
        }
        for (weight, floor) in weights.iter_mut().zip(self.values.iter().skip(self.next)) {
            *weight = weight.min(floor.recip());
        }
        self.next += weights.len();
    }
}
