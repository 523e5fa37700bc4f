//! Reading a hand-written Jacobian as a sparse matrix.

use super::sampler::Sampler;
use crate::autodiff::{Point, Weights};
use crate::derivatives::{Quotients, SparseJacobian, probe_union};
use crate::error::Error;
use crate::jacobian::{Collected, Jacobian, Layout};
use crate::memory::{self, OutOfMemory};
use crate::problem::{Linearization, Refusal};
use crate::structure::{Pattern, SparseMatrix};

/// The non-zero entries that `jacfn`, or else `jac_times_vecfn`, gives for this `cj`.
pub(super) fn read(sampler: &mut Sampler<'_>, cj: f64) -> Result<SparseMatrix, Error> {
    sampler.spend(2)?;
    call(sampler, cj).map_err(|refusal| sampler.halt(refusal))
}

fn call(sampler: &mut Sampler<'_>, cj: f64) -> Result<SparseMatrix, Refusal> {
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
        return from_products(sampler, &at);
    }
    // Only in dense storage does `as_dense_mut` work.
    let (options, len) = (sampler.options(), Layout::Dense.len(n));
    if options.linsolver.layout() == Some(Layout::Dense) && len <= options.limits.matrix_entries() {
        let mut values = memory::filled(0.0, len)?;
        let matrix = Jacobian::laid_out(n, Layout::Dense, &mut values);
        sampler.problem.jacobian(&at, matrix)?;
        let places = (0..n).flat_map(|column| (0..n).map(move |row| (row, column)));
        return Ok(non_zeros(n, places.zip(values.iter().copied()))?);
    }
    let empty = Pattern::from_entries(n, std::iter::empty())?;
    let mut matrix = Collected::new(empty, sampler.budget.entries)?;
    (sampler.problem).jacobian(&at, Jacobian::collecting(&mut matrix))?;
    matrix.absorb()?;
    Ok(non_zeros(n, matrix.matrix.entries())?)
}

/// The product is linear in its vector, so differences from zero give the matrix itself.
fn from_products(
    sampler: &mut Sampler<'_>,
    at: &Linearization<'_>,
) -> Result<SparseMatrix, Refusal> {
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
    let of = Quotients {
        at: origin,
        r0: &zeros,
        increments: &ones,
        weights: Weights::Iteration { cj: 0.0 },
    };
    let jacobian = probe_union(&mut product, origin, &ones, max_entries)
        .and_then(|pattern| SparseJacobian::new(pattern, max_entries))
        .and_then(|mut jacobian| {
            jacobian
                .differences(&mut product, of, false)
                .map(|_| jacobian)
        })
        .map_err(|failure| sampler.failed(failure))?;
    Ok(non_zeros(n, jacobian.matrix.entries())?)
}

/// `entries` go column by column, and down each column.
fn non_zeros(
    n: usize,
    entries: impl Iterator<Item = ((usize, usize), f64)> + Clone,
) -> Result<SparseMatrix, OutOfMemory> {
    let kept = entries.filter(|&(_, value)| value != 0.0);
    let pattern = Pattern::from_entries(n, kept.clone().map(|(place, _)| place))?;
    let mut values = memory::with_capacity(pattern.len())?;
    values.extend(kept.map(|(_, value)| value));
    Ok(SparseMatrix { pattern, values })
}
