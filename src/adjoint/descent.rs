//! Integrating the adjoint equations back through the stretches of the forward run.

use super::accuracy::{Sizes, adjoint_options};
use super::equations::AdjointEquations;
use super::integrand::{Integrand, Jump};
use super::stretch::Stretch;
use super::sums::Sums;
use crate::autodiff::{ObjectiveTerm, Slopes};
use crate::error::{Error, ErrorKind};
use crate::finite::first_non_finite;
use crate::linear::Unknowns;
use crate::memory;
use crate::names::Number;
use crate::problem::{Options, callback_failed};
use crate::results::{DenseOutput, Stats, Step};
use crate::run::{Engine, History, indistinguishable};
use crate::sensitivity::Passage;

pub(super) struct Descent {
    /// Its checkpoints are those of the stretches still to come.
    history: History,
    forward_steps: u64,
    pub stretch: Stretch,
    usual_step: f64,
    /// Those of the integrand that are still to come in this stretch.
    jumps: Vec<Jump>,
    /// The first time at which the integrand counts after the passage that comes next.
    departure: f64,
    /// The time that the sums belong to.
    pub now: f64,
    direction: f64,
    adjoint: Engine,
    /// The values and the derivatives from which it starts.
    start: [Vec<f64>; 2],
    pub sizes: Sizes,
    pub stats: Stats,
}

impl Descent {
    pub fn new(
        mut history: History,
        forward: &Options,
        forward_stats: &Stats,
    ) -> Result<Self, Error> {
        let (n, start, end) = (
            history.peaks.len(),
            history.checkpoints[0].state.t,
            history.dense.span().1,
        );
        history
            .earlier
            .push_back(std::mem::take(&mut history.dense));
        Ok(Self {
            forward_steps: forward_stats.steps,
            stretch: Stretch::new(DenseOutput::default(), end, end)?,
            usual_step: 0.0,
            jumps: Vec::new(),
            departure: end,
            now: end,
            direction: (end - start).signum(),
            adjoint: Engine::new(adjoint_options(forward, n, forward_stats)?),
            start: [memory::filled(0.0, 2 * n)?, memory::filled(0.0, 2 * n)?],
            sizes: Sizes::new(&history.peaks, (end - start).abs(), forward)?,
            stats: Stats::default(),
            history,
        })
    }

    /// Whether the forward run came to `a` after `b`.
    pub fn is_later(&self, a: f64, b: f64) -> bool {
        (a - b) * self.direction > 0.0
    }

    /// Carries the sums back to `t`. At the start of a stretch, it goes on into the one before.
    pub fn go_to(&mut self, sums: &mut Sums<'_>, t: f64) -> Result<(), Error> {
        while !self.is_later(t, self.stretch.start) && !self.history.checkpoints.is_empty() {
            self.integrate(sums, self.stretch.start)?;
            self.enter_earlier_stretch(sums)?;
        }
        self.integrate(sums, t)
    }

    /// Carries the sums back over a passage, with the objective's `term` there. `is_last` says that
    /// the run ends at it.
    pub fn pass(
        &mut self,
        sums: &mut Sums<'_>,
        passage: &Passage,
        term: Option<Slopes>,
        is_last: bool,
    ) -> Result<(), Error> {
        self.go_to(sums, passage.end())?;
        let mut beside = [passage.before.t; 2];
        if is_last || passage.after.is_some() {
            let approach = self.stretch.inside(passage.before.t);
            // Between two events at one time, both must see the same integrand.
            beside = [approach, std::mem::replace(&mut self.departure, approach)];
        }
        self.now = passage.before.t;
        sums.cross(passage, term, is_last, beside)
    }

    fn enter_earlier_stretch(&mut self, sums: &mut Sums<'_>) -> Result<(), Error> {
        if self.stretch.dense.steps() > 0 {
            self.departure = self.stretch.inside(self.stretch.start);
        }
        let checkpoint = self.history.checkpoints.pop().expect("there is one");
        let (start, end) = (checkpoint.state.t, std::mem::take(&mut self.stretch).start);
        let dense = match self.history.earlier.pop_back() {
            Some(dense) => dense,
            None if indistinguishable(start, end) => DenseOutput::default(),
            None => {
                (sums
                    .forward
                    .retrace(sums.system, &checkpoint, end, self.forward_steps)?)
                .dense
            }
        };
        self.stretch = Stretch::new(dense, start, end)?;
        self.usual_step = self.stretch.usual_step()?;
        if self.stretch.dense.steps() > 0 {
            let integrand =
                &mut Integrand::new(sums.objective, &sums.forward.options, sums.state.len())?;
            self.stretch.add_marks(&integrand.windows(&self.stretch)?)?;
            self.jumps = integrand.jumps(&self.stretch)?;
        }
        let marks = self.stretch.marks();
        for stride in [marks.len().div_ceil(16), 1] {
            for t in marks
                .iter()
                .step_by(stride)
                .map(|&t| self.stretch.inside(t))
            {
                if (self
                    .stretch
                    .dense
                    .evaluate(t, &mut sums.at.y, &mut sums.at.yp))
                .is_some()
                {
                    sums.evaluate(ObjectiveTerm::Integrand, t)?;
                    sums.check_term(ObjectiveTerm::Integrand, t)?;
                    (self.sizes).include_integrand(
                        &sums.at,
                        self.usual_step,
                        &sums.forward.options,
                    );
                }
            }
            if self.sizes.is_known() {
                break;
            }
        }
        Ok(())
    }

    /// Within the current stretch.
    fn integrate(&mut self, sums: &mut Sums<'_>, to: f64) -> Result<(), Error> {
        let direction = self.direction;
        while let Some(jump) = (self.jumps).pop_if(|jump| (jump.after - to) * direction > 0.0) {
            self.integrate_smooth(sums, jump.after)?;
            let (n, options) = (sums.state.len(), &sums.forward.options);
            let passage =
                Integrand::new(sums.objective, options, n)?.passage(&self.stretch, jump)?;
            sums.cross(&passage, None, false, [jump.before, jump.after])?;
            self.now = jump.before;
        }
        self.integrate_smooth(sums, to)
    }

    fn integrate_smooth(&mut self, sums: &mut Sums<'_>, to: f64) -> Result<(), Error> {
        while self.is_later(self.now, to) {
            let end = self.stretch.reach(self.now, to);
            if !indistinguishable(self.now, end) && self.stretch.dense.steps() > 0 {
                self.prepare_start(sums)?;
                self.run(sums, end)?;
            }
            self.now = end;
        }
        Ok(())
    }

    /// Integrates back to `to`, and leaves the sums as they are.
    fn attempt(&mut self, sums: &mut Sums<'_>, to: f64) -> Result<Step, Error> {
        let (stretch, sizes, from) = (&self.stretch, &mut self.sizes, self.now);
        let mut reached = 0.0;
        let guide = |equations: &mut AdjointEquations<'_>,
                     t: f64,
                     unknowns: &[f64],
                     options: &mut Options| {
            sizes.include_step(equations.at, t - std::mem::replace(&mut reached, t));
            if sizes.follow(unknowns, &equations.at.y) {
                sizes.set_tolerances(options);
            }
            t + stretch.pace(from + t, t).copysign(to - from)
        };
        let ([y0, yp0], mut system) = (
            &self.start,
            equations(sums, stretch, [from, to]).into_callbacks(),
        );
        let outcome = (self.adjoint).solve_guided(&mut system, (y0, yp0), to - from, guide);
        drop(system);
        let end = outcome.map_err(|error| {
            let activity = format!(
                "in the backward pass, which counts time from t = {} and whose unknowns 2j and \
                 2j + 1 belong to y[j]",
                Number(from)
            );
            let t = from + error.t().unwrap_or(0.0);
            error.with_state(None).during(&activity).at(t)
        })?;
        (self.sizes).include_step(&sums.at, to - from - reached);
        self.stats = self.adjoint.stats().after(&self.stats);
        Ok(end)
    }

    fn run(&mut self, sums: &mut Sums<'_>, to: f64) -> Result<(), Error> {
        for (k, scale) in sums.at.param_scales.iter_mut().enumerate() {
            *scale = sums.forward.options.param_scale(k);
        }
        let mut end = self.attempt(sums, to)?;
        if (self.sizes).raise_scales(&mut sums.at.param_scales, &sums.forward.options) {
            self.prepare_start(sums)?;
            end = self.attempt(sums, to)?;
        }
        for (j, sum) in sums.state.iter_mut().enumerate() {
            *sum = if sums.at.algebraic[j] {
                0.0
            } else {
                end.y[2 * j]
            };
        }
        let integrals = end.quadratures.expect("the adjoint has quadratures");
        sums.value -= integrals[0];
        for (k, sum) in sums.params.iter_mut().enumerate() {
            *sum -= integrals[k + 1] / sums.at.param_scales[k];
        }
        Ok(())
    }

    /// Gives the adjoint engine consistent values, and tolerances to suit them.
    fn prepare_start(&mut self, sums: &mut Sums<'_>) -> Result<(), Error> {
        let t = self.now;
        let linearised = equations(sums, &self.stretch, [t, t]).linearise(0.0);
        linearised.map_err(|error| callback_failed("the model or the objective", t, error))?;
        sums.factor(self.stretch.inside(t), Unknowns::Rates)?;
        let at = &mut sums.at;
        for (j, lambda) in at.lambda.iter_mut().enumerate() {
            *lambda = if at.algebraic[j] {
                at.g_y[j]
            } else {
                sums.state[j]
            };
        }
        (sums.rate_matrix).solve(&mut at.lambda, &sums.forward.options)?;
        at.pull_back();

        let [y0, yp0] = &mut self.start;
        for j in 0..at.y.len() {
            (y0[2 * j], y0[2 * j + 1]) = (sums.state[j], at.lambda[j]);
            yp0[2 * j] = if at.algebraic[j] {
                0.0
            } else {
                at.f_y[j] - at.g_y[j]
            };
        }
        if first_non_finite(y0).or(first_non_finite(yp0)).is_some() {
            let message = format!(
                "a derivative of the model or of the objective is not finite at t = {}; make them \
                 smooth there",
                Number(t)
            );
            return Err(Error::new(ErrorKind::Callback, message).at(t));
        }
        (self.sizes).include_equations(&sums.rate_matrix, self.usual_step);
        self.sizes.follow(y0, &at.y);
        self.sizes.set_tolerances(&mut self.adjoint.options);
        Ok(())
    }
}

fn equations<'e>(
    sums: &'e mut Sums<'_>,
    stretch: &'e Stretch,
    [origin, end]: [f64; 2],
) -> AdjointEquations<'e> {
    AdjointEquations {
        model: sums.system.model().expect("`gradient` has checked"),
        objective: sums.objective,
        options: &sums.forward.options,
        at: &mut sums.at,
        stretch,
        origin,
        end,
    }
}
