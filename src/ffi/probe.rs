//! Reading the integrator's position, also from inside a callback.

use std::ffi::{c_int, c_long, c_void};

use super::sys::*;
use super::vector::values;

/// A view of a live IDA object. Its getters only read, so they are safe between any two steps.
pub(crate) struct Probe<'i> {
    pub(super) mem: *mut c_void,
    /// A vector that IDA knows nothing of. The mutable borrow stands for its data.
    pub(super) scratch: &'i mut N_Vector,
}

pub(super) type Getter<T> = unsafe extern "C" fn(*mut c_void, *mut T) -> c_int;

/// # Safety
/// `mem` is a live IDA object, from which `getter` copies one value.
pub(super) unsafe fn read<T: Default>(mem: *mut c_void, getter: Getter<T>) -> T {
    let mut value = T::default();
    // SAFETY: the caller's promise.
    unsafe { getter(mem, &mut value) };
    value
}

impl Probe<'_> {
    fn get<T: Default>(&self, getter: Getter<T>) -> T {
        // SAFETY: `mem` is live while the probe is.
        unsafe { read(self.mem, getter) }
    }

    /// The steps since the last restart.
    pub fn steps(&self) -> u64 {
        self.get::<c_long>(IDAGetNumSteps) as u64
    }

    /// The end of the last step, or of the one being tried.
    pub fn time(&self) -> f64 {
        self.get(IDAGetCurrentTime)
    }

    pub fn last_step(&self) -> f64 {
        self.get(IDAGetLastStep)
    }

    /// The size of the step being tried, or else of the next.
    pub fn current_step(&self) -> f64 {
        self.get(IDAGetCurrentStep)
    }

    /// The size of the first step since the last restart.
    pub fn first_step(&self) -> f64 {
        self.get(IDAGetActualInitStep)
    }

    pub fn last_order(&self) -> usize {
        self.get::<c_int>(IDAGetLastOrder) as usize
    }

    pub fn error_weights(&mut self) -> &[f64] {
        // SAFETY: IDA copies its weights to the scratch vector, which the result borrows through `self`.
        unsafe {
            IDAGetErrWeights(self.mem, *self.scratch);
            values(*self.scratch)
        }
    }

    /// A derivative of y at the end of the last step, up to that step's order.
    pub fn derivative(&mut self, order: usize) -> Option<&[f64]> {
        let (t, out) = (self.time(), *self.scratch);
        // SAFETY: IDAGetDky checks the order, reads only the history, and writes only `out`, which
        // the result then borrows through `self`.
        unsafe { (IDAGetDky(self.mem, t, order as c_int, out) == 0).then(|| values(out)) }
    }
}
