//! Values that only the time derivatives of the equations determine, as the multipliers of index 2.
//!
//! Three minute implicit Euler steps find them without being told which equations to differentiate.
//! The first takes up what the constraints are off by, and the other two are extrapolated back.

use super::newton::Newton;
use super::plain::Plain;
use super::roles::Roles;
use super::site::Site;
use crate::error::Error;
use crate::memory;

/// The time scales to try, and the step as a share of them.
const SCALES: [f64; 7] = [1.0, 1e-3, 1e3, 1e-6, 1e6, 1e-9, 1e-12];
const SHARE: f64 = 1e-7;
const ACCURACY: f64 = 1e-5;

/// The direction of the run, 1 or -1, and the step within which the start was interpolated, or 0.
pub(super) type StartTiming = (f64, f64);

/// Finds x' and z, and leaves them as they are in `start` if they are right there. `None` if x
/// itself breaks a constraint, or the index is too high. An interpolated x is put on its constraints.
pub(super) fn solve(
    site: &mut Site<'_>,
    roles: &Roles,
    start: &[f64],
    (direction, blur): StartTiming,
) -> Result<Option<Vec<f64>>, Error> {
    let (t, n) = (site.t, site.n);
    let unknown = |j: usize| if roles.is_algebraic(j) { j } else { n + j };
    let (mut best, mut last_step) = (None, 0.0);
    for scale in SCALES {
        // Far from t = 0, the rounding of the time shows in the equations.
        let rounding = f64::EPSILON * t.abs();
        let size = (SHARE * scale)
            .max((rounding * scale).sqrt())
            .max(16.0 * rounding);
        let step = (t + direction * size) - t;
        if std::mem::replace(&mut last_step, step) == step {
            continue;
        }
        let found = look_ahead(site, roles, start, (step, blur));
        site.t = t;
        let Some((state, error)) = found? else {
            continue;
        };
        let magnitude = site.team.largest((0..n).map(|j| state[unknown(j)]));
        let is_accurate = error <= ACCURACY * magnitude;
        // Where all the unknowns are zero, no step has a small relative error.
        if is_accurate || (best.is_none() && error <= ACCURACY) {
            best = Some((state, error));
        }
        if is_accurate {
            break;
        }
    }
    let Some((found, error)) = best else {
        return Ok(None);
    };
    let mut state = memory::copied(start)?;
    let is_right = |k: usize| {
        let slack = 10.0 * (error + site.allowed(k, found[k])) + ACCURACY * found[k].abs();
        (state[k] - found[k]).abs() <= slack
    };
    if !site.team.all((0..n).map(unknown).all(is_right)) {
        for k in (0..n).map(unknown) {
            state[k] = if site.allows(k, found[k]) {
                found[k]
            } else {
                0.0
            };
        }
    }
    for j in (0..n).filter(|&j| blur > 0.0 && !roles.is_algebraic(j)) {
        if (found[j] - start[j]).abs() > site.allowed(j, start[j]) && site.allows(j, found[j]) {
            state[j] = found[j];
        }
    }
    Ok(Some(state))
}

/// The state at the start according to steps of this size, and the largest error of an unknown.
fn look_ahead(
    site: &mut Site<'_>,
    roles: &Roles,
    start: &[f64],
    (step, blur): (f64, f64),
) -> Result<Option<(Vec<f64>, f64)>, Error> {
    let (n, moves) = (site.n, roles.moves(step)?);
    let newton = Newton {
        iterations: 50,
        ..Newton::new(roles.linear_in_rates)
    };
    let (mut state, mut before) = (memory::copied(start)?, memory::copied(start)?);
    let differential = || (0..n).filter(|&j| !roles.is_algebraic(j));
    for _ in 0..3 {
        before.copy_from_slice(&state);
        differential().for_each(|j| state[j] += step * state[n + j]);
        site.t += step;
        if !newton.solve(site, &mut Plain::new(&moves, None), &mut state)? {
            return Ok(None);
        }
    }
    let unknowns = (0..n).map(|j| if roles.is_algebraic(j) { j } else { n + j });
    let spread = site.team.largest(unknowns.map(|k| state[k] - before[k]));
    let rounding = f64::EPSILON * site.team.largest(differential().map(|j| state[j])) / step.abs();
    (state.iter_mut().zip(&before)).for_each(|(last, before)| *last = 3.0 * before - 2.0 * *last);
    let stays = |j: usize| {
        (state[j] - start[j]).abs()
            <= 10.0 * site.allowed(j, start[j].abs() + blur * start[n + j].abs())
                + step.abs() * (spread + rounding) * 10.0
    };
    let stayed = site.team.all(differential().all(stays));
    Ok(stayed.then_some((state, spread + rounding)))
}
