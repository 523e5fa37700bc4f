//! Cells that relax towards a target made of means over all of them, so the Jacobian is full.

use sundials_ida::{Builder, Model, Scalar, anyhow::Result};

use super::{Classic, even_times};

const ALGEBRAIC_EVERY: usize = 10;

#[derive(Clone, Debug)]
pub struct MeanField {
    positions: Vec<f64>,
}

impl MeanField {
    pub fn new(n: usize) -> Self {
        let positions = (0..n).map(|i| (i as f64 + 0.5) / n as f64).collect();
        Self { positions }
    }

    fn algebraic_cells(&self) -> impl Iterator<Item = usize> {
        (ALGEBRAIC_EVERY - 1..self.positions.len()).step_by(ALGEBRAIC_EVERY)
    }
}

impl Model for MeanField {
    #[inline]
    fn residual<S: Scalar>(&self, t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        let (x, n) = (&self.positions[..], self.positions.len());
        let (y, yp, r) = (&y[..n], &yp[..n], &mut r[..n]);
        let [mut a, mut b] = [S::from(0.0); 2];
        for (&x, &y) in x.iter().zip(y) {
            a += y;
            b += x * y * y;
        }
        let (a, b, drive) = (a / n as f64, b / n as f64, 1.0 - t.cos());
        let imbalance =
            |x: f64, y: S| y + y * y * y - ((1.0 + x) * drive + x * a / 2.0 - (1.0 - x) * b);
        for i in 0..n {
            r[i] = yp[i] + (1.0 + 999.0 * x[i] * x[i]) * imbalance(x[i], y[i]);
        }
        for i in self.algebraic_cells() {
            r[i] = imbalance(x[i], y[i]);
        }
        Ok(())
    }
}

impl Classic for MeanField {
    fn start(&self) -> [Vec<f64>; 2] {
        [(); 2].map(|()| vec![0.0; self.positions.len()])
    }

    fn algebraic(&self) -> Vec<usize> {
        self.algebraic_cells().collect()
    }

    fn times(&self) -> Vec<f64> {
        even_times(10.0, 20)
    }

    fn configure<D: 'static>(&self, builder: Builder<'static, D>) -> Builder<'static, D> {
        builder.rtol(1e-6).atol(1e-8).max_steps(100_000)
    }
}
