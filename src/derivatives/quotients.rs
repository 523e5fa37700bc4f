//! Difference quotients by colour, and the checks that their pattern is complete.

use std::iter;

use super::probing::{Prober, Trial, TrialFn};
use crate::autodiff::{Failure, Point, Weights, scatter};
use crate::memory::{self, refill};
use crate::structure::{Colouring, Entries, Pattern, SparseMatrix};

/// A row that is mispredicted by less than this share is as good as differences get.
const ACCURACY: f64 = 1e-6;
/// A misprediction up to this multiple of the row's measured curvature is put down to that.
const CURVATURE_MARGIN: f64 = 16.0;
/// How many of the worst rows are examined one at a time.
const SINGLE_AUDITS: usize = 3;

/// Where to take differences from `r0`, the residual at `at`. Column `j` moves by its weights times
/// `increments[j]`, which must not be zero.
#[derive(Clone, Copy)]
pub(crate) struct Quotients<'q> {
    pub at: Point<'q>,
    pub r0: &'q [f64],
    pub increments: &'q [f64],
    pub weights: Weights<'q>,
}

impl Quotients<'_> {
    /// Evaluates with each of these columns moved by `share(j)` of its increment.
    pub(super) fn evaluate(
        self,
        residual: &mut TrialFn,
        trial: &mut Trial,
        columns: impl Iterator<Item = usize> + Clone,
        share: impl Fn(usize) -> f64,
    ) -> Result<bool, Failure> {
        let step = |j| self.weights.times(j, share(j) * self.increments[j]);
        trial.evaluate(residual, self.at, columns, step)
    }

    /// The entries that steps of about the increments reveal. It goes colour by colour, as the
    /// quotients do, because moving neighbours together can hide a kink such as `max(a - b, 0)`.
    pub(super) fn search(
        self,
        residual: &mut TrialFn,
        colouring: &Colouring,
        displace: bool,
        max_entries: usize,
    ) -> Result<Pattern, Failure> {
        let share = |j| 2.0 * scatter(j, u32::from(displace));
        let step = |j| self.weights.times(j, share(j) * self.increments[j]);
        let mut prober = Prober::new(residual, self.at, step, displace)?;
        let mut found = Entries::new(max_entries);
        for colour in 0..colouring.len() {
            let group = colouring.group(colour);
            prober.search(group.len(), &|k| group[k] as usize, [1.0; 2], &mut found)?;
        }
        Ok(found.pattern(self.r0.len())?)
    }
}

/// A row whose change the matrix did not predict.
#[derive(Clone, Copy)]
struct Suspect {
    row: usize,
    change: f64,
    error: f64,
    /// The error as a share of the row.
    share: f64,
}

/// The workspace of difference quotients.
#[derive(Default)]
pub(super) struct Differences {
    pub trial: Trial,
    products: Vec<[f64; 2]>,
    suspects: Vec<Suspect>,
    audited: Vec<bool>,
    unrelated: Vec<bool>,
}

impl Differences {
    /// Fills the values. Tells whether the pattern explained all that was seen, or gives `None` if a
    /// step left the domain.
    pub fn fill(
        &mut self,
        matrix: &mut SparseMatrix,
        colouring: &Colouring,
        residual: &mut TrialFn,
        of: Quotients,
    ) -> Result<Option<bool>, Failure> {
        self.trial.load(of.at)?;
        let mut explained = true;
        for colour in 0..colouring.len() {
            let columns = colouring.columns(colour);
            if !of.evaluate(residual, &mut self.trial, columns, |_| 1.0)? {
                return Ok(None);
            }
            let r = &mut self.trial.r;
            for j in colouring.columns(colour) {
                let inverse = of.increments[j].recip();
                for (row, value) in matrix.column_mut(j) {
                    *value = (r[row] - of.r0[row]) * inverse;
                    r[row] = of.r0[row];
                }
            }
            explained &= iter::zip(&*r, of.r0).fold(true, |same, (new, old)| same & (new == old));
        }
        if explained && colouring.is_shared() {
            return Ok(self
                .hides_an_entry(matrix, colouring, residual, of)?
                .map(|hides| !hides));
        }
        Ok(Some(explained))
    }

    /// Looks for an entry that was credited to another column of its colour, in one call if the
    /// model is nearly linear over a step and in a few otherwise. `None` if it cannot look.
    ///
    /// The matrix has to predict a step in all columns at once. Curvature and rounding also spoil a
    /// prediction, so that only picks out suspects, and an exact test decides.
    fn hides_an_entry(
        &mut self,
        matrix: &SparseMatrix,
        colouring: &Colouring,
        residual: &mut TrialFn,
        of: Quotients,
    ) -> Result<Option<bool>, Failure> {
        let n = matrix.pattern.dim();
        // If each colour's step is inside a convex domain, then so is their average.
        let mut reach = 1.0;
        if !of.evaluate(residual, &mut self.trial, 0..n, |j| scatter(j, 0))? {
            reach /= colouring.len() as f64;
            if !of.evaluate(residual, &mut self.trial, 0..n, |j| reach * scatter(j, 0))? {
                return Ok(None);
            }
        }
        let share = |j| reach * scatter(j, 0);
        matrix.multiply(|j| share(j) * of.increments[j], &mut self.products)?;
        self.suspects.clear();
        for (row, &[predicted, size]) in self.products.iter().enumerate() {
            let change = self.trial.r[row] - of.r0[row];
            let error = (change - predicted).abs();
            if error > ACCURACY * size && !colouring.ignored_rows.contains(&row) {
                let share = error / (size + change.abs());
                let suspect = Suspect {
                    row,
                    change,
                    error,
                    share,
                };
                memory::push(&mut self.suspects, suspect)?;
            }
        }

        if !self.suspects.is_empty()
            && of.evaluate(residual, &mut self.trial, 0..n, |j| 0.5 * share(j))?
        {
            self.suspects.retain(|suspect| {
                let half = self.trial.r[suspect.row] - of.r0[suspect.row];
                suspect.error > CURVATURE_MARGIN * (suspect.change - 2.0 * half).abs()
            });
        }

        let count = self.suspects.len();
        self.suspects
            .sort_unstable_by(|a, b| b.share.total_cmp(&a.share));
        let singles = (0..count.min(SINGLE_AUDITS)).map(|k| k..k + 1);
        let rest = (count > SINGLE_AUDITS).then_some(SINGLE_AUDITS..count);
        for suspects in singles.chain(rest) {
            let suspects = &self.suspects[suspects];
            refill(&mut self.audited, iter::repeat_n(false, n))?;
            suspects.iter().for_each(|s| self.audited[s.row] = true);
            let touches = |j| {
                matrix
                    .pattern
                    .column(j)
                    .iter()
                    .any(|&i| self.audited[i as usize])
            };
            refill(&mut self.unrelated, (0..n).map(|j| !touches(j)))?;
            // Columns that the pattern denies these rows must leave them exactly as they were.
            let unrelated = (0..n).filter(|&j| self.unrelated[j]);
            if !of.evaluate(residual, &mut self.trial, unrelated, share)?
                || suspects.iter().any(|s| self.trial.r[s.row] != of.r0[s.row])
            {
                return Ok(Some(true));
            }
        }
        Ok(Some(false))
    }
}
