//! Calls of the user's code near one point, within a budget.

use crate::autodiff::{Failure, Point, scatter};
use crate::error::{Error, ErrorKind};
use crate::finding::JacobianPart;
use crate::memory;
use crate::problem::{Checked, Options, Refusal};

/// The problem, a point, and the residual there.
pub(super) struct Sampler<'s> {
    pub problem: Checked<'s>,
    pub at: Point<'s>,
    pub residual: Vec<f64>,
    pub budget: Budget,
}

#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub calls: usize,
    /// The largest pattern.
    pub entries: usize,
    /// Whether a callback's own error merely marks a trial point as outside the domain.
    pub forgives_errors: bool,
}

impl<'s> Sampler<'s> {
    pub fn new(mut problem: Checked<'s>, at: Point<'s>, budget: Budget) -> Result<Self, Error> {
        let mut residual = memory::filled(0.0, at.y.len())?;
        (problem.residual(at.t, at.y, at.yp, &mut residual))
            .map_err(|refusal| refusal.into_error(&problem.options.names))?;
        Ok(Self {
            problem,
            at,
            residual,
            budget,
        })
    }

    pub fn dim(&self) -> usize {
        self.at.y.len()
    }

    pub fn options(&self) -> &'s Options {
        self.problem.options
    }

    /// `y` or `y'`.
    pub fn values(&self, part: JacobianPart) -> &'s [f64] {
        match part {
            JacobianPart::Y => self.at.y,
            JacobianPart::Yp => self.at.yp,
        }
    }

    /// The size of `value`, or the size below which variable `j` counts as small if that is larger.
    pub fn scale(&self, j: usize, value: f64) -> f64 {
        let tolerances = &self.options().tolerances;
        let small = (tolerances.atol(j) / tolerances.rtol).min(1.0);
        let scale = value.abs().max(small);
        if scale > 1e-250 { scale } else { 1e-6 }
    }

    /// Accounts for `calls` evaluations that are about to be made.
    pub fn spend(&mut self, calls: usize) -> Result<(), Error> {
        self.options().interrupt.check()?;
        let left = self.budget.calls.checked_sub(calls);
        let spent = || Error::new(ErrorKind::LimitExceeded, "the diagnosis used up its calls");
        self.budget.calls = left.ok_or_else(spent)?;
        Ok(())
    }

    /// The residual at a trial point. Gives `false` if that is outside the model's domain.
    pub fn evaluate(&mut self, y: &[f64], yp: &[f64], r: &mut [f64]) -> Result<bool, Error> {
        self.spend(1)?;
        match self.problem.residual(self.at.t, y, yp, r) {
            Ok(()) => Ok(true),
            Err(refusal) => self.excuse(refusal).map(|()| false),
        }
    }

    /// Lets the work go on after a trial point was refused, if it may.
    pub fn excuse(&mut self, refusal: Refusal) -> Result<(), Error> {
        match refusal {
            Refusal::Fatal(error)
                if !(self.budget.forgives_errors && error.kind() == ErrorKind::Callback) =>
            {
                Err(self.halt(error.into()))
            }
            _ => Ok(()),
        }
    }

    /// Ends the work in hand. A callback that has failed for good is not called again.
    pub fn halt(&mut self, refusal: Refusal) -> Error {
        if matches!(&refusal, Refusal::Fatal(error) if error.kind() == ErrorKind::Callback) {
            self.budget.calls = 0;
        }
        refusal.into_error(&self.options().names)
    }

    /// Like `halt`, for what comes back from `autodiff`, which may be an error of our own.
    pub fn failed(&mut self, failure: Failure) -> Error {
        let failure = match failure {
            Failure::User(error) => match error.downcast() {
                Ok(ours) => return ours,
                Err(error) => Failure::User(error),
            },
            other => other,
        };
        self.halt(self.problem.refusal(failure, self.at.t, self.dim()))
    }

    /// How far each residual moves when every `y[j]` and `yp[j]` moves by up to `reach(j)`.
    /// `None` if no such move stays inside the domain.
    pub fn response(
        &mut self,
        reach: impl Fn(usize) -> [f64; 2],
    ) -> Result<Option<Vec<f64>>, Error> {
        let (at, n) = (self.at, self.dim());
        let (mut y, mut yp) = (memory::copied(at.y)?, memory::copied(at.yp)?);
        let (mut r, mut largest) = (memory::filled(0.0, n)?, memory::filled(0.0_f64, n)?);
        let mut inside = false;
        // Terms can cancel in one draw. Half the draws go only inwards, for the sake of bounds.
        for (draw, lowest) in [(0, 0.0), (2, 0.0), (4, -1.0), (6, -1.0)] {
            for j in 0..n {
                let share = |stream| lowest + (1.0 - lowest) * (2.0 * scatter(j, stream) - 1.0);
                let [dy, dyp] = reach(j);
                y[j] = at.y[j] + share(draw) * inwards(at.y[j], dy);
                yp[j] = at.yp[j] + share(draw + 1) * inwards(at.yp[j], dyp);
            }
            if self.evaluate(&y, &yp, &mut r)? {
                inside = true;
                for ((largest, new), old) in largest.iter_mut().zip(&r).zip(&self.residual) {
                    *largest = largest.max((new - old).abs());
                }
            }
        }
        Ok(inside.then_some(largest))
    }
}

/// A step of this size that leaves `value` on its side of zero, and goes towards zero if there is
/// room. Bounds tend to lie at zero and at a full state.
pub(super) fn inwards(value: f64, size: f64) -> f64 {
    let towards_zero = value.abs() > 4.0 * size;
    if towards_zero == (value < 0.0) {
        size
    } else {
        -size
    }
}
