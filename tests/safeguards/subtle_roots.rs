//! Changes of sign that the ends of a step hide, and some that only errors make.

use std::f64::consts::PI;

use sundials_ida::{Action, Ida};

use crate::common::checks::*;

#[test]
fn both_sides_of_a_cusp_are_found() {
    let shapes: [fn(f64) -> f64; 3] = [f64::abs, |x| x.max(-5.0 * x), |x| x.abs().sqrt()];
    let mut rng = fastrand::Rng::with_seed(1);
    for k in 0..60 {
        let (shape, middle) = (shapes[k % 3], 0.2 + 9.6 * rng.f64());
        let (width, rate) = (10_f64.powf(-1.0 - 8.0 * rng.f64()), f64::from(rng.bool()));
        let mut solver = Ida::builder(|_t, y, yp, r| r[0] = yp[0] + rate * y[0])
            .rootfn(1, |t, _y, _yp, g| g[0] = shape(t - middle) - shape(width))
            .onroot(|_| Action::Continue)
            .build()
            .unwrap();
        let roots = solver.solve([0.0, 10.0], [1.0], [-rate]).unwrap().roots.t;
        let before = if k % 3 == 1 { width / 5.0 } else { width };
        assert_all_near(&roots, &[middle - before, middle + width], 1e-11);
    }
}

/// The times at which a damped spring, let go from rest, turns.
fn turns(damping: f64, (rtol, atol): (f64, f64), end: f64) -> Vec<f64> {
    let builder = Ida::builder(|_t, y, yp, r| {
        r.copy_from_slice(&[yp[0] - y[1], yp[1] + 2.0 * damping * y[1] + y[0] - 1.0])
    });
    let mut solver = (builder.rtol(rtol).atol(atol))
        .rootfn(1, |_t, _y, yp, g| g[0] = yp[0])
        .onroot(|_| Action::Continue)
        .build()
        .unwrap();
    solver
        .solve([0.0, end], [0.0; 2], [0.0, 1.0])
        .unwrap()
        .roots
        .t
        .to_vec()
}

#[test]
fn a_rate_that_dies_away_has_no_root() {
    for rtol in [1e-2, 1e-4, 1e-6, 1e-8, 1e-10] {
        for (atol, end) in [(1e-12, 100.0), (1e-12, 1e4), (rtol, 100.0), (rtol, 1e4)] {
            assert_eq!(
                turns(1.5, (rtol, atol), end),
                [0.0; 0],
                "{rtol}, {atol}, {end}"
            );
            let mut solver = (Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0] - 1.0)
                .rtol(rtol)
                .atol(atol))
            .rootfn(1, |_t, _y, yp, g| g[0] = yp[0])
            .build()
            .unwrap();
            let roots = solver.solve([0.0, end], [0.0], [1.0]).unwrap().roots.t;
            assert!(roots.is_empty(), "{rtol}, {atol}, {end}: {roots}");
        }
    }
}

#[test]
fn a_slight_overshoot_is_still_a_root() {
    let half_period = PI / 0.19_f64.sqrt();
    assert_all_near(&turns(0.9, (1e-6, 1e-12), 10.0), &[half_period], 1e-2);
    // Here it is 15 tolerances high.
    assert_all_near(&turns(0.9, (1e-4, 1e-12), 10.0), &[half_period], 0.5);
}
