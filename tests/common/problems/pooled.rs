//! A total, which makes one row and one column full.

use sundials_ida::{Model, Scalar, anyhow::Result};

/// y' = -y + total/(2n) for all but the last variable, which is their total: a full row and a full
/// column. From 1, each is exp(-t/2).
#[derive(Clone, Copy)]
pub struct Pooled {
    /// How much the weights of the sum differ. They are 1 on average.
    pub spread: f64,
}

impl Model for Pooled {
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        let last = y.len() - 1;
        let mut total = -y[last];
        for i in 0..last {
            r[i] = yp[i] + y[i] - y[last] / (2 * last) as f64;
            total += y[i] * (1.0 + self.spread * ((i % 5) as f64 - 2.0));
        }
        r[last] = total;
        Ok(())
    }
}
