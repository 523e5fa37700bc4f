//! A consistent state from rough values, by changing them as little as will do.

use super::newton::{FollowerNewton, Freedom, largest};
use super::unsolved::{Stuck, Unsolved, involved};
use crate::autodiff::{Point, scatter};
use crate::memory;
use crate::transform::elimination::ROUNDING;
use crate::transform::system::Addresses;

/// How a guess may be changed.
#[derive(Clone, Copy)]
pub(in crate::transform) struct Leeway<'l> {
    /// The user's variables that stay.
    pub held: &'l [bool],
    /// The guess is a state that a run has reached, which only an impulse changes.
    pub by_impulse: bool,
}

impl FollowerNewton<'_> {
    /// Starts from `guess`, which is in the user's variables.
    pub fn start(&mut self, guess: Point<'_>, leeway: Leeway<'_>) -> Result<(), Stuck> {
        let unsolved = match self.start_from(guess, leeway) {
            Err(Stuck::Unsolved(unsolved)) if !unsolved.singular => unsolved,
            result => return result,
        };
        // A guess of zero is often a saddle, as for y in x² + y² = 1. Both sides of it are tried.
        let stage = self.follower.stage(unsolved.levels.clone())?;
        let first = self.follower.addresses.y().start;
        let mut zeros = memory::filled(false, guess.y.len())?;
        for index in stage.unknowns.iter().map(|cell| cell - first) {
            if let Some(zero) = zeros.get_mut(index) {
                *zero = !leeway.held[index] && guess.y[index].abs() <= 1e-9 * largest(guess.y);
            }
        }
        let size = 1e-3
            * if largest(guess.y) > 0.0 {
                largest(guess.y)
            } else {
                1.0
            };
        let mut found: Option<Vec<f64>> = None;
        for side in [size, -size].into_iter().filter(|_| zeros.contains(&true)) {
            let nudge = |j: usize| f64::from(zeros[j]) * side * scatter(j, 0);
            let y = memory::collected((guess.y.iter().enumerate()).map(|(j, y)| y + nudge(j)))?;
            if self.start_from(Point { y: &y, ..guess }, leeway).is_err() {
                continue;
            }
            let cells = &self.follower.cells[..self.follower.addresses.tangent()];
            if let Some(other) = &found {
                let apart = |j: &usize| (cells[first + j] - other[first + j]).abs();
                let widest = (0..y.len())
                    .filter(|&j| zeros[j])
                    .max_by(|a, b| apart(a).total_cmp(&apart(b)));
                if let Some(widest) = widest.filter(|j| apart(j) > 1e-6 * size) {
                    return Err(Stuck::Undecided(widest));
                }
            }
            found = Some(memory::copied(cells)?);
        }
        let Some(cells) = found else {
            self.load_guess(guess);
            return Err(Stuck::Unsolved(unsolved));
        };
        self.follower.cells[..cells.len()].copy_from_slice(&cells);
        self.solve(0..=0, Freedom::Tolerances)
    }

    /// Makes the guess the point. Derivatives that it lacks are zero.
    pub fn load_guess(&mut self, guess: Point<'_>) {
        let follower = &mut *self.follower;
        let addresses = &follower.addresses;
        follower.cells[..addresses.tangent()].fill(0.0);
        follower.cells[Addresses::TIME] = guess.t;
        follower.cells[addresses.p()].copy_from_slice(guess.p);
        for (jet, &rate) in follower.shape.jets.iter().zip(guess.yp) {
            follower.cells[addresses.of_jet(jet.rate())] = rate;
        }
        follower.cells[addresses.y()][..guess.y.len()].copy_from_slice(guess.y);
    }

    fn start_from(&mut self, guess: Point<'_>, leeway: Leeway<'_>) -> Result<(), Stuck> {
        let Leeway { held, by_impulse } = leeway;
        self.load_guess(guess);
        self.each_level(|newton, level| {
            if by_impulse && level == -1 {
                newton.apply_impulse()?;
            }
            newton.start_level(level, held)
        })?;
        self.check_rank()?;
        // Held values that meet a constraint only within their tolerances yield after all.
        for level in self.follower.shape.lowest_level()..=0 {
            let stage = self.evaluate(&(level..=level))?;
            self.linearise(&stage, Freedom::Tolerances)?;
            let misses = self.misses(&stage, |cell| 1e-13 * self.follower.cells[cell].abs())?;
            if largest(&misses) > 1.0 && self.holds_any(&stage.unknowns, held) {
                return self.project();
            }
        }
        Ok(())
    }

    fn holds_any(&self, cells: &[usize], held: &[bool]) -> bool {
        let first = self.follower.addresses.y().start;
        cells
            .iter()
            .any(|cell| held.get(cell - first) == Some(&true))
    }

    fn start_level(&mut self, level: isize, held: &[bool]) -> Result<(), Stuck> {
        let stage = self.follower.stage(level..=level)?;
        let (first, has_rate) = (
            self.follower.addresses.y().start,
            &self.follower.shape.has_rate,
        );
        // Algebraic variables and unnamed derivatives give way first: nobody has to guess those.
        if level < 0
            && (stage.unknowns.iter()).any(|cell| has_rate.get(cell - first) != Some(&true))
        {
            let firm = memory::collected(has_rate.iter().zip(held).map(|(a, b)| a | b))?;
            let guess = memory::copied(&self.follower.cells[self.follower.addresses.y()])?;
            match self.solve(level..=level, Freedom::Holding(&firm)) {
                Err(Stuck::Unsolved(unsolved)) if unsolved.held.is_empty() => {
                    self.follower.cells[first..][..guess.len()].copy_from_slice(&guess);
                }
                // What it has moved may help the others to give way, or have gone astray.
                Err(Stuck::Unsolved(_)) => {
                    match self.solve(level..=level, Freedom::Holding(held)) {
                        Err(Stuck::Unsolved(_)) => {
                            self.follower.cells[first..][..guess.len()].copy_from_slice(&guess);
                        }
                        result => return result,
                    }
                }
                Ok(()) => {}
                Err(other) => return Err(other),
            }
        }
        let lowest = self.follower.shape.lowest_level();
        match self.solve(level..=level, Freedom::Holding(held)) {
            // What is held here may still be met by moving what the earlier levels left free.
            Err(Stuck::Unsolved(unsolved)) if level > lowest && !unsolved.held.is_empty() => {
                match self.solve(lowest..=level, Freedom::Holding(held)) {
                    Err(Stuck::Unsolved(joint)) if joint.held.is_empty() => {
                        Err(Stuck::Unsolved(unsolved))
                    }
                    result => result,
                }
            }
            result => result,
        }
    }

    /// Newton's method comes within the square root of rounding of a point where constraints touch,
    /// so they need a wider margin than the rest.
    fn check_rank(&mut self) -> Result<(), Stuck> {
        for level in self.follower.shape.lowest_level()..=0 {
            let stage = self.evaluate(&(level..=level))?;
            if self.linearise(&stage, Freedom::Tolerances)?.is_some() {
                self.drop_uncertain_slopes(&stage)?;
            }
            let found = self.eliminate(&stage, if level < 0 { 1e-7 } else { ROUNDING })?;
            if !found.dependent.is_empty() {
                let rows = involved(&found, &found.dependent)?;
                let mut unsolved = Unsolved::new(&stage, &rows, |_| false)?;
                unsolved.singular = true;
                return Err(Stuck::Unsolved(unsolved));
            }
        }
        Ok(())
    }
}
