//! The partial factorisation of one dense frontal matrix.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, Par};

use super::stability::{MAX_MULTIPLIER, Unstable, bounded};
use crate::kernels::Isa;

/// Below this many products, an update is over before faer's kernels have started.
const SMALL_UPDATE: usize = 600;

/// A square matrix in columns, whose first rows and columns are complete and can be eliminated.
pub(super) struct Front<'a> {
    pub values: &'a mut [f64],
    pub size: usize,
    /// For each complete column, how far below the diagonal its pivot was found.
    pub exchanges: &'a mut [u32],
    pub isa: Isa,
}

impl Front<'_> {
    /// Leaves L and U in the complete columns and rows, with the pivots inverted, and the Schur
    /// complement in the rest.
    pub fn eliminate(&mut self) -> Result<(), Unstable> {
        let width = self.exchanges.len();
        self.factor_columns(0..width)?;
        self.update(0..width, self.size);
        Ok(())
    }

    fn factor_columns(&mut self, columns: Range<usize>) -> Result<(), Unstable> {
        if columns.len() == 1 {
            return self.pivot(columns.start);
        }
        let middle = columns.start + columns.len() / 2;
        self.factor_columns(columns.start..middle)?;
        self.update(columns.start..middle, columns.end);
        self.factor_columns(middle..columns.end)
    }

    /// Makes a column of L from column `k`, with the best pivot among the complete rows.
    fn pivot(&mut self, k: usize) -> Result<(), Unstable> {
        let column = &self.values[k * self.size..][..self.exchanges.len()];
        let larger = |a: usize, b: usize| {
            if column[b].abs() > column[a].abs() {
                b
            } else {
                a
            }
        };
        let best = (k + 1..column.len()).fold(k, larger);
        self.exchanges[k] = (best - k) as u32;
        if best != k {
            for column in self.values.chunks_exact_mut(self.size) {
                column.swap(k, best);
            }
        }
        let column = &mut self.values[k * self.size..][k..self.size];
        let inverse = 1.0 / column[0];
        column[0] = inverse;
        let below = &mut column[1..];
        below.iter_mut().for_each(|value| *value *= inverse);
        if inverse.is_normal() && bounded(below, MAX_MULTIPLIER) {
            Ok(())
        } else {
            Err(Unstable)
        }
    }

    /// Applies the factored columns `done` to those from there to `end`.
    fn update(&mut self, done: Range<usize>, end: usize) {
        let size = self.size;
        if done.len() * (end - done.end) * (size - done.end) < SMALL_UPDATE {
            let (left, right) = self.values[..end * size].split_at_mut(done.end * size);
            return self.isa.run(
                #[inline(always)]
                || {
                    for k in done {
                        let multipliers = &left[k * size..][k + 1..size];
                        for column in right.chunks_exact_mut(size) {
                            let (above, below) = column.split_at_mut(k + 1);
                            for (value, multiplier) in below.iter_mut().zip(multipliers) {
                                *value -= multiplier * above[k];
                            }
                        }
                    }
                },
            );
        }
        let (l11, mut u12, l21, rest) =
            MatMut::from_column_major_slice_mut(self.values, size, size)
                .get_mut(done.start.., done.start..end)
                .split_at_mut(done.len(), done.len());
        solve_unit_lower_triangular_in_place(l11.rb(), u12.rb_mut(), Par::Seq);
        matmul(rest, Accum::Add, l21.rb(), u12.rb(), -1.0, Par::Seq);
    }
}
