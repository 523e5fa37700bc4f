//! How a start changes with the parameters and with the values that it was given.

use super::newton::{FollowerNewton, largest};
use super::start::Leeway;
use super::unsolved::Stuck;
use crate::autodiff::Point;
use crate::error::{Error, ErrorKind};
use crate::memory;
use crate::problem::Perturbations;

/// With this relative step, a central difference has ten digits.
const STEP: f64 = 1e-5;

impl FollowerNewton<'_> {
    /// Turns derivatives of `guess` into those of the start that was found from it, which is the
    /// point. Where a rough guess ends up depends on the way there, so it takes differences. The
    /// projection then leaves no error in what the equations determine.
    pub fn differentiate_start(
        &mut self,
        guess: Point<'_>,
        leeway: Leeway<'_>,
        tangents: Perturbations<'_>,
    ) -> Result<(), Stuck> {
        if self.follower.shape.lowest_level() < 0 {
            let addresses = &self.follower.addresses;
            let (size, unknowns) = (addresses.size, addresses.y());
            let point = memory::copied(&self.follower.cells[..addresses.tangent()])?;
            let each = tangents.values.chunks_exact_mut(size).zip(tangents.scales);
            let result = each.enumerate().try_for_each(|(index, (values, &scale))| {
                let param = (index < tangents.params).then_some(index);
                let shift = tangents.shifts.get(index).copied().unwrap_or(0.0);
                self.difference(
                    guess,
                    leeway,
                    &point[unknowns.clone()],
                    (param, scale, shift),
                    values,
                )
            });
            self.follower.cells[..point.len()].copy_from_slice(&point);
            result?;
        }
        // Derivatives of a state whose time moves are no tangents yet.
        match tangents.shifts.is_empty() {
            true => self.project_tangents(tangents),
            false => Ok(()),
        }
    }

    fn difference(
        &mut self,
        guess: Point<'_>,
        leeway: Leeway<'_>,
        middle: &[f64],
        (param, scale, shift): (Option<usize>, f64, f64),
        values: &mut [f64],
    ) -> Result<(), Stuck> {
        let (n, size) = (guess.y.len(), largest(middle).max(f64::MIN_POSITIVE));
        let (mut y, mut p) = (memory::copied(guess.y)?, memory::copied(guess.p)?);
        let longest = STEP * scale.min(size.max(1.0) / largest(&values[..n]));
        // The way may fork within a step, which shows as a kink.
        for step in [longest, longest / 30.0, longest / 900.0] {
            let mut end = |step: f64| {
                (0..n).for_each(|j| y[j] = guess.y[j] + step * values[j]);
                param.inspect(|&k| p[k] = guess.p[k] + step);
                self.start(
                    Point {
                        t: guess.t + step * shift,
                        y: &y,
                        yp: guess.yp,
                        p: &p,
                    },
                    leeway,
                )?;
                Ok::<_, Stuck>(memory::copied(
                    &self.follower.cells[self.follower.addresses.y()],
                )?)
            };
            let (ahead, behind) = match [end(step), end(-step)] {
                [Ok(ahead), Ok(behind)] => (ahead, behind),
                // A straight line leaves curved constraints, which values that are held cannot follow.
                [Err(Stuck::Unsolved(_)), _] | [_, Err(Stuck::Unsolved(_))] => continue,
                [Err(stuck), _] | [_, Err(stuck)] => return Err(stuck),
            };
            let (mut slope, mut bend) = (0.0_f64, 0.0_f64);
            // The projection decides the algebraic variables, which may jump right here.
            for j in (0..n).filter(|&j| !self.follower.shape.is_algebraic(j)) {
                slope = slope.max((ahead[j] - behind[j]).abs());
                bend = bend.max((ahead[j] + behind[j] - 2.0 * middle[j]).abs());
            }
            if bend <= 1e-3 * slope + 1e-10 * size {
                for ((value, ahead), behind) in values.iter_mut().zip(&ahead).zip(&behind) {
                    *value = (ahead - behind) / (2.0 * step);
                }
                return Ok(());
            }
        }
        let message = "the consistent start jumps with the parameters or the guess, so it has no \
                       sensitivities; improve the guess, or `hold` more of it";
        Err(Error::new(ErrorKind::Unsupported, message).into())
    }
}
