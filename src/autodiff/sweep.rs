//! Evaluating the user's code over an interval of the solution, to see its branches.

use super::outlook::{Kinds, Outlook, gather};
use super::swept::Swept;
use super::{Failure, Point};
use crate::memory::refill;

/// Code whose branches can be seen.
pub(crate) trait Branching {
    /// Fills `frame.r`.
    fn sweep(&self, frame: &mut Sweep) -> Result<(), Failure>;
}

/// A function of t, y and p, with so many results.
pub(crate) struct SweptFunction<F>(pub usize, pub F);

impl<F: Fn(Swept, &[Swept], &[Swept], &mut [Swept]) -> anyhow::Result<()>> Branching
    for SweptFunction<F>
{
    fn sweep(&self, frame: &mut Sweep) -> Result<(), Failure> {
        refill(&mut frame.r, (0..self.0).map(|_| Swept::default()))?;
        (self.1)(frame.t, &frame.y, &frame.p, &mut frame.r).map_err(Failure::User)
    }
}

/// The arguments and results of a residual over an interval.
#[derive(Default)]
pub(crate) struct Sweep {
    pub(super) t: Swept,
    pub(super) y: Vec<Swept>,
    pub(super) yp: Vec<Swept>,
    pub(super) p: Vec<Swept>,
    pub(super) r: Vec<Swept>,
}

impl Sweep {
    /// Takes the solution between two of its points, which may stray from the straight line by
    /// `noise(j)` unnoticed. The rates stay as at the start: they jump at the end of every step, so
    /// a branch on them has no time of its own.
    pub fn load(
        &mut self,
        from: Point<'_>,
        to: Point<'_>,
        noise: impl Fn(usize) -> f64,
    ) -> Result<(), Failure> {
        let width = to.t - from.t;
        self.t = Swept {
            end: to.t,
            sources: Swept::TIME,
            ..from.t.into()
        };
        let variable = |j: usize| {
            let (start, end) = (from.y[j], to.y[j]);
            let bend = |rate: f64| (width * rate - (end - start)).abs();
            // A quarter would do for a cubic.
            let slack = 0.3 * bend(from.yp[j]).max(bend(to.yp[j]));
            Swept {
                start,
                end,
                slack: (slack - noise(j) - f64::EPSILON * start.abs()).max(0.0),
                sources: Swept::STATE,
            }
        };
        refill(&mut self.y, (0..from.y.len()).map(variable))?;
        refill(&mut self.yp, from.yp.iter().map(|&rate| rate.into()))?;
        Ok(refill(&mut self.p, from.p.iter().map(|&p| p.into()))?)
    }

    /// Takes a straight line along which the rates and the parameters move too.
    pub fn load_line(&mut self, from: Point<'_>, to: Point<'_>) -> Result<(), Failure> {
        self.t = Swept {
            end: to.t,
            sources: Swept::TIME,
            ..from.t.into()
        };
        for (numbers, starts, ends) in [
            (&mut self.y, from.y, to.y),
            (&mut self.yp, from.yp, to.yp),
            (&mut self.p, from.p, to.p),
        ] {
            let line = |(&start, &end): (&f64, &f64)| Swept {
                end,
                sources: Swept::STATE,
                ..start.into()
            };
            refill(numbers, starts.iter().zip(ends).map(line))?;
        }
        Ok(())
    }

    /// `flipped` receives the numbers of the jumps that flip, in the order of evaluation.
    pub fn run(
        &mut self,
        code: &dyn Branching,
        watched: Kinds,
        flipped: Option<&mut Vec<usize>>,
    ) -> Result<Outlook, Failure> {
        let (outlook, result) = gather(watched, flipped, || code.sweep(self));
        result.map(|()| outlook)
    }

    /// Each result of the last run at the start, and at the end had no jump switched.
    pub fn results(&self) -> impl ExactSizeIterator<Item = [f64; 2]> {
        self.r.iter().map(|r| [r.start, r.end])
    }
}
