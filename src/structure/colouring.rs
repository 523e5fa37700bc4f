//! Groups columns that share no row, so that one evaluation serves a whole group.

use super::pattern::Pattern;
use crate::memory::{self, OutOfMemory};

/// Colours are handed out this many at a time, as the bits of one word per row.
const PALETTE: usize = u64::BITS as usize;
const UNCOLOURED: u32 = u32::MAX;

/// The columns of each colour.
pub(crate) struct Colouring {
    /// Where each colour begins in `columns`, and the total at the end.
    starts: Vec<usize>,
    columns: Vec<u32>,
    colours: Vec<u32>,
    /// Rows that the columns of one colour may share, in increasing order.
    pub ignored_rows: Vec<usize>,
}

impl Colouring {
    /// Gives each of the first `count` columns in turn the lowest colour that is free in its rows.
    pub fn new(pattern: &Pattern, count: usize) -> Result<Self, OutOfMemory> {
        let mut colours = memory::filled(UNCOLOURED, count)?;
        let clique = longest_row(pattern, count)?;
        for (colour, &column) in clique.iter().enumerate() {
            colours[column] = colour as u32;
        }
        let mut waiting = memory::with_capacity(count)?;
        waiting.extend((0..count).filter(|&column| colours[column] == UNCOLOURED));

        let mut taken = memory::filled(0u64, pattern.dim())?;
        let take = |taken: &mut [u64], column: usize, bit: usize| {
            for &row in pattern.column(column) {
                taken[row as usize] |= 1 << bit;
            }
        };
        let mut first = 0;
        while !waiting.is_empty() {
            taken.fill(0);
            for (bit, &column) in clique.iter().skip(first).take(PALETTE).enumerate() {
                take(&mut taken, column, bit);
            }
            waiting.retain(|&column| {
                let rows = pattern.column(column).iter();
                let used = rows.fold(0, |used, &row| used | taken[row as usize]);
                let bit = used.trailing_ones() as usize;
                if bit < PALETTE {
                    colours[column] = (first + bit) as u32;
                    take(&mut taken, column, bit);
                }
                bit == PALETTE
            });
            first += PALETTE;
        }
        Self::grouped(colours)
    }

    /// The same, as if these rows were empty.
    pub fn ignoring(
        pattern: &Pattern,
        count: usize,
        rows: Vec<usize>,
    ) -> Result<Self, OutOfMemory> {
        if rows.is_empty() {
            return Self::new(pattern, count);
        }
        let rest = pattern
            .entries()
            .filter(|(row, _)| rows.binary_search(row).is_err());
        let colouring = Self::new(&Pattern::from_entries(pattern.dim(), rest)?, count)?;
        Ok(Self {
            ignored_rows: rows,
            ..colouring
        })
    }

    fn grouped(colours: Vec<u32>) -> Result<Self, OutOfMemory> {
        let count = colours.iter().max().map_or(0, |&last| last as usize + 1);
        let mut starts = memory::filled(0, count + 1)?;
        for &colour in &colours {
            starts[colour as usize] += 1;
        }
        for colour in 0..count {
            starts[colour + 1] += starts[colour];
        }
        let mut columns = memory::filled(0, colours.len())?;
        for (column, &colour) in colours.iter().enumerate().rev() {
            starts[colour as usize] -= 1;
            columns[starts[colour as usize]] = column as u32;
        }
        Ok(Self {
            starts,
            columns,
            colours,
            ignored_rows: Vec::new(),
        })
    }

    #[inline]
    pub fn colour(&self, column: usize) -> usize {
        self.colours[column] as usize
    }

    /// The number of colours.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether a missing entry could be taken for that of another column.
    pub fn is_shared(&self) -> bool {
        self.len() < self.columns.len()
    }

    /// The columns of one colour, in increasing order.
    pub fn group(&self, colour: usize) -> &[u32] {
        &self.columns[self.starts[colour]..self.starts[colour + 1]]
    }

    /// The same, as indices.
    pub fn columns(&self, colour: usize) -> impl Iterator<Item = usize> + Clone {
        self.group(colour).iter().map(|&column| column as usize)
    }
}

/// The columns of the longest row, if it exceeds one palette. They all differ in colour, so they
/// need no search, which for a dense row would be quadratic.
fn longest_row(pattern: &Pattern, count: usize) -> Result<Vec<usize>, OutOfMemory> {
    if count <= PALETTE {
        return Ok(Vec::new());
    }
    let mut lengths = memory::filled(0u32, pattern.dim())?;
    for &row in (0..count).flat_map(|column| pattern.column(column)) {
        lengths[row as usize] += 1;
    }
    let longest = (0..lengths.len()).rev().max_by_key(|&row| lengths[row]);
    let Some(row) = longest.filter(|&row| lengths[row] as usize > PALETTE) else {
        return Ok(Vec::new());
    };
    memory::indices(count, |column| pattern.position(row, column).is_some())
}
