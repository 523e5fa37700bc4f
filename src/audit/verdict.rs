//! The costly half of the audit: how far is a point from satisfying the equations, in tolerances?
//!
//! The measure is a Newton correction with a fresh matrix, so it does not trust the one that IDA uses.

use crate::autodiff::{Point, signed_scatter};
use crate::error::Error;
use crate::linear::Fresh;
use crate::memory;
use crate::problem::{Checked, Refusal};
use crate::team::{Place, Team};

/// Of a solve, in tolerances. Only the order of magnitude counts.
const ACCURACY: f64 = 1e-2;
/// A residual of this many times its scale needs no matrix. Honest runs of index 2 reach 30,000.
const GROSS: f64 = 1e7;

/// A point of a step of the signed size `step`, at which the screen has failed.
#[derive(Clone, Copy)]
pub(crate) struct Case<'c> {
    pub at: Point<'c>,
    pub step: f64,
    pub residual: &'c [f64],
    /// Of each equation, as the screen has it.
    pub scale: &'c [f64],
    /// Of each variable.
    pub tolerance: &'c [f64],
}

#[derive(Default)]
pub(crate) struct Verdict {
    correction: Vec<f64>,
    /// Which variables have an index above 1. Empty until that matters.
    high_index: Vec<bool>,
    work: [Vec<f64>; 3],
}

impl Verdict {
    /// For equations that may have changed.
    pub fn forget_indices(&mut self) {
        self.high_index.clear();
    }

    pub fn has_high_index(&self, j: usize) -> bool {
        self.high_index.get(j) == Some(&true)
    }

    /// What `weigh` last found variable `j` to be off by.
    pub fn correction(&self, j: usize) -> f64 {
        self.correction[j]
    }

    /// The variable that is furthest off and its error in tolerances, if that exceeds `limit`. It is
    /// one that `counts`, and has no high index: the residual of such a one says little of its error.
    pub fn weigh(
        &mut self,
        fresh: &mut Fresh,
        problem: &mut Checked<'_>,
        case: Case<'_>,
        counts: &dyn Fn(usize) -> bool,
        limit: f64,
    ) -> Result<Option<(Place, f64)>, Error> {
        let team = &problem.options.team;
        memory::refill(&mut self.correction, case.residual.iter().copied())?;
        if !factor(fresh, problem, case, case.step)?
            || !fresh.solve(&mut self.correction, ACCURACY, problem.options)?
        {
            return Ok(self.weigh_blindly(case, team));
        }
        let error = |j: usize| (j, self.correction[j].abs() / case.tolerance[j]);
        let worst = (0..case.at.y.len())
            .filter(|&j| counts(j) && !self.has_high_index(j))
            .map(error)
            .filter(|&(_, error)| error > limit && error.is_finite())
            .max_by(|a, b| a.1.total_cmp(&b.1));
        let worst = team.worst(worst);
        let Some((j, error)) = worst else {
            return Ok(None);
        };
        if self.high_index.is_empty() {
            self.find_indices(fresh, problem, case)?;
            return self.weigh(fresh, problem, case, counts, limit);
        }
        let stands = self.stands(fresh, problem, case, j, 0.5 * limit / error)?;
        Ok(worst.filter(|_| stands))
    }

    /// Without a matrix, only a gross residual counts. It may well have drowned the differences.
    fn weigh_blindly(&mut self, case: Case<'_>, team: &Team) -> Option<(Place, f64)> {
        let ratio = |(r, scale): (&f64, &f64)| (r.abs() / scale).min(1.0 / f64::EPSILON);
        let ratios = case.residual.iter().zip(case.scale).enumerate();
        let worst = (ratios.filter(|(_, (r, _))| **r != 0.0))
            .map(|(j, row)| (j, ratio(row)))
            .max_by(|a, b| a.1.total_cmp(&b.1));
        if let Some((j, error)) = worst {
            self.correction[j] = error * case.tolerance[j];
        }
        team.worst(worst).filter(|&(_, error)| error > GROSS)
    }

    /// Whether most of the correction to `j` is left after this `share` of it. Where an equation is
    /// almost flat, its solution may be far nearer than its slope suggests.
    fn stands(
        &mut self,
        fresh: &mut Fresh,
        problem: &mut Checked<'_>,
        Case { at, step, .. }: Case<'_>,
        j: Place,
        share: f64,
    ) -> Result<bool, Error> {
        let ([y, yp, r], correction) = (&mut self.work, &self.correction);
        memory::refill(y, (at.y.iter().zip(correction)).map(|(y, c)| y - share * c))?;
        memory::refill(
            yp,
            (at.yp.iter().zip(correction)).map(|(yp, c)| yp - share * c / step),
        )?;
        memory::refill_with_zeros(r, y.len())?;
        if Refusal::if_fatal(fresh.residual(problem, Point { y, yp, ..at }, r))?.is_none() {
            return Ok(true);
        }
        Ok(fresh.solve(r, ACCURACY, problem.options)?
            && problem
                .options
                .team
                .holds_at(j, |j| r[j] / correction[j] > 0.25))
    }

    /// A variable has a high index if its response to the residual grows as the step shrinks.
    pub fn find_indices(
        &mut self,
        fresh: &mut Fresh,
        problem: &mut Checked<'_>,
        case: Case<'_>,
    ) -> Result<(), Error> {
        let (n, [long, short, b]) = (case.at.y.len(), &mut self.work);
        let first = problem.options.team.first();
        for (response, step) in [(&mut *long, case.step), (&mut *short, case.step / 100.0)] {
            memory::refill_with_zeros(response, n)?;
            if !factor(fresh, problem, case, step)? {
                continue;
            }
            for direction in 0..3 {
                let push = |(i, scale): (usize, &f64)| scale * signed_scatter(first + i, direction);
                memory::refill(b, case.scale.iter().enumerate().map(push))?;
                if b.len() == n && fresh.solve(b, ACCURACY, problem.options)? {
                    (response.iter_mut().zip(&*b)).for_each(|(sum, x)| *sum += x.abs());
                }
            }
        }
        let grows = (long.iter().zip(&*short)).map(|(long, short)| *short > 8.0 * long);
        Ok(memory::refill(&mut self.high_index, grows)?)
    }
}

fn factor(
    fresh: &mut Fresh,
    problem: &mut Checked<'_>,
    case: Case<'_>,
    step: f64,
) -> Result<bool, Error> {
    let factored = fresh.factor(problem, case.at, case.residual, step);
    Ok(Refusal::if_fatal(factored)?.unwrap_or(false))
}
