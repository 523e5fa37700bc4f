//! One job for the plain C driver of `vendor/`: its options, its start, and room for its output.

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

use self::sys::*;
use crate::error::{Error, ErrorKind, require};
use crate::jacobian::Layout;
use crate::linear::Plan;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Absolute, InitCond, Krylov, LinSolver, Method, Options, Provided};
use crate::results::{Crossing, Direction, Flag, LinSolverUsed, Row, Stats};

#[allow(dead_code, non_camel_case_types, non_upper_case_globals)]
#[allow(clippy::undocumented_unsafe_blocks)]
pub(super) mod sys {
    include!(concat!(env!("OUT_DIR"), "/plain.rs"));
}

/// `SUNContext_Create` empties the files that these variables name, and crashes if it cannot.
pub(super) fn require_no_log_files() -> Result<(), Error> {
    for level in ["ERROR", "WARNING", "INFO", "DEBUG"] {
        let variable = format!("SUNLOGGER_{level}_FILENAME");
        require!(
            std::env::var_os(&variable).is_none(),
            "the environment variable {variable} is set; unset it to run plain C IDA"
        );
    }
    Ok(())
}

/// What to run. The last two fields take the place of their counterparts in `options`.
pub(crate) struct JobRequest<'r> {
    pub options: &'r Options,
    pub provided: Provided,
    pub times: &'r [f64],
    pub y0: &'r [f64],
    pub yp0: &'r [f64],
    /// Whether handlers may change the tolerances.
    pub adjustable_tolerances: bool,
    pub linsolver: LinSolver,
    pub step_limit: usize,
}

/// Receives each event. It must not panic.
pub(crate) type EventSink<'s> = dyn FnMut(&Row<'_>) -> Result<(), Error> + 's;

/// A validated job, which can be run any number of times.
pub(crate) struct Job {
    pub(super) n: usize,
    pub(super) roots: usize,
    pub(super) layout: Option<Layout>,
    pub(super) provided: Provided,
    /// Its pointers are null, and are taken from the lists below for each run.
    options: plain_options,
    atol: Vec<f64>,
    marks: Vec<f64>,
    constraints: Vec<f64>,
    root_directions: Vec<c_int>,
    stop_times: Vec<f64>,
    times: Vec<f64>,
    start: [Vec<f64>; 2],
    output: [Vec<f64>; 2],
    result: plain_result,
}

impl Job {
    pub fn new(request: &JobRequest<'_>) -> Result<Self, Error> {
        let &JobRequest {
            options,
            provided,
            times,
            y0,
            yp0,
            ..
        } = request;
        let n = y0.len();
        options.validate(provided)?;
        options.validate_size(n)?;
        require_no_log_files()?;
        options.validate_state(["y0", "yp0"], y0, yp0)?;
        require!(!times.is_empty(), "tspan is empty; give the start time");
        let (first, last) = (times[0], times[times.len() - 1]);
        let direction = (last != first).then(|| (last - first).signum());

        let mut stop_times = memory::copied(&options.stop_times)?;
        if direction == Some(-1.0) {
            stop_times.reverse();
        }
        let roots = if provided.roots { options.roots } else { 0 };
        let mut root_directions = memory::with_capacity(roots)?;
        let directions = options.root_directions.iter().flatten();
        root_directions.extend(directions.map(|direction| match direction {
            Some(Direction::Rising) => 1,
            Some(Direction::Falling) => -1,
            None => 0,
        }));
        let linsolver = request.linsolver.fitted(n);
        let table = || memory::filled(0.0, n.saturating_mul(times.len()));
        Ok(Self {
            n,
            roots,
            layout: linsolver.layout(),
            provided,
            options: scalar_options(request, &linsolver, direction)?,
            atol: match &request.options.tolerances.atol {
                Absolute::Unset(_) | Absolute::Shared(_) => Vec::new(),
                Absolute::PerVariable(atol) => memory::copied(atol)?,
            },
            marks: match options.initcond.is_some() || options.exclude_algebraic {
                true => options.differential_marks(n)?,
                false => Vec::new(),
            },
            constraints: options.constraint_codes(n)?.unwrap_or_default(),
            root_directions,
            stop_times,
            times: memory::copied(times)?,
            start: [memory::copied(y0)?, memory::copied(yp0)?],
            output: [table()?, table()?],
            result: plain_result::default(),
        })
    }

    /// Calls `plain_solve`. An error is one that ended the run from `events`.
    ///
    /// # Safety
    /// `callbacks` are sound for `n` unknowns, `roots` root functions and a Jacobian in `layout`.
    pub(super) unsafe fn run(
        &mut self,
        callbacks: plain_callbacks,
        events: &mut EventSink<'_>,
    ) -> Result<(), Error> {
        fn or_null<T>(list: &[T]) -> *const T {
            list.first().map_or(ptr::null(), |_| list.as_ptr())
        }
        let options = plain_options {
            atol_vector: or_null(&self.atol),
            id: or_null(&self.marks),
            constraints: or_null(&self.constraints),
            root_directions: or_null(&self.root_directions),
            stop_times: or_null(&self.stop_times),
            n_stop_times: self.stop_times.len(),
            ..self.options
        };
        let mut log = EventLog {
            n: self.n,
            roots: self.roots,
            events,
            outcome: Ok(()),
        };
        let callbacks = plain_callbacks {
            n_roots: self.roots as c_int,
            record: Some(record),
            record_user: (&raw mut log).cast(),
            ..callbacks
        };
        let [y0, yp0] = self.start.each_ref().map(|values| values.as_ptr());
        let [y, yp] = self.output.each_mut().map(|values| values.as_mut_ptr());
        let (times, rows) = (self.times.as_ptr(), self.times.len());
        // SAFETY: `new` has checked the options, and sized every list as driver.h asks.
        self.result =
            unsafe { plain_solve(&callbacks, &options, self.n, y0, yp0, times, rows, y, yp) };
        log.outcome
    }

    /// The output times that the last run reached.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let [y, yp] = self.output.each_ref().map(|table| table.chunks(self.n));
        let rows = self.times.iter().zip(y.zip(yp)).take(self.result.rows);
        rows.map(|(&t, (y, yp))| row(t, y, yp, Flag::Success, &[]))
    }

    /// IDA's last flag.
    pub fn code(&self) -> i32 {
        self.result.flag
    }

    pub fn stats(&self) -> Stats {
        let c = &self.result.stats;
        macro_rules! counted {
            ($($same:ident)*) => {
                Stats { $($same: c.$same as u64,)* ..Stats::default() }
            };
        }
        Stats {
            prec_res_evals: c.bbd_local_evals as u64,
            initial_step: c.initial_step,
            last_step: c.last_step,
            current_step: c.current_step,
            current_time: c.current_time,
            linear_solver: Some(LinSolverUsed::of(self.layout, false)),
            ..counted!(
                steps res_evals jac_evals lin_setups err_test_fails nonlin_iters nonlin_conv_fails
                step_solve_fails lin_res_evals lin_iters lin_conv_fails prec_evals prec_solves
                jtimes_evals jtsetup_evals root_evals restarts last_order current_order
            )
        }
    }
}

fn scalar_options(
    request: &JobRequest<'_>,
    linsolver: &LinSolver,
    direction: Option<f64>,
) -> Result<plain_options, Error> {
    let options = request.options;
    let count = |count: Option<usize>| count.unwrap_or(0).min(c_int::MAX as usize) as c_int;
    let kept_band = linsolver.kept_band.unwrap_or_default();
    let (solver, (lower, upper)) = match linsolver.method {
        Method::Dense | Method::Unset => (PLAIN_DENSE, (0, 0)),
        Method::Band { lower, upper } => (PLAIN_BAND, (lower, upper)),
        Method::Krylov(Krylov::Gmres) => (PLAIN_SPGMR, kept_band),
        Method::Krylov(Krylov::Fgmres) => (PLAIN_SPFGMR, kept_band),
        Method::Krylov(Krylov::Bicgstab) => (PLAIN_SPBCGS, kept_band),
        Method::Krylov(Krylov::Tfqmr) => (PLAIN_SPTFQMR, kept_band),
        _ => {
            let message = "the C driver has only the dense, band and Krylov solvers; use one";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
    };
    let (lower_dq, upper_dq) = linsolver.difference_band.unwrap_or_default();
    Ok(plain_options {
        rtol: request.options.tolerances.rtol,
        atol: request.options.tolerances.atol(0),
        adjustable_tolerances: request.adjustable_tolerances,
        max_order: count(options.order),
        max_steps: request.step_limit.try_into().unwrap_or(i64::MAX),
        first_step: options.first_step_size.unwrap_or(0.0) * direction.unwrap_or(1.0),
        max_step: options.max_step_size.unwrap_or(0.0),
        min_step: options.min_step_size.unwrap_or(0.0),
        max_nonlin_iters: count(options.max_nonlin_iters),
        max_conv_fails: count(options.max_conv_fails),
        max_err_test_fails: count(options.max_err_test_fails),
        nonlin_conv_coef: options.nonlin_conv_coef.unwrap_or(0.0),
        suppress_algebraic: options.exclude_algebraic,
        ic: match options.initcond {
            None => PLAIN_IC_NONE,
            Some(InitCond::Yp0) => PLAIN_IC_YA_YDP,
            Some(InitCond::Y0) => PLAIN_IC_Y,
        },
        ic_offset: options.initcond_horizon(0.0, direction),
        has_stop_time: options.tstop.is_some(),
        stop_time: options.tstop.unwrap_or(0.0),
        solver,
        lower,
        upper,
        maxl: count(linsolver.maxl),
        max_restarts: count(linsolver.max_restarts),
        bbd: linsolver.kept_band.is_some(),
        lower_dq,
        upper_dq,
        ..plain_options::default()
    })
}

fn row<'r>(
    t: f64,
    y: &'r [f64],
    ydot: &'r [f64],
    flag: Flag,
    crossings: &'r [Crossing],
) -> Row<'r> {
    Row {
        t,
        y,
        ydot,
        flag,
        crossings,
        quadratures: None,
        sensitivities: None,
        initial_sensitivities: None,
        root_sensitivity: None,
    }
}

/// The kind of an event, and its crossings.
///
/// # Safety
/// `root_info` is null or has `roots` entries.
pub(super) unsafe fn read_event(
    root_info: *const c_int,
    roots: usize,
) -> Result<(Flag, Vec<Crossing>), OutOfMemory> {
    let mut crossings = Vec::new();
    if root_info.is_null() {
        return Ok((Flag::TstopReturn, crossings));
    }
    // SAFETY: the caller's promise.
    let signs = unsafe { slice::from_raw_parts(root_info, roots) };
    for (index, &sign) in signs.iter().enumerate().filter(|&(_, &sign)| sign != 0) {
        let direction = if sign > 0 {
            Direction::Rising
        } else {
            Direction::Falling
        };
        memory::push(
            &mut crossings,
            Crossing {
                index,
                direction,
                jumped: false,
            },
        )?;
    }
    Ok((Flag::RootReturn, crossings))
}

struct EventLog<'l, 's> {
    n: usize,
    roots: usize,
    events: &'l mut EventSink<'s>,
    outcome: Result<(), Error>,
}

unsafe extern "C" fn record(
    t: f64,
    y: *const f64,
    yp: *const f64,
    root_info: *const c_int,
    log: *mut c_void,
) -> c_int {
    // SAFETY: `Job::run` gave the driver this log, and the sizes in it.
    let (log, [y, yp], event) = unsafe {
        let log = &mut *log.cast::<EventLog<'_, '_>>();
        let state = [y, yp].map(|values| slice::from_raw_parts(values, log.n));
        let event = read_event(root_info, log.roots);
        (log, state, event)
    };
    log.outcome = (event.map_err(Error::from))
        .and_then(|(flag, crossings)| (log.events)(&row(t, y, yp, flag, &crossings)));
    log.outcome.is_err().into()
}

impl JobRequest<'_> {
    /// The linear algebra of this crate's side.
    pub fn plan(&self) -> Plan {
        Plan::new(self.y0.len(), self.options, self.provided)
    }
}
