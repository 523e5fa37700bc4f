//! How late a run returns after its deadline, by the wall clock. On a busy machine that includes
//! waiting for a core, so a further column has the worst overrun in CPU time.

use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use sundials_ida::ErrorKind;
use sundials_ida::anyhow::{Result, ensure};

use crate::problems::{Classic, Pendulum};
use crate::table::{Filter, time, verdict};

const RUNS: usize = 300;

pub fn run(filter: &Filter) -> Result<()> {
    let mut table = filter.table(
        "Deadline",
        ["median delay", "worst delay", "target", "in CPU time"],
    );
    table.row(&format!("double pendulum, {RUNS} runs"), || {
        let [y0, yp0] = Pendulum::Index2.start();
        let mut solver = Pendulum::Index2.closure().max_steps(usize::MAX).build()?;
        let (mut delays, mut overrun) = (Vec::new(), Duration::ZERO);
        for run in 0..RUNS {
            let allowed = Duration::from_micros(100 + 7 * run as u64);
            let (start, deadline) = (ThreadTime::now(), Instant::now() + allowed);
            solver.set_deadline(deadline);
            let outcome = solver.solve([0.0, 1e6], &y0, &yp0);
            delays.push(deadline.elapsed());
            overrun = overrun.max(start.elapsed().saturating_sub(allowed));
            let ending = outcome.err().map(|error| error.kind());
            ensure!(
                ending == Some(ErrorKind::Cancelled),
                "the run ended with {ending:?}"
            );
        }
        delays.sort();
        let worst = delays[RUNS - 1];
        let met = worst <= Duration::from_millis(5);
        Ok([
            time(delays[RUNS / 2]),
            time(worst),
            verdict("5 ms", met),
            time(overrun),
        ])
    })
}
