//! Integrals and derivatives that go wrong without a symptom unless they are guarded.

use std::f64::consts::{LN_2, PI};

use anyhow::Result;
use sundials_ida::{Builder, ErrorKind, Ida, InitCond, Model, Objective, Scalar};

use crate::common::checks::{assert_near, failure};
use crate::common::models::on;
use crate::{integral, model};

/// One variable at the second output time.
pub struct Final(pub usize);

impl Objective for Final {
    fn at_output<S: Scalar>(&self, index: usize, _t: f64, y: &[S], _p: &[S]) -> S {
        y[self.0] * index as f64
    }
}

#[test]
fn a_quadrature_over_a_linear_solution_takes_few_steps() -> Result<()> {
    for kernels in crate::common::checks::KERNELS {
        let builder = Ida::builder(|_, _, yp, r| r[0] = yp[0] - 1.0).kernels(kernels);
        let builder = builder.quadratures(2, |t, y, _, q| (q[0], q[1]) = (y[0], (9.0 * t).cos()));
        let solution = (builder.rtol(1e-7).atol(1e-7).build()?).solve([0.0, 1.0], [1.0], [1.0])?;
        let integrals = solution.quadratures.unwrap();
        assert_near(integrals[[1, 0]], 1.5, 1e-6);
        assert_near(integrals[[1, 1]], f64::sin(9.0) / 9.0, 3e-6);
        assert!(solution.stats.steps < 150, "{:?}", solution.stats);
    }
    Ok(())
}

#[test]
fn a_system_at_rest_has_accurate_sensitivities() -> Result<()> {
    fn check<D>(builder: Builder<'_, D>) -> Result<()> {
        let times: Vec<f64> = (0..=5).map(|k| 10.0 * f64::from(k)).collect();
        let solution =
            (builder.initial_sensitivities([0]).build()?).solve(times, [0.0; 2], [0.0; 2])?;
        assert_near(
            solution.initial_sensitivities.unwrap()[[5, 0, 0]],
            0.076_384,
            1e-5,
        );
        assert!(solution.stats.steps < 1000, "{:?}", solution.stats);
        Ok(())
    }
    check(Ida::builder(|_, y, yp, r| {
        (r[0], r[1]) = (yp[0] - y[1], yp[1] + 0.1 * y[1] + y[0])
    }))?;
    check(model!(|t, y, yp, p, r| {
        (r[0], r[1]) = (yp[0] - y[1], yp[1] + 0.1 * y[1] + y[0]);
    }))
}

fn decay<'a>(rate: f64) -> Builder<'a, impl Model + 'static> {
    model!(|t, y, yp, p, r| {
        r[0] = yp[0] + p[0] * y[0];
    })
    .params([rate])
}

#[test]
fn a_gradient_at_rest_is_accurate() -> Result<()> {
    let misfit = integral!(|y| (y[0] - 1.0).powi(2));
    let gradient = decay(0.0)
        .build()?
        .gradient(&misfit, [0.0, 10.0], [5.0], [0.0])?;
    assert_near(gradient.params[0], -2000.0, 5e-3);
    assert_near(gradient.value, 160.0, 1e-6);
    Ok(())
}

#[test]
fn the_backward_pass_sees_a_penalty() -> Result<()> {
    let chain = model!(|t, y, yp, p, r| {
        (r[0], r[1]) = (yp[0] + p[0] * y[0], yp[1] - y[0] + y[1]);
    });
    let mut solver = chain.params([1.0]).build()?;
    let penalty = integral!(|y| (y[1] - 0.2).max(0.0).powi(2));
    for end in [10.0, 1e3, 1e6] {
        let gradient = solver.gradient(&penalty, [0.0, end], [1.0, 0.0], [-1.0, 1.0])?;
        assert_near(gradient.value, 0.030_759, 2e-6);
        assert_near(gradient.params[0], -0.093_406, 3e-6);
    }
    Ok(())
}

#[test]
fn the_horizon_does_not_matter() -> Result<()> {
    for end in [1e2, 1e4, 1e6, 1e8, 1e12] {
        let gradient =
            decay(1.0)
                .build()?
                .gradient(&integral!(|y| y[0]), [0.0, end], [1.0], [-1.0])?;
        assert_near(gradient.value, 1.0, 1e-5);
        assert_near(gradient.params[0], -1.0, 2e-5);
        assert_near(gradient.y0[0], 1.0, 1e-5);
    }
    // Here the integral grows for ever, and its derivatives do not.
    let settling = model!(|t, y, yp, p, r| {
        r[0] = yp[0] + p[0] * (y[0] - 2.0);
    });
    let mut solver = settling.params([1.0]).build()?;
    for end in [1e2, 1e8] {
        let gradient = solver.gradient(&integral!(|y| y[0]), [0.0, end], [1.0], [1.0])?;
        assert_near(gradient.params[0], 1.0, 2e-3);
        assert_near(gradient.y0[0], 1.0, 1e-5);
    }
    Ok(())
}

#[test]
fn a_tiny_objective_keeps_its_relative_accuracy() -> Result<()> {
    let gradient =
        (decay(1.0).atol(1e-20).build()?).gradient(&Final(0), [0.0, 20.0], [1.0], [-1.0])?;
    assert_near(gradient.params[0] * f64::exp(20.0), -20.0, 2e-3);
    assert_near(gradient.y0[0] * f64::exp(20.0), 1.0, 1e-4);
    Ok(())
}

#[test]
fn an_infinite_slope_at_the_start_is_integrated() -> Result<()> {
    for (power, atol) in [(0.7, 1e-12), (0.5, 1e-12), (0.5, 1e-6), (0.2, 1e-12)] {
        struct Power(f64);
        impl Model for Power {
            fn residual<S: Scalar>(
                &self,
                _: S,
                y: &[S],
                yp: &[S],
                p: &[S],
                r: &mut [S],
            ) -> Result<()> {
                (r[0], r[1]) = (yp[0] - p[0], yp[1] - y[0].powf(self.0));
                Ok(())
            }
        }
        let mut solver = Ida::autodiff(Power(power))
            .params([1.0])
            .atol(atol)
            .build()?;
        let gradient = solver.gradient(&Final(1), [0.0, 1.0], [0.0; 2], [1.0, 0.0])?;
        assert_near(gradient.params[0], power / (1.0 + power), 2e-5);
    }
    Ok(())
}

#[test]
fn differences_follow_the_curvature() -> Result<()> {
    let (rate, times) = (314.159, (0..=100).map(|k| 0.1 * f64::from(k)));
    let wave = Ida::parametric(|t, _, yp, p, r| r[0] = yp[0] - (p[0] * t).cos());
    let mut solver = wave
        .params([rate])
        .sensitivities(true)
        .max_steps(100_000)
        .build()?;
    let slopes = solver
        .solve(times.collect::<Vec<_>>(), [0.0], [1.0])?
        .sensitivities
        .unwrap();
    assert_near(slopes[[100, 0, 0]], 0.031_831, 2e-5);

    // An Arrhenius law, and a parameter that matters only by its distance from a large number.
    let steep = Ida::parametric(|_, _, yp, p, r| {
        (r[0], r[1]) = (yp[0] - (600.0 - p[0]).exp(), yp[1] - (p[1] - 1e5).sin());
    });
    let mut solver = steep.params([600.0, 1e5]).sensitivities(true).build()?;
    let slopes = solver
        .solve([0.0, 1.0], [0.0; 2], [1.0, 0.0])?
        .sensitivities
        .unwrap();
    assert_near(slopes[[1, 0, 0]], -1.0, 1e-5);
    assert_near(slopes[[1, 1, 1]], 1.0, 1e-5);
    Ok(())
}

#[test]
fn rounding_does_not_hide_a_mass() -> Result<()> {
    for mass in [1e-9, 1e-10, 1e-12, 1e-15, 1e-20] {
        let builder = Ida::parametric(|_, y, yp, p, r| {
            (r[0], r[1]) = (mass * yp[0] - p[0] + y[0], y[1] - 2.0 * y[0]);
        });
        let mut solver = builder.params([1.0]).sensitivities(true).build()?;
        let slopes = solver
            .solve([0.0, mass], [1.0, 2.0], [0.0; 2])?
            .sensitivities
            .unwrap();
        assert_near(slopes[[1, 0, 0]], 0.632_120_6, 1e-5);
        assert_near(slopes[[1, 1, 0]], 1.264_241_1, 2e-5);
    }
    Ok(())
}

#[test]
fn a_value_in_a_formula_is_refused_and_one_that_picks_an_entry_is_not() -> Result<()> {
    let leaky = || {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] + p[0] * y[0].value();
        });
        builder.params([1.0])
    };
    let outcome = (leaky().sensitivities(true).build()?).solve([0.0, 1.0], [1.0], [-1.0]);
    failure(outcome, ErrorKind::Unsupported, &["value()", "r[0]"]);
    let outcome = leaky()
        .build()?
        .gradient(&Final(0), [0.0, 1.0], [1.0], [-1.0]);
    failure(outcome, ErrorKind::Unsupported, &["value()"]);
    leaky().build()?.solve([0.0, 1.0], [1.0], [-1.0])?;

    let table = model!(|t, y, yp, p, r| {
        let (knots, cell) = (
            [0.0, 0.25, 0.5, 0.75, 1.0],
            ((4.0 * y[0].value()) as usize).min(3),
        );
        let between = knots[cell] + (4.0 * y[0] - cell as f64) * (knots[cell + 1] - knots[cell]);
        r[0] = yp[0] + p[0] * between + 0.0 * t.value();
    });
    let mut solver = table.params([1.0]).sensitivities(true).build()?;
    let slopes = solver
        .solve([0.0, 1.0], [1.0], [-1.0])?
        .sensitivities
        .unwrap();
    assert_near(slopes[[1, 0, 0]], -f64::exp(-1.0), 1e-5);
    Ok(())
}

#[test]
fn the_backward_pass_takes_an_ordinary_number_of_steps() -> Result<()> {
    for (rate, rtol) in [(1.0, 1e-6), (1.0, 1e-9), (100.0, 1e-6), (0.01, 1e-4)] {
        let driven = model!(|t, y, yp, p, r| {
            r[0] = yp[0] + p[0] * (y[0] - 2.0) - t.cos();
        });
        let mut solver = driven
            .params([rate])
            .rtol(rtol)
            .max_steps(100_000)
            .build()?;
        let gradient = solver.gradient(&integral!(|y| y[0]), [0.0, 100.0], [2.0], [1.0])?;
        let exact = |p: f64| {
            let sum = p * f64::sin(100.0) - f64::cos(100.0) + (-100.0 * p).exp();
            sum / (1.0 + p * p)
        };
        let slope = (exact(rate + 1e-6) - exact(rate - 1e-6)) / 2e-6;
        assert_near(gradient.value, 200.0 + exact(rate), 2e3 * rtol);
        assert_near(gradient.params[0], slope, 1e3 * rtol * slope.abs().max(1.0));
        let (back, forth) = (gradient.backward_stats.steps, gradient.solution.stats.steps);
        assert!(back < 8 * forth, "{back} steps against {forth}");
    }
    Ok(())
}

#[test]
fn algebraic_sensitivities_may_leave_zero() -> Result<()> {
    let builder = model!(|t, y, yp, p, r| {
        (r[0], r[1]) = (
            yp[0],
            y[1] - 1e3 * (p[0] - 1.0) * t - (p[1] - 1.0) * (t - 5.0).max(0.0),
        );
    });
    let mut solver = builder.params([1.0; 2]).sensitivities(true).build()?;
    let slopes = solver
        .solve([0.0, 7.0], [0.0; 2], [0.0; 2])?
        .sensitivities
        .unwrap();
    assert_near(slopes[[1, 1, 0]], 7e3, 1e-3);
    assert_near(slopes[[1, 1, 1]], 2.0, 1e-6);
    Ok(())
}

#[test]
fn many_parameters_in_few_equations() -> Result<()> {
    let builder = model!(|t, y, yp, p, r| {
        let terms = p.iter().enumerate().map(|(k, &p)| p * (k as f64 / 200.0));
        (r[0], r[1]) = (yp[0] + terms.sum::<S>() * y[0], y[1] - p[7] * y[0]);
    });
    let builder = builder
        .params([1.0 / 99.5; 200])
        .sensitivities(true)
        .initial_sensitivities([0]);
    let mut solver = builder
        .compute_initcond(InitCond::Yp0)
        .algebraic_vars_idx([1])
        .build()?;
    let (solution, x) = (solver.solve_from([0.0, 1.0], [1.0, 0.0])?, f64::exp(-1.0));
    let slopes = solution.sensitivities.unwrap();
    (0..200).for_each(|k| assert_near(slopes[[1, 0, k]], -x * k as f64 / 200.0, 1e-5));
    assert_near(slopes[[1, 1, 7]], x - x * 7.0 / 200.0 / 99.5, 1e-5);
    assert_near(solution.initial_sensitivities.unwrap()[[1, 0, 0]], x, 1e-5);
    Ok(())
}

#[test]
fn every_callback_of_a_closure_can_read_the_parameters() -> Result<()> {
    let mut solver = Ida::parametric(|_, y, yp, p, r| r[0] = yp[0] + p[0] * y[0])
        .jacfn_parametric(|_, _, _, p, _, cj, jac| jac[[0, 0]] = cj + p[0])
        .rootfn_parametric(1, |_, y, _, p, g| g[0] = y[0] - p[1])
        .quadratures_parametric(1, |_, y, _, p, q| q[0] = p[0] * y[0])
        .params([9.0, 9.0])
        .sensitivities(true)
        .build()?;
    solver.set_params([2.0, 0.5])?;
    assert!(solver.check_jacobian(0.0, [1.0], [-2.0])?.is_ok());
    solver.init_step(0.0, [1.0], [-2.0])?;
    let (root, time) = (solver.step(1.0)?, f64::ln(2.0) / 2.0);
    assert_near(root.t, time, 1e-6);
    assert_near(root.quadratures.unwrap()[0], 0.5, 1e-6);
    let slopes = root.root_sensitivity.unwrap();
    assert_near(slopes.t[0], -time / 2.0, 1e-5);
    assert_near(slopes.t[1], -1.0, 1e-5);
    assert_near(slopes.y[[0, 1]], 1.0, 1e-5);
    Ok(())
}

#[test]
fn an_integrand_may_jump() -> Result<()> {
    #[track_caller]
    fn check(objective: impl Objective, end: f64, [value, slope]: [f64; 2]) {
        for steps in [usize::MAX, 30] {
            let mut solver = decay(1.0).checkpoint_steps(steps).build().unwrap();
            let gradient = solver
                .gradient(&objective, [0.0, end], [1.0], [-1.0])
                .unwrap();
            assert_near(gradient.value, value, 2e-5);
            assert_near(gradient.params[0], slope, 3e-5);
        }
    }
    // y = exp(-p·t) passes the level c at -ln(c) / p.
    check(integral!(|y| on::<S>(y[0] > 0.5)), 3.0, [LN_2, -LN_2]);
    check(
        integral!(|y| on::<S>(y[0] > 2.0)),
        -1.0,
        [LN_2 - 1.0, -LN_2],
    );
    let stairs = f64::ln(2.5 * 1.25);
    check(integral!(|y| (2.5 * y[0]).floor()), 3.0, [stairs, -stairs]);
    let tail = f64::exp(-1.0);
    let from_p = integral!(|t, y, p| y[0] * on::<S>(p[0] < t));
    check(from_p, 20.0, [tail, -3.0 * tail]);
    let overtaken = integral!(|t, y, _p| on::<S>(y[0].ln() > t - 2.0));
    check(overtaken, 3.0, [1.0, -0.5]);
    // The switch at the time 1 does not move.
    let late = integral!(|t, y, _p| on::<S>(y[0] > if t > 1.0 { 0.1 } else { 5.0 }));
    check(late, 3.0, [f64::ln(10.0) - 1.0, -f64::ln(10.0)]);
    Ok(())
}

#[test]
fn a_window_within_one_forward_step_counts() -> Result<()> {
    let line = model!(|t, y, yp, p, r| {
        r[0] = yp[0] - p[0];
    });
    let mut solver = line.params([1.0]).build()?;
    let bump = integral!(|y| (1.0 - (y[0] - 30.0).powi(2)).max(0.0));
    let gradient = solver.gradient(&bump, [0.0, 100.0], [0.0], [1.0])?;
    assert_near(gradient.value, 4.0 / 3.0, 2e-5);
    assert_near(gradient.params[0], -4.0 / 3.0, 3e-4);
    let band = integral!(|y| on::<S>((y[0] - 30.0).abs() < 0.1));
    let gradient = solver.gradient(&band, [0.0, 100.0], [0.0], [1.0])?;
    assert_near(gradient.value, 0.2, 1e-9);
    assert_near(gradient.params[0], -0.2, 1e-9);
    Ok(())
}

#[test]
fn round_steps_hide_no_input_of_a_system_at_rest() -> Result<()> {
    // Every multiple of a thousandth of the span is a zero.
    let wave = |t: f64| (1000.0 * PI * t).sin().powi(2);
    let rest = || {
        let builder = Ida::parametric(move |t, _, yp, p, r| r[0] = yp[0] - p[0] * wave(t));
        builder.params([0.0]).rtol(1e-4).atol(1e-6)
    };
    let integral = rest().quadratures(1, move |t, _, _, q| q[0] = wave(t));
    let solution = integral.build()?.solve([0.0, 1.0], [0.0], [0.0])?;
    assert_near(solution.quadratures.unwrap()[[1, 0]], 0.5, 1e-2);
    let solution = (rest().sensitivities(true).build()?).solve([0.0, 1.0], [0.0], [0.0])?;
    assert_near(solution.sensitivities.unwrap()[[1, 0, 0]], 0.5, 1e-2);
    Ok(())
}

#[test]
fn differences_stay_within_the_domain() -> Result<()> {
    type Law = fn(f64) -> f64;
    let laws: [(Law, f64, f64); 3] = [
        (|p| (p - 1.0).sqrt(), 1.0001, 50.0),
        (|p| (1e4 * p).exp(), 0.0, 1e4),
        (|p| (1e6 * p).exp(), 0.0, 1e6),
    ];
    for (law, param, slope) in laws {
        let builder = Ida::parametric(move |_, _, yp, p, r| r[0] = yp[0] - law(p[0]));
        let mut solver = builder.params([param]).sensitivities(true).build()?;
        let solution = solver.solve([0.0, 1.0], [0.0], [law(param)])?;
        assert_near(
            solution.sensitivities.unwrap()[[1, 0, 0]] / slope,
            1.0,
            2e-5,
        );
    }
    Ok(())
}

#[test]
fn a_value_is_noticed_at_rest_and_in_an_objective() -> Result<()> {
    let resting = model!(|t, y, yp, p, r| {
        r[0] = yp[0] + y[0].value() - p[0];
    });
    let mut solver = resting.params([0.0]).sensitivities(true).build()?;
    let outcome = solver.solve([0.0, 1.0], [0.0], [0.0]);
    failure(outcome, ErrorKind::Unsupported, &["value()", "r[0]"]);

    let mut solver = decay(1.0).build()?;
    let square = integral!(|y| y[0] * y[0].value());
    let outcome = solver.gradient(&square, [0.0, 1.0], [1.0], [-1.0]);
    failure(outcome, ErrorKind::Unsupported, &["value()", "objective"]);
    let weighted = integral!(|y| y[0] * [2.0, 3.0][usize::from(y[0].value() > 7.0)]);
    let gradient = solver.gradient(&weighted, [0.0, 30.0], [1.0], [-1.0])?;
    assert_near(gradient.params[0], -2.0, 2e-5);
    Ok(())
}
