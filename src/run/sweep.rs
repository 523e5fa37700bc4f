//! A whole run over output times.

use super::engine::{Engine, Opening, with_problem};
use super::handler::handle;
use super::history::History;
use super::life_cycle::{ActiveRun, Finality, Goal};
use super::outputs::{Outputs, Sink, StoredRows, Streamed};
use super::recorder::Recorder;
use super::state::Values;
use crate::error::Error;
use crate::events::check_ahead;
use crate::problem::{Action, Options, System, Times};
use crate::results::{Checkpoint, Flag, Solution};

impl Engine {
    pub fn solve(
        &mut self,
        system: &mut dyn System,
        times: &[f64],
        start: Values<'_>,
    ) -> Result<Solution, Error> {
        let history = self.options.dense_output.then(History::default);
        Ok(self.solve_keeping(system, times, start, history)?.0)
    }

    /// Like `solve`. A history in stretches is handed back, and a whole one joins the solution.
    pub fn solve_keeping(
        &mut self,
        system: &mut dyn System,
        times: &[f64],
        values: Values<'_>,
        history: Option<History>,
    ) -> Result<(Solution, Option<History>), Error> {
        let (t, direction) = Times::check_all(times)?;
        self.check_start(values)?;
        let team = &self.options.team;
        team.require_equal("the number of times", times.len() as f64)?;
        (times.iter()).try_for_each(|&t| team.require_equal("a time in tspan", t))?;
        let mut recorder = Recorder::new(times.len(), values.0.len(), &self.options)?;
        let correction = self.options.initcond;
        let opening = Opening {
            t,
            values,
            correction,
            direction,
            history,
        };
        let outcome = self.sweep(
            system,
            opening,
            &mut StoredRows {
                times,
                recorder: &mut recorder,
            },
        );

        match outcome {
            Err(error) if recorder.is_empty() => {
                self.take_history();
                Err(error)
            }
            outcome => self.finish(recorder, outcome),
        }
    }

    /// Goes on from a checkpoint, through `times`.
    pub fn resume(
        &mut self,
        system: &mut dyn System,
        from: &Checkpoint,
        times: &[f64],
    ) -> Result<Solution, Error> {
        let saved = self.unpack(from, times)?;
        let mut recorder = Recorder::new(times.len(), from.y.len(), &self.options)?;
        let history = self.options.dense_output.then(History::default);
        let mut has_begun = false;
        let outcome = self.traced(from.y.len(), from.t, |engine| {
            engine.reopen(system, from, saved, history)?;
            has_begun = true;
            let recorder = &mut recorder;
            engine.drive(false, |run, options| {
                visit(run, system, options, &mut StoredRows { times, recorder })
            })
        });
        match outcome {
            Err(error) if !has_begun => Err(error),
            outcome => Ok(self.finish(recorder, outcome)?.0),
        }
    }

    fn finish(
        &mut self,
        recorder: Recorder,
        outcome: Result<Flag, Error>,
    ) -> Result<(Solution, Option<History>), Error> {
        let mut history = self.take_history();
        let mut solution = recorder.finish(&self.options.names);
        solution.stats = self.stats();
        solution.recoveries = self.recoveries().to_vec();
        solution.flag = *outcome.as_ref().unwrap_or(&Flag::Failed);
        let whole = history.take_if(|history| history.checkpoints.is_empty());
        solution.dense = whole.map(|history| history.dense);
        match outcome {
            Ok(_) => Ok((solution, history)),
            Err(error) => Err(error.with_partial(solution)),
        }
    }

    /// Runs over times that are read, and checked, one at a time.
    pub fn solve_each(
        &mut self,
        system: &mut dyn System,
        times: &mut dyn Iterator<Item = f64>,
        values: Values<'_>,
        sink: &mut Sink<'_>,
    ) -> Result<Flag, Error> {
        let mut order = Times::default();
        let mut times = times.map(|t| order.accept(t).map(|()| t));
        let t = times.next().ok_or_else(Times::none)??;
        let second = times.next().transpose()?;
        let direction = second
            .filter(|&next| next != t)
            .map(|next| (next - t).signum());
        self.check_start(values)?;
        self.options
            .team
            .require_equal("a time in tspan", second.unwrap_or(t))?;
        let (correction, history) = (self.options.initcond, None);
        let opening = Opening {
            t,
            values,
            correction,
            direction,
            history,
        };
        let times = &mut second.map(Ok).into_iter().chain(times);
        self.sweep(system, opening, &mut Streamed { times, sink })
    }

    fn sweep(
        &mut self,
        system: &mut dyn System,
        opening: Opening<'_>,
        outputs: &mut dyn Outputs,
    ) -> Result<Flag, Error> {
        self.traced(opening.values.0.len(), opening.t, |engine| {
            check_ahead(engine.options.tstop, opening.t, opening.direction)?;
            engine.begin(system, opening)?;
            engine.drive(false, |run, options| {
                options.team.roll_call()?;
                outputs.push(&run.row(run.t(), Flag::Success, options))?;
                visit(run, system, options, outputs)
            })
        })
    }

    /// Runs `n` variables from `t0`, within a span of `tracing`.
    #[cfg_attr(
        not(feature = "tracing"),
        allow(unused_variables, clippy::let_and_return)
    )]
    fn traced(
        &mut self,
        n: usize,
        t0: f64,
        action: impl FnOnce(&mut Self) -> Result<Flag, Error>,
    ) -> Result<Flag, Error> {
        #[cfg(feature = "tracing")]
        let span = {
            use tracing::field::Empty;
            tracing::info_span!("solve", n, t0, steps = Empty, outcome = Empty).entered()
        };
        let outcome = action(self);
        #[cfg(feature = "tracing")]
        if !span.is_disabled() {
            span.record("steps", self.stats().steps);
            match &outcome {
                Ok(flag) => span.record("outcome", tracing::field::debug(flag)),
                Err(error) => span.record("outcome", tracing::field::debug(error.kind())),
            };
        }
        outcome
    }
}

fn visit(
    run: &mut ActiveRun,
    system: &mut dyn System,
    options: &mut Options,
    outputs: &mut dyn Outputs,
) -> Result<Flag, Error> {
    let mut last_flag = Flag::Success;
    while let Some(next) = outputs.next_time() {
        let (target, finality) = next?;
        let mut reached = false;
        last_flag = Flag::Success;
        loop {
            options.interrupt.check()?;
            options.team.require_equal("a time in tspan", target)?;
            let arrival = with_problem(run, system, options, |run, problem| {
                let arrival = run.advance(problem, Goal::Time(target), finality)?;
                problem.options.team.roll_call().map(|()| arrival)
            });
            let direction = run.direction().unwrap_or(0.0);
            let Ok(Some(arrival)) = arrival else {
                let has_taken_back =
                    finality != Finality::Firm && outputs.take_back(run.t(), direction);
                arrival?;
                if has_taken_back {
                    break;
                }
                continue;
            };
            run.owed = (arrival.flag != Flag::Success).then_some(arrival);
            // An event on an output time gives that row too, from before the handler runs.
            let passed = (arrival.t - target) * direction >= 0.0;
            if passed && !std::mem::replace(&mut reached, true) {
                outputs.push(&run.row(target, Flag::Success, options))?;
            }
            if arrival.flag == Flag::Success {
                break;
            }
            outputs.push(&run.row(arrival.t, arrival.flag, options))?;
            run.owed = None;
            if handle(run, system, options, arrival)? == Action::Stop {
                return Ok(arrival.flag);
            }
            if reached {
                last_flag = arrival.flag;
            }
        }
    }
    Ok(last_flag)
}
