//! The smallest step that meets linear equations.

use crate::error::Error;
use crate::kernels::PatternLu;
use crate::linear::outcome;
use crate::memory::{self, OutOfMemory};
use crate::problem::Options;
use crate::structure::{Pattern, SparseMatrix};
use crate::transform::system::LevelEquations;

/// Factors A if it is square, and otherwise [I Bᵀ; B 0], where B is A with its rows and columns
/// scaled. The normal equations would square the condition, which a long chain cannot afford.
pub(super) struct LeastChange {
    entries: Vec<[usize; 2]>,
    augmented: bool,
    matrix: SparseMatrix,
    /// Where each entry of A lies in the matrix, and where its mirror image does.
    places: Vec<[usize; 2]>,
    lu: PatternLu,
    row_scales: Vec<f64>,
    mobilities: Vec<f64>,
    right_side: Vec<f64>,
    solution: Vec<f64>,
}

impl LeastChange {
    pub fn new(
        stage: &LevelEquations,
        augmented: bool,
        options: &Options,
    ) -> Result<Self, OutOfMemory> {
        let (rows, columns) = (stage.rows.len(), stage.unknowns.len());
        let shift = if augmented { columns } else { 0 };
        let both = |&[row, column]: &[usize; 2]| {
            let own = (shift + row, column);
            [own, if augmented { (own.1, own.0) } else { own }]
        };
        let diagonal = (0..shift + rows).map(|index| (index, index));
        let all = stage.entries.iter().flat_map(both).chain(diagonal);
        let pattern = Pattern::from_entries(shift + rows, all)?;
        let place = |(row, column)| pattern.position(row, column).expect("it was given");
        Ok(Self {
            entries: memory::copied(&stage.entries)?,
            augmented,
            places: memory::collected(stage.entries.iter().map(|entry| both(entry).map(place)))?,
            matrix: SparseMatrix::zeros(pattern)?,
            lu: PatternLu::new(false, options.isa, options.limits.matrix_entries()),
            row_scales: memory::filled(1.0, rows)?,
            mobilities: memory::filled(1.0, columns)?,
            right_side: memory::filled(0.0, shift + rows)?,
            solution: memory::filled(0.0, shift + rows)?,
        })
    }

    pub fn serves(&self, stage: &LevelEquations, augmented: bool) -> bool {
        (self.augmented, self.row_scales.len(), self.mobilities.len())
            == (augmented, stage.rows.len(), stage.unknowns.len())
            && self.entries == stage.entries
    }

    /// Makes the next factors independent of the earlier ones.
    pub fn forget_pivots(&mut self) {
        self.lu.reset();
    }

    /// Steps are measured in units of `mobilities`, so an unknown with none stays. The rows in
    /// `ignored` need not be met. Gives `false` if the others are singular.
    pub fn factor(
        &mut self,
        slopes: &[f64],
        mobilities: &[f64],
        ignored: &[usize],
        options: &Options,
    ) -> Result<bool, Error> {
        let SparseMatrix { pattern, values } = &mut self.matrix;
        if self.augmented {
            self.mobilities.copy_from_slice(mobilities);
            self.row_scales.fill(0.0);
            for (&[row, column], slope) in self.entries.iter().zip(slopes) {
                self.row_scales[row] += (slope * mobilities[column]).abs();
            }
            (self.row_scales.iter_mut()).for_each(|scale| *scale = scale.recip());
            ignored.iter().for_each(|&row| self.row_scales[row] = 0.0);
            for index in 0..pattern.dim() {
                let row = index.checked_sub(mobilities.len());
                let alone = row.is_none_or(|row| self.row_scales[row] == 0.0);
                values[pattern.position(index, index).expect("it was given")] = alone.into();
            }
        }
        for ((&[row, column], places), slope) in self.entries.iter().zip(&self.places).zip(slopes) {
            let value = slope * self.mobilities[column] * self.row_scales[row];
            (values[places[0]], values[places[1]]) = (value, value);
        }
        outcome(self.lu.factor(&self.matrix), &self.matrix, options)
    }

    /// The step that undoes `residual`.
    pub fn solve(&mut self, residual: &[f64], step: &mut Vec<f64>) -> Result<(), OutOfMemory> {
        let shift = self.solution.len() - residual.len();
        let bottom = &mut self.right_side[shift..];
        for ((side, residual), scale) in bottom.iter_mut().zip(residual).zip(&self.row_scales) {
            *side = -residual * scale;
        }
        if !self.lu.solve(&self.right_side, &mut self.solution) {
            self.solution.fill(f64::NAN);
        }
        let scaled = self.mobilities.iter().zip(&self.solution);
        memory::refill(step, scaled.map(|(mobility, part)| mobility * part))
    }
}
