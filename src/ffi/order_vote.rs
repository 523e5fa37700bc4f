//! Keeping a calm y from holding down the order of quadratures and sensitivities.
//!
//! IDAS lowers the order whenever the error estimates of y at lower orders are no larger, and asks
//! the others only if it has not. While y is constant or linear, those estimates are zero or rounding,
//! and the order stays at 1. With a floor under them, y has a say only where its error matters. A run
//! gets the floor once it is seen to need it, so that others keep the steps of C IDAS.

use std::cell::Cell;
use std::ptr;

use super::sys::*;

/// The floor, in units of the tolerance. It is too small to keep a step from doubling.
pub(crate) const CALM_ERROR: f64 = 1e-2;

pub(super) struct OrderVote {
    /// The vector in which IDAS forms those estimates, while they have a floor.
    pub estimates: Cell<N_Vector>,
    pub arithmetic: _generic_N_Vector_Ops,
}

impl OrderVote {
    pub fn new(arithmetic: _generic_N_Vector_Ops) -> Self {
        let estimates = Cell::new(ptr::null_mut());
        Self {
            estimates,
            arithmetic,
        }
    }

    /// # Safety
    /// As for the norm in the table that `new` was given.
    pub unsafe fn norm(&self, x: N_Vector, weights: N_Vector, mask: Option<N_Vector>) -> f64 {
        // SAFETY: the caller's promise.
        let norm = unsafe {
            match mask {
                None => (self.arithmetic.nvwrmsnorm).map(|norm| norm(x, weights)),
                Some(mask) => (self.arithmetic.nvwrmsnormmask).map(|norm| norm(x, weights, mask)),
            }
        };
        match norm.unwrap_or(f64::NAN) {
            norm if norm < CALM_ERROR && x == self.estimates.get() => CALM_ERROR,
            norm => norm,
        }
    }
}
