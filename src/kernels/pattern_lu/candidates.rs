//! The choice of a method by its estimated cost.
//!
//! A cost is the time of one factorisation and the solves that follow it, in rough nanoseconds.
//! Only the ratios matter, and those only where two methods are close.

use super::factors::{FactorError, SOLVES_PER_FACTOR};
#[cfg(feature = "sparse")]
use super::sparse::Analysis;
use super::stored::BandShape;
use crate::memory::OutOfMemory;
use crate::results::LinSolverUsed;
use crate::structure::{Pattern, reverse_cuthill_mckee};

/// Up to this size, analysing a pattern takes longer than it can save.
const TINY: usize = 16;

pub(super) enum Candidate {
    Dense,
    Band(BandShape),
    #[cfg(feature = "sparse")]
    Sparse(Analysis),
}

impl Candidate {
    /// The cheapest candidate that stores no more than `max_entries` values.
    pub fn fastest(pattern: &Pattern, max_entries: usize) -> Result<Self, FactorError> {
        let n = pattern.dim();
        let fits = |candidate: &Self| candidate.entries(n) <= max_entries;
        let half_full = pattern.len() > Self::Dense.entries(n) / 2;
        if (n <= TINY || half_full) && fits(&Self::Dense) {
            return Ok(Self::Dense);
        }

        let given = BandShape::new(pattern, None);
        if given.is_tight(pattern) && n.saturating_mul(given.column_len()) <= max_entries {
            return Ok(Self::Band(given));
        }
        let band = Self::Band(given.or_narrower(pattern)?);

        let candidates = [
            Self::Dense,
            band,
            #[cfg(feature = "sparse")]
            Self::Sparse(Analysis::new(pattern)?),
        ];
        Self::cheapest(candidates, n, max_entries)
    }

    /// The one of `candidates` with the least cost, among those that fit.
    pub fn cheapest<const N: usize>(
        candidates: [Self; N],
        n: usize,
        max_entries: usize,
    ) -> Result<Self, FactorError> {
        let entries = candidates
            .iter()
            .map(|candidate| candidate.entries(n))
            .min()
            .unwrap_or(0);
        candidates
            .into_iter()
            .filter(|candidate| candidate.entries(n) <= max_entries)
            .min_by(|a, b| a.cost(n).total_cmp(&b.cost(n)))
            .ok_or(FactorError::TooLarge { entries })
    }

    pub fn method(&self) -> LinSolverUsed {
        match self {
            Self::Dense => LinSolverUsed::Dense,
            Self::Band(shape) => LinSolverUsed::Band {
                lower: shape.lower,
                upper: shape.upper,
                reordered: shape.places.is_some(),
            },
            #[cfg(feature = "sparse")]
            Self::Sparse(_) => LinSolverUsed::Sparse,
        }
    }

    /// The size of the factors. Pivoting can make sparse ones larger than planned.
    fn entries(&self, n: usize) -> usize {
        match self {
            Self::Dense => n.saturating_mul(n),
            Self::Band(shape) => n.saturating_mul(shape.column_len()),
            #[cfg(feature = "sparse")]
            Self::Sparse(analysis) => analysis.entries(),
        }
    }

    fn cost(&self, n: usize) -> f64 {
        let n = n as f64;
        match self {
            Self::Dense => n * stored_column_cost(n * n / 3.0, n),
            Self::Band(shape) => n * shape.column_cost(),
            #[cfg(feature = "sparse")]
            Self::Sparse(analysis) => analysis.cost(),
        }
    }
}

/// The cost of a dense or band column of `len` values whose elimination takes `products`.
fn stored_column_cost(products: f64, len: f64) -> f64 {
    let factor = 15.0 + 1.5 * len + 0.15 * products;
    let solve = 8.0 + 0.2 * len;
    factor + SOLVES_PER_FACTOR * solve
}

impl BandShape {
    fn new(pattern: &Pattern, places: Option<Vec<u32>>) -> Self {
        let place = |i: usize| places.as_ref().map_or(i, |places| places[i] as usize);
        let (lower, upper) = pattern.bandwidths(place);
        Self {
            lower,
            upper,
            places,
        }
    }

    /// Whether the pattern fills so much of the band that no ordering could gain much.
    fn is_tight(&self, pattern: &Pattern) -> bool {
        let area = pattern.dim().saturating_mul(self.lower + self.upper + 1);
        pattern.len() >= area - area / 4
    }

    /// The band after reordering, if that repays permuting every right-hand side.
    fn or_narrower(self, pattern: &Pattern) -> Result<Self, OutOfMemory> {
        let reordered = Self::new(pattern, Some(reverse_cuthill_mckee(pattern)?));
        let pays = reordered.column_cost() < self.column_cost();
        Ok(if pays { reordered } else { self })
    }

    fn column_cost(&self) -> f64 {
        let products = self.lower as f64 * (self.upper as f64 + 0.5 * self.lower as f64);
        let permuting = if self.places.is_some() { 1.0 } else { 0.0 };
        stored_column_cost(products, self.column_len() as f64) + SOLVES_PER_FACTOR * permuting
    }
}
