//! The order in which the methods are tried.

use super::hidden::StartTiming;
use super::line::KEPT;
use super::newton::Newton;
use super::plain::Plain;
use super::roles::{Roles, moves};
use super::screen::{LOOSE, Rates, StartScreen};
use super::site::Site;
use super::slopes::{Search, slopes};
use super::{coupled, hidden, pseudo_time};
use crate::error::Error;
use crate::memory;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StartMethod {
    Newton,
    /// Newton's method, keeping ∂F/∂y'·y.
    Coupled,
    /// Newton's method, keeping the signs of the guess.
    Signs,
    /// With the time derivatives of the constraints.
    Differentiated,
    /// By the problem's own dynamics.
    PseudoTime,
    /// The guess's branch led to no solution.
    Search,
}

impl StartMethod {
    /// For `Recovery::note`.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::Newton => "a damped Newton method found consistent values from the guess",
            Self::Coupled => {
                "a damped Newton method found consistent values that keep the combinations of \
                 variables whose derivatives the equations use"
            }
            Self::Signs => "consistent values were found that have the signs of the guess",
            Self::Differentiated => {
                "values were found that also meet the time derivatives of the constraints"
            }
            Self::PseudoTime => "the guess was left to settle in pseudo-time",
            Self::Search => "a wider search found consistent values, away from the guess's branch",
        }
    }
}

pub(super) struct Found {
    pub state: Vec<f64>,
    pub method: StartMethod,
}

pub(super) struct Methods<'m, 's> {
    pub site: &'m mut Site<'s>,
    pub guess: &'m [f64],
    /// IDA's solution, if it has one. One from off the guess's branch is then no better.
    pub rival: Option<&'m [f64]>,
}

/// Other guesses, as the value for a zero and the factor for the rest. Zeros lie on poles, and
/// exponentials overflow, or swamp the other terms, or are flat.
const VARIATIONS: [(f64, f64); 5] = [(1e-6, 1.0), (1.0, 1.0), (1e-6, 0.1), TAME, (1.0, 10.0)];
pub(super) const TAME: (f64, f64) = (1e-6, 1e-3);
/// The most unknowns for which the dynamics are followed merely to compare.
const MAX_COMPARED: usize = 2000;

impl Methods<'_, '_> {
    /// All of y, given y'.
    pub fn values(&mut self) -> Result<Option<Found>, Error> {
        let unknowns = moves(self.site.n, |_| [1.0, 0.0])?;
        let Some(start) = self.inside(&unknowns)? else {
            return Ok(None);
        };
        let (newton, rates) = (Newton::new(true), Rates::Given);
        let budget = self.site.budget;
        let direct = self.direct(newton, &unknowns, &start, (rates, StartMethod::Newton))?;
        let (n, team, iterations) = (self.site.n, self.site.team, budget - self.site.budget);
        let is_plain = |found: &Found| {
            let is_close =
                (0..n).all(|j| (found.state[j] - start[j]).abs() <= 0.05 * start[j].abs());
            iterations <= if team.all(is_close) { 6 } else { 2 }
        };
        if direct
            .as_ref()
            .is_some_and(|found| is_plain(found) || team.global_len(n) > MAX_COMPARED)
        {
            return Ok(direct);
        }
        // From far away, Newton's path can pass by the steady state that the problem would go to.
        let state = self.settle(&unknowns, &start)?;
        match (direct, self.accept(state, rates, StartMethod::PseudoTime)?) {
            (Some(direct), Some(settled)) if self.is_nearer(&settled.state, &direct.state) => {
                Ok(Some(settled))
            }
            (Some(found), _) | (None, Some(found)) => Ok(Some(found)),
            (None, None) => self.search(newton, &unknowns, &start, rates),
        }
    }

    /// Whether one solution is clearly closer to the guess than another, in the user's own units.
    fn is_nearer(&self, one: &[f64], other: &[f64]) -> bool {
        let n = self.site.n;
        let distance = |state: &[f64]| {
            self.site
                .team
                .largest((0..n).map(|j| state[j] - self.guess[j]))
        };
        let turned = |state: &[f64]| {
            self.site
                .team
                .sum((0..n).filter(|&j| self.has_turned(j, state[j])).count() as f64)
        };
        distance(one) < 0.99 * distance(other) && turned(one) <= turned(other)
    }

    fn has_turned(&self, j: usize, value: f64) -> bool {
        self.site.are_opposite(j, self.guess[j], value)
    }

    /// x' and z, given x. `start` is the guess, moved `inside`.
    pub fn rates(
        &mut self,
        roles: &Roles,
        start: &[f64],
        time: StartTiming,
    ) -> Result<Option<Found>, Error> {
        let (newton, rates) = (Newton::new(roles.linear_in_rates), Rates::Accurate);
        if roles.has_hidden_constraints {
            let state = hidden::solve(self.site, roles, start, time)?;
            if let Some(found) = self.accept(state, rates, StartMethod::Differentiated)? {
                return Ok(Some(found));
            }
        }
        if self
            .site
            .team
            .any((0..self.site.n).any(|j| roles.is_coupled(j)))
        {
            let mut found = self.coupled(roles, start, time)?;
            for variation in VARIATIONS {
                if found.is_none()
                    && let Some(start) = self.varied(&roles.free()?, variation)?
                {
                    found = self.coupled(roles, &start, time)?;
                }
            }
            return Ok(found);
        }
        let unknowns = roles.moves(0.0)?;
        match self.direct(newton, &unknowns, start, (rates, StartMethod::Newton))? {
            None => self.search(newton, &unknowns, start, rates),
            found => Ok(found),
        }
    }

    fn coupled(
        &mut self,
        roles: &Roles,
        start: &[f64],
        time: StartTiming,
    ) -> Result<Option<Found>, Error> {
        let state = coupled::solve(self.site, roles, [self.guess, start])?;
        // No equation holds the rates within the null space, yet a first step needs them.
        if let Some(consistent) = &state
            && self.site.team.any(
                (0..self.site.n).any(|j| roles.is_coupled(j) && consistent[j] != self.guess[j]),
            )
        {
            let better = hidden::solve(self.site, roles, consistent, time)?;
            if let Some(found) = self.accept(better, Rates::Accurate, StartMethod::Coupled)? {
                return Ok(Some(found));
            }
        }
        self.accept(state, Rates::Accurate, StartMethod::Coupled)
    }

    /// The guess, or failing that the first variation on it, at which the residual exists.
    pub fn inside(&mut self, unknowns: &[f64]) -> Result<Option<Vec<f64>>, Error> {
        if self
            .site
            .residual(self.guess, &mut memory::filled(0.0, self.site.n)?)?
        {
            return Ok(Some(memory::copied(self.guess)?));
        }
        let mut states = VARIATIONS
            .into_iter()
            .map(|variation| self.varied(unknowns, variation));
        states.find_map(Result::transpose).transpose()
    }

    /// `None` if it is the guess itself, or outside the domain.
    pub fn varied(
        &mut self,
        unknowns: &[f64],
        (zero, factor): (f64, f64),
    ) -> Result<Option<Vec<f64>>, Error> {
        let entry = |(k, &value): (usize, &f64)| match (unknowns[k], value) {
            (0.0, _) => value,
            (_, 0.0) => self.site.beside(k, 0.0, zero),
            _ => factor * value,
        };
        let state = memory::collected(self.guess.iter().enumerate().map(entry))?;
        let mut r = memory::filled(0.0, self.site.n)?;
        Ok(
            (self.site.team.any(state != self.guess) && self.site.residual(&state, &mut r)?)
                .then_some(state),
        )
    }

    /// Where Newton's method leads, unless there is a solution next to that with the guess's signs.
    fn direct(
        &mut self,
        newton: Newton,
        unknowns: &[f64],
        start: &[f64],
        (rates, method): (Rates, StartMethod),
    ) -> Result<Option<Found>, Error> {
        let state = self.newton(newton, unknowns, start)?;
        let Some(found) = self.accept(state, rates, method)? else {
            return Ok(None);
        };
        Ok(self
            .turn_back(unknowns, &found.state, rates)?
            .or(Some(found)))
    }

    /// Looks for a solution from just short of zero, in each variable that has changed its sign.
    fn turn_back(
        &mut self,
        unknowns: &[f64],
        solution: &[f64],
        rates: Rates,
    ) -> Result<Option<Found>, Error> {
        let turned = memory::indices(self.site.n, |j| self.has_turned(j, solution[j]))?;
        if self.site.team.all(turned.is_empty()) {
            return Ok(None);
        }
        let mut state = memory::copied(solution)?;
        turned
            .into_iter()
            .for_each(|j| state[j] = KEPT * self.guess[j]);
        self.keeping_signs(unknowns, state, (rates, StartMethod::Signs))
    }

    fn keeping_signs(
        &mut self,
        unknowns: &[f64],
        mut state: Vec<f64>,
        (rates, method): (Rates, StartMethod),
    ) -> Result<Option<Found>, Error> {
        let equations = &mut Plain::new(unknowns, None);
        let solved = Newton::new(true).solve_keeping_signs(self.site, equations, &mut state)?;
        self.accept(solved.then_some(state), rates, method)
    }

    /// A start at which the matrix is singular, as for z² = 4 at 0, picks no branch. It is left
    /// upwards.
    fn newton(
        &mut self,
        newton: Newton,
        unknowns: &[f64],
        start: &[f64],
    ) -> Result<Option<Vec<f64>>, Error> {
        for nudge in [0.0, 1e-3] {
            let (mut state, budget) = (self.nudged(unknowns, start, nudge)?, self.site.budget);
            if newton.solve(self.site, &mut Plain::new(unknowns, None), &mut state)? {
                return Ok(Some(state));
            }
            if budget - self.site.budget > 1 {
                break;
            }
        }
        Ok(None)
    }

    fn nudged(&self, unknowns: &[f64], start: &[f64], share: f64) -> Result<Vec<f64>, Error> {
        let nudged = |(k, &value): (usize, &f64)| match (
            unknowns[k] * share * self.site.scatter(k, 0),
            value,
        ) {
            (0.0, _) => value,
            (size, 0.0) => self.site.beside(k, 0.0, size),
            (size, _) => value * (1.0 + size),
        };
        Ok(memory::collected(start.iter().enumerate().map(nudged))?)
    }

    /// Follows the problem's own dynamics, with the mass matrix that it has at the start.
    fn settle(&mut self, unknowns: &[f64], start: &[f64]) -> Result<Option<Vec<f64>>, Error> {
        let (site, n) = (&mut *self.site, start.len() / 2);
        let (mut r, rates) = (memory::filled(0.0, n)?, moves(n, |_| [0.0, 1.0])?);
        site.residual(start, &mut r)?;
        let mass = slopes(site, (start, &r), &rates, Search::Exhaustive)?;
        let (Some(mass), Some(slopes)) =
            (mass, slopes(site, (start, &r), unknowns, Search::Regular)?)
        else {
            return Ok(None);
        };
        let floor = 1e-3 * site.team.largest(start[..n].iter().copied());
        let size = |j: usize| start[j].abs().max(floor) + site.allowed(j, 0.0);
        let masses = site.multiply(&mass.matrix, size)?;
        let forces = site.multiply(&slopes.matrix, size)?;
        let inert = (0..n).filter(|&i| masses[i][1] > 0.0);
        let step = 0.01
            / site
                .team
                .largest(inert.map(|i| (forces[i][1] + r[i].abs()) / masses[i][1]));
        if !step.is_normal() {
            return Ok(None);
        }
        pseudo_time::relax(
            site,
            unknowns,
            &mass.matrix,
            start,
            (Newton::new(true), step),
        )
    }

    /// Leaves the guess's branch: from other guesses, by long steps, and by going on through the folds
    /// in the direction that Newton's method sets out in, or in the opposite one.
    fn search(
        &mut self,
        newton: Newton,
        unknowns: &[f64],
        start: &[f64],
        rates: Rates,
    ) -> Result<Option<Found>, Error> {
        if let Some(rival) = self.rival {
            return self.turn_back(unknowns, rival, rates);
        }
        let how = (rates, StartMethod::Search);
        if let Some(found) = self.keeping_signs(unknowns, memory::copied(start)?, how)? {
            return Ok(Some(found));
        }
        for variation in VARIATIONS {
            if let Some(start) = self.varied(unknowns, variation)?
                && let Some(found) = self.direct(newton, unknowns, &start, how)?
            {
                return Ok(Some(found));
            }
        }
        let bold = Newton {
            bold: true,
            iterations: 100,
            ..newton
        };
        let state = self.newton(bold, unknowns, start)?;
        if let Some(found) = self.accept(state, rates, StartMethod::Search)? {
            return Ok(Some(found));
        }
        let (start, mut r) = (
            self.nudged(unknowns, start, 1e-3)?,
            memory::filled(0.0, self.site.n)?,
        );
        if !self.site.residual(&start, &mut r)? {
            return Ok(None);
        }
        let Some(mass) = slopes(self.site, (&start, &r), unknowns, Search::Regular)? else {
            return Ok(None);
        };
        for step in [1e-3, -1e-3] {
            let state =
                pseudo_time::relax(self.site, unknowns, &mass.matrix, &start, (newton, step))?;
            if let Some(found) = self.accept(state, rates, StartMethod::Search)? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Checks a result by the residual alone, so that no error of a matrix can pass for convergence.
    fn accept(
        &mut self,
        state: Option<Vec<f64>>,
        rates: Rates,
        method: StartMethod,
    ) -> Result<Option<Found>, Error> {
        let (Some(state), mut screen) = (state, StartScreen::default()) else {
            return Ok(None);
        };
        // Far from the guess, the tolerances of vast values can explain any residual.
        let share = match method {
            StartMethod::Search | StartMethod::Signs => 1e-9,
            _ => LOOSE,
        };
        let is_sound = self
            .site
            .team
            .all((0..self.site.n).all(|j| self.site.allows(j, state[j])))
            && screen.load(self.site, state.split_at(self.site.n))?
            && screen.unmet(self.site, rates, share)?.is_none();
        Ok(is_sound.then_some(Found { state, method }))
    }
}
