//! Moving a session towards a time, around the corners of `IDASolve`.

use super::session::{Arrival, Attempt, Restart, Session, check_finite};
use super::stops::check_ahead;
use crate::error::{Error, require};
use crate::ffi::{Task, flags};
use crate::memory;
use crate::problem::{Checked, Options};
use crate::results::{Flag, Step};

/// Whether IDA would refuse, or fail, to take a first step from one time to the other.
pub(crate) fn indistinguishable(a: f64, b: f64) -> bool {
    (a - b).abs() <= 4.0 * f64::EPSILON * (a.abs() + b.abs()) + 1e-290
}

impl Session {
    /// Integrates up to `target` (or for one step towards it), or to an event on the way.
    pub fn advance(
        &mut self,
        problem: &mut Checked<'_>,
        target: f64,
        task: Task,
    ) -> Result<Arrival, Error> {
        if let Some(arrival) = self.undelivered.take() {
            return Ok(arrival);
        }
        let options = problem.options;
        let at_target = Arrival {
            t: target,
            flag: Flag::Success,
        };
        if self.direction.is_none() && indistinguishable(self.t, target) {
            require!(
                task == Task::Normal,
                "`towards` is {target}, where the run already is; give a time that shows which way \
                 to go"
            );
            return Ok(at_target);
        }
        let direction = self.settle_direction(target)?;
        loop {
            if let Some(restart) = self.pending {
                self.restart(problem, restart)?;
            }
            let steps = self.integrator.probe().steps();
            let now = self.t;
            let here =
                |t: f64| (t - now) * direction <= 0.0 || (steps == 0 && indistinguishable(now, t));
            // Asked again for the time that it has just returned, IDA repeats a root that is there.
            let arrived = task == Task::Normal && here(target);
            let stop = self.stops.next(&options.stop_times, direction);
            if let Some(stop) = stop.filter(|&stop| here(stop) && (arrived || steps == 0)) {
                self.stops.pass(stop);
                return Ok(Arrival {
                    t: stop,
                    flag: Flag::TstopReturn,
                });
            }
            if arrived {
                return Ok(at_target);
            }
            if !self.arm(stop, direction)? {
                // The state is interpolated, and may not meet tolerances that have just been tightened.
                self.pending = Some(Restart::Corrected);
                continue;
            }
            // Sent to within rounding of a stop time, IDA goes on to it without looking for roots.
            let adjoins = |stop: &f64| {
                let longest_step = 3.0 * (stop - self.start.t).abs();
                (stop - target).abs() <= 100.0 * f64::EPSILON * (stop.abs() + longest_step)
            };
            let mut target = stop
                .filter(|stop| options.roots > 0 && adjoins(stop))
                .unwrap_or(target);
            if self.work.departures.due {
                self.plan_departures(problem, direction)?;
            }
            if steps == 0 {
                // In one-step mode the target is only a hint, which a restart may have overtaken.
                if here(target) {
                    target = options.initcond_horizon(self.t, self.direction);
                }
                // IDA tries a thousandth of the way, and must not lose that in the rounding of t.
                let least = 4.0 * f64::EPSILON * now.abs();
                let too_near = (1e-3 * (target - now).abs() < least).then_some(least);
                let size = options.first_step_size.or(too_near);
                (self.integrator).set_first_step(size.map_or(0.0, |size| size * direction))?;
            } else if task == Task::OneStep {
                // IDA would step over a stop time that lies beyond that hint.
                target = stop.unwrap_or(target);
            }
            if let Some(flag) = self.call_ida(problem, target, task, steps)? {
                return Ok(Arrival { t: self.t, flag });
            }
            if self.t == now && steps > 0 {
                // With two functions at zero within rounding, IDA gives the same root for ever.
                self.pending = Some(Restart::AsIs);
            }
        }
    }

    fn settle_direction(&mut self, target: f64) -> Result<f64, Error> {
        if let Some(direction) = self.direction {
            return Ok(direction);
        }
        let direction = (target - self.t).signum();
        check_ahead(self.stops.single, self.t, Some(direction))?;
        Ok(*self.direction.insert(direction))
    }

    /// Gives IDA the next stop time, unless it has already stepped beyond it.
    fn arm(&mut self, stop: Option<f64>, direction: f64) -> Result<bool, Error> {
        if stop != self.armed {
            let reached = self.integrator.probe().time();
            if stop.is_some_and(|stop| (stop - reached) * direction < 0.0) {
                return Ok(false);
            }
            self.integrator.set_stop_time(stop)?;
            self.armed = stop;
        }
        Ok(true)
    }

    /// One call of `IDASolve`. Gives no flag if it ended at a root that is not to be reported.
    fn call_ida(
        &mut self,
        problem: &mut Checked<'_>,
        target: f64,
        task: Task,
        steps_before: u64,
    ) -> Result<Option<Flag>, Error> {
        let attempt = Attempt {
            correcting_start: false,
            from: self.t,
            target,
            steps_before,
        };
        let (code, t) = self.call(problem, |integrator, adapter| {
            integrator.solve(adapter, target, task)
        })?;
        // The last step of a call has not been seen by any callback.
        let looked = self.work.watch.look(problem, self.integrator.probe());
        if code < 0 || self.work.fatal.is_some() {
            if let Err(error) = looked {
                self.work.fatal.get_or_insert(error);
            }
            return self.recover(problem, code, attempt).map(|()| None);
        }
        self.t = t;
        let heard = looked.and(self.pass_on(problem, &self.integrator.take_messages()));
        self.read_extras(t)?;
        self.check_finite(problem.options)?;
        let flag = match code {
            flags::IDA_ROOT_RETURN => self
                .screen_root(problem.options)?
                .then_some(Flag::RootReturn),
            flags::IDA_TSTOP_RETURN => {
                self.armed = None;
                self.stops.pass(t);
                Some(Flag::TstopReturn)
            }
            _ => Some(Flag::Success),
        };
        if heard.is_err() {
            let event = flag.filter(|&flag| flag != Flag::Success);
            self.undelivered = event.map(|flag| Arrival { t, flag });
        }
        heard.map(|()| flag)
    }

    /// Gets past a failed call with a restart, if it failed only over a root of a slow function, or
    /// over the guessed derivatives of algebraic variables.
    #[cold]
    fn recover(
        &mut self,
        problem: &mut Checked<'_>,
        code: i32,
        attempt: Attempt,
    ) -> Result<(), Error> {
        let steps = self.integrator.probe().steps();
        let at_once = steps > 0 && steps == attempt.steps_before;
        if code == flags::IDA_ILL_INPUT && at_once && self.work.fatal.is_none() {
            match self.leaves_zero(problem) {
                Ok(true) => {
                    self.integrator.take_messages();
                    self.pending = Some(Restart::AsIs);
                    return self.integrator.return_to(self.t);
                }
                Ok(false) => {}
                Err(error) => self.work.fatal = Some(error),
            }
        }
        // The restart is not corrected again, so there is only one second try.
        let guessed = steps == 0 && self.start.corrected;
        if code == flags::IDA_ERR_FAIL
            && guessed
            && self.work.fatal.is_none()
            && self.learn_algebraic_rates(problem.options)?
        {
            self.integrator.take_messages();
            return self.return_to_accepted_state(code, steps);
        }
        self.conclude(problem, code, attempt)
    }

    fn screen_root(&mut self, options: &Options) -> Result<bool, Error> {
        self.roots.crossings.clear();
        self.integrator.read_crossings(&mut self.roots.crossings)?;
        for suspect in self.work.departures.suspects.drain(..) {
            if suspect.bounced {
                self.roots.note_unannounced_bounce(suspect.index);
            }
        }
        (self.roots).screen(self.t, self.start.t, &self.integrator.probe(), options)?;
        Ok(!self.roots.crossings.is_empty())
    }

    /// The state at `t`, which must lie within the last step. The session stays where it is.
    pub fn interpolate(&mut self, t: f64, options: &Options) -> Result<Step, Error> {
        if t == self.t {
            return Ok(self.step(t, Flag::Success, options)?);
        }
        let probe = self.integrator.probe();
        let (end, size) = match self.pending.is_none() && probe.steps() > 0 {
            true => (probe.time(), probe.last_step()),
            false => (self.t, 0.0),
        };
        let (low, high) = (end.min(end - size), end.max(end - size));
        let rounding = 4.0 * f64::EPSILON * (end.abs() + size.abs());
        require!(
            (low - rounding..=high + rounding).contains(&t),
            "t = {t} is outside the last internal step, from {} to {end}; ask for times in the \
             order of the run, or use `dense_output` and `Solution::at`",
            end - size
        );
        if size == 0.0 {
            return Ok(self.step(t, Flag::Success, options)?);
        }
        self.read_extras(t)?;
        let step = self.step(t, Flag::Success, options);
        self.read_extras(self.t)?;
        let mut step = step?;
        let (y, yp) = self.integrator.interpolate(t)?;
        (step.y, step.ydot) = (memory::copied(y)?.into(), memory::copied(yp)?.into());
        check_finite(&step.as_row(), options)?;
        Ok(step)
    }
}
