//! A restart at a root corrects the state, which must neither repeat that root nor hide the next.

use std::f64::consts::PI;

use sundials_ida::{Action, Builder, Direction, Event, Ida, Solution};

use crate::common::checks::*;

/// x = exp(-t), and z = x² times the user data.
fn squared(rtol: f64) -> Builder<'static, f64> {
    Ida::mass_form_with(1.0, &[("x", 1.0), ("z", 0.0)], |gain, _t, y, f| {
        (f[0], f[1]) = (-y[0], y[1] - *gain * y[0] * y[0]);
    })
    .rtol(rtol)
}

fn restart(event: &mut Event<'_, f64>) -> Action {
    event.restart();
    Action::Continue
}

/// The index of the function at each crossing, sorted.
fn fired(solution: &Solution) -> Vec<usize> {
    let crossings = solution.crossings.iter().flatten();
    let mut indices: Vec<_> = crossings.map(|crossing| crossing.index).collect();
    indices.sort_unstable();
    indices
}

fn cases() -> impl Iterator<Item = (f64, f64)> {
    let levels = |rtol| (1..100).map(move |k| (rtol, f64::from(k) / 100.0));
    [1e-3, 1e-4, 1e-6, 1e-9].into_iter().flat_map(levels)
}

#[test]
fn a_root_of_an_algebraic_variable_comes_once() {
    for (rtol, level) in cases() {
        let builder = squared(rtol).onroot(restart);
        let builder = builder.rootfn(1, move |_t, y, _yp, g| g[0] = y[1] - level);
        let mut solver = builder.max_steps(5000).build().unwrap();
        let solution = solver.solve_from([0.0, 6.0], [1.0, 1.0]).unwrap();
        assert_eq!(solution.roots.t.len(), 1, "{rtol}, {level}");
        assert_near(solution.roots.t[0], -level.ln() / 2.0, 20.0 * rtol);
    }
}

/// The correction after the first root can push the second function across its zero, and the one
/// after the second can set the first back.
#[test]
fn roots_within_the_tolerance_of_each_other_come_once_each() {
    for (rtol, level) in cases() {
        for offset in [-0.1, -1e-3, 1e-3, 0.1] {
            let builder = squared(rtol)
                .onroot(restart)
                .rootfn(2, move |_t, y, _yp, g| {
                    (g[0], g[1]) = (y[1] - level, y[1] - level * (1.0 + offset * rtol));
                });
            let mut solver = builder.max_steps(5000).build().unwrap();
            let solution = solver.solve_from([0.0, 6.0], [1.0, 1.0]).unwrap();
            assert_eq!(fired(&solution), [0, 1], "{rtol}, {level}, {offset}");
        }
    }
}

/// Steps this short show the noise of Newton's method.
#[test]
fn a_restart_just_after_a_root_does_not_repeat_it() {
    for (rtol, level) in cases() {
        let builder = squared(rtol)
            .rootfn(1, move |_t, y, _yp, g| g[0] = y[1] - level)
            .onroot(move |event| {
                event.set_tstop(event.t() + 1e-3 * rtol);
                restart(event)
            });
        let mut solver = builder.ontstop(restart).max_steps(5000).build().unwrap();
        let solution = solver.solve_from([0.0, 6.0], [1.0, 1.0]).unwrap();
        assert_eq!(fired(&solution), [0], "{rtol}, {level}");
    }
}

#[test]
fn a_jump_back_across_the_level_is_followed_by_a_new_root() {
    for (rtol, level) in cases() {
        let builder = squared(rtol)
            .rootfn(1, move |_t, y, _yp, g| g[0] = y[1] - level)
            .onroot(|event| {
                *event.data_mut() = 1.1;
                restart(event)
            });
        let mut solver = builder.max_steps(5000).build().unwrap();
        let solution = solver.solve_from([0.0, 6.0], [1.0, 1.0]).unwrap();
        let expected = [1.0, 1.1].map(|gain| f64::ln(gain / level) / 2.0);
        assert_eq!(solution.roots.t.len(), 2, "{rtol}, {level}");
        assert_all_near(&solution.roots.t, &expected, 20.0 * rtol);
    }
}

#[test]
fn a_switch_that_turns_the_variable_round_gives_its_return_once() {
    for (rtol, level) in cases() {
        let variables = [("x", 1.0), ("z", 0.0)];
        let builder = Ida::mass_form_with(-1.0, &variables, |rate, _t, y, f| {
            (f[0], f[1]) = (*rate * y[0], y[1] - y[0] * y[0]);
        });
        let builder = builder
            .rootfn(1, move |_t, y, _yp, g| g[0] = y[1] - level)
            .onroot(|event| {
                *event.data_mut() = 1.0;
                restart(event)
            });
        let mut solver = builder.rtol(rtol).max_steps(5000).build().unwrap();
        let solution = solver.solve_from([0.0, 3.0], [1.0, 1.0]).unwrap();
        let directions: Vec<_> = solution
            .crossings
            .iter()
            .map(|all| all[0].direction)
            .collect();
        assert_eq!(
            directions,
            [Direction::Falling, Direction::Rising],
            "{rtol}, {level}"
        );
    }
}

/// Near zero a variable's tolerance is `atol` alone, far below the error of its interpolation.
#[test]
fn variables_that_cross_zero_themselves_fire_once_each() {
    for (rtol, level) in cases() {
        let variables = [("x", 1.0), ("z", 0.0), ("w", 0.0)];
        let builder = Ida::mass_form_with(0.0, &variables, move |_, _t, y, f| {
            let z = y[0] * y[0] - level;
            f.copy_from_slice(&[-y[0], y[1] - z, y[2] - z + 1e-3 * rtol * level]);
        });
        let builder = builder.rootfn(2, |_t, y, _yp, g| g.copy_from_slice(&y[1..]));
        let builder = builder.onroot(restart).rtol(rtol).max_steps(5000);
        let solution = builder
            .build()
            .unwrap()
            .solve_from([0.0, 4.0], [1.0; 3])
            .unwrap();
        assert_eq!(fired(&solution), [0, 1], "{rtol}, {level}");
    }
}

/// Functions a rounding error short of zero, which a neighbour's restart may put exactly on it.
#[test]
fn thermostats_that_differ_by_rounding_all_keep_switching() {
    let variables = (0..8).map(|i| (format!("y{i}"), f64::from(1 - i % 2)));
    let variables: Vec<_> = variables.collect();
    for (rtol, level) in cases() {
        let (low, high) = (0.2 + 0.3 * level, 0.6 + 0.3 * level);
        let builder = Ida::mass_form_with([1.0; 4], &variables, |heat, _t, y, f| {
            for ((f, y), heat) in f.chunks_mut(2).zip(y.chunks(2)).zip(heat) {
                (f[0], f[1]) = (*heat - y[0], y[1] - y[0] * y[0]);
            }
        })
        .rootfn_with(4, move |heat, _t, y, _yp, g| {
            for (unit, g) in g.iter_mut().enumerate() {
                let limit: f64 = if heat[unit] == 1.0 { high } else { low };
                *g = y[2 * unit + 1] - limit * limit;
            }
        })
        .onroot(|event| {
            for crossing in event.crossings().to_vec() {
                let heat = &mut event.data_mut()[crossing.index];
                *heat = 1.0 - *heat;
            }
            event.restart();
            Action::Continue
        });
        let (cooling, heating) = ((high / low).ln(), ((1.0 - low) / (1.0 - high)).ln());
        let end = (0.45 / (1.0 - high)).ln() + 3.0 * (cooling + heating) + cooling / 2.0;
        let start = (0..8).map(|i| 0.55 + 1e-15 * f64::from(i / 2));
        let mut solver = builder
            .rtol(rtol)
            .atol(rtol / 100.0)
            .max_steps(5000)
            .build()
            .unwrap();
        let solution = solver.solve_from([0.0, end], start).unwrap();
        assert_eq!(fired(&solution).len(), 4 * 7, "{rtol}, {level}");
    }
}

/// The root function is the current while the diode conducts, and its voltage while it blocks.
#[test]
fn an_ideal_diode_switches_at_each_zero_of_its_source() {
    for (rtol, level) in cases() {
        let variables = [("charge", 1.0), ("current", 0.0), ("voltage", 0.0)];
        let builder = Ida::mass_form_with(1.0, &variables, move |on, t, y, f| {
            let law = if *on == 1.0 { y[2] } else { y[1] };
            f.copy_from_slice(&[y[1], (t + level).sin() - y[1] - y[2], law]);
        })
        .rootfn_with(1, |on, _t, y, _yp, g| {
            g[0] = y[if *on == 1.0 { 1 } else { 2 }]
        })
        .onroot(|event| {
            *event.data_mut() = 1.0 - *event.data();
            restart(event)
        });
        let mut solver = builder.rtol(rtol).max_steps(5000).build().unwrap();
        let solution = solver.solve_from([0.0, 14.0], [0.0; 3]).unwrap();
        let expected = [1.0, 2.0, 3.0, 4.0].map(|k| k * PI - level);
        assert_all_near(&solution.roots.t, &expected, 20.0 * rtol);
    }
}

/// The correction leaves the gap's derivative as it was before the bounce.
#[test]
fn a_ball_bounces_on_an_algebraic_gap() {
    for (rtol, level) in cases() {
        let restitution = 0.5 + 0.4 * level;
        let variables = [("height", 1.0), ("speed", 1.0), ("gap", 0.0)];
        let builder = Ida::mass_form(&variables, |_t, y, f| {
            f.copy_from_slice(&[y[1], -9.8, y[2] - y[0]]);
        })
        .rootfn(1, |_t, y, _yp, g| g[0] = y[2])
        .onroot(move |event| {
            event.y_mut()[1] *= -restitution;
            Action::Continue
        });
        let second = 1.0 + 2.0 * restitution;
        let third = second + 2.0 * restitution * restitution;
        let mut solver = builder.rtol(rtol).max_steps(5000).build().unwrap();
        let solution = solver
            .solve_from([0.0, third + 0.1], [4.9, 0.0, 4.9])
            .unwrap();
        assert_all_near(&solution.roots.t, &[1.0, second, third], 20.0 * rtol);
    }
}

/// An output right after the root forces a step short enough to show the noise of Newton's method.
#[test]
fn a_fine_grid_repeats_no_root() {
    for level in (1..100).map(|k| f64::from(k) / 100.0) {
        let builder = squared(1e-3).rootfn(1, move |_t, y, _yp, g| g[0] = y[1] - level);
        let times = (0..=3000).map(|k| f64::from(k) / 1000.0);
        let mut solver = builder.onroot(restart).build().unwrap();
        let solution = solver.solve_from(times, [1.0, 1.0]).unwrap();
        assert_eq!(fired(&solution), [0], "{level}");
    }
}
