//! Letting the unknowns relax under mass·u' + F(u) = 0, which gets past the folds that stop Newton's
//! method. The path only has to be roughly right, so the steps are implicit Euler steps.

use super::newton::Newton;
use super::plain::{Inertia, Plain};
use super::site::Site;
use crate::error::Error;
use crate::memory;
use crate::structure::SparseMatrix;

const MAX_STEPS: usize = 400;
/// The error of a step, relative to the largest value that each variable has had.
const ERROR: f64 = 0.01;

/// Relaxes from `start` in steps that begin at `step`, whose sign is the direction of time.
pub(super) fn relax(
    site: &mut Site<'_>,
    moves: &[f64],
    mass: &SparseMatrix,
    start: &[f64],
    (newton, mut step): (Newton, f64),
) -> Result<Option<Vec<f64>>, Error> {
    let n = site.n;
    let rough = Newton {
        iterations: 8,
        accuracy: 1e-4,
        ..newton
    };
    let mut from = memory::copied(start)?;
    let mut peaks = memory::collected(start[..n].iter().map(|value| value.abs()))?;
    let mut speeds = memory::filled(0.0, n)?;
    let (mut elapsed, mut refusals, mut last_change, mut still) = (0.0, 0, 0.0, 0);
    for _ in 0..MAX_STEPS {
        // The path runs into a pole, or off to infinity.
        if site.budget == 0 || refusals > 12 || step.abs() < 1e-13 * elapsed {
            break;
        }
        let mut state = memory::copied(&from)?;
        let inertia = Inertia {
            mass,
            from: &from,
            step,
        };
        // The first step also has to meet the equations that have no mass.
        let this = if elapsed == 0.0 { newton } else { rough };
        if !this.solve(site, &mut Plain::new(moves, Some(inertia)), &mut state)? {
            (step, refusals) = (step / 8.0, refusals + if elapsed == 0.0 { 4 } else { 1 });
            continue;
        }
        let floor = 1e-3 * site.team.largest(peaks.iter().copied());
        let scale = |j: usize| peaks[j].max(state[j].abs()).max(floor) + site.allowed(j, 0.0);
        let change = site
            .team
            .largest((0..n).map(|j| (state[j] - from[j]) / scale(j)));
        let error = site
            .team
            .largest((0..n).map(|j| (state[j] - from[j] - step * speeds[j]) / scale(j)))
            / 2.0;
        if elapsed > 0.0 && error > 10.0 * ERROR {
            (step, refusals) = (step / 4.0, refusals + 1);
            continue;
        }
        let is_still =
            (0..n).all(|j| (state[j] - from[j]).abs() <= 1e-3 * site.allowed(j, from[j]));
        for j in 0..n {
            speeds[j] = if elapsed == 0.0 {
                0.0
            } else {
                (state[j] - from[j]) / step
            };
            peaks[j] = peaks[j].max(state[j].abs());
        }
        (elapsed, refusals) = (elapsed + step.abs(), 0);
        step *= (ERROR / error).sqrt().clamp(0.5, 10.0);
        from = state;

        let has_slowed = change < 0.1 * ERROR && change < 0.5 * last_change;
        last_change = change;
        if has_slowed {
            let mut steady = memory::copied(&from)?;
            let direct = Newton {
                iterations: 8,
                ..newton
            };
            // A far leap is the work of a matrix that a conserved quantity makes singular.
            if direct.solve(site, &mut Plain::new(moves, None), &mut steady)?
                && site.team.all((0..n).all(|j| {
                    (steady[j] - from[j]).abs()
                        <= change * peaks[j].max(floor) + site.allowed(j, from[j])
                }))
            {
                return Ok(Some(steady));
            }
        }
        still = if site.team.all(is_still) && (has_slowed || still > 0) {
            still + 1
        } else {
            0
        };
        if still == 2 {
            return Ok(Some(from));
        }
    }
    Ok(None)
}
