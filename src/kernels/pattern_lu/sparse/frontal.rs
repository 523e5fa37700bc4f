//! Multifrontal LU on the pattern of A + Aᵀ, with all storage laid out in advance.
//!
//! Each supernode gathers its entries of the matrix and its children's Schur complements into a
//! dense front, eliminates its own columns, and leaves a Schur complement on a stack for its parent.

use super::front::{Front, SLACK};
use super::panels::{Panels, SPARE};
use super::stability::Unstable;
use super::symbolic::MinimumDegree;
use super::tree::{Supernode, Tree};
use crate::kernels::Isa;
use crate::kernels::pattern_lu::factors::{FactorError, Scaled, check_entries};
use crate::memory;
use crate::structure::Pattern;

pub(super) struct FrontalLu {
    /// Its memory, in values of eight bytes.
    pub size: usize,
    tree: Tree,
    isa: Isa,
    /// The matrix, in the order of `Tree::targets`.
    entries: Vec<f64>,
    panels: Panels,
    /// How far below the diagonal each step found its pivot.
    exchanges: Vec<u32>,
    has_exchanges: bool,
    front: Vec<f64>,
    scratch: Vec<[f64; 4]>,
    /// The Schur complements that wait for their parents, and whose they are.
    stack: Vec<f64>,
    top: usize,
    waiting: Vec<usize>,
    solution: Vec<f64>,
}

impl FrontalLu {
    pub fn new(
        pattern: &Pattern,
        ordering: &MinimumDegree,
        isa: Isa,
        max_entries: usize,
    ) -> Result<Self, FactorError> {
        let n = pattern.dim();
        let tree = Tree::new(pattern, ordering)?;
        let largest = tree.nodes.iter().map(Supernode::size).max().unwrap_or(0);
        // Both factors hold each diagonal block of four steps, and on average 1.5 zeros for each step.
        let stored =
            |node: &Supernode| node.steps().len() * (node.size() + node.border().len() + 7);
        let size =
            tree.nodes.iter().map(stored).sum::<usize>() + largest * largest + tree.stack_len;
        check_entries(size, max_entries)?;
        Ok(Self {
            size,
            isa,
            entries: memory::filled(0.0, pattern.len())?,
            panels: Panels::new(&tree)?,
            exchanges: memory::filled(0, n)?,
            has_exchanges: false,
            front: memory::filled(0.0, largest * largest + SLACK)?,
            scratch: memory::filled([0.0; 4], largest + SLACK)?,
            stack: memory::filled(0.0, tree.stack_len + SLACK)?,
            top: 0,
            waiting: memory::with_capacity(tree.nodes.len())?,
            solution: memory::filled(0.0, n + SPARE)?,
            tree,
        })
    }

    pub fn factor(&mut self, matrix: Scaled) -> Result<(), Unstable> {
        for (&slot, value) in self.tree.slots.iter().zip(matrix.values()) {
            self.entries[slot as usize] = value;
        }
        self.top = 0;
        self.waiting.clear();
        self.isa.run(
            #[inline(always)]
            || {
                for index in 0..self.tree.nodes.len() {
                    self.assemble(index);
                    self.eliminate(index)?;
                }
                Ok(())
            },
        )?;
        self.has_exchanges = self
            .exchanges
            .iter()
            .fold(0, |any, distance| any | distance)
            != 0;
        Ok(())
    }

    /// Sums a supernode's entries of the matrix and its children's Schur complements into `front`.
    #[inline(always)]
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
            self.top -= places.len() * places.len();
            let mut values = &self.stack[self.top..];
            // Two columns at a time, which share the work of finding the rows.
            let (pairs, odd) = places.as_chunks::<2>();
            for &[j, k] in pairs {
                let (left, right) = front.split_at_mut(k as usize * size);
                let (left, right) = (&mut left[j as usize * size..][..size], &mut right[..size]);
                let (first, second);
                (first, values) = values.split_at(places.len());
                (second, values) = values.split_at(places.len());
                for ((&i, first), second) in places.iter().zip(first).zip(second) {
                    left[i as usize] += first;
                    right[i as usize] += second;
                }
            }
            for &j in odd {
                let column = &mut front[j as usize * size..][..size];
                places
                    .iter()
                    .zip(values)
                    .for_each(|(&i, value)| column[i as usize] += value);
            }
        }
    }

    /// Turns `front` into its part of L and U, and a Schur complement on the stack.
    #[inline(always)]
    fn eliminate(&mut self, index: usize) -> Result<(), Unstable> {
        let node = &self.tree.nodes[index];
        let (size, len) = (node.size(), node.border().len());
        let mut front = Front {
            values: &mut self.front[..size * size + SLACK],
            size,
            exchanges: &mut self.exchanges[node.steps()],
            isa: self.isa,
        };
        front.eliminate(&mut self.stack[self.top..], &mut self.scratch)?;
        self.top += len * len;
        if len > 0 {
            self.waiting.push(index);
        }
        self.panels.store(index, &self.front, size)
    }

    pub fn solve(&mut self, b: &[f64], scales: &[f64], x: &mut [f64]) {
        for (x, &row) in self.solution.iter_mut().zip(&self.tree.order) {
            *x = b[row as usize] * scales[row as usize];
        }
        self.solution[b.len()..].fill(0.0);
        let exchanges = self.has_exchanges.then_some(&self.exchanges[..]);
        self.isa.run(
            #[inline(always)]
            || self.panels.solve(exchanges, &mut self.solution),
        );
        for (&value, &column) in self.solution.iter().zip(&self.tree.order) {
            x[column as usize] = value;
        }
    }
}
