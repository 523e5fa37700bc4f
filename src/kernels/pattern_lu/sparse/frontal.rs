//! Multifrontal LU on the pattern of A + Aᵀ, with all storage laid out in advance.
//!
//! Each supernode gathers its entries of the matrix and its children's Schur complements into a
//! dense front, eliminates its own columns, and leaves a Schur complement on a stack for its parent.

use super::front::{Front, subtract_multiple};
use super::symbolic::MinimumDegree;
use super::tree::{Supernode, Tree};
use super::{MAX_GROWTH, Scaled, Unstable, bounded};
use crate::kernels::Isa;
use crate::memory::{self, OutOfMemory};
use crate::pattern::Pattern;

pub(super) struct FrontalLu {
    tree: Tree,
    isa: Isa,
    /// The matrix, in the order of `Tree::targets`.
    entries: Vec<f64>,
    /// The columns of L below the diagonal, front after front.
    lower: Vec<f64>,
    /// The rows of U likewise, each led by its inverted pivot.
    upper: Vec<f64>,
    /// The row that each step took as its pivot.
    pivot_rows: Vec<u32>,
    /// The current front, or its part of a solution.
    front: Vec<f64>,
    /// The Schur complements that wait for their parents, and whose they are.
    stack: Vec<f64>,
    waiting: Vec<usize>,
    solution: Vec<f64>,
}

impl FrontalLu {
    pub fn new(pattern: &Pattern, ordering: &MinimumDegree, isa: Isa) -> Result<Self, OutOfMemory> {
        let n = pattern.dim();
        let tree = Tree::new(pattern, ordering)?;
        let lower_len = tree.nodes.iter().map(Supernode::lower_len).sum();
        let largest = tree.nodes.iter().map(Supernode::size).max().unwrap_or(0);
        Ok(Self {
            isa,
            entries: memory::filled(0.0, pattern.len())?,
            lower: memory::with_capacity(lower_len)?,
            upper: memory::with_capacity(lower_len + n)?,
            pivot_rows: memory::filled(0, n)?,
            front: memory::filled(0.0, largest.saturating_mul(largest))?,
            stack: memory::with_capacity(tree.stack_len)?,
            waiting: memory::with_capacity(tree.nodes.len())?,
            solution: memory::filled(0.0, n)?,
            tree,
        })
    }

    pub fn factor(&mut self, matrix: Scaled) -> Result<(), Unstable> {
        for j in 0..matrix.pattern.dim() {
            let slots = &self.tree.slots[matrix.pattern.span(j)];
            for (&slot, (_, value)) in slots.iter().zip(matrix.column(j)) {
                self.entries[slot as usize] = value;
            }
        }
        self.lower.clear();
        self.upper.clear();
        self.stack.clear();
        self.waiting.clear();
        for index in 0..self.tree.nodes.len() {
            self.assemble(index);
            let node = &self.tree.nodes[index];
            let pivot_rows = &mut self.pivot_rows[node.steps()];
            for (row, step) in pivot_rows.iter_mut().zip(node.steps()) {
                *row = step as u32;
            }
            let mut front = Front {
                values: &mut self.front[..node.size() * node.size()],
                size: node.size(),
                pivot_rows,
                isa: self.isa,
            };
            front.eliminate()?;
            self.store(index)?;
        }
        Ok(())
    }

    /// Sums a supernode's entries of the matrix and its children's Schur complements into `front`.
    fn assemble(&mut self, index: usize) {
        let (tree, node) = (&self.tree, &self.tree.nodes[index]);
        let size = node.size();
        let front = &mut self.front[..size * size];
        front.fill(0.0);
        let entries = &self.entries[node.entries()];
        for (&target, &value) in tree.targets[node.entries()].iter().zip(entries) {
            front[target] = value;
        }
        for child in self
            .waiting
            .drain(self.waiting.len() - node.children()..)
            .rev()
        {
            let places = &tree.places_in_parent[tree.nodes[child].border()];
            let start = self.stack.len() - places.len() * places.len();
            for (values, &j) in self.stack[start..].chunks_exact(places.len()).zip(places) {
                let column = &mut front[j as usize * size..][..size];
                for (value, &i) in values.iter().zip(places) {
                    column[i as usize] += value;
                }
            }
            self.stack.truncate(start);
        }
    }

    /// Moves an eliminated front to L, U and the stack.
    fn store(&mut self, index: usize) -> Result<(), Unstable> {
        let node = &self.tree.nodes[index];
        let (size, width) = (node.size(), node.steps().len());
        let front = &self.front[..size * size];
        for k in 0..width {
            self.lower
                .extend_from_slice(&front[k * size..][k + 1..size]);
            let start = self.upper.len();
            self.upper.extend((k..size).map(|j| front[j * size + k]));
            if !bounded(&self.upper[start + 1..], MAX_GROWTH) {
                return Err(Unstable);
            }
        }
        for j in width..size {
            self.stack
                .extend_from_slice(&front[j * size..][width..size]);
        }
        if width < size {
            self.waiting.push(index);
        }
        Ok(())
    }

    pub fn solve(&mut self, b: &mut [f64]) {
        for (x, &row) in self.solution.iter_mut().zip(&self.tree.order) {
            *x = b[row as usize];
        }
        self.isa.run(
            #[inline(always)]
            || {
                self.solve_lower();
                self.solve_upper();
            },
        );
        for (x, &column) in self.solution.iter().zip(&self.tree.order) {
            b[column as usize] = *x;
        }
    }

    #[inline(always)]
    fn solve_lower(&mut self) {
        let (x, mut lower) = (&mut self.solution[..], &self.lower[..]);
        for node in &self.tree.nodes {
            let width = node.steps().len();
            let border = &self.tree.borders[node.border()];
            let local = &mut self.front[..node.size()];
            let rows = self.pivot_rows[node.steps()].iter().chain(border);
            rows.enumerate()
                .for_each(|(i, &row)| local[i] = x[row as usize]);
            for (k, step) in node.steps().enumerate() {
                let (known, rest) = local.split_at_mut(k + 1);
                let column;
                (column, lower) = lower.split_at(rest.len());
                subtract_multiple(rest, known[k], column);
                x[step] = known[k];
            }
            for (value, &row) in local[width..].iter().zip(border) {
                x[row as usize] = *value;
            }
        }
    }

    #[inline(always)]
    fn solve_upper(&mut self) {
        let (x, mut upper) = (&mut self.solution[..], &self.upper[..]);
        for node in self.tree.nodes.iter().rev() {
            let width = node.steps().len();
            let local = &mut self.front[..node.size()];
            for (value, &column) in local[width..]
                .iter_mut()
                .zip(&self.tree.borders[node.border()])
            {
                *value = x[column as usize];
            }
            for (k, step) in node.steps().enumerate().rev() {
                let row;
                (upper, row) = upper.split_at(upper.len() - (local.len() - k));
                local[k] = (x[step] - dot(&row[1..], &local[k + 1..])) * row[0];
                x[step] = local[k];
            }
        }
    }
}

/// A dot product in four running sums, whose order is the same on every instruction set.
#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    let ((a_head, a), (b_head, b)) = (a.as_rchunks::<4>(), b.as_rchunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a.iter().zip(b).rev() {
        for lane in 0..4 {
            sums[lane] += a[lane] * b[lane];
        }
    }
    let sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    a_head
        .iter()
        .zip(b_head)
        .fold(sum, |sum, (a, b)| sum + a * b)
}
