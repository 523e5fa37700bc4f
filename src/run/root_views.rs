//! The root functions as the tracker sees them: along a step, and at a restart.

use super::blur::Blur;
use super::euler::Euler;
use super::state::State;
use super::stepper::Stepper;
use crate::autodiff::signed_scatter;
use crate::error::Error;
use crate::events::{Junction, Path, Version};
use crate::memory;
use crate::problem::{Checked, Refusal};

/// The error of y, in tolerances; and that of y', in tolerances per step.
const NOISE: [f64; 2] = [2.0, 5.0];
/// A rate of more tolerances per step than this is not made of noise.
const FAINT: f64 = 10.0;

/// What the views keep between calls.
#[derive(Default)]
pub(super) struct RootWork {
    /// The state as the run reached it, before a restart changed it.
    pub reached: State,
    /// The time of the last event, and the residual of the interpolated state there.
    pub defect: (f64, Vec<f64>),
    pub blur: Blur,
    displaced: Displaced,
}

/// A state near the solution, and the functions there.
#[derive(Default)]
struct Displaced {
    state: State,
    g: Vec<f64>,
    /// The noise is measured even without safeguards.
    is_wanted: bool,
}

impl RootWork {
    /// Says whether the run has been restarted where a whole run, as C IDA's is, would not have been.
    pub fn set_resumed(&mut self, is_resumed: bool) {
        self.displaced.is_wanted = is_resumed;
    }
}

impl Displaced {
    /// Gives nothing outside the functions' domain, to which the solution itself may well keep.
    fn values(&mut self, problem: &mut Checked<'_>) -> Result<Option<&[f64]>, Error> {
        memory::refill_with_zeros(&mut self.g, problem.options.roots)?;
        let State { t, y, yp } = &self.state;
        let evaluated = Refusal::if_fatal(problem.try_roots(*t, y, yp, &mut self.g))?;
        Ok(evaluated.map(|()| &self.g[..]))
    }

    /// Moves the state by its tolerances, in three directions, and keeps each largest change.
    fn noise(
        &mut self,
        problem: &mut Checked<'_>,
        (t, (y, yp)): (f64, (&[f64], &[f64])),
        step: f64,
        g: &[f64],
        noise: &mut [f64],
    ) -> Result<(), Error> {
        noise.fill(0.0);
        let first = problem.options.team.first();
        let is_wanted = self.is_wanted || problem.options.safeguards();
        for direction in (0..3).filter(|_| is_wanted) {
            self.state.set(t, (y, yp))?;
            for j in 0..y.len() {
                let allowed = problem
                    .tolerances
                    .allowed(j, y[j].abs() + (step * yp[j]).abs());
                let share = allowed * signed_scatter(first + j, direction);
                self.state.y[j] += NOISE[0] * share;
                self.state.yp[j] += NOISE[1] * share / step.abs().max(1e-300);
            }
            let moved = self.values(problem)?.unwrap_or(g);
            for ((noise, moved), g) in noise.iter_mut().zip(moved).zip(g) {
                *noise = noise.max((moved - g).abs());
            }
        }
        Ok(())
    }
}

pub(super) struct AlongStep<'v, 'p> {
    pub stepper: &'v mut Stepper,
    pub problem: &'v mut Checked<'p>,
    pub work: &'v mut RootWork,
}

impl AlongStep<'_, '_> {
    /// The functions a little way along the tangent from the last launch, where IDA looks for the
    /// side of one that starts at zero.
    pub fn just_after_launch(&mut self, g: &mut [f64]) -> Result<(), Error> {
        let first = self.stepper.probe().first_step();
        let (origin, ahead) = (self.stepper.origin(), &mut self.work.displaced.state);
        let resolution = (origin.t.abs() + first.abs()) * f64::EPSILON * 100.0;
        let offset = (resolution / first.abs()).max(0.1) * first;
        ahead.set(origin.t + offset, origin.parts())?;
        (ahead.y.iter_mut().zip(&origin.yp)).for_each(|(y, yp)| *y += offset * yp);
        self.problem.roots(ahead.t, &ahead.y, &ahead.yp, g)
    }

    /// The functions at the last launch, had its state been consistent.
    pub fn at_consistent_origin(&mut self, euler: &mut Euler) -> Result<Option<&[f64]>, Error> {
        let (origin, span) = (self.stepper.origin(), self.stepper.span());
        euler.state.set(origin.t, origin.parts())?;
        if !euler.settle(
            self.problem,
            span.moment().min(span.size.abs() / 4.0).copysign(span.size),
            f64::INFINITY,
        )? {
            return Ok(None);
        }
        self.work
            .displaced
            .state
            .set(origin.t, euler.state.parts())?;
        self.work.displaced.values(self.problem)
    }
}

impl Path for AlongStep<'_, '_> {
    #[inline]
    fn values(&mut self, t: f64, g: &mut [f64]) -> Result<(), Error> {
        let (y, yp) = self.stepper.sample(t)?;
        self.problem.roots(t, y, yp, g)
    }

    fn noise(&mut self, t: f64, step: f64, g: &[f64], noise: &mut [f64]) -> Result<(), Error> {
        let at = (t, self.stepper.sample(t)?);
        self.work.displaced.noise(self.problem, at, step, g, noise)
    }

    fn at_rest(&mut self, t: f64, g: &mut [f64]) -> Result<bool, Error> {
        let displaced = &mut self.work.displaced;
        displaced.state.set(t, self.stepper.sample(t)?)?;
        displaced.state.yp.fill(0.0);
        let values = displaced.values(self.problem)?;
        Ok(values.map(|values| g.copy_from_slice(values)).is_some())
    }

    fn response(&mut self, t: f64, g: &[f64], response: &mut [f64]) -> Result<bool, Error> {
        let (step, tolerances) = (self.stepper.span().size.abs(), self.problem.tolerances);
        let RootWork {
            blur, displaced, ..
        } = &mut *self.work;
        let team = &self.problem.options.team;
        // Most functions read no rate at all, and then nobody need find the algebraic variables.
        for is_sifted in [false, true] {
            let among = match is_sifted {
                true => Some(blur.algebraic(self.stepper, self.problem)?),
                false => None,
            };
            let (state, mut any_moved) = (&mut displaced.state, false);
            state.set(t, self.stepper.sample(t)?)?;
            for (j, (&y, rate)) in state.y.iter().zip(&mut state.yp).enumerate() {
                let error = tolerances.allowed(j, y) / step;
                if rate.abs() < FAINT * error
                    && among.is_none_or(|among| among.binary_search(&j).is_ok())
                {
                    (*rate, any_moved) =
                        (*rate + error * signed_scatter(team.first() + j, 0), true);
                }
            }
            if !team.any(any_moved) {
                return Ok(false);
            }
            let moved = displaced.values(self.problem)?.unwrap_or(g);
            for ((response, moved), g) in response.iter_mut().zip(moved).zip(g) {
                *response = (moved - g).abs() * step;
            }
            if moved == g {
                break;
            }
        }
        Ok(true)
    }
}

pub(super) struct AtRestart<'v, 'p> {
    pub restarted: &'v State,
    pub problem: &'v mut Checked<'p>,
    pub work: &'v mut RootWork,
    pub euler: &'v mut Euler,
    /// The signed time up to the next stop, beyond which nothing may be evaluated.
    pub room: f64,
    /// A negligible time.
    pub moment: f64,
}

fn pick<'s>(version: Version, reached: &'s State, restarted: &'s State) -> &'s State {
    match version {
        Version::Reached => reached,
        Version::Restarted => restarted,
    }
}

impl AtRestart<'_, '_> {
    /// Loads a state, with a matrix for steps of about `duration`. Gives their signed size, and
    /// whether there is a matrix.
    fn prepare(&mut self, version: Version, duration: f64) -> Result<(f64, bool), Error> {
        let size = duration.min(self.room.abs() / 4.0).copysign(self.room);
        let state = pick(version, &self.work.reached, self.restarted);
        self.euler.state.set(state.t, state.parts())?;
        Ok((
            size,
            size.is_normal() && self.euler.prepare(self.problem, size)?,
        ))
    }

    fn implicit_trend(&mut self, size: f64, change: &mut [f64]) -> Result<bool, Error> {
        let (euler, displaced) = (&mut *self.euler, &mut self.work.displaced);
        // The first step may mend the algebraic variables, which spoils their rates.
        if !euler.step(self.problem, size)? {
            return Ok(false);
        }
        change.fill(0.0);
        for _ in 0..2 {
            if !euler.step(self.problem, size)? {
                return Ok(false);
            }
            displaced.state.set(euler.state.t, euler.state.parts())?;
            let Some(g) = displaced.values(self.problem)? else {
                return Ok(false);
            };
            (change.iter_mut().zip(g)).for_each(|(change, g)| *change = g - *change);
        }
        Ok(true)
    }
}

impl Junction for AtRestart<'_, '_> {
    fn values(&mut self, version: Version, g: &mut [f64]) -> Result<(), Error> {
        let state = pick(version, &self.work.reached, self.restarted);
        self.problem.roots(state.t, &state.y, &state.yp, g)
    }

    fn noise(&mut self, step: f64, g: &[f64], noise: &mut [f64]) -> Result<(), Error> {
        let at = (self.work.reached.t, self.work.reached.parts());
        self.work.displaced.noise(self.problem, at, step, g, noise)
    }

    fn exact_values(&mut self, g: &mut [f64]) -> Result<bool, Error> {
        let (t, defect) = &self.work.defect;
        if *t != self.work.reached.t || defect.is_empty() {
            return Ok(false);
        }
        let (size, true) = self.prepare(Version::Reached, self.moment)? else {
            return Ok(false);
        };
        let RootWork {
            reached,
            defect,
            displaced,
            ..
        } = &mut *self.work;
        let exact = &mut displaced.state;
        exact.set(reached.t, (&defect.1, &reached.yp))?;
        self.euler
            .fresh
            .solve(&mut exact.y, 1e-4, self.problem.options)?;
        for j in 0..exact.y.len() {
            // A correction leaves the rates of algebraic variables alone.
            if self.problem.options.algebraic.binary_search(&j).is_err() {
                exact.yp[j] -= exact.y[j] / size;
            }
            exact.y[j] = reached.y[j] - exact.y[j];
        }
        let values = displaced.values(self.problem)?;
        Ok(values.map(|values| g.copy_from_slice(values)).is_some())
    }

    fn trend(&mut self, version: Version, duration: f64, change: &mut [f64]) -> Result<(), Error> {
        if let (size, true) = self.prepare(version, duration)?
            && self.implicit_trend(size, change)?
        {
            return Ok(());
        }
        // Without a matrix, the tangent has to do.
        let size = duration.min(self.room.abs()).copysign(self.room);
        self.values(version, change)?;
        let state = pick(version, &self.work.reached, self.restarted);
        let ahead = &mut self.work.displaced.state;
        ahead.set(state.t + size, state.parts())?;
        (ahead.y.iter_mut().zip(&state.yp)).for_each(|(y, yp)| *y += size * yp);
        match self.work.displaced.values(self.problem)? {
            Some(g) => (change.iter_mut().zip(g)).for_each(|(change, g)| *change = g - *change),
            None => change.fill(0.0),
        }
        Ok(())
    }
}
