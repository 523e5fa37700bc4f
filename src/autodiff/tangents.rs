//! Forward mode: derivatives along several directions, or columns of several colours, in one pass of the model.

use std::ops::Range;
use std::{array, mem};

use super::active::Derivative;
use super::frame::Frame;
use super::lanes::Lanes;
use super::model::Evaluate;
use super::{Differentiable, Failure, Point, Weights, scatter};
use crate::memory::refill;
use crate::structure::{Colouring, SparseMatrix};

/// The lanes to use for `count` directions in `n` variables.
fn width(count: usize, n: usize) -> usize {
    /// Eight lanes take 216 bytes a variable.
    const LARGEST_FOR_EIGHT: usize = 1 << 18;
    match count {
        0 | 1 => 1,
        5.. if n <= LARGEST_FOR_EIGHT => 8,
        _ => 4,
    }
}

/// A change of the arguments, giving `F_t·t + F_y·y + yp_scale·F_yp·yp + F_p[param]`.
/// An empty slice stands for zeros.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Seed<'a> {
    pub t: f64,
    pub y: &'a [f64],
    pub yp: &'a [f64],
    pub yp_scale: f64,
    pub param: Option<usize>,
}

/// Directional derivatives of a model.
#[derive(Default)]
pub(crate) struct Tangents {
    /// A workspace for each width, empty until it is used.
    one: Frame<Lanes<1>>,
    four: Frame<Lanes<4>>,
    eight: Frame<Lanes<8>>,
    products: Vec<[f64; 2]>,
    column: Vec<f64>,
}

impl Tangents {
    /// For each `k` below `count`, in order, hands `out` the derivative along `seed(k)`.
    pub fn apply<'s>(
        &mut self,
        model: &dyn Differentiable,
        at: Point,
        count: usize,
        seed: impl Fn(usize) -> Seed<'s>,
        mut out: impl FnMut(usize, &[f64]),
    ) -> Result<(), Failure> {
        let column = &mut self.column;
        let mut first = 0;
        while first < count {
            let lanes = width(count - first, at.y.len());
            let batch = first..count.min(first + lanes);
            first = batch.end;
            let (seed, out, all) = (&seed, &mut out, batch.clone());
            let done = match lanes {
                8 => pass(&mut self.eight, column, model, at, all, seed, out)?,
                4 => pass(&mut self.four, column, model, at, all, seed, out)?,
                _ => false,
            };
            if !done {
                for k in batch {
                    pass(&mut self.one, column, model, at, k..k + 1, seed, out)?;
                }
            }
        }
        Ok(())
    }

    /// Fills the values of a Jacobian, and tells whether its pattern explained all that was seen.
    pub fn fill(
        &mut self,
        (matrix, colouring): (&mut SparseMatrix, &Colouring),
        model: &dyn Differentiable,
        at: Point,
        weights: Weights,
    ) -> Result<bool, Failure> {
        let sums = &mut self.products;
        let mut explained = match width(
            colouring.len() + usize::from(colouring.is_shared()),
            at.y.len(),
        ) {
            8 => fill(
                (matrix, colouring),
                &mut self.eight,
                sums,
                model,
                at,
                weights,
            )?,
            4 => fill(
                (matrix, colouring),
                &mut self.four,
                sums,
                model,
                at,
                weights,
            )?,
            _ => None,
        };
        if explained.is_none() {
            explained = fill((matrix, colouring), &mut self.one, sums, model, at, weights)?;
        }
        Ok(explained == Some(true))
    }
}

/// One evaluation for up to `N` directions. Gives `false`, and no output, if it was spoilt.
fn pass<'s, const N: usize>(
    frame: &mut Frame<Lanes<N>>,
    column: &mut Vec<f64>,
    model: &(impl Evaluate<Lanes<N>> + ?Sized),
    at: Point,
    batch: Range<usize>,
    seed: &impl Fn(usize) -> Seed<'s>,
    out: &mut impl FnMut(usize, &[f64]),
) -> Result<bool, Failure> {
    let mut along = [Seed::default(); N];
    for (direction, k) in along.iter_mut().zip(batch.clone()) {
        *direction = seed(k);
    }
    let entry = |vector: &[f64], i: usize| vector.get(i).copied().unwrap_or(0.0);
    frame.load(
        at,
        |i| Lanes(array::from_fn(|l| entry(along[l].y, i))),
        |i| {
            Lanes(array::from_fn(|l| {
                along[l].yp_scale * entry(along[l].yp, i)
            }))
        },
        |_| Lanes::ZERO,
    )?;
    for (lane, direction) in along.iter().enumerate() {
        frame.t.derivative.0[lane] = direction.t;
        if let Some(param) = direction.param {
            frame.p[param].derivative.0[lane] = 1.0;
        }
    }
    model.evaluate(frame)?;
    if frame.is_spoilt() {
        return Ok(false);
    }
    for (lane, k) in (0..N).zip(batch) {
        refill(column, frame.r.iter().map(|r| r.derivative.0[lane]))?;
        out(k, column);
    }
    Ok(true)
}

/// Fills the values, `N` colours a pass. Tells whether the pattern explained all that was seen, or
/// gives `None` if a pass was spoilt.
///
/// After the colours comes a direction that moves every column by a different amount. An entry that
/// is missing, and was credited to another column of its colour, makes the matrix mispredict it.
fn fill<const N: usize>(
    (matrix, colouring): (&mut SparseMatrix, &Colouring),
    frame: &mut Frame<Lanes<N>>,
    products: &mut Vec<[f64; 2]>,
    model: &(impl Evaluate<Lanes<N>> + ?Sized),
    at: Point,
    weights: Weights,
) -> Result<Option<bool>, Failure> {
    /// The share of a row that rounding may account for.
    const ROUNDING: f64 = 1e-12;
    let (n, colours) = (at.y.len(), colouring.len());
    let directions = colours + usize::from(colouring.is_shared());
    let check = |j: usize| scatter(j, 0) * (1.0 + at.y[j].abs());
    let mut explained = true;
    // Every sweep goes through the columns in order, since a large frame does not fit any cache.
    for first in (0..directions).step_by(N) {
        let check_lane = (directions > colours && colours < first + N).then(|| colours - first);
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
            for &row in &colouring.ignored_rows {
                products[row] = [0.0, f64::INFINITY];
            }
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
