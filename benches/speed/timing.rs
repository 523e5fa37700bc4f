//! Timing several contestants against each other.

use std::hint::black_box;
use std::time::Duration;

use cpu_time::ThreadTime;
use sundials_ida::anyhow::{Result, ensure};
use sundials_ida::reference::c_problems::CProblem;
use sundials_ida::{Builder, Solution};

use crate::problems::Classic;

const TIME_PER_RACE: Duration = Duration::from_millis(2000);
const FEWEST_ROUNDS: usize = 3;

pub type Contestant<'c> = &'c mut dyn FnMut() -> Result<()>;

/// The best time of each. They take turns, so that all meet the same noise.
pub fn race<const N: usize>(mut contestants: [Contestant<'_>; N]) -> Result<[Duration; N]> {
    let mut best = [Duration::MAX; N];
    let (start, mut rounds) = (ThreadTime::now(), 0);
    while rounds < FEWEST_ROUNDS || start.elapsed() < TIME_PER_RACE {
        for (best, contestant) in best.iter_mut().zip(&mut contestants) {
            let lap = ThreadTime::now();
            contestant()?;
            *best = lap.elapsed().min(*best);
        }
        rounds += 1;
    }
    Ok(best)
}

/// The arguments of `solve`.
pub struct Inputs {
    pub times: Vec<f64>,
    pub y0: Vec<f64>,
    pub yp0: Vec<f64>,
}

impl Inputs {
    pub fn of(problem: &impl Classic) -> Self {
        let ([y0, yp0], times) = (problem.start(), problem.times());
        Self { times, y0, yp0 }
    }

    pub fn solve<D>(&self, builder: Builder<'_, D>) -> Result<Solution> {
        Ok(builder.build()?.solve(&self.times, &self.y0, &self.yp0)?)
    }

    /// The whole public path: stating the problem, building, solving, and dropping it all.
    pub fn ours<D: 'static>(
        &self,
        builder: impl Fn() -> Builder<'static, D>,
    ) -> impl FnMut() -> Result<()> {
        move || {
            self.solve(builder())
                .map(|solution| drop(black_box(solution)))
        }
    }

    /// The whole of `plain_solve` on a C problem, with the options of `builder`.
    pub fn c<D>(
        &self,
        twin: CProblem,
        builder: Builder<'_, D>,
    ) -> Result<impl FnMut() -> Result<()> + use<D>> {
        let mut run = twin.prepare(&mut builder.build()?, &self.times, &self.y0, &self.yp0)?;
        Ok(move || {
            ensure!(run(), "the C driver failed");
            Ok(())
        })
    }
}
