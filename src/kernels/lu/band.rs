//! LU factorisation of a band matrix.

use super::blocked::Blocked;
use super::elimination::{Singular, Strides};
use super::{narrow, substitution};
use crate::kernels::Isa;
use crate::memory::{self, OutOfMemory};

/// The widest L that `narrow` is compiled for.
const NARROW_L: usize = 12;
/// The widest U that `narrow::backward` is compiled for.
const NARROW_U: usize = 20;

/// Factors band matrices and solves with them. With `smu = upper + lower`, entry (i, j) is at
/// `j * (smu + lower + 1) + smu + i - j`, and storage outside the band holds zeros.
pub(crate) struct BandLu {
    isa: Isa,
    layout: Strides,
    blocked: Blocked,
    /// How far under the diagonal each pivot was.
    offsets: Vec<u32>,
    /// The diagonals of U above the main one, which pivoting adds to.
    u_width: usize,
    /// How far above the diagonal each column of U begins; kept only for a wide U.
    heights: Vec<u32>,
}

impl BandLu {
    pub fn new(n: usize, lower: usize, upper: usize, isa: Isa) -> Result<Self, OutOfMemory> {
        // No machine could store a band that wide.
        let room = u32::try_from(lower.saturating_add(upper))
            .map_err(|_| OutOfMemory::of::<f64>(usize::MAX))?;
        let heights = if room as usize > NARROW_U { n } else { 0 };
        Ok(Self {
            isa,
            layout: Strides::band(n, lower, upper),
            blocked: Blocked::keeping(if lower > NARROW_L { n } else { 0 }, lower)?,
            offsets: memory::filled(0, n)?,
            u_width: 0,
            heights: memory::filled(0, heights)?,
        })
    }

    /// Factors `a`, leaving in it whatever `solve` needs.
    pub fn factor(&mut self, a: &mut [f64]) -> Result<(), Singular> {
        self.check_storage(a);
        let (isa, layout, offsets) = (self.isa, self.layout, &mut self.offsets[..]);
        with_constant!(layout.lower,
            LOWER in [0 1 2 3 4 5 6 7 8 9 10 11 12] => isa.run(#[inline(always)] || narrow::factor::<LOWER>(layout, a, offsets)),
            _ => self.blocked.factor(isa, layout, a, offsets)
        )?;
        self.measure_u();
        Ok(())
    }

    /// Overwrites `b` with the solution. `a` is as the latest `factor` left it, since a wide L is read
    /// from the panels of that call.
    pub fn solve(&mut self, a: &[f64], b: &mut [f64]) {
        self.check_storage(a);
        let (isa, layout, offsets, heights) =
            (self.isa, self.layout, &self.offsets[..], &self.heights[..]);
        assert_eq!(b.len(), layout.n);
        if layout.lower > 0 {
            with_constant!(layout.lower,
                LOWER in [1 2 3 4 5 6 7 8 9 10 11 12] => narrow::forward::<LOWER>(layout, a, offsets, b),
                _ => isa.run_widest(#[inline(always)] || substitution::forward_in_band(layout, a, self.blocked.panels(), offsets, b))
            );
        }
        let top = |k: usize| k - heights.get(k).map_or(0, |&height| height as usize);
        with_constant!(self.u_width,
            UPPER in [1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20] => narrow::backward::<UPPER>(layout, a, b),
            _ => isa.run_widest(#[inline(always)] || substitution::backward(layout, a, top, b))
        );
    }

    fn check_storage(&self, a: &[f64]) {
        assert_eq!(
            Some(a.len()),
            self.layout.n.checked_mul(self.layout.stride + 1)
        );
    }

    /// Finds from the pivots which part of the storage U can have filled.
    fn measure_u(&mut self) {
        let farthest = self.offsets.iter().copied().max().unwrap_or(0);
        self.u_width = self.layout.upper + farthest as usize;
        if self.heights.is_empty() {
            return;
        }
        let mut column = 0;
        for (k, &offset) in self.offsets.iter().enumerate() {
            while column < self.layout.row_end(k + offset as usize) {
                self.heights[column] = (column - k) as u32;
                column += 1;
            }
        }
    }
}
