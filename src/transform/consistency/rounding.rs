//! How far rounding leaves a consistent point in doubt.
//!
//! That is next to nothing, except near a point where constraints touch, as when a parallelogram of
//! rods lies flat. At a distance d from it, positions are in doubt by ε/d and velocities by ε/d².

use super::newton::{FollowerNewton, Freedom, largest};
use super::unsolved::Stuck;
use crate::autodiff::scatter;
use crate::memory::{self, OutOfMemory};
use crate::transform::system::LevelEquations;

/// Newton's test and the error estimate of a high order both need this much room above the noise.
const MARGIN: f64 = 50.0;
/// No doubt counts for more than this share of the largest value of its level.
const MOST_DOUBT: f64 = 1e-8;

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

    /// Writes the doubt about each of IDA's unknowns that a constraint holds, near the point.
    pub fn find_doubts(&mut self, doubts: &mut [f64]) -> Result<(), Stuck> {
        let (unknowns, lowest) = (
            self.follower.addresses.y(),
            self.follower.shape.lowest_level(),
        );
        (lowest..0).try_for_each(|level| self.solve(level..=level, Freedom::Tolerances))?;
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
