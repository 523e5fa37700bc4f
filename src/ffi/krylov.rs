//! One solve by a Krylov method of SUNDIALS, with the guard that watches over it.

use std::ffi::{c_int, c_long, c_void};

use super::probe::{Getter, read};
use super::sys::*;
use super::vector::{values, values_mut};
use crate::kernels::Isa;
use crate::linear::{Interrupted, KrylovGuard, KrylovOperators, NewtonSystem};
use crate::problem::Krylov;

/// A copy of a solver's table of operations with our state behind it, so that a solver that points to
/// it leads to that state.
#[repr(C)]
pub(super) struct KrylovTable {
    pub ops: _generic_SUNLinearSolver_Ops,
    pub method: Krylov,
    pub solve: unsafe extern "C" fn(SUNLinearSolver, SUNMatrix, N_Vector, N_Vector, f64) -> c_int,
    pub guarding: Option<Guarding>,
}

pub(super) struct Guarding {
    pub guard: KrylovGuard,
    /// An input and an output for IDA's operators, of its family but unknown to it.
    pub vectors: [N_Vector; 2],
    pub isa: Isa,
    /// What the guard's measurements have added to `COUNTERS` since the last restart.
    pub spent: [u64; 3],
}

const COUNTERS: [Getter<c_long>; 3] = [
    IDAGetNumLinResEvals,
    IDAGetNumJtimesEvals,
    IDAGetNumPrecSolves,
];

/// A Krylov solve, with its flag put in terms that IDA 7.1.1 acts on. IDA takes a failed
/// Jacobian-vector product for success, and TFQMR reports one recoverable failure as fatal.
///
/// Nothing catches a panic of the guard. It reaches user code only through IDA and a trampoline.
///
/// # Safety
/// `solver` points to a [`KrylovTable`] made for it, and all are arguments of IDA's call.
pub(super) unsafe extern "C" fn solve(
    solver: SUNLinearSolver,
    matrix: SUNMatrix,
    x: N_Vector,
    b: N_Vector,
    tolerance: f64,
) -> c_int {
    // SAFETY: the caller's promise. Only `guarding` is borrowed, which nothing that IDA or a callback
    // does meanwhile can reach.
    let (method, flag) = unsafe {
        let table = (*solver).ops.cast::<KrylovTable>();
        let (method, solve) = ((*table).method, (*table).solve);
        let plain = || solve(solver, matrix, x, b, tolerance);
        match &mut (*table).guarding {
            None => (method, plain()),
            Some(guarding) => (
                method,
                guarding.solve(Content::of(solver, method), plain, [x, b], tolerance),
            ),
        }
    };
    match flag {
        // If it was fatal after all, the next callback ends the run.
        SUNLS_PSOLVE_FAIL_UNREC if method == Krylov::Tfqmr => RECOVERABLE,
        SUNLS_PSOLVE_FAIL_UNREC => flag,
        ..0 => SUNLS_QRSOL_FAIL,
        _ if flag == SUNLS_ATIMES_FAIL_REC as c_int => RECOVERABLE,
        _ => flag,
    }
}

const RECOVERABLE: c_int = SUNLS_PSOLVE_FAIL_REC as c_int;

impl Guarding {
    /// # Safety
    /// As for [`solve`], and `plain` is the solver's own solve.
    unsafe fn solve(
        &mut self,
        content: Content,
        plain: impl FnOnce() -> c_int,
        [x, b]: [N_Vector; 2],
        tolerance: f64,
    ) -> c_int {
        let Self { guard, spent, .. } = self;
        let operators = &mut IdaOperators {
            content,
            vectors: self.vectors,
            tolerance,
        };
        let mem = content.mem;
        // SAFETY: `mem` is live, and in the middle of a solve. IDA's operators read neither `x` nor
        // the solver's own vectors, and write to none of those, `b` or the weights. These do not
        // overlap: after a refused allocation, the residual halts IDA before any solve.
        unsafe {
            let (cj, mut flag) = (read(mem, IDAGetCurrentCj), 0);
            if !guard.in_charge {
                flag = plain();
                let stands = match flag {
                    0 => guard.vouches_for(content.residual.read(), tolerance, cj),
                    _ => !guard.is_hopeless(read(mem, IDAGetNumSteps) as u64, cj),
                };
                if stands {
                    return flag;
                }
            }
            let (b, weights, preconditioned) = (
                values(b),
                values(content.weights),
                content.judges_preconditioned,
            );
            let mut system = NewtonSystem {
                operators,
                b,
                weights,
                tolerance,
                cj,
                preconditioned,
            };
            if !guard.in_charge && flag == 0 {
                // Without an iteration, IDA takes the residual for the solution.
                let solution = match content.iterations.read() {
                    0 => SUNLinSolResid(content.solver),
                    _ => x,
                };
                let before = COUNTERS.map(|getter| read(mem, getter));
                let verdict = guard.accepts(&mut system, values(solution), self.isa);
                for k in 0..COUNTERS.len() {
                    spent[k] += (read(mem, COUNTERS[k]) - before[k]) as u64;
                }
                // After a fatal failure, the next callback ends the run.
                if verdict.map_err(|why| guard.excuse(why)).unwrap_or(true) {
                    return 0;
                }
            }
            if !guard.in_charge {
                guard.take_over(read(mem, IDAGetCurrentTime));
            }
            system.preconditioned = true;
            let solved = guard.solve(&mut system, values_mut(x), self.isa);
            let (iterations, converged) = solved
                .map_err(|why| guard.excuse(why))
                .unwrap_or((0, false));
            content.iterations.write(iterations.max(1) as c_int);
            if converged {
                0
            } else {
                SUNLS_RES_REDUCED as c_int
            }
        }
    }
}

/// What the four solvers' contents have in common.
#[derive(Clone, Copy)]
struct Content {
    solver: SUNLinearSolver,
    mem: *mut c_void,
    multiply: SUNATimesFn,
    precondition: SUNPSolveFn,
    weights: N_Vector,
    iterations: *mut c_int,
    residual: *const f64,
    /// FGMRES preconditions on the right whatever it is told, and so tests the plain residual.
    judges_preconditioned: bool,
}

impl Content {
    /// # Safety
    /// `solver` is a live one of this method, attached to IDA.
    unsafe fn of(solver: SUNLinearSolver, method: Krylov) -> Self {
        macro_rules! read_as {
            ($content:ty) => {
                // SAFETY: the method names the type of the content.
                unsafe {
                    let content = (*solver).content.cast::<$content>();
                    Self {
                        solver,
                        mem: (*content).ATData,
                        multiply: (*content).ATimes,
                        precondition: (*content).Psolve,
                        weights: (*content).s1,
                        iterations: &raw mut (*content).numiters,
                        residual: &raw const (*content).resnorm,
                        judges_preconditioned: method != Krylov::Fgmres,
                    }
                }
            };
        }
        match method {
            Krylov::Gmres => read_as!(_SUNLinearSolverContent_SPGMR),
            Krylov::Fgmres => read_as!(_SUNLinearSolverContent_SPFGMR),
            Krylov::Bicgstab => read_as!(_SUNLinearSolverContent_SPBCGS),
            Krylov::Tfqmr => read_as!(_SUNLinearSolverContent_SPTFQMR),
        }
    }
}

/// Made only within a solve, for which IDA has set its operators up.
struct IdaOperators {
    content: Content,
    vectors: [N_Vector; 2],
    tolerance: f64,
}

impl IdaOperators {
    fn in_place(
        &mut self,
        v: &mut [f64],
        call: impl FnOnce(N_Vector, N_Vector) -> c_int,
    ) -> Result<(), Interrupted> {
        let [input, output] = self.vectors;
        // SAFETY: both are live and ours alone, and no slice of them outlasts its statement.
        unsafe {
            values_mut(input).copy_from_slice(v);
            let flag = call(input, output);
            v.copy_from_slice(values(output));
            if flag == 0 {
                Ok(())
            } else {
                Err(Interrupted(None))
            }
        }
    }
}

impl KrylovOperators for IdaOperators {
    fn multiply(&mut self, v: &mut [f64]) -> Result<(), Interrupted> {
        let (mem, multiply) = (
            self.content.mem,
            self.content.multiply.ok_or(Interrupted(None))?,
        );
        // SAFETY: the call that the solver itself makes, on two other vectors of the same family.
        self.in_place(v, |input, output| unsafe { multiply(mem, input, output) })
    }

    fn precondition(&mut self, v: &mut [f64]) -> Result<(), Interrupted> {
        let Some(apply) = self.content.precondition else {
            return Ok(());
        };
        let (mem, tolerance, left) = (self.content.mem, self.tolerance, BOUND_PREC_LEFT);
        // SAFETY: as in `multiply`. IDA gives the same data to both operators.
        self.in_place(v, |input, output| unsafe {
            apply(mem, input, output, tolerance, left)
        })
    }
}
