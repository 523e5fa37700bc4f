//! A Jacobian's values on a coloured pattern.

use std::iter;

use super::colouring::Colouring;
use crate::memory::{self, OutOfMemory, refill};
use crate::pattern::Pattern;

/// Column `j` of the matrix is `a_j · ∂F/∂y_j + b_j · ∂F/∂y'_j`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Weights<'a> {
    /// `a = 1` and `b = cj`.
    Iteration {
        cj: f64,
    },
    PerColumn {
        y: &'a [f64],
        yp: &'a [f64],
    },
}

impl Weights<'_> {
    /// `[a, b]` of a column, times `factor`.
    #[inline]
    pub(super) fn times(self, column: usize, factor: f64) -> [f64; 2] {
        match self {
            Self::Iteration { cj } => [factor, cj * factor],
            Self::PerColumn { y, yp } => [y[column] * factor, yp[column] * factor],
        }
    }
}

/// A pattern with its colouring and its values.
pub(super) struct Matrix {
    pub pattern: Pattern,
    pub colouring: Colouring,
    pub values: Vec<f64>,
}

impl Matrix {
    pub fn new(pattern: Pattern) -> Result<Self, OutOfMemory> {
        Ok(Self {
            colouring: Colouring::new(&pattern, pattern.dim())?,
            values: memory::filled(0.0, pattern.len())?,
            pattern,
        })
    }

    /// Whether a missing entry could be taken for that of another column.
    pub fn shares_colours(&self) -> bool {
        self.colouring.len() < self.pattern.dim()
    }

    /// The rows of a column, each with its value.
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
