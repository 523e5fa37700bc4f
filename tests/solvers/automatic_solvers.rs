//! `auto()`, `sparse()`, given patterns and automatic derivatives, as a user meets them.

use std::f64::consts::{LN_2, PI};

use sundials_ida::anyhow::Result;
use sundials_ida::{
    Action, Builder, Ida, InitCond, LinSolver, LinSolverUsed, Model, Scalar, Stats,
};

use crate::common::checks::*;

/// Heat on a square grid with cold edges. `rows` is 1 for a rod.
#[derive(Clone, Copy)]
struct Heat {
    rows: usize,
    columns: usize,
    /// Point k is variable `k * stride` modulo their number.
    stride: usize,
}

impl Heat {
    const ROD: Self = Self {
        rows: 1,
        columns: 200,
        stride: 1,
    };

    fn len(self) -> usize {
        self.rows * self.columns
    }

    fn variable(self, point: usize) -> usize {
        point * self.stride % self.len()
    }

    /// The variables of all pairs of neighbours, both ways round.
    fn links(self) -> impl Iterator<Item = (usize, usize)> {
        let right = (0..self.len())
            .filter(move |k| (k + 1) % self.columns != 0)
            .map(|k| (k, k + 1));
        let down = (self.columns..self.len()).map(move |k| (k - self.columns, k));
        right
            .chain(down)
            .map(move |(a, b)| (self.variable(a), self.variable(b)))
            .flat_map(|(a, b)| [(a, b), (b, a)])
    }

    fn closure(self) -> Builder<'static> {
        Ida::builder(move |t, y, yp, r| self.residual(t, y, yp, &[], r))
    }

    /// Follows the lowest mode, which decays exponentially, and gives the counters.
    fn check<D>(self, builder: Builder<'_, D>) -> Stats {
        let [across, along] = [self.rows, self.columns].map(|points| PI / (points + 1) as f64);
        let rate = 4.0 - 2.0 * across.cos() - 2.0 * along.cos();
        let mut y0 = vec![0.0; self.len()];
        for k in 0..self.len() {
            let (row, column) = ((k / self.columns + 1) as f64, (k % self.columns + 1) as f64);
            y0[self.variable(k)] = (across * row).sin() * (along * column).sin();
        }
        let mut solver = builder.atol(1e-9).build().unwrap();
        let solution = solver
            .solve([0.0, LN_2 / rate], &y0, y0.iter().map(|y| -rate * y))
            .unwrap();
        assert_all_near(
            solution.values.y.row(1),
            &Vec::from_iter(y0.iter().map(|y| y / 2.0)),
            2e-5,
        );
        solution.stats
    }
}

impl Model for Heat {
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        (0..y.len()).for_each(|i| r[i] = yp[i] + 4.0 * y[i]);
        self.links().for_each(|(a, b)| r[a] -= y[b]);
        Ok(())
    }
}

#[test]
fn the_counters_say_what_auto_picked() {
    let picked = |heat: Heat| {
        let by_model = heat.check(Ida::autodiff(heat).linsolver(LinSolver::auto()));
        let by_probing = heat.check(heat.closure().linsolver(LinSolver::auto()));
        assert_eq!(
            (by_model.linear_solver, by_model.lin_res_evals),
            (by_probing.linear_solver, 0)
        );
        by_model.linear_solver.unwrap()
    };
    use LinSolverUsed::{Band, Dense};
    assert!(matches!(
        picked(Heat::ROD),
        Band {
            lower: 1,
            upper: 1,
            reordered: false,
            ..
        }
    ));
    let scrambled = picked(Heat {
        stride: 77,
        ..Heat::ROD
    });
    assert!(
        matches!(
            scrambled,
            Band {
                lower: ..=2,
                upper: ..=2,
                reordered: true,
                ..
            } | LinSolverUsed::Sparse
        ),
        "{scrambled:?}"
    );
    assert_ne!(
        picked(Heat {
            rows: 20,
            columns: 20,
            stride: 1
        }),
        Dense
    );

    let mean_field = Ida::builder(|_t, y, yp, r| {
        (0..y.len()).for_each(|i| r[i] = yp[i] + y.iter().sum::<f64>() / 30.0)
    });
    let solution = mean_field
        .linsolver(LinSolver::auto())
        .build()
        .unwrap()
        .solve([0.0, LN_2], [1.0; 30], [-1.0; 30])
        .unwrap();
    assert_all_near(solution.values.y.row(1), &[0.5; 30], 1e-5);
    assert_eq!(solution.stats.linear_solver, Some(Dense));
}

#[test]
fn a_written_jacobian_serves_every_direct_solver() {
    let heat = Heat {
        columns: 60,
        ..Heat::ROD
    };
    for linsolver in direct_solvers() {
        let mut calls = 0;
        let stats = heat.check(heat.closure().linsolver(linsolver.clone()).jacfn(
            |_t, _y, _yp, _res, cj, jac| {
                calls += 1;
                assert_eq!(
                    jac.as_dense_mut().is_some(),
                    linsolver == LinSolver::dense()
                );
                (0..jac.dim()).for_each(|i| jac[[i, i]] = cj + 4.0);
                heat.links().for_each(|(a, b)| jac[[a, b]] -= 1.0);
            },
        ));
        assert_eq!(
            (
                stats.jac_evals,
                stats.lin_res_evals,
                stats.nonlin_conv_fails
            ),
            (calls, 0, 0)
        );
        #[cfg(feature = "sparse")]
        assert_eq!(
            stats.linear_solver == Some(LinSolverUsed::Sparse),
            linsolver == LinSolver::sparse()
        );
    }
}

#[test]
fn a_given_pattern_saves_residual_calls_even_if_it_is_incomplete() {
    let heat = Heat::ROD;
    let diagonal = || (0..heat.len()).map(|i| (i, i));
    for linsolver in direct_solvers() {
        let whole = heat.check(
            heat.closure()
                .linsolver(linsolver.clone())
                .sparsity(diagonal().chain(heat.links())),
        );
        assert!(whole.lin_res_evals <= 6 * whole.jac_evals, "{whole:?}");

        let partial = || diagonal().chain(heat.links().filter(|&(a, _)| a % 50 != 7));
        for stats in [
            heat.check(
                heat.closure()
                    .linsolver(linsolver.clone())
                    .sparsity(partial()),
            ),
            heat.check(
                Ida::autodiff(heat)
                    .linsolver(linsolver.clone())
                    .sparsity(partial()),
            ),
        ] {
            assert!(stats.steps.abs_diff(whole.steps) <= 2, "{stats:?}");
        }
    }
}

/// Forty decays. From t = 1 on, the last variable follows the first in place of its neighbour.
struct Switching;

impl Model for Switching {
    fn residual<S: Scalar>(&self, t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        (0..39).for_each(|i| r[i] = yp[i] + y[i]);
        r[39] = y[39] - 1e3 * y[if t < 1.0 { 38 } else { 0 }];
        Ok(())
    }
}

#[test]
fn a_pattern_grows_when_the_model_takes_another_branch() {
    fn check<D>(builder: Builder<'_, D>, linsolver: &LinSolver) {
        let mut solver = builder
            .linsolver(linsolver.clone())
            .rtol(1e-8)
            .build()
            .unwrap();
        let y0: Vec<f64> = (0..40).map(|i| if i == 39 { 1e3 } else { 1.0 }).collect();
        let mut run = || {
            solver
                .solve([0.0, 8.0], &y0, y0.iter().map(|y| -y))
                .unwrap()
        };
        let solution = run();
        assert_near(solution.values.y[[1, 39]], 1e3 * (-8.0_f64).exp(), 1e-6);
        assert!(same_run(run(), &solution));
    }
    let closure = || Ida::builder(|t, y, yp, r| Switching.residual(t, y, yp, &[], r));
    for linsolver in &direct_solvers()[2..] {
        check(Ida::autodiff(Switching), linsolver);
        check(closure(), linsolver);
        let written = closure().jacfn(|t, _y, _yp, _res, cj, jac| {
            (0..39).for_each(|i| jac[[i, i]] = cj + 1.0);
            (jac[[39, 39]], jac[[39, if t < 1.0 { 38 } else { 0 }]]) = (1.0, -1e3);
        });
        check(written, linsolver);
    }
}

struct Tank {
    valve: f64,
}

impl Model for Tank {
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        r[0] = yp[0] + y[1];
        r[1] = y[1] - self.valve * p[0] * y[0];
        Ok(())
    }
}

#[test]
fn a_model_has_roots_events_and_names() {
    for linsolver in all_solvers() {
        let mut solver = Ida::autodiff(Tank { valve: 0.5 })
            .linsolver(linsolver)
            .params([2.0])
            .names(["level", "outflow"])
            .algebraic_vars_idx([1])
            .compute_initcond(InitCond::Yp0)
            .rootfn(1, |_t, y, _yp, g| g[0] = y[0] - 0.5)
            .onroot(|refill| {
                refill.y_mut()[0] = 1.0;
                refill.data_mut().valve *= 2.0;
                Action::Continue
            })
            .rtol(1e-8)
            .atol(1e-10)
            .build()
            .unwrap();
        let roots = solver
            .solve_from([0.0, 1.8 * LN_2], [1.0, 0.0])
            .unwrap()
            .roots;
        assert_all_near(&roots.t, &[LN_2, 1.5 * LN_2, 1.75 * LN_2], 1e-6);
        assert_all_near(roots.component("outflow").unwrap(), &[0.5, 1.0, 2.0], 1e-6);
        assert!(roots.component("inflow").is_none());
    }
}

#[test]
fn a_model_gives_krylov_solvers_exact_products() {
    let heat = Heat {
        rows: 8,
        columns: 8,
        stride: 1,
    };
    for linsolver in krylov_solvers() {
        let exact = heat.check(Ida::autodiff(heat).linsolver(linsolver.clone()));
        assert!(exact.jtimes_evals > 0 && exact.lin_res_evals == 0);
        assert_eq!(exact.linear_solver, Some(LinSolverUsed::Krylov));
        assert!(
            heat.check(heat.closure().linsolver(linsolver))
                .lin_res_evals
                > 0
        );
    }
}

#[test]
fn differences_serve_newton_as_well_as_exact_derivatives_at_loose_tolerances() -> Result<()> {
    use crate::common::problems::{Chain, Classic};
    fn work<D>(chain: Chain, builder: Builder<'_, D>, tolerance: f64) -> Result<Stats> {
        let [y0, yp0] = chain.start();
        let builder = builder
            .linsolver(LinSolver::auto())
            .rtol(tolerance)
            .atol(tolerance);
        Ok(builder.build()?.solve(chain.times(), y0, yp0)?.stats)
    }
    let chain = Chain { links: 100 };
    for tolerance in [1e-3, 1e-4, 1e-5] {
        let (exact, differenced) = (
            work(chain, chain.model(), tolerance)?,
            work(chain, chain.closure(), tolerance)?,
        );
        assert!(
            differenced.steps < 2 * exact.steps,
            "{differenced:?} against {exact:?}"
        );
        // The pattern needs 15 colours. Probing again for entries missed at first would cost more.
        assert!(
            differenced.lin_res_evals < 100 + 25 * differenced.jac_evals,
            "{differenced:?}"
        );
    }
    Ok(())
}
