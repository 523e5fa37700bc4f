//! Starts that `IDACalcIC` gets wrong or gives up on.

use sundials_ida::{
    Action, Builder, Cause, Constraint, ErrorKind, Ida, InitCond, Model, Scalar, anyhow,
};

use crate::common::checks::*;
use crate::common::suspects::{both_ways, model};
use crate::common::test_set::transistor::{self, Transistor};

/// y and y' as `InitCond::Yp0` corrects them from `guess` and y' = 0.
#[track_caller]
fn corrected<D: 'static>(builder: Builder<'_, D>, marks: &[usize], guess: &[f64]) -> [Vec<f64>; 2] {
    let builder = builder
        .algebraic_vars_idx(marks)
        .compute_initcond(InitCond::Yp0);
    let start = builder
        .build()
        .unwrap()
        .init_step(0.0, guess, vec![0.0; guess.len()])
        .unwrap();
    [start.y.to_vec(), start.ydot.to_vec()]
}

#[track_caller]
fn steady<D: 'static>(builder: Builder<'_, D>, guess: &[f64]) -> Vec<f64> {
    let mut solver = builder.compute_initcond(InitCond::Y0).build().unwrap();
    solver
        .init_step(0.0, guess, vec![0.0; guess.len()])
        .unwrap()
        .y
        .to_vec()
}

/// x' = -x beside one algebraic equation.
fn scalar(law: impl Fn(f64) -> f64 + Send + 'static) -> Builder<'static> {
    Ida::builder(move |_, y, yp, r| (r[0], r[1]) = (yp[0] + y[0], law(y[1])))
}

#[track_caller]
fn assert_relative(got: f64, expected: f64, share: f64) {
    assert_near(got, expected, share * expected.abs());
}

model!(TwoBranches, |_, y, yp, r| {
    r[0] = yp[0] - 1.0 + y[0] / 2.0;
    r[1] = 2.0 * y[1] * y[1] - y[0] - 16.0;
});

#[test]
fn a_steady_state_stays_on_the_branch_of_its_guess() {
    for side in [1.0, -1.0] {
        for builder in both_ways(TwoBranches) {
            assert_all_near(&steady(builder, &[0.1, side]), &[2.0, 3.0 * side], 1e-6);
        }
    }
}

#[test]
fn a_takeover_is_noted_and_counted_and_can_be_turned_off() {
    let builder = || {
        scalar(|p| p - 101325.0)
            .algebraic_vars_idx([1])
            .compute_initcond(InitCond::Yp0)
    };
    let mut solver = builder().build().unwrap();
    let solution = solver.solve_from([0.0, 1.0], [1.0, 0.0]).unwrap();
    assert_all_near(
        solution.values.y.row(1),
        &[(-1.0_f64).exp(), 101325.0],
        1e-5,
    );
    let [note] = &solution.recoveries[..] else {
        panic!("{:?}", solution.recoveries);
    };
    assert!(note.to_string().contains("IDA could not compute"), "{note}");
    assert!(solution.stats.audit_res_evals > 0);
    assert_eq!(solver.solve_from([0.0, 1.0], [1.0, 0.0]).unwrap(), solution);

    let mut plain = builder().safeguards(false).build().unwrap();
    failure(
        plain.solve_from([0.0, 1.0], [1.0, 0.0]),
        ErrorKind::InitCond,
        &[],
    );
}

#[test]
fn a_good_restart_keeps_its_bits_for_a_few_calls() {
    let run = |safeguards: bool| {
        let builder = decay()
            .algebraic_vars_idx([1])
            .compute_initcond(InitCond::Yp0);
        let builder = builder
            .stop_times((1..100).map(|k| 0.01 * f64::from(k)))
            .ontstop(|event| {
                event.y_mut()[0] += 0.5;
                Action::Continue
            });
        let mut solver = builder.safeguards(safeguards).build().unwrap();
        solver.init_step(0.0, [1.0, 0.0], [0.0; 2]).unwrap();
        let at_start = solver.stats().audit_res_evals;
        (at_start, solver.solve_from([0.0, 1.0], [1.0, 0.0]).unwrap())
    };
    let [(calls, checked), (none, plain)] = [true, false].map(run);
    assert_eq!(
        (&checked.values, checked.stats.res_evals),
        (&plain.values, plain.stats.res_evals)
    );
    assert!(
        checked.recoveries.is_empty() && none == 0 && (1..=7).contains(&calls),
        "{calls}"
    );
}

#[derive(Clone, Copy)]
struct Reaction(f64);

impl Model for Reaction {
    fn residual<S: Scalar>(
        &self,
        _: S,
        y: &[S],
        yp: &[S],
        _: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()> {
        (r[0], r[1]) = (yp[0] + y[0] * self.0, yp[1] - y[0] * self.0);
        Ok(())
    }
}

#[test]
fn rates_need_no_time_scale() {
    for rate in (-9..=15).map(|power| 10.0_f64.powi(power)) {
        for (b, atol) in [(0.0, 1e-12), (0.0, 1e-6), (1.0, 1e-12)] {
            for builder in both_ways(Reaction(rate)) {
                let [y, yp] = corrected(builder.atol(atol), &[], &[1.0, b]);
                assert_eq!(y, [1.0, b]);
                assert_all_near(&yp, &[-rate, rate], 1e-3 * rate);
            }
        }
        for (t0, span) in [(0.0, 1.0), (0.0, -1.0), (1e6 / rate, 1.0)] {
            let [builder, _] = both_ways(Reaction(rate));
            let mut solver = builder.compute_initcond(InitCond::Yp0).build().unwrap();
            let solution = solver
                .solve_from([t0, t0 + span / rate], [1.0, 1.0])
                .unwrap();
            assert_relative(solution.values.y[[1, 0]], f64::exp(-span), 1e-4);
        }
    }
}

#[test]
fn algebraic_values_of_any_size_are_found_from_zero() {
    for value in [101325.0, -2e11, 2.5e25, 1e-9] {
        let [y, yp] = corrected(scalar(move |z| z - value), &[1], &[1.0, 0.0]);
        assert_relative(y[1], value, 1e-5);
        assert_near(yp[0], -1.0, 1e-3);
    }
}

#[test]
fn awkward_laws_are_solved_from_ordinary_guesses() {
    type Case = (fn(f64) -> f64, &'static [f64], f64);
    let cases: [Case; 12] = [
        (
            |v| 1e-14 * (v / 0.025).exp_m1() - 1e-3,
            &[-0.5, 0.0, 0.3, 5.0, 50.0],
            0.025 * 1e11_f64.ln_1p(),
        ),
        (
            |t| 1e13 * (-15000.0 / t).exp() - 1.0,
            &[100.0, 300.0, 3000.0],
            15000.0 / 1e13_f64.ln(),
        ),
        (
            |h| h - 1e-14 / h + 1e-3,
            &[0.0, 1e-20, 1e-7, 1e-3, 1.0],
            1e-11,
        ),
        (|h| h - 1e-14 / h - 1e-3, &[0.0, 1e-20, 1e-12, 1.0], 1e-3),
        (
            |c| c.ln() + 20.0,
            &[0.0, 1e-30, 1.0, 1e6],
            (-20.0_f64).exp(),
        ),
        (|z| z * z - 4.0, &[0.0, 1e-9, 1e9], 2.0),
        (|z| z * z * z + 8.0, &[0.0, 1.0, 100.0], -2.0),
        (|z| z * z * z - 3.0 * z + 18.0, &[0.0, 2.0, 1.0], -3.0),
        (|z| z.atan() - 1.0, &[-1e3, 30.0], 1.0_f64.tan()),
        (|q| q.signum() * q.abs().sqrt() + 2.0, &[0.0, 1.0], -4.0),
        (|s| s / (1e-6 + s) + s - 0.500001, &[0.0, 0.1, 10.0], 1e-6),
        (|c| c / (1.0 - c) - 999.0, &[0.0, 0.5], 0.999),
    ];
    for (index, (law, guesses, root)) in cases.into_iter().enumerate() {
        for &guess in guesses {
            let builder = scalar(law)
                .algebraic_vars_idx([1])
                .compute_initcond(InitCond::Yp0);
            let start = builder
                .build()
                .unwrap()
                .init_step(0.0, [1.0, guess], [0.0; 2]);
            let z = start
                .unwrap_or_else(|error| panic!("law {index} from {guess}: {error}"))
                .y[1];
            assert!(
                (z - root).abs() <= 1e-5 * root.abs() + 1e-13,
                "law {index} from {guess}: {z}"
            );
        }
    }
}

#[test]
fn rates_may_enter_in_any_way() {
    let cubic = Ida::builder(|_, y, yp, r| r[0] = yp[0].powi(3) + yp[0] + 1e9 * y[0]);
    assert_relative(corrected(cubic, &[], &[1.0])[1][0], -1e3, 1e-3);
    let square = Ida::builder(|_, y, yp, r| r[0] = yp[0] * yp[0] - 4.0 * y[0]);
    assert_relative(corrected(square, &[], &[1.0])[1][0], 2.0, 1e-3);
    let tiny_mass = Ida::builder(|_, y, yp, r| r[0] = 1e-15 * yp[0] + y[0] - 5.0);
    assert_relative(corrected(tiny_mass, &[], &[1.0])[1][0], 4e15, 1e-3);
}

#[test]
fn constraints_hold_and_pick_the_root() {
    // From left of the vertex, Newton's method heads for -1.
    let builder = scalar(|z| (z + 1.0) * (z - 5.0)).constraints([(1, Constraint::NonNegative)]);
    assert_near(corrected(builder, &[1], &[1.0, 1.0])[0][1], 5.0, 1e-6);

    let builder = scalar(|z| z + 1.0).constraints([(1, Constraint::Positive)]);
    let builder = builder
        .algebraic_vars_idx([1])
        .compute_initcond(InitCond::Yp0);
    let result = builder.build().unwrap().solve_from([0.0, 1.0], [1.0, 1.0]);
    failure(result, ErrorKind::InitCond, &["constraints"]);
}

#[test]
fn equations_without_a_solution_fail_after_bounded_work() {
    let laws: [fn(f64) -> f64; 5] = [
        |z| z * z + 1.0,
        |z| z.exp() + 1.0,
        |z| z.sin() + 2.0,
        |z| 1.0 / z,
        |z| z.signum() + 0.5,
    ];
    for (index, law) in laws.into_iter().enumerate() {
        for mode in [InitCond::Yp0, InitCond::Y0] {
            let mut solver = scalar(law)
                .algebraic_vars_idx([1])
                .compute_initcond(mode)
                .build()
                .unwrap();
            let result = solver.solve_from([0.0, 1.0], [1.0, 2.0]);
            let error = failure(result, ErrorKind::InitCond, &["equation 1"]);
            assert_eq!(error.state().unwrap().y.to_vec(), [1.0, 2.0]);
            assert!(
                !error.to_string().contains("compute_initcond_t0"),
                "{error}"
            );
            let calls = solver.stats().audit_res_evals;
            assert!(calls < 50_000, "law {index}: {calls}");
        }
    }
}

model!(Tracking, |t, y, yp, r| {
    r[0] = yp[0] - y[1];
    r[1] = y[0] - t.exp();
});

model!(
    /// The constraint hides behind a second algebraic variable.
    TrackingAtOneRemove,
    |t, y, yp, r| {
        r[0] = yp[0] - y[1];
        r[1] = y[0] - y[2];
        r[2] = y[2] - t.exp();
    }
);

#[test]
fn index_2_gets_its_multiplier() {
    for builder in both_ways(Tracking) {
        let builder = builder
            .algebraic_vars_idx([1])
            .exclude_algvar_from_error(true);
        let mut solver = builder.compute_initcond(InitCond::Yp0).build().unwrap();
        for (t0, end) in [(0.0_f64, 1.0), (0.0, -1.0), (3.0, 4.0)] {
            let solution = solver.solve_from([t0, end], [t0.exp(), 5.0]).unwrap();
            assert_relative(solution.values.y[[0, 1]], t0.exp(), 1e-6);
            assert_relative(solution.values.y[[1, 0]], f64::exp(end), 1e-5);
        }
        let error = failure(
            solver.solve_from([0.0, 1.0], [2.0, 1.0]),
            ErrorKind::InitCond,
            &["equation 1"],
        );
        assert!(matches!(
            error.findings()[0].cause,
            Cause::HighIndex { index: 2, .. }
        ));
    }
    for builder in both_ways(TrackingAtOneRemove) {
        let [y, _] = corrected(
            builder.exclude_algvar_from_error(true),
            &[1, 2],
            &[1.0, 5.0, 0.0],
        );
        assert_all_near(&y, &[1.0; 3], 1e-6);
    }
}

#[test]
fn index_2_gets_it_on_any_time_scale() {
    for (speed, t0) in [(1e-6, 0.0), (1e3, 0.0), (1e9, 0.0), (1.0, 1e6)] {
        let builder = Ida::builder(move |t, y, yp, r| {
            (r[0], r[1]) = (yp[0] - y[1], y[0] - 2.0 - f64::sin(speed * t + 1.0));
        });
        let builder = builder
            .algebraic_vars_idx([1])
            .exclude_algvar_from_error(true);
        let mut solver = builder.compute_initcond(InitCond::Yp0).build().unwrap();
        let (sin, cos) = f64::sin_cos(speed * t0 + 1.0);
        let start = solver.init_step(t0, [2.0 + sin, 5.0], [0.0; 2]).unwrap();
        assert_near(start.y[1], speed * cos, 1e-4 * speed);
    }
}

model!(
    /// Index 2, with λ and μ last.
    Pendulum,
    |_, y, yp, r| {
        r[0] = yp[0] - y[2] + y[5] * y[0];
        r[1] = yp[1] - y[3] + y[5] * y[1];
        r[2] = yp[2] + y[4] * y[0];
        r[3] = yp[3] + y[4] * y[1] + 9.81;
        r[4] = y[0] * y[2] + y[1] * y[3];
        r[5] = y[0] * y[0] + y[1] * y[1] - 1.0;
    }
);

#[test]
fn a_pendulum_gets_its_tension() {
    for angle in (0..21).map(|k| 0.3 * f64::from(k)) {
        let (sin, cos) = angle.sin_cos();
        for builder in both_ways(Pendulum) {
            let guess = [sin, -cos, 2.0 * cos, 2.0 * sin, 0.0, 0.0];
            let [y, _] = corrected(builder.exclude_algvar_from_error(true), &[4, 5], &guess);
            assert_eq!(y[..4], guess[..4]);
            assert_all_near(&y[4..], &[4.0 + 9.81 * cos, 0.0], 2e-4);
        }
    }
}

model!(
    /// A capacitor between two nodes.
    Floating,
    |_, y, yp, r| {
        let current = yp[0] - yp[1];
        (r[0], r[1]) = (current + y[0] - 1.0, y[1] - current);
    }
);

#[test]
fn a_floating_capacitor_keeps_its_charge_whatever_the_marks() {
    for marks in [&[][..], &[1], &[0], &[0, 1]] {
        for builder in both_ways(Floating) {
            let mut solver = builder
                .algebraic_vars_idx(marks)
                .compute_initcond(InitCond::Yp0)
                .build()
                .unwrap();
            let y = solver.solve_from([0.0, 1.0], [0.0, 0.0]).unwrap().values.y;
            assert_all_near(y.row(0), &[0.5, 0.5], 1e-8);
            assert_near(y[[1, 0]] - y[[1, 1]], 1.0 - (-0.5_f64).exp(), 1e-5);
        }
    }
}

#[test]
fn so_does_one_whose_resistors_have_equations_of_their_own() {
    for capacitance in [1e-12, 1.0, 1e6] {
        let builder = Ida::builder(move |_, y, yp, r| {
            let current = capacitance * (yp[0] - yp[1]);
            (r[0], r[1]) = (current - y[2], y[3] - current);
            (r[2], r[3]) = (1.0 - y[0] - y[2], y[1] - 3.0 * y[3]);
        });
        let [y, yp] = corrected(builder, &[2, 3], &[0.2, 0.0, 0.0, 0.0]);
        assert_all_near(&y, &[0.8, 0.6, 0.2, 0.2], 1e-7);
        assert_relative(yp[0] - yp[1], 0.2 / capacitance, 1e-4);
    }
}

#[test]
fn a_full_mass_matrix_keeps_all_values() {
    let builder = Ida::builder(|_, y, yp, r| {
        r[0] = 2.0 * yp[0] + yp[1] + 3e10 * y[0];
        r[1] = yp[0] + 2.0 * yp[1] + 3e10 * y[1];
    });
    let [y, yp] = corrected(builder, &[], &[1.0, 0.0]);
    assert_eq!(y, [1.0, 0.0]);
    assert_all_near(&yp, &[-2e10, 1e10], 1e4);
}

#[test]
fn the_transistor_amplifier_starts_from_rough_voltages() {
    let (exact, _) = transistor::start();
    let mut random = fastrand::Rng::with_seed(5);
    for draw in 0..40 {
        // The two ends of a coupling capacitor move together, which keeps its charge.
        let mut guess = exact.clone();
        for node in [0, 3, 6] {
            let shift = [0.1, 1.0, 3.0][draw % 3] * (2.0 * random.f64() - 1.0);
            guess[node..node + 2]
                .iter_mut()
                .for_each(|voltage| *voltage += shift);
        }
        let closure = Ida::builder_with(Transistor, |model, t, y, yp, r| {
            model.residual(t, y, yp, &[], r)
        });
        for builder in [closure, Ida::autodiff(Transistor)] {
            let builder = builder.rtol(1e-7).atol(1e-7).max_steps(100_000);
            let mut solver = builder.compute_initcond(InitCond::Yp0).build().unwrap();
            let start = solver.init_step(0.0, &guess, [0.0; 8]).unwrap();
            assert_all_near(&start.y, &exact, 1e-7);
            if draw == 1 {
                let end = solver.step(transistor::END).unwrap();
                for &(node, voltage) in transistor::REFERENCE {
                    assert_near(end.y[node], voltage, 1e-4);
                }
            }
        }
    }
}

#[test]
fn an_unmarked_algebraic_variable_is_found() {
    let [y, yp] = corrected(decay(), &[], &[1.0, 0.0]);
    assert_all_near(y.iter().chain(&yp[..1]), &[1.0, 2.0, -1.0], 1e-8);
}

#[test]
fn a_differential_variable_that_is_marked_is_named() {
    for rate in [1e3, 1e9] {
        let builder = Ida::builder(move |_, y, yp, r| r[0] = yp[0] + rate * (y[0] - 2.0));
        let mut solver = builder
            .algebraic_vars_idx([0])
            .compute_initcond(InitCond::Yp0)
            .build()
            .unwrap();
        failure(
            solver.solve_from([0.0, 1.0], [1.0]),
            ErrorKind::InitCond,
            &["remove y[0]"],
        );
    }
}

#[test]
fn a_wrong_mark_that_ida_leaves_alone_does_no_harm() {
    let builder = Ida::builder(|_, y, yp, r| r[0] = yp[0] + y[0] - 2.0);
    assert_eq!(corrected(builder, &[0], &[1.0]), [[1.0], [1.0]]);
}

#[test]
fn a_closed_system_settles_with_what_it_has() {
    let builder = Ida::builder(|_, y, yp, r| {
        let flow = 3.0 * y[0] - y[1];
        (r[0], r[1]) = (yp[0] + flow, yp[1] - flow);
    });
    assert_all_near(&steady(builder, &[4.0, 0.0]), &[1.0, 3.0], 1e-6);
}

#[test]
fn a_restart_is_corrected_like_a_start() {
    // A source of 5 V is switched on to a diode behind 1 kΩ.
    let builder = Ida::mass_form(&[("charge", 1.0), ("v", 0.0)], |t, y, f| {
        let current = (if t >= 1.0 { 5.0 } else { 0.0 } - y[1]) / 1e3;
        (f[0], f[1]) = (current, current - 4.4e-3 * ((y[1] - 0.6) / 0.025).exp());
    });
    let builder = builder.stop_times([1.0]).ontstop(|event| {
        event.restart();
        Action::Continue
    });
    let solution = builder
        .build()
        .unwrap()
        .solve_from([0.0, 2.0], [0.0, 0.0])
        .unwrap();
    assert_all_near(solution.values.y.row(1), &[4.4e-3, 0.6], 1e-6);
}
