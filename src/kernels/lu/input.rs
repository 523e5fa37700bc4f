//! The matrices that lists of factors are made from.

use crate::kernels::Isa;
use crate::structure::SparseMatrix;

pub(super) trait Input {
    /// Hands over the rows and values of a column that need a place in the lists.
    fn column(&self, column: usize, put: impl FnMut(usize, f64));

    /// Sets `work` at the `listed` columns to the values of a row. Gives how many were not zero, or
    /// any number if the lists are sure to have a place for all.
    fn row(&self, row: usize, listed: impl Iterator<Item = usize>, work: &mut [f64]) -> usize;

    /// Whether the lists had a place for everything, if `row` has counted so many in all.
    fn is_covered(&self, seen: usize) -> bool;
}

/// Column after column, with all its zeros.
pub(super) struct DenseInput<'a> {
    pub values: &'a [f64],
    pub n: usize,
    pub isa: Isa,
}

impl Input for DenseInput<'_> {
    fn column(&self, column: usize, mut put: impl FnMut(usize, f64)) {
        const RUN: usize = 16;
        let (runs, rest) = self.values[column * self.n..][..self.n].as_chunks::<RUN>();
        let mut copy = |first: usize, run: &[f64]| {
            let entries = (first..).zip(run).filter(|&(_, &value)| value != 0.0);
            entries.for_each(|(row, &value)| put(row, value));
        };
        self.isa.run(
            #[inline(always)]
            || {
                for (index, run) in runs.iter().enumerate() {
                    // The shift drops the sign, for -0.
                    if run.iter().fold(0, |bits, x| bits | x.to_bits()) << 1 != 0 {
                        copy(index * RUN, run);
                    }
                }
            },
        );
        copy(runs.len() * RUN, rest);
    }

    #[inline(always)]
    fn row(&self, row: usize, listed: impl Iterator<Item = usize>, work: &mut [f64]) -> usize {
        listed.fold(0, |seen, column| {
            work[column] = self.values[column * self.n + row];
            seen + usize::from(work[column] != 0.0)
        })
    }

    fn is_covered(&self, seen: usize) -> bool {
        let non_zeros: usize = self.isa.run(
            #[inline(always)]
            || self.values.iter().map(|&x| usize::from(x != 0.0)).sum(),
        );
        seen == non_zeros
    }
}

/// Every entry of the pattern gets a place, zero or not, so the lists suit any matrix on it.
pub(super) struct SparseInput<'a> {
    pub matrix: &'a SparseMatrix,
    pub transpose: &'a SparseMatrix,
}

impl Input for SparseInput<'_> {
    fn column(&self, column: usize, mut put: impl FnMut(usize, f64)) {
        (self.matrix.column(column)).for_each(|(row, value)| put(row, value));
    }

    #[inline(always)]
    fn row(&self, row: usize, listed: impl Iterator<Item = usize>, work: &mut [f64]) -> usize {
        listed.for_each(|column| work[column] = 0.0);
        (self.transpose.column(row)).for_each(|(column, value)| work[column] = value);
        0
    }

    fn is_covered(&self, _: usize) -> bool {
        true
    }
}
