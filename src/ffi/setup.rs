//! Making an IDA object, and giving it the options that hold for its whole life.

use std::cell::{Cell, OnceCell};
use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use super::context::Context;
use super::integrator::{Integrator, Memory, SharedBox};
use super::quirks;
use super::shared_ops;
use super::sys::*;
use super::trampolines::{self, Shared};
use super::vector::{Family, values_mut};
use super::vector_ops;
use crate::error::Error;
use crate::linear::Plan;
use crate::memory::{self, OutOfMemory, rehearse};
use crate::problem::{InitCond, Kernels, Options, Provided};
use crate::team::Team;

impl Integrator {
    /// An integrator for `n` unknowns. Call `restart` before anything else.
    pub fn new(
        n: usize,
        options: &Options,
        provided: Provided,
        plan: &Plan,
    ) -> Result<Self, Error> {
        // IDA crashes on some values that the validation refuses, so it is repeated at the fence.
        options.validate_for_ida(n, provided)?;
        let context = Context::new()?;
        context.set_listener(provided.messages);
        let family = |len, team: Team| {
            let arithmetic = match options.kernels {
                Kernels::Stock => vector_ops::stock(),
                _ => vector_ops::tuned(len, options.isa, plan.keeps_bits()),
            };
            let arithmetic = match team.is_shared() {
                true => shared_ops::over(arithmetic, plan.keeps_bits()),
                false => arithmetic,
            };
            Family::new(len, arithmetic, team, context.raw())
        };
        let vectors = family(n, options.team.clone())?;
        let integrals =
            (provided.quadratures).then(|| family(options.quadratures, Team::default()));
        let integrals = integrals.transpose()?;
        let (y, yp) = (vectors.first(), vectors.vector()?);
        let before = [vectors.vector()?, vectors.vector()?];
        let scratch = [vectors.vector()?, vectors.vector()?];
        // SAFETY: the context is live.
        let mem = NonNull::new(unsafe { IDACreate(context.raw()) });
        let mem = Memory(mem.ok_or(OutOfMemory { bytes: 4096 })?.as_ptr());
        let shared = SharedBox::new(Shared {
            mem: mem.0,
            callbacks: Cell::new(None),
            panic: Cell::new(None),
            failure_limit: Cell::new(None),
            newton_output: Cell::new(None),
            state_weights: OnceCell::new(),
            tolerances_are_attainable: Cell::new(false),
            scratch: scratch[0],
            vectors,
        });
        let mut integrator = Self {
            mem,
            linear_solver: None,
            matrix: None,
            y,
            yp,
            before,
            scratch,
            sensitivities: [Vec::new(), Vec::new()],
            estimates: std::ptr::null_mut(),
            highest_order: options.order.unwrap_or(5),
            few_error_failures: (options.max_err_test_fails)
                .filter(|&limit| limit < quirks::LEAST_ERROR_FAILURES)
                .map(|limit| limit as _),
            band_preconditioner_calls: None,
            has_factors: false,
            integrals,
            shared,
            context,
        };
        let made = integrator.shared.vectors.count();
        integrator.initialise(options)?;
        integrator.estimates = (integrator.shared.vectors).numbered(made + quirks::ESTIMATES_CLONE);
        integrator.attach_linear_solver(plan, provided)?;
        integrator.attach_extras(options)?;
        Ok(integrator)
    }

    fn initialise(&mut self, options: &Options) -> Result<(), Error> {
        let (mem, n) = (self.mem.0, self.len());
        let residual = match options.sensitivity_count() > 0 || self.few_error_failures.is_some() {
            true => trampolines::wary_residual,
            false => trampolines::residual,
        };
        // SAFETY: the vectors are live, and the user data outlives `mem`. It is set before any
        // linear solver, whose preconditioner would keep the pointer of that moment. The weight
        // function reads the tolerances from Rust, since IDA's own setters crash during a run.
        unsafe {
            self.check(IDAInit(mem, Some(residual), 0.0, self.y, self.yp))?;
            self.check(IDASetUserData(mem, self.shared.user_data()))?;
            self.check(IDAWFtolerances(mem, Some(trampolines::weights)))?;
        }

        type Setter<T> = unsafe extern "C" fn(*mut c_void, T) -> c_int;
        let counts: [(Setter<c_int>, _); 4] = [
            (IDASetMaxOrd, options.order),
            (IDASetMaxNonlinIters, options.max_nonlin_iters),
            (IDASetMaxConvFails, options.max_conv_fails),
            (IDASetMaxErrTestFails, options.max_err_test_fails),
        ];
        let sizes: [(Setter<f64>, _); 3] = [
            (IDASetMaxStep, options.max_step_size),
            (IDASetMinStep, options.min_step_size),
            (IDASetNonlinConvCoef, options.newton_share()),
        ];
        // SAFETY: `mem` is initialised and has taken no step, and the values are in range.
        unsafe {
            for (setter, count) in counts {
                count.map_or(Ok(()), |count| self.check(setter(mem, count as c_int)))?;
            }
            for (setter, size) in sizes {
                size.map_or(Ok(()), |size| self.check(setter(mem, size)))?;
            }
        }

        if options.initcond.is_some() || options.exclude_algebraic {
            self.set_marks(&options.differential_marks(n)?)?;
            // SAFETY: the marks that this needs have just been set.
            self.check(unsafe { IDASetSuppressAlg(mem, options.exclude_algebraic.into()) })?;
        }
        if let Some(codes) = options.constraint_codes(n)? {
            self.hand_over(IDASetConstraints, &codes)?;
        }
        Ok(())
    }

    /// Sets IDA's `id` vector, which both the correction of a start and the error test read.
    pub fn set_marks(&mut self, marks: &[f64]) -> Result<(), Error> {
        self.hand_over(IDASetId, marks)
    }

    /// Lowers the highest order to one from 1 to 5, and starts afresh at `t`.
    pub fn restart_with_order(&mut self, t: f64, order: usize) -> Result<(), Error> {
        let order = order.min(self.highest_order);
        // SAFETY: every history has room for this order, which IDAS checks only for that of y. The
        // restart leaves none of a higher one.
        self.check(unsafe { IDASetMaxOrd(self.mem.0, order as c_int) })?;
        self.restart(t)
    }

    /// Passes `values` to a setter that copies its vector.
    fn hand_over(
        &mut self,
        setter: unsafe extern "C" fn(*mut c_void, N_Vector) -> c_int,
        values: &[f64],
    ) -> Result<(), Error> {
        // SAFETY: `&mut self` excludes any other use of the scratch vector.
        let flag = unsafe {
            values_mut(self.scratch[0]).copy_from_slice(values);
            setter(self.mem.0, self.scratch[0])
        };
        self.check(flag)
    }

    /// Sets up quadratures and forward sensitivities. `restart` gives them their values.
    fn attach_extras(&mut self, options: &Options) -> Result<(), Error> {
        let mem = self.mem.0;
        if let Some(integrals) = &self.integrals {
            // SAFETY: the vector is live, and its family outlives IDA.
            self.check(unsafe {
                IDAQuadInit(mem, Some(trampolines::quadratures), integrals.first())
            })?;
            integrals.check()?;
            // SAFETY: quadratures are set up.
            self.check(unsafe { IDASetQuadErrCon(mem, 1) })?;
        }

        let count = options.sensitivity_count();
        if count == 0 {
            return Ok(());
        }
        // IDAS does not check its arrays of vectors, nor we the headers of the vectors in them.
        rehearse(count.saturating_mul(20 * (self.len() + 32)))?;
        for list in &mut self.sensitivities {
            *list = memory::with_capacity(count)?;
            for _ in 0..count {
                list.push(self.shared.vectors.vector()?);
            }
        }
        let [s, sp] = self.sensitivities.each_mut().map(|list| list.as_mut_ptr());
        let residuals = Some(trampolines::sensitivities as _);
        // SAFETY: each list holds `count` live vectors, which IDAS copies; the validation keeps six
        // times `count` within a C int.
        unsafe {
            self.check(IDASensInit(
                mem,
                count as c_int,
                IDA_STAGGERED,
                residuals,
                s,
                sp,
            ))?;
            self.check(IDASensEEtolerances(mem))?;
            if let Some(iterations) = options.max_nonlin_iters {
                self.check(IDASetSensMaxNonlinIters(mem, iterations as c_int))?;
            }
        }
        Ok(())
    }
}

impl InitCond {
    pub(super) fn code(self) -> c_int {
        match self {
            Self::Yp0 => IDA_YA_YDP_INIT,
            Self::Y0 => IDA_Y_INIT,
        }
    }
}
