//! Central differences of the residual along one direction, and a step that suits its curvature.

use crate::autodiff::{Point, Seed, scatter};
use crate::memory::{OutOfMemory, refill, refill_with_zeros};
use crate::problem::{Checked, Refusal};

/// How often a step may be quartered in one search.
const RUNGS: i32 = 12;

#[derive(Default)]
pub(super) struct Central {
    /// A displaced y, y' and p, and the residuals ahead, behind and in between.
    work: [Vec<f64>; 6],
    rows: Vec<RowSearch>,
}

/// What the search for a step knows of one equation.
#[derive(Clone, Copy)]
struct RowSearch {
    /// The size of its terms, which cancel along a solution.
    size: f64,
    quotient: f64,
    /// By how much that changed at the last two cuts of the step, the latest first.
    changes: [f64; 2],
}

impl Central {
    /// Prepares for differences at this point.
    pub fn load(&mut self, at: Point<'_>) -> Result<(), OutOfMemory> {
        refill(&mut self.work[2], at.p.iter().copied())
    }

    pub fn difference(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        along: Seed<'_>,
        step: f64,
    ) -> Result<&[f64], Refusal> {
        self.weighted_difference(problem, at, along, step, |_, _| 1.0)
    }

    /// `weight` scales each entry of the direction, given its index and 0 for y or 1 for y'.
    fn weighted_difference(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        along: Seed<'_>,
        step: f64,
        weight: impl Fn(usize, u32) -> f64,
    ) -> Result<&[f64], Refusal> {
        let ([y, yp, p, ahead, behind, between], n) = (&mut self.work, at.y.len());
        let mut evaluate = |step: f64, residual: &mut Vec<f64>| {
            let rate_step = step * along.yp_scale;
            refill(
                y,
                (0..n).map(|j| at.y[j] + step * weight(j, 0) * along.y[j]),
            )?;
            refill(
                yp,
                (0..n).map(|j| at.yp[j] + rate_step * weight(j, 1) * along.yp[j]),
            )?;
            refill_with_zeros(residual, n)?;
            along.param.inspect(|&k| p[k] += step);
            let outcome = problem.residual_for(p, at.t + step * along.t, y, yp, residual);
            along.param.inspect(|&k| p[k] = at.p[k]);
            outcome
        };
        // A parameter keeps its sign, since a model often ends or bends at zero.
        let param = along.param.map(|k| at.p[k]);
        if let Some(param) = param.filter(|param| param.is_normal() && param.abs() <= step) {
            let step = step.copysign(param);
            evaluate(0.0, behind)?;
            evaluate(step, between)?;
            evaluate(2.0 * step, ahead)?;
            for ((ahead, between), behind) in ahead.iter_mut().zip(&*between).zip(&*behind) {
                *ahead = (4.0 * (between - behind) - (*ahead - behind)) / (2.0 * step);
            }
            return Ok(ahead);
        }
        evaluate(step, ahead)?;
        evaluate(-step, behind)?;
        for (ahead, behind) in ahead.iter_mut().zip(&*behind) {
            *ahead = (*ahead - behind) / (2.0 * step);
        }
        Ok(ahead)
    }

    /// The longest step, up to `step`, at which curvature leaves the relative `accuracy`. Gives
    /// nothing if quotients disagree for another reason, such as rounding.
    pub fn fitting_step(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        along: Seed<'_>,
        mut step: f64,
        accuracy: f64,
    ) -> Result<Option<f64>, Refusal> {
        let mut rows = std::mem::take(&mut self.rows);
        let unevenly = |j, stream| 2.0 * scatter(j, stream) - 1.5;
        let row = |size: &f64| RowSearch {
            size: size.abs(),
            quotient: f64::NAN,
            changes: [f64::NAN; 2],
        };
        let sizes = self.weighted_difference(problem, at, along, step, unevenly)?;
        refill(&mut rows, sizes.iter().map(row))?;
        // An exponential can swamp the size, and with it every error. It falls faster than a power.
        for _ in 0..RUNGS {
            let sizes = self.weighted_difference(problem, at, along, 0.25 * step, unevenly)?;
            let collapses =
                |(row, size): (&RowSearch, &f64)| *size != 0.0 && row.size > 1e3 * size.abs();
            if !rows.iter().zip(sizes).any(collapses) {
                break;
            }
            refill(&mut rows, sizes.iter().map(row))?;
            step *= 0.25;
        }
        let mut fitting = None;
        for rung in 0..RUNGS {
            let trial = step * 0.25_f64.powi(rung);
            let (mut all_agree, mut earlier_disagree) = (true, false);
            for (row, &quotient) in rows
                .iter_mut()
                .zip(self.difference(problem, at, along, trial)?)
            {
                let ([last, oldest], change) = (row.changes, (quotient - row.quotient).abs());
                row.size = row.size.max(if rung < 2 { quotient.abs() } else { 0.0 });
                let allowed = accuracy * row.size;
                // Only the error that curvature causes falls with the square of the step.
                let falls = |from: f64, to: f64| (12.0..20.0).contains(&(from / to));
                if oldest > allowed && falls(oldest, last) && falls(last, change) {
                    let cuts = (oldest / allowed).log(16.0).ceil().min(3.0);
                    let step = trial * 4.0_f64.powf(3.0 - cuts);
                    fitting = Some(fitting.map_or(step, |longer: f64| longer.min(step)));
                }
                all_agree &= change <= allowed;
                earlier_disagree |= oldest > allowed || last > allowed;
                (row.quotient, row.changes) = (quotient, [change, last]);
            }
            if all_agree && rung == 1 {
                fitting = Some(step);
            }
            if all_agree && (fitting.is_some() || !earlier_disagree) {
                break;
            }
        }
        self.rows = rows;
        Ok(fitting)
    }
}
