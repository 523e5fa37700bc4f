//! The Cartesian double pendulum, released level and at rest.

use sundials_ida::{Builder, Jacobian, Model, Scalar, anyhow::Result};

use super::{Classic, even_times};

const M1: f64 = 2.0;
const M2: f64 = 1.0;
const GRAVITY: f64 = 9.8;
const LENGTH1: f64 = 5.0;
const LENGTH2: f64 = 2.0;
const W: f64 = 1.0 / M1 + 1.0 / M2;

/// The unknowns are x1, y1, x2, y2, u1, v1, u2, v2, λ1, λ2, and in the index-2 form μ1, μ2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pendulum {
    Index1,
    Index2,
}

/// The first mass's position and velocity, relative to the second.
#[inline]
fn offsets<S: Scalar>(y: &[S]) -> [S; 4] {
    [y[0] - y[2], y[1] - y[3], y[4] - y[6], y[5] - y[7]]
}

impl Pendulum {
    fn size(self) -> usize {
        if self == Self::Index1 { 10 } else { 12 }
    }

    /// One root function: the lower mass is on the vertical axis.
    pub fn roots(_t: f64, y: &[f64], _yp: &[f64], g: &mut [f64]) {
        g[0] = y[2];
    }

    /// The Jacobian of the index-1 form.
    pub fn jacobian(_t: f64, y: &[f64], _yp: &[f64], _r: &[f64], cj: f64, jac: &mut Jacobian<'_>) {
        let (x1, y1, la1, la2) = (y[0], y[1], y[8], y[9]);
        let [dx, dy, du, dv] = offsets(y);
        for (first, second) in [(0, 2), (1, 3)] {
            let (p1, p2) = (y[first], y[second]);
            let d = p1 - p2;
            jac[[first, first]] = -la2 - la1;
            jac[[first, second]] = la2;
            jac[[first, 4 + first]] = cj * M1;
            jac[[first, 8]] = -p1;
            jac[[first, 9]] = -d;
            jac[[second, first]] = la2;
            jac[[second, second]] = -la2;
            jac[[second, 4 + second]] = cj * M2;
            jac[[second, 9]] = d;
            jac[[8, first]] = (la1 + la2) / M1 * 2.0 * p1 - la2 / M1 * p2;
            jac[[8, second]] = -la2 / M1 * p1;
            jac[[9, first]] = la2 * W * 2.0 * d + la1 / M1 * (2.0 * p1 - p2);
            jac[[9, second]] = -la2 * W * 2.0 * d - la1 / M1 * p1;
        }
        for i in 0..4 {
            jac[[4 + i, i]] = cj;
            jac[[4 + i, 4 + i]] = -1.0;
        }
        jac[[8, 1]] -= GRAVITY;
        jac[[8, 4]] = 2.0 * y[4];
        jac[[8, 5]] = 2.0 * y[5];
        jac[[8, 8]] = 1.0 / M1 * (x1 * x1 + y1 * y1);
        jac[[8, 9]] = 1.0 / M1 * (x1 * dx + y1 * dy);
        jac[[9, 4]] = 2.0 * du;
        jac[[9, 5]] = 2.0 * dv;
        jac[[9, 6]] = -2.0 * du;
        jac[[9, 7]] = -2.0 * dv;
        jac[[9, 8]] = jac[[8, 9]];
        jac[[9, 9]] = W * (dx * dx + dy * dy);
    }
}

impl Model for Pendulum {
    #[inline]
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        assert!(y.len() >= 10 && yp.len() >= 10 && r.len() >= 10);
        let (x1, y1, u1, v1, la1, la2) = (y[0], y[1], y[4], y[5], y[8], y[9]);
        let [dx, dy, du, dv] = offsets(y);
        r[0] = M1 * yp[4] - la2 * dx - x1 * la1;
        r[1] = M1 * yp[5] + GRAVITY * M1 - la2 * dy - y1 * la1;
        r[2] = M2 * yp[6] + la2 * dx;
        r[3] = M2 * yp[7] + GRAVITY * M2 + la2 * dy;
        for i in 0..4 {
            r[4 + i] = yp[i] - y[4 + i];
        }
        if *self == Self::Index1 {
            let s = x1 * dx + y1 * dy;
            r[8] = u1 * u1 + v1 * v1 + la1 / M1 * (x1 * x1 + y1 * y1) - GRAVITY * y1 + la2 / M1 * s;
            r[9] = du * du + dv * dv + la2 * W * (dx * dx + dy * dy) + la1 / M1 * s;
            return Ok(());
        }
        let (mu1, mu2) = (y[10], y[11]);
        r[4] = r[4] + mu1 * x1 + mu2 * dx;
        r[5] = r[5] + mu1 * y1 + mu2 * dy;
        r[6] -= mu2 * dx;
        r[7] -= mu2 * dy;
        r[8] = x1 * x1 + y1 * y1 - LENGTH1 * LENGTH1;
        r[9] = dx * dx + dy * dy - LENGTH2 * LENGTH2;
        r[10] = x1 * u1 + y1 * v1;
        r[11] = dx * du + dy * dv;
        Ok(())
    }
}

impl Classic for Pendulum {
    fn start(&self) -> [Vec<f64>; 2] {
        let [mut y0, mut yp0] = [(); 2].map(|()| vec![0.0; self.size()]);
        (y0[0], y0[2]) = (LENGTH1, LENGTH1 + LENGTH2);
        (yp0[5], yp0[7]) = (-GRAVITY, -GRAVITY);
        [y0, yp0]
    }

    fn algebraic(&self) -> Vec<usize> {
        (8..self.size()).collect()
    }

    fn times(&self) -> Vec<f64> {
        even_times(10.0, 1000)
    }

    fn configure<D: 'static>(&self, builder: Builder<'static, D>) -> Builder<'static, D> {
        builder
            .rtol(1e-8)
            .atol(1e-8)
            .algebraic_vars_idx(self.algebraic())
            .exclude_algvar_from_error(*self == Self::Index2)
    }
}
