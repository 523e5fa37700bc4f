//! LU factorisation of a dense matrix, by the method that suits its fill.

use super::blocked::Blocked;
use super::compact::Compact;
use super::discovery::NoLists;
use super::elimination::{Singular, Strides};
use super::input::DenseInput;
use super::substitution;
use crate::kernels::Isa;
use crate::memory::{self, OutOfMemory};

/// After a matrix proves too full for lists, this many are factored before lists are tried again.
const FULL_STREAK: u32 = 16;

/// Factors column-major `n` × `n` matrices and solves with them.
pub(crate) struct DenseLu {
    isa: Isa,
    compact: Compact,
    /// Factorisations until `compact` is tried again.
    wait: u32,
    blocked: Blocked,
    /// How far under the diagonal each pivot was.
    offsets: Vec<u32>,
}

impl DenseLu {
    pub fn new(n: usize, isa: Isa) -> Result<Self, OutOfMemory> {
        Ok(Self {
            isa,
            offsets: memory::filled(0, n)?,
            // Lists win up to about an eighth full.
            compact: Compact::new(n, n / 8)?,
            wait: 0,
            blocked: Blocked::new(n)?,
        })
    }

    pub fn factor(&mut self, a: &mut [f64]) -> Result<(), Singular> {
        let (n, isa) = (self.offsets.len(), self.isa);
        if self.wait == 0 {
            match self.compact.factor(&DenseInput { values: a, n, isa }) {
                Ok(()) => return Ok(()),
                Err(NoLists::Singular) => return Err(Singular),
                Err(NoLists::TooFull) => self.wait = FULL_STREAK,
            }
        }
        self.wait -= 1;
        self.blocked
            .factor(self.isa, Strides::dense(n), a, &mut self.offsets)?;
        // With the later exchanges applied to L, a solve can make them all before it starts.
        let end = self
            .offsets
            .iter()
            .rposition(|&offset| offset != 0)
            .map_or(0, |k| k + 1);
        for (j, column) in a.chunks_exact_mut(n).take(end).enumerate() {
            exchange(&mut column[j + 1..], &self.offsets[j + 1..end]);
        }
        Ok(())
    }

    pub fn solve(&mut self, a: &[f64], b: &mut [f64]) {
        if self.compact.has_factors() {
            return self.compact.solve(b);
        }
        let layout = Strides::dense(b.len());
        exchange(b, &self.offsets);
        self.isa.run_widest(
            #[inline(always)]
            || {
                substitution::forward(layout, a, b);
                substitution::backward(layout, a, |_| 0, b);
            },
        );
    }
}

fn exchange(column: &mut [f64], offsets: &[u32]) {
    for (k, &offset) in offsets.iter().enumerate() {
        column.swap(k, k + offset as usize);
    }
}
