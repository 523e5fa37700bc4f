//! Mechanisms whose motion has a closed form.

use sundials_ida::{Ida, Lagrangian, LinSolver, Scalar, anyhow::Result};

use super::models::*;

#[test]
fn the_pendulum_goes_over_the_top_in_both_forms() {
    let (times, start) = (times(10.0, 200), [0.0, -1.0, 7.0, 0.0, 0.0]);
    let mut model = textbook().rtol(1e-10).atol(1e-10).build().unwrap();
    let mut system = Ida::lagrangian(PENDULUM)
        .rtol(1e-10)
        .atol(1e-10)
        .build()
        .unwrap();
    assert!(model.structure().is_none());
    for run in [
        model.solve_from(&times, start),
        system.solve_from(&times, start),
    ] {
        let values = run.unwrap().values;
        for (row, &t) in times.iter().enumerate() {
            let exact @ [x, y, u, v, tension] = whirling(G, 1.0, 7.0, t);
            assert_near(values.y.row(row), &exact, 2e-5);
            let rates = [u, v, -tension * x, -tension * y - G, -3.0 * G * v];
            assert_near(values.ydot.row(row), &rates, 5e-4);
        }
    }
    for structure in [model.structure().unwrap(), system.structure().unwrap()] {
        assert_eq!((structure.index, structure.degrees_of_freedom), (3, 2));
        assert_eq!(structure.differentiations, [0, 0, 0, 0, 2]);
    }
}

#[test]
fn outputs_meet_the_constraints_at_any_size_however_long_the_run() {
    for length in [1e-6, 1.0, 1e4] {
        let (period, speed) = ((length / G).sqrt(), (length * G).sqrt());
        let tolerances = [length, length, speed, speed, G].map(|size| 1e-4 * size);
        let builder = Ida::lagrangian(Rods { links: 1, length }).rtol(1e-4);
        let mut solver = builder.atol_vec(tolerances).build().unwrap();
        let start = [0.0, -length, 2.5 * speed, 0.0, 0.0];
        let run = solver
            .solve_from(times(2000.0 * period, 1000), start)
            .unwrap();
        for row in run.values.y.rows() {
            let [x, y, u, v, tension] = row.to_vec().try_into().unwrap();
            assert!((x.hypot(y) - length).abs() < 1e-14 * length, "{row}");
            assert!((x * u + y * v).abs() < 1e-13 * length * speed, "{row}");
            assert!(
                (tension - (u * u + v * v - G * y) / length).abs() < 1e-12 * G,
                "{row}"
            );
        }
    }
}

/// A blade on a slope, which cannot move sideways.
struct Skate;

impl Lagrangian for Skate {
    fn coordinates(&self) -> Vec<String> {
        names(["x", "y", "heading"])
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        Ok(0.5 * (v[0] * v[0] + v[1] * v[1] + v[2] * v[2]) + q[0])
    }

    fn nonholonomic_names(&self) -> Vec<String> {
        names(["edge"])
    }

    fn nonholonomic<S: Scalar>(
        &self,
        _t: S,
        q: &[S],
        v: &[S],
        _p: &[S],
        a: &mut [S],
    ) -> Result<()> {
        a[0] = v[1] * q[2].cos() - v[0] * q[2].sin();
        Ok(())
    }
}

#[test]
fn a_spinning_skate_follows_a_cycloid() {
    let mut solver = Ida::lagrangian(Skate)
        .rtol(1e-10)
        .atol(1e-10)
        .build()
        .unwrap();
    let start = [0.0, 0.0, 0.0, 0.0, 0.3, 1.0, 0.0];
    let values = solver.solve_from(times(10.0, 50), start).unwrap().values;
    for (row, &t) in values.t.iter().enumerate() {
        let (sin, cos) = t.sin_cos();
        let exact = [
            sin * sin / 2.0,
            (t - sin * cos) / 2.0,
            t,
            sin * cos,
            sin * sin,
            1.0,
            2.0 * sin,
        ];
        assert_near(values.y.row(row), &exact, 1e-6);
    }
    assert_eq!(
        values.names().unwrap()[3..],
        ["x'", "y'", "heading'", "edge"]
    );
    let structure = solver.structure().unwrap();
    assert_eq!((structure.index, structure.degrees_of_freedom), (2, 5));
}

/// A bead on a rod that turns at 1 rad/s, with friction against the air.
struct Bead;

impl Lagrangian for Bead {
    fn coordinates(&self) -> Vec<String> {
        names(["x", "y"])
    }

    fn lagrangian<S: Scalar>(&self, _t: S, _q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        Ok(0.5 * (v[0] * v[0] + v[1] * v[1]))
    }

    fn holonomic_names(&self) -> Vec<String> {
        names(["push"])
    }

    fn holonomic<S: Scalar>(&self, t: S, q: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        g[0] = q[1] * t.cos() - q[0] * t.sin();
        Ok(())
    }

    fn forces<S: Scalar>(&self, _t: S, _q: &[S], v: &[S], p: &[S], f: &mut [S]) -> Result<()> {
        (0..2).for_each(|i| f[i] -= p[0] * v[i]);
        Ok(())
    }
}

#[test]
fn a_constraint_moves_with_time_in_either_direction() {
    // r'' + 1.5·r' = r has the solution exp(t/2).
    let builder = Ida::lagrangian(Bead).params([1.5]).hold(["x", "x'"]);
    let mut solver = builder.rtol(1e-10).atol(1e-10).build().unwrap();
    for end in [5.0, -1.0] {
        let run = solver
            .solve_from(times(end, 20), [1.0, 0.2, 0.5, 0.0, 0.0])
            .unwrap();
        for (row, &t) in run.values.y.rows().into_iter().zip(&run.values.t) {
            let ((sin, cos), r) = (t.sin_cos(), (t / 2.0).exp());
            let exact = [cos, sin, cos / 2.0 - sin, sin / 2.0 + cos, 2.5].map(|part| r * part);
            assert_near(row, &exact, 1e-6);
        }
    }
}

#[test]
fn a_prescribed_output_gives_its_input_at_index_7() {
    // The first of three masses on springs follows sin 2t. The last is pushed by y[6].
    let train = model!(|t, y, yp, p| [
        yp[0] - y[3],
        yp[1] - y[4],
        yp[2] - y[5],
        yp[3] - (y[1] - y[0]),
        yp[4] - (y[2] - 2.0 * y[1] + y[0]),
        yp[5] - (y[1] - y[2]) - y[6],
        y[0] - (2.0 * t).sin(),
    ]);
    let mut solver = Ida::any_index(train).build().unwrap();
    let run = solver.solve_from(times(5.0, 20), [0.0; 7]).unwrap();
    for (row, &t) in run.values.y.rows().into_iter().zip(&run.values.t) {
        let (s, c) = (2.0 * t).sin_cos();
        assert_near(
            row,
            &[s, -3.0 * s, 5.0 * s, 2.0 * c, -6.0 * c, 10.0 * c, -12.0 * s],
            1e-12,
        );
    }
    let structure = solver.structure().unwrap();
    assert_eq!((structure.index, structure.degrees_of_freedom), (7, 0));
}

#[test]
fn momenta_serve_as_well_as_velocities_with_either_solver() {
    for linsolver in [LinSolver::auto(), LinSolver::dense()] {
        let hamiltonian = model!(|t, y, yp, p| [
            2.0 * yp[0] - y[2],
            2.0 * yp[1] - y[3],
            yp[2] + 2.0 * y[4] * y[0],
            yp[3] + 2.0 * y[4] * y[1] + 2.0 * G,
            y[0].hypot(y[1]).ln(),
        ]);
        let builder = Ida::any_index(hamiltonian).linsolver(linsolver);
        let mut solver = builder.rtol(1e-9).atol(1e-9).build().unwrap();
        let run = solver
            .solve_from([0.0, 2.0], [0.0, -1.0, 14.0, 0.0, 0.0])
            .unwrap();
        assert_near(
            run.values.y.row(0),
            &[0.0, -1.0, 14.0, 0.0, 49.0 + G],
            1e-14,
        );
        let [x, y, u, v, tension] = whirling(G, 1.0, 7.0, 2.0);
        assert_near(
            run.values.y.row(1),
            &[x, y, 2.0 * u, 2.0 * v, tension],
            2e-5,
        );
    }
}

#[test]
fn an_ode_and_an_index_1_system_are_left_as_they_are() {
    let mut ode = Ida::any_index(model!(|t, y, yp, p| [yp[0] - y[1], yp[1] + y[0]]))
        .build()
        .unwrap();
    let run = ode.solve_from([0.0, 1.0], [0.0, 1.0]).unwrap();
    assert_near(run.values.y.row(1), &[1_f64.sin(), 1_f64.cos()], 1e-5);
    assert_eq!(ode.structure().unwrap().index, 0);

    let square = model!(|t, y, yp, p| [yp[0] + y[0], y[1] - y[0] * y[0]]);
    let mut dae = Ida::any_index(square).build().unwrap();
    let run = dae.solve_from([0.0, 1.0], [3.0, 0.0]).unwrap();
    assert_near(run.values.ydot.row(0), &[-3.0, -18.0], 1e-14);
    assert_near(
        run.values.y.row(1),
        &[3.0 / 1_f64.exp(), 9.0 / 2_f64.exp()],
        1e-5,
    );
    assert_eq!(dae.structure().unwrap().index, 1);
}
