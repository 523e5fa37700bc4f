//! Problems of the Test Set for IVP Solvers, as they stand, against their published references.

use sundials_ida::{Ida, Model, Structure};

use crate::common::test_set::{andrews, caraxis, transistor, tube};

/// The correct digits of the worst variable at the end, and the structure. The measure is the test
/// set's own for mixed tolerances: the error over atol/rtol + |y|.
fn digits(
    model: impl Model,
    y0: Vec<f64>,
    end: f64,
    reference: &[(usize, f64)],
) -> (f64, Structure) {
    let mut solver = Ida::any_index(model).rtol(1e-8).atol(1e-8).build().unwrap();
    let run = solver.solve_from([0.0, end], y0).unwrap();
    let errors = reference
        .iter()
        .map(|&(j, value)| (run.values.y[[1, j]] - value).abs() / (1.0 + value.abs()));
    (
        -errors.fold(0.0, f64::max).log10(),
        solver.structure().unwrap().clone(),
    )
}

#[test]
fn the_car_axis() {
    let (digits, found) = digits(
        caraxis::CarAxis,
        caraxis::start().0,
        caraxis::END,
        caraxis::REFERENCE,
    );
    assert!(digits >= 4.5, "{digits}");
    assert_eq!((found.index, found.degrees_of_freedom), (3, 4));
}

#[test]
fn the_water_tubes() {
    let (digits, found) = digits(tube::Tube, tube::start().0, tube::END, tube::REFERENCE);
    assert!(digits >= 4.5, "{digits}");
    assert_eq!((found.index, found.degrees_of_freedom), (2, 9));
}

#[test]
fn the_transistor_amplifier_with_its_three_floating_capacitors() {
    let (y0, _) = transistor::start();
    let (digits, found) = digits(
        transistor::Transistor,
        y0,
        transistor::END,
        transistor::REFERENCE,
    );
    assert!(digits >= 4.5, "{digits}");
    assert_eq!((found.index, found.degrees_of_freedom), (1, 5));
}

#[test]
fn andrews_squeezer_from_its_lagrangian_and_rough_angles() {
    let builder = Ida::lagrangian(andrews::Andrews).hold(["theta"]);
    let mut solver = builder.rtol(1e-8).atol(1e-8).build().unwrap();
    let run = solver.solve_from([0.0, andrews::END], andrews::rough_start());
    let y = run.unwrap().values.y;
    assert!((y[[0, 0]] + 0.0617138900142764).abs() < 1e-14);
    assert!((y[[0, 14]] + 98.5668703962411).abs() < 1e-9);
    for &(j, value) in andrews::REFERENCE {
        assert!(
            (y[[1, j]] / value - 1.0).abs() < 1e-5,
            "{} for {value}",
            y[[1, j]]
        );
    }
}
