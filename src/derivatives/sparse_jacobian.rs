//! A Jacobian on a pattern that is checked at every evaluation, and grows when it falls short.

use super::careful::refine_quotients;
use super::full_rows::FullRows;
use super::probing::TrialFn;
use super::quotients::{Differences, Quotients};
use super::renewal::{Renewal, shares};
use crate::autodiff::{Differentiable, Failure, Point, Seed, Tangents, Weights, trace};
use crate::memory;
use crate::structure::{Colouring, Pattern, SparseMatrix, TooDense, long_rows};

/// A sparse Jacobian, by automatic derivatives or by differences, at one evaluation per colour.
pub(crate) struct SparseJacobian {
    pub matrix: SparseMatrix,
    pub colouring: Colouring,
    /// Whether entries have been added since `new`.
    pub has_grown: bool,
    full_rows: FullRows,
    renewal: Renewal,
    max_entries: usize,
    tangents: Tangents,
    /// Whether those still hold the wide numbers of an evaluation in full.
    is_wide: bool,
    differences: Differences,
}

impl SparseJacobian {
    /// A zero matrix on this pattern and the diagonal.
    pub fn new(pattern: Pattern, max_entries: usize) -> Result<Self, Failure> {
        let diagonal = (0..pattern.dim()).map(|j| (j, j));
        let pattern = extended(&pattern, diagonal, max_entries)?.unwrap_or(pattern);
        Self::on(pattern, true, max_entries)
    }

    fn on(pattern: Pattern, sets_rows_apart: bool, max_entries: usize) -> Result<Self, Failure> {
        let n = pattern.dim();
        let long = if sets_rows_apart {
            long_rows(&pattern)?
        } else {
            Vec::new()
        };
        let in_full = long
            .iter()
            .flat_map(|&row| (0..n).map(move |column| (row, column)));
        let pattern = extended(&pattern, in_full, max_entries)?.unwrap_or(pattern);
        Ok(Self {
            full_rows: FullRows::new(&long, n)?,
            colouring: Colouring::ignoring(&pattern, n, long)?,
            matrix: SparseMatrix::zeros(pattern)?,
            has_grown: false,
            is_wide: false,
            renewal: Renewal::default(),
            max_entries,
            tangents: Tangents::default(),
            differences: Differences::default(),
        })
    }

    /// A zero matrix on all that the model's equations use at this point.
    pub fn traced(
        model: &dyn Differentiable,
        at: Point,
        max_entries: usize,
    ) -> Result<Self, Failure> {
        let found = trace(model, at, max_entries)?;
        Self::new(found.y.union(&found.yp)?, max_entries)
    }

    /// Evaluates by automatic derivatives.
    pub fn exact(
        &mut self,
        model: &dyn Differentiable,
        at: Point,
        weights: Weights,
    ) -> Result<&SparseMatrix, Failure> {
        self.is_wide = true;
        let fill =
            |me: &mut Self| (me.tangents).fill((&mut me.matrix, &me.colouring), model, at, weights);
        if !fill(self)? {
            // A trace here has every entry that matters here. If it adds none, rounding misled us.
            let found = trace(model, at, self.max_entries)?;
            if self.grow(found.y.entries().chain(found.yp.entries()))? {
                fill(self)?;
            }
        }
        match self.full_rows.exact(model, at, weights) {
            // A model that computes on other threads cannot be recorded.
            Err(Failure::User(_)) => {
                let pattern = Pattern::from_entries(at.y.len(), self.matrix.pattern.entries())?;
                *self = Self::on(pattern, false, self.max_entries)?;
                self.has_grown = true;
                fill(self)?;
            }
            swept => swept?,
        }
        self.full_rows.store(&mut self.matrix);
        self.renewal.pause.get_or_insert(0);
        Ok(&self.matrix)
    }

    /// Evaluates by differences. Gives `false`, and no values, if a step left the domain.
    pub fn differences(
        &mut self,
        residual: &mut TrialFn,
        of: Quotients,
        careful: bool,
    ) -> Result<bool, Failure> {
        if !self.by_colours(residual, of)? || !self.full_rows.differences(residual, of)? {
            return Ok(false);
        }
        if careful {
            refine_quotients(&mut self.matrix, &self.colouring, residual, of)?;
        }
        self.full_rows.store(&mut self.matrix);
        self.renewal.pause.get_or_insert(0);
        Ok(true)
    }

    /// Tries a [`Renewal`] by differences. Gives `false`, and no values, if more has changed.
    pub fn renew_by_differences(
        &mut self,
        residual: &mut TrialFn,
        of: Quotients,
    ) -> Result<bool, Failure> {
        let trial = &mut self.differences.trial;
        (self.renewal).attempt(
            &mut self.matrix,
            |j| of.increments[j],
            1e-7,
            |k, rows| {
                let step = |j| of.weights.times(j, shares(j)[k] * of.increments[j]);
                let is_inside = trial.displace(residual, of.at, step)?;
                for ((row, new), old) in rows.iter_mut().zip(&trial.r).zip(of.r0) {
                    row[k] = new - old;
                }
                Ok(is_inside)
            },
        )
    }

    /// The same by automatic derivatives, for the matrix of Newton's iteration.
    pub fn renew_exactly(
        &mut self,
        model: &dyn Differentiable,
        at: Point,
        cj: f64,
    ) -> Result<bool, Failure> {
        let (scale, mut step) = (|j: usize| 1.0 + at.y[j].abs(), Vec::new());
        let holds = (self.renewal).attempt(&mut self.matrix, scale, 1e-13, |k, rows| {
            memory::refill(&mut step, (0..rows.len()).map(|j| shares(j)[k] * scale(j)))?;
            let seed = Seed {
                y: &step,
                yp: &step,
                yp_scale: cj,
                ..Seed::default()
            };
            let keep =
                |_, found: &[f64]| rows.iter_mut().zip(found).for_each(|(row, &x)| row[k] = x);
            self.tangents
                .apply(model, at, 1, |_| seed, keep)
                .map(|()| true)
        })?;
        if holds && std::mem::take(&mut self.is_wide) {
            self.tangents = Tangents::default();
        }
        Ok(holds)
    }

    /// Makes the next evaluation independent of the earlier ones.
    pub fn forget(&mut self) {
        self.full_rows.forget();
        self.renewal.pause = None;
    }

    fn by_colours(&mut self, residual: &mut TrialFn, of: Quotients) -> Result<bool, Failure> {
        loop {
            match (self.differences).fill(&mut self.matrix, &self.colouring, residual, of)? {
                None => return Ok(false),
                Some(true) => return Ok(true),
                Some(false) => {}
            }
            // Some dependencies show only at the point itself, and some only beside it.
            let mut grows = |displace| {
                let found = of.search(residual, &self.colouring, displace, self.max_entries)?;
                self.grow(found.entries())
            };
            if !grows(false)? && !grows(true)? {
                return Ok(true);
            }
        }
    }

    /// Adds entries, and tells whether any was new.
    fn grow(
        &mut self,
        entries: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Result<bool, Failure> {
        let Some(pattern) = extended(&self.matrix.pattern, entries, self.max_entries)? else {
            return Ok(false);
        };
        *self = Self::on(pattern, true, self.max_entries)?;
        self.has_grown = true;
        Ok(true)
    }
}

/// `pattern` with these entries added, or `None` if it has them all.
fn extended(
    pattern: &Pattern,
    entries: impl Iterator<Item = (usize, usize)> + Clone,
    max_entries: usize,
) -> Result<Option<Pattern>, Failure> {
    TooDense::check(pattern.len(), max_entries)?;
    let missing = entries.filter(|&(i, j)| pattern.position(i, j).is_none());
    if missing.clone().next().is_none() {
        return Ok(None);
    }
    let missing = Pattern::from_entries(pattern.dim(), missing)?;
    TooDense::check(pattern.len() + missing.len(), max_entries)?;
    Ok(Some(pattern.union(&missing)?))
}
