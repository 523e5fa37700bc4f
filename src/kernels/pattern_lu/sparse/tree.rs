//! The assembly tree: which fronts there are, and where every value goes in them.
//!
//! Rows and columns are numbered by their step in the ordering.

use std::ops::Range;

use faer::sparse::linalg::cholesky::SymbolicCholeskyRaw;

use super::symbolic::MinimumDegree;
use crate::memory::{self, OutOfMemory};
use crate::structure::Pattern;

/// A run of steps that are eliminated in one front.
#[derive(Clone, Default)]
pub(super) struct Supernode {
    steps: Range<u32>,
    border: Range<u32>,
    entries: Range<u32>,
    children: u32,
}

fn widened(range: &Range<u32>) -> Range<usize> {
    range.start as usize..range.end as usize
}

impl Supernode {
    /// The first rows and columns of the front.
    pub fn steps(&self) -> Range<usize> {
        widened(&self.steps)
    }

    /// Where its other rows and columns are listed in `Tree::borders`.
    pub fn border(&self) -> Range<usize> {
        widened(&self.border)
    }

    /// Where its entries of the matrix are listed in `Tree::targets`.
    pub fn entries(&self) -> Range<usize> {
        widened(&self.entries)
    }

    pub fn children(&self) -> usize {
        self.children as usize
    }

    /// The number of rows and of columns of the front.
    pub fn size(&self) -> usize {
        self.steps.len() + self.border.len()
    }

    /// The row or column of the front that `step` has.
    fn place(&self, step: u32, borders: &[u32]) -> usize {
        if step < self.steps.end {
            return (step - self.steps.start) as usize;
        }
        let within = borders[self.border()].binary_search(&step);
        self.steps.len() + within.expect("a front has every row that reaches it")
    }
}

pub(super) struct Tree {
    /// The given row and column of each step.
    pub order: Vec<u32>,
    /// Every subtree is a run that ends with its root.
    pub nodes: Vec<Supernode>,
    pub borders: Vec<u32>,
    /// For each of `borders`, its place in the parent's front.
    pub places_in_parent: Vec<u32>,
    /// For each entry of the pattern, its index in `targets`.
    pub slots: Vec<u32>,
    /// Where in its front each entry goes, front after front.
    pub targets: Vec<usize>,
    /// The most values that wait for their parents at one time.
    pub stack_len: usize,
}

impl Tree {
    pub fn new(pattern: &Pattern, ordering: &MinimumDegree) -> Result<Self, OutOfMemory> {
        let analysis = ordering.supernodes(pattern)?;
        let SymbolicCholeskyRaw::Supernodal(supernodes) = analysis.raw() else {
            unreachable!("supernodes were asked for");
        };
        let mut nodes = memory::filled(Supernode::default(), supernodes.n_supernodes())?;
        let mut borders = memory::with_capacity(supernodes.row_idx().len())?;
        let mut node_of_step = memory::filled(0, pattern.dim())?;
        for (index, node) in nodes.iter_mut().enumerate() {
            let start = borders.len();
            borders.extend_from_slice(supernodes.supernode(index).pattern());
            borders[start..].sort_unstable();
            node.border = start as u32..borders.len() as u32;
            node.steps = supernodes.supernode_begin()[index]..supernodes.supernode_end()[index];
            node_of_step[node.steps()].fill(index as u32);
        }
        let mut tree = Self {
            order: memory::copied(&ordering.order)?,
            nodes,
            places_in_parent: memory::filled(0, borders.len())?,
            borders,
            slots: memory::with_capacity(pattern.len())?,
            targets: memory::filled(0, pattern.len())?,
            stack_len: 0,
        };
        let steps = &ordering.steps;
        let entries = pattern.entries().map(|(i, j)| (steps[i], steps[j]));
        tree.place_entries(entries, &node_of_step);
        tree.link(&node_of_step)?;
        tree.measure_stack()?;
        Ok(tree)
    }

    /// Gives each entry to the front that first eliminates its row or its column.
    fn place_entries(
        &mut self,
        entries: impl Iterator<Item = (u32, u32)> + Clone,
        node_of_step: &[u32],
    ) {
        let owner = |i: u32, j: u32| node_of_step[i.min(j) as usize] as usize;
        (entries.clone()).for_each(|(i, j)| self.nodes[owner(i, j)].entries.end += 1);
        let mut start = 0;
        for node in &mut self.nodes {
            start += std::mem::replace(&mut node.entries, start..start).end;
        }
        entries.for_each(|(i, j)| {
            let node = &mut self.nodes[owner(i, j)];
            let [i, j] = [i, j].map(|step| node.place(step, &self.borders));
            self.targets[node.entries().end] = j * node.size() + i;
            self.slots.push(node.entries.end);
            node.entries.end += 1;
        });
    }

    /// Ties each node to its parent, the owner of its first border row, and sorts the nodes so that
    /// a stack can carry values from children to parents.
    fn link(&mut self, node_of_step: &[u32]) -> Result<(), OutOfMemory> {
        let count = self.nodes.len();
        // The roots hang from an extra node, `count`.
        let parent_of = |node: &Supernode| match self.borders[node.border()].first() {
            Some(&step) => node_of_step[step as usize] as usize,
            None => count,
        };
        let mut subtree_lens = memory::filled(1, count + 1)?;
        for index in 0..count {
            let parent = parent_of(&self.nodes[index]);
            subtree_lens[parent] += subtree_lens[index];
            for at in self.nodes[index].border() {
                let place = self.nodes[parent].place(self.borders[at], &self.borders);
                self.places_in_parent[at] = place as u32;
            }
            if let Some(parent) = self.nodes.get_mut(parent) {
                parent.children += 1;
            }
        }
        let mut sorted = memory::filled(Supernode::default(), count)?;
        let mut free_ends = memory::filled(count, count + 1)?;
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let parent = parent_of(node);
            free_ends[index] = free_ends[parent] - 1;
            free_ends[parent] -= subtree_lens[index];
            sorted[free_ends[index]] = node.clone();
        }
        self.nodes = sorted;
        Ok(())
    }

    fn measure_stack(&mut self) -> Result<(), OutOfMemory> {
        let mut tops: Vec<usize> = memory::with_capacity(self.nodes.len())?;
        for node in &self.nodes {
            tops.truncate(tops.len() - node.children());
            let top = tops.last().unwrap_or(&0) + node.border.len().pow(2);
            self.stack_len = self.stack_len.max(top);
            tops.push(top);
        }
        Ok(())
    }
}
