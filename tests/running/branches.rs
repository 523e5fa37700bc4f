//! A model's branches are events that nobody declares.

use std::f64::consts::PI;

use sundials_ida::{Action, Builder, ErrorKind, Flag, Ida, InitCond, Model, Scalar, anyhow};

use crate::common::checks::{all_solvers, assert_near, failure};
use crate::common::models::on;
use crate::model;

/// Inputs whose integrals over 0 to 100 are known, driven by time or by a variable that keeps it.
#[derive(Clone, Copy)]
struct Input {
    shape: usize,
    by_clock: bool,
}

impl Input {
    fn integrals() -> [f64; 18] {
        let crest = 0.99_f64.acos() / PI;
        let bell = 0.02 * 2.0_f64.ln().sqrt();
        [
            1.0,
            1.0,
            4.0 / 3.0,
            1.0,
            0.1,
            0.1,
            100.0 * crest,
            bell,
            0.2,
            2.0 / PI,
            0.5,
            0.01,
            450.0,
            0.1,
            1.0,
            100.0,
            100.0,
            30.0,
        ]
    }
}

impl Model for Input {
    fn residual<S: Scalar>(
        &self,
        t: S,
        y: &[S],
        yp: &[S],
        _: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()> {
        let t = if self.by_clock { y[1] } else { t };
        let ramp = |from: f64| (t - from).max(0.0);
        let rate: S = match self.shape {
            0 => 10.0 * on::<S>((50.0..50.1).contains(&t)),
            1 => (1.0 - (t - 50.0).abs()).max(0.0),
            2 => (1.0 - (t - 50.0).powi(2)).max(0.0),
            3 => ramp(49.0) - 2.0 * ramp(50.0) + ramp(51.0),
            4 => on(t % 10.0 > 5.0 && t % 10.0 < 5.01),
            5 => on(t / 10.0 - (t / 10.0).floor() > 0.999),
            6 => on((2.0 * PI * t).sin() > 0.99),
            7 => on((-((t - 37.0) / 0.01).powi(2)).exp() > 0.5),
            8 => (t - 70.0).signum() - (t - 70.1).signum(),
            9 => (PI * t.clamp(20.0, 21.0)).sin(),
            10 if t > 60.0 && t < 61.0 => (PI * t).sin().powi(2),
            10 => S::from(0.0),
            11 => on((t - 30.0).hypot(0.012) < 0.013),
            12 => (t / 10.0).floor(),
            13 => on((t - 200.0).rem_euclid(20.0).fract() < 1e-3),
            14 => on(t % 0.4 < 0.004),
            15 => on(t > 0.0),
            16 => 1.0 + (PI * t).sin().signum(),
            _ => on((t * 2.0).fract() < 0.3),
        };
        r[0] = yp[0] - rate;
        r[1] = yp[1] - 1.0;
        Ok(())
    }
}

#[test]
fn no_pulse_is_stepped_over() {
    for (shape, expected) in Input::integrals().into_iter().enumerate() {
        for by_clock in [false, true] {
            for (times, sign) in [([0.0, 100.0], 1.0), ([100.0, 0.0], -1.0)] {
                let builder =
                    Ida::autodiff(Input { shape, by_clock }).compute_initcond(InitCond::Yp0);
                let start = [0.0, times[0]];
                let case = format!("shape {shape}, by clock {by_clock}, over {times:?}");
                let mut solver = builder.atol(1e-9).build().unwrap();
                let solution = solver.solve_from(times, start).expect(&case);
                let got = sign * solution.values.y[[1, 0]];
                assert!(
                    (got - expected).abs() < 2e-5 * expected.max(1.0),
                    "{case}: {got}, not {expected}"
                );
                assert_eq!((solution.values.t.len(), solution.roots.t.len()), (2, 0));
            }
        }
    }
}

fn window<'a>() -> Builder<'a, impl Model + 'static> {
    model!(|t, y, yp, p, r| {
        r[0] = yp[0] - 10.0 * on::<S>((50.0..50.1).contains(&t));
    })
}

#[test]
fn a_window_is_found_however_the_run_is_driven() {
    for linsolver in all_solvers() {
        let solution = window()
            .linsolver(linsolver)
            .build()
            .unwrap()
            .solve([0.0, 100.0], [0.0], [0.0])
            .unwrap();
        assert_near(solution.values.y[[1, 0]], 1.0, 1e-9);
        assert!(solution.recoveries[0].to_string().contains("branch"));
    }
    let mut solver = window().build().unwrap();
    solver.init_step(0.0, [0.0], [0.0]).unwrap();
    for (t, expected) in [(50.0, 0.0), (50.05, 0.5), (50.1, 1.0), (100.0, 1.0)] {
        let step = solver.step(t).unwrap();
        assert_eq!((step.t, step.flag), (t, Flag::Success));
        assert_near(step.y[0], expected, 1e-9);
    }
    let mut step = solver.init_step(0.0, [0.0], [0.0]).unwrap();
    while step.t < 100.0 {
        let last = step.t;
        step = solver.one_step(100.0).unwrap();
        assert!(step.t > last);
        assert_near(step.y[0], 10.0 * (step.t - 50.0).clamp(0.0, 0.1), 1e-9);
    }
    let mut solver = window().dense_output(true).build().unwrap();
    let solution = solver.solve([0.0, 100.0], [0.0], [0.0]).unwrap();
    for t in [49.0, 49.999, 50.001, 50.099, 50.2] {
        assert_near(
            solution.at(t).unwrap().y[0],
            10.0 * f64::clamp(t - 50.0, 0.0, 0.1),
            1e-9,
        );
    }
}

#[test]
fn without_safeguards_nothing_is_located() {
    let mut solver = window().safeguards(false).build().unwrap();
    let solution = solver.solve([0.0, 100.0], [0.0], [0.0]).unwrap();
    assert_eq!(
        (solution.values.y[[1, 0]], solution.stats.restarts),
        (0.0, 0)
    );
}

/// x' = z, and 2z + x is 1 until t = 1 and then -1. With `p[0] = 1` the test is `>=`.
fn relay<'a>() -> Builder<'a, impl Model + 'static> {
    model!(|t, y, yp, p, r| {
        let late = if p[0] == 1.0 { t >= 1.0 } else { t > 1.0 };
        r[0] = yp[0] - y[1];
        r[1] = 2.0 * y[1] + y[0] - if late { -1.0 } else { 1.0 };
    })
    .rtol(1e-8)
}

#[test]
fn a_jump_of_an_algebraic_variable_is_crossed() {
    for variant in 0..24 {
        let mut builder = relay().params([f64::from(variant % 2)]);
        builder = match variant / 2 % 4 {
            0 => builder,
            1 => builder.algebraic_vars_idx([1]),
            2 => builder
                .algebraic_vars_idx([1])
                .compute_initcond(InitCond::Yp0),
            _ => builder
                .algebraic_vars_idx([1])
                .exclude_algvar_from_error(true),
        };
        let restarts = variant / 8 == 2;
        if variant >= 8 {
            builder = builder.stop_times([1.0]).ontstop(move |event| {
                if restarts {
                    event.restart();
                }
                Action::Continue
            });
        }
        let times = [0.0, 0.999_999, 1.0, 1.000_001, 2.0];
        let solution = builder
            .build()
            .unwrap()
            .solve(times, [0.0, 0.5], [0.5, -0.25]);
        let z = solution
            .unwrap_or_else(|error| panic!("{variant}: {error}"))
            .values
            .y
            .column(1)
            .to_vec();
        assert_near(z[1], 0.5 * f64::exp(-0.5), 1e-6);
        assert_near(z[3], 0.5 * f64::exp(-0.5) - 1.0, 1e-6);
        assert_near(z[4], -0.422_590_9, 2e-7);
    }
}

#[test]
fn a_root_that_a_jump_crosses_is_reported() {
    let builder = relay().params([0.0]).rootfn(1, |_, y, _, g| g[0] = y[1]);
    let solution = builder
        .build()
        .unwrap()
        .solve([0.0, 2.0], [0.0, 0.5], [0.5, -0.25])
        .unwrap();
    assert_eq!(solution.flag, Flag::RootReturn);
    assert_near(solution.roots.t[0], 1.0, 1e-9);
}

#[test]
fn a_switch_on_an_algebraic_variable_is_crossed() {
    // z = x³ + x passes 2 at t = 1, and then the second algebraic variable jumps.
    for rtol in [1e-3, 1e-6, 1e-10] {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] - 1.0;
            r[1] = y[1] - y[0].powi(3) - y[0];
            r[2] = y[2].exp() - if y[1] > 2.0 { 1e3 } else { 1.0 };
            r[3] = yp[3] - y[2];
        });
        let mut solver = builder.rtol(rtol).build().unwrap();
        let solution = solver
            .solve([0.0, 2.0], [0.0; 4], [1.0, 1.0, 0.0, 0.0])
            .unwrap();
        assert_near(solution.values.y[[1, 3]], 1e3_f64.ln(), 30.0 * rtol);
    }
}

#[test]
fn a_jump_is_crossed_where_no_variable_is_algebraic_alone() {
    // A capacitor between two resistors: u = a - b obeys 2u' = source - u.
    let builder = model!(|t, y, yp, p, r| {
        r[0] = yp[0] - yp[1] - (on::<S>(t > 1.0) - y[0]);
        r[1] = yp[0] - yp[1] - y[1];
    });
    let solution = builder
        .build()
        .unwrap()
        .solve([0.0, 3.0], [0.0; 2], [0.0; 2])
        .unwrap();
    assert_near(solution.values.y[[1, 1]], 0.5 * f64::exp(-1.0), 1e-5);
}

#[test]
fn tanks_come_to_one_level() {
    let builder = model!(|t, y, yp, p, r| {
        let flow = 0.05 * (y[0] - y[1]).signum() * (y[0] - y[1]).abs().sqrt();
        r[0] = yp[0] + flow;
        r[1] = yp[1] - flow;
    });
    let times = [0.0, 20.0, 41.0, 100.0];
    let solution = builder
        .max_steps(10_000)
        .build()
        .unwrap()
        .solve(times, [5.0, 1.0], [-0.1, 0.1])
        .unwrap();
    for (row, level) in [(1, 3.5), (2, 3.0), (3, 3.0)] {
        assert_near(solution.values.y[[row, 0]], level, 1e-4);
        assert_near(solution.values.y[[row, 1]], 6.0 - level, 1e-4);
    }
}

#[test]
fn a_branch_still_guards_a_domain() {
    let builder = model!(|t, y, yp, p, r| {
        let outflow = if y[0] > 0.0 {
            y[0].sqrt()
        } else {
            S::from(0.0)
        };
        anyhow::ensure!(outflow.is_finite());
        r[0] = yp[0] + outflow;
    });
    let solution = builder
        .build()
        .unwrap()
        .solve([0.0, 1.0, 5.0], [1.0], [-1.0])
        .unwrap();
    assert_near(solution.values.y[[1, 0]], 0.25, 1e-5);
    assert_near(solution.values.y[[2, 0]], 0.0, 1e-8);
}

#[test]
fn the_top_of_a_throw_is_seen() {
    let builder = model!(|t, y, yp, p, r| {
        r[0] = yp[0] - y[1];
        r[1] = yp[1] + 10.0;
        r[2] = yp[2] - on::<S>(y[0] > 4.99);
    });
    let solution = builder
        .build()
        .unwrap()
        .solve([0.0, 2.0], [0.0, 10.0, 0.0], [10.0, -10.0, 0.0]);
    assert_near(
        solution.unwrap().values.y[[1, 2]],
        2.0 * 0.002_f64.sqrt(),
        1e-4,
    );
}

#[test]
fn a_sliding_mode_is_an_error_that_says_so() {
    for bias in [0.0, 0.5, 0.9999] {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] + (y[0] - 1.0).signum() + p[0];
        });
        let outcome =
            builder
                .params([bias])
                .build()
                .unwrap()
                .solve([0.0, 5.0], [2.0], [-1.0 - bias]);
        let error = failure(outcome, ErrorKind::EventPileUp, &["chatters", "sliding"]);
        assert_near(error.t().unwrap(), 1.0 / (1.0 + bias), 1e-4);
    }
}

#[test]
fn dry_friction_takes_equal_bites_until_it_sticks() {
    let builder = model!(|t, y, yp, p, r| {
        r[0] = yp[0] - y[1];
        r[1] = yp[1] + y[0] + 0.1 * y[1].signum();
    });
    let mut solver = builder.build().unwrap();
    let outcome = solver.solve([0.0, 4.0 * PI, 40.0], [1.05, 0.0], [0.0, -1.15]);
    let error = failure(outcome, ErrorKind::EventPileUp, &["chatters"]);
    assert_near(error.partial().unwrap().values.y[[1, 0]], 0.25, 1e-5);
    assert_near(error.t().unwrap(), 5.0 * PI, 1e-3);
}

#[test]
fn kinks_that_ida_copes_with_change_nothing() {
    let solve = |safeguards| {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] - y[1];
            r[1] = yp[1]
                + y[0]
                + 0.1 * y[1] * y[1].abs()
                + if y[0] > 0.0 {
                    y[0] * y[0] * y[0]
                } else {
                    S::from(0.0)
                };
        });
        let mut solver = builder
            .safeguards(safeguards)
            .max_steps(5000)
            .build()
            .unwrap();
        solver.solve([0.0, 20.0], [-1.0, 0.0], [0.0, 1.0]).unwrap()
    };
    assert_eq!(solve(true).values, solve(false).values);
}

#[test]
fn a_crowd_of_kinks_hides_no_pulse() {
    let builder = model!(|t, y, yp, p, r| {
        let mut inflow = on::<S>(t > 50.0 && t < 50.1);
        for cell in 0..y.len() - 1 {
            let outflow = y[cell].max(0.0);
            r[cell] = yp[cell] - inflow + outflow;
            inflow = outflow;
        }
        r[y.len() - 1] = yp[y.len() - 1] - inflow;
    });
    let solution = builder
        .atol(1e-9)
        .build()
        .unwrap()
        .solve([0.0, 100.0], [0.0; 200], [0.0; 200])
        .unwrap();
    assert_near(solution.values.y.row(1).sum(), 0.1, 1e-7);
}

/// Each variable gathers 0.01 in a window of its own, which a kink or three on y[0] = t open.
struct Windows {
    by_ramps: bool,
    spacing: f64,
}

impl Model for Windows {
    fn residual<S: Scalar>(
        &self,
        _: S,
        y: &[S],
        yp: &[S],
        _: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()> {
        r[0] = yp[0] - 1.0;
        for i in 1..y.len() {
            let x = y[0] - 10.0 - self.spacing * i as f64;
            let rate = match self.by_ramps {
                true => (x + 0.1).clamp(0.0, 0.1) - x.clamp(0.0, 0.1),
                false => (0.1 - x.abs()).max(0.0),
            };
            r[i] = yp[i] - rate;
        }
        Ok(())
    }
}

#[test]
fn a_crowd_of_kinks_hides_no_window() {
    for (n, spacing, cap) in [
        (20, 1.0, 0.0),
        (20, 3.7, 0.9),
        (60, 1.3, 0.0),
        (510, 60.0, 0.0),
    ] {
        for (by_ramps, sign) in [(false, 1.0), (true, 1.0), (false, -1.0)] {
            let mut builder = Ida::autodiff(Windows { by_ramps, spacing }).atol(1e-9);
            if cap > 0.0 {
                builder = builder.max_step_size(cap);
            }
            let times = if sign > 0.0 {
                [0.0, 100.0]
            } else {
                [100.0, 0.0]
            };
            let first = |value: f64| (0..n).map(move |i| value * f64::from(i == 0));
            let mut solver = builder.build().unwrap();
            let solution = solver.solve(times, first(times[0]), first(1.0)).unwrap();
            for i in (1..n).filter(|&i| spacing * (i as f64) < 89.0) {
                let got = sign * solution.values.y[[1, i]];
                assert!(
                    (got - 0.01).abs() < 1e-5,
                    "{got} in {i} of {n}, {by_ramps}, {sign}"
                );
            }
        }
    }
}

#[test]
fn a_tank_runs_empty() {
    for k in 1..=100 {
        let builder = model!(|t, y, yp, p, r| {
            r[0] = yp[0] + y[1];
            r[1] = y[1] * y[1].abs() - y[0];
        });
        let builder = (builder.algebraic_vars_idx([1])).compute_initcond(InitCond::Yp0);
        let (flow, rtol) = (0.1 * f64::from(k), [1e-4, 1e-8, 1e-6][k as usize % 3]);
        let mut solver = builder.rtol(rtol).build().unwrap();
        let solution = solver.solve([0.0, flow, 5.0 * flow], [flow * flow, flow], [0.0; 2]);
        let levels = solution.unwrap().values.y;
        assert_near(levels[[1, 0]] / (flow * flow), 0.25, 10.0 * rtol);
        assert_near(levels[[2, 0]], 0.0, 1e-10);
    }
}
