//! Tracing, probing and colouring against patterns that are known.

use super::{Rod, UNLIMITED, at, band, closure, model, pattern};
use crate::autodiff::{Differentiable, Failure, trace};
use crate::derivatives::{probe, probe_union};
use crate::structure::{Colouring, Dependencies, Pattern};

fn traced(model: &dyn Differentiable, n: usize) -> Dependencies {
    trace(model, at(&vec![0.0; n]), UNLIMITED).unwrap()
}

fn probed(model: &dyn Differentiable, y: &[f64]) -> Dependencies {
    probe(&mut closure(model), at(y), &vec![1e-4; y.len()], UNLIMITED).unwrap()
}

fn random_pattern(n: usize, entries: usize) -> Pattern {
    let mut rng = fastrand::Rng::with_seed(entries as u64);
    let entries: Vec<_> = (0..entries)
        .map(|_| (rng.usize(..n), rng.usize(..n)))
        .collect();
    pattern(n, &entries)
}

#[test]
fn tracing_takes_both_sides_of_a_choice_and_drops_zero_coefficients() {
    let model = model!(|t, y, yp, _, r| {
        r[0] = y[1].max(y[2] - 1.0);
        r[1] = 0.0 * yp[1] + t * yp[2].abs();
        r[2] = y[0].clamp(y[1] - 1.0, y[3] + 1.0);
    });
    let y = pattern(4, &[(0, 1), (0, 2), (2, 0), (2, 1), (2, 3)]);
    assert_eq!(
        traced(&model, 4),
        Dependencies {
            y,
            yp: pattern(4, &[(1, 2)])
        }
    );
}

/// Each of these would take minutes or more if tracing were quadratic.
#[test]
fn long_sums_and_shared_subexpressions_are_traced_in_linear_time() {
    let n = 200_000;
    let sum = model!(|_, y, _, _, r| r[0] = y.iter().fold(y[0], |sum, &y| sum + sum * y));
    assert_eq!(traced(&sum, n).y.len(), n);
    let iterated = model!(|_, y, _, _, r| {
        let (mut a, mut b) = (y[0], y[1]);
        for r in r.iter_mut().rev() {
            (a, b) = (a + b, a * b);
            *r = a;
        }
    });
    assert_eq!(traced(&iterated, n).y.len(), 2 * n);
    let partial_sums = model!(|_, y, _, _, r| {
        let mut sum = S::from(0.0);
        for &y in y {
            sum += y;
            r[0] += sum;
            r[1] += sum * sum;
        }
    });
    assert_eq!(traced(&partial_sums, n).y.len(), 2 * n);
}

#[test]
fn tracing_and_probing_find_a_rod_at_rest() {
    for n in [1, 2, 24, 25, 64, 1001] {
        let expected = Dependencies {
            y: band(n, 1),
            yp: band(n, 0),
        };
        assert_eq!(traced(&Rod, n), expected);
        assert_eq!(probed(&Rod, &vec![0.0; n]), expected);
    }
}

#[test]
fn probing_finds_random_products_at_zero() {
    for (n, entries) in [(10, 20), (300, 900), (100, 2000)] {
        let expected = random_pattern(n, entries);
        let mut residual = |y: &[f64], _: &[f64], r: &mut [f64]| {
            r.fill(1.0);
            expected.entries().for_each(|(i, j)| r[i] *= y[j]);
            Ok(true)
        };
        let found = probe_union(&mut residual, at(&vec![0.0; n]), &vec![0.1; n], UNLIMITED);
        assert_eq!(found.unwrap(), expected);
    }
}

#[test]
fn probing_a_long_rod_takes_logarithmically_many_calls() {
    let (n, mut calls, mut rod) = (100_000, 0, closure(&Rod));
    let mut counted = |y: &[f64], yp: &[f64], r: &mut [f64]| {
        calls += 1;
        rod(y, yp, r)
    };
    let found = probe_union(&mut counted, at(&vec![0.0; n]), &vec![1e-6; n], UNLIMITED);
    assert_eq!(found.unwrap(), band(n, 1));
    assert!(calls <= 4 * n.ilog2() + 4, "{calls} calls");
}

#[test]
fn probing_finds_a_grid_in_few_calls_and_any_entry_beside_it() {
    const M: usize = 14;
    let n = M.pow(3);
    let wrapped =
        |i: usize, step: usize, by: usize| i - i / step % M * step + (i / step + by) % M * step;
    let grid = (0..n).flat_map(|i| {
        [
            (i, i),
            (i, wrapped(i, 1, 1)),
            (i, wrapped(i, M, M - 1)),
            (i, wrapped(i, M * M, 1)),
        ]
    });
    for strays in 0..12 {
        let mut rng = fastrand::Rng::with_seed(strays);
        let extra = (0..strays.div_ceil(8)).map(|_| (rng.usize(..n), rng.usize(..n)));
        let (expected, mut calls) = (pattern(n, &Vec::from_iter(grid.clone().chain(extra))), 0);
        let entries = Vec::from_iter(expected.entries());
        let mut residual = |y: &[f64], _: &[f64], r: &mut [f64]| {
            calls += 1;
            r.fill(1.0);
            entries.iter().for_each(|&(i, j)| r[i] *= y[j]);
            Ok(true)
        };
        let found = probe_union(&mut residual, at(&vec![0.0; n]), &vec![0.1; n], UNLIMITED);
        assert_eq!(found.unwrap(), expected);
        assert!(strays > 0 || calls < 70, "{calls} calls");
    }
}

#[test]
fn probing_stays_inside_bounds_that_face_both_ways() {
    let bounded = model!(|_, y, _, _, r| for (i, r) in r.iter_mut().enumerate() {
        *r = (if i % 3 == 0 { y[i] - 1.0 } else { 1.0 - y[i] }).sqrt() + y[(i + 1) % y.len()];
    });
    let expected: Vec<_> = (0..50).flat_map(|i| [(i, i), (i, (i + 1) % 50)]).collect();
    assert_eq!(probed(&bounded, &[1.0; 50]).y, pattern(50, &expected));
}

#[test]
fn probing_stops_at_the_first_error() {
    let mut calls = 0;
    let mut cancelled = |_: &[f64], _: &[f64], _: &mut [f64]| {
        calls += 1;
        anyhow::ensure!(calls < 3);
        Ok(true)
    };
    let result = probe(&mut cancelled, at(&[0.0; 99]), &[1.0; 99], UNLIMITED);
    assert!(matches!(result, Err(Failure::User(_))));
    assert_eq!(calls, 3);
}

#[test]
fn a_pattern_over_the_limit_is_refused() {
    let dense = model!(|_, y, _, _, r| r.fill(y.iter().sum()));
    let (y, scales) = ([0.0; 100], [1.0; 100]);
    for (limit, refused) in [(9_999, true), (10_000, false)] {
        let probed = probe(&mut closure(&dense), at(&y), &scales, limit);
        for result in [trace(&dense, at(&y), limit), probed] {
            assert_eq!(
                matches!(result, Err(Failure::TooDense { entries: 10_000 })),
                refused
            );
        }
    }
}

/// The number of colours, once the colouring is seen to be valid.
fn colours(pattern: &Pattern) -> usize {
    let n = pattern.dim();
    let colouring = Colouring::new(pattern, n).unwrap();
    let (mut last_colour, mut uses) = (vec![usize::MAX; n], vec![0; n]);
    for colour in 0..colouring.len() {
        for column in colouring.columns(colour) {
            uses[column] += 1;
            for &row in pattern.column(column) {
                assert_ne!(
                    std::mem::replace(&mut last_colour[row as usize], colour),
                    colour
                );
            }
        }
    }
    assert!(uses.iter().all(|&uses| uses == 1));
    colouring.len()
}

#[test]
fn colourings_are_valid_and_optimal_for_bands_and_dense_rows() {
    assert_eq!(colours(&band(1000, 1)), 3);
    assert_eq!(colours(&band(1000, 70)), 141);
    assert_eq!(colours(&band(300, 300)), 300);
    let n = 200_000;
    let dense_row = Pattern::from_entries(n, (0..n).map(|j| (7, j))).unwrap();
    assert_eq!(colours(&dense_row.union(&band(n, 1)).unwrap()), n);
    for entries in [0, 1500, 40_000] {
        colours(&random_pattern(500, entries));
    }
}
