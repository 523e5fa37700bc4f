//! Looks at a corrected start that take a residual call or two each, and no matrix.

use super::site::Site;
use crate::error::Error;
use crate::memory;
use crate::team::Place;

/// The most that a tolerance can excuse, as a part of its value.
pub(super) const LOOSE: f64 = 0.1;

/// A state, the residual there, and a place for trials. The vectors last, since every restart
/// comes here.
#[derive(Default)]
pub(super) struct StartScreen {
    state: Vec<f64>,
    r: Vec<f64>,
    trial: Vec<f64>,
    answer: Vec<f64>,
    /// What a first trial showed of each equation.
    noted: Vec<f64>,
    /// How far each residual moves within the tolerances.
    slack: Vec<f64>,
}

/// How far the rates may be off.
#[derive(Clone, Copy)]
pub(super) enum Rates {
    Given,
    /// By a thousandth, or by what is small beside the fastest variable's rate.
    Accurate,
    /// By what a minute first step would not notice. IDA asks no more.
    Harmless,
}

impl StartScreen {
    pub fn state(&self) -> &[f64] {
        &self.state
    }

    /// Turns to this state. Gives `false` if it is outside the domain.
    pub fn load(&mut self, site: &mut Site<'_>, (y, yp): (&[f64], &[f64])) -> Result<bool, Error> {
        let n = site.n;
        memory::refill(
            &mut self.state,
            (0..2 * n).map(|k| if k < n { y[k] } else { yp[k - n] }),
        )?;
        memory::refill_with_zeros(&mut self.trial, 2 * n)?;
        for vector in [
            &mut self.r,
            &mut self.answer,
            &mut self.noted,
            &mut self.slack,
        ] {
            memory::refill_with_zeros(vector, n)?;
        }
        site.residual(&self.state, &mut self.r)
    }

    /// Evaluates where each entry is `entry(site, k, value)`.
    fn try_at(
        &mut self,
        site: &mut Site<'_>,
        entry: impl Fn(&Site<'_>, usize, f64) -> f64,
    ) -> Result<bool, Error> {
        for (k, (trial, &value)) in self.trial.iter_mut().zip(&self.state).enumerate() {
            *trial = entry(site, k, value);
        }
        site.residual(&self.trial, &mut self.answer)
    }

    /// An equation whose residual is more than ten tolerances explain, or than this `part` of each
    /// value does.
    pub fn unmet(
        &mut self,
        site: &mut Site<'_>,
        rates: Rates,
        part: f64,
    ) -> Result<Option<Place>, Error> {
        let (n, rtol) = (site.n, site.problem.tolerances.rtol);
        let (y, yp) = self.state.split_at(n);
        let pace = site
            .team
            .largest((0..n).map(|j| yp[j] / site.allowed(j, y[j])));
        let (share, pace) = match rates {
            Rates::Given => (0.0, 0.0),
            Rates::Accurate => ((10.0 * rtol).clamp(1e-3, 0.1), (0.01 * pace).min(1e3)),
            Rates::Harmless => (0.1, (100.0 * pace).clamp(1e7, 1e100)),
        };
        let unmet = |me: &Self| (0..n).find(|&i| me.r[i].abs() > me.slack[i]);
        let mut inside = false;
        // Terms can cancel in one draw. In the first, all moves keep clear of the domain's edges.
        for draw in 0..6 {
            for j in 0..n {
                let (y, yp) = (self.state[j], self.state[n + j]);
                let allowed = site.allowed(j, y).max(1e-13 * y.abs());
                let reach = (10.0 * allowed).min(part * y.abs() + 10.0 * site.allowed(j, 0.0));
                let drawn = |k| match draw {
                    0 => site.scatter(k, 5),
                    _ => 2.0 * site.scatter(k, 5 + draw) - 1.0,
                };
                let rate = (share * yp.abs()).max(pace * allowed) * drawn(n + j);
                self.trial[j] = site.beside(j, y, reach * drawn(j));
                self.trial[n + j] = if draw % 2 == 0 { yp + rate } else { yp - rate };
            }
            if site.residual(&self.trial, &mut self.answer)? {
                inside = true;
                for i in 0..n {
                    self.slack[i] = self.slack[i].max((self.answer[i] - self.r[i]).abs());
                }
            }
            if site.team.all(unmet(self).is_none()) {
                return Ok(None);
            }
        }
        let first = unmet(self).filter(|_| inside).map(|i| (i, 1.0));
        Ok(site.team.worst(first).map(|(equation, _)| equation))
    }

    /// Whether an equation uses the rate of one of these variables.
    pub fn uses_rates(&mut self, site: &mut Site<'_>, variables: &[usize]) -> Result<bool, Error> {
        self.trial.copy_from_slice(&self.state);
        for k in variables.iter().map(|j| site.n + j) {
            self.trial[k] += 1e6 * site.scatter(k, 0) * self.state[k].abs().max(1.0);
        }
        Ok(!site.residual(&self.trial, &mut self.answer)? || site.team.any(self.answer != self.r))
    }

    /// The equations that use neither one of the `algebraic` variables nor a rate.
    pub fn constraints(
        &mut self,
        site: &mut Site<'_>,
        algebraic: &[usize],
    ) -> Result<Vec<usize>, Error> {
        let n = site.n;
        let inside = self.try_at(site, |site, k, value| match k < n {
            true if algebraic.binary_search(&k).is_err() => value,
            true => site.beside(k, value, (1e-6 * value.abs() + 1e-9) * site.scatter(k, 0)),
            false => value + 1e-3 * value.abs().max(1.0) * site.scatter(k, 0),
        })?;
        Ok(memory::indices(n, |i| {
            inside && self.answer[i] == self.r[i]
        })?)
    }

    /// Whether the equations are so nearly linear on the way from `guess` that no fold or pole can lie
    /// on it. `unmet` must come first.
    pub fn is_straight_from(&mut self, site: &mut Site<'_>, guess: &[f64]) -> Result<bool, Error> {
        /// A parabola with its vertex on the way is seven times further from its chord.
        const BEND: f64 = 1.0 / 32.0;
        /// No symmetry hides a bend here.
        const PART: f64 = 0.382;
        let n = site.n;
        if !site.residual(guess, &mut self.noted)?
            || !self.try_at(site, |_, k, value| value + PART * (guess[k] - value))?
        {
            return Ok(false);
        }
        let crossed =
            |k: usize, value: f64| k < n && guess[k] != 0.0 && guess[k].signum() * value < 0.0;
        let has_crossed = site.team.any((0..n).any(|k| crossed(k, self.state[k])));
        // Branches of opposite sign can lie closer together than the tolerances.
        let excuse = if has_crossed { 1e-4 } else { 1.0 };
        let team = site.team;
        let is_straight = |me: &Self| {
            team.all((0..n).all(|i| {
                let chord = me.noted[i] - me.r[i];
                let bend = me.answer[i] - me.r[i] - PART * chord;
                bend.abs() <= BEND * chord.abs() + excuse * me.slack[i]
            }))
        };
        if !is_straight(self) || !has_crossed {
            return Ok(is_straight(self));
        }
        // A pole near zero can be too narrow to show anywhere else.
        if !self.try_at(
            site,
            |_, k, value| if crossed(k, value) { 0.0 } else { value },
        )? {
            return Ok(false);
        }
        std::mem::swap(&mut self.noted, &mut self.answer);
        let partly = |k, value| {
            if crossed(k, value) {
                (1.0 - PART) * value
            } else {
                value
            }
        };
        Ok(self.try_at(site, |_, k, value| partly(k, value))? && is_straight(self))
    }
}
