//! The non-zeros of a triangle, by row or by column.

use crate::memory::{self, OutOfMemory};

#[derive(Clone, Copy, Default)]
pub(super) struct ListEntry {
    pub value: f64,
    index: u32,
    /// In L: its row stood above the pivot's, and so would have won a tie with it.
    pub wins_tie: bool,
}

impl ListEntry {
    /// `index` is a row or column of a matrix stored dense, so it fits.
    #[inline(always)]
    pub fn new(index: usize, value: f64) -> Self {
        Self {
            value,
            index: index as u32,
            wins_tie: false,
        }
    }

    #[inline(always)]
    pub fn index(&self) -> usize {
        self.index as usize
    }
}

/// One list for each row or each column, without the diagonal.
pub(super) struct Lists {
    pub starts: Vec<usize>,
    pub entries: Vec<ListEntry>,
}

impl Lists {
    pub fn new(n: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            starts: memory::filled(0, n + 1)?,
            entries: Vec::new(),
        })
    }

    #[inline(always)]
    pub fn list(&self, k: usize) -> &[ListEntry] {
        &self.entries[self.starts[k]..self.starts[k + 1]]
    }

    #[inline(always)]
    pub fn list_mut(&mut self, k: usize) -> &mut [ListEntry] {
        &mut self.entries[self.starts[k]..self.starts[k + 1]]
    }

    #[inline(always)]
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[ListEntry]> + ExactSizeIterator {
        self.starts
            .array_windows()
            .map(|&[start, end]| &self.entries[start..end])
    }

    /// Becomes the rows of `columns`, each in ascending order; `place` renumbers the rows.
    pub fn transpose(
        &mut self,
        columns: &Self,
        place: impl Fn(usize) -> usize,
    ) -> Result<(), OutOfMemory> {
        let len = columns.entries.len();
        self.entries.clear();
        memory::reserve(&mut self.entries, len)?;
        self.entries.resize(len, ListEntry::default());
        let (starts, entries) = (&mut self.starts[..], &mut self.entries[..]);
        starts.fill(0);
        for entry in &columns.entries {
            starts[place(entry.index())] += 1;
        }
        let mut end = 0;
        for start in &mut *starts {
            end += *start;
            *start = end;
        }
        for (index, column) in columns.iter().enumerate().rev() {
            for entry in column {
                let start = &mut starts[place(entry.index())];
                *start -= 1;
                entries[*start] = ListEntry {
                    index: index as u32,
                    ..*entry
                };
            }
        }
        Ok(())
    }
}
