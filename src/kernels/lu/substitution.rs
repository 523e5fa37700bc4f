//! Triangular solves with long columns, a panel at a time, so that each block of `b` is read and
//! written once for all its columns.

use std::array::from_fn;

use super::blocked::{Block, DEPTH};
use super::elimination::{Strides, eliminate, subtract_multiple};

type Column = [f64; DEPTH];

/// Solves with a dense L, to which all exchanges have been applied.
#[inline(always)]
pub(super) fn forward(layout: Strides, a: &[f64], b: &mut [f64]) {
    let whole = layout.n - layout.n % DEPTH;
    for start in (0..whole).step_by(DEPTH) {
        let entries = |block: usize, j: usize| &a[layout.at(start + DEPTH * block, start + j)..];
        forward_panel(&mut b[start..], entries);
    }
    for k in whole..layout.n {
        eliminate(&mut b[k..], 0, &a[layout.at(k + 1, k)..]);
    }
}

/// Solves with the L of a band, exchanging rows `k` and `k + offsets[k]` on the way.
#[inline(always)]
pub(super) fn forward_in_band<'p>(
    layout: Strides,
    a: &[f64],
    panels: impl Iterator<Item = &'p [Block]>,
    offsets: &[u32],
    b: &mut [f64],
) {
    let mut start = 0;
    for panel in panels {
        for (k, &offset) in (start..).zip(&offsets[start..start + DEPTH]) {
            if offset != 0 {
                b.swap(k, k + offset as usize);
            }
        }
        let end = layout.n.min(start + DEPTH * panel.len());
        forward_panel(&mut b[start..end], |block, j| &panel[block].0[j]);
        start += DEPTH;
    }
    for k in start..layout.n {
        let multipliers = &a[layout.at(k + 1, k)..][..layout.below(k)];
        eliminate(&mut b[k..], offsets[k] as usize, multipliers);
    }
}

/// `entries(block, j)` is column `j` of the panel, from that block of rows down.
#[inline(always)]
fn forward_panel<'a>(b: &mut [f64], entries: impl Fn(usize, usize) -> &'a [f64]) {
    let (blocks, rest) = b.as_chunks_mut::<DEPTH>();
    let mut x = blocks[0];
    for j in 0..DEPTH {
        let multipliers = &entries(0, j)[..DEPTH];
        // Fixed bounds let the compiler unroll both loops.
        for i in 0..DEPTH {
            if i > j {
                x[i] -= x[j] * multipliers[i];
            }
        }
    }
    blocks[0] = x;
    for (index, block) in blocks.iter_mut().enumerate().skip(1) {
        let mut sums = *block;
        for (j, &x) in x.iter().enumerate() {
            subtract_multiple(&mut sums, x, &entries(index, j)[..DEPTH]);
        }
        *block = sums;
    }
    if !rest.is_empty() {
        for (j, &x) in x.iter().enumerate() {
            subtract_multiple(rest, x, entries(blocks.len(), j));
        }
    }
}

/// Solves with U. Column `k` is zero above row `top(k)`, which never falls as `k` rises.
#[inline(always)]
pub(super) fn backward(layout: Strides, a: &[f64], top: impl Fn(usize) -> usize, b: &mut [f64]) {
    let whole = match layout.room() < DEPTH {
        true => 0,
        false => layout.n - layout.n % DEPTH,
    };
    for k in (whole..layout.n).rev() {
        let x = b[k] / a[layout.at(k, k)];
        b[k] = x;
        subtract_multiple(&mut b[top(k)..k], x, &a[layout.at(top(k), k)..]);
    }
    for start in (0..whole).step_by(DEPTH).rev() {
        let first = top(start) / DEPTH * DEPTH;
        let (above, head) = b[first..start + DEPTH]
            .as_chunks_mut()
            .0
            .split_at_mut((start - first) / DEPTH);
        let columns: [&[Column]; DEPTH] = from_fn(
            #[inline(always)]
            |j| &a[layout.at(first, start + j)..].as_chunks().0[..above.len() + 1],
        );
        let mut x: Column = head[0];
        for j in (0..DEPTH).rev() {
            let column = &columns[j][above.len()];
            x[j] /= column[j];
            for i in 0..DEPTH {
                if i < j {
                    x[i] -= x[j] * column[i];
                }
            }
        }
        head[0] = x;
        // The next panel's divisions wait for the nearest block only, so that goes first.
        for (index, block) in above.iter_mut().enumerate().rev() {
            let mut sums = *block;
            // So many rows of the block lie above the storage of the panel's last column.
            let outside = (start + DEPTH - 1).saturating_sub(first + DEPTH * index + layout.room());
            if outside == 0 {
                for j in (0..DEPTH).rev() {
                    subtract_multiple(&mut sums, x[j], &columns[j][index]);
                }
            } else {
                for j in (0..DEPTH).rev() {
                    let stored =
                        without_first((outside + j).saturating_sub(DEPTH - 1), &columns[j][index]);
                    subtract_multiple(&mut sums, x[j], &stored);
                }
            }
            *block = sums;
        }
    }
}

/// `column`, with zeros for its first `count` entries.
#[inline(always)]
fn without_first(count: usize, column: &Column) -> Column {
    const MASKS: [[u64; DEPTH]; 2] = [[0; DEPTH], [u64::MAX; DEPTH]];
    let masks = &MASKS.as_flattened()[DEPTH - count.min(DEPTH)..][..DEPTH];
    let mut kept = [0.0; DEPTH];
    for i in 0..DEPTH {
        kept[i] = f64::from_bits(column[i].to_bits() & masks[i]);
    }
    kept
}
