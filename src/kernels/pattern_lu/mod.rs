//! LU factorisation of matrices that share a sparsity pattern, by the method that suits it.
//!
//! The results are deterministic, but not bit for bit those of SUNDIALS' own solvers.

mod inverse;
mod ordering;
mod plan;
mod scaling;
#[cfg(feature = "sparse")]
mod sparse;
mod stored;
#[cfg(test)]
mod tests;

use super::{Isa, Singular};
use crate::memory::{self, OutOfMemory};
use crate::pattern::Pattern;
use plan::Plan;
use scaling::Scaled;
use stored::Band;

/// How a matrix is stored and factored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    Dense,
    /// The bandwidths are those after reordering.
    Band {
        lower: usize,
        upper: usize,
        reordered: bool,
    },
    #[cfg_attr(not(feature = "sparse"), allow(dead_code))]
    Sparse,
}

/// Which methods may be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    /// The one that is estimated to be fastest.
    Auto,
    #[cfg(feature = "sparse")]
    Sparse,
}

/// IDA solves between 3 and 60 times with each factorisation.
const SOLVES_PER_FACTOR: f64 = 15.0;

/// Why no factorisation could be prepared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PlanError {
    OutOfMemory(OutOfMemory),
    /// Even the smallest factors would have more entries than allowed.
    TooLarge {
        entries: usize,
    },
}

/// Why a matrix could not be factored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FactorError {
    /// A pivot is zero, or a value is not finite.
    Singular,
    OutOfMemory(OutOfMemory),
}

impl From<OutOfMemory> for PlanError {
    fn from(error: OutOfMemory) -> Self {
        Self::OutOfMemory(error)
    }
}

impl From<OutOfMemory> for FactorError {
    fn from(error: OutOfMemory) -> Self {
        Self::OutOfMemory(error)
    }
}

impl From<Singular> for FactorError {
    fn from(_: Singular) -> Self {
        Self::Singular
    }
}

/// One way to factor the matrices on a pattern.
trait Factors: Send {
    fn factor(&mut self, matrix: Scaled) -> Result<(), FactorError>;

    /// Overwrites `b` with the solution. The latest `factor` must have succeeded.
    fn solve(&mut self, b: &mut [f64]);

    /// Solves for the right-hand side `b` times `scales`.
    fn solve_scaled(&mut self, b: &[f64], scales: &[f64], x: &mut [f64]) {
        for ((x, b), scale) in x.iter_mut().zip(b).zip(scales) {
            *x = b * scale;
        }
        self.solve(x);
    }

    /// Makes the next `factor` independent of the earlier ones.
    fn forget_pivots(&mut self) {}
}

/// Factors one matrix after another on the same pattern, and solves with the latest.
pub(crate) struct PatternLu {
    pattern: Pattern,
    row_scales: Vec<f64>,
    method: Method,
    factors: Box<dyn Factors>,
    factored: bool,
}

impl PatternLu {
    /// Analyses `pattern`. It refuses one whose factors would have more than `max_entries` values.
    pub fn new(
        pattern: &Pattern,
        choice: Choice,
        isa: Isa,
        max_entries: usize,
    ) -> Result<Self, PlanError> {
        let n = pattern.dim();
        let plan = match choice {
            Choice::Auto => Plan::fastest(pattern, max_entries)?,
            #[cfg(feature = "sparse")]
            Choice::Sparse => Plan::cheapest(
                [Plan::Sparse(sparse::Analysis::new(pattern)?)],
                n,
                max_entries,
            )?,
        };
        let method = plan.method();
        let factors: Box<dyn Factors> = match plan {
            Plan::Dense => inverse::dense_factors(n, isa)?,
            Plan::Band(shape) => Box::new(Band::new(n, shape, isa)?),
            #[cfg(feature = "sparse")]
            Plan::Sparse(analysis) => analysis.into_factors(pattern, isa)?,
        };
        Ok(Self {
            pattern: pattern.try_clone()?,
            row_scales: memory::filled(0.0, n)?,
            method,
            factors,
            factored: false,
        })
    }

    pub fn method(&self) -> Method {
        self.method
    }

    /// Factors the matrix with these values, one per entry of the pattern.
    pub fn factor(&mut self, values: &[f64]) -> Result<(), FactorError> {
        assert_eq!(values.len(), self.pattern.len());
        self.factored = false;
        let matrix = Scaled::new(&self.pattern, values, &mut self.row_scales)?;
        self.factors.factor(matrix)?;
        self.factored = true;
        Ok(())
    }

    /// Overwrites `b` with the solution of `A x = b`, or with NaN if the latest `factor` failed.
    pub fn solve(&mut self, b: &mut [f64]) {
        assert_eq!(b.len(), self.pattern.dim());
        if !self.factored {
            return b.fill(f64::NAN);
        }
        for (b, scale) in b.iter_mut().zip(&self.row_scales) {
            *b *= scale;
        }
        self.factors.solve(b);
    }

    /// Like `solve`, with the solution in `x`, which saves a copy.
    #[inline]
    pub fn solve_into(&mut self, b: &[f64], x: &mut [f64]) {
        assert!(b.len() == self.row_scales.len() && x.len() == b.len());
        match self.factored {
            true => self.factors.solve_scaled(b, &self.row_scales, x),
            false => x.fill(f64::NAN),
        }
    }

    /// Forgets every matrix seen, so that what follows has the bits of a new object.
    pub fn reset(&mut self) {
        self.factored = false;
        self.factors.forget_pivots();
    }
}
