//! The derivatives of a closure's root function, by differences.

use std::ops::Range;

use crate::autodiff::{Point, Slopes, scatter};
use crate::error::Error;
use crate::memory;
use crate::problem::{Checked, Refusal};

/// The steps to try, as multiples of the usual one. Each is compared with eight times itself.
const STEPS: [f64; 5] = [1.0, 0.015_625, 64.0, 2.44e-4, 4096.0];

/// The memory for the differences, which is kept from root to root.
#[derive(Default)]
pub(crate) struct RootDifferences {
    /// One list of t, y, y' and p; the same displaced; the usual step for each; and the slopes.
    lists: [Vec<f64>; 4],
    g: Vec<f64>,
    blocks: Vec<Range<usize>>,
    /// Slopes that are no longer needed.
    pub spare: Option<Slopes>,
}

/// The function of one list: t, y, y' and p.
struct ListFunction<'f, 'p> {
    problem: &'f mut Checked<'p>,
    index: usize,
    n: usize,
    arguments: &'f [f64],
    moved: &'f mut [f64],
    /// The usual step for each argument.
    steps: &'f mut [f64],
    g: &'f mut [f64],
}

/// Gives nothing if function `index` is not smooth at `at`. `step` is a typical time.
pub(crate) fn root_slopes(
    problem: &mut Checked<'_>,
    work: &mut RootDifferences,
    at: Point<'_>,
    index: usize,
    step: f64,
) -> Result<Option<Slopes>, Error> {
    let (n, options, tolerances) = (at.y.len(), problem.options, problem.tolerances);
    let RootDifferences {
        lists,
        g,
        blocks,
        spare,
    } = work;
    for list in &mut *lists {
        list.clear();
        memory::reserve(list, 1 + 2 * n + at.p.len())?;
    }
    let [arguments, moved, steps, found] = lists;
    arguments.extend([&[at.t], at.y, at.yp, at.p].into_iter().flatten());
    moved.extend_from_slice(arguments);
    found.resize(arguments.len(), 0.0);
    let size = |j: usize| 1e-6 * (at.y[j].abs() + (step * at.yp[j]).abs()) + tolerances.atol(j);
    steps.push(1e-5 * step.abs() + 1e-10 * at.t.abs());
    steps.extend((0..n).map(size));
    steps.extend((0..n).map(|j| size(j) / step.abs()));
    steps.extend((0..at.p.len()).map(|k| 1e-6 * options.param_scale(k)));
    memory::refill_with_zeros(g, options.roots)?;
    let mut function = ListFunction {
        problem,
        index,
        n,
        arguments,
        moved,
        steps,
        g,
    };

    // Most functions read few arguments, so whole blocks are ruled out at once.
    let fits = |slopes: &Slopes| (slopes.y.len(), slopes.p.len()) == (n, at.p.len());
    let mut slopes = (spare.take().filter(fits)).map_or_else(|| Slopes::zero(n, at.p.len()), Ok)?;
    let here = function.value(0..0, |_| 0.0)?;
    let small = (0..at.p.len()).filter(|&k| options.param_may_be_near_zero(k));
    function.lengthen_steps(small.map(|k| 1 + 2 * n + k), here)?;
    let (mut largest_change, mut largest_doubt) = (0.0_f64, 0.0_f64);
    blocks.clear();
    blocks.push(0..found.len());
    while let Some(block) = blocks.pop() {
        let sign = |i: usize| {
            if i > 2 * n {
                at.p[i - 1 - 2 * n].signum()
            } else {
                1.0
            }
        };
        if function.value(block.clone(), |i| 4096.0 * scatter(i, 0) * sign(i))? == here {
            continue;
        }
        let (first, middle) = (block.start, block.start + block.len() / 2);
        if block.len() > 1 {
            blocks.extend([first..middle, middle..block.end]);
            continue;
        }
        let (slope, doubt) = function.slope(first)?;
        found[first] = slope;
        largest_change = largest_change.max(slope.abs() * function.steps[first]);
        largest_doubt = largest_doubt.max(doubt * function.steps[first]);
    }
    slopes.t = found[0];
    (slopes.entries_mut().zip(&found[1..])).for_each(|(slope, found)| *slope = *found);
    Ok((largest_doubt <= 1e-3 * largest_change).then_some(slopes))
}

impl ListFunction<'_, '_> {
    /// With each argument in `block` moved by a multiple of its step. It is NaN outside the domain.
    fn value(
        &mut self,
        block: Range<usize>,
        multiple: impl Fn(usize) -> f64,
    ) -> Result<f64, Error> {
        for i in block.clone() {
            self.moved[i] += multiple(i) * self.steps[i];
        }
        let (y, rest) = self.moved[1..].split_at(self.n);
        let (t, (yp, p)) = (self.moved[0], rest.split_at(self.n));
        let outcome = self.problem.roots_at(Point { t, y, yp, p }, self.g);
        self.moved[block.clone()].copy_from_slice(&self.arguments[block]);
        Ok(Refusal::if_fatal(outcome)?.map_or(f64::NAN, |()| self.g[self.index]))
    }

    /// Lengthens the steps of small parameters until they move the function about as the state's do.
    fn lengthen_steps(
        &mut self,
        small: impl Iterator<Item = usize>,
        here: f64,
    ) -> Result<(), Error> {
        let mut small = small.peekable();
        if small.peek().is_none() {
            return Ok(());
        }
        let by_state = (self.value(0..1 + 2 * self.n, |i| scatter(i, 0))? - here).abs();
        for i in small {
            let (own, sign) = (self.steps[i], self.arguments[i].signum());
            let mut change = 0.0;
            while self.steps[i] < 1e-6 {
                change = (self.value(i..i + 1, |_| sign)? - here).abs();
                if change.is_nan() || change > 1e-2 * by_state {
                    break;
                }
                self.steps[i] *= 100.0;
            }
            if change == 0.0 || change.is_nan() {
                self.steps[i] = own;
            }
        }
        Ok(())
    }

    fn quotient(&mut self, i: usize, multiple: f64) -> Result<f64, Error> {
        let (x, step) = (self.arguments[i], multiple * self.steps[i]);
        // A parameter keeps its sign, since a function often ends or bends at zero.
        if i > 2 * self.n && x.is_normal() && x.abs() <= step {
            let mut at = |steps: f64| self.value(i..i + 1, |_| steps * multiple.copysign(x));
            let (here, near, far) = (at(0.0)?, at(1.0)?, at(2.0)?);
            return Ok((4.0 * (near - here) - (far - here)) / (2.0 * step.copysign(x)));
        }
        let change = self.value(i..i + 1, |_| multiple)? - self.value(i..i + 1, |_| -multiple)?;
        Ok(change / ((x + step) - (x - step)))
    }

    /// The slope to one argument, and its doubt.
    fn slope(&mut self, i: usize) -> Result<(f64, f64), Error> {
        let (mut best, mut flat) = ((0.0, f64::INFINITY), false);
        for multiple in STEPS {
            let (slope, coarse) = (
                self.quotient(i, multiple)?,
                self.quotient(i, 8.0 * multiple)?,
            );
            let doubt = (slope - coarse).abs();
            // Rounding may have hidden it.
            flat |= slope == 0.0;
            if slope != 0.0 && doubt < best.1 {
                best = (slope, doubt);
            }
            if best.1 <= 1e-7 * best.0.abs() {
                break;
            }
        }
        Ok(if flat && best.0 == 0.0 {
            (0.0, 0.0)
        } else {
            best
        })
    }
}
