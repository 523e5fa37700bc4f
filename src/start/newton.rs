//! Newton's method, damped so that it follows the path from the guess along which all residuals
//! shrink in proportion. That path crosses no fold and no pole, so it defines the guess's branch.

use super::line::{KEPT, Line, StartEquations, crosses};
use super::site::Site;
use crate::error::Error;
use crate::memory;

#[derive(Clone, Copy)]
pub(super) struct Newton {
    pub iterations: usize,
    /// A relative change below which the iteration ends.
    pub accuracy: f64,
    /// The rates then follow in one step once the values are right, and need no damping.
    pub linear_in_rates: bool,
    /// Takes any step that gets closer on the whole, wherever it lands.
    pub bold: bool,
}

/// The damping falls ever faster on the way into a fold. This many falls end the attempt.
const MAX_FALLS: usize = 6;

impl Newton {
    pub fn new(linear_in_rates: bool) -> Self {
        Self {
            iterations: 200,
            accuracy: 1e-11,
            linear_in_rates,
            bold: false,
        }
    }

    /// Moves `state` to a solution, or gives `false` and leaves it anywhere.
    pub fn solve(
        self,
        site: &mut Site<'_>,
        equations: &mut dyn StartEquations,
        state: &mut Vec<f64>,
    ) -> Result<bool, Error> {
        let (team, mut line) = (site.team, Line::new(site.n)?);
        if !equations.residual(site, state, &mut line.r)? {
            return Ok(false);
        }
        let (mut damping, mut falls) = (1.0_f64, 0);
        // Half the budget is left for other attempts.
        for _ in 0..self.iterations.min(site.budget.div_ceil(2)) {
            if falls == MAX_FALLS {
                break;
            }
            site.budget -= 1;
            if !line.aim(site, equations, state)? {
                break;
            }
            let is_settled = |change: &[f64], noise: &[f64], state: &[f64], k: usize| {
                change[k].abs() <= self.accuracy * state[k].abs() + noise[k]
            };
            let open = (0..state.len()).find(|&k| !is_settled(&line.full, &line.noise, state, k));
            if team.all(open.is_none()) {
                finish(site, state, &line.full);
                return Ok(true);
            }
            line.judged = if self.linear_in_rates && team.any(open.is_some_and(|k| k < site.n)) {
                site.n
            } else {
                state.len()
            };
            let is_within = |change: &[f64], noise: &[f64], share: f64| {
                (0..state.len())
                    .all(|k| change[k].abs() <= share * site.allowed(k, state[k]) + noise[k])
            };
            let [close, negligible] =
                [1.0, 1e-9].map(|share| team.all(is_within(&line.full, &line.noise, share)));

            // Close to a solution, only rounding can keep a moderate damping from working.
            let least = if close { 1e-3 } else { 0.0 };
            let first = if close { 1.0 } else { (8.0 * damping).min(1.0) };
            let Some((taken, miss)) =
                line.search(site, equations, state, [first, least], self.bold)?
            else {
                return Ok(close);
            };
            std::mem::swap(state, &mut line.trial);
            if team.all((0..state.len()).all(|k| is_settled(&line.next, &line.noise, state, k)))
                || (negligible && taken == 1.0 && miss < 0.3)
            {
                finish(site, state, &line.next);
                return Ok(true);
            }
            falls += usize::from(taken < 0.01 && taken < 0.5 * damping);
            damping = taken;
        }
        Ok(false)
    }

    /// Like `solve`, in full steps, except that each variable stops short of zero. That suits products
    /// of positive amounts, where the damped path can lead to negative ones.
    pub fn solve_keeping_signs(
        self,
        site: &mut Site<'_>,
        equations: &mut dyn StartEquations,
        state: &mut [f64],
    ) -> Result<bool, Error> {
        let (n, mut line) = (site.n, Line::new(site.n)?);
        let (start, mut last) = (memory::copied(state)?, memory::filled(0.0, n)?);
        for _ in 0..site.budget.min(100) {
            site.budget -= 1;
            if !equations.residual(site, state, &mut line.r)?
                || !line.aim(site, equations, state)?
            {
                break;
            }
            let Line { full, noise, .. } = &line;
            if site
                .team
                .all((0..2 * n).all(|k| full[k].abs() <= self.accuracy * state[k].abs() + noise[k]))
            {
                finish(site, state, full);
                return Ok(true);
            }
            let repeats = (0..n).all(|j| {
                (full[j] - last[j]).abs() <= 1e-3 * full[j].abs() + 1e-6 * state[j].abs() + noise[j]
            });
            last.copy_from_slice(&full[..n]);
            let mut is_held = false;
            for (k, value) in state.iter_mut().enumerate() {
                let target = *value + full[k];
                let holds = k < n && (crosses(start[k], target) || !site.allows(k, target));
                *value = if holds { KEPT * *value } else { target };
                is_held |= holds;
            }
            // The solution does lie on the other side.
            if site.team.any(is_held) && site.team.all(repeats) {
                break;
            }
        }
        Ok(false)
    }
}

/// Adds a last, minute correction, except across zero.
fn finish(site: &Site<'_>, state: &mut [f64], change: &[f64]) {
    for (k, (value, change)) in state.iter_mut().zip(change).enumerate() {
        if !crosses(*value, *value + change) && site.allows(k, *value + change) {
            *value += change;
        }
    }
}
