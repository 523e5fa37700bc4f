//! y' = f(t, y). The first three tests port the scripts of `oracle/ode_scripts.py`.

use serde_json::Value;
use sundials_ida::{Action, Builder, ErrorKind, Flag, Ida, InitCond, LinSolver, Solution, odeint};

use crate::common::checks::*;

/// Holds a solution to that of scikits.odes, within this share of each variable's largest value.
#[track_caller]
fn assert_like_cvode(script: &str, solution: &Solution, share: f64) {
    let runs: Value =
        serde_json::from_str(include_str!("../cases/cvode/ode_scripts.json")).unwrap();
    let run = &runs["expected"][script];
    assert_eq!(run["flag"], i32::from(solution.flag == Flag::TstopReturn));
    for (part, ours) in [
        ("values", &solution.values),
        ("roots", &solution.roots),
        ("tstop", &solution.tstop),
    ] {
        assert_eq!(
            ours.t.len(),
            run[part]["t"].as_array().map_or(0, Vec::len),
            "{part}"
        );
        for (row, &t) in ours.t.iter().enumerate() {
            assert_near(t, run[part]["t"][row].as_f64().unwrap(), 10.0 * share * t);
        }
        for ((row, j), &y) in ours.y.indexed_iter() {
            let size = solution
                .values
                .y
                .column(j)
                .fold(0.0, |size, y| y.abs().max(size));
            assert_near(y, run[part]["y"][row][j].as_f64().unwrap(), share * size);
        }
    }
}

#[test]
fn odeint_agrees_with_cvode() {
    let calls = std::rc::Rc::new(std::cell::Cell::new(0));
    let predators = |_: f64, y: &[f64], f: &mut [f64]| {
        calls.set(calls.get() + 1);
        (f[0], f[1]) = (1.5 * y[0] - y[0] * y[1], y[0] * y[1] - 3.0 * y[1]);
    };
    let solution = odeint(predators, [0.0, 0.5, 1.0, 1.5, 2.0], [2.0, 1.0]).unwrap();
    assert_like_cvode("predators", &solution, 3e-5);
    assert_eq!(solution.values.ydot.row(0).to_vec(), [1.0, -1.0]);
    assert!(calls.get() >= solution.stats.res_evals);
}

#[test]
fn a_jacobian_roots_and_user_data_agree_with_cvode() {
    let mut solver = Ida::ode_with([0.04, 1e4, 3e7], |k, _, y, f| {
        f[0] = -k[0] * y[0] + k[1] * y[1] * y[2];
        f[2] = k[2] * y[1] * y[1];
        f[1] = -f[0] - f[2];
    })
    .ode_jacfn_with(|k, _, y, _, jac| {
        (jac[[0, 0]], jac[[0, 1]], jac[[0, 2]]) = (-k[0], k[1] * y[2], k[1] * y[1]);
        jac[[2, 1]] = 2.0 * k[2] * y[1];
        (0..3).for_each(|j| jac[[1, j]] = -jac[[0, j]] - jac[[2, j]]);
    })
    .ode_rootfn_with(2, |_, _, y, g| {
        g.copy_from_slice(&[y[0] - 0.1, y[2] - 0.01])
    })
    .onroot(|_| Action::Continue)
    .rtol(1e-8)
    .atol_vec([1e-10, 1e-14, 1e-10])
    .build()
    .unwrap();
    let times = [0.0]
        .into_iter()
        .chain((0..7).map(|i| 0.4 * 10_f64.powi(i)));
    let solution = solver.solve_from(times, [1.0, 0.0, 0.0]).unwrap();
    assert_like_cvode("robertson", &solution, 3e-7);
    assert!(solution.recoveries.is_empty(), "{:?}", solution.recoveries);
}

#[test]
fn handlers_agree_with_cvode() {
    let mut solver = Ida::ode(|_, y, f| f.copy_from_slice(&[y[1], -9.81 - 0.1 * y[1]]))
        .ode_rootfn(1, |_, y, g| g[0] = y[0])
        .onroot(|bounce| {
            bounce.y_mut()[1] *= -0.8;
            Action::Continue
        })
        .tstop(1.5)
        .ontstop(|kick| {
            if kick.t() > 2.0 {
                return Action::Stop;
            }
            kick.y_mut()[1] += 3.0;
            kick.set_tstop(5.5);
            Action::Continue
        })
        .rtol(1e-9)
        .atol(1e-10)
        .build()
        .unwrap();
    let solution = solver
        .solve_from((0..8).map(f64::from), [5.0, 0.0])
        .unwrap();
    assert_like_cvode("ball", &solution, 1e-7);
}

/// Adds the Jacobian of f = (-y₀², y₀ - 3y₁), which checks the f that it is given.
fn with_jacobian(builder: Builder<'static>) -> Builder<'static> {
    builder.ode_jacfn(|_, y, f, jac| {
        assert_all_near(f, &[-y[0] * y[0], y[0] - 3.0 * y[1]], 1e-12);
        (jac[[0, 0]], jac[[1, 0]], jac[[1, 1]]) = (-2.0 * y[0], 1.0, -3.0);
    })
}

#[test]
fn the_jacobian_of_f_serves_every_direct_solver_and_the_mass_form() {
    let f =
        |_: f64, y: &[f64], f: &mut [f64]| f.copy_from_slice(&[-y[0] * y[0], y[0] - 3.0 * y[1]]);
    for linsolver in direct_solvers().into_iter().chain([LinSolver::default()]) {
        for (builder, end) in [
            (Ida::ode(f), 0.5),
            (Ida::mass_form(&[("x", 2.0), ("z", 0.0)], f), 2.0 / 3.0),
        ] {
            let mut solver = with_jacobian(builder)
                .linsolver(linsolver.clone())
                .build()
                .unwrap();
            let solution = solver.solve_from([0.0, 1.0], [1.0, 0.0]).unwrap();
            assert_near(solution.values.y[[1, 0]], end, 1e-5);
            let check = solver.check_jacobian(0.0, [1.0, 0.5], [0.1, 0.2]).unwrap();
            assert!(check.is_ok(), "{check}");
        }
    }
    failure(
        with_jacobian(decay()).build(),
        ErrorKind::InvalidInput,
        &["ode_jacfn", "Ida::ode"],
    );
}

#[test]
fn stepping_needs_no_derivatives() {
    for rate in [1.0, 1e9] {
        let mut solver = Ida::ode(move |_, y, f| f[0] = -rate * y[0])
            .build()
            .unwrap();
        failure(
            solver.reinit_from(0.0, [1.0]),
            ErrorKind::NotInitialized,
            &[],
        );
        assert_eq!(
            solver.init_step_from(0.0, [2.0]).unwrap().ydot[0],
            -2.0 * rate
        );
        assert_near(
            solver.step(1.0 / rate).unwrap().y[0],
            2.0 / 1_f64.exp(),
            1e-5,
        );
        assert_near(
            solver.reinit_from(0.0, [3.0]).unwrap().ydot[0],
            -3.0 * rate,
            1e-3 * rate,
        );
        assert_near(
            solver.step(1.0 / rate).unwrap().y[0],
            3.0 / 1_f64.exp(),
            2e-5,
        );
        failure(
            solver.reinit_from(0.0, [1.0, 2.0]),
            ErrorKind::InvalidInput,
            &["2 entries"],
        );
    }
    let mut plain = decay().build().unwrap();
    failure(
        plain.init_step_from(0.0, Y0),
        ErrorKind::InvalidInput,
        &["compute_initcond"],
    );
    failure(
        plain.reinit_from(0.0, Y0),
        ErrorKind::InvalidInput,
        &["compute_initcond"],
    );
}

#[test]
fn one_solver_takes_any_size_either_direction_and_a_steady_start() {
    let relaxing = || Ida::ode(|_, y, f| (0..y.len()).for_each(|i| f[i] = 2.0 - y[i]));
    let mut solver = relaxing().build().unwrap();
    for (n, end) in [(1, 1.0), (300, -1.0)] {
        let y = solver
            .solve_from([0.0, end], vec![1.0; n])
            .unwrap()
            .values
            .y;
        assert_all_near(y.row(1), &vec![2.0 - f64::exp(-end); n], 3e-5);
    }
    let mut steady = relaxing().compute_initcond(InitCond::Y0).build().unwrap();
    assert_near(steady.init_step_from(0.0, [7.0]).unwrap().y[0], 2.0, 1e-6);
}

#[test]
fn an_entry_of_f_that_is_left_out_is_named() {
    let result = odeint(|_, y, f| f[0] = -y[0], [0.0, 1.0], [1.0, 1.0]);
    failure(result, ErrorKind::Callback, &["right-hand side", "f[1]"]);
}
