//! The factors of the frontal method, packed for solving.
//!
//! Each front is cut into panels of up to four steps. A panel's unknowns stay in registers while
//! its part of L or U streams past, four rows of L or columns of U at a time. Most fronts are tiny, so
//! those that do not wait for each other are solved side by side, and sorted by their shape.

use std::array::from_fn;

use super::stability::{MAX_GROWTH, Unstable, bounded};
use super::tree::Tree;
use crate::memory::{self, OutOfMemory};

const MAX_WIDTH: usize = 4;

/// How many spare unknowns follow the others. A panel's last four are made up with them.
pub(super) const SPARE: usize = 3;

/// Evaluates `$body` with the constant `$name` a panel's width.
macro_rules! with_width {
    ($width:expr, $name:ident => $body:expr) => {
        with_constant!($width, $name in [1 2 3] => $body, _ => {
            const $name: usize = MAX_WIDTH;
            $body
        })
    };
}

#[derive(Clone, Copy)]
struct Panel {
    first_step: u32,
    width: u32,
    /// The steps of its front, if it is the first panel of that, and otherwise 0.
    front_steps: u32,
    /// The rest of the front, in fours, and where those are listed.
    fours: u32,
    rest: usize,
    /// Where its values begin in each factor. Both hold the whole diagonal block, first.
    start: usize,
}

impl Panel {
    fn len(&self) -> usize {
        self.width as usize * (self.width as usize + 4 * self.fours as usize)
    }

    /// Its diagonal block, and the steps and the values of each four.
    ///
    /// # Safety
    ///
    /// `W` must be its width, and the slices those of its `Panels`.
    #[inline(always)]
    unsafe fn parts<'p, const W: usize, T>(
        &self,
        steps: &'p [u32],
        values: &'p [f64],
    ) -> (&'p [[f64; W]; W], &'p [[u32; 4]], &'p [T]) {
        const { assert!(size_of::<T>() == 4 * W * size_of::<f64>()) };
        let fours = self.fours as usize;
        // SAFETY: `Panels::new` gave the panel `len` values and `4 * fours` steps. `T` is an array of
        // `f64` in both callers.
        unsafe {
            let (block, steps) = (
                values.as_ptr().add(self.start),
                steps.as_ptr().add(self.rest),
            );
            (
                &*block.cast(),
                std::slice::from_raw_parts(steps.cast(), fours),
                std::slice::from_raw_parts(block.add(W * W).cast(), fours),
            )
        }
    }

    /// # Safety
    ///
    /// As for `parts`, and `x` must have every unknown and the spare ones.
    #[inline(always)]
    unsafe fn solve_lower<const W: usize>(&self, steps: &[u32], values: &[f64], x: &mut [f64]) {
        // SAFETY: `Panels::new` checked that every step is an unknown or a spare one.
        unsafe {
            let (block, steps, fours) = self.parts::<W, [[f64; 4]; W]>(steps, values);
            let own = x
                .get_unchecked_mut(self.first_step as usize..)
                .get_unchecked_mut(..W);
            let mut known: [f64; W] = from_fn(|i| own[i]);
            for i in 1..W {
                known[i] = (0..i).fold(known[i], |sum, j| sum - block[j][i] * known[j]);
                own[i] = known[i];
            }
            for (steps, columns) in steps.iter().zip(fours) {
                let mut sums: [f64; 4] = from_fn(|i| columns[0][i] * known[0]);
                for j in 1..W {
                    sums = from_fn(|i| sums[i] + columns[j][i] * known[j]);
                }
                for (&step, sum) in steps.iter().zip(sums) {
                    *x.get_unchecked_mut(step as usize) -= sum;
                }
            }
        }
    }

    /// # Safety
    ///
    /// As for `solve_lower`.
    #[inline(always)]
    unsafe fn solve_upper<const W: usize>(&self, steps: &[u32], values: &[f64], x: &mut [f64]) {
        // SAFETY: `Panels::new` checked that every step is an unknown or a spare one.
        unsafe {
            let (block, steps, fours) = self.parts::<W, [[f64; W]; 4]>(steps, values);
            let first = self.first_step as usize;
            let mut rest: [f64; W] = from_fn(|i| *x.get_unchecked(first + i));
            // Backwards, so that the unknowns found last are needed last.
            for (steps, [a, b, c, d]) in steps.iter().zip(fours).rev() {
                let known: [f64; 4] = from_fn(|j| *x.get_unchecked(steps[j] as usize));
                rest = from_fn(|i| {
                    rest[i]
                        - ((d[i] * known[3] + c[i] * known[2])
                            + (b[i] * known[1] + a[i] * known[0]))
                });
            }
            for j in (0..W).rev() {
                let own = rest[j] * block[j][j];
                *x.get_unchecked_mut(first + j) = own;
                (0..j).for_each(|i| rest[i] -= block[j][i] * own);
            }
        }
    }
}

/// L and U, panel after panel. The pivots are inverted.
pub(super) struct Panels {
    unknowns: usize,
    /// In the order of a solve.
    panels: Vec<Panel>,
    /// For each front of the tree, its first panel.
    firsts: Vec<usize>,
    /// For each front, the steps after its first panel, its border, and the spare unknowns.
    steps: Vec<u32>,
    lower: Vec<f64>,
    upper: Vec<f64>,
}

impl Panels {
    pub fn new(tree: &Tree) -> Result<Self, OutOfMemory> {
        let (count, unknowns) = (tree.nodes.len(), tree.order.len());
        let (mut order, mut waiting) =
            (memory::with_capacity(count)?, memory::with_capacity(count)?);
        for (index, node) in tree.nodes.iter().enumerate() {
            let children = waiting.drain(waiting.len() - node.children()..);
            let height = children.max().unwrap_or(0_u64) + 1;
            waiting.push(height);
            let shape =
                node.steps().len().min(0xffff) << 16 | node.border().len().div_ceil(4).min(0xffff);
            order.push((height << 32 | shape as u64, index));
        }
        order.sort_unstable();
        let (mut panels, mut firsts) = (Vec::new(), memory::filled(0, count)?);
        let (mut steps, mut len) = (Vec::new(), 0);
        for (_, index) in order {
            let (node, listed) = (&tree.nodes[index], steps.len());
            let (own, border) = (node.steps(), &tree.borders[node.border()]);
            assert!(own.end <= unknowns && border.iter().all(|&step| (step as usize) < unknowns));
            let second = own.end.min(own.start + MAX_WIDTH);
            memory::reserve(&mut steps, node.size() + SPARE)?;
            steps.extend((second..own.end).map(|step| step as u32));
            steps.extend_from_slice(border);
            steps.extend((unknowns..unknowns + SPARE).map(|step| step as u32));
            firsts[index] = panels.len();
            for first in own.clone().step_by(MAX_WIDTH) {
                let next = own.end.min(first + MAX_WIDTH);
                let panel = Panel {
                    first_step: first as u32,
                    width: (next - first) as u32,
                    front_steps: if first == own.start {
                        own.len() as u32
                    } else {
                        0
                    },
                    fours: (own.end - next + border.len()).div_ceil(4) as u32,
                    rest: listed + next - second,
                    start: len,
                };
                len += panel.len();
                memory::push(&mut panels, panel)?;
            }
        }
        Ok(Self {
            unknowns,
            panels,
            firsts,
            steps,
            lower: memory::filled(0.0, len)?,
            upper: memory::filled(0.0, len)?,
        })
    }

    /// Takes the factors in the eliminated front of the tree's node `index`, which has `size` rows.
    #[inline(always)]
    pub fn store(&mut self, index: usize, front: &[f64], size: usize) -> Result<(), Unstable> {
        let (panels, mut stable) = (&self.panels[self.firsts[index]..], true);
        for (panel, first) in panels
            .iter()
            .zip((0..panels[0].front_steps as usize).step_by(MAX_WIDTH))
        {
            let span = panel.start..panel.start + panel.len();
            let values = [&mut self.lower[span.clone()], &mut self.upper[span]];
            stable &= with_width!(panel.width, W => store_panel::<W>(values, front, size, first));
        }
        if stable { Ok(()) } else { Err(Unstable) }
    }

    /// Solves in place, with `SPARE` zeros at the end of `x`. Within its front, row `k` changed places
    /// with `k + exchanges[k]`, if there are any.
    #[inline(always)]
    pub fn solve(&self, exchanges: Option<&[u32]>, x: &mut [f64]) {
        assert_eq!(x.len(), self.unknowns + SPARE);
        for panel in &self.panels {
            if let Some(exchanges) = exchanges {
                let steps = (panel.first_step as usize..).take(panel.front_steps as usize);
                for k in steps.filter(|&k| exchanges[k] > 0) {
                    x.swap(k, k + exchanges[k] as usize);
                }
            }
            // SAFETY: the width is the panel's, the lists are its own, and `x` was checked above.
            unsafe {
                with_width!(panel.width, W => panel.solve_lower::<W>(&self.steps, &self.lower, x))
            }
        }
        for panel in self.panels.iter().rev() {
            // SAFETY: as above.
            unsafe {
                with_width!(panel.width, W => panel.solve_upper::<W>(&self.steps, &self.upper, x))
            }
        }
    }
}

/// Copies the panel that begins at the step `first` of a front. Says whether its part of U is small.
#[inline(always)]
fn store_panel<const W: usize>(
    [lower, upper]: [&mut [f64]; 2],
    front: &[f64],
    size: usize,
    first: usize,
) -> bool {
    let columns = &mut upper.as_chunks_mut::<W>().0[..size - first];
    for (k, column) in (first..).zip(&mut *columns) {
        column.copy_from_slice(&front[k * size + first..][..W]);
    }
    let (block, rest) = lower.split_at_mut(W * W);
    block.copy_from_slice(columns[..W].as_flattened());
    let rest = rest.as_chunks_mut::<4>().0.as_chunks_mut::<W>().0;
    for j in 0..W {
        let (fours, odd) = front[(first + j) * size..][first + W..size].as_chunks::<4>();
        rest.iter_mut()
            .zip(fours)
            .for_each(|(own, four)| own[j] = *four);
        if let Some(last) = rest.get_mut(fours.len()) {
            last[j] = from_fn(|i| odd.get(i).copied().unwrap_or(0.0));
        }
    }
    bounded(columns[W..].as_flattened(), MAX_GROWTH)
}
