//! Derivatives along far more directions than there are equations. One reverse sweep gives a whole
//! row, where forward mode would read every parameter again for each few directions.

use super::active::chain;
use super::{Differentiable, Failure, Point, Seed, TimedTape};
use crate::memory::{self, refill_with_zeros};

#[derive(Default)]
pub(crate) struct Rows {
    tape: TimedTape,
    /// The row, the column, ∂F/∂y and ∂F/∂y' wherever either is not zero.
    by_state: Vec<(usize, usize, [f64; 2])>,
    /// The columns of ∂F/∂p, and then ∂F/∂t.
    by_constants: Vec<f64>,
    column: Vec<f64>,
}

impl Rows {
    /// Whether this is the quicker way for `count` directions in `n` variables.
    pub fn pays(count: usize, n: usize) -> bool {
        count >= 32.max(4 * n)
    }

    /// As [`Tangents::apply`](super::Tangents::apply). After a failure, nothing has been put out.
    pub fn apply<'s>(
        &mut self,
        model: &dyn Differentiable,
        at: Point<'_>,
        count: usize,
        seed: impl Fn(usize) -> Seed<'s>,
        mut out: impl FnMut(usize, &[f64]),
    ) -> Result<(), Failure> {
        let (n, params) = (at.y.len(), at.p.len());
        self.tape.record_model(model, at)?;
        self.by_state.clear();
        refill_with_zeros(&mut self.by_constants, n.saturating_mul(params + 1))?;
        refill_with_zeros(&mut self.column, n)?;
        for i in 0..n {
            let row = self.tape.slopes(i)?;
            for j in (0..n).filter(|&j| row.y[j] != 0.0 || row.yp[j] != 0.0) {
                memory::push(&mut self.by_state, (i, j, [row.y[j], row.yp[j]]))?;
            }
            for (k, &slope) in row.p.iter().chain([&row.t]).enumerate() {
                self.by_constants[k * n + i] = slope;
            }
        }
        let entry = |vector: &[f64], j: usize| vector.get(j).copied().unwrap_or(0.0);
        for k in 0..count {
            let along = seed(k);
            for (i, sum) in self.column.iter_mut().enumerate() {
                let by_param = along.param.map_or(0.0, |k| self.by_constants[k * n + i]);
                *sum = by_param + chain(along.t, self.by_constants[params * n + i]);
            }
            for &(i, j, [by_y, by_yp]) in &self.by_state {
                self.column[i] += chain(by_y, entry(along.y, j))
                    + chain(by_yp, along.yp_scale * entry(along.yp, j));
            }
            out(k, &self.column);
        }
        Ok(())
    }
}
