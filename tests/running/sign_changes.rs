//! Every change of sign is an event: within a step, on y', and in a jump. Nothing else is.

use std::f64::consts::PI;

use sundials_ida::Direction::{Falling, Rising};
use sundials_ida::{Action, Builder, Direction, ErrorKind, Flag, Ida, Solution};

use crate::common::checks::*;

/// The function, the direction and the mark of each crossing.
fn crossings(solution: &Solution) -> Vec<(usize, Direction, bool)> {
    let all = solution.crossings.iter().flatten();
    all.map(|c| (c.index, c.direction, c.jumped)).collect()
}

#[test]
fn a_ball_passes_a_height_twice_within_one_step() {
    for (depth, sign) in [(1e-2, 1.0), (1e-2, -1.0), (1e-3, 1.0), (1.0, 1.0)] {
        let mut solver = Ida::mass_form(&[("h", 1.0), ("v", 1.0)], |_t, y, f| {
            f.copy_from_slice(&[y[1], -10.0])
        })
        .rootfn(1, move |_t, y, _yp, g| g[0] = y[0] - (5.0 - depth))
        .onroot(|_| Action::Continue)
        .build()
        .unwrap();
        let solution = solver
            .solve_from([0.0, 2.0 * sign], [0.0, 10.0 * sign])
            .unwrap();
        let half = f64::sqrt(depth / 5.0);
        assert_all_near(
            &solution.roots.t,
            &[sign * (1.0 - half), sign * (1.0 + half)],
            1e-4,
        );
    }
}

#[test]
fn a_fast_function_of_time_fires_at_every_zero_while_the_state_rests() {
    for frequency in [0.7, 13.0, 50.0, 333.0] {
        for direction in [None, Some(Rising)] {
            let mut solver = Ida::builder(|_t, _y, yp, r| r[0] = yp[0])
                .rootfn(1, move |t, _y, _yp, g| {
                    g[0] = (2.0 * PI * frequency * t).cos()
                })
                .root_directions([direction])
                .onroot(|_| Action::Continue)
                .build()
                .unwrap();
            let solution = solver.solve([0.0, 10.0], [1.0], [0.0]).unwrap();
            let zeros =
                (0..(20.0 * frequency) as u32).filter(|k| direction.is_none() || k % 2 == 1);
            let zeros: Vec<f64> = zeros
                .map(|k| (0.25 + 0.5 * f64::from(k)) / frequency)
                .collect();
            assert_all_near(&solution.roots.t, &zeros, 1e-11);
        }
    }
}

#[test]
fn a_root_on_a_derivative_comes_once_at_any_tolerance() {
    for rtol in [1e-2, 1e-3, 1e-4, 1e-6, 1e-8, 1e-10] {
        for restart in [false, true] {
            let mut solver = Ida::mass_form(&[("x", 1.0), ("v", 1.0), ("z", 0.0)], |_t, y, f| {
                f.copy_from_slice(&[y[1], -y[0], y[2] - y[0].powi(3) - y[0]]);
            })
            .rootfn(1, |_t, _y, yp, g| g[0] = yp[0])
            .onroot(move |event| {
                if restart {
                    event.restart();
                }
                Action::Continue
            })
            .rtol(rtol)
            .max_steps(100_000)
            .build()
            .unwrap();
            let solution = solver.solve_from([0.0, 60.5], [1.0, 0.0, 2.0]).unwrap();
            let expected: Vec<f64> = (1..=19).map(|k| PI * f64::from(k)).collect();
            assert_all_near(&solution.roots.t, &expected, (1000.0 * rtol).min(0.7));
        }
    }
}

#[test]
fn a_wrong_initial_derivative_gives_no_root() {
    let builder =
        Ida::builder(uncoupled).rootfn(2, |t, _y, yp, g| g.copy_from_slice(&[yp[0], t - 1e-13]));
    let solution = builder
        .onroot(|_| Action::Continue)
        .build()
        .unwrap()
        .solve([0.0, 1.0], [1.0], [0.1])
        .unwrap();
    assert_eq!(crossings(&solution), [(1, Rising, false)]);
    assert_near(solution.values.y[[1, 0]], f64::exp(-1.0), 1e-5);
}

/// The user data is the current, and the root is the cut-off voltage.
fn battery() -> Builder<'static, f64> {
    Ida::mass_form_with(-0.5, &[("q", 1.0), ("V", 0.0)], |current, _t, y, f| {
        f.copy_from_slice(&[-*current / 18000.0, 3.0 + y[0] - 0.05 * *current - y[1]]);
    })
    .rootfn(1, |_t, y, _yp, g| g[0] = y[1] - 4.15)
    .stop_times([3600.0])
}

#[test]
fn a_correction_that_jumps_across_a_root_ends_the_run() {
    for end in [3600.0, 7200.0] {
        let builder = battery().ontstop(|event| {
            *event.data_mut() = -3.0;
            event.restart();
            Action::Continue
        });
        let solution = builder
            .build()
            .unwrap()
            .solve_from([0.0, end], [0.95, 4.0])
            .unwrap();
        assert_eq!(
            (solution.flag, solution.roots.t.to_vec()),
            (Flag::RootReturn, vec![3600.0])
        );
        assert_eq!(crossings(&solution), [(0, Rising, true)]);
        assert_near(solution.roots.y[[0, 1]], 4.2, 1e-6);
    }
}

#[test]
fn stepping_reports_a_jump_in_the_next_call() {
    let mut solver = battery().build().unwrap();
    solver.init_step(0.0, [0.95, 4.0], [0.0; 2]).unwrap();
    solver.step(1800.0).unwrap();
    *solver.data_mut() = -4.0;
    solver.restart().unwrap();
    let jump = solver.step(2000.0).unwrap();
    assert_eq!(
        (
            jump.t,
            jump.crossings[0].direction,
            jump.crossings[0].jumped
        ),
        (1800.0, Rising, true)
    );

    let now = solver.step(2000.0).unwrap();
    solver.reinit(now.t, [0.5, 3.7], &now.ydot).unwrap();
    let jump = solver.step(2100.0).unwrap();
    assert_eq!(
        (
            jump.t,
            jump.crossings[0].direction,
            jump.crossings[0].jumped
        ),
        (2000.0, Falling, true)
    );
    assert_eq!(solver.step(2100.0).unwrap().flag, Flag::Success);
}

#[test]
fn a_jump_may_set_off_another_but_not_for_ever() {
    let cascade = |endless: bool| {
        let builder = Ida::mass_form(&[("a", 1.0), ("b", 1.0)], |_t, _y, f| f.fill(0.0))
            .rootfn(2, |_t, y, _yp, g| g.copy_from_slice(y))
            .tstop(1.0)
            .ontstop(|event| {
                event.y_mut()[0] = 1.0;
                Action::Continue
            })
            .onroot(move |event| {
                if event.crossings()[0].index == 0 || endless {
                    event.y_mut()[1] *= -1.0;
                }
                Action::Continue
            });
        builder
            .build()
            .unwrap()
            .solve_from([0.0, 2.0], [-1.0, -1.0])
    };
    assert_eq!(
        crossings(&cascade(false).unwrap()),
        [(0, Rising, true), (1, Rising, true)]
    );
    failure(cascade(true), ErrorKind::EventPileUp, &["g[1]"]);
}

/// The diode's voltage counts the other way round from its current.
#[test]
fn a_function_that_switches_its_meaning_gives_no_false_event() {
    for phase in (1..100).map(|k| f64::from(k) / 100.0) {
        let variables = [("charge", 1.0), ("current", 0.0), ("voltage", 0.0)];
        let builder = Ida::mass_form_with(true, &variables, move |on, t, y, f| {
            f.copy_from_slice(&[
                y[1],
                (t + phase).sin() - y[1] - y[2],
                y[1 + usize::from(*on)],
            ]);
        })
        .rootfn_with(1, |on, _t, y, _yp, g| g[0] = if *on { y[1] } else { -y[2] })
        .onroot(|event| {
            *event.data_mut() ^= true;
            event.restart();
            Action::Continue
        });
        let solution = builder
            .build()
            .unwrap()
            .solve_from([0.0, 14.0], [0.0; 3])
            .unwrap();
        assert_eq!(crossings(&solution), [(0, Falling, false); 4], "{phase}");
    }
}

/// After a restart, such a variable first settles from its interpolated value, either way.
#[test]
fn a_root_of_a_stiff_variable_comes_once() {
    for (rtol, level) in [1e-3, 1e-6]
        .into_iter()
        .flat_map(|rtol| (1..50).map(move |k| (rtol, f64::from(k) / 50.0)))
    {
        let builder = Ida::mass_form(&[("x", 1.0), ("z", 1e-9), ("count", 1.0)], |_t, y, f| {
            f.copy_from_slice(&[-y[0], y[0] * y[0] - y[1], 0.0]);
        })
        .rootfn(1, move |_t, y, _yp, g| g[0] = y[1] - level)
        .onroot(|event| {
            event.y_mut()[2] += 1.0;
            Action::Continue
        });
        let solution = builder
            .rtol(rtol)
            .max_steps(5000)
            .build()
            .unwrap()
            .solve_from([0.0, 4.0], [1.0, 1.0, 0.0])
            .unwrap();
        assert_eq!(
            crossings(&solution),
            [(0, Falling, false)],
            "{rtol}, {level}"
        );
    }
}
