//! Difference quotients that know how good they are.
//!
//! No one step suits every entry, so there is a ladder of them. Each rung takes two quotients on
//! either side. Curvature, a kink and rounding all make those four differ, so their spread bounds
//! the error. Columns that share no row move together.

use super::estimate::{Estimate, PartialMatrix};
use crate::diagnose::sampler::{Sampler, inwards};
use crate::error::Error;
use crate::finding::JacobianPart;
use crate::memory;
use crate::structure::Colouring;
use crate::structure::Pattern;

const RUNGS: usize = 4;
/// The multiples of a rung's step: a near pair, then a far pair. They have no simple ratios, which
/// could make rounding errors agree.
const MULTIPLES: [f64; 4] = [1.0, -1.173, 2.618, -3.071];
/// The error is taken to be this many times the spread.
const SAFETY: f64 = 8.0;
/// An entry with this relative error needs no further rung.
const ENOUGH: f64 = 1e-5;

/// The rounding error of each residual, judged from the size of its terms.
pub(super) fn rounding_noise(sampler: &mut Sampler<'_>) -> Result<Vec<f64>, Error> {
    const SHARE: f64 = 1e-7;
    let at = sampler.at;
    let response = sampler.response(|j| [at.y[j], at.yp[j]].map(|value| SHARE * value.abs()))?;
    let mut noise = memory::copied(&sampler.residual)?;
    for (row, noise) in noise.iter_mut().enumerate() {
        let terms = response.as_ref().map_or(0.0, |moved| moved[row] / SHARE);
        *noise = 32.0 * f64::EPSILON * (noise.abs() + terms);
    }
    Ok(noise)
}

pub(super) fn partial(
    sampler: &mut Sampler<'_>,
    part: JacobianPart,
    pattern: Pattern,
    noise: &[f64],
) -> Result<PartialMatrix, Error> {
    let (at, n, base) = (sampler.at, sampler.dim(), sampler.values(part));
    let colouring = Colouring::new(&pattern, n)?;
    let mut estimates = memory::filled(Estimate::UNKNOWN, pattern.len())?;
    let mut moved = memory::copied(base)?;
    let mut residuals = memory::filled(0.0, MULTIPLES.len() * n)?;
    for colour in 0..colouring.len() {
        let columns = || (colouring.columns(colour)).filter(|&j| !pattern.column(j).is_empty());
        for rung in 0..RUNGS {
            if columns().all(|j| estimates[pattern.span(j)].iter().all(is_settled)) {
                break;
            }
            let mut inside = [false; MULTIPLES.len()];
            for (k, r) in residuals.chunks_exact_mut(n).enumerate() {
                columns().for_each(|j| moved[j] = base[j] + steps(sampler, part, j, rung)[k]);
                inside[k] = match part {
                    JacobianPart::Y => sampler.evaluate(&moved, at.yp, r)?,
                    JacobianPart::Yp => sampler.evaluate(at.y, &moved, r)?,
                };
            }
            for j in columns() {
                moved[j] = base[j];
                let steps = steps(sampler, part, j, rung);
                for (&row, best) in pattern
                    .column(j)
                    .iter()
                    .zip(&mut estimates[pattern.span(j)])
                {
                    let row = row as usize;
                    let change = |k: usize| residuals[k * n + row] - sampler.residual[row];
                    let slopes = std::array::from_fn(|k| inside[k].then(|| change(k) / steps[k]));
                    // The smallest step can be lost in a sum that we cannot see, as in exp(y) - 1.
                    let lost = rung == 0 && slopes.iter().flatten().all(|&slope| slope == 0.0);
                    if !lost && !is_settled(best) {
                        improve(best, estimate(steps, slopes, noise[row]));
                    }
                }
            }
        }
    }
    Ok(PartialMatrix { pattern, estimates })
}

fn is_settled(estimate: &Estimate) -> bool {
    estimate.error < ENOUGH * estimate.value.abs()
}

/// The four steps of column `j`, each exactly representable as a change of its value.
fn steps(sampler: &Sampler<'_>, part: JacobianPart, j: usize, rung: usize) -> [f64; 4] {
    let value = sampler.values(part)[j];
    let scale = sampler.scale(j, value);
    let own = if value.abs() > 1e-250 {
        value.abs()
    } else {
        scale
    };
    // Residuals are mostly linear in the rates, so those can move further.
    let share = if part == JacobianPart::Y { 1e-2 } else { 1.0 };
    let (small, large) = (1e-5 * scale, share * value.abs().max(1.0));
    let size = [1e-7 * own, small, small.sqrt() * large.sqrt(), large][rung];
    MULTIPLES.map(|multiple| (value + multiple * inwards(value, size)) - value)
}

/// What one rung says. A slope is missing where the step left the domain.
fn estimate(steps: [f64; 4], slopes: [Option<f64>; 4], noise: f64) -> Estimate {
    let mut known =
        (steps.into_iter().zip(slopes)).filter_map(|(step, slope)| Some((step, slope?)));
    let (low, high) = (known.clone()).fold((f64::MAX, f64::MIN), |(low, high), (_, slope)| {
        (low.min(slope), high.max(slope))
    });
    let (Some((h1, slope1)), Some((h2, slope2))) = (known.next(), known.next()) else {
        return Estimate::UNKNOWN;
    };
    let noise = noise / h1.abs();
    // Slopes that grow as the step shrinks belong to a jump, a root or a finer scale than this.
    let steepens = |near: usize| match (slopes[near], slopes[near + 2]) {
        (Some(near), Some(far)) => near.abs() > 1.05 * far.abs() + 2.0 * noise,
        _ => false,
    };
    if steepens(0) || steepens(1) {
        return Estimate::UNKNOWN;
    }
    let value = slope1 + (slope1 - slope2) * (h1 / (h2 - h1));
    // At the edge of its domain, a power such as y^1.1 nears its slope of 0 only slowly.
    let one_sided = (h1 > 0.0) == (h2 > 0.0);
    let safety = if one_sided { 4.0 * SAFETY } else { SAFETY };
    let error = safety * (high - low) + noise;
    Estimate { value, error }
}

/// Takes in the estimate from a larger step.
fn improve(best: &mut Estimate, new: Estimate) {
    if !new.is_known() {
        return;
    }
    let distance = (new.value - best.value).abs();
    if distance > best.error + new.error {
        // One of the two is deceived, and we cannot tell which.
        best.error = distance + new.error;
    } else if new.error < best.error {
        *best = new;
    }
}
