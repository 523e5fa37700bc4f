//! Large problems under `LinSolver::auto()`. Each runs in a process of its own, for its peak memory.

use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use cpu_time::ProcessTime;
use sundials_ida::anyhow::{Result, bail, ensure};
use sundials_ida::{Ida, LinSolver, Solution};

use crate::problems::{Classic, Cube, Heat, Physics, Rod, Rods};
use crate::table::{Filter, time, verdict};
use crate::timing::Inputs;

/// The first argument of such a process. The rest are the problem, its form and its size.
pub const CHILD_FLAG: &str = "--measure";

const ROUNDS: usize = 3;

pub fn run(filter: &Filter) -> Result<()> {
    let columns = [
        "n = 1e5",
        "n = 1e6",
        "growth",
        "target",
        "peak memory",
        "target",
    ];
    let mut table = filter.table("Scaling under auto()", columns);
    for form in ["Model", "closure"] {
        table.row(&format!("1-D heat, {form}"), || {
            let (mut small, mut large) = (Cost::WORST, Cost::WORST);
            for _ in 0..ROUNDS {
                small = small.min(Cost::of("rod", form, 100_000)?);
                large = large.min(Cost::of("rod", form, 1_000_000)?);
            }
            let growth = large.time.div_duration_f64(small.time);
            Ok([
                time(small.time),
                time(large.time),
                format!("{growth:.1}×"),
                verdict("≤ 13×", growth <= 13.0),
                large.memory(),
                verdict("1.5 GB", large.peak_bytes < 1.5e9),
            ])
        })?;
    }
    let mut table = filter.table(
        "Scaling on a mesh under auto()",
        ["time", "peak memory", "target"],
    );
    table.row("heat, m = 300, Model", || {
        let cost = Cost::of("heat", "Model", 300)?;
        Ok([time(cost.time), cost.memory(), String::new()])
    })?;
    for form in ["Model", "closure"] {
        table.row(&format!("100³ points, {form}"), || {
            let cost = Cost::of("cube", form, 100)?;
            Ok([
                time(cost.time),
                cost.memory(),
                verdict("1 GB", cost.peak_bytes < 1e9),
            ])
        })?;
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub time: Duration,
    /// NaN where the system does not tell.
    peak_bytes: f64,
}

impl Cost {
    const WORST: Self = Self {
        time: Duration::MAX,
        peak_bytes: f64::NAN,
    };

    pub fn of(problem: &str, form: &str, size: usize) -> Result<Self> {
        let arguments = [CHILD_FLAG, problem, form, &size.to_string()];
        let child = Command::new(env::current_exe()?).args(arguments).output()?;
        ensure!(
            child.status.success(),
            "{}",
            String::from_utf8_lossy(&child.stderr)
        );
        let (time, peak_bytes): (_, Option<f64>) = serde_json::from_slice(&child.stdout)?;
        Ok(Self {
            time,
            peak_bytes: peak_bytes.unwrap_or(f64::NAN),
        })
    }

    pub fn min(self, other: Self) -> Self {
        if other.time < self.time { other } else { self }
    }

    pub fn memory(self) -> String {
        format!("{:.0} MB", self.peak_bytes / 1e6)
    }
}

pub fn run_child(job: &[String]) -> Result<()> {
    let [problem, form, size] = job else {
        bail!("{CHILD_FLAG} takes a problem, a form and a size");
    };
    let time = if problem == "rod" {
        let rod = Rod { n: size.parse()? };
        let (time, solution) = solve(&rod, form)?;
        let (t, y) = (solution.values.t[2], solution.values.y.row(2));
        let mut errors = y
            .iter()
            .zip(rod.exact(t))
            .map(|(y, exact)| (y - exact).abs());
        ensure!(
            errors.all(|error| error < 1e-4),
            "it misses the closed form"
        );
        time
    } else if problem == "rods" {
        start_roughly(Rods::metre(size.parse()?))?
    } else if problem == "heat" {
        solve(&Heat { m: size.parse()? }, form)?.0
    } else {
        let physics = match problem.as_str() {
            "flow" => Physics::Flow,
            "eddy" => Physics::Eddy,
            _ => Physics::Heat,
        };
        solve(
            &Cube {
                m: size.parse()?,
                physics,
            },
            form,
        )?
        .0
    };
    println!("{}", serde_json::to_string(&(time, peak_bytes()))?);
    Ok(())
}

fn solve(problem: &impl Classic, form: &str) -> Result<(Duration, Solution)> {
    let inputs = Inputs::of(problem);
    let start = ProcessTime::now();
    let solution = match form {
        "Model" => inputs.solve(problem.model().linsolver(LinSolver::auto())),
        _ => inputs.solve(problem.closure().linsolver(LinSolver::auto())),
    }?;
    Ok((start.elapsed(), solution))
}

fn start_roughly(rods: Rods) -> Result<Duration> {
    let (y0, start) = (rods.rough_start(), ProcessTime::now());
    let mut solver = Ida::lagrangian(rods).rtol(1e-6).atol(1e-6).build()?;
    solver.init_step(0.0, &y0, vec![0.0; y0.len()])?;
    Ok(start.elapsed())
}

fn peak_bytes() -> Option<f64> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: f64 = line.trim_end_matches("kB").trim().parse().ok()?;
    Some(1024.0 * kibibytes)
}
