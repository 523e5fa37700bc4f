//! One cycle of GMRES on our Gram-Schmidt kernel, in the storage of SUNDIALS' solver and with its
//! results. It covers what IDA asks for: a start from zero, the error weights as the scaling on both
//! sides, and a preconditioner on the left or none.

use std::ffi::c_int;

use super::sys::*;
use super::vector::team_of;
use super::vector_ops::{ANY, cells};
use crate::kernels::gram_schmidt;

type GmresContent = _SUNLinearSolverContent_SPGMR;

/// Solves A·x = b, and gives the flag of `SUNLinSolSolve`.
///
/// # Safety
/// `solver` is an initialised SPGMR solver, and all are arguments of IDA's call.
pub(super) unsafe extern "C" fn solve(
    solver: SUNLinearSolver,
    _: SUNMatrix,
    x: N_Vector,
    b: N_Vector,
    tolerance: f64,
) -> c_int {
    // SAFETY: the caller's promise gives the content its type. It is copied, not borrowed, because
    // callbacks run in between; they leave its pointers as they are.
    unsafe {
        let content = (*solver).content.cast::<GmresContent>();
        let mut gmres = *content;
        gmres.numiters = 0;
        let flag = cycle(&mut gmres, x, b, tolerance).unwrap_or_else(|flag| flag);
        (*content).numiters = gmres.numiters;
        (*content).resnorm = gmres.resnorm;
        (*content).last_flag = flag;
        (*content).zeroguess = 0;
        flag
    }
}

/// # Safety
/// As for [`solve`].
unsafe fn cycle(
    gmres: &mut GmresContent,
    x: N_Vector,
    b: N_Vector,
    tolerance: f64,
) -> Result<c_int, c_int> {
    let (basis, work, weights, maxl) = (gmres.V, gmres.vtemp, gmres.s1, gmres.maxl as usize);
    // SAFETY: IDA has set the weights and the product. `SUNLinSolInitialize` has allocated
    // `maxl + 1` basis vectors of the family of `x` and `b`, as many entries of `yg`, and two
    // rotation entries for each of `maxl` columns. No cell of a vector is held across a callback.
    unsafe {
        // If no iteration follows, IDA takes `work` for the solution.
        precondition(gmres, b, tolerance)?;
        let [w, residual, first] = [weights, work, *basis].map(|vector| cells::<ANY>(vector));
        let initial = gram_schmidt::weigh(team_of(x), w, residual, first);
        gmres.resnorm = initial;
        if initial <= tolerance {
            return Ok(0);
        }

        let (mut norm, mut reduction) = (initial, 1.0);
        for column in 0..maxl {
            gmres.numiters += 1;
            let (newest, next) = (*basis.add(column), *basis.add(column + 1));
            N_VScale(1.0 / norm, newest, newest);
            N_VDiv(newest, weights, work);
            let multiply = gmres.ATimes.ok_or(SUNLS_ATIMES_NULL)?;
            let status = multiply(gmres.ATData, work, next);
            require(status, SUNLS_ATIMES_FAIL_REC, SUNLS_ATIMES_FAIL_UNREC)?;
            precondition(gmres, next, tolerance)?;
            norm = extend_basis(gmres, column);
            if SUNQRfact(gmres.numiters, gmres.Hes, gmres.givens, column as c_int) != 0 {
                return Err(SUNLS_QRFACT_FAIL as c_int);
            }
            reduction *= *gmres.givens.add(2 * column + 1);
            gmres.resnorm = (reduction * initial).abs();
            if gmres.resnorm <= tolerance {
                break;
            }
        }

        gmres.yg.write(initial);
        gmres.yg.add(1).write_bytes(0, gmres.numiters as usize);
        if SUNQRsol(gmres.numiters, gmres.Hes, gmres.givens, gmres.yg) != 0 {
            return Err(SUNLS_QRSOL_FAIL);
        }
        let flag = match gmres.resnorm {
            left if left <= tolerance => 0,
            left if left < initial => SUNLS_RES_REDUCED as c_int,
            _ => return Err(SUNLS_CONV_FAIL as c_int),
        };
        N_VLinearCombination(gmres.numiters, gmres.yg, basis, x);
        N_VDiv(x, weights, x);
        Ok(flag)
    }
}

/// Puts the preconditioned `vector` into the work vector.
///
/// # Safety
/// As for [`solve`], and `vector` is another live vector of the same family.
unsafe fn precondition(
    gmres: &GmresContent,
    vector: N_Vector,
    tolerance: f64,
) -> Result<(), c_int> {
    let left = BOUND_PREC_LEFT;
    // SAFETY: the caller's promise. Neither our preconditioners nor IDA's band one write to their
    // input.
    unsafe {
        if gmres.pretype != left {
            N_VScale(1.0, vector, gmres.vtemp);
            return Ok(());
        }
        let apply = gmres.Psolve.ok_or(SUNLS_PSOLVE_NULL)?;
        let status = apply(gmres.PData, vector, gmres.vtemp, tolerance, left);
        require(status, SUNLS_PSOLVE_FAIL_REC, SUNLS_PSOLVE_FAIL_UNREC)
    }
}

/// Makes the next basis vector from the work vector, fills `column` of the Hessenberg matrix, and
/// gives the new vector's norm.
///
/// # Safety
/// As for [`solve`], and `column` is below `maxl`.
unsafe fn extend_basis(gmres: &GmresContent, column: usize) -> f64 {
    let count = column + 1;
    // SAFETY: there are `maxl + 1` basis vectors, and as many rows of `maxl` entries.
    unsafe {
        let entry = |row: usize| (*gmres.Hes.add(row)).add(column);
        let basis = |k: usize| cells::<ANY>(*gmres.V.add(k));
        let (weights, work) = (cells::<ANY>(gmres.s1), cells::<ANY>(gmres.vtemp));
        let keep = |row, component| entry(row).write(component);
        let [before, after] = gram_schmidt::orthogonalise(
            team_of(gmres.vtemp),
            weights,
            work,
            count,
            basis,
            basis(count),
            keep,
        );
        entry(count).write(after);
        // When cancellation leaves only rounding, SUNDIALS makes a second pass. That is rare enough
        // to hand the column over.
        if 1000.0 * before + after == 1000.0 * before {
            N_VProd(gmres.s1, gmres.vtemp, *gmres.V.add(count));
            SUNModifiedGS(gmres.V, gmres.Hes, count as c_int, gmres.maxl, entry(count));
        }
        entry(count).read()
    }
}

/// Turns the status of a callback into the solver's flag.
fn require(status: c_int, recoverable: u32, fatal: c_int) -> Result<(), c_int> {
    match status {
        0 => Ok(()),
        1.. => Err(recoverable as c_int),
        ..0 => Err(fatal),
    }
}
