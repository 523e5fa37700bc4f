//! Reading a hand-written Jacobian as a sparse matrix.

use super::sampler::Sampler;
use crate::autodiff::{self, Point, SparseJacobian, Weights};
use crate::error::Error;
use crate::jacobian::{Collected, Jacobian, Layout};
use crate::memory::{self, OutOfMemory};
use crate::pattern::Pattern;
use crate::problem::{Linearization, Refusal};

/// The non-zero entries of a matrix.
pub(super) struct Written {
    pub pattern: Pattern,
    values: Vec<f64>,
}

impl Written {
    /// What `jacfn`, or else `jac_times_vecfn`, gives for this `cj`.
    pub fn read(sampler: &mut Sampler<'_>, cj: f64) -> Result<Self, Error> {
        sampler.spend(2)?;
        let matrix = Self::call(sampler, cj);
        matrix.map_err(|refusal| sampler.halt(refusal))
    }

    pub fn get(&self, row: usize, column: usize) -> f64 {
        let position = self.pattern.position(row, column);
        position.map_or(0.0, |position| self.values[position])
    }

    fn call(sampler: &mut Sampler<'_>, cj: f64) -> Result<Self, Refusal> {
        let (Point { t, y, yp, .. }, n) = (sampler.at, sampler.dim());
        // As in a run, the residual comes first: it may leave results for the Jacobian to reuse.
        let mut res = memory::filled(0.0, n)?;
        sampler.problem.residual(t, y, yp, &mut res)?;
        let at = Linearization {
            t,
            y,
            yp,
            res: &res,
            cj,
            delta: None,
        };
        if !sampler.problem.system.provided().jacobian {
            return Self::from_products(sampler, &at);
        }
        // Only in dense storage does `as_dense_mut` work.
        let (options, len) = (sampler.options(), Layout::Dense.len(n));
        if options.linsolver.layout() == Some(Layout::Dense)
            && len <= options.limits.matrix_entries()
        {
            let mut values = memory::filled(0.0, len)?;
            let matrix = Jacobian::laid_out(n, Layout::Dense, &mut values);
            sampler.problem.jacobian(&at, matrix)?;
            let places = (0..n).flat_map(|column| (0..n).map(move |row| (row, column)));
            return Ok(Self::non_zeros(n, places, &values)?);
        }
        let empty = Pattern::from_entries(n, std::iter::empty())?;
        let mut matrix = Collected::new(empty, sampler.budget.entries)?;
        (sampler.problem).jacobian(&at, Jacobian::collecting(&mut matrix))?;
        matrix.absorb()?;
        Ok(Self::non_zeros(
            n,
            matrix.pattern.entries(),
            &matrix.values,
        )?)
    }

    /// The product is linear in its vector, so differences from zero give the matrix itself.
    fn from_products(sampler: &mut Sampler<'_>, at: &Linearization<'_>) -> Result<Self, Refusal> {
        let (n, max_entries) = (sampler.dim(), sampler.budget.entries);
        sampler.problem.jac_times_setup(at)?;
        let (zeros, ones) = (memory::filled(0.0, n)?, memory::filled(1.0, n)?);
        let origin = Point {
            y: &zeros,
            yp: &zeros,
            ..sampler.at
        };
        let mut product = |v: &[f64], _: &[f64], jv: &mut [f64]| {
            sampler.spend(1)?;
            let result = sampler.problem.jac_times(at, v, jv);
            result.map_err(|refusal| sampler.halt(refusal))?;
            Ok(true)
        };
        let matrix = autodiff::probe_union(&mut product, origin, &ones, max_entries)
            .and_then(|pattern| SparseJacobian::new(pattern, max_entries))
            .and_then(|mut matrix| {
                let weights = Weights::Iteration { cj: 0.0 };
                matrix.differences(&mut product, origin, &zeros, &ones, weights)?;
                Ok(matrix)
            })
            .map_err(|failure| sampler.failed(failure))?;
        Ok(Self::non_zeros(
            n,
            matrix.pattern().entries(),
            matrix.values(),
        )?)
    }

    /// `places` go column by column, and down each column.
    fn non_zeros(
        n: usize,
        places: impl Iterator<Item = (usize, usize)> + Clone,
        values: &[f64],
    ) -> Result<Self, OutOfMemory> {
        let kept = places.zip(values).filter(|&(_, &value)| value != 0.0);
        let pattern = Pattern::from_entries(n, kept.map(|(place, _)| place))?;
        let mut non_zeros = memory::with_capacity(pattern.len())?;
        non_zeros.extend(values.iter().filter(|&&value| value != 0.0));
        Ok(Self {
            pattern,
            values: non_zeros,
        })
    }
}
