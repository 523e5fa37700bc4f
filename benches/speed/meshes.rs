//! The default solver on a 3-D mesh, against the Krylov solvers that C IDA comes with. Each is timed
//! once.

use std::time::Duration;

use cpu_time::ThreadTime;
use sundials_ida::anyhow::{Context, Result};
use sundials_ida::reference::c_problems::CProblem;
use sundials_ida::{LinSolver, Solution};

use crate::automatic::largest_error;
use crate::problems::{Classic, Cube, Physics};
use crate::table::{Filter, at_least, ratio, time, verdict};
use crate::timing::Inputs;

const M: usize = 60;
/// The errors of two sound runs at one tolerance differ by up to this factor.
const SAME_ERROR: f64 = 3.0;

pub fn run(filter: &Filter) -> Result<()> {
    let columns = [
        "C's solver",
        "C driver",
        "ours",
        "ratio",
        "target",
        "C's error",
        "our error",
    ];
    let mut table = filter.table("A cube of 60³ points", columns);
    table.row("conduction", || {
        against_c(Physics::Heat, CProblem::cube_heat, 8.0)
    })?;
    table.row("upwind flow", || {
        against_c(Physics::Flow, CProblem::cube_flow, 3.0)
    })?;

    let columns = ["conduction", "this", "ratio", "target", "our error"];
    let mut table = filter.table("A cube of 60³ points, against conduction", columns);
    table.row("mostly algebraic", || {
        let (heat, eddy) = (cube(Physics::Heat), cube(Physics::Eddy));
        let (usual, _) = timed(|| Inputs::of(&heat).solve(heat.closure()))?;
        let (ours, solution) = timed(|| Inputs::of(&eddy).solve(eddy.closure()))?;
        Ok([
            time(usual),
            time(ours),
            ratio(ours, usual),
            verdict("≤ 2.5×", ours <= usual.mul_f64(2.5)),
            format!("{:.1e}", largest_error(&solution, &truth(&eddy)?)),
        ])
    })
}

fn cube(physics: Physics) -> Cube {
    Cube { m: M, physics }
}

fn truth(cube: &Cube) -> Result<Solution> {
    Inputs::of(cube).solve(cube.closure().rtol(1e-9).atol(1e-9))
}

fn timed<T>(run: impl FnOnce() -> Result<T>) -> Result<(Duration, T)> {
    let start = ThreadTime::now();
    run().map(|result| (start.elapsed(), result))
}

fn against_c(physics: Physics, twin: fn(usize) -> CProblem, target: f64) -> Result<[String; 7]> {
    let cube = cube(physics);
    let (inputs, truth) = (Inputs::of(&cube), truth(&cube)?);
    let (ours, solution) = timed(|| inputs.solve(cube.closure()))?;
    let our_error = largest_error(&solution, &truth);
    let mut runs = Vec::new();
    for (name, linsolver) in [
        ("GMRES(5)", LinSolver::spgmr()),
        ("GMRES(20)", LinSolver::spgmr().maxl(20)),
        ("BiCGStab", LinSolver::spbcgs().maxl(20)),
        (
            "GMRES, band",
            LinSolver::spgmr().maxl(20).band_preconditioner(1, 1),
        ),
    ] {
        let solver = &mut cube.closure().linsolver(linsolver).build()?;
        let Inputs { times, y0, yp0 } = &inputs;
        let (c, run) = timed(|| Ok(twin(M).solve(solver, times, y0, yp0)?))?;
        if run.error.is_none() {
            runs.push((c, name, largest_error(&run.solution, &truth)));
        }
    }
    let accurate = runs
        .into_iter()
        .filter(|run| run.2 <= SAME_ERROR * our_error);
    let (c, name, c_error) = accurate
        .min_by_key(|run| run.0)
        .context("no C run is as accurate")?;
    Ok([
        name.to_owned(),
        time(c),
        time(ours),
        ratio(c, ours),
        at_least(target, c, ours),
        format!("{c_error:.1e}"),
        format!("{our_error:.1e}"),
    ])
}
