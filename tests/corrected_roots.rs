//! A restart at a root corrects the state, which must neither repeat that root nor hide the next.

#[path = "common/checks.rs"]
mod checks;

use checks::*;
use sundials_ida::{Action, Builder, Direction, Event, Ida};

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

fn cases() -> impl Iterator<Item = (f64, f64)> {
    let levels = |rtol| (1..100).map(move |k| (rtol, f64::from(k) / 100.0));
    [1e-3, 1e-6, 1e-9].into_iter().flat_map(levels)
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
            let mut fired: Vec<_> = solution
                .crossings
                .concat()
                .iter()
                .map(|c| c.index)
                .collect();
            fired.sort_unstable();
            assert_eq!(fired, [0, 1], "{rtol}, {level}, {offset}");
        }
    }
}

/// Steps this short show the noise of Newton's method, so the variable may really cross back and forth.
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
        let crossings = solution.crossings.concat();
        let alternate = crossings
            .windows(2)
            .all(|pair| pair[0].direction != pair[1].direction);
        assert!(
            alternate && crossings.len() % 2 == 1,
            "{rtol}, {level}: {crossings:?}"
        );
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
