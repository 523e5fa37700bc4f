//! The objective and its derivatives so far, and how they jump at an output time or an event.

use super::equations::Linearised;
use crate::autodiff::{
    DifferentiableObjective, Failure, ObjectiveTerm, Slopes, Sweep, Swept, SweptFunction, TimedTape,
};
use crate::error::{Error, ErrorKind};
use crate::finite::first_non_finite;
use crate::linear::{RateMatrix, Unknowns};
use crate::memory;
use crate::names::Number;
use crate::problem::{Checked, System, callback_failed};
use crate::run::Engine;
use crate::sensitivity::{Passage, Side, Timing, check_function_for_leaks, dot, steep_reset};

/// All is counted from the current time to the end of the run.
pub(super) struct Sums<'s> {
    pub value: f64,
    pub params: Vec<f64>,
    /// μ: with respect to the state at the current time.
    pub state: Vec<f64>,
    /// With respect to the time of the passage that comes next, from those that it has set off.
    inherited: f64,
    pub forward: &'s mut Engine,
    pub system: &'s mut dyn System,
    pub objective: &'s dyn DifferentiableObjective,
    pub at: Linearised,
    pub rate_matrix: RateMatrix,
    tape: TimedTape,
    sweep: Sweep,
}

impl<'s> Sums<'s> {
    pub fn new(
        forward: &'s mut Engine,
        system: &'s mut dyn System,
        objective: &'s dyn DifferentiableObjective,
        n: usize,
    ) -> Result<Self, Error> {
        let params = forward.options.params.len();
        Ok(Self {
            value: 0.0,
            params: memory::filled(0.0, params)?,
            state: memory::filled(0.0, n)?,
            inherited: 0.0,
            at: Linearised::new(n, params)?,
            rate_matrix: RateMatrix::new(n, true)?,
            tape: TimedTape::default(),
            sweep: Sweep::default(),
            forward,
            system,
            objective,
        })
    }

    /// Evaluates a term of the objective at the state in `at`.
    pub fn evaluate(&mut self, term: ObjectiveTerm, t: f64) -> Result<(), Error> {
        let options = &self.forward.options;
        options.interrupt.check()?;
        let evaluated = (self.at).differentiate_term(self.objective, term, t, &options.params);
        evaluated.map_err(|failure| self.error("the objective", failure, t))
    }

    /// Fails if a term hides a part of its derivatives at the state in `at`.
    pub fn check_term(&mut self, term: ObjectiveTerm, t: f64) -> Result<(), Error> {
        let (objective, options) = (self.objective, &self.forward.options);
        let code = SweptFunction(1, |_, y: &[Swept], p: &[Swept], g: &mut [Swept]| {
            g[0] = objective.swept(term, t, y, p);
            Ok(())
        });
        let at = self.at.point(t, &options.params);
        check_function_for_leaks("the objective", &code, &mut self.sweep, at, options)
    }

    /// Adds the term in `at`, and its own dependence on the parameters.
    pub fn add_direct_part(&mut self, t: f64) -> Result<(), Error> {
        let at = &self.at;
        require_finite("at_output", t, [&[at.g], &at.g_y, &at.g_p])?;
        self.value += at.g;
        add(&mut self.params, 1.0, &at.g_p);
        Ok(())
    }

    /// Adds `at.g_y`, a dependence on the variables, and one on their rates. Those that the
    /// equations determine pass their share on to the differential variables and the parameters.
    pub fn absorb(&mut self, t: f64, by_rates: &[f64]) -> Result<(), Error> {
        self.factor(t, Unknowns::Rates)?;
        let at = &mut self.at;
        for (j, lambda) in at.lambda.iter_mut().enumerate() {
            *lambda = match at.algebraic[j] {
                true => at.g_y[j],
                false => by_rates.get(j).copied().unwrap_or(0.0),
            };
        }
        self.pass_through_equations(t)?;
        let at = &self.at;
        for j in (0..at.y.len()).filter(|&j| !at.algebraic[j]) {
            self.state[j] += at.g_y[j] - at.f_y[j];
        }
        Ok(())
    }

    /// A start from `InitCond::Y0`, which is in `at`, is itself a function of the parameters.
    pub fn follow_steady_start(&mut self, t: f64) -> Result<(), Error> {
        self.factor(t, Unknowns::Values)?;
        self.at.lambda.copy_from_slice(&self.state);
        self.state.fill(0.0);
        self.pass_through_equations(t)
    }

    /// Adds the value of the objective's term at a root, and its own dependence on the parameters.
    /// Gives the rest of its derivatives, unless they are zero.
    pub fn add_root_term(&mut self, passage: &Passage) -> Result<Option<Slopes>, Error> {
        let Some(index) = passage.root else {
            return Ok(None);
        };
        let (objective, t) = (self.objective, passage.before.t);
        let at = passage.before.point(&self.forward.options.params);
        let code = SweptFunction(1, |t, y: &[Swept], p: &[Swept], term: &mut [Swept]| {
            term[0] = objective.swept_at_root(index, t, y, p);
            Ok(())
        });
        check_function_for_leaks(
            "the objective",
            &code,
            &mut self.sweep,
            at,
            &self.forward.options,
        )?;
        let recorded = self.tape.record_function(at, 1, |t, y, p, term| {
            term[0] = objective.taped_at_root(index, t, y, p);
            Ok(())
        });
        recorded.map_err(|failure| self.error("the objective", failure, t))?;
        let (value, slopes) = (self.tape.result(0), self.tape.slopes(0)?);
        require_finite("at_root", t, [&[value, slopes.t], &slopes.y, &slopes.p])?;
        self.value += value;
        add(&mut self.params, 1.0, &slopes.p);
        Ok((slopes.t != 0.0 || slopes.y.iter().any(|&slope| slope != 0.0)).then_some(slopes))
    }

    /// Whether a passage at which nothing happens must still be crossed.
    pub fn has_inheritance(&self) -> bool {
        self.inherited != 0.0
    }

    /// Goes back over a passage, with the objective's `term` there. `is_last` says that the run ends at it.
    /// The integrand is taken at the times `beside` it, since it may switch at the very same level.
    pub fn cross(
        &mut self,
        passage: &Passage,
        term: Option<Slopes>,
        is_last: bool,
        beside: [f64; 2],
    ) -> Result<(), Error> {
        let (before, n) = (&passage.before, self.state.len());
        let beyond = passage.after.as_ref().unwrap_or(before);
        // What G gains if the event comes later, and the state that reaches it stays the same.
        let mut by_time =
            std::mem::take(&mut self.inherited) + self.integrand(before, beside[0])?;
        if !is_last {
            by_time -= self.integrand(beyond, beside[1])? + dot(&self.state, &beyond.yp);
        }
        let mut slopes = Slopes::zero(n, self.params.len())?;
        for companion in &passage.companions {
            let [near, far] = &companion.sides;
            let by_lag = self.integrand(near, near.t)? - self.integrand(far, far.t)?
                + (dot(&self.state, &near.yp) - dot(&self.state, &far.yp));
            add_slopes(&mut slopes, by_lag, &companion.lag);
        }
        let mut arriving = match passage.reset.zip(self.system.events()) {
            Some((crossing, events)) => {
                let at = before.point(&self.forward.options.params);
                let recorded = self.tape.record_model(&*events.map(crossing), at);
                recorded.map_err(|failure| self.error("the reset", failure, before.t))?;
                let slopes = self.tape.pull_back(&self.state)?;
                if !slopes.t.is_finite() || slopes.entries().any(|slope| !slope.is_finite()) {
                    return Err(steep_reset(before.t));
                }
                slopes
            }
            None => Slopes {
                y: memory::copied(&self.state)?,
                ..Slopes::zero(n, self.params.len())?
            },
        };
        if let Some(term) = term {
            arriving.t += term.t;
            add(&mut arriving.y, 1.0, &term.y);
        }
        add_slopes(&mut slopes, 1.0, &arriving);
        by_time += arriving.t + dot(&arriving.y, &before.yp);
        match &passage.timing {
            Timing::Moving(timing) => add_slopes(&mut slopes, by_time, timing),
            Timing::Inherited => self.inherited = by_time,
            Timing::Fixed | Timing::Unknown(_) => passage.require_timing()?,
        }

        add(&mut self.params, 1.0, &slopes.p);
        self.state.fill(0.0);
        self.at.load(&before.y, &before.yp);
        self.at.g_y.copy_from_slice(&slopes.y);
        self.absorb(before.t, &slopes.yp)
    }

    /// At `t`, along the tangent at `side`.
    fn integrand(&mut self, side: &Side, t: f64) -> Result<f64, Error> {
        self.at.load(&side.y, &side.yp);
        add(&mut self.at.y, t - side.t, &side.yp);
        self.evaluate(ObjectiveTerm::Integrand, t)
            .map(|()| self.at.g)
    }

    /// Turns `at.lambda`, a derivative with respect to the unknowns last factored for, into those
    /// with respect to what the equations hold fixed. The parameters' share is added up.
    fn pass_through_equations(&mut self, t: f64) -> Result<(), Error> {
        (self.rate_matrix).solve(&mut self.at.lambda, &self.forward.options)?;
        let model = self.system.model().expect("`gradient` has checked");
        let recorded = self.at.record(model, t, &self.forward.options.params);
        recorded.map_err(|failure| self.error("the residual", failure, t))?;
        self.at.pull_back();
        add(&mut self.params, -1.0, &self.at.f_p);
        Ok(())
    }

    pub fn factor(&mut self, t: f64, unknowns: Unknowns) -> Result<(), Error> {
        let (system, options) = (&mut *self.system, &self.forward.options);
        let point = self.at.point(t, &options.params);
        (self.rate_matrix).factor(&mut Checked::new(system, options), point, unknowns)?;
        for (j, algebraic) in self.at.algebraic.iter_mut().enumerate() {
            *algebraic = self.rate_matrix.is_algebraic(j);
        }
        Ok(())
    }

    fn error(&mut self, title: &str, failure: Failure, t: f64) -> Error {
        if let Failure::User(error) = failure {
            return callback_failed(title, t, error).at(t);
        }
        let (system, options) = (&mut *self.system, &self.forward.options);
        let refusal = Checked::new(system, options).refusal(failure, t, self.at.y.len());
        refusal.into_error(&options.names).at(t)
    }
}

fn add(sums: &mut [f64], factor: f64, terms: &[f64]) {
    (sums.iter_mut().zip(terms)).for_each(|(sum, term)| *sum += factor * term);
}

fn add_slopes(sums: &mut Slopes, factor: f64, terms: &Slopes) {
    (sums.entries_mut().zip(terms.entries())).for_each(|(sum, term)| *sum += factor * term);
}

fn require_finite(term: &str, t: f64, parts: [&[f64]; 3]) -> Result<(), Error> {
    if parts
        .into_iter()
        .all(|part| first_non_finite(part).is_none())
    {
        return Ok(());
    }
    let message = format!(
        "the objective's `{term}`, or its derivative, is not finite at t = {}; make it finite and \
         smooth there",
        Number(t)
    );
    Err(Error::new(ErrorKind::Callback, message).at(t))
}
