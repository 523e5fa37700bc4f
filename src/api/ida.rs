//! The solver as users hold it.

use std::borrow::Borrow;
use std::fmt;
use std::time::Instant;

use super::arguments::Arguments;
use crate::error::{Error, require};
use crate::memory;
use crate::problem::{
    Absolute, Callbacks, CancelToken, Checked, Floats, Outcome, Times, Tolerances, callback_failed,
    check_time, collect_floats,
};
use crate::results::{Flag, Recovery, Row, Solution, Stats, Step};
use crate::run::{Engine, Goal, Restart};

/// A solver for F(t, y, y') = 0.
///
/// `'a` is how long its callbacks borrow, and `D` is the data that they share (`user_data` in
/// scikits.odes). It is `Send` if `D` is. One solver can run any number of times, with any number
/// of variables; a run of the same size as the last reuses all its memory.
///
/// A panic in a callback resumes in the caller once C has returned. The solver can then be used
/// again, starting with [`solve`](Self::solve) or [`init_step`](Self::init_step).
///
/// ```
/// use sundials_ida::Ida;
///
/// // x' = -x, and 0 = z - x².
/// let mut solver = Ida::builder(|_t, y, yp, r| {
///     r[0] = yp[0] + y[0];
///     r[1] = y[1] - y[0] * y[0];
/// })
/// .rtol(1e-8)
/// .build()?;
/// let solution = solver.solve([0.0, 0.5, 1.0], [1.0, 1.0], [-1.0, -2.0])?;
/// assert!((solution.values.y[[2, 1]] - f64::exp(-2.0)).abs() < 1e-6);
/// # Ok::<(), sundials_ida::Error>(())
/// ```
///
/// With data that is not `Send`, it stays on its thread:
///
/// ```compile_fail,E0277
/// # use sundials_ida::Ida;
/// let rate = std::rc::Rc::new(0.5);
/// let builder = Ida::builder_with(rate, |rate, _t, y, yp, r| r[0] = yp[0] + **rate * y[0]);
/// let solver = builder.build().unwrap();
/// std::thread::spawn(move || drop(solver));
/// ```
///
/// It is never `Sync`, so threads cannot share one:
///
/// ```compile_fail,E0277
/// # use sundials_ida::Ida;
/// let solver = Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0]).build().unwrap();
/// std::thread::scope(|scope| drop(scope.spawn(|| solver.stats())));
/// ```
///
/// The slices that a callback receives are IDA's own memory, and cannot be kept:
///
/// ```compile_fail,E0521
/// # use sundials_ida::Ida;
/// let mut kept: Vec<&[f64]> = Vec::new();
/// Ida::builder(|_t, y, _yp, _r| kept.push(y));
/// ```
pub struct Ida<'a, D: 'a = ()> {
    pub(crate) engine: Engine,
    pub(crate) callbacks: Callbacks<'a, D>,
    pub(crate) arguments: Arguments,
}

impl<'a, D> Ida<'a, D> {
    /// Integrates from `y0` and `yp0` at `tspan[0]`, and gives one row for each time in `tspan`.
    ///
    /// The times must only increase or only decrease; repeats are allowed. The run ends early, with
    /// success, at a root or a stop time unless a handler says to go on.
    ///
    /// # Errors
    /// On bad input, a failed callback or a failed integration. [`Error::partial`] holds the rows
    /// computed until then.
    pub fn solve(
        &mut self,
        tspan: impl Floats,
        y0: impl Floats,
        yp0: impl Floats,
    ) -> Result<Solution, Error> {
        self.together("solve", |me| {
            me.arguments.read(tspan, y0, yp0)?;
            me.solve_arguments()
        })
    }

    pub(crate) fn solve_arguments(&mut self) -> Result<Solution, Error> {
        (self.engine).solve(
            &mut self.callbacks,
            &self.arguments.times,
            self.arguments.start(),
        )
    }

    /// Like [`solve`](Self::solve), without a guess for the derivatives. It needs
    /// [`compute_initcond`](crate::Builder::compute_initcond), which the
    /// [mass form](Ida::mass_form) and [`ode`](Ida::ode) set by themselves; row 0 then shows 0 for
    /// the derivatives of algebraic variables. [`any_index`](Ida::any_index) and
    /// [`lagrangian`](Ida::lagrangian) find their own start.
    pub fn solve_from(&mut self, tspan: impl Floats, y0: impl Floats) -> Result<Solution, Error> {
        self.together("solve_from", |me| {
            me.arguments.read(tspan, y0, [0.0; 0])?;
            let (t0, _) = Times::check_all(&me.arguments.times)?;
            let problem = Checked::new(&mut me.callbacks, &me.engine.options);
            me.arguments.guess_derivatives(problem, t0)?;
            me.solve_arguments()
        })
    }

    /// Like [`solve`](Self::solve), but hands each output and each event to `each` and stores
    /// nothing, so memory stays constant. `tspan` is read as the run goes, and may be endless.
    /// An error from `each` ends the run.
    ///
    /// ```
    /// # use sundials_ida::Ida;
    /// let mut solver = Ida::builder(|t, _y, yp, r| r[0] = yp[0] - t.cos()).build()?;
    /// let mut highest = 0.0;
    /// let times = (0..=3000).map(|k| f64::from(k) * 1e-3);
    /// solver.solve_each(times, [0.0], [1.0], |row| highest = row.y[0].max(highest))?;
    /// assert!((highest - 1.0).abs() < 1e-4);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn solve_each<R: Outcome>(
        &mut self,
        tspan: impl Floats,
        y0: impl Floats,
        yp0: impl Floats,
        mut each: impl FnMut(&Row<'_>) -> R,
    ) -> Result<Flag, Error> {
        self.together("solve_each", |me| {
            me.arguments.read_start(y0, yp0)?;
            let mut times = tspan.into_iter().map(|t| *t.borrow());
            (me.engine).solve_each(
                &mut me.callbacks,
                &mut times,
                me.arguments.start(),
                &mut |row| {
                    let result = each(row).into_result();
                    result.map_err(|error| {
                        callback_failed("the callback of `solve_each`", row.t, error)
                    })
                },
            )
        })
    }

    /// Starts a run for [`step`](Self::step) and [`one_step`](Self::one_step), and gives the
    /// initial values, corrected if [`compute_initcond`](crate::Builder::compute_initcond) is set.
    pub fn init_step(&mut self, t0: f64, y0: impl Floats, yp0: impl Floats) -> Result<Step, Error> {
        self.together("init_step", |me| {
            me.arguments.read_start(y0, yp0)?;
            me.engine
                .init_step(&mut me.callbacks, t0, me.arguments.start())
        })
    }

    /// Like [`init_step`](Self::init_step), without derivatives, as in [`solve_from`](Self::solve_from).
    pub fn init_step_from(&mut self, t0: f64, y0: impl Floats) -> Result<Step, Error> {
        self.together("init_step_from", |me| {
            me.read_values("t0", t0, y0)?;
            (me.engine).init_step(&mut me.callbacks, t0, me.arguments.start())
        })
    }

    fn read_values(&mut self, time: &str, t: f64, y: impl Floats) -> Result<(), Error> {
        check_time(time, t)?;
        self.arguments.read_start(y, [0.0; 0])?;
        let problem = Checked::new(&mut self.callbacks, &self.engine.options);
        self.arguments.guess_derivatives(problem, t)
    }

    /// Integrates to `t`. The first call fixes the direction of the run.
    ///
    /// It comes back early at a root or a stop time, without calling any handler: look at
    /// [`Step::flag`], and repeat the call to go on. A time that has passed works as in
    /// [`interpolate`](Self::interpolate).
    ///
    /// # Errors
    /// As for [`solve`](Self::solve), or if there is no run. After a failure the run stands at its
    /// last accepted step and can go on from there.
    ///
    /// ```
    /// # use sundials_ida::{Flag, Ida};
    /// let mut solver = Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0])
    ///     .rootfn(1, |_t, y, _yp, g| g[0] = y[0] - 0.5)
    ///     .build()?;
    /// solver.init_step(0.0, [1.0], [-1.0])?;
    /// assert_eq!(solver.step(1.0)?.flag, Flag::RootReturn);
    /// assert_eq!(solver.step(1.0)?.t, 1.0);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn step(&mut self, t: f64) -> Result<Step, Error> {
        self.together("step", |me| {
            me.engine.step(&mut me.callbacks, Goal::Time(t))
        })
    }

    /// Takes a single internal step, which may go beyond `towards`. That time only gives the first
    /// step its direction and a scale. After [`step`](Self::step) or a root, the first call may hand
    /// back the end of the step already taken.
    pub fn one_step(&mut self, towards: f64) -> Result<Step, Error> {
        self.together("one_step", |me| {
            me.engine
                .step(&mut me.callbacks, Goal::StepTowards(towards))
        })
    }

    /// The state at `t`, without moving the run.
    ///
    /// # Errors
    /// If `t` is outside the last internal step, which [`Stats::current_time`] and
    /// [`Stats::last_step`] describe.
    pub fn interpolate(&mut self, t: f64) -> Result<Step, Error> {
        self.together("interpolate", |me| {
            me.engine.interpolate(&mut me.callbacks, t)
        })
    }

    /// Restarts the run from a new state of the same size, taken as given (`reinit_IC` in
    /// scikits.odes). Counters, quadratures and a pending stop time carry on, and the next step may
    /// go either way. At a root, a bounce is treated as in [`Event::y_mut`](crate::Event::y_mut).
    /// A run with sensitivities refuses it.
    pub fn reinit(&mut self, t: f64, y: impl Floats, yp: impl Floats) -> Result<Step, Error> {
        self.together("reinit", |me| {
            me.arguments.read_start(y, yp)?;
            me.engine
                .reinit(&mut me.callbacks, t, me.arguments.start(), Restart::AsIs)
        })
    }

    /// Like [`reinit`](Self::reinit), without derivatives. Those and the algebraic variables are
    /// computed, as in [`restart`](Self::restart).
    pub fn reinit_from(&mut self, t: f64, y: impl Floats) -> Result<Step, Error> {
        self.together("reinit_from", |me| {
            collect_floats("y", y, &mut me.arguments.y0)?;
            memory::refill_with_zeros(&mut me.arguments.yp0, me.arguments.y0.len())?;
            require!(
                me.engine.options.initcond.is_some() || me.engine.options.rewritten,
                "no yp is given, and `compute_initcond` is not set; set it to `InitCond::Yp0`, or \
             pass yp to `reinit`"
            );
            (me.engine).reinit(
                &mut me.callbacks,
                t,
                me.arguments.start(),
                Restart::Corrected,
            )
        })
    }

    /// Restarts the run where it stands, as any jump in the equations requires, and gives the state
    /// there. Like [`Event::restart`](crate::Event::restart), it recomputes the algebraic variables and
    /// the derivatives of the others if [`compute_initcond`](crate::Builder::compute_initcond) is set.
    ///
    /// # Errors
    /// If there is no run, or it has sensitivities and does not stand at a root; or if the correction
    /// fails, which ends the run.
    pub fn restart(&mut self) -> Result<Step, Error> {
        self.together("restart", |me| me.engine.restart(&mut me.callbacks))
    }

    /// Sets or cancels the stop time. While stepping, this holds for the current run only; at any
    /// other moment it also replaces [`Builder::tstop`](crate::Builder::tstop).
    ///
    /// # Errors
    /// If `t` is not finite or, while stepping, not ahead of the run.
    pub fn set_tstop(&mut self, t: impl Into<Option<f64>>) -> Result<(), Error> {
        self.together("set_tstop", |me| me.engine.set_tstop(t.into()))
    }

    /// Changes the tolerances, from the next step on and for later runs. No restart is needed.
    pub fn set_tolerances(&mut self, rtol: f64, atol: f64) -> Result<(), Error> {
        self.together("set_tolerances", |me| {
            let atol = Absolute::Shared(atol);
            me.engine
                .set_tolerances(&mut me.callbacks, Tolerances { rtol, atol })
        })
    }

    /// Like [`set_tolerances`](Self::set_tolerances), with one absolute tolerance per variable.
    pub fn set_tolerances_vec(&mut self, rtol: f64, atol: impl Floats) -> Result<(), Error> {
        self.together("set_tolerances_vec", |me| {
            let mut list = Vec::new();
            collect_floats("atol", atol, &mut list)?;
            let atol = Absolute::PerVariable(list);
            me.engine
                .set_tolerances(&mut me.callbacks, Tolerances { rtol, atol })
        })
    }

    /// Changes [`max_steps`](crate::Builder::max_steps), from the next call on. A run that has reached
    /// the old limit can then go on.
    ///
    /// # Errors
    /// If `steps` is 0.
    pub fn set_max_steps(&mut self, steps: usize) -> Result<(), Error> {
        self.together("set_max_steps", |me| {
            require!(
                steps > 0,
                "max_steps is 0; give 1 or more, or `usize::MAX` for no limit"
            );
            (me.engine.options.team).require_equal("max_steps", steps as f64)?;
            me.engine.options.max_steps = Some(steps);
            Ok(())
        })
    }

    /// Replaces the root function with one of `count` entries. A run under way restarts where it is.
    pub fn set_rootfn<R: Outcome>(
        &mut self,
        count: usize,
        mut rootfn: impl FnMut(f64, &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Result<(), Error> {
        self.together("set_rootfn", |me| {
            me.engine.options.validate_root_count(count)?;
            (me.engine.options.team).require_equal("the count of `rootfn`", count as f64)?;
            let changed = me.engine.roots_changed(count);
            me.callbacks.as_events = None;
            me.callbacks.roots = Some(Box::new(move |_, at, g| {
                rootfn(at.t, at.y, at.yp, g).into_result()
            }));
            changed
        })
    }

    /// Removes the root function and its directions. A run under way restarts where it is.
    pub fn remove_rootfn(&mut self) -> Result<(), Error> {
        self.together("remove_rootfn", |me| {
            me.engine.options.root_directions = None;
            let changed = me.engine.roots_changed(0);
            (me.callbacks.roots, me.callbacks.as_events) = (None, None);
            changed
        })
    }

    /// The current [parameters](crate::Builder::params).
    pub fn params(&self) -> &[f64] {
        &self.engine.options.params
    }

    /// Gives the [parameters](crate::Builder::params) new values. A run under way restarts where it
    /// is, as after an [`Event`](crate::Event); with sensitivities it ends instead.
    ///
    /// # Errors
    /// If their number changes, or one is not finite.
    pub fn set_params(&mut self, params: impl Floats) -> Result<(), Error> {
        self.together("set_params", |me| {
            collect_floats("params", params, &mut me.arguments.spare)?;
            me.engine.set_params(&me.arguments.spare)
        })
    }

    /// Ends any call that is still running at `deadline`, with
    /// [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled) and the rows so far. It is looked at
    /// before every callback, and stays until it is replaced; `None` clears it.
    pub fn set_deadline(&mut self, deadline: impl Into<Option<Instant>>) {
        self.engine.options.interrupt.deadline = deadline.into();
    }

    /// Like [`set_deadline`](Self::set_deadline), for a token that another thread can cancel.
    pub fn set_cancel(&mut self, token: impl Into<Option<CancelToken>>) {
        self.engine.options.interrupt.token = token.into();
    }

    /// The work done in the current or last run.
    pub fn stats(&self) -> Stats {
        self.engine.stats()
    }

    /// What the [safeguards](crate::Builder::safeguards) did in the current or last run, as in
    /// [`Solution::recoveries`].
    pub fn recoveries(&self) -> &[Recovery] {
        self.engine.recoveries()
    }

    /// The user data.
    pub fn data(&self) -> &D {
        &self.callbacks.data
    }

    /// The user data. This does not restart the integrator: after a change that makes the equations
    /// jump, call [`restart`](Self::restart).
    pub fn data_mut(&mut self) -> &mut D {
        self.callbacks.doubt_data();
        &mut self.callbacks.data
    }

    /// Drops the solver and gives the user data back.
    pub fn into_data(self) -> D {
        self.callbacks.data
    }
}

impl<D> fmt::Debug for Ida<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Ida");
        out.field("stats", &self.stats()).finish_non_exhaustive()
    }
}
