//! The factorisation for a matrix in one of SUNDIALS' layouts.

use super::{band::BandLu, dense::DenseLu, elimination::Singular, small::Small};
use crate::jacobian::Layout;
use crate::kernels::Isa;
use crate::memory::OutOfMemory;

#[expect(clippy::large_enum_variant, reason = "a solver has only one")]
pub(crate) enum StoredLu {
    Small(Small),
    Dense(DenseLu),
    Band(BandLu),
}

impl StoredLu {
    pub fn new(n: usize, layout: Layout, isa: Isa) -> Result<Self, OutOfMemory> {
        Ok(match (layout, Small::new(n, isa)) {
            (Layout::Dense, Some(small)) => Self::Small(small),
            (Layout::Dense, None) => Self::Dense(DenseLu::new(n, isa)?),
            (Layout::Band { lower, upper }, _) => Self::Band(BandLu::new(n, lower, upper, isa)?),
        })
    }

    /// Factors `a`, leaving in it whatever `solve` needs.
    pub fn factor(&mut self, a: &mut [f64]) -> Result<(), Singular> {
        match self {
            Self::Small(lu) => lu.factor(a),
            Self::Dense(lu) => lu.factor(a),
            Self::Band(lu) => lu.factor(a),
        }
    }

    /// Solves for `b`, or without it for what `x` holds. `a` is as `factor` left it.
    #[inline]
    pub fn solve(&mut self, a: &[f64], b: Option<&[f64]>, x: &mut [f64]) {
        // On a small matrix the copy would cost a tenth more.
        if let Some(b) = b.filter(|_| !matches!(self, Self::Small(_))) {
            x.copy_from_slice(b);
        }
        match self {
            Self::Small(lu) => lu.solve(a, b, x),
            Self::Dense(lu) => lu.solve(a, x),
            Self::Band(lu) => lu.solve(a, x),
        }
    }
}
