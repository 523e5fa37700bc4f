//! The backward pass: stretch by stretch, with a jump in the adjoint at each output time.

use super::accuracy::{Sizes, adjoint_options};
use super::equations::{Equations, Linearised, Stretch};
use crate::autodiff::{DifferentiableObjective, Failure, Term};
use crate::error::{Error, ErrorKind};
use crate::finite::first_non_finite;
use crate::linear::{RateMatrix, Unknowns};
use crate::memory;
use crate::names::Number;
use crate::problem::{Checked, InitCond, System, callback_failed};
use crate::results::{Solution, Stats};
use crate::run::{Engine, History, indistinguishable};

/// The objective and its derivatives, from the current time to the end of the run.
pub(super) struct Sums {
    pub value: f64,
    pub params: Vec<f64>,
    /// μ: with respect to the state at the current time.
    pub state: Vec<f64>,
    pub stats: Stats,
}

pub(super) struct Backward<'b> {
    forward: &'b mut Engine,
    system: &'b mut dyn System,
    objective: &'b dyn DifferentiableObjective,
    solution: &'b Solution,
    adjoint: Engine,
    /// The values and the derivatives from which it starts.
    start: [Vec<f64>; 2],
    at: Linearised,
    rate_matrix: RateMatrix,
    sums: Sums,
    sizes: Sizes,
    /// See [`Equations::factors`].
    factors: Vec<f64>,
}

impl<'b> Backward<'b> {
    pub fn new(
        forward: &'b mut Engine,
        system: &'b mut dyn System,
        objective: &'b dyn DifferentiableObjective,
        solution: &'b Solution,
        history: &History,
    ) -> Result<Self, Error> {
        let options = &forward.options;
        let (n, params) = (solution.values.y.ncols(), options.params.len());
        let times = &solution.values.t;
        let mut backward = Self {
            adjoint: Engine::new(adjoint_options(options, n, &solution.stats)?),
            start: [memory::filled(0.0, 2 * n)?, memory::filled(0.0, 2 * n)?],
            at: Linearised::new(n, params)?,
            rate_matrix: RateMatrix::new(n, true)?,
            sums: Sums {
                value: 0.0,
                params: memory::filled(0.0, params)?,
                state: memory::filled(0.0, n)?,
                stats: Stats::default(),
            },
            sizes: Sizes::new(
                &history.peaks,
                (times[times.len() - 1] - times[0]).abs(),
                options,
            )?,
            factors: Vec::new(),
            forward,
            system,
            objective,
            solution,
        };
        backward.measure_objective()?;
        Ok(backward)
    }

    fn measure_objective(&mut self) -> Result<(), Error> {
        for row in 0..self.solution.values.t.len() {
            for (term, weight) in [
                (Term::Integrand, self.sizes.duration),
                (Term::AtOutput(row), 1.0),
            ] {
                self.load_row(row, term)?;
                self.sizes
                    .include_term(&self.at, weight, &self.forward.options);
            }
        }
        self.factors = self.sizes.quadrature_factors(&self.forward.options)?;
        Ok(())
    }

    /// Puts a row of the solution, and a term of the objective there, into `at`.
    fn load_row(&mut self, row: usize, term: Term) -> Result<(), Error> {
        let (values, options) = (&self.solution.values, &self.forward.options);
        options.interrupt.check()?;
        for (target, source) in [(&mut self.at.y, &values.y), (&mut self.at.yp, &values.ydot)] {
            target
                .iter_mut()
                .zip(source.row(row))
                .for_each(|(to, from)| *to = *from);
        }
        let t = values.t[row];
        let evaluated = (self.at).differentiate_term(self.objective, term, t, &options.params);
        evaluated.map_err(|failure| match failure {
            Failure::User(error) => callback_failed("the objective", t, error),
            other => self.error(other, t),
        })
    }

    pub fn run(mut self, history: History) -> Result<Sums, Error> {
        let times = &self.solution.values.t;
        let mut rows = (0..times.len()).rev().peekable();
        let mut end = times[times.len() - 1];
        let direction = (end - times[0]).signum();
        let mut last_stretch = Some(history.dense);
        for (index, checkpoint) in history.checkpoints.iter().enumerate().rev() {
            let start = checkpoint.t;
            let dense = match last_stretch.take() {
                Some(dense) => dense,
                None if indistinguishable(start, end) => Default::default(),
                None => {
                    let steps = self.solution.stats.steps;
                    self.forward
                        .retrace(self.system, checkpoint, end, steps)?
                        .dense
                }
            };
            let stretch = Stretch {
                dense: &dense,
                start,
                end,
            };
            let mut t = end;
            // A row at a restart holds the state from before it, so it belongs to the stretch before.
            while let Some(row) =
                rows.next_if(|&row| index == 0 || (times[row] - start) * direction > 0.0)
            {
                self.load_row(row, Term::AtOutput(row))?;
                if self.at.g_y.iter().any(|&slope| slope != 0.0) {
                    self.integrate(stretch, t, times[row])?;
                    t = times[row];
                    self.load_row(row, Term::AtOutput(row))?;
                    self.jump(stretch.inside(t))?;
                }
                self.add_direct_part(times[row])?;
            }
            self.integrate(stretch, t, start)?;
            end = start;
        }
        if self.forward.options.initcond == Some(InitCond::Y0) {
            self.follow_steady_start()?;
        }
        match first_non_finite(&self.sums.params).or(first_non_finite(&self.sums.state)) {
            None if self.sums.value.is_finite() => Ok(self.sums),
            _ => Err(Error::new(
                ErrorKind::ConvFail,
                "the gradient has overflowed; rescale the objective",
            )),
        }
    }

    /// Adds the term in `at`, and its own dependence on the parameters.
    fn add_direct_part(&mut self, t: f64) -> Result<(), Error> {
        let at = &self.at;
        if !at.g.is_finite()
            || first_non_finite(&at.g_y)
                .or(first_non_finite(&at.g_p))
                .is_some()
        {
            let message = format!(
                "the objective's `at_output`, or its derivative, is not finite at t = {}; make it \
                 finite and smooth there",
                Number(t)
            );
            return Err(Error::new(ErrorKind::Callback, message).at(t));
        }
        self.sums.value += at.g;
        self.sums
            .params
            .iter_mut()
            .zip(&at.g_p)
            .for_each(|(sum, g)| *sum += g);
        Ok(())
    }

    /// Adds the dependence of the term in `at` on the state. An algebraic variable passes its share
    /// on to the differential variables and the parameters that determine it.
    fn jump(&mut self, t: f64) -> Result<(), Error> {
        self.factor(t, Unknowns::Rates)?;
        let at = &mut self.at;
        for (j, lambda) in at.lambda.iter_mut().enumerate() {
            *lambda = if at.algebraic[j] { at.g_y[j] } else { 0.0 };
        }
        self.pass_through_equations(t)?;
        let at = &self.at;
        for (j, sum) in self
            .sums
            .state
            .iter_mut()
            .enumerate()
            .filter(|(j, _)| !at.algebraic[*j])
        {
            *sum += at.g_y[j] - at.f_y[j];
        }
        Ok(())
    }

    /// A start from `InitCond::Y0` is itself a function of the parameters.
    fn follow_steady_start(&mut self) -> Result<(), Error> {
        let t0 = self.solution.values.t[0];
        self.load_row(0, Term::AtOutput(0))?;
        self.factor(t0, Unknowns::Values)?;
        self.at.lambda.copy_from_slice(&self.sums.state);
        self.sums.state.fill(0.0);
        self.pass_through_equations(t0)
    }

    /// Turns `at.lambda`, a derivative with respect to the unknowns last factored for, into those
    /// with respect to what the equations hold fixed. The parameters' share is added up.
    fn pass_through_equations(&mut self, t: f64) -> Result<(), Error> {
        self.rate_matrix
            .solve(&mut self.at.lambda, &self.forward.options)?;
        let model = self.system.model().expect("`gradient` has checked");
        let recorded = self.at.record(model, t, &self.forward.options.params);
        recorded.map_err(|failure| self.error(failure, t))?;
        self.at.pull_back();
        self.sums
            .params
            .iter_mut()
            .zip(&self.at.f_p)
            .for_each(|(sum, f)| *sum -= f);
        Ok(())
    }

    fn factor(&mut self, t: f64, unknowns: Unknowns) -> Result<(), Error> {
        let (system, options) = (&mut *self.system, &self.forward.options);
        let point = self.at.point(t, &options.params);
        (self.rate_matrix).factor(&mut Checked::new(system, options), point, unknowns)?;
        for (j, algebraic) in self.at.algebraic.iter_mut().enumerate() {
            *algebraic = self.rate_matrix.is_algebraic(j);
        }
        Ok(())
    }

    fn equations<'e>(
        &'e mut self,
        stretch: Stretch<'e>,
    ) -> (Equations<'e>, &'e mut Engine, &'e [Vec<f64>; 2]) {
        let equations = Equations {
            model: self.system.model().expect("`gradient` has checked"),
            objective: self.objective,
            options: &self.forward.options,
            stretch,
            factors: &self.factors,
            at: &mut self.at,
        };
        (equations, &mut self.adjoint, &self.start)
    }

    /// Carries the sums from `from` back to `to`.
    fn integrate(&mut self, stretch: Stretch<'_>, from: f64, to: f64) -> Result<(), Error> {
        if indistinguishable(from, to) {
            return Ok(());
        }
        self.prepare_start(stretch, from)?;
        let (equations, adjoint, [y0, yp0]) = self.equations(stretch);
        adjoint.options.tstop = Some(to);
        let piece = adjoint
            .solve(&mut equations.into_callbacks(), &[from, to], (y0, yp0))
            .map_err(|error| {
                let activity = "in the backward pass, whose unknowns 2j and 2j + 1 belong to y[j]";
                error.with_state(None).during(activity)
            })?;

        let unknowns = piece.values.y.row(1);
        for (j, sum) in self.sums.state.iter_mut().enumerate() {
            *sum = if self.at.algebraic[j] {
                0.0
            } else {
                unknowns[2 * j]
            };
        }
        let sums = std::iter::once(&mut self.sums.value).chain(&mut self.sums.params);
        let integrals = piece
            .quadratures
            .as_ref()
            .expect("the adjoint has quadratures");
        for ((sum, integral), factor) in sums.zip(integrals.row(1)).zip(&self.factors) {
            *sum -= integral / factor;
        }
        self.sums.stats = piece.stats.after(&self.sums.stats);
        Ok(())
    }

    /// Gives the adjoint engine consistent values at `t`, and tolerances to suit them.
    fn prepare_start(&mut self, stretch: Stretch<'_>, t: f64) -> Result<(), Error> {
        let linearised = self.equations(stretch).0.linearise(t);
        linearised.map_err(|error| callback_failed("the model or the objective", t, error))?;
        self.factor(stretch.inside(t), Unknowns::Rates)?;
        let at = &mut self.at;
        for (j, lambda) in at.lambda.iter_mut().enumerate() {
            *lambda = if at.algebraic[j] {
                at.g_y[j]
            } else {
                self.sums.state[j]
            };
        }
        self.rate_matrix
            .solve(&mut at.lambda, &self.forward.options)?;
        at.pull_back();

        let (adjoint, [y0, yp0]) = (&mut self.adjoint, &mut self.start);
        for j in 0..at.y.len() {
            (y0[2 * j], y0[2 * j + 1]) = (self.sums.state[j], at.lambda[j]);
            yp0[2 * j] = if at.algebraic[j] {
                0.0
            } else {
                at.f_y[j] - at.g_y[j]
            };
        }
        let tolerances = &mut adjoint.options.tolerances;
        tolerances.atol = self
            .sizes
            .absolute_tolerances(&self.rate_matrix, tolerances.rtol)?;
        if first_non_finite(y0).or(first_non_finite(yp0)).is_some() {
            let message = format!(
                "a derivative of the model or of the objective is not finite at t = {}; make them \
                 smooth there",
                Number(t)
            );
            return Err(Error::new(ErrorKind::Callback, message).at(t));
        }
        Ok(())
    }

    fn error(&mut self, failure: Failure, t: f64) -> Error {
        let (system, options) = (&mut *self.system, &self.forward.options);
        let refusal = Checked::new(system, options).refusal(failure, t, self.at.y.len());
        refusal.into_error(&options.names).at(t)
    }
}
