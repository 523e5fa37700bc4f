//! Where a square matrix may be non-zero.

use std::ops::Range;

use crate::memory::{self, OutOfMemory};

/// A sparsity pattern in compressed columns. A matrix on it is a slice with one value per entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Pattern {
    /// Where each column begins in `rows`, and the total at the end.
    starts: Vec<usize>,
    /// Row indices, strictly increasing within a column.
    rows: Vec<u32>,
}

impl Pattern {
    /// The `n × n` pattern of these `(row, column)` pairs, in any order and with repeats.
    /// Every index must be below `n`.
    pub fn from_entries(
        n: usize,
        entries: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Result<Self, OutOfMemory> {
        let mut starts = memory::filled(0, n + 1)?;
        // `for_each` turns nested iterators into nested loops, which `for` does not.
        (entries.clone()).for_each(|(_, column)| starts[column + 1] += 1);
        for column in 0..n {
            starts[column + 1] += starts[column];
        }
        let mut rows = memory::filled(0, starts[n])?;
        let mut ends = memory::copied(&starts[..n])?;
        entries.for_each(|(row, column)| {
            assert!(row < n, "row {row} is outside a pattern of size {n}");
            rows[ends[column]] = row as u32;
            ends[column] += 1;
        });
        let mut kept = 0;
        for (start, end) in starts.iter_mut().zip(ends) {
            let given = *start..end;
            rows[given.clone()].sort_unstable();
            *start = kept;
            for at in given {
                if kept == *start || rows[kept - 1] != rows[at] {
                    rows[kept] = rows[at];
                    kept += 1;
                }
            }
        }
        starts[n] = kept;
        rows.truncate(kept);
        Ok(Self { starts, rows })
    }

    pub fn try_clone(&self) -> Result<Self, OutOfMemory> {
        Ok(Self {
            starts: memory::copied(&self.starts)?,
            rows: memory::copied(&self.rows)?,
        })
    }

    /// The row of every entry, in the order of the values.
    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    /// The number of rows and of columns.
    pub fn dim(&self) -> usize {
        self.starts.len() - 1
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Where the values of `column` lie in a matrix on this pattern.
    #[inline]
    pub fn span(&self, column: usize) -> Range<usize> {
        self.starts[column]..self.starts[column + 1]
    }

    /// The rows of `column`, in increasing order.
    #[inline]
    pub fn column(&self, column: usize) -> &[u32] {
        &self.rows[self.span(column)]
    }

    /// Where the value of an entry lies, if the pattern has it.
    pub fn position(&self, row: usize, column: usize) -> Option<usize> {
        let within = self.column(column).binary_search(&(row as u32)).ok()?;
        Some(self.starts[column] + within)
    }

    /// Every `(row, column)`, in the order of the values.
    pub fn entries(&self) -> impl Iterator<Item = (usize, usize)> + Clone {
        (0..self.dim()).flat_map(|j| self.column(j).iter().map(move |&i| (i as usize, j)))
    }

    /// The pattern of the transposed matrix, whose columns are this one's rows.
    pub fn transposed(&self) -> Result<Self, OutOfMemory> {
        Self::from_entries(self.dim(), self.entries().map(|(i, j)| (j, i)))
    }

    /// The entries of either pattern.
    pub fn union(&self, other: &Self) -> Result<Self, OutOfMemory> {
        Self::from_entries(self.dim(), self.entries().chain(other.entries()))
    }

    /// The part on `count` unknowns, at most all, that are linked closely to the middle one.
    pub fn neighbourhood(&self, count: usize) -> Result<Self, OutOfMemory> {
        let n = self.dim();
        let (mut places, mut members) = (memory::filled(count, n)?, memory::with_capacity(count)?);
        let mut starts = (n / 2..n).chain(0..n / 2);
        let mut searched = 0;
        while members.len() < count {
            let start = members.len() == searched;
            let linked = members.get(searched).map_or(&[][..], |&j| self.column(j));
            searched += usize::from(!start);
            let linked = linked.iter().map(|&i| i as usize);
            for i in linked.chain(starts.by_ref().take(start.into())) {
                if places[i] == count && members.len() < count {
                    places[i] = members.len();
                    members.push(i);
                }
            }
        }
        let column = |j: usize| self.column(j).iter().map(|&i| places[i as usize]);
        let entries = (0..count).flat_map(|k| column(members[k]).map(move |i| (i, k)));
        Self::from_entries(count, entries.filter(|&(i, _)| i < count))
    }

    /// The diagonals below and above the main one, once each row and column is at its `place`.
    pub fn bandwidths(&self, place: impl Fn(usize) -> usize) -> (usize, usize) {
        self.entries().fold((0, 0), |(lower, upper), (i, j)| {
            let (i, j) = (place(i), place(j));
            (
                lower.max(i.saturating_sub(j)),
                upper.max(j.saturating_sub(i)),
            )
        })
    }
}

/// Which residuals (rows) depend on which variables and on which of their rates (columns).
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Dependencies {
    pub y: Pattern,
    pub yp: Pattern,
}

/// A pattern has at least this many entries, which is more than was allowed.
pub(crate) struct TooDense(pub usize);

impl TooDense {
    #[inline]
    pub fn check(entries: usize, max_entries: usize) -> Result<(), Self> {
        (entries <= max_entries).then_some(()).ok_or(Self(entries))
    }
}
