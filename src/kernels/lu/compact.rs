//! Matrices that are stored dense but are mostly zeros. One pass over the storage finds the rest,
//! and the factors are kept as lists.

use crate::kernels::{Isa, Singular};
use crate::memory::{self, OutOfMemory};

/// Why there are no factors.
pub(super) enum Failure {
    Singular(Singular),
    /// Lists would be slower than a dense factorisation, or there is no memory for them.
    TooFull,
}

impl From<OutOfMemory> for Failure {
    fn from(_: OutOfMemory) -> Self {
        Self::TooFull
    }
}

#[derive(Clone, Copy, Default)]
struct Entry {
    index: usize,
    value: f64,
}

/// The rows or the columns of a triangle, without the diagonal.
struct Lists {
    starts: Vec<usize>,
    entries: Vec<Entry>,
}

impl Lists {
    fn new(n: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            starts: memory::filled(0, n + 1)?,
            entries: Vec::new(),
        })
    }

    #[inline(always)]
    fn list(&self, k: usize) -> &[Entry] {
        &self.entries[self.starts[k]..self.starts[k + 1]]
    }

    /// Becomes the rows of `columns`, each in ascending order; `place` renumbers the rows.
    fn transpose(
        &mut self,
        columns: &Self,
        place: impl Fn(usize) -> usize,
    ) -> Result<(), OutOfMemory> {
        let len = columns.entries.len();
        self.entries.clear();
        memory::reserve(&mut self.entries, len)?;
        self.entries.resize(len, Entry::default());
        self.starts.fill(0);
        for entry in &columns.entries {
            self.starts[place(entry.index)] += 1;
        }
        let mut end = 0;
        for start in &mut self.starts {
            end += *start;
            *start = end;
        }
        for index in (0..self.starts.len() - 1).rev() {
            for entry in columns.list(index) {
                let start = &mut self.starts[place(entry.index)];
                *start -= 1;
                self.entries[*start] = Entry {
                    index,
                    value: entry.value,
                };
            }
        }
        Ok(())
    }
}

/// A set of rows that gives them back in ascending order.
struct RowSet(Vec<u64>);

impl RowSet {
    #[inline(always)]
    fn insert(&mut self, row: usize) {
        self.0[row / 64] |= 1 << (row % 64);
    }

    /// Removes the first row, given that none is before `from`.
    #[inline(always)]
    fn pop(&mut self, from: usize) -> Option<usize> {
        let word = (from / 64..self.0.len()).find(|&word| self.0[word] != 0)?;
        let bits = self.0[word];
        self.0[word] = bits & (bits - 1);
        Some(word * 64 + bits.trailing_zeros() as usize)
    }
}

/// Rows are never moved. A row's *place* is where the exchanges so far would have put it.
pub(super) struct Compact {
    place_of: Vec<usize>,
    row_at: Vec<usize>,
    /// The column being eliminated, by row; in a solve, the solution with L.
    work: Vec<f64>,
    /// The places at which `work` may be non-zero.
    touched: RowSet,
    diagonal: Vec<f64>,
    /// Indexed by row, since places still change.
    l_columns: Lists,
    u_columns: Lists,
    l_rows: Lists,
    u_rows: Lists,
}

impl Compact {
    pub fn new(n: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            place_of: memory::filled(0, n)?,
            row_at: memory::filled(0, n)?,
            work: memory::filled(0.0, n)?,
            touched: RowSet(memory::filled(0, n.div_ceil(64))?),
            diagonal: memory::filled(0.0, n)?,
            l_columns: Lists::new(n)?,
            u_columns: Lists::new(n)?,
            l_rows: Lists::new(n)?,
            u_rows: Lists::new(n)?,
        })
    }

    pub fn factor(&mut self, isa: Isa, a: &[f64]) -> Result<(), Failure> {
        let n = self.work.len();
        for row in 0..n {
            (self.place_of[row], self.row_at[row]) = (row, row);
        }
        self.work.fill(0.0);
        self.touched.0.fill(0);
        self.l_columns.entries.clear();
        self.u_columns.entries.clear();
        for (j, column) in a.chunks_exact(n).enumerate() {
            // Lists win up to about a fifth full. Judging as we go gives up early on a full
            // matrix, and the allowance admits a few full columns.
            if self.l_columns.entries.len() + self.u_columns.entries.len() > j * n / 5 + 3 * n {
                return Err(Failure::TooFull);
            }
            memory::reserve(&mut self.l_columns.entries, n - j)?;
            memory::reserve(&mut self.u_columns.entries, j)?;
            isa.run(
                #[inline(always)]
                || self.load(column),
            );
            self.eliminate(j).map_err(Failure::Singular)?;
        }
        self.l_rows
            .transpose(&self.l_columns, |row| self.place_of[row])?;
        self.u_rows.transpose(&self.u_columns, |place| place)?;
        Ok(())
    }

    /// Copies the non-zeros of `column` to `work`.
    #[inline(always)]
    fn load(&mut self, column: &[f64]) {
        const RUN: usize = 16;
        let mut copy = |first: usize, run: &[f64]| {
            for (row, &value) in (first..).zip(run) {
                if value != 0.0 {
                    self.work[row] = value;
                    self.touched.insert(self.place_of[row]);
                }
            }
        };
        let (runs, rest) = column.as_chunks::<RUN>();
        for (index, run) in runs.iter().enumerate() {
            // The shift drops the sign, for -0.
            if run.iter().fold(0, |bits, x| bits | x.to_bits()) << 1 != 0 {
                copy(index * RUN, run);
            }
        }
        copy(runs.len() * RUN, rest);
    }

    /// Turns `work` into column `j` of the factors, and leaves it zero.
    fn eliminate(&mut self, j: usize) -> Result<(), Singular> {
        let (work, place_of, row_at) = (
            &mut self.work[..],
            &mut self.place_of[..],
            &mut self.row_at[..],
        );
        let (l, u) = (&mut self.l_columns, &mut self.u_columns);
        let first = l.entries.len();
        let mut place = 0;
        // Even a zero on the diagonal is listed, as the first candidate for the pivot.
        self.touched.insert(j);
        while let Some(next) = self.touched.pop(place) {
            place = next;
            let value = std::mem::take(&mut work[row_at[place]]);
            if value == 0.0 && place != j {
                continue;
            }
            if place >= j {
                l.entries.push(Entry {
                    index: row_at[place],
                    value,
                });
                continue;
            }
            u.entries.push(Entry {
                index: place,
                value,
            });
            for multiplier in l.list(place) {
                work[multiplier.index] -= value * multiplier.value;
                self.touched.insert(place_of[multiplier.index]);
            }
        }

        let mut best = first;
        for candidate in first + 1..l.entries.len() {
            if l.entries[candidate].value.abs() > l.entries[best].value.abs() {
                best = candidate;
            }
        }
        let pivot = l.entries.swap_remove(best);
        if pivot.value == 0.0 {
            return Err(Singular { column: j });
        }
        if best != first && l.entries[first].value == 0.0 {
            l.entries.swap_remove(first);
        }
        let displaced = row_at[j];
        row_at.swap(j, place_of[pivot.index]);
        place_of.swap(displaced, pivot.index);
        self.diagonal[j] = pivot.value;
        let scale = 1.0 / pivot.value;
        for entry in &mut l.entries[first..] {
            entry.value *= scale;
        }
        l.starts[j + 1] = l.entries.len();
        u.starts[j + 1] = u.entries.len();
        Ok(())
    }

    /// Solves by rows, so that each sum stays in a register. The last `factor` must have succeeded.
    pub fn solve(&mut self, b: &mut [f64]) {
        let n = b.len();
        let (y, row_at, diagonal) = (&mut self.work[..n], &self.row_at[..n], &self.diagonal[..n]);
        for i in 0..n {
            let mut sum = b[row_at[i]];
            for entry in self.l_rows.list(i) {
                sum -= entry.value * y[entry.index];
            }
            y[i] = sum;
        }
        for i in (0..n).rev() {
            let mut sum = y[i];
            for entry in self.u_rows.list(i).iter().rev() {
                sum -= entry.value * b[entry.index];
            }
            b[i] = sum / diagonal[i];
        }
    }
}
