//! Taking the state across a switch.

use super::view::margin;
use super::{Branches, Due};
use crate::autodiff::Kinds;
use crate::error::Error;
use crate::problem::{Brink, Checked, Request};
use crate::results::Recovery;
use crate::run::euler::Euler;
use crate::run::passages::Passages;
use crate::run::settler::{Settler, unsettled};
use crate::run::stepper::Stepper;

impl Branches {
    /// Leaves a switch that is due to be found again after the launch.
    pub fn postpone(&mut self) {
        (self.due, self.limit) = (None, None);
    }

    /// If the run stands at the switch that is due, puts it on the far side with consistent values.
    /// A launch must follow.
    pub fn cross(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        (euler, settler): (&mut Euler, &mut Settler),
        passages: &mut Passages,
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
        settler.note_step(span, aim);
        let (step, resolution) = (settler.step, settler.resolution(t));
        if self.chatter.count == 0 {
            let remedy = "the run restarted there, as it does at any later switch that needs it";
            Recovery::note(
                &mut stepper.recoveries,
                t,
                "a branch of the model switched",
                remedy,
            );
        }
        self.attention.note_restart(switch.kinds);
        let on_state = switch.kinds.meets(Kinds::STATE);
        let limit = problem.options.limits.events.max(10_000_000);
        self.chatter.note([t, aim, resolution], on_state, limit)?;

        let [before, after] = &mut self.work.ends;
        let moment = margin(resolution).copysign(step);
        if problem.options.rewritten && jumps && !stepper.is_written() {
            let sides = [&*before, &*after].map(|side| side.point(&problem.options.params));
            problem.rewrite(Request::Cross(Brink {
                sides,
                moment,
                on_state,
            }))?;
        }
        if jumps && self.derivatives {
            let at = before.point(&problem.options.params);
            passages.reach_switch(stepper, problem, settler, at, &self.flipped)?;
        }
        // At a stop time the run may be across already, and a handler may have been at work.
        let is_untouched = match problem.options.rewritten {
            true => !stepper.is_written(),
            false => span.count == 0 || stepper.state().0 == before.y,
        };
        let is_across = (t - switch.after) * step > 0.0;
        if !is_untouched || is_across {
            after.set(if is_across { t } else { switch.after }, stepper.state())?;
        } else if on_state && self.chatter.at_once > 0 {
            // Rounding may have sent it back the last time.
            let push = resolution.copysign(step) * f64::from(self.chatter.at_once).min(8.0).exp2();
            (after.y.iter_mut().zip(&after.yp)).for_each(|(y, yp)| *y += push * yp);
            after.t += push;
        }
        if problem.options.rewritten {
            after.t += moment;
            if !stepper.is_written() {
                (after.y.iter_mut().zip(&after.yp)).for_each(|(y, yp)| *y += moment * yp);
            }
        }
        stepper.place(after.t, after.parts());
        if !settler.settle(stepper, problem, euler)? && jumps {
            return Err(unsettled("a branch of the model switches", t));
        }
        passages.cross(stepper, problem, settler, None)
    }
}
