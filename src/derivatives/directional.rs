//! Derivatives of the residual along directions: exact for a model, or by central differences.

use super::central::Central;
use crate::autodiff::{Point, Rows, Seed, Tangents};
use crate::memory::refill;
use crate::problem::{Callee, Checked, Refusal, Tolerances};

#[derive(Default)]
pub(crate) struct Directional {
    tangents: Tangents,
    rows: Rows,
    central: Central,
    /// The share of its usual step that the curvature allows each direction.
    cuts: Vec<f64>,
    review: Review,
    /// The most by which the last evaluation shortened a difference's step, as a factor.
    pub shortening: f64,
}

/// When the steps of the differences are next checked against the curvature.
#[derive(Default)]
struct Review {
    /// The steps of the run that may still pass.
    wait: u32,
    /// How many reviews in a row have seen nothing but rounding.
    fruitless: u32,
    /// The time of the first review, and that of the last.
    times: Option<[f64; 2]>,
}

impl Review {
    /// Curvature often grows with time, and steps that double can cover a lot of that.
    fn is_due(&self, t: f64) -> bool {
        let has_doubled = |[first, last]: [f64; 2]| (t - first).abs() > 2.0 * (last - first).abs();
        self.wait == 0 || self.times.is_none_or(has_doubled)
    }

    fn note(&mut self, t: f64, fruitless: bool) {
        self.fruitless = if fruitless {
            (self.fruitless + 1).min(3)
        } else {
            0
        };
        self.wait = 10 << self.fruitless;
        self.times = Some([self.times.map_or(t, |[first, _]| first), t]);
    }
}

/// A central difference with this step has an error of about rtol.
fn relative_step(tolerances: &Tolerances) -> f64 {
    tolerances.rtol.clamp(1e-10, 1e-6).sqrt()
}

impl Directional {
    /// Forgets the last run.
    pub fn reset(&mut self) {
        self.cuts.clear();
        (self.review, self.shortening) = Default::default();
    }

    /// Takes note of a step of the run.
    pub fn note_step(&mut self) {
        self.review.wait = self.review.wait.saturating_sub(1);
    }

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
        let (count, n) = (scales.len(), at.y.len());
        if let Some(model) = problem.system.model() {
            problem.options.interrupt.check()?;
            // Forward mode can also follow arithmetic on other threads.
            if !Rows::pays(count, n)
                || self
                    .rows
                    .apply(model, at, count, &seed, &mut output)
                    .is_err()
            {
                (self.tangents.apply(model, at, count, seed, output))
                    .map_err(|failure| problem.refusal(failure, at.t, n))?;
            }
            return finite;
        }

        if self.cuts.len() != count {
            refill(&mut self.cuts, scales.iter().map(|_| 1.0))?;
        }
        self.central.load(at)?;
        self.shortening = 1.0;
        let reviews = problem.options.safeguards() && self.review.is_due(at.t);
        let (tolerances, mut fruitless) = (problem.tolerances, false);
        let relative = relative_step(tolerances);
        let most_retreats = if problem.options.safeguards() { 4 } else { 0 };
        for (k, (&scale, cut)) in scales.iter().zip(&mut self.cuts).enumerate() {
            // The step shrinks if the variables would otherwise move by more than the parameter does,
            // measured in their own tolerances.
            let (along, usual) = (seed(k), relative * scale);
            let weighted = |j: usize| (along.y[j] / tolerances.allowed(j, at.y[j])).powi(2);
            let norm = ((0..n).map(weighted).sum::<f64>() / n as f64).sqrt();
            let mut step = (usual * *cut).min((1.0 / (relative * norm)).max(1e-4 * usual));
            // A step that leaves the residual's domain is too long, whatever the curvature.
            for retreats in 0.. {
                let mut attempt = || {
                    if (reviews || retreats > 0) && *cut > 1e-7 {
                        let accuracy = 2.0 * relative * relative;
                        match (self.central).fitting_step(problem, at, along, step, accuracy)? {
                            Some(fitting) if fitting < step => {
                                (step, *cut) = (fitting, fitting / usual)
                            }
                            Some(_) => {}
                            None => fruitless = true,
                        }
                    }
                    output(k, self.central.difference(problem, at, along, step)?);
                    Ok(())
                };
                match attempt() {
                    Err(Refusal::Retry(_)) if retreats < most_retreats => step /= 16.0,
                    outcome => {
                        outcome?;
                        break;
                    }
                }
            }
            self.shortening = self.shortening.max(usual / step);
        }
        if reviews {
            self.review.note(at.t, fruitless);
        }
        finite
    }
}
