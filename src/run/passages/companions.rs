//! Telling apart switches that meet at one time only by chance, as with two equal parameters.
//!
//! A slight change of the state and the parameters puts them in a row, and the rates between them
//! show what each one does.

use crate::autodiff::{Slopes, scatter};
use crate::error::Error;
use crate::events::Flow;
use crate::memory;
use crate::problem::Checked;
use crate::sensitivity::{Companion, Side, Timing, dot};

pub(super) const MOST: usize = 256;

pub(super) const TANGLED: Timing = Timing::Unknown(
    "several branches of the model switch there at once, and their times move apart; change a \
     parameter or an initial value slightly",
);

/// The timing of the first switch, and the others as its companions. `flow` was last factored at
/// `before`.
pub(super) fn part(
    problem: &mut Checked<'_>,
    flow: &mut Flow,
    before: &Side,
    mut timings: Vec<Timing>,
    step: f64,
) -> Result<(Timing, Vec<Companion>), Error> {
    if timings.len() < 2 {
        return Ok((timings.pop().unwrap_or(Timing::NO_SLOPE), Vec::new()));
    }
    let (n, tangled) = (before.y.len(), Ok((TANGLED, Vec::new())));
    let mut options = problem.options.clone();
    let sway = |index, stream| 1e-6 * (scatter(index, stream) - 0.4);
    let size = |j: usize| before.y[j].abs() + (step * before.yp[j]).abs();
    let y_change = memory::collected((0..n).map(|j| sway(j, 0) * size(j)))?;
    let p_change =
        memory::collected((0..options.params.len()).map(|k| sway(k, 1) * options.param_scale(k)))?;
    (options.params.iter_mut().zip(&p_change)).for_each(|(p, change)| *p += change);

    // Each with its delay in the direction of the run.
    let mut switches = Vec::new();
    for timing in timings {
        let slopes = match timing {
            Timing::Moving(slopes) => slopes,
            Timing::Fixed => Slopes::zero(n, p_change.len())?,
            unknown => return Ok((unknown, Vec::new())),
        };
        // What has to be solved for is not known closely enough to put them in a row.
        if (0..n)
            .any(|j| slopes.yp[j] != 0.0 || (slopes.y[j] != 0.0 && flow.matrix.is_algebraic(j)))
        {
            return tangled;
        }
        let delay = dot(&slopes.y, &y_change) + dot(&slopes.p, &p_change);
        switches.push((delay * step.signum(), slopes));
    }
    switches.sort_by(|a, b| a.0.total_cmp(&b.0));

    let problem = &mut Checked {
        options: &options,
        ..problem.reborrow()
    };
    let mut sides = Vec::new();
    for (index, &(delay, _)) in switches.iter().enumerate() {
        let next = (switches.get(index + 1)).map_or(2.0 * delay - switches[0].0, |next| next.0);
        if next - delay <= 16.0 * f64::EPSILON * before.t.abs() {
            return tangled;
        }
        let offset = delay.midpoint(next) * step.signum();
        let y =
            memory::collected((0..n).map(|j| before.y[j] + y_change[j] + offset * before.yp[j]))?;
        let (t, yp) = (before.t + offset, memory::copied(&before.yp)?);
        let mut side = Side { t, y, yp };
        if !flow.settle(problem, (t, &mut side.y, &mut side.yp), step)? {
            return tangled;
        }
        sides.push(side);
    }

    let mut switches = switches.into_iter().map(|(_, slopes)| slopes);
    let (first, mut companions) = (switches.next().expect("there are several"), Vec::new());
    for (mut lag, pair) in switches.zip(sides.windows(2)) {
        (lag.entries_mut().zip(first.entries())).for_each(|(lag, first)| *lag -= first);
        let sides = [Side::of(pair[0].point(&[]))?, Side::of(pair[1].point(&[]))?];
        companions.push(Companion { lag, sides });
    }
    Ok((Timing::Moving(first), companions))
}
