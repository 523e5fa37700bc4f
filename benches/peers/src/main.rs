//! The worker for sundials-ida.

#[path = "../../../tests/common/problems/mod.rs"]
mod problems;

use std::cell::RefCell;

use anyhow::{Result, bail};
use peer_protocol::{Answer, Job, serve};
use problems::{Chain, Classic, FoodWeb, Heat, MeanField, Pendulum, Robertson, Rods};
use sundials_ida::{Builder, Ida, Jacobian, LinSolver, Solution};

type JacobianFn = fn(f64, &[f64], &[f64], &[f64], f64, &mut Jacobian<'_>);

fn main() -> Result<()> {
    let job = &Job::from_arguments()?;
    let size = job.size;
    match job.kind.as_str() {
        "robertson" => run(job, Robertson, Some(Robertson::jacobian)),
        "pendulum" => run(job, Pendulum::Index1, Some(Pendulum::jacobian)),
        "chain" if job.has("lagrangian") => run_lagrangian(job),
        "chain" => run(job, Chain { links: size }, None),
        "heat" if job.has("gmres") => run_with(job, || Heat { m: size }.preconditioned()),
        "heat" => run(job, Heat { m: size }, None),
        "food_web" => run(job, FoodWeb::new(size), None),
        "mean_field" => run(job, MeanField::new(size), None),
        other => bail!("no problem is called {other}"),
    }
}

fn run(job: &Job, problem: impl Classic, jacobian: Option<JacobianFn>) -> Result<()> {
    if job.has("model") {
        return run_with(job, || Ida::autodiff(problem.clone()));
    }
    let jacobian = jacobian.filter(|_| job.has("jacobian"));
    run_with(job, || {
        let problem = problem.clone();
        let builder = Ida::builder(move |t, y, yp, r| problem.evaluate(t, y, yp, r));
        match jacobian {
            Some(jacobian) => builder.jacfn(jacobian),
            None => builder,
        }
    })
}

fn linear_solver(job: &Job) -> LinSolver {
    let choices = [
        ("band", LinSolver::band(job.band.0, job.band.1)),
        ("auto", LinSolver::auto()),
        ("sparse", LinSolver::sparse()),
        ("gmres", LinSolver::spgmr()),
    ];
    let named = choices.into_iter().find(|(word, _)| job.has(word));
    named.map(|(_, solver)| solver).unwrap_or_default()
}

fn run_with<D: 'static>(job: &Job, new_builder: impl Fn() -> Builder<'static, D>) -> Result<()> {
    let (solver, has_pattern, lax) = (linear_solver(job), job.has("pattern"), job.has("lax"));
    let algebraic = (0..job.y0.len()).filter(|&i| job.differential[i] == 0.0);
    let algebraic: Vec<_> = algebraic.collect();
    let solve = |rtol, atol| {
        let mut builder = new_builder()
            .rtol(rtol)
            .atol(atol)
            .max_steps(1_000_000)
            .linsolver(solver.clone());
        if has_pattern {
            builder = builder.sparsity(&job.pattern);
        }
        if lax {
            builder = builder
                .algebraic_vars_idx(&algebraic)
                .exclude_algvar_from_error(true);
        }
        Ok(builder.build()?.solve(&job.times, &job.y0, &job.yp0)?)
    };
    serve(solve, |solution: Solution| {
        answer(&solution, solution.values.y.iter().copied().collect())
    })
}

fn run_lagrangian(job: &Job) -> Result<()> {
    let (links, length) = (job.size, 1.0);
    let rods = Rods { links, length };
    let solver = RefCell::new(Ida::lagrangian(rods).build()?);
    let solve = |rtol, atol| {
        let mut solver = solver.borrow_mut();
        solver.set_tolerances(rtol, atol)?;
        Ok(solver.solve_from(&job.times, rods.start())?)
    };
    serve(solve, |solution: Solution| {
        // In the order of `Chain`, whose multipliers have the other sign.
        let mut states = Vec::new();
        for y in solution.values.y.rows() {
            for i in 0..links {
                let (q, v) = (2 * i, 2 * (links + i));
                states.extend([y[q], y[q + 1], y[v], y[v + 1], -y[4 * links + i]]);
            }
        }
        answer(&solution, states)
    })
}

fn answer(Solution { stats, .. }: &Solution, y: Vec<f64>) -> Answer {
    let counts = [stats.steps, stats.lin_setups, stats.nonlin_iters].map(|count| count as f64);
    Answer { counts, y }
}
