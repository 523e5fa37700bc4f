//! Robertson's stiff kinetics of three species.

use sundials_ida::{Builder, Jacobian, Model, Scalar, anyhow::Result};

use super::{Classic, growing_times};

/// Its rate constants are the parameters if there are three, and otherwise `RATES`.
#[derive(Clone, Copy, Debug)]
pub struct Robertson;

impl Robertson {
    pub const RATES: [f64; 3] = [0.04, 1e4, 3e7];

    pub fn jacobian(_t: f64, y: &[f64], _yp: &[f64], _r: &[f64], cj: f64, jac: &mut Jacobian<'_>) {
        let k = Self::RATES;
        jac[[0, 0]] = k[0] + cj;
        jac[[0, 1]] = -k[1] * y[2];
        jac[[0, 2]] = -k[1] * y[1];
        jac[[1, 0]] = -k[0];
        jac[[1, 1]] = k[1] * y[2] + 2.0 * k[2] * y[1] + cj;
        jac[[1, 2]] = k[1] * y[1];
        (0..3).for_each(|column| jac[[2, column]] = 1.0);
    }

    /// Two root functions.
    pub fn roots(_t: f64, y: &[f64], _yp: &[f64], g: &mut [f64]) {
        g[0] = y[0] - 0.0001;
        g[1] = y[2] - 0.01;
    }
}

impl Model for Robertson {
    #[inline]
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        let k: [S; 3] = p.try_into().unwrap_or_else(|_| Self::RATES.map(S::from));
        let (y, yp, r) = (&y[..3], &yp[..3], &mut r[..3]);
        r[0] = yp[0] + k[0] * y[0] - k[1] * y[1] * y[2];
        r[1] = yp[1] - k[0] * y[0] + k[1] * y[1] * y[2] + k[2] * y[1] * y[1];
        r[2] = y[0] + y[1] + y[2] - 1.0;
        Ok(())
    }
}

impl Classic for Robertson {
    fn start(&self) -> [Vec<f64>; 2] {
        [
            vec![1.0, 0.0, 0.0],
            vec![-Self::RATES[0], Self::RATES[0], 0.0],
        ]
    }

    fn algebraic(&self) -> Vec<usize> {
        vec![2]
    }

    fn times(&self) -> Vec<f64> {
        growing_times(0.4, 10.0, 8)
    }

    fn configure<D: 'static>(&self, builder: Builder<'static, D>) -> Builder<'static, D> {
        builder.rtol(1e-6).atol(1e-10)
    }
}
