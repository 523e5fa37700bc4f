//! The owner of a `SUNLinearSolver`: one of SUNDIALS', or a shell that calls ours.

use std::ffi::{c_int, c_void};

use super::krylov::{self, Guarding, KrylovTable};
use super::matrix::Matrix;
use super::sys::*;
use super::vector::Family;
use super::{gmres_cycle, trampolines};
use crate::jacobian::Layout;
use crate::linear::{KrylovGuard, KrylovPlan};
use crate::memory::{OutOfMemory, rehearse};
use crate::problem::Krylov;

/// A Krylov solver comes with its own table of operations, for which a [`KrylovTable`] stands in.
pub(super) struct LinearSolver(SUNLinearSolver, Option<SUNLinearSolver_Ops>);

impl LinearSolver {
    fn own(raw: SUNLinearSolver) -> Result<Self, OutOfMemory> {
        match raw.is_null() {
            true => Err(OutOfMemory::of::<_generic_SUNLinearSolver>(1)),
            false => Ok(Self(raw, None)),
        }
    }

    /// A direct solver that hands the work to the callbacks behind `user_data`.
    pub fn delegating(user_data: *mut c_void, context: SUNContext) -> Result<Self, OutOfMemory> {
        unsafe extern "C" fn direct(_: SUNLinearSolver) -> SUNLinearSolver_Type {
            SUNLinearSolver_Type_SUNLINEARSOLVER_DIRECT
        }
        unsafe extern "C" fn free(solver: SUNLinearSolver) -> SUNErrCode {
            // SAFETY: this frees the shell from `SUNLinSolNewEmpty`, and not its content.
            unsafe { SUNLinSolFreeEmpty(solver) };
            0
        }

        // SAFETY: the context is live.
        let solver = Self::own(unsafe { SUNLinSolNewEmpty(context) })?;
        // SAFETY: the shell is new, and has a table of its own.
        unsafe {
            (*solver.0).content = user_data;
            let ops = &mut *(*solver.0).ops;
            ops.gettype = Some(direct);
            ops.setup = Some(trampolines::factor);
            ops.solve = Some(trampolines::back_solve);
            ops.free = Some(free);
        }
        Ok(solver)
    }

    /// SUNDIALS' LU for `matrix`, which has this layout and the size of the vectors.
    pub fn stock(
        layout: Layout,
        matrix: &Matrix,
        vectors: &Family,
        context: SUNContext,
    ) -> Result<Self, OutOfMemory> {
        rehearse(vectors.len())?;
        let (y, matrix) = (vectors.first(), matrix.raw());
        // SAFETY: all three are live, and the constructor matches the matrix.
        Self::own(unsafe {
            match layout {
                Layout::Dense => SUNLinSol_Dense(y, matrix, context),
                Layout::Band { .. } => SUNLinSol_Band(y, matrix, context),
            }
        })
    }

    pub fn krylov(
        plan: KrylovPlan,
        vectors: &Family,
        context: SUNContext,
    ) -> Result<Self, OutOfMemory> {
        let (y, method) = (vectors.first(), plan.method);
        // A solver that expects a preconditioner calls it without looking whether there is one.
        let side = plan
            .preconditioner
            .map_or(BOUND_PREC_NONE, |_| BOUND_PREC_LEFT);
        let (maxl, restarts) = (plan.maxl as c_int, plan.max_restarts as c_int);
        // SAFETY: the vector and the context are live.
        let mut solver = Self::own(unsafe {
            match method {
                Krylov::Gmres => SUNLinSol_SPGMR(y, side, maxl, context),
                Krylov::Fgmres => SUNLinSol_SPFGMR(y, side, maxl, context),
                Krylov::Bicgstab => SUNLinSol_SPBCGS(y, side, maxl, context),
                Krylov::Tfqmr => SUNLinSol_SPTFQMR(y, side, maxl, context),
            }
        })?;
        let guarding = match plan.guarded {
            None => None,
            Some((isa, step_limit)) => Some(Guarding {
                guard: KrylovGuard::new(step_limit, vectors.team().clone()),
                vectors: [vectors.vector()?, vectors.vector()?],
                isa,
                spent: [0; 3],
            }),
        };
        // SAFETY: the solver is new, and each setter matches its type. `drop` gives it its own table
        // back, which SUNDIALS will free.
        unsafe {
            match method {
                Krylov::Gmres => SUNLinSol_SPGMRSetMaxRestarts(solver.0, restarts),
                Krylov::Fgmres => SUNLinSol_SPFGMRSetMaxRestarts(solver.0, restarts),
                Krylov::Bicgstab | Krylov::Tfqmr => 0,
            };
            let own = (*solver.0).ops;
            let solve = match method == Krylov::Gmres && plan.own_cycle {
                true => gmres_cycle::solve,
                false => (*own).solve.expect("every solver solves"),
            };
            let ops = _generic_SUNLinearSolver_Ops {
                solve: Some(krylov::solve),
                ..*own
            };
            let table = Box::new(KrylovTable {
                ops,
                method,
                solve,
                guarding,
            });
            ((*solver.0).ops, solver.1) = (Box::into_raw(table).cast(), Some(own));
        }
        Ok(solver)
    }

    fn table(&self) -> Option<*mut KrylovTable> {
        // SAFETY: the solver is live.
        self.1.map(|_| unsafe { (*self.0).ops.cast() })
    }

    pub fn guarding(&self) -> Option<&Guarding> {
        // SAFETY: only a call into IDA changes it, and that borrows the integrator that owns `self`.
        unsafe { (*self.table()?).guarding.as_ref() }
    }

    #[inline]
    pub fn guarding_mut(&mut self) -> Option<&mut Guarding> {
        // SAFETY: as in `guarding`.
        unsafe { (*self.table()?).guarding.as_mut() }
    }

    pub fn raw(&self) -> SUNLinearSolver {
        self.0
    }
}

impl Drop for LinearSolver {
    fn drop(&mut self) {
        // SAFETY: we own it, and `Integrator` drops it after IDA and before the vectors. The
        // table that stood in came from a box.
        unsafe {
            if let Some((table, own)) = self.table().zip(self.1) {
                (*self.0).ops = own;
                drop(Box::from_raw(table));
            }
            SUNLinSolFree(self.0);
        }
    }
}
