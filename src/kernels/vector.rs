//! Vector operations that give the same bits as SUNDIALS' serial ones.
//!
//! IDA often passes one vector as both input and output, so vectors are slices of cells. Each block
//! is loaded whole before it is stored, which lets the compiler vectorise without knowing whether
//! the vectors overlap. Everything is inlined into callers that fix the instruction set and, for
//! short vectors, the length.

use std::cell::Cell;

pub(crate) type Cells<'v> = &'v [Cell<f64>];

/// `std::array::from_fn`, which is not always inlined, and would then leave the instruction set.
#[inline(always)]
fn from_fn<T: Copy + Default, const K: usize>(f: impl Fn(usize) -> T) -> [T; K] {
    let mut array = [T::default(); K];
    let mut k = 0;
    while k < K {
        array[k] = f(k);
        k += 1;
    }
    array
}

/// `z[i] = f(inputs[..][i])`.
#[inline(always)]
pub(crate) fn map<const K: usize>(
    inputs: [Cells<'_>; K],
    z: Cells<'_>,
    f: impl Fn([f64; K]) -> f64,
) {
    #[inline(always)]
    fn block<const K: usize, const W: usize>(
        inputs: &[Cells<'_>; K],
        z: Cells<'_>,
        at: usize,
        f: &impl Fn([f64; K]) -> f64,
    ) {
        // SAFETY: `map` has cut every input to the length of `z`, and passes only blocks that end
        // within it. The compiler cannot see that, and its checks would stop it from vectorising.
        let value = |k: usize, i: usize| unsafe { inputs[k].get_unchecked(at + i).get() };
        let results: [f64; W] = from_fn(|i| f(from_fn(|k| value(k, i))));
        for (i, result) in results.into_iter().enumerate() {
            // SAFETY: as above.
            unsafe { z.get_unchecked(at + i).set(result) };
        }
    }

    let n = z.len();
    let inputs: [Cells<'_>; K] = from_fn(|k| &inputs[k][..n]);
    let mut at = 0;
    while n - at >= 8 {
        block::<K, 4>(&inputs, z, at, &f);
        block::<K, 4>(&inputs, z, at + 4, &f);
        at += 8;
    }
    if n - at >= 4 {
        block::<K, 4>(&inputs, z, at, &f);
        at += 4;
    }
    if n - at >= 2 && n > SCALAR_UP_TO {
        block::<K, 2>(&inputs, z, at, &f);
        at += 2;
    }
    while at < n {
        block::<K, 1>(&inputs, z, at, &f);
        at += 1;
    }
}

/// A wide load stalls on the narrow stores of a residual or a triangular solve just before it, and
/// vectors this short do not win that back.
const SCALAR_UP_TO: usize = 3;

/// `z = a·x + b·y`.
#[inline(always)]
pub(crate) fn linear_sum(a: f64, x: Cells<'_>, b: f64, y: Cells<'_>, z: Cells<'_>) {
    // A product with ±1 is exact, and cheaper than a mispredicted branch.
    if a.abs() != b.abs() || a.abs() == 1.0 {
        map([x, y], z, |[x, y]| a * x + b * y);
    } else if a == b {
        // SUNDIALS factors these two cases, which changes the rounding.
        map([x, y], z, |[x, y]| a * (x + y));
    } else {
        map([x, y], z, |[x, y]| a * (x - y));
    }
}

/// Adds each `x` to `first` in turn, and stores the sum so far in its `z`. The sum stays in registers.
#[inline(always)]
pub(crate) fn running_sums<'v, const N: usize>(
    first: Cells<'v>,
    terms: impl Iterator<Item = (Cells<'v>, Cells<'v>)>,
) {
    let mut sums: [f64; N] = from_fn(|i| first[i].get());
    for (x, z) in terms {
        sums = from_fn(|i| x[i].get() + sums[i]);
        z.iter().zip(sums).for_each(|(z, sum)| z.set(sum));
    }
}

/// `z = c·x`.
#[inline(always)]
pub(crate) fn scale(c: f64, x: Cells<'_>, z: Cells<'_>) {
    map([x], z, |[x]| c * x);
}

/// `z = Σ c[k]·term(k)`, added up from the left. Only the first term may be `z` itself.
#[inline(always)]
pub(crate) fn linear_combination<'v>(c: &[f64], term: impl Fn(usize) -> Cells<'v>, z: Cells<'v>) {
    #[inline(always)]
    fn fused<'v, const K: usize>(c: &[f64], term: &impl Fn(usize) -> Cells<'v>, z: Cells<'v>) {
        let c: [f64; K] = from_fn(|k| c[k]);
        map::<K>(from_fn(term), z, |x| {
            (1..K).fold(c[0] * x[0], |sum, k| sum + c[k] * x[k])
        });
    }

    // BDF needs at most six terms; only Krylov methods have more.
    match c.len() {
        0 => {}
        1 => fused::<1>(c, &term, z),
        2 => fused::<2>(c, &term, z),
        3 => fused::<3>(c, &term, z),
        4 => fused::<4>(c, &term, z),
        5 => fused::<5>(c, &term, z),
        _ => fused::<6>(c, &term, z),
    }
    for (k, &c) in c.iter().enumerate().skip(6) {
        map([z, term(k)], z, |[z, x]| z + c * x);
    }
}

/// `Σ f(inputs[..][i])`. In index order if `ORDERED`, as equal bits require. Otherwise in
/// interleaved sums, which do not wait for each other and are the same on every instruction set.
#[inline(always)]
pub(crate) fn sum<const K: usize, const ORDERED: bool>(
    inputs: [Cells<'_>; K],
    f: impl Fn([f64; K]) -> f64,
) -> f64 {
    /// Adds the block of `W` terms at `at` to `sums`.
    #[inline(always)]
    fn add<const K: usize, const W: usize>(
        sums: [f64; W],
        inputs: &[Cells<'_>; K],
        at: usize,
        f: &impl Fn([f64; K]) -> f64,
    ) -> [f64; W] {
        let block: [_; K] = from_fn(|k| &inputs[k][at..][..W]);
        from_fn(|i| sums[i] + f(from_fn(|k| block[k][i].get())))
    }

    let n = inputs[0].len();
    let inputs: [Cells<'_>; K] = from_fn(|k| &inputs[k][..n]);
    let term = |total, i: usize| total + f(from_fn(|k| inputs[k][i].get()));
    if ORDERED {
        return (0..n).fold(0.0, term);
    }
    // Adding -0 changes nothing, so the compiler may drop it.
    let (mut wide, mut at) = ([-0.0; 16], 0);
    while n - at >= 16 {
        wide = add(wide, &inputs, at, &f);
        at += 16;
    }
    let mut sums: [f64; 4] = from_fn(|i| (wide[i] + wide[i + 4]) + (wide[i + 8] + wide[i + 12]));
    while n - at >= 4 {
        sums = add(sums, &inputs, at, &f);
        at += 4;
    }
    ((sums[0] + sums[2]) + (sums[1] + sums[3])) + (at..n).fold(-0.0, term)
}
