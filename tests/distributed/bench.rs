//! Heat in a cube on one rank and on two, and C IDA on SUNDIALS' parallel vector.
//!
//! `make bench-mpi` runs it; `SIZE=60` takes a smaller cube than 100³. Ranks wait for each other, so
//! times are by the wall clock, and need an idle machine.

mod slab;

use std::env;
use std::process::Command;
use std::time::Instant;

use sundials_ida::anyhow::{Context, Result, ensure};
use sundials_ida::mpi;
use sundials_ida::mpi::traits::{Communicator, CommunicatorCollectives};

use slab::{Slab, TIMES};

const RANK_FLAG: &str = "--rank";

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [flag, solver, m] = &arguments[..]
        && flag == RANK_FLAG
    {
        return run_rank(solver, m.parse()?);
    }
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let size = arguments.iter().find(|word| !word.starts_with("--"));
    let (m, own) = (size.map_or("100", String::as_str), env::current_exe()?);
    let own = own.to_str().context("the path is not UTF-8")?;
    println!("{m}³ points: seconds, steps, iterations, checksum; reductions and exchanges a step");
    let one = job("the default, 1 rank", &["1", own, RANK_FLAG, "default", m])?;
    let two = job("the default, 2 ranks", &["2", own, RANK_FLAG, "default", m])?;
    let plain_one = job("C's solver, 1 rank", &["1", own, RANK_FLAG, "plain", m])?;
    let plain = job("C's solver, 2 ranks", &["2", own, RANK_FLAG, "plain", m])?;
    let c = job("C IDA, 2 ranks", &["2", env!("PARALLEL_PEER"), m])?;
    for (name, ratio, target) in [
        ("the default, 2 to 1", one / two, 1.6),
        ("C's solver, 2 to 1", plain_one / plain, 1.6),
        ("the default against C", c / two, 1.0),
        ("C's solver against C", c / plain, 1.0),
    ] {
        let verdict = if ratio >= target { "met" } else { "MISSED" };
        println!("{name:<24}{ratio:.2}×, target {target}× {verdict}");
    }
    Ok(())
}

/// Prints what a job prints, and gives its seconds.
fn job(name: &str, arguments: &[&str]) -> Result<f64> {
    let launcher = concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/mpiexec.sh");
    let mut command = Command::new(launcher);
    let done = command
        .args(arguments)
        .env("SECONDS_ALLOWED", "1800")
        .output()?;
    ensure!(
        done.status.success(),
        "{name}: {}",
        String::from_utf8_lossy(&done.stderr)
    );
    let printed = String::from_utf8(done.stdout)?;
    print!("{name:<24}{printed}");
    Ok(printed.split(' ').next().unwrap_or_default().parse()?)
}

fn run_rank(solver: &str, m: usize) -> Result<()> {
    let universe = mpi::initialize().context("MPI does not start")?;
    let world = &universe.world();
    let slab = Slab::new(world, m);
    let [y0, yp0] = slab.start();
    world.barrier();
    let start = Instant::now();
    let mut solver = match solver {
        "plain" => slab.as_in_c(world).build()?,
        _ => slab.builder(world).build()?,
    };
    let solution = solver.solve(TIMES, y0, yp0)?;
    let (seconds, summary) = (
        start.elapsed().as_secs_f64(),
        slab.summary(world, &solution),
    );
    let traffic = solver.data().partition().traffic();
    let [reductions, exchanges] = [traffic.reductions, traffic.exchanges]
        .map(|count| count as f64 / solution.stats.steps as f64);
    if world.rank() == 0 {
        println!("{seconds:.3} {summary}; {reductions:.0} and {exchanges:.1}");
    }
    Ok(())
}
