//! Minute implicit Euler steps of our own. They show where the equations lead from a state whose
//! derivatives cannot be trusted, and never become part of the solution.

use super::state::State;
use crate::error::Error;
use crate::linear::Fresh;
use crate::memory;
use crate::problem::{Checked, InitCond, Refusal};
use crate::start::{StartGoal, Starter};

const MAX_ITERATIONS: usize = 6;
const MAX_ROUNDS: u32 = 12;

#[derive(Default)]
pub(super) struct Euler {
    pub fresh: Fresh,
    pub state: State,
    previous: Vec<f64>,
    residual: Vec<f64>,
    /// Whether Newton's method converged in the last step.
    converged: bool,
}

impl Euler {
    /// Factors the matrix for steps of the signed size `size` from `state`. Gives `false` if there
    /// is none to be had.
    pub fn prepare(&mut self, problem: &mut Checked<'_>, size: f64) -> Result<bool, Error> {
        let at = self.state.point(&problem.options.params);
        memory::refill_with_zeros(&mut self.residual, at.y.len())?;
        let evaluated = self.fresh.residual(problem, at, &mut self.residual);
        let factored =
            evaluated.and_then(|()| self.fresh.factor(problem, at, &self.residual, size));
        Ok(Refusal::if_fatal(factored)?.unwrap_or(false))
    }

    /// What Newton's method would first subtract from y, with the matrix for steps of `size`.
    pub fn first_correction(
        &mut self,
        problem: &mut Checked<'_>,
        size: f64,
    ) -> Result<Option<&[f64]>, Error> {
        let is_found = self.prepare(problem, size)?
            && (self.fresh).solve(&mut self.residual, 1e-4, problem.options)?;
        Ok(is_found.then_some(&self.residual))
    }

    /// Makes `state` consistent at its own time, derivatives and all, with no marks of algebraic
    /// variables: it takes a few steps of the signed size `size`, and extrapolates back. Time stands
    /// still if it has not the `room` for them.
    pub fn settle(
        &mut self,
        problem: &mut Checked<'_>,
        size: f64,
        room: f64,
    ) -> Result<bool, Error> {
        let (t, mut converged_steps) = (self.state.t, 0);
        let pace = if room > f64::from(MAX_ROUNDS + 1) * size.abs() {
            size
        } else {
            0.0
        };
        for round in 0..MAX_ROUNDS {
            if converged_steps == 0 && !self.prepare(problem, size)?
                || !self.step_with_clock(problem, size, pace)?
            {
                return Ok(false);
            }
            converged_steps = if self.converged {
                converged_steps + 1
            } else {
                0
            };
            if converged_steps == 3 {
                let elapsed = f64::from(round + 1) * size;
                (self.state.y.iter_mut().zip(&self.state.yp))
                    .for_each(|(y, yp)| *y -= elapsed * yp);
                self.state.t = t;
                return Ok(true);
            }
            if converged_steps < 2 {
                // The rates may hold a jump, which the next step must not repeat.
                self.state.yp.fill(0.0);
            }
        }
        Ok(false)
    }

    /// Like `settle`, with the solver of starts to fall back on where the state has far to go.
    pub fn settle_from_afar(
        &mut self,
        problem: &mut Checked<'_>,
        starter: &mut Starter,
        size: f64,
        room: f64,
    ) -> Result<bool, Error> {
        let mut guess = State::default();
        guess.set(self.state.t, self.state.parts())?;
        if self.settle(problem, size, room)? {
            return Ok(true);
        }
        let (t, mode, direction, blur) = (guess.t, InitCond::Yp0, size.signum(), 0.0);
        let goal = StartGoal {
            t,
            mode,
            direction,
            blur,
        };
        if !starter.complete(problem, goal, (&mut guess.y, &mut guess.yp))? {
            return Ok(false);
        }
        // That leaves the algebraic variables without their rates.
        self.state.set(t, guess.parts())?;
        if !self.settle(problem, size, room)? {
            self.state = guess;
        }
        Ok(true)
    }

    /// Like `settle`, for index 2, where rounding can keep Newton's method from ever seeming to converge.
    pub fn settle_roughly(&mut self, problem: &mut Checked<'_>, size: f64) -> Result<bool, Error> {
        for _ in 0..3 {
            if !self.prepare(problem, size)? || !self.step(problem, size)? {
                return Ok(false);
            }
        }
        (self.state.y.iter_mut().zip(&self.state.yp)).for_each(|(y, yp)| *y -= 3.0 * size * yp);
        Ok(true)
    }

    /// Moves `state` on by a step of the size that was prepared. Gives `false` if the residual fails.
    pub fn step(&mut self, problem: &mut Checked<'_>, size: f64) -> Result<bool, Error> {
        self.step_with_clock(problem, size, size)
    }

    fn step_with_clock(
        &mut self,
        problem: &mut Checked<'_>,
        size: f64,
        pace: f64,
    ) -> Result<bool, Error> {
        let state = &mut self.state;
        memory::refill(&mut self.previous, state.y.iter().copied())?;
        state.t += pace;
        (state.y.iter_mut().zip(&state.yp)).for_each(|(y, yp)| *y += size * yp);
        for _ in 0..MAX_ITERATIONS {
            let at = state.point(&problem.options.params);
            if Refusal::if_fatal(self.fresh.residual(problem, at, &mut self.residual))?.is_none() {
                return Ok(false);
            }
            self.fresh
                .solve(&mut self.residual, 1e-4, problem.options)?;
            // Solving for the rates keeps them exact where the step is lost in the rounding of y.
            self.converged = true;
            for (j, correction) in self.residual.iter().enumerate() {
                state.yp[j] -= correction / size;
                let change = size * state.yp[j];
                state.y[j] = self.previous[j] + change;
                self.converged &=
                    correction.abs() <= 1e-3 * change.abs() + f64::EPSILON * state.y[j].abs();
            }
            self.converged = problem.options.team.all(self.converged);
            if self.converged {
                break;
            }
        }
        let mut values = state.y.iter().chain(&state.yp);
        Ok(problem
            .options
            .team
            .all(values.all(|value| value.is_finite())))
    }
}
