//! The tolerances of the backward pass. They follow the largest effect that the state has yet been
//! seen to have on the objective, so they suit the adjoint whatever the units and the horizon.

use super::equations::Linearised;
use crate::error::Error;
use crate::linear::RateMatrix;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Absolute, LinSolver, Options};
use crate::results::Stats;

/// Absolute tolerances are this share of the relative one, times a typical size.
const FLOOR: f64 = 1e-2;

pub(super) struct Sizes {
    /// The largest size of each variable, and the size below which it counts as no smaller.
    peaks: Vec<f64>,
    least: Vec<f64>,
    /// What turns μ and λ, interleaved, into the units of the objective.
    units: Vec<f64>,
    duration: f64,
    /// The most that the objective has been seen to change with a variable.
    effect: f64,
    /// What stands in for that while it is zero.
    direct: f64,
    /// What rounding leaves of an integral over the run.
    noise: f64,
    /// For each parameter, the integral so far of the size of its integrand.
    flows: Vec<f64>,
}

impl Sizes {
    /// `peaks` holds the largest size of each variable in the forward run.
    pub fn new(peaks: &[f64], duration: f64, options: &Options) -> Result<Self, OutOfMemory> {
        let (tolerances, mut peaks) = (&options.tolerances, memory::copied(peaks)?);
        let moves = |j: usize, peak: f64| peak > 100.0 * tolerances.atol(j);
        let moving = peaks
            .iter()
            .enumerate()
            .filter(|&(j, &peak)| moves(j, peak));
        let typical = moving
            .map(|(_, &peak)| peak)
            .reduce(f64::max)
            .unwrap_or(1.0);
        let mut least = memory::filled(typical, peaks.len())?;
        for (j, (peak, least)) in peaks.iter_mut().zip(&mut least).enumerate() {
            match moves(j, *peak) {
                true => *least = (tolerances.atol(j) / tolerances.rtol).min(*peak),
                // A parameter may still move it.
                false => *peak = typical,
            }
        }
        Ok(Self {
            units: memory::filled(0.0, 2 * peaks.len())?,
            peaks,
            least,
            duration,
            effect: 0.0,
            direct: 0.0,
            noise: 0.0,
            flows: memory::filled(0.0, options.params.len())?,
        })
    }

    pub fn is_known(&self) -> bool {
        self.effect > 0.0
    }

    /// The largest change that these slopes make of a variable's size at `y`.
    fn effect_of(&self, slopes: impl Iterator<Item = f64>, y: &[f64]) -> f64 {
        let sizes = y
            .iter()
            .zip(&self.least)
            .map(|(y, least)| y.abs().max(*least));
        largest(slopes.zip(sizes).map(|(slope, size)| slope * size))
    }

    /// Takes note of the term of the objective in `at`, which counts `weight` times.
    pub fn include_term(&mut self, at: &Linearised, weight: f64, options: &Options) {
        let by_param = (at.g_p.iter().enumerate()).map(|(k, g)| g * options.param_scale(k));
        self.direct = self.direct.max(weight * largest(by_param.chain([at.g])));
        self.effect = self
            .effect
            .max(weight * self.effect_of(at.g_y.iter().copied(), &at.y));
    }

    /// The same for the integrand, in a stretch with such steps. Its effect is underrated on purpose:
    /// that only costs a few steps, until the adjoint has grown.
    pub fn include_integrand(&mut self, at: &Linearised, step: f64, options: &Options) {
        self.include_term(at, 1e-2 * step, options);
        let effect = self.effect_of(at.g_y.iter().copied(), &at.y);
        self.noise = self.noise.max(f64::EPSILON * effect * self.duration);
    }

    /// Takes the units of the equations from K, in a stretch with such steps.
    pub fn include_equations(&mut self, matrix: &RateMatrix, step: f64) {
        // μ times its variable has the units of the objective. So has λ times its equation, over
        // some time.
        for (units, &peak) in self.units.as_chunks_mut().0.iter_mut().zip(&self.peaks) {
            *units = [peak, f64::MIN_POSITIVE];
        }
        for ((i, j), value) in matrix.entries() {
            let time = if matrix.is_algebraic(j) { step } else { 1.0 };
            self.units[2 * i + 1] += value.abs() * self.peaks[j] * time;
        }
    }

    /// Takes note of μ and λ where the forward run was at `y`. Tells whether they outgrow the sizes.
    pub fn follow(&mut self, unknowns: &[f64], y: &[f64]) -> bool {
        let effect = self.effect_of(unknowns.iter().step_by(2).copied(), y);
        let grows = effect > 1.2 * self.effect;
        if grows {
            self.effect = effect;
        }
        grows
    }

    /// Takes note of the parameters' integrands in `at`, at the end of a step of this size.
    pub fn include_step(&mut self, at: &Linearised, step: f64) {
        for (k, flow) in self.flows.iter_mut().enumerate() {
            *flow += ((at.g_p[k] - at.f_p[k]) * step).abs();
        }
    }

    /// Raises the scale of each small parameter whose integral was lost in the absolute tolerance, and
    /// tells whether there was one.
    pub fn raise_scales(&self, scales: &mut [f64], options: &Options) -> bool {
        let mut raised = false;
        for (k, (scale, &flow)) in scales.iter_mut().zip(&self.flows).enumerate() {
            let reach = (self.size() / flow).min(1.0);
            if options.param_may_be_near_zero(k) && flow > 0.0 && reach > 1e3 * *scale {
                (*scale, raised) = (reach, true);
            }
        }
        raised
    }

    fn size(&self) -> f64 {
        let sizes = [self.effect, self.direct];
        (sizes.into_iter().find(|size| size.is_normal())).unwrap_or(1.0)
    }

    pub fn set_tolerances(&self, options: &mut Options) {
        let allowed = FLOOR * options.tolerances.rtol * self.size();
        if let Absolute::PerVariable(atols) = &mut options.tolerances.atol {
            for (atol, units) in atols.iter_mut().zip(&self.units) {
                *atol = (allowed / units).clamp(1e-300, 1e300);
            }
        }
        options.quadrature_atol = Some((allowed + self.noise).clamp(1e-300, 1e300));
    }
}

fn largest(values: impl Iterator<Item = f64>) -> f64 {
    (values.filter(|value| value.is_finite())).fold(0.0, |most, value| most.max(value.abs()))
}

pub(super) fn adjoint_options(
    forward: &Options,
    n: usize,
    forward_stats: &Stats,
) -> Result<Options, Error> {
    let mut options = Options {
        linsolver: LinSolver::auto(),
        // Generous, but a bound: the adjoint is about as smooth as the run itself.
        max_steps: Some(
            (forward_stats.steps as usize)
                .saturating_mul(100)
                .saturating_add(100_000),
        ),
        max_step_size: forward.max_step_size,
        // λ follows from μ, and its derivative at a start is not known.
        algebraic: memory::with_capacity(n)?,
        exclude_algebraic: true,
        quadratures: 1 + forward.params.len(),
        skip_diagnosis: true,
        limits: forward.limits,
        interrupt: forward.interrupt.clone(),
        ..Options::default()
    };
    options.algebraic.extend((0..n).map(|j| 2 * j + 1));
    if forward.tolerances.rtol > 0.0 {
        options.tolerances.rtol = forward.tolerances.rtol;
    }
    options.tolerances.atol = Absolute::PerVariable(memory::filled(1.0, 2 * n)?);
    Ok(options)
}
