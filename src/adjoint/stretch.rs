//! A part of the forward run, and the pace that its steps set for the backward pass.

use crate::memory::{self, OutOfMemory};
use crate::results::DenseOutput;

/// The shortest step that the backward pass must be able to take, as a share of the way it has come.
const FINEST: f64 = 1e-8;

/// The model is smooth within it.
#[derive(Default)]
pub(super) struct Stretch {
    pub dense: DenseOutput,
    pub start: f64,
    /// The ends of the steps that resolved something, in the order of the forward run.
    marks: Vec<f64>,
    /// The lowest and the highest time at which the model is evaluated.
    inner: [f64; 2],
}

impl Stretch {
    pub fn new(dense: DenseOutput, start: f64, end: f64) -> Result<Self, OutOfMemory> {
        let mut marks = memory::with_capacity(dense.steps() + 2)?;
        marks.push(start);
        marks.extend(dense.times().filter(|t| (t - start) * (end - t) > 0.0));
        marks.push(end);
        marks.dedup();
        // From a launch, the steps double until they meet something.
        let size = |index: usize| (marks[index + 1] - marks[index]).abs();
        let doubles = |index: &usize| size(*index) > 1.5 * size(index - 1);
        let doublings = (2..marks.len() - 1).take_while(doubles).count();
        if doublings > 6 {
            marks.drain(1..doublings - 5);
        }

        let (last, margin) = (marks.len() - 1, |from: f64, to: f64| {
            from + 1e-7 * (to - from)
        });
        let (near, far) = (
            margin(start, marks[last.min(1)]),
            margin(end, marks[last.saturating_sub(2)]),
        );
        let low = near.min(far).max(start.min(end).next_up());
        let high = near.max(far).min(start.max(end).next_down());
        let inner = [low.min(high).max(start.min(end)), high];
        Ok(Self {
            dense,
            start,
            marks,
            inner,
        })
    }

    /// `t`, moved off the ends. There a model could take the other branch, or have an infinite slope.
    pub fn inside(&self, t: f64) -> f64 {
        t.min(self.inner[1]).max(self.inner[0])
    }

    pub fn marks(&self) -> &[f64] {
        &self.marks
    }

    /// Has the backward pass resolve these times too.
    pub fn add_marks(&mut self, times: &[f64]) -> Result<(), OutOfMemory> {
        if times.is_empty() {
            return Ok(());
        }
        memory::reserve(&mut self.marks, times.len())?;
        self.marks.extend_from_slice(times);
        let distance = |t: &f64| (t - self.start).abs();
        (self.marks).sort_unstable_by(|a, b| distance(a).total_cmp(&distance(b)));
        self.marks.dedup();
        Ok(())
    }

    /// The median size of the steps.
    pub fn usual_step(&self) -> Result<f64, OutOfMemory> {
        let mut sizes =
            memory::collected(self.marks.windows(2).map(|pair| (pair[1] - pair[0]).abs()))?;
        let middle = sizes.len() / 2;
        Ok(if sizes.is_empty() {
            0.0
        } else {
            *sizes.select_nth_unstable_by(middle, f64::total_cmp).1
        })
    }

    /// How many marks lie before `t`.
    fn marks_before(&self, t: f64) -> usize {
        // An event can leave `t` just before the start.
        let direction = (self.marks.last()).map_or(0.0, |end| (end - self.start).signum());
        (self.marks).partition_point(|mark| (t - mark) * direction > 0.0)
    }

    /// How far a backward run from `from` may go towards `to`, before the steps that it has to follow
    /// are too short for its clock.
    pub fn reach(&self, from: f64, to: f64) -> f64 {
        let between = self
            .marks
            .get(self.marks_before(to)..self.marks_before(from));
        let steps = between.unwrap_or_default().windows(2);
        let too_short = |step: &&[f64]| (step[1] - step[0]).abs() < FINEST * (from - step[1]).abs();
        steps.rev().find(too_short).map_or(to, |step| step[1])
    }

    /// The longest step back from `t`, in a backward run that has come so far. It spans one forward step.
    pub fn pace(&self, t: f64, travelled: f64) -> f64 {
        let before = self.marks_before(t).min(self.marks.len() - 1);
        let Some(&[a, b, c]) = before
            .checked_sub(2)
            .map(|first| &self.marks[first..=before])
        else {
            return f64::INFINITY;
        };
        let share = (t - b) / (c - b);
        ((t - b) + (1.0 - share) * (b - a))
            .abs()
            .max(0.1 * FINEST * travelled.abs())
    }
}
