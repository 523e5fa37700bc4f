//! What to try, in order, when IDA gives up, stalls or crawls.

use super::{ActiveRun, Restart, Stage};
use crate::audit::{Slowness, above_noise, find_jump};
use crate::autodiff::Point;
use crate::error::Error;
use crate::ffi::flags;
use crate::linear::Trust;
use crate::memory;
use crate::problem::{Absolute, Checked, Options};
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
    Shorten,
    /// With a step that ends at this share of the way to the trouble.
    RunUp(f64),
    Own,
    Careful,
    Reconcile,
    Noise,
    Restart,
    LowerOrder,
}

/// A jump is looked for before any of these. Careful differences must come before a lower order,
/// which would let a run with a poor matrix finish, and finish wrong.
const RUNGS: [Rung; 19] = [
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
    Rung::Own,
    Rung::Shorten,
    Rung::Shorten,
    Rung::Careful,
    Rung::Reconcile,
    Rung::Noise,
    Rung::Restart,
    Rung::LowerOrder,
];

#[derive(Default)]
pub(super) struct Ladder {
    /// For the next launch alone.
    pub first_step: Option<f64>,
    /// How often tolerances have been tightened to free the order.
    pub escapes: u32,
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
        // Steps that follow the error closely can creep into a singular position.
        self.stepper.doubles_steps = true;
        let crawls = matches!(
            hitch,
            Hitch::Slow(Slowness::NewtonCrawl | Slowness::ErrorCrawl | Slowness::Trudge)
        );
        // Rounding at a singular position can look like a jump, and there is no way back across one.
        if self.stepper.is_at_rounding()
            && self.climb_while(problem, &plight, |rung| matches!(rung, Rung::RunUp(_)))?
        {
            return Ok(true);
        }
        if !crawls && self.cross_jump(problem, &plight)? {
            return Ok(true);
        }
        self.climb_while(problem, &plight, |_| true)
    }

    /// Goes up to the next rung that suits the trouble, and tells whether there was one.
    fn climb_while(
        &mut self,
        problem: &mut Checked<'_>,
        plight: &Plight,
        is_wanted: impl Fn(Rung) -> bool,
    ) -> Result<bool, Error> {
        let (t, hitch, direction) = (plight.t, plight.hitch, self.direction.unwrap_or(1.0));
        while let Some(&rung) = RUNGS
            .get(self.ladder.climbed)
            .filter(|&&rung| is_wanted(rung))
        {
            self.ladder.climbed += 1;
            if let Some(remedy) = self.climb(problem, rung, plight)? {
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
            // A sensitivity that leaves zero may need a shorter step than IDA's ten tries reach, and those
            // tries may have shown a small parameter's scale.
            Rung::Shorten
                if hitch == Hitch::Failure(flags::IDA_ERR_FAIL)
                    && self.stepper.has_sensitivities() =>
            {
                let span = self.stepper.span();
                let size = span.next.abs().max(10.0 * span.resolution());
                self.ladder.first_step = Some(size.copysign(plight.distance));
                (false, "with a shorter step for the sensitivities")
            }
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
            // A failure is quick, and its diagnosis names a wrong matrix. A slow run that arrives keeps its bits.
            Rung::Own
                if matches!(hitch, Hitch::Slow(Slowness::Trudge | Slowness::Stall))
                    && self.blames_newton(hitch)
                    && self.stepper.plan().is_fallible() =>
            {
                (self.stepper.rely_on(Trust::Own, problem)).inspect_err(|_| self.abandon())?;
                (true, "with the crate's own Jacobian and linear solver")
            }
            Rung::Careful if self.blames_newton(hitch) && self.can_difference_better(problem) => {
                (self.stepper.rely_on(Trust::Careful, problem)).inspect_err(|_| self.abandon())?;
                (true, "with careful differences")
            }
            Rung::Reconcile if fails && !plight.is_at_start && self.reconcile(problem)? => {
                return Ok(Some("with algebraic variables that satisfy the equations"));
            }
            Rung::Noise if !plight.is_at_start && self.rise_above_noise(problem)? => (
                false,
                "with an `atol` above the rounding errors of its variable",
            ),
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

    fn blames_newton(&mut self, hitch: Hitch) -> bool {
        // What a poor matrix leaves unconverged can also fail the error test, at any order.
        let persists = self.stepper.amendments().order.is_some();
        hitch == Hitch::Failure(flags::IDA_CONV_FAIL)
            || self.stepper.failures()[0] >= 10
            || (hitch == Hitch::Slow(Slowness::Trudge) && persists)
    }

    /// Tells whether the default `atol` was too small to be met. The next `advance` gets a new one.
    fn rise_above_noise(&mut self, problem: &mut Checked<'_>) -> Result<bool, Error> {
        let options = problem.options;
        if options.rewritten || !matches!(options.tolerances.atol, Absolute::Unset(_)) {
            return Ok(false);
        }
        let (t, (y, yp), p) = (self.t(), self.stepper.state(), &options.params);
        let found = above_noise(problem, Point { t, y, yp, p }, self.stepper.span().next)?;
        Ok(found
            .map(|found| self.tolerances = Some(found.into()))
            .is_some())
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
        let (is_settled, starter) = (problem.options.rewritten, &mut self.stepper.starter);
        if crowded > MAX_CROWDED_JUMPS
            || !(is_settled || euler.settle_from_afar(problem, starter, size * direction, room)?)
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
        let (euler, blur) = (&mut self.euler, self.stepper.blur());
        let size = match options.exclude_algebraic {
            true => 1e-7 * plight.distance.abs(),
            false => 0.01 * span.next.abs(),
        };
        let room = plight
            .stop
            .map_or(f64::INFINITY, |stop| (stop - origin.t).abs());
        // A sharp bend looks like a jump until the steps are short enough.
        let (mut settled, mut is_slight) = (false, false);
        for share in [1.0, 1e-3, 1e-6, 1e-9] {
            let least = 1000.0 * f64::EPSILON * (origin.t.abs() + share * span.next.abs());
            let size = (share * size).max(least).copysign(plight.distance);
            euler.state.set(origin.t, origin.parts())?;
            if euler.settle(problem, size, room)? {
                let is_near = |j: usize| {
                    let given = origin.y[j].abs() + blur * origin.yp[j].abs();
                    let moved = (euler.state.y[j] - origin.y[j]).abs();
                    options.excludes(j) || moved <= GROSS * problem.tolerances.allowed(j, given)
                };
                (settled, is_slight) = (true, options.team.all((0..origin.y.len()).all(is_near)));
            }
            if is_slight || size.abs() == least {
                break;
            }
        }
        if !is_slight {
            if settled {
                self.ladder.climbed = RUNGS.len();
            }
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
pub(super) fn may_recover(hitch: Hitch, options: &Options) -> bool {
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
            Self::Slow(Slowness::Trudge) => "steps kept failing, at a pace too slow to arrive",
            Self::Slow(_) => "time had stalled",
        }
    }
}
