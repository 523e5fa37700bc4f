//! Narrow bands. Each step waits for the one before, so the solves keep the part of `b` that a
//! column touches in registers: a window that slides by one row a step.

use super::elimination::{Singular, Strides, eliminate};

/// As `Blocked::factor`, a column at a time, for `layout.lower == LOWER`.
#[inline(always)]
pub(super) fn factor<const LOWER: usize>(
    layout: Strides,
    a: &mut [f64],
    offsets: &mut [u32],
) -> Result<(), Singular> {
    let mut reach = 0;
    // The last columns run on into storage under the matrix, which holds zeros.
    for (k, recorded) in offsets.iter_mut().enumerate() {
        let offset = layout.pivot(a, k, LOWER)?.min(layout.n - 1 - k);
        *recorded = offset as u32;
        reach = reach.max(layout.row_end(k + offset));
        let mut multipliers = [0.0; LOWER];
        multipliers.copy_from_slice(&a[layout.at(k + 1, k)..][..LOWER]);
        for j in k + 1..reach {
            eliminate(&mut a[layout.at(k, j)..][..LOWER + 1], offset, &multipliers);
        }
    }
    Ok(())
}

/// Solves with L, for `layout.lower == LOWER`.
pub(super) fn forward<const LOWER: usize>(
    layout: Strides,
    a: &[f64],
    offsets: &[u32],
    b: &mut [f64],
) {
    let entry = |b: &[f64], row: usize| b.get(row).copied().unwrap_or(0.0);
    let mut window: [f64; LOWER] = std::array::from_fn(|row| entry(b, row));
    for (k, (column, &offset)) in a.chunks_exact(layout.stride + 1).zip(offsets).enumerate() {
        let mut x = slide(&mut window, entry(b, k + LOWER));
        if offset != 0 {
            // Indexing by `offset` would move the window to memory.
            for (distance, other) in (1..).zip(&mut window) {
                if distance == offset {
                    std::mem::swap(&mut x, other);
                }
            }
        }
        b[k] = x;
        let multipliers = &column[column.len() - LOWER..];
        for i in 0..LOWER {
            window[i] -= x * multipliers[i];
        }
    }
}

/// Solves with a U that has at most `UPPER` diagonals above the main one.
pub(super) fn backward<const UPPER: usize>(layout: Strides, a: &[f64], b: &mut [f64]) {
    let entry = |b: &[f64], row: usize| b.get(row).copied().unwrap_or(0.0);
    let mut window: [f64; UPPER] = std::array::from_fn(|i| entry(b, layout.n.wrapping_sub(i + 1)));
    for k in (0..b.len()).rev() {
        let column = &a[layout.at(k, k) - UPPER..][..UPPER + 1];
        let x = slide(&mut window, entry(b, k.wrapping_sub(UPPER))) / column[UPPER];
        b[k] = x;
        for i in 0..UPPER {
            window[i] -= x * column[UPPER - 1 - i];
        }
    }
}

/// Takes the first value out and puts `next` in at the end.
#[inline(always)]
fn slide<const LEN: usize>(window: &mut [f64; LEN], next: f64) -> f64 {
    let first = window[0];
    *window = std::array::from_fn(|i| if i + 1 < LEN { window[i + 1] } else { next });
    first
}
