//! Circuits in nodal form, whose index comes from how they are wired.

use sundials_ida::{ErrorKind, Ida};

use super::models::*;

#[test]
fn a_loop_of_capacitors_with_a_voltage_source() {
    // Two capacitors of 1 µF in series across sin 1000t, with 1 kΩ across the lower one.
    let divider = model!(|t, y, yp, p| [
        1e-6 * (yp[0] - yp[1]) - y[2],
        1e-6 * (yp[1] - yp[0]) + 1e-6 * yp[1] + y[1] / 1e3,
        y[0] - (1e3 * t).sin(),
    ]);
    let mut solver = Ida::any_index(divider)
        .hold_idx([1])
        .rtol(1e-9)
        .build()
        .unwrap();
    let run = solver.solve_from(times(0.02, 40), [0.3, 0.4, 0.0]).unwrap();
    for (row, &t) in run.values.y.rows().into_iter().zip(&run.values.t) {
        let (sin, cos) = (1e3 * t).sin_cos();
        let fading = 0.2 * (-500.0 * t).exp();
        let lower = 0.4 * sin + 0.2 * cos + fading;
        let milliamperes = 0.6 * cos + 0.2 * sin + 0.5 * fading;
        assert_near(
            &[row[0], row[1], 1e3 * row[2]],
            &[sin, lower, milliamperes],
            1e-7,
        );
    }
    let structure = solver.structure().unwrap();
    assert_eq!((structure.index, structure.degrees_of_freedom), (2, 1));
}

#[test]
fn a_floating_capacitor_has_one_state_though_it_seems_to_have_two() {
    // 1 V, 1 kΩ, the capacitor, and 3 kΩ to ground.
    let coupling = model!(|t, y, yp, p| [
        (y[0] - 1.0) / 1e3 + p[0] * (yp[0] - yp[1]),
        y[1] / 3e3 + p[0] * yp[1] - p[0] * yp[0],
    ]);
    let builder = Ida::any_index(coupling).params([1e-9]).sensitivities(true);
    let mut solver = builder.hold_idx([1]).rtol(1e-9).build().unwrap();
    let run = solver.solve_from(times(1e-5, 10), [0.0, 0.75]).unwrap();
    for (row, &t) in run.values.t.iter().enumerate() {
        let left = (-t / 4e-6).exp();
        assert_near(
            run.values.y.row(row),
            &[1.0 - 0.25 * left, 0.75 * left],
            1e-7,
        );
        let slope = 1e-9 * run.sensitivities.as_ref().unwrap()[[row, 1, 0]];
        assert_near(&[slope], &[0.75 * left * t / 4e-6], 1e-6);
    }
    let structure = solver.structure().unwrap();
    assert_eq!((structure.index, structure.degrees_of_freedom), (1, 1));
}

#[test]
fn a_cancellation_can_hide_a_higher_index() {
    let hidden = model!(|t, y, yp, p| [y[0] + y[1] - t.sin(), yp[0] + yp[1] + y[0] - t]);
    let mut solver = Ida::any_index(hidden).build().unwrap();
    let run = solver.solve_from([0.0, 2.0], [0.0, 0.0]).unwrap();
    let x = 2.0 - 2_f64.cos();
    assert_near(run.values.y.row(1), &[x, 2_f64.sin() - x], 1e-13);
    let structure = solver.structure().unwrap();
    assert_eq!((structure.index, structure.degrees_of_freedom), (2, 0));
}

#[test]
fn a_parameter_of_zero_changes_the_index() {
    // A mass, a damper and a spring.
    let spring = || model!(|t, y, yp, p| [yp[0] - y[1], p[0] * yp[1] + 2.0 * y[1] + y[0]]);
    let mut solver = Ida::any_index(spring())
        .params([1.0])
        .rtol(1e-9)
        .build()
        .unwrap();
    for (mass, index, exact) in [(1.0, 0, 2.0 / 1_f64.exp()), (0.0, 1, (-0.5_f64).exp())].repeat(2)
    {
        solver.set_params([mass]).unwrap();
        let run = solver.solve_from([0.0, 1.0], [1.0, 0.0]).unwrap();
        assert_near(&[run.values.y[[1, 0]]], &[exact], 1e-7);
        assert_eq!(solver.structure().unwrap().index, index);
    }
    let mut solver = Ida::any_index(spring())
        .params([0.0])
        .sensitivities(true)
        .build()
        .unwrap();
    let result = solver.solve_from([0.0, 1.0], [1.0, 0.0]);
    failure(
        result,
        ErrorKind::Unsupported,
        &["`sensitivities`", "equation 1"],
    );
}

#[test]
fn a_diode_starts_from_any_guess() {
    let clipper = || {
        model!(|t, y, yp, p| [
            yp[0] + y[0] - y[1],
            y[1] - y[0] + 1e-12 * (y[1] / 0.026).exp_m1()
        ])
    };
    for guess in [-20.0, 0.0, 0.7, 5.0] {
        let mut solver = Ida::any_index(clipper()).build().unwrap();
        let start = solver.init_step(0.0, [5.0, guess], [0.0; 2]).unwrap().y;
        assert_near(
            &start,
            &[5.0, 0.026 * (1e12 * (5.0 - start[1])).ln_1p()],
            1e-12,
        );
    }
}
