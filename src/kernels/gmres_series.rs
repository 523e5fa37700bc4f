//! GMRES for one preconditioned matrix and many right-hand sides, which learns from each solve.
//!
//! The corrections of successive steps are alike. So where solves are long, each starts from the
//! combination of the last few solutions that leaves the least residual.

use super::Isa;
use super::gmres::{Gmres, GmresGoal, Known, Reached, combine, products};
use crate::memory::{self, OutOfMemory};
use crate::team::Team;

const KEPT: usize = 4;
/// After a solve of fewer iterations, a guess would cost more than it saves.
const LONG: usize = 8;
/// The share of a solve's allowed error that the rounding of its guess may take.
const ROUNDING_SHARE: f64 = 1e-3;

#[derive(Default)]
pub(crate) struct GmresSeries {
    gmres: Gmres,
    known: Known,
    /// Solutions and their products with the matrix. The first `len` count, from the newest back.
    solutions: Vec<Vec<f64>>,
    images: Vec<Vec<f64>>,
    len: usize,
    /// The products of the images with each other.
    gram: [[f64; KEPT]; KEPT],
    /// How far rounding may have taken each image from the true one.
    defects: [f64; KEPT],
    may_guess: bool,
    is_long: bool,
}

impl GmresSeries {
    /// The most vectors that it keeps without guesses, and with them.
    pub const VECTORS: [usize; 2] = [Gmres::VECTORS, Gmres::VECTORS + 2 * (KEPT + 1)];

    /// Begins with another matrix.
    pub fn begin(&mut self, may_guess: bool) {
        (self.known, self.len) = (Known::default(), 0);
        (self.may_guess, self.is_long) = (may_guess, false);
    }

    /// As [`Gmres::solve`].
    pub fn solve<E: From<OutOfMemory>>(
        &mut self,
        isa: Isa,
        team: &Team,
        x: &mut [f64],
        goal: GmresGoal,
        apply: impl FnMut(&[f64], &mut [f64]) -> Result<(), E>,
    ) -> Result<Reached, E> {
        let known = &mut self.known;
        if !(self.may_guess && self.is_long) {
            let reached = (self.gmres).solve_knowing(isa, team, x, goal, (known, 0.0), apply)?;
            self.is_long = reached.iterations >= LONG;
            return Ok(reached);
        }
        let len = std::mem::take(&mut self.len);
        while self.images.len() <= len {
            memory::push(&mut self.solutions, memory::filled(0.0, x.len())?)?;
            memory::push(&mut self.images, memory::filled(0.0, x.len())?)?;
        }
        let (solutions, solution) = self.solutions[..=len].split_at_mut(len);
        let (images, image) = self.images[..=len].split_at_mut(len);
        let (solution, image) = (&mut solution[0][..], &mut image[0][..]);
        let found = products(isa, team, images, x);
        let mut shares = least_squares(self.gram, &found[..len]);
        let rounding = f64::EPSILON * found[len].sqrt();
        let inherited: f64 = (shares.iter().zip(self.defects))
            .map(|(share, defect)| share.abs() * defect)
            .sum();
        let is_trusted =
            inherited <= ROUNDING_SHARE * goal.relative * known.gain * found[len].sqrt();
        let (len, defect) = match is_trusted {
            true => (len, rounding + inherited),
            false => (0, rounding),
        };

        // What a guess leaves is noise, which the error test minds more than a steady bias.
        let relative = 0.5 * goal.relative;
        let goal = GmresGoal { relative, ..goal };
        image.copy_from_slice(x);
        solution.fill(0.0);
        let guessed = team
            .sum(combine(isa, solution, &solutions[..len], &shares, 1.0))
            .sqrt();
        shares = shares.map(|share| -share);
        combine(isa, x, &images[..len], &shares, 1.0);
        let reached = (self.gmres).solve_knowing(isa, team, x, goal, (known, guessed), apply)?;
        for (x, guess) in x.iter_mut().zip(&mut *solution) {
            *x += *guess;
            *guess = *x;
        }
        if self.gmres.subtract_residual(isa, image) {
            let found = products(isa, team, &images[..len], image);
            let place = images.len();
            self.keep(place, &found[..=len], defect);
        }
        Ok(reached)
    }

    /// Puts the pair at this place first. `products` are its image's with those that stay, and with itself.
    fn keep(&mut self, place: usize, products: &[f64], defect: f64) {
        self.solutions[..=place].rotate_right(1);
        self.images[..=place].rotate_right(1);
        self.len = products.len().min(KEPT);
        self.defects.rotate_right(1);
        self.gram.rotate_right(1);
        self.gram.iter_mut().for_each(|row| row.rotate_right(1));
        (self.defects[0], self.gram[0][0]) = (defect, products[products.len() - 1]);
        for k in 1..self.len {
            (self.gram[0][k], self.gram[k][0]) = (products[k - 1], products[k - 1]);
        }
    }
}

/// Solves the normal equations. A vector that adds next to nothing to those before it gets no share.
fn least_squares(mut gram: [[f64; KEPT]; KEPT], products: &[f64]) -> [f64; KEPT] {
    let (len, mut shares, mut inverses) = (products.len(), [0.0; KEPT], [0.0; KEPT]);
    let squares: [f64; KEPT] = std::array::from_fn(|k| gram[k][k]);
    shares[..len].copy_from_slice(products);
    for k in 0..len {
        if gram[k][k] > 1e-6 * squares[k] {
            inverses[k] = gram[k][k].recip();
        }
        for i in k + 1..len {
            let factor = gram[i][k] * inverses[k];
            (k..len).for_each(|j| gram[i][j] -= factor * gram[k][j]);
            shares[i] -= factor * shares[k];
        }
    }
    for k in (0..len).rev() {
        let later: f64 = (k + 1..len).map(|j| gram[k][j] * shares[j]).sum();
        shares[k] = (shares[k] - later) * inverses[k];
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::autodiff::scatter;

    /// The iterations that 40 solves take, whose solutions change slowly, with eigenvalues from 1 to `top`.
    fn iterations(top: f64, relative: f64, learns: bool) -> usize {
        const N: usize = 1500;
        let eigenvalue = |j: usize| 1.0 + (top - 1.0) * (2.0 * scatter(j, 0) - 1.0);
        let (mut series, team) = (GmresSeries::default(), Team::default());
        let goal = GmresGoal {
            absolute: f64::INFINITY,
            relative,
            iterations: 500,
        };
        let solve = |step: usize| {
            let exact = |j| (0.1 * step as f64 * scatter(j, 1) + 40.0 * scatter(j, 2)).sin();
            let mut x = Vec::from_iter((0..N).map(|j| eigenvalue(j) * exact(j)));
            if step == 0 || !learns {
                series.begin(true);
            }
            let reached =
                series.solve::<OutOfMemory>(Isa::detect(), &team, &mut x, goal, |v, product| {
                    (0..N).for_each(|j| product[j] = eigenvalue(j) * v[j]);
                    Ok(())
                });
            let errors: f64 = (0..N).map(|j| (x[j] - exact(j)).powi(2)).sum();
            let squares: f64 = (0..N).map(|j| exact(j).powi(2)).sum();
            assert!(
                errors.sqrt() < 1.1 * relative * squares.sqrt(),
                "{top}, {relative}, {step}"
            );
            reached.unwrap().iterations
        };
        (0..40).map(solve).sum()
    }

    #[test]
    fn what_is_learnt_saves_iterations_and_no_accuracy() {
        for (top, relative) in [(1.05, 3e-3), (15.0, 3e-3)] {
            assert!(5 * iterations(top, relative, true) < 3 * iterations(top, relative, false));
        }
        for (top, relative) in [(1.5, 1e-12), (15.0, 1e-7), (100.0, 1e-12)] {
            assert!(iterations(top, relative, true) <= iterations(top, relative, false) + 40);
        }
    }
}
