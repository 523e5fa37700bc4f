//! Starts and restarts from states that are all but consistent.

use std::f64::consts::PI;

use sundials_ida::{Action, ErrorKind, Ida, InitCond, LinSolver};

use super::ways::*;
use crate::common::checks::*;

const REST: Start<'_> = (&[0.0; 2], &[0.0; 2]);

#[test]
fn an_excluded_variable_is_repaired_from_a_row_where_it_is_off() {
    let builder =
        Ida::builder(|t, y, yp, r| r.copy_from_slice(&[yp[0] + y[0], y[1] - (7.0 * t).sin()]))
            .algebraic_vars_idx([1])
            .exclude_algvar_from_error(true);
    let start: Start<'_> = (&[1.0, 0.0], &[-1.0, 7.0]);
    assert_follows(
        builder,
        (&grid(10.0, 40), start),
        (1, |t| (7.0 * t).sin()),
        1e-3,
    );
}

#[test]
fn an_algebraic_variable_jumps_from_zero_to_any_height() {
    for height in [1e-3, 1e6, 1e12] {
        let builder = Ida::builder(move |t, y, yp, r| {
            r.copy_from_slice(&[yp[0] - y[1], y[1] - height * f64::from(t > 1.0)])
        });
        assert_follows(builder, (&[0.0, 2.0], REST), (0, |_| height), 1e-4 * height);
    }
}

#[test]
fn an_ideal_rectifier_starts_from_rest() {
    let builder = Ida::builder(|t, y, yp, r| {
        r.copy_from_slice(&[
            yp[0] + 0.1 * y[0] - y[1],
            y[1] - 1e5 * (t.sin() - y[0]).max(0.0),
        ])
    });
    let off = PI - 10_f64.atan();
    let voltage = off.sin() * (-0.1 * (2.0 * PI - off)).exp();
    let rows = rows(
        &mut builder.build().unwrap(),
        Way::Solve,
        &[0.0, 2.0 * PI],
        REST,
    );
    assert_near(rows.unwrap()[1][0], voltage, 1e-3);
}

#[test]
fn a_small_difference_of_large_values_needs_no_atol() {
    // Two pressures of about a bar, and the flow between them, which dies away.
    let builder = Ida::builder(|_t, y, yp, r| {
        r.copy_from_slice(&[yp[0] + y[2], yp[1] - y[2], y[2] - 1e3 * (y[0] - y[1])])
    });
    let start: Start<'_> = (&[1.2e5, 1e5, 2e7], &[-2e7, 2e7, -4e10]);
    assert_follows(builder, (&[0.0, 1.0, 100.0], start), (0, |_| 1.1e5), 1.0);
}

#[test]
fn a_pendulum_of_index_2_restarts_at_its_roots() {
    // Four times the complete elliptic integral for a swing from the horizontal.
    let period = 4.0 * 1.854_074_677_3 / 9.81_f64.sqrt();
    for corrects in [false, true] {
        let builder = Ida::builder(|_t, y, yp, r| {
            let [x, h, u, v, lambda] = y.try_into().unwrap();
            let (pull_x, pull_h) = (lambda * x, lambda * h + 9.81);
            r.copy_from_slice(&[
                yp[0] - u,
                yp[1] - v,
                yp[2] + pull_x,
                yp[3] + pull_h,
                x * u + h * v,
            ]);
        })
        .algebraic_vars_idx([4])
        .exclude_algvar_from_error(true)
        .rootfn(1, |_t, y, _yp, g| g[0] = y[0])
        .onroot(|event| {
            event.restart();
            Action::Continue
        });
        let builder = if corrects {
            builder.compute_initcond(InitCond::Yp0)
        } else {
            builder
        };
        let (y0, yp0) = ([1.0, 0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, -9.81, 0.0]);
        let solution = builder
            .build()
            .unwrap()
            .solve([0.0, 5.0 * period], y0, yp0)
            .unwrap();
        assert_eq!(solution.roots.t.len(), 10);
        for (k, &t) in solution.roots.t.iter().enumerate() {
            assert_near(t, (0.25 + 0.5 * k as f64) * period, 1e-2);
        }
    }
}

#[test]
fn a_band_that_misses_the_corners_of_a_ring_does_not_crawl() {
    for k in [1e8, 1e10] {
        let builder = Ida::builder(move |_t, y, yp, r| {
            for i in 0..8 {
                r[i] = yp[i] - k * (y[(i + 7) % 8] - 2.0 * y[i] + y[(i + 1) % 8]) + y[i];
            }
        });
        let (builder, start) = (
            builder.linsolver(LinSolver::band(1, 1)),
            (&[1.0; 8][..], &[-1.0; 8][..]),
        );
        assert_follows(builder, (&[0.0, 2.0], start), (0, |t| (-t).exp()), 1e-4);
    }
}

#[test]
fn an_overflow_is_called_one() {
    let mut solver = Ida::builder(|_t, y, yp, r| r[0] = yp[0] - y[0])
        .build()
        .unwrap();
    failure(
        solver.solve([0.0, 1000.0], [1.0], [1.0]),
        ErrorKind::ConvFail,
        &["overflows"],
    );
}
