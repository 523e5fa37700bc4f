//! The derivatives of a model.

use super::estimate::{Estimate, PartialMatrix};
use crate::autodiff::{Point, Weights, scatter};
use crate::derivatives::SparseJacobian;
use crate::diagnose::sampler::Sampler;
use crate::error::Error;
use crate::finding::JacobianPart;
use crate::memory;
use crate::structure::Pattern;

/// How far to either side to look for a kink, relative to each variable's scale.
const NUDGE: f64 = 1e-12;

/// The error of each entry is its change over a minute distance, which shows kinks and rounding.
pub(super) fn partial(
    sampler: &mut Sampler<'_>,
    part: JacobianPart,
    pattern: Pattern,
) -> Result<PartialMatrix, Error> {
    let (at, n) = (sampler.at, sampler.dim());
    let (ones, zeros) = (memory::filled(1.0, n)?, memory::filled(0.0, n)?);
    let (y, yp) = match part {
        JacobianPart::Y => (&ones, &zeros),
        JacobianPart::Yp => (&zeros, &ones),
    };
    let weights = Weights::PerColumn { y, yp };
    let mut jacobian = SparseJacobian::new(pattern, sampler.budget.entries)
        .map_err(|failure| sampler.failed(failure))?;
    let evaluate = |sampler: &mut Sampler<'_>, jacobian: &mut SparseJacobian, at: Point<'_>| {
        sampler.spend(jacobian.colouring.len())?;
        let problem = &sampler.problem;
        let model = problem.system.model().expect("the caller saw a model");
        (jacobian.exact(model, at, weights).map(drop))
            .map_err(|failure| problem.refusal(failure, at.t, n))
    };

    evaluate(sampler, &mut jacobian, at).map_err(|refusal| sampler.halt(refusal))?;
    let pattern = Pattern::from_entries(n, jacobian.matrix.pattern.entries())?;
    let estimate = |&value: &f64| match value.is_finite() {
        true => Estimate { value, error: 0.0 },
        false => Estimate::UNKNOWN,
    };
    let mut estimates = memory::collected(jacobian.matrix.values.iter().map(estimate))?;

    let (mut y, mut yp) = (memory::copied(at.y)?, memory::copied(at.yp)?);
    for nudge in [NUDGE, -NUDGE] {
        for j in 0..n {
            y[j] = at.y[j] + nudge * scatter(j, 0) * sampler.scale(j, at.y[j]);
            yp[j] = at.yp[j] + nudge * scatter(j, 1) * sampler.scale(j, at.yp[j]);
        }
        let (y, yp) = (&y[..], &yp[..]);
        if let Err(refusal) = evaluate(sampler, &mut jacobian, Point { y, yp, ..at }) {
            sampler.excuse(refusal)?;
            continue;
        }
        for ((row, column), beside) in jacobian.matrix.entries() {
            if let Some(position) = pattern.position(row, column) {
                let Estimate { value, error } = &mut estimates[position];
                // `max` drops the NaN of a point outside the domain.
                *error = error.max(2.0 * (beside - *value).abs());
            }
        }
    }
    Ok(PartialMatrix { pattern, estimates })
}
