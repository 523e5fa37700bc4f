//! The modified incomplete LU factorisation, which keeps no entry outside the matrix's pattern.
//!
//! Most of the dropped fill goes to the diagonal, so that the factors act on a smooth vector as the
//! matrix does. Rows are divided by their pivots and unknowns by their typical sizes, which leaves
//! both triangles with a unit diagonal and entries that single precision can hold.

use crate::memory::{self, OutOfMemory};
use crate::structure::{Pattern, SparseMatrix};

/// The share of the dropped fill that is made up for. With all of it, pivots could reach zero.
const COMPENSATION: f64 = 0.95;
/// On a mesh that leaves a pivot over half its size. Where it would not, or would raise the pivot,
/// the unknowns are not one smooth field, and nothing is made up for.
const SOUND_CHANGE: std::ops::RangeInclusive<f64> = 0.4..=1.0;

/// A matrix, or one of its triangles, row by row.
struct Rows<T> {
    starts: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<T>,
}

impl<T: Copy + Default + Into<f64>> Rows<T> {
    /// Zeros on the entries `(row, column)` that pass `keep`. `by_row` is the transposed pattern.
    fn new(by_row: &Pattern, keep: impl Fn(usize, usize) -> bool) -> Result<Self, OutOfMemory> {
        let count = by_row.entries().filter(|&(j, i)| keep(i, j)).count();
        let mut columns = memory::with_capacity(count)?;
        let mut starts = memory::filled(0, by_row.dim() + 1)?;
        for i in 0..by_row.dim() {
            columns.extend(by_row.column(i).iter().filter(|&&j| keep(i, j as usize)));
            starts[i + 1] =
                u32::try_from(columns.len()).map_err(|_| OutOfMemory::of::<T>(count))?;
        }
        let values = memory::filled(T::default(), count)?;
        Ok(Self {
            starts,
            columns,
            values,
        })
    }

    #[inline(always)]
    fn span(&self, row: usize) -> std::ops::Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    #[inline(always)]
    fn row(&self, row: usize) -> impl DoubleEndedIterator<Item = (usize, f64)> {
        let span = self.span(row);
        let entries = self.columns[span.clone()].iter().zip(&self.values[span]);
        entries.map(|(&column, &value)| (column as usize, value.into()))
    }

    /// Replaces each value of a row by `new(column, value)`.
    #[inline(always)]
    fn set_row(&mut self, row: usize, mut new: impl FnMut(usize, T) -> T) {
        let span = self.span(row);
        for (&column, value) in self.columns[span.clone()]
            .iter()
            .zip(&mut self.values[span])
        {
            *value = new(column as usize, *value);
        }
    }
}

pub(crate) struct Ilu {
    matrix: Rows<f64>,
    lower: Rows<f32>,
    upper: Rows<f32>,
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

    pub fn new(pattern: &Pattern) -> Result<Self, OutOfMemory> {
        let (n, by_row) = (pattern.dim(), pattern.transposed()?);
        Ok(Self {
            matrix: Rows::new(&by_row, |_, _| true)?,
            lower: Rows::new(&by_row, |i, j| j < i)?,
            upper: Rows::new(&by_row, |i, j| j > i)?,
            row_scales: memory::filled(0.0, n)?,
            sizes: memory::filled(0.0, n)?,
            marks: memory::filled(0, n)?,
            work: memory::filled(0.0, n)?,
        })
    }

    /// `size(j)` is a typical change of unknown `j`. Gives `false` if a pivot is next to zero.
    pub fn factor(&mut self, matrix: &SparseMatrix, size: impl Fn(usize) -> f64) -> bool {
        let n = self.sizes.len();
        self.marks.copy_from_slice(&self.matrix.starts[..n]);
        for j in 0..n {
            self.sizes[j] = size(j).max(f64::MIN_POSITIVE);
            let values = &matrix.values[matrix.pattern.span(j)];
            for (&row, value) in matrix.pattern.column(j).iter().zip(values) {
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
        let change = 1.0 - COMPENSATION * dropped * sizes[i] / work[i];
        let pivot = work[i]
            * if SOUND_CHANGE.contains(&change) {
                change
            } else {
                1.0
            };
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
        for (i, scale) in self.row_scales.iter().enumerate() {
            x[i] = (self.lower.row(i)).fold(x[i] * scale, |sum, (j, entry)| sum - entry * x[j]);
        }
        self.solve_upper(x);
    }

    /// The matrix of that system times `v`.
    pub fn apply(&self, v: &[f64], x: &mut [f64]) {
        // The product is computed while the substitution waits for the row before.
        for i in 0..x.len() {
            let product = (self.matrix.row(i)).fold(0.0, |sum, (j, entry)| sum + entry * v[j]);
            x[i] = (self.lower.row(i)).fold(product, |sum, (j, entry)| sum - entry * x[j]);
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
        for i in (0..x.len()).rev() {
            x[i] = (self.upper.row(i).rev()).fold(x[i], |sum, (j, entry)| sum - entry * x[j]);
        }
    }
}
