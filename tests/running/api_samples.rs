//! The ways of stating a problem. These also guard type inference: none may need an annotation.

use anyhow::{Context, ensure};
use sundials_ida::ndarray::{Array1, array};
use sundials_ida::{
    Action, Builder, ErrorKind, Flag, Ida, InitCond, Model, Problem, Recoverable, Scalar,
};

fn assert_near(got: f64, expected: f64, tolerance: f64) {
    assert!(
        (got - expected).abs() <= tolerance,
        "{got} is not {expected}"
    );
}

#[test]
fn plain_functions_and_inline_closures_mix() -> anyhow::Result<()> {
    fn oscillator(_t: f64, y: &[f64], yp: &[f64], r: &mut [f64]) {
        r[0] = yp[0] - y[1];
        r[1] = yp[1] - y[2];
        r[2] = y[2] + y[0];
    }
    let mut solver = Ida::builder(oscillator)
        .jacfn(|_t, _y, _yp, _res, cj, jac| {
            (jac[[0, 0]], jac[[0, 1]]) = (cj, -1.0);
            jac[[1, 1]] = cj;
            jac[[1, 2]] = -1.0;
            jac[[2, 0]] = 1.0;
            jac[[2, 2]] = 1.0;
        })
        .rootfn(1, |_t, y, _yp, g| g[0] = y[0])
        .onroot(|_| Action::Continue)
        .rtol(1e-8)
        .atol(1e-10)
        .algebraic_vars_idx([2])
        .compute_initcond(InitCond::Yp0)
        .build()?;
    let solution = solver.solve(Array1::range(0.0, 5.0, 0.01), [1.0, 0.0, 0.0], vec![0.0; 3])?;
    assert_eq!(solution.flag, Flag::Success);
    assert_eq!(solution.roots.t.len(), 2);
    assert_near(solution.values.y[[499, 0]], 4.99_f64.cos(), 1e-6);
    Ok(())
}

#[test]
fn a_closure_borrows_locals() -> anyhow::Result<()> {
    let (rates, mut calls) = (vec![0.5], 0);
    let solution = Ida::builder(|_, y, yp, r| {
        calls += 1;
        r[0] = yp[0] + rates[0] * y[0]
    })
    .build()?
    .solve([0.0, 1.0], [1.0], [-0.5])?;
    assert_eq!(
        calls,
        solution.stats.res_evals + solution.stats.lin_res_evals + solution.stats.audit_res_evals
    );
    drop(rates);
    Ok(())
}

#[test]
fn a_fallible_closure_gets_its_own_error_back() -> anyhow::Result<()> {
    #[derive(Debug)]
    struct OffTable;
    impl std::fmt::Display for OffTable {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("off the table")
        }
    }
    impl std::error::Error for OffTable {}
    let inflow = |t: f64| if t < 1.5 { Ok(0.1) } else { Err(OffTable) };

    let error = Ida::builder(|t, y, yp, r| {
        ensure!(y[0] >= 0.0, Recoverable);
        r[0] = yp[0] + y[0].sqrt() - inflow(t).context("inflow")?;
        Ok(())
    })
    .build()?
    .solve([0.0, 1.0, 2.0], [1.0], [-0.9])
    .unwrap_err();
    assert_eq!(
        (error.kind(), error.code()),
        (ErrorKind::Callback, Some(-8))
    );
    assert!(error.callback_error().unwrap().is::<OffTable>());
    assert!(error.to_string().contains("inflow: off the table"));
    assert_eq!(error.partial().unwrap().values.t.len(), 2);
    let with_causes = format!("{:#}", anyhow::Error::from(error));
    assert_eq!(with_causes.matches("off the table").count(), 1);
    Ok(())
}

#[test]
fn a_problem_type_shares_its_state_and_moves_to_another_thread() -> anyhow::Result<()> {
    struct Tank {
        k: f64,
        checks: u64,
    }
    impl Problem for Tank {
        fn residual(
            &mut self,
            _t: f64,
            y: &[f64],
            yp: &[f64],
            r: &mut [f64],
        ) -> anyhow::Result<()> {
            r[0] = yp[0] + self.k * y[0];
            Ok(())
        }
        fn configure(b: Builder<'_, Self>) -> Builder<'_, Self> {
            b.rootfn_with(1, |me, _, y, _, g| {
                me.checks += 1;
                g[0] = y[0] - 0.5
            })
        }
    }
    let mut solver = Ida::problem(Tank { k: 1.0, checks: 0 }).build()?;
    solver.data_mut().k = 2.0;
    let worker = std::thread::spawn(move || (solver.solve([0.0, 1.0], [1.0], [-2.0]), solver));
    let (solution, solver) = worker.join().unwrap();
    let solution = solution?;
    assert_eq!(solution.flag, Flag::RootReturn);
    assert_near(solution.roots.t[0], 2.0_f64.ln() / 2.0, 1e-5);
    assert_eq!(solver.into_data().checks, solution.stats.root_evals);
    Ok(())
}

#[test]
fn a_model_needs_no_jacobian() -> anyhow::Result<()> {
    struct Spring {
        stiffness: f64,
    }
    impl Model for Spring {
        fn residual<S: Scalar>(
            &self,
            _t: S,
            y: &[S],
            yp: &[S],
            _p: &[S],
            r: &mut [S],
        ) -> anyhow::Result<()> {
            r[0] = yp[0] - y[1];
            r[1] = yp[1] + self.stiffness * y[0];
            Ok(())
        }
    }
    let mut solver = Ida::autodiff(Spring { stiffness: 4.0 }).build()?;
    let solution = solver.solve([0.0, 1.0], [1.0, 0.0], [0.0, -4.0])?;
    assert_near(solution.values.y[[1, 0]], 2.0_f64.cos(), 1e-4);
    assert_eq!(solution.stats.lin_res_evals, 0);
    Ok(())
}

#[test]
fn a_matrix_column_is_read_with_its_stride() -> anyhow::Result<()> {
    let starts = array![[1.0, 9.0], [2.0, 9.0]];
    let mut solver = Ida::builder(|_, _, yp, r| r.copy_from_slice(yp)).build()?;
    let solution = solver.solve((0..2).map(f64::from), starts.column(0), &[0.0, 0.0][..])?;
    assert_eq!(solution.values.y.row(1), array![1.0, 2.0]);
    Ok(())
}

#[test]
fn an_error_is_one_pointer_that_crosses_threads() {
    fn size_if_sendable<T: Send + Sync + std::error::Error + 'static>() -> usize {
        size_of::<T>()
    }
    assert_eq!(
        size_if_sendable::<sundials_ida::Error>(),
        size_of::<usize>()
    );
}
