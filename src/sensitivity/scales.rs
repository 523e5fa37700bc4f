//! The scales of small parameters, which set the tolerances and the difference steps of their sensitivities.
//!
//! A value of 1e-12 may be a capacitance, or where a fit has left a force. So each starts with the scale
//! 1, as if it were zero, and that shrinks towards its own size on any sign that a smaller change matters.

use crate::autodiff::{Point, scatter};
use crate::memory::{self, OutOfMemory};
use crate::problem::{Checked, Options, Refusal, Tolerances};

/// A scale may be this many times the change that matters.
const MARGIN: f64 = 10.0;
/// The share of its scale by which a parameter is moved. No difference takes a longer step.
const STEP: f64 = 1e-3;

/// The scale for a parameter of the size `own`, if a change by `reach` matters.
fn scale_for(own: f64, reach: f64) -> f64 {
    if reach > 100.0 * own { reach } else { own }
}

/// A small parameter, and three bounds on its scale.
struct Small {
    index: usize,
    size: f64,
    /// From its effects so far.
    reach: f64,
    /// From the coefficients that it changes. It bounds the tolerances alone.
    cap: f64,
    /// From the bend of the equations at the last point.
    straight: f64,
}

pub(crate) struct Scales {
    /// For each sensitivity, the typical change that sets its tolerances.
    pub of_tolerances: Vec<f64>,
    /// And the one that sets the step of its differences.
    pub of_steps: Vec<f64>,
    /// The first have changed since this was last cleared.
    pub changed: bool,
    /// Those whose scales are still in question. They are listed at the first launch.
    small: Vec<Small>,
    is_listed: bool,
    /// The largest size of each variable so far.
    peaks: Vec<f64>,
    /// A displaced p, y and y', and lists of residuals.
    moved: [Vec<f64>; 3],
    work: [Vec<f64>; 5],
}

impl Scales {
    pub fn new(count: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            of_tolerances: memory::filled(1.0, count)?,
            of_steps: memory::filled(1.0, count)?,
            changed: false,
            small: Vec::new(),
            is_listed: false,
            peaks: Vec::new(),
            moved: Default::default(),
            work: Default::default(),
        })
    }

    pub fn begin(&mut self, options: &Options, y0: &[f64]) {
        let params =
            (0..options.param_sensitivities()).map(|k| match options.param_may_be_near_zero(k) {
                true => 1.0,
                false => options.param_scale(k),
            });
        // A start that is merely near zero says nothing of how much the variable moves.
        let starts = (options.initial_sensitivities.iter()).map(|&j| y0[j].abs().max(1.0));
        (self.of_tolerances.iter_mut().zip(params.chain(starts)))
            .for_each(|(scale, first)| *scale = first);
        self.peaks.clear();
        self.is_listed = false;
    }

    #[inline]
    pub fn are_settled(&self) -> bool {
        self.small.is_empty()
    }

    /// Examines the equations where a run starts or restarts, with these sensitivities.
    pub fn launch(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        values: &[f64],
    ) -> Result<(), Refusal> {
        let (n, options) = (at.y.len(), problem.options);
        if !std::mem::replace(&mut self.is_listed, true) {
            self.of_steps.copy_from_slice(&self.of_tolerances);
            let indices = memory::indices(options.param_sensitivities(), |k| {
                options.param_may_be_near_zero(k)
            })?;
            let small = indices.iter().map(|&index| Small {
                index,
                size: options.param_scale(index),
                reach: 1.0,
                cap: self.of_tolerances[index],
                straight: 1.0,
            });
            memory::refill(&mut self.small, small)?;
        }
        if self.are_settled() {
            return Ok(());
        }
        self.limit_by_terms(problem, at)?;
        if options.rewritten {
            self.limit_by_bends(problem, at)?;
        }
        self.follow(problem, at, |k, j| values[k * n + j])
    }

    /// Takes note of a point at which `slope(k, j)` is sensitivity k of variable j.
    pub fn follow(
        &mut self,
        problem: &mut Checked<'_>,
        at: Point<'_>,
        slope: impl Fn(usize, usize) -> f64,
    ) -> Result<(), Refusal> {
        self.limit_by_effects(problem.tolerances, at.y, slope)?;
        let is_differenced = problem.system.model().is_none();
        if is_differenced {
            self.limit_by_bends(problem, at)?;
        }
        for small in &self.small {
            let step = small.reach.min(small.straight);
            // The tolerances must allow for the rounding of a short step.
            let scale = small
                .cap
                .min(if is_differenced { step } else { small.reach });
            self.changed |= scale != self.of_tolerances[small.index];
            (self.of_tolerances[small.index], self.of_steps[small.index]) = (scale, step);
        }
        self.small.retain(|small| small.reach > small.size);
        Ok(())
    }

    /// No scale may move a variable by much more than its size.
    fn limit_by_effects(
        &mut self,
        tolerances: &Tolerances,
        y: &[f64],
        slope: impl Fn(usize, usize) -> f64,
    ) -> Result<(), OutOfMemory> {
        if self.peaks.len() != y.len() {
            memory::refill_with_zeros(&mut self.peaks, y.len())?;
        }
        for (j, peak) in self.peaks.iter_mut().enumerate() {
            *peak = peak.max(y[j].abs()).max(least_size(tolerances, j));
        }
        for small in &mut self.small {
            let reach = |(j, peak): (usize, &f64)| MARGIN * peak / slope(small.index, j).abs();
            let reaches = self.peaks.iter().enumerate().map(reach);
            small.reach = scale_for(small.size, reaches.fold(small.reach, f64::min));
        }
        Ok(())
    }

    /// The equations must be nearly straight over the step of a difference. One that leaps a pole or a
    /// kink finds another slope, and no sign of its error.
    fn limit_by_bends(&mut self, problem: &mut Checked<'_>, at: Point<'_>) -> Result<(), Refusal> {
        let ([here, terms, short, near, far], [p, y, yp]) = (&mut self.work, &mut self.moved);
        let n = at.y.len();
        memory::refill(p, at.p.iter().copied())?;
        memory::refill(y, (0..n).map(|j| at.y[j] * (1.0 - 1e-8 * scatter(j, 0))))?;
        memory::refill(yp, (0..n).map(|j| at.yp[j] * (1.0 + 1e-8 * scatter(j, 1))))?;
        if !(evaluate(problem, at, here)? && evaluate(problem, Point { y, yp, ..at }, terms)?) {
            return Ok(());
        }
        // A thousand times the rounding error of an equation's terms.
        let noise =
            |i: usize| 1e3 * f64::EPSILON * (here[i].abs() + 1e8 * (terms[i] - here[i]).abs());
        for small in &mut self.small {
            let k = small.index;
            let mut moved = |change: f64, r: &mut Vec<f64>| {
                p[k] = at.p[k] + change.copysign(at.p[k]);
                let outcome = evaluate(problem, Point { p, ..at }, r);
                p[k] = at.p[k];
                outcome
            };
            // The longest step is tried first, since short ones may show nothing but rounding.
            let shorter = 256.0 * std::mem::replace(&mut small.straight, small.reach);
            while small.straight > small.size {
                let step = STEP * small.straight;
                let share = (small.size / small.straight).max(1e-6);
                if moved(share * step, short)? && moved(step, near)? && moved(2.0 * step, far)? {
                    let agrees = |i: usize, change: f64, expected: f64| {
                        (change - expected).abs() <= 1e-2 * expected.abs() + noise(i)
                    };
                    let is_straight = |i: usize| {
                        let change = near[i] - here[i];
                        agrees(i, far[i] - near[i], change)
                            && agrees(i, short[i] - here[i], share * change)
                    };
                    if (0..n).all(is_straight) {
                        break;
                    }
                }
                small.straight = scale_for(small.size, shorter.min(small.straight / 16.0));
            }
        }
        Ok(())
    }

    /// No scale may change the coefficients of an equation by much more than their size. That tells a
    /// mass even at rest, where its sensitivities are all rounding.
    fn limit_by_terms(&mut self, problem: &mut Checked<'_>, at: Point<'_>) -> Result<(), Refusal> {
        let (n, tolerances) = (at.y.len(), problem.tolerances);
        let size = |j: usize| match least_size(tolerances, j) {
            least if at.y[j].abs() > least => -at.y[j],
            least => least.copysign(at.y[j]),
        };
        let y = &memory::collected((0..n).map(|j| at.y[j] + 1e-4 * scatter(j, 0) * size(j)))?;
        let rate = |j: usize| at.yp[j] + 1e-4 * scatter(j, 1) * (size(j).abs() + at.yp[j].abs());
        let yp = &memory::collected((0..n).map(rate))?;
        let ([here, by_y, by_yp, new_by_y, new_by_yp], [p, ..]) = (&mut self.work, &mut self.moved);
        let mut terms = |p: &[f64], by_y: &mut Vec<f64>, by_yp: &mut Vec<f64>| {
            let found = evaluate(problem, Point { p, ..at }, here)?
                && evaluate(problem, Point { p, y, ..at }, by_y)?
                && evaluate(problem, Point { p, yp, ..at }, by_yp)?;
            for i in (0..n).filter(|_| found) {
                (by_y[i], by_yp[i]) = (by_y[i] - here[i], by_yp[i] - here[i]);
            }
            Ok::<_, Refusal>(found)
        };
        if !terms(at.p, by_y, by_yp)? {
            return Ok(());
        }
        memory::refill(p, at.p.iter().copied())?;
        // Whole groups are cleared at once, so that many parameters cost few calls.
        let mut groups = vec![&mut self.small[..]];
        while let Some(group) = groups.pop() {
            let share = STEP / group.len() as f64;
            for small in group.iter().filter(|small| small.cap > small.size) {
                let k = small.index;
                p[k] += share * scatter(k, 2) * small.cap.copysign(at.p[k]);
            }
            let found = terms(p, new_by_y, new_by_yp)?;
            group
                .iter()
                .for_each(|small| p[small.index] = at.p[small.index]);
            let is_mild = |i: usize| {
                let allowed = MARGIN * STEP * by_yp[i].abs();
                (new_by_yp[i] - by_yp[i]).abs() <= allowed
                    && (new_by_y[i] - by_y[i]).abs() <= allowed + MARGIN * STEP * by_y[i].abs()
            };
            if found && (0..n).all(is_mild) {
                continue;
            }
            if let [small] = group {
                small.cap = scale_for(small.size, small.cap / 16.0);
                if small.cap > small.size {
                    groups.push(group);
                }
            } else {
                let half = group.len().div_ceil(2);
                groups.extend(group.chunks_mut(half));
            }
        }
        Ok(())
    }
}

/// The size below which variable `j` is held to its absolute tolerance.
fn least_size(tolerances: &Tolerances, j: usize) -> f64 {
    tolerances.atol(j) / tolerances.rtol.max(1e-10)
}

/// Tells whether the point lies in the residual's domain.
fn evaluate(problem: &mut Checked<'_>, at: Point<'_>, r: &mut Vec<f64>) -> Result<bool, Refusal> {
    memory::refill_with_zeros(r, at.y.len())?;
    match problem.residual_for(at.p, at.t, at.y, at.yp, r) {
        Err(Refusal::Retry(_)) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}
