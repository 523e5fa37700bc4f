//! The factors of the frontal method, packed for solving.
//!
//! Each front is cut into panels of up to four steps. A panel's unknowns stay in registers while
//! its part of L or U streams past, one row of L or column of U at a time.

use std::array::from_fn;
use std::ops::Range;

use super::stability::{MAX_GROWTH, Unstable, bounded};
use super::tree::{Supernode, Tree};
use crate::memory::{self, OutOfMemory};

const MAX_WIDTH: usize = 4;

/// Calls a function whose const parameter is a panel's width.
macro_rules! with_width {
    ($width:expr, $($function:ident).+ ($($argument:expr),*)) => {
        match $width {
            1 => $($function).+::<1>($($argument),*),
            2 => $($function).+::<2>($($argument),*),
            3 => $($function).+::<3>($($argument),*),
            _ => $($function).+::<MAX_WIDTH>($($argument),*),
        }
    };
}

struct Panel<'a> {
    steps: Range<usize>,
    /// The rest of the front: its later steps, then its border.
    later: Range<usize>,
    border: &'a [u32],
}

impl Panel<'_> {
    /// The rows and columns of the front from this panel on.
    fn size(&self) -> usize {
        self.steps.len() + self.later.len() + self.border.len()
    }

    /// The values it has in each factor. Both hold the whole diagonal block.
    fn len(&self) -> usize {
        self.steps.len() * self.size()
    }

    #[inline(always)]
    fn solve_lower<const W: usize>(&self, values: &[f64], x: &mut [f64]) {
        let (block, rows) = values.as_chunks::<W>().0.split_at(W);
        let own = &mut x[self.steps.start..][..W];
        let mut known: [f64; W] = from_fn(|i| own[i]);
        for i in 0..W {
            known[i] = (0..i).fold(known[i], |sum, j| sum - block[i][j] * known[j]);
            own[i] = known[i];
        }
        let dot = |row: &[f64; W]| (1..W).fold(row[0] * known[0], |sum, j| sum + row[j] * known[j]);
        let (later_rows, border_rows) = rows.split_at(self.later.len());
        for (x, row) in x[self.later.clone()].iter_mut().zip(later_rows) {
            *x -= dot(row);
        }
        for (&i, row) in self.border.iter().zip(border_rows) {
            x[i as usize] -= dot(row);
        }
    }

    #[inline(always)]
    fn solve_upper<const W: usize>(&self, values: &[f64], x: &mut [f64]) {
        let (block, columns) = values.as_chunks::<W>().0.split_at(W);
        let (later_columns, border_columns) = columns.split_at(self.later.len());
        let mut rest: [f64; W] = from_fn(|i| x[self.steps.start + i]);
        // Backwards, so that the unknowns found last are needed last.
        for (&j, column) in self.border.iter().zip(border_columns).rev() {
            rest = from_fn(|i| rest[i] - column[i] * x[j as usize]);
        }
        for (x, column) in x[self.later.clone()].iter().zip(later_columns).rev() {
            rest = from_fn(|i| rest[i] - column[i] * x);
        }
        let own = &mut x[self.steps.start..][..W];
        for j in (0..W).rev() {
            own[j] = rest[j] * block[j][j];
            (0..j).for_each(|i| rest[i] -= block[j][i] * own[j]);
        }
    }
}

#[inline(always)]
fn panels<'a>(tree: &'a Tree, node: &Supernode) -> impl DoubleEndedIterator<Item = Panel<'a>> {
    let (Range { start, end }, border) = (node.steps(), &tree.borders[node.border()]);
    (0..(end - start).div_ceil(MAX_WIDTH)).map(move |index| {
        let first = start + index * MAX_WIDTH;
        let next = end.min(first + MAX_WIDTH);
        Panel {
            steps: first..next,
            later: next..end,
            border,
        }
    })
}

/// L and U, panel after panel. The pivots are inverted.
pub(super) struct Panels {
    lower: Vec<f64>,
    upper: Vec<f64>,
}

impl Panels {
    pub fn new(tree: &Tree) -> Result<Self, OutOfMemory> {
        let all = tree.nodes.iter().flat_map(|node| panels(tree, node));
        let len = all.map(|panel| panel.len()).sum();
        Ok(Self {
            lower: memory::with_capacity(len)?,
            upper: memory::with_capacity(len)?,
        })
    }

    pub fn clear(&mut self) {
        self.lower.clear();
        self.upper.clear();
    }

    /// Appends the factors in an eliminated front.
    #[inline(always)]
    pub fn push(&mut self, tree: &Tree, node: &Supernode, front: &[f64]) -> Result<(), Unstable> {
        let mut stable = true;
        for panel in panels(tree, node) {
            let first = node.size() - panel.size();
            stable &= with_width!(
                panel.steps.len(),
                self.push_panel(front, node.size(), first)
            );
        }
        if stable { Ok(()) } else { Err(Unstable) }
    }

    /// Says whether the panel's part of U is small.
    #[inline(always)]
    fn push_panel<const W: usize>(&mut self, front: &[f64], size: usize, first: usize) -> bool {
        let (start, len) = (self.lower.len(), W * (size - first));
        self.lower.resize(start + len, 0.0);
        self.upper.resize(start + len, 0.0);
        let rows = self.lower[start..].as_chunks_mut::<W>().0;
        let columns = self.upper[start..].as_chunks_mut::<W>().0;
        for (k, (row, column)) in (first..).zip(rows.iter_mut().zip(columns)) {
            for (j, value) in row.iter_mut().enumerate() {
                *value = front[(first + j) * size + k];
            }
            column.copy_from_slice(&front[k * size + first..][..W]);
        }
        bounded(&self.upper[start + W * W..], MAX_GROWTH)
    }

    /// Solves in place. Within its front, row `k` changed places with `k + exchanges[k]`.
    #[inline(always)]
    pub fn solve(&self, tree: &Tree, exchanges: &[u32], x: &mut [f64]) {
        let (mut lower, mut upper) = (&self.lower[..], &self.upper[..]);
        let mut values;
        for node in &tree.nodes {
            for k in node.steps().filter(|&k| exchanges[k] > 0) {
                x.swap(k, k + exchanges[k] as usize);
            }
            for panel in panels(tree, node) {
                (values, lower) = lower.split_at(panel.len());
                with_width!(panel.steps.len(), panel.solve_lower(values, x));
            }
        }
        for node in tree.nodes.iter().rev() {
            for panel in panels(tree, node).rev() {
                (upper, values) = upper.split_at(upper.len() - panel.len());
                with_width!(panel.steps.len(), panel.solve_upper(values, x));
            }
        }
    }
}
