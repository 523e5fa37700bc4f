//! A Jacobian on a pattern that is checked at every evaluation, and grows when it falls short.

use std::mem;

use super::active::Derivative;
use super::differences::{Differences, Quotients};
use super::forward::{Frames, width};
use super::frame::Frame;
use super::lanes::Lanes;
use super::matrix::{Matrix, Weights};
use super::model::Evaluate;
use super::{Differentiable, Failure, Point, Residual, check_size, scatter, trace};
use crate::pattern::Pattern;

/// How an evaluation ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Update {
    Done,
    /// The values are valid, on a larger pattern than the last valid ones.
    Grew,
    /// The residual refused a perturbed point. The values are not valid.
    OutsideDomain,
}

/// A sparse Jacobian, by automatic derivatives or by differences, at one evaluation per colour.
pub(crate) struct SparseJacobian {
    matrix: Matrix,
    max_entries: usize,
    first_len: usize,
    /// The number of entries when the values were last valid.
    reported_len: usize,
    frames: Frames,
    products: Vec<[f64; 2]>,
    differences: Differences,
}

impl SparseJacobian {
    /// A zero matrix on this pattern and the diagonal.
    pub fn new(pattern: Pattern, max_entries: usize) -> Result<Self, Failure> {
        let diagonal = (0..pattern.dim()).map(|j| (j, j));
        let pattern = extended(&pattern, diagonal, max_entries)?.unwrap_or(pattern);
        Ok(Self {
            max_entries,
            first_len: pattern.len(),
            reported_len: pattern.len(),
            matrix: Matrix::new(pattern)?,
            frames: Frames::default(),
            products: Vec::new(),
            differences: Differences::default(),
        })
    }

    pub fn pattern(&self) -> &Pattern {
        &self.matrix.pattern
    }

    pub fn values(&self) -> &[f64] {
        &self.matrix.values
    }

    /// The number of groups of columns.
    pub fn colours(&self) -> usize {
        self.matrix.colouring.len()
    }

    /// Whether entries have been added since `new`.
    pub fn has_grown(&self) -> bool {
        self.pattern().len() > self.first_len
    }

    /// Evaluates by automatic derivatives.
    pub fn exact(
        &mut self,
        model: &dyn Differentiable,
        at: Point,
        weights: Weights,
    ) -> Result<Update, Failure> {
        if !self.fill_exactly(model, at, weights)? {
            // A trace here has every entry that matters here. If it adds none, rounding misled us.
            let found = trace(model, at, self.max_entries)?;
            if self.grow(found.y.entries().chain(found.yp.entries()))? {
                self.fill_exactly(model, at, weights)?;
            }
        }
        Ok(self.report())
    }

    /// Evaluates by one-sided differences from `r0`, the residual at `at`. Column `j` moves by its
    /// weights times `increments[j]`, which must not be zero.
    pub fn differences(
        &mut self,
        residual: &mut Residual,
        at: Point,
        r0: &[f64],
        increments: &[f64],
        weights: Weights,
    ) -> Result<Update, Failure> {
        let mut quotients = Quotients {
            residual,
            at,
            r0,
            increments,
            weights,
        };
        loop {
            match self.differences.fill(&mut self.matrix, &mut quotients)? {
                None => return Ok(Update::OutsideDomain),
                Some(true) => return Ok(self.report()),
                Some(false) => {}
            }
            // Some dependencies show only at the point itself, and some only beside it.
            let mut grew = false;
            for displace in [false, true] {
                if !grew {
                    let found = quotients.search(&self.matrix, displace, self.max_entries)?;
                    grew = self.grow(found.entries())?;
                }
            }
            if !grew {
                return Ok(self.report());
            }
        }
    }

    fn report(&mut self) -> Update {
        let len = self.pattern().len();
        if mem::replace(&mut self.reported_len, len) < len {
            Update::Grew
        } else {
            Update::Done
        }
    }

    /// Adds entries, and tells whether any was new.
    fn grow(
        &mut self,
        entries: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Result<bool, Failure> {
        let Some(pattern) = extended(self.pattern(), entries, self.max_entries)? else {
            return Ok(false);
        };
        self.matrix = Matrix::new(pattern)?;
        Ok(true)
    }

    /// Fills the values, and tells whether the pattern explained all that was seen.
    fn fill_exactly(
        &mut self,
        model: &dyn Differentiable,
        at: Point,
        weights: Weights,
    ) -> Result<bool, Failure> {
        let Self {
            matrix,
            frames,
            products,
            ..
        } = self;
        let directions = matrix.colouring.len() + usize::from(matrix.shares_colours());
        let explained = match width(directions, at.y.len()) {
            8 => fill(matrix, &mut frames.eight, products, model, at, weights)?,
            4 => fill(matrix, &mut frames.four, products, model, at, weights)?,
            _ => None,
        };
        match explained {
            Some(explained) => Ok(explained),
            None => Ok(fill(matrix, &mut frames.one, products, model, at, weights)? == Some(true)),
        }
    }
}

/// `pattern` with these entries added, or `None` if it has them all.
fn extended(
    pattern: &Pattern,
    entries: impl Iterator<Item = (usize, usize)> + Clone,
    max_entries: usize,
) -> Result<Option<Pattern>, Failure> {
    check_size(pattern.len(), max_entries)?;
    let missing = entries.filter(|&(i, j)| pattern.position(i, j).is_none());
    if missing.clone().next().is_none() {
        return Ok(None);
    }
    let missing = Pattern::from_entries(pattern.dim(), missing)?;
    check_size(pattern.len() + missing.len(), max_entries)?;
    Ok(Some(pattern.union(&missing)?))
}

/// Fills the values, `N` colours a pass. Tells whether the pattern explained all that was seen, or
/// gives `None` if a pass was spoilt.
///
/// After the colours comes a direction that moves every column by a different amount. An entry that
/// is missing, and was credited to another column of its colour, makes the matrix mispredict it.
fn fill<const N: usize>(
    matrix: &mut Matrix,
    frame: &mut Frame<Lanes<N>>,
    products: &mut Vec<[f64; 2]>,
    model: &(impl Evaluate<Lanes<N>> + ?Sized),
    at: Point,
    weights: Weights,
) -> Result<Option<bool>, Failure> {
    /// The share of a row that rounding may account for.
    const ROUNDING: f64 = 1e-12;
    let (n, colours) = (at.y.len(), matrix.colouring.len());
    let directions = colours + usize::from(matrix.shares_colours());
    let check = |j: usize| scatter(j, 0) * (1.0 + at.y[j].abs());
    let mut explained = true;
    // Every sweep goes through the columns in order, since a large frame does not fit any cache.
    for first in (0..directions).step_by(N) {
        let check_lane = (directions > colours && colours < first + N).then(|| colours - first);
        let colouring = &matrix.colouring;
        let lane_of = |j: usize| colouring.colour(j).wrapping_sub(first);
        let seed = |j: usize, weight: f64| {
            let mut lanes = Lanes::ZERO;
            if let Some(own) = lanes.0.get_mut(lane_of(j)) {
                *own = weight;
            }
            if let Some(lane) = check_lane {
                lanes.0[lane] = weight * check(j);
            }
            lanes
        };
        let of_y = |j| seed(j, weights.times(j, 1.0)[0]);
        let of_yp = |j| seed(j, weights.times(j, 1.0)[1]);
        frame.load(at, of_y, of_yp, |_| Lanes::ZERO)?;
        model.evaluate(frame)?;
        if frame.is_spoilt() {
            return Ok(None);
        }
        for j in (0..n).filter(|&j| lane_of(j) < N) {
            let (lane, values) = (lane_of(j), &mut matrix.values[matrix.pattern.span(j)]);
            for (&row, value) in matrix.pattern.column(j).iter().zip(values) {
                *value = mem::take(&mut frame.r[row as usize].derivative.0[lane]);
            }
        }
        if let Some(lane) = check_lane {
            matrix.multiply(check, products)?;
            for (r, &[predicted, size]) in frame.r.iter().zip(&*products) {
                let lanes = r.derivative.0.iter().enumerate();
                explained &= lanes.fold(true, |fits, (index, &seen)| match index == lane {
                    true => fits & ((seen - predicted).abs() <= ROUNDING * size),
                    false => fits & (seen == 0.0),
                });
            }
        } else {
            explained &= frame.r.iter().all(|r| r.derivative.is_zero());
        }
    }
    Ok(Some(explained))
}
