//! The tolerances of the backward pass. They follow from typical sizes, so that they suit the
//! adjoint whatever the units of the objective and of the equations.

use super::equations::Linearised;
use crate::error::Error;
use crate::linear::RateMatrix;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Absolute, LinSolver, Options};
use crate::results::Stats;

/// Absolute tolerances are this share of the relative one, times a typical size.
const FLOOR: f64 = 1e-2;

pub(super) struct Sizes {
    variables: Vec<f64>,
    pub duration: f64,
    /// The most that the objective has been seen to change with a variable or a parameter.
    objective: f64,
}

impl Sizes {
    /// `peaks` holds the largest size of each variable in the forward run.
    pub fn new(peaks: &[f64], duration: f64, options: &Options) -> Result<Self, OutOfMemory> {
        let mut variables = memory::copied(peaks)?;
        for (j, size) in variables.iter_mut().enumerate() {
            *size = (*size + options.tolerances.atol(j)).max(f64::MIN_POSITIVE);
        }
        Ok(Self {
            variables,
            duration,
            objective: 0.0,
        })
    }

    /// Takes note of the term of the objective in `at`, which counts `weight` times.
    pub fn include_term(&mut self, at: &Linearised, weight: f64, options: &Options) {
        let by_state = at.g_y.iter().zip(&self.variables).map(|(g, size)| g * size);
        let by_param = (at.g_p.iter().enumerate()).map(|(k, g)| g * options.param_scale(k));
        let changes = by_state
            .chain(by_param)
            .map(|change| (change * weight).abs());
        self.objective = changes
            .filter(|change| change.is_finite())
            .fold(self.objective, f64::max);
    }

    fn objective(&self) -> f64 {
        if self.objective.is_normal() {
            self.objective
        } else {
            1.0
        }
    }

    /// What brings each quadrature to a size of about 1: first the objective, then dG/dp.
    pub fn quadrature_factors(&self, options: &Options) -> Result<Vec<f64>, OutOfMemory> {
        let scales = (0..options.params.len()).map(|k| options.param_scale(k));
        let mut factors = memory::with_capacity(1 + options.params.len())?;
        factors.extend(
            [1.0]
                .into_iter()
                .chain(scales)
                .map(|scale| scale / self.objective()),
        );
        Ok(factors)
    }

    /// The absolute tolerances of μ and λ, interleaved.
    pub fn absolute_tolerances(
        &self,
        matrix: &RateMatrix,
        rtol: f64,
    ) -> Result<Absolute, OutOfMemory> {
        // μ times its variable has the units of the objective. So has λ times its equation, over
        // the run.
        let mut sizes = memory::filled(f64::MIN_POSITIVE, 2 * self.variables.len())?;
        for (j, &size) in self.variables.iter().enumerate() {
            sizes[2 * j] = size;
        }
        for ((i, j), value) in matrix.entries() {
            let time = if matrix.is_algebraic(j) {
                self.duration
            } else {
                1.0
            };
            sizes[2 * i + 1] += value.abs() * self.variables[j] * time;
        }
        for size in &mut sizes {
            *size = (FLOOR * rtol * self.objective() / *size).clamp(1e-300, 1e300);
        }
        Ok(Absolute::PerVariable(sizes))
    }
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
    options.quadrature_atol = Some((FLOOR * options.tolerances.rtol).clamp(1e-300, 1e300));
    Ok(options)
}
