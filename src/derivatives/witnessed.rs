//! The difference quotients of IDA's dense Jacobian, with its bits, in far fewer calls.
//!
//! Columns that share no row move together, by IDA's own increments. Every entry is measured again
//! beside other columns and must repeat exactly, and no row may move that the pattern does not expect
//! to. If anything is amiss, the columns move one at a time as in IDA, and the pattern grows.

use super::increments;
use super::probing::{Trial, probe_union};
use crate::autodiff::{Failure, Point};
use crate::error::ErrorKind;
use crate::jacobian::{Collected, Jacobian};
use crate::memory::OutOfMemory;
use crate::problem::{Checked, Linearization, OwnFailure, Refusal};
use crate::structure::{Colouring, Pattern, SparseMatrix, witnessed_groups};

#[derive(Default)]
pub(super) struct Witnessed {
    /// With the entries of the pattern that they were made for. Without groups, they would not pay.
    plan: Option<(usize, Option<Groups>)>,
    pub increments: Vec<f64>,
    trial: Trial,
    pub calls: u64,
}

struct Groups {
    columns: Vec<Vec<u32>>,
    /// The groups after this many repeat what is known.
    measuring: usize,
}

impl Witnessed {
    pub fn forget_pattern(&mut self) {
        self.plan = None;
    }

    /// The first guess at the pattern, or `None` if it is too full to be worth keeping.
    pub fn probe(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
    ) -> Result<Option<Pattern>, Refusal> {
        let n = at.y.len();
        let scales = increments::for_probing(at.y, &self.increments)?;
        let mut residual = |y: &[f64], yp: &[f64], r: &mut [f64]| {
            self.calls += 1;
            is_inside(problem.residual(at.t, y, yp, r)).map_err(|error| OwnFailure(error).into())
        };
        match probe_union(&mut residual, at, &scales, Collected::sparse_limit(n)) {
            Ok(pattern) => Ok(Some(pattern)),
            Err(Failure::TooDense { .. }) => Ok(None),
            Err(failure) => Err(problem.refusal(failure, at.t, n)),
        }
    }

    /// Fills `store`, by the `increments`.
    pub fn evaluate(
        &mut self,
        problem: &mut Checked<'_>,
        at: &Linearization<'_>,
        store: &mut Collected,
    ) -> Result<(), Refusal> {
        self.trial.load(Point {
            t: at.t,
            y: at.y,
            yp: at.yp,
            p: &[],
        })?;
        if store.dense.is_empty() && self.by_groups(problem, at, &mut store.matrix)? {
            return Ok(());
        }
        let mut jacobian = Jacobian::collecting(store);
        for (j, increment) in self.increments.iter().enumerate() {
            self.calls += 1;
            let step = |_| [*increment, at.cj * increment];
            (self.trial).moved([at.y, at.yp], j..j + 1, step, |y, yp, r| {
                problem.residual(at.t, y, yp, r)
            })?;
            jacobian.set_column(j, std::iter::zip(&self.trial.r, at.res), increment.recip());
        }
        Ok(jacobian.refused().map_or(Ok(()), Err)?)
    }

    /// Tells whether the values stood every test.
    fn by_groups(
        &mut self,
        problem: &mut Checked<'_>,
        at: &Linearization<'_>,
        matrix: &mut SparseMatrix,
    ) -> Result<bool, Refusal> {
        self.plan.take_if(|(len, _)| *len != matrix.pattern.len());
        let (_, groups) = match &mut self.plan {
            Some(plan) => plan,
            empty => empty.insert((matrix.pattern.len(), Groups::new(&matrix.pattern)?)),
        };
        let Some(groups) = groups else {
            return Ok(false);
        };
        let (increments, trial) = (&self.increments[..], &mut self.trial);
        for (index, group) in groups.columns.iter().enumerate() {
            self.calls += 1;
            let columns = group.iter().map(|&j| j as usize);
            let step = |j: usize| [increments[j], at.cj * increments[j]];
            let residual = |y: &[f64], yp: &[f64], r: &mut [f64]| problem.residual(at.t, y, yp, r);
            if !is_inside(trial.moved([at.y, at.yp], columns.clone(), step, residual))? {
                return Ok(false);
            }
            let (r, measures, mut repeats) = (&mut trial.r[..], index < groups.measuring, true);
            for j in columns {
                let inverse = increments[j].recip();
                for (row, value) in matrix.column_mut(j) {
                    let quotient =
                        inverse * (std::mem::replace(&mut r[row], at.res[row]) - at.res[row]);
                    repeats &= std::mem::replace(value, quotient) == quotient;
                }
            }
            let still = || {
                r.iter()
                    .zip(at.res)
                    .fold(true, |same, (new, old)| same & (new == old))
            };
            if !(measures || repeats) || !problem.options.isa.run(still) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Groups {
    fn new(pattern: &Pattern) -> Result<Option<Self>, OutOfMemory> {
        let first = Colouring::new(pattern, pattern.dim())?;
        let columns = witnessed_groups(pattern, &first, 2 * pattern.dim() / 3)?;
        let measuring = first.len();
        Ok(columns.map(|columns| Self { columns, measuring }))
    }
}

/// C IDA would never have come to this point, so not even a fatal error there may end the run.
fn is_inside(result: Result<(), Refusal>) -> Result<bool, crate::Error> {
    match result {
        Ok(()) => Ok(true),
        Err(Refusal::Fatal(error)) if error.kind() != ErrorKind::Callback => Err(error),
        Err(_) => Ok(false),
    }
}
