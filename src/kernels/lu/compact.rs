//! Matrices that are stored dense but are mostly zeros. The factors are kept as lists of rows,
//! and the storage is only read.

use super::discovery::{Discovery, NoLists};
use super::lists::{Entry, Lists};
use crate::kernels::Isa;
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
    pub fn new(n: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            discovery: Discovery::new(n)?,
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

    pub fn factor(&mut self, isa: Isa, a: &[f64]) -> Result<(), NoLists> {
        if self.has_factors
            && self
                .refactor(a)
                .is_some_and(|seen| seen == count_non_zeros(isa, a))
        {
            return Ok(());
        }
        self.has_factors = false;
        let found = &mut self.discovery;
        found.factor(isa, a)?;
        self.l.transpose(&found.l, |row| found.place_of[row])?;
        self.u.transpose(&found.u, |place| place)?;
        self.has_factors = true;
        Ok(())
    }

    /// Factors the entries of `a` that the lists have a place for, with the last matrix's pivots.
    /// Returns how many of them were non-zero, or `None` if a search would have chosen other pivots.
    fn refactor(&mut self, a: &[f64]) -> Option<usize> {
        let n = self.work.len();
        let (work, reciprocals) = (&mut self.work[..], &mut self.reciprocals[..n]);
        let diagonal = &mut self.discovery.diagonal[..n];
        let mut seen = 0;
        for (i, &row) in self.discovery.row_at[..n].iter().enumerate() {
            let mut load = |column: usize| {
                let value = a[column * n + row];
                work[column] = value;
                seen += usize::from(value != 0.0);
            };
            self.l.list(i).iter().for_each(|entry| load(entry.index()));
            load(i);
            self.u.list(i).iter().for_each(|entry| load(entry.index()));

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
    row: impl Iterator<Item = &'a Entry>,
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

fn count_non_zeros(isa: Isa, a: &[f64]) -> usize {
    isa.run(
        #[inline(always)]
        || a.iter().map(|&x| usize::from(x != 0.0)).sum(),
    )
}
