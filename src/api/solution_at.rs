//! Evaluating a solution between its output times.

use crate::error::{Error, invalid, require};
use crate::finite::first_non_finite;
use crate::memory;
use crate::results::{Flag, Solution, Step};

impl Solution {
    /// The variables and their derivatives at any time of the run, as accurate as the rows
    /// themselves. At an event that changed the state, it gives the state before the change.
    ///
    /// # Errors
    /// If the solver was built without [`dense_output`](crate::Builder::dense_output), or `t` lies
    /// outside the run.
    ///
    /// ```
    /// # use sundials_ida::Ida;
    /// let mut solver = Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0]).dense_output(true).build()?;
    /// let solution = solver.solve([0.0, 2.0], [1.0], [-1.0])?;
    /// assert!((solution.at(0.7)?.y[0] - f64::exp(-0.7)).abs() < 1e-5);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn at(&self, t: f64) -> Result<Step, Error> {
        let dense = self.dense.as_ref().ok_or_else(|| {
            invalid!(
                "this solution has no dense output; build the solver with `dense_output(true)`"
            )
        })?;
        // The first and the last row may lie within rounding of where a step ended.
        for row in [0, self.values.t.len().saturating_sub(1)] {
            let (y, ydot) = (&self.values.y, &self.values.ydot);
            if self.values.t.get(row) == Some(&t) && row < y.nrows().min(ydot.nrows()) {
                let [y, ydot] =
                    [y, ydot].map(|table| memory::collected(table.row(row).iter().copied()));
                return Ok(Step::new(t, y?, ydot?, Flag::Success));
            }
        }
        let (start, end) = dense.span();
        require!(
            (start.min(end)..=start.max(end)).contains(&t),
            "t = {t} is outside the run, which went from {start} to {end}; give a time within it"
        );
        // A stored table without rows can claim any width.
        let n = self.values.y.ncols().min(dense.bytes());
        let (mut y, mut ydot) = (memory::filled(0.0, n)?, memory::filled(0.0, n)?);
        let found = dense.evaluate(t, &mut y, &mut ydot).is_some();
        require!(
            found && first_non_finite(&y).or(first_non_finite(&ydot)).is_none(),
            "the dense output has no finite value for t = {t}; solve again"
        );
        Ok(Step::new(t, y, ydot, Flag::Success))
    }
}
