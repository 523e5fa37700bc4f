//! Choosing where to look at the root functions, so that none crosses zero and back unseen.
//!
//! The last three samples give each function's curvature, and the few before give an uncertainty.
//! An interval is resolved if no parabola within that uncertainty crosses zero more often than the
//! ends show, and no corner could. IDA's own steps mostly are, and then no sample is added.

use super::path::{Path, Span};
use crate::error::Error;
use crate::memory::{self, OutOfMemory};

/// The shortest interval, as a share of the step. A jump or noise is never resolved.
const FINEST: f64 = 1e-6;

/// How many times sooner than its chord a function may reach zero at a cusp.
const CUSP: f64 = 8.0;

/// After so many unresolved intervals, the rest of a search is taken in one.
const MAX_UNRESOLVED: u32 = 12;

/// How many curvatures are remembered. One alone can agree with the next by chance, and intervals
/// would then outgrow the period of a wave.
const MEMORY: usize = 4;

/// A function at the newest sample, and its divided differences.
#[derive(Clone, Copy, Default)]
struct LocalShape {
    value: f64,
    slope: f64,
    /// The newest first.
    curvatures: [f64; MEMORY],
}

#[derive(Default)]
pub(crate) struct Scan {
    /// The last two times kept, the newer first, and how many have been kept in all, up to three.
    times: [f64; 2],
    known: u8,
    shapes: Vec<LocalShape>,
    /// The longest interval to try next.
    stride: f64,
    unresolved: u32,
}

impl Scan {
    /// Forgets all but the values `g` at `t`.
    pub fn start(&mut self, t: f64, g: &[f64]) -> Result<(), OutOfMemory> {
        (self.times, self.known, self.stride) = ([t; 2], 1, f64::INFINITY);
        let flat = |&value: &f64| LocalShape {
            value,
            ..LocalShape::default()
        };
        memory::refill(&mut self.shapes, g.iter().map(flat))
    }

    /// Begins with short intervals, where the step says nothing of how fast the functions turn.
    pub fn lead_in(&mut self, span: Span) {
        self.stride = 1.618e-3 * span.size.abs();
    }

    /// An event has been found, so the samples were not in vain.
    pub fn note_event(&mut self) {
        self.unresolved = 0;
    }

    /// The furthest time up to `far` to which the interval from `near` is resolved. Its values are
    /// left in `g`. `side` gives the side of zero that a function counts as being on.
    #[inline]
    pub fn next(
        &mut self,
        path: &mut impl Path,
        (near, at_near): (f64, &[f64]),
        (far, at_far): (f64, &[f64]),
        side: impl Fn(usize) -> f64,
        span: Span,
        g: &mut [f64],
    ) -> Result<f64, Error> {
        let finest = (FINEST * span.size.abs()).max(span.resolution());
        loop {
            // A corner is followed all the way, where a parabola would soon show only rounding.
            let is_corner = |index: usize| self.heads_for_a_corner(index, side(index));
            let finest = match self.stride < 1.2 * finest && (0..g.len()).any(is_corner) {
                true => span.resolution(),
                false => finest,
            };
            let stride = self.stride.max(finest);
            let gives_up = self.unresolved >= MAX_UNRESOLVED;
            let whole = gives_up || (far - near).abs() <= 1.2 * stride;
            let t = if whole {
                far
            } else {
                near + stride.copysign(far - near)
            };
            match whole {
                true => g.copy_from_slice(at_far),
                false => path.values(t, g)?,
            }
            let width = (t - near).abs();
            let hides = |index| {
                self.may_hide_a_root(index, (t, width), side(index), [at_near[index], g[index]])
            };
            let unresolved = self.known > 1 && (0..g.len()).any(hides);
            if unresolved && width > 1.2 * finest && !gives_up {
                self.stride = 0.37 * width;
                continue;
            }
            self.unresolved = if t == far {
                0
            } else {
                self.unresolved + u32::from(unresolved)
            };
            self.stride = self.stride.max(2.2 * width);
            return Ok(t);
        }
    }

    /// Keeps a sample up to which there is no event.
    #[inline]
    pub fn keep(&mut self, t: f64, g: &[f64]) {
        // Samples that lie much closer together than the others would show only rounding.
        let (gap, last_gap) = (
            (t - self.times[0]).abs(),
            (self.times[0] - self.times[1]).abs(),
        );
        if gap <= 0.05 * last_gap.min(self.stride) {
            return;
        }
        for (index, &g) in g.iter().enumerate() {
            let ([slope, curvature], shape) = (self.extended(index, t, g), &mut self.shapes[index]);
            (shape.value, shape.slope) = (g, slope);
            match self.known {
                1 => {}
                2 => shape.curvatures = [curvature; MEMORY],
                _ => {
                    shape.curvatures.copy_within(..MEMORY - 1, 1);
                    shape.curvatures[0] = curvature;
                }
            }
        }
        (self.times, self.known) = ([t, self.times[0]], (self.known + 1).min(3));
    }

    /// The slope and the curvature with one more sample.
    #[inline]
    fn extended(&self, index: usize, t: f64, value: f64) -> [f64; 2] {
        let last = &self.shapes[index];
        let slope = (value - last.value) / (t - self.times[0]);
        [slope, (slope - last.slope) / (t - self.times[1])]
    }

    /// Whether the function falls towards zero with no sign of levelling off.
    fn heads_for_a_corner(&self, index: usize, side: f64) -> bool {
        let LocalShape {
            value,
            slope,
            curvatures,
        } = self.shapes[index];
        let falls = side * slope * (self.times[0] - self.times[1]) < 0.0;
        side * value > 0.0 && falls && curvatures[0] * value < 0.1 * slope * slope
    }

    #[inline]
    fn may_hide_a_root(
        &self,
        index: usize,
        (t, width): (f64, f64),
        side: f64,
        ends: [f64; 2],
    ) -> bool {
        let (last, [_, curvature]) = (&self.shapes[index], self.extended(index, t, ends[1]));
        let changes = last.curvatures.map(|before| (curvature - before).abs());
        let spread = changes.into_iter().fold(0.0, f64::max);
        let [sag, doubt] = [side * curvature, 2.0 * spread].map(|x| x * width * width);
        let [near, far] = [(side * ends[0]).max(0.0), side * ends[1]];
        if far <= 0.0 {
            // Three crossings need a cubic term.
            return side != 0.0 && doubt > 0.5 * (ends[1] - ends[0]).abs();
        }
        // A convex function, such as a distance, may follow its last chord and then turn at once.
        // One that steepens ever faster, or has stopped doing so, may have a cusp that is nearer still.
        let along_chord = |pace: f64| side * (last.value + pace * last.slope * (t - self.times[0]));
        let bends = [curvature, last.curvatures[0], last.curvatures[1]].map(|bend| side * bend);
        let steepens = bends[0] < 2.0 * bends[1] || bends[1] < 1.3 * bends[2];
        let is_concave = bends[1] * last.value.abs() < -0.01 * last.slope * last.slope;
        let is_odd = is_concave && (steepens || far > along_chord(1.0));
        let pace = if is_odd { CUSP } else { 1.0 };
        if near > 0.0 && side * last.value > 0.0 && along_chord(pace) < 0.0 {
            return true;
        }
        sag + doubt > near + far && sag + doubt > (near.sqrt() + far.sqrt()).powi(2)
    }
}
