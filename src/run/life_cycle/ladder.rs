//! What to try, in order, when IDA gives up, stalls or crawls.

use super::{ActiveRun, Restart, Stage};
use crate::audit::{Slowness, find_jump};
use crate::error::Error;
use crate::ffi::flags;
use crate::linear::Trust;
use crate::memory;
use crate::problem::{Checked, Options};
use crate::run::failure::Leg;

/// A start whose variables must move by more than this many tolerances is the user's to correct.
const GROSS: f64 = 100.0;
/// The most jumps in a row that may lie within rounding of each other.
const MAX_CROWDED_JUMPS: u32 = 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hitch {
    /// With IDA's flag.
    Failure(i32),
    Slow(Slowness),
}

#[derive(Clone, Copy)]
enum Rung {
    Loosen,
    /// As a share of the way to go.
    FirstStep(f64),
    Settle,
    /// With a step that ends at this share of the way to the trouble.
    RunUp(f64),
    Careful,
    Reconcile,
    Restart,
    LowerOrder,
}

/// A jump is looked for before any of these. Careful differences must come before a lower order,
/// which would let a run with a poor matrix finish, and finish wrong.
const RUNGS: [Rung; 15] = [
    Rung::RunUp(0.5),
    Rung::RunUp(0.62),
    Rung::RunUp(0.41),
    Rung::RunUp(0.73),
    Rung::RunUp(0.56),
    Rung::Loosen,
    Rung::FirstStep(1e-6),
    Rung::Settle,
    Rung::FirstStep(1e-4),
    Rung::FirstStep(1e-8),
    Rung::FirstStep(1e-5),
    Rung::Careful,
    Rung::Reconcile,
    Rung::Restart,
    Rung::LowerOrder,
];

#[derive(Default)]
pub(super) struct Ladder {
    /// For the next launch alone.
    pub first_step: Option<f64>,
    /// The furthest time at which there was trouble, and the rungs used up there.
    furthest: Option<f64>,
    climbed: usize,
    /// The time of the last jump, and how many came just before it.
    jump: Option<(f64, u32)>,
}

/// The trouble at hand.
struct Plight {
    hitch: Hitch,
    t: f64,
    /// The signed way from the last launch to the target.
    distance: f64,
    is_at_start: bool,
    stop: Option<f64>,
}

impl ActiveRun {
    /// Arranges another try if there is one left. The run stands at its last accepted state.
    #[cold]
    pub(super) fn recover(
        &mut self,
        problem: &mut Checked<'_>,
        hitch: Hitch,
        leg: Leg,
    ) -> Result<bool, Error> {
        if !may_recover(hitch, problem.options) || !self.can_go_on() {
            return Ok(false);
        }
        let (t, origin) = (self.t(), self.stepper.origin().t);
        let (distance, direction) = (leg.target - origin, self.direction.unwrap_or(1.0));
        let plight = Plight {
            hitch,
            t,
            distance,
            is_at_start: self.stepper.span().count <= 100 && (t - origin) / distance <= 1e-6,
            stop: self.stops.next(&problem.options.stop_times, direction),
        };
        let is_new = |furthest: f64| (t - furthest) * direction > 1e-6 * (leg.target - t).abs();
        if self.ladder.furthest.is_none_or(is_new) {
            (self.ladder.furthest, self.ladder.climbed) = (Some(t), 0);
        }
        let crawls = matches!(
            hitch,
            Hitch::Slow(Slowness::NewtonCrawl | Slowness::ErrorCrawl)
        );
        if !crawls && self.cross_jump(problem, &plight)? {
            return Ok(true);
        }
        while let Some(&rung) = RUNGS.get(self.ladder.climbed) {
            self.ladder.climbed += 1;
            if let Some(remedy) = self.climb(problem, rung, &plight)? {
                self.guard.schedule.keep_vigil(self.t(), direction);
                self.note(t, hitch.describe(), remedy);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Gives what was done, if the rung suits the trouble.
    fn climb(
        &mut self,
        problem: &mut Checked<'_>,
        rung: Rung,
        plight: &Plight,
    ) -> Result<Option<&'static str>, Error> {
        let (options, hitch) = (problem.options, plight.hitch);
        let fails = matches!(hitch, Hitch::Failure(_));
        let fails_at_start = fails && plight.is_at_start;
        let (far, remedy) = match rung {
            // A mechanism passes a singular position unless a step happens to end too close to it.
            Rung::RunUp(share)
                if options.rewritten
                    && options.exclude_algebraic
                    && (fails || hitch == Hitch::Slow(Slowness::Stall))
                    && self.take_another_run_up(plight.t, share) =>
            {
                return Ok(Some("with other steps"));
            }
            Rung::Loosen if self.loosen(problem, plight)? => {
                if plight.is_at_start {
                    self.ladder.first_step = Some(1e-6 * plight.distance);
                }
                (
                    false,
                    "with Newton's test eased for the variables of index 2",
                )
            }
            Rung::FirstStep(share)
                if fails_at_start
                    && options.first_step_size.is_none()
                    && options.exclude_algebraic =>
            {
                self.ladder.first_step = Some(share * plight.distance);
                (false, "with another first step")
            }
            Rung::Settle if fails_at_start => return self.settle_start(problem, plight),
            Rung::Careful if self.blames_newton(hitch) && self.can_difference_better(problem) => {
                (self.stepper.rely_on(Trust::Careful, problem)).inspect_err(|_| self.abandon())?;
                (true, "with careful differences")
            }
            Rung::Reconcile if fails && !plight.is_at_start && self.reconcile(problem)? => {
                return Ok(Some("with algebraic variables that satisfy the equations"));
            }
            Rung::Restart if fails && !plight.is_at_start => {
                self.stage = Stage::Due(Restart::AsIs);
                return Ok(Some("with short steps"));
            }
            Rung::LowerOrder
                if !plight.is_at_start
                    && hitch != Hitch::Slow(Slowness::Stall)
                    && !options.linsolver.is_krylov()
                    && options.order.is_none()
                    && self.stepper.amendments().order.is_none() =>
            {
                self.stepper.amendments().order = Some(3);
                (true, "at order 3 or less")
            }
            _ => return Ok(None),
        };
        self.rewind(far);
        Ok(Some(remedy))
    }

    fn blames_newton(&self, hitch: Hitch) -> bool {
        hitch == Hitch::Failure(flags::IDA_CONV_FAIL) || self.stepper.failures()[0] >= 10
    }

    /// Variables that the error test leaves out still count in Newton's, which rounding keeps those of
    /// index 2 from passing in short steps. Tells whether there are any to ease it for.
    fn loosen(&mut self, problem: &mut Checked<'_>, plight: &Plight) -> Result<bool, Error> {
        let options = problem.options;
        if !options.exclude_algebraic
            || options.rewritten
            || options
                .team
                .any(!self.stepper.amendments().loosened.is_empty())
        {
            return Ok(false);
        }
        let (inspector, euler) = (&mut self.guard.inspector, &mut self.euler);
        let step = match plight.is_at_start {
            true => 1e-6 * plight.distance,
            false => self.stepper.span().size,
        };
        euler.state.set(plight.t, self.stepper.state())?;
        inspector.find_indices(problem, &mut euler.fresh, &euler.state, step)?;
        let is_eased =
            |j| inspector.verdict.has_high_index(j) && self.stepper.is_untested(j, options);
        let loosened = memory::indices(self.stepper.len(), is_eased)?;
        self.stepper.amendments().loosened = loosened;
        Ok(options
            .team
            .any(!self.stepper.amendments().loosened.is_empty()))
    }

    /// Restarts beyond a jump of the equations that IDA cannot cross, if there is one.
    fn cross_jump(&mut self, problem: &mut Checked<'_>, plight: &Plight) -> Result<bool, Error> {
        let (t, span, direction) = (plight.t, self.stepper.span(), plight.distance.signum());
        let room = |t: f64| plight.stop.map_or(f64::INFINITY, |stop| (stop - t).abs());
        // A step towards a stop time ends just short of it, where a switch with `>=` has not come yet.
        let behind = if t == self.start {
            0.0
        } else {
            span.resolution()
        };
        let ahead = (8.0 * span.next.abs() + 16.0 * span.resolution()).min(room(t));
        let euler = &mut self.euler;
        euler.state.set(t, self.stepper.state())?;
        let (at, offsets) = (
            euler.state.point(&problem.options.params),
            (-behind * direction, ahead * direction),
        );
        let Some(offset) = find_jump(&mut euler.fresh, problem, at, offsets)? else {
            return Ok(false);
        };
        let offset = (offset * direction).max(0.0) * direction;
        let is_near = |&(last, _): &(f64, u32)| (t + offset - last).abs() <= 1e-9 * t.abs() + ahead;
        let crowded = self
            .ladder
            .jump
            .filter(is_near)
            .map_or(0, |(_, count)| count + 1);
        self.ladder.jump = Some((t + offset, crowded));
        let state = &mut euler.state;
        state.t += offset;
        (state.y.iter_mut().zip(&state.yp)).for_each(|(y, yp)| *y += offset * yp);
        let size = (10.0 * span.resolution()).max(0.01 * span.next.abs());
        let room = room(state.t);
        // Rewritten equations are completed at the launch.
        let is_settled = problem.options.rewritten;
        if crowded > MAX_CROWDED_JUMPS
            || !(is_settled || euler.settle(problem, size * direction, room)?)
        {
            return Ok(false);
        }
        self.roots.note_switch(&self.stepper, problem, euler)?;
        self.roots.keep_state(&self.stepper)?;
        self.stepper.place(euler.state.t, euler.state.parts());
        self.stage = Stage::Due(Restart::AsIs);
        self.note(
            t + offset,
            "the equations jumped",
            "with values that satisfy them",
        );
        Ok(true)
    }

    /// Gives the last launch the derivatives that its variables imply, unless those are far off.
    fn settle_start(
        &mut self,
        problem: &mut Checked<'_>,
        plight: &Plight,
    ) -> Result<Option<&'static str>, Error> {
        let (origin, options, span) = (self.stepper.origin(), problem.options, self.stepper.span());
        let euler = &mut self.euler;
        euler.state.set(origin.t, origin.parts())?;
        let size = match options.exclude_algebraic {
            true => 1e-7 * plight.distance.abs(),
            false => 0.01 * span.next.abs(),
        };
        let size = size.max(10.0 * span.resolution()).copysign(plight.distance);
        let room = plight
            .stop
            .map_or(f64::INFINITY, |stop| (stop - origin.t).abs());
        if !euler.settle(problem, size, room)? {
            return Ok(None);
        }
        let is_gross = |j: usize| {
            let (given, found) = (origin.y[j], euler.state.y[j]);
            let allowed = problem.tolerances.allowed(j, given);
            !self.stepper.is_untested(j, options) && (found - given).abs() > GROSS * allowed
        };
        if options.team.any((0..origin.y.len()).any(is_gross)) {
            self.ladder.climbed = RUNGS.len();
            return Ok(None);
        }
        let t = origin.t;
        self.rewind(false);
        if self.t() != t {
            return Ok(Some("with short steps"));
        }
        self.stepper.place(t, self.euler.state.parts());
        self.guard.commit();
        Ok(Some("with derivatives that satisfy the equations"))
    }
}

/// A user who sets a limit on failures or on the step size means the run to end there.
fn may_recover(hitch: Hitch, options: &Options) -> bool {
    use flags::*;
    let is_numerical = match hitch {
        Hitch::Failure(code) => matches!(code, IDA_ERR_FAIL | IDA_CONV_FAIL | IDA_CONSTR_FAIL),
        Hitch::Slow(slowness) => !matches!(slowness, Slowness::Hopeless { .. }),
    };
    let is_limited = options
        .max_conv_fails
        .or(options.max_err_test_fails)
        .is_some()
        || options.min_step_size.is_some();
    is_numerical && options.safeguards() && !is_limited
}

impl Hitch {
    fn describe(self) -> &'static str {
        match self {
            Self::Failure(flags::IDA_ERR_FAIL) => "the error test kept failing",
            Self::Failure(flags::IDA_CONSTR_FAIL) => "the constraints could not be met",
            Self::Failure(_) => "Newton's method kept failing",
            Self::Slow(Slowness::NewtonCrawl) => {
                "Newton's method had failed in every third step for long"
            }
            Self::Slow(Slowness::ErrorCrawl) => "the error test had rejected most steps for long",
            Self::Slow(_) => "time had stalled",
        }
    }
}
