//! A run that is told before each step how far it may go, and how exact it must be.

use super::engine::{Engine, Opening, with_problem};
use super::life_cycle::{Finality, Goal};
use super::state::Values;
use crate::error::{Error, ErrorKind};
use crate::problem::{Callbacks, Options};
use crate::results::{Flag, Step};

impl Engine {
    /// Runs from 0 to `end`. `guide` gets the time and the variables, may change the tolerances,
    /// and gives the time that the next step must not pass.
    pub fn solve_guided<D>(
        &mut self,
        system: &mut Callbacks<'_, D>,
        values: Values<'_>,
        end: f64,
        mut guide: impl FnMut(&mut D, f64, &[f64], &mut Options) -> f64,
    ) -> Result<Step, Error> {
        let opening = Opening {
            t: 0.0,
            values,
            correction: None,
            direction: None,
            history: None,
        };
        self.begin(system, opening)?;
        self.drive(false, |run, options| {
            run.stops.single = Some(end);
            for _ in 0..options.step_limit() {
                let (t, y) = (run.t(), run.row(run.t(), Flag::Success, options).y);
                let limit = guide(&mut system.data, t, y, options);
                run.pace_limit = Some(limit).filter(|limit| (end - limit) / end >= 1e-9);
                let arrival = with_problem(run, system, options, |run, problem| {
                    run.apply_tolerances(problem)?;
                    run.advance(problem, Goal::StepTowards(end), Finality::Unseen)
                })?;
                if arrival.is_some_and(|arrival| arrival.t == end) {
                    return Ok(run.to_step(end, Flag::Success, options)?);
                }
            }
            let message = format!(
                "it has not got through in {} steps; make the objective smooth, or loosen `rtol`",
                options.step_limit()
            );
            Err(Error::new(ErrorKind::TooMuchWork, message))
        })
    }
}
