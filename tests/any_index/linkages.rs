//! Closed loops and prescribed paths, where rounding is at its worst.

use sundials_ida::ndarray::s;
use sundials_ida::{ErrorKind, Ida, Lagrangian, Scalar, anyhow::Result};

use super::models::*;

/// So many masses hang from pivots two lengths apart, and rods join them. They move as one pendulum.
/// The parameters are the length, gravity and the mass.
struct Parallelograms(usize);

impl Lagrangian for Parallelograms {
    fn coordinates(&self) -> Vec<String> {
        (0..2 * self.0).map(|j| format!("q{j}")).collect()
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], p: &[S]) -> Result<S> {
        let kinetic: S = v.iter().map(|&v| 0.5 * v * v).sum();
        Ok(p[2] * (kinetic - p[1] * q.iter().skip(1).step_by(2).sum::<S>()))
    }

    fn holonomic_names(&self) -> Vec<String> {
        (1..2 * self.0).map(|i| format!("rod{i}")).collect()
    }

    fn holonomic<S: Scalar>(&self, _t: S, q: &[S], p: &[S], g: &mut [S]) -> Result<()> {
        let rod = |x: S, y: S, length: S| x * x + y * y - length * length;
        for j in (0..2 * self.0).step_by(2) {
            g[j] = rod(q[j] - j as f64 * p[0], q[j + 1], p[0]);
            if j > 0 {
                g[j - 1] = rod(q[j] - q[j - 2], q[j + 1] - q[j - 1], 2.0 * p[0]);
            }
        }
        Ok(())
    }
}

fn hanging(cranks: usize, length: f64, speed: f64) -> Vec<f64> {
    let places = (0..cranks).flat_map(|i| [2.0 * i as f64 * length, -length]);
    let rest = [speed, 0.0]
        .repeat(cranks)
        .into_iter()
        .chain(vec![0.0; 2 * cranks - 1]);
    places.chain(rest).collect()
}

#[test]
fn a_double_four_bar_goes_through_its_flat_positions_at_any_speed() {
    let builder = Ida::lagrangian(Parallelograms(3)).params([1.0, G, 1.0]);
    let mut solver = builder.dense_output(true).build().unwrap();
    for speed in times(1.5, 30).into_iter().map(|more| 6.5 + more) {
        let run = solver
            .solve_from([0.0, 1.0], hanging(3, 1.0, speed))
            .unwrap();
        let [x, y, ..] = whirling(G, 1.0, speed, 0.9);
        let found = run.at(0.9).unwrap().y;
        assert_near(found.iter().take(6), &[x, y, x + 2.0, y, x + 4.0, y], 1e-4);
        assert!(!format!("{:?}", run.recoveries).contains("atol"));
    }
}

#[test]
fn a_parallelogram_goes_through_its_flat_positions_at_any_tolerance() {
    for (tolerance, error) in [(1e-4, 2e-2), (1e-7, 2e-5), (1e-10, 1e-7), (1e-12, 1e-8)] {
        let builder = Ida::lagrangian(Parallelograms(2)).params([1.0, G, 1.0]);
        let mut solver = builder.rtol(tolerance).atol(tolerance).build().unwrap();
        let run = solver.solve_from([0.0, 3.0], hanging(2, 1.0, 7.0)).unwrap();
        let [x, y, ..] = whirling(G, 1.0, 7.0, 3.0);
        let found = run.values.y.row(1);
        assert_near(found.iter().take(4), &[x, y, x + 2.0, y], error);
    }
}

#[test]
fn a_flat_position_is_not_taken_for_a_jump() {
    let builder = Ida::lagrangian(Parallelograms(2)).params([1.0, G, 1.0]);
    let mut solver = builder.rtol(1e-12).atol(1e-12).build().unwrap();
    for speed in times(1.5, 30).into_iter().map(|more| 6.5 + more) {
        let run = solver
            .solve_from([0.0, 0.3], hanging(2, 1.0, speed))
            .unwrap();
        let [x, y, ..] = whirling(G, 1.0, speed, 0.3);
        assert_near(run.values.y.row(1).iter().take(2), &[x, y], 1e-8);
        assert!(!format!("{:?}", run.recoveries).contains("jump"));
    }
}

/// When a crank that starts from the bottom at this speed first lies flat.
fn time_to_flat(speed: f64) -> f64 {
    (0..20).fold(1.5 / speed, |t, _| {
        let [_, y, _, rate, _] = whirling(G, 1.0, speed, t);
        t - y / rate
    })
}

#[test]
fn sensitivities_are_right_before_at_and_beyond_a_flat_position() {
    for (rtol, speed) in [
        (1e-4, 8.0),
        (1e-6, 9.5),
        (1e-8, 7.0),
        (1e-8, 11.0),
        (1e-10, 13.0),
    ] {
        let builder = Ida::lagrangian(Parallelograms(2)).params([1.0, G, 1.0]);
        let mut solver = builder.sensitivities(true).rtol(rtol).build().unwrap();
        let flat = time_to_flat(speed);
        let times = [-flat, -1e-3, -1e-5, -1e-7, 1e-6, 1e-4, 1e-2, 0.3].map(|offset| flat + offset);
        let run = solver.solve_from(times, hanging(2, 1.0, speed)).unwrap();
        let found = run.sensitivities.unwrap();
        for (row, t) in times.into_iter().enumerate() {
            let [x, y, u, v, _] = slope(|g| whirling(g, 1.0, speed, t), G);
            let exact = [x, y, x, y, u, v, u, v];
            assert_near(found.slice(s![row, ..8, 1]), &exact, 300.0 * rtol);
        }
    }
}

/// A parallelogram whose parameter is the length of one crank alone.
struct Lopsided;

impl Lagrangian for Lopsided {
    fn coordinates(&self) -> Vec<String> {
        Parallelograms(2).coordinates()
    }

    fn lagrangian<S: Scalar>(&self, t: S, q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        Parallelograms(2).lagrangian(t, q, v, &[1.0, G, 1.0].map(S::from))
    }

    fn holonomic_names(&self) -> Vec<String> {
        Parallelograms(2).holonomic_names()
    }

    fn holonomic<S: Scalar>(&self, t: S, q: &[S], p: &[S], g: &mut [S]) -> Result<()> {
        Parallelograms(2).holonomic(t, q, &[S::from(1.0)], g)?;
        g[0] = q[0] * q[0] + q[1] * q[1] - p[0] * p[0];
        Ok(())
    }
}

#[test]
fn a_sensitivity_that_has_a_pole_at_a_flat_position_ends_the_run() {
    let builder = Ida::lagrangian(Lopsided).params([1.0]).sensitivities(true);
    let mut solver = builder.rtol(1e-3).build().unwrap();
    let result = solver.solve_from([0.0, 0.4], hanging(2, 1.0, 7.0));
    failure(result, ErrorKind::ConvFail, &["singular position", "pole"]);
}

#[test]
fn the_default_tolerances_serve_in_large_units() {
    for (length, mass, time) in [(1e8, 1e24, 1e5), (1e3, 1e-9, 1e-3)] {
        let (gravity, speed) = (G * length / time / time, 7.0 * length / time);
        let builder = Ida::lagrangian(Parallelograms(2)).params([length, gravity, mass]);
        let mut solver = builder.build().unwrap();
        let run = solver.solve_from([0.0, 0.2 * time], hanging(2, length, speed));
        let run = run.unwrap();
        let exact = whirling(G, 1.0, 7.0, 0.2)[0];
        assert_near([&(run.values.y[[1, 0]] / length)], &[exact], 1e-5);
        assert_eq!(run.recoveries, []);
    }
}

#[test]
fn a_crane_moves_its_load_along_a_path_and_comes_to_rest() {
    // The load at (x, z), the trolley and the rope's length; their rates; tension, drive and winch.
    let crane = || {
        Ida::any_index(model!(|t, y, yp, p| {
            let s = t.min(1.0);
            let path = s.powi(5) * (126.0 + s * (-420.0 + s * (540.0 + s * (-315.0 + s * 70.0))));
            [
                yp[0] - y[4],
                yp[1] - y[5],
                yp[2] - y[6],
                yp[3] - y[7],
                yp[4] + y[8] * (y[0] - y[2]),
                yp[5] + y[8] * y[1] - G,
                yp[6] - y[8] * (y[0] - y[2]) - y[9],
                yp[7] - y[8] * y[3] + y[10],
                (y[0] - y[2]).powi(2) + y[1] * y[1] - y[3] * y[3],
                y[0] - path,
                y[1] - 4.0 + 0.3 * path,
            ]
        }))
    };
    let at_rest = [1.0, 3.7, 1.0, 3.7, 0.0, 0.0, 0.0, 0.0, G / 3.7, 0.0, G];
    let mut rough = [0.0, 4.0, 0.0, 4.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0];
    for tolerance in [1e-4, 1e-10] {
        let mut solver = crane().rtol(tolerance).atol(tolerance).build().unwrap();
        let run = solver.solve_from([0.0, 2.0], rough).unwrap();
        assert_eq!(solver.structure().unwrap().index, 5);
        assert_near(run.values.y.row(1), &at_rest, 1e-12);
    }
    // With the rope all but plumb, only a wild tension would spare the trolley from moving.
    rough = at_rest;
    rough[2] += 5e-12;
    let mut solver = crane().rtol(1e-10).atol(1e-10).build().unwrap();
    let start = solver.init_step(2.0, rough, [1e-7; 11]).unwrap();
    assert_near(&start.y, &at_rest, 1e-10);
}
