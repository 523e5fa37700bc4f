//! The heat equation on the unit interval, with algebraic ends. It has a closed form.

use std::f64::consts::PI;

use sundials_ida::{Builder, Model, Scalar, anyhow::Result};

use super::Classic;

/// A grid of n points, from u = sin(πx).
#[derive(Clone, Copy, Debug)]
pub struct Rod {
    pub n: usize,
}

impl Rod {
    /// The solution of the discretised equations.
    pub fn exact(&self, t: f64) -> Vec<f64> {
        let h = 1.0 / (self.n - 1) as f64;
        let amplitude = (-self.decay_rate() * t).exp();
        (0..self.n)
            .map(|i| amplitude * (PI * h * i.min(self.n - 1 - i) as f64).sin())
            .collect()
    }

    fn decay_rate(&self) -> f64 {
        let cells = (self.n - 1) as f64;
        (2.0 * cells * (PI / (2.0 * cells)).sin()).powi(2)
    }
}

impl Model for Rod {
    #[inline]
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        let last = self.n - 1;
        let weight = (last as f64).powi(2);
        (r[0], r[last]) = (y[0], y[last]);
        for ((r, &rate), u) in r[1..].iter_mut().zip(&yp[1..]).zip(y.windows(3)) {
            *r = rate - weight * ((u[0] - u[1]) + (u[2] - u[1]));
        }
        Ok(())
    }
}

impl Classic for Rod {
    fn start(&self) -> [Vec<f64>; 2] {
        let (y0, rate) = (self.exact(0.0), self.decay_rate());
        let yp0 = y0.iter().map(|u| -rate * u).collect();
        [y0, yp0]
    }

    fn algebraic(&self) -> Vec<usize> {
        vec![0, self.n - 1]
    }

    fn times(&self) -> Vec<f64> {
        vec![0.0, 0.01, 0.1]
    }

    fn configure<D: 'static>(&self, builder: Builder<'static, D>) -> Builder<'static, D> {
        builder.rtol(1e-5).atol(1e-7)
    }
}
