//! A sparse matrix or triangle, in slices of eight rows.
//!
//! On a mesh the entries of a slice lie on a few diagonals. Those are stored whole, with zeros in their
//! gaps, so that its rows share vector instructions and need no columns. Other slices are stored row by row.

use std::ops::Range;

use crate::memory::{self, OutOfMemory};
use crate::structure::Pattern;

pub(super) const LANES: usize = 8;
type Lanes = [f64; LANES];

/// The rows of slice `index` of `n` rows.
#[inline(always)]
pub(super) fn rows_of(index: usize, n: usize) -> Range<usize> {
    index * LANES..n.min((index + 1) * LANES)
}

pub(super) struct Slices<T> {
    pub places: Places,
    pub values: Vec<T>,
}

/// Which value belongs to which entry.
#[derive(Default)]
pub(super) struct Places {
    slices: Vec<Slice>,
    /// Columns less rows. Neighbours with the same diagonals share theirs.
    offsets: Vec<i32>,
    /// For each slice without diagonals: where each of its rows begins, and the last one ends.
    bounds: Vec<[u32; LANES + 1]>,
    /// The number of values.
    len: usize,
}

#[derive(Clone, Copy)]
struct Slice {
    /// Where its offsets and its values begin.
    offsets: u32,
    values: u32,
    shape: Shape,
}

#[derive(Clone, Copy)]
enum Shape {
    /// So many.
    Diagonals(u32),
    /// With these `bounds`.
    Rows(u32),
}

/// The entries of one row.
#[derive(Clone, Copy)]
pub(super) struct Row<'s> {
    index: usize,
    offsets: &'s [i32],
    first: usize,
    stride: usize,
}

impl Row<'_> {
    pub fn len(self) -> usize {
        self.offsets.len()
    }

    /// The columns in increasing order, each with the place of its value.
    #[inline(always)]
    pub fn entries(self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        let entry = move |(k, &offset)| (moved(self.index, offset), self.first + k * self.stride);
        self.offsets.iter().enumerate().map(entry)
    }

    pub fn place(self, column: usize) -> Option<usize> {
        let found = (self.offsets).binary_search_by_key(&column, |&k| moved(self.index, k));
        found.ok().map(|k| self.first + k * self.stride)
    }
}

#[inline(always)]
pub(super) fn moved(index: usize, offset: i32) -> usize {
    index.wrapping_add_signed(offset as isize)
}

impl Places {
    /// For the first `n` rows and columns of a pattern, and the gaps of its diagonals.
    pub fn new(pattern: &Pattern, n: usize) -> Result<Self, OutOfMemory> {
        i32::try_from(n).map_err(|_| OutOfMemory::of::<f64>(n))?;
        let by_row = pattern.transposed()?;
        let offsets = |i: usize| {
            let columns = by_row.column(i).iter().filter(|&&j| (j as usize) < n);
            columns.map(move |&j| j as i32 - i as i32)
        };
        let (mut all, mut diagonals) = (Self::default(), Vec::new());
        for rows in (0..n.div_ceil(LANES)).map(|index| rows_of(index, n)) {
            let entries: usize = rows.clone().map(|i| by_row.column(i).len()).sum();
            diagonals.clear();
            memory::reserve(&mut diagonals, entries)?;
            for i in rows.clone() {
                if !offsets(i).eq(diagonals.iter().copied()) {
                    diagonals.extend(offsets(i));
                }
            }
            diagonals.sort_unstable();
            diagonals.dedup();
            let fits = |&offset: &i32| moved(rows.start, offset) < (n + 1).saturating_sub(LANES);
            let is_filled = rows.len() == LANES && 2 * LANES * diagonals.len() <= 3 * entries;
            match is_filled && diagonals.iter().all(fits) {
                true => all.add_diagonals(&diagonals)?,
                false => all.add_rows(rows.map(offsets))?,
            }
        }
        Ok(all)
    }

    /// For the entries whose offsets pass a test. There are `n` rows.
    pub fn part(&self, n: usize, keep: fn(&i32) -> bool) -> Result<Self, OutOfMemory> {
        let (mut part, mut diagonals) = (Self::default(), Vec::new());
        let kept = |i| self.row(i).offsets.iter().copied().filter(keep);
        for (index, slice) in self.slices.iter().enumerate() {
            if let Shape::Diagonals(count) = slice.shape {
                diagonals.clear();
                memory::reserve(&mut diagonals, count as usize)?;
                diagonals.extend(kept(index * LANES));
                part.add_diagonals(&diagonals)?;
            } else {
                part.add_rows(rows_of(index, n).map(kept))?;
            }
        }
        Ok(part)
    }

    fn add_diagonals(&mut self, diagonals: &[i32]) -> Result<(), OutOfMemory> {
        if !self.offsets.ends_with(diagonals) {
            memory::reserve(&mut self.offsets, diagonals.len())?;
            self.offsets.extend(diagonals);
        }
        let count = diagonals.len();
        self.add(Shape::Diagonals(count as u32), count, LANES * count)
    }

    fn add_rows(
        &mut self,
        mut rows: impl Iterator<Item = impl Iterator<Item = i32>>,
    ) -> Result<(), OutOfMemory> {
        let (first, mut bounds) = (self.offsets.len(), [0; LANES + 1]);
        for end in &mut bounds[1..] {
            for offset in rows.next().into_iter().flatten() {
                memory::push(&mut self.offsets, offset)?;
            }
            *end = (self.offsets.len() - first) as u32;
        }
        let (shape, count) = (
            Shape::Rows(self.bounds.len() as u32),
            self.offsets.len() - first,
        );
        memory::push(&mut self.bounds, bounds)?;
        self.add(shape, count, count)
    }

    fn add(&mut self, shape: Shape, offsets: usize, values: usize) -> Result<(), OutOfMemory> {
        let slice = Slice {
            offsets: (self.offsets.len() - offsets) as u32,
            values: self.len as u32,
            shape,
        };
        self.len += values;
        u32::try_from(self.len).map_err(|_| OutOfMemory::of::<f64>(self.len))?;
        memory::push(&mut self.slices, slice)
    }

    #[inline(always)]
    pub fn row(&self, index: usize) -> Row<'_> {
        let (slice, lane) = (self.slices[index / LANES], index % LANES);
        let (skipped, len, first, stride) = match slice.shape {
            Shape::Diagonals(count) => (0, count, lane, LANES),
            Shape::Rows(bounds) => {
                let bounds = &self.bounds[bounds as usize];
                let start = bounds[lane] as usize;
                (start, bounds[lane + 1] - bounds[lane], start, 1)
            }
        };
        Row {
            index,
            offsets: &self.offsets[slice.offsets as usize + skipped..][..len as usize],
            first: slice.values as usize + first,
            stride,
        }
    }

    /// The offsets of a slice's diagonals, if it has any, and the places of their values.
    #[inline(always)]
    pub fn diagonals(&self, index: usize) -> Option<(&[i32], Range<usize>)> {
        let slice = self.slices[index];
        let Shape::Diagonals(count) = slice.shape else {
            return None;
        };
        let (count, first) = (count as usize, slice.values as usize);
        let offsets = &self.offsets[slice.offsets as usize..][..count];
        Some((offsets, first..first + LANES * count))
    }
}

impl<T: Copy + Default + Into<f64>> Slices<T> {
    pub fn zeros(places: Places) -> Result<Self, OutOfMemory> {
        let values = memory::filled(T::default(), places.len)?;
        Ok(Self { places, values })
    }

    /// The number of slices.
    pub fn len(&self) -> usize {
        self.places.slices.len()
    }

    #[inline(always)]
    pub fn diagonals_mut(&mut self, index: usize) -> (&[i32], &mut [[T; LANES]]) {
        let (offsets, places) = self.places.diagonals(index).expect("it has diagonals");
        (offsets, self.values[places].as_chunks_mut().0)
    }

    /// One diagonal in the rows from `first` on. Where their slices do not have it, it is zero.
    #[inline(always)]
    pub fn window(&self, first: usize, offset: i32) -> Lanes {
        let mut both = [[T::default(); LANES]; 2];
        for (half, index) in both.iter_mut().zip([first / LANES, first.div_ceil(LANES)]) {
            if let Some((offsets, values)) = self.diagonals(index)
                && let Some(k) = offsets.iter().position(|&known| known == offset)
            {
                *half = values[k];
            }
        }
        let window = &both.as_flattened()[first % LANES..][..LANES];
        each(|lane| window[lane].into())
    }

    #[inline(always)]
    fn diagonals(&self, index: usize) -> Option<(&[i32], &[[T; LANES]])> {
        let (offsets, places) = self.places.diagonals(index)?;
        Some((offsets, &self.values[places].as_chunks().0[..offsets.len()]))
    }

    /// For a slice without diagonals: the columns and values of the row in each lane.
    #[inline(always)]
    fn rows<'s>(&'s self, index: usize) -> impl Fn(usize) -> (&'s [i32], &'s [T]) {
        let slice = self.places.slices[index];
        let (Shape::Rows(bounds) | Shape::Diagonals(bounds)) = slice.shape;
        let bounds = &self.places.bounds[bounds as usize];
        let offsets = &self.places.offsets[slice.offsets as usize..][..bounds[LANES] as usize];
        let values = &self.values[slice.values as usize..][..offsets.len()];
        move |lane| {
            let span = bounds[lane] as usize..bounds[lane + 1] as usize;
            (&offsets[span.clone()], &values[span])
        }
    }

    /// Sets one slice of `product` to that of this matrix times `v`.
    #[inline(always)]
    pub fn multiply(&self, index: usize, v: &[f64], product: &mut [f64]) {
        let (first, mut sums) = (index * LANES, [0.0; LANES]);
        let Some((offsets, values)) = self.diagonals(index) else {
            let row = self.rows(index);
            for i in rows_of(index, v.len()) {
                let (offsets, values) = row(i - first);
                let terms = offsets.iter().zip(values);
                product[i] = terms.fold(-0.0, |sum, (&to, &value)| {
                    sum + value.into() * v[moved(i, to)]
                });
            }
            return;
        };
        for (&offset, values) in offsets.iter().zip(values) {
            prefetch::<false, _>(values);
            let v = lanes(v, moved(first, offset));
            sums = each(|lane| sums[lane] + values[lane].into() * v[lane]);
        }
        product[first..][..LANES].copy_from_slice(&sums);
    }

    /// Solves one slice of a triangle with a unit diagonal, from its last row up if it is `UPPER`.
    #[inline(always)]
    pub fn substitute<const UPPER: bool>(&self, index: usize, x: &mut [f64]) {
        let first = index * LANES;
        let Some((offsets, values)) = self.diagonals(index) else {
            let (row, count) = (self.rows(index), rows_of(index, x.len()).len());
            for lane in (0..count).map(|step| in_turn::<UPPER>(step, count)) {
                let (i, (offsets, values)) = (first + lane, row(lane));
                let subtract =
                    |sum: f64, (&to, &value): (&i32, &T)| sum - value.into() * x[moved(i, to)];
                x[i] = match UPPER {
                    true => offsets.iter().zip(values).rev().fold(x[i], subtract),
                    false => offsets.iter().zip(values).fold(x[i], subtract),
                };
            }
            return;
        };
        let (count, mut sums) = (offsets.len(), lanes(x, first));
        let diagonal = |step| in_turn::<UPPER>(step, count);
        for step in 0..count {
            let (offset, factors) = (offsets[diagonal(step)], &values[diagonal(step)]);
            prefetch::<UPPER, _>(factors);
            let distance = offset.unsigned_abs() as usize;
            if distance >= LANES {
                let known = lanes(x, moved(first, offset));
                sums = each(|lane| sums[lane] - factors[lane].into() * known[lane]);
                continue;
            }
            // From here on, the rows of the slice depend on each other.
            let start = first + in_turn::<UPPER>(0, LANES);
            let before = |distance: usize| {
                x[if UPPER {
                    start + distance
                } else {
                    start - distance
                }]
            };
            let near = (step..count).map(|step| (offsets[diagonal(step)], &values[diagonal(step)]));
            sums = match distance {
                1 => scan::<UPPER>(sums, each(|lane| -factors[lane].into()), before(1)),
                _ => with_constant!(distance,
                    D in [2 3 4 5] => recur::<T, UPPER, D>(sums, near, before),
                    _ => recur::<T, UPPER, { LANES - 1 }>(sums, near, |back| before(back.min(distance)))
                ),
            };
            break;
        }
        x[first..][..LANES].copy_from_slice(&sums);
    }
}

/// Asks for the memory that a sweep will reach a little after `here`.
#[inline(always)]
pub(super) fn prefetch<const BACKWARDS: bool, T>(here: &T) {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        const AHEAD: isize = 4096;
        let there = (&raw const *here).wrapping_byte_offset(if BACKWARDS { -AHEAD } else { AHEAD });
        // SAFETY: every x86-64 CPU has the instruction, and it cannot fault at any address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(there.cast()) };
    }
    let _ = here;
}

#[inline(always)]
fn in_turn<const BACKWARDS: bool>(step: usize, count: usize) -> usize {
    if BACKWARDS { count - 1 - step } else { step }
}

#[inline(always)]
pub(super) fn lanes(x: &[f64], first: usize) -> Lanes {
    *x[first..].first_chunk().expect("a diagonal fits")
}

#[inline(always)]
pub(super) fn each<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; LANES] {
    let mut lanes = [T::default(); LANES];
    for (lane, place) in lanes.iter_mut().enumerate() {
        *place = value(lane);
    }
    lanes
}

/// Substitutes along diagonals that are at most `D` from the main one. `before(d)` is the unknown that
/// was found `d` rows before the slice.
#[inline(always)]
fn recur<'v, T: Copy + Default + Into<f64> + 'v, const BACKWARDS: bool, const D: usize>(
    mut sums: Lanes,
    diagonals: impl Iterator<Item = (i32, &'v [T; LANES])>,
    before: impl Fn(usize) -> f64,
) -> Lanes {
    let mut factors = [[0.0; LANES]; D];
    for (offset, values) in diagonals {
        factors[offset.unsigned_abs() as usize - 1] = each(|lane| values[lane].into());
    }
    for step in 0..LANES {
        let lane = in_turn::<BACKWARDS>(step, LANES);
        for back in (0..D).rev() {
            let known = match step > back {
                true => sums[in_turn::<BACKWARDS>(step - back - 1, LANES)],
                false => before(back + 1 - step),
            };
            sums[lane] -= factors[back][lane] * known;
        }
    }
    sums
}

/// Solves `x[k] = sums[k] + factors[k]·x[k - 1]` from `x[-1] = latest`, or the same `BACKWARDS`. Going
/// two rows at a time halves the chain of operations that wait for each other.
#[inline(always)]
fn scan<const BACKWARDS: bool>(sums: Lanes, factors: Lanes, mut latest: f64) -> Lanes {
    let mut x = sums;
    for pair in 0..LANES / 2 {
        let [a, b] = [0, 1].map(|step| in_turn::<BACKWARDS>(2 * pair + step, LANES));
        x[a] = sums[a] + factors[a] * latest;
        latest = (sums[b] + factors[b] * sums[a]) + factors[b] * factors[a] * latest;
        x[b] = latest;
    }
    x
}
