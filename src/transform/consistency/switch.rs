//! What a switch of the model does to a consistent state.

use super::newton::FollowerNewton;
use super::unsolved::Stuck;
use crate::autodiff::Point;
use crate::memory;
use crate::problem::Brink;

/// How much further out an equation is looked at, to tell a jump from a slope.
const OUTSIDE: f64 = 100.0;

impl FollowerNewton<'_> {
    /// The equations that jump at this level, by more than `share` of what the tolerances explain.
    pub fn jumping_rows(
        &mut self,
        brink: Brink<'_>,
        level: isize,
        share: f64,
    ) -> Result<Vec<usize>, Stuck> {
        let mut residuals: [Vec<f64>; 4] = Default::default();
        let places = [(0, OUTSIDE), (0, 1.0), (1, OUTSIDE), (1, 1.0)];
        for (residual, (side, distance)) in residuals.iter_mut().zip(places) {
            self.load_beside(brink, side, distance);
            self.evaluate(&(level..=level))?;
            *residual = memory::copied(&self.work.residual)?;
        }
        let [earlier, before, later, after] = &residuals;
        let stage = self.follower.stage(level..=level)?;
        self.find_slopes(&stage)?;
        for (row, jump) in self.work.residual.iter_mut().enumerate() {
            let slopes = (earlier[row] - before[row]).abs() + (later[row] - after[row]).abs();
            *jump = ((after[row] - before[row]).abs() - slopes).max(0.0);
        }
        let misses = self.misses(&stage, |cell| self.allowed(cell))?;
        let rows = (stage.rows.iter().zip(misses)).filter(|(_, miss)| *miss > share);
        let mut found = Vec::new();
        for (&row, _) in rows {
            memory::push(&mut found, row)?;
        }
        Ok(found)
    }

    /// The graph rounds otherwise than the user's code, so only points a little apart are sure to lie
    /// on two branches.
    fn load_beside(&mut self, brink: Brink<'_>, side: usize, distance: f64) {
        let (own, other) = (brink.sides[side], brink.sides[1 - side]);
        let moment = [-brink.moment, brink.moment][side];
        let t = own.t + distance * moment;
        self.follower.load(Point { t, ..own });
        for (j, cell) in self.follower.addresses.y().enumerate() {
            let outwards = 4.0 * (own.y[j] - other.y[j]) + moment * own.yp[j];
            self.follower.cells[cell] += distance * outwards;
        }
    }

    /// Makes the point the last consistent one on the branch of `at`, which lies just before a switch.
    /// A projection may well cross that, so it goes back as far as is needed, up to `step`.
    pub fn approach(&mut self, at: Point<'_>, step: f64) -> Result<f64, Stuck> {
        let mut moment = (10.0 * f64::EPSILON * (at.t.abs() + step.abs())).copysign(step);
        let mut sides = None;
        loop {
            let t = at.t - moment;
            self.follower.load(Point { t, ..at });
            for (cell, rate) in self.follower.addresses.y().zip(at.yp) {
                self.follower.cells[cell] -= moment * rate;
            }
            if sides.is_none() {
                if let Some(code) = self.code.take() {
                    self.follower.follow(code)?;
                }
                sides = Some(self.follower.sides()?);
            }
            let outcome = self.project().and_then(|()| self.find_algebraic_rates());
            moment *= 10.0;
            let is_before = outcome.is_ok() && Some(self.follower.sides()?) == sides;
            if is_before || moment.abs() > step.abs() || moment == 0.0 {
                return outcome.map(|()| t);
            }
        }
    }
}
