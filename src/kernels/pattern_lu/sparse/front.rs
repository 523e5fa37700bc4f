//! The partial factorisation of one dense frontal matrix.

use std::array::from_fn;
use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, Par};

use super::stability::{MAX_MULTIPLIER, Unstable, bounded};
use crate::kernels::Isa;

/// Below this many products, an update is over before faer's kernels have started.
const SMALL_UPDATE: usize = 600;

/// How many values follow a front and a Schur complement, so that a column may be read and written
/// in fours.
pub(super) const SLACK: usize = 3;

/// A square matrix in columns, whose first rows and columns are complete and can be eliminated.
pub(super) struct Front<'a> {
    /// With `SLACK` more at the end.
    pub values: &'a mut [f64],
    pub size: usize,
    /// For each complete column, how far below the diagonal its pivot was found.
    pub exchanges: &'a mut [u32],
    pub isa: Isa,
}

impl Front<'_> {
    /// Leaves L and U in the complete columns and rows, with the pivots inverted, and the Schur
    /// complement in `rest`. `scratch` needs room for four columns.
    #[inline(always)]
    pub fn eliminate(
        &mut self,
        rest: &mut [f64],
        scratch: &mut [[f64; 4]],
    ) -> Result<(), Unstable> {
        let (size, width) = (self.size, self.exchanges.len());
        with_constant!(width, W in [1 2 3 4] => self.eliminate_few::<W>(rest, scratch), _ => {
            self.factor_columns(0..width)?;
            self.update(0..width, size);
            let len = size - width;
            for j in 0..len {
                rest[j * len..][..len].copy_from_slice(&self.values[(width + j) * size + width..][..len]);
            }
            Ok(())
        })
    }

    /// Most fronts have so few steps that one pass over the rest does them all.
    #[inline(always)]
    fn eliminate_few<const W: usize>(
        &mut self,
        rest: &mut [f64],
        scratch: &mut [[f64; 4]],
    ) -> Result<(), Unstable> {
        let (size, len) = (self.size, self.size - W);
        for k in 0..W {
            self.pivot(k)?;
            let (left, right) = self.values.split_at_mut((k + 1) * size);
            for j in 0..W - 1 - k {
                subtract(
                    &mut right[j * size..][k..size],
                    &left[k * size..][k + 1..size],
                );
            }
        }
        let fours = len.div_ceil(4);
        let lower = &mut scratch.as_chunks_mut::<W>().0[..fours];
        for k in 0..W {
            let column = self.values[k * size + W..][..4 * fours].as_chunks().0;
            lower
                .iter_mut()
                .zip(column)
                .for_each(|(own, four)| own[k] = *four);
        }
        let block: [[f64; W]; W] = from_fn(|k| from_fn(|i| self.values[k * size + i]));
        for j in 0..len {
            let (above, below) = self.values[(W + j) * size..][..W + 4 * fours].split_at_mut(W);
            let mut upper: [f64; W] = from_fn(|i| above[i]);
            for i in 1..W {
                upper[i] = (0..i).fold(upper[i], |sum, k| sum - block[k][i] * upper[k]);
                above[i] = upper[i];
            }
            // What goes beyond the column is overwritten by the next.
            let targets = rest[j * len..][..4 * fours].as_chunks_mut::<4>().0;
            for ((target, own), lower) in targets
                .iter_mut()
                .zip(below.as_chunks::<4>().0)
                .zip(&*lower)
            {
                let mut four = *own;
                for k in 0..W {
                    four = from_fn(|i| four[i] - lower[k][i] * upper[k]);
                }
                // Keeps the compiler from vectorising across the fours, with shuffles.
                *target = four;
                std::hint::black_box(());
            }
        }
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
    #[inline(always)]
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
            for column in self.values.chunks_exact_mut(self.size).take(self.size) {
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
                            subtract(&mut column[k..], multipliers);
                        }
                    }
                },
            );
        }
        let (l11, mut u12, l21, rest) =
            MatMut::from_column_major_slice_mut(&mut self.values[..size * size], size, size)
                .get_mut(done.start.., done.start..end)
                .split_at_mut(done.len(), done.len());
        solve_unit_lower_triangular_in_place(l11.rb(), u12.rb_mut(), Par::Seq);
        matmul(rest, Accum::Add, l21.rb(), u12.rb(), -1.0, Par::Seq);
    }
}

/// Takes the first entry of `column`, times the multipliers, from the others.
#[inline(always)]
fn subtract(column: &mut [f64], multipliers: &[f64]) {
    let (above, below) = column.split_at_mut(1);
    for (value, multiplier) in below.iter_mut().zip(multipliers) {
        *value -= multiplier * above[0];
    }
}
