//! Forward mode: derivatives along several directions in one pass of the model.

use std::array;
use std::ops::Range;

use super::active::Derivative;
use super::frame::Frame;
use super::lanes::Lanes;
use super::model::Evaluate;
use super::{Differentiable, Failure, Point};
use crate::memory::refill;

/// A workspace for each width, empty until it is used.
#[derive(Default)]
pub(super) struct Frames {
    pub one: Frame<Lanes<1>>,
    pub four: Frame<Lanes<4>>,
    pub eight: Frame<Lanes<8>>,
}

/// The lanes to use for `count` directions in `n` variables.
pub(super) fn width(count: usize, n: usize) -> usize {
    /// Eight lanes take 216 bytes a variable.
    const LARGEST_FOR_EIGHT: usize = 1 << 18;
    match count {
        0 | 1 => 1,
        5.. if n <= LARGEST_FOR_EIGHT => 8,
        _ => 4,
    }
}

/// A change of the arguments, giving `F_y·y + yp_scale·F_yp·yp + F_p[param]`.
/// An empty slice stands for zeros.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Direction<'a> {
    pub y: &'a [f64],
    pub yp: &'a [f64],
    pub yp_scale: f64,
    pub param: Option<usize>,
}

/// Directional derivatives of a model.
#[derive(Default)]
pub(crate) struct Tangents {
    frames: Frames,
    column: Vec<f64>,
}

impl Tangents {
    pub fn new() -> Self {
        Self::default()
    }

    /// For each `k` below `count`, in order, hands `out` the derivative along `seed(k)`.
    pub fn apply<'s>(
        &mut self,
        model: &dyn Differentiable,
        at: Point,
        count: usize,
        seed: impl Fn(usize) -> Direction<'s>,
        mut out: impl FnMut(usize, &[f64]),
    ) -> Result<(), Failure> {
        let Self { frames, column } = self;
        let mut first = 0;
        while first < count {
            let lanes = width(count - first, at.y.len());
            let batch = first..count.min(first + lanes);
            first = batch.end;
            let (seed, out, all) = (&seed, &mut out, batch.clone());
            let done = match lanes {
                8 => pass(&mut frames.eight, column, model, at, all, seed, out)?,
                4 => pass(&mut frames.four, column, model, at, all, seed, out)?,
                _ => false,
            };
            if !done {
                for k in batch {
                    pass(&mut frames.one, column, model, at, k..k + 1, seed, out)?;
                }
            }
        }
        Ok(())
    }
}

/// One evaluation for up to `N` directions. Gives `false`, and no output, if it was spoilt.
fn pass<'s, const N: usize>(
    frame: &mut Frame<Lanes<N>>,
    column: &mut Vec<f64>,
    model: &(impl Evaluate<Lanes<N>> + ?Sized),
    at: Point,
    batch: Range<usize>,
    seed: &impl Fn(usize) -> Direction<'s>,
    out: &mut impl FnMut(usize, &[f64]),
) -> Result<bool, Failure> {
    let mut along = [Direction::default(); N];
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
