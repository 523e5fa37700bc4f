//! IDA with the state that it has reached: single steps, and reading the last one.

mod extras;
mod launch;
mod rewritten;

use self::extras::Favour;
use super::adapter::{Adapter, Work};
use super::amendments::Amendments;
use super::messages::pass_on;
use super::state::{State, Values, refuse_overflow};
use crate::error::Error;
use crate::events::Span;
use crate::ffi::{Integrator, Probe};
use crate::kernels::passes;
use crate::linear::{Plan, Trust};
use crate::memory;
use crate::problem::{Checked, Message, Options, Provided, Setback};
use crate::results::{Flag, Recovery, Row, Stats};
use crate::sensitivity::Forward;
use crate::start::Starter;

pub(super) struct Stepper {
    integrator: Integrator,
    work: Work,
    /// The time of the state, and of the quadratures and sensitivities.
    t: f64,
    integrals: Vec<f64>,
    /// The last launch. A failure before the first step spoils IDA's own copy.
    origin: State,
    span: Span,
    span_before: Span,
    /// The time that IDA's vectors belong to.
    vector_time: f64,
    /// The state before the last step is the interpolant's, and not what Newton's method left.
    pub left_a_row: bool,
    /// How much further the rounding of t has moved it than the steps have moved the state.
    drift: f64,
    /// The size of the last step before the launch. An origin within it is only as good as that step.
    blur: f64,
    favour: Favour,
    /// The counters up to the last launch.
    earlier: Stats,
    /// For rewritten equations: the user's variables as they were lent, and which of them have been
    /// written since the last `complete`.
    lent: Vec<f64>,
    pub written: Vec<bool>,
    /// From the next launch, steps grow only by doubling, whatever `Options::step_changes` says.
    pub doubles_steps: bool,
    pub starter: Starter,
    pub recoveries: Vec<Recovery>,
}

/// A call that IDA could not finish.
pub(super) struct Breakdown {
    pub code: i32,
    /// What halted it, if that was not IDA's own decision.
    pub fatal: Option<Error>,
    /// The last recoverable failure of a callback.
    pub setback: Option<Setback>,
    pub messages: Vec<Message>,
}

/// How a call into IDA went. An `Err` around it leaves the stepper unfit for use.
pub(super) type Attempt = Result<(), Box<Breakdown>>;

impl Stepper {
    pub fn new(n: usize, options: &Options, provided: Provided) -> Result<Self, Error> {
        let work = Work::new(n, options, provided)?;
        Ok(Self {
            integrator: Integrator::new(n, options, provided, &work.linear.plan)?,
            work,
            t: 0.0,
            integrals: memory::filled(0.0, options.quadratures)?,
            origin: State::default(),
            span: Span::default(),
            span_before: Span::default(),
            vector_time: 0.0,
            left_a_row: false,
            drift: 0.0,
            blur: 0.0,
            favour: Favour::default(),
            earlier: Stats::default(),
            lent: Vec::new(),
            written: Vec::new(),
            doubles_steps: false,
            starter: Starter::default(),
            recoveries: Vec::new(),
        })
    }

    pub fn len(&self) -> usize {
        self.integrator.len()
    }

    pub fn t(&self) -> f64 {
        self.t
    }

    pub fn span(&self) -> Span {
        self.span
    }

    pub fn span_before(&self) -> Span {
        self.span_before
    }

    /// The state from which the last step was taken.
    pub fn state_before(&self) -> (&[f64], &[f64]) {
        self.integrator.state_before()
    }

    pub fn drift(&self) -> f64 {
        self.drift
    }

    pub fn blur(&self) -> f64 {
        self.blur
    }

    /// The rejections by Newton's method and by the error test since the last launch.
    pub fn failures(&self) -> [u64; 2] {
        self.integrator.failures()
    }

    /// The quadratures and the sensitivities of the state.
    pub fn extras(&mut self) -> [&mut [f64]; 2] {
        let forward = self.work.forward.as_mut();
        [
            &mut self.integrals,
            forward.map_or(&mut [], |forward| &mut forward.values),
        ]
    }

    /// The quadratures, the sensitivities, their scales, and the derivatives of the last event's time.
    pub fn carried(&self) -> [&[f64]; 4] {
        match &self.work.forward {
            Some(forward) => [
                &self.integrals,
                &forward.values,
                &forward.scales.of_tolerances,
                &forward.shifts,
            ],
            None => [&self.integrals, &[], &[], &[]],
        }
    }

    /// Takes over what another stepper has `carried`.
    pub fn carry_on(&mut self, [quadratures, sensitivities, scales, shifts]: [&[f64]; 4]) {
        self.integrals.copy_from_slice(quadratures);
        if let Some(forward) = &mut self.work.forward {
            forward.carry_on(sensitivities, scales, shifts);
        }
    }

    /// The `cj` of IDA's own matrix and its age in steps, if a direct solver holds its factors.
    pub fn factors(&self) -> Option<(f64, u64)> {
        self.integrator.factors()
    }

    /// Solves with those `factors`, and gives the solution and the error weights.
    pub fn solve_with_factors(
        &mut self,
        problem: &mut Checked<'_>,
        b: &[f64],
    ) -> Result<Option<Values<'_>>, Error> {
        let (problem, work) = (problem.reborrow(), &mut self.work);
        let solved = self
            .integrator
            .solve_with_factors(&mut Adapter { problem, work }, b)?;
        self.work.fatal.take().map_or(Ok(solved), Err)
    }

    pub fn plan(&self) -> &Plan {
        &self.work.linear.plan
    }

    pub fn amendments(&mut self) -> &mut Amendments {
        &mut self.work.amendments
    }

    pub fn is_untested(&self, j: usize, options: &Options) -> bool {
        self.work.amendments.leaves_untested(j, options)
    }

    /// Whether it is set up as a new one would be.
    pub fn is_unamended(&self) -> bool {
        self.work.amendments.is_empty() && self.plan().trust == Trust::AsGiven
    }

    /// Changes the linear algebra for good. A launch must follow.
    pub fn rely_on(&mut self, trust: Trust, problem: &Checked<'_>) -> Result<(), Error> {
        self.earlier = self.integrator.stats().after(&self.earlier);
        self.work.linear.repair(trust);
        (self.integrator).follow(
            &self.work.linear.plan,
            problem.options,
            problem.system.provided(),
        )
    }

    pub fn origin(&self) -> &State {
        &self.origin
    }

    pub fn probe(&mut self) -> Probe<'_> {
        self.integrator.probe()
    }

    pub fn forward_mut(&mut self) -> Option<&mut Forward> {
        self.work.forward.as_mut()
    }

    pub fn state(&self) -> (&[f64], &[f64]) {
        self.integrator.state()
    }

    /// Changes have no effect on IDA until the next `launch`.
    pub fn state_mut(&mut self) -> (&mut [f64], &mut [f64]) {
        self.integrator.state_mut()
    }

    /// Forgets the last run, as if the stepper were new. `place` and `launch` must follow.
    pub fn begin(&mut self, options: &Options, y0: &[f64]) {
        self.integrals.fill(0.0);
        self.work.linear.reset();
        if let Some(forward) = &mut self.work.forward {
            forward.begin(options, y0);
        }
        self.earlier = Stats::default();
        self.starter.reset();
        (self.drift, self.blur, self.span) = Default::default();
        self.written.clear();
        self.doubles_steps = false;
        self.work.floors = Default::default();
        self.recoveries.clear();
    }

    /// Replaces the state. `launch` must follow.
    pub fn place(&mut self, t: f64, (y, yp): (&[f64], &[f64])) {
        let state = self.integrator.state_mut();
        state.0[..y.len()].copy_from_slice(y);
        state.1[..yp.len()].copy_from_slice(yp);
        self.t = t;
    }

    /// Takes one step, which ends at `stop` at the latest. A first step takes its direction and its
    /// scale from `towards`. The state means nothing until `move_to` or `accept_step`.
    #[inline]
    pub fn step(
        &mut self,
        problem: &mut Checked<'_>,
        towards: f64,
        stop: Option<f64>,
    ) -> Result<Attempt, Error> {
        let options = problem.options;
        if options.rewritten && self.work.floors.is_due(self.span) {
            self.measure_floors(problem)?;
        }
        if self.work.forward.is_some() || !self.integrals.is_empty() {
            self.prepare_extras(options)?;
        }
        // The audit may want the end of the last step, which a row has replaced.
        let Span { end, count, .. } = self.span;
        self.left_a_row = count > 0 && self.vector_time != end;
        if self.left_a_row && options.safeguards() {
            self.integrator.return_to(end)?;
            self.vector_time = end;
        }
        let stop = stop.filter(|&stop| self.may_reach(stop));
        let attempt = self.call(problem, |ida, adapter| {
            ida.step(adapter, (towards, stop), count == 0)
        })?;
        let probe = self.integrator.probe();
        self.span_before = self.span;
        self.span = Span {
            end: probe.time(),
            size: probe.last_step(),
            next: probe.current_step(),
            count: probe.steps(),
        };
        self.vector_time = self.span.end;
        if self.span.count > self.span_before.count {
            self.drift += (self.span.end - end) - self.span.size;
        }
        Ok(attempt)
    }

    /// IDA is told of no stop time beyond the next step. It would shorten the step after that too, and
    /// the search for roots needs its size.
    #[inline(never)]
    fn may_reach(&self, stop: f64) -> bool {
        let Span {
            end, next, count, ..
        } = self.span;
        count == 0 || (stop - end).abs() <= next.abs() + 4.0 * self.span.resolution()
    }

    /// Makes one call into IDA, and passes on what SUNDIALS said during it.
    #[inline]
    fn call(
        &mut self,
        problem: &mut Checked<'_>,
        call: impl FnOnce(&mut Integrator, &mut Adapter<'_>) -> Result<i32, Error>,
    ) -> Result<Attempt, Error> {
        let mut adapter = Adapter {
            problem: problem.reborrow(),
            work: &mut self.work,
        };
        let code = call(&mut self.integrator, &mut adapter)?;
        if let Some(t) = self.integrator.take_krylov_news() {
            let trouble = "the Krylov solver's residual was no measure of the error in y";
            let remedy = "GMRES went on with each equation scaled by its measured response";
            Recovery::note(&mut self.recoveries, t, trouble, remedy);
        }
        match code >= 0 && self.work.fatal.is_none() && !self.integrator.has_messages() {
            true => Ok(Ok(())),
            false => Ok(self.hear_out(problem, code)),
        }
    }

    #[cold]
    fn hear_out(&mut self, problem: &mut Checked<'_>, code: i32) -> Attempt {
        let messages = self.integrator.take_messages();
        if code >= 0 && self.work.fatal.is_none() {
            self.work.fatal = pass_on(problem, &messages, self.t).err();
            if self.work.fatal.is_none() {
                return Ok(());
            }
        }
        Err(self.breakdown(code, messages))
    }

    #[cold]
    pub fn breakdown(&mut self, code: i32, messages: Vec<Message>) -> Box<Breakdown> {
        Box::new(Breakdown {
            code,
            fatal: self.work.fatal.take(),
            setback: self.work.setback.take(),
            messages,
        })
    }

    pub fn forget_setback(&mut self) {
        self.work.setback = None;
    }

    /// Makes the solution at `t`, within the last step, the state.
    pub fn move_to(&mut self, t: f64) -> Result<(), Error> {
        (self.t, self.vector_time) = (t, t);
        self.integrator.return_to(t)?;
        self.read_extras(t)
    }

    /// Cuts the last step short, or extends it along its polynomial. A launch must follow.
    pub fn end_step_at(&mut self, t: f64) {
        if self.span.count > 0 {
            let size = (t - self.span.start()).abs().max(f64::MIN_POSITIVE);
            (self.span.end, self.span.size) = (t, size.copysign(self.span.size));
        }
    }

    /// Whether `end_step_at` has moved the end of the last step.
    pub fn is_step_moved(&mut self) -> bool {
        self.span.end != self.integrator.probe().time()
    }

    /// Takes the values that Newton's method has just left for the state.
    pub fn accept_step(&mut self) -> Result<(), Error> {
        if self.is_step_moved() {
            return self.move_to(self.span.end);
        }
        self.t = self.span.end;
        self.read_extras(self.t)
    }

    /// y and y' at `t`, within the last step, without moving the state.
    #[inline]
    pub fn sample(&mut self, t: f64) -> Result<(&[f64], &[f64]), Error> {
        match self.span.count {
            0 => Ok(self.integrator.state()),
            _ => self.integrator.interpolate(self.span.clamp(t)),
        }
    }

    /// Reads the quadratures and the sensitivities at `t`, within the last step.
    pub fn read_extras(&mut self, t: f64) -> Result<(), Error> {
        if !self.integrals.is_empty() {
            (self.integrals).copy_from_slice(self.integrator.quadratures(t)?);
        }
        if let Some(forward) = &mut self.work.forward {
            let n = self.integrator.len();
            for (index, values) in forward.values.chunks_exact_mut(n).enumerate() {
                values.copy_from_slice(self.integrator.sensitivity(t, index)?);
            }
        }
        Ok(())
    }

    /// The last Newton correction, which estimates the local error, and the error weights.
    pub fn errors_and_weights(&mut self) -> Result<(&[f64], &[f64]), Error> {
        self.integrator.errors_and_weights()
    }

    #[inline]
    pub fn check_finite(&self, options: &Options) -> Result<(), Error> {
        let (y, yp) = self.integrator.state();
        let plain = self.work.forward.is_none() && self.integrals.is_empty();
        if plain && passes::is_finite(options.isa, y) && passes::is_finite(options.isa, yp) {
            return Ok(());
        }
        refuse_overflow(&self.row(self.t, options), &options.names)
            .inspect_err(|error| options.team.give_up(Some(error)))
    }

    /// The state, under the time `t`.
    #[inline]
    pub fn row(&self, t: f64, options: &Options) -> Row<'_> {
        let (y, ydot) = self.integrator.state();
        let n = y.len() - options.hidden;
        let (y, ydot) = (&y[..n], &ydot[..n]);
        let forward = self.work.forward.as_ref();
        let [sensitivities, initial_sensitivities] =
            forward.map_or([None, None], |forward| forward.views(options));
        Row {
            t,
            y,
            ydot,
            flag: Flag::Success,
            crossings: &[],
            quadratures: (!self.integrals.is_empty()).then_some(&self.integrals),
            sensitivities,
            initial_sensitivities,
            root_sensitivity: None,
        }
    }

    /// The steps of the whole run.
    pub fn steps(&self) -> u64 {
        self.earlier.steps + self.span.count
    }

    pub fn has_sensitivities(&self) -> bool {
        self.work.forward.is_some()
    }

    pub fn stats(&self) -> Stats {
        let mut stats = self.integrator.stats().after(&self.earlier);
        self.work.linear.count(&mut stats);
        stats
    }
}
