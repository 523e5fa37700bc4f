//! A fault on one rank, at each callback of a short run in turn.

use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::time::Instant;

use sundials_ida::anyhow::{Result, bail};
use sundials_ida::mpi::topology::SimpleCommunicator;
use sundials_ida::mpi::traits::Communicator;
use sundials_ida::{Action, CancelToken, ErrorKind, Ida, InitCond, LinSolver, Recoverable};

use super::rod::Rod;
use crate::launch::assert_same_on_all_ranks;

const TIMES: [f64; 3] = [0.0, 0.002, 0.004];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Error,
    Panic,
    Cancel,
    Retry,
    Nan,
}

#[derive(Default)]
struct Saboteur {
    /// The fault, and the calls before it.
    plan: Option<(Fault, usize)>,
    calls: usize,
    token: CancelToken,
}

fn call(saboteur: &Mutex<Saboteur>, output: &mut [f64]) -> Result<()> {
    let mut state = saboteur.lock().unwrap();
    let (due, token) = (
        state.plan.filter(|plan| plan.1 == state.calls),
        state.token.clone(),
    );
    state.calls += 1;
    drop(state);
    match due.map(|plan| plan.0) {
        Some(Fault::Error) => bail!("the disk is full"),
        Some(Fault::Panic) => panic::resume_unwind(Box::new("the disk is full")),
        Some(Fault::Cancel) => token.cancel(),
        Some(Fault::Retry) => bail!(Recoverable),
        Some(Fault::Nan) => output.fill(f64::NAN),
        None => {}
    }
    Ok(())
}

/// Injects each fault at every `stride`-th callback on the last rank.
fn sabotage(world: &SimpleCommunicator, own_preconditioner: bool, stride: usize) {
    let (rod, saboteur) = (&Rod::new(world), &Mutex::new(Saboteur::default()));
    let (rank, culprit) = (world.rank() as usize, world.size() as usize - 1);
    let share = rod.total(0.003) / f64::from(world.size());
    let mut builder = Ida::distributed(rod.partition(world), |_, y, yp, r| {
        rod.residual(y, yp, r);
        call(saboteur, r)
    })
    .rtol(1e-2)
    .atol(1e-2)
    .first_step_size(1e-3)
    .algebraic_vars_idx(rod.algebraic())
    .compute_initcond(InitCond::Yp0)
    .rootfn(1, |_, y, _, g| {
        g[0] = y.iter().sum::<f64>() - share;
        call(saboteur, g)
    })
    .quadratures(1, |_, y, _, q| {
        q[0] = y[0];
        call(saboteur, q)
    })
    .onroot(|_| call(saboteur, &mut []).map(|()| Action::Continue))
    .stop_times([0.001])
    .ontstop(|_| call(saboteur, &mut []).map(|()| Action::Continue))
    .progress(|_| call(saboteur, &mut []));
    if own_preconditioner {
        builder = (builder.linsolver(LinSolver::spgmr()))
            .prec_setupfn(|_, _| call(saboteur, &mut []))
            .prec_solvefn(|_, at, r, z| {
                let diagonal = |k| {
                    if rod.is_end(k) {
                        1.0
                    } else {
                        at.cj + 2.0 * rod.weight()
                    }
                };
                (rod.owned.clone().enumerate()).for_each(|(i, k)| z[i] = r[i] / diagonal(k));
                call(saboteur, z)
            });
    }
    let (mut solver, [y0, yp0]) = (builder.build().unwrap(), rod.start());
    let mut run = |plan: Option<(Fault, usize)>| {
        let (plan, calls, token) = (plan.filter(|_| rank == culprit), 0, CancelToken::new());
        solver.set_cancel(token.clone());
        *saboteur.lock().unwrap() = Saboteur { plan, calls, token };
        let outcome = catch_unwind(AssertUnwindSafe(|| solver.solve(TIMES, &y0, &yp0)));
        (outcome, saboteur.lock().unwrap().calls)
    };
    // The second run has no pattern left to find, like those that follow.
    let [_, (clean, mut calls)] = [run(None), run(None)];
    let clean = clean.unwrap().unwrap();
    assert_eq!((clean.roots.t.len(), clean.tstop.t.len()), (1, 1));
    sundials_ida::mpi::traits::Root::broadcast_into(
        &world.process_at_rank(culprit as i32),
        &mut calls,
    );

    let mut most_rows = 0;
    for fault in [
        Fault::Error,
        Fault::Panic,
        Fault::Cancel,
        Fault::Retry,
        Fault::Nan,
    ] {
        // A run that follows a failure finds the pattern again, so it makes more calls.
        for k in (0..calls + 2 * rod.global_len).step_by(stride) {
            let (outcome, _) = run(Some((fault, k)));
            let Ok(outcome) = outcome else {
                assert_eq!((fault, rank), (Fault::Panic, culprit));
                assert_same_on_all_ranks(world, Some((ErrorKind::RankPanicked, Some(culprit))));
                continue;
            };
            let error = outcome.as_ref().err();
            assert_same_on_all_ranks(world, error.map(|error| (error.kind(), error.rank())));
            let error = match &outcome {
                Ok(solution) => {
                    assert!(k + 5 > calls || matches!(fault, Fault::Retry | Fault::Nan));
                    assert!(
                        (&solution.values.y - &clean.values.y)
                            .iter()
                            .all(|d| d.abs() < 1e-2)
                    );
                    continue;
                }
                Err(error) => error,
            };
            let (kinds, text): (&[_], _) = match fault {
                Fault::Error => (&[ErrorKind::Callback], "the disk is full"),
                Fault::Panic => (&[ErrorKind::RankPanicked], "the disk is full"),
                Fault::Cancel => (&[ErrorKind::Cancelled], "cancelled"),
                _ => (
                    &[
                        ErrorKind::Callback,
                        ErrorKind::InitCond,
                        ErrorKind::ConvFail,
                    ],
                    "",
                ),
            };
            let message = error.to_string();
            assert!(kinds.contains(&error.kind()), "{fault:?} at {k}: {error:?}");
            assert!(
                message.starts_with(&format!("on rank {culprit}: ")),
                "{fault:?} at {k}: {message}"
            );
            assert!(message.contains(text), "{fault:?} at {k}: {message}");
            let rows = error.partial().map_or(0, |partial| partial.values.t.len());
            for (partial, row) in error
                .partial()
                .iter()
                .flat_map(|&p| (0..rows).map(move |k| (p, k)))
            {
                assert_eq!(partial.values.y.row(row), clean.values.y.row(row));
            }
            most_rows = most_rows.max(rows);
            if fault != Fault::Panic {
                assert_same_on_all_ranks(world, (k, rows, error.t(), message));
            }
        }
    }
    assert!(most_rows >= 2);
    assert_eq!(run(None).0.unwrap().unwrap().values, clean.values);
}

test_on_ranks! {[2], fn all_ranks_agree_on_a_fault_at_any_callback(world) {
    sabotage(world, false, 1);
}}

test_on_ranks! {[2], fn all_ranks_agree_on_a_fault_with_a_preconditioner(world) {
    sabotage(world, true, 1);
}}

test_on_ranks! {[4], fn four_ranks_agree_on_a_fault(world) {
    sabotage(world, false, 23);
}}

test_on_ranks! {[3], fn lasting_faults_name_their_rank(world) {
    let (rod, is_culprit) = (Rod::new(world), world.rank() == 1);
    let [y0, yp0] = rod.start();
    let mut solver = Ida::distributed(rod.partition(world), |t, y, yp, r| {
        rod.residual(y, yp, r);
        *r.last_mut().unwrap() += if is_culprit && t > 0.0 { f64::NAN } else { 0.0 };
    })
    .build()
    .unwrap();
    let error = solver.solve([0.0, 1.0], &y0, &yp0).unwrap_err();
    assert_eq!((error.kind(), error.rank()), (ErrorKind::ConvFail, Some(1)), "{error}");
    assert!(error.to_string().contains("r[3] = NaN"), "{error}");

    let mut solver = rod.builder(world).build().unwrap();
    let mut rows = 0;
    let outcome = solver.solve_each([0.0, 1e-9, 2e-9, 3e-9], &y0, &yp0, |_| {
        rows += 1;
        sundials_ida::anyhow::ensure!(rows < 2 || !is_culprit, "the disk is full");
        Ok(())
    });
    assert_eq!((outcome.unwrap_err().rank(), rows), (Some(1), 2));
    assert_eq!(solver.step(1.0).unwrap_err().kind(), ErrorKind::NotInitialized);

    solver.set_deadline(is_culprit.then(Instant::now));
    let error = solver.solve(TIMES, &y0, &yp0).unwrap_err();
    assert_eq!((error.kind(), error.rank()), (ErrorKind::Cancelled, Some(1)));
}}

test_on_ranks! {[2], fn a_failure_of_all_ranks_names_none_and_the_run_goes_on(world) {
    let rod = Rod::new(world);
    let [y0, yp0] = rod.start();
    let mut solver = rod.builder(world).max_steps(20).build().unwrap();
    let error = solver.solve([0.0, 0.05], y0, yp0).unwrap_err();
    assert_eq!((error.kind(), error.rank()), (ErrorKind::TooMuchWork, None));
    let step = (0..10).find_map(|_| solver.step(0.05).ok()).unwrap();
    rod.assert_exact(0.05, &step.y);
}}
