//! Inputs that come and go while nothing holds the steps down.

use std::f64::consts::{PI, TAU};

use sundials_ida::{Ida, Model, Scalar, anyhow};

use super::ways::*;

fn integrates(input: impl Fn(f64) -> f64 + Send, times: &[f64], exact: impl Fn(f64) -> f64) {
    let yp0 = [input(0.0)];
    let builder = Ida::builder(move |t, _y, yp, r| r[0] = yp[0] - input(t));
    let tolerance = 1e-3 * exact(times[times.len() - 1]).abs();
    assert_follows(builder, (times, (&[0.0], &yp0)), (0, exact), tolerance);
}

#[test]
fn a_closure_s_pulse_train_is_followed() {
    for (frequency, duty, end) in [(10.0, 0.3, 5.0), (1.0, 0.5, 300.0), (50.0, 0.1, 4.0)] {
        let input = move |t: f64| f64::from((frequency * t).fract() < duty);
        integrates(input, &[0.0, end], |t| duty * t);
    }
}

#[test]
fn sunshine_is_not_skipped_between_midnights() {
    let input = |t: f64| (-(TAU * t).cos() - 0.5).max(0.0);
    let daily = 3_f64.sqrt() / TAU - 1.0 / 6.0;
    for days in [30, 365] {
        integrates(input, &grid(days.into(), days), |t| daily * t);
    }
}

#[test]
fn smooth_peaks_are_followed() {
    let mean: f64 = (1..=50).map(|k| 1.0 - 0.5 / f64::from(k)).product();
    integrates(|t| (PI * t).sin().powi(100), &[0.0, 20.0], |t| mean * t);
}

#[test]
fn a_model_s_pulse_with_smooth_edges_is_followed() {
    struct Pulse;
    impl Model for Pulse {
        fn residual<S: Scalar>(
            &self,
            t: S,
            _y: &[S],
            yp: &[S],
            _p: &[S],
            r: &mut [S],
        ) -> anyhow::Result<()> {
            r[0] = yp[0] - 0.5 * ((10.0 * (t - 40.0)).tanh() - (10.0 * (t - 45.0)).tanh());
            Ok(())
        }
    }
    let start: Start<'_> = (&[0.0], &[0.0]);
    assert_follows(
        Ida::autodiff(Pulse),
        (&[0.0, 100.0], start),
        (0, |_| 5.0),
        1e-3,
    );
}

#[test]
fn a_model_s_smooth_pulse_is_followed_however_narrow() {
    /// Each shape has an area of 1.
    struct Pulse {
        shape: u8,
        width: f64,
    }
    impl Model for Pulse {
        fn residual<S: Scalar>(
            &self,
            t: S,
            _y: &[S],
            yp: &[S],
            _p: &[S],
            r: &mut [S],
        ) -> anyhow::Result<()> {
            let u = (t - 61.7) / self.width;
            let logistic = |x: S| ((-x).exp() + 1.0).recip();
            let input = match self.shape {
                0 => (-u * u).exp() / PI.sqrt(),
                1 => u.cosh().powi(-2) / 2.0,
                2 => ((u + 2.0).tanh() - (u - 2.0).tanh()) / 8.0,
                3 => (logistic(u + 30.0) - logistic(u - 30.0)) / 60.0,
                _ => (-u.abs()).exp() / 2.0,
            };
            r[0] = yp[0] - input / self.width;
            Ok(())
        }
    }
    for shape in 0..5 {
        for width in [3e-2, 1e-4, 1e-6] {
            let run = (&[0.0, 100.0][..], (&[0.0][..], &[0.0][..]));
            assert_follows(
                Ida::autodiff(Pulse { shape, width }),
                run,
                (0, |_| 1.0),
                3e-4,
            );
        }
    }
}
