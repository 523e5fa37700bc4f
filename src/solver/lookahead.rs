//! Looking just past a root, to see where its function is heading.

use super::departure::{Held, Suspect};
use super::session::Session;
use crate::error::Error;
use crate::memory;
use crate::problem::Checked;

impl Session {
    /// Works out where the root functions that have just fired are heading.
    pub fn plan_departures(
        &mut self,
        problem: &mut Checked<'_>,
        direction: f64,
    ) -> Result<(), Error> {
        let (t, departures) = (self.t, &mut self.work.departures);
        let moments = self.roots.recent(t).map(|(_, last)| last.moment);
        // These are from before the restart, or from an attempt that failed half way.
        departures.held.clear();
        departures.suspects.clear();
        if let Some(duration) = moments.reduce(f64::max) {
            let (y, yp) = self.integrator.state();
            let [later_y, now, later] = &mut departures.work;
            memory::refill_with_zeros(later_y, y.len())?;
            memory::refill_with_zeros(now, problem.options.roots)?;
            memory::refill_with_zeros(later, problem.options.roots)?;
            let offset = duration * direction;
            for ((later_y, y), yp) in later_y.iter_mut().zip(y).zip(yp) {
                *later_y = y + offset * yp;
            }
            problem.roots(t, y, yp, now)?;
            problem.roots(t + offset, later_y, yp, later)?;

            // A correction leaves the derivatives of algebraic variables as they were.
            let rates_are_stale =
                problem.options.initcond.is_none() || !problem.options.algebraic.is_empty();
            let epoch = self.roots.epoch;
            for (index, last) in self.roots.recent(t) {
                let (now, later) = (now[index], later[index]);
                if last.came_from(now) {
                    continue;
                }
                let (value, duration) = match (last.came_from(later), last.jumped) {
                    // A bounce: it counts as back already.
                    (true, true) => (later, duration),
                    // The equations have switched: it counts as across, so its return is an event.
                    (true, false) => (-later, 0.0),
                    // It goes on, and must not be found at zero again by a minute first step.
                    (false, _) if now == 0.0 => (later, duration),
                    (false, _) => (0.0, 0.0),
                };
                if last.jumped && last.came_from(later) {
                    last.bounced_in = Some(epoch);
                } else if last.jumped && rates_are_stale {
                    last.may_have_bounced = true;
                    let suspect = Suspect {
                        index,
                        event: *last,
                        bounced: false,
                    };
                    memory::push(&mut departures.suspects, suspect)?;
                    continue;
                }
                if value == 0.0 {
                    continue;
                }
                let held = Held {
                    index,
                    value,
                    duration,
                    band: None,
                };
                memory::push(&mut departures.held, held)?;
            }
        }
        self.carry_signs_over(problem)?;
        self.work.departures.due = false;
        Ok(())
    }

    /// IDA gives up if a function is still exactly zero just after its root, as a slow one is by
    /// rounding alone. If it does leave zero within the step, this arranges to go on.
    pub fn leaves_zero(&mut self, problem: &mut Checked<'_>) -> Result<bool, Error> {
        let t = self.t;
        if self.roots.recent(t).next().is_none() {
            return Ok(false);
        }
        let later = t + 0.1 * self.integrator.probe().last_step();
        let [.., g] = &mut self.work.departures.work;
        memory::refill_with_zeros(g, problem.options.roots)?;
        let (y, yp) = self.integrator.interpolate(later)?;
        problem.roots(later, y, yp, g)?;

        Ok(self.roots.recent(t).all(|(index, _)| g[index] != 0.0))
    }
}
