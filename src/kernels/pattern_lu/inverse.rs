//! A tiny matrix kept as its inverse. Newton's method solves dozens of times with each matrix, and a
//! product has none of the chained divisions that a triangular solve waits on.

use std::array::from_fn;

use super::factors::{FactorError, Factors, Scaled};
use crate::kernels::Isa;

/// The factors for a dense matrix of `n` unknowns, if it is tiny.
pub(super) fn tiny_factors(n: usize, isa: Isa) -> Option<Box<dyn Factors>> {
    Some(match n {
        ..=4 => Inverse::<4>::boxed(isa),
        5..=8 => Inverse::<8>::boxed(isa),
        9..=12 => Inverse::<12>::boxed(isa),
        13..=16 => Inverse::<16>::boxed(isa),
        _ => return None,
    })
}

/// Padded to `N` rows and columns.
struct Inverse<const N: usize> {
    isa: Isa,
    columns: [[f64; N]; N],
}

impl<const N: usize> Inverse<N> {
    fn boxed(isa: Isa) -> Box<dyn Factors> {
        let columns = [[0.0; N]; N];
        Box::new(Self { isa, columns })
    }
}

/// Gauss-Jordan elimination in place, with partial pivoting but no exchange of rows. Gives each
/// column's pivot row p: row p then belongs to that unknown, and the column to equation p.
#[inline(always)]
fn invert<const N: usize>(columns: &mut [[f64; N]]) -> Result<[usize; N], FactorError> {
    let (mut pivot_rows, mut unused) = ([0; N], [1.0; N]);
    for k in 0..columns.len() {
        let (mut row, mut most) = (0, 0.0);
        for i in 0..N {
            let size = columns[k][i].abs() * unused[i];
            if size > most {
                (row, most) = (i, size);
            }
        }
        if most == 0.0 {
            return Err(FactorError::Singular);
        }
        (pivot_rows[k], unused[row]) = (row, 0.0);
        let inverse = columns[k][row].recip();
        let own: [f64; N] = from_fn(|i| if i == row { 1.0 } else { -columns[k][i] } * inverse);
        let kept: [f64; N] = from_fn(|i| if i == row { 0.0 } else { 1.0 });
        for column in &mut *columns {
            let factor = column[row];
            if factor != 0.0 {
                *column = from_fn(|i| column[i] * kept[i] + own[i] * factor);
            }
        }
        columns[k] = own;
    }
    Ok(pivot_rows)
}

impl<const N: usize> Factors for Inverse<N> {
    fn factor(&mut self, matrix: Scaled) -> Result<(), FactorError> {
        let mut columns = [[0.0; N]; N];
        let columns = &mut columns[..matrix.pattern.dim()];
        for (j, column) in columns.iter_mut().enumerate() {
            matrix.column(j).for_each(|(i, value)| column[i] = value);
        }
        let pivot_rows = self.isa.run(
            #[inline(always)]
            || invert(columns),
        )?;
        for (column, &equation) in columns.iter().zip(&pivot_rows) {
            self.columns[equation] = from_fn(|unknown| column[pivot_rows[unknown] % N]);
        }
        Ok(())
    }

    fn solve(&mut self, b: &[f64], scales: &[f64], x: &mut [f64]) {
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
