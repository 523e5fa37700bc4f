//! Lends a Rust problem to the plain C driver, and keeps its panics out of C.
//!
//! The `SAFETY` comments rest on driver.h: each callback gets the user data that the driver was
//! given, and arrays of the job's sizes; an output is never also an input.

use std::any::Any;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::slice;

use super::plain::sys::{plain_callbacks, plain_reply};
use super::plain::{EventSink, Job, read_event};
use crate::error::Error;
use crate::jacobian::{Jacobian, Layout};
use crate::names::Names;
use crate::problem::{
    Absolute, Action, Changes, Checked, EventState, Linearization, Refusal, Tolerances,
    callback_failed, check_finite, check_time,
};
use crate::results::Flag;

/// The user's problem, with parameters of its own for handlers to change.
pub(crate) struct Lent<'p> {
    pub problem: Checked<'p>,
    pub params: Vec<f64>,
    /// A handler has borrowed the user data mutably.
    pub data_touched: bool,
}

/// The driver's user data.
struct Bridge<'b, 'p> {
    lent: &'b mut Lent<'p>,
    n: usize,
    roots: usize,
    layout: Option<Layout>,
    /// Once this is set no further callback runs, even where IDA ignores a failure.
    halt: Option<Halt>,
}

enum Halt {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

impl Job {
    /// Runs on Rust callbacks. An error is one of theirs, or of `events`; a panic resumes here.
    pub fn run_lent(
        &mut self,
        lent: &mut Lent<'_>,
        events: &mut EventSink<'_>,
    ) -> Result<(), Error> {
        let (n, roots, layout, has) = (self.n, self.roots, self.layout, self.provided);
        let mut bridge = Bridge {
            lent,
            n,
            roots,
            layout,
            halt: None,
        };
        let callbacks = plain_callbacks {
            user: (&raw mut bridge).cast(),
            residual: Some(residual),
            jacobian: has.jacobian.then_some(jacobian as _),
            roots: Some(root_functions),
            prec_setup: has.prec_setup.then_some(prec_setup as _),
            prec_solve: has.prec_solve.then_some(prec_solve as _),
            jtimes_setup: has.jac_times_setup.then_some(jac_times_setup as _),
            jtimes: has.jac_times.then_some(jac_times as _),
            on_root: Some(event),
            on_tstop: Some(event),
            ..plain_callbacks::default()
        };
        // SAFETY: the callbacks take their sizes from the bridge, which has the job's.
        let recorded = unsafe { self.run(callbacks, events) };
        match bridge.halt {
            Some(Halt::Panic(panic)) => resume_unwind(panic),
            Some(Halt::Error(error)) => Err(error),
            None => recorded,
        }
    }
}

/// # Safety
/// `user` is the bridge of the run that is calling back.
unsafe fn guard(
    user: *mut c_void,
    call: impl FnOnce(&mut Bridge<'_, '_>) -> Result<(), Refusal>,
) -> c_int {
    // SAFETY: the caller's promise; the driver runs one callback at a time.
    let bridge = unsafe { &mut *user.cast::<Bridge<'_, '_>>() };
    if bridge.halt.is_some() {
        return -1;
    }
    // Dropping a request for a retry drops the user's error, which may panic too.
    let outcome = catch_unwind(AssertUnwindSafe(|| match call(bridge) {
        Ok(()) => Ok(0),
        Err(Refusal::Retry(_)) => Ok(1),
        Err(Refusal::Fatal(error)) => Err(error),
    }));
    bridge.halt = Some(match outcome {
        Ok(Ok(answer)) => return answer,
        Ok(Err(error)) => Halt::Error(error),
        Err(panic) => Halt::Panic(panic),
    });
    -1
}

/// # Safety
/// `values` has room for `len` numbers, set or not, that nothing else touches during `'v`.
unsafe fn output<'v>(values: *mut f64, len: usize) -> &'v mut [f64] {
    // SAFETY: the caller's promise, and the numbers are set before they become a slice.
    unsafe {
        values.write_bytes(0, len);
        slice::from_raw_parts_mut(values, len)
    }
}

/// # Safety
/// The arrays are inputs of the running callback, with `n` numbers each.
unsafe fn linearization<'v>(
    t: f64,
    cj: f64,
    arrays: [*const f64; 3],
    n: usize,
) -> Linearization<'v> {
    // SAFETY: the caller's promise.
    let [y, yp, res] = arrays.map(|values| unsafe { slice::from_raw_parts(values, n) });
    Linearization {
        t,
        y,
        yp,
        res,
        cj,
        delta: None,
    }
}

unsafe extern "C" fn residual(
    t: f64,
    y: *const f64,
    yp: *const f64,
    r: *mut f64,
    user: *mut c_void,
) -> c_int {
    // SAFETY: the driver's arguments; see the module's comment.
    unsafe {
        guard(user, |Bridge { lent, n, .. }| {
            let [y, yp] = [y, yp].map(|values| slice::from_raw_parts(values, *n));
            (lent.problem).residual_for(&lent.params, t, y, yp, output(r, *n))
        })
    }
}

unsafe extern "C" fn root_functions(
    t: f64,
    y: *const f64,
    yp: *const f64,
    g: *mut f64,
    user: *mut c_void,
) -> c_int {
    // SAFETY: the driver's arguments; see the module's comment.
    unsafe {
        guard(user, |Bridge { lent, n, roots, .. }| {
            let [y, yp] = [y, yp].map(|values| slice::from_raw_parts(values, *n));
            Ok(lent.problem.roots(t, y, yp, output(g, *roots))?)
        })
    }
}

unsafe extern "C" fn jacobian(
    t: f64,
    y: *const f64,
    yp: *const f64,
    res: *const f64,
    cj: f64,
    matrix: *mut f64,
    user: *mut c_void,
) -> c_int {
    // SAFETY: the driver's arguments; see the module's comment. driver.h stores a matrix as
    // `Layout` does.
    unsafe {
        guard(
            user,
            |Bridge {
                 lent, n, layout, ..
             }| {
                let layout = layout.expect("only direct solvers ask for a Jacobian");
                let matrix = Jacobian::laid_out(*n, layout, output(matrix, layout.len(*n)));
                (lent.problem).jacobian(&linearization(t, cj, [y, yp, res], *n), matrix)
            },
        )
    }
}

/// Defines one of the two set-up callbacks.
macro_rules! setup_callback {
    ($name:ident) => {
        unsafe extern "C" fn $name(
            t: f64,
            y: *const f64,
            yp: *const f64,
            res: *const f64,
            cj: f64,
            user: *mut c_void,
        ) -> c_int {
            // SAFETY: the driver's arguments; see the module's comment.
            unsafe {
                guard(user, |Bridge { lent, n, .. }| {
                    (lent.problem).$name(&linearization(t, cj, [y, yp, res], *n))
                })
            }
        }
    };
}

setup_callback!(prec_setup);
setup_callback!(jac_times_setup);

unsafe extern "C" fn prec_solve(
    t: f64,
    y: *const f64,
    yp: *const f64,
    res: *const f64,
    r: *const f64,
    z: *mut f64,
    cj: f64,
    delta: f64,
    user: *mut c_void,
) -> c_int {
    // SAFETY: the driver's arguments; see the module's comment.
    unsafe {
        guard(user, |Bridge { lent, n, .. }| {
            let mut at = linearization(t, cj, [y, yp, res], *n);
            at.delta = Some(delta);
            (lent.problem).prec_solve(&at, slice::from_raw_parts(r, *n), output(z, *n))
        })
    }
}

unsafe extern "C" fn jac_times(
    t: f64,
    y: *const f64,
    yp: *const f64,
    res: *const f64,
    v: *const f64,
    jv: *mut f64,
    cj: f64,
    user: *mut c_void,
) -> c_int {
    // SAFETY: the driver's arguments; see the module's comment.
    unsafe {
        guard(user, |Bridge { lent, n, .. }| {
            let at = linearization(t, cj, [y, yp, res], *n);
            (lent.problem).jac_times(&at, slice::from_raw_parts(v, *n), output(jv, *n))
        })
    }
}

unsafe extern "C" fn event(
    t: f64,
    y: *mut f64,
    yp: *mut f64,
    root_info: *const c_int,
    reply: *mut plain_reply,
    user: *mut c_void,
) {
    // SAFETY: the driver's arguments; see the module's comment. `y` and `yp` are two arrays.
    unsafe {
        (*reply).stop = true;
        guard(user, |Bridge { lent, n, roots, .. }| {
            let [y, yp] = [y, yp].map(|values| slice::from_raw_parts_mut(values, *n));
            let (kind, crossings) = read_event(root_info, *roots)?;
            let state = EventState {
                t,
                y,
                yp,
                params: &mut lent.params,
                crossings: &crossings,
                changes: Changes::default(),
            };
            let title = match kind {
                Flag::RootReturn => "`onroot`",
                _ => "`ontstop`",
            };
            let (action, changes) = (lent.problem.system.event(kind, state))
                .map_err(|error| callback_failed(title, t, error))?;
            *reply = lent.answer(action, changes, y, yp)?;
            Ok(())
        });
    }
}

impl Lent<'_> {
    /// Checks what a handler did, and puts it in the driver's terms.
    fn answer(
        &mut self,
        action: Action,
        changes: Changes,
        y: &[f64],
        yp: &[f64],
    ) -> Result<plain_reply, Error> {
        let options = self.problem.options;
        self.data_touched |= changes.data;
        if changes.restart {
            options.validate_state(["y", "ydot"], y, yp)?;
            check_finite("params", &self.params, &Names::default())?;
        }
        let stop_time = changes.tstop.flatten();
        stop_time.map_or(Ok(()), |t| check_time("tstop", t))?;
        if let Some((rtol, atol)) = changes.tolerances {
            let atol = Absolute::Shared(atol);
            Tolerances { rtol, atol }.validate(&options.names)?;
        }
        let (rtol, atol) = changes.tolerances.unwrap_or_default();
        Ok(plain_reply {
            stop: action == Action::Stop,
            restart: changes.restart,
            has_stop_time: changes.tstop.is_some(),
            stop_time: stop_time.unwrap_or(f64::NAN),
            has_tolerances: changes.tolerances.is_some(),
            rtol,
            atol,
        })
    }
}
