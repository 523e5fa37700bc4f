//! A model's branches as events that nobody declared.
//!
//! IDA integrates the model as it is written. After each step, its polynomial is searched for
//! switches, up to the end of the step to come. One that only bends the solution is left to IDA,
//! unless the step has missed what lies between two. One at which the residual jumps is never shown
//! to IDA: a step is stopped just short of it, the polynomial carries the solution the rest of the
//! way, and the run restarts on the far side.

mod crossing;
mod view;

use self::view::{View, ViewWork, margin};
use super::stepper::Stepper;
use crate::autodiff::{Kinds, Outlook};
use crate::error::Error;
use crate::events::{Attention, Chatter, Span, Switch};
use crate::problem::Checked;

/// The share of a step by which its polynomial may be extended.
const REACH: f64 = 0.3;
/// The share of the way to a jump at which a step is stopped, so that the jump is within reach.
const APPROACH: f64 = 0.85;
/// For so many steps ahead, a model that branches only on time is cleared at once.
const FORESIGHT: f64 = 32.0;

#[derive(Default)]
pub(super) struct Branches {
    /// There may be branches to watch.
    active: bool,
    /// The step count and the stop time of the last review since the launch.
    reviewed: Option<(u64, Option<f64>)>,
    /// The next step may go no further.
    limit: Option<f64>,
    /// No branch on time switches before this.
    quiet_until: Option<f64>,
    /// The last switch or launch.
    last_switch: f64,
    last_step: f64,
    /// Where the next step to review begins. Its end less its size would be off by rounding.
    step_start: f64,
    /// The last step ends at this switch, whose sides are in `work.ends`.
    due: Option<Due>,
    /// If derivatives are taken: the numbers of the jumps that flip there.
    flipped: Vec<usize>,
    /// Derivatives are taken of this run.
    derivatives: bool,
    attention: Attention,
    chatter: Chatter,
    work: ViewWork,
}

#[derive(Clone, Copy)]
struct Due {
    switch: Switch,
    jumps: bool,
    /// Where the run was heading.
    aim: f64,
}

impl Branches {
    /// Forgets the last run.
    pub fn begin(&mut self, derivatives: bool) {
        (self.attention, self.chatter) = Default::default();
        (self.due, self.limit, self.derivatives) = (None, None, derivatives);
        self.work.fresh.reset();
        (self.work.evaluations, self.work.peeks) = (0, false);
    }

    pub fn after_launch(&mut self, problem: &Checked<'_>, t: f64) {
        self.active = problem.options.safeguards() && problem.system.model().is_some();
        (self.reviewed, self.quiet_until, self.due, self.limit) = (None, None, None, None);
        (self.last_switch, self.last_step) = (t, 0.0);
        self.step_start = t;
        self.work.seam.iter_mut().for_each(|seam| seam.t = f64::NAN);
    }

    /// The evaluations of the model.
    pub fn calls(&self) -> u64 {
        self.work.evaluations + self.work.fresh.calls()
    }

    /// Whether there is nothing to look for after a step.
    pub fn are_idle(&self) -> bool {
        !self.active && self.due.is_none()
    }

    /// Whether the run must restart at the end of the last step.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.due.is_some()
    }

    /// `t`, unless rounding would decide its side of the switch that is due.
    #[inline]
    pub fn near_side(&self, t: f64, span: Span) -> f64 {
        match self.due.filter(|_| span.count > 0) {
            Some(Due { switch, .. }) if (t - switch.before).abs() <= span.resolution() => {
                switch.before - margin(span.resolution().copysign(span.size))
            }
            _ => t,
        }
    }

    /// Where the next step must end at the latest.
    #[inline]
    pub fn nearer(&mut self, stop: Option<f64>, stepper: &Stepper, aim: f64) -> Option<f64> {
        let Some(limit) = self.limit.take() else {
            return stop;
        };
        let span = stepper.span();
        let direction = if span.count > 0 {
            span.size
        } else {
            aim - span.end
        };
        let room = |from: f64, to: f64| (to - from) * direction.signum() > 4.0 * span.resolution();
        match room(span.end, limit) && stop.is_none_or(|stop| room(limit, stop)) {
            true => Some(limit),
            false => stop,
        }
    }

    /// Looks for switches in the last step and the next, once for each step and stop time. It may
    /// move the end of the last step to one.
    #[inline]
    pub fn review(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        aim: f64,
        stop: Option<f64>,
    ) -> Result<(), Error> {
        let key = Some((stepper.span().count, stop));
        if !self.active || self.reviewed == key || self.due.is_some() {
            return Ok(());
        }
        let is_new = self
            .reviewed
            .is_none_or(|(count, _)| count != stepper.span().count);
        let mut work = std::mem::take(&mut self.work);
        let watched = Kinds::ALL.without(self.attention.neglected(self.derivatives));
        let (evaluations, step_start) = (work.evaluations, self.step_start);
        let view = &mut View {
            stepper,
            problem,
            work: &mut work,
            watched,
        };
        let mut outcome = self.survey(view, is_new, aim, stop);
        if self.due.is_none() && self.attention.present.meets(Kinds::STATE_JUMPS) {
            outcome = outcome.and_then(|()| view.keep_seam());
        }
        (self.attention).spend((work.evaluations - evaluations).saturating_sub(2) as u32);
        self.work = work;
        match outcome {
            Ok(()) => self.reviewed = key,
            Err(_) => self.step_start = step_start,
        }
        outcome
    }

    fn survey(
        &mut self,
        view: &mut View<'_, '_>,
        is_new: bool,
        aim: f64,
        stop: Option<f64>,
    ) -> Result<(), Error> {
        let span = view.stepper.span();
        let may_leak = self.derivatives && view.work.peeks;
        if may_leak && is_new && (span.count.is_power_of_two() || span.count.is_multiple_of(16)) {
            view.check_for_leaks()?;
        }
        let next = match span.count {
            0 => first_step(view.stepper, view.problem, aim),
            _ => span
                .next
                .abs()
                .max(REACH * span.size.abs())
                .copysign(span.size),
        };
        let next = next.abs().max(20.0 * span.resolution()).copysign(next);
        let short_of_stop = |t: f64| stop.filter(|stop| (t - stop) * next > 0.0).unwrap_or(t);
        let from = std::mem::replace(&mut self.step_start, span.end);
        let horizon = short_of_stop(span.end + next);
        if (horizon - from) * next <= 0.0 {
            return Ok(());
        }

        // Where steps double, the error control sees nothing, and where they collapse it is stuck.
        let stuck = is_new && span.count > 0 && self.attention.note_step(span.size);
        let doubles =
            span.size.abs() > 1.9 * std::mem::replace(&mut self.last_step, span.size.abs());
        let is_warming_up = span.count <= 12 && span.size.abs() < 1e-3 * (aim - from).abs();
        let blind = doubles && !is_warming_up;
        let (usual, present) = (view.watched, self.attention.present);
        let is_curious =
            span.count == 0 || stuck || (blind && present.without(usual) != Kinds::NONE);
        if !is_curious && !present.without(Kinds::TIMED).meets(usual) {
            let is_quiet = |until: f64| (until - horizon) * next > 0.0;
            if self.quiet_until.is_none_or(|until| !is_quiet(until)) {
                let far = span.end + FORESIGHT * next;
                let outlook = view.look_at_time(from, far)?;
                self.attention.take_census(&outlook);
                self.quiet_until = Some(from + 0.999 * outlook.clear * (far - from));
                view.watched = usual;
            }
            let still_so = self.attention.present == present;
            if self.quiet_until.is_some_and(is_quiet) && still_so {
                return Ok(());
            }
        }
        self.quiet_until = None;
        view.watched = if is_curious { Kinds::ALL } else { usual };
        let outlook = view.look(from, horizon)?;
        self.attention.take_census(&outlook);
        self.active =
            self.attention.present != Kinds::NONE || (self.derivatives && view.work.peeks);
        let usual = Kinds::ALL.without(self.attention.neglected(self.derivatives));
        // Many switches in one step are a front on its way, unless they leave no trace.
        let is_routine = outlook.doubts > 8 && view.watched != usual && !stuck;
        let first = match is_routine && outlook.dips == 0 && view.has_felt_something()? {
            true => None,
            false => Some(outlook),
        };
        if first.is_none() {
            view.watched = usual;
        }
        self.follow(view, (from, horizon), first, stuck, (aim, stop))
    }

    /// Goes from switch to switch, up to the first that the run must mind.
    fn follow(
        &mut self,
        view: &mut View<'_, '_>,
        (mut from, horizon): (f64, f64),
        mut first: Option<Outlook>,
        stuck: bool,
        (aim, stop): (f64, Option<f64>),
    ) -> Result<(), Error> {
        let (span, length) = (view.stepper.span(), horizon - from);
        let resolution = span.resolution().max(100.0 * f64::EPSILON * length.abs());
        let kink_width = if self.derivatives { 0.0 } else { 1e-6 };
        let credit = self.attention.credit_for_kinks();
        let spent = view.work.evaluations;
        for passed in 0_u32.. {
            let Some(switch) = view.first_switch((from, horizon), kink_width, first.take())? else {
                break;
            };
            let ahead = (switch.before - span.end) * length.signum();
            let jumps = switch.kinds.meets(Kinds::JUMPS) && view.residual_jumps(stop, length)?;
            // Derivatives may jump where the residual does not.
            let matters = self.derivatives
                && switch.kinds != Kinds::FLANKS
                && (stuck || span.count == 0 || passed > 0 || switch.kinds != Kinds::STATE_KINKS);
            let unsampled = (from - self.last_switch).abs() < 0.25 * (switch.before - from).abs();
            if ahead < 0.0 && unsampled && view.misses_something(from, switch.before)? {
                let t = from + 1e-6 * (switch.before - from);
                view.look(t, t)?;
                self.limit = Some(from + 0.25 * (switch.before - from));
                let switch = Switch {
                    before: t,
                    after: t,
                    ..switch
                };
                view.stepper.end_step_at(t);
                self.due = Some(Due {
                    switch,
                    jumps: false,
                    aim,
                });
                break;
            }
            let reach = (REACH * span.size.abs().min(span.next.abs())).max(10.0 * resolution);
            let too_many = passed >= 200
                && (from - span.start()).abs() > 1e-3 * length.abs()
                && (credit.is_none() || switch.kinds != Kinds::STATE_KINKS);
            let limit = |share: f64| Some(span.end + share * (switch.before - span.end));
            if (jumps || matters || too_many) && ahead <= reach {
                if jumps && self.derivatives {
                    view.watched = Kinds::JUMPS;
                    view.evaluate(Some(&mut self.flipped))?;
                }
                view.stepper.end_step_at(switch.before);
                self.due = Some(Due { switch, jumps, aim });
                break;
            } else if jumps || matters {
                self.limit = self.limit.or(limit(APPROACH));
                break;
            } else if span.count == 0 && ahead > reach {
                // No step has yet seen what lies before it.
                self.limit = self.limit.or(limit(0.5));
                break;
            } else if ahead < 0.0 {
                self.last_switch = switch.after;
            }
            // Kinks in the step to come will be seen again once it has been taken.
            if credit.is_some_and(|credit| ahead > 0.0 || view.work.evaluations - spent > credit) {
                view.watched = view.watched.without(Kinds::STATE_KINKS);
            }
            // Rounding can make a branch switch at every number.
            from = switch.after + length * (f64::from(passed) / 8.0 - 50.0).exp2();
            if (horizon - from) * length <= 0.0 {
                break;
            }
        }
        Ok(())
    }
}

/// The longest step that IDA would try first.
fn first_step(stepper: &Stepper, problem: &Checked<'_>, aim: f64) -> f64 {
    let origin = stepper.origin();
    let weighted = |j: usize| (origin.yp[j] / problem.tolerances.allowed(j, origin.y[j])).powi(2);
    let speed = ((0..origin.y.len()).map(weighted).sum::<f64>() / origin.y.len() as f64).sqrt();
    let own = (1e-3 * (aim - origin.t).abs()).min(speed.recip());
    let size = problem.options.first_step_size.map_or(own, f64::abs);
    size.copysign(aim - origin.t)
}
