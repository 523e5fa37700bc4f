//! Bringing a Jacobian up to date in two evaluations, if only its diagonal has changed.
//!
//! That is so where each equation has one rate, and is linear in its other variables. A step in all columns
//! at once gives the diagonal, and the matrix must then predict another such step.

use std::iter;

use crate::autodiff::{Failure, scatter};
use crate::memory::refill;
use crate::structure::SparseMatrix;

/// The evaluations in full that follow a failure.
const PAUSE: usize = 4;

#[derive(Default)]
pub(super) struct Renewal {
    /// The evaluations to come before the next try. `None` while there are no values to renew.
    pub pause: Option<usize>,
    /// Where the values of the diagonal lie.
    places: Vec<usize>,
    /// For each row and step, the change that the other entries do not explain.
    unexplained: Vec<[f64; 2]>,
}

/// Column `j`'s part in each of the two steps, as a share of its scale.
#[inline]
pub(super) fn shares(j: usize) -> [f64; 2] {
    [1.0, 2.0 * scatter(j, 0) - 1.0]
}

impl Renewal {
    /// `change(k, rows)` sets entry `k` of each row to its change under step `k`, if it can. The second may
    /// be mispredicted by `rounding` times the diagonal's part in the first. `false` leaves no values.
    pub fn attempt(
        &mut self,
        matrix: &mut SparseMatrix,
        scale: impl Fn(usize) -> f64,
        rounding: f64,
        mut change: impl FnMut(usize, &mut [[f64; 2]]) -> Result<bool, Failure>,
    ) -> Result<bool, Failure> {
        if self.pause != Some(0) {
            self.pause = self.pause.map(|left| left - 1);
            return Ok(false);
        }
        let n = matrix.pattern.dim();
        if self.places.len() != n {
            refill(&mut self.unexplained, iter::repeat_n([0.0; 2], n))?;
            let place = |j| matrix.pattern.position(j, j).expect("the pattern has it");
            refill(&mut self.places, (0..n).map(place))?;
        }
        let holds = change(0, &mut self.unexplained)?
            && change(1, &mut self.unexplained)?
            && self.explain(matrix, scale, rounding);
        self.pause = Some(if holds { 0 } else { PAUSE });
        Ok(holds)
    }

    fn explain(
        &mut self,
        matrix: &mut SparseMatrix,
        scale: impl Fn(usize) -> f64,
        rounding: f64,
    ) -> bool {
        let unexplained = &mut self.unexplained[..];
        for (j, &place) in self.places.iter().enumerate() {
            matrix.values[place] = 0.0;
            let steps = shares(j).map(|share| share * scale(j));
            for (row, value) in matrix.column(j) {
                unexplained[row] = [0, 1].map(|k| unexplained[row][k] - value * steps[k]);
            }
        }
        let mut holds = true;
        for (j, (&place, &[first, second])) in self.places.iter().zip(&*unexplained).enumerate() {
            matrix.values[place] = first / scale(j);
            holds &= (second - first * shares(j)[1]).abs() <= rounding * first.abs();
        }
        holds
    }
}
