//! What the examples share: flags, output files, pictures and progress bars.
#![allow(
    missing_docs,
    reason = "colours and plain accessors explain themselves"
)]

mod animation;
mod command;
mod draw;
mod output;
mod plot;
mod progress;
mod scale;
pub mod testing;

pub use command::{main, seconds, whole_number};
pub use output::{Output, OutputFlags};
pub use plot::{Colour, Figure, Plot, Series};
pub use progress::{progress_bar, solve_timed};

/// The times 0, `step`, 2·`step`, ... and lastly `end`, where `step` is `span / parts`. Given as a
/// fraction, the step yields times like 0.57 rather than 0.5700000000000001.
pub fn output_times(end: f64, span: f64, parts: u32) -> Vec<f64> {
    let grid = (0..).map(|k| span * f64::from(k) / f64::from(parts));
    grid.take_while(|&t| t < end).chain([end]).collect()
}
