//! Derivatives of the residual along directions: exact for a model, or by central differences.

use crate::autodiff::{Point, Seed, Tangents};
use crate::memory::{refill, refill_with_zeros};
use crate::problem::{Callee, Checked, Refusal, Tolerances};

#[derive(Default)]
pub(crate) struct Directional {
    tangents: Tangents,
    /// For differences: a displaced y, y' and p, and the residuals on either side.
    work: [Vec<f64>; 5],
    /// The most by which the last evaluation shortened a difference's step, as a factor.
    pub shortening: f64,
}

/// A central difference with this step has an error of about rtol.
fn relative_step(tolerances: &Tolerances) -> f64 {
    tolerances.rtol.clamp(1e-10, 1e-6).sqrt()
}

impl Directional {
    /// The relative rounding error of a difference whose step was not shortened.
    pub fn noise(tolerances: &Tolerances) -> f64 {
        30.0 * f64::EPSILON / relative_step(tolerances)
    }

    /// Hands `output` the derivative along `seed(k)`, of which `scales[k]` is a typical multiple.
    /// One that is not finite asks for a retry, in the name of `callee`.
    #[inline]
    pub fn evaluate<'s>(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        callee: Callee,
        scales: &[f64],
        seed: impl Fn(usize) -> Seed<'s>,
        mut output: impl FnMut(usize, &[f64]),
    ) -> Result<(), Refusal> {
        let mut finite = Ok(());
        let mut output = |k: usize, derivative: &[f64]| {
            if finite.is_ok() {
                finite = Checked::require_finite(callee, at.t, derivative);
            }
            output(k, derivative);
        };
        if let Some(model) = problem.system.model() {
            problem.options.interrupt.check()?;
            (self.tangents.apply(model, at, scales.len(), seed, output))
                .map_err(|failure| problem.refusal(failure, at.t, at.y.len()))?;
        } else {
            self.shortening = 1.0;
            for (k, &scale) in scales.iter().enumerate() {
                output(k, self.central_difference(problem, at, seed(k), scale)?);
            }
        }
        finite
    }

    fn central_difference(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        along: Seed<'_>,
        scale: f64,
    ) -> Result<&[f64], Refusal> {
        let (n, tolerances) = (at.y.len(), problem.tolerances);
        // The step shrinks if the variables would otherwise move by more than the parameter does,
        // measured in their own tolerances.
        let relative = relative_step(tolerances);
        let weighted = |j: usize| (along.y[j] / tolerances.allowed(j, at.y[j])).powi(2);
        let norm = ((0..n).map(weighted).sum::<f64>() / n as f64).sqrt();
        let step = (relative * scale).min((1.0 / (relative * norm)).max(1e-4 * relative * scale));
        self.shortening = self.shortening.max(relative * scale / step);

        let [y, yp, p, ahead, behind] = &mut self.work;
        for (step, residual) in [(step, &mut *ahead), (-step, &mut *behind)] {
            let rate_step = step * along.yp_scale;
            refill(y, at.y.iter().zip(along.y).map(|(y, s)| y + step * s))?;
            refill(
                yp,
                at.yp.iter().zip(along.yp).map(|(y, s)| y + rate_step * s),
            )?;
            refill(p, at.p.iter().copied())?;
            if let Some(k) = along.param {
                p[k] += step;
            }
            refill_with_zeros(residual, n)?;
            problem.residual_for(p, at.t + step * along.t, y, yp, residual)?;
        }
        for (ahead, behind) in ahead.iter_mut().zip(&*behind) {
            *ahead = (*ahead - behind) / (2.0 * step);
        }
        Ok(ahead)
    }
}
