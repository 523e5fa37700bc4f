//! How the time of a root moves.

use crate::autodiff::{Failure, Point, Sweep, Swept, SweptFunction, TimedTape};
use crate::error::Error;
use crate::memory;
use crate::problem::{Checked, Refusal, callback_failed};
use crate::results::Crossing;
use crate::sensitivity::{RootDifferences, Side, Timing, check_function_for_leaks, root_slopes};

const SEVERAL: Timing = Timing::Unknown(
    "several roots meet there whose times move apart, and one handler serves them all; write them \
     with `Events`",
);
const SWITCHES_ITSELF: Timing = Timing::Unknown(
    "the closure itself jumps there, which spoils its differences; write it as a `Model`, or let \
     the handler switch it",
);

pub(super) struct RootSite<'s> {
    pub before: &'s Side,
    pub accelerations: &'s [f64],
    pub step: f64,
}

impl RootSite<'_> {
    /// `at` is the state as the run reached it.
    pub fn timing(
        &self,
        problem: &mut Checked<'_>,
        (tape, differences): (&mut TimedTape, &mut RootDifferences),
        at: Point<'_>,
        crossings: &[Crossing],
    ) -> Result<Timing, Error> {
        let of_level = |slopes| Timing::of_level(slopes, &self.before.yp, self.accelerations);
        let mut crossings = crossings.iter().filter(|crossing| !crossing.jumped);
        if problem.system.model().is_none() && self.residual_jumps(problem, at)? {
            return Ok(SWITCHES_ITSELF);
        }
        if let Some(events) = problem.system.events() {
            let count = problem.options.roots;
            let recorded =
                tape.record_function(at, count, |t, y, p, g| events.roots_on_tape(t, y, p, g));
            recorded.map_err(|failure| match failure {
                Failure::User(error) => callback_failed("the root function", at.t, error),
                other => {
                    (problem.refusal(other, at.t, at.y.len())).into_error(&problem.options.names)
                }
            })?;
            // Each of the others gets a passage of its own.
            let first = crossings.next().expect("one has not jumped");
            let code = SweptFunction(1, |t, y: &[Swept], p: &[Swept], own: &mut [Swept]| {
                let mut g = memory::filled(Swept::default(), count).map_err(Error::from)?;
                events.swept_roots(t, y, p, &mut g)?;
                own[0] = g[first.index];
                Ok(())
            });
            let (title, sweep) = (
                format!("root function {}", first.index),
                &mut Sweep::default(),
            );
            check_function_for_leaks(&title, &code, sweep, at, problem.options)?;
            return Ok(of_level(tape.slopes(first.index)?));
        }
        let mut common: Option<Timing> = None;
        for crossing in crossings {
            let slopes = root_slopes(problem, differences, at, crossing.index, self.step)?;
            let timing = slopes.map_or(Timing::NO_SLOPE, of_level);
            if common
                .as_ref()
                .is_some_and(|common| !common.agrees(&timing, 1e-5))
            {
                return Ok(SEVERAL);
            }
            common = Some(timing);
        }
        Ok(common.expect("one has not jumped"))
    }

    /// Whether the residual changes by more across the root than over a hundred times that distance
    /// on either side.
    fn residual_jumps(&self, problem: &mut Checked<'_>, at: Point<'_>) -> Result<bool, Error> {
        let moment = (1e-7 * self.step.abs()).max(1e3 * f64::EPSILON * at.t.abs());
        let mut residuals: [Vec<f64>; 4] = Default::default();
        for (multiple, r) in [-100.0, -1.0, 1.0, 100.0].into_iter().zip(&mut residuals) {
            let offset = multiple * moment;
            let y = memory::collected(at.y.iter().zip(at.yp).map(|(y, yp)| y + offset * yp))?;
            memory::refill_with_zeros(r, y.len())?;
            if Refusal::if_fatal(problem.residual(at.t + offset, &y, at.yp, r))?.is_none() {
                return Ok(false);
            }
        }
        let [a, b, c, d] = &residuals;
        let beside = |i: usize| (b[i] - a[i]).abs() + (d[i] - c[i]).abs();
        Ok((0..at.y.len()).any(|i| (c[i] - b[i]).abs() > 4.0 * beside(i)))
    }
}
