//! Progress bars. They show on a terminal only, and leave no trace.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use sundials_ida::{Builder, Error, Ida, Solution};

/// A bar that is full after `length` increments.
pub fn progress_bar(task: &'static str, length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg} {bar:40} {percent:>3} %, {eta} left");
    ProgressBar::new(length as u64)
        .with_style(style.expect("the template is valid"))
        .with_message(task)
        .with_finish(ProgressFinish::AndClear)
}

/// Builds a solver and times `solve` on it, under a bar that is full at the time `end`.
pub fn solve_timed<'a, D>(
    builder: Builder<'a, D>,
    end: f64,
    solve: impl FnOnce(&mut Ida<'a, D>) -> Result<Solution, Error>,
) -> Result<(Solution, Duration), Error> {
    let bar = progress_bar("Solving", 100);
    let mut solver = builder
        .progress(move |step| {
            let percent = (100.0 * step.t / end) as u64;
            if percent > bar.position() {
                bar.set_position(percent);
            }
        })
        .build()?;
    let started = Instant::now();
    Ok((solve(&mut solver)?, started.elapsed()))
}
