//! Refuses each allocation of a run in turn.

use std::fmt::Debug;

use super::refusals::ALLOWED;
use crate::{
    Action, Builder, Error, ErrorKind, Ida, InitCond, LinSolver, Model, Objective, Scalar,
};

/// Each refusal must give `OutOfMemory`, and leave a solver that works as a new one does.
fn refuse_each_allocation<D: 'static, T: PartialEq + Debug>(
    builder: impl Fn() -> Builder<'static, D>,
    run: impl Fn(&mut Ida<'static, D>) -> Result<T, Error>,
) {
    let expected = run(&mut builder().build().unwrap()).unwrap();
    for allowed in 0.. {
        let mut solver = builder().build().unwrap();
        ALLOWED.set(Some(allowed));
        let outcome = run(&mut solver);
        if ALLOWED.take().is_some() {
            return assert!(allowed > 20, "only {allowed} allocations were seen");
        }
        match outcome {
            Ok(result) => assert_eq!(result, expected, "allocation {allowed}"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::OutOfMemory, "{allowed}: {error}"),
        }
        assert_eq!(run(&mut solver).unwrap(), expected, "after {allowed}");
    }
}

const N: usize = 20;
const TIMES: [f64; 3] = [0.0, 0.01, 0.02];
const Y0: [f64; N] = [1.0; N];

/// Each cell drains into the next, around a ring.
struct Ring;

impl Model for Ring {
    fn residual<S: Scalar>(
        &self,
        _t: S,
        y: &[S],
        yp: &[S],
        p: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()> {
        for (i, r) in r.iter_mut().enumerate() {
            *r = yp[i] + p[0] * y[i] - y[(i + 1) % N];
        }
        Ok(())
    }
}

impl Objective for Ring {
    fn integrand<S: Scalar>(&self, _t: f64, y: &[S], _p: &[S]) -> S {
        y[0] * y[1]
    }
}

fn loose<D: 'static>(builder: Builder<'static, D>) -> Builder<'static, D> {
    let builder = builder.params([2.0]).compute_initcond(InitCond::Yp0);
    builder.rtol(1e-3).atol(1e-3)
}

fn closure() -> Builder<'static> {
    loose(Ida::parametric(|t, y, yp, p, r| {
        Ring.residual(t, y, yp, p, r)
    }))
}

fn linear_solvers() -> impl IntoIterator<Item = LinSolver> {
    [
        LinSolver::dense(),
        LinSolver::band(N - 1, 1),
        LinSolver::spgmr().band_preconditioner(0, 1),
        LinSolver::auto(),
        #[cfg(feature = "sparse")]
        LinSolver::sparse(),
    ]
}

#[test]
fn a_run_with_events_survives_any_refusal() {
    for linsolver in linear_solvers() {
        let builder = || {
            closure()
                .linsolver(linsolver.clone())
                .rootfn(1, |t, _y, _yp, g| g[0] = t - 0.005)
                .onroot(|event| {
                    event.y_mut()[0] = 2.0;
                    Action::Continue
                })
                .stop_times([0.015])
                .ontstop(|_| Action::Continue)
                .quadratures(1, |_t, y, _yp, q| q[0] = y[0])
                .dense_output(true)
        };
        refuse_each_allocation(builder, |solver| {
            let solution = solver.solve_from(TIMES, Y0)?;
            Ok((solution.at(0.012)?, solution.values, solution.roots))
        });
    }
}

#[test]
fn forward_sensitivities_survive_any_refusal() {
    for linsolver in linear_solvers() {
        let model = || loose(Ida::autodiff(Ring)).linsolver(linsolver.clone());
        refuse_each_allocation(
            || model().sensitivities(true),
            |solver| Ok(solver.solve_from(TIMES, Y0)?.sensitivities),
        );
    }
}

#[test]
fn the_gradient_survives_any_refusal() {
    refuse_each_allocation(
        || loose(Ida::autodiff(Ring)).checkpoint_steps(3),
        |solver| Ok(solver.gradient(&Ring, TIMES, Y0, [0.0; N])?.params),
    );
}
