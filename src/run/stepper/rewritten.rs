//! What a stepper does only for rewritten equations.

use super::Stepper;
use crate::autodiff::Point;
use crate::error::Error;
use crate::events::Span;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Checked, Draft, Options, Perturbations, Request};

impl Stepper {
    /// Call this before the user may write to the state, and `take_back` afterwards.
    pub fn lend(&mut self, options: &Options) -> Result<(), OutOfMemory> {
        if options.rewritten {
            let n = self.len() - options.hidden;
            self.lent = memory::copied(&self.state().0[..n])?;
            if self.written.is_empty() {
                self.written = memory::filled(false, n)?;
            }
        }
        Ok(())
    }

    pub fn take_back(&mut self) {
        let values = self.lent.iter().zip(self.integrator.state().0);
        (self.written.iter_mut().zip(values)).for_each(|(mark, (old, new))| *mark |= old != new);
    }

    /// Whether rounding has made the tolerances give way, or grown as at a singular position.
    pub fn is_at_rounding(&self) -> bool {
        self.work.floors.are_high() || self.is_singular()
    }

    pub fn is_singular(&self) -> bool {
        self.work.floors.is_singular()
    }

    pub fn is_written(&self) -> bool {
        self.written.contains(&true)
    }

    /// Makes the state of rewritten equations fit to start from.
    pub fn complete(&mut self, problem: &mut Checked<'_>) -> Result<(), Error> {
        let (t, (y, yp)) = (self.t, self.integrator.state_mut());
        problem.rewrite(Request::Complete(Draft { t, y, yp }, &self.written))?;
        self.written.clear();
        Ok(())
    }

    /// Puts the state of rewritten equations, and its sensitivities, on the constraints as they are
    /// at `t`. That differs from the time of the state by rounding at most.
    #[inline]
    pub fn project(&mut self, problem: &mut Checked<'_>, t: f64) -> Result<(), Error> {
        if !problem.options.rewritten {
            return Ok(());
        }
        let (y, yp) = self.integrator.state_mut();
        let forward = self.work.forward.as_mut();
        let perturbations = forward.map(|forward| forward.perturbations(problem.options));
        problem.rewrite(Request::Project(Draft { t, y, yp }, perturbations))
    }

    #[cold]
    pub(super) fn measure_floors(&mut self, problem: &mut Checked<'_>) -> Result<(), Error> {
        let Span { end: t, count, .. } = self.span;
        let (mut values, mut rates) = (Vec::new(), Vec::new());
        if let Some(forward) = &self.work.forward {
            (values, rates) = (
                memory::copied(&forward.values)?,
                memory::copied(&forward.rates)?,
            );
            for (index, values) in values
                .chunks_exact_mut(self.len())
                .enumerate()
                .filter(|_| count > 0)
            {
                values.copy_from_slice(self.integrator.sensitivity(t, index)?);
            }
        }
        let tangents = self.work.forward.as_ref().map(|forward| Perturbations {
            params: problem.options.param_sensitivities(),
            scales: &forward.scales.of_tolerances,
            shifts: &[],
            values: &mut values,
            rates: &mut rates,
        });
        let (y, yp) = match count {
            0 => self.origin.parts(),
            _ => self.integrator.interpolate(t)?,
        };
        let p = &problem.options.params;
        (self.work.floors).measure(problem, Point { t, y, yp, p }, tangents, count)
    }
}
