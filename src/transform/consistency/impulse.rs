//! The jump that an impulse causes.
//!
//! When a voltage source steps or a track turns a corner, the algebraic variables are infinite for an
//! instant. The equations that are not differentiated hold through it, and so conserve charge or
//! momentum. That decides the jump, which is not the least change unless all masses are equal.

use super::newton::{FollowerNewton, Freedom};
use super::unsolved::Stuck;
use crate::memory;

/// The steps along a jump on which the capacitances may change.
const STEPS: usize = 32;

impl FollowerNewton<'_> {
    /// Meets level −1 but for a small error, if level 0 is regular. With the matrix J of level 0,
    /// the jump obeys J·dz = −r·ds for s from 0 to 1, where r is what level −1 lacks.
    pub(super) fn apply_impulse(&mut self) -> Result<(), Stuck> {
        self.evaluate(&(-1..=-1))?;
        let (stage, follower) = (self.follower.stage(0..=0)?, &*self.follower);
        let mut lacks = self.work.residual.iter();
        let lacks = memory::collected(stage.rows.iter().map(|&row| {
            match follower.shape.offsets.differentiations[row] {
                0 => 0.0,
                _ => *lacks.next().expect("both levels have it"),
            }
        }))?;
        // Each column that is a rate, with the cell that it is the rate of.
        let (rates, size) = (follower.addresses.yp(), follower.addresses.size);
        let mut moved = Vec::new();
        for (column, cell) in stage.unknowns.iter().enumerate() {
            if rates.contains(cell) {
                memory::push(&mut moved, (column, cell - size))?;
            }
        }

        // The classical Runge-Kutta method.
        let mut start = memory::collected(moved.iter().map(|&(_, cell)| follower.cells[cell]))?;
        let (mut end, mut is_first) = (memory::copied(&start)?, true);
        for _ in 0..STEPS {
            for (weight, reach) in [(1.0, 0.5), (2.0, 0.5), (2.0, 1.0), (1.0, 0.0)] {
                if self.linearise(&stage, Freedom::Tolerances)?.is_none() {
                    return Ok(());
                }
                memory::refill(&mut self.work.residual, lacks.iter().copied())?;
                self.work.solve()?;
                let step = &self.work.step;
                if step.iter().any(|change| !change.is_finite()) {
                    return Ok(());
                }
                let is_slight = |&(column, cell): &(usize, usize)| {
                    step[column].abs() <= 100.0 * self.allowed(cell)
                };
                if std::mem::take(&mut is_first) && moved.iter().all(is_slight) {
                    for &(column, cell) in &moved {
                        self.follower.cells[cell] += step[column];
                    }
                    return Ok(());
                }
                for (k, &(column, cell)) in moved.iter().enumerate() {
                    let change = step[column] / STEPS as f64;
                    end[k] += weight / 6.0 * change;
                    self.follower.cells[cell] = if reach > 0.0 {
                        start[k] + reach * change
                    } else {
                        end[k]
                    };
                }
            }
            start.copy_from_slice(&end);
        }
        Ok(())
    }
}
