//! One Newton correction, and how much of it to take.
//!
//! A step is judged by the correction that would follow it, which does not depend on the scale of the
//! equations, and each unknown against its own size.

use super::site::Site;
use crate::error::Error;
use crate::memory;
use crate::team::Team;

/// Equations in a state, and the way in which their unknowns move it.
pub(super) trait StartEquations {
    /// Gives `false` outside the domain.
    fn residual(&self, site: &mut Site<'_>, state: &[f64], r: &mut [f64]) -> Result<bool, Error> {
        site.residual(state, r)
    }

    /// Factors the matrix at `state`, and gives the rounding of each residual unless it is singular.
    fn linearise(
        &mut self,
        site: &mut Site<'_>,
        state: &[f64],
        r: &[f64],
    ) -> Result<Option<Vec<f64>>, Error>;

    /// The change of `state` that would cancel `r`. Gives `false` if there is none to be had.
    fn correction(
        &self,
        site: &mut Site<'_>,
        state: &[f64],
        r: &[f64],
        change: &mut [f64],
    ) -> Result<bool, Error>;
}

/// How far a step may miss its linear prediction, as a share of its length. A half just reaches the
/// vertex of a parabola.
const MAX_MISS: f64 = 0.51;
/// What a variable keeps of its value when it may not cross zero.
pub(super) const KEPT: f64 = 0.01;

pub(super) fn crosses(from: f64, to: f64) -> bool {
    from != 0.0 && from.signum() * to < 0.0
}

/// The search along one correction.
pub(super) struct Line {
    /// The residual at the state, and then at the trial.
    pub r: Vec<f64>,
    /// The correction at the state, and what rounding alone could make of it.
    pub full: Vec<f64>,
    pub noise: Vec<f64>,
    pub trial: Vec<f64>,
    /// The correction at the trial, with the same matrix.
    pub next: Vec<f64>,
    /// The entries of the state by which a step is judged.
    pub judged: usize,
}

impl Line {
    pub fn new(n: usize) -> Result<Self, Error> {
        let state = || memory::filled(0.0, 2 * n);
        Ok(Self {
            r: memory::filled(0.0, n)?,
            full: state()?,
            noise: state()?,
            trial: state()?,
            next: state()?,
            judged: 0,
        })
    }

    pub fn aim(
        &mut self,
        site: &mut Site<'_>,
        equations: &mut dyn StartEquations,
        state: &[f64],
    ) -> Result<bool, Error> {
        let Some(rounding) = equations.linearise(site, state, &self.r)? else {
            return Ok(false);
        };
        if !equations.correction(site, state, &self.r, &mut self.full)? {
            return Ok(false);
        }
        let shaken = |i: usize| self.r[i] + 16.0 * (4.0 * site.scatter(i, 3) - 3.0) * rounding[i];
        let shaken = memory::collected((0..site.n).map(shaken))?;
        let solved = equations.correction(site, state, &shaken, &mut self.noise)?;
        for (noise, full) in self.noise.iter_mut().zip(&self.full) {
            // An iterative solver's own error must not pass for rounding.
            *noise = if solved { (*noise - full).abs() } else { 0.0 };
        }
        Ok(true)
    }

    /// Finds a damping from `first` down to `least`, and gives it with the step's miss.
    pub fn search(
        &mut self,
        site: &mut Site<'_>,
        equations: &dyn StartEquations,
        state: &[f64],
        [first, least]: [f64; 2],
        bold: bool,
    ) -> Result<Option<(f64, f64)>, Error> {
        let mut damping = first;
        for _ in 0..200 {
            self.place(site, equations, state, damping)?;
            let moved = |k: usize| (self.trial[k] - state[k]).abs() > 1e-14 * state[k].abs();
            if damping < least || !site.team.any((0..self.judged).any(moved)) {
                break;
            }
            let miss = match self.look(site, equations)? {
                true if bold => self.rise(state, site.team),
                true => self.miss(state, site.team),
                false => f64::INFINITY,
            };
            if miss <= if bold { 1.0 - damping / 4.0 } else { MAX_MISS } {
                return Ok(Some((damping, miss)));
            }
            damping *= (0.4 / miss).clamp(0.1, 0.5);
        }
        Ok(None)
    }

    /// Computes the residual and the next correction at the trial.
    fn look(&mut self, site: &mut Site<'_>, equations: &dyn StartEquations) -> Result<bool, Error> {
        Ok(equations.residual(site, &self.trial, &mut self.r)?
            && equations.correction(site, &self.trial, &self.r, &mut self.next)?)
    }

    /// Sets the trial. A pole near zero can be too narrow to show at either end of a step, so a
    /// variable crosses zero only if, put there, it is still sent on.
    fn place(
        &mut self,
        site: &mut Site<'_>,
        equations: &dyn StartEquations,
        state: &[f64],
        damping: f64,
    ) -> Result<(), Error> {
        let target = |full: &[f64], k: usize| state[k] + damping * full[k];
        for (k, trial) in self.trial.iter_mut().enumerate() {
            *trial = target(&self.full, k);
            if !site.allows(k, *trial) {
                *trial = KEPT * state[k];
            }
        }
        let crossing = memory::indices(site.n, |k| crosses(state[k], self.trial[k]))?;
        if site.team.all(crossing.is_empty()) {
            return Ok(());
        }
        crossing.iter().for_each(|&k| self.trial[k] = 0.0);
        // Just short of zero, a pole there shows which of the variables it belongs to.
        let mut inside = self.look(site, equations)?;
        let pole = !inside;
        if pole {
            crossing
                .iter()
                .for_each(|&k| self.trial[k] = KEPT * state[k]);
            inside = self.look(site, equations)?;
        }
        let is_sent_on = |k: usize| crosses(state[k], self.trial[k] + self.next[k]);
        let mut sent_on = memory::collected(crossing.iter().map(|&k| inside && is_sent_on(k)))?;
        if pole && site.team.all(sent_on.iter().all(|&sent| sent)) {
            sent_on.fill(false);
        }
        for (&k, sent_on) in crossing.iter().zip(sent_on) {
            self.trial[k] = if sent_on {
                target(&self.full, k)
            } else {
                KEPT * state[k]
            };
        }
        Ok(())
    }

    /// The size against which each entry of a step is measured.
    fn scales<'a>(
        &'a self,
        state: &'a [f64],
        team: &Team,
    ) -> impl Iterator<Item = (usize, f64)> + use<'a> {
        let step = |k: usize| (self.trial[k] - state[k]).abs();
        // The error of the matrix leaks from the long entries of a step into those that stay at zero.
        let leak = (1e-5 * team.largest((0..self.judged).map(step))).min(1e-3);
        let scale = move |k: usize| match state[k].abs() + step(k) {
            // It has no size yet, and has moved only because the others did.
            0.0 => f64::INFINITY,
            size => size + leak + 100.0 * self.noise[k],
        };
        (0..self.judged).map(move |k| (k, scale(k)))
    }

    /// How far the step missed its linear prediction, as a share of its length.
    fn miss(&self, state: &[f64], team: &Team) -> f64 {
        let (mut length, mut miss) = (f64::MIN_POSITIVE, 0.0_f64);
        for (k, scale) in self.scales(state, team) {
            let step = self.trial[k] - state[k];
            let error = (self.next[k] + step - self.full[k]).abs() - self.noise[k];
            (length, miss) = (length.max(step.abs() / scale), miss.max(error / scale));
        }
        team.max(miss) / team.max(length)
    }

    /// The next correction over the last.
    fn rise(&self, state: &[f64], team: &Team) -> f64 {
        let norm = |change: &[f64]| {
            let scaled = self.scales(state, team).map(|(k, scale)| change[k] / scale);
            team.combined(scaled.fold(0.0, f64::hypot), f64::hypot)
        };
        norm(&self.next) / norm(&self.full).max(f64::MIN_POSITIVE)
    }
}
