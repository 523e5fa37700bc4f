//! How long a double pendulum takes to flip, for each of a grid of starting angles.
//!
//! Both bobs are equally heavy, and both rods equally long. The angles a1 and a2 count from
//! straight down, and w1 and w2 are their rates.

use std::f64::consts::PI;
use std::sync::Mutex;

use anyhow::{Context, Result};
use sundials_ida::{Ida, InitCond};

/// Gravity over the length of a rod, which is 1 m.
const G: f64 = 9.81;

/// A solver that stops as soon as either rod passes over the top.
fn solver() -> Result<Ida<'static>> {
    let builder = Ida::builder(|_t, y, yp, r| {
        let (a1, a2, w1, w2) = (y[0], y[1], y[2], y[3]);
        let (sin, cos) = (a1 - a2).sin_cos();
        r[0] = yp[0] - w1;
        r[1] = yp[1] - w2;
        r[2] = 2.0 * yp[2] + cos * yp[3] + sin * w2 * w2 + 2.0 * G * a1.sin();
        r[3] = cos * yp[2] + yp[3] - sin * w1 * w1 + G * a2.sin();
    })
    .rootfn(2, |_t, y, _yp, g| {
        g[0] = y[0].abs() - PI;
        g[1] = y[1].abs() - PI;
    })
    .compute_initcond(InitCond::Yp0)
    .rtol(1e-6)
    .atol(1e-6)
    .max_steps(usize::MAX);
    Ok(builder.build()?)
}

/// The starting angles in the middle of a cell. The grid covers -π to π, and a1 varies fastest.
pub fn angles(size: usize, cell: usize) -> [f64; 2] {
    [cell % size, cell / size].map(|k| PI * ((2 * k + 1) as f64 - size as f64) / size as f64)
}

/// For each of `size`² cells, the seconds from rest to the first flip; infinity if there is none
/// within `limit`. `cell_done` is called after each cell.
pub fn flip_times(
    size: usize,
    limit: f64,
    threads: usize,
    cell_done: &(dyn Fn() + Sync),
) -> Result<Vec<f64>> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()?;
    let mut times = vec![f64::INFINITY; size * size];
    // Cells differ a lot in cost, so each thread takes the next one as soon as it is free.
    let cells = Mutex::new(times.iter_mut().enumerate());
    let next_cell = || cells.lock().expect("`next` does not panic").next();

    let outcomes = pool.broadcast(|_| -> Result<()> {
        let mut solver = solver()?;
        while let Some((cell, time)) = next_cell() {
            let [a1, a2] = angles(size, cell);
            let run = solver.solve_from([0.0, limit], [a1, a2, 0.0, 0.0]);
            let run = run.with_context(|| format!("from the angles {a1} and {a2}"))?;
            if let Some(&flip) = run.roots.t.first() {
                *time = flip;
            }
            cell_done();
        }
        Ok(())
    });
    outcomes.into_iter().collect::<Result<()>>()?;
    Ok(times)
}
