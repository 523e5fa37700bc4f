//! The worker for diffsol's BDF method.

#[cfg(feature = "klu")]
mod boxed_klu;
mod equations;
mod models;

use anyhow::Result;
use diffsol::{
    BdfState, DefaultDenseMatrix, DenseMatrix, FaerLU, FaerMat, FaerSparseLU, FaerSparseMat,
    LinearSolver, Matrix, NalgebraLU, NalgebraMat, OdeBuilder, OdeSolverMethod, OdeSolverState,
};
use equations::Equations;
use peer_protocol::{Answer, Job, serve};

fn main() -> Result<()> {
    let job = &Job::from_arguments()?;
    #[cfg(feature = "klu")]
    if job.has("klu") {
        return run::<FaerSparseMat<f64>, boxed_klu::BoxedKlu>(job);
    }
    if job.has("nalgebra") {
        run::<NalgebraMat<f64>, NalgebraLU<f64>>(job)
    } else if job.has("sparse") {
        run::<FaerSparseMat<f64>, FaerSparseLU<f64>>(job)
    } else {
        run::<FaerMat<f64>, FaerLU<f64>>(job)
    }
}

fn run<M, Solver>(job: &Job) -> Result<()>
where
    M: Matrix<T = f64, V: DefaultDenseMatrix>,
    Solver: LinearSolver<M>,
    for<'a> &'a M::V: diffsol::VectorRef<M::V>,
    for<'a> &'a M: diffsol::matrix::MatrixRef<M>,
{
    let model = models::named(&job.kind, job.size)?;
    let has_pattern = M::is_sparse() || job.has("pattern");
    let solve = |rtol, atol| {
        let equations = Equations::<M>::new(job, &*model, has_pattern)?;
        let builder = OdeBuilder::<M>::new().rtol(rtol).atol([atol]);
        let mut problem = builder.build_from_eqn(equations)?;
        problem.ode_options.max_number_timesteps = usize::MAX;
        // The start is consistent, so diffsol is spared its usual correction.
        let mut solver = problem.bdf_solver::<Solver>(BdfState::new(&problem, 1)?)?;
        let (y, _) = solver.solve_dense(&job.times)?;
        let stats = solver.get_statistics();
        let counts = [
            stats.number_of_steps,
            stats.number_of_linear_solver_setups,
            stats.number_of_nonlinear_solver_iterations,
        ];
        Ok((y, counts))
    };
    serve(solve, |(y, counts)| {
        let n = job.y0.len();
        let entries = 0..n * job.times.len();
        Answer {
            counts: counts.map(|count| count as f64),
            y: entries.map(|k| y.get_index(k % n, k / n)).collect(),
        }
    })
}
