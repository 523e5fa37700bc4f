//! An absolute tolerance for variables whose rounding errors lie above the default one.

use crate::autodiff::{Point, signed_scatter};
use crate::derivatives::Differencing;
use crate::error::Error;
use crate::linear::Fresh;
use crate::memory;
use crate::problem::{Absolute, Checked, Refusal, Tolerances};

/// Steps grow only where the error estimate, which amplifies noise, is far below the tolerance.
const MARGIN: f64 = 100.0;
const DIRECTIONS: u32 = 3;

/// Tolerances that lie above the noise of steps of the signed size `step`, unless the present ones do.
pub(crate) fn above_noise(
    problem: &mut Checked<'_>,
    at: Point<'_>,
    step: f64,
) -> Result<Option<Tolerances>, Error> {
    let (n, given, mut fresh) = (at.y.len(), problem.tolerances, Fresh::default());
    let team = &problem.options.team;
    fresh.differencing = Differencing::Careful;
    let mut r = memory::filled(0.0, n)?;
    let factored =
        (fresh.residual(problem, at, &mut r)).and_then(|()| fresh.factor(problem, at, &r, step));
    let (Some(true), Some(matrix)) = (Refusal::if_fatal(factored)?, fresh.matrix()) else {
        return Ok(None);
    };
    let (mut terms, mut noise) = (Vec::new(), memory::filled(0.0_f64, n)?);
    // The columns of another rank's variables are left out.
    matrix.multiply(|j| at.y.get(j).copied().unwrap_or(0.0), &mut terms)?;
    for direction in 0..DIRECTIONS {
        (0..n).for_each(|i| {
            r[i] = f64::EPSILON * terms[i][1] * signed_scatter(team.first() + i, direction)
        });
        fresh.solve(&mut r, 1e-2, problem.options)?;
        (noise.iter_mut().zip(&r)).for_each(|(noise, moved)| *noise = noise.max(moved.abs()));
    }
    // Noise that grows without bound is a sign of a singular point or a high index.
    let most = 0.1 * given.rtol * team.largest(at.y.iter().copied());
    let floor = |j: usize| (MARGIN * noise[j]).min(most);
    let is_noisy = |j: usize| {
        !problem.options.excludes(j)
            && floor(j) > (2.0 * given.atol(j)).max(0.1 * given.rtol * at.y[j].abs())
    };
    if !team.any((0..n).any(is_noisy)) {
        return Ok(None);
    }
    let atol = |j: usize| if is_noisy(j) { floor(j) } else { given.atol(j) };
    let atol = Absolute::PerVariable(memory::collected((0..n).map(atol))?);
    Ok(Some(Tolerances { atol, ..*given }))
}
