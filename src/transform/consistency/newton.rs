//! Newton's method for the equations of a stage, with the smallest step that will do.

use std::sync::Arc;

use super::least_change::LeastChange;
use super::unsolved::{Stuck, Unsolved, involved, with_rivals};
use crate::error::Error;
use crate::finite::{all_finite, first_non_finite};
use crate::memory::{self, OutOfMemory, refill, refill_with_zeros};
use crate::problem::{Callee, Options, Refusal, Setback, Tolerances};
use crate::transform::elimination::{Elimination, ROUNDING};
use crate::transform::recording::Code;
use crate::transform::system::{Addresses, Follower, LevelEquations, Levels, Snag};

/// An exponential that starts 400 units too high comes down by one at a time.
const MAX_ITERATIONS: usize = 500;
const MAX_HALVINGS: usize = 40;
/// How often one solve may cross a jump of the equations that makes things look worse.
const MAX_LEAPS: usize = 8;

/// After a step this small, relative to the unknowns, only rounding is left.
const NEGLIGIBLE: f64 = 1e-10;

/// A step this short meets linear equations as well as their own rounding allows.
const SHORT: f64 = 0.01;

/// Factors are kept while they shorten each step to this share of the last.
const QUICK: f64 = 0.01;

/// Which unknowns may move.
#[derive(Clone, Copy)]
pub(super) enum Freedom<'f> {
    /// Each in proportion to its tolerance. This is for a point that is nearly consistent.
    Tolerances,
    /// Each in proportion to the tolerance of its tangent, which has this scale.
    Tangent(f64),
    /// All alike, as IDA's own steps move them.
    Alike,
    /// All alike, except the user's variables that are marked. Equations may then be left over.
    Holding(&'f [bool]),
}

#[derive(Default)]
pub(in crate::transform) struct Workspace {
    /// The oldest is the first.
    solvers: Vec<LeastChange>,
    /// The one last factored.
    latest: usize,
    pub(super) residual: Vec<f64>,
    pub(super) step: Vec<f64>,
    pub(super) slopes: Vec<f64>,
    mobilities: Vec<f64>,
    origin: Vec<f64>,
    next_step: Vec<f64>,
}

impl Workspace {
    /// Makes what follows independent of what went before.
    pub fn reset(&mut self) {
        self.solvers.iter_mut().for_each(LeastChange::forget_pivots);
    }

    /// Sets `step` to what undoes `residual`, by the latest factors.
    pub(super) fn solve(&mut self) -> Result<(), OutOfMemory> {
        self.solvers[self.latest].solve(&self.residual, &mut self.step)
    }
}

/// Moves the point of a follower.
pub(in crate::transform) struct FollowerNewton<'n> {
    pub follower: &'n mut Follower,
    pub work: &'n mut Workspace,
    pub options: &'n Options,
    pub tolerances: &'n Tolerances,
    /// Without it the current branch stays, wherever the point goes.
    pub code: Option<Code<'n>>,
}

impl FollowerNewton<'_> {
    /// The error that is allowed in a cell.
    #[inline]
    pub(super) fn allowed(&self, cell: usize) -> f64 {
        self.allowed_at(cell, self.follower.cells[cell])
    }

    #[inline]
    pub(super) fn allowed_at(&self, cell: usize, value: f64) -> f64 {
        let addresses = &self.follower.addresses;
        let (unknown, _) = addresses.unknown_in(cell).expect("it is an unknown");
        self.tolerances.allowed(addresses.owners[unknown], value)
    }

    /// Meets the equations of these levels. The latest factors are then theirs, or nearly.
    pub(super) fn solve(&mut self, levels: Levels, freedom: Freedom<'_>) -> Result<(), Stuck> {
        let mut stage = self.evaluate(&levels)?;
        let (mut scale, mut leaps) = (0.0, MAX_LEAPS);
        // The factors of level 0 must be fresh, since they give the rates.
        let may_coast = matches!(freedom, Freedom::Tolerances) && *levels.end() < 0;
        let mut coasts = false;
        for _ in 0..MAX_ITERATIONS {
            // A projection is brief, and an event that it belongs to must not be lost.
            if let Freedom::Holding(_) = freedom {
                self.options.interrupt.check()?;
            }
            let mut elimination = None;
            if coasts {
                std::mem::swap(&mut self.work.step, &mut self.work.next_step);
            } else {
                let Some(found) = self.linearise(&stage, freedom)? else {
                    break;
                };
                elimination = found;
                self.work.solve()?;
            }
            self.mark_origin(&stage)?;
            scale = largest(&self.work.origin).max(scale);
            if let Freedom::Tolerances = freedom
                && stage.has_fixed_slopes
                && self.follower.is_unbranched()
                && largest(&self.work.step) <= SHORT * scale
                && all_finite(&self.work.step)
            {
                self.move_by(&stage, 1.0);
                return Ok(());
            }
            match self.advance(&stage, scale, &mut leaps, coasts)? {
                Convergence::Moved(next, is_quick) => {
                    (stage, coasts) = (next, is_quick && may_coast)
                }
                Convergence::Arrived => return self.check_left_over(&stage, elimination),
                Convergence::None if coasts => (stage, coasts) = (self.evaluate(&levels)?, false),
                Convergence::None => break,
            }
        }
        Err(Stuck::Unsolved(self.blame(&levels, freedom)?))
    }

    /// Fills the residual, on the branch of the point.
    pub(super) fn evaluate(&mut self, levels: &Levels) -> Result<Arc<LevelEquations>, Snag> {
        if let Some(code) = self.code {
            self.follower.follow(code)?;
        }
        let stage = self.follower.stage(levels.clone())?;
        let (cells, residual) = (&mut self.follower.cells, &mut self.work.residual);
        refill_with_zeros(residual, stage.rows.len())?;
        let Some(row) = stage.values.run(cells, residual)? else {
            return Ok(stage);
        };
        let (t, value, row) = (cells[Addresses::TIME], residual[row], stage.rows[row]);
        let order = self.follower.shape.offsets.differentiations[row] as isize + levels.end();
        let callee = if order > 0 {
            Callee::SENSITIVITY
        } else {
            Callee::RESIDUAL
        };
        Err(Refusal::Retry(Setback::non_finite(callee, t, row, None, value)).into())
    }

    /// Factors the slopes, or gives `None` if they are singular. Where variables may be held, an
    /// elimination comes first, and the rows that it finds dependent are ignored.
    pub(super) fn linearise(
        &mut self,
        stage: &Arc<LevelEquations>,
        freedom: Freedom<'_>,
    ) -> Result<Option<Option<Elimination>>, Error> {
        self.find_slopes(stage)?;
        let mut mobilities = std::mem::take(&mut self.work.mobilities);
        let first = self.follower.addresses.y().start;
        let is_square = stage.rows.len() == stage.unknowns.len();
        let mobility = |&cell: &usize| match freedom {
            Freedom::Tolerances | Freedom::Tangent(_) if is_square => 1.0,
            Freedom::Tangent(scale) => {
                let addresses = &self.follower.addresses;
                self.allowed_at(
                    cell,
                    scale * self.follower.cells[addresses.tangent() + cell],
                )
            }
            Freedom::Tolerances => self.allowed(cell),
            Freedom::Alike => 1.0,
            Freedom::Holding(held) => f64::from(held.get(cell - first) != Some(&true)),
        };
        refill(&mut mobilities, stage.unknowns.iter().map(mobility))?;
        if matches!(freedom, Freedom::Tolerances | Freedom::Tangent(_)) && !is_square {
            // Too wide a range would make independent rows look alike.
            let most = largest(&mobilities).max(f64::MIN_POSITIVE);
            mobilities
                .iter_mut()
                .for_each(|own| *own = (*own / most).max(1e-3));
        }
        self.work.mobilities = mobilities;
        if first_non_finite(&self.work.slopes).is_some() {
            return Ok(None);
        }
        let elimination = match freedom {
            Freedom::Tolerances | Freedom::Tangent(_) | Freedom::Alike => None,
            Freedom::Holding(_) => Some(self.eliminate(stage, ROUNDING)?),
        };
        let ignored = elimination
            .as_ref()
            .map_or(&[][..], |found| &found.dependent);
        let augmented = !ignored.is_empty() || !is_square;

        let solvers = &mut self.work.solvers;
        let known = (solvers.iter_mut()).position(|solver| solver.serves(stage, augmented));
        if known.is_none() {
            // Each level needs one or two, and those of old branches go.
            let most = 2 * (self.follower.shape.lowest_level().unsigned_abs() + 2);
            solvers.drain(..solvers.len().saturating_sub(most));
            memory::push(solvers, LeastChange::new(stage, augmented, self.options)?)?;
        }
        self.work.latest = known.unwrap_or(solvers.len() - 1);
        let solver = &mut solvers[self.work.latest];
        let regular = solver.factor(
            &self.work.slopes,
            &self.work.mobilities,
            ignored,
            self.options,
        )?;
        Ok(regular.then_some(elimination))
    }

    pub(super) fn find_slopes(&mut self, stage: &LevelEquations) -> Result<(), OutOfMemory> {
        let Follower {
            cells, addresses, ..
        } = self.follower;
        refill_with_zeros(&mut self.work.slopes, stage.entries.len())?;
        let state = addresses.y().start..addresses.yp().end;
        stage.slopes.run_slopes(cells, state, &mut self.work.slopes)
    }

    /// Eliminates in the latest slopes of the unknowns that may move.
    pub(super) fn eliminate(
        &self,
        stage: &LevelEquations,
        tolerance: f64,
    ) -> Result<Elimination, OutOfMemory> {
        let entries = (stage.entries.iter().zip(&self.work.slopes))
            .filter(|([_, column], slope)| self.work.mobilities[*column] > 0.0 && slope.is_finite())
            .map(|(&[row, column], &slope)| (row, column, slope));
        Elimination::new((stage.rows.len(), stage.unknowns.len()), entries, tolerance)
    }

    /// Takes as much of the step as makes the next one, by the same factors, shorter. If that
    /// would stop short of a switch, it goes just across, as long as there are `leaps` left. A step
    /// by factors that are `old` is taken whole or not at all.
    fn advance(
        &mut self,
        stage: &LevelEquations,
        scale: f64,
        leaps: &mut usize,
        old: bool,
    ) -> Result<Convergence, Stuck> {
        if !old && self.is_negligible(stage, &self.work.step, scale) {
            self.move_by(stage, 1.0);
            return Ok(Convergence::Arrived);
        }
        let (mut share, mut across) = (1.0, None);
        let sides = self.follower.sides()?;
        let length = norm(&self.work.step);
        let tries = if old { 1 } else { MAX_HALVINGS };
        for _ in 0..if length.is_finite() { tries } else { 0 } {
            self.move_by(stage, share);
            let switches = self.follower.switches;
            match self.evaluate(&stage.levels) {
                Ok(next) => {
                    let work = &mut *self.work;
                    work.solvers[work.latest].solve(&work.residual, &mut work.next_step)?;
                    let same_branch = switches == self.follower.switches;
                    // Old factors leave as much of the next step as they left of this one.
                    let next_size = largest(&self.work.next_step);
                    let left = next_size * next_size / largest(&self.work.step);
                    if same_branch
                        && left <= 0.5 * f64::EPSILON * scale
                        && self.is_negligible(stage, &self.work.next_step, scale)
                    {
                        for (&cell, step) in stage.unknowns.iter().zip(&self.work.next_step) {
                            self.follower.cells[cell] += step;
                        }
                        return Ok(Convergence::Arrived);
                    }
                    let has_crossed = self.follower.sides()? != sides;
                    let next_length = norm(&self.work.next_step);
                    if next_length <= (1.0 - 0.25 * share) * length {
                        if has_crossed || across != Some(2.0 * share) {
                            let is_quick = next_length <= QUICK * length;
                            return Ok(Convergence::Moved(
                                next,
                                is_quick && same_branch && !has_crossed,
                            ));
                        }
                        break;
                    }
                    if old {
                        break;
                    }
                    across = Some(share).filter(|_| has_crossed && *leaps > 0);
                    if share == 1.0 && (self.is_noise(stage) || self.is_rounding(&next)?) {
                        return Ok(Convergence::Arrived);
                    }
                }
                Err(Snag::Refused(Refusal::Retry(_))) => {}
                Err(snag) => return Err(snag.into()),
            }
            share *= 0.5;
        }
        if let Some(share) = across {
            *leaps -= 1;
            self.move_by(stage, share);
            return Ok(Convergence::Moved(self.evaluate(&stage.levels)?, false));
        }
        self.return_to_origin(stage);
        Ok(Convergence::None)
    }

    pub(super) fn mark_origin(&mut self, stage: &LevelEquations) -> Result<(), OutOfMemory> {
        let values = stage.unknowns.iter().map(|&cell| self.follower.cells[cell]);
        refill(&mut self.work.origin, values)
    }

    pub(super) fn return_to_origin(&mut self, stage: &LevelEquations) {
        for (&cell, &origin) in stage.unknowns.iter().zip(&self.work.origin) {
            self.follower.cells[cell] = origin;
        }
    }

    pub(super) fn move_by(&mut self, stage: &LevelEquations, share: f64) {
        let moves = self.work.origin.iter().zip(&self.work.step);
        for (&cell, (origin, step)) in stage.unknowns.iter().zip(moves) {
            self.follower.cells[cell] = origin + share * step;
        }
    }

    fn is_negligible(&self, stage: &LevelEquations, step: &[f64], scale: f64) -> bool {
        let limit = |cell| (NEGLIGIBLE * scale).min(1e-2 * self.allowed(cell));
        (stage.unknowns.iter().zip(step)).all(|(&cell, step)| step.abs() <= limit(cell))
    }

    /// Whether a step that does not help is so small that rounding explains it.
    fn is_noise(&self, stage: &LevelEquations) -> bool {
        let Follower {
            shape,
            addresses,
            cells,
            ..
        } = &*self.follower;
        // Only what the stage's equations can hold counts. Multipliers may be huge.
        let mut size = largest(&self.work.origin);
        for (chain, &highest) in addresses.chains.iter().zip(&shape.offsets.highest) {
            let below = highest.saturating_add_signed(*stage.levels.start());
            for &unknown in chain.iter().take(below) {
                size = size.max(cells[addresses.y().start + unknown].abs());
            }
        }
        let floor = NEGLIGIBLE * size;
        let limit = |cell| floor.max(1e-2 * self.allowed(cell));
        (stage.unknowns.iter().zip(&self.work.step)).all(|(&cell, step)| step.abs() <= limit(cell))
    }

    /// Each residual, in units of what moving every unknown by `distance` could do to it.
    pub(super) fn misses(
        &self,
        stage: &LevelEquations,
        distance: impl Fn(usize) -> f64,
    ) -> Result<Vec<f64>, OutOfMemory> {
        let mut misses = memory::filled(f64::MIN_POSITIVE, stage.rows.len())?;
        for (&[row, column], slope) in stage.entries.iter().zip(&self.work.slopes) {
            misses[row] += slope.abs() * distance(stage.unknowns[column]);
        }
        for (miss, residual) in misses.iter_mut().zip(&self.work.residual) {
            *miss = residual.abs() / *miss;
        }
        Ok(misses)
    }

    /// Rows that were ignored must hold all the same, within the tolerances.
    fn check_left_over(
        &mut self,
        stage: &LevelEquations,
        found: Option<Elimination>,
    ) -> Result<(), Stuck> {
        let Some(mut found) = found.filter(|found| !found.dependent.is_empty()) else {
            return Ok(());
        };
        self.evaluate(&stage.levels)?;
        let rounding = |cell: usize| 1e-14 * self.follower.cells[cell].abs();
        let misses = self.misses(stage, |cell| self.allowed(cell) + rounding(cell))?;
        found
            .dependent
            .retain(|&row| misses[row] > 1.0 || misses[row].is_nan());
        if found.dependent.is_empty() {
            return Ok(());
        }
        let rows = involved(&found, &found.dependent)?;
        let is_held = |column: usize| self.work.mobilities[column] == 0.0;
        Err(Stuck::Unsolved(Unsolved::new(stage, &rows, is_held)?))
    }

    /// Where Newton's method stalls, rows are nearly dependent. Else those furthest off are named.
    #[cold]
    fn blame(&mut self, levels: &Levels, freedom: Freedom<'_>) -> Result<Unsolved, Stuck> {
        let stage = self.evaluate(levels)?;
        self.linearise(&stage, freedom)?;
        let found = self.eliminate(&stage, 1e-4)?;
        let mut rows = involved(&found, &found.dependent)?;
        if rows.is_empty() {
            let misses = self.misses(&stage, |_| 1.0)?;
            let worst = largest(&misses);
            rows = memory::indices(misses.len(), |row| {
                misses[row] >= 0.01 * worst || misses[row].is_nan()
            })?;
        }
        let rows = with_rivals(&stage, &rows)?;
        Ok(Unsolved::new(&stage, &rows, |column| {
            self.work.mobilities[column] == 0.0
        })?)
    }
}

enum Convergence {
    Arrived,
    /// With the stage of the branch that was reached, and whether the same factors will do again.
    Moved(Arc<LevelEquations>, bool),
    None,
}

/// The largest magnitude, leaving out NaN.
pub(super) fn largest(values: &[f64]) -> f64 {
    let larger = |most: f64, value: f64| {
        if value.abs() > most {
            value.abs()
        } else {
            most
        }
    };
    fold_in_lanes(values, larger).into_iter().fold(0.0, larger)
}

fn norm(values: &[f64]) -> f64 {
    let sums = fold_in_lanes(values, |sum, value| sum + value * value);
    sums.iter().sum::<f64>().sqrt()
}

/// Four folds from zero that do not wait for each other.
#[inline(always)]
fn fold_in_lanes(values: &[f64], fold: impl Fn(f64, f64) -> f64) -> [f64; 4] {
    let (chunks, rest) = values.as_chunks::<4>();
    let mut lanes = [0.0; 4];
    for chunk in chunks {
        lanes = std::array::from_fn(|lane| fold(lanes[lane], chunk[lane]));
    }
    lanes[0] = rest.iter().copied().fold(lanes[0], fold);
    lanes
}
