//! The heat equation on the unit square, with algebraic boundary values.

use sundials_ida::{Builder, Model, Scalar, anyhow::Result};

use super::{Classic, growing_times, with_derivatives};

/// The grid has m × m points, and the Jacobian m diagonals on either side.
#[derive(Clone, Copy, Debug)]
pub struct Heat {
    pub m: usize,
}

impl Heat {
    fn spacing(&self) -> f64 {
        1.0 / (self.m - 1) as f64
    }

    /// The weight of a neighbour in the stencil.
    pub fn weight(&self) -> f64 {
        1.0 / (self.spacing() * self.spacing())
    }

    pub fn is_inside(&self, k: usize) -> bool {
        let inner = 1..self.m - 1;
        inner.contains(&(k % self.m)) && inner.contains(&(k / self.m))
    }

    #[inline]
    fn copy_boundary<S: Copy>(&self, from: &[S], to: &mut [S]) {
        let (m, last_row) = (self.m, self.m * (self.m - 1));
        to[..m].copy_from_slice(&from[..m]);
        for row in (m..last_row).step_by(m) {
            to[row] = from[row];
            to[row + m - 1] = from[row + m - 1];
        }
        to[last_row..].copy_from_slice(&from[last_row..]);
    }

    /// A closure with the Jacobian's diagonal as its preconditioner, for a Krylov solver.
    pub fn preconditioned(self) -> Builder<'static, f64> {
        let inner = self.m..self.m * (self.m - 1);
        self.closure_with(0.0)
            .prec_setupfn(move |inverse, at| *inverse = 1.0 / (at.cj + 4.0 * self.weight()))
            .prec_solvefn(move |&mut inverse, _, r, z| {
                for (z, r) in z[inner.clone()].iter_mut().zip(&r[inner.clone()]) {
                    *z = inverse * r;
                }
                self.copy_boundary(r, z);
            })
    }
}

impl Model for Heat {
    #[inline]
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        let (m, weight) = (self.m, self.weight());
        self.copy_boundary(y, r);
        for k in (m + 1..m * (m - 1)).step_by(m) {
            // Slices of one length leave the loop without bounds checks.
            let from = |start: usize| &y[start..][..m - 2];
            let (west, here, east) = (from(k - 1), from(k), from(k + 1));
            let (south, north) = (from(k - m), from(k + m));
            let (rate, r) = (&yp[k..][..m - 2], &mut r[k..][..m - 2]);
            for i in 0..m - 2 {
                r[i] = rate[i] - weight * (west[i] + east[i] + south[i] + north[i] - 4.0 * here[i]);
            }
        }
        Ok(())
    }
}

impl Classic for Heat {
    fn start(&self) -> [Vec<f64>; 2] {
        let bump = |k: usize| {
            let [x, y] = [k % self.m, k / self.m].map(|i| self.spacing() * i as f64);
            16.0 * x * (1.0 - x) * y * (1.0 - y)
        };
        let y0 = (0..self.m * self.m).map(|k| if self.is_inside(k) { bump(k) } else { 0.0 });
        with_derivatives(self, y0.collect())
    }

    fn algebraic(&self) -> Vec<usize> {
        (0..self.m * self.m)
            .filter(|&k| !self.is_inside(k))
            .collect()
    }

    fn times(&self) -> Vec<f64> {
        growing_times(0.01, 2.0, 11)
    }

    fn configure<D: 'static>(&self, builder: Builder<'static, D>) -> Builder<'static, D> {
        builder.rtol(0.0).atol(1e-3).max_steps(100_000)
    }
}
