//! The Rust workers' side of the exchange that `workers.py` describes.

use std::io::{Write, stdin, stdout};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use cpu_time::ProcessTime;

/// What a worker is asked to solve, and how.
pub struct Job {
    pub kind: String,
    pub size: usize,
    setting: String,
    /// The diagonals of the Jacobian below and above the main one.
    pub band: (usize, usize),
    pub times: Vec<f64>,
    pub y0: Vec<f64>,
    pub yp0: Vec<f64>,
    /// 1 for a differential unknown and 0 for an algebraic one.
    pub differential: Vec<f64>,
    /// The row and column of each entry of the Jacobian.
    pub pattern: Vec<(usize, usize)>,
}

/// What one run gives.
pub struct Answer {
    /// Steps, factorisations and Newton iterations.
    pub counts: [f64; 3],
    /// The state at each output time in turn.
    pub y: Vec<f64>,
}

impl Job {
    pub fn from_arguments() -> Result<Self> {
        let arguments: Vec<_> = env::args().skip(1).collect();
        let [kind, size, setting, path] = &arguments[..] else {
            bail!("compare.py starts this with: KIND SIZE SETTING FILE");
        };
        let bytes = fs::read(path)?;
        let mut numbers = bytes.as_chunks().0.iter().map(|&x| f64::from_ne_bytes(x));
        let [n, times, entries, lower, upper] = [(); 5].map(|()| numbers.next().unwrap_or(0.0));
        let [times, y0, yp0, differential, rows, columns] = [times, n, n, n, entries, entries]
            .map(|count| numbers.by_ref().take(count as usize).collect::<Vec<_>>());
        let pattern = rows.iter().zip(columns);
        Ok(Self {
            kind: kind.clone(),
            size: size.parse()?,
            setting: setting.clone(),
            band: (lower as usize, upper as usize),
            times,
            y0,
            yp0,
            differential,
            pattern: pattern.map(|(&i, j)| (i as usize, j as usize)).collect(),
        })
    }

    /// Whether the setting contains this word.
    pub fn has(&self, word: &str) -> bool {
        self.setting.split(' ').any(|own| own == word)
    }
}

/// Answers requests until the input ends. `solve` takes rtol and atol and is timed; `read` is not.
pub fn serve<R>(solve: impl Fn(f64, f64) -> Result<R>, read: impl Fn(R) -> Answer) -> Result<()> {
    for line in stdin().lines() {
        let request: Result<Vec<f64>, _> = line?.split(' ').map(str::parse).collect();
        let [rtol, atol, budget] = *request?.as_array().context("a request has three numbers")?;
        let (mut best, mut spent) = (f64::INFINITY, 0.0);
        let answer = loop {
            let start = ProcessTime::now();
            let result = solve(rtol, atol)?;
            let seconds = start.elapsed().as_secs_f64();
            (best, spent) = (best.min(seconds), spent + seconds);
            if spent >= budget {
                break read(result);
            }
        };
        let reply = [best].into_iter().chain(answer.counts).chain(answer.y);
        stdout().write_all(&reply.flat_map(f64::to_ne_bytes).collect::<Vec<_>>())?;
        stdout().flush()?;
    }
    Ok(())
}
