//! LU factorisation of a dense matrix, with the results of SUNDIALS' own.

use super::{Isa, Singular};
use crate::memory::{self, OutOfMemory};

/// Factors column-major `n` × `n` matrices and solves with them.
pub(crate) struct DenseLu {
    isa: Isa,
    pivots: Vec<usize>,
}

impl DenseLu {
    pub fn new(n: usize, isa: Isa) -> Result<Self, OutOfMemory> {
        let pivots = memory::filled(0, n)?;
        Ok(Self { isa, pivots })
    }

    /// Factors `a`, leaving in it whatever `solve` needs.
    pub fn factor(&mut self, a: &mut [f64]) -> Result<(), Singular> {
        let n = self.pivots.len();
        assert_eq!(Some(a.len()), n.checked_mul(n));
        for k in 0..n {
            let column = &a[k * n..][..n];
            let larger = |p: usize, i: usize| {
                if column[i].abs() > column[p].abs() {
                    i
                } else {
                    p
                }
            };
            let p = (k..n).fold(k, larger);
            self.pivots[k] = p;
            if column[p] == 0.0 {
                return Err(Singular { column: k });
            }
            a.chunks_exact_mut(n).for_each(|column| column.swap(k, p));
            let (column, rest) = a[k * n..].split_at_mut(n);
            let scale = 1.0 / column[k];
            column[k + 1..].iter_mut().for_each(|l| *l *= scale);
            for target in rest.chunks_exact_mut(n) {
                let u = target[k];
                if u != 0.0 {
                    (k + 1..n).for_each(|i| target[i] -= u * column[i]);
                }
            }
        }
        Ok(())
    }

    /// Overwrites `b` with the solution. `a` is as `factor` left it.
    pub fn solve(&mut self, a: &[f64], b: &mut [f64]) {
        let n = self.pivots.len();
        assert_eq!((Some(a.len()), b.len()), (n.checked_mul(n), n));
        (0..n).for_each(|k| b.swap(k, self.pivots[k]));
        for k in 0..n {
            (k + 1..n).for_each(|i| b[i] -= a[k * n + i] * b[k]);
        }
        for k in (0..n).rev() {
            b[k] /= a[k * n + k];
            (0..k).for_each(|i| b[i] -= a[k * n + i] * b[k]);
        }
    }
}
