//! Roots and stop times: none is lost or repeated, and those that pile up end in an error.

use std::f64::consts::{LN_2, PI};

use sundials_ida::Direction::{Falling, Rising};
use sundials_ida::anyhow::ensure;
use sundials_ida::{Action, Builder, Constraint, ErrorKind, Event, Flag, Ida, InitCond, Solution};

use crate::common::checks::*;

const GRAVITY: f64 = 9.8;
/// From this height the first fall takes 1.
const HEIGHT: f64 = GRAVITY / 2.0;

/// How a handler deals with the state after a bounce.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Style {
    Corrected,
    OntoTheFloor,
    OwnDerivatives,
    StaleDerivatives,
}

const STYLES: [Style; 4] = [
    Style::Corrected,
    Style::OntoTheFloor,
    Style::OwnDerivatives,
    Style::StaleDerivatives,
];

fn ball(restitution: f64, floor: f64, filtered: bool, style: Style) -> Builder<'static> {
    let mut builder = Ida::builder(|_t, y, yp, r| {
        r[0] = yp[0] - y[1];
        r[1] = yp[1] + GRAVITY;
    })
    .rootfn(1, move |_t, y, _yp, g| g[0] = y[0] - floor)
    .onroot(move |bounce| {
        let speed = -restitution * bounce.y()[1];
        bounce.y_mut()[1] = speed;
        match style {
            Style::OntoTheFloor => bounce.y_mut()[0] = floor,
            Style::OwnDerivatives => bounce.ydot_mut()[0] = speed,
            Style::Corrected | Style::StaleDerivatives => {}
        }
        Action::Continue
    });
    if matches!(style, Style::Corrected | Style::OntoTheFloor) {
        builder = builder.compute_initcond(InitCond::Yp0);
    }
    builder.root_directions([filtered.then_some(Falling)])
}

fn odd_times(count: u32, sign: f64) -> Vec<f64> {
    (0..count).map(|k| sign * f64::from(2 * k + 1)).collect()
}

#[test]
fn a_ball_bounces_a_thousand_times() {
    for (style, filtered) in STYLES
        .into_iter()
        .flat_map(|style| [(style, false), (style, true)])
    {
        for sign in [1.0, -1.0] {
            let mut solver = ball(1.0, 0.0, filtered, style)
                .rtol(1e-10)
                .atol(1e-10)
                .build()
                .unwrap();
            // Every other output time falls on a bounce.
            let times = (0..=2000).map(|k| sign * f64::from(k));
            let solution = solver.solve(times, [HEIGHT, 0.0], [0.0, -GRAVITY]).unwrap();
            assert_all_near(&solution.roots.t, &odd_times(1000, sign), 1e-3);
            assert!(
                solution
                    .crossings
                    .iter()
                    .all(|c| c.len() == 1 && c[0].direction == Falling)
            );
            assert_eq!(
                (solution.values.t.len(), solution.stats.restarts),
                (2001, 1000)
            );
            assert_near(solution.values.y[[2000, 0]], HEIGHT, 1e-4);
        }
    }
}

#[test]
fn a_ball_bounces_on_a_floor_that_rounding_makes_thick() {
    for (style, filtered) in [
        (Style::Corrected, false),
        (Style::Corrected, true),
        (Style::OntoTheFloor, false),
    ] {
        let mut solver = ball(1.0, 1e6, filtered, style)
            .rtol(1e-14)
            .atol(1e-9)
            .build()
            .unwrap();
        let solution = solver
            .solve([0.0, 20.0], [1e6 + HEIGHT, 0.0], [0.0, -GRAVITY])
            .unwrap();
        assert_all_near(&solution.roots.t, &odd_times(10, 1.0), 1e-4);
    }
}

#[test]
fn a_ball_bounces_under_manual_stepping() {
    let mut solver = ball(1.0, 0.0, false, Style::OwnDerivatives)
        .rtol(1e-10)
        .build()
        .unwrap();
    let mut step = solver
        .init_step(0.0, [HEIGHT, 0.0], [0.0, -GRAVITY])
        .unwrap();
    let mut bounces = Vec::new();
    while step.t < 20.0 {
        step = solver.step(20.0).unwrap();
        if step.flag == Flag::RootReturn {
            bounces.push(step.t);
            solver
                .reinit(step.t, [step.y[0], -step.y[1]], [-step.y[1], -GRAVITY])
                .unwrap();
        }
    }
    assert_all_near(&bounces, &odd_times(10, 1.0), 1e-6);
}

#[test]
fn a_ball_that_comes_to_rest_never_falls_through_the_floor() {
    let mut wrong = Vec::new();
    for (style, filtered) in STYLES
        .into_iter()
        .flat_map(|style| [(style, false), (style, true)])
    {
        for restitution in [0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97] {
            for (rtol, atol) in [
                (1e-3, 1e-3),
                (1e-4, 1e-6),
                (1e-6, 1e-6),
                (1e-6, 1e-12),
                (1e-9, 1e-9),
                (1e-10, 1e-13),
            ] {
                let builder = ball(restitution, 0.0, filtered, style)
                    .rtol(rtol)
                    .atol(atol);
                let rest = (1.0 + restitution) / (1.0 - restitution);
                let result = builder.build().unwrap().solve(
                    [0.0, 2.0 * rest],
                    [HEIGHT, 0.0],
                    [0.0, -GRAVITY],
                );
                let outcome = result
                    .map(|solution| solution.roots.t.len())
                    .map_err(|error| (error.kind(), error.t().unwrap()));
                if !matches!(outcome, Err((ErrorKind::EventPileUp, t)) if (t / rest - 1.0).abs() < 10.0 * rtol.sqrt())
                {
                    wrong.push(format!(
                        "{style:?} {filtered} {restitution} {rtol} {atol}: {outcome:?}"
                    ));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_handler_can_put_the_ball_to_rest_in_time() {
    let mut solver = Ida::mass_form_with(
        GRAVITY,
        &[("height", 1.0), ("speed", 1.0)],
        |gravity, _t, y, f| {
            f.copy_from_slice(&[y[1], -*gravity]);
        },
    )
    .rootfn(1, |_t, y, _yp, g| g[0] = y[0])
    .onroot(|bounce| {
        bounce.y_mut()[1] *= -0.5;
        if bounce.y()[1] < 0.01 {
            bounce.y_mut().fill(0.0);
            *bounce.data_mut() = 0.0;
        }
        Action::Continue
    })
    .rtol(1e-9)
    .build()
    .unwrap();
    let solution = solver.solve_from([0.0, 10.0], [HEIGHT, 0.0]).unwrap();
    let expected: Vec<f64> = (0..10).map(|k| 3.0 - 2.0 * 0.5_f64.powi(k)).collect();
    assert_all_near(&solution.roots.t, &expected, 1e-6);
    assert_eq!(solution.values.y[[1, 0]], 0.0);
}

#[test]
fn a_chattering_relay_ends_in_an_error() {
    for (level, push, atol) in [
        (0.0, 1.0, 1e-12),
        (0.0, 1e-4, 1e-8),
        (20.0, 1.0, 1e-6),
        (20.0, 300.0, 1e-3),
        (1e5, 1.0, 1e-9),
    ] {
        let mut solver = Ida::mass_form_with(-1.0, &[("x", 1.0)], |rate, _t, _y, f| f[0] = *rate)
            .rootfn(1, move |_t, y, _yp, g| g[0] = y[0] - level)
            .onroot(move |switch| {
                *switch.data_mut() = if switch.crossings()[0].direction == Falling {
                    push
                } else {
                    -1.0
                };
                switch.restart();
                Action::Continue
            })
            .atol(atol)
            .build()
            .unwrap();
        let error = failure(
            solver.solve_from([0.0, 0.5, 2.0], [level + 1.0]),
            ErrorKind::EventPileUp,
            &["pile up", "g[0]"],
        );
        assert_near(error.t().unwrap(), 1.0, 1e-4);
        assert_eq!(error.partial().unwrap().values.t.len(), 2);
    }
}

#[test]
fn a_close_pair_of_events_is_no_pile_up() {
    let times = [1.0, 11.0, 12.0, 12.0001, 15.0];
    let mut solver = decay()
        .rootfn(1, move |t, _y, _yp, g| {
            g[0] = times.iter().map(|root| t - root).product()
        })
        .onroot(go_on(true))
        .atol(1e-4)
        .build()
        .unwrap();
    let solution = solver
        .solve([0.0, 5.0, 11.5, 12.00005, 13.0, 16.0], Y0, YP0)
        .unwrap();
    assert_all_near(&solution.roots.t, &times, 1e-10);
}

fn go_on(restart: bool) -> impl FnMut(&mut Event<'_>) -> Action + Send {
    move |event| {
        if restart {
            event.restart();
        }
        Action::Continue
    }
}

#[track_caller]
fn assert_follows_decay(solution: &Solution, times: &[f64]) {
    assert_eq!(solution.values.t.to_vec(), times);
    for rows in [&solution.values, &solution.roots, &solution.tstop] {
        let exact: Vec<f64> = rows.t.iter().map(|t| (-t).exp()).collect();
        assert_all_near(rows.y.column(0), &exact, 1e-5);
    }
}

#[test]
fn a_root_on_an_output_time_a_stop_time_or_the_end_comes_once() {
    let spans: [&[f64]; 6] = [
        &[0.0, 2.0],
        &[0.0, 1.0, 2.0],
        &[0.0, 1.0, 1.0, 2.0],
        &[0.0, 1.0],
        &[
            0.0,
            1.0_f64.next_down(),
            1.0,
            1.0_f64.next_up(),
            1.0 + 1e-14,
            2.0,
        ],
        &[0.0, 1.0 - 1e-14, 1.0 + 1e-13, 2.0],
    ];
    for span in spans {
        for variant in 0..32 {
            let [backward, stop, root_restarts, stop_restarts, corrected] =
                [0, 1, 2, 3, 4].map(|bit| variant >> bit & 1 == 1);
            let sign = if backward { -1.0 } else { 1.0 };
            let times: Vec<f64> = span.iter().map(|t| sign * t).collect();
            let mut builder = decay()
                .rootfn(1, move |t, _y, _yp, g| g[0] = sign * t - 1.0)
                .onroot(go_on(root_restarts))
                .stop_times(stop.then_some(sign))
                .ontstop(go_on(stop_restarts));
            if corrected {
                builder = builder
                    .algebraic_vars_idx([1])
                    .compute_initcond(InitCond::Yp0);
            }
            println!("{times:?}, variant {variant}");
            let solution = builder.build().unwrap().solve(&times, Y0, YP0).unwrap();
            assert_follows_decay(&solution, &times);
            assert_all_near(&solution.roots.t, &[sign], 1e-12);
            assert_eq!(solution.crossings[0][0].direction, Rising);
            assert_eq!(
                solution.tstop.t.to_vec(),
                Vec::from_iter(stop.then_some(sign))
            );
            let flag = match (span.last() == Some(&1.0), stop) {
                (false, _) => Flag::Success,
                (true, false) => Flag::RootReturn,
                (true, true) => Flag::TstopReturn,
            };
            assert_eq!(solution.flag, flag);
        }
    }
}

#[test]
fn stepping_to_a_root_on_a_stop_time_gives_each_once() {
    let builder = decay().rootfn(1, |t, _y, _yp, g| g[0] = t - 1.0).tstop(1.0);
    let mut solver = builder.build().unwrap();
    solver.init_step(0.0, Y0, YP0).unwrap();
    for flag in [
        Flag::RootReturn,
        Flag::TstopReturn,
        Flag::Success,
        Flag::Success,
    ] {
        let step = solver.step(1.0).unwrap();
        assert_eq!((step.t, step.flag), (1.0, flag));
        assert_eq!(step.crossings.len(), usize::from(flag == Flag::RootReturn));
        assert_near(step.y[0], (-1.0_f64).exp(), 1e-6);
    }
    assert_eq!(solver.step(2.0).unwrap().flag, Flag::Success);
}

#[test]
fn directions_count_along_the_run_and_can_be_filtered() {
    for (sign, restart) in [(1.0, false), (1.0, true), (-1.0, false), (-1.0, true)] {
        let mut solver = Ida::builder(|t, _y, yp, r| r[0] = yp[0] - t.cos())
            .rootfn(3, |_t, y, _yp, g| g.fill(y[0]))
            .root_directions([None, Some(Rising), Some(Falling)])
            .onroot(go_on(restart))
            .rtol(1e-9)
            .max_steps(5000)
            .build()
            .unwrap();
        let solution = solver.solve([0.0, sign * 10.0], [0.0], [1.0]).unwrap();
        // The zero at the start is not among them.
        assert_all_near(
            &solution.roots.t,
            &[1.0, 2.0, 3.0].map(|k| sign * k * PI),
            1e-6,
        );
        for (k, crossings) in solution.crossings.iter().enumerate() {
            let (index, direction) = if (k % 2 == 0) == (sign > 0.0) {
                (2, Falling)
            } else {
                (1, Rising)
            };
            let found: Vec<_> = crossings.iter().map(|c| (c.index, c.direction)).collect();
            assert_eq!(found, [(0, direction), (index, direction)]);
        }
    }
}

#[test]
fn a_slow_function_that_rounds_to_zero_around_its_root_fires_once() {
    let mut solver = Ida::builder(|t, _y, yp, r| r[0] = yp[0] - t.cos())
        .rootfn(1, |_t, y, _yp, g| g[0] = y[0] - 1e5)
        .onroot(go_on(false))
        .rtol(1e-13)
        .max_steps(5000)
        .build()
        .unwrap();
    let solution = solver
        .solve([1.0, 10.0], [1e5 + 1.0_f64.sin()], [1.0_f64.cos()])
        .unwrap();
    assert_all_near(&solution.roots.t, &[PI, 2.0 * PI, 3.0 * PI], 1e-5);
}

#[test]
fn a_function_that_stays_at_zero_ends_in_an_error() {
    let builder = decay().rootfn(1, |_t, y, _yp, g| g[0] = (y[0] - 0.5).max(0.0));
    let result = builder
        .onroot(go_on(false))
        .build()
        .unwrap()
        .solve([0.0, 2.0], Y0, YP0);
    failure(
        result,
        ErrorKind::EventPileUp,
        &["stayed there", "changes sign"],
    );

    // C IDA gives this pair's root again and again.
    let builder = decay().rootfn(2, |t, _y, _yp, g| {
        g.copy_from_slice(&[t - 1.0, f64::from(t <= 1.0)])
    });
    let result = builder
        .onroot(go_on(false))
        .build()
        .unwrap()
        .solve([0.0, 1.0, 2.0], Y0, YP0);
    failure(result, ErrorKind::EventPileUp, &["stayed there"]);
}

#[test]
fn a_function_that_was_zero_throughout_one_run_fires_early_in_the_next() {
    let mut solver = Ida::builder_with(0.0, |_, t, y, yp, r| decay_residual(t, y, yp, r))
        .rootfn_with(1, |scale, t, _y, _yp, g| g[0] = *scale * (t - 1e-9))
        .build()
        .unwrap();
    assert_eq!(
        solver.solve([0.0, 1.0], Y0, YP0).unwrap().flag,
        Flag::Success
    );
    *solver.data_mut() = 1.0;
    assert_all_near(
        &solver.solve([0.0, 1.0], Y0, YP0).unwrap().roots.t,
        &[1e-9],
        1e-15,
    );
}

#[test]
fn root_functions_of_any_scale_fire() {
    for scale in [1e-300, 1e-60, 1e60, 1e307] {
        let builder = decay().rootfn(1, move |_t, y, _yp, g| g[0] = scale * (y[0] - 0.5));
        let solution = builder
            .build()
            .unwrap()
            .solve([0.0, 0.5, 1.0], Y0, YP0)
            .unwrap();
        assert_all_near(&solution.roots.t, &[LN_2], 1e-6);
        assert_eq!(
            (solution.flag, solution.values.t.len()),
            (Flag::RootReturn, 2)
        );
    }
}

#[test]
fn stop_times_are_hit_exactly_and_never_passed() {
    for (sign, restart) in [(1.0, false), (1.0, true), (-1.0, false), (-1.0, true)] {
        let stops = [0.7, -3.0, 0.3, 0.1 + 0.2, 0.7, 0.0, 1.5].map(|t| sign * t);
        let mut furthest = 0.0_f64;
        let mut solver = Ida::builder(|t, y, yp, r| {
            furthest = furthest.max(sign * t);
            decay_residual(t, y, yp, r);
        })
        .stop_times(stops)
        .tstop(sign * 0.5)
        .ontstop(go_on(restart))
        .rtol(1e-8)
        .build()
        .unwrap();
        let times = [0.0, sign * 0.7, sign * 1.5];
        for _ in 0..2 {
            let solution = solver.solve(times, Y0, YP0).unwrap();
            assert_eq!(
                solution.tstop.t.to_vec(),
                [0.3, 0.1 + 0.2, 0.5, 0.7, 1.5].map(|t| sign * t)
            );
            assert_follows_decay(&solution, &times);
        }
        drop(solver);
        assert!(furthest <= 1.5);
    }
}

#[test]
fn what_a_handler_sets_lasts_for_one_run() {
    let mut solver = decay()
        .atol_vec([1e-10, 1e-10])
        .tstop(0.25)
        .ontstop(|stop| {
            stop.set_tstop((stop.t() < 0.75).then(|| stop.t() + 0.25));
            stop.set_tolerances(1e-3, 1e-3);
            Action::Continue
        })
        .build()
        .unwrap();
    let first = solver.solve([0.0, 5.0], Y0, YP0).unwrap();
    assert_eq!(first.tstop.t.to_vec(), [0.25, 0.5, 0.75]);
    assert!(
        2 * first.stats.steps
            < decay()
                .build()
                .unwrap()
                .solve([0.0, 5.0], Y0, YP0)
                .unwrap()
                .stats
                .steps
    );
    failure(
        solver.solve([0.0, 5.0], [1.0; 3], [0.0; 3]),
        ErrorKind::InvalidInput,
        &["atol_vec has 2"],
    );
    assert_eq!(solver.solve([0.0, 5.0], Y0, YP0).unwrap(), first);
}

#[test]
fn a_new_parameter_restarts_with_consistent_algebraic_variables() {
    let mut solver =
        Ida::parametric(|_t, y, yp, p, r| r.copy_from_slice(&[yp[0] + y[1], y[1] - p[0] * y[0]]))
            .params([1.0])
            .algebraic_vars_idx([1])
            .compute_initcond(InitCond::Yp0)
            .tstop(1.0)
            .ontstop(|stop| {
                stop.params_mut()[0] = 3.0;
                Action::Continue
            })
            .quadratures(1, |_t, y, _yp, q| q[0] = y[1])
            .rtol(1e-9)
            .build()
            .unwrap();
    let solution = solver.solve_from([0.0, 1.0, 2.0], [1.0, 0.0]).unwrap();
    let (at_one, at_two) = ((-1.0_f64).exp(), (-4.0_f64).exp());
    assert_all_near(
        solution.values.y.column(1),
        &[1.0, at_one, 3.0 * at_two],
        1e-6,
    );
    assert_near(solution.quadratures.unwrap()[[2, 0]], 1.0 - at_two, 1e-6);

    solver.set_params([-4.0]).unwrap();
    assert_all_near(&solver.step(3.0).unwrap().y, &[1.0, -4.0], 1e-5);
    assert_eq!((solver.params(), solver.stats().restarts), (&[-4.0][..], 2));
}

#[test]
fn a_run_restarts_at_a_root_just_beyond_a_constraint() {
    // The level runs out at t = 1; the loose tolerance lets the interpolant dip below zero.
    let mut solver = Ida::mass_form(&[("level", 1.0)], |_t, y, f| {
        f[0] = -y[0] / (1e-3 + y[0].abs())
    })
    .constraints([(0, Constraint::NonNegative)])
    .rootfn(1, |t, _y, _yp, g| g[0] = (20.0 * t).sin())
    .onroot(|event| {
        let level = event.y()[0];
        event.y_mut()[0] = if level < 1e-6 { -1e-9 } else { level };
        Action::Continue
    })
    .max_step_size(0.1)
    .atol(1e-6)
    .build()
    .unwrap();
    assert_near(
        solver.solve_from([0.0, 2.0], [1.0]).unwrap().values.y[[1, 0]],
        0.0,
        1e-6,
    );
}

#[test]
fn an_event_survives_a_failure_of_the_call_that_reached_it() {
    // Whichever call of the root function or report of progress fails, the run can go on.
    for failing in 0..200 {
        let mut reports = 0;
        let mut solver = Ida::builder_with(0, |_, t, y, yp, r| decay_residual(t, y, yp, r))
            .rootfn_with(1, move |calls, _t, y, _yp, g| {
                *calls += 1;
                ensure!(*calls != failing - 100, "not now");
                g[0] = y[0] - 0.5;
                Ok(())
            })
            .progress(move |_| {
                reports += 1;
                ensure!(reports != failing, "not now");
                Ok(())
            })
            .tstop(0.8)
            .build()
            .unwrap();
        solver.init_step(0.0, Y0, YP0).unwrap();
        let mut seen = Vec::new();
        for target in [0.6932, 1.0] {
            loop {
                let step = solver
                    .step(target)
                    .or_else(|_| solver.step(target))
                    .unwrap();
                assert_near(step.y[0], (-step.t).exp(), 1e-5);
                seen.push(step.t);
                if step.flag == Flag::Success {
                    break;
                }
            }
        }
        assert_all_near(&seen, &[LN_2, 0.6932, 0.8, 1.0], 1e-5);
    }
}

#[test]
fn dense_output_follows_jumps_in_both_directions() {
    for sign in [1.0, -1.0] {
        let builder = ball(1.0, 0.0, false, Style::Corrected)
            .rtol(1e-10)
            .dense_output(true);
        let solution = builder
            .build()
            .unwrap()
            .solve([0.0, sign * 6.0], [HEIGHT, 0.0], [0.0, -GRAVITY])
            .unwrap();
        for t in (0..600)
            .map(|k| 0.005 + 0.01 * f64::from(k))
            .chain([0.0, 6.0])
        {
            let from_top = sign * (t - 2.0 * (t / 2.0).round());
            let (height, speed) = (HEIGHT * (1.0 - from_top * from_top), -GRAVITY * from_top);
            let state = solution.at(sign * t).unwrap();
            assert_all_near(&state.y, &[height, speed], 1e-6);
            assert_all_near(&state.ydot, &[speed, -GRAVITY], 1e-5);
        }
        for (&t, before) in solution.roots.t.iter().zip(solution.roots.y.rows()) {
            assert_all_near(&solution.at(t).unwrap().y, &before.to_vec(), 1e-10);
        }
        for outside in [-sign * 0.001, sign * 6.001, f64::NAN] {
            failure(
                solution.at(outside),
                ErrorKind::InvalidInput,
                &["outside the run"],
            );
        }
    }
}

#[test]
fn counters_and_progress_add_up_across_restarts() {
    for linsolver in all_solvers() {
        let (mut residuals, mut roots, mut reports) = (0, 0, Vec::new());
        let stats = Ida::builder(|t, y, yp, r| {
            residuals += 1;
            decay_residual(t, y, yp, r);
        })
        .linsolver(linsolver)
        .rootfn(1, |t, _y, _yp, g| {
            roots += 1;
            g[0] = t - 0.4;
        })
        .onroot(go_on(true))
        .stop_times([0.25, 0.5])
        .ontstop(go_on(true))
        .algebraic_vars_idx([1])
        .compute_initcond(InitCond::Yp0)
        .progress(|progress| reports.push(progress.steps))
        .build()
        .unwrap()
        .solve([0.0, 1.0], Y0, YP0)
        .unwrap()
        .stats;
        assert_eq!(
            stats.res_evals + stats.lin_res_evals + stats.prec_res_evals + stats.audit_res_evals,
            residuals
        );
        // The two stop times take one more call each. The root takes one, three for the noise, one
        // for the error and two for the trend; and three more because it is an exact zero.
        assert_eq!((stats.root_evals + 2 + 7 + 3, stats.restarts), (roots, 3));
        assert_eq!(reports, Vec::from_iter(1..=stats.steps));
    }
}
