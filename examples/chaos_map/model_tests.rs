//! The chaos map of the examples: many solves on reused solvers, on several threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::model;

const SIZE: usize = 16;

fn map(threads: usize) -> Vec<f64> {
    let done = AtomicUsize::new(0);
    let count = || _ = done.fetch_add(1, Ordering::Relaxed);
    let times = model::flip_times(SIZE, 10.0, threads, &count).unwrap();
    assert_eq!(done.into_inner(), SIZE * SIZE);
    times
}

/// Which solver gets which cell varies, and chaos would amplify any trace of an earlier run.
#[test]
fn one_and_two_threads_give_the_same_bits() {
    let bits = |threads| {
        map(threads)
            .into_iter()
            .map(f64::to_bits)
            .collect::<Vec<_>>()
    };
    assert_eq!(bits(1), bits(2));
}

/// In units of m·g·l, the energy is -2·cos a1 - cos a2. The lowest pose with a rod upright has -1.
#[test]
fn starts_without_enough_energy_never_flip() {
    let (mut weak, mut flipped) = (0, 0);
    for (cell, time) in map(2).into_iter().enumerate() {
        let [a1, a2] = model::angles(SIZE, cell);
        if -2.0 * a1.cos() - a2.cos() < -1.0 {
            assert_eq!(time, f64::INFINITY, "from {a1} and {a2}");
            weak += 1;
        }
        flipped += usize::from(time.is_finite());
    }
    assert!(weak > 60 && flipped > 100, "{weak} and {flipped}");
}

/// The expected times come from the explicit equations, solved by DOP853 at a tolerance of 1e-12.
#[test]
fn early_flips_match_an_independent_solver() {
    let times = map(2);
    for (cell, expected) in [
        (14, 0.835221),
        (45, 1.431120),
        (113, 2.716824),
        (242, 0.558704),
    ] {
        assert!(
            (times[cell] - expected).abs() < 1e-3,
            "{} for {expected}",
            times[cell]
        );
    }
}
