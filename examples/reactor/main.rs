//! One problem on many processes: a flame spreads through a cube, until half the fuel has burnt.
//!
//! `make reactor RANKS=4` runs it. `model.rs` has the equations of one rank's share.

mod model;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use common::{Colour, Figure, Plot};
use sundials_ida::distributed::Partition;
use sundials_ida::mpi::{self, topology::SimpleCommunicator, traits::*};
use sundials_ida::{Ida, InitCond};

use model::Slab;

/// When has a flame burnt half the fuel in a cube? Start it with mpiexec, on any number of ranks.
#[derive(Parser)]
struct Flags {
    /// The number of cells along each edge
    #[arg(long, value_name = "COUNT", default_value_t = 48, value_parser = common::whole_number(4, 2000))]
    size: usize,
    #[command(flatten)]
    output: common::OutputFlags,
}

fn main() -> ExitCode {
    common::main(|flags, stdout| {
        let universe = mpi::initialize().context("MPI does not start")?;
        let world = universe.world();
        match world.rank() {
            0 => run(&world, flags, stdout),
            // Rank 0 gets every error too, and tells it.
            _ => run(&world, flags, &mut io::sink()).or(Ok(())),
        }
    })
}

fn run(world: &SimpleCommunicator, flags: Flags, stdout: &mut dyn Write) -> Result<()> {
    let (size, rank, ranks) = (flags.size, world.rank() as usize, world.size() as usize);
    ensure!(
        ranks <= size,
        "--size {size} has fewer layers than there are ranks ({ranks})"
    );
    let output = (rank == 0).then(|| flags.output.open()).transpose();
    let mut can_write = output.is_ok();
    world.process_at_rank(0).broadcast_into(&mut can_write);
    let output = output?;
    ensure!(can_write, "rank 0 cannot write");

    let slab = Slab::new(size, rank, ranks);
    let partition = Partition::new(world, slab.owned().len(), slab.ghosts())?;
    let cells = partition.global_len();
    let mut builder = Ida::distributed(partition, |_t, u, up, r| slab.residual(u, up, r))
        // Each rank gives its share of the function, and the solver adds them up.
        .rootfn(1, |_t, u, _up, g| g[0] = u.iter().map(|u| u - 0.5).sum())
        .compute_initcond(InitCond::Yp0)
        .rtol(1e-5)
        .atol(1e-8);
    if rank == 0 {
        // Under mpiexec there is no terminal for a bar, so it is a line for each unit of time.
        let mut next = 1.0;
        builder = builder.progress(move |step| {
            if step.t >= next {
                eprintln!("t = {:.1} after {} steps", step.t, step.steps);
                next = step.t.floor() + 1.0;
            }
        });
    }
    let (mut solver, started) = (builder.build()?, Instant::now());
    let solution = solver.solve_from([0.0, 100.0], slab.start())?;
    let (elapsed, stats) = (started.elapsed().as_secs_f64(), solution.stats);
    let (t, u) = (solution.roots.t[0], solution.roots.y.row(0));
    drop(solver);

    // Only the slice goes to rank 0, so that no rank needs room for the whole cube.
    let (mut own, mut slice) = (vec![0.0; size * size], vec![0.0; size * size]);
    for (k, layer) in slab.layers.clone().enumerate() {
        let line = u.iter().skip((k * size + size / 2) * size).take(size);
        line.zip(&mut own[layer * size..])
            .for_each(|(u, own)| *own = *u);
    }
    let sum = mpi::collective::SystemOperation::sum();
    world.all_reduce_into(&own[..], &mut slice[..], sum);
    let Some(mut output) = output else {
        return Ok(());
    };

    writeln!(stdout, "Half the fuel has burnt at t = {t:.3}.\n")?;
    let unit = if ranks == 1 { "rank" } else { "ranks" };
    let steps = stats.steps;
    writeln!(
        stdout,
        "Solved {cells} cells in {steps} steps and {elapsed:.2} s on {ranks} {unit}."
    )?;
    let middle = |i: usize| (i as f64 + 0.5) / size as f64;
    let rows =
        (slice.iter().enumerate()).map(|(k, &u)| vec![middle(k % size), middle(k / size), u]);
    output.table("slice.csv", ["x", "z", "burnt"], rows)?;
    output.picture("slice.png", &picture(size, t, &slice))?;
    output.finish(stdout)
}

fn shade(burnt: f64) -> Colour {
    Colour([15, 15, 75]).towards(Colour([250, 170, 40]), burnt.clamp(0.0, 1.0))
}

fn picture(size: usize, t: f64, slice: &[f64]) -> Figure {
    let map = Plot::new("", "x", "z")
        .x_range(0.0..1.0)
        .y_range(0.0..1.0)
        .cells(size, slice.iter().copied().map(shade).collect());
    let bar = Plot::new("", "", "share of the fuel burnt")
        .y_range(0.0..1.0)
        .cells(1, (0..256).map(|k| shade(f64::from(k) / 255.0)).collect());
    let title = format!("The middle of the cube at t = {t:.2}, when half has burnt");
    Figure::grid(&title, 1, vec![map], 712, 594).colour_bar(bar)
}
