//! Finding an equation that is missing or repeated, before any failure.
//!
//! A direct solver fails on such a system. A Krylov method returns one of its many solutions.

use super::sampler::{Budget, Sampler};
use super::{MAX_CALLS, MAX_PATTERN_ENTRIES, partials, singular};
use crate::audit::Screen;
use crate::autodiff::{Point, Weights, scatter};
use crate::derivatives::increments;
use crate::error::Error;
use crate::finding::Finding;
use crate::linear::Fresh;
use crate::memory;
use crate::problem::{Checked, Refusal};
use crate::structure::SparseMatrix;

/// Of a move, as a share of its variable. It is large, so that the change of a residual has many digits.
const MOVE: f64 = 1e-3;
/// Ratios of changes that differ by a smaller share are one.
const ALIKE: f64 = 1e-9;
/// A matrix that answers a small residual with this many moves may be singular.
const WEAK: f64 = 1e4;
/// In a long step, stiff terms hide the rates that tell two equations apart. So a step that is shorter
/// by this factor is looked at too.
const SHORTER: f64 = 1e9;
/// The most pairs of equations that are compared entry by entry.
const MAX_PAIRS: usize = 16;

/// What the search works with.
pub(crate) struct Redundancy<'r> {
    pub screen: &'r mut Screen,
    pub fresh: &'r mut Fresh,
    pub moves: &'r mut Vec<f64>,
    /// Of the residual, under the first of two moves.
    pub change: &'r mut Vec<f64>,
    /// For each equation, the ratio of its changes, with its index in place of the last bits.
    pub keys: &'r mut Vec<f64>,
}

impl Redundancy<'_> {
    /// Looks at the end of a step of the signed size `step`. In a large system, it finds only an equation
    /// that is void, or a multiple of another.
    pub fn find(
        &mut self,
        problem: &mut Checked<'_>,
        (at, step): (Point<'_>, f64),
    ) -> Result<Option<Finding>, Error> {
        let largest = increments::largest(at.y);
        let least = MOVE * if largest > 0.0 { largest } else { 1.0 };
        memory::refill(self.moves, at.y.iter().map(|y| MOVE * least.max(y.abs())))?;
        if !self.screen.evaluate(problem, at)?
            || !self.screen.try_move(problem, (at, step), self.moves, 0)?
        {
            return Ok(None);
        }
        memory::refill(self.change, self.screen.last_move().1.iter().copied())?;
        let found = if at.y.len() <= singular::MAX_DIM {
            self.among_few(problem, at, step)
        } else if self.screen.try_move(problem, (at, step), self.moves, 1)? {
            self.among_many(problem, at, step)
        } else {
            Ok(None)
        };
        match Refusal::if_fatal(found) {
            Err(error) if problem.options.team.can_do_without(&error) => Ok(None),
            found => found.map(Option::flatten),
        }
    }

    fn among_few(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        step: f64,
    ) -> Result<Option<Finding>, Refusal> {
        let (b, options) = (&mut *self.change, problem.options);
        (b.iter_mut().enumerate()).for_each(|(i, b)| *b *= scatter(i, 2));
        let is_modest = |(x, moved): (&f64, &f64)| x.abs() < WEAK * moved;
        if self
            .fresh
            .factor(problem, at, self.screen.residual(), step)?
            && self.fresh.solve(b, 1e-2, options)?
            && b.iter().zip(&*self.moves).all(is_modest)
        {
            return Ok(None);
        }
        let budget = Budget {
            calls: MAX_CALLS,
            entries: options.limits.matrix_entries().min(MAX_PATTERN_ENTRIES),
            forgives_errors: true,
        };
        let sampler = &mut Sampler::new(problem.reborrow(), at, budget)?;
        let seen = partials::dependencies(sampler)?;
        Ok(singular::numerical(sampler, seen, step.recip())?)
    }

    fn among_many(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        step: f64,
    ) -> Result<Option<Finding>, Refusal> {
        let (n, first, second) = (at.y.len(), &self.change, self.screen.last_move().1);
        let (ratio, mask) = (
            |i: usize| first[i] / second[i],
            n.next_power_of_two() as u64 - 1,
        );
        memory::refill(
            self.keys,
            (0..n).map(|i| f64::from_bits(ratio(i).to_bits() & !mask | i as u64)),
        )?;
        self.keys.sort_unstable_by_key(|key| key.to_bits());
        // An equation that nothing moves is paired with itself.
        let void = (0..n).filter(|&i| first[i] == 0.0 && second[i] == 0.0);
        let neighbours =
            (self.keys.windows(2)).map(|keys| [0, 1].map(|k| (keys[k].to_bits() & mask) as usize));
        let gap = |&[a, b]: &[usize; 2]| (ratio(a) / ratio(b) - 1.0).abs();
        // Of very many ratios, some are close by chance.
        let closest = ALIKE.min(0.01 / (n as f64).powi(2)).max(4.0 * f64::EPSILON);
        let twins = neighbours.filter(|pair| gap(pair) <= closest);
        let mut suspects: Vec<_> = void.map(|i| [i, i]).chain(twins).take(MAX_PAIRS).collect();
        if suspects.is_empty() {
            return Ok(None);
        }
        let (names, mut found) = (&problem.options.names, Vec::new());
        for cj in [SHORTER / step, step.recip()] {
            let (residual, weights) = (self.screen.residual(), Weights::Iteration { cj });
            let matrix = self.fresh.evaluate(problem, at, residual, weights)?;
            found.clear();
            for &[a, b] in &suspects {
                let (a, b) = (a.min(b), a.max(b));
                let is_used = |j| matrix.get(a, j) != 0.0 || matrix.get(b, j) != 0.0;
                let used = memory::indices(n, is_used)?;
                let is_flawed = match a == b {
                    true => used.is_empty(),
                    false => are_proportional(matrix, [a, b], &used),
                };
                if is_flawed {
                    found.push(([a, b], used));
                }
            }
            suspects = found.iter().map(|(pair, _)| *pair).collect();
        }
        Ok(found.into_iter().next().map(|([a, b], used)| match a == b {
            true => singular::finding(vec![a], used, true, names),
            false => singular::finding(vec![a, b], used, false, names),
        }))
    }
}

fn are_proportional(matrix: &SparseMatrix, [a, b]: [usize; 2], columns: &[usize]) -> bool {
    let ratio = |&j: &usize| matrix.get(a, j) / matrix.get(b, j);
    let first = columns.first().map_or(f64::NAN, ratio);
    first.is_normal()
        && columns
            .iter()
            .all(|j| (ratio(j) / first - 1.0).abs() < 1e-6)
}
