//! Auditing single points of the last step: the screen first, and a verdict if that fails.

use super::state::{State, Values};
use super::stepper::Stepper;
use crate::audit::{Case, Screen, Verdict};
use crate::autodiff::Point;
use crate::diagnose::Redundancy;
use crate::error::Error;
use crate::finding::Finding;
use crate::linear::Fresh;
use crate::memory::{self, OutOfMemory};
use crate::problem::Checked;
use crate::team::Place;

/// A row's scale can vanish by chance in one direction, but hardly in this many.
const DIRECTIONS: u32 = 6;
/// These are tried before the point is copied and IDA's own errors are read.
const QUICK_DIRECTIONS: u32 = 3;

/// A row whose residuals are within this factor of harmless ones costs no solve.
const FAMILIAR: f64 = 8.0;

/// From this many unknowns on, a fresh matrix is costly.
const LARGE: usize = 1000;

/// What an audit works with.
pub(super) struct Scene<'s, 'p> {
    pub stepper: &'s mut Stepper,
    pub problem: &'s mut Checked<'p>,
    pub fresh: &'s mut Fresh,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spot {
    /// The interpolant at this time.
    Within(f64),
    /// The same at the end of the step, or within rounding of it.
    End(f64),
    /// The state, under this time.
    Output(f64),
    /// The state from which the last step was taken, and its time.
    Before(f64),
}

/// How strict to be, in tolerances.
#[derive(Clone, Copy)]
pub(super) struct Strictness {
    pub screen: f64,
    pub verdict: f64,
}

/// A variable that does not satisfy the equations.
#[derive(Clone, Copy)]
pub(super) struct Offence {
    pub variable: Place,
    pub correction: f64,
    /// The correction in tolerances.
    pub error: f64,
}

#[derive(Default)]
pub(super) struct Inspector {
    pub screen: Screen,
    pub verdict: Verdict,
    /// From 1 up: how many harmless residuals have cost a solve of late.
    fatigue: f64,
    /// IDA's matrix is far from the true one, so the screen can miss what Newton's method leaves.
    pub has_poor_matrix: bool,
    /// It may be, for the steps of its difference quotients.
    pub doubts_differences: bool,
    /// The point that failed the screen, and the tolerance of each variable there.
    point: State,
    tolerance: Vec<f64>,
    /// Of a move that tries the matrix.
    moves: Vec<f64>,
}

impl Inspector {
    pub fn reset(&mut self) {
        self.screen.reset();
        (self.fatigue, self.has_poor_matrix) = (1.0, false);
        self.doubts_differences = false;
    }

    /// Looks for an equation that is missing or repeated at the end of a first step. It borrows what
    /// the audit of that step will fill.
    pub fn find_redundancy(&mut self, scene: &mut Scene<'_, '_>) -> Result<Option<Finding>, Error> {
        let (span, (y, yp)) = (scene.stepper.span(), scene.stepper.state());
        let (t, p, moves) = (span.end, &scene.problem.options.params, &mut self.tolerance);
        let at = (Point { t, y, yp, p }, span.size);
        self.screen.lend_scales(|screen, [change, keys]| {
            let mut search = Redundancy {
                screen,
                fresh: scene.fresh,
                moves,
                change,
                keys,
            };
            search.find(scene.problem, at)
        })
    }

    /// Takes back a part of what honest suspicions have made it overlook.
    pub fn age(&mut self) {
        self.screen.age();
        self.fatigue = (self.fatigue / 2.0).max(1.0);
    }

    /// Evaluates the residual at a spot. With `anew` the scale is measured there, at one more call;
    /// otherwise only if the residual exceeds `limit` times the old one. Tells whether it is within that,
    /// unless the spot lies outside its domain.
    #[inline]
    fn measure(
        &mut self,
        scene: &mut Scene<'_, '_>,
        spot: Spot,
        limit: f64,
        anew: bool,
    ) -> Result<Option<bool>, Error> {
        let Scene {
            stepper, problem, ..
        } = scene;
        let step = step_at(spot, stepper);
        let (t, (y, yp)) = locate(spot, stepper)?;
        let p = &problem.options.params;
        let at = Point { t, y, yp, p };
        let team = &problem.options.team;
        if !self.screen.evaluate(problem, at)? {
            return Ok(None);
        }
        if !anew && self.screen.passes(limit, team) {
            return Ok(Some(true));
        }
        self.screen.forget_scale();
        fill_tolerances(&mut self.tolerance, problem, at, step)?;
        for direction in 0..QUICK_DIRECTIONS {
            (self.screen).widen(problem, (at, step), &self.tolerance, direction)?;
            if self.screen.passes(limit, team) {
                return Ok(Some(true));
            }
        }
        Ok(Some(false))
    }

    #[inline]
    fn conclude(
        &mut self,
        scene: &mut Scene<'_, '_>,
        spot: Spot,
        limits: Strictness,
        passes: bool,
    ) -> Result<Option<Offence>, Error> {
        let team = &scene.problem.options.team;
        if !passes && !self.passes_thoroughly(scene, spot, limits)? {
            return self.judge(scene, spot, limits);
        }
        let hides = match spot {
            Spot::Output(_) if self.screen.is_familiar(FAMILIAR * self.fatigue, team) => false,
            Spot::Output(_) | Spot::Within(_) => self.hides_in_stiff_rows(scene, spot, limits)?,
            Spot::End(_) | Spot::Before(_) => self.has_poor_matrix || self.doubts_differences,
        };
        if hides {
            self.judge(scene, spot, limits)
        } else {
            Ok(None)
        }
    }

    /// Where stiff terms cancel between equations, an error in a slow mode leaves each of them within
    /// its scale. IDA's own factors show it, at the cost of one solve.
    fn hides_in_stiff_rows(
        &mut self,
        scene: &mut Scene<'_, '_>,
        spot: Spot,
        limits: Strictness,
    ) -> Result<bool, Error> {
        let Scene {
            stepper, problem, ..
        } = scene;
        let options = problem.options;
        let Some((errors, weights)) =
            stepper.solve_with_factors(problem, self.screen.residual())?
        else {
            return Ok(false);
        };
        let limit = limits.verdict * self.fatigue.sqrt();
        let is_off = |j: usize| (errors[j] * weights[j]).abs() > limit;
        let counts = |j: usize| !self.verdict.has_high_index(j) && !options.excludes(j);
        let hides = options
            .team
            .any((0..errors.len()).any(|j| is_off(j) && counts(j)));
        let is_row = matches!(spot, Spot::Output(_));
        if is_row || hides {
            self.fatigue *= 2.0;
        }
        if !hides {
            self.screen.note_harmless(!is_row)?;
        }
        Ok(hides)
    }

    /// Sees whether a new matrix of the user's making takes back a small move of the last step's end.
    /// If not, Newton's method can leave errors that no single equation shows.
    pub fn try_matrix(&mut self, scene: &mut Scene<'_, '_>) -> Result<(), Error> {
        let Scene {
            stepper, problem, ..
        } = scene;
        let is_doubtful =
            !self.has_poor_matrix && stepper.plan().is_fallible() && self.screen.has_residual();
        let Some((cj, _)) = stepper
            .factors()
            .filter(|&(_, age)| is_doubtful && age <= 2)
        else {
            return Ok(());
        };
        let (t, state) = locate(Spot::End(stepper.span().end), stepper)?;
        self.point.set(t, state)?;
        self.has_poor_matrix =
            (self.left_of_a_move(stepper, problem, cj)?).is_some_and(|share| share > 0.45);
        Ok(())
    }

    /// The largest share of a small move of `point` that IDA's factors, which belong to `cj`, fail to undo.
    fn left_of_a_move(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        cj: f64,
    ) -> Result<Option<f64>, Error> {
        let options = problem.options;
        let at = self.point.point(&options.params);
        fill_tolerances(&mut self.moves, problem, at, cj.recip())?;
        let tolerance = &self.moves;
        if !(self.screen).widen(problem, (at, cj.recip()), tolerance, DIRECTIONS)? {
            return Ok(None);
        }
        let (moved, change) = self.screen.last_move();
        Ok(stepper
            .solve_with_factors(problem, change)?
            .map(|(found, _)| {
                let left = |j: usize| (moved[j] - at.y[j] - found[j]) / tolerance[j];
                let tested = (0..found.len()).filter(|&j| !options.excludes(j));
                options.team.largest(tested.map(left))
            }))
    }

    /// Whether IDA's own factors are sound at `point`, and find it within `limit` tolerances. That
    /// spares a large system a second matrix.
    fn is_cleared_by_factors(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        limit: f64,
    ) -> Result<bool, Error> {
        let team = &problem.options.team;
        let is_worthwhile =
            team.global_len(stepper.len()) >= LARGE && !stepper.plan().is_fallible();
        let Some((cj, _)) = stepper.factors().filter(|_| is_worthwhile) else {
            return Ok(false);
        };
        let Some((errors, _)) = stepper.solve_with_factors(problem, self.screen.residual())? else {
            return Ok(false);
        };
        let is_within = |(error, tolerance): (&f64, &f64)| error.abs() <= limit * tolerance;
        Ok(team.all(errors.iter().zip(&self.tolerance).all(is_within))
            && (self.left_of_a_move(stepper, problem, cj)?).is_some_and(|share| share < 0.7))
    }

    /// The screen again, with the scales of more directions.
    #[cold]
    fn passes_thoroughly(
        &mut self,
        scene: &mut Scene<'_, '_>,
        spot: Spot,
        limits: Strictness,
    ) -> Result<bool, Error> {
        let Scene {
            stepper, problem, ..
        } = scene;
        let (step, leeway) = (step_at(spot, stepper), self.load(stepper, problem, spot)?);
        let (at, tolerance) = (self.point.point(&problem.options.params), &self.tolerance);
        for direction in QUICK_DIRECTIONS..DIRECTIONS {
            (self.screen).widen(problem, (at, step), tolerance, direction)?;
            if self
                .screen
                .passes(limits.screen * leeway, &problem.options.team)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    #[cold]
    fn judge(
        &mut self,
        scene: &mut Scene<'_, '_>,
        spot: Spot,
        limits: Strictness,
    ) -> Result<Option<Offence>, Error> {
        let Scene {
            stepper,
            problem,
            fresh,
        } = scene;
        let (step, leeway) = (step_at(spot, stepper), self.load(stepper, problem, spot)?);
        if self.is_cleared_by_factors(stepper, problem, limits.verdict * leeway)? {
            self.screen.pardon(limits.screen)?;
            return Ok(None);
        }
        let (at, tolerance) = (self.point.point(&problem.options.params), &self.tolerance);
        let (residual, scale) = (self.screen.residual(), self.screen.scale());
        let case = Case {
            at,
            step,
            residual,
            scale,
            tolerance,
        };
        let (options, limit) = (problem.options, limits.verdict * leeway);
        let is_tested = |j| !stepper.is_untested(j, options);
        // The untested variables of rewritten equations are computed anew for each output.
        let counts = |j| !options.rewritten || is_tested(j);
        let Some(mut found) = self.verdict.weigh(fresh, problem, case, &counts, limit)? else {
            self.screen.pardon(limits.screen)?;
            return Ok(None);
        };
        // A variable that the error test leaves out matters only where the user sees it.
        let is_seen = match spot {
            Spot::Within(_) => options.dense_output,
            spot => matches!(spot, Spot::Output(_)),
        };
        if !is_seen && !options.team.holds_at(found.0, is_tested) {
            match self
                .verdict
                .weigh(fresh, problem, case, &is_tested, limit)?
            {
                Some(other) => found = other,
                None => return Ok(None),
            }
        }
        let (variable, error) = found;
        Ok(Some(Offence {
            variable,
            correction: (options.team).value_at(variable, |j| self.verdict.correction(j)),
            error: error / leeway,
        }))
    }

    /// With `anew` the scale is measured at the spot.
    pub fn examine(
        &mut self,
        scene: &mut Scene<'_, '_>,
        spot: Spot,
        limits: Strictness,
        anew: bool,
    ) -> Result<Option<Offence>, Error> {
        if is_minute(step_at(spot, scene.stepper), scene.stepper.span().end) {
            return Ok(None);
        }
        let passes = self.measure(scene, spot, limits.screen, anew)?;
        passes.map_or(Ok(None), |passes| {
            self.conclude(scene, spot, limits, passes)
        })
    }

    /// Whether an equation is far less stiff at `spot`, just examined, than at the audit before, so that
    /// a matrix from then would keep Newton's method from moving.
    pub fn has_softened(&mut self, scene: &mut Scene<'_, '_>, spot: Spot) -> Result<bool, Error> {
        let Scene {
            stepper, problem, ..
        } = scene;
        let step = step_at(spot, stepper);
        let team = &problem.options.team;
        for direction in 1..DIRECTIONS {
            if !self.screen.has_residual() || !self.screen.has_fallen(step, team) {
                return Ok(false);
            }
            self.load(stepper, problem, spot)?;
            let at = self.point.point(&problem.options.params);
            (self.screen).widen(problem, (at, step), &self.tolerance, direction)?;
        }
        Ok(true)
    }

    /// The cheapest look at the interpolant: one call, unless its residual is large.
    pub fn fails_screen(
        &mut self,
        scene: &mut Scene<'_, '_>,
        t: f64,
        limits: Strictness,
    ) -> Result<bool, Error> {
        Ok(self.measure(scene, Spot::Within(t), limits.screen, false)? == Some(false))
    }

    /// Examines the state with which a step ended at `t`. IDA may have solved for it just short of a
    /// stop time, before the equations switched, so it is off only if it is at both times.
    pub fn examine_solved(
        &mut self,
        scene: &mut Scene<'_, '_>,
        (spot, t): (fn(f64) -> Spot, f64),
        limits: Strictness,
    ) -> Result<Option<Offence>, Error> {
        if self.examine(scene, spot(t), limits, true)?.is_none() {
            return Ok(None);
        }
        let step = step_at(spot(t), scene.stepper);
        let short = t - f64::EPSILON * (2.0 * t.abs() + 4.0 * step.abs()).copysign(step);
        self.examine(scene, spot(short), limits, true)
    }

    /// Copies the spot, and gives IDA's own largest error in tolerances, or 1. Its test takes a mean,
    /// so one variable of many may rightly be far off.
    fn load(
        &mut self,
        stepper: &mut Stepper,
        problem: &Checked<'_>,
        spot: Spot,
    ) -> Result<f64, Error> {
        let (step, (t, state)) = (step_at(spot, stepper), locate(spot, stepper)?);
        self.point.set(t, state)?;
        let (options, at) = (problem.options, self.point.point(&problem.options.params));
        fill_tolerances(&mut self.tolerance, problem, at, step)?;
        let ((errors, weights), mut leeway) = (stepper.errors_and_weights()?, 1.0_f64);
        let variables = (self.tolerance.iter_mut()).zip(errors.iter().zip(weights));
        for (j, (tolerance, (error, weight))) in variables.enumerate() {
            // Most variables change neither, which takes no division to see.
            let matters = *tolerance * weight < 1.0 || error.abs() > 4.0 * leeway * *tolerance;
            if matters && !options.excludes(j) {
                *tolerance = tolerance.max(weight.recip());
                leeway = leeway.max(error.abs() / *tolerance / 4.0);
            }
        }
        Ok(problem.options.team.max(leeway))
    }

    /// Finds out which variables have a high index at `state`, for steps of the signed size `step`.
    pub fn find_indices(
        &mut self,
        problem: &mut Checked<'_>,
        fresh: &mut Fresh,
        state: &State,
        step: f64,
    ) -> Result<(), Error> {
        let at = state.point(&problem.options.params);
        fill_tolerances(&mut self.tolerance, problem, at, step)?;
        self.screen.forget_scale();
        if !self.screen.evaluate(problem, at)? {
            return Ok(());
        }
        for direction in 0..3 {
            (self.screen).widen(problem, (at, step), &self.tolerance, direction)?;
        }
        let (residual, scale) = (self.screen.residual(), self.screen.scale());
        let tolerance = &self.tolerance;
        (self.verdict).find_indices(
            fresh,
            problem,
            Case {
                at,
                step,
                residual,
                scale,
                tolerance,
            },
        )
    }
}

/// The error allowed in each variable at `at`, within a step of size `step`.
fn fill_tolerances(
    tolerances: &mut Vec<f64>,
    problem: &Checked<'_>,
    at: Point<'_>,
    step: f64,
) -> Result<(), OutOfMemory> {
    let (rtol, given) = (problem.tolerances.rtol, problem.tolerances);
    let relative = (at.y.iter().zip(at.yp)).map(|(y, yp)| rtol * (y.abs() + (step * yp).abs()));
    match *given.atols() {
        [atol] => memory::refill(tolerances, relative.map(|share| share + atol)),
        _ => memory::refill(
            tolerances,
            relative.enumerate().map(|(j, share)| share + given.atol(j)),
        ),
    }
}

#[inline]
fn locate(spot: Spot, stepper: &mut Stepper) -> Result<(f64, Values<'_>), Error> {
    match spot {
        Spot::Within(t) | Spot::End(t) => Ok((t, stepper.sample(t)?)),
        Spot::Output(t) => Ok((t, stepper.state())),
        Spot::Before(t) => Ok((t, stepper.state_before())),
    }
}

#[inline]
fn step_at(spot: Spot, stepper: &Stepper) -> f64 {
    match spot {
        Spot::Before(_) => stepper.span_before().size,
        _ => stepper.span().size,
    }
}

/// Whether the rounding of `t` blurs the points of a step.
fn is_minute(step: f64, t: f64) -> bool {
    step.abs() < 1000.0 * f64::EPSILON * t.abs()
}
