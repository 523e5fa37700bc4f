//! A matrix in compressed columns.

use std::iter;

use super::pattern::Pattern;
use crate::finite::first_non_finite;
use crate::memory::{self, OutOfMemory, refill};

/// One value for each entry of a pattern.
#[derive(Clone, Debug)]
pub(crate) struct SparseMatrix {
    pub pattern: Pattern,
    pub values: Vec<f64>,
}

impl SparseMatrix {
    pub fn zeros(pattern: Pattern) -> Result<Self, OutOfMemory> {
        let values = memory::filled(0.0, pattern.len())?;
        Ok(Self { pattern, values })
    }

    /// The matrix on `pattern` whose entries are `value(row, column)`.
    pub fn from_fn(
        pattern: Pattern,
        value: impl Fn(usize, usize) -> f64,
    ) -> Result<Self, OutOfMemory> {
        let mut values = memory::with_capacity(pattern.len())?;
        values.extend(pattern.entries().map(|(i, j)| value(i, j)));
        Ok(Self { pattern, values })
    }

    /// An entry outside the pattern is zero.
    pub fn get(&self, row: usize, column: usize) -> f64 {
        (self.pattern.position(row, column)).map_or(0.0, |at| self.values[at])
    }

    pub fn entries(&self) -> impl Iterator<Item = ((usize, usize), f64)> + Clone {
        self.pattern.entries().zip(self.values.iter().copied())
    }

    pub fn first_non_finite(&self) -> Option<((usize, usize), f64)> {
        self.entries().nth(first_non_finite(&self.values)?)
    }

    /// The rows of a column, each with its value.
    #[inline]
    pub fn column(&self, column: usize) -> impl Iterator<Item = (usize, f64)> {
        let rows = self.pattern.column(column).iter().map(|&row| row as usize);
        rows.zip(self.values[self.pattern.span(column)].iter().copied())
    }

    #[inline]
    pub fn column_mut(&mut self, column: usize) -> impl Iterator<Item = (usize, &mut f64)> {
        let rows = self.pattern.column(column).iter().map(|&row| row as usize);
        rows.zip(&mut self.values[self.pattern.span(column)])
    }

    /// For each row, its product with `vector` and the sum of the sizes of the terms.
    pub fn multiply(
        &self,
        vector: impl Fn(usize) -> f64,
        out: &mut Vec<[f64; 2]>,
    ) -> Result<(), OutOfMemory> {
        refill(out, iter::repeat_n([0.0; 2], self.pattern.dim()))?;
        for column in 0..self.pattern.dim() {
            let factor = vector(column);
            let values = &self.values[self.pattern.span(column)];
            for (&row, value) in self.pattern.column(column).iter().zip(values) {
                let [sum, size] = &mut out[row as usize];
                *sum += value * factor;
                *size += (value * factor).abs();
            }
        }
        Ok(())
    }
}
