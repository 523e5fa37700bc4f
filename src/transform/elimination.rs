//! Which rows of a sparse matrix are combinations of the others.
//!
//! An entry counts as zero when it has cancelled against the numbers that it was computed from. So
//! the answer does not depend on the units of the rows or of the columns.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::mem;

use crate::memory::{self, OutOfMemory};

/// What is left of a number that has cancelled but for rounding.
pub(super) const ROUNDING: f64 = 1e-11;

#[derive(Clone, Copy)]
struct Coefficient {
    column: usize,
    value: f64,
    /// The largest number that went into `value`.
    size: f64,
}

/// Gaussian elimination that takes the shortest row next.
pub(super) struct Elimination {
    /// The rows that the others reduce to nothing.
    pub dependent: Vec<usize>,
    /// For each row, the multiples of other rows that were added to it.
    additions: Vec<Vec<(usize, f64)>>,
    /// For each row, when its turn came.
    turns: Vec<usize>,
}

impl Elimination {
    /// `entries` are (row, column, value), without repeats. An entry vanishes once it is below
    /// `tolerance` times the numbers that went into it.
    pub fn new(
        (row_count, column_count): (usize, usize),
        entries: impl Iterator<Item = (usize, usize, f64)>,
        tolerance: f64,
    ) -> Result<Self, OutOfMemory> {
        let mut rows = memory::filled(Vec::new(), row_count)?;
        let mut rows_of = memory::filled(Vec::new(), column_count)?;
        for (row, column, value) in entries.filter(|entry| entry.2 != 0.0) {
            let size = value.abs();
            let entry = Coefficient {
                column,
                value,
                size,
            };
            memory::push(&mut rows[row], entry)?;
            memory::push(&mut rows_of[column], row)?;
        }
        let mut largest = memory::filled(0.0, column_count)?;
        for row in &mut rows {
            row.sort_unstable_by_key(|entry| entry.column);
            let scale = row.iter().fold(0.0, |scale, entry| entry.size.max(scale));
            for entry in &*row {
                largest[entry.column] = (entry.size / scale).max(largest[entry.column]);
            }
        }
        let weight = |entry: &Coefficient| entry.value.abs() / largest[entry.column];

        const WAITING: usize = usize::MAX;
        let mut done = Self {
            dependent: Vec::new(),
            additions: memory::filled(Vec::new(), row_count)?,
            turns: memory::filled(WAITING, row_count)?,
        };
        let by_length = (rows.iter().enumerate()).map(|(index, row)| Reverse((row.len(), index)));
        let mut queue = BinaryHeap::from(memory::collected(by_length)?);
        let (mut turn, mut spare) = (0, Vec::new());
        while let Some(Reverse((length, index))) = queue.pop() {
            if done.turns[index] != WAITING || rows[index].len() != length {
                continue;
            }
            (done.turns[index], turn) = (turn, turn + 1);
            let row = mem::take(&mut rows[index]);
            let best = row.iter().map(weight).fold(0.0, f64::max);
            let candidates = row.iter().filter(|entry| weight(entry) >= 0.1 * best);
            let Some(pivot) = candidates.min_by_key(|entry| rows_of[entry.column].len()) else {
                memory::push(&mut done.dependent, index)?;
                continue;
            };
            for other in mem::take(&mut rows_of[pivot.column]) {
                let target = &mut rows[other];
                let Ok(place) = target.binary_search_by_key(&pivot.column, |entry| entry.column)
                else {
                    continue;
                };
                let factor = -target[place].value / pivot.value;
                memory::push(&mut done.additions[other], (index, factor))?;
                add(target, factor, &row, &mut spare, |new| {
                    memory::push(&mut rows_of[new], other)
                })?;
                target.retain(|entry| {
                    entry.column != pivot.column && entry.value.abs() > tolerance * entry.size
                });
                (queue.try_reserve(1)).map_err(|_| OutOfMemory::of::<[usize; 2]>(queue.len()))?;
                queue.push(Reverse((target.len(), other)));
            }
        }
        Ok(done)
    }

    /// The rows, with their weights, whose sum is zero. The first is `dependent`, with weight 1.
    pub fn combination(&self, dependent: usize) -> Result<Vec<(usize, f64)>, OutOfMemory> {
        let mut weights = Vec::new();
        // By turn: a row, its weight so far, and the largest part of that.
        let mut open = BTreeMap::from([(self.turns[dependent], (dependent, 1.0_f64, 1.0_f64))]);
        while let Some((_, (row, weight, size))) = open.pop_last() {
            if weight.abs() <= ROUNDING * size {
                continue;
            }
            memory::push(&mut weights, (row, weight))?;
            for &(earlier, factor) in &self.additions[row] {
                let sum = (open.entry(self.turns[earlier])).or_insert((earlier, 0.0, 0.0));
                sum.1 += weight * factor;
                sum.2 = sum.2.max((weight * factor).abs());
            }
        }
        Ok(weights)
    }
}

/// Adds `factor` times `row` to `target`, and reports each column that is new to it.
fn add(
    target: &mut Vec<Coefficient>,
    factor: f64,
    row: &[Coefficient],
    sum: &mut Vec<Coefficient>,
    mut fill: impl FnMut(usize) -> Result<(), OutOfMemory>,
) -> Result<(), OutOfMemory> {
    sum.clear();
    memory::reserve(sum, target.len() + row.len())?;
    let mut old = target.iter().copied().peekable();
    for &Coefficient {
        column,
        value,
        size,
    } in row
    {
        sum.extend(std::iter::from_fn(|| old.next_if(|e| e.column < column)));
        let before = old.next_if(|entry| entry.column == column);
        if before.is_none() {
            fill(column)?;
        }
        sum.push(Coefficient {
            column,
            value: before.map_or(0.0, |entry| entry.value) + factor * value,
            size: (before.map_or(0.0, |entry| entry.size)).max(factor.abs() * size),
        });
    }
    sum.extend(old);
    mem::swap(target, sum);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of_dense(rows: &[Vec<f64>]) -> Elimination {
        let entries = rows
            .iter()
            .enumerate()
            .flat_map(|(i, row)| (row.iter().enumerate()).map(move |(j, &value)| (i, j, value)));
        Elimination::new((rows.len(), rows[0].len()), entries, ROUNDING).unwrap()
    }

    #[test]
    fn planted_dependencies_are_found_in_any_units() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let (rank, extra) = (random.usize(1..12), random.usize(0..3));
            let columns = rank + random.usize(0..3);
            // A dominant diagonal makes these rows independent.
            let mut entry = |i, j| match i == j {
                true => 20.0,
                false => f64::from(random.u8(..3) == 0) * (random.f64() - 0.5),
            };
            let mut rows: Vec<Vec<f64>> = (0..rank)
                .map(|i| (0..columns).map(|j| entry(i, j)).collect())
                .collect();
            for _ in 0..extra {
                let (a, b) = (random.usize(..rank), random.usize(..rank));
                rows.push(
                    (0..columns)
                        .map(|j| 0.3 * rows[a][j] - 1.7 * rows[b][j])
                        .collect(),
                );
            }
            let units: Vec<_> = (0..columns)
                .map(|_| 10_f64.powi(random.i32(-9..9)))
                .collect();
            for row in &mut rows {
                let unit = 10_f64.powi(random.i32(-9..9));
                (row.iter_mut().zip(&units)).for_each(|(value, other)| *value *= unit * other);
            }
            random.shuffle(&mut rows);

            let found = of_dense(&rows);
            assert_eq!(found.dependent.len(), extra);
            for &row in &found.dependent {
                let weights = found.combination(row).unwrap();
                let cancels = |j: usize| {
                    let parts = weights.iter().map(|&(i, weight)| weight * rows[i][j]);
                    let size: f64 = parts.clone().map(f64::abs).sum();
                    parts.sum::<f64>().abs() <= 1e-9 * size
                };
                assert!((0..columns).all(cancels));
            }
        }
    }
}
