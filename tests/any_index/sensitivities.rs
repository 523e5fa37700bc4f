//! Forward sensitivities, against differences of closed forms.

use sundials_ida::ndarray::s;
use sundials_ida::{Action, ErrorKind, Ida};

use super::models::*;

#[test]
fn the_pendulum_by_gravity_length_and_speed_across_a_restart() {
    let builder = textbook()
        .sensitivities(true)
        .initial_sensitivities([2])
        .hold(["x", "u"]);
    let builder = builder.stop_times([0.9]).ontstop(|event| {
        event.restart();
        Action::Continue
    });
    let mut solver = builder.rtol(1e-10).atol(1e-10).build().unwrap();
    let run = solver
        .solve_from(times(2.0, 8), [0.0, -0.7, 7.0, 1.0, 0.0])
        .unwrap();
    let (by_params, by_start) = (
        run.sensitivities.unwrap(),
        run.initial_sensitivities.unwrap(),
    );
    for (row, &t) in run.values.t.iter().enumerate() {
        assert_near(
            by_params.slice(s![row, .., 0]),
            &slope(|g| whirling(g, 1.0, 7.0, t), G),
            1e-4,
        );
        assert_near(
            by_params.slice(s![row, .., 1]),
            &slope(|l| whirling(G, l, 7.0, t), 1.0),
            1e-4,
        );
        assert_near(
            by_start.slice(s![row, .., 0]),
            &slope(|u| whirling(G, 1.0, u, t), 7.0),
            1e-4,
        );
    }
}

#[test]
fn a_rough_start_has_the_derivatives_of_where_it_ends_up() {
    let mut solver = textbook().initial_sensitivities([0]).build().unwrap();
    let start = solver
        .init_step(0.0, [3.0, -4.0, 0.0, 0.0, 0.0], [0.0; 5])
        .unwrap();
    let nearest = |x: f64| [x, -4.0, 0.0, 0.0, 4.0 * G].map(|part| part / x.hypot(4.0));
    assert_near(
        &start.initial_sensitivities.unwrap(),
        &slope(nearest, 3.0),
        1e-8,
    );
}

#[test]
fn a_prescribed_output_of_index_5() {
    let chain = model!(|t, y, yp, p| [
        yp[0] - y[1],
        yp[1] - y[2],
        yp[2] - y[3],
        yp[3] - y[4],
        y[0] - (p[0] * t).exp(),
    ]);
    let mut solver = Ida::any_index(chain)
        .params([0.5])
        .sensitivities(true)
        .build()
        .unwrap();
    let run = solver.solve_from([0.0, 2.0], [0.0; 5]).unwrap();
    assert_eq!(solver.structure().unwrap().index, 5);
    let exact = |rate: f64| [0, 1, 2, 3, 4].map(|k| rate.powi(k) * (2.0 * rate).exp());
    assert_near(
        run.sensitivities.unwrap().slice(s![1, .., 0]),
        &slope(exact, 0.5),
        1e-8,
    );
}

#[test]
fn plain_arithmetic_that_would_hide_a_derivative_is_refused() {
    let leaky = model!(|t, y, yp, p| [yp[0] + p[0] * y[0].value().sin()]);
    let builder = Ida::any_index(leaky).params([1.0]).sensitivities(true);
    let result = builder.build().unwrap().solve_from([0.0, 2.0], [1.0]);
    failure(result, ErrorKind::Unsupported, &["`value()`"]);
}
