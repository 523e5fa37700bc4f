//! Forward sensitivities: their equations, and their consistent initial values.
//!
//! Each sensitivity s obeys ∂F/∂y·s + ∂F/∂y'·s' + ∂F/∂p = 0, without the last term if it is taken
//! with respect to an initial value.

use ndarray::{ArrayView2, Axis, ShapeBuilder};

use crate::autodiff::{Point, Seed};
use crate::derivatives::Directional;
use crate::error::{Error, require};
use crate::linear::{RateMatrix, Unknowns};
use crate::memory::{self, OutOfMemory};
use crate::problem::{
    Callee, Checked, InitCond, Options, Perturbations, Refusal, Request, Tolerances,
};

pub(crate) struct Forward {
    /// The sensitivities at the session's time, one after the other.
    pub values: Vec<f64>,
    /// Their derivatives at the last restart.
    pub rates: Vec<f64>,
    /// The size of a typical change in each parameter or initial value. It sets the tolerances.
    pub scales: Vec<f64>,
    /// The absolute tolerances of a sensitivity times its scale.
    pub atol: Vec<f64>,
    exact: bool,
    equations: Directional,
    rate_matrix: RateMatrix,
    corrections: Vec<f64>,
    /// The run has yet to start, from values that `InitCond::Y0` makes depend on the parameters.
    steady_start: bool,
}

impl Forward {
    pub fn new(n: usize, options: &Options, exact: bool) -> Result<Option<Self>, OutOfMemory> {
        let count = options.sensitivity_count();
        if count == 0 {
            return Ok(None);
        }
        let block = || memory::filled(0.0, count.saturating_mul(n));
        Ok(Some(Self {
            values: block()?,
            rates: block()?,
            corrections: block()?,
            steady_start: false,
            scales: memory::filled(1.0, count)?,
            atol: memory::filled(0.0, n)?,
            exact,
            equations: Directional::default(),
            rate_matrix: RateMatrix::new(n, false)?,
        }))
    }

    /// Sets the sensitivities of the differential variables for a run from `y0`.
    pub fn begin(&mut self, options: &Options, y0: &[f64]) {
        let (n, params) = (y0.len(), options.param_sensitivities());
        self.rate_matrix.reset();
        self.values.fill(0.0);
        self.steady_start = options.initcond == Some(InitCond::Y0);
        for (k, scale) in self.scales[..params].iter_mut().enumerate() {
            *scale = options.param_scale(k);
        }
        for (k, &j) in (params..).zip(&options.initial_sensitivities) {
            self.values[k * n + j] = 1.0;
            // A start that is merely near zero says nothing of how much the variable moves.
            self.scales[k] = y0[j].abs().max(1.0);
        }
    }

    /// Keeps the sensitivities of the differential variables, and computes all the rest.
    pub fn make_consistent(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
    ) -> Result<(), Error> {
        if problem.options.rewritten {
            return problem.rewrite(Request::Differentiate(
                at,
                self.perturbations(problem.options),
            ));
        }
        if std::mem::take(&mut self.steady_start) {
            return self.solve_for(Unknowns::Values, problem, at);
        }
        self.solve_for(Unknowns::Rates, problem, at)
    }

    pub fn perturbations(&mut self, options: &Options) -> Perturbations<'_> {
        Perturbations {
            params: options.param_sensitivities(),
            scales: &self.scales,
            values: &mut self.values,
            rates: &mut self.rates,
        }
    }

    fn solve_for(
        &mut self,
        unknowns: Unknowns,
        problem: &mut Checked<'_>,
        at: Point<'_>,
    ) -> Result<(), Error> {
        let (n, options) = (at.y.len(), problem.options);
        self.rate_matrix.factor(problem, at, unknowns)?;
        for &j in &options.initial_sensitivities {
            require!(
                !self.rate_matrix.is_algebraic(j),
                "initial_sensitivities holds {}, which is algebraic and so has no initial value of \
                 its own; list only differential variables",
                options.names.entry("y", j)
            );
        }
        self.rates.fill(0.0);
        // The equations are linear, but a matrix from differences is not exact.
        let sweeps = if self.exact { 1 } else { 4 };
        for _ in 0..sweeps {
            let (values, rates, corrections) = (&self.values, &self.rates, &mut self.corrections);
            let input = |k: usize| (&values[k * n..][..n], &rates[k * n..][..n]);
            let output = |k: usize, r: &[f64]| corrections[k * n..][..n].copy_from_slice(r);
            residuals(
                &mut self.equations,
                problem,
                at,
                &self.scales,
                input,
                output,
            )
            .map_err(|refusal| refusal.into_error(&options.names))?;
            for (k, correction) in self.corrections.chunks_exact_mut(n).enumerate() {
                self.rate_matrix.solve(correction, options)?;
                for (j, correction) in correction.iter().enumerate() {
                    match self.rate_matrix.is_algebraic(j) {
                        true => self.values[k * n + j] -= correction,
                        false => self.rates[k * n + j] -= correction,
                    }
                }
            }
        }
        Ok(())
    }

    /// Sets `atol` for a step from `y`. It is that of the variables, plus the rounding error of a
    /// difference quotient, which no step size could bring an algebraic sensitivity below.
    #[inline]
    pub fn note_state(&mut self, y: &[f64], tolerances: &Tolerances) {
        for (j, atol) in self.atol.iter_mut().enumerate() {
            *atol = tolerances.atol(j);
        }
        if self.exact {
            return;
        }
        let noise = Directional::noise(tolerances);
        let largest = y.iter().fold(0.0, |largest: f64, y| largest.max(y.abs()));
        let largest = largest * self.equations.shortening.max(1.0);
        for (j, atol) in self.atol.iter_mut().enumerate() {
            *atol += noise
                * if self.rate_matrix.is_algebraic(j) {
                    largest
                } else {
                    y[j].abs()
                };
        }
    }

    /// Hands `output` the residual of each sensitivity that `input` gives.
    #[inline]
    pub fn residuals<'s>(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        input: impl Fn(usize) -> (&'s [f64], &'s [f64]),
        output: impl FnMut(usize, &[f64]),
    ) -> Result<(), Refusal> {
        residuals(
            &mut self.equations,
            problem,
            at,
            &self.scales,
            input,
            output,
        )
    }

    /// The sensitivities to parameters and to initial values, each indexed [variable, which].
    pub fn views(&self, options: &Options) -> [Option<ArrayView2<'_, f64>>; 2] {
        let n = self.values.len() / self.scales.len();
        let (params, initial) = self.values.split_at(n * options.param_sensitivities());
        [params, initial].map(|part| {
            let view = ArrayView2::from_shape((n, part.len() / n).f(), part).ok();
            let mut view = view.filter(|view| !view.is_empty())?;
            view.slice_axis_inplace(Axis(0), (..n - options.hidden).into());
            Some(view)
        })
    }
}

/// Hands `output` the residual of each sensitivity that `input` gives.
#[inline]
fn residuals<'s>(
    equations: &mut Directional,
    problem: &mut Checked<'_>,
    at: Point<'_>,
    scales: &[f64],
    input: impl Fn(usize) -> (&'s [f64], &'s [f64]),
    output: impl FnMut(usize, &[f64]),
) -> Result<(), Refusal> {
    let params = problem.options.param_sensitivities();
    let seed = |k: usize| {
        let ((y, yp), param) = (input(k), (k < params).then_some(k));
        Seed {
            t: 0.0,
            y,
            yp,
            yp_scale: 1.0,
            param,
        }
    };
    equations.evaluate(problem, at, Callee::SENSITIVITY, scales, seed, output)
}
