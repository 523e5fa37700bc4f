//! The choice of a method by its estimated cost.
//!
//! A cost is the time of one factorisation and the solves that follow it, in rough nanoseconds.
//! Only the ratios matter, and those only where two methods are close.

use super::factors::{FactorError, Factors, SOLVES_PER_FACTOR};
#[cfg(feature = "sparse")]
use super::sparse::Analysis;
use super::{inverse::tiny_factors, stored::DenseOrBand};
use crate::jacobian::Layout;
use crate::kernels::Isa;
use crate::results::LinSolverUsed;
use crate::structure::{Pattern, reverse_cuthill_mckee};

/// Up to this size, analysing a pattern takes longer than it can save.
const TINY: usize = 16;

pub(super) enum Candidate {
    /// With the place of each row and column, unless they keep their order.
    Stored(Layout, Vec<u32>),
    #[cfg(feature = "sparse")]
    Sparse(Analysis),
}

impl Candidate {
    /// The cheapest that stores no more than `max_entries` values.
    pub fn choose(
        pattern: &Pattern,
        always_sparse: bool,
        max_entries: usize,
    ) -> Result<Self, FactorError> {
        let n = pattern.dim();
        let mut all = Vec::new();
        let fits = |one: &Self| one.entries(n) <= max_entries;
        if !always_sparse {
            let dense = Self::Stored(Layout::Dense, Vec::new());
            if (n <= TINY || pattern.len() > dense.entries(n) / 2) && fits(&dense) {
                return Ok(dense);
            }
            let (lower, upper) = pattern.bandwidths(|i| i);
            let given = Self::Stored(Layout::Band { lower, upper }, Vec::new());
            // No ordering could gain much on a band that is this full.
            let area = n.saturating_mul(lower + upper + 1);
            if pattern.len() >= area - area / 4 && fits(&given) {
                return Ok(given);
            }
            let places = reverse_cuthill_mckee(pattern)?;
            let (lower, upper) = pattern.bandwidths(|i| places[i] as usize);
            let reordered = Self::Stored(Layout::Band { lower, upper }, places);
            all.extend([dense, given, reordered]);
        }
        #[cfg(feature = "sparse")]
        all.push(Self::Sparse(Analysis::new(pattern)?));
        let entries = all.iter().map(|one| one.entries(n)).min().unwrap_or(0);
        (all.into_iter().filter(fits))
            .min_by(|a, b| a.cost(n).total_cmp(&b.cost(n)))
            .ok_or(FactorError::TooLarge { entries })
    }

    pub fn method(&self) -> LinSolverUsed {
        match self {
            Self::Stored(layout, places) => LinSolverUsed::of(Some(*layout), !places.is_empty()),
            #[cfg(feature = "sparse")]
            Self::Sparse(_) => LinSolverUsed::Sparse,
        }
    }

    #[cfg_attr(not(feature = "sparse"), expect(unused_variables))]
    pub fn into_factors(
        self,
        pattern: &Pattern,
        isa: Isa,
        max_entries: usize,
    ) -> Result<Box<dyn Factors>, FactorError> {
        let n = pattern.dim();
        match self {
            Self::Stored(layout, places) => {
                match tiny_factors(n, isa).filter(|_| layout == Layout::Dense) {
                    Some(tiny) => Ok(tiny),
                    None => Ok(Box::new(DenseOrBand::new(n, layout, places, isa)?)),
                }
            }
            #[cfg(feature = "sparse")]
            Self::Sparse(analysis) => analysis.into_factors(pattern, isa, max_entries),
        }
    }

    /// The size of the factors. Pivoting can make sparse ones larger than planned.
    fn entries(&self, n: usize) -> usize {
        match self {
            Self::Stored(layout, _) => layout.len(n),
            #[cfg(feature = "sparse")]
            Self::Sparse(analysis) => analysis.entries(),
        }
    }

    fn cost(&self, n: usize) -> f64 {
        match self {
            Self::Stored(layout, places) => {
                let len = layout.column_len(n) as f64;
                let products = match *layout {
                    Layout::Dense => len * len / 3.0,
                    Layout::Band { lower, upper } => {
                        lower as f64 * (upper as f64 + 0.5 * lower as f64)
                    }
                };
                let factor = 15.0 + 1.5 * len + 0.15 * products;
                let solve = 8.0 + 0.2 * len + f64::from(!places.is_empty());
                n as f64 * (factor + SOLVES_PER_FACTOR * solve)
            }
            #[cfg(feature = "sparse")]
            Self::Sparse(analysis) => analysis.cost(),
        }
    }
}
