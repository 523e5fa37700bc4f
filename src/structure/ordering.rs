//! The reverse Cuthill-McKee ordering, which gathers entries near the diagonal.

use super::pattern::Pattern;
use crate::memory::{self, OutOfMemory};

/// The new place of each row and column.
pub(crate) fn reverse_cuthill_mckee(pattern: &Pattern) -> Result<Vec<u32>, OutOfMemory> {
    let n = pattern.dim();
    let both_ways = pattern.entries().flat_map(|(i, j)| [(i, j), (j, i)]);
    let mut search = BreadthFirst {
        graph: Pattern::from_entries(n, both_ways)?,
        seen: memory::filled(false, n)?,
        order: memory::with_capacity(n)?,
    };
    for node in 0..n {
        if !search.seen[node] {
            search.order_component(node as u32);
        }
    }
    let mut places = memory::filled(0, n)?;
    for (place, &node) in search.order.iter().rev().enumerate() {
        places[node as usize] = place as u32;
    }
    Ok(places)
}

/// Breadth-first search of an undirected graph.
struct BreadthFirst {
    graph: Pattern,
    seen: Vec<bool>,
    order: Vec<u32>,
}

impl BreadthFirst {
    /// Appends the component of `root`, from a node at its rim: the levels are then many and narrow.
    fn order_component(&mut self, root: u32) {
        let begin = self.order.len();
        let mut far = self.sweep(root);
        for _ in 0..2 {
            for node in self.order.drain(begin..) {
                self.seen[node as usize] = false;
            }
            far = self.sweep(far);
        }
    }

    /// Appends all that `root` reaches, and returns a farthest node with few neighbours.
    fn sweep(&mut self, root: u32) -> u32 {
        let degree = |&node: &u32| (self.graph.span(node as usize).len(), node);
        let mut level = self.order.len()..self.order.len() + 1;
        self.order.push(root);
        self.seen[root as usize] = true;
        loop {
            for at in level.clone() {
                let found = self.order.len();
                for &next in self.graph.column(self.order[at] as usize) {
                    if !std::mem::replace(&mut self.seen[next as usize], true) {
                        self.order.push(next);
                    }
                }
                self.order[found..].sort_unstable_by_key(degree);
            }
            if level.end == self.order.len() {
                let farthest = self.order[level].iter().copied();
                return farthest.min_by_key(degree).unwrap_or(root);
            }
            level = level.end..self.order.len();
        }
    }
}
