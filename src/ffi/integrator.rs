//! The owner of an IDA object and of all that it points to.

use std::ffi::{c_int, c_long, c_void};
use std::ops::Deref;
use std::panic::resume_unwind;
use std::ptr::NonNull;

use super::context::Context;
use super::inbox::Inbox;
use super::linear_solver::LinearSolver;
use super::matrix::Matrix;
use super::probe::{Probe, read};
use super::sys::*;
use super::trampolines::{Responder, Shared};
use super::vector::{Family, values, values_mut};
use crate::error::{Error, ErrorKind};
use crate::linear::KrylovGuard;
use crate::problem::{InitCond, Message};
use crate::team::Team;

/// The fields are dropped in this order: IDA first, then what it used, and the context last.
pub(crate) struct Integrator {
    pub(super) mem: Memory,
    pub(super) linear_solver: Option<LinearSolver>,
    pub(super) matrix: Option<Matrix>,
    /// IDA's output, and also its working space: callbacks often receive these very vectors.
    pub(super) y: N_Vector,
    pub(super) yp: N_Vector,
    /// What `y` and `yp` held before the last step. The two pairs take turns, so nothing is copied.
    pub(super) before: [N_Vector; 2],
    pub(super) scratch: [N_Vector; 2],
    /// The initial sensitivities and their derivatives, on their way to IDAS.
    pub(super) sensitivities: [Vec<N_Vector>; 2],
    /// Where IDAS estimates the errors at lower orders.
    pub(super) estimates: N_Vector,
    /// The highest order for which quadratures and sensitivities have a history.
    pub(super) highest_order: usize,
    /// A `max_err_test_fails` that is too low for IDA to obey.
    pub(super) few_error_failures: Option<c_long>,
    /// The band preconditioner's counter at the last restart, which does not reset it.
    pub(super) band_preconditioner_calls: Option<u64>,
    /// The last call was a step that succeeded, so a direct solver holds sound factors.
    pub(super) has_factors: bool,
    pub(super) integrals: Option<Family>,
    pub(super) shared: SharedBox,
    pub(super) context: Context,
}

// SAFETY: every pointer leads to memory that this integrator alone owns, and the Rust values there
// that are not plain data are `Send`, as asserted below. SUNDIALS keeps no state per thread, and the
// pointer to the user's callbacks is set only within a call. It is not `Sync`.
unsafe impl Send for Integrator {}

const _: () = {
    const fn is_send<T: Send>() {}
    is_send::<(Team, KrylovGuard, Inbox)>();
};

pub(super) struct Memory(pub *mut c_void);

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: it came from IDACreate. IDAFree copes with a set-up that stopped halfway.
        unsafe { IDAFree(&mut self.0) };
    }
}

/// A box that, unlike `Box`, does not claim to be the only way to its contents.
pub(super) struct SharedBox(NonNull<Shared>);

impl SharedBox {
    pub fn new(shared: Shared) -> Self {
        Self(NonNull::from(Box::leak(Box::new(shared))))
    }

    pub fn user_data(&self) -> *mut c_void {
        self.0.as_ptr().cast()
    }
}

impl Deref for SharedBox {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        // SAFETY: it lives until `drop`, and is only ever shared.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for SharedBox {
    fn drop(&mut self) {
        // SAFETY: it came from a box, and IDA, which held its address, is gone.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

impl Integrator {
    pub fn len(&self) -> usize {
        self.shared.vectors.len()
    }

    /// y and y' as IDA last returned them. A failed call leaves trial values here.
    pub fn state(&self) -> (&[f64], &[f64]) {
        // SAFETY: only calls through `&mut self` write to them.
        unsafe { (values(self.y), values(self.yp)) }
    }

    /// What `state` was before the last step, unless that was the first.
    pub fn state_before(&self) -> (&[f64], &[f64]) {
        // SAFETY: only calls through `&mut self` write to them.
        unsafe { (values(self.before[0]), values(self.before[1])) }
    }

    /// The values for `restart`. Changing them has no effect on IDA until then.
    pub fn state_mut(&mut self) -> (&mut [f64], &mut [f64]) {
        // SAFETY: they are two vectors with data of their own, and IDA is not running.
        unsafe { (values_mut(self.y), values_mut(self.yp)) }
    }

    pub fn probe(&mut self) -> Probe<'_> {
        Probe {
            mem: self.mem.0,
            scratch: &mut self.scratch[0],
        }
    }

    #[inline]
    pub fn has_messages(&self) -> bool {
        self.context.has_messages()
    }

    /// What SUNDIALS has said since the last call.
    pub fn take_messages(&self) -> Vec<Message> {
        self.context.take_messages()
    }

    /// The result of a C function that runs no callback.
    pub(super) fn check(&self, flag: c_int) -> Result<(), Error> {
        self.shared.vectors.check()?;
        if flag >= 0 {
            return Ok(());
        }
        let said = self.take_messages().pop().map(|message| message.text);
        let message = format!("IDA failed with flag {flag}: {}", said.unwrap_or_default());
        let kind = match flag {
            IDA_MEM_FAIL => ErrorKind::OutOfMemory,
            _ => ErrorKind::Other,
        };
        Err(Error::new(kind, message).with_code(flag))
    }

    /// Runs a C function that may call back, and gives its flag. A callback's panic resumes here.
    #[inline(always)]
    fn call(
        &mut self,
        callbacks: &mut dyn Responder,
        function: impl FnOnce(*mut c_void) -> c_int,
    ) -> Result<c_int, Error> {
        // SAFETY: this only forgets the lifetime. The pointer is cleared below, before the borrow
        // ends, and nothing can unwind in between.
        let callbacks: &mut (dyn Responder + 'static) = unsafe { std::mem::transmute(callbacks) };
        self.shared.callbacks.set(Some(callbacks.into()));
        let flag = function(self.mem.0);
        self.shared.callbacks.set(None);
        if let Some(panic) = self.shared.panic.take() {
            resume_unwind(panic);
        }
        self.shared.vectors.check()?;
        Ok(flag)
    }

    /// Starts afresh at `t` from `state`, with zero counters. Quadratures and
    /// sensitivities, if there are any, must be given their values next.
    pub fn restart(&mut self, t: f64) -> Result<(), Error> {
        self.reset_own_counts();
        self.has_factors = false;
        self.shared.newton_output.set(None);
        self.shared.failure_limit.set(None);
        self.favour_extras(false)?;
        // SAFETY: the vectors are live, and IDA copies them.
        unsafe {
            self.check(IDAReInit(self.mem.0, t, self.y, self.yp))?;
            self.check(IDASensToggleOff(self.mem.0))
        }
    }

    /// Corrects `state` right after a `restart`, and gives IDA's flag.
    pub fn correct_start(
        &mut self,
        callbacks: &mut dyn Responder,
        mode: InitCond,
        horizon: f64,
    ) -> Result<c_int, Error> {
        // SAFETY: `call` lends IDA the callbacks. IDACalcIC checks that it has the marks it needs.
        let flag = self.call(callbacks, |mem| unsafe {
            IDACalcIC(mem, mode.code(), horizon)
        })?;
        if flag >= 0 {
            // SAFETY: the vectors are live, and `&mut self` excludes any slice of them.
            self.check(unsafe { IDAGetConsistentIC(self.mem.0, self.y, self.yp) })?;
        }
        Ok(flag)
    }

    /// While it holds, y lowers the order only where its own error matters, and the matrix is renewed
    /// with every change of `cj`. A `restart` ends it.
    pub fn favour_extras(&mut self, holds: bool) -> Result<(), Error> {
        (self.shared.vectors).floor_norms_of(holds.then_some(self.estimates));
        // IDA takes a negative value for its default.
        let stale = if holds { 1e-3 } else { -1.0 };
        // SAFETY: this only stores a number.
        self.check(unsafe { IDASetDeltaCjLSetup(self.mem.0, stale) })
    }

    /// Sets the least factor by which a step grows, and the change of `cj` that calls for a new matrix,
    /// or else restores IDA's own. Call it after a `restart`.
    pub fn set_step_changes(&mut self, changes: Option<(f64, f64)>) -> Result<(), Error> {
        // IDA takes negative values for its defaults.
        let (growth, stale) = changes.unwrap_or((-1.0, -1.0));
        // SAFETY: these only store numbers.
        unsafe {
            self.check(IDASetEtaFixedStepBounds(self.mem.0, 1.0, growth))?;
            self.check(IDASetDeltaCjLSetup(self.mem.0, stale))
        }
    }

    /// Says whether IDA may skip its test for too much accuracy.
    pub fn vouch_for_tolerances(&mut self, are_attainable: bool) {
        self.shared.tolerances_are_attainable.set(are_attainable);
    }

    /// The signed size of the first step after a restart; with 0, IDA chooses.
    pub fn set_first_step(&mut self, size: f64) -> Result<(), Error> {
        // SAFETY: this only stores a number.
        self.check(unsafe { IDASetInitStep(self.mem.0, size) })
    }

    /// Takes one step, which ends at `stop` at the latest, and gives IDA's flag. The first since the
    /// restart takes its direction and its scale from `towards`.
    #[inline]
    pub fn step(
        &mut self,
        callbacks: &mut dyn Responder,
        (towards, stop): (f64, Option<f64>),
        is_first: bool,
    ) -> Result<c_int, Error> {
        if !is_first {
            // IDA only writes to the vectors that it is given.
            [self.y, self.yp] = std::mem::replace(&mut self.before, [self.y, self.yp]);
        }
        // Where IDA would skip a stop time that lies beyond `towards`, it is sent there.
        let towards = stop.filter(|_| !is_first).unwrap_or(towards);
        match (stop, self.few_error_failures) {
            (None, None) => self.solve_one_step(callbacks, towards),
            _ => self.step_within_limits(callbacks, towards, stop),
        }
    }

    #[inline(always)]
    fn solve_one_step(
        &mut self,
        callbacks: &mut dyn Responder,
        towards: f64,
    ) -> Result<c_int, Error> {
        let (mut t, y, yp) = (f64::NAN, self.y, self.yp);
        self.has_factors = false;
        // SAFETY: `call` lends IDA the callbacks, and `&mut self` excludes any slice of the vectors.
        let flag = self.call(callbacks, |mem| unsafe {
            IDASolve(mem, towards, &mut t, y, yp, IDA_ONE_STEP)
        })?;
        self.has_factors = flag >= 0;
        Ok(flag)
    }

    #[inline(never)]
    fn step_within_limits(
        &mut self,
        callbacks: &mut dyn Responder,
        towards: f64,
        stop: Option<f64>,
    ) -> Result<c_int, Error> {
        if let Some(stop) = stop {
            // SAFETY: this only stores a number and a mark.
            self.check(unsafe { IDASetStopTime(self.mem.0, stop) })?;
        }
        let limit = (self.few_error_failures).map(|limit| self.error_test_failures() + limit);
        self.shared.failure_limit.set(limit);
        let flag = self.solve_one_step(callbacks, towards)?;
        if stop.is_some() {
            // SAFETY: this only clears a mark.
            unsafe { IDAClearStopTime(self.mem.0) };
        }
        self.shared.failure_limit.set(None);
        if flag < 0 && limit.is_some_and(|limit| self.error_test_failures() >= limit) {
            self.take_messages();
            return Ok(IDA_ERR_FAIL);
        }
        Ok(flag)
    }

    fn error_test_failures(&self) -> c_long {
        // SAFETY: `mem` is live.
        unsafe { read(self.mem.0, IDAGetNumErrTestFails) }
    }

    /// The `cj` of IDA's own matrix and its age in steps, if a direct solver holds its factors.
    pub fn factors(&self) -> Option<(f64, u64)> {
        // SAFETY: `mem` is live, and has a linear solver.
        let (cj, born, now) = unsafe {
            let mem = self.mem.0;
            (
                read(mem, IDAGetJacCj),
                read(mem, IDAGetJacNumSteps),
                read(mem, IDAGetNumSteps),
            )
        };
        (self.has_factors && self.matrix.is_some()).then_some((cj, (now - born) as u64))
    }

    /// Solves with those `factors`, and gives the solution and the error weights.
    #[allow(clippy::type_complexity, reason = "a name would say less")]
    pub fn solve_with_factors(
        &mut self,
        callbacks: &mut dyn Responder,
        b: &[f64],
    ) -> Result<Option<(&[f64], &[f64])>, Error> {
        let (Some(solver), Some(matrix), true) =
            (&self.linear_solver, &self.matrix, self.has_factors)
        else {
            return Ok(None);
        };
        let (solver, matrix, [x, other]) = (solver.raw(), matrix.raw(), self.scratch);
        // SAFETY: `&mut self` excludes any slice of the scratch vectors.
        unsafe { values_mut(other) }.copy_from_slice(b);
        // SAFETY: `call` lends the solver the callbacks. A step has succeeded, so a set-up has written
        // all the pivots, and later ones keep them in range even if they fail. It writes only `x`.
        let flag = self.call(callbacks, |_| unsafe {
            SUNLinSolSolve(solver, matrix, x, other, 0.0)
        })?;
        // SAFETY: IDA copies its weights, and the result borrows both vectors through `self`.
        unsafe {
            IDAGetErrWeights(self.mem.0, other);
            Ok((flag == 0).then(|| (values(x), values(other))))
        }
    }

    /// y and y' at `t`, from the polynomial of the last step.
    pub fn interpolate(&mut self, t: f64) -> Result<(&[f64], &[f64]), Error> {
        let [y, yp] = self.scratch;
        // SAFETY: IDA reads its history and writes the two scratch vectors, which the result then
        // borrows through `self`.
        unsafe {
            self.check(IDAGetSolution(self.mem.0, t, y, yp))?;
            Ok((values(y), values(yp)))
        }
    }

    /// Makes the solution at `t`, within the last accepted step, the `state`.
    pub fn return_to(&mut self, t: f64) -> Result<(), Error> {
        // SAFETY: IDA reads its history, and `&mut self` excludes any slice of the vectors.
        self.check(unsafe { IDAGetSolution(self.mem.0, t, self.y, self.yp) })
    }

    /// The last Newton correction, which estimates the local error, and the error weights.
    pub fn errors_and_weights(&mut self) -> Result<(&[f64], &[f64]), Error> {
        let [errors, weights] = self.scratch;
        // SAFETY: as in `interpolate`.
        unsafe {
            self.check(IDAGetEstLocalErrors(self.mem.0, errors))?;
            self.check(IDAGetErrWeights(self.mem.0, weights))?;
            Ok((values(errors), values(weights)))
        }
    }
}
