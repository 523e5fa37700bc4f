//! Small problems with closed forms, and assertions that several test files share.

use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use sundials_ida::{Builder, Error, ErrorKind, Ida, Kernels, LinSolver, Solution};

pub const KERNELS: [Kernels; 3] = [Kernels::Tuned, Kernels::Portable, Kernels::Stock];

/// x' = -x and 0 = z - 2x. From [`Y0`] and [`YP0`] at t = 0, x = exp(-t).
pub fn decay_residual(_t: f64, y: &[f64], yp: &[f64], r: &mut [f64]) {
    r[0] = yp[0] + y[0];
    r[1] = y[1] - 2.0 * y[0];
}

pub const Y0: [f64; 2] = [1.0, 2.0];
pub const YP0: [f64; 2] = [-1.0, -2.0];

pub fn decay<'a>() -> Builder<'a> {
    Ida::builder(decay_residual).rtol(1e-8).atol(1e-10)
}

/// y' = -y, for any number of variables.
pub fn uncoupled(_t: f64, y: &[f64], yp: &[f64], r: &mut [f64]) {
    for ((r, y), yp) in r.iter_mut().zip(y).zip(yp) {
        *r = yp + y;
    }
}

/// The direct solvers. The band suits a tridiagonal matrix.
pub fn direct_solvers() -> Vec<LinSolver> {
    vec![
        LinSolver::dense(),
        LinSolver::band(1, 1),
        LinSolver::auto(),
        #[cfg(feature = "sparse")]
        LinSolver::sparse(),
    ]
}

pub fn krylov_solvers() -> Vec<LinSolver> {
    vec![
        LinSolver::spgmr(),
        LinSolver::spfgmr(),
        LinSolver::spbcgs(),
        LinSolver::sptfqmr(),
    ]
}

pub fn all_solvers() -> Vec<LinSolver> {
    let preconditioned = vec![LinSolver::spgmr().band_preconditioner(1, 1)];
    [direct_solvers(), krylov_solvers(), preconditioned].concat()
}

#[track_caller]
pub fn assert_near(got: f64, expected: f64, tolerance: f64) {
    assert!(
        (got - expected).abs() <= tolerance,
        "got {got}, expected {expected} ± {tolerance:e}"
    );
}

#[track_caller]
pub fn assert_all_near<'v>(
    got: impl IntoIterator<Item = &'v f64>,
    expected: &[f64],
    tolerance: f64,
) {
    // Optimised, `collect` tests an unused field of ndarray's iterator, which valgrind reports.
    let got = got.into_iter().fold(Vec::new(), |mut all, &value| {
        all.push(value);
        all
    });
    assert_eq!(
        got.len(),
        expected.len(),
        "got {got:?}, expected {expected:?}"
    );
    for (&got, &expected) in got.iter().zip(expected) {
        assert_near(got, expected, tolerance);
    }
}

/// The error of a call that must fail in this way, with a message that holds all these words.
#[track_caller]
pub fn failure<T: Debug>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) -> Error {
    let error = result.expect_err("the call should fail");
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(
            error.to_string().contains(word),
            "{word:?} is missing from: {error}"
        );
    }
    error
}

/// The payload of a panic that a test causes on purpose.
pub struct Injected;

/// Panics without running the hook, and so without printing.
pub fn inject_panic() -> ! {
    resume_unwind(Box::new(Injected))
}

/// `None` if the call ends in an injected panic. Any other panic goes on.
pub fn survive<T>(call: impl FnOnce() -> T) -> Option<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(value) => Some(value),
        Err(payload) if payload.is::<Injected>() => None,
        Err(payload) => resume_unwind(payload),
    }
}

/// Whether two runs agree in every bit, and in every counter but the one that holds the search for a
/// pattern, which a solver does only once.
pub fn same_run(mut again: Solution, first: &Solution) -> bool {
    again.stats.lin_res_evals = first.stats.lin_res_evals;
    again == *first
}
