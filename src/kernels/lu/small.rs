//! Dense matrices so small that unrolled code, with `b` in registers, beats anything cleverer.

use super::elimination::subtract_multiple;
use crate::kernels::Singular;

const LARGEST: usize = 16;

/// A solve waits on a chain of divisions, which each zero that it skips can break.
const SKIPS_ZEROS_FROM: usize = 5;

macro_rules! with_size {
    ($n:expr, $name:ident => $fixed:expr) => {
        with_constant!($n,
            $name in [1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16] => $fixed,
            _ => unreachable!("`new` checks the size")
        )
    };
}

pub(super) struct Small {
    n: usize,
    /// The row of the matrix that each row of the factors came from.
    rows: [u8; LARGEST],
    /// For each column of the factors, a bit for each row in which it is not zero.
    occupied: [u16; LARGEST],
}

impl Small {
    /// `None` if `n` is not small.
    pub fn new(n: usize) -> Option<Self> {
        (1..=LARGEST).contains(&n).then_some(Self {
            n,
            rows: [0; LARGEST],
            occupied: [0; LARGEST],
        })
    }

    pub fn factor(&mut self, a: &mut [f64]) -> Result<(), Singular> {
        with_size!(self.n, N => factor::<N>(&mut self.rows, a))?;
        if self.n >= SKIPS_ZEROS_FROM {
            for (bits, column) in self.occupied.iter_mut().zip(a.chunks_exact(self.n)) {
                *bits = column
                    .iter()
                    .rev()
                    .fold(0, |bits, &x| bits << 1 | u16::from(x != 0.0));
            }
        }
        Ok(())
    }

    /// Without `b`, `out` holds the right-hand side at first.
    #[inline]
    pub fn solve(&self, a: &[f64], b: Option<&[f64]>, out: &mut [f64]) {
        with_size!(self.n, N => solve::<N>(self, a, b, out))
    }
}

/// Repeats `$body` with `$index` counting up to `$end`, which the compiler would not unroll itself.
macro_rules! unrolled {
    ($index:ident < $end:expr, $body:block) => {
        unrolled!($index < $end, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident < $end:expr, $body:block, $($value:literal)*) => {$({
        let $index: usize = $value;
        if const { $value < $end } $body
    })*};
}

#[inline(never)]
fn factor<const N: usize>(rows: &mut [u8; LARGEST], a: &mut [f64]) -> Result<(), Singular> {
    let a = &mut a.as_chunks_mut::<N>().0[..N];
    *rows = std::array::from_fn(|row| row as u8);
    unrolled!(k < N, {
        let (mut best, mut max) = (k, a[k][k].abs());
        for (i, entry) in a[k].iter().enumerate().skip(k + 1) {
            if entry.abs() > max {
                // A branch lets the division start before the search ends.
                std::hint::cold_path();
                (best, max) = (i, entry.abs());
            }
        }
        if max == 0.0 {
            return Err(Singular { column: k });
        }
        if best != k {
            rows.swap(k, best);
            a.iter_mut().for_each(|column| column.swap(k, best));
        }
        let scale = 1.0 / a[k][k];
        a[k][k + 1..].iter_mut().for_each(|entry| *entry *= scale);
        let multipliers = a[k];
        for column in &mut a[k + 1..] {
            let top = column[k];
            if top != 0.0 {
                subtract_multiple(&mut column[k + 1..], top, &multipliers[k + 1..]);
            }
        }
    });
    Ok(())
}

#[inline(never)]
fn solve<const N: usize>(lu: &Small, a: &[f64], b: Option<&[f64]>, out: &mut [f64]) {
    let (a, b) = (&a[..N * N], &b.unwrap_or(out)[..N]);
    let mut x: [f64; N] = std::array::from_fn(|i| b[usize::from(lu.rows[i])]);
    let counts = |i: usize, k: usize| N < SKIPS_ZEROS_FROM || lu.occupied[k] >> i & 1 == 1;
    unrolled!(k < N, {
        for i in k + 1..N {
            if counts(i, k) {
                x[i] -= a[k * N + i] * x[k];
            }
        }
    });
    unrolled!(step < N, {
        let k = N - 1 - step;
        x[k] /= a[k * N + k];
        for i in (0..k).rev() {
            if counts(i, k) {
                x[i] -= a[k * N + i] * x[k];
            }
        }
    });
    out[..N].copy_from_slice(&x);
}
