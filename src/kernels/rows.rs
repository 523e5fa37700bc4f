//! A sparse matrix or triangle, row by row.
//!
//! On a mesh, long runs of rows are alike: each has its entries one column further on than the row
//! before. Such a run is gone through without reading its columns, in a loop of fixed width.

use std::cell::Cell;
use std::ops::Range;

use super::vector::Cells;
use crate::memory::{self, OutOfMemory};
use crate::structure::Pattern;

pub(super) struct PackedRows<T> {
    pub starts: Vec<u32>,
    pub columns: Vec<u32>,
    pub values: Vec<T>,
}

/// Rows that follow each other.
pub(super) struct RowRun {
    rows: Range<usize>,
    alike: bool,
}

impl RowRun {
    /// Cuts `count` rows into runs. `repeats(i)` tells whether row `i` is like the one before.
    pub fn all(count: usize, repeats: impl Fn(usize) -> bool) -> Result<Vec<Self>, OutOfMemory> {
        /// A shorter run does not pay for its set-up, and a longer one would leave the cache.
        const LENGTHS: Range<usize> = 6..256;
        let (mut runs, mut start) = (Vec::<Self>::new(), 0);
        while start < count {
            let limit = count.min(start + LENGTHS.end);
            let end = (start + 1..limit).find(|&i| !repeats(i)).unwrap_or(limit);
            let (rows, alike) = (start..end, end - start >= LENGTHS.start);
            match runs.last_mut() {
                Some(last) if !alike && !last.alike && last.rows.len() < LENGTHS.end => {
                    last.rows.end = end;
                }
                _ => memory::push(&mut runs, Self { rows, alike })?,
            }
            start = end;
        }
        Ok(runs)
    }
}

impl<T: Copy + Default + Into<f64>> PackedRows<T> {
    /// Zeros on the entries `(row, column)` of the first `count` rows that pass `keep`. `by_row` is the
    /// transposed pattern.
    pub fn new(
        by_row: &Pattern,
        count: usize,
        keep: impl Fn(usize, usize) -> bool + Copy,
    ) -> Result<Self, OutOfMemory> {
        let kept = |i| (by_row.column(i).iter()).filter(move |&&j| keep(i, j as usize));
        let len = (0..count).map(|i| kept(i).count()).sum();
        let mut columns = memory::with_capacity(len)?;
        let mut starts = memory::filled(0, count + 1)?;
        for i in 0..count {
            columns.extend(kept(i));
            starts[i + 1] = u32::try_from(columns.len()).map_err(|_| OutOfMemory::of::<T>(len))?;
        }
        let values = memory::filled(T::default(), len)?;
        Ok(Self {
            starts,
            columns,
            values,
        })
    }

    #[inline(always)]
    pub fn span(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    /// Whether a row is like the one before.
    pub fn repeats(&self, row: usize) -> bool {
        let before = self.columns[self.span(row - 1)].iter().map(|j| j + 1);
        before.eq(self.columns[self.span(row)].iter().copied())
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> impl DoubleEndedIterator<Item = (usize, f64)> {
        let span = self.span(row);
        let entries = self.columns[span.clone()].iter().zip(&self.values[span]);
        entries.map(|(&column, &value)| (column as usize, value.into()))
    }

    /// Replaces each value of a row by `new(column, value)`.
    #[inline(always)]
    pub fn set_row(&mut self, row: usize, mut new: impl FnMut(usize, T) -> T) {
        let span = self.span(row);
        for (&column, value) in self.columns[span.clone()]
            .iter()
            .zip(&mut self.values[span])
        {
            *value = new(column as usize, *value);
        }
    }

    /// The entries in each row of a run, if its rows are alike.
    #[inline(always)]
    fn width(&self, run: &RowRun) -> usize {
        usize::from(run.alike) * self.span(run.rows.start).len()
    }

    /// The values of such a run, and the stretch of `x` that each of its diagonals meets.
    #[inline(always)]
    fn diagonals<'x, X, const W: usize>(
        &self,
        run: &RowRun,
        x: &'x [X],
    ) -> (&[[T; W]], [&'x [X]; W]) {
        let (first, len) = (self.starts[run.rows.start] as usize, run.rows.len());
        let mut stretches = [&x[..len]; W];
        for (stretch, &column) in stretches.iter_mut().zip(&self.columns[first..][..W]) {
            *stretch = &x[column as usize..][..len];
        }
        (&self.values[first..].as_chunks().0[..len], stretches)
    }

    /// Sets the run's entries of `product` to those of this matrix times `v`.
    #[inline(always)]
    pub fn multiply(&self, run: &RowRun, v: &[f64], product: &mut [f64]) {
        let product = &mut product[run.rows.clone()];
        with_constant!(self.width(run),
            W in [1 2 3 4 5 6 7 8 9] => {
                let (values, v) = self.diagonals::<_, W>(run, v);
                for i in 0..product.len() {
                    product[i] = (0..W).fold(-0.0, |sum, k| sum + values[i][k].into() * v[k][i]);
                }
            },
            _ => for (i, product) in run.rows.clone().zip(product) {
                *product = self.row(i).fold(-0.0, |sum, (j, entry)| sum + entry * v[j]);
            }
        );
    }

    /// Solves the run's rows of a triangle with a unit diagonal, from the last row up if it is `UPPER`.
    #[inline(always)]
    pub fn substitute<const UPPER: bool>(&self, run: &RowRun, x: &mut [f64]) {
        let x = Cell::from_mut(x).as_slice_of_cells();
        with_constant!(self.width(run),
            W in [1 2 3 4] => self.substitute_alike::<UPPER, W>(run, x),
            _ => for step in 0..run.rows.len() {
                let i = if UPPER { run.rows.end - 1 - step } else { run.rows.start + step };
                let subtract = |sum: f64, (j, entry): (usize, f64)| sum - entry * x[j].get();
                x[i].set(match UPPER {
                    true => self.row(i).rev().fold(x[i].get(), subtract),
                    false => self.row(i).fold(x[i].get(), subtract),
                });
            }
        );
    }

    #[inline(always)]
    fn substitute_alike<const UPPER: bool, const W: usize>(&self, run: &RowRun, x: Cells<'_>) {
        let (values, known) = self.diagonals::<_, W>(run, x);
        let (unknown, len) = (&x[run.rows.clone()], run.rows.len());
        let in_turn = |step: usize, count: usize| if UPPER { count - 1 - step } else { step };
        // Most rows end by waiting for the value found just before, so that one stays in a register.
        let nearest = in_turn(W - 1, W);
        let column = self.columns[self.span(run.rows.start)][nearest] as usize;
        let adjoins = column.abs_diff(run.rows.start) == 1;
        let mut latest = known[nearest][in_turn(0, len)].get();
        for i in (0..len).map(|step| in_turn(step, len)) {
            let mut sum = unknown[i].get();
            for k in (0..W - 1).map(|step| in_turn(step, W)) {
                sum -= values[i][k].into() * known[k][i].get();
            }
            if !adjoins {
                std::hint::cold_path();
                latest = known[nearest][i].get();
            }
            latest = sum - values[i][nearest].into() * latest;
            unknown[i].set(latest);
        }
    }
}
