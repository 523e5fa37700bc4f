//! SUNDIALS' classic serial problems, against the plain C driver and against their published output.
#![cfg(feature = "_c-problems")]

use serde::Deserialize;
use sundials_ida::ndarray::ArrayView1;
use sundials_ida::reference::c_problems::{CProblem, RobertsonInC};
use sundials_ida::{Action, Constraint, Ida, InitCond, LinSolver, Objective, Scalar, Solution};

use crate::common::problems::{
    Chain, Classic, FoodWeb, Heat, MeanField, Pendulum, Robertson, SliderCrank,
};
use crate::common::twins::{equal_to_driver, equal_to_twin};

/// A file of `tests/published/`.
#[derive(Deserialize)]
struct Published {
    digits: i32,
    t: Vec<f64>,
    values: Vec<Vec<f64>>,
    counters: std::collections::BTreeMap<String, u64>,
}

impl Published {
    fn read(name: &str) -> Self {
        let path = format!("{}/tests/published/{name}.json", env!("CARGO_MANIFEST_DIR"));
        serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
    }

    /// The published times, after the start at 0.
    fn times(&self) -> Vec<f64> {
        let later = self.t.iter().copied().filter(|&t| t > 0.0);
        std::iter::once(0.0).chain(later).collect()
    }

    /// Asserts every printed digit above rounding noise, and every counter.
    #[track_caller]
    fn check(&self, solution: &Solution, columns: impl Fn(ArrayView1<'_, f64>) -> Vec<f64>) {
        let unpublished = solution.values.t.len() - self.t.len();
        let rows = solution.values.y.outer_iter().skip(unpublished);
        for ((row, printed), t) in rows.zip(&self.values).zip(&self.t) {
            for (found, printed) in columns(row).into_iter().zip(printed) {
                let last_digit =
                    10_f64.powf(printed.abs().log10().floor()) / 10_f64.powi(self.digits - 1);
                let allowed = (0.5 * last_digit).max(1e-15);
                assert!(
                    (found - printed).abs() <= allowed,
                    "at t = {t}: {found} against {printed}"
                );
            }
        }
        let stats = &solution.stats;
        let all_res_evals = ("all_res_evals", stats.res_evals + stats.lin_res_evals);
        for (name, &printed) in &self.counters {
            let mut counters = stats.counters().chain([all_res_evals]);
            assert_eq!(
                counters.find(|counter| counter.0 == name),
                Some((&name[..], printed))
            );
        }
    }
}

fn largest(row: ArrayView1<'_, f64>) -> Vec<f64> {
    vec![row.fold(0.0, |largest, y| y.abs().max(largest))]
}

#[test]
fn twins_have_the_same_start_and_the_same_residual() {
    fn check(problem: impl Classic, mut twin: CProblem) {
        let start = problem.start();
        assert_eq!(start, twin.start());
        let mut random = fastrand::Rng::with_seed(1);
        let [y, yp] =
            start.map(|values| values.iter().map(|x| x + random.f64()).collect::<Vec<_>>());
        let (mut ours, mut theirs) = (y.clone(), y.clone());
        problem.evaluate(0.7, &y, &yp, &mut ours);
        twin.residual(0.7, &y, &yp, &mut theirs);
        assert_eq!(ours, theirs);
    }
    check(Robertson, CProblem::robertson());
    check(Pendulum::Index1, CProblem::pendulum_index1());
    check(Pendulum::Index2, CProblem::pendulum_index2());
    check(Chain { links: 4 }, CProblem::chain(4));
    check(Heat { m: 7 }, CProblem::heat(7));
    check(FoodWeb::new(5), CProblem::food_web(5));
    check(SliderCrank, CProblem::slider_crank());
    check(MeanField::new(25), CProblem::mean_field(25));
}

/// Late steps depend on rounding, so this has the order of operations that the figures came from.
#[test]
fn robertson() {
    let builder = || {
        Ida::builder(|_t, y, yp, r| {
            let first = -0.04 * y[0] + 1e4 * y[1] * y[2];
            r[0] = first - yp[0];
            r[1] = -first - 3e7 * y[1] * y[1] - yp[1];
            r[2] = y[0] + y[1] + y[2] - 1.0;
        })
        .jacfn(|t, y, yp, r, cj, jac| {
            Robertson::jacobian(t, y, yp, r, cj, jac);
            (0..6).for_each(|entry| jac[[entry / 3, entry % 3]] *= -1.0);
        })
        .rtol(1e-4)
        .atol_vec([1e-8, 1e-6, 1e-6])
        .rootfn(2, Robertson::roots)
        .onroot(|_| Action::Continue)
    };
    let published = Published::read("robertson");
    let solution = equal_to_driver(builder, &published.times(), &Robertson.start());
    published.check(&solution, |row| row.to_vec());
    let roots = solution.roots.t.map(|t| format!("{t:.4e}"));
    assert_eq!(roots.to_vec(), ["2.6402e-1", "2.0788e7"]);
}

const HEAT: Heat = Heat { m: 10 };

fn all_non_negative() -> impl Iterator<Item = (usize, Constraint)> {
    (0..HEAT.m * HEAT.m).map(|index| (index, Constraint::NonNegative))
}

#[test]
fn heat_on_the_band_solver() {
    let builder = || {
        (HEAT.closure().linsolver(LinSolver::band(10, 10)))
            .constraints(all_non_negative())
            .algebraic_vars_idx(HEAT.algebraic())
            .compute_initcond(InitCond::Yp0)
    };
    let mut start = HEAT.start();
    for index in HEAT.algebraic() {
        start[0][index] = 0.1;
    }
    let published = Published::read("heat_band");
    let solution = equal_to_twin(CProblem::heat(10), builder, &published.times(), &start);
    published.check(&solution, largest);
}

#[test]
fn heat_with_a_band_jacobian() {
    let builder = || {
        let (m, weight) = (HEAT.m, HEAT.weight());
        (HEAT.closure().linsolver(LinSolver::band(m + 2, m))).jacfn(move |_, _, _, _, cj, jac| {
            for k in 0..m * m {
                jac[[k, k]] = 1.0;
                if HEAT.is_inside(k) {
                    jac[[k, k]] = cj + 4.0 * weight;
                    for neighbour in [k - m, k - 1, k + 1, k + m] {
                        jac[[k, neighbour]] = -weight;
                    }
                }
            }
        })
    };
    let stats = equal_to_driver(builder, &HEAT.times(), &HEAT.start()).stats;
    assert!(stats.jac_evals > 0 && stats.lin_res_evals == 0);
}

#[test]
fn heat_on_preconditioned_gmres() {
    let gmres = || LinSolver::spgmr().max_restarts(5);
    let builder = || {
        HEAT.preconditioned()
            .linsolver(gmres())
            .constraints(all_non_negative())
    };
    let published = Published::read("heat_krylov");
    let solution = equal_to_twin(
        CProblem::heat(10),
        builder,
        &published.times(),
        &HEAT.start(),
    );
    published.check(&solution, largest);
}

fn krylov_methods() -> [LinSolver; 5] {
    let restarted = LinSolver::spfgmr().maxl(2).max_restarts(3);
    [
        LinSolver::spgmr(),
        LinSolver::spfgmr(),
        LinSolver::spbcgs(),
        LinSolver::sptfqmr(),
        restarted,
    ]
}

#[test]
fn heat_on_every_krylov_method_with_each_preconditioner() {
    let heat = Heat { m: 13 };
    let (times, start, twin) = (heat.times(), heat.start(), || CProblem::heat(13));
    for method in krylov_methods() {
        let diagonal = || heat.preconditioned().linsolver(method.clone());
        assert!(
            equal_to_twin(twin(), diagonal, &times, &start)
                .stats
                .prec_solves
                > 0
        );
        let band = method.clone().band_preconditioner(1, 2);
        for band in [band.clone(), band.difference_band(13, 14)] {
            let builder = || heat.closure().linsolver(band.clone());
            assert!(
                equal_to_twin(twin(), builder, &times, &start)
                    .stats
                    .prec_res_evals
                    > 0
            );
        }
        let bare = || heat.closure().linsolver(method.clone());
        assert_eq!(
            equal_to_twin(twin(), bare, &times[..6], &start)
                .stats
                .prec_solves,
            0
        );
    }
}

#[test]
fn heat_with_jacobian_vector_products() {
    for method in krylov_methods() {
        // The residual is linear, so it is its own derivative.
        let builder = || {
            (HEAT.preconditioned().linsolver(method.clone()))
                .jac_times_setupfn(|_, _| ())
                .jac_times_vecfn(|_, at, v, jv| {
                    let rates: Vec<f64> = v.iter().map(|v| at.cj * v).collect();
                    HEAT.evaluate(at.t, v, &rates, jv);
                })
        };
        let stats = equal_to_driver(builder, &HEAT.times(), &HEAT.start()).stats;
        assert!(stats.jtsetup_evals > 0 && stats.lin_res_evals == 0);
    }
}

#[test]
fn food_web() {
    let web = FoodWeb::new(20);
    let builder = || web.closure().linsolver(LinSolver::band(40, 40));
    let published = Published::read("food_web");
    let solution = equal_to_twin(
        CProblem::food_web(20),
        builder,
        &published.times(),
        &web.start(),
    );
    published.check(&solution, |row| {
        [0, 1, 798, 799].map(|index| row[index]).to_vec()
    });
}

#[test]
fn slider_crank() {
    let (published, start) = (Published::read("slider_crank"), SliderCrank.start());
    let solution = equal_to_twin(
        CProblem::slider_crank(),
        || SliderCrank.closure(),
        &published.times(),
        &start,
    );
    published.check(&solution, |row| row.to_vec());
}

#[test]
fn robertson_sensitivities_agree_with_c_idas() {
    struct Product;
    impl Objective for Product {
        fn integrand<S: Scalar>(&self, _t: f64, y: &[S], _p: &[S]) -> S {
            y[2]
        }
    }
    let (rates, rtol, atol) = (Robertson::RATES, 1e-9, 1e-13);
    let in_c = RobertsonInC {
        rates,
        rtol,
        atol: [atol; 3],
        max_steps: 100_000,
    };
    let builder = || {
        Robertson
            .model()
            .params(rates)
            .rtol(rtol)
            .atol(atol)
            .max_steps(100_000)
    };
    let (times, [y0, yp0]) = ([0.0, 0.4, 40.0, 4000.0], Robertson.start());
    let assert_close = |found: f64, expected: f64| {
        assert!(
            (found - expected).abs() <= 1e-5 * expected.abs(),
            "{found} against {expected}"
        );
    };

    let mut solver = builder().sensitivities(true).build().unwrap();
    let found = solver
        .solve(times, &y0, &yp0)
        .unwrap()
        .sensitivities
        .unwrap();
    let (_, expected, _) = in_c.forward(&times).unwrap();
    found
        .iter()
        .zip(&expected)
        .for_each(|(&found, &expected)| assert_close(found, expected));

    let found = builder()
        .build()
        .unwrap()
        .gradient(&Product, [0.0, 40.0], &y0, &yp0)
        .unwrap();
    let (integral, gradient) = in_c.adjoint(40.0, 1e-10).unwrap();
    assert_close(found.value, integral);
    (0..3).for_each(|index| assert_close(found.params[index], gradient[index]));
}

#[test]
fn a_c_problem_refuses_a_solver_that_does_not_fit_it() {
    let [y0, yp0] = Robertson.start();
    for builder in [
        Robertson.closure().rootfn(1, |_, y, _, g| g[0] = y[0]),
        Robertson
            .closure()
            .jacfn(Robertson::jacobian)
            .linsolver(LinSolver::band(1, 1)),
    ] {
        let outcome =
            CProblem::robertson().solve(&mut builder.build().unwrap(), [0.0, 1.0], &y0, &yp0);
        assert!(outcome.unwrap_err().to_string().contains("no counterpart"));
    }
    let outcome = CProblem::chain(2).solve(
        &mut Robertson.closure().build().unwrap(),
        [0.0, 1.0],
        y0,
        yp0,
    );
    assert!(
        outcome
            .unwrap_err()
            .to_string()
            .contains("the C problem has 10")
    );
}
