//! Finds the sparsity of a plain closure by watching which residuals change.

use super::stencil;
use crate::autodiff::{Failure, Point, scatter};
use crate::memory::{self, OutOfMemory};
use crate::structure::{Dependencies, Entries, Pattern, refine};

/// A residual as a function of `y` and `yp`, which writes all of its output. `Ok(false)` means that
/// the point is outside the model's domain or that the result is not finite; an error aborts the work
/// in hand.
pub(crate) type TrialFn<'r> = dyn FnMut(&[f64], &[f64], &mut [f64]) -> anyhow::Result<bool> + 'r;

/// The multiples of a step to try, in turn, until one stays inside the domain.
const RETREATS: [f64; 4] = [1.0, -1.0, 1e-3, -1e-3];

/// What each residual is seen to depend on near `at`. `scales[j]` is a harmless change of `y[j]`.
///
/// Branches, rounding and the edge of the domain can hide entries, which `SparseJacobian` adds when
/// they come to matter. `max_entries` limits each of the two patterns.
pub(crate) fn probe(
    residual: &mut TrialFn,
    at: Point,
    scales: &[f64],
    max_entries: usize,
) -> Result<Dependencies, Failure> {
    let mut prober = Prober::near(residual, at, scales)?;
    let y = prober.pattern([1.0, 0.0], max_entries)?;
    let yp = prober.pattern([0.0, 1.0], max_entries)?;
    Ok(Dependencies { y, yp })
}

/// The union of the patterns of [`probe`], for fewer calls.
pub(crate) fn probe_union(
    residual: &mut TrialFn,
    at: Point,
    scales: &[f64],
    max_entries: usize,
) -> Result<Pattern, Failure> {
    let mut prober = Prober::near(residual, at, scales)?;
    match prober.stencil(max_entries)? {
        Some(pattern) => Ok(pattern),
        None => prober.pattern([1.0, 1.0], max_entries),
    }
}

/// Evaluates a residual at points that differ from a base point in some columns.
#[derive(Default)]
pub(super) struct Trial {
    y: Vec<f64>,
    yp: Vec<f64>,
    /// The result of the last evaluation.
    pub r: Vec<f64>,
}

impl Trial {
    /// Sets the base point.
    pub fn load(&mut self, at: Point) -> Result<(), OutOfMemory> {
        memory::refill(&mut self.y, at.y.iter().copied())?;
        memory::refill(&mut self.yp, at.yp.iter().copied())?;
        memory::refill_with_zeros(&mut self.r, at.y.len())
    }

    /// Evaluates with `step(j)` added to `y[j]` and `yp[j]` in these columns. `at` is the base point.
    pub fn evaluate(
        &mut self,
        residual: &mut TrialFn,
        at: Point,
        columns: impl Iterator<Item = usize> + Clone,
        step: impl Fn(usize) -> [f64; 2],
    ) -> Result<bool, Failure> {
        (self.moved([at.y, at.yp], columns, step, residual)).map_err(Failure::User)
    }

    /// Evaluates with `step(j)` added in every column. The base point is lost.
    pub fn displace(
        &mut self,
        residual: &mut TrialFn,
        at: Point,
        step: impl Fn(usize) -> [f64; 2],
    ) -> Result<bool, Failure> {
        if self.y.len() != at.y.len() || self.r.len() != at.y.len() {
            self.load(at)?;
        }
        let moved = self.y.iter_mut().zip(&mut self.yp);
        for (j, ((y, yp), base)) in moved.zip(at.y.iter().zip(at.yp)).enumerate() {
            let [dy, dyp] = step(j);
            (*y, *yp) = (base.0 + dy, base.1 + dyp);
        }
        residual(&self.y, &self.yp, &mut self.r).map_err(Failure::User)
    }

    /// Like `evaluate` for any function, with the base point as `[y, yp]`.
    #[inline]
    pub fn moved<R>(
        &mut self,
        [y, yp]: [&[f64]; 2],
        columns: impl Iterator<Item = usize> + Clone,
        step: impl Fn(usize) -> [f64; 2],
        residual: impl FnOnce(&[f64], &[f64], &mut [f64]) -> R,
    ) -> R {
        for j in columns.clone() {
            let [dy, dyp] = step(j);
            self.y[j] += dy;
            self.yp[j] += dyp;
        }
        let inside = residual(&self.y, &self.yp, &mut self.r);
        for j in columns {
            (self.y[j], self.yp[j]) = (y[j], yp[j]);
        }
        inside
    }
}

/// A base point, and a step for each column that is adjusted when it leaves the domain.
pub(super) struct Prober<'p, 'r> {
    residual: &'p mut TrialFn<'r>,
    y: Vec<f64>,
    yp: Vec<f64>,
    /// The residual at the base point; `None` if even that is outside the domain.
    base: Option<Vec<f64>>,
    steps: Vec<[f64; 2]>,
    trial: Trial,
}

impl<'p, 'r> Prober<'p, 'r> {
    fn near(residual: &'p mut TrialFn<'r>, at: Point, scales: &[f64]) -> Result<Self, Failure> {
        let step = |j: usize| {
            // Bounds tend to lie at zero and at a full state, so go inwards if there is room.
            let size = scales[j].abs();
            let towards_zero = at.y[j].abs() > 2.0 * size;
            let dy = if towards_zero == (at.y[j] < 0.0) {
                size
            } else {
                -size
            };
            // Residuals are mostly linear in the rates, so these can move far enough to be seen.
            let dyp = size.max(0.01 * (1.0 + at.yp[j].abs()));
            [0.5 * dy * scatter(j, 1), dyp * scatter(j, 2)]
        };
        Self::new(residual, at, step, true)
    }

    /// With `displace`, the base point is moved by up to a step, so that no product vanishes merely
    /// because a factor is zero.
    pub fn new(
        residual: &'p mut TrialFn<'r>,
        at: Point,
        step: impl Fn(usize) -> [f64; 2],
        displace: bool,
    ) -> Result<Self, Failure> {
        let n = at.y.len();
        let steps = memory::collected((0..n).map(step))?;
        let (mut y, mut yp) = (memory::copied(at.y)?, memory::copied(at.yp)?);
        let mut r = memory::filled(0.0, n)?;
        let mut inside = false;
        let displacements = if displace { &RETREATS[..] } else { &[] };
        for &multiple in displacements.iter().chain(&[0.0]) {
            for (j, [dy, dyp]) in steps.iter().enumerate() {
                y[j] = at.y[j] + multiple * scatter(j, 3) * dy;
                yp[j] = at.yp[j] + multiple * scatter(j, 4) * dyp;
            }
            inside = residual(&y, &yp, &mut r).map_err(Failure::User)?;
            if inside {
                break;
            }
        }
        let mut trial = Trial::default();
        trial.load(Point {
            y: &y,
            yp: &yp,
            ..at
        })?;
        let base = inside.then_some(r);
        Ok(Self {
            residual,
            y,
            yp,
            base,
            steps,
            trial,
        })
    }

    fn stencil(&mut self, max_entries: usize) -> Result<Option<Pattern>, Failure> {
        let Some(base) = &self.base else {
            return Ok(None);
        };
        let mut moved = |[first, period]: [usize; 2], see: &mut dyn FnMut(&[f64])| {
            let (at, columns) = ([&self.y[..], &self.yp], (first..base.len()).step_by(period));
            let is_inside = self
                .trial
                .moved(at, columns, |j| self.steps[j], &mut *self.residual);
            let is_inside = is_inside.map_err(Failure::User)?;
            if is_inside {
                see(&self.trial.r);
            }
            Ok(is_inside)
        };
        stencil::find(base, &mut moved, max_entries)
    }

    fn pattern(&mut self, mask: [f64; 2], max_entries: usize) -> Result<Pattern, Failure> {
        let n = self.y.len();
        let mut found = Entries::new(max_entries);
        self.search(n, &|j| j, mask, &mut found)?;
        Ok(found.pattern(n)?)
    }

    /// Adds the entries of the columns `column(0..count)`. `mask` says which of `y` and `yp` move.
    pub fn search(
        &mut self,
        count: usize,
        column: &dyn Fn(usize) -> usize,
        mask: [f64; 2],
        found: &mut Entries,
    ) -> Result<(), Failure> {
        let n = self.y.len();
        let mut ask = |columns: &[usize], reacted: &mut [bool]| self.ask(columns, mask, reacted);
        refine(n, count, column, found, &mut ask)
    }

    fn ask(
        &mut self,
        columns: &[usize],
        mask: [f64; 2],
        reacted: &mut [bool],
    ) -> Result<(), Failure> {
        let Some(base) = &self.base else {
            return Ok(());
        };
        let at = Point {
            t: 0.0,
            y: &self.y,
            yp: &self.yp,
            p: &[],
        };
        let rescale = |steps: &mut [[f64; 2]], multiple: f64| {
            for &j in columns {
                for side in (0..2).filter(|&side| mask[side] != 0.0) {
                    steps[j][side] *= multiple;
                }
            }
        };
        // Shrinking every step of a set for the sake of one would hide entries, so sets are split.
        let retreats = &RETREATS[..if columns.len() == 1 { 4 } else { 2 }];
        for &multiple in retreats {
            let step = |j: usize| [0, 1].map(|side| multiple * mask[side] * self.steps[j][side]);
            if self
                .trial
                .evaluate(self.residual, at, columns.iter().copied(), step)?
            {
                for ((reacted, new), old) in reacted.iter_mut().zip(&self.trial.r).zip(base) {
                    *reacted |= new != old;
                }
                if multiple != 1.0 {
                    rescale(&mut self.steps, multiple);
                }
                return Ok(());
            }
        }
        if columns.len() == 1 {
            rescale(&mut self.steps, 0.0);
            return Ok(());
        }
        let (left, right) = columns.split_at(columns.len() / 2);
        self.ask(left, mask, reacted)?;
        self.ask(right, mask, reacted)
    }
}
