//! Matrices that are mostly zeros. The factors are kept as lists of rows, and the matrix is only read.

use super::discovery::{Discovery, NoLists};
use super::input::Input;
use super::lists::{ListEntry, Lists};
use crate::memory::{self, OutOfMemory};

pub(super) struct Compact {
    /// Holds the row order and the diagonal of U.
    discovery: Discovery,
    l: Lists,
    u: Lists,
    has_factors: bool,
    reciprocals: Vec<f64>,
    work: Vec<f64>,
}

impl Compact {
    pub fn new(n: usize, most_per_column: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            discovery: Discovery::new(n, most_per_column)?,
            l: Lists::new(n)?,
            u: Lists::new(n)?,
            has_factors: false,
            reciprocals: memory::filled(0.0, n)?,
            work: memory::filled(0.0, n)?,
        })
    }

    /// Whether the last `factor` succeeded.
    pub fn has_factors(&self) -> bool {
        self.has_factors
    }

    pub fn factor(&mut self, input: &impl Input) -> Result<(), NoLists> {
        if self.has_factors
            && self
                .refactor(input)
                .is_some_and(|seen| input.is_covered(seen))
        {
            return Ok(());
        }
        self.has_factors = false;
        let found = &mut self.discovery;
        found.factor(input)?;
        self.l.transpose(&found.l, |row| found.place_of[row])?;
        self.u.transpose(&found.u, |place| place)?;
        self.has_factors = true;
        Ok(())
    }

    /// Factors the entries that the lists have a place for, with the last matrix's pivots.
    /// Returns how many of them were non-zero, or `None` if a search would have chosen other pivots.
    fn refactor(&mut self, input: &impl Input) -> Option<usize> {
        let n = self.work.len();
        let (work, reciprocals) = (&mut self.work[..], &mut self.reciprocals[..n]);
        let diagonal = &mut self.discovery.diagonal[..n];
        let mut seen = 0;
        for (i, &row) in self.discovery.row_at[..n].iter().enumerate() {
            let (left, right) = (self.l.list(i).iter(), self.u.list(i).iter());
            seen += input.row(
                row,
                left.chain(right).map(ListEntry::index).chain([i]),
                work,
            );

            for entry in self.l.list_mut(i) {
                let k = entry.index();
                let (size, pivot) = (work[k].abs(), diagonal[k].abs());
                if !(size < pivot || size == pivot && !entry.wins_tie) {
                    return None;
                }
                let multiplier = work[k] * reciprocals[k];
                entry.value = multiplier;
                for above in self.u.list(k) {
                    work[above.index()] -= above.value * multiplier;
                }
            }
            if work[i] == 0.0 {
                return None;
            }
            (diagonal[i], reciprocals[i]) = (work[i], 1.0 / work[i]);
            for entry in self.u.list_mut(i) {
                entry.value = work[entry.index()];
            }
        }
        Some(seen)
    }

    /// Requires `has_factors`.
    pub fn solve(&mut self, b: &mut [f64]) {
        let n = b.len();
        let y = &mut self.work[..n];
        let (row_at, diagonal) = (&self.discovery.row_at[..n], &self.discovery.diagonal[..n]);
        let mut latest = 0.0;
        for (i, row) in (0..n).zip(self.l.iter()) {
            latest = subtract_row(b[row_at[i]], row.iter(), y, (i.wrapping_sub(1), latest));
            y[i] = latest;
        }
        for (i, row) in (0..n).rev().zip(self.u.iter().rev()) {
            latest = subtract_row(y[i], row.iter().rev(), y, (i + 1, latest)) / diagonal[i];
            (y[i], b[i]) = (latest, latest);
        }
    }
}

/// Subtracts `row · x` from `sum`. Most rows end by waiting for the value found just before them,
/// so that one, `latest`, comes in a register and not by way of memory.
#[inline(always)]
fn subtract_row<'a>(
    mut sum: f64,
    row: impl Iterator<Item = &'a ListEntry>,
    x: &[f64],
    latest: (usize, f64),
) -> f64 {
    for entry in row {
        if entry.index() == latest.0 {
            return sum - entry.value * latest.1;
        }
        sum -= entry.value * x[entry.index()];
    }
    sum
}
