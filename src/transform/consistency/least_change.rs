//! The smallest step that meets linear equations.

use std::sync::{Arc, Weak};

use crate::error::Error;
use crate::kernels::PatternLu;
use crate::linear::outcome;
use crate::memory::{self, OutOfMemory};
use crate::problem::Options;
use crate::structure::{Pattern, SparseMatrix};
use crate::transform::system::LevelEquations;

/// Up to this size `PatternLu` would invert the matrix, which a few solves do not repay.
const TINY: usize = 16;

/// An entry of A.
struct Entry {
    row: u32,
    column: u32,
    /// Where it lies in the matrix, and where its mirror image does.
    places: [usize; 2],
}

/// Factors A if it is square, and otherwise [I Bᵀ; B 0], where B is A with its rows and columns
/// scaled. The normal equations would square the condition, which a long chain cannot afford.
pub(super) struct LeastChange {
    entries: Vec<Entry>,
    /// The stages that are known to have these entries.
    served: [Weak<LevelEquations>; 2],
    augmented: bool,
    matrix: SparseMatrix,
    /// Where the diagonal lies in the matrix.
    diagonal: Vec<usize>,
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
        let all = stage.entries.iter().flat_map(both).chain(diagonal.clone());
        let pattern = Pattern::from_entries(shift + rows, all)?;
        let place = |(row, column)| pattern.position(row, column).expect("it was given");
        let entries = stage.entries.iter().map(|entry| Entry {
            row: entry[0] as u32,
            column: entry[1] as u32,
            places: both(entry).map(place),
        });
        let sparse = cfg!(feature = "sparse") && pattern.dim() <= TINY;
        Ok(Self {
            entries: memory::collected(entries)?,
            served: Default::default(),
            augmented,
            diagonal: memory::collected(diagonal.map(place))?,
            matrix: SparseMatrix::zeros(pattern)?,
            lu: PatternLu::new(sparse, options.isa, options.limits.matrix_entries()),
            row_scales: memory::filled(1.0, rows)?,
            mobilities: memory::filled(1.0, columns)?,
            right_side: memory::filled(0.0, shift + rows)?,
            solution: memory::filled(0.0, shift + rows)?,
        })
    }

    pub fn serves(&mut self, stage: &Arc<LevelEquations>, augmented: bool) -> bool {
        let own = (self.augmented, self.row_scales.len(), self.mobilities.len());
        if own != (augmented, stage.rows.len(), stage.unknowns.len()) {
            return false;
        }
        if (self.served.iter()).any(|known| known.as_ptr() == Arc::as_ptr(stage)) {
            return true;
        }
        let place = |entry: &Entry| [entry.row as usize, entry.column as usize];
        let serves = self
            .entries
            .iter()
            .map(place)
            .eq(stage.entries.iter().copied());
        if serves {
            self.served.swap(0, 1);
            self.served[0] = Arc::downgrade(stage);
        }
        serves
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
        let (values, scales) = (&mut self.matrix.values[..], &mut self.row_scales[..]);
        let entries = self.entries.iter().zip(slopes);
        if self.augmented {
            self.mobilities.copy_from_slice(mobilities);
            scales.fill(0.0);
            for (entry, slope) in entries.clone() {
                scales[entry.row as usize] += (slope * mobilities[entry.column as usize]).abs();
            }
            scales.iter_mut().for_each(|scale| *scale = scale.recip());
            ignored.iter().for_each(|&row| scales[row] = 0.0);
            let (above, below) = self.diagonal.split_at(mobilities.len());
            above.iter().for_each(|&place| values[place] = 1.0);
            for (&place, &scale) in below.iter().zip(&*scales) {
                values[place] = (scale == 0.0).into();
            }
            for (entry, slope) in entries {
                let value = slope * mobilities[entry.column as usize] * scales[entry.row as usize];
                (values[entry.places[0]], values[entry.places[1]]) = (value, value);
            }
        } else {
            entries.for_each(|(entry, &slope)| values[entry.places[0]] = slope);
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
