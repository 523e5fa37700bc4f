//! Everything that a run offers is in the user's variables.

use std::time::Instant;

use sundials_ida::{Action, Direction, ErrorKind, Flag, Ida};

use super::models::*;

const START: [f64; 5] = [0.0, -1.0, 7.0, 0.0, 0.0];

fn exact(t: f64) -> [f64; 5] {
    whirling(G, 1.0, 7.0, t)
}

#[track_caller]
fn assert_on_the_path(t: f64, y: &[f64]) {
    assert_near(y, &exact(t), 1e-5);
    assert!(
        (y[0].hypot(y[1]) - 1.0).abs() < 1e-12 && (y[0] * y[2] + y[1] * y[3]).abs() < 1e-12 * 7.0
    );
}

#[test]
fn stepping_interpolation_rows_and_dense_output() {
    let builder = textbook().rtol(1e-9).atol_vec([1e-9; 5]).dense_output(true);
    let mut solver = builder.build().unwrap();
    let run = solver.solve_from([0.0, 2.0], START).unwrap();
    for t in times(2.0, 97) {
        assert_on_the_path(t, run.at(t).unwrap().y.as_slice().unwrap());
    }
    let rows = |row: &sundials_ida::Row<'_>| assert_on_the_path(row.t, row.y);
    solver
        .solve_each(times(1.0, 10), START, [0.0; 5], rows)
        .unwrap();

    solver.init_step(0.0, START, [0.0; 5]).unwrap();
    solver.set_tolerances_vec(1e-10, [1e-10; 5]).unwrap();
    solver.set_tstop(0.7).unwrap();
    let stopped = solver.step(1.0).unwrap();
    assert_eq!((stopped.t, stopped.flag), (0.7, Flag::TstopReturn));
    let next = solver.one_step(1.0).unwrap();
    let between = solver.interpolate((0.7 + next.t) / 2.0).unwrap();
    for step in [stopped, next, between, solver.step(1.0).unwrap()] {
        assert_on_the_path(step.t, step.y.as_slice().unwrap());
        assert_eq!(step.ydot.len(), 5);
    }
    let wrong = solver.set_tolerances_vec(1e-6, [1e-6; 6]);
    failure(wrong, ErrorKind::InvalidInput, &["6 entries", "has 5"]);
}

#[test]
fn a_string_goes_slack_where_its_multiplier_has_a_root() {
    let builder = Ida::lagrangian(PENDULUM).rootfn(1, |_t, y, _yp, g| {
        assert_eq!(y.len(), 5);
        g[0] = y[4];
    });
    let mut solver = builder.rtol(1e-9).atol(1e-9).build().unwrap();
    let run = solver
        .solve_from([0.0, 2.0], [0.0, -1.0, 6.0, 0.0, 0.0])
        .unwrap();
    // The tension is v₀² − 2g − 3g·y.
    let found = [run.roots.y[[0, 1]], run.roots.y[[0, 4]]];
    assert_near(&found, &[(36.0 - 2.0 * G) / (3.0 * G), 0.0], 1e-6);
    assert!(found[1].abs() < 1e-9);
}

#[test]
fn a_handler_keeps_what_it_writes_and_the_rest_follows() {
    for project in [true, false] {
        // A wall at x = -0.6 takes half the speed. Only u is written.
        let builder = textbook()
            .rootfn(1, |_t, y, _yp, g| g[0] = y[0] + 0.6)
            .project_roots(project);
        let builder = builder.onroot(|bounce| {
            assert_eq!(bounce.y().len(), 5);
            bounce.y_mut()[2] *= -0.5;
            Action::Continue
        });
        let mut solver = builder.rtol(1e-9).atol(1e-9).build().unwrap();
        let run = solver
            .solve_from([0.0, 6.0], [1.0, 0.0, 0.0, 0.0, 0.0])
            .unwrap();
        assert!(run.crossings.len() >= 3, "{:?}", run.roots);
        for (bounce, row) in run.roots.y.rows().into_iter().enumerate() {
            let speed = (2.0 * G * 0.8).sqrt() / 2_f64.powi(bounce as i32);
            assert_near(
                row.iter().take(4),
                &[-0.6, -0.8, -0.8 * speed, 0.6 * speed],
                1e-5,
            );
            assert_eq!(run.crossings[bounce][0].direction, Direction::Falling);
        }
    }
}

#[test]
fn reinit_and_new_parameters_make_the_state_consistent_again() {
    let mut solver = textbook().hold(["x"]).build().unwrap();
    solver.init_step(0.0, START, [0.0; 5]).unwrap();
    solver.step(0.1).unwrap();
    let state = solver
        .reinit(5.0, [0.6, -0.5, 0.0, 0.0, 0.0], [0.0; 5])
        .unwrap();
    assert_near(&state.y, &[0.6, -0.8, 0.0, 0.0, 0.8 * G], 1e-13);
    solver.set_params([G, 2.0]).unwrap();
    assert_near(
        &solver.restart().unwrap().y,
        &[1.2, -1.6, 0.0, 0.0, 0.4 * G],
        1e-13,
    );
}

#[test]
fn integrands_see_true_multipliers() {
    // The rod's horizontal impulse is the change of u.
    let builder = textbook().quadratures(1, |_t, y, _yp, q| q[0] = -y[4] * y[0]);
    let run = builder
        .rtol(1e-9)
        .atol(1e-9)
        .build()
        .unwrap()
        .solve_from([0.0, 1.0], START)
        .unwrap();
    assert_near(
        run.quadratures.unwrap().row(1),
        &[exact(1.0)[2] - 7.0],
        1e-6,
    );
}

#[test]
fn a_deadline_ends_the_run_and_the_solver_gives_the_same_bits_again() {
    let mut solver = textbook().build().unwrap();
    let first = solver.solve_from(times(1.0, 5), START).unwrap();
    solver.set_deadline(Instant::now());
    failure(solver.step(2.0), ErrorKind::Cancelled, &["deadline"]);
    failure(
        solver.solve_from([0.0, 1.0], START),
        ErrorKind::Cancelled,
        &["deadline"],
    );
    solver.set_deadline(None);
    let again = std::thread::spawn(move || solver.solve_from(times(1.0, 5), START).unwrap());
    assert_eq!(again.join().unwrap(), first);
}
