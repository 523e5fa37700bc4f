//! Dense matrices so small that unrolled code, with `b` in registers, beats anything cleverer.

use super::elimination::Layout;
use crate::kernels::Singular;

const LARGEST: usize = 16;

macro_rules! with_size {
    ($n:expr, $name:ident => $fixed:expr) => {
        with_constant!($n,
            $name in [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16] => $fixed,
            _ => unreachable!("`new` checks the size")
        )
    };
}

pub(super) struct Small {
    n: usize,
    /// The row of the matrix that each row of the factors came from.
    rows: [u8; LARGEST],
}

impl Small {
    /// `None` if `n` is not small.
    pub fn new(n: usize) -> Option<Self> {
        (n <= LARGEST).then_some(Self {
            n,
            rows: [0; LARGEST],
        })
    }

    pub fn factor(&mut self, a: &mut [f64]) -> Result<(), Singular> {
        let n = self.n;
        let layout = Layout::dense(n);
        self.rows = std::array::from_fn(|row| row as u8);
        for k in 0..n {
            let below = layout.below(k);
            let offset = layout.pivot(a, k, below)?;
            if offset != 0 {
                self.rows.swap(k, k + offset);
                for earlier in 0..k {
                    a.swap(layout.at(k, earlier), layout.at(k + offset, earlier));
                }
            }
            for j in k + 1..n {
                layout.update(a, k, below, offset, j);
            }
        }
        Ok(())
    }

    pub fn solve(&self, a: &[f64], b: &mut [f64]) {
        with_size!(self.n, N => solve::<N>(&self.rows, a, b))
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
fn solve<const N: usize>(rows: &[u8; LARGEST], a: &[f64], b: &mut [f64]) {
    let (a, b) = (&a[..N * N], &mut b[..N]);
    let mut x: [f64; N] = std::array::from_fn(|i| b[usize::from(rows[i])]);
    unrolled!(k < N, {
        for i in k + 1..N {
            x[i] -= a[k * N + i] * x[k];
        }
    });
    unrolled!(step < N, {
        let k = N - 1 - step;
        x[k] /= a[k * N + k];
        for i in (0..k).rev() {
            x[i] -= a[k * N + i] * x[k];
        }
    });
    b.copy_from_slice(&x);
}
