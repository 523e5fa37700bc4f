//! The functions that IDA calls. They lend its vectors out as slices and keep panics out of C.
//!
//! Their `SAFETY` comments rest on what IDAS does at every call site: it passes the user data that
//! it was given and live vectors of our families; an output is never also an input; and it touches
//! none of them until the callback returns. See `quirks`.

use std::any::Any;
use std::cell::{Cell, OnceCell};
use std::ffi::{c_int, c_long, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::NonNull;
use std::slice;

use super::matrix::entries;
use super::probe::{Probe, read};
use super::sys::*;
use super::vector::{Family, values, values_mut};
use crate::problem::Linearization;

/// A callback's answer to IDA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reply {
    Done = 0,
    /// Try again, with a smaller step.
    Retry = 1,
    /// End the call. No further callback runs, even where IDA ignores the answer.
    Halt = -1,
}

/// All that IDA asks of the solver. The values of every output are left over from earlier use.
pub(crate) trait Responder {
    fn residual(&mut self, t: f64, y: &[f64], yp: &[f64], r: &mut [f64]) -> Reply;
    /// Called before every step but the first, and also at the start.
    fn weights(&mut self, y: &[f64], weights: &mut [f64]) -> Reply;
    /// Follows `weights` for each sensitivity, which comes multiplied by its scale.
    fn sensitivity_weights(&mut self, s: &[f64], weights: &mut [f64]) -> Reply;
    /// `matrix` is zeroed.
    fn jacobian(&mut self, at: &Linearization<'_>, matrix: &mut [f64], probe: Probe<'_>) -> Reply;
    fn factor(&mut self, matrix: &mut [f64]) -> Reply;
    fn back_solve(&mut self, matrix: &[f64], b: &[f64], x: &mut [f64]) -> Reply;
    fn prec_setup(&mut self, at: &Linearization<'_>) -> Reply;
    fn prec_solve(&mut self, at: &Linearization<'_>, r: &[f64], z: &mut [f64]) -> Reply;
    fn jac_times_setup(&mut self, at: &Linearization<'_>) -> Reply;
    fn jac_times(&mut self, at: &Linearization<'_>, v: &[f64], jv: &mut [f64]) -> Reply;
    fn quadratures(&mut self, t: f64, y: &[f64], yp: &[f64], q: &mut [f64]) -> Reply;
    fn sensitivities(&mut self, t: f64, y: &[f64], yp: &[f64], s: SensitivityVectors<'_>) -> Reply;
}

/// The sensitivities and their derivatives, and the residuals to fill for them.
pub(crate) struct SensitivityVectors<'v> {
    s: &'v [N_Vector],
    sp: &'v [N_Vector],
    residuals: &'v [N_Vector],
}

impl<'v> SensitivityVectors<'v> {
    /// The inputs by index, and the outputs by index.
    #[inline]
    pub fn split(self) -> (impl Fn(usize) -> (&'v [f64], &'v [f64]), Residuals<'v>) {
        let Self { s, sp, residuals } = self;
        // SAFETY: these are inputs of the running callback, which `'v` does not outlive.
        let inputs = move |k: usize| unsafe { (values(s[k]), values(sp[k])) };
        (inputs, Residuals(residuals))
    }
}

pub(crate) struct Residuals<'v>(&'v [N_Vector]);

impl Residuals<'_> {
    #[inline]
    pub fn get_mut(&mut self, index: usize) -> &mut [f64] {
        // SAFETY: this is an output of the running callback, lent out once at a time.
        unsafe { values_mut(self.0[index]) }
    }
}

/// IDA's user data. It is only ever shared, and stays at one address.
pub(super) struct Shared {
    pub mem: *mut c_void,
    /// Set for the length of one call into IDA, and cleared early by a halt or a panic.
    pub callbacks: Cell<Option<NonNull<dyn Responder>>>,
    pub panic: Cell<Option<Box<dyn Any + Send>>>,
    /// The count of failed error tests at which to give the step up.
    pub failure_limit: Cell<Option<c_long>>,
    /// While sensitivities are on: where Newton's method wants its residuals. See [`wary_residual`].
    pub newton_output: Cell<Option<N_Vector>>,
    /// Where IDA wants the weights of y. They are the first that it ever asks for.
    pub state_weights: OnceCell<N_Vector>,
    /// The weighted norm of any y is sure to stay below the inverse of the unit roundoff.
    pub tolerances_are_attainable: Cell<bool>,
    pub scratch: N_Vector,
    pub vectors: Family,
}

/// # Safety
/// `user_data` is the [`Shared`] of the integrator that is calling back.
#[inline(always)]
unsafe fn guard(
    user_data: *mut c_void,
    call: impl FnOnce(&mut dyn Responder, &Shared) -> Reply,
) -> c_int {
    // SAFETY: the caller's promise.
    let shared = unsafe { &*user_data.cast::<Shared>() };
    // After a refused allocation vectors overlap, so `call` must not make its slices.
    let (Some(mut callbacks), Ok(())) = (shared.callbacks.get(), shared.vectors.check()) else {
        shared.vectors.team().give_up(None);
        return Reply::Halt as c_int;
    };
    // SAFETY: `Integrator::call` holds the unique borrow that this pointer came from, and IDA runs
    // one callback at a time. A solver inside a callback has a `Shared` of its own.
    let callbacks = unsafe { callbacks.as_mut() };
    // The panic resumes in the caller, so no broken state is hidden from anyone.
    let reply =
        catch_unwind(AssertUnwindSafe(|| call(callbacks, shared))).unwrap_or_else(|panic| {
            shared.panic.set(Some(panic));
            Reply::Halt
        });
    if reply == Reply::Halt {
        shared.callbacks.set(None);
        // IDA may take norms on its way out, which must not pair up with those of other ranks.
        shared.vectors.team().give_up(None);
    }
    reply as c_int
}

/// # Safety
/// The vectors are inputs of the running callback.
#[inline(always)]
unsafe fn linearization<'v>(t: f64, cj: f64, [y, yp, res]: [N_Vector; 3]) -> Linearization<'v> {
    // SAFETY: the caller's promise.
    let (y, yp, res) = unsafe { (values(y), values(yp), values(res)) };
    Linearization {
        t,
        y,
        yp,
        res,
        cj,
        delta: None,
    }
}

/// The residual for a run with sensitivities, or with a limit on failures that IDA does not obey.
pub(super) unsafe extern "C" fn wary_residual(
    t: f64,
    y: N_Vector,
    yp: N_Vector,
    r: N_Vector,
    user_data: *mut c_void,
) -> c_int {
    // SAFETY: IDA's arguments; see the module's comment.
    let (reply, shared) = unsafe {
        let shared = &*user_data.cast::<Shared>();
        if (shared.failure_limit.get())
            .is_some_and(|limit| read(shared.mem, IDAGetNumErrTestFails) >= limit)
        {
            return Reply::Halt as c_int;
        }
        (residual(t, y, yp, r, user_data), shared)
    };
    // IDAS evaluates the residual once more before it corrects the sensitivities, and after any
    // failure there it goes on without undoing the step. So only Newton's method, which makes the
    // first call, hears of a failure. Others get NaN, and the next callback fails in good order.
    match shared.newton_output.get() {
        Some(output) if output.is_null() => shared.newton_output.set(Some(r)),
        Some(output) if reply != 0 && r != output => {
            // SAFETY: `r` is the output, and the callback's slices are gone.
            unsafe { values_mut(r) }.fill(f64::NAN);
            return Reply::Done as c_int;
        }
        _ => {}
    }
    reply
}

/// The residual, with the arguments that the band preconditioner passes.
pub(super) unsafe extern "C" fn local_residual(
    _n: sunindextype,
    t: f64,
    y: N_Vector,
    yp: N_Vector,
    r: N_Vector,
    user_data: *mut c_void,
) -> c_int {
    // SAFETY: IDA's arguments; see the module's comment.
    unsafe { residual(t, y, yp, r, user_data) }
}

#[inline(always)]
pub(super) unsafe extern "C" fn residual(
    t: f64,
    y: N_Vector,
    yp: N_Vector,
    r: N_Vector,
    user_data: *mut c_void,
) -> c_int {
    // SAFETY: IDA's arguments; see the module's comment.
    unsafe {
        guard(user_data, |callbacks, _| {
            callbacks.residual(t, values(y), values(yp), values_mut(r))
        })
    }
}

pub(super) unsafe extern "C" fn weights(
    y: N_Vector,
    out: N_Vector,
    user_data: *mut c_void,
) -> c_int {
    // SAFETY: IDA's arguments; see the module's comment.
    unsafe {
        guard(user_data, |callbacks, shared| {
            if out != *shared.state_weights.get_or_init(|| out) {
                return callbacks.sensitivity_weights(values(y), values_mut(out));
            }
            // The only norm that IDA takes of y comes next, to test whether too much accuracy is
            // asked for. It is one in five, and a long chain of additions.
            (shared.vectors).waive_next_norm(shared.tolerances_are_attainable.get().then_some(y));
            callbacks.weights(values(y), values_mut(out))
        })
    }
}

pub(super) unsafe extern "C" fn jacobian(
    t: f64,
    cj: f64,
    y: N_Vector,
    yp: N_Vector,
    res: N_Vector,
    matrix: SUNMatrix,
    user_data: *mut c_void,
    _: N_Vector,
    _: N_Vector,
    _: N_Vector,
) -> c_int {
    // SAFETY: IDA's arguments; see the module's comment. The matrix is the one that we attached.
    unsafe {
        guard(user_data, |callbacks, shared| {
            let at = linearization(t, cj, [y, yp, res]);
            let (mem, scratch) = (shared.mem, &mut { shared.scratch });
            callbacks.jacobian(&at, entries(matrix), Probe { mem, scratch })
        })
    }
}

pub(super) unsafe extern "C" fn factor(solver: SUNLinearSolver, matrix: SUNMatrix) -> c_int {
    // SAFETY: the content of a delegating solver is the user data, and the matrix is ours.
    unsafe {
        guard((*solver).content, |callbacks, _| {
            callbacks.factor(entries(matrix))
        })
    }
}

pub(super) unsafe extern "C" fn back_solve(
    solver: SUNLinearSolver,
    matrix: SUNMatrix,
    x: N_Vector,
    b: N_Vector,
    _tolerance: f64,
) -> c_int {
    // SAFETY: as in `factor`; `x` is a vector that IDA keeps for this result alone.
    let reply = unsafe {
        guard((*solver).content, |callbacks, _| {
            callbacks.back_solve(entries(matrix), values(b), values_mut(x))
        })
    };
    // IDA takes any failure that is not on its list for success.
    match reply {
        0 => 0,
        1.. => SUNLS_CONV_FAIL as c_int,
        ..0 => SUNLS_QRSOL_FAIL,
    }
}

/// Defines a trampoline for one of the two set-up callbacks.
macro_rules! setup_trampoline {
    ($name:ident) => {
        pub(super) unsafe extern "C" fn $name(
            t: f64,
            y: N_Vector,
            yp: N_Vector,
            res: N_Vector,
            cj: f64,
            user_data: *mut c_void,
        ) -> c_int {
            // SAFETY: IDA's arguments; see the module's comment.
            unsafe {
                guard(user_data, |callbacks, _| {
                    callbacks.$name(&linearization(t, cj, [y, yp, res]))
                })
            }
        }
    };
}

setup_trampoline!(prec_setup);
setup_trampoline!(jac_times_setup);

pub(super) unsafe extern "C" fn prec_solve(
    t: f64,
    y: N_Vector,
    yp: N_Vector,
    res: N_Vector,
    r: N_Vector,
    z: N_Vector,
    cj: f64,
    delta: f64,
    user_data: *mut c_void,
) -> c_int {
    // SAFETY: IDA's arguments; see the module's comment. No Krylov method preconditions in place.
    unsafe {
        guard(user_data, |callbacks, _| {
            let mut at = linearization(t, cj, [y, yp, res]);
            at.delta = Some(delta);
            callbacks.prec_solve(&at, values(r), values_mut(z))
        })
    }
}

pub(super) unsafe extern "C" fn jac_times(
    t: f64,
    y: N_Vector,
    yp: N_Vector,
    res: N_Vector,
    v: N_Vector,
    jv: N_Vector,
    cj: f64,
    user_data: *mut c_void,
    _: N_Vector,
    _: N_Vector,
) -> c_int {
    // SAFETY: IDA's arguments; see the module's comment. No Krylov method multiplies in place.
    unsafe {
        guard(user_data, |callbacks, _| {
            let at = linearization(t, cj, [y, yp, res]);
            callbacks.jac_times(&at, values(v), values_mut(jv))
        })
    }
}

pub(super) unsafe extern "C" fn quadratures(
    t: f64,
    y: N_Vector,
    yp: N_Vector,
    q: N_Vector,
    user_data: *mut c_void,
) -> c_int {
    // SAFETY: IDA's arguments; see the module's comment. The quadratures' family was checked after
    // IDAQuadInit, the only place where it grows.
    unsafe {
        let reply = guard(user_data, |callbacks, _| {
            callbacks.quadratures(t, values(y), values(yp), values_mut(q))
        });
        // On a fatal first call IDAS formats its message from an argument that it never passed. A
        // request for a retry ends the call there just the same.
        let mem = (*user_data.cast::<Shared>()).mem;
        match reply < 0 && read(mem, IDAGetQuadNumRhsEvals) == 0 {
            true => Reply::Retry as c_int,
            false => reply,
        }
    }
}

pub(super) unsafe extern "C" fn sensitivities(
    count: c_int,
    t: f64,
    y: N_Vector,
    yp: N_Vector,
    res: N_Vector,
    s: *mut N_Vector,
    sp: *mut N_Vector,
    residuals: *mut N_Vector,
    user_data: *mut c_void,
    _: N_Vector,
    _: N_Vector,
    _: N_Vector,
) -> c_int {
    // SAFETY: IDA's arguments; see the module's comment. Each array holds `count` vectors.
    unsafe {
        guard(user_data, |callbacks, _| {
            // This is the retry that `wary_residual` could not pass on.
            if values(res)[0].is_nan() {
                return Reply::Retry;
            }
            let [s, sp, residuals] =
                [s, sp, residuals].map(|array| slice::from_raw_parts(array, count as usize));
            let vectors = SensitivityVectors { s, sp, residuals };
            callbacks.sensitivities(t, values(y), values(yp), vectors)
        })
    }
}
