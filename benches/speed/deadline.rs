//! How late a run returns after its deadline, by the wall clock.

use std::time::{Duration, Instant};

use sundials_ida::ErrorKind;
use sundials_ida::anyhow::{Result, ensure};

use crate::problems::{Classic, Pendulum};
use crate::table::{Filter, time, verdict};

const RUNS: usize = 300;

pub fn run(filter: &Filter) -> Result<()> {
    let mut table = filter.table("Deadline", ["median delay", "worst delay", "target"]);
    table.row(&format!("double pendulum, {RUNS} runs"), || {
        let [y0, yp0] = Pendulum::Index2.start();
        let mut solver = Pendulum::Index2.closure().max_steps(usize::MAX).build()?;
        let mut delays = Vec::new();
        for run in 0..RUNS {
            let deadline = Instant::now() + Duration::from_micros(100 + 7 * run as u64);
            solver.set_deadline(deadline);
            let outcome = solver.solve([0.0, 1e6], &y0, &yp0);
            delays.push(deadline.elapsed());
            let ending = outcome.err().map(|error| error.kind());
            ensure!(
                ending == Some(ErrorKind::Cancelled),
                "the run ended with {ending:?}"
            );
        }
        delays.sort();
        let worst = delays[RUNS - 1];
        let met = worst <= Duration::from_millis(5);
        Ok([time(delays[RUNS / 2]), time(worst), verdict("5 ms", met)])
    })
}
