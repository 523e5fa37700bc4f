//! LU factorisation of a dense matrix, by the method that suits its size and fill.

use super::blocked::Blocked;
use super::compact::Compact;
use super::discovery::NoLists;
use super::elimination::Strides;
use super::small::Small;
use super::substitution;
use crate::kernels::{Isa, Singular};
use crate::memory::{self, OutOfMemory};

/// After a matrix proves too full for lists, this many are factored before lists are tried again.
const FULL_STREAK: u32 = 16;

/// Factors column-major `n` × `n` matrices and solves with them.
pub(crate) struct DenseLu {
    n: usize,
    method: BySize,
}

#[expect(clippy::large_enum_variant, reason = "a solver has only one")]
enum BySize {
    Small(Small),
    Large(Large),
}

impl DenseLu {
    pub fn new(n: usize, isa: Isa) -> Result<Self, OutOfMemory> {
        let method = match Small::new(n, isa) {
            Some(small) => BySize::Small(small),
            None => BySize::Large(Large::new(n, isa)?),
        };
        Ok(Self { n, method })
    }

    /// Factors `a`, leaving in it whatever `solve` needs.
    pub fn factor(&mut self, a: &mut [f64]) -> Result<(), Singular> {
        assert_eq!(Some(a.len()), self.n.checked_mul(self.n));
        match &mut self.method {
            BySize::Small(small) => small.factor(a),
            BySize::Large(large) => large.factor(a),
        }
    }

    /// Overwrites `b` with the solution. `a` is as `factor` left it.
    #[inline]
    pub fn solve(&mut self, a: &[f64], b: &mut [f64]) {
        assert!(b.len() == self.n && Some(a.len()) == self.n.checked_mul(self.n));
        match &mut self.method {
            BySize::Small(small) => small.solve(a, None, b),
            BySize::Large(large) => large.solve(a, b),
        }
    }

    /// Like `solve`, with the solution in `x`. On a small matrix a copy would cost a tenth more.
    #[inline]
    pub fn solve_into(&mut self, a: &[f64], b: &[f64], x: &mut [f64]) {
        if let BySize::Small(small) = &self.method {
            return small.solve(a, Some(b), x);
        }
        x.copy_from_slice(b);
        self.solve(a, x);
    }
}

struct Large {
    isa: Isa,
    compact: Compact,
    /// Factorisations until `compact` is tried again.
    wait: u32,
    blocked: Blocked,
    /// How far under the diagonal each pivot was.
    offsets: Vec<u32>,
}

impl Large {
    fn new(n: usize, isa: Isa) -> Result<Self, OutOfMemory> {
        Ok(Self {
            isa,
            offsets: memory::filled(0, n)?,
            compact: Compact::new(n)?,
            wait: 0,
            blocked: Blocked::new(n)?,
        })
    }

    fn factor(&mut self, a: &mut [f64]) -> Result<(), Singular> {
        if self.wait == 0 {
            match self.compact.factor(self.isa, a) {
                Ok(()) => return Ok(()),
                Err(NoLists::Singular) => return Err(Singular),
                Err(NoLists::TooFull) => self.wait = FULL_STREAK,
            }
        }
        self.wait -= 1;
        let n = self.offsets.len();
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

    fn solve(&mut self, a: &[f64], b: &mut [f64]) {
        if self.compact.has_factors() {
            return self.compact.solve(b);
        }
        let layout = Strides::dense(b.len());
        exchange(b, &self.offsets);
        self.isa.run(
            #[inline(always)]
            || {
                substitution::forward(layout, a, |_| 0, b);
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
