//! The matrix that a Jacobian callback fills, whatever its storage.

use std::collections::HashMap;
use std::fmt;
use std::ops::{Index, IndexMut};

use ndarray::{ArrayViewMut2, ShapeBuilder};

use crate::finite::first_non_finite;
use crate::memory::{self, OutOfMemory};
use crate::structure::{Pattern, SparseMatrix};

/// How SUNDIALS stores an `n × n` matrix, column by column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Dense,
    /// Above the band, each column has `lower` more places for the factorisation to fill.
    Band {
        lower: usize,
        upper: usize,
    },
}

impl Layout {
    pub fn column_len(self, n: usize) -> usize {
        match self {
            Self::Dense => n,
            Self::Band { lower, upper } => 2 * lower + upper + 1,
        }
    }

    /// The number of stored values, or `usize::MAX` if that overflows.
    pub fn len(self, n: usize) -> usize {
        self.column_len(n).saturating_mul(n)
    }

    /// Where an entry of the matrix is stored; `None` outside the band.
    #[inline]
    pub fn position(self, n: usize, row: usize, column: usize) -> Option<usize> {
        let outside = matches!(self, Self::Band { lower, upper } if row > column + lower || column > row + upper);
        (!outside).then(|| self.origin(n, column) + row)
    }

    /// Where row 0 of a column would be stored.
    #[inline]
    pub fn origin(self, n: usize, column: usize) -> usize {
        match self {
            Self::Dense => column * n,
            Self::Band { lower, upper } => column * (2 * lower + upper) + lower + upper,
        }
    }

    /// The inverse of `position`.
    fn entry(self, n: usize, position: usize) -> (usize, usize) {
        let column = position / self.column_len(n);
        (position - self.origin(n, column), column)
    }
}

/// A sparse matrix whose pattern grows to hold whatever a callback writes.
#[derive(Debug)]
pub(crate) struct Collected {
    pub matrix: SparseMatrix,
    /// Entries written outside `pattern` since the last `absorb`.
    outside: HashMap<(usize, usize), f64>,
    max_entries: usize,
    /// Whether it turns into `dense` once it is too full, or is asked for as an array.
    may_turn_dense: bool,
    /// If this is not empty, it is the matrix.
    pub dense: Vec<f64>,
    /// Why it could not turn dense.
    refused: Option<OutOfMemory>,
}

impl Collected {
    pub fn new(pattern: Pattern, max_entries: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            matrix: SparseMatrix::zeros(pattern)?,
            outside: HashMap::new(),
            max_entries,
            may_turn_dense: false,
            dense: Vec::new(),
            refused: None,
        })
    }

    /// One that stands in for a dense matrix. Without a pattern, it is dense from the start.
    pub fn for_dense(n: usize, pattern: Option<Pattern>) -> Result<Self, OutOfMemory> {
        let dense = memory::filled(0.0, if pattern.is_some() { 0 } else { n * n })?;
        let pattern = pattern.map_or_else(|| Pattern::from_entries(n, std::iter::empty()), Ok)?;
        Ok(Self {
            may_turn_dense: true,
            dense,
            ..Self::new(pattern, Self::sparse_limit(n))?
        })
    }

    /// The entries beyond which dense storage is the quicker.
    pub fn sparse_limit(n: usize) -> usize {
        n * n / 8
    }

    fn turn_dense(&mut self) -> Result<(), OutOfMemory> {
        let n = self.matrix.pattern.dim();
        self.dense = memory::filled(0.0, n * n)?;
        for ((row, column), value) in self
            .matrix
            .entries()
            .chain(std::mem::take(&mut self.outside))
        {
            self.dense[column * n + row] = value;
        }
        Ok(())
    }

    /// Takes the newly written entries into the pattern, and says whether there were any.
    pub fn absorb(&mut self) -> Result<bool, OutOfMemory> {
        if self.outside.is_empty() {
            return Ok(false);
        }
        let outside = std::mem::take(&mut self.outside);
        let known = &self.matrix;
        let entries = known.pattern.entries().chain(outside.keys().copied());
        let pattern = Pattern::from_entries(known.pattern.dim(), entries)?;
        let value = |i, j| {
            outside
                .get(&(i, j))
                .copied()
                .unwrap_or_else(|| known.get(i, j))
        };
        self.matrix = SparseMatrix::from_fn(pattern, value)?;
        Ok(true)
    }

    fn cell(&mut self, row: usize, column: usize) -> Option<&mut f64> {
        if let Some(at) = self.matrix.pattern.position(row, column) {
            return Some(&mut self.matrix.values[at]);
        }
        (self.is_within_limit() && self.outside.try_reserve(1).is_ok())
            .then(|| self.outside.entry((row, column)).or_insert(0.0))
    }

    fn is_within_limit(&self) -> bool {
        // An entry takes four times the room in the map.
        self.matrix.values.len() + 4 * self.outside.len() < self.max_entries
    }
}

/// The matrix ∂F/∂y + cj·∂F/∂y' that a [`jacfn`](crate::Builder::jacfn) fills, as
/// `jac[[row, column]] = value`. It arrives zeroed.
///
/// The same code serves the dense, band and sparse solvers. Writing outside the matrix, or a
/// non-zero outside the band, makes the run end with an error that names the entry.
///
/// It is lent for one call, and cannot be kept:
///
/// ```compile_fail,E0521
/// # use sundials_ida::Ida;
/// let mut kept = None;
/// Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0])
///     .jacfn(|_t, _y, _yp, _res, _cj, jac| kept = Some(jac));
/// ```
pub struct Jacobian<'j> {
    n: usize,
    storage: Storage<'j>,
    /// The last write that has no place in the storage. `IndexMut` must hand out a cell for it.
    stray: Option<(usize, usize)>,
    stray_value: f64,
    discarded: f64,
}

enum Storage<'j> {
    Laid(Layout, &'j mut [f64]),
    Collected(&'j mut Collected),
}

/// What is wrong with a Jacobian that a callback has filled.
pub(crate) enum Flaw {
    OutsideMatrix,
    OutsideBand { lower: usize, upper: usize },
    TooManyEntries,
    OutOfMemory(OutOfMemory),
    NonFinite(f64),
}

impl<'j> Jacobian<'j> {
    /// `values` must be zero.
    pub(crate) fn laid_out(n: usize, layout: Layout, values: &'j mut [f64]) -> Self {
        Self::over(n, Storage::Laid(layout, values))
    }

    pub(crate) fn collecting(store: &'j mut Collected) -> Self {
        let n = store.matrix.pattern.dim();
        if !store.dense.is_empty() {
            store.dense.fill(0.0);
            return Self::laid_out(n, Layout::Dense, &mut store.dense);
        }
        store.matrix.values.fill(0.0);
        store.outside.clear();
        store.refused = None;
        Self::over(n, Storage::Collected(store))
    }

    /// Moves to dense storage, if this one may.
    fn turn_dense(&mut self) {
        self.storage =
            match std::mem::replace(&mut self.storage, Storage::Laid(Layout::Dense, &mut [])) {
                Storage::Collected(store) if store.may_turn_dense && store.refused.is_none() => {
                    store.refused = store.turn_dense().err();
                    match store.refused {
                        None => Storage::Laid(Layout::Dense, &mut store.dense),
                        Some(_) => Storage::Collected(store),
                    }
                }
                other => other,
            };
    }

    /// Writes the quotients `scale · (new - old)` to a column that is still zero.
    pub(crate) fn set_column<'v>(
        &mut self,
        column: usize,
        pairs: impl Iterator<Item = (&'v f64, &'v f64)>,
        scale: f64,
    ) {
        if let Storage::Laid(Layout::Dense, values) = &mut self.storage {
            let cells = values[column * self.n..][..self.n].iter_mut();
            return cells
                .zip(pairs)
                .for_each(|(cell, (new, old))| *cell = scale * (new - old));
        }
        for (row, (new, old)) in pairs.enumerate().filter(|(_, (new, old))| new != old) {
            self[[row, column]] = scale * (new - old);
        }
    }

    /// Writes a value for each entry of `pattern`.
    pub(crate) fn set_entries(&mut self, pattern: &Pattern, values: &[f64]) {
        if let Storage::Collected(store) = &mut self.storage
            && store.matrix.pattern == *pattern
        {
            return store.matrix.values.copy_from_slice(values);
        }
        for ((row, column), &value) in pattern.entries().zip(values) {
            self[[row, column]] = value;
        }
    }

    pub(crate) fn negate(&mut self) {
        let negate = |value: &mut f64| *value = 0.0 - *value;
        match &mut self.storage {
            Storage::Laid(_, values) => values.iter_mut().for_each(negate),
            Storage::Collected(store) => {
                (store
                    .matrix
                    .values
                    .iter_mut()
                    .chain(store.outside.values_mut()))
                .for_each(negate);
            }
        }
    }

    /// The allocation for want of which something was not stored.
    pub(crate) fn refused(&self) -> Option<OutOfMemory> {
        match (&self.storage, self.stray_flaw()) {
            (Storage::Collected(store), _) if store.refused.is_some() => store.refused,
            (_, Some((_, Flaw::OutOfMemory(refused)))) => Some(refused),
            _ => None,
        }
    }

    fn over(n: usize, storage: Storage<'j>) -> Self {
        Self {
            n,
            storage,
            stray: None,
            stray_value: 0.0,
            discarded: 0.0,
        }
    }

    /// The number of rows, which is also the number of columns.
    pub fn dim(&self) -> usize {
        self.n
    }

    /// The whole matrix as an array, if the linear solver is [`dense`](crate::LinSolver::dense) or
    /// the default one, and a dense matrix fits.
    pub fn as_dense_mut(&mut self) -> Option<ArrayViewMut2<'_, f64>> {
        self.turn_dense();
        match &mut self.storage {
            Storage::Laid(Layout::Dense, values) => {
                ArrayViewMut2::from_shape((self.n, self.n).f(), values).ok()
            }
            _ => None,
        }
    }

    /// An entry that is wrong whatever the model is, with its row and column.
    pub(crate) fn flaw(&self) -> Option<((usize, usize), Flaw)> {
        let refused = self
            .refused()
            .map(|refused| ((0, 0), Flaw::OutOfMemory(refused)));
        refused.or(self.stray_flaw()).or_else(|| {
            let (entry, value) = self.first_non_finite()?;
            Some((entry, Flaw::NonFinite(value)))
        })
    }

    fn stray_flaw(&self) -> Option<((usize, usize), Flaw)> {
        let (row, column) = self.stray?;
        let flaw = match self.storage {
            _ if row >= self.n || column >= self.n => Flaw::OutsideMatrix,
            _ if self.stray_value == 0.0 => return None,
            Storage::Laid(Layout::Band { lower, upper }, _) => Flaw::OutsideBand { lower, upper },
            Storage::Collected(ref matrix) if matrix.is_within_limit() => {
                let doubled = 2 * matrix.outside.len();
                Flaw::OutOfMemory(OutOfMemory::of::<((usize, usize), f64)>(doubled))
            }
            _ => Flaw::TooManyEntries,
        };
        Some(((row, column), flaw))
    }

    fn first_non_finite(&self) -> Option<((usize, usize), f64)> {
        match &self.storage {
            Storage::Laid(layout, values) => {
                let at = first_non_finite(values)?;
                Some((layout.entry(self.n, at), values[at]))
            }
            Storage::Collected(Collected {
                matrix, outside, ..
            }) => matrix.first_non_finite().or_else(|| {
                (outside.iter().map(|(&entry, &value)| (entry, value)))
                    .filter(|(_, value)| !value.is_finite())
                    .min_by_key(|&(entry, _)| entry)
            }),
        }
    }

    #[cold]
    fn unusual_cell(&mut self, row: usize, column: usize) -> &mut f64 {
        let flawed = self.stray_flaw().is_some();
        let inside = row.max(column) < self.n;
        if inside && matches!(&self.storage, Storage::Collected(store) if !store.is_within_limit())
        {
            self.turn_dense();
        }
        let cell = match &mut self.storage {
            Storage::Collected(store) if inside => store.cell(row, column),
            Storage::Laid(Layout::Dense, values) if inside => {
                Some(&mut values[column * self.n + row])
            }
            _ => None,
        };
        if let Some(cell) = cell {
            return cell;
        }
        if flawed {
            // The first flaw is the one to report, so later ones go to a cell that nobody reads.
            return &mut self.discarded;
        }
        self.stray = Some((row, column));
        &mut self.stray_value
    }

    #[inline]
    fn position(&self, row: usize, column: usize) -> Option<usize> {
        match &self.storage {
            _ if row >= self.n || column >= self.n => None,
            Storage::Laid(layout, _) => layout.position(self.n, row, column),
            Storage::Collected(store) => store.matrix.pattern.position(row, column),
        }
    }
}

impl Index<[usize; 2]> for Jacobian<'_> {
    type Output = f64;

    /// An entry that has not been written is zero.
    #[inline]
    fn index(&self, [row, column]: [usize; 2]) -> &f64 {
        match (&self.storage, self.position(row, column)) {
            (Storage::Laid(_, values), Some(at)) => &values[at],
            (Storage::Collected(store), Some(at)) => &store.matrix.values[at],
            (Storage::Collected(matrix), None) => {
                matrix.outside.get(&(row, column)).unwrap_or(&0.0)
            }
            (Storage::Laid(..), None) => &0.0,
        }
    }
}

impl IndexMut<[usize; 2]> for Jacobian<'_> {
    #[inline]
    fn index_mut(&mut self, [row, column]: [usize; 2]) -> &mut f64 {
        let Some(at) = self.position(row, column) else {
            return self.unusual_cell(row, column);
        };
        match &mut self.storage {
            Storage::Laid(_, values) => &mut values[at],
            Storage::Collected(store) => &mut store.matrix.values[at],
        }
    }
}

impl fmt::Debug for Jacobian<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Jacobian");
        out.field("dim", &self.n).finish_non_exhaustive()
    }
}
