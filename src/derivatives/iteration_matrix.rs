//! The matrix ∂F/∂y + cj·∂F/∂y' that IDA asks for, and its products with vectors.

use super::differentiator::Differentiator;
use super::directional::Directional;
use super::increments;
use super::source::Source;
use super::witnessed::Witnessed;
use crate::autodiff::{Point, Seed, Weights};
use crate::jacobian::{Collected, Jacobian, Layout};
use crate::memory;
use crate::problem::{Callee, Checked, Linearization, Options, Refusal};
use crate::structure::{Pattern, SparseMatrix};

#[derive(Default)]
pub(crate) struct IterationMatrix {
    pub differentiator: Differentiator,
    directional: Directional,
    witnessed: Witnessed,
    /// A hand-written Jacobian for a solver that works on a pattern, or what stands in for a dense one.
    pub collected: Option<Collected>,
    /// How often that pattern has grown. The first call always makes it grow.
    growths: usize,
}

impl IterationMatrix {
    /// Forgets whatever could make the next run differ from that of a new solver.
    pub fn reset(&mut self) {
        self.differentiator.reset();
        self.witnessed.calls = 0;
        if self.growths > 1 {
            (self.collected, self.growths) = (None, 0);
            self.witnessed.forget_pattern();
        }
    }

    /// The residual calls since `reset`.
    pub fn calls(&self) -> u64 {
        self.differentiator.calls + self.witnessed.calls
    }

    /// Evaluates the matrix that dense IDA would get for a step of this size with these error weights,
    /// and leaves it in `collected`.
    pub fn evaluate_lean(
        &mut self,
        problem: &mut Checked<'_>,
        source: Source,
        at: &Linearization<'_>,
        step: f64,
        weights: &[f64],
    ) -> Result<(), Refusal> {
        let (n, point) = (at.y.len(), point(at, problem.options));
        if source != Source::User {
            let increment = |(j, &weight)| increments::of_ida(problem, point, step, weight, j);
            memory::refill(
                &mut self.witnessed.increments,
                weights.iter().enumerate().map(increment),
            )?;
        }
        let store = match &mut self.collected {
            Some(store) => store,
            empty => {
                let given = problem.options.sparsity.as_ref();
                let pattern = match given.is_none() && source != Source::User {
                    true => self.witnessed.probe(problem, point)?,
                    false => Some(Pattern::from_entries(
                        n,
                        given.into_iter().flatten().copied(),
                    )?),
                };
                self.growths = usize::from(source != Source::User);
                empty.insert(Collected::for_dense(n, pattern)?)
            }
        };
        let was_sparse = store.dense.is_empty();
        match source {
            Source::User => problem.jacobian(at, Jacobian::collecting(store))?,
            _ => self.witnessed.evaluate(problem, at, store)?,
        }
        self.growths += usize::from(store.absorb()? || was_sparse != store.dense.is_empty());
        Ok(())
    }

    /// Stops using a hand-written Jacobian.
    pub fn forget_written(&mut self) {
        self.collected = None;
    }

    /// The matrix last evaluated, unless the user's code wrote it straight into IDA's.
    pub fn sparse(&self) -> Option<&SparseMatrix> {
        let written = self.collected.as_ref().map(|collected| &collected.matrix);
        written.or(self.differentiator.matrix())
    }

    /// Evaluates it for a step of signed size `step`, into IDA's zeroed matrix if there is one.
    pub fn evaluate(
        &mut self,
        problem: &mut Checked<'_>,
        source: Source,
        at: &Linearization<'_>,
        step: f64,
        stored: Option<(Layout, &mut [f64])>,
    ) -> Result<(), Refusal> {
        let (n, options) = (at.y.len(), problem.options);
        if source == Source::User || options.rewritten {
            return match stored {
                Some((layout, values)) => {
                    problem.jacobian(at, Jacobian::laid_out(n, layout, values))
                }
                None => self.collect(problem, at),
            };
        }
        let (weights, point) = (Weights::Iteration { cj: at.cj }, point(at, options));
        let increment = |problem: &Checked<'_>, j| increments::for_step(problem, point, step, j);
        let found = (self.differentiator).evaluate(problem, point, at.res, weights, increment)?;
        if let Some((layout, values)) = stored {
            // Entries outside a band are left out, as a band asks for.
            for ((row, column), value) in found.entries() {
                if let Some(position) = layout.position(n, row, column) {
                    values[position] = value;
                }
            }
        }
        Ok(())
    }

    fn collect(
        &mut self,
        problem: &mut Checked<'_>,
        at: &Linearization<'_>,
    ) -> Result<(), Refusal> {
        let options = problem.options;
        let collected = match &mut self.collected {
            Some(collected) => collected,
            empty => {
                let given = options.sparsity.iter().flatten().copied();
                let pattern = Pattern::from_entries(at.y.len(), given)?;
                empty.insert(Collected::new(pattern, options.limits.matrix_entries())?)
            }
        };
        problem.jacobian(at, Jacobian::collecting(collected))?;
        self.growths += usize::from(collected.absorb()?);
        Ok(())
    }

    pub fn multiply(
        &mut self,
        problem: &mut Checked<'_>,
        source: Source,
        at: &Linearization<'_>,
        v: &[f64],
        jv: &mut [f64],
    ) -> Result<(), Refusal> {
        if source == Source::User {
            return problem.jac_times(at, v, jv);
        }
        let along = |_| Seed {
            t: 0.0,
            y: v,
            yp: v,
            yp_scale: at.cj,
            param: None,
        };
        let keep = |_, product: &[f64]| jv.copy_from_slice(product);
        let at = point(at, problem.options);
        (self.directional).evaluate(problem, at, Callee::JAC_TIMES, &[1.0], along, keep)
    }
}

fn point<'p>(at: &Linearization<'p>, options: &'p Options) -> Point<'p> {
    Point {
        t: at.t,
        y: at.y,
        yp: at.yp,
        p: &options.params,
    }
}
