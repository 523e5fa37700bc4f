//! An integrator with the state of its current run: starting, restarting, and reading it.

use super::adapter::{Adapter, Work};
use super::carry_over::Uncorrected;
use super::departure::Departures;
use super::forward::Forward;
use super::roots::RootLog;
use super::stops::Stops;
use super::watch::{Recording, Watch};
use crate::autodiff::Point;
use crate::error::{Error, ErrorKind};
use crate::ffi::Integrator;
use crate::finite::first_non_finite;
use crate::kernels::passes;
use crate::linear::Linear;
use crate::memory::{self, OutOfMemory};
use crate::names::Number;
use crate::problem::{Checked, InitCond, Message, Options, Provided, callback_failed};
use crate::results::{Flag, Row, Stats, Step};

pub(super) struct Session {
    pub integrator: Integrator,
    pub work: Work,
    /// The time of the integrator's `state`, and of the quadratures and sensitivities.
    pub t: f64,
    /// 1 or -1, once the run has been given a target.
    pub direction: Option<f64>,
    /// The last restart. A failure before the first step spoils IDA's own copy.
    pub start: Start,
    /// A restart that must come before the next step.
    pub pending: Option<Restart>,
    pub stops: Stops,
    /// The stop time that IDA holds.
    pub armed: Option<f64>,
    pub roots: RootLog,
    pub uncorrected: Uncorrected,
    pub integrals: Vec<f64>,
    /// The counters up to the last restart.
    earlier: Stats,
    /// An event that was reached by a call that then failed for another reason.
    pub undelivered: Option<Arrival>,
    /// The run cannot go on: its start has failed.
    pub broken: bool,
}

pub(super) struct Start {
    pub t: f64,
    pub y: Vec<f64>,
    pub yp: Vec<f64>,
    /// Whether `InitCond` was applied to it.
    pub corrected: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Restart {
    AsIs,
    /// With the derivatives and the algebraic variables computed anew.
    Corrected,
}

/// What a call of IDA set out to do.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    pub correcting_start: bool,
    pub from: f64,
    pub target: f64,
    /// The steps between the last restart and the call.
    pub steps_before: u64,
}

/// Where a session came to rest, and why. Its state belongs to `t`, up to rounding.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub t: f64,
    pub flag: Flag,
}

impl Session {
    pub fn new(n: usize, options: &Options, provided: Provided) -> Result<Self, Error> {
        let linear = Linear::new(n, options, provided)?;
        Ok(Self {
            integrator: Integrator::new(n, options, provided, &linear.plan)?,
            work: Work {
                provided,

                atol_is_normal: false,
                linear,
                forward: Forward::new(n, options, provided.model)?,
                watch: Watch::default(),
                departures: Departures::default(),
                correcting_start: false,
                root_calls: 0,
                root_calls_for_ida: 0,
                roots_need_reset: true,
                fatal: None,
                setback: None,
            },
            t: 0.0,
            direction: None,
            start: Start {
                t: 0.0,
                y: memory::filled(0.0, n)?,
                yp: memory::filled(0.0, n)?,
                corrected: false,
            },
            pending: None,
            stops: Stops::default(),
            armed: None,
            roots: RootLog::default(),
            uncorrected: Uncorrected::default(),
            integrals: memory::filled(0.0, options.quadratures)?,
            earlier: Stats::default(),
            undelivered: None,
            broken: true,
        })
    }

    /// Begins a run, as a new solver would. `direction` only guides the correction of the start.
    pub fn begin(
        &mut self,
        problem: &mut Checked<'_>,
        start: Point<'_>,
        correction: Option<InitCond>,
        direction: Option<f64>,
        recording: Option<Recording>,
    ) -> Result<(), Error> {
        let options = problem.options;
        self.move_to(start.t, start.y, start.yp);
        self.roots.reset(options.roots)?;
        self.stops.single = options.tstop;
        self.integrals.fill(0.0);
        self.work.linear.reset();
        self.work.root_calls_for_ida = 0;
        self.work.departures.forget();
        self.uncorrected.t = None;
        self.work.watch.recording = recording;
        self.work.watch.reports_progress = self.work.provided.progress;
        if let Some(forward) = &mut self.work.forward {
            forward.begin(options, start.y);
        }
        self.earlier = Stats::default();
        self.launch(problem, correction, direction)
    }

    /// Puts the run at a new state, from which it may go either way. A restart must follow.
    pub fn move_to(&mut self, t: f64, y: &[f64], yp: &[f64]) {
        let state = self.integrator.state_mut();
        state.0.copy_from_slice(y);
        state.1.copy_from_slice(yp);
        (self.t, self.direction, self.undelivered) = (t, None, None);
        self.stops.start_at(t);
    }

    /// Restarts the integrator from the current state, within the same run.
    pub fn restart(&mut self, problem: &mut Checked<'_>, restart: Restart) -> Result<(), Error> {
        self.earlier = self.integrator.stats().after(&self.earlier);
        self.earlier.restarts += 1;
        self.roots.epoch += 1;
        problem.options.nudge_inside(self.integrator.state_mut().0);
        let corrects = restart == Restart::Corrected && problem.options.initcond.is_some();
        if corrects && problem.options.roots > 0 {
            self.keep_uncorrected()?;
        }
        // `InitCond::Y0` would throw away the state that the run has reached.
        self.launch(problem, corrects.then_some(InitCond::Yp0), self.direction)
    }

    fn launch(
        &mut self,
        problem: &mut Checked<'_>,
        correction: Option<InitCond>,
        direction: Option<f64>,
    ) -> Result<(), Error> {
        let (options, t) = (problem.options, self.t);
        (self.broken, self.pending, self.armed) = (true, None, None);
        self.work.departures.restart(t);
        self.reinitialise(options)?;
        if let Some(mode) = correction {
            self.correct_start(problem, mode, options.initcond_horizon(t, direction))?;
            if self.work.forward.is_some() || self.work.provided.quadratures {
                // IDAS sets these up only at a start, and would keep what it saw of the guess.
                self.earlier = self.integrator.stats().after(&self.earlier);
                self.reinitialise(options)?;
            }
        }
        let (y, yp) = self.integrator.state();
        self.start.y.copy_from_slice(y);
        self.start.yp.copy_from_slice(yp);
        self.start.corrected = correction.is_some();
        self.work.watch.restart(self.earlier.steps, t, y, yp)?;
        if let Some(forward) = &mut self.work.forward {
            let p = &options.params;
            forward.make_consistent(problem, Point { t, y, yp, p })?;
            (self.integrator).restart_sensitivities(
                &forward.values,
                &forward.rates,
                &forward.scales,
            )?;
        }
        self.check_finite(options)?;
        self.broken = false;
        Ok(())
    }

    fn reinitialise(&mut self, options: &Options) -> Result<(), Error> {
        self.start.t = self.t;
        if self.work.roots_need_reset {
            let directions = options.root_directions.as_deref();
            (self.integrator).restart_with_roots(self.t, options.roots, directions)?;
        } else {
            self.integrator.restart(self.t)?;
        }
        (self.work.roots_need_reset, self.work.root_calls) = (false, 0);
        self.integrator.restart_quadratures(&self.integrals)?;
        self.apply_tolerances(options)
    }

    /// Passes on the tolerances that IDA does not read through a callback.
    pub fn apply_tolerances(&mut self, options: &Options) -> Result<(), Error> {
        self.work.atol_is_normal = options
            .tolerances
            .atols()
            .iter()
            .all(|atol| atol.is_normal());
        if !self.work.provided.quadratures {
            return Ok(());
        }
        let tolerances = &options.tolerances;
        let atol = (options.quadrature_atol).unwrap_or_else(|| tolerances.smallest_atol());
        (self.integrator).set_quadrature_tolerances(tolerances.rtol, atol)
    }

    fn correct_start(
        &mut self,
        problem: &mut Checked<'_>,
        mode: InitCond,
        horizon: f64,
    ) -> Result<(), Error> {
        let (y, yp) = self.integrator.state();
        self.start.y.copy_from_slice(y);
        self.start.yp.copy_from_slice(yp);
        let attempt = Attempt {
            correcting_start: true,
            from: self.t,
            target: horizon,
            steps_before: 0,
        };
        self.work.correcting_start = true;
        let outcome = self.call(problem, |integrator, adapter| {
            Ok((integrator.correct_start(adapter, mode, horizon)?, ()))
        });
        self.work.correcting_start = false;
        let (flag, ()) = outcome?;
        self.conclude(problem, flag, attempt)
    }

    /// Makes one call into IDA that may call back.
    #[inline]
    pub fn call<T>(
        &mut self,
        problem: &mut Checked<'_>,
        call: impl FnOnce(&mut Integrator, &mut Adapter<'_>) -> Result<(i32, T), Error>,
    ) -> Result<(i32, T), Error> {
        (self.work.fatal, self.work.setback) = (None, None);
        let mut adapter = Adapter {
            problem: problem.reborrow(),
            work: &mut self.work,
        };
        let result = call(&mut self.integrator, &mut adapter);
        self.broken |= result.is_err();
        result
    }

    /// Passes on what SUNDIALS said during a call, and turns a failure into an error.
    #[inline]
    pub fn conclude(
        &mut self,
        problem: &mut Checked<'_>,
        flag: i32,
        attempt: Attempt,
    ) -> Result<(), Error> {
        let messages = self.integrator.take_messages();
        if let Err(error) = self.pass_on(problem, &messages) {
            self.work.fatal.get_or_insert(error);
        }
        if flag >= 0 && self.work.fatal.is_none() {
            return Ok(());
        }
        Err(self.fail(problem, flag, attempt, &messages))
    }

    #[inline]
    pub fn pass_on(&self, problem: &mut Checked<'_>, messages: &[Message]) -> Result<(), Error> {
        for message in messages {
            #[cfg(feature = "tracing")]
            match message.code {
                crate::ffi::flags::IDA_WARNING => {
                    tracing::warn!(function = message.function, "{}", message.text);
                }
                code => tracing::debug!(function = message.function, code, "{}", message.text),
            }
            (problem.system.message(message))
                .map_err(|error| callback_failed("`err_handler`", self.t, error))?;
        }
        Ok(())
    }

    /// Reads the quadratures and the sensitivities at `t`, within the last step.
    pub fn read_extras(&mut self, t: f64) -> Result<(), Error> {
        if self.work.provided.quadratures {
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

    /// No success may hold a NaN or an infinity.
    #[inline]
    pub fn check_finite(&mut self, options: &Options) -> Result<(), Error> {
        let (y, yp) = self.integrator.state();
        let plain = self.work.forward.is_none() && self.integrals.is_empty();
        if plain && passes::is_finite(options.isa, y) && passes::is_finite(options.isa, yp) {
            return Ok(());
        }
        let result = check_finite(&self.row(self.t, Flag::Success, options), options);
        self.broken |= result.is_err();
        result
    }

    /// The current state, under the time `t`.
    #[inline]
    pub fn row(&self, t: f64, flag: Flag, options: &Options) -> Row<'_> {
        let (y, ydot) = self.integrator.state();
        let forward = self.work.forward.as_ref();
        let [sensitivities, initial_sensitivities] =
            forward.map_or([None, None], |forward| forward.views(options));
        Row {
            t,
            y,
            ydot,
            flag,
            crossings: match flag {
                Flag::RootReturn => &self.roots.crossings,
                _ => &[],
            },
            quadratures: self.work.provided.quadratures.then_some(&self.integrals),
            sensitivities,
            initial_sensitivities,
        }
    }

    pub fn step(&self, t: f64, flag: Flag, options: &Options) -> Result<Step, OutOfMemory> {
        Step::from_row(&self.row(t, flag, options))
    }

    pub fn stats(&self) -> Stats {
        let mut stats = self.integrator.stats().after(&self.earlier);
        stats.lin_res_evals += self.work.linear.residual_calls();
        stats.root_evals += self.work.root_calls_for_ida;
        stats.linear_solver = self.work.linear.used();
        stats
    }
}

pub(super) fn check_finite(row: &Row<'_>, options: &Options) -> Result<(), Error> {
    let names = &options.names;
    let mut sensitivities = row.sensitivities.iter().chain(&row.initial_sensitivities);
    let what = if let Some(index) = first_non_finite(row.y) {
        names.entry("y", index)
    } else if let Some(index) = first_non_finite(row.ydot) {
        names.entry("ydot", index)
    } else if let Some(index) = row.quadratures.and_then(first_non_finite) {
        format!("quadrature {index}")
    } else if sensitivities.any(|view| view.iter().any(|value| !value.is_finite())) {
        "a sensitivity".to_owned()
    } else {
        return Ok(());
    };
    let message = format!(
        "{what} has overflowed at t = {}; rescale the problem, or end the run before then",
        Number(row.t)
    );
    Err(Error::new(ErrorKind::ConvFail, message).at(row.t))
}
