//! Reverse mode with time as one more input: for what decides an event, and what happens at it.

use super::active::Active;
use super::frame::Frame;
use super::recorded::{Taped, gather_levels};
use super::reverse::TapedCall;
use super::{Differentiable, DifferentiableObjective, Failure, ObjectiveTerm, OnTape, Point};
use crate::memory::{self, OutOfMemory, refill, refill_with_zeros};

/// The derivatives of one number.
pub(crate) struct Slopes {
    pub t: f64,
    pub y: Vec<f64>,
    pub yp: Vec<f64>,
    pub p: Vec<f64>,
}

impl Slopes {
    pub fn zero(n: usize, params: usize) -> Result<Self, OutOfMemory> {
        let zeros = |len| memory::filled(0.0, len);
        let (t, y, yp, p) = (0.0, zeros(n)?, zeros(n)?, zeros(params)?);
        Ok(Self { t, y, yp, p })
    }

    /// Those to y, y' and p.
    pub fn entries(&self) -> impl Iterator<Item = &f64> {
        self.y.iter().chain(&self.yp).chain(&self.p)
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut f64> {
        self.y.iter_mut().chain(&mut self.yp).chain(&mut self.p)
    }
}

#[derive(Default)]
pub(crate) struct TimedTape {
    call: TapedCall,
    /// The parameters, and then the time.
    constants: Vec<f64>,
    weights: Vec<f64>,
    /// For each level last recorded, a number that changes only when it is passed.
    pub sides: Vec<f64>,
}

impl TimedTape {
    fn record(
        &mut self,
        at: Point<'_>,
        run: impl FnOnce(&mut Frame<Taped>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        refill(&mut self.constants, at.p.iter().copied())?;
        memory::push(&mut self.constants, at.t)?;
        let p = &self.constants;
        self.call.record(Point { p, ..at }, |frame| {
            frame.t = frame.p.pop().expect("the time has just been added");
            let outcome = run(frame);
            frame.p.push(frame.t);
            outcome
        })
    }

    /// Records the residual.
    pub fn record_model(
        &mut self,
        model: &dyn Differentiable,
        at: Point<'_>,
    ) -> Result<(), Failure> {
        self.record(at, |frame| model.evaluate(frame))
    }

    /// Records the quantity whose level decides each of the model's jumps, in the order in which
    /// they are met, and gives their count.
    pub fn record_levels(
        &mut self,
        model: &dyn Differentiable,
        at: Point<'_>,
    ) -> Result<usize, Failure> {
        self.record_levels_of(at, |frame| model.evaluate(frame))
    }

    /// The same for an objective's integrand, whose time is a plain number.
    pub fn record_integrand_levels(
        &mut self,
        objective: &dyn DifferentiableObjective,
        at: Point<'_>,
    ) -> Result<usize, Failure> {
        self.record_levels_of(at, |frame| {
            objective.taped(ObjectiveTerm::Integrand, frame);
            Ok(())
        })
    }

    fn record_levels_of(
        &mut self,
        at: Point<'_>,
        run: impl FnOnce(&mut Frame<Taped>) -> Result<(), Failure>,
    ) -> Result<usize, Failure> {
        let mut sides = std::mem::take(&mut self.sides);
        self.record(at, |frame| {
            let (levels, outcome) = gather_levels(|| run(frame));
            let levels = levels?;
            refill(&mut frame.r, levels.iter().map(|level| level.0))?;
            refill(&mut sides, levels.iter().map(|level| level.1))?;
            outcome
        })?;
        self.sides = sides;
        Ok(self.sides.len())
    }

    /// Records a function of t, y and p with `count` results.
    pub fn record_function(
        &mut self,
        at: Point<'_>,
        count: usize,
        function: impl FnOnce(OnTape, &[OnTape], &[OnTape], &mut [OnTape]) -> anyhow::Result<()>,
    ) -> Result<(), Failure> {
        self.record(at, |frame| {
            refill(&mut frame.r, (0..count).map(|_| Active::default()))?;
            function(frame.t, &frame.y, &frame.p, &mut frame.r).map_err(Failure::User)
        })
    }

    pub fn result(&self, index: usize) -> f64 {
        self.call.frame.r[index].value
    }

    /// The derivatives of a weighted sum of the results.
    pub fn pull_back(&mut self, weights: &[f64]) -> Result<Slopes, OutOfMemory> {
        let mut slopes = Slopes::zero(self.call.frame.y.len(), self.constants.len())?;
        (self.call).sweep(weights, [&mut slopes.y, &mut slopes.yp, &mut slopes.p]);
        slopes.t = slopes.p.pop().expect("the time comes last");
        Ok(slopes)
    }

    /// The derivatives of one result.
    pub fn slopes(&mut self, index: usize) -> Result<Slopes, OutOfMemory> {
        let mut weights = std::mem::take(&mut self.weights);
        refill_with_zeros(&mut weights, self.call.frame.r.len())?;
        weights.fill(0.0);
        weights[index] = 1.0;
        let slopes = self.pull_back(&weights);
        self.weights = weights;
        slopes
    }
}
