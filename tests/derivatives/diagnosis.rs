//! A failed run names its cause and the remedy, and blames nothing else.

use std::f64::consts::SQRT_2;
use std::time::Instant;

use anyhow::{Result, ensure};
use sundials_ida::{
    Builder, CancelToken, Cause, Error, ErrorKind, Flag, Ida, InitCond, LinSolver, Model, Solution,
};

use crate::common::suspects::*;

fn run<D>(builder: Builder<'_, D>, end: f64, y: &[f64], yp: &[f64]) -> Result<Solution, Error> {
    let result = builder
        .rtol(1e-8)
        .atol(1e-10)
        .build()?
        .solve([0.0, end], y, yp);
    // `--nocapture` shows every message.
    result.inspect_err(|error| println!("{error}\n"))
}

#[track_caller]
fn assert_ends_at(solution: &Solution, expected: &[f64]) {
    for (got, expected) in solution.values.y.row(1).iter().zip(expected) {
        assert!((got - expected).abs() < 1e-6, "{got} is not {expected}");
    }
}

#[track_caller]
fn assert_says(error: &Error, phrases: &[&str]) {
    for phrase in phrases {
        assert!(
            error.to_string().contains(phrase),
            "no \"{phrase}\" in: {error}"
        );
    }
}

/// Asserts that the findings are exactly these, in this order.
macro_rules! assert_causes {
    ($error:expr, [$($cause:pat),*] $(if $guard:expr)?) => {
        let causes: Vec<_> = $error.findings().iter().map(|finding| &finding.cause).collect();
        assert!(matches!(causes[..], [$($cause),*] $(if $guard)?), "{}\n{causes:?}", $error);
    };
}

model!(Cubic, |_, y, yp, r| {
    r[0] = yp[0] + y[1];
    r[1] = y[1].powi(3) + y[1] - y[0].powi(3) - y[0];
});
model!(Tracking, |t, y, yp, r| {
    r[0] = yp[0] - y[1];
    r[1] = y[0] - t.sin();
});
model!(Oscillator, |_, y, yp, r| {
    (r[0], r[1], r[2]) = (yp[0] - y[1], yp[1] - y[2], y[2] + y[0]);
});
model!(DeadEnd, |_, y, yp, r| {
    (r[0], r[1]) = (yp[0] + y[1], y[1] - y[0].sqrt());
});
model!(BadlyScaled, |_, y, yp, r| {
    (r[0], r[1]) = (yp[0] + y[0], (y[1] - y[0] * y[0]) * 1e18);
});

#[test]
fn an_inconsistent_start_names_the_equation_and_the_correction() -> Result<()> {
    for builder in both_ways(Cubic) {
        let error = run(builder.names(["x", "z"]), 1.0, &[2.0, 0.0], &[0.0; 2]).unwrap_err();
        assert_eq!(error.t(), Some(0.0));
        assert_causes!(error, [Cause::InconsistentStart { equation: 1, residual: -10.0, equations, .. }]
            if equations == &[1]);
        let phrases = [
            "looks inconsistent",
            "equation 1 (z)",
            "-10",
            "compute_initcond",
        ];
        assert_says(&error, &phrases);
    }
    for builder in both_ways(Cubic) {
        let builder = builder
            .algebraic_vars_idx([1])
            .compute_initcond(InitCond::Yp0);
        assert_ends_at(
            &run(builder, 1.0, &[2.0, 0.0], &[0.0; 2])?,
            &[0.735_758_9; 2],
        );
    }
    Ok(())
}

#[test]
fn the_scale_of_an_equation_neither_draws_blame_nor_hides_it() {
    // Rounding leaves -1.73 in equation 1. Equation 2 is the inconsistent one.
    let builder = Ida::builder(|t, y, yp, r| {
        r[2] = 1e-18 * (y[2] - 1.0);
        BadlyScaled.residual(t, y, yp, &[], r)
    });
    let error = run(builder, 1.0, &[0.1, 0.01, 2.0], &[-0.1, -0.02, 0.0]).unwrap_err();
    assert_causes!(error, [Cause::InconsistentStart { equation: 2, equations, .. }] if equations == &[2]);

    for builder in both_ways(BadlyScaled) {
        let builder = builder.first_step_size(0.5).min_step_size(0.5);
        let error = run(builder, 1.0, &[0.1, 0.01], &[-0.1, -0.02]).unwrap_err();
        assert_eq!(error.t(), Some(0.0));
        assert!(!error.to_string().contains("inconsistent"), "{error}");
        assert_says(&error, &["min_step_size"]);
    }
}

#[test]
fn index_two_is_named_with_a_remedy_that_works() -> Result<()> {
    let (y, yp) = ([0.0, 1.0], [1.0, 0.0]);
    for builder in both_ways(Tracking) {
        let error = run(builder, 1.0, &y, &yp).unwrap_err();
        assert_causes!(error, [Cause::HighIndex { index: 2, constraints, variables, .. }, ..]
            if constraints == &[1] && variables == &[1]);
        assert_says(&error, &["index 2", "exclude_algvar_from_error(true)"]);
    }
    for builder in both_ways(Tracking) {
        let builder = builder
            .algebraic_vars_idx([1])
            .exclude_algvar_from_error(true);
        assert_ends_at(&run(builder, 1.0, &y, &yp)?, &[0.841_471, 0.540_302_3]);
    }
    for builder in both_ways(DoublePendulum) {
        let (y, yp) = pendulum_start(12);
        let error = run(builder, 10.0, &y, &yp).unwrap_err();
        assert_causes!(error, [Cause::HighIndex { index: 2, constraints, variables, .. }, ..]
            if constraints == &[8, 9, 10, 11] && variables == constraints);
    }
    Ok(())
}

#[test]
fn index_three_is_named_with_a_remedy_that_works() -> Result<()> {
    model!(Pendulum, |_, y, yp, r| {
        (r[0], r[1]) = (yp[0] - y[2], yp[1] - y[3]);
        (r[2], r[3]) = (yp[2] + y[4] * y[0], yp[3] + y[4] * y[1] + 1.0);
        r[4] = y[0] * y[0] + y[1] * y[1] - 1.0;
    });
    let (y, yp) = ([1.0, 0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, -1.0, 0.0]);
    for builder in both_ways(Pendulum) {
        let error = run(builder.names(["x", "y", "u", "v", "la"]), 1.0, &y, &yp).unwrap_err();
        assert_causes!(error, [Cause::HighIndex { index: 3, constraints, variables, .. }, ..]
            if constraints == &[4] && variables == &[2, 3, 4]);
        assert_says(&error, &["index 3", "equation 4 (la)", "time derivatives"]);
    }
    let reduced = Ida::builder(|t, y, yp, r| {
        Pendulum.residual(t, y, yp, &[], r)?;
        r[4] = y[2] * y[2] + y[3] * y[3] - y[1] - y[4] * (y[0] * y[0] + y[1] * y[1]);
        Ok(())
    });
    assert_ends_at(&run(reduced, 1.854_074_7, &y, &yp)?, &[0.0, -1.0, -SQRT_2]);
    Ok(())
}

#[test]
fn a_low_step_limit_comes_with_an_estimate() -> Result<()> {
    let (y, yp) = ([1.0, 0.0, -1.0], [0.0, -1.0, 0.0]);
    for (limited, free) in both_ways(Oscillator).into_iter().zip(both_ways(Oscillator)) {
        let error = run(limited.max_steps(500), 100.0, &y, &yp).unwrap_err();
        let solution = run(free.max_steps(10_000), 100.0, &y, &yp)?;
        assert!((solution.values.y[[1, 0]] - 100_f64.cos()).abs() < 1e-5);
        let steps = solution.stats.steps;
        assert_causes!(error, [Cause::StepLimit { steps_needed, .. }]
            if (steps / 2..steps * 2).contains(steps_needed));
        assert_says(&error, &["at t = ", "with a step of", "Raise `max_steps`"]);
        assert_eq!(error.partial().unwrap().values.t.len(), 1);
    }
    Ok(())
}

#[test]
fn a_dead_end_is_a_stall() -> Result<()> {
    let (y, yp) = ([1.0, 1.0], [-1.0, -0.5]);
    for limit in [500, usize::MAX] {
        for builder in both_ways(DeadEnd) {
            let error = run(builder.max_steps(limit), 3.0, &y, &yp).unwrap_err();
            assert!((error.t().unwrap() - 2.0).abs() < 1e-3);
            assert_causes!(
                error,
                [
                    Cause::Stalled { .. },
                    Cause::NonFiniteResidual { equation: 1, .. }
                ]
            );
        }
    }
    let [builder, _] = both_ways(DeadEnd);
    let error = run(builder, 3.0, &y, &yp).unwrap_err();
    assert_says(&error, &["with a step of", "Time has stalled", "rootfn"]);
    let [builder, _] = both_ways(DeadEnd);
    let solution = run(
        builder.rootfn(1, |_, y, _, g| g[0] = y[0] - 1e-4),
        3.0,
        &y,
        &yp,
    )?;
    assert_eq!(solution.flag, Flag::RootReturn);
    assert!((solution.roots.t[0] - 1.98).abs() < 1e-5);
    Ok(())
}

#[test]
fn krylov_without_a_preconditioner_is_told_to_get_one() -> Result<()> {
    let (u, up) = heat_start(2001);
    let solve = |linsolver| {
        let [builder, _] = both_ways(Heat);
        let builder = builder.rtol(1e-6).atol(1e-8).max_steps(500);
        (builder.linsolver(linsolver).build()?).solve([0.0, 0.1], &u, &up)
    };
    let error = solve(LinSolver::spgmr()).unwrap_err();
    println!("{error}\n");
    assert_causes!(
        error,
        [
            Cause::NoPreconditioner { failures: 1.., .. },
            Cause::StepLimit { .. }
        ]
    );
    assert_says(&error, &["band_preconditioner", "direct solver"]);
    for remedy in [
        LinSolver::spgmr().band_preconditioner(1, 1),
        LinSolver::auto(),
    ] {
        assert!((solve(remedy)?.values.y[[1, 1000]] - 0.372_708).abs() < 1e-5);
    }
    Ok(())
}

#[test]
fn a_nan_is_traced_to_its_entry() {
    let builder = Ida::builder(|_, y, yp, r| (r[0], r[1]) = (yp[0], yp[1] + y[0].ln()));
    let error = run(builder.names(["c", "g"]), 1.0, &[-1.0, 0.0], &[0.0; 2]).unwrap_err();
    assert_causes!(error, [Cause::NonFiniteResidual { equation: 1, .. }]);
    assert_eq!(error.to_string().matches("r[1] (g) = NaN").count(), 1);
}

#[test]
fn the_variable_that_jumps_or_blows_up_dominates_the_error() {
    let jump = Ida::builder(|t, y, yp, r| {
        (r[0], r[1]) = (yp[0] + y[0], y[1] - if t < 0.5 { 0.0 } else { 1.0 });
    });
    let error = run(jump.min_step_size(1e-9), 1.0, &[1.0, 0.0], &[-1.0, 0.0]).unwrap_err();
    assert_causes!(error, [.., Cause::DominantError { variable: 1, share, .. }] if *share > 0.99);

    let blow_up = Ida::builder(|_, y, yp, r| (r[0], r[1]) = (yp[0] - y[0] * y[0], yp[1] + y[1]));
    let error = run(blow_up.max_steps(2000), 2.0, &[1.0, 1.0], &[1.0, -1.0]).unwrap_err();
    assert_causes!(
        error,
        [
            Cause::Stalled { .. },
            Cause::DominantError { variable: 0, .. }
        ]
    );
}

#[test]
fn a_singular_matrix_names_equations_and_variables() {
    model!(Forgotten, |_, y, yp, r| {
        (r[0], r[1], r[2]) = (yp[0] + y[0], y[1] - 1.0, y[1] * y[1] - 1.0);
    });
    model!(Redundant, |_, y, yp, r| {
        r[0] = yp[0] + y[0];
        r[1] = y[1] + y[3] * 2.0 - y[0];
        r[2] = y[2] - y[0];
        r[3] = (y[1] + y[3] * 2.0 - y[0]) * 1024.0;
    });
    for builder in both_ways(Forgotten) {
        let error = run(builder, 1.0, &[1.0; 3], &[-1.0, 0.0, 0.0]).unwrap_err();
        assert_causes!(error, [Cause::SingularMatrix { structural: true, equations, variables, .. }]
            if equations == &[1, 2] && variables == &[2]);
    }
    for builder in both_ways(Redundant) {
        let error = run(
            builder,
            1.0,
            &[1.0, 1.0, 1.0, 0.0],
            &[-1.0, -1.0, -1.0, 0.0],
        )
        .unwrap_err();
        assert_causes!(error, [Cause::SingularMatrix { structural: false, equations, variables, .. }, ..]
            if equations == &[1, 3] && variables == &[1, 3]);
    }
}

#[test]
fn wrong_algebraic_marks_are_listed() {
    for builder in both_ways(Cubic) {
        let builder = builder
            .algebraic_vars_idx([0])
            .compute_initcond(InitCond::Yp0);
        let error = run(builder, 1.0, &[2.0, 0.0], &[0.0; 2]).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InitCond);
        assert_causes!(error, [Cause::AlgebraicMarks { missing, surplus, .. }, ..]
            if missing == &[1] && surplus == &[0]);
    }
}

#[test]
fn the_notebook_jacobian_is_blamed_for_its_one_entry() {
    let (y, yp) = pendulum_start(10);
    for builder in both_ways(DoublePendulum) {
        let builder = builder.jacfn(|_, y, _, _, cj, jac| notebook_jacobian(y, cj, jac));
        let error = run(
            builder.names(PENDULUM_NAMES).max_steps(5000),
            300.0,
            &y,
            &yp,
        )
        .unwrap_err();
        assert_causes!(error, [Cause::WrongJacobian { entries, .. }, _]
            if entries.iter().map(|entry| (entry.row, entry.column)).eq([(9, 3)]));
        assert_says(&error, &["jac[[9, 3]] (equation la2, variable y2)"]);
    }
}

#[test]
fn a_sound_problem_is_blamed_only_for_its_step_limit() {
    fn sweep<M: Model + Copy + Send + 'static>(
        model: M,
        configure: fn(Builder<'static, M>) -> Builder<'static, M>,
        end: f64,
        (y, yp): (Vec<f64>, Vec<f64>),
    ) {
        for limit in (1..40).chain((40..1500).step_by(97)) {
            for builder in both_ways(model) {
                let builder = configure(builder).rtol(1e-8).atol(1e-10).max_steps(limit);
                match builder.build().unwrap().solve([0.0, end], &y, &yp) {
                    Ok(_) => assert!(limit > 20),
                    Err(error) => {
                        assert_causes!(error, [Cause::StepLimit { .. }]);
                    }
                }
            }
        }
    }
    model!(VanDerPol, |_, y, yp, r| {
        (r[0], r[1]) = (
            yp[0] - y[1],
            yp[1] - (-y[0] * y[0] + 1.0) * y[1] * 1e3 + y[0],
        );
    });
    model!(
        /// Of index 1, though its constraint has to be differentiated to reach an ODE in x and y.
        SharedRate,
        |t, y, yp, r| {
            (r[0], r[1], r[2]) = (yp[0] + yp[1] - t.cos() * 2.0, y[0] - y[1], y[2] - y[0]);
        }
    );
    let robertson = || (vec![1.0, 0.0, 0.0], vec![-0.04, 0.04, 0.0]);
    sweep(Robertson, |b| b, 4e8, robertson());
    sweep(
        Robertson,
        |b| b.jacfn(|_, y, _, _, cj, jac| robertson_jacobian(y, cj, jac)),
        4e8,
        robertson(),
    );
    sweep(
        DoublePendulum,
        |b| b.jacfn(|_, y, _, _, cj, jac| pendulum_jacobian(y, cj, jac)),
        300.0,
        pendulum_start(10),
    );
    sweep(
        DoublePendulum,
        |b| {
            b.algebraic_vars_idx(8..12)
                .exclude_algvar_from_error(true)
                .first_step_size(1e-6)
        },
        300.0,
        pendulum_start(12),
    );
    sweep(
        Heat,
        |b| {
            b.linsolver(LinSolver::band(1, 1))
                .jacfn(|_, _, _, _, cj, jac| heat_jacobian(cj, jac))
        },
        1.0,
        heat_start(101),
    );
    sweep(
        BadlyScaled,
        |b| b,
        10.0,
        (vec![0.1, 0.01], vec![-0.1, -0.02]),
    );
    sweep(VanDerPol, |b| b, 3000.0, (vec![2.0, 0.0], vec![0.0, -2.0]));
    sweep(SharedRate, |b| b, 100.0, (vec![0.0; 3], vec![1.0; 3]));
}

/// Decay of any size that counts its calls, and hands each count to `on_call`.
fn counting<'a>(mut on_call: impl FnMut(u64) -> Result<()> + Send + 'a) -> Builder<'a, u64> {
    Ida::builder_with(0, move |calls, _, y, yp, r| {
        *calls += 1;
        (0..y.len()).for_each(|i| r[i] = yp[i] + y[i]);
        on_call(*calls)
    })
    .linsolver(LinSolver::band(0, 0))
}

/// The outcome, the calls by the run itself, and those beyond.
fn count(builder: Builder<'_, u64>, n: usize) -> (Result<Solution, Error>, u64, u64) {
    let mut solver = builder.build().unwrap();
    let result = solver.solve([0.0, 1.0], vec![1.0; n], vec![-1.0; n]);
    let stats = solver.stats();
    let own = stats.res_evals + stats.lin_res_evals + stats.audit_res_evals;
    (result, own, solver.data() - own)
}

#[test]
fn the_diagnosis_costs_nothing_on_success_and_little_on_a_large_failure() {
    let plain = || counting(|_| Ok(()));
    assert!(matches!(count(plain(), 2), (Ok(_), _, 0)));
    assert!(matches!(count(plain().max_steps(3), 2), (Err(_), _, 1..30)));
    assert!(matches!(
        count(plain().max_steps(3), 200_000),
        (Err(_), _, 0..=5)
    ));

    let (result, _, extra) = count(plain().max_steps(3).diagnose(false), 2);
    let error = result.unwrap_err();
    assert_eq!((extra, error.findings().len()), (0, 0));
    assert_says(&error, &["raise `max_steps`"]);
}

#[test]
fn only_a_panic_during_the_diagnosis_replaces_the_error() {
    let (_, own, extra) = count(counting(|_| Ok(())).max_steps(3), 2);
    for last in own + 1..=own + extra {
        let token = CancelToken::new();
        let failing = counting(|calls| {
            ensure!(calls < last, "no more");
            Ok(())
        });
        let panicking = counting(|calls| match calls < last {
            true => Ok(()),
            false => std::panic::resume_unwind(Box::new(())),
        });
        let cancelling = counting(|calls| {
            (calls == last).then(|| token.cancel());
            Ok(())
        });
        let mut solver = panicking.max_steps(3).build().unwrap();
        let run = std::panic::AssertUnwindSafe(|| solver.solve([0.0, 1.0], [1.0; 2], [-1.0; 2]));
        assert!(std::panic::catch_unwind(run).is_err_and(|payload| payload.is::<()>()));
        for builder in [failing, cancelling] {
            let mut solver = builder.max_steps(3).build().unwrap();
            solver.set_cancel(token.clone());
            let error = solver.solve([0.0, 1.0], [1.0; 2], [-1.0; 2]).unwrap_err();
            assert_eq!(
                (error.kind(), *solver.data()),
                (ErrorKind::TooMuchWork, last)
            );
            assert_causes!(error, [Cause::StepLimit { .. }]);
        }
    }
}

#[test]
fn a_deadline_draws_no_diagnosis() -> Result<()> {
    let mut solver = Ida::autodiff(Oscillator).build()?;
    solver.init_step(0.0, [1.0, 0.0, -1.0], [0.0, -1.0, 0.0])?;
    solver.set_deadline(Instant::now());
    let error = solver.step(1.0).unwrap_err();
    assert_eq!(
        (error.kind(), error.findings().len()),
        (ErrorKind::Cancelled, 0)
    );
    Ok(())
}

#[test]
fn a_garbled_problem_still_gets_a_short_message() {
    const VALUES: [f64; 10] = [0.0, 0.0, 0.0, 1.0, -1.0, 0.3, 1e-300, -1e300, 1e18, 1e-18];
    let mut findings = 0;
    for seed in 0..1500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (n, erratic) = (rng.usize(1..6), rng.bool());
        let mut draw = |len| -> Vec<f64> { (0..len).map(|_| VALUES[rng.usize(..10)]).collect() };
        let (a, b, y, yp) = (draw(n * n), draw(n), draw(n), draw(n));
        let mut builder = Ida::builder(|_, y, yp, r| {
            for (i, r) in r.iter_mut().enumerate() {
                *r = b[i] * yp[i] + (0..n).map(|j| a[i * n + j] * y[j]).sum::<f64>();
                if erratic && rng.u8(..30) == 0 {
                    *r = f64::from_bits(rng.u64(..)) / VALUES[rng.usize(..10)];
                }
            }
        });
        if seed % 3 == 0 {
            builder =
                builder.jacfn(|_, _, _, _, cj, jac| (0..n).for_each(|i| jac[[i, i]] = cj * b[i]));
        }
        if seed % 4 == 0 {
            builder = builder.compute_initcond(InitCond::Yp0);
        }
        let end = [1.0, -1e200, 1e-200][seed as usize / 12 % 3];
        if let Err(error) = builder
            .max_steps(20)
            .build()
            .unwrap()
            .solve([0.0, end], y, yp)
        {
            findings += error.findings().len();
            assert!(error.to_string().len() < 1500, "{error}");
        }
    }
    assert!(findings > 500, "{findings}");
}
