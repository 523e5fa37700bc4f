//! Finds a pattern by asking which rows react to a set of columns.
//!
//! Columns start out in a few blocks, which are split level by level. Blocks that share no row are
//! asked about together, so a sparse pattern takes O(colours · log n) questions. A row that reacts to a
//! good part of the blocks would prevent that, and is taken to be full.

use super::colouring::Colouring;
use super::long_rows::long_rows;
use super::pattern::{Pattern, TooDense};
use crate::memory::{self, OutOfMemory};

/// The parts that a block is split into. Four takes as few questions as two, in half the levels.
const PARTS: usize = 4;
/// Up to this many columns, asking about each costs no more than splitting.
const FEW_COLUMNS: usize = 24;

/// A growing list of `(row, column)` with a limit on its length.
pub(crate) struct Entries {
    list: Vec<[u32; 2]>,
    limit: usize,
}

impl Entries {
    pub fn new(limit: usize) -> Self {
        let list = Vec::new();
        Self { list, limit }
    }

    #[inline]
    pub fn push<E: From<OutOfMemory> + From<TooDense>>(
        &mut self,
        row: usize,
        column: usize,
    ) -> Result<(), E> {
        TooDense::check(self.list.len() + 1, self.limit)?;
        Ok(memory::push(&mut self.list, [row as u32, column as u32])?)
    }

    /// Refuses `count` columns or rows at once if a sample shows that they will not fit. `len(k)`
    /// counts the entries of one, which are at most `n`.
    pub fn foresee<E: From<TooDense>>(
        &self,
        n: usize,
        count: usize,
        mut len: impl FnMut(usize) -> Result<usize, E>,
    ) -> Result<(), E> {
        const SAMPLE: usize = 16;
        if count < 4 * SAMPLE || count.saturating_mul(n) <= self.limit {
            return Ok(());
        }
        let mut lens = [0; SAMPLE];
        for k in 0..SAMPLE {
            // Multiples of the golden ratio fall in step with no period of the numbering.
            lens[k] = len((((k + 1) as f64 * 0.618_033_988_75).fract() * count as f64) as usize)?;
            if k == 3
                && lens
                    .iter()
                    .all(|len| len.saturating_mul(count) <= self.limit)
            {
                return Ok(());
            }
        }
        // A few full ones say nothing of the rest.
        lens.sort_unstable();
        let usual: usize = lens[..SAMPLE - 2].iter().sum();
        Ok(TooDense::check(
            usual.saturating_mul(count) / (SAMPLE - 2),
            self.limit,
        )?)
    }

    pub fn pattern(self, n: usize) -> Result<Pattern, OutOfMemory> {
        let entries = self.list.iter();
        Pattern::from_entries(n, entries.map(|&[i, j]| (i as usize, j as usize)))
    }
}

/// Adds to `found` the entries of the columns `column(0..count)` of an `n × n` matrix. Given columns
/// and one cleared flag per row, `ask` sets the flags of the rows that react to any of them.
pub(crate) fn refine<E: From<OutOfMemory> + From<TooDense>>(
    n: usize,
    count: usize,
    column: &dyn Fn(usize) -> usize,
    found: &mut Entries,
    ask: &mut impl FnMut(&[usize], &mut [bool]) -> Result<(), E>,
) -> Result<(), E> {
    let mut reacted = memory::filled(false, n)?;
    let mut asked = memory::with_capacity(count)?;
    if count <= FEW_COLUMNS {
        for j in (0..count).map(column) {
            reacted.fill(false);
            ask(&[j], &mut reacted)?;
            for row in (0..n).filter(|&row| reacted[row]) {
                found.push::<E>(row, j)?;
            }
        }
        return Ok(());
    }

    found.foresee::<E>(n, count, |k| {
        reacted.fill(false);
        ask(&[column(k)], &mut reacted)?;
        Ok(reacted.iter().filter(|&&reacted| reacted).count())
    })?;

    // Column `b` of `blocks` has the rows that react to the `size` columns from `b · size` on.
    let mut size = PARTS;
    while size < count {
        size *= PARTS;
    }
    let mut blocks = Pattern::from_entries(n, (0..n).map(|row| (row, 0)))?;
    while size > 1 {
        let mut full = long_rows(&blocks)?;
        let reaches = |row: usize| {
            (0..count.div_ceil(size))
                .filter(|&block| blocks.position(row, block).is_some())
                .count()
        };
        full.retain(|&row| 4 * reaches(row) >= count.div_ceil(size));
        for &row in &full {
            (0..count).try_for_each(|k| found.push::<E>(row, column(k)))?;
        }
        if !full.is_empty() {
            let rest = blocks.entries().filter(|(row, _)| !full.contains(row));
            blocks = Pattern::from_entries(n, rest)?;
        }
        let colouring = Colouring::new(&blocks, count.div_ceil(size))?;
        size /= PARTS;
        let mut finer = Entries::new(found.limit);
        for colour in 0..colouring.len() {
            for part in 0..PARTS {
                let parts = || {
                    let live = colouring.columns(colour);
                    live.filter(|&block| !blocks.column(block).is_empty())
                        .map(|block| (block, block * PARTS + part))
                        .filter(|&(_, part)| part * size < count)
                };
                asked.clear();
                for (_, part) in parts() {
                    asked.extend((part * size..count.min((part + 1) * size)).map(column));
                }
                if asked.is_empty() {
                    continue;
                }
                reacted.fill(false);
                ask(&asked, &mut reacted)?;
                for (block, part) in parts() {
                    let rows = blocks.column(block).iter().map(|&row| row as usize);
                    for row in rows.filter(|&row| reacted[row]) {
                        match size {
                            1 => found.push::<E>(row, column(part))?,
                            _ => finer.push::<E>(row, part)?,
                        }
                    }
                }
            }
        }
        blocks = finer.pattern(n)?;
    }
    Ok(())
}
