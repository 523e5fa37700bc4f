//! A triangular solve, as a list of short rows.

/// An equation, and the unknown that it gives.
#[derive(Clone, Copy)]
pub(super) struct Pivot {
    pub row: u32,
    pub column: u32,
}

#[derive(Default)]
pub(super) struct Sweep {
    /// Each with the number of its entries.
    rows: Vec<(Pivot, u32)>,
    /// The unknown that each entry multiplies.
    columns: Vec<u32>,
}

impl Sweep {
    /// Gives up the memory of the lists, for `new`.
    pub fn into_lists(self) -> (Vec<(Pivot, u32)>, Vec<u32>) {
        (self.rows, self.columns)
    }

    /// Each row comes with the number of its entries in `columns`.
    pub fn new(rows: Vec<(Pivot, u32)>, columns: Vec<u32>) -> Self {
        let total: usize = rows.iter().map(|&(_, len)| len as usize).sum();
        let pivots = rows.iter().map(|(pivot, _)| pivot.row.max(pivot.column));
        let highest = pivots.max().max(columns.iter().copied().max());
        assert!(
            total == columns.len() && highest.is_none_or(|index| (index as usize) < rows.len())
        );
        Self { rows, columns }
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.columns.len()
    }

    /// Solves for `b` times `scales`, with these values of the entries and 1 for each pivot.
    pub fn solve(&self, values: &[f64], b: &[f64], scales: &[f64], x: &mut [f64]) {
        let n = self.rows.len();
        assert!(values.len() == self.len() && [b.len(), scales.len(), x.len()] == [n; 3]);
        let mut at = 0;
        for &(Pivot { row, column }, len) in &self.rows {
            // SAFETY: `new` checked that the lengths add up to that of `columns`, and that every row
            // and column is below n. The branches below take `len` entries between them.
            unsafe {
                let product = |at: usize| {
                    let column = *self.columns.get_unchecked(at) as usize;
                    values.get_unchecked(at) * x.get_unchecked(column)
                };
                let pair = |at: usize| product(at) + product(at + 1);
                let mut rest = b.get_unchecked(row as usize) * scales.get_unchecked(row as usize);
                // A jump by the length would be mispredicted far more often than these tests.
                if let Some(mut earlier) = len.checked_sub(1) {
                    while earlier >= 4 {
                        rest -=
                            (product(at) + product(at + 2)) + (product(at + 1) + product(at + 3));
                        (at, earlier) = (at + 4, earlier - 4);
                    }
                    if earlier & 2 != 0 {
                        rest -= pair(at);
                        at += 2;
                    }
                    if earlier & 1 != 0 {
                        rest -= product(at);
                        at += 1;
                    }
                    // The last entry waits longest for its unknown, so it goes alone.
                    rest -= product(at);
                    at += 1;
                }
                *x.get_unchecked_mut(column as usize) = rest;
            }
        }
    }
}
