//! Factorisation by panels: the steps of several pivots reach each later entry in one visit,
//! during which it stays in a register.

use super::elimination::{Singular, Strides, subtract_multiple};
use crate::kernels::Isa;
use crate::memory::{self, OutOfMemory};

/// Pivots in a panel.
pub(super) const DEPTH: usize = 8;
/// Columns in a tile. With `DEPTH` rows, a tile fills half of the AVX2 registers.
const WIDTH: usize = 4;

/// `DEPTH` rows of a panel's multipliers, by column.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Block(pub [[f64; DEPTH]; DEPTH]);

/// The rows of U that a panel makes in `WIDTH` columns.
type PivotRows = [[f64; WIDTH]; DEPTH];

/// The workspace of the factorisation.
pub(super) struct Blocked {
    /// Panels from their diagonal down, each with all its own row exchanges applied.
    blocks: Vec<Block>,
    /// Where the current panel begins.
    current: usize,
    /// Where each panel ends, if all are kept.
    ends: Option<Vec<usize>>,
}

impl Blocked {
    /// With room for one panel at a time.
    pub fn new(lower: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            blocks: memory::with_capacity(lower.div_ceil(DEPTH) + 1)?,
            current: 0,
            ends: None,
        })
    }

    /// With room for all `panels`.
    pub fn keeping(n: usize, lower: usize) -> Result<Self, OutOfMemory> {
        let panels = n / DEPTH;
        Ok(Self {
            blocks: memory::with_capacity(panels.saturating_mul(lower.div_ceil(DEPTH) + 1))?,
            current: 0,
            ends: Some(memory::with_capacity(panels)?),
        })
    }

    /// L, but for its last `n % DEPTH` columns. A panel ends with its last block that is not zero.
    #[inline(always)]
    pub fn panels(&self) -> impl Iterator<Item = &[Block]> {
        let mut start = 0;
        let ends = self.ends.iter().flatten();
        ends.map(move |&end| &self.blocks[std::mem::replace(&mut start, end)..end])
    }

    /// Factors `a` in place. `offsets[k]` becomes the distance from row `k` to its pivot; that
    /// exchange is not applied to the multipliers of earlier columns.
    pub fn factor(
        &mut self,
        isa: Isa,
        layout: Strides,
        a: &mut [f64],
        offsets: &mut [u32],
    ) -> Result<(), Singular> {
        self.blocks.clear();
        self.ends.iter_mut().for_each(Vec::clear);
        isa.run_widest(
            #[inline(always)]
            || {
                // Columns from here on are zero in every pivot row so far.
                let mut reach = 0;
                for start in (0..layout.n).step_by(DEPTH) {
                    let end = layout.n.min(start + DEPTH);
                    for (k, recorded) in (start..).zip(&mut offsets[start..end]) {
                        let offset = layout.pivot(a, k, layout.below(k))?;
                        *recorded = offset as u32;
                        reach = reach.max(layout.row_end(k + offset));
                        for j in k + 1..end.min(reach) {
                            layout.update(a, k, layout.below(k), offset, j);
                        }
                    }
                    if let Some(offsets) = offsets[start..].first_chunk() {
                        self.update_later_columns(layout, a, start, offsets, reach);
                    }
                }
                Ok(())
            },
        )
    }

    #[inline(always)]
    fn update_later_columns(
        &mut self,
        layout: Strides,
        a: &mut [f64],
        start: usize,
        offsets: &[u32; DEPTH],
        reach: usize,
    ) {
        let rows = self.pack(layout, a, start, offsets);
        // Later columns have no storage for the panel's first row.
        let tiles_end = layout.n.min(start + layout.room() + 1);
        let mut next = start + DEPTH;
        while next < reach && next + WIDTH <= tiles_end {
            let (first, rest) = a[layout.at(start, next)..].split_at_mut(layout.stride);
            let (second, rest) = rest.split_at_mut(layout.stride);
            let (third, fourth) = rest.split_at_mut(layout.stride);
            self.update_columns([first, second, third, fourth], offsets, rows);
            next += WIDTH;
        }
        for j in next..reach {
            for k in start.max(j.saturating_sub(layout.room()))..start + DEPTH {
                layout.update(a, k, layout.below(k), offsets[k - start] as usize, j);
            }
        }
    }

    /// Copies the panel that begins at column `start`, and returns how many rows of it matter.
    #[inline(always)]
    fn pack(&mut self, layout: Strides, a: &[f64], start: usize, offsets: &[u32; DEPTH]) -> usize {
        let rows = DEPTH + layout.below(start + DEPTH - 1);
        if self.ends.is_none() {
            self.blocks.clear();
        }
        self.current = self.blocks.len();
        let zeros = Block([[0.0; DEPTH]; DEPTH]);
        (self.blocks).resize(self.current + rows.div_ceil(DEPTH), zeros);
        let panel = &mut self.blocks[self.current..];
        for step in 0..DEPTH {
            let k = start + step;
            let column = &a[layout.at(start, k)..][..step + 1 + layout.below(k)];
            let (chunks, rest) = column.as_chunks();
            for (block, chunk) in panel.iter_mut().zip(chunks) {
                block.0[step] = *chunk;
            }
            if !rest.is_empty() {
                panel[chunks.len()].0[step][..rest.len()].copy_from_slice(rest);
            }
            let row = step + offsets[step] as usize;
            if row != step {
                for earlier in 0..step {
                    let upper = panel[0].0[earlier][step];
                    let lower = &mut panel[row / DEPTH].0[earlier][row % DEPTH];
                    panel[0].0[earlier][step] = std::mem::replace(lower, upper);
                }
            }
        }
        let is_used = |block: &Block| block.0.as_flattened().iter().any(|&x| x != 0.0);
        let used = panel.iter().rposition(is_used).unwrap_or(0) + 1;
        self.blocks.truncate(self.current + used);
        if let Some(ends) = &mut self.ends {
            ends.push(self.blocks.len());
        }
        rows.min(DEPTH * used)
    }

    /// Applies the panel to columns that are given from the panel's first row down.
    #[inline(always)]
    fn update_columns(
        &self,
        mut columns: [&mut [f64]; WIDTH],
        offsets: &[u32; DEPTH],
        rows: usize,
    ) {
        for (step, &offset) in offsets.iter().enumerate() {
            if offset != 0 {
                for column in &mut columns {
                    column.swap(step, step + offset as usize);
                }
            }
        }
        let mut u = [[0.0; WIDTH]; DEPTH];
        for (j, column) in columns.iter().enumerate() {
            for (row, &entry) in u.iter_mut().zip(&column[..DEPTH]) {
                row[j] = entry;
            }
        }
        if u.as_flattened().iter().all(|&x| x == 0.0) {
            return;
        }
        solve_triangle(&self.blocks[self.current], &mut u);
        for (j, column) in columns.iter_mut().enumerate() {
            for (row, entry) in u.iter().zip(&mut column[..DEPTH]) {
                *entry = row[j];
            }
        }
        let mut row = DEPTH;
        self.update_tiles::<DEPTH>(&mut columns, &u, &mut row, rows);
        self.update_tiles::<4>(&mut columns, &u, &mut row, rows);
        self.update_tiles::<2>(&mut columns, &u, &mut row, rows);
        self.update_tiles::<1>(&mut columns, &u, &mut row, rows);
    }

    /// Advances `row` towards `end` by as many tiles of `ROWS` rows as fit.
    #[inline(always)]
    fn update_tiles<const ROWS: usize>(
        &self,
        columns: &mut [&mut [f64]; WIDTH],
        u: &PivotRows,
        row: &mut usize,
        end: usize,
    ) {
        while *row + ROWS <= end {
            let mut tile = [[0.0; ROWS]; WIDTH];
            for j in 0..WIDTH {
                tile[j].copy_from_slice(&columns[j][*row..][..ROWS]);
            }
            let first = *row % DEPTH / ROWS * ROWS;
            let block = &self.blocks[self.current + *row / DEPTH];
            for (multipliers, u) in block.0.iter().zip(u) {
                for j in 0..WIDTH {
                    subtract_multiple(&mut tile[j], u[j], &multipliers[first..][..ROWS]);
                }
            }
            for j in 0..WIDTH {
                columns[j][*row..][..ROWS].copy_from_slice(&tile[j]);
            }
            *row += ROWS;
        }
    }
}

#[inline(always)]
fn solve_triangle(multipliers: &Block, u: &mut PivotRows) {
    for step in 0..DEPTH {
        let pivot_row = u[step];
        for (row, target) in u.iter_mut().enumerate() {
            // Fixed bounds let the compiler unroll both loops.
            if row > step {
                subtract_multiple(target, multipliers.0[step][row], &pivot_row);
            }
        }
    }
}
