//! Finding a jump of the equations just ahead of a state.

use crate::autodiff::Point;
use crate::error::Error;
use crate::linear::Fresh;
use crate::memory;
use crate::problem::{Checked, Refusal};

const MAX_HALVINGS: usize = 64;

/// Follows the tangent at `at` over the signed offsets in time from `near` to `far`, and gives the
/// offset just beyond a jump of the residual. A pole is none, nor is a steep slope.
pub(crate) fn find_jump(
    fresh: &mut Fresh,
    problem: &mut Checked<'_>,
    at: Point<'_>,
    (mut near, mut far): (f64, f64),
) -> Result<Option<f64>, Error> {
    let (n, team) = (at.y.len(), &problem.options.team);
    let mut y = memory::filled(0.0, n)?;
    let mut evaluate = |offset: f64, r: &mut [f64]| {
        (0..n).for_each(|j| y[j] = at.y[j] + offset * at.yp[j]);
        let (t, y) = (at.t + offset, &y[..]);
        let evaluated = fresh.residual(problem, Point { t, y, ..at }, r);
        Refusal::if_fatal(evaluated).map(|done| done.is_some())
    };
    let row = || memory::filled(0.0, n);
    let (mut at_near, mut at_far, mut between) = (row()?, row()?, row()?);
    if !evaluate(near, &mut at_near)? || !evaluate(far, &mut at_far)? {
        return Ok(None);
    }
    let whole = memory::collected((0..n).map(|i| at_far[i] - at_near[i]))?;
    // A row that is no further from zero at the far end has changed by rounding alone.
    let rows = memory::indices(n, |i| at_far[i].abs() > 4.0 * at_near[i].abs())?;
    let mut rows = memory::collected(rows.into_iter().map(|i| (i, true)))?;
    let least = f64::EPSILON * (far - near).abs();
    for _ in 0..MAX_HALVINGS {
        let middle = near.midpoint(far);
        if (far - near).abs() <= least.max(0.25 * f64::EPSILON * at.t.abs()) {
            break;
        }
        if !evaluate(middle, &mut between)? {
            return Ok(None);
        }
        // A row that jumps has about all of its change in one half. A smooth one drops out.
        let share = |i: usize| (between[i] - at_near[i]) / whole[i];
        let (is_early, is_late) = (|i| (share(i) - 1.0).abs() < 0.3, |i| share(i).abs() < 0.3);
        let early = team.any(rows.iter().any(|&(i, jumps)| jumps && is_early(i)));
        for (i, jumps) in &mut rows {
            *jumps &= if early { is_early(*i) } else { is_late(*i) };
        }
        if !team.any(rows.iter().any(|&(_, jumps)| jumps)) {
            return Ok(None);
        }
        match early {
            true => far = middle,
            false => (near, _) = (middle, std::mem::swap(&mut at_near, &mut between)),
        }
    }
    Ok(team.any(!rows.is_empty()).then_some(far))
}
