//! Taking the state across a switch.

use super::{Branches, Due};
use crate::autodiff::Kinds;
use crate::error::{Error, ErrorKind};
use crate::events::Flow;
use crate::names::Number;
use crate::problem::Checked;
use crate::results::Recovery;
use crate::run::euler::Euler;
use crate::run::stepper::Stepper;

impl Branches {
    /// If the run stands at the switch that is due, puts it on the far side with consistent values.
    /// A launch must follow.
    pub fn cross(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        euler: &mut Euler,
    ) -> Result<(), Error> {
        let (span, t) = (stepper.span(), stepper.t());
        let is_here = |due: &Due| {
            let past = (t - due.switch.before) * (due.switch.after - due.switch.before).signum();
            span.count == 0 || (0.0..=2.0 * span.resolution()).contains(&past)
        };
        let Some(Due { switch, jumps, aim }) = self.due.take().filter(is_here) else {
            self.limit = None;
            return Ok(());
        };
        let step = if span.count > 0 {
            span.size
        } else {
            1e-3 * (aim - t)
        };
        let resolution = 100.0 * f64::EPSILON * (t.abs() + step.abs());
        if self.chatter.count == 0 {
            let remedy = "the run restarted there, as it does at any later switch that needs it";
            Recovery::note(
                &mut stepper.recoveries,
                t,
                "a branch of the model switched",
                remedy,
            );
        }
        self.attention.note_restart();
        let on_state = switch.kinds.meets(Kinds::STATE);
        (self.chatter).note(
            [t, aim, resolution],
            on_state,
            problem.options.limits.events.max(10_000_000),
        )?;

        // At a stop time the run may be across already, and a handler may have been at work.
        let [before, after] = &mut self.work.ends;
        let is_untouched = span.count == 0 || stepper.state().0 == before.y;
        if !is_untouched || (t - switch.after) * step > 0.0 {
            let t = if (t - switch.after) * step > 0.0 {
                t
            } else {
                switch.after
            };
            after.set(t, stepper.state())?;
        } else if on_state && self.chatter.at_once > 0 {
            // Rounding may have sent it back the last time.
            let push = resolution.copysign(step) * f64::from(self.chatter.at_once).min(8.0).exp2();
            (after.y.iter_mut().zip(&after.yp)).for_each(|(y, yp)| *y += push * yp);
            after.t += push;
        }
        stepper.place(after.t, after.parts());

        let flow = match &mut self.flow {
            Some(flow) => flow,
            None => self.flow.insert(Flow::new(after.y.len())?),
        };
        let (y, yp) = stepper.state_mut();
        if flow.settle(problem, (after.t, y, yp), step)? {
            return flow.complete_rates(problem, (after.t, y, yp), step);
        }
        // Implicit steps need no division into differential and algebraic variables.
        let size = (1e3 * resolution).max(1e-7 * step.abs()).copysign(step);
        euler.state.set(after.t, after.parts())?;
        for _ in 0..3 {
            if !euler.prepare(problem, size)? || !euler.step(problem, size)? {
                stepper.place(after.t, after.parts());
                return if jumps { Err(no_far_side(t)) } else { Ok(()) };
            }
        }
        let state = &mut euler.state;
        (state.y.iter_mut().zip(&state.yp)).for_each(|(y, yp)| *y -= 3.0 * size * yp);
        stepper.place(after.t, state.parts());
        Ok(())
    }
}

fn no_far_side(t: f64) -> Error {
    let message = format!(
        "a branch of the model switches at t = {}, and no values were found that satisfy the \
         equations beyond it; check that they determine every variable on both sides",
        Number(t)
    );
    Error::new(ErrorKind::InitCond, message)
}
