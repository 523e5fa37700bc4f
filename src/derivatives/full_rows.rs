//! Rows so long that they would give nearly every column a colour of its own.
//!
//! A model's come from one reverse sweep each. A closure tells one number about such a row for each
//! call, so whole blocks of it are guessed and the guess is tested: that they are as they were last
//! time, or that all their entries are equal. Only where neither holds does a column take a call.

use std::ops::Range;

use super::probing::{Trial, TrialFn};
use super::quotients::Quotients;
use crate::autodiff::{Differentiable, Failure, Point, Tape, Weights, scatter};
use crate::memory::{self, OutOfMemory};
use crate::structure::SparseMatrix;

/// A step is at least this share of its variable, since a long sum has much rounding.
const STEP_SHARE: f64 = 1e-5;
/// A guess must hold to this share of one typical term.
const ACCURACY: f64 = 1e-2;
/// Guessing at a smaller block would not pay.
const SMALLEST_BLOCK: usize = 32;

#[derive(Default)]
pub(super) struct FullRows {
    /// Each with one value for every column.
    rows: Vec<(usize, Vec<f64>)>,
    tape: Tape,
}

impl FullRows {
    pub fn new(rows: &[usize], n: usize) -> Result<Self, OutOfMemory> {
        let mut long = Self::default();
        for &row in rows {
            memory::push(&mut long.rows, (row, memory::filled(0.0, n)?))?;
        }
        Ok(long)
    }

    /// Makes the next evaluation independent of the earlier ones.
    pub fn forget(&mut self) {
        self.rows
            .iter_mut()
            .for_each(|(_, values)| values.fill(0.0));
    }

    /// Copies them to a matrix in whose pattern they are full.
    pub fn store(&self, matrix: &mut SparseMatrix) {
        for (row, values) in &self.rows {
            for (column, &value) in values.iter().enumerate() {
                let place = matrix
                    .pattern
                    .position(*row, column)
                    .expect("the row is full");
                matrix.values[place] = value;
            }
        }
    }

    pub fn exact(
        &mut self,
        model: &dyn Differentiable,
        at: Point,
        weights: Weights,
    ) -> Result<(), Failure> {
        if self.rows.is_empty() {
            return Ok(());
        }
        self.tape.record(model, at)?;
        let (mut unit, mut by_rates) = (memory::filled(0.0, at.y.len())?, memory::copied(at.y)?);
        for (row, values) in &mut self.rows {
            unit[*row] = 1.0;
            self.tape.pull_back(&unit, values, &mut by_rates, &mut []);
            unit[*row] = 0.0;
            for (j, value) in values.iter_mut().enumerate() {
                // A weight of zero drops even an infinite slope.
                let terms = weights.times(j, 1.0).into_iter().zip([*value, by_rates[j]]);
                *value = terms
                    .filter(|&(weight, _)| weight != 0.0)
                    .map(|(a, b)| a * b)
                    .sum();
            }
        }
        Ok(())
    }

    /// Gives `false` if a single column's step left the domain.
    pub fn differences(&mut self, residual: &mut TrialFn, of: Quotients) -> Result<bool, Failure> {
        if self.rows.is_empty() {
            return Ok(true);
        }
        let n = of.r0.len();
        let step = |(j, increment): (usize, &f64)| {
            let own = STEP_SHARE * of.weights.times(j, of.at.y[j])[0].abs();
            own.max(increment.abs()).copysign(*increment)
        };
        let mut search = FullRowSearch {
            steps: memory::collected(of.increments.iter().enumerate().map(step))?,
            noise: memory::filled(0.0, self.rows.len())?,
            rows: &mut self.rows,
            residual,
            of,
            trial: Trial::default(),
        };
        search.trial.load(of.at)?;
        // Diagonal entries tend to differ from the rest, and to change with the step size.
        for k in 0..search.rows.len() {
            let diagonal = search.rows[k].0;
            if !search.measure(diagonal)? {
                return Ok(false);
            }
            search.steps[diagonal] = 0.0;
        }
        search.settle(0..n)
    }
}

struct FullRowSearch<'s, 'r> {
    rows: &'s mut [(usize, Vec<f64>)],
    residual: &'s mut TrialFn<'r>,
    of: Quotients<'s>,
    trial: Trial,
    /// Zero for a column that is settled.
    steps: Vec<f64>,
    /// The rounding of each row.
    noise: Vec<f64>,
}

impl FullRowSearch<'_, '_> {
    fn moves(
        &mut self,
        block: Range<usize>,
        share: impl Fn(usize) -> f64,
    ) -> Result<bool, Failure> {
        let step = |j| self.of.weights.times(j, share(j) * self.steps[j]);
        self.trial.evaluate(self.residual, self.of.at, block, step)
    }

    fn measure(&mut self, j: usize) -> Result<bool, Failure> {
        if self.steps[j] == 0.0 {
            return Ok(true);
        }
        if !self.moves(j..j + 1, |_| 1.0)? {
            self.steps[j] = self.of.increments[j];
            if !self.moves(j..j + 1, |_| 1.0)? {
                return Ok(false);
            }
        }
        for (row, values) in &mut *self.rows {
            values[j] = (self.trial.r[*row] - self.of.r0[*row]) / self.steps[j];
        }
        Ok(true)
    }

    fn settle(&mut self, block: Range<usize>) -> Result<bool, Failure> {
        if block.len() == 1 {
            return self.measure(block.start);
        }
        if block.len() >= SMALLEST_BLOCK && self.guess(block.clone())? {
            return Ok(true);
        }
        let size = match block.len() / SMALLEST_BLOCK {
            0 | 1 => 1,
            parts => block.len().div_ceil(parts.min(16)),
        };
        for start in block.clone().step_by(size) {
            if !self.settle(start..block.end.min(start + size))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Tells whether every row is now known in this block.
    fn guess(&mut self, block: Range<usize>) -> Result<bool, Failure> {
        let n = self.steps.len();
        // For each row that is not as it was, the one value that would explain its change.
        let mut uniform = memory::filled(None, self.rows.len())?;
        for stream in [0, 1] {
            if !self.moves(block.clone(), |j| scatter(j, stream))? {
                return Ok(false);
            }
            let step = |j: usize| scatter(j, stream) * self.steps[j];
            for (k, (row, values)) in self.rows.iter().enumerate() {
                let (base, change) = (self.of.r0[*row], self.trial.r[*row] - self.of.r0[*row]);
                if block.len() == n {
                    let terms = base.abs() + change.abs() / STEP_SHARE;
                    self.noise[k] = 2.0 * f64::EPSILON * (n as f64).sqrt() * terms;
                }
                let terms = block
                    .clone()
                    .map(|j| uniform[k].unwrap_or(values[j]) * step(j));
                let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), term| {
                    (sum + term, size + term.abs())
                });
                if (change - sum).abs() <= ACCURACY * size / block.len() as f64 + self.noise[k] {
                    continue;
                }
                if stream == 1 {
                    return Ok(false);
                }
                uniform[k] = Some(change / block.clone().map(step).sum::<f64>());
            }
            if uniform.iter().all(Option::is_none) {
                return Ok(true);
            }
        }
        for ((_, values), uniform) in self.rows.iter_mut().zip(uniform) {
            let unsettled = block.clone().filter(|&j| self.steps[j] != 0.0);
            unsettled.for_each(|j| values[j] = uniform.unwrap_or(values[j]));
        }
        Ok(true)
    }
}
