//! F = 0 in one unknown per variable: its value, its rate, or both in a fixed ratio.

use super::line::StartEquations;
use super::site::Site;
use super::slopes::{Search, StartSlopes, add, product, slopes};
use crate::error::Error;
use crate::memory;
use crate::structure::SparseMatrix;

pub(super) struct Plain<'p> {
    moves: &'p [f64],
    inertia: Option<Inertia<'p>>,
    matrix: Option<SparseMatrix>,
}

/// Adds `mass`·(u − `from`)/`step` to the equations, for the unknowns u.
#[derive(Clone, Copy)]
pub(super) struct Inertia<'i> {
    pub mass: &'i SparseMatrix,
    pub from: &'i [f64],
    pub step: f64,
}

impl<'p> Plain<'p> {
    pub fn new(moves: &'p [f64], inertia: Option<Inertia<'p>>) -> Self {
        Self {
            moves,
            inertia,
            matrix: None,
        }
    }

    /// The entry of a state that is the unknown of variable `j`.
    fn unknown(&self, j: usize) -> usize {
        let rate = self.moves.len() / 2 + j;
        if self.moves[rate] == 0.0 { j } else { rate }
    }
}

impl StartEquations for Plain<'_> {
    fn residual(&self, site: &mut Site<'_>, state: &[f64], r: &mut [f64]) -> Result<bool, Error> {
        let inside = site.residual(state, r)?;
        if let Some(Inertia { mass, from, step }) = self.inertia {
            let speed = |j| (state[self.unknown(j)] - from[self.unknown(j)]) / step;
            (r.iter_mut().zip(product(site, mass, speed)?)).for_each(|(r, force)| *r += force);
        }
        Ok(inside)
    }

    fn linearise(
        &mut self,
        site: &mut Site<'_>,
        state: &[f64],
        r: &[f64],
    ) -> Result<Option<Vec<f64>>, Error> {
        // Differences need the very bits of the user's residual.
        let mut own = memory::copied(r)?;
        if self.inertia.is_some() && !site.residual(state, &mut own)? {
            return Ok(None);
        }
        let Some(found) = slopes(site, (state, &own), self.moves, Search::Regular)? else {
            return Ok(None);
        };
        let StartSlopes {
            mut matrix,
            rounding,
        } = found;
        if let Some(inertia) = self.inertia {
            add(&mut matrix, inertia.mass, |_| inertia.step.recip());
        }
        let sizes =
            memory::collected((0..site.n).map(|j| site.allowed(j, state[self.unknown(j)])))?;
        let regular = site.factor(self.matrix.insert(matrix), |j| sizes[j])?;
        Ok(regular.then_some(rounding))
    }

    fn correction(
        &self,
        site: &mut Site<'_>,
        _state: &[f64],
        r: &[f64],
        change: &mut [f64],
    ) -> Result<bool, Error> {
        let matrix = self.matrix.as_ref().expect("`linearise` comes first");
        let (values, rates) = change.split_at_mut(site.n);
        let solved = site.solve(matrix, r, values)?;
        rates.copy_from_slice(values);
        (change.iter_mut().zip(self.moves)).for_each(|(change, moves)| *change *= -moves);
        Ok(solved)
    }
}
