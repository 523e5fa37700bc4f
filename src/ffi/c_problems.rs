//! The problems of `vendor/problems/`, and the sensitivity runs of `vendor/sensitivity.c`.

use std::ptr::NonNull;
use std::slice;

use ndarray::{Array2, Array3};

use super::plain::sys::*;
use super::plain::{EventSink, Job, require_no_log_files};
use crate::error::{Error, ErrorKind, require};
use crate::jacobian::Layout;
use crate::memory;
use crate::problem::Times;

/// A problem written in C. Constructors panic on a size that is too small or too large.
#[derive(Debug)]
pub struct CProblem(NonNull<cproblem>);

macro_rules! constructors {
    ($($(#[$doc:meta])* $name:ident($($size:ident)?) = $function:ident;)*) => {
        $($(#[$doc])* pub fn $name($($size: usize)?) -> Self {
            // SAFETY: each constructor checks its size, and gives null or a problem to own.
            let problem = unsafe { $function($($size)?) };
            Self(NonNull::new(problem).expect("the size is too small, or memory is short"))
        })*
    };
}

impl CProblem {
    constructors! {
        /// Robertson's kinetics, with a Jacobian and two root functions.
        robertson() = cproblem_robertson;
        /// The double pendulum of index 1, with a Jacobian and a root function.
        pendulum_index1() = cproblem_pendulum_index1;
        /// The stabilised double pendulum of index 2, with a root function.
        pendulum_index2() = cproblem_pendulum_index2;
        /// A chain of at least one link.
        chain(links) = cproblem_chain;
        /// Heat on a grid of m × m, with a preconditioner; m is at least 3.
        heat(m) = cproblem_heat;
        /// Heat in a cube of m³ points; m is from 3 to 1000.
        cube_heat(m) = cproblem_cube_heat;
        /// The same with a flow.
        cube_flow(m) = cproblem_cube_flow;
        /// The food web on a grid of m × m; m is at least 2.
        food_web(m) = cproblem_food_web;
        /// The slider-crank, of index 2.
        slider_crank() = cproblem_slider_crank;
        /// A problem of n unknowns with a full Jacobian.
        mean_field(n) = cproblem_mean_field;
    }

    #[inline]
    fn fields(&self) -> &cproblem {
        // SAFETY: it lives until `drop`, and C writes to it only in calls through `&mut self`.
        unsafe { self.0.as_ref() }
    }

    /// y0 and yp0.
    pub fn start(&self) -> [&[f64]; 2] {
        let problem = self.fields();
        // SAFETY: each has `n` values, which never change.
        [problem.y0, problem.yp0].map(|values| unsafe { slice::from_raw_parts(values, problem.n) })
    }

    /// Writes the residual to `r`. Panics unless each slice has the problem's size.
    #[inline]
    pub fn residual(&mut self, t: f64, y: &[f64], yp: &[f64], r: &mut [f64]) {
        let cproblem { n, callbacks, .. } = self.fields();
        assert!(y.len() == *n && yp.len() == *n && r.len() == *n);
        let residual = callbacks.residual.expect("every problem has one");
        // SAFETY: the sizes are the problem's, and `user` is the problem.
        unsafe { residual(t, y.as_ptr(), yp.as_ptr(), r.as_mut_ptr(), callbacks.user) };
    }

    /// The counterparts of the callbacks that the job's Rust problem has.
    pub(crate) fn callbacks_for(&self, job: &Job) -> Result<plain_callbacks, Error> {
        let cproblem {
            n, callbacks: all, ..
        } = *self.fields();
        let wanted = job.provided;
        require!(
            job.n == n,
            "y0 has {} entries, but the C problem has {n}",
            job.n
        );
        let dense = job.layout == Some(Layout::Dense);
        for (callback, missing) in [
            (
                "jacfn",
                wanted.jacobian && !(dense && all.jacobian.is_some()),
            ),
            ("rootfn", wanted.roots && job.roots != all.n_roots as usize),
            (
                "prec_solvefn",
                wanted.prec_solve && all.prec_solve.is_none(),
            ),
            ("jac_times_vecfn", wanted.jac_times),
        ] {
            require!(
                !missing,
                "the C problem has no counterpart of this `{callback}`"
            );
        }
        Ok(plain_callbacks {
            jacobian: all.jacobian.filter(|_| wanted.jacobian),
            roots: all.roots.filter(|_| wanted.roots),
            on_root: all.on_root.filter(|_| wanted.onroot),
            prec_setup: all.prec_setup.filter(|_| wanted.prec_solve),
            prec_solve: all.prec_solve.filter(|_| wanted.prec_solve),
            ..all
        })
    }

    pub(crate) fn run(&mut self, job: &mut Job, events: &mut EventSink<'_>) -> Result<(), Error> {
        let callbacks = self.callbacks_for(job)?;
        // SAFETY: their sizes and their layout have just been checked against the job's.
        unsafe { job.run(callbacks, events) }
    }
}

impl Drop for CProblem {
    fn drop(&mut self) {
        // SAFETY: it came from a constructor, and no run outlives its borrow.
        unsafe { cproblem_free(self.0.as_ptr()) };
    }
}

/// Sensitivities of Robertson's kinetics to its rates, by IDAS from C, from y = (1, 0, 0) at t = 0.
#[derive(Clone, Copy, Debug)]
pub struct RobertsonInC {
    /// The rate constants, usually 0.04, 1e4 and 3e7.
    pub rates: [f64; 3],
    /// The relative tolerance.
    pub rtol: f64,
    /// The absolute tolerances.
    pub atol: [f64; 3],
    /// The step limit per output time.
    pub max_steps: u32,
}

impl RobertsonInC {
    fn settings(&self) -> Result<cproblem_robertson_settings, Error> {
        let Self {
            rates,
            rtol,
            atol,
            max_steps,
        } = *self;
        let mut numbers = rates.iter().chain(&atol).chain([&rtol]);
        require!(
            numbers.all(|&x| x.is_normal() && x > 0.0),
            "{self:?} must hold only positive, finite numbers"
        );
        require_no_log_files()?;
        let max_steps = max_steps.into();
        Ok(cproblem_robertson_settings {
            rates,
            rtol,
            atol,
            max_steps,
        })
    }

    /// y by \[time, variable\], ∂y/∂rates by \[time, variable, rate\], and the number of steps.
    pub fn forward(&self, tspan: &[f64]) -> Result<(Array2<f64>, Array3<f64>, u64), Error> {
        let (settings, rows) = (self.settings()?, tspan.len());
        let (start, direction) = Times::check_all(tspan)?;
        require!(
            start == 0.0 && direction != Some(-1.0),
            "tspan must increase from 0"
        );
        let mut y = memory::filled(0.0, rows.saturating_mul(3))?;
        let mut s = memory::filled(0.0, rows.saturating_mul(9))?;
        let (times, mut steps) = (tspan.as_ptr(), 0);
        // SAFETY: there is at least one time, and the outputs have the sizes of sensitivity.h.
        succeeded(unsafe {
            cproblem_robertson_forward(
                &settings,
                times,
                rows,
                y.as_mut_ptr(),
                s.as_mut_ptr(),
                &mut steps,
            )
        })?;
        let y = Array2::from_shape_vec((rows, 3), y).expect("it was sized so");
        let s = Array3::from_shape_vec((rows, 3, 3), s).expect("it was sized so");
        Ok((y, s, steps as u64))
    }

    /// The integral of y\[2\] from 0 to `end`, and its gradient by the adjoint method.
    pub fn adjoint(&self, end: f64, adjoint_atol: f64) -> Result<(f64, [f64; 3]), Error> {
        let settings = self.settings()?;
        require!(
            [end, adjoint_atol]
                .iter()
                .all(|&x| x.is_normal() && x > 0.0),
            "`end` is {end} and `adjoint_atol` is {adjoint_atol}; give positive, finite numbers"
        );
        let (mut integral, mut gradient) = (0.0, [0.0; 3]);
        // SAFETY: the outputs have the sizes of sensitivity.h.
        succeeded(unsafe {
            cproblem_robertson_adjoint(
                &settings,
                end,
                adjoint_atol,
                &mut integral,
                gradient.as_mut_ptr(),
            )
        })?;
        Ok((integral, gradient))
    }
}

fn succeeded(code: i32) -> Result<(), Error> {
    match code {
        0.. => Ok(()),
        _ => Err(
            Error::new(ErrorKind::Other, format!("IDAS failed with flag {code}")).with_code(code),
        ),
    }
}
