//! The modified incomplete LU factorisation, which keeps no entry outside the matrix's pattern.
//!
//! Most of the dropped fill goes to the diagonal, so that the factors act on a smooth vector as the
//! matrix does. Rows are divided by their pivots and unknowns by their typical sizes, which leaves
//! both triangles with a unit diagonal and entries that single precision can hold.

use super::rows::{PackedRows, RowRun};
use crate::memory::{self, OutOfMemory};
use crate::structure::{Pattern, SparseMatrix};

/// On a mesh that leaves a pivot over half its size. Where it would not, or would raise the pivot,
/// the unknowns are not one smooth field, and nothing is made up for.
const SOUND_CHANGE: std::ops::RangeInclusive<f64> = 0.4..=1.0;
/// The share that is made up for of a row's entries for ghosts. With none, a cut acts as a wall, and with
/// all, the factors exaggerate a jump across it.
const GHOST_COMPENSATION: f64 = 0.8;

pub(crate) struct Ilu {
    matrix: PackedRows<f64>,
    lower: PackedRows<f32>,
    upper: PackedRows<f32>,
    runs: Vec<RowRun>,
    /// The share of the dropped fill that is made up for. With all of it, pivots could reach zero.
    compensation: f64,
    /// What turns a right-hand side into the scaled one.
    row_scales: Vec<f64>,
    /// What turns the scaled solution into the true one.
    sizes: Vec<f64>,
    /// While factoring: the next free place of each row, and then the last row to use each column.
    marks: Vec<u32>,
    work: Vec<f64>,
}

impl Ilu {
    /// The memory that it takes, in values of eight bytes.
    pub fn entries(pattern: &Pattern) -> usize {
        5 * pattern.len() / 2 + 4 * pattern.dim()
    }

    /// The last `ghosts` unknowns are those of other ranks. They count in products with the matrix, but
    /// have no rows and no part in the factors.
    pub fn new(pattern: &Pattern, ghosts: usize) -> Result<Self, OutOfMemory> {
        let (all, by_row) = (pattern.dim(), pattern.transposed()?);
        let n = all - ghosts;
        let matrix = PackedRows::new(&by_row, n, |_, _| true)?;
        let upper = PackedRows::new(&by_row, n, |i, j| j > i && j < n)?;
        // On a 3-D mesh of spacing h, the best share falls short of 1 by about 18·h².
        let shortfall = 18.0 / (n as f64).cbrt().powi(2);
        Ok(Self {
            compensation: 1.0 - shortfall.min(0.05),
            runs: RowRun::all(n, |i| matrix.repeats(i) && upper.repeats(i))?,
            matrix,
            lower: PackedRows::new(&by_row, n, |i, j| j < i)?,
            upper,
            row_scales: memory::filled(0.0, n)?,
            sizes: memory::filled(0.0, all)?,
            marks: memory::filled(0, all)?,
            work: memory::filled(0.0, all)?,
        })
    }

    /// `size(j)` is a typical change of unknown `j`. Gives `false` if a pivot is next to zero.
    pub fn factor(&mut self, matrix: &SparseMatrix, size: impl Fn(usize) -> f64) -> bool {
        let n = self.row_scales.len();
        self.marks[..n].copy_from_slice(&self.matrix.starts[..n]);
        for j in 0..self.sizes.len() {
            self.sizes[j] = size(j).max(f64::MIN_POSITIVE);
            let values = &matrix.values[matrix.pattern.span(j)];
            let entries = matrix.pattern.column(j).iter().zip(values);
            for (&row, value) in entries.take_while(|&(&row, _)| (row as usize) < n) {
                let place = &mut self.marks[row as usize];
                self.matrix.values[*place as usize] = value * self.sizes[j];
                *place += 1;
            }
        }
        self.marks.fill(u32::MAX);
        (0..n).all(|i| self.eliminate(i))
    }

    fn eliminate(&mut self, i: usize) -> bool {
        let (work, marks, sizes) = (&mut self.work[..], &mut self.marks[..], &self.sizes[..]);
        (work[i], marks[i]) = (0.0, i as u32);
        for (j, value) in self.matrix.row(i) {
            (work[j], marks[j]) = (value, i as u32);
        }
        let (mut dropped, mut terms) = (0.0, work[i].abs());
        let own = &self.matrix.columns[self.matrix.span(i)];
        for (k, _) in self.lower.row(i) {
            let (factor, span) = (work[k], self.upper.span(k));
            terms += factor.abs() * sizes[i] / sizes[k];
            if span.len() > 16 * own.len() {
                // Going through a full row for every other row would take quadratic time.
                for &j in own {
                    if let Ok(at) = self.upper.columns[span.clone()].binary_search(&j) {
                        work[j as usize] -= factor * f64::from(self.upper.values[span.start + at]);
                    }
                }
                continue;
            }
            for (j, above) in self.upper.row(k) {
                match marks[j] == i as u32 {
                    true => work[j] -= factor * above,
                    // The smooth vector is constant in the unknowns' own units.
                    false => dropped += factor * above / sizes[j],
                }
            }
        }
        let make_up = |pivot: f64, lost: f64| {
            let change = 1.0 - lost * sizes[i] / pivot;
            pivot
                * if SOUND_CHANGE.contains(&change) {
                    change
                } else {
                    1.0
                }
        };
        let (mut pivot, n) = (
            make_up(work[i], self.compensation * dropped),
            self.row_scales.len(),
        );
        if sizes.len() > n {
            let ghosts = self.matrix.row(i).rev().take_while(|&(j, _)| j >= n);
            let cut: f64 = ghosts.map(|(j, value)| value / sizes[j]).sum();
            pivot = make_up(pivot, -GHOST_COMPENSATION * cut);
        }
        let (inverse, mut finite) = (pivot.recip(), true);
        for triangle in [&mut self.lower, &mut self.upper] {
            triangle.set_row(i, |j, _| {
                let value = (work[j] * inverse) as f32;
                finite &= value.is_finite();
                value
            });
        }
        self.matrix.set_row(i, |_, value| value * inverse);
        self.row_scales[i] = inverse;
        finite && inverse.is_finite() && pivot.abs() > 1e-14 * terms
    }

    /// Replaces the right-hand side `x` by that of the scaled and preconditioned system.
    pub fn enter(&self, x: &mut [f64]) {
        (x.iter_mut().zip(&self.row_scales)).for_each(|(x, scale)| *x *= scale);
        for run in &self.runs {
            self.lower.substitute::<false>(run, x);
        }
        self.solve_upper(x);
    }

    /// The matrix of that system times `v`, which includes the ghosts.
    pub fn apply(&self, v: &[f64], x: &mut [f64]) {
        for run in &self.runs {
            self.matrix.multiply(run, v, x);
            self.lower.substitute::<false>(run, x);
        }
        self.solve_upper(x);
    }

    /// Turns a solution of that system into the true unknowns.
    pub fn leave(&self, x: &mut [f64]) {
        x.iter_mut()
            .zip(&self.sizes)
            .for_each(|(x, size)| *x *= size);
    }

    fn solve_upper(&self, x: &mut [f64]) {
        for run in self.runs.iter().rev() {
            self.upper.substitute::<true>(run, x);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::autodiff::scatter;

    /// A full band has no fill, so its incomplete factors are complete.
    #[test]
    fn a_band_is_solved_exactly_whatever_its_runs() {
        const N: usize = 600;
        for (width, stride) in (1..7).flat_map(|width| [(width, 1), (width, 3)]) {
            // Blocks of many lengths, which do not touch.
            let block = |i: usize| i.isqrt().min(15);
            let is_linked = |&(i, j): &(usize, usize)| {
                let apart = i.abs_diff(j);
                block(i) == block(j) && apart % stride == 0 && apart <= width * stride
            };
            let near =
                (0..N).flat_map(|j| (j.saturating_sub(20)..N.min(j + 21)).map(move |i| (i, j)));
            let pattern = Pattern::from_entries(N, near.filter(is_linked)).unwrap();
            let entry = |i, j| if i == j { 15.0 } else { -scatter(i, j as u32) };
            let matrix = SparseMatrix::from_fn(pattern, entry).unwrap();
            let exact = Vec::from_iter((0..N).map(|j| scatter(j, 0)));
            let mut x = vec![0.0; N];
            (matrix.entries()).for_each(|((i, j), value)| x[i] += value * exact[j]);

            let (mut ilu, mut product) = (Ilu::new(&matrix.pattern, 0).unwrap(), vec![0.0; N]);
            assert!(ilu.factor(&matrix, |j| 1.0 + j as f64));
            ilu.enter(&mut x);
            ilu.apply(&x, &mut product);
            for found in [&mut x, &mut product] {
                ilu.leave(found);
                let mut errors = found.iter().zip(&exact).map(|(x, exact)| (x - exact).abs());
                assert!(errors.all(|error| error < 1e-6), "{width}, {stride}");
            }
        }
    }
}
