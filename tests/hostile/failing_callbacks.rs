//! Every callback may fail, ask for a retry, or panic. The caller hears of it, and the solver lives.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use sundials_ida::anyhow::{Context, Result};
use sundials_ida::{
    Action, Builder, CancelToken, Error, ErrorKind, Ida, InitCond, Kernels, LinSolver, Recoverable,
    Solution,
};

use crate::common::checks::*;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Fault {
    #[default]
    None,
    Retry,
    NotFinite,
    Fatal,
    Panic,
    Cancel,
}

/// Makes one call of one callback go wrong.
#[derive(Debug, Default)]
struct Plan {
    callback: &'static str,
    countdown: i64,
    fault: Fault,
    /// The calls of any callback since then.
    later_calls: u32,
    token: CancelToken,
}

#[derive(Clone, Default)]
struct Switch(Arc<Mutex<Plan>>);

impl Switch {
    fn pass(&self, callback: &str, output: &mut [f64]) -> Result<()> {
        let mut plan = self.0.lock().unwrap();
        plan.later_calls += u32::from(plan.countdown < 0 && callback != "err_handler");
        plan.countdown -= i64::from(callback == plan.callback);
        if callback != plan.callback || plan.countdown != -1 {
            return Ok(());
        }
        match plan.fault {
            Fault::None => {}
            Fault::Retry => Err(std::fmt::Error).context(Recoverable)?,
            Fault::NotFinite => output.fill(f64::NAN),
            Fault::Fatal => Err(std::fmt::Error)?,
            Fault::Cancel => plan.token.cancel(),
            Fault::Panic => {
                drop(plan);
                inject_panic()
            }
        }
        Ok(())
    }
}

const SHARED: [&str; 7] = [
    "residual",
    "quadratures",
    "rootfn",
    "onroot",
    "ontstop",
    "progress",
    "err_handler",
];
const KRYLOV: [&str; 4] = [
    "prec_setupfn",
    "prec_solvefn",
    "jac_times_setupfn",
    "jac_times_vecfn",
];

fn with_shared_callbacks(linsolver: LinSolver) -> Builder<'static, Switch> {
    let switch = Switch::default();
    let (for_progress, for_messages) = (switch.clone(), switch.clone());
    Ida::builder_with(switch, |switch, t, y, yp, r| {
        decay_residual(t, y, yp, r);
        switch.pass("residual", r)
    })
    .linsolver(linsolver)
    .algebraic_vars_idx([1])
    .compute_initcond(InitCond::Yp0)
    .quadratures_with(1, |switch, _t, y, _yp, q| {
        q[0] = y[0];
        switch.pass("quadratures", q)
    })
    // The function that is always zero makes IDA warn.
    .rootfn_with(2, |switch, _t, y, _yp, g| {
        g.copy_from_slice(&[y[0] - 0.5, 0.0]);
        switch.pass("rootfn", g)
    })
    .onroot(|root| {
        root.data()
            .pass("onroot", &mut [])
            .map(|()| Action::Continue)
    })
    .tstop(0.25)
    .ontstop(|stop| {
        stop.data()
            .pass("ontstop", &mut [])
            .map(|()| Action::Continue)
    })
    .progress(move |_| for_progress.pass("progress", &mut []))
    .err_handler(move |_| for_messages.pass("err_handler", &mut []))
}

/// Every linear solver, with and without its own callbacks, and the names of all that it calls.
fn solvers() -> Vec<(Builder<'static, Switch>, Vec<&'static str>)> {
    let plain = all_solvers().into_iter().map(with_shared_callbacks);
    let stock = with_shared_callbacks(LinSolver::dense()).kernels(Kernels::Stock);
    let direct = direct_solvers().into_iter().map(|linsolver| {
        let builder =
            with_shared_callbacks(linsolver).jacfn_with(|switch, _t, _y, _yp, _res, cj, jac| {
                (jac[[0, 0]], jac[[1, 0]], jac[[1, 1]]) = (cj + 1.0, -2.0, 1.0);
                switch.pass("jacfn", std::slice::from_mut(&mut jac[[0, 0]]))
            });
        (builder, vec!["jacfn"])
    });
    let krylov = krylov_solvers().into_iter().map(|linsolver| {
        let builder = with_shared_callbacks(linsolver)
            .prec_setupfn(|switch, _at| switch.pass("prec_setupfn", &mut []))
            .prec_solvefn(|switch, at, r, z| {
                z.copy_from_slice(&[r[0] / (at.cj + 1.0), r[1]]);
                switch.pass("prec_solvefn", z)
            })
            .jac_times_setupfn(|switch, _at| switch.pass("jac_times_setupfn", &mut []))
            .jac_times_vecfn(|switch, at, v, jv| {
                jv.copy_from_slice(&[(at.cj + 1.0) * v[0], v[1] - 2.0 * v[0]]);
                switch.pass("jac_times_vecfn", jv)
            });
        (builder, KRYLOV.to_vec())
    });
    let plain = plain
        .chain([stock])
        .map(|builder| (builder, SHARED.to_vec()));
    plain.chain(direct).chain(krylov).collect()
}

const TIMES: [f64; 3] = [0.0, 0.1, 1.0];

/// What came of a run with one fault, and the calls that followed it.
fn run(
    solver: &mut Ida<'_, Switch>,
    callback: &'static str,
    call: i64,
    fault: Fault,
) -> (Option<Result<Solution, Error>>, Plan) {
    let plan = Plan {
        callback,
        countdown: call,
        fault,
        ..Plan::default()
    };
    solver.set_cancel(plan.token.clone());
    *solver.data().0.lock().unwrap() = plan;
    let outcome = survive(|| solver.solve(TIMES, [1.0, 0.0], [0.0, 0.0]));
    (
        outcome,
        std::mem::take(&mut solver.data().0.lock().unwrap()),
    )
}

fn assert_right(solution: &Solution) {
    assert_all_near(
        solution.values.y.column(0),
        &TIMES.map(|t| (-t).exp()),
        1e-4,
    );
    assert_near(
        solution.quadratures.as_ref().unwrap()[[2, 0]],
        1.0 - (-1.0_f64).exp(),
        1e-4,
    );
    assert_eq!((solution.roots.t.len(), solution.tstop.t.len()), (1, 1));
}

/// Puts `fault` into early, middle and late calls of each callback; then solves cleanly.
fn try_everywhere(fault: Fault, check: impl Fn(&str, i64, Option<Result<Solution, Error>>, u32)) {
    let mut wrong = Vec::new();
    for (index, (builder, callbacks)) in solvers().into_iter().enumerate() {
        let mut solver = builder.atol(1e-8).build().unwrap();
        let clean = run(&mut solver, "", 0, Fault::None).0.unwrap().unwrap();
        assert_right(&clean);
        for callback in callbacks {
            let calls = -run(&mut solver, callback, 0, Fault::None).1.countdown;
            assert!(calls > 0, "{callback} is never called");
            for call in [0, 1, 2, 3, calls / 3, calls / 2, calls - 2]
                .into_iter()
                .filter(|call| (0..calls).contains(call))
            {
                let (outcome, plan) = run(&mut solver, callback, call, fault);
                if outcome.is_none() {
                    failure(solver.step(2.0), ErrorKind::NotInitialized, &["panicked"]);
                }
                let checking =
                    AssertUnwindSafe(|| check(callback, call, outcome, plan.later_calls));
                let passed = catch_unwind(checking).is_ok();
                let again = run(&mut solver, "", 0, Fault::None).0.unwrap().unwrap();
                let same = same_run(again, &clean);
                if !(passed && same) {
                    wrong.push(format!(
                        "solver {index}, call {call} of {callback}; same afterwards: {same}"
                    ));
                }
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_fatal_error_comes_back_intact() {
    try_everywhere(Fault::Fatal, |callback, _, outcome, later_calls| {
        let error = failure(outcome.unwrap(), ErrorKind::Callback, &["failed at t ="]);
        assert!(error.callback_error().unwrap().is::<std::fmt::Error>());
        let cause = std::fmt::Error.to_string();
        let chain = anyhow::Chain::new(&error).map(|link| link.to_string());
        assert_eq!(String::from_iter(chain).matches(&cause).count(), 1);
        // The step in which the search for a root failed is still reported.
        assert!(later_calls <= u32::from(callback == "rootfn"));
        let state = error.state().unwrap();
        assert_near(state.y[0], (-state.t).exp(), 1e-4);
    });
}

#[test]
fn a_panic_resumes_in_the_caller() {
    try_everywhere(Fault::Panic, |_, _, outcome, later_calls| {
        assert!(outcome.is_none() && later_calls == 0)
    });
}

#[test]
fn a_cancellation_stops_every_loop_and_keeps_the_rows() {
    try_everywhere(Fault::Cancel, |_, _, outcome, later_calls| {
        // Only a report of the step already taken may follow.
        assert!(later_calls <= 1);
        match outcome.unwrap() {
            Ok(solution) => assert_right(&solution),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Cancelled);
                let rows = error.partial().map_or(0, |partial| partial.values.t.len());
                assert!(
                    rows >= TIMES
                        .iter()
                        .filter(|&&t| t + 0.1 < error.t().unwrap())
                        .count()
                );
            }
        }
    });
}

#[test]
fn a_retry_is_granted_wherever_a_smaller_step_can_help() {
    for fault in [Fault::Retry, Fault::NotFinite] {
        try_everywhere(fault, |callback, call, outcome, _| {
            let final_word = match fault {
                Fault::Retry => SHARED[2..].contains(&callback),
                _ => callback == "rootfn",
            };
            // At the very start there is no step to shorten.
            let first = call == 0 && SHARED[..2].contains(&callback);
            match outcome.unwrap() {
                Ok(solution) if !final_word => assert_right(&solution),
                Ok(_) => panic!("{callback} cannot recover"),
                Err(error) => {
                    assert!(final_word || first, "{error}");
                    assert_eq!(
                        error.callback_error().is_some(),
                        fault == Fault::Retry,
                        "{error}"
                    );
                }
            }
        });
    }
}

fn error_of(builder: Builder<'_>, kind: ErrorKind, words: &[&str]) {
    let mut solver = builder.names(["x", "z"]).build().unwrap();
    failure(solver.solve([0.0, 1.0], Y0, YP0), kind, words);
}

#[test]
fn an_output_that_is_never_written_is_named() {
    let krylov = || decay().linsolver(LinSolver::spgmr());
    for (builder, entry) in [
        (Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0]), "r[1] (z)"),
        (
            Ida::builder(|_t, y, _yp, r| r.iter_mut().for_each(|r| *r += y[0])),
            "r[0] (x)",
        ),
        (
            Ida::mass_form(&[("a", 1.0), ("b", 0.0)], |_t, y, f| f[0] = -y[0]),
            "f[1] (z)",
        ),
        (decay().rootfn(2, |_t, _y, _yp, g| g[0] = 1.0), "g[1]"),
        (decay().quadratures(1, |_t, _y, _yp, _q| ()), "q[0]"),
        (krylov().prec_solvefn(|_, _at, r, z| z[0] = r[0]), "z[1]"),
        (
            krylov().jac_times_vecfn(|_, _at, v, jv| jv[1] = v[1]),
            "jv[0]",
        ),
    ] {
        error_of(builder, ErrorKind::Callback, &["never wrote", entry]);
    }
}

#[test]
fn a_root_function_must_be_finite() {
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY] {
        let builder = decay().rootfn(1, move |t, _y, _yp, g| {
            g[0] = if (t - 0.5).abs() < 1e-3 { bad } else { t - 0.5 }
        });
        error_of(
            builder,
            ErrorKind::Callback,
            &[&format!("g[0] = {bad}"), "finite"],
        );
    }
}

#[test]
fn a_jacobian_arrives_zeroed_and_is_checked() {
    let writing = |linsolver: &LinSolver, entry: [usize; 2], value: f64| {
        decay()
            .linsolver(linsolver.clone())
            .jacfn(move |_t, _y, _yp, _res, cj, jac| {
                assert!((0..4).all(|k| jac[[k / 2, k % 2]] == 0.0));
                (jac[[0, 0]], jac[[1, 0]], jac[[1, 1]]) = (cj + 1.0, -2.0, 1.0);
                jac[entry] = value;
            })
    };
    for linsolver in &direct_solvers() {
        error_of(
            writing(linsolver, [2, 0], 1.0),
            ErrorKind::Callback,
            &["jac[[2, 0]]", "0 to 1"],
        );
        error_of(
            writing(linsolver, [0, usize::MAX], 0.0),
            ErrorKind::Callback,
            &["outside the 2 × 2"],
        );
        error_of(
            writing(linsolver, [1, 0], f64::INFINITY),
            ErrorKind::ConvFail,
            &["jac[[1, 0]] (equation z, variable x) = inf"],
        );
        error_of(writing(linsolver, [1, 1], 0.0), ErrorKind::ConvFail, &[]);
    }
    let narrow = LinSolver::band(1, 0);
    error_of(
        writing(&narrow, [0, 1], 1.0),
        ErrorKind::Callback,
        &["jac[[0, 1]]", "band(1, 0)", "widen"],
    );
    assert!(
        writing(&narrow, [0, 1], 0.0)
            .build()
            .unwrap()
            .solve([0.0, 1.0], Y0, YP0)
            .is_ok()
    );
}

#[test]
fn the_krylov_callbacks_see_the_current_point() {
    let builder = decay()
        .linsolver(LinSolver::spgmr())
        .jac_times_vecfn(|_, at, v, jv| {
            assert_near(at.y[0], (-at.t).exp(), 1e-4);
            assert_near(at.res[0], at.yp[0] + at.y[0], 1e-12);
            jv.copy_from_slice(&[(at.cj + 1.0) * v[0], v[1] - 2.0 * v[0]]);
        });
    let builder = builder.prec_solvefn(|_, at, r, z| {
        assert!(at.delta.unwrap() > 0.0);
        z.copy_from_slice(&[r[0] / at.cj, r[1]]);
    });
    let stats = builder
        .build()
        .unwrap()
        .solve([0.0, 1.0], Y0, YP0)
        .unwrap()
        .stats;
    assert!(stats.jtimes_evals > 0 && stats.prec_solves > 0 && stats.lin_res_evals == 0);
}

#[test]
fn a_solver_works_inside_the_callback_of_another() {
    let inner = Ida::builder(|t, y, yp, r| {
        if t > 3.0 {
            inject_panic();
        }
        uncoupled(t, y, yp, r);
    });
    let mut outer = Ida::builder_with(inner.rtol(1e-10).build().unwrap(), |inner, t, _y, yp, r| {
        r[0] = yp[0] - inner.solve([0.0, t], [1.0], [-1.0])?.values.y[[1, 0]];
        Ok(())
    })
    .build()
    .unwrap();
    assert!(survive(|| outer.solve([0.0, 5.0], [0.0], [1.0])).is_none());
    let solution = outer.solve([0.0, 1.0], [0.0], [1.0]).unwrap();
    assert_near(solution.values.y[[1, 0]], 1.0 - (-1.0_f64).exp(), 1e-5);
}

#[test]
fn a_retry_that_is_granted_sends_no_message() {
    let (mut calls, mut messages) = (0, Vec::new());
    let builder = decay()
        .linsolver(LinSolver::spgmr())
        .jac_times_setupfn(|_, _| {
            calls += 1;
            sundials_ida::anyhow::ensure!(calls != 5, Recoverable);
            Ok(())
        })
        .jac_times_vecfn(|_, at, v, jv| {
            jv.copy_from_slice(&[(at.cj + 1.0) * v[0], v[1] - 2.0 * v[0]])
        })
        .err_handler(|message| messages.push(message.clone()));
    let solution = builder.build().unwrap().solve([0.0, 1.0], Y0, YP0).unwrap();
    assert_near(solution.values.y[[1, 0]], f64::exp(-1.0), 1e-6);
    assert_eq!(messages, []);
}
