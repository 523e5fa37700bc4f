//! Forward sensitivities: their equations, and their consistent initial values.
//!
//! Each sensitivity s obeys ∂F/∂y·s + ∂F/∂y'·s' + ∂F/∂p = 0, without the last term if it is taken
//! with respect to an initial value.

use ndarray::{Array2, ArrayView2, Axis, ShapeBuilder};

use super::passage::{Passage, Timing, dot, steep_reset};
use super::scales::Scales;
use crate::autodiff::{Point, Seed, Slopes, Tangents};
use crate::derivatives::Directional;
use crate::error::{Error, require};
use crate::linear::{RateMatrix, Unknowns};
use crate::memory::{self, OutOfMemory};
use crate::problem::{
    Callee, Checked, Draft, InitCond, Options, Perturbations, Refusal, Request, Tolerances,
};
use crate::results::RootSensitivity;

pub(crate) struct Forward {
    /// The sensitivities at the run's time, one after the other.
    pub values: Vec<f64>,
    /// Their derivatives at the last restart.
    pub rates: Vec<f64>,
    pub scales: Scales,
    /// The absolute tolerances of a sensitivity times its scale.
    pub atol: Vec<f64>,
    /// The derivatives of the time of the last passage, and those of its companions' lags.
    pub shifts: Vec<f64>,
    lags: Vec<f64>,
    exact: bool,
    equations: Directional,
    rate_matrix: RateMatrix,
    corrections: Vec<f64>,
    /// The variables and the sensitivities a moment after a launch.
    later: [Vec<f64>; 2],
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
            later: Default::default(),
            steady_start: false,
            scales: Scales::new(count)?,
            atol: memory::filled(0.0, n)?,
            shifts: memory::filled(0.0, count)?,
            lags: Vec::new(),
            exact,
            equations: Directional::default(),
            rate_matrix: RateMatrix::new(n, false)?,
        }))
    }

    /// Sets the sensitivities of the differential variables for a run from `y0`.
    pub fn begin(&mut self, options: &Options, y0: &[f64]) {
        let (n, params) = (y0.len(), options.param_sensitivities());
        self.rate_matrix.reset();
        self.equations.reset();
        self.values.fill(0.0);
        self.steady_start = options.initcond == Some(InitCond::Y0);
        self.scales.begin(options, y0);
        for (k, &j) in (params..).zip(&options.initial_sensitivities) {
            self.values[k * n + j] = 1.0;
        }
    }

    /// Takes over from a run that is under way, in place of what `begin` has set.
    pub fn carry_on(&mut self, values: &[f64], scales: &[f64], shifts: &[f64]) {
        self.values.copy_from_slice(values);
        self.scales.of_tolerances.copy_from_slice(scales);
        self.shifts.copy_from_slice(shifts);
        self.steady_start = false;
    }

    /// Keeps the sensitivities of the differential variables, and computes all the rest.
    pub fn make_consistent(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
    ) -> Result<(), Error> {
        Refusal::if_fatal(self.scales.launch(problem, at, &self.values))?;
        self.complete(problem, at)?;
        if !self.scales.are_settled() {
            // The first step must be long enough for t to resolve it.
            let (n, moment) = (at.y.len(), 1e-4 * at.t.abs());
            let slope = |k: usize, j: usize| {
                self.values[k * n + j].abs() + moment * self.rates[k * n + j].abs()
            };
            Refusal::if_fatal(self.scales.follow(problem, at, slope))?;
        }
        Ok(())
    }

    fn complete(&mut self, problem: &mut Checked<'_>, at: Point<'_>) -> Result<(), Error> {
        if problem.options.rewritten {
            return problem.rewrite(Request::Differentiate(
                at,
                self.perturbations(problem.options),
            ));
        }
        if std::mem::take(&mut self.steady_start) {
            return self.solve_for(Unknowns::Values, problem, at);
        }
        self.solve_for(Unknowns::Rates, problem, at)?;
        let has_algebraic = (0..at.y.len()).any(|j| self.rate_matrix.is_algebraic(j));
        match has_algebraic && problem.options.safeguards() {
            true => self.estimate_algebraic_rates(problem, at),
            false => Ok(()),
        }
    }

    /// No equation holds these, but IDAS fits its first step to them. With 0, a sensitivity that
    /// leaves zero fails the error test at every size that it tries. A rough value will do.
    fn estimate_algebraic_rates(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
    ) -> Result<(), Error> {
        let (n, options) = (at.y.len(), problem.options);
        let largest = |values: &[f64]| values.iter().fold(0.0, |most: f64, x| most.max(x.abs()));
        let size = largest(at.y) + problem.tolerances.smallest_atol(&options.team);
        let moment = (1e-3 * size / largest(at.yp))
            .min(1e-8)
            .max(1e-12 * at.t.abs());
        let pairs = [(at.y, at.yp), (&self.values, &self.rates)];
        for (later, (values, rates)) in self.later.iter_mut().zip(pairs) {
            let moved = values.iter().zip(rates).map(|(x, rate)| x + moment * rate);
            memory::refill(later, moved)?;
        }
        let [y, values] = &self.later;
        let (t, rates, corrections) = (at.t + moment, &self.rates, &mut self.corrections);
        let input = |k: usize| (&values[k * n..][..n], &rates[k * n..][..n]);
        let output = |k: usize, r: &[f64]| corrections[k * n..][..n].copy_from_slice(r);
        let at = Point { t, y, ..at };
        let outcome = residuals(
            &mut self.equations,
            problem,
            at,
            &self.scales.of_steps,
            input,
            output,
        );
        if Refusal::if_fatal(outcome)?.is_none() {
            return Ok(());
        }
        for (change, rates) in
            (self.corrections.chunks_exact_mut(n)).zip(self.rates.chunks_exact_mut(n))
        {
            self.rate_matrix.solve(change, options)?;
            for j in (0..n)
                .filter(|&j| self.rate_matrix.is_algebraic(j) && (change[j] / moment).is_finite())
            {
                rates[j] = -change[j] / moment;
            }
        }
        Ok(())
    }

    pub fn perturbations(&mut self, options: &Options) -> Perturbations<'_> {
        Perturbations {
            params: options.param_sensitivities(),
            scales: &self.scales.of_steps,
            shifts: &[],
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
                &self.scales.of_steps,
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

    /// Finds out how the time of a passage moves, when the run has just reached it.
    pub fn reach(&mut self, problem: &mut Checked<'_>, passage: &Passage) -> Result<(), Error> {
        let (n, params) = (
            passage.before.y.len(),
            problem.options.param_sensitivities(),
        );
        if let Timing::Unknown(_) = passage.timing {
            return Ok(());
        }
        let at = passage.before.point(&problem.options.params);
        if problem.options.rewritten {
            let (t, y, yp) = (
                at.t,
                &mut memory::copied(at.y)?,
                &mut memory::copied(at.yp)?,
            );
            let perturbations = Some(self.perturbations(problem.options));
            problem.rewrite(Request::Project(Draft { t, y, yp }, perturbations))?;
        } else {
            self.solve_for(Unknowns::Rates, problem, at)?;
        }
        let (values, rates, count) = (&self.values, &self.rates, self.shifts.len());
        let shift = |slopes: &Slopes, k: usize| {
            let by_state = dot(&slopes.y, &values[k * n..]) + dot(&slopes.yp, &rates[k * n..]);
            by_state + if k < params { slopes.p[k] } else { 0.0 }
        };
        match &passage.timing {
            Timing::Moving(slopes) => {
                memory::refill(&mut self.shifts, (0..count).map(|k| shift(slopes, k)))?
            }
            Timing::Fixed => self.shifts.fill(0.0),
            Timing::Inherited | Timing::Unknown(_) => {}
        }
        let lag = |index: usize| shift(&passage.companions[index / count].lag, index % count);
        Ok(memory::refill(
            &mut self.lags,
            (0..count * passage.companions.len()).map(lag),
        )?)
    }

    /// Writes how the passage just reached moves, and tells whether that is known. It keeps the
    /// memory of the last `report`.
    pub fn report(
        &self,
        passage: &Passage,
        options: &Options,
        report: &mut Option<RootSensitivity>,
    ) -> Result<bool, OutOfMemory> {
        let (rates, count) = (&passage.before.yp, self.shifts.len());
        let shape = (rates.len() - options.hidden, count);
        report.take_if(|last| last.y.dim() != shape);
        let RootSensitivity { t, y } = match report {
            Some(last) => last,
            None => {
                let y = Array2::from_shape_vec(shape, memory::filled(0.0, shape.0 * count)?);
                let (t, y) = (
                    memory::filled(0.0, count)?.into(),
                    y.expect("it has that size"),
                );
                report.insert(RootSensitivity { t, y })
            }
        };
        (t.iter_mut().zip(&self.shifts)).for_each(|(t, shift)| *t = *shift);
        for ((j, k), total) in y.indexed_iter_mut() {
            *total = self.values[k * rates.len() + j] + rates[j] * self.shifts[k];
        }
        Ok(passage.require_timing().is_ok() && y.iter().all(|slope| slope.is_finite()))
    }

    /// Takes the sensitivities of the differential variables across the passage last reached.
    /// `make_consistent` must follow.
    pub fn cross(&mut self, problem: &mut Checked<'_>, passage: &Passage) -> Result<(), Error> {
        let (before, options) = (&passage.before, problem.options);
        let after = passage.after.as_ref().expect("the run has restarted");
        let (n, params, count) = (
            before.y.len(),
            options.param_sensitivities(),
            self.shifts.len(),
        );
        add_multiples(&mut self.values, &before.yp, &self.shifts, 1.0);
        if let Some((crossing, events)) = passage.reset.zip(problem.system.events()) {
            let shown = n - options.hidden;
            let seed = |k: usize| Seed {
                t: self.shifts[k],
                y: &self.values[k * n..][..shown],
                param: (k < params).then_some(k),
                ..Seed::default()
            };
            let output =
                |k: usize, s: &[f64]| self.corrections[k * n..][..shown].copy_from_slice(s);
            let (map, at) = (events.map(crossing), before.point(&options.params));
            let (y, yp) = (&at.y[..shown], &at.yp[..shown]);
            let at = Point { y, yp, ..at };
            (Tangents::default().apply(&*map, at, count, seed, output))
                .map_err(|failure| problem.refusal(failure, at.t, n).into_error(&options.names))?;
            if self.corrections.iter().any(|slope| !slope.is_finite()) {
                return Err(steep_reset(at.t));
            }
            std::mem::swap(&mut self.values, &mut self.corrections);
        }
        if options.rewritten {
            let shifts = &memory::copied(&self.shifts)?;
            let perturbations = Perturbations {
                shifts,
                ..self.perturbations(options)
            };
            let at = after.point(&options.params);
            problem.rewrite(Request::Differentiate(at, perturbations))?;
        }
        add_multiples(&mut self.values, &after.yp, &self.shifts, -1.0);
        for (companion, lags) in passage.companions.iter().zip(self.lags.chunks(count)) {
            for (side, sign) in companion.sides.iter().zip([1.0, -1.0]) {
                add_multiples(&mut self.values, &side.yp, lags, sign);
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
        self.equations.note_step();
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
        // Trial steps count too: they warn of a large effect before the run gets there.
        if !self.scales.are_settled() {
            self.scales.follow(problem, at, |k, j| input(k).0[j])?;
        }
        residuals(
            &mut self.equations,
            problem,
            at,
            &self.scales.of_steps,
            input,
            output,
        )
    }

    /// The sensitivities to parameters and to initial values, each indexed [variable, which].
    pub fn views(&self, options: &Options) -> [Option<ArrayView2<'_, f64>>; 2] {
        let n = self.values.len() / self.shifts.len();
        let (params, initial) = self.values.split_at(n * options.param_sensitivities());
        [params, initial].map(|part| {
            let view = ArrayView2::from_shape((n, part.len() / n).f(), part).ok();
            let mut view = view.filter(|view| !view.is_empty())?;
            view.slice_axis_inplace(Axis(0), (..n - options.hidden).into());
            Some(view)
        })
    }
}

/// Adds to each sensitivity its own multiple of `vector`.
fn add_multiples(sensitivities: &mut [f64], vector: &[f64], multiples: &[f64], sign: f64) {
    for (values, multiple) in sensitivities.chunks_exact_mut(vector.len()).zip(multiples) {
        (values.iter_mut().zip(vector))
            .for_each(|(value, entry)| *value += sign * multiple * entry);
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
