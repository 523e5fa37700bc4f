//! Triangular solves with long columns, taken several at a time to save passes over `b`.

use super::elimination::{Strides, eliminate, subtract_multiple};

/// Columns in a group.
const GROUP: usize = 4;

/// Solves with L, exchanging rows `k` and `k + offset(k)` before column `k`.
#[inline(always)]
pub(super) fn forward(layout: Strides, a: &[f64], offset: impl Fn(usize) -> usize, b: &mut [f64]) {
    let n = layout.n;
    for start in (0..n).step_by(GROUP) {
        let end = n.min(start + GROUP);
        if layout.below(start) < GROUP || (start..end).any(|k| offset(k) != 0) {
            for k in start..end {
                let multipliers = &a[layout.at(k + 1, k)..][..layout.below(k)];
                eliminate(&mut b[k..], offset(k), multipliers);
            }
            continue;
        }
        let shared = layout.below(start) + 1;
        let columns: [_; GROUP] =
            std::array::from_fn(|j| &a[layout.at(start, start + j)..][..shared]);
        let (head, tail) = b[start..][..shared].split_at_mut(GROUP);
        let mut x: [f64; GROUP] = std::array::from_fn(|i| head[i]);
        for j in 0..GROUP {
            for i in j + 1..GROUP {
                x[i] -= x[j] * columns[j][i];
            }
        }
        head.copy_from_slice(&x);
        subtract_group(tail, x, columns.map(|column| &column[GROUP..]));
        // In a band, each column ends a row lower than the one before.
        for j in 1..GROUP {
            for i in (start + shared..n).take(j) {
                b[i] -= x[j] * a[layout.at(i, start + j)];
            }
        }
    }
}

/// Solves with U. Column `k` is zero above row `top(k)`, which never falls as `k` rises.
#[inline(always)]
pub(super) fn backward(layout: Strides, a: &[f64], top: impl Fn(usize) -> usize, b: &mut [f64]) {
    let mut end = layout.n;
    while end > 0 {
        let k = end - 1;
        let start = end.saturating_sub(GROUP);
        let first = top(start);
        // A group needs storage for its first column's top row in all its columns.
        if !end.is_multiple_of(GROUP) || first + layout.room() < k {
            let x = b[k] / a[layout.at(k, k)];
            b[k] = x;
            subtract_multiple(&mut b[top(k)..k], x, &a[layout.at(top(k), k)..]);
            end = k;
            continue;
        }
        let columns: [_; GROUP] = std::array::from_fn(|j| {
            a[layout.at(first, k - j)..][..end - first].split_at(start - first)
        });
        let (above, head) = b[first..end].split_at_mut(start - first);
        // Like `columns`, `x` runs from the last to the first.
        let mut x: [f64; GROUP] = std::array::from_fn(|i| head[GROUP - 1 - i]);
        for j in 0..GROUP {
            x[j] /= columns[j].1[GROUP - 1 - j];
            head[GROUP - 1 - j] = x[j];
            for i in j + 1..GROUP {
                x[i] -= x[j] * columns[j].1[GROUP - 1 - i];
            }
        }
        // The next group's divisions wait for these rows only, so they go first.
        let far = above.len().saturating_sub(GROUP);
        if let Some(near) = above.last_chunk_mut::<GROUP>() {
            subtract_group(near, x, columns.map(|column| &column.0[far..]));
            subtract_group(&mut above[..far], x, columns.map(|column| column.0));
        } else {
            subtract_group(above, x, columns.map(|column| column.0));
        }
        end = start;
    }
}

#[inline(always)]
fn subtract_group(b: &mut [f64], x: [f64; GROUP], columns: [&[f64]; GROUP]) {
    let [c0, c1, c2, c3] = columns;
    for ((((b, c0), c1), c2), c3) in b.iter_mut().zip(c0).zip(c1).zip(c2).zip(c3) {
        *b = *b - x[0] * c0 - x[1] * c1 - x[2] * c2 - x[3] * c3;
    }
}
