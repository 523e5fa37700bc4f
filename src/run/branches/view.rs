//! The model's branches along the polynomial of the last step, or the tangent at a launch.

use crate::autodiff::{Failure, Kinds, Outlook, Point, Sweep};
use crate::error::Error;
use crate::events::{Switch, first_switch};
use crate::linear::Fresh;
use crate::memory;
use crate::problem::{Brink, Checked, Draft, Refusal, Request};
use crate::run::state::State;
use crate::run::stepper::Stepper;
use crate::sensitivity::{LEAK_CHECK_CALLS, check_for_leaks};

/// What the view keeps between calls.
#[derive(Default)]
pub(super) struct ViewWork {
    sweep: Sweep,
    /// The ends of the last interval.
    pub ends: [State; 2],
    /// The state in which the last review left off. The next step's polynomial may round it to the
    /// other side of a switch, which would then be crossed twice.
    pub seam: Option<State>,
    outside: Vec<f64>,
    residuals: [Vec<f64>; 3],
    pub fresh: Fresh,
    pub evaluations: u64,
    /// The model has been seen to call `Scalar::value`.
    pub peeks: bool,
}

pub(super) struct View<'v, 'p> {
    pub stepper: &'v mut Stepper,
    pub problem: &'v mut Checked<'p>,
    pub work: &'v mut ViewWork,
    pub watched: Kinds,
}

/// The part of the resolution of time within which rewritten equations may switch sooner or later than
/// the user's, since they round otherwise.
pub(super) fn margin(resolution: f64) -> f64 {
    0.1 * resolution
}

impl View<'_, '_> {
    #[inline]
    fn sample(&mut self, end: usize, t: f64) -> Result<(), Error> {
        self.interpolate(end, t)?;
        if !self.problem.options.rewritten {
            return Ok(());
        }
        let State { y, yp, .. } = &mut self.work.ends[end];
        self.problem.rewrite(Request::Watch(Draft { t, y, yp }))
    }

    fn interpolate(&mut self, end: usize, t: f64) -> Result<(), Error> {
        let state = &mut self.work.ends[end];
        if let Some(seam) = self.work.seam.as_ref().filter(|seam| seam.t == t) {
            return Ok(state.set(t, seam.parts())?);
        }
        if self.stepper.span().count > 0 {
            return Ok(state.set(t, self.stepper.sample(t)?)?);
        }
        let origin = self.stepper.origin();
        state.set(t, origin.parts())?;
        (state.y.iter_mut().zip(&origin.yp)).for_each(|(y, yp)| *y += (t - origin.t) * yp);
        Ok(())
    }

    /// Keeps the state at the end of the last step.
    pub fn keep_seam(&mut self) -> Result<(), Error> {
        self.sample(0, self.stepper.span().end)?;
        std::mem::swap(
            self.work.seam.get_or_insert_default(),
            &mut self.work.ends[0],
        );
        Ok(())
    }

    pub fn look(&mut self, from: f64, to: f64) -> Result<Outlook, Error> {
        self.sample(0, from)?;
        self.sample(1, to)?;
        self.evaluate(None)
    }

    /// Like `look`, but only time moves on.
    pub fn look_at_time(&mut self, from: f64, to: f64) -> Result<Outlook, Error> {
        self.sample(0, from)?;
        let [near, far] = &mut self.work.ends;
        far.set(to, near.parts())?;
        self.watched = Kinds::TIMED;
        self.evaluate(None)
    }

    /// The outlook between `ends`.
    pub fn evaluate(&mut self, flipped: Option<&mut Vec<usize>>) -> Result<Outlook, Error> {
        let (problem, work) = (&mut *self.problem, &mut *self.work);
        problem.options.interrupt.check()?;
        work.evaluations += 1;
        let [from, to] = work
            .ends
            .each_ref()
            .map(|end| end.point(&problem.options.params));
        problem.follow(from)?;
        let model = problem.system.model().expect("only a model is watched");
        let noise = |j: usize| 0.1 * problem.tolerances.allowed(j, from.y[j]);
        let outcome = (work.sweep.load(from, to, noise))
            .and_then(|()| work.sweep.run(model, self.watched, flipped));
        let span = self.stepper.span();
        match outcome {
            Ok(outlook) => {
                work.peeks |= outlook.peeks;
                Ok(outlook)
            }
            // The solution may never come here.
            Err(Failure::User(_)) if (from.t - span.end) * (to.t - from.t) > 0.0 => {
                Ok(Outlook::unknown())
            }
            Err(failure) => {
                Refusal::if_fatal::<()>(Err(problem.refusal(failure, from.t, from.y.len())))?;
                Ok(Outlook::unknown())
            }
        }
    }

    /// Whether the error estimate of the last step is more than rounding, or there is none.
    pub fn has_felt_something(&mut self) -> Result<bool, Error> {
        if self.stepper.span().count == 0 {
            return Ok(true);
        }
        let (errors, weights) = self.stepper.errors_and_weights()?;
        Ok(errors
            .iter()
            .zip(weights)
            .any(|(e, w)| (e * w).abs() > 1e-6))
    }

    /// Fails if the model hides a part of its derivatives at the end of the last step.
    pub fn check_for_leaks(&mut self) -> Result<(), Error> {
        self.sample(0, self.stepper.span().end)?;
        self.work.evaluations += LEAK_CHECK_CALLS;
        let at = self.work.ends[0].point(&self.problem.options.params);
        check_for_leaks(self.problem, &mut self.work.sweep, at)
    }

    /// The first switch, with its two sides left in `ends`. `first` is the outlook over it all.
    pub fn first_switch(
        &mut self,
        (from, to): (f64, f64),
        kink_width: f64,
        mut first: Option<Outlook>,
    ) -> Result<Option<Switch>, Error> {
        first_switch(from, to, kink_width, |near, far| {
            first.take().map_or_else(|| self.look(near, far), Ok)
        })
    }

    /// Whether the residual jumps at the switch that has just been found: whether it changes by
    /// more across the switch than over a thousand times that distance on either side.
    pub fn residual_jumps(&mut self, stop: Option<f64>, direction: f64) -> Result<bool, Error> {
        if self.problem.options.rewritten {
            let (p, mut jumps) = (&self.problem.options.params, false);
            let resolution = self.stepper.span().resolution();
            let brink = Brink {
                sides: self.work.ends.each_ref().map(|end| end.point(p)),
                moment: margin(resolution).copysign(direction),
                on_state: false,
            };
            self.problem.rewrite(Request::Compare(brink, &mut jumps))?;
            return Ok(jumps);
        }
        let ViewWork {
            sweep,
            ends,
            outside,
            residuals,
            fresh,
            ..
        } = &mut *self.work;
        let ([before, after], p) = (&*ends, &self.problem.options.params);
        for (share, r) in [1.0, -1000.0, 1001.0].into_iter().zip(&mut *residuals) {
            let along = |before: f64, after: f64| after + (share - 1.0) * (after - before);
            memory::refill(
                outside,
                before.y.iter().zip(&after.y).map(|(&a, &b)| along(a, b)),
            )?;
            memory::refill_with_zeros(r, outside.len())?;
            let t = along(before.t, after.t);
            let t = stop
                .filter(|stop| (t - stop) * (after.t - before.t) > 0.0)
                .unwrap_or(t);
            let at = Point {
                t,
                y: outside,
                yp: &before.yp,
                p,
            };
            if Refusal::if_fatal(fresh.residual(self.problem, at, r))?.is_none() {
                return Ok(true);
            }
        }
        let [across, earlier, later] = &*residuals;
        Ok(sweep.results().enumerate().any(|(i, [start, unswitched])| {
            let jump = across[i]
                - if unswitched.is_finite() {
                    unswitched
                } else {
                    start
                };
            jump.abs() > 4.0 * ((earlier[i] - start).abs() + (later[i] - across[i]).abs())
        }))
    }

    /// Whether the polynomial fails the equations between two switches, by more than the
    /// tolerances explain.
    pub fn misses_something(&mut self, from: f64, to: f64) -> Result<bool, Error> {
        let size = to - from;
        if size.abs() <= self.stepper.span().resolution() {
            return Ok(false);
        }
        // Off the middle, where an odd pulse is zero.
        let (t, options) = (from + 0.382 * size, self.problem.options);
        let ((y, yp), p) = (self.stepper.sample(t)?, &options.params);
        let (at, fresh, r) = (
            Point { t, y, yp, p },
            &mut self.work.fresh,
            &mut self.work.residuals[0],
        );
        memory::refill_with_zeros(r, y.len())?;
        let factored = (fresh.residual(self.problem, at, r))
            .and_then(|()| fresh.factor(self.problem, at, r, size));
        if Refusal::if_fatal(factored)? != Some(true) || !fresh.solve(r, 1e-2, options)? {
            return Ok(false);
        }
        let is_tested =
            |j: &usize| !options.exclude_algebraic || options.algebraic.binary_search(j).is_err();
        let exceeds = |j: usize| r[j].abs() > 10.0 * self.problem.tolerances.allowed(j, y[j]);
        Ok((0..y.len()).filter(is_tested).any(exceeds))
    }
}
