//! Choosing rows by name, and printing them as they are measured.

use std::time::Duration;

use sundials_ida::anyhow::{Context, Result};

/// The words on the command line.
pub struct Filter(Vec<String>);

impl Filter {
    pub fn new(arguments: Vec<String>) -> Self {
        let words = arguments.iter().filter(|word| !word.starts_with("--"));
        Self(words.map(|word| word.to_lowercase()).collect())
    }

    /// A table, which appears with its first row.
    pub fn table<const N: usize>(
        &self,
        topic: &'static str,
        columns: [&'static str; N],
    ) -> Table<'_, N> {
        Table {
            filter: self,
            topic,
            columns,
            started: false,
        }
    }

    fn admits(&self, text: &str) -> bool {
        let text = text.to_lowercase();
        self.0.is_empty() || self.0.iter().any(|word| text.contains(word))
    }
}

pub struct Table<'f, const N: usize> {
    filter: &'f Filter,
    topic: &'static str,
    columns: [&'static str; N],
    started: bool,
}

impl<const N: usize> Table<'_, N> {
    /// Measures and prints a row, unless it is filtered out.
    pub fn row(&mut self, name: &str, measure: impl FnOnce() -> Result<[String; N]>) -> Result<()> {
        if !self.filter.admits(&format!("{} {name}", self.topic)) {
            return Ok(());
        }
        if !std::mem::replace(&mut self.started, true) {
            println!("\n## {}\n", self.topic);
            print_line("", &self.columns);
        }
        print_line(name, &measure().with_context(|| name.to_owned())?);
        Ok(())
    }
}

fn print_line(name: &str, cells: &[impl AsRef<str>]) {
    let cells = cells.iter().map(|cell| format!("{:>14}", cell.as_ref()));
    println!("{name:<34}{}", cells.collect::<String>());
}

pub fn time(duration: Duration) -> String {
    format!("{duration:.2?}")
}

pub fn ratio(baseline: Duration, ours: Duration) -> String {
    format!("{:.2}×", baseline.div_duration_f64(ours))
}

/// A target, and whether it is met.
pub fn verdict(target: &str, met: bool) -> String {
    format!("{target} {}", if met { "met" } else { "MISSED" })
}

/// The verdict on a ratio that must reach `target`.
pub fn at_least(target: f64, baseline: Duration, ours: Duration) -> String {
    verdict(
        &format!("{target}×"),
        baseline.div_duration_f64(ours) >= target,
    )
}
