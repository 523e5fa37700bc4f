//! The owner of a `SUNLinearSolver`: one of SUNDIALS', or a shell that calls ours.

use std::ffi::{c_int, c_void};

use super::matrix::Matrix;
use super::sys::*;
use super::vector::Family;
use super::{gmres, trampolines};
use crate::jacobian::Layout;
use crate::linear::KrylovPlan;
use crate::memory::{OutOfMemory, rehearse};
use crate::problem::Krylov;

pub(super) struct LinearSolver(SUNLinearSolver);

impl LinearSolver {
    fn own(raw: SUNLinearSolver) -> Result<Self, OutOfMemory> {
        match raw.is_null() {
            true => Err(OutOfMemory::of::<_generic_SUNLinearSolver>(1)),
            false => Ok(Self(raw)),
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
        let side = plan.preconditioner.map_or(SUN_PREC_NONE, |_| SUN_PREC_LEFT) as c_int;
        let (maxl, restarts) = (plan.maxl as c_int, plan.max_restarts as c_int);
        // SAFETY: the vector and the context are live.
        let solver = Self::own(unsafe {
            match method {
                Krylov::Gmres => SUNLinSol_SPGMR(y, side, maxl, context),
                Krylov::Fgmres => SUNLinSol_SPFGMR(y, side, maxl, context),
                Krylov::Bicgstab => SUNLinSol_SPBCGS(y, side, maxl, context),
                Krylov::Tfqmr => SUNLinSol_SPTFQMR(y, side, maxl, context),
            }
        })?;
        // SAFETY: the solver is new and has a table of its own, and each setter matches its type.
        unsafe {
            match method {
                Krylov::Gmres => SUNLinSol_SPGMRSetMaxRestarts(solver.0, restarts),
                Krylov::Fgmres => SUNLinSol_SPFGMRSetMaxRestarts(solver.0, restarts),
                Krylov::Bicgstab | Krylov::Tfqmr => 0,
            };
            let tuned = method == Krylov::Gmres && plan.own_cycle;
            (*(*solver.0).ops).solve = Some(match tuned {
                true => solve_and_report::<true>,
                false => solve_and_report::<false>,
            });
        }
        Ok(solver)
    }

    pub fn raw(&self) -> SUNLinearSolver {
        self.0
    }
}

impl Drop for LinearSolver {
    fn drop(&mut self) {
        // SAFETY: we own it, and `Integrator` drops it after IDA and before the vectors.
        unsafe { SUNLinSolFree(self.0) };
    }
}

/// A Krylov solve, with its flag put in terms that IDA 7.1.1 acts on. IDA takes a failed
/// Jacobian-vector product for success, and TFQMR reports one recoverable failure as fatal.
unsafe extern "C" fn solve_and_report<const OUR_GMRES: bool>(
    solver: SUNLinearSolver,
    matrix: SUNMatrix,
    x: N_Vector,
    b: N_Vector,
    tolerance: f64,
) -> c_int {
    // SAFETY: these are IDA's own arguments, passed on to the function that the table first held, or
    // to ours, which `krylov` picks only for GMRES.
    let (id, flag) = unsafe {
        let id = SUNLinSolGetID(solver);
        let solve = match id {
            _ if OUR_GMRES => gmres::solve,
            self::GMRES => SUNLinSolSolve_SPGMR,
            self::FGMRES => SUNLinSolSolve_SPFGMR,
            self::BICGSTAB => SUNLinSolSolve_SPBCGS,
            _ => SUNLinSolSolve_SPTFQMR,
        };
        (id, solve(solver, matrix, x, b, tolerance))
    };
    const RECOVERABLE: c_int = SUNLS_PSOLVE_FAIL_REC as c_int;
    match flag {
        // If it was fatal after all, the next callback ends the run.
        SUNLS_PSOLVE_FAIL_UNREC if id == TFQMR => RECOVERABLE,
        SUNLS_PSOLVE_FAIL_UNREC => flag,
        ..0 => SUNLS_QRSOL_FAIL,
        _ if flag == SUNLS_ATIMES_FAIL_REC as c_int => RECOVERABLE,
        _ => flag,
    }
}

const GMRES: SUNLinearSolver_ID = SUNLinearSolver_ID_SUNLINEARSOLVER_SPGMR;
const FGMRES: SUNLinearSolver_ID = SUNLinearSolver_ID_SUNLINEARSOLVER_SPFGMR;
const BICGSTAB: SUNLinearSolver_ID = SUNLinearSolver_ID_SUNLINEARSOLVER_SPBCGS;
const TFQMR: SUNLinearSolver_ID = SUNLinearSolver_ID_SUNLINEARSOLVER_SPTFQMR;
