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

    fn copy_boundary(&self, from: &[f64], to: &mut [f64]) {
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
        let last_row = m * (m - 1);
        r[..m].copy_from_slice(&y[..m]);
        r[last_row..].copy_from_slice(&y[last_row..]);
        let outputs = r[m..].chunks_exact_mut(m).zip(yp[m..].chunks_exact(m));
        for ((r, rate), rows) in outputs.zip(y.windows(3 * m).step_by(m)) {
            let (south, u, north) = (&rows[..m], &rows[m..][..m], &rows[2 * m..][..m]);
            (r[0], r[m - 1]) = (u[0], u[m - 1]);
            // Indexing would leave bounds checks in the loop.
            let across = u.iter().zip(&u[1..]).zip(&u[2..]);
            let along = south[1..].iter().zip(&north[1..]);
            let points = r[1..].iter_mut().zip(&rate[1..]).zip(across.zip(along));
            for ((r, &rate), (((&west, &here), &east), (&south, &north))) in points {
                *r = rate - weight * (west + east + south + north - 4.0 * here);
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
