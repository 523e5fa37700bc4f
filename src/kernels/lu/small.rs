//! Dense matrices so small that unrolled code, with `b` in registers, beats anything cleverer.

use super::elimination::{Singular, subtract_multiple};
use crate::kernels::Isa;

const LARGEST: usize = 16;

/// A solve waits on a chain of divisions, which each zero that it skips can break.
const SKIPS_ZEROS_FROM: usize = 5;

/// Further from the diagonal, a product is off that chain and cheaper than the test.
const SKIPS_ZEROS_WITHIN: usize = 3;

macro_rules! with_size {
    ($n:expr, $name:ident => $fixed:expr) => {
        with_constant!($n,
            $name in [1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16] => $fixed,
            _ => unreachable!("`new` checks the size")
        )
    };
}

/// Unsafe to call only because it may need AVX2.
type Solve = unsafe fn(&Small, &[f64], Option<&[f64]>, &mut [f64]);

pub(crate) struct Small {
    n: usize,
    /// The solve for this size and instruction set.
    solve: Solve,
    /// The row of the matrix that each row of the factors came from.
    rows: [u8; LARGEST],
    /// For each column of the factors, a bit for each row in which it is not zero.
    occupied: [u16; LARGEST],
}

impl Small {
    /// `None` if `n` is not small.
    pub fn new(n: usize, isa: Isa) -> Option<Self> {
        (1..=LARGEST).contains(&n).then(|| Self {
            n,
            solve: with_size!(n, N => best_solve::<N>(isa)),
            rows: [0; LARGEST],
            occupied: [0; LARGEST],
        })
    }

    pub fn factor(&mut self, a: &mut [f64]) -> Result<(), Singular> {
        with_size!(self.n, N => factor::<N>(self, a))
    }

    /// Without `b`, `out` holds the right-hand side at first.
    #[inline]
    pub fn solve(&self, a: &[f64], b: Option<&[f64]>, out: &mut [f64]) {
        // SAFETY: `best_solve` picks the AVX2 version only on a CPU that has it.
        unsafe { (self.solve)(self, a, b, out) }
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
fn factor<const N: usize>(lu: &mut Small, a: &mut [f64]) -> Result<(), Singular> {
    let rows = &mut lu.rows;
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
            return Err(Singular);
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
    if N >= SKIPS_ZEROS_FROM {
        for (bits, column) in lu.occupied.iter_mut().zip(a) {
            *bits = (0..N).fold(0, |bits, i| bits | u16::from(column[i] != 0.0) << i);
        }
    }
    Ok(())
}

fn best_solve<const N: usize>(isa: Isa) -> Solve {
    #[cfg(target_arch = "x86_64")]
    if N >= 4 && isa.has_avx2() {
        return solve_with_avx2::<N>;
    }
    let _ = isa;
    |lu, a, b, out| {
        let x = substitute::<N>(lu, a, b.unwrap_or(out));
        out[..N].copy_from_slice(&x);
    }
}

/// Stores the solution in the widths that the vector kernels load it in next. A wide load would
/// stall on narrower stores.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn solve_with_avx2<const N: usize>(lu: &Small, a: &[f64], b: Option<&[f64]>, out: &mut [f64]) {
    use std::arch::x86_64::{_mm_setr_pd, _mm_storeu_pd, _mm256_setr_pd, _mm256_storeu_pd};
    let x = substitute::<N>(lu, a, b.unwrap_or(out));
    let out = out[..N].as_mut_ptr();
    // SAFETY: each store ends within the `N` values of `out`.
    unsafe {
        for i in (0..N / 4).map(|block| 4 * block) {
            _mm256_storeu_pd(
                out.add(i),
                _mm256_setr_pd(x[i], x[i + 1], x[i + 2], x[i + 3]),
            );
        }
        if N % 4 >= 2 {
            let i = N - N % 4;
            _mm_storeu_pd(out.add(i), _mm_setr_pd(x[i], x[i + 1]));
        }
        if N % 2 == 1 {
            out.add(N - 1).write(x[N - 1]);
        }
    }
}

#[inline(always)]
fn substitute<const N: usize>(lu: &Small, a: &[f64], b: &[f64]) -> [f64; N] {
    let (a, b) = (&a[..N * N], &b[..N]);
    let mut x = [0.0; N];
    unrolled!(i < N, { x[i] = b[usize::from(lu.rows[i])] });
    let counts = |i: usize, k: usize| {
        N < SKIPS_ZEROS_FROM || i.abs_diff(k) > SKIPS_ZEROS_WITHIN || lu.occupied[k] >> i & 1 == 1
    };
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
    x
}
