//! Checks this crate against C IDA on a problem of your own: here, Robertson's kinetics.
//!
//! `cargo run --features reference --example validate`

use sundials_ida::{Action, Ida, anyhow};

fn main() -> anyhow::Result<()> {
    let mut solver = Ida::builder(|_t, y, yp, r| {
        r[0] = yp[0] + 0.04 * y[0] - 1e4 * y[1] * y[2];
        r[1] = yp[1] + yp[0] + 3e7 * y[1] * y[1];
        r[2] = y[0] + y[1] + y[2] - 1.0;
    })
    .rtol(1e-6)
    .atol(1e-10)
    .rootfn(1, |_t, y, _yp, g| g[0] = y[0] - 0.5)
    .onroot(|_| Action::Continue)
    .build()?;

    // The arguments are those of `solve`.
    let times = [0.0, 0.4, 4.0, 40.0, 400.0, 4000.0];
    let comparison = solver.compare_with_c(times, [1.0, 0.0, 0.0], [-0.04, 0.04, 0.0])?;
    println!("{comparison}");
    anyhow::ensure!(comparison.is_equal(), "the two runs differ");
    Ok(())
}
