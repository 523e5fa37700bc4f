//! A tiny matrix kept as its inverse. Newton's method solves dozens of times with each matrix, and a
//! product has none of the chained divisions that a triangular solve waits on.

use super::factors::{FactorError, Factors, Scaled};
use super::stored::DenseOrBand;
use crate::kernels::Isa;

/// The factors for a dense matrix of `n` unknowns.
pub(super) fn dense_factors(n: usize, lu: DenseOrBand, isa: Isa) -> Box<dyn Factors> {
    match n {
        ..=4 => Inverse::<4>::boxed(lu, isa),
        5..=8 => Inverse::<8>::boxed(lu, isa),
        9..=12 => Inverse::<12>::boxed(lu, isa),
        13..=16 => Inverse::<16>::boxed(lu, isa),
        _ => Box::new(lu),
    }
}

/// Padded with zeros to `N` rows and columns.
struct Inverse<const N: usize> {
    lu: DenseOrBand,
    isa: Isa,
    columns: [[f64; N]; N],
}

impl<const N: usize> Inverse<N> {
    fn boxed(lu: DenseOrBand, isa: Isa) -> Box<dyn Factors> {
        let columns = [[0.0; N]; N];
        Box::new(Self { lu, isa, columns })
    }
}

impl<const N: usize> Factors for Inverse<N> {
    fn factor(&mut self, matrix: Scaled) -> Result<(), FactorError> {
        self.lu.factor(matrix)?;
        let n = matrix.pattern.dim();
        for (j, column) in self.columns[..n].iter_mut().enumerate() {
            *column = [0.0; N];
            column[j] = 1.0;
            self.lu.solve(&mut column[..n]);
        }
        Ok(())
    }

    fn solve(&mut self, b: &mut [f64]) {
        let mut given = [0.0; N];
        given[..b.len()].copy_from_slice(b);
        self.solve_scaled(&given[..b.len()], &[1.0; N], b);
    }

    fn solve_scaled(&mut self, b: &[f64], scales: &[f64], x: &mut [f64]) {
        let columns = &self.columns;
        self.isa.run(
            #[inline(always)]
            move || {
                let n = b.len();
                assert!(N - 4 < n && n <= N && n <= scales.len() && n == x.len());
                let mut sums = [-0.0; N];
                for j in 0..n {
                    let factor = b[j] * scales[j];
                    for (sum, entry) in sums.iter_mut().zip(&columns[j]) {
                        *sum += entry * factor;
                    }
                }
                // A copy of unknown length would be a call.
                x[..N - 4].copy_from_slice(&sums[..N - 4]);
                for (i, &sum) in sums.iter().enumerate().skip(N - 4) {
                    if let Some(x) = x.get_mut(i) {
                        *x = sum;
                    }
                }
            },
        );
    }
}
