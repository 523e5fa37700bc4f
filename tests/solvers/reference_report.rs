//! What `compare_with_c` reports, and that its C side is as safe as `solve`.
#![cfg(feature = "reference")]

use std::panic::{AssertUnwindSafe, catch_unwind};

use sundials_ida::anyhow::{Result, anyhow, bail};
use sundials_ida::reference::Comparison;
use sundials_ida::{
    Action, Builder, CancelToken, ErrorKind, Flag, Ida, InitCond, LinSolver, Recoverable,
};

use crate::common::problems::{Classic, Heat, Robertson, Rod};

const TIMES: [f64; 4] = [0.0, 0.5, 1.0, 2.0];

fn decay() -> Builder<'static> {
    Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0])
}

fn compare<D>(builder: Builder<'_, D>) -> Comparison {
    builder
        .build()
        .unwrap()
        .compare_with_c(TIMES, [1.0], [-1.0])
        .unwrap()
}

/// The user data is true during the C run.
fn compare_by_side(builder: Builder<'_, bool>) -> Result<Comparison, sundials_ida::Error> {
    builder
        .build()?
        .compare_with_c_resetting(TIMES, [1.0], [-1.0], |in_c| *in_c = true)
}

#[track_caller]
fn assert_prints(comparison: &Comparison, parts: &[&str]) {
    let report = comparison.to_string();
    let words = report.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(words.contains(part), "no {part:?} in:\n{report}");
    }
}

#[test]
fn an_equal_run_says_so_with_its_counters() {
    let comparison = compare(decay());
    assert!(comparison.is_equal());
    assert_eq!(
        (
            comparison.largest_difference(),
            comparison.first_differing_row()
        ),
        (None, None)
    );
    let steps = comparison.c().solution.stats.steps;
    assert!(steps > 10);
    assert_prints(
        &comparison,
        &[
            "Equal to C IDA",
            "output rows 4 4",
            &format!("steps {steps} {steps}"),
        ],
    );
}

#[test]
fn a_residual_that_does_not_repeat_itself_is_detected() {
    let drifting = Ida::builder_with(false, |&mut in_c, t, y, yp, r| {
        r[0] = yp[0] + y[0]
            - if in_c {
                0.01 * (t - 1.0).max(0.0).powi(2)
            } else {
                0.0
            };
    });
    let comparison = compare_by_side(
        drifting
            .names(["level"])
            .stop_times([1.0])
            .ontstop(|_| Action::Continue),
    )
    .unwrap();
    assert!(!comparison.is_equal() && comparison.caveats().is_empty());
    assert!(comparison.events_are_equal() && comparison.endings_are_equal());
    assert_eq!(comparison.first_differing_row(), Some(3));
    let largest = comparison.largest_difference().unwrap();
    assert_eq!((largest.row, largest.variable, largest.t), (3, 0, 2.0));
    let closed_form = 0.01 * (1.0 - 2.0 * f64::exp(-1.0));
    assert!((largest.c - largest.wrapper - closed_form).abs() < 1e-5);
    assert_prints(
        &comparison,
        &["NOT equal", "level", "First row that differs: 3, at t = 2"],
    );
}

#[test]
fn a_root_that_moves_by_a_trifle_is_detected() {
    let builder = Ida::builder_with(false, |_, _t, y, yp, r| r[0] = yp[0] + y[0])
        .rootfn_with(1, |&mut in_c, _, y, _, g| {
            g[0] = y[0] - if in_c { 0.5 + 1e-12 } else { 0.5 }
        })
        .onroot(|_| Action::Continue);
    let comparison = compare_by_side(builder).unwrap();
    assert!(!comparison.is_equal() && !comparison.events_are_equal());
    assert_eq!(comparison.first_differing_row(), None);
    assert_prints(&comparison, &["First root that differs: 0"]);
}

#[test]
fn failed_runs_are_compared() {
    let late = |trouble: fn(&mut f64) -> Result<()>| {
        Ida::builder(move |t, y, yp, r| {
            r[0] = yp[0] + y[0];
            if t > 1.5 { trouble(&mut r[0]) } else { Ok(()) }
        })
    };
    let unsolvable = Ida::builder(|_t, y, _yp, r| r[0] = 1.0 + y[0] * y[0]);
    let failures = [
        (decay().max_steps(5), ErrorKind::TooMuchWork),
        (decay().rtol(1e-20).atol(1e-20), ErrorKind::TooMuchAcc),
        (
            decay().first_step_size(0.4).max_err_test_fails(3),
            ErrorKind::ErrFail,
        ),
        (
            decay().first_step_size(0.4).min_step_size(0.4),
            ErrorKind::ErrFail,
        ),
        (late(|_| bail!("no data")), ErrorKind::Callback),
        (
            late(|_| bail!(Recoverable)).max_conv_fails(1),
            ErrorKind::Callback,
        ),
        (
            late(|r| {
                *r = f64::NAN;
                Ok(())
            })
            .max_conv_fails(2),
            ErrorKind::ConvFail,
        ),
        (Ida::builder(|_t, _y, _yp, _r| ()), ErrorKind::Callback),
        (
            decay().rootfn(1, |t, _, _, g| g[0] = (1.5 - t).sqrt()),
            ErrorKind::Callback,
        ),
        (
            decay().tstop(0.7).ontstop(|_| Err(anyhow!("no"))),
            ErrorKind::Callback,
        ),
        (
            decay().tstop(0.7).ontstop(|event| {
                event.y_mut()[0] = f64::NAN;
                Action::Continue
            }),
            ErrorKind::InvalidInput,
        ),
        (
            decay().tstop(0.7).ontstop(|event| {
                event.set_tstop(0.1);
                Action::Continue
            }),
            ErrorKind::InvalidInput,
        ),
        (
            decay()
                .stop_times([0.1, 0.2, 0.3])
                .ontstop(|_| Action::Continue)
                .max_events(2),
            ErrorKind::LimitExceeded,
        ),
        (
            unsolvable
                .algebraic_vars_idx([0])
                .compute_initcond(InitCond::Yp0),
            ErrorKind::InitCond,
        ),
    ];
    for (index, (builder, kind)) in failures.into_iter().enumerate() {
        let comparison = compare(builder);
        let found = comparison
            .wrapper()
            .error
            .as_ref()
            .map(|error| error.kind());
        assert!(
            comparison.is_equal() && found == Some(kind),
            "{index}, {found:?}: {comparison}"
        );
        assert_eq!(comparison.c().solution.flag, Flag::Failed);
        assert_prints(&comparison, &["sundials-ida failed", "C IDA failed"]);
    }
}

/// The problem with every callback, of which one calls `trouble` during the C run.
fn troubled(culprit: &'static str, trouble: fn() -> Result<()>) -> Builder<'static, bool> {
    let hook = move |name: &str, in_c: bool| {
        if in_c && name == culprit {
            trouble()
        } else {
            Ok(())
        }
    };
    let builder = Ida::builder_with(false, move |in_c, _t, y, yp, r| {
        r[0] = yp[0] + y[0];
        hook("residual", *in_c)
    })
    .rootfn_with(1, move |in_c, _, y, _, g| {
        g[0] = y[0] - 0.5;
        hook("roots", *in_c)
    })
    .onroot(move |event| hook("onroot", *event.data()).map(|()| Action::Continue));
    if culprit == "jacobian" {
        return builder.jacfn_with(move |in_c, _, _, _, _, cj, jac| {
            jac[[0, 0]] = cj + 1.0;
            hook("jacobian", *in_c)
        });
    }
    (builder.linsolver(LinSolver::spgmr()))
        .prec_setupfn(move |in_c, _| hook("prec_setup", *in_c))
        .prec_solvefn(move |in_c, at, r, z| {
            z[0] = r[0] / (at.cj + 1.0);
            hook("prec_solve", *in_c)
        })
        .jac_times_setupfn(move |in_c, _| hook("jac_times_setup", *in_c))
        .jac_times_vecfn(move |in_c, at, v, jv| {
            jv[0] = (at.cj + 1.0) * v[0];
            hook("jac_times", *in_c)
        })
}

const CALLBACKS: [&str; 8] = [
    "residual",
    "jacobian",
    "roots",
    "onroot",
    "prec_setup",
    "prec_solve",
    "jac_times_setup",
    "jac_times",
];

#[test]
fn an_error_in_any_callback_of_the_c_run_arrives_intact() {
    for culprit in CALLBACKS {
        let comparison = compare_by_side(troubled(culprit, || bail!(std::fmt::Error))).unwrap();
        assert!(comparison.wrapper().error.is_none() && !comparison.endings_are_equal());
        let error = comparison.c().error.as_ref().expect(culprit);
        assert!(
            error.callback_error().unwrap().is::<std::fmt::Error>(),
            "{culprit}"
        );
    }
}

#[test]
fn a_panic_in_any_callback_of_the_c_run_resumes_and_the_solver_lives_on() {
    for culprit in CALLBACKS {
        let builder = troubled(culprit, || std::panic::resume_unwind(Box::new(42_u8)));
        let mut solver = builder.build().unwrap();
        let run = || solver.compare_with_c_resetting(TIMES, [1.0], [-1.0], |in_c| *in_c = true);
        let panic = catch_unwind(AssertUnwindSafe(run)).expect_err(culprit);
        assert_eq!(panic.downcast_ref(), Some(&42_u8));
        *solver.data_mut() = false;
        assert!(
            solver
                .compare_with_c(TIMES, [1.0], [-1.0])
                .unwrap()
                .is_equal()
        );
    }
}

#[test]
fn cancelling_either_run_is_an_error() {
    for before_wrapper in [true, false] {
        let (token, mut solver) = (CancelToken::new(), decay().build().unwrap());
        solver.set_cancel(token.clone());
        if before_wrapper {
            token.cancel();
        }
        let outcome = solver.compare_with_c_resetting(TIMES, [1.0], [-1.0], |()| token.cancel());
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
    }
}

#[test]
fn bad_input_and_sizes_beyond_a_limit_are_errors() {
    let kind = |builder: Builder<'_>, times: &[f64], [y0, yp0]: [Vec<f64>; 2]| {
        builder
            .build()
            .unwrap()
            .compare_with_c(times, y0, yp0)
            .unwrap_err()
            .kind()
    };
    let start = || [vec![1.0], vec![-1.0]];
    for times in [&[][..], &[0.0, 2.0, 1.0], &[0.0, f64::NAN]] {
        assert_eq!(kind(decay(), times, start()), ErrorKind::InvalidInput);
    }
    assert_eq!(
        kind(decay(), &TIMES, [vec![1.0], vec![]]),
        ErrorKind::InvalidInput
    );
    assert_eq!(
        kind(decay().tstop(-1.0), &TIMES, start()),
        ErrorKind::InvalidInput
    );
    assert_eq!(
        kind(decay().max_output_bytes(10), &TIMES, start()),
        ErrorKind::LimitExceeded
    );

    // A ring fits the limit as a pattern, but C IDA would need a dense matrix for it.
    let n = 300;
    let ring =
        Ida::builder(move |_t, y, yp, r| (0..n).for_each(|i| r[i] = yp[i] + y[i] - y[(i + 1) % n]));
    let builder = ring.linsolver(LinSolver::auto()).max_matrix_bytes(400_000);
    let error = builder
        .build()
        .unwrap()
        .compare_with_c(TIMES, vec![1.0; n], vec![0.0; n])
        .unwrap_err();
    assert_eq!(error.kind(), ErrorKind::LimitExceeded);
    assert!(
        error.to_string().contains("the C driver's matrix"),
        "{error}"
    );
}

#[test]
fn stalled_time_ends_the_c_run_too() {
    let wall = Ida::builder(|t, y, yp, r| {
        r[0] = if t < 0.75 { yp[0] + y[0] } else { f64::NAN };
    });
    let comparison = compare(wall.max_steps(usize::MAX).max_conv_fails(1000));
    assert_eq!(comparison.c().error.as_ref().unwrap().code(), Some(-1));
    assert_eq!(comparison.first_differing_row(), None);
    assert_prints(&comparison, &["the C run was given up"]);
}

#[test]
fn events_that_pile_up_end_the_c_run_too() {
    let ball = Ida::mass_form(&[("height", 1.0), ("speed", 1.0)], |_t, y, f| {
        f.copy_from_slice(&[y[1], -9.8])
    })
    .rootfn(1, |_t, y, _yp, g| g[0] = y[0])
    .root_directions([Some(sundials_ida::Direction::Falling)])
    .onroot(|bounce| {
        bounce.y_mut()[1] *= -0.5;
        Action::Continue
    });
    let comparison = ball
        .build()
        .unwrap()
        .compare_with_c([0.0, 2.0, 4.0], [4.9, 0.0], [0.0, -9.8])
        .unwrap();
    assert_eq!(
        comparison.wrapper().error.as_ref().unwrap().kind(),
        ErrorKind::EventPileUp
    );
    assert_eq!(comparison.largest_difference(), None);
    assert_prints(&comparison, &["a check that C IDA lacks"]);
}

#[test]
fn endless_events_in_the_c_run_alone_are_given_up() {
    let builder = Ida::builder_with(false, |_, _t, y, yp, r| r[0] = yp[0] + y[0])
        .tstop(0.7)
        .ontstop(|event| {
            let next = event.data().then(|| event.t() + 1e-12);
            event.set_tstop(next);
            Action::Continue
        });
    let comparison = compare_by_side(builder).unwrap();
    assert_eq!(
        comparison.c().error.as_ref().unwrap().kind(),
        ErrorKind::EventPileUp
    );
}

#[test]
fn a_handler_that_changes_the_data_draws_a_caveat() {
    let builder = Ida::builder_with(1.0, |rate, _t, y, yp, r| r[0] = yp[0] + *rate * y[0])
        .compute_initcond(InitCond::Yp0)
        .tstop(0.7)
        .ontstop(|event| {
            *event.data_mut() *= 2.0;
            event.restart();
            Action::Continue
        });
    let comparison = compare(builder);
    assert!(!comparison.is_equal());
    assert_prints(&comparison, &["compare_with_c_resetting"]);
}

#[test]
fn what_c_lacks_runs_in_the_nearest_form() {
    fn check<D>(problem: &impl Classic, builder: Builder<'_, D>, caveat: &str) {
        let [y0, yp0] = problem.start();
        let comparison = builder
            .build()
            .unwrap()
            .compare_with_c(problem.times(), y0, yp0)
            .unwrap();
        assert_eq!(comparison.c().solution.flag, Flag::Success, "{comparison}");
        assert!(
            comparison
                .caveats()
                .iter()
                .any(|found| found.contains(caveat)),
            "{caveat}"
        );
        let distance = comparison
            .largest_difference()
            .map_or(0.0, |largest| largest.in_tolerances);
        assert!(distance < 20.0, "{comparison}");
    }
    let (heat, rod) = (Heat { m: 12 }, Rod { n: 200 });
    check(&heat, heat.closure().linsolver(LinSolver::auto()), "auto()");
    check(&rod, rod.closure().linsolver(LinSolver::auto()), "auto()");
    check(&Robertson, Robertson.model(), "exact derivatives");
    check(
        &Robertson,
        Robertson.closure().sparsity([(0, 0)]),
        "sparsity",
    );
    let with_sensitivities = Robertson
        .model()
        .params(Robertson::RATES)
        .sensitivities(true);
    check(&Robertson, with_sensitivities, "sensitivities");
    check(
        &Robertson,
        Robertson.closure().quadratures(1, |_, y, _, q| q[0] = y[0]),
        "quadratures",
    );
}
