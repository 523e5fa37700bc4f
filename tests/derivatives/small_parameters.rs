//! Parameters that are near zero by chance, and those that are small by nature.

use anyhow::Result;
use sundials_ida::{Builder, Ida, Model, Scalar};

use super::hard_derivatives::Final;
use crate::common::checks::assert_near;

const BY_CHANCE: [f64; 6] = [1e-4, 1e-7, 1e-12, -1e-12, 1e-20, 1e-100];

#[derive(Clone, Copy, Debug)]
enum Law {
    Forced,
    Damped,
    Clipped,
    Pulsed,
    Capacitor,
    Parasitic,
    Divided,
    Saturated,
    Charged,
    Slow,
    Cut,
    Logarithm,
}

impl Model for Law {
    fn residual<S: Scalar>(&self, t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        let (y, yp, p) = (y[0], yp[0], p[0]);
        r[0] = match self {
            Self::Forced => yp + y - 1.0 - p * (3.0 * t).sin(),
            Self::Damped => yp + p * y * t.cos(),
            Self::Clipped => yp - p.max(0.0) * t.cos(),
            Self::Pulsed => yp - p * (t - 5.0).max(0.0).powi(3) * t.cos(),
            Self::Capacitor => p * yp + y - 1.0,
            Self::Parasitic => p * yp + y - t.sin(),
            Self::Divided => yp + (y - 1.0) / p,
            Self::Saturated => yp - (t - 1.0).max(0.0) * p / (p + 1e-12),
            Self::Charged => yp - 1e12 * p * (t - 1.0).max(0.0),
            Self::Cut => yp - 1e6 * (p - t).max(0.0),
            Self::Logarithm => yp - p.ln() * t,
            Self::Slow => yp + p * y,
        };
        Ok(())
    }
}

/// Holds ∂y/∂p at `end` to `slope`, from a closure, a model, its rewriting and the adjoint.
#[track_caller]
fn check(law: Law, param: f64, [y0, yp0]: [f64; 2], end: f64, slope: f64, tolerance: f64) {
    fn forward<D>(builder: Builder<'_, D>, param: f64, [y0, yp0, end]: [f64; 3]) -> Result<f64> {
        let mut solver = builder.params([param]).sensitivities(true).build()?;
        Ok(solver
            .solve([0.0, end], [y0], [yp0])?
            .sensitivities
            .unwrap()[[1, 0, 0]])
    }
    let closure = Ida::parametric(move |t, y, yp, p, r| law.residual(t, y, yp, p, r));
    let mut solver = Ida::autodiff(law).params([param]).build().unwrap();
    let gradient = solver.gradient(&Final(0), [0.0, end], [y0], [yp0]);
    let found = [
        forward(closure, param, [y0, yp0, end]),
        forward(Ida::autodiff(law), param, [y0, yp0, end]),
        forward(Ida::any_index(law), param, [y0, yp0, end]),
        gradient
            .map(|gradient| gradient.params[0])
            .map_err(Into::into),
    ];
    let is_right = |found: &Result<f64>| {
        found
            .as_ref()
            .is_ok_and(|found| (found - slope).abs() <= tolerance)
    };
    assert!(
        found.iter().all(is_right),
        "{law:?} at {param:e}: {found:?} for {slope}"
    );
}

#[test]
fn a_force_near_zero_by_chance() {
    let slope = (f64::sin(30.0) - 3.0 * f64::cos(30.0) + 3.0 * f64::exp(-10.0)) / 10.0;
    for p in BY_CHANCE {
        check(Law::Forced, p, [1.0, 0.0], 10.0, slope, 1e-5);
    }
}

#[test]
fn a_coefficient_near_zero_by_chance() {
    let sine = f64::sin(10.0);
    for p in BY_CHANCE {
        check(
            Law::Damped,
            p,
            [1.0, -p],
            10.0,
            -sine * (-p * sine).exp(),
            3e-5,
        );
    }
}

#[test]
fn a_parameter_just_within_its_bound() {
    for p in [1e-7, 1e-12, 1e-20] {
        check(Law::Clipped, p, [0.0, p], 10.0, f64::sin(10.0), 3e-5);
    }
}

#[test]
fn a_parameter_that_acts_late() {
    let (sin, cos) = f64::sin_cos(10.0);
    let slope = 95.0 * sin + 69.0 * cos + 6.0 * f64::cos(5.0);
    for p in BY_CHANCE {
        check(Law::Pulsed, p, [1.0, 0.0], 10.0, slope, 3e-3);
    }
}

#[test]
fn a_capacitance_keeps_its_own_scale() {
    for law in [Law::Capacitor, Law::Divided] {
        for c in [1e-6, 1e-12, 1e-18] {
            check(law, c, [0.0, 1.0 / c], c, -f64::exp(-1.0) / c, 1e-5 / c);
            check(law, c, [1.0, 0.0], 1.0, 0.0, 1e-9 / c);
            check(law, c, [1.0 - 1e-9, 1e-9 / c], 1e3 * c, 0.0, 1e-9 / c);
        }
    }
}

#[test]
fn a_small_parameter_may_show_its_scale_late() {
    check(Law::Saturated, 1e-12, [1.0, 0.0], 3.0, 0.5e12, 2e7);
    check(Law::Charged, 1e-12, [1.0, 0.0], 3.0, 2e12, 5e7);
    check(
        Law::Slow,
        1e-12,
        [1.0, -1e-12],
        1e12,
        -1e12 * f64::exp(-1.0),
        1e7,
    );
}

#[test]
fn a_capacitance_too_small_to_matter_has_its_slope() {
    for (c, end) in [(1e-12, 2.0), (1e-12, 1.0), (1e-15, 3.0), (1e-6, 20.0)] {
        check(Law::Parasitic, c, [-c, 1.0], end, -f64::cos(end), 1e-4);
    }
}

#[test]
fn a_difference_leaps_no_kink_or_pole() {
    check(Law::Cut, 1e-6, [1.0, 1.0], 1e-5, 1.0, 2e-3);
    check(Law::Logarithm, 1e-12, [0.0; 2], 2.0, 2e12, 2e7);
}

#[test]
fn a_root_moves_with_a_level_near_zero() -> Result<()> {
    for level in BY_CHANCE {
        let mut solver = Ida::parametric(|_, _, yp, _, r| r[0] = yp[0] + 2.0)
            .rootfn_parametric(1, |_, y, _, p, g| g[0] = y[0] - (1.0 + p[0]))
            .params([level])
            .sensitivities(true)
            .build()?;
        solver.init_step(0.0, [2.0], [-2.0])?;
        assert_near(solver.step(1.0)?.root_sensitivity.unwrap().t[0], -0.5, 1e-6);
    }
    Ok(())
}
