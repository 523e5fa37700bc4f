//! Factorisation of a mostly-zero matrix whose pattern and pivots are not yet known, a column at a
//! time. An entry that cancels to zero stays listed, so that the lists suit the next matrix too.

use super::input::Input;
use super::lists::{ListEntry, Lists};
use crate::memory::{self, OutOfMemory};

/// Why there are no factors.
pub(super) enum NoLists {
    Singular,
    /// Lists would be slower than a dense factorisation, or there is no memory for them.
    TooFull,
}

impl From<OutOfMemory> for NoLists {
    fn from(_: OutOfMemory) -> Self {
        Self::TooFull
    }
}

/// Rows are never moved. A row's *place* is where the exchanges so far would have put it.
pub(super) struct Discovery {
    pub place_of: Vec<usize>,
    pub row_at: Vec<usize>,
    pub diagonal: Vec<f64>,
    /// Columns of L, indexed by row, since places still change.
    pub l: Lists,
    /// Columns of U.
    pub u: Lists,
    /// The column being eliminated, by row.
    work: Vec<f64>,
    /// A bit for each place at which `work` may be non-zero.
    touched: Vec<u64>,
    /// Beyond this many entries for each column, another form is faster.
    most_per_column: usize,
}

impl Discovery {
    pub fn new(n: usize, most_per_column: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            most_per_column,
            place_of: memory::filled(0, n)?,
            row_at: memory::filled(0, n)?,
            diagonal: memory::filled(0.0, n)?,
            l: Lists::new(n)?,
            u: Lists::new(n)?,
            work: memory::filled(0.0, n)?,
            touched: memory::filled(0, n.div_ceil(64))?,
        })
    }

    pub fn factor(&mut self, input: &impl Input) -> Result<(), NoLists> {
        let n = self.work.len();
        for row in 0..n {
            (self.place_of[row], self.row_at[row]) = (row, row);
        }
        self.l.entries.clear();
        self.u.entries.clear();
        for j in 0..n {
            // Judging as we go gives up early on a full matrix, and the allowance admits a few full
            // columns.
            if self.l.entries.len() + self.u.entries.len() > j * self.most_per_column + 5 * n {
                return Err(NoLists::TooFull);
            }
            memory::reserve(&mut self.l.entries, n - j)?;
            memory::reserve(&mut self.u.entries, j)?;
            input.column(j, |row, value| {
                self.work[row] = value;
                insert(&mut self.touched, self.place_of[row]);
            });
            self.eliminate(j);
            self.pivot(j)?;
        }
        Ok(())
    }

    /// Applies the earlier steps to `work` and empties it into column `j` of U and, from the
    /// diagonal's place down, of L.
    fn eliminate(&mut self, j: usize) {
        let (work, touched) = (&mut self.work[..], &mut self.touched[..]);
        let (place_of, row_at) = (&self.place_of[..], &self.row_at[..]);
        for word in 0..touched.len() {
            while touched[word] != 0 {
                let place = word * 64 + touched[word].trailing_zeros() as usize;
                touched[word] &= touched[word] - 1;
                let value = std::mem::take(&mut work[row_at[place]]);
                if place >= j {
                    self.l.entries.push(ListEntry::new(row_at[place], value));
                    continue;
                }
                self.u.entries.push(ListEntry::new(place, value));
                for multiplier in self.l.list(place) {
                    let row = multiplier.index();
                    if work[row] == 0.0 {
                        insert(touched, place_of[row]);
                    }
                    work[row] -= value * multiplier.value;
                }
            }
        }
        self.u.starts[j + 1] = self.u.entries.len();
    }

    /// Takes the pivot out of column `j` of L and turns the rest into multipliers.
    fn pivot(&mut self, j: usize) -> Result<(), NoLists> {
        let first = self.l.starts[j];
        let candidates = &mut self.l.entries[first..];
        let best = (0..candidates.len())
            .reduce(|best, i| {
                if candidates[i].value.abs() > candidates[best].value.abs() {
                    i
                } else {
                    best
                }
            })
            .filter(|&best| candidates[best].value != 0.0)
            .ok_or(NoLists::Singular)?;
        let scale = 1.0 / candidates[best].value;
        self.diagonal[j] = candidates[best].value;
        for (i, entry) in candidates.iter_mut().enumerate() {
            entry.value *= scale;
            entry.wins_tie = i < best;
        }
        let row = self.l.entries.swap_remove(first + best).index();
        self.l.starts[j + 1] = self.l.entries.len();
        let displaced = self.row_at[j];
        self.row_at.swap(j, self.place_of[row]);
        self.place_of.swap(displaced, row);
        Ok(())
    }
}

#[inline(always)]
fn insert(bits: &mut [u64], place: usize) {
    bits[place / 64] |= 1 << (place % 64);
}
