//! The cheap half of the audit: is each residual within what an error of one tolerance would cause?

use crate::autodiff::Point;
use crate::error::Error;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Checked, Refusal};
use crate::team::Team;

#[derive(Default)]
pub(crate) struct Screen {
    residual: Vec<f64>,
    is_defined: bool,
    /// For each equation, its change when the state moves by its tolerances. Empty if unknown.
    scale: Vec<f64>,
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
        self.forget_scale();
        self.calls = 0;
    }

    pub fn forget_scale(&mut self) {
        self.scale.clear();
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
    /// of a step of size `step` would move, and widens the scale to the change. Gives `false` if
    /// that leaves the domain.
    pub fn widen(
        &mut self,
        problem: &mut Checked<'_>,
        (at, step): (Point<'_>, f64),
        tolerance: impl Fn(usize) -> f64,
        direction: u32,
    ) -> Result<bool, Error> {
        let (n, first) = (at.y.len(), problem.options.team.first());
        if self.moved[2].len() != n {
            (self.moved.iter_mut()).try_for_each(|values| memory::refill_with_zeros(values, n))?;
        }
        let ([y, yp, r], cj) = (&mut self.moved, step.recip());
        let (y, yp, at_yp) = (&mut y[..n], &mut yp[..n], &at.yp[..n]);
        for j in 0..n {
            let shift = tolerance(j) * signed_scatter(first + j, direction);
            // Many residuals end where a variable changes its sign.
            let keeps_sign = shift.abs() < at.y[j].abs();
            let shift = if keeps_sign {
                shift
            } else {
                shift.copysign(at.y[j])
            };
            (y[j], yp[j]) = (at.y[j] + shift, at_yp[j] + cj * shift);
        }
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
        let changes = r.iter().map(|change| change.abs());
        if self.scale.is_empty() {
            memory::refill(&mut self.scale, changes)?;
            return Ok(true);
        }
        (self.scale.iter_mut().zip(changes)).for_each(|(scale, change)| *scale = scale.max(change));
        Ok(true)
    }

    /// The y to which `widen` last moved, and the change of the residual that came of it.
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

/// A fixed number of either sign and of a size from 0.5 to 1, which looks random in both arguments.
#[inline]
pub(crate) fn signed_scatter(index: usize, direction: u32) -> f64 {
    let seed = (index as u32)
        .wrapping_add(direction.wrapping_mul(0x632b_e5ab))
        .wrapping_add(1);
    let mixed = seed.wrapping_mul(0x9e37_79b9);
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b);
    let share = f64::from(mixed as i32) * (1.0 / f64::from(u32::MAX));
    share + 0.5_f64.copysign(share)
}
