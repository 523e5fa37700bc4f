//! Coloured Jacobians against closed forms, above all when their pattern falls short.

use super::{Rod, UNLIMITED, assert_close, at, band, closure, model};
use crate::autodiff::{Differentiable, Failure, Weights};
use crate::derivatives::{Quotients, SparseJacobian};
use crate::structure::Pattern;

const CJ: Weights = Weights::Iteration { cj: 10.0 };

#[derive(Clone, Copy, Debug)]
enum Way {
    Exact,
    Differences,
}

const METHODS: [Way; 2] = [Way::Exact, Way::Differences];

fn on(pattern: Pattern) -> SparseJacobian {
    SparseJacobian::new(pattern, UNLIMITED).unwrap()
}

/// Evaluates by differences, and counts the calls.
fn differences(
    jacobian: &mut SparseJacobian,
    model: &dyn Differentiable,
    y: &[f64],
    increment: f64,
    weights: Weights,
) -> (Result<bool, Failure>, usize) {
    let (mut r0, mut calls, mut residual) = (y.to_vec(), 0, closure(model));
    model.plain(at(y), &mut r0).unwrap();
    let mut counted = |y: &[f64], yp: &[f64], r: &mut [f64]| {
        calls += 1;
        residual(y, yp, r)
    };
    let increments = &vec![increment; y.len()];
    let of = Quotients {
        at: at(y),
        r0: &r0,
        increments,
        weights,
    };
    (jacobian.differences(&mut counted, of, false), calls)
}

impl Way {
    /// Evaluates, and compares every entry of the full matrix. Tells whether the pattern grew.
    #[track_caller]
    fn check(
        self,
        jacobian: &mut SparseJacobian,
        model: &dyn Differentiable,
        y: &[f64],
        weights: Weights,
        expected: impl Fn(usize, usize) -> f64,
    ) -> bool {
        let before = jacobian.matrix.values.len();
        let (update, tolerance) = match self {
            Self::Exact => (jacobian.exact(model, at(y), weights).map(|_| true), 1e-14),
            Self::Differences => (differences(jacobian, model, y, 1e-7, weights).0, 1e-5),
        };
        for (i, j) in band(y.len(), y.len()).entries() {
            assert_close(jacobian.matrix.get(i, j), expected(i, j), tolerance);
        }
        assert!(update.unwrap());
        jacobian.matrix.values.len() > before
    }
}

/// An entry of the rod's matrix, in a column with these weights.
fn rod(y: &[f64], i: usize, j: usize, [a, b]: [f64; 2]) -> f64 {
    match i.abs_diff(j) {
        0 => a * (2.0 + 2.0 * y[i]) + b,
        1 => -a,
        _ => 0.0,
    }
}

fn ramp(n: usize) -> Vec<f64> {
    (0..n).map(|i| i as f64 / n as f64).collect()
}

#[test]
fn values_are_right_for_any_number_of_colours() {
    for (n, reach) in [
        (1, 1),
        (3, 1),
        (40, 1),
        (40, 3),
        (40, 4),
        (40, 9),
        (16, 16),
        (40, 40),
    ] {
        let y = ramp(n);
        let [a, b] = [0, 1].map(|odd| (0..n).map(|j| ((j + odd) % 2) as f64).collect::<Vec<_>>());
        let mut jacobian = on(band(n, reach));
        for method in METHODS {
            let grew = method.check(&mut jacobian, &Rod, &y, CJ, |i, j| {
                rod(&y, i, j, [1.0, 10.0])
            });
            assert!(!grew);
            let mixed = Weights::PerColumn { y: &a, yp: &b };
            method.check(&mut jacobian, &Rod, &y, mixed, |i, j| {
                rod(&y, i, j, [a[j], b[j]])
            });
        }
        assert!(!jacobian.has_grown);
    }
}

#[test]
fn an_empty_pattern_is_completed() {
    for (method, n) in METHODS
        .into_iter()
        .flat_map(|method| [(method, 2), (method, 200)])
    {
        let (mut jacobian, y) = (on(super::pattern(n, &[])), ramp(n));
        for expected in [true, false] {
            let grew = method.check(&mut jacobian, &Rod, &y, CJ, |i, j| {
                rod(&y, i, j, [1.0, 10.0])
            });
            assert_eq!(grew, expected);
        }
        assert_eq!(jacobian.matrix.pattern, band(n, 1));
        assert!(jacobian.has_grown);
    }
}

/// The new entry shares its colour with one that its row already has.
#[test]
fn a_branch_that_adds_an_entry_is_noticed() {
    let switching = model!(|t, y, yp, p, r| {
        crate::Model::residual(&Rod, t, y, yp, p, r)?;
        if y[0] > 0.0 {
            r[5] += 0.05 * y[y[0].value() as usize];
        }
    });
    for method in METHODS {
        for column in (1..60).filter(|column| !(4..=6).contains(column)) {
            let (mut jacobian, mut y) = (on(band(60, 1)), ramp(60));
            for (switch, gain, expected) in [(-0.5, 0.0, false), (column as f64 + 0.5, 0.05, true)]
            {
                y[0] = switch;
                let entry = |i, j| {
                    if (i, j) == (5, column) {
                        gain
                    } else {
                        rod(&y, i, j, [1.0, 10.0])
                    }
                };
                assert_eq!(
                    method.check(&mut jacobian, &switching, &y, CJ, entry),
                    expected
                );
            }
            assert_eq!(jacobian.matrix.pattern.len(), band(60, 1).len() + 1);
        }
    }
}

#[test]
fn missing_entries_that_cancel_within_a_colour_are_noticed() {
    let cancelling = model!(|_, y, _, _, r| r[0] = y[1] - y[2]);
    for method in METHODS {
        let entry = |i, j| if i == 0 { [0.0, 1.0, -1.0][j] } else { 0.0 };
        let grew = method.check(&mut on(band(3, 0)), &cancelling, &[0.0; 3], CJ, entry);
        assert!(grew);
    }
}

#[test]
fn an_infinite_entry_leaves_the_others_alone() {
    let root = model!(|_, y, _, _, r| r[0] = y[0].sqrt() + y[1]);
    let entry = |i, j| {
        if i == 0 {
            [f64::INFINITY, 1.0, 0.0, 0.0][j]
        } else {
            0.0
        }
    };
    assert!(!Way::Exact.check(&mut on(band(4, 1)), &root, &[0.0; 4], CJ, entry));
}

#[test]
fn curvature_and_rounding_cost_a_few_calls_and_no_growth() {
    let curved = model!(|_, y, _, _, r| for i in 1..y.len() {
        r[i] = (y[i] - y[i - 1]).powi(2);
    });
    let noisy = model!(|_, y, _, _, r| for i in 1..y.len() {
        r[i] = (1e9 + y[i] + y[i - 1]) - 1e9;
    });
    let linear = model!(|_, y, yp, _, r| for i in 1..y.len() {
        r[i] = yp[i] - y[i - 1];
    });
    let cases: [(&dyn Differentiable, _); 3] = [(&curved, 6), (&noisy, 6), (&linear, 1)];
    for (model, extra_calls) in cases {
        let mut jacobian = on(band(5000, 1));
        let (update, calls) = differences(&mut jacobian, model, &[1.0; 5000], 1e-6, CJ);
        assert!(update.unwrap() && !jacobian.has_grown);
        assert!(
            calls <= jacobian.colouring.len() + extra_calls,
            "{calls} calls"
        );
    }
}

#[test]
fn a_step_out_of_the_domain_is_reported() {
    let root = model!(|_, y, _, _, r| r[0] = y[0].sqrt());
    let (update, _) = differences(&mut on(band(2, 0)), &root, &[0.0; 2], -1e-8, CJ);
    assert!(!update.unwrap());
}

#[test]
fn growth_respects_the_limit() {
    let limited = || SparseJacobian::new(band(9, 0), 20).unwrap();
    let exact = limited().exact(&Rod, at(&[0.0; 9]), CJ).map(|_| true);
    for result in [
        exact,
        differences(&mut limited(), &Rod, &[0.0; 9], 1e-7, CJ).0,
    ] {
        assert!(matches!(result, Err(Failure::TooDense { .. })));
    }
}

#[test]
fn a_diagonal_is_renewed_unless_another_entry_has_changed() {
    let n = 40;
    // One entry beside the diagonal grows by this share, or one rate appears there.
    for (growth, mass, holds) in [(0.0, 0.0, true), (1e-4, 0.0, false), (0.0, 1e-4, false)] {
        let (mut jacobian, increments) = (on(band(n, 1)), &vec![1e-7; n]);
        for (pass, y, cj) in [(0.0, vec![0.3; n], 1e6), (1.0, ramp(n), 10.0)] {
            let (mut r0, mut plain) = (y.clone(), closure(&Rod));
            let mut residual = |y: &[f64], yp: &[f64], r: &mut [f64]| {
                plain(y, yp, r)?;
                r[7] += pass * growth * y[8] + mass * yp[8];
                Ok(true)
            };
            residual(&y, at(&y).yp, &mut r0).unwrap();
            let weights = Weights::Iteration { cj };
            let of = Quotients {
                at: at(&y),
                r0: &r0,
                increments,
                weights,
            };
            let is_renewed = jacobian.renew_by_differences(&mut residual, of).unwrap();
            assert_eq!(is_renewed, holds && pass > 0.0, "{growth}, {mass}");
            if is_renewed {
                for ((i, j), value) in jacobian.matrix.entries() {
                    assert_close(value, rod(&y, i, j, [1.0, cj]), 1e-6);
                }
            }
            assert!(jacobian.differences(&mut residual, of, false).unwrap());
        }
    }
}

#[test]
fn an_exact_diagonal_is_renewed_likewise() {
    let (n, mut jacobian) = (40, on(band(40, 1)));
    let (before, y) = (vec![0.3; n], ramp(n));
    jacobian
        .exact(&Rod, at(&before), Weights::Iteration { cj: 1e6 })
        .unwrap();
    assert!(jacobian.renew_exactly(&Rod, at(&y), 10.0).unwrap());
    for ((i, j), value) in jacobian.matrix.entries() {
        assert_close(value, rod(&y, i, j, [1.0, 10.0]), 1e-14);
    }
    let bent = model!(|_, y, yp, _, r| for i in 0..y.len() {
        r[i] = yp[i] + y[i.saturating_sub(1)] * (1.0 + 1e-9 * y[i.saturating_sub(1)]);
    });
    jacobian.exact(&bent, at(&before), CJ).unwrap();
    assert!(!jacobian.renew_exactly(&bent, at(&y), 10.0).unwrap());
}
