//! The cheap half of the audit: is each residual within what an error of one tolerance would cause?

use crate::autodiff::{Point, signed_scatter};
use crate::error::Error;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Checked, Refusal};
use crate::team::Team;

/// A scale that falls by this factor belongs to an equation that has changed.
const FALL: f64 = 100.0;

#[derive(Default)]
pub(crate) struct Screen {
    residual: Vec<f64>,
    is_defined: bool,
    /// For each equation, its change when the state moves by its tolerances. Empty if unknown.
    scale: Vec<f64>,
    /// The size of the step for which it was measured, and both as they were before.
    step: f64,
    former: (Vec<f64>, f64),
    /// For each equation, the factor by which verdicts found `scale` too small. Empty for none.
    allowance: Vec<f64>,
    /// For each equation, the largest residual of late that a solve has shown to be harmless.
    harmless: Vec<f64>,
    /// A moved y and y', and the change of the residual there.
    moved: [Vec<f64>; 3],
    pub calls: u64,
}

impl Screen {
    pub fn reset(&mut self) {
        self.allowance.clear();
        self.harmless.clear();
        self.scale.clear();
        self.former.0.clear();
        self.calls = 0;
    }

    pub fn forget_scale(&mut self) {
        if !self.scale.is_empty() {
            std::mem::swap(&mut self.scale, &mut self.former.0);
            self.former.1 = self.step;
        }
        self.scale.clear();
    }

    /// Forgets the scales, and lends their memory to `work`.
    pub fn lend_scales<T>(&mut self, work: impl FnOnce(&mut Self, &mut [Vec<f64>; 2]) -> T) -> T {
        let mut spare = [&mut self.scale, &mut self.former.0].map(std::mem::take);
        let outcome = work(self, &mut spare);
        spare.iter_mut().for_each(Vec::clear);
        [self.scale, self.former.0] = spare;
        outcome
    }

    /// Whether some scale has fallen from the one before by far more than the growth of steps explains.
    pub fn has_fallen(&self, step: f64, team: &Team) -> bool {
        let factor = FALL * (step / self.former.1).abs().max(1.0);
        let rows = self.scale.iter().zip(&self.former.0);
        team.any(rows.fold(false, |any, (scale, former)| {
            any | (factor * scale < *former)
        }))
    }

    /// The residual last evaluated.
    pub fn residual(&self) -> &[f64] {
        &self.residual
    }

    pub fn scale(&self) -> &[f64] {
        &self.scale
    }

    /// Gives `false` outside the domain of the residual, where there is nothing to judge.
    #[inline]
    pub fn evaluate(&mut self, problem: &mut Checked<'_>, at: Point<'_>) -> Result<bool, Error> {
        if self.residual.len() != at.y.len() {
            memory::refill_with_zeros(&mut self.residual, at.y.len())?;
        }
        self.calls += 1;
        let evaluated = problem.residual(at.t, at.y, at.yp, &mut self.residual);
        self.is_defined = Refusal::if_fatal(evaluated)?.is_some();
        Ok(self.is_defined)
    }

    /// What `evaluate` last gave.
    pub fn has_residual(&self) -> bool {
        self.is_defined
    }

    /// Moves the point last evaluated by its `tolerance` in one `direction` of many, as the solution
    /// of a step of size `step` would move. Gives `false` if that leaves the domain.
    pub fn try_move(
        &mut self,
        problem: &mut Checked<'_>,
        (at, step): (Point<'_>, f64),
        tolerance: &[f64],
        direction: u32,
    ) -> Result<bool, Error> {
        let (n, first) = (at.y.len(), problem.options.team.first());
        if self.moved[2].len() != n {
            (self.moved.iter_mut()).try_for_each(|values| memory::refill_with_zeros(values, n))?;
        }
        let ([y, yp, r], cj) = (&mut self.moved, step.recip());
        let (y, yp, at_yp, tolerance) = (&mut y[..n], &mut yp[..n], &at.yp[..n], &tolerance[..n]);
        problem.options.isa.run(
            #[inline(always)]
            || {
                let (moved, given) = (y.iter_mut().zip(&mut *yp), at.y.iter().zip(at_yp));
                let variables = moved.zip(given).zip(tolerance).enumerate();
                for (j, (((y, yp), (&y0, yp0)), tolerance)) in variables {
                    let shift = tolerance * signed_scatter(first + j, direction);
                    // Many residuals end where a variable changes its sign.
                    let keeps_sign = shift.abs() < y0.abs();
                    let shift = shift.copysign(if keeps_sign { shift } else { y0 });
                    (*y, *yp) = (y0 + shift, yp0 + cj * shift);
                }
            },
        );
        for &(j, constraint) in &problem.options.constraints {
            if !constraint.allows(y[j]) {
                (y[j], yp[j]) = (2.0 * at.y[j] - y[j], 2.0 * at_yp[j] - yp[j]);
            }
        }
        self.calls += 1;
        if Refusal::if_fatal(problem.residual(at.t, y, yp, r))?.is_none() {
            return Ok(false);
        }
        (r.iter_mut().zip(&self.residual)).for_each(|(r, r0)| *r -= r0);
        Ok(true)
    }

    /// The same, and widens the scale to the change.
    pub fn widen(
        &mut self,
        problem: &mut Checked<'_>,
        (at, step): (Point<'_>, f64),
        tolerance: &[f64],
        direction: u32,
    ) -> Result<bool, Error> {
        if !self.try_move(problem, (at, step), tolerance, direction)? {
            return Ok(false);
        }
        let changes = self.moved[2].iter().map(|change| change.abs());
        if self.scale.is_empty() {
            memory::refill(&mut self.scale, changes)?;
            self.step = step;
            return Ok(true);
        }
        (self.scale.iter_mut().zip(changes)).for_each(|(scale, change)| *scale = scale.max(change));
        Ok(true)
    }

    /// The y of the last move, and the change of the residual that came of it.
    pub fn last_move(&self) -> (&[f64], &[f64]) {
        (&self.moved[0], &self.moved[2])
    }

    /// Whether no residual exceeds `factor` times one that was harmless.
    #[inline]
    pub fn is_familiar(&self, factor: f64, team: &Team) -> bool {
        let rows = self.residual.iter().zip(&self.harmless).zip(&self.scale);
        let is_within = |((r, harmless), scale): ((&f64, &f64), &f64)| {
            r.abs() <= factor * (harmless + 1e-12 * scale)
        };
        !self.harmless.is_empty() && team.all(rows.fold(true, |all, row| all & is_within(row)))
    }

    /// Takes the present residuals for harmless, in place of the earlier ones if `anew`.
    pub fn note_harmless(&mut self, anew: bool) -> Result<(), OutOfMemory> {
        let sizes = self.residual.iter().map(|r| r.abs());
        if anew || self.harmless.is_empty() {
            return memory::refill(&mut self.harmless, sizes);
        }
        (self.harmless.iter_mut().zip(sizes)).for_each(|(most, size)| *most = most.max(size));
        Ok(())
    }

    /// Whether every residual is within `limit` times its scale.
    #[inline]
    pub fn passes(&self, limit: f64, team: &Team) -> bool {
        let rows = self.residual.iter().zip(&self.scale);
        // No early exit, so that the loops are vectorised.
        !self.scale.is_empty()
            && team.all(match self.allowance.is_empty() {
                true => rows.fold(true, |all, (r, scale)| all & (r.abs() <= limit * scale)),
                false => (rows.zip(&self.allowance)).fold(true, |all, ((r, scale), allowance)| {
                    all & (r.abs() <= limit * scale * allowance)
                }),
            })
    }

    /// Lets residuals like the present ones pass `limit` with room to spare.
    pub fn pardon(&mut self, limit: f64) -> Result<(), OutOfMemory> {
        if self.allowance.is_empty() {
            memory::refill(&mut self.allowance, self.residual.iter().map(|_| 1.0))?;
        }
        let rows = self.residual.iter().zip(&self.scale);
        for ((r, scale), allowance) in rows.zip(&mut self.allowance) {
            let needed = 3.0 * r.abs() / (limit * scale);
            if needed.is_finite() {
                *allowance = allowance.max(needed);
            }
        }
        Ok(())
    }

    /// Takes back a part of the pardons, so that none blinds the screen for good.
    pub fn age(&mut self) {
        (self.allowance.iter_mut()).for_each(|allowance| *allowance = (0.9 * *allowance).max(1.0));
    }
}
