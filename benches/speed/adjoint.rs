//! The gradient of one misfit, by the adjoint method and from forward sensitivities.

use sundials_ida::anyhow::{Context, Result, ensure};
use sundials_ida::ndarray::{Array1, Axis};
use sundials_ida::{Builder, Ida, InitCond, LinSolver, Model, Objective, Scalar};

use crate::problems::even_times;
use crate::table::{Filter, at_least, ratio, time, verdict};
use crate::timing::{Contestant, race};

const CELLS: usize = 100;
const SENSOR: usize = CELLS / 2;
const COLD: [f64; CELLS + 1] = [0.0; CELLS + 1];

/// Heat flows into a rod from its hot end. Each parameter is the conductivity of an equal share of
/// the cells, and the conductivity rises with the temperature.
struct LayeredRod;

impl Model for LayeredRod {
    fn residual<S: Scalar>(&self, t: S, u: &[S], up: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        let flux = |cell: usize| {
            let conductivity = p[cell * p.len() / CELLS] * (1.0 + 0.5 * u[cell]);
            conductivity * (u[cell] - u[cell + 1]) * (CELLS * CELLS) as f64
        };
        (r[0], r[CELLS]) = (u[0] - (10.0 * t).tanh(), u[CELLS]);
        let mut inflow = flux(0);
        for node in 1..CELLS {
            let outflow = flux(node);
            r[node] = up[node] - inflow + outflow;
            inflow = outflow;
        }
        Ok(())
    }
}

/// Half the squared temperature at the sensor, summed over the output times.
struct Misfit;

impl Objective for Misfit {
    fn at_output<S: Scalar>(&self, _index: usize, _t: f64, u: &[S], _p: &[S]) -> S {
        0.5 * u[SENSOR] * u[SENSOR]
    }
}

/// The same, integrated over time. The backward pass then has no restarts.
struct Exposure;

impl Objective for Exposure {
    fn integrand<S: Scalar>(&self, t: f64, u: &[S], p: &[S]) -> S {
        Misfit.at_output(0, t, u, p)
    }
}

pub fn run(filter: &Filter) -> Result<()> {
    let mut table = filter.table(
        "Adjoint gradient",
        ["forward", "adjoint", "ratio", "target"],
    );
    table.row("10 parameters", || measure(10, None))?;
    table.row("100 parameters", || measure(100, Some(5.0)))?;
    let mut table = filter.table(
        "Adjoint gradient's cost",
        ["gradient", "baseline", "ratio", "target"],
    );
    table.row("rod, sum, to a plain run", || against_run(&Misfit))?;
    table.row("rod, sum, 10× the horizon", || over_horizon(&Misfit))?;
    table.row("rod, integral, to a plain run", || against_run(&Exposure))?;
    table.row("rod, integral, 10× the horizon", || {
        over_horizon(&Exposure)
    })
}

fn against_run(objective: &impl Objective) -> Result<[String; 4]> {
    let plain = &mut || {
        rod(100).build()?.solve(even_times(1.0, 4), COLD, COLD)?;
        Ok(())
    };
    at_most(
        8.0,
        [&mut || gradient(objective, 100, 1.0).map(drop), plain],
    )
}

fn over_horizon(objective: &impl Objective) -> Result<[String; 4]> {
    let over = |horizon| gradient(objective, 100, horizon).map(drop);
    at_most(12.0, [&mut || over(10.0), &mut || over(1.0)])
}

fn at_most(target: f64, contestants: [Contestant<'_>; 2]) -> Result<[String; 4]> {
    let [ours, baseline] = race(contestants)?;
    let verdict = verdict(&format!("≤ {target}×"), ours <= baseline.mul_f64(target));
    Ok([time(ours), time(baseline), ratio(ours, baseline), verdict])
}

fn rod(count: usize) -> Builder<'static, LayeredRod> {
    Ida::autodiff(LayeredRod)
        .params((0..count).map(|k| 1.0 + 0.3 * (k as f64).sin()))
        .linsolver(LinSolver::auto())
        .algebraic_vars_idx([0, CELLS])
        .compute_initcond(InitCond::Yp0)
        .atol(1e-8)
        .max_steps(10_000)
}

/// With four output times in each unit of time.
fn gradient(objective: &impl Objective, count: usize, horizon: f64) -> Result<Array1<f64>> {
    let times = even_times(horizon, (4.0 * horizon) as u32);
    Ok(rod(count)
        .build()?
        .gradient(objective, times, COLD, COLD)?
        .params)
}

fn measure(count: usize, target: Option<f64>) -> Result<[String; 4]> {
    let forward = || -> Result<Array1<f64>> {
        let solution =
            (rod(count).sensitivities(true).build()?).solve(even_times(1.0, 4), COLD, COLD)?;
        let sensitivities = solution.sensitivities.context("they were asked for")?;
        let readings = solution.values.y.column(SENSOR);
        Ok(readings.dot(&sensitivities.index_axis(Axis(1), SENSOR)))
    };
    let adjoint = || gradient(&Misfit, count, 1.0);

    let (expected, found) = (forward()?, adjoint()?);
    let size = |vector: &Array1<f64>| vector.dot(vector).sqrt();
    let error = size(&(found - &expected)) / size(&expected);
    ensure!(error < 1e-4, "the two gradients differ by {error:e}");
    let [forward, adjoint] = race([&mut || forward().map(drop), &mut || adjoint().map(drop)])?;
    let verdict = target.map(|target| at_least(target, forward, adjoint));
    Ok([
        time(forward),
        time(adjoint),
        ratio(forward, adjoint),
        verdict.unwrap_or_default(),
    ])
}
