//! Finds a model's sparsity by following which inputs reach which residuals.

use std::ops::Range;

use super::active::Derivative;
use super::frame::Frame;
use super::graph::Recording;
use super::recorded::{GRAPH, Traced};
use super::{Differentiable, Failure, Point, Seed, Tangents, scatter};
use crate::memory::{self, OutOfMemory};
use crate::structure::{Dependencies, Entries, refine};

/// What each residual depends on, along the branches taken at this point.
/// `max_entries` limits each of the two patterns.
pub(crate) fn trace(
    model: &dyn Differentiable,
    at: Point,
    max_entries: usize,
) -> Result<Dependencies, Failure> {
    let n = at.y.len();
    let mut graph = Recording::default();
    let mut frame = Frame::default();
    graph.record(&GRAPH, &mut frame, at, Traced, |frame| {
        frame.p.iter_mut().for_each(|p| p.derivative = Traced::ZERO);
        model.evaluate(frame)
    })??;
    let mut roots = memory::with_capacity(n)?;
    roots.extend(frame.r.iter().map_while(|r| graph.number(r.derivative.0)));
    drop(frame);
    if roots.len() < n {
        return sample(model, at, max_entries);
    }

    let mut reach = Reach::new(&graph, &roots)?;
    let (mut y, mut yp) = (Entries::new(max_entries), Entries::new(max_entries));
    y.foresee::<Failure>(n, n, |row| {
        reach.gather(roots[row])?;
        let values = reach
            .found
            .iter()
            .filter(|&&vertex| vertex as usize <= n)
            .count();
        Ok(values.max(reach.found.len() - values))
    })?;
    for (row, &root) in roots.iter().enumerate() {
        reach.gather(root)?;
        for input in reach.found.iter().map(|&vertex| vertex as usize - 1) {
            match input.checked_sub(n) {
                None => y.push::<Failure>(row, input)?,
                Some(column) => yp.push::<Failure>(row, column)?,
            }
        }
    }
    drop(reach);
    drop(graph);
    Ok(Dependencies {
        y: y.pattern(n)?,
        yp: yp.pattern(n)?,
    })
}

/// The derivatives that are not zero at this point. It serves a model that cannot be recorded,
/// because it computes on other threads.
fn sample(
    model: &dyn Differentiable,
    at: Point,
    max_entries: usize,
) -> Result<Dependencies, Failure> {
    let n = at.y.len();
    let mut tangents = Tangents::default();
    let mut seed = memory::filled(0.0, n)?;
    let mut pattern = |of_rates: bool| {
        let mut entries = Entries::new(max_entries);
        refine(n, n, &|j| j, &mut entries, &mut |columns, reacted| {
            seed.fill(0.0);
            columns.iter().for_each(|&j| seed[j] = scatter(j, 0));
            let mut direction = Seed::default();
            match of_rates {
                true => (direction.yp, direction.yp_scale) = (&seed, 1.0),
                false => direction.y = &seed,
            }
            let mark = |_, slopes: &[f64]| {
                for (reacted, &slope) in reacted.iter_mut().zip(slopes) {
                    *reacted = slope != 0.0;
                }
            };
            tangents.apply(model, at, 1, |_| direction, mark)
        })?;
        Ok::<_, Failure>(entries.pattern(n)?)
    };
    Ok(Dependencies {
        y: pattern(false)?,
        yp: pattern(true)?,
    })
}

/// Lists the inputs below a vertex.
///
/// Listing them for every node would make a long sum quadratic, and searching afresh for every
/// residual would repeat shared work. So lists are kept just for nodes where searches would meet.
struct Reach<'g> {
    graph: &'g Recording<()>,
    /// The result of the last `gather`.
    found: Vec<u32>,
    /// For each vertex, the last search that came by.
    visits: Vec<u32>,
    search: u32,
    pending: Vec<u32>,
    /// For each node, its index in `spans`, or `NONE`.
    list_of: Vec<u32>,
    spans: Vec<Range<usize>>,
    lists: Vec<u32>,
}

const NONE: u32 = u32::MAX;

impl<'g> Reach<'g> {
    fn new(graph: &'g Recording<()>, roots: &[u32]) -> Result<Self, OutOfMemory> {
        let meetings = meeting_points(graph, roots)?;
        let mut reach = Self {
            graph,
            found: memory::with_capacity(graph.first_node)?,
            visits: memory::filled(0, graph.len())?,
            search: 0,
            pending: Vec::new(),
            list_of: memory::filled(NONE, graph.nodes.len())?,
            spans: memory::with_capacity(meetings.len())?,
            lists: Vec::new(),
        };
        // Lists only save time, so they stop before they outgrow the graph.
        let budget = 8 * graph.len();
        for &vertex in meetings.iter().rev() {
            let start = reach.lists.len();
            if start > budget {
                break;
            }
            reach.gather(vertex)?;
            memory::reserve(&mut reach.lists, reach.found.len())?;
            reach.lists.extend_from_slice(&reach.found);
            reach.list_of[vertex as usize - graph.first_node] = reach.spans.len() as u32;
            reach.spans.push(start..reach.lists.len());
        }
        Ok(reach)
    }

    fn gather(&mut self, root: u32) -> Result<(), OutOfMemory> {
        self.found.clear();
        self.search += 1;
        self.visits[0] = self.search;
        self.visit(root)?;
        while let Some(node) = self.pending.pop() {
            match self.list_of[node as usize] {
                NONE => {
                    for operand in self.graph.nodes[node as usize].operands {
                        self.visit(operand)?;
                    }
                }
                list => {
                    for k in self.spans[list as usize].clone() {
                        self.visit(self.lists[k])?;
                    }
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn visit(&mut self, vertex: u32) -> Result<(), OutOfMemory> {
        if std::mem::replace(&mut self.visits[vertex as usize], self.search) != self.search {
            match vertex.checked_sub(self.graph.first_node as u32) {
                Some(node) => memory::push(&mut self.pending, node)?,
                None => self.found.push(vertex),
            }
        }
        Ok(())
    }
}

/// The nodes that more than one search would reach, last first. A search starts at each root and at
/// each such node, and stops at the next.
fn meeting_points(graph: &Recording<()>, roots: &[u32]) -> Result<Vec<u32>, OutOfMemory> {
    const SEVERAL: u32 = NONE - 1;
    // For each vertex, where the search that reaches it started.
    let mut origins = memory::filled(NONE, graph.len())?;
    let arrive = |origin: &mut u32, from: u32| {
        *origin = if *origin == NONE || *origin == from {
            from
        } else {
            SEVERAL
        };
    };
    for &root in roots {
        let origin = &mut origins[root as usize];
        *origin = if *origin == NONE { root } else { SEVERAL };
    }
    let mut meetings = Vec::new();
    for (k, node) in graph.nodes.iter().enumerate().rev() {
        let vertex = graph.first_node + k;
        let from = match origins[vertex] {
            NONE => continue,
            SEVERAL => {
                memory::push(&mut meetings, vertex as u32)?;
                vertex as u32
            }
            from => from,
        };
        for operand in node.operands {
            arrive(&mut origins[operand as usize], from);
        }
    }
    Ok(meetings)
}
