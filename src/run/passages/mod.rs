//! Carrying derivatives across the events of a run.
//!
//! A passage is reached at each root, and at each switch where a model jumps. If the run then
//! restarts there, it is crossed. Forward sensitivities jump at once, and the adjoint keeps the list.

mod companions;
mod root_timing;
mod saved;

pub(super) use saved::SavedPassage;

use super::settler::Settler;
use super::stepper::Stepper;
use crate::autodiff::{Point, Sweep, TimedTape};
use crate::error::{Error, ErrorKind};
use crate::memory;
use crate::names::{Bytes, Number};
use crate::problem::{Checked, Request};
use crate::results::{Crossing, RootSensitivity};
use crate::sensitivity::{Passage, RootDifferences, Side, Timing, check_function_for_leaks};

#[derive(Default)]
pub(super) struct Passages {
    wanted: bool,
    /// Otherwise the list holds only the last.
    keeps_all: bool,
    pub list: Vec<Passage>,
    bytes: usize,
    /// The run has not moved on from the last one, nor crossed it.
    open: bool,
    roots: usize,
    /// How the last root moves, if there are forward sensitivities.
    report: Option<RootSensitivity>,
    is_reported: bool,
    tape: TimedTape,
    differences: RootDifferences,
    /// The memory for the next root's state.
    spare: Side,
}

impl Passages {
    pub fn begin(&mut self, forward: bool, adjoint: bool) {
        (self.wanted, self.keeps_all) = (forward || adjoint, adjoint);
        (self.open, self.roots, self.is_reported) = (false, 0, false);
        self.clear();
    }

    /// Empties the list, and keeps the memory of its last entry for the next root.
    fn clear(&mut self) {
        if let Some(last) = self.list.pop() {
            self.spare = last.before;
            if let Timing::Moving(slopes) = last.timing {
                self.differences.spare = Some(slopes);
            }
        }
        self.list.clear();
        self.bytes = 0;
    }

    pub fn report(&self) -> Option<&RootSensitivity> {
        self.report.as_ref().filter(|_| self.is_reported)
    }

    pub fn is_open(&self) -> bool {
        self.open
    }

    /// Fails if a passage is open that derivatives cannot cross.
    pub fn require_timing(&self) -> Result<(), Error> {
        (self.list.last().filter(|_| self.open)).map_or(Ok(()), Passage::require_timing)
    }

    #[inline]
    pub fn move_on(&mut self) {
        self.open = false;
    }

    /// The run stands where these functions cross. Unless `is_new`, it has been reported already.
    pub fn reach_root(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        settler: &mut Settler,
        crossings: &[Crossing],
        is_new: bool,
    ) -> Result<(), Error> {
        if !self.wanted {
            return Ok(());
        }
        let (t, (y, yp), p, step) = (
            stepper.t(),
            stepper.state(),
            &problem.options.params,
            settler.step,
        );
        let at = Point { t, y, yp, p };
        let jump_timing = match self.list.last().filter(|last| last.end() == t) {
            None => Timing::Fixed,
            Some(last) => match last.timing {
                Timing::Unknown(reason) => Timing::Unknown(reason),
                _ if !last.companions.is_empty() => companions::TANGLED,
                _ => Timing::Inherited,
            },
        };
        if !self.keeps_all {
            self.clear();
        }
        let mut before = std::mem::take(&mut self.spare).moved_to(at)?;
        let accelerations = match problem.options.rewritten {
            true => &[],
            false => (settler.flow(y.len())?).motion(problem, (t, y, &mut before.yp), step)?,
        };
        let timing = if !crossings.iter().all(|crossing| crossing.jumped) {
            let n = y.len() - problem.options.hidden;
            let (y, yp) = (&y[..n], &yp[..n]);
            let site = root_timing::RootSite {
                before: &before,
                accelerations,
                step,
            };
            let work = (&mut self.tape, &mut self.differences);
            site.timing(problem, work, Point { y, yp, ..at }, crossings)?
        } else {
            jump_timing
        };
        let root = is_new.then_some(self.roots);
        self.roots += usize::from(is_new);
        let passage = Passage {
            root,
            ..passage(before, t, timing)
        };
        self.reach(stepper, problem, passage)
    }

    /// The run stands at a switch, with `at` on its near side, where these jumps of the model flip.
    pub fn reach_switch(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        settler: &mut Settler,
        at: Point<'_>,
        flipped: &[usize],
    ) -> Result<(), Error> {
        let (mut before, step, n) = (Side::of(at)?, settler.step, at.y.len());
        let accelerations = if problem.options.rewritten {
            let Side { t, y, yp } = &mut before;
            let found = [&mut y[..], &mut yp[..]];
            problem.rewrite(Request::Approach { at, step, t, found })?;
            &[]
        } else {
            (settler.flow(n)?).motion(problem, (at.t, at.y, &mut before.yp), step)?
        };
        problem.follow(at)?;
        let model = problem.system.model().expect("only a model has switches");
        let count = (self.tape.record_levels(model, at)).map_err(|failure| {
            problem
                .refusal(failure, at.t, n)
                .into_error(&problem.options.names)
        })?;
        let mut timings: Vec<Timing> = Vec::new();
        for &number in flipped.iter().filter(|&&number| number < count) {
            problem.options.interrupt.check()?;
            let timing = Timing::of_level(self.tape.slopes(number)?, &before.yp, accelerations);
            if !timings.iter().any(|known| known.agrees(&timing, 1e-9)) {
                timings.push(timing);
            }
            if timings.len() > companions::MOST {
                timings = vec![companions::TANGLED];
                break;
            }
        }
        if problem.options.rewritten && timings.len() > 1 {
            timings = vec![companions::TANGLED];
        }
        let flow = settler.flow(n)?;
        let (timing, companions) = companions::part(problem, flow, &before, timings, step)?;
        let passage = Passage {
            companions,
            ..passage(before, stepper.t(), timing)
        };
        self.reach(stepper, problem, passage)
    }

    fn reach(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        passage: Passage,
    ) -> Result<(), Error> {
        if let Some(forward) = stepper.forward_mut() {
            forward.reach(problem, &passage)?;
            if passage.root.is_some() {
                self.is_reported = forward.report(&passage, problem.options, &mut self.report)?;
            }
        }
        if !self.keeps_all {
            self.clear();
        }
        self.bytes += passage.bytes();
        let limit = problem.options.limits.output_bytes;
        if self.keeps_all && self.bytes > limit {
            let message = format!(
                "the events that the gradient must go back over have outgrown the limit of {} at \
                 t = {}; use forward sensitivities, or raise `max_output_bytes`",
                Bytes(limit),
                Number(passage.before.t)
            );
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        self.open = true;
        Ok(memory::push(&mut self.list, passage)?)
    }

    /// Crosses the passage that is open, if there is one, to the consistent state in `stepper`.
    pub fn cross(
        &mut self,
        stepper: &mut Stepper,
        problem: &mut Checked<'_>,
        settler: &mut Settler,
        reset: Option<Crossing>,
    ) -> Result<(), Error> {
        let is_open = std::mem::take(&mut self.open);
        let Some(passage) = self.list.last_mut().filter(|_| is_open) else {
            return Ok(());
        };
        passage.require_timing()?;
        if let Some((crossing, events)) = reset.zip(problem.system.events()) {
            let (options, sweep) = (problem.options, &mut Sweep::default());
            let at = passage.before.point(&options.params);
            let (y, yp) = (&at.y[..at.y.len() - options.hidden], &[]);
            let (map, at) = (events.map(crossing), Point { y, yp, ..at });
            check_function_for_leaks("the reset", &*map, sweep, at, options)?;
        }
        let (t, (y, yp), p, step) = (
            stepper.t(),
            stepper.state(),
            &problem.options.params,
            settler.step,
        );
        let mut after = Side::of(Point { t, y, yp, p })?;
        if !problem.options.rewritten {
            (settler.flow(y.len())?).motion(problem, (t, y, &mut after.yp), step)?;
        }
        (passage.after, passage.reset) = (Some(after), reset);
        (stepper.forward_mut()).map_or(Ok(()), |forward| forward.cross(problem, passage))
    }
}

fn passage(before: Side, reached: f64, timing: Timing) -> Passage {
    Passage {
        before,
        reached,
        timing,
        after: None,
        companions: Vec::new(),
        reset: None,
        root: None,
    }
}
