//! How far rounding leaves a consistent point in doubt.
//!
//! That is next to nothing, except near a point where constraints touch, as when a parallelogram of
//! rods lies flat. At a distance d from it, positions are in doubt by ε/d and velocities by ε/d².
//! Their sensitivities are in doubt by ε/d² and ε/d³.

use super::newton::{FollowerNewton, Freedom, largest};
use super::unsolved::Stuck;
use crate::autodiff::scatter;
use crate::memory::{self, OutOfMemory};
use crate::problem::Perturbations;
use crate::transform::system::LevelEquations;

/// Newton's test and the error estimate of a high order both need this much room above the noise.
const MARGIN: f64 = 50.0;
/// No doubt counts for more than this share of the largest value of its level.
const MOST_DOUBT: f64 = 1e-8;
/// The same for a sensitivity.
const MOST_TANGENT_DOUBT: f64 = 1e-5;
/// Rounding is suspected where a projection moves a sensitivity by more tolerances than this.
const SUSPECT: f64 = 5.0;

impl FollowerNewton<'_> {
    /// Adds `multiple` times its rounding to the residual, and takes the step by the latest factors.
    fn step_with_rounding(
        &mut self,
        stage: &LevelEquations,
        multiple: f64,
    ) -> Result<(), OutOfMemory> {
        let mut rounding = memory::filled(0.0, stage.rows.len())?;
        let cells = &mut self.follower.cells;
        // The slopes have since used the program's cells.
        stage.values.run(cells, &mut self.work.residual)?;
        stage.values.rounding(cells, &mut rounding)?;
        for (row, (residual, rounding)) in self.work.residual.iter_mut().zip(rounding).enumerate() {
            let share = scatter(row, 0).copysign(scatter(row, 1) - 0.75);
            *residual += multiple * f64::EPSILON * share * rounding;
        }
        self.work.solve()?;
        self.mark_origin(stage)?;
        self.move_by(stage, 1.0);
        Ok(())
    }

    /// Whether rounding explains all that the point misses the equations by.
    #[cold]
    pub(super) fn is_rounding(&mut self, stage: &LevelEquations) -> Result<bool, OutOfMemory> {
        let mut rounding = memory::filled(0.0, stage.rows.len())?;
        let cells = &mut self.follower.cells;
        stage.values.run(cells, &mut self.work.residual)?;
        stage.values.rounding(cells, &mut rounding)?;
        let mut rows = self.work.residual.iter().zip(rounding);
        Ok(rows.all(|(residual, rounding)| residual.abs() <= 10.0 * f64::EPSILON * rounding))
    }

    /// Zeroes the latest slopes that are lost in the rounding of the point. Where constraints touch,
    /// Newton's method stops at the square root of rounding, and leaves such slopes.
    pub(super) fn drop_uncertain_slopes(
        &mut self,
        stage: &LevelEquations,
    ) -> Result<(), OutOfMemory> {
        let slopes = memory::copied(&self.work.slopes)?;
        self.step_with_rounding(stage, 20.0)?;
        self.find_slopes(stage)?;
        self.return_to_origin(stage);
        for (beside, slope) in self.work.slopes.iter_mut().zip(slopes) {
            let is_lost = (*beside - slope).abs() > 0.5 * slope.abs();
            *beside = if is_lost { 0.0 } else { slope };
        }
        Ok(())
    }

    /// Writes the doubt about each of IDA's unknowns that a constraint holds, near the point. That about
    /// the tangents follows in `doubts`, times their scales.
    pub fn find_doubts(
        &mut self,
        doubts: &mut [f64],
        tangents: Option<Perturbations<'_>>,
    ) -> Result<(), Stuck> {
        let (size, lowest) = (
            self.follower.addresses.size,
            self.follower.shape.lowest_level(),
        );
        (lowest..0).try_for_each(|level| self.solve(level..=level, Freedom::Tolerances))?;
        let (of_state, of_tangents) = doubts.split_at_mut(size);
        let Some(tangents) = tangents else {
            return self.shake(of_state);
        };
        self.shake_tangents(&tangents, of_state, of_tangents)?;
        let held = self.held_by_constraints()?;
        let each = of_tangents
            .chunks_exact_mut(size)
            .zip(tangents.values.chunks_exact(size));
        for ((doubts, values), scale) in each.zip(tangents.scales) {
            let largest = held.iter().map(|&j| values[j].abs()).fold(0.0, f64::max);
            let most = MOST_TANGENT_DOUBT * largest;
            doubts
                .iter_mut()
                .for_each(|doubt| *doubt = scale * doubt.min(most));
        }
        Ok(())
    }

    /// Projects sensitivities that IDA has interpolated. Where that only adds rounding to them, those
    /// that constraints hold stay as they were.
    pub fn refine_tangents(&mut self, mut tangents: Perturbations<'_>) -> Result<(), Stuck> {
        let (given, held) = (
            memory::copied(tangents.values)?,
            self.held_by_constraints()?,
        );
        self.move_tangents(&mut tangents, 0, Freedom::Tangent)?;
        let (size, first) = (
            self.follower.addresses.size,
            self.follower.addresses.y().start,
        );
        let mut doubts = Vec::new();
        for (start, scale) in (0..).step_by(size).zip(tangents.scales) {
            let in_tolerances = |newton: &Self, change: &dyn Fn(usize) -> f64| {
                let allowed = |j: usize| newton.allowed_at(first + j, scale * given[start + j]);
                let each = held
                    .iter()
                    .map(|&j| scale * change(start + j).abs() / allowed(j));
                each.fold(0.0, f64::max)
            };
            let moved = in_tolerances(self, &|at| tangents.values[at] - given[at]);
            if moved <= SUSPECT {
                continue;
            }
            if doubts.is_empty() {
                doubts = memory::filled(0.0, given.len())?;
                let point =
                    memory::copied(&self.follower.cells[..self.follower.addresses.tangent()])?;
                let shaken =
                    self.shake_tangents(&tangents, &mut memory::filled(0.0, size)?, &mut doubts);
                self.follower.cells[..point.len()].copy_from_slice(&point);
                shaken?;
            }
            if moved <= in_tolerances(self, &|at| doubts[at]) {
                (held.iter()).for_each(|&j| tangents.values[start + j] = given[start + j]);
            }
        }
        Ok(())
    }

    /// The unknowns of the levels below 0.
    fn held_by_constraints(&mut self) -> Result<Vec<usize>, Stuck> {
        let (first, mut held) = (self.follower.addresses.y().start, Vec::new());
        for level in self.follower.shape.lowest_level()..0 {
            for &cell in &self.follower.stage(level..=level)?.unknowns {
                memory::push(&mut held, cell - first)?;
            }
        }
        Ok(held)
    }

    /// Does what `shake` does, and also writes the doubt that this leaves about the tangents.
    fn shake_tangents(
        &mut self,
        tangents: &Perturbations<'_>,
        of_state: &mut [f64],
        of_tangents: &mut [f64],
    ) -> Result<(), Stuck> {
        let mut copy = Perturbations {
            values: &mut memory::copied(tangents.values)?,
            rates: &mut memory::copied(tangents.rates)?,
            ..*tangents
        };
        self.move_tangents(&mut copy, -1, |_| Freedom::Alike)?;
        let before = memory::copied(copy.values)?;
        self.shake(of_state)?;
        self.move_tangents(&mut copy, -1, |_| Freedom::Alike)?;
        for ((doubt, after), before) in of_tangents.iter_mut().zip(&*copy.values).zip(before) {
            *doubt = MARGIN * (after - before).abs();
        }
        Ok(())
    }

    /// Moves a consistent point as rounding might, and writes the doubt that this shows.
    fn shake(&mut self, doubts: &mut [f64]) -> Result<(), Stuck> {
        let (unknowns, lowest) = (
            self.follower.addresses.y(),
            self.follower.shape.lowest_level(),
        );
        for level in lowest..0 {
            let stage = self.evaluate(&(level..=level))?;
            if self.linearise(&stage, Freedom::Alike)?.is_none() {
                break;
            }
            self.step_with_rounding(&stage, 1.0)?;
            let values =
                memory::collected(stage.unknowns.iter().map(|&cell| self.follower.cells[cell]))?;
            let most = MOST_DOUBT * largest(&values);
            for (&cell, step) in stage.unknowns.iter().zip(&self.work.step) {
                doubts[cell - unknowns.start] = (MARGIN * step.abs()).min(most);
            }
        }
        Ok(())
    }
}
