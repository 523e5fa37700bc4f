//! The entries that join a rank's block to the ghosts on one side of it.
//!
//! The factors are those of the whole matrix, whose sweeps would visit the ranks in turn. But what comes
//! across a cut fades with the distance from it. So all ranks sweep at once as if nothing came, exchange
//! what they have found, and add its effect as far as that reaches.

use super::slices::{LANES, Slices, rows_of};
use crate::memory::{self, OutOfMemory};
use crate::structure::Pattern;

/// An effect is followed until it is this share of its cause.
const FADED: f64 = 0.03;

pub(super) struct Crossing {
    pub row: usize,
    pub ghost: usize,
    /// Its place among the values of the matrix.
    pub source: usize,
    pub value: f64,
}

#[derive(Default)]
pub(super) struct Cut {
    /// In the order of their rows.
    crossings: Vec<Crossing>,
    /// Where those of each slice begin, and the total at the end. Empty if there are none.
    starts: Vec<usize>,
    /// The slices that they affect, in the order of the sweep.
    pub reach: Vec<usize>,
    /// Zero between uses.
    effect: Vec<f64>,
}

impl Cut {
    /// The entries of the first `n` rows for these ghosts, whose columns follow the first `n`.
    pub fn new(
        pattern: &Pattern,
        n: usize,
        ghosts: impl Iterator<Item = usize>,
    ) -> Result<Self, OutOfMemory> {
        let mut crossings = Vec::new();
        for ghost in ghosts {
            for source in pattern.span(n + ghost) {
                let (row, value) = (pattern.rows()[source] as usize, 0.0);
                if row < n {
                    memory::push(
                        &mut crossings,
                        Crossing {
                            row,
                            ghost,
                            source,
                            value,
                        },
                    )?;
                }
            }
        }
        if crossings.is_empty() {
            return Ok(Self::default());
        }
        crossings.sort_unstable_by_key(|crossing| (crossing.row, crossing.ghost));
        let slices = n.div_ceil(LANES);
        let start = |index| crossings.partition_point(|crossing| crossing.row < index * LANES);
        Ok(Self {
            starts: memory::collected((0..slices + 1).map(start))?,
            reach: memory::with_capacity(slices)?,
            effect: memory::filled(0.0, n)?,
            crossings,
        })
    }

    #[inline(always)]
    pub fn span(&self, slice: usize) -> std::ops::Range<usize> {
        match self.starts.get(slice..slice + 2) {
            Some(&[start, end]) => start..end,
            _ => 0..0,
        }
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [Crossing] {
        let span = self.span(row / LANES);
        let slice = &mut self.crossings[span];
        let [start, end] = [row, row + 1].map(|row| slice.partition_point(|c| c.row < row));
        &mut slice[start..end]
    }

    /// Adds one slice of the product with `ghosts` to `x`.
    #[inline(always)]
    pub fn add_product(&self, slice: usize, ghosts: &[f64], x: &mut [f64]) {
        for crossing in &self.crossings[self.span(slice)] {
            x[crossing.row] += crossing.value * ghosts[crossing.ghost];
        }
    }

    /// Finds how far a change of one unit in every ghost reaches through a triangle.
    pub fn measure<const UPPER: bool>(&mut self, triangle: &Slices<f32>) {
        let (n, count) = (self.effect.len(), self.starts.len().saturating_sub(1));
        self.reach.clear();
        for slice in (0..count).map(|step| if UPPER { count - 1 - step } else { step }) {
            let crossings = &self.crossings[self.span(slice)];
            (crossings.iter()).for_each(|c| self.effect[c.row] += c.value.abs());
            triangle.substitute::<UPPER>(slice, &mut self.effect);
            let effect = &mut self.effect[rows_of(slice, n)];
            match crossings.is_empty() && effect.iter().all(|effect| effect.abs() < FADED) {
                true => effect.fill(0.0),
                false => self.reach.push(slice),
            }
        }
        self.effect.fill(0.0);
    }

    /// Corrects `x`, which a sweep through the triangle has left, for the same values of the `ghosts`.
    #[inline(always)]
    pub fn carry<const UPPER: bool>(
        &mut self,
        triangle: &Slices<f32>,
        ghosts: &[f64],
        x: &mut [f64],
    ) {
        let mut effect = std::mem::take(&mut self.effect);
        for &slice in &self.reach {
            self.add_product(slice, ghosts, &mut effect);
            triangle.substitute::<UPPER>(slice, &mut effect);
        }
        for &slice in &self.reach {
            let rows = rows_of(slice, x.len());
            for (x, effect) in x[rows.clone()].iter_mut().zip(&mut effect[rows]) {
                *x -= std::mem::take(effect);
            }
        }
        self.effect = effect;
    }
}
