//! A solver that is used again gives the bits of a new one, and allocates only its result.

use allocation_counter::measure;
use sundials_ida::anyhow::Result;
use sundials_ida::{Action, Builder, Constraint, Ida, InitCond, Kernels, Model, Scalar, Solution};

use crate::common::checks::*;

/// Each variable feeds the next, and the last is algebraic.
struct Cascade;

impl Model for Cascade {
    fn residual<S: Scalar>(&self, t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        let last = y.len() - 1;
        r[0] = yp[0] + p[0] * (y[0] - 1.0) - 0.5 * t.sin();
        (1..last).for_each(|i| r[i] = yp[i] + y[i] * y[i] - y[i - 1]);
        r[last] = y[last] - y[last - 1] * y[last - 1];
        Ok(())
    }
}

const N: usize = 6;

fn equipped<D>(builder: Builder<'_, D>) -> Builder<'_, D> {
    builder
        .params([1.0])
        .atol(1e-8)
        .max_steps(100_000)
        .algebraic_vars_idx([N - 1])
        .compute_initcond(InitCond::Yp0)
        .constraints([(0, Constraint::Positive)])
        .quadratures(1, |_t, y, _yp, q| q[0] = y[0])
        .rootfn(1, |_t, y, _yp, g| g[0] = y[0] - 1.9)
        .onroot(|event| {
            event.restart();
            Action::Continue
        })
}

fn closure() -> Builder<'static> {
    equipped(Ida::parametric(|t, y, yp, p, r| {
        Cascade.residual(t, y, yp, p, r)
    }))
}

fn run<D>(solver: &mut Ida<'_, D>, end: f64, y0: f64) -> Solution {
    solver
        .solve([0.0, end / 2.0, end], [y0; N], [0.0; N])
        .unwrap()
}

fn assert_forgets<D>(builder: Builder<'_, D>) {
    let mut solver = builder.dense_output(true).build().unwrap();
    let fresh = run(&mut solver, 2.0, 2.0);
    assert_eq!(fresh.roots.t.len(), 1);
    let histories: [fn(&mut Ida<'_, D>); 5] = [
        |_| {},
        // From a zero of the root function. An inexact Krylov solve may chatter there, and fail.
        |solver| drop(solver.solve([0.0, 9.0], [1.9; N], [0.0; N])),
        |solver| drop(run(solver, -0.1, 1.0)),
        |solver| {
            solver.init_step(5.0, [3.0; N], [0.0; N]).unwrap();
            solver.set_tstop(Some(7.0)).unwrap();
            solver.one_step(6.0).unwrap();
        },
        // Backward, the squares blow up.
        |solver| assert!(solver.solve([0.0, -0.2, -9.0], [9.0; N], [0.0; N]).is_err()),
    ];
    for (index, history) in histories.into_iter().enumerate() {
        history(&mut solver);
        assert!(
            same_run(run(&mut solver, 2.0, 2.0), &fresh),
            "history {index}, {:?}",
            fresh.stats
        );
    }
}

#[test]
fn earlier_runs_leave_no_trace() {
    for linsolver in all_solvers() {
        assert_forgets(closure().max_steps(2000).linsolver(linsolver.clone()));
        let model = || {
            equipped(Ida::autodiff(Cascade))
                .max_steps(2000)
                .linsolver(linsolver.clone())
        };
        assert_forgets(model());
        assert_forgets(model().sensitivities(true).onroot(|_| Action::Continue));
    }
    assert_forgets(closure().max_steps(2000).kernels(Kernels::Stock));
}

fn assert_allocates_only_results<D>(builder: Builder<'_, D>) {
    let mut solver = builder.build().unwrap();
    // Thousands of steps and rows, with a root and a restart among them.
    let stream = |solver: &mut Ida<'_, D>| {
        let times = (0..5000).map(|k| 0.02 * f64::from(k));
        solver
            .solve_each(times, [2.0; N], [0.0; N], |_| ())
            .unwrap();
    };
    stream(&mut solver);
    assert_eq!(
        measure(|| stream(&mut solver)).count_total,
        0,
        "{:?}",
        solver.stats()
    );
    assert!(solver.stats().steps > 500);

    let solution = run(&mut solver, 100.0, 1.5);
    let copying = measure(|| drop(solution.clone()));
    let solving = measure(|| drop(run(&mut solver, 100.0, 1.5)));
    assert_eq!(solving.count_total, copying.count_total);
}

#[test]
fn a_second_run_allocates_only_its_result() {
    for linsolver in all_solvers() {
        assert_allocates_only_results(closure().linsolver(linsolver.clone()));
        let model = || equipped(Ida::autodiff(Cascade)).linsolver(linsolver.clone());
        assert_allocates_only_results(model());
        assert_allocates_only_results(model().sensitivities(true).onroot(|_| Action::Continue));
    }
    for kernels in KERNELS {
        assert_allocates_only_results(closure().kernels(kernels));
    }
}

#[test]
fn streamed_rows_are_those_of_solve() {
    let mut solver = closure().build().unwrap();
    let stored = run(&mut solver, 2.0, 2.0);
    let mut streamed = Vec::new();
    solver
        .solve_each([0.0, 1.0, 2.0], [2.0; N], [0.0; N], |row| {
            streamed.push((row.y.to_vec(), row.crossings.len()))
        })
        .unwrap();
    let values = |row: usize| (stored.values.y.row(row).to_vec(), 0);
    assert_eq!(
        streamed,
        [
            values(0),
            (stored.roots.y.row(0).to_vec(), 1),
            values(1),
            values(2)
        ]
    );
}
