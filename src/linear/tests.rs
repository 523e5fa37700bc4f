//! The solver that trusts nothing of the user's, against closed forms.

use super::Fresh;
use crate::autodiff::{Point, Weights};
use crate::derivatives::Differencing;
use crate::problem::{Absolute, Callbacks, Checked, Options};

/// Runs `test` on a closure at `y`, with zero rates and the residual there.
fn at_rest<R>(
    residual: impl Fn(&[f64], &[f64], &mut [f64]) + Send,
    options: &Options,
    y: &[f64],
    test: impl FnOnce(&mut Checked<'_>, Point<'_>, &[f64]) -> R,
) -> R {
    let (yp, mut r0) = (vec![0.0; y.len()], y.to_vec());
    residual(y, &yp, &mut r0);
    let system = &mut Callbacks::new(
        (),
        Box::new(move |_, at, r| {
            residual(at.y, at.yp, r);
            Ok(())
        }),
    );
    let at = Point {
        t: 0.0,
        y,
        yp: &yp,
        p: &[],
    };
    test(&mut Checked::new(system, options), at, &r0)
}

#[test]
fn careful_differences_suit_a_variable_far_below_its_tolerance() {
    let mut options = Options::default();
    options.tolerances.atol = Absolute::Shared(1e-7);
    let residual = |y: &[f64], _: &[f64], r: &mut [f64]| {
        r[0] = y[0] + y[1] - 1.0;
        r[1] = 3e7 * y[1] * y[1];
        r[2] = y[1].abs().sqrt() + 1e-7 * y[2];
        r[3] = y[1].exp() - 1.0 + 1e-13 * y[3];
    };
    at_rest(
        residual,
        &options,
        &[1.0, 1e-13, 1.0, 1.0],
        |problem, at, r0| {
            let (mut fresh, weights) = (Fresh::default(), Weights::Iteration { cj: 1e-9 });
            fresh.differencing = Differencing::Careful;
            let matrix = fresh.evaluate(problem, at, r0, weights).ok().unwrap();
            for (row, slope) in [1.0, 6e-6, 0.5 / 1e-13_f64.sqrt(), 1.0]
                .into_iter()
                .enumerate()
            {
                let found = matrix.get(row, 1);
                assert!((found / slope - 1.0).abs() < 1e-5, "row {row}: {found:e}");
            }
            assert!(fresh.calls() > 0);
        },
    );
}

/// Solves the Laplace equation on a cube, with its equations scaled and moved on by `shift` places.
/// A product of sines is an eigenvector. Gives the largest error.
fn cube_error(matrix_bytes: usize, shift: usize, transposed: bool) -> Result<f64, crate::Error> {
    const M: usize = 16;
    let (n, mut options) = (M * M * M, Options::default());
    options.limits.matrix_bytes = matrix_bytes;
    let scale = |k: usize| {
        if transposed {
            1.0
        } else {
            [1e-9, 1.0, -1e6][k % 3]
        }
    };
    let residual = move |y: &[f64], _: &[f64], r: &mut [f64]| {
        for k in 0..n {
            let mut sum = 6.0 * y[k];
            for stride in [1, M, M * M] {
                sum -= if k / stride % M > 0 {
                    y[k - stride]
                } else {
                    0.0
                };
                sum -= if k / stride % M < M - 1 {
                    y[k + stride]
                } else {
                    0.0
                };
            }
            r[(k + shift) % n] = scale(k) * sum;
        }
    };
    let angle = std::f64::consts::PI / (M + 1) as f64;
    let mode = |k: usize| {
        [1, M, M * M]
            .map(|stride| (angle * (k / stride % M + 1) as f64).sin())
            .iter()
            .product::<f64>()
    };
    let mut x = vec![0.0; n];
    (0..n).for_each(|k| x[(k + shift) % n] = scale(k) * 6.0 * (1.0 - angle.cos()) * mode(k));
    at_rest(residual, &options, &vec![0.0; n], |problem, at, r0| {
        let (mut fresh, weights) = (Fresh::default(), Weights::Iteration { cj: 1.0 });
        assert!(fresh.evaluate(problem, at, r0, weights).is_ok());
        assert!(
            fresh.factor_evaluated(transposed, &options)? && fresh.solve(&mut x, 1e-9, &options)?
        );
        Ok((0..n).map(|k| (x[k] - mode(k)).abs()).fold(0.0, f64::max))
    })
}

#[test]
fn a_cube_is_solved_whether_or_not_its_factors_fit() {
    for matrix_bytes in [1 << 30, 2 << 20] {
        for transposed in [false, true] {
            assert!(cube_error(matrix_bytes, 0, transposed).unwrap() < 1e-8);
        }
    }
}

#[test]
fn an_empty_diagonal_needs_factors_that_fit() {
    assert!(cube_error(1 << 30, 2048, false).unwrap() < 1e-8);
    let refused = cube_error(2 << 20, 2048, false).unwrap_err();
    assert_eq!(refused.kind(), crate::ErrorKind::LimitExceeded);
}
