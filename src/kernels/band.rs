//! LU factorisation of a band matrix, with the results of SUNDIALS' own.

use super::{Isa, Singular};
use crate::memory::{self, OutOfMemory};

/// Factors band matrices and solves with them. With `smu = upper + lower`, entry (i, j) is at
/// `j * (smu + lower + 1) + smu + i - j`, and storage outside the band holds zeros.
pub(crate) struct BandLu {
    isa: Isa,
    lower: usize,
    smu: usize,
    pivots: Vec<usize>,
}

impl BandLu {
    pub fn new(n: usize, lower: usize, upper: usize, isa: Isa) -> Result<Self, OutOfMemory> {
        let pivots = memory::filled(0, n)?;
        Ok(Self {
            isa,
            lower,
            smu: lower + upper,
            pivots,
        })
    }

    /// Factors `a`, leaving in it whatever `solve` needs.
    pub fn factor(&mut self, a: &mut [f64]) -> Result<(), Singular> {
        let (n, lower, smu) = (self.pivots.len(), self.lower, self.smu);
        assert_eq!(Some(a.len()), n.checked_mul(smu + lower + 1));
        let at = |i: usize, j: usize| j * (smu + lower) + smu + i;
        for k in 0..n {
            let end = n.min(k + lower + 1);
            let larger = |p, i| {
                if a[at(i, k)].abs() > a[at(p, k)].abs() {
                    i
                } else {
                    p
                }
            };
            let p = (k..end).fold(k, larger);
            self.pivots[k] = p;
            if a[at(p, k)] == 0.0 {
                return Err(Singular { column: k });
            }
            a.swap(at(k, k), at(p, k));
            let scale = 1.0 / a[at(k, k)];
            (k + 1..end).for_each(|i| a[at(i, k)] *= scale);
            for j in k + 1..n.min(k + smu + 1) {
                a.swap(at(k, j), at(p, j));
                let u = a[at(k, j)];
                if u != 0.0 {
                    (k + 1..end).for_each(|i| a[at(i, j)] -= u * a[at(i, k)]);
                }
            }
        }
        Ok(())
    }

    /// Overwrites `b` with the solution. `a` is as `factor` left it.
    pub fn solve(&mut self, a: &[f64], b: &mut [f64]) {
        let (n, lower, smu) = (self.pivots.len(), self.lower, self.smu);
        assert_eq!(
            (Some(a.len()), b.len()),
            (n.checked_mul(smu + lower + 1), n)
        );
        let at = |i: usize, j: usize| j * (smu + lower) + smu + i;
        for k in 0..n {
            b.swap(k, self.pivots[k]);
            (k + 1..n.min(k + lower + 1)).for_each(|i| b[i] -= a[at(i, k)] * b[k]);
        }
        for k in (0..n).rev() {
            b[k] /= a[at(k, k)];
            (k.saturating_sub(smu)..k).for_each(|i| b[i] -= a[at(i, k)] * b[k]);
        }
    }
}
