//! Measures this crate against the plain C driver, on the same SUNDIALS and in one process.
//!
//! `cargo bench --features _full` prints every table. With words after `--`, it prints only the rows
//! whose topic or name contains one of them: `cargo bench --features _full -- robertson auto`.

mod adjoint;
mod automatic;
mod branches;
mod deadline;
mod defaults;
mod equal_numbers;
mod full_rows;
mod lagrangians;
mod meshes;
#[path = "../../tests/common/problems/mod.rs"]
mod problems;
mod residuals;
mod safeguards;
mod scaling;
mod sensitivities;
mod table;
mod threads;
mod timing;

use sundials_ida::anyhow::{Result, ensure};
use sundials_ida::reference::c_problems::SUNDIALS_BUILD_TYPE;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, job @ ..] = &arguments[..]
        && flag == scaling::CHILD_FLAG
    {
        return scaling::run_child(job);
    }
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return Ok(());
    }
    ensure!(
        SUNDIALS_BUILD_TYPE == "Release",
        "SUNDIALS was built as {SUNDIALS_BUILD_TYPE}, which slows the baseline and flatters every \
         ratio; use a profile with opt-level 3 and no `debug` setting"
    );
    let filter = table::Filter::new(arguments);
    println!(
        "Times are the best of several, in CPU time. A ratio is the baseline's time over ours."
    );
    equal_numbers::run(&filter)?;
    automatic::run(&filter)?;
    defaults::run(&filter)?;
    branches::run(&filter)?;
    lagrangians::run(&filter)?;
    safeguards::run(&filter)?;
    sensitivities::run(&filter)?;
    adjoint::run(&filter)?;
    meshes::run(&filter)?;
    scaling::run(&filter)?;
    full_rows::run(&filter)?;
    deadline::run(&filter)?;
    threads::run(&filter)?;
    residuals::run(&filter)
}
