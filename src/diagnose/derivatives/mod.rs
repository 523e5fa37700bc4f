//! The pattern and the values of ∂F/∂y and ∂F/∂y', found without any hand-written Jacobian.

mod differences;
mod exact;

use super::sampler::Sampler;
use crate::autodiff::{self, Dependencies};
use crate::error::Error;
use crate::finding::JacobianPart;
use crate::memory;
use crate::pattern::Pattern;

/// A number, and how far off it may be.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub value: f64,
    pub error: f64,
}

impl Estimate {
    pub const ZERO: Self = Self {
        value: 0.0,
        error: 0.0,
    };
    pub const UNKNOWN: Self = Self {
        value: 0.0,
        error: f64::INFINITY,
    };

    pub fn is_known(self) -> bool {
        self.value.is_finite() && self.error.is_finite()
    }
}

/// ∂F/∂y or ∂F/∂y'. At a kink, the error of an entry covers the slopes on both sides.
pub(super) struct Partial {
    pub pattern: Pattern,
    pub estimates: Vec<Estimate>,
}

impl Partial {
    pub fn entries(&self) -> impl Iterator<Item = ((usize, usize), Estimate)> {
        self.pattern.entries().zip(self.estimates.iter().copied())
    }
}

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
    let mut steps = memory::with_capacity(sampler.dim())?;
    steps.extend((0..sampler.dim()).map(|j| step(sampler, j)));
    let mut residual = |y: &[f64], yp: &[f64], r: &mut [f64]| Ok(sampler.evaluate(y, yp, r)?);
    autodiff::probe(&mut residual, at, &steps, max_entries)
        .map_err(|failure| sampler.failed(failure))
}

/// ∂F/∂y and ∂F/∂y', each on at least its pattern.
pub(super) fn partials(
    sampler: &mut Sampler<'_>,
    patterns: Dependencies,
) -> Result<[Partial; 2], Error> {
    if sampler.problem.system.provided().model {
        return Ok([
            exact::partial(sampler, JacobianPart::Y, patterns.y)?,
            exact::partial(sampler, JacobianPart::Yp, patterns.yp)?,
        ]);
    }
    let noise = differences::rounding_noise(sampler)?;
    Ok([
        differences::partial(sampler, JacobianPart::Y, patterns.y, &noise)?,
        differences::partial(sampler, JacobianPart::Yp, patterns.yp, &noise)?,
    ])
}
