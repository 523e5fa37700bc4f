//! Sparse factorisations, and the choice among them.
//!
//! All start from a minimum degree ordering of A + Aᵀ. Where that leaves short columns, [`ColumnLu`]
//! works entry by entry and keeps its pivots; on a thin pattern it tries Markowitz's first, in an
//! order of their own. Where the ordering leaves dense blocks, as on a mesh, [`FrontalLu`] works on
//! those. It cannot look far for a pivot, so [`GeneralLu`] stands behind it.

mod columns;
mod front;
mod frontal;
mod general;
mod markowitz;
mod panels;
mod replay;
mod stability;
mod sweep;
mod symbolic;
#[cfg(test)]
mod tests;
mod tree;

use super::factors::{FactorError, Factors, SOLVES_PER_FACTOR, Scaled};
use crate::kernels::Isa;
use crate::memory::{self, OutOfMemory};
use crate::structure::Pattern;
use columns::ColumnLu;
use frontal::FrontalLu;
use general::GeneralLu;
use symbolic::MinimumDegree;

/// From this many products per entry of L, dense blocks are faster than single entries.
const BLOCKS_PAY: f64 = 20.0;

/// Up to this many, a search among all rows and columns for each pivot repays its cost.
const THIN: f64 = 10.0;

/// An ordering, and what a factorisation in that order would take.
pub(super) struct Analysis(MinimumDegree);

impl Analysis {
    pub fn new(pattern: &Pattern) -> Result<Self, OutOfMemory> {
        MinimumDegree::new(pattern).map(Self)
    }

    fn has_blocks(&self) -> bool {
        self.0.products > BLOCKS_PAY * self.0.lower_len
    }

    /// The memory of L and U in values of eight bytes, if the pivots stay on the diagonal.
    pub fn entries(&self) -> usize {
        let size = if self.has_blocks() {
            1
        } else {
            ColumnLu::ENTRY_SIZE
        };
        (2.0 * self.0.lower_len) as usize * size + self.0.order.len()
    }

    /// The cost in the units of [`super::candidates`].
    pub fn cost(&self) -> f64 {
        let n = self.0.order.len() as f64;
        let (entries, products) = (2.0 * self.0.lower_len, self.0.products);
        let (factor, solve) = if self.has_blocks() {
            (
                100.0 * n + 4.0 * entries + 0.08 * products,
                12.0 * n + 0.3 * entries,
            )
        } else {
            (
                15.0 * n + 3.0 * entries + 0.7 * products,
                2.0 * n + 0.7 * entries,
            )
        };
        factor + SOLVES_PER_FACTOR * solve
    }

    pub fn into_factors(
        self,
        pattern: &Pattern,
        isa: Isa,
        max_entries: usize,
    ) -> Result<Box<dyn Factors>, FactorError> {
        if !self.has_blocks() {
            let is_thin = self.0.products <= THIN * self.0.lower_len;
            let lu = ColumnLu::new(self.0.order, max_entries)?;
            return Ok(Box::new(if is_thin { lu.for_thin_pattern() } else { lu }));
        }
        let n = pattern.dim();
        let diagonal = (0..n).filter(|&j| pattern.position(j, j).is_some()).count();
        if diagonal < n - n / 10 {
            return Ok(self.pivoting_factors(pattern, max_entries)?);
        }
        Ok(Box::new(FrontalFirst {
            frontal: FrontalLu::new(pattern, &self.0, isa, max_entries)?,
            max_entries,
            analysis: self,
            fallback: None,
            fell_back: false,
        }))
    }

    /// A factorisation for heavy fill that may take any row as a pivot.
    fn pivoting_factors(
        &self,
        pattern: &Pattern,
        max_entries: usize,
    ) -> Result<Box<dyn Factors>, OutOfMemory> {
        let mut row_lens = memory::filled(0_u32, pattern.dim())?;
        for &row in pattern.rows() {
            row_lens[row as usize] += 1;
        }
        // faer plans for the fill of AᵀA, in which a long row is a dense block.
        let longest = f64::from(row_lens.into_iter().max().unwrap_or(0));
        if longest <= 10.0 * (pattern.dim() as f64).sqrt()
            && let Some(general) = GeneralLu::new(pattern, max_entries)?
        {
            return Ok(Box::new(general));
        }
        Ok(Box::new(ColumnLu::new(
            memory::copied(&self.0.order)?,
            max_entries,
        )?))
    }
}

/// Tries the frontal method on every matrix, and a pivoting one on those that defeat it.
struct FrontalFirst {
    frontal: FrontalLu,
    analysis: Analysis,
    max_entries: usize,
    /// Made when first needed.
    fallback: Option<Box<dyn Factors>>,
    fell_back: bool,
}

impl Factors for FrontalFirst {
    fn factor(&mut self, matrix: Scaled) -> Result<(), FactorError> {
        self.fell_back = self.frontal.factor(matrix).is_err();
        if !self.fell_back {
            return Ok(());
        }
        let fallback = match self.fallback.take() {
            Some(fallback) => fallback,
            None => self
                .analysis
                .pivoting_factors(matrix.pattern, self.max_entries - self.frontal.size)?,
        };
        self.fallback.insert(fallback).factor(matrix)
    }

    fn solve(&mut self, b: &[f64], scales: &[f64], x: &mut [f64]) {
        match &mut self.fallback {
            Some(fallback) if self.fell_back => fallback.solve(b, scales, x),
            _ => self.frontal.solve(b, scales, x),
        }
    }

    fn forget_pivots(&mut self) {
        if let Some(fallback) = &mut self.fallback {
            fallback.forget_pivots();
        }
    }
}
