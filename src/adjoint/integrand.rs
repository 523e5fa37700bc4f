//! The branches of the objective's integrand, which the forward run knows nothing of.

use super::stretch::Stretch;
use crate::autodiff::{
    DifferentiableObjective, Failure, Kinds, ObjectiveTerm, Outlook, Point, Sweep, Swept,
    SweptFunction, TimedTape,
};
use crate::error::{Error, ErrorKind};
use crate::events::first_switch;
use crate::memory;
use crate::names::Number;
use crate::problem::{Options, callback_failed};
use crate::sensitivity::{Passage, Side, Timing, dot};

/// The most switches that are looked for within one step.
const MOST_IN_A_STEP: usize = 16;

const TANGLED: Timing = Timing::Unknown(
    "several branches of the objective's integrand switch there at once, and their times move \
     apart; change a parameter or an initial value slightly",
);

/// Two times with nothing between them but a jump of the integrand, in the order of the forward run.
#[derive(Clone, Copy)]
pub(super) struct Jump {
    pub before: f64,
    pub after: f64,
    /// The length of the step that holds it.
    step: f64,
}

pub(super) struct Integrand<'i> {
    objective: &'i dyn DifferentiableObjective,
    options: &'i Options,
    ends: [Side; 2],
    sweep: Sweep,
    tape: TimedTape,
}

impl<'i> Integrand<'i> {
    pub fn new(
        objective: &'i dyn DifferentiableObjective,
        options: &'i Options,
        n: usize,
    ) -> Result<Self, Error> {
        let side = || -> Result<Side, Error> {
            let (y, yp) = (memory::filled(0.0, n)?, memory::filled(0.0, n)?);
            Ok(Side { t: 0.0, y, yp })
        };
        Ok(Self {
            objective,
            options,
            ends: [side()?, side()?],
            sweep: Sweep::default(),
            tape: TimedTape::default(),
        })
    }

    fn load(&mut self, stretch: &Stretch, end: usize, t: f64) -> Result<(), Error> {
        let side = &mut self.ends[end];
        side.t = t;
        stretch.dense.evaluate(t, &mut side.y, &mut side.yp);
        self.options.interrupt.check()
    }

    /// Where steps double, y is so plain that one of them can hold a whole window of the integrand.
    /// Gives times within any such windows, in the order of the forward run.
    pub fn windows(&mut self, stretch: &Stretch) -> Result<Vec<f64>, Error> {
        let (marks, mut found) = (stretch.marks(), Vec::new());
        let size = |index: usize| (marks[index + 1] - marks[index]).abs();
        let doubles = |index: usize| index == 0 || size(index) > 1.5 * size(index - 1);
        for index in (0..marks.len() - 1).filter(|&index| doubles(index) || doubles(index - 1)) {
            let (mut from, to) = (
                stretch.inside(marks[index]),
                stretch.inside(marks[index + 1]),
            );
            for count in 0..MOST_IN_A_STEP {
                let look = |near, far| self.look(stretch, near, far);
                let Some(switch) = first_switch(from, to, 1e-6, look)? else {
                    break;
                };
                if count > 0 {
                    for share in [0.25, 0.5, 0.75] {
                        memory::push(&mut found, from + share * (switch.before - from))?;
                    }
                }
                from = switch.after;
            }
        }
        Ok(found)
    }

    fn look(&mut self, stretch: &Stretch, near: f64, far: f64) -> Result<Outlook, Error> {
        self.load(stretch, 0, near)?;
        self.load(stretch, 1, far)?;
        let (options, objective) = (self.options, self.objective);
        let [from, to] = self.ends.each_ref().map(|end| end.point(&options.params));
        let code = SweptFunction(1, |_, y: &[Swept], p: &[Swept], g: &mut [Swept]| {
            g[0] = objective.swept(ObjectiveTerm::Integrand, near, y, p);
            Ok(())
        });
        let noise = |j: usize| 0.1 * options.tolerances.allowed(j, from.y[j]);
        (self.sweep.load(from, to, noise))
            .and_then(|()| self.sweep.run(&code, Kinds::STATE, None))
            .map_err(|failure| error(failure, near))
    }

    /// Records the levels of the comparisons at `t`, and leaves the state there in `ends[0]`.
    fn record(&mut self, stretch: &Stretch, t: f64) -> Result<&[f64], Error> {
        self.load(stretch, 0, t)?;
        let at = self.ends[0].point(&self.options.params);
        (self.tape.record_integrand_levels(self.objective, at))
            .map_err(|failure| error(failure, t))?;
        Ok(&self.tape.sides)
    }

    fn value(&mut self, stretch: &Stretch, t: f64) -> Result<f64, Error> {
        self.look(stretch, t, t)?;
        Ok(self.sweep.results().map(|[value, _]| value).sum())
    }

    /// The jumps between the marks of a stretch, in the order of the forward run.
    pub fn jumps(&mut self, stretch: &Stretch) -> Result<Vec<Jump>, Error> {
        let (mut jumps, mut near) = (Vec::new(), stretch.inside(stretch.start));
        let mut switches = 0;
        let mut sides = memory::copied(self.record(stretch, near)?)?;
        for end in stretch.marks()[1..].iter().map(|&t| stretch.inside(t)) {
            let step = (end - near).abs();
            while self.record(stretch, end)? != sides {
                let (mut before, mut after) = (near, end);
                while (after - before).abs() > 1e-3 * f64::EPSILON * step {
                    let middle = before.midpoint(after);
                    if middle == before || middle == after {
                        break;
                    }
                    match self.record(stretch, middle)? == sides {
                        true => before = middle,
                        false => after = middle,
                    }
                }
                if self.is_jump(stretch, [before, after], step)? {
                    memory::push(
                        &mut jumps,
                        Jump {
                            before,
                            after,
                            step,
                        },
                    )?;
                }
                near = after;
                memory::refill(&mut sides, self.record(stretch, near)?.iter().copied())?;
                switches += 1;
                if switches > self.options.limits.events {
                    return Err(too_many(near));
                }
            }
            near = end;
        }
        Ok(jumps)
    }

    /// Whether the integrand changes by more across a switch than over a far longer way beside it.
    fn is_jump(&mut self, stretch: &Stretch, ends: [f64; 2], step: f64) -> Result<bool, Error> {
        let [before, after] = ends;
        let beside = (1e-9 * step).max(1e3 * (after - before).abs());
        let beside = beside.copysign(after - before);
        let mut values = [before - beside, before, after, after + beside];
        for t in &mut values {
            *t = self.value(stretch, stretch.inside(*t))?;
        }
        let [a, b, c, d] = values;
        Ok((c - b).abs() > 1e-12 * b.abs() + (b - a).abs().min((d - c).abs()))
    }

    /// The jump as an event, at which the state does not change.
    pub fn passage(&mut self, stretch: &Stretch, jump: Jump) -> Result<Passage, Error> {
        let far_sides = memory::copied(self.record(stretch, jump.after)?)?;
        let far_levels = self.levels()?;
        let after = Side::of(self.ends[0].point(&[]))?;
        // The integrand's time is a plain number, so the slope to it takes a difference.
        let moment = (1e-5 * jump.step).max(1e4 * f64::EPSILON * jump.before.abs());
        self.load(stretch, 0, jump.before)?;
        let mut levels = [Vec::new(), Vec::new(), Vec::new()];
        let times = [jump.before - moment, jump.before + moment, jump.before];
        for (levels, t) in levels.iter_mut().zip(times) {
            let at = Point {
                t,
                ..self.ends[0].point(&self.options.params)
            };
            (self.tape.record_integrand_levels(self.objective, at))
                .map_err(|failure| error(failure, t))?;
            *levels = self.levels()?;
        }
        let ([earlier, later, here], before) = (&levels, Side::of(self.ends[0].point(&[]))?);

        let mut timing: Option<Timing> = None;
        for number in 0..here.len().min(far_sides.len()) {
            if self.tape.sides[number] == far_sides[number] {
                continue;
            }
            let mut slopes = self.tape.slopes(number)?;
            let change = later.get(number).zip(earlier.get(number));
            slopes.t =
                change.map_or(f64::NAN, |(later, earlier)| later - earlier) / (times[1] - times[0]);
            // A level that jumps has only followed another switch.
            let rate = slopes.t + dot(&slopes.y, &before.yp);
            let is_own = (far_levels[number] - here[number]).abs() <= (rate * moment).abs();
            let own = Timing::of_level(slopes, &before.yp, &[]);
            timing = match timing {
                first if !is_own => first,
                None => Some(own),
                Some(first) if !first.agrees(&own, 1e-6) => Some(TANGLED),
                first => first,
            };
        }
        Ok(Passage {
            before,
            reached: jump.before,
            after: Some(after),
            // A branch on the plain time leaves no level.
            timing: timing.unwrap_or(Timing::Fixed),
            companions: Vec::new(),
            reset: None,
            root: None,
        })
    }

    fn levels(&self) -> Result<Vec<f64>, Error> {
        let numbers = 0..self.tape.sides.len();
        Ok(memory::collected(
            numbers.map(|number| self.tape.result(number)),
        )?)
    }
}

fn too_many(t: f64) -> Error {
    let message = format!(
        "the objective's integrand has switched too often by t = {}; make it smooth, or raise \
         `max_events`",
        Number(t)
    );
    Error::new(ErrorKind::LimitExceeded, message).at(t)
}

fn error(failure: Failure, t: f64) -> Error {
    match failure {
        Failure::User(error) => callback_failed("the objective", t, error).at(t),
        Failure::OutOfMemory(refused) => refused.into(),
        Failure::TooDense { .. } => unreachable!("no pattern is traced here"),
    }
}
