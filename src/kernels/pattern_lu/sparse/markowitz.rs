//! Right-looking sparse LU that takes the stable pivot with the fewest products next (Markowitz).
//!
//! That needs no diagonal, which constraints lack. Ties go to the column that has waited longest, so
//! a chain is eliminated from both ends at once. It suits only thin patterns, and gives up on others.

use std::iter::repeat_n;

use super::replay::{Column, Entry, Replay, Workshop};
use super::stability::MAX_GROWTH;
use super::sweep::Pivot;
use crate::kernels::pattern_lu::factors::Scaled;
use crate::memory::{self, OutOfMemory};

/// A row or column this long marks a pattern as not thin. It is tested only where a list needs room.
const MAX_LEN: u32 = 64;
/// Pivots with more products than this count as equal.
const MAX_COST: usize = 255;

enum Halt {
    Unsuited,
    OutOfMemory(OutOfMemory),
}

impl From<OutOfMemory> for Halt {
    fn from(refused: OutOfMemory) -> Self {
        Self::OutOfMemory(refused)
    }
}

/// A list in a pool. Its items before `open` are done with.
#[derive(Clone, Copy)]
struct Span {
    start: u32,
    open: u32,
    end: u32,
    limit: u32,
}

/// Short lists in one allocation. One that outgrows its place moves to the end.
#[derive(Default)]
struct Lists<T> {
    spans: Vec<Span>,
    pool: Vec<T>,
    max_items: usize,
}

impl<T: Copy + Default> Lists<T> {
    /// Starts over with empty lists that have some more room than `lens`.
    fn reset(
        &mut self,
        lens: impl ExactSizeIterator<Item = usize>,
        max_items: usize,
    ) -> Result<(), Halt> {
        let (Self { spans, pool, .. }, mut total) = (&mut *self, 0);
        spans.clear();
        memory::reserve(spans, lens.len())?;
        for len in lens {
            let start = total as u32;
            total += len + len / 2 + 2;
            if len > MAX_LEN as usize || total > max_items {
                return Err(Halt::Unsuited);
            }
            spans.push(Span {
                start,
                open: start,
                end: start,
                limit: total as u32,
            });
        }
        pool.clear();
        memory::reserve(pool, max_items.min(2 * total))?;
        pool.resize(total, T::default());
        self.max_items = max_items;
        Ok(())
    }

    #[inline(always)]
    fn open(&self, list: u32) -> &[T] {
        let span = self.spans[list as usize];
        &self.pool[span.open as usize..span.end as usize]
    }

    /// Closes the open item at this place, and gives it.
    #[inline(always)]
    fn close(&mut self, list: u32, place: usize) -> T {
        let span = &mut self.spans[list as usize];
        let first = span.open as usize;
        span.open += 1;
        self.pool.swap(first, first + place);
        self.pool[first]
    }

    #[inline(always)]
    fn push(&mut self, list: u32, item: T) -> Result<(), Halt> {
        if self.spans[list as usize].end == self.spans[list as usize].limit {
            self.relocate(list)?;
        }
        let span = &mut self.spans[list as usize];
        self.pool[span.end as usize] = item;
        span.end += 1;
        Ok(())
    }

    #[cold]
    fn relocate(&mut self, list: u32) -> Result<(), Halt> {
        let (old, start) = (self.spans[list as usize], self.pool.len() as u32);
        let len = old.end - old.start;
        let limit = start + 2 * len;
        if old.end - old.open >= MAX_LEN || limit as usize > self.max_items {
            return Err(Halt::Unsuited);
        }
        memory::reserve(&mut self.pool, 2 * len as usize)?;
        (self.pool).extend_from_within(old.start as usize..old.end as usize);
        self.pool.resize(limit as usize, T::default());
        let (open, end) = (start + old.open - old.start, start + len);
        self.spans[list as usize] = Span {
            start,
            open,
            end,
            limit,
        };
        Ok(())
    }
}

/// Columns by their cost, and within that in the order in which they were put.
#[derive(Default)]
struct Queue {
    /// A ring for each cost: the columns' links, and then those of a head for each ring.
    links: Vec<[u32; 2]>,
    columns: usize,
    lowest: usize,
}

impl Queue {
    fn reset(&mut self, columns: usize) -> Result<(), OutOfMemory> {
        (self.columns, self.lowest) = (columns, MAX_COST);
        let links = (0..(columns + MAX_COST + 1) as u32).map(|own| [own; 2]);
        memory::refill(&mut self.links, links)
    }

    #[inline(always)]
    fn remove(&mut self, column: u32) {
        let [before, after] = std::mem::replace(&mut self.links[column as usize], [column; 2]);
        self.links[before as usize][1] = after;
        self.links[after as usize][0] = before;
    }

    #[inline(always)]
    fn put(&mut self, column: u32, cost: usize) {
        self.remove(column);
        let head = self.columns + cost;
        let last = std::mem::replace(&mut self.links[head][0], column);
        self.links[last as usize][1] = column;
        self.links[column as usize] = [last, head as u32];
        self.lowest = self.lowest.min(cost);
    }

    fn first(&mut self) -> Option<u32> {
        loop {
            let first = self.links.get(self.columns + self.lowest)?[1];
            if (first as usize) < self.columns {
                return Some(first);
            }
            self.lowest += 1;
        }
    }
}

/// Only its memory lasts from one matrix to the next.
#[derive(Default)]
pub(super) struct Elimination {
    share: f64,
    /// The closed entries of a column are in U, or its pivot.
    columns: Lists<Entry>,
    /// The columns of each row.
    rows: Lists<u32>,
    queue: Queue,
    /// For each row, its multiplier in this step, and whether it has one that is yet to be used.
    multipliers: Vec<(f64, bool)>,
    lower: Vec<Entry>,
    row_lens: Vec<u32>,
    /// The pivots so far, with their inverses.
    steps: Vec<(Pivot, f64)>,
    step_of_row: Vec<u32>,
}

impl Elimination {
    /// The factors, unless the pattern is not thin, they do not fit in `words` values, or no pivots
    /// were stable. A pivot is at least `share` of the largest entry left in its column.
    pub fn factor(
        &mut self,
        matrix: Scaled,
        share: f64,
        words: usize,
        workshop: &mut Workshop,
    ) -> Result<Option<Replay>, OutOfMemory> {
        self.share = share;
        match self
            .load(matrix, words)
            .and_then(|()| self.finish(matrix, words, workshop))
        {
            Ok(replay) => Ok(replay),
            Err(Halt::Unsuited) => Ok(None),
            Err(Halt::OutOfMemory(refused)) => Err(refused),
        }
    }

    fn load(&mut self, matrix: Scaled, words: usize) -> Result<(), Halt> {
        let (pattern, n) = (matrix.pattern, matrix.pattern.dim());
        memory::refill(&mut self.row_lens, repeat_n(0, n))?;
        (pattern.rows().iter()).for_each(|&row| self.row_lens[row as usize] += 1);
        let max_items = (words / 4).min(1 << 30);
        (self.rows).reset(self.row_lens.iter().map(|&len| len as usize), max_items)?;
        (self.columns).reset((0..n).map(|j| pattern.span(j).len()), max_items)?;
        self.queue.reset(n)?;
        memory::refill(&mut self.multipliers, repeat_n((0.0, false), n))?;
        memory::refill(&mut self.step_of_row, repeat_n(0, n))?;
        self.steps.clear();
        memory::reserve(&mut self.steps, n)?;
        for column in 0..n as u32 {
            for (row, value) in matrix.column(column as usize) {
                let row = row as u32;
                self.columns.push(column, Entry { row, value })?;
                self.rows.push(row, column)?;
            }
        }
        (0..n as u32).for_each(|column| self.queue.put(column, self.best(column).0));
        Ok(())
    }

    fn finish(
        &mut self,
        matrix: Scaled,
        words: usize,
        workshop: &mut Workshop,
    ) -> Result<Option<Replay>, Halt> {
        while let Some(column) = self.queue.first() {
            let (cost, place) = self.best(column);
            // Its rows have grown since it was put.
            if cost > self.queue.lowest {
                self.queue.put(column, cost);
                continue;
            }
            self.queue.remove(column);
            let (row, inverse_pivot) = self.eliminate(column, place.ok_or(Halt::Unsuited)?)?;
            self.step_of_row[row as usize] = self.steps.len() as u32;
            self.steps.push((Pivot { row, column }, inverse_pivot));
        }
        let column = |k: usize| {
            let (pivot, inverse_pivot) = self.steps[k];
            let span = self.columns.spans[pivot.column as usize];
            Column {
                pivot,
                inverse_pivot,
                lower: self.columns.open(pivot.column),
                upper: &self.columns.pool[span.start as usize..span.open as usize - 1],
            }
        };
        let used = 2 * self.columns.pool.len() + self.rows.pool.len() / 2;
        Ok(Replay::new(
            matrix.pattern,
            column,
            &self.step_of_row,
            words - used,
            workshop,
        )?)
    }

    /// The cost of a column's best pivot, and its place among the open entries.
    #[inline(always)]
    fn best(&self, column: u32) -> (usize, Option<usize>) {
        let entries = self.columns.open(column);
        let larger = |most, entry: &Entry| {
            if entry.value.abs() > most {
                entry.value.abs()
            } else {
                most
            }
        };
        let least = self.share * entries.iter().fold(f64::MIN_POSITIVE, larger);
        // The shortest row, and of those the largest entry.
        let key = |(place, entry): (usize, &Entry)| {
            let span = self.rows.spans[entry.row as usize];
            let smallness = !entry.value.abs().to_bits() >> 48;
            let key = u64::from(span.end - span.open) << 48 | smallness << 32 | place as u64;
            if entry.value.abs() >= least {
                key
            } else {
                u64::MAX
            }
        };
        match entries.iter().enumerate().map(key).fold(u64::MAX, u64::min) {
            u64::MAX => (MAX_COST, None),
            key => {
                let cost = ((key >> 48) as usize - 1) * (entries.len() - 1);
                (cost.min(MAX_COST), Some(key as u32 as usize))
            }
        }
    }

    /// Takes the pivot at this place, and gives its row and its inverse.
    fn eliminate(&mut self, column: u32, place: usize) -> Result<(u32, f64), Halt> {
        let Entry { row, value } = self.columns.close(column, place);
        let (inverse, span) = (value.recip(), self.columns.spans[column as usize]);
        let lower = &mut self.columns.pool[span.open as usize..span.end as usize];
        let mut stable = inverse.is_normal();
        for entry in &mut *lower {
            entry.value *= inverse;
            stable &= entry.value.is_finite();
        }
        memory::refill(&mut self.lower, lower.iter().copied())?;
        for row in self.lower.iter().map(|entry| entry.row).chain([row]) {
            let place = self.rows.open(row).iter().position(|&own| own == column);
            self.rows.close(row, place.expect("rows and columns agree"));
        }
        let span = self.rows.spans[row as usize];
        let others = span.open as usize..span.end as usize;
        for at in others.clone() {
            stable &= self.update(self.rows.pool[at], row)?.abs() <= MAX_GROWTH;
        }
        for &other in &self.rows.pool[others] {
            self.queue.put(other, self.best(other).0);
        }
        stable.then_some((row, inverse)).ok_or(Halt::Unsuited)
    }

    /// Takes the multiple of `lower` from a column that clears its `pivot_row`, and gives that multiple.
    #[inline(always)]
    fn update(&mut self, column: u32, pivot_row: u32) -> Result<f64, Halt> {
        let place = (self.columns.open(column).iter()).position(|entry| entry.row == pivot_row);
        let above = (self
            .columns
            .close(column, place.expect("rows and columns agree")))
        .value;
        for entry in &self.lower {
            self.multipliers[entry.row as usize] = (entry.value, true);
        }
        let span = self.columns.spans[column as usize];
        for entry in &mut self.columns.pool[span.open as usize..span.end as usize] {
            entry.value -= std::mem::take(&mut self.multipliers[entry.row as usize]).0 * above;
        }
        for &Entry { row, value } in &self.lower {
            if std::mem::take(&mut self.multipliers[row as usize]).1 {
                let value = -value * above;
                self.columns.push(column, Entry { row, value })?;
                self.rows.push(row, column)?;
            }
        }
        Ok(above)
    }
}
