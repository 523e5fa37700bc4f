//! Carrying a run over to another solver.

use super::ida::Ida;
use crate::error::Error;
use crate::problem::{Floats, collect_floats};
use crate::results::{Checkpoint, Solution};

/// # Checkpoints
impl<D> Ida<'_, D> {
    /// Where the last call ended, after its handlers, for [`resume`](Self::resume). The run itself is
    /// not affected.
    ///
    /// # Errors
    /// If there is no run that could go on. There is one after most failures, a deadline among them.
    ///
    /// ```
    /// # use sundials_ida::{Action, Ida};
    /// let solver = || {
    ///     Ida::ode(|_t, y, f| f[0] = -y[0])
    ///         .stop_times([1.0])
    ///         .ontstop(|dose| {
    ///             dose.y_mut()[0] += 1.0;
    ///             Action::Continue
    ///         })
    ///         .build()
    /// };
    /// let mut first = solver()?;
    /// first.solve_from([0.0, 1.0], [1.0])?;
    /// let rest = solver()?.resume(&first.checkpoint()?, [2.0])?;
    /// assert!((rest.values.y[[0, 0]] - 0.5032).abs() < 1e-4);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn checkpoint(&self) -> Result<Checkpoint, Error> {
        self.engine.checkpoint()
    }

    /// Goes on from a checkpoint as [`solve`](Self::solve) would have, with a row for each of `times`,
    /// which lie at or after the checkpoint's. No event is lost or repeated, and quadratures and
    /// sensitivities count from the original start.
    ///
    /// The solver takes the checkpoint's parameters, and keeps its own settings and user data. The
    /// integrator restarts, so values agree with those of a whole run within the tolerances, and not
    /// to the bit. See the [manual](crate::manual::services#checkpoints).
    ///
    /// # Errors
    /// As for `solve`; or if the checkpoint has other variables or names, or another number of
    /// parameters, root functions, quadratures or sensitivities. A closure shows its size only when
    /// it is called, so if it panics on the checkpoint's own state, that is an error too.
    pub fn resume(&mut self, from: &Checkpoint, times: impl Floats) -> Result<Solution, Error> {
        collect_floats("times", times, &mut self.arguments.times)?;
        (self.engine).resume(&mut self.callbacks, from, &self.arguments.times)
    }
}
