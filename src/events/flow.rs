//! The rates and the algebraic variables that go with given differential variables, as on either
//! side of a switch.

use crate::autodiff::{Point, Seed};
use crate::derivatives::Directional;
use crate::error::Error;
use crate::linear::{RateMatrix, Unknowns};
use crate::memory::{self, OutOfMemory};
use crate::problem::{Callee, Checked, Refusal};

const MAX_ITERATIONS: usize = 100;
const MAX_HALVINGS: usize = 60;

pub(crate) struct Flow {
    pub matrix: RateMatrix,
    directional: Directional,
    /// A correction, the next one, and the y and y' that it started from.
    work: [Vec<f64>; 4],
}

impl Flow {
    pub fn new(n: usize) -> Result<Self, OutOfMemory> {
        let zeros = || memory::filled(0.0, n);
        Ok(Self {
            matrix: RateMatrix::new(n, false)?,
            directional: Directional::default(),
            work: [zeros()?, zeros()?, zeros()?, zeros()?],
        })
    }

    /// Forgets the last run.
    pub fn reset(&mut self) {
        self.matrix.reset();
        self.directional.reset();
    }

    /// Corrects and completes the rates, and gives y'', with NaN for the algebraic variables. No
    /// variable moves, so no branch switches. It fails unless the system has index 1.
    pub fn motion(
        &mut self,
        problem: &mut Checked<'_>,
        (t, y, yp): (f64, &[f64], &mut [f64]),
        step: f64,
    ) -> Result<&[f64], Error> {
        let at = Point {
            t,
            y,
            yp,
            p: &problem.options.params,
        };
        self.matrix.factor(problem, at, Unknowns::Rates)?;
        if self.correction(problem, at, step)?.is_finite() {
            for j in (0..y.len()).filter(|&j| !self.matrix.is_algebraic(j)) {
                yp[j] -= self.work[1][j];
            }
        }
        self.differentiate(problem, (t, y, yp), step)?;
        Ok(&self.work[0])
    }

    /// Makes the state consistent, by a damped Newton method. `step` is a time over which rates
    /// matter. Gives `false`, and leaves any values, if it cannot.
    pub fn settle(
        &mut self,
        problem: &mut Checked<'_>,
        (t, y, yp): (f64, &mut [f64], &mut [f64]),
        step: f64,
    ) -> Result<bool, Error> {
        let p = &problem.options.params;
        for _ in 0..MAX_ITERATIONS {
            let at = Point { t, y, yp, p };
            let factored = self.matrix.try_factor(problem, at, Unknowns::Rates);
            if Refusal::if_fatal(factored)? != Some(true) {
                return Ok(false);
            }
            self.work[2].copy_from_slice(y);
            self.work[3].copy_from_slice(yp);
            let size = self.correction(problem, at, step)?;
            if !size.is_finite() {
                return Ok(false);
            }
            self.work.swap(0, 1);
            let mut remaining = f64::NAN;
            for halvings in 0..MAX_HALVINGS {
                let share = 0.5_f64.powi(halvings as i32);
                let [correction, _, y0, yp0] = &self.work;
                for (j, correction) in correction.iter().enumerate() {
                    match self.matrix.is_algebraic(j) {
                        true => y[j] = y0[j] - share * correction,
                        false => yp[j] = yp0[j] - share * correction,
                    }
                }
                remaining = self.correction(problem, Point { t, y, yp, p }, step)?;
                if remaining < size || remaining <= 0.01 {
                    break;
                }
            }
            // Rounding may leave it no way down.
            if remaining >= size || remaining.is_nan() {
                return Ok(size <= 1.0);
            }
            if remaining <= 0.01 && (size <= 1.0 || remaining <= 1e-6) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Puts Newton's correction into `work[1]`, and gives its size in tolerances.
    fn correction(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        step: f64,
    ) -> Result<f64, Error> {
        let [_, correction, y, _] = &mut self.work;
        if Refusal::if_fatal(self.matrix.fresh.residual(problem, at, correction))?.is_none() {
            return Ok(f64::NAN);
        }
        self.matrix.solve(correction, problem.options)?;
        let squares = correction.iter().enumerate().map(|(j, correction)| {
            let allowed = problem.tolerances.allowed(j, y[j]).max(1e-100);
            let time = if self.matrix.is_algebraic(j) {
                1.0
            } else {
                step
            };
            (correction * time / allowed).powi(2)
        });
        Ok((squares.sum::<f64>() / y.len() as f64).sqrt())
    }

    /// Gives the algebraic variables their rates, which no equation holds, with the matrix last
    /// factored. `step` is a typical time.
    pub fn complete_rates(
        &mut self,
        problem: &mut Checked<'_>,
        (t, y, yp): (f64, &[f64], &mut [f64]),
        step: f64,
    ) -> Result<(), Error> {
        match (0..y.len()).any(|j| self.matrix.is_algebraic(j)) {
            true => self.differentiate(problem, (t, y, yp), step),
            false => Ok(()),
        }
    }

    /// Solves the equations' derivative in time, and leaves y'' in `work[0]`.
    fn differentiate(
        &mut self,
        problem: &mut Checked<'_>,
        (t, y, yp): (f64, &[f64], &mut [f64]),
        step: f64,
    ) -> Result<(), Error> {
        let [change, motion, zeros, _] = &mut self.work;
        for (j, motion) in motion.iter_mut().enumerate() {
            *motion = if self.matrix.is_algebraic(j) {
                0.0
            } else {
                yp[j]
            };
        }
        zeros.fill(0.0);
        let (p, y_seed, yp_seed) = (&problem.options.params, &motion[..], &zeros[..]);
        let seed = |_| Seed {
            t: 1.0,
            y: y_seed,
            yp: yp_seed,
            ..Seed::default()
        };
        let output = |_, slopes: &[f64]| change.copy_from_slice(slopes);
        let (at, scale) = (Point { t, y, yp, p }, step.abs().max(1e-4 * t.abs()));
        let evaluated =
            (self.directional).evaluate(problem, at, Callee::SENSITIVITY, &[scale], seed, output);
        if Refusal::if_fatal(evaluated)?.is_none() {
            change.fill(f64::NAN);
            return Ok(());
        }
        self.matrix.solve(change, problem.options)?;
        for (j, change) in change.iter_mut().enumerate() {
            *change = -*change;
            if self.matrix.is_algebraic(j) && change.is_finite() {
                yp[j] = std::mem::replace(change, f64::NAN);
            }
        }
        Ok(())
    }
}
