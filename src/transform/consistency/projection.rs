//! Putting a nearly consistent point, and its tangents, exactly on the equations.

use super::newton::{FollowerNewton, Freedom};
use super::unsolved::{Stuck, Unsolved};
use crate::memory::{self, refill_with_zeros};
use crate::problem::Perturbations;
use crate::transform::system::{Addresses, Along};

/// A later level can change the branch, and with it the equations of an earlier one.
const MAX_PASSES: usize = 8;

impl FollowerNewton<'_> {
    /// Meets every level. The rates of algebraic variables stay as they are.
    pub fn project(&mut self) -> Result<(), Stuck> {
        self.each_level(|newton, level| newton.solve(level..=level, Freedom::Tolerances))
    }

    /// Goes through the levels until the branch has settled.
    pub(super) fn each_level(
        &mut self,
        mut meet: impl FnMut(&mut Self, isize) -> Result<(), Stuck>,
    ) -> Result<(), Stuck> {
        let lowest = self.follower.shape.lowest_level();
        for _ in 0..MAX_PASSES {
            meet(self, lowest)?;
            let switches = self.follower.switches;
            (lowest + 1..=0).try_for_each(|level| meet(self, level))?;
            if switches == self.follower.switches {
                break;
            }
        }
        Ok(())
    }

    /// Gives the algebraic variables their rates, where those are finite. Level 1 is linear, with the
    /// matrix of level 0, which must be the last one factored.
    pub fn find_algebraic_rates(&mut self) -> Result<(), Stuck> {
        if !self.follower.shape.has_algebraic_variables() {
            return Ok(());
        }
        let (stage, size) = (self.follower.stage(0..=0)?, self.follower.addresses.size);
        let cells = &mut self.follower.cells;
        let guesses = memory::collected(stage.unknowns.iter().map(|&cell| cells[cell + size]))?;
        (stage.unknowns.iter()).for_each(|&cell| cells[cell + size] = 0.0);
        refill_with_zeros(&mut self.work.residual, stage.rows.len())?;
        (self.follower).differentiate(&stage, Along::Time, &mut self.work.residual)?;
        self.work.solve()?;
        for ((&cell, &rate), guess) in stage.unknowns.iter().zip(&self.work.step).zip(guesses) {
            self.follower.cells[cell + size] = if rate.is_finite() { rate } else { guess };
        }
        Ok(())
    }

    /// Makes sensitivities consistent at a consistent point, and gives them their rates.
    pub fn project_tangents(&mut self, mut tangents: Perturbations<'_>) -> Result<(), Stuck> {
        // A variable near zero has a tight tolerance, but its sensitivity need not. By the state's
        // tolerances, the error in that would be passed on to the others, many times enlarged.
        self.move_tangents(&mut tangents, 0, Freedom::Tangent)
    }

    /// Has the tangents meet the levels up to `highest`, each with the freedom that its scale gives.
    pub(super) fn move_tangents(
        &mut self,
        tangents: &mut Perturbations<'_>,
        highest: isize,
        freedom: fn(f64) -> Freedom<'static>,
    ) -> Result<(), Stuck> {
        let addresses = &self.follower.addresses;
        let (size, shift) = (addresses.size, addresses.tangent());
        let (y, first_param) = (addresses.y(), addresses.p().start);
        for level in self.follower.shape.lowest_level()..=highest {
            let stage = self.evaluate(&(level..=level))?;
            let (has_choice, mut regular) = (stage.rows.len() != stage.unknowns.len(), true);
            for (index, values) in tangents.values.chunks_exact_mut(size).enumerate() {
                let tangent = &mut self.follower.cells[shift..2 * shift];
                tangent.fill(0.0);
                tangent[y.clone()].copy_from_slice(values);
                if index < tangents.params {
                    tangent[first_param + index] = 1.0;
                }
                let freedom = freedom(tangents.scales[index]);
                if index == 0 || has_choice && matches!(freedom, Freedom::Tangent(_)) {
                    regular = self.linearise(&stage, freedom)?.is_some();
                }
                let residual = &mut self.work.residual;
                regular &= self
                    .follower
                    .differentiate(&stage, Along::Tangent, residual)?;
                if !regular {
                    let rows = memory::indices(residual.len(), |row| residual[row] != 0.0)?;
                    return Err(Stuck::Unsolved(Unsolved::new(&stage, &rows, |_| false)?));
                }
                self.work.solve()?;
                let tangent = &mut self.follower.cells[shift..2 * shift];
                for (&cell, step) in stage.unknowns.iter().zip(&self.work.step) {
                    tangent[cell] += step;
                }
                let rates = &mut tangents.rates[index * size..][..size];
                self.follower.addresses.unload(tangent, values, rates);
            }
        }
        Ok(())
    }

    /// Gets stuck if there is no solution a little further on, where a run has failed with steps of
    /// `step` after going as far as `span`.
    pub fn find_lock(&mut self, step: f64, span: f64) -> Result<(), Stuck> {
        let point = memory::copied(&self.follower.cells[..self.follower.addresses.tangent()])?;
        let mut ahead = step
            .abs()
            .max(1e-12 * span.abs())
            .max(f64::MIN_POSITIVE)
            .copysign(step);
        let mut cause = None;
        while ahead.abs() <= (1e-3 * span.abs()).max(step.abs()) {
            self.follower.cells[..point.len()].copy_from_slice(&point);
            self.follower.cells[Addresses::TIME] += ahead;
            // The variables that the equations leave free go on as they are going.
            for (value, rate) in self
                .follower
                .addresses
                .y()
                .zip(self.follower.addresses.yp())
            {
                self.follower.cells[value] += ahead * point[rate];
            }
            match self.project() {
                // Close to a lock the forces fail first, but the positions tell the cause.
                Err(Stuck::Unsolved(found)) => {
                    let level = |unsolved: &Unsolved| *unsolved.levels.end();
                    cause = cause.into_iter().chain([found]).min_by_key(level);
                }
                // A singular position is no lock, since the motion goes on beyond it.
                Ok(()) => cause = None,
                Err(other) => return Err(other),
            }
            ahead *= 10.0;
        }
        cause.map_or(Ok(()), |cause| Err(Stuck::Unsolved(cause)))
    }
}
