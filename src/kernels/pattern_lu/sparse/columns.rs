//! Left-looking sparse LU (Gilbert and Peierls) that keeps its pivots from matrix to matrix.
//!
//! Finding the pivots and the fill costs several times the arithmetic, so it is redone only when
//! the kept pivots turn out unstable. In between a [`Replay`] does the work, if there is room for
//! one. Rows keep their given numbers throughout.

use std::mem::take;
use std::ops::Range;

use super::markowitz::Elimination;
use super::replay::{Column, Entry, Replay, Workshop};
use super::stability::{MAX_GROWTH, MAX_MULTIPLIER};
use super::sweep::Pivot;
use crate::kernels::pattern_lu::factors::{
    FactorError, Factors, Scaled, check_entries, scale_into,
};
use crate::memory::{self, OutOfMemory};

/// The diagonal, which keeps the fill low, is taken if it is at least this share of the largest
/// candidate. That leaves it room to shrink before it breaks `MAX_MULTIPLIER`.
const DIAGONAL_SHARE: f64 = 0.02;

/// A replay may take this many times the memory of the factors. Longer columns do not need one.
const REPLAY_SIZE: usize = 4;

/// Markowitz's search may take this many values for each entry of the matrix.
const THIN_SIZE: usize = 40;

/// The least share of its column's largest entry that Markowitz's pivot has: at first, and once
/// pivots have turned unstable. Larger ones give more fill, but last longer.
const THIN_SHARES: [f64; 2] = [0.1, 0.25];

/// The elimination of one column.
#[derive(Clone, Default)]
struct ColumnStep {
    column: u32,
    pivot_row: u32,
    inverse_pivot: f64,
    lower: Range<usize>,
    upper: Range<usize>,
}

/// What the search for fill knows of a row.
#[derive(Clone, Default)]
struct FillNode {
    /// One more than the latest step that reached it.
    visit: u32,
    /// Once its column of L is pruned, how many of the entries a search must follow.
    pruned_len: Option<u32>,
}

pub(super) struct ColumnLu {
    steps: Vec<ColumnStep>,
    /// The inverse of `ColumnStep::pivot_row`. During a search, later steps hold their preferred rows.
    step_of_row: Vec<u32>,
    lower: Vec<Entry>,
    /// Each column is in an order in which its entries can be computed.
    upper: Vec<Entry>,
    /// The memory allowed, in values of eight bytes.
    max_entries: usize,
    has_pivots: bool,
    /// Markowitz's pivots are tried first.
    is_thin: bool,
    /// If there is one, it holds the values of the factors.
    replay: Option<Replay>,
    workshop: Workshop,
    markowitz: Elimination,
    /// The column being eliminated.
    work: Vec<f64>,
    nodes: Vec<FillNode>,
    /// The rows on the search's path, each with the entries of L left to follow.
    path: Vec<(u32, Range<usize>)>,
}

impl ColumnLu {
    /// In values of eight bytes.
    pub const ENTRY_SIZE: usize = size_of::<Entry>() / size_of::<f64>();

    /// Prepares to eliminate the columns in this order.
    pub fn new(order: Vec<u32>, max_entries: usize) -> Result<Self, OutOfMemory> {
        let n = order.len();
        let mut steps = memory::filled(ColumnStep::default(), n)?;
        for (step, column) in steps.iter_mut().zip(order) {
            step.column = column;
        }
        Ok(Self {
            steps,
            max_entries,
            step_of_row: memory::filled(0, n)?,
            lower: Vec::new(),
            upper: Vec::new(),
            has_pivots: false,
            is_thin: false,
            replay: None,
            workshop: Workshop::default(),
            markowitz: Elimination::default(),
            work: memory::filled(0.0, n)?,
            nodes: memory::filled(FillNode::default(), n)?,
            path: memory::with_capacity(n)?,
        })
    }

    pub fn for_thin_pattern(self) -> Self {
        Self {
            is_thin: true,
            ..self
        }
    }

    /// Factors with new pivots. `is_repeat` says that earlier ones have turned unstable.
    fn factor_afresh(&mut self, matrix: Scaled, is_repeat: bool) -> Result<(), FactorError> {
        if let Some(replay) = self.replay.take() {
            self.workshop.recycle(replay);
        }
        if self.is_thin {
            let wanted = THIN_SIZE * (matrix.pattern.len() + self.steps.len());
            // Each search keeps its memory for the next time, unless the other may need the room.
            let is_tight = self.max_entries / 2 < wanted;
            if is_tight {
                (self.lower, self.upper) = Default::default();
            }
            let (share, room) = (
                THIN_SHARES[usize::from(is_repeat)],
                self.max_entries.min(wanted),
            );
            self.replay = (self.markowitz).factor(matrix, share, room, &mut self.workshop)?;
            if self.replay.is_some() {
                return Ok(());
            }
            if is_tight {
                (self.markowitz, self.workshop) = Default::default();
            }
        }
        self.path.clear();
        if !self.search(matrix, DIAGONAL_SHARE)? {
            self.search(matrix, 1.0)?;
        }
        let size = Self::ENTRY_SIZE * (self.lower.len() + self.upper.len());
        let room = (self.max_entries - size).min(REPLAY_SIZE * size + 8 * self.steps.len());
        let (mut workshop, column) = (take(&mut self.workshop), |k| self.column(k));
        self.replay = Replay::new(
            matrix.pattern,
            column,
            &self.step_of_row,
            room,
            &mut workshop,
        )?;
        self.workshop = workshop;
        Ok(())
    }

    /// Factors with the kept pivots, and says whether they were stable.
    fn refactor(&mut self, matrix: Scaled) -> bool {
        if let Some(replay) = &mut self.replay {
            return replay.factor(matrix);
        }
        self.work.fill(0.0);
        (0..self.steps.len()).all(|k| self.update(matrix, k) & self.divide(k))
    }

    fn column(&self, k: usize) -> Column<'_> {
        let step = &self.steps[k];
        Column {
            pivot: Pivot {
                row: step.pivot_row,
                column: step.column,
            },
            inverse_pivot: step.inverse_pivot,
            lower: &self.lower[step.lower.clone()],
            upper: &self.upper[step.upper.clone()],
        }
    }

    /// Solves for the right-hand side in `work`.
    fn substitute(&mut self, x: &mut [f64]) {
        let b = &mut self.work[..];
        let subtract = |b: &mut [f64], entries: &[Entry], known: f64| {
            (entries.iter()).for_each(|entry| b[entry.row as usize] -= entry.value * known);
        };
        for step in &self.steps {
            subtract(
                b,
                &self.lower[step.lower.clone()],
                b[step.pivot_row as usize],
            );
        }
        for step in self.steps.iter().rev() {
            let known = b[step.pivot_row as usize] * step.inverse_pivot;
            x[step.column as usize] = known;
            subtract(b, &self.upper[step.upper.clone()], known);
        }
    }

    /// Searches for pivots column by column, and says whether they were stable.
    fn search(&mut self, matrix: Scaled, diagonal_share: f64) -> Result<bool, FactorError> {
        self.work.fill(0.0);
        self.nodes.fill(FillNode::default());
        self.lower.clear();
        self.upper.clear();
        for (k, step) in self.steps.iter_mut().enumerate() {
            step.pivot_row = step.column;
            self.step_of_row[step.column as usize] = k as u32;
        }
        for k in 0..self.steps.len() {
            self.find_fill(matrix, k)?;
            check_entries(
                Self::ENTRY_SIZE * (self.lower.len() + self.upper.len()),
                self.max_entries,
            )?;
            if !self.update(matrix, k) && diagonal_share < 1.0 {
                return Ok(false);
            }
            self.choose_pivot(k, diagonal_share)?;
            if !self.divide(k) {
                return Err(FactorError::Singular);
            }
            self.prune(k);
        }
        Ok(true)
    }

    /// Computes step `k`'s column of U, and leaves the rest in `work`. Says whether U stayed small.
    #[inline(always)]
    fn update(&mut self, matrix: Scaled, k: usize) -> bool {
        let (step, work) = (&self.steps[k], &mut self.work[..]);
        for (row, value) in matrix.column(step.column as usize) {
            work[row] = value;
        }
        let mut small = true;
        for entry in &mut self.upper[step.upper.clone()] {
            let value = take(&mut work[entry.row as usize]);
            entry.value = value;
            small &= value.abs() <= MAX_GROWTH;
            let earlier = &self.steps[self.step_of_row[entry.row as usize] as usize];
            for below in &self.lower[earlier.lower.clone()] {
                work[below.row as usize] -= below.value * value;
            }
        }
        small
    }

    /// Divides step `k`'s column by its pivot and clears `work`. Says whether the pivot was sound.
    #[inline(always)]
    fn divide(&mut self, k: usize) -> bool {
        let step = &mut self.steps[k];
        let pivot = take(&mut self.work[step.pivot_row as usize]);
        step.inverse_pivot = 1.0 / pivot;
        let mut sound = pivot.is_finite() && step.inverse_pivot.is_finite();
        for entry in &mut self.lower[step.lower.clone()] {
            entry.value = take(&mut self.work[entry.row as usize]) * step.inverse_pivot;
            sound &= entry.value.abs() <= MAX_MULTIPLIER;
        }
        sound
    }

    /// Appends step `k`'s entries: the rows that its column reaches through the columns of L.
    fn find_fill(&mut self, matrix: Scaled, k: usize) -> Result<(), OutOfMemory> {
        let (lower_start, upper_start) = (self.lower.len(), self.upper.len());
        for &row in matrix.pattern.column(self.steps[k].column as usize) {
            self.visit(row, k)?;
            while let Some((row, rest)) = self.path.last_mut() {
                if let Some(at) = rest.next() {
                    self.visit(self.lower[at].row, k)?;
                } else {
                    memory::push(
                        &mut self.upper,
                        Entry {
                            row: *row,
                            value: 0.0,
                        },
                    )?;
                    self.path.pop();
                }
            }
        }
        self.upper[upper_start..].reverse();
        self.steps[k].lower = lower_start..self.lower.len();
        self.steps[k].upper = upper_start..self.upper.len();
        Ok(())
    }

    #[inline(always)]
    fn visit(&mut self, row: u32, k: usize) -> Result<(), OutOfMemory> {
        let node = &mut self.nodes[row as usize];
        if std::mem::replace(&mut node.visit, k as u32 + 1) == k as u32 + 1 {
            return Ok(());
        }
        let step = self.step_of_row[row as usize] as usize;
        if step >= k {
            return memory::push(&mut self.lower, Entry { row, value: 0.0 });
        }
        let Range { start, end } = self.steps[step].lower;
        let end = node.pruned_len.map_or(end, |len| start + len as usize);
        self.path.push((row, start..end));
        Ok(())
    }

    /// Takes step `k`'s pivot out of its column of L.
    fn choose_pivot(&mut self, k: usize, diagonal_share: f64) -> Result<(), FactorError> {
        let ColumnStep {
            pivot_row: preferred,
            ..
        } = self.steps[k];
        let merit = |&at: &usize| {
            let row = self.lower[at].row;
            let share = if row == preferred {
                1.0
            } else {
                diagonal_share
            };
            self.work[row as usize].abs() * share
        };
        let candidates = self.steps[k].lower.clone();
        let best = candidates.max_by(|a, b| merit(a).total_cmp(&merit(b)));
        let row = self
            .lower
            .swap_remove(best.ok_or(FactorError::Singular)?)
            .row;
        self.steps[k].lower.end -= 1;

        // The step that loses its preferred row gets the one that was passed over.
        let loser = self.step_of_row[row as usize] as usize;
        self.steps[loser].pivot_row = preferred;
        self.steps[k].pivot_row = row;
        self.step_of_row.swap(row as usize, preferred as usize);
        Ok(())
    }

    /// Shortens later searches (Eisenstat and Liu): a column of L that updated step `k` and has its
    /// pivot row leads to all of its remaining rows through step `k`'s column.
    fn prune(&mut self, k: usize) {
        let step = &self.steps[k];
        for entry in &self.upper[step.upper.clone()] {
            let node = &mut self.nodes[entry.row as usize];
            let earlier = &self.steps[self.step_of_row[entry.row as usize] as usize];
            let column = &mut self.lower[earlier.lower.clone()];
            if node.pruned_len.is_some() || column.iter().all(|e| e.row != step.pivot_row) {
                continue;
            }
            let mut len = 0;
            for at in 0..column.len() {
                if self.step_of_row[column[at].row as usize] as usize <= k {
                    column.swap(len, at);
                    len += 1;
                }
            }
            node.pruned_len = Some(len as u32);
        }
    }
}

impl Factors for ColumnLu {
    fn factor(&mut self, matrix: Scaled) -> Result<(), FactorError> {
        let had_pivots = take(&mut self.has_pivots);
        if !(had_pivots && self.refactor(matrix)) {
            self.factor_afresh(matrix, had_pivots)?;
        }
        self.has_pivots = true;
        Ok(())
    }

    fn solve(&mut self, b: &[f64], scales: &[f64], x: &mut [f64]) {
        if let Some(replay) = &self.replay {
            replay.solve_lower(b, scales, &mut self.work);
            return replay.solve_upper(&self.work, x);
        }
        scale_into(b, scales, &mut self.work);
        self.substitute(x);
    }

    fn forget_pivots(&mut self) {
        self.has_pivots = false;
    }
}
