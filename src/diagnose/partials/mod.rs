//! The pattern and the values of ∂F/∂y and ∂F/∂y', found without any hand-written Jacobian.

mod estimate;
mod exact;
mod ladder;

pub(super) use estimate::{Estimate, PartialMatrix};

use super::sampler::Sampler;
use crate::error::Error;
use crate::finding::JacobianPart;
use crate::memory;
use crate::structure::Dependencies;
use crate::{autodiff, derivatives};

/// Which equations use which variables: traced for a model, and a lower bound for a closure.
pub(super) fn dependencies(sampler: &mut Sampler<'_>) -> Result<Dependencies, Error> {
    let (at, max_entries) = (sampler.at, sampler.budget.entries);
    sampler.spend(1)?;
    if let Some(model) = sampler.problem.system.model() {
        return autodiff::trace(model, at, max_entries).map_err(|failure| sampler.failed(failure));
    }
    // Rounding hides entries from small steps, and saturation hides them from large ones.
    let near = probe(sampler, |sampler, j| 1e-4 * sampler.scale(j, at.y[j]))?;
    let far = probe(sampler, |_, j| 1e-2 * at.y[j].abs().max(1.0))?;
    Ok(Dependencies {
        y: near.y.union(&far.y)?,
        yp: near.yp.union(&far.yp)?,
    })
}

fn probe(
    sampler: &mut Sampler<'_>,
    step: impl Fn(&Sampler<'_>, usize) -> f64,
) -> Result<Dependencies, Error> {
    let (at, max_entries) = (sampler.at, sampler.budget.entries);
    let steps = memory::collected((0..sampler.dim()).map(|j| step(sampler, j)))?;
    let mut residual = |y: &[f64], yp: &[f64], r: &mut [f64]| Ok(sampler.evaluate(y, yp, r)?);
    derivatives::probe(&mut residual, at, &steps, max_entries)
        .map_err(|failure| sampler.failed(failure))
}

/// ∂F/∂y and ∂F/∂y', each on at least its pattern.
pub(super) fn partials(
    sampler: &mut Sampler<'_>,
    patterns: Dependencies,
) -> Result<[PartialMatrix; 2], Error> {
    if sampler.problem.system.provided().model {
        return Ok([
            exact::partial(sampler, JacobianPart::Y, patterns.y)?,
            exact::partial(sampler, JacobianPart::Yp, patterns.yp)?,
        ]);
    }
    let noise = ladder::rounding_noise(sampler)?;
    Ok([
        ladder::partial(sampler, JacobianPart::Y, patterns.y, &noise)?,
        ladder::partial(sampler, JacobianPart::Yp, patterns.yp, &noise)?,
    ])
}
