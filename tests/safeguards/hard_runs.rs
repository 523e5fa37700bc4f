//! Runs that C IDA gives up, and that an expert's setting would have saved.

use std::f64::consts::TAU;

use sundials_ida::{Builder, Cause, ErrorKind, Ida};

use super::ways::*;
use crate::common::checks::*;
use crate::common::stabilised::{self, energy};

#[test]
fn a_hundred_periods_need_no_step_limit() {
    let spring = || Ida::builder(|_t, y, yp, r| r.copy_from_slice(&[yp[0] - y[1], yp[1] + y[0]]));
    let (times, start): (_, Start<'_>) = ([0.0, 100.0 * TAU], (&[1.0, 0.0], &[0.0, -1.0]));
    assert_follows(spring(), (&times, start), (0, f64::cos), 1e-2);
    let limited = rows(
        &mut spring().max_steps(500).build().unwrap(),
        Way::Solve,
        &times,
        start,
    );
    failure(limited, ErrorKind::TooMuchWork, &["500 steps"]);
}

#[test]
fn index_2_starts_at_the_default_tolerances() {
    let builder =
        Ida::builder(|t, y, yp, r| r.copy_from_slice(&[yp[0] - y[1] - 1.0, y[0].exp() - 1.0 - t]))
            .algebraic_vars_idx([1])
            .exclude_algvar_from_error(true);
    let start: Start<'_> = (&[0.0, 0.0], &[1.0, -1.0]);
    assert_follows(builder, (&[0.0, 1.0, 10.0], start), (0, f64::ln_1p), 1e-4);
}

/// The stabilised pendulum, from the exact values at an angle from the bottom and a speed.
fn swing(rtol: Option<f64>, angle: f64, speed: f64, end: f64) -> Result<(), String> {
    let builder = Ida::builder(stabilised::residual)
        .algebraic_vars_idx(stabilised::MULTIPLIERS)
        .exclude_algvar_from_error(true);
    let builder = rtol.into_iter().fold(builder, |builder, rtol| {
        builder.rtol(rtol).atol(rtol / 100.0)
    });
    let [y0, yp0] = stabilised::start(angle, speed);
    let case = format!("{rtol:?}, {angle}, {speed}, {end}");
    let solution = (builder.build().unwrap().solve([0.0, end], y0, yp0))
        .map_err(|error| format!("{case}: {error}"))?;
    let drift = energy(&solution.values.y.row(1).to_vec()) - energy(&y0);
    (drift.abs() < 1e4 * rtol.unwrap_or(1e-6))
        .then_some(())
        .ok_or(format!("{case}: drifts by {drift}"))
}

/// `STARTS` sets how many are drawn.
#[test]
fn the_stabilised_pendulum_starts_from_any_exact_values() {
    let tolerances = [None, Some(1e-6), Some(1e-8), Some(1e-10)];
    let starts = std::env::var("STARTS").map_or(300, |starts| starts.parse().unwrap());
    let mut rng = fastrand::Rng::with_seed(2);
    let even = (0..84).map(|k| (tolerances[k / 21], TAU * (k % 21) as f64 / 21.0, 2.0, 1.0));
    let drawn = (0..starts).map(|k| {
        let speed = if k % 7 == 0 {
            0.0
        } else {
            10.0 * rng.f64() - 5.0
        };
        (
            tolerances[k % 4],
            TAU * rng.f64(),
            speed,
            10_f64.powf(2.5 * rng.f64() - 2.0),
        )
    });
    let failures: Vec<_> = (even.chain(drawn))
        .filter_map(|(rtol, angle, speed, end)| swing(rtol, angle, speed, end).err())
        .collect();
    assert!(
        failures.is_empty(),
        "{} fail: {:#?}",
        failures.len(),
        &failures[..failures.len().min(8)]
    );
}

fn tight(builder: Builder<'_>, tolerance: f64) -> Builder<'_> {
    builder.rtol(tolerance).atol(tolerance)
}

#[test]
fn a_jump_that_no_step_can_cross_is_crossed() {
    let rest: Start<'_> = (&[0.0], &[0.0]);
    let late = Ida::builder(|t, _y, yp, r| r[0] = yp[0] - 1e6 * f64::from(t >= 72_000.0));
    assert_follows(
        tight(late, 1e-7),
        (&[0.0, 86_400.0], rest),
        (0, |t| 1e6 * (t - 72_000.0)),
        1e3,
    );

    let ramp = Ida::builder(|t, _y, yp, r| r[0] = yp[0] - f64::from(t > 5.0));
    let ramp = restarting_at(tight(ramp, 1e-10), &[5.0]);
    assert_follows(ramp, (&[0.0, 10.0], rest), (0, |t| t - 5.0), 1e-8);

    for sign in [1.0, -1.0] {
        let algebraic = Ida::builder(move |t, y, yp, r| {
            let input = if sign * t > 1.0 { -1.0 } else { 1.0 };
            r.copy_from_slice(&[sign * yp[0] - y[1], 2.0 * y[1] + y[0] - input]);
        });
        let start: Start<'_> = (&[0.0, 0.5], &[0.5 * sign, -0.25 * sign]);
        let run = (&[0.0, 2.0 * sign][..], start);
        assert_follows(algebraic.rtol(1e-8), run, (1, |_| -0.422_590_9), 1e-6);
    }
}

#[test]
fn an_algebraic_variable_may_jump_far_just_after_the_start() {
    for start in [0.0, 1.0] {
        let builder = Ida::builder(move |t, y, yp, r| {
            r.copy_from_slice(&[yp[0] + y[0] - y[1], y[1] - 1e9 * f64::from(t > start)])
        });
        let run = (&[start, start + 1.0][..], (&[0.0; 2][..], &[0.0; 2][..]));
        assert_follows(builder, run, (0, |t| -1e9 * (start - t).exp_m1()), 1e4);
    }
}

#[test]
fn wrong_derivatives_at_the_start_are_put_right() {
    let builder = Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0] - 1e3);
    let exact = |t: f64| -1e3 * (-t).exp_m1();
    assert_follows(builder, (&[0.0, 1.0], (&[0.0], &[0.0])), (0, exact), 1e-2);
}

#[test]
fn hopeless_runs_still_fail_promptly_with_their_cause() {
    type Residual = fn(f64, &[f64], &[f64], &mut [f64]);
    let cases: [(Residual, [f64; 2]); 5] = [
        (|_t, y, yp, r| r[0] = yp[0] - y[0] * y[0], [1.0, 1.0]),
        (|t, _y, yp, r| r[0] = yp[0] - 1.0 / (1.0 - t), [0.0, 1.0]),
        (|t, y, _yp, r| r[0] = y[0] * y[0] - (1.0 - t), [1.0, -0.5]),
        (|t, y, _yp, r| r[0] = y[0] * (1.0 - t) - 1.0, [1.0, 1.0]),
        (|_t, y, yp, r| r[0] = yp[0] + y[0].signum(), [1.0, -1.0]),
    ];
    for (residual, [y0, yp0]) in cases {
        let mut solver = Ida::builder(residual).build().unwrap();
        let error = solver.solve([0.0, 2.0], [y0], [yp0]).unwrap_err();
        assert_near(error.t().unwrap(), 1.0, 1e-3);
        assert!(
            solver.stats().steps < 20_000,
            "{:?}: {error}",
            solver.stats()
        );
    }
    let error = decay()
        .build()
        .unwrap()
        .solve([0.0, 1.0], [1.0, 3.0], YP0)
        .unwrap_err();
    assert!(matches!(
        error.findings()[0].cause,
        Cause::InconsistentStart { equation: 1, .. }
    ));
}

#[test]
fn a_current_that_magnifies_errors_does_not_hold_down_the_order() {
    // A capacitor, a controlled source and a small resistor, driven so as to follow `exact`.
    let waves = [0.13, 0.3, 0.24];
    let exact = |t: f64| waves.map(|wave| 1.0 + wave * (5.0 * t).sin());
    let rates = |t: f64| waves.map(|wave| 5.0 * wave * (5.0 * t).cos());
    for conductance in [1e3, 1e4, 1e5] {
        let run = |safeguards| {
            let builder = Ida::builder(|t, y, yp, r| {
                let e = [0, 1, 2].map(|i| y[i] - exact(t)[i]);
                let current = conductance * (e[0] - e[1]);
                r[0] = 0.5 * (yp[0] - rates(t)[0]) + current - 0.9 * e[2];
                r[1] = 0.5 * e[1] - current + e[2];
                r[2] = e[1] - 0.9 * e[0];
            });
            let mut solver = (builder.rtol(1e-8).max_steps(3000).safeguards(safeguards)).build()?;
            solver.solve([0.0, 1.0], exact(0.0), rates(0.0))
        };
        assert_eq!(run(false).unwrap_err().kind(), ErrorKind::TooMuchWork);
        let y = run(true).unwrap().values.y;
        (0..3).for_each(|i| assert_near(y[[1, i]], exact(1.0)[i], 1e-7));
    }
}
