//! Diffusion in the unit cube, with algebraic boundary values.

use sundials_ida::{Builder, Model, Scalar, anyhow::Result};

use super::{Classic, even_times, with_derivatives};

/// The grid has m × m × m points.
#[derive(Clone, Copy, Debug)]
pub struct Cube {
    pub m: usize,
    pub physics: Physics,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Physics {
    Heat,
    /// With an upwind flow at a Péclet number of 50.
    Flow,
    /// Eddy currents: only the lowest fifth conducts and is driven, and the rest is algebraic. It has
    /// no twin in C.
    Eddy,
}

impl Cube {
    fn place(&self, k: usize) -> [usize; 3] {
        [k % self.m, k / self.m % self.m, k / (self.m * self.m)]
    }

    fn is_differential(&self, k: usize) -> bool {
        let inside = self.place(k).iter().all(|i| (1..self.m - 1).contains(i));
        inside && (self.physics != Physics::Eddy || self.place(k)[2] <= self.m / 5)
    }
}

impl Model for Cube {
    #[inline]
    fn residual<S: Scalar>(&self, t: S, u: &[S], up: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        let (m, cells) = (self.m, (self.m - 1) as f64);
        let (weight, flow) = (
            cells * cells,
            f64::from(self.physics == Physics::Flow) * 50.0 * cells,
        );
        let drive = 200.0 * (30.0 * t).sin();
        for (line, r) in r.chunks_exact_mut(m).enumerate() {
            let (row, j, l) = (line * m, line % m, line / m);
            let here = &u[row..][..m];
            if j == 0 || j == m - 1 || l == 0 || l == m - 1 {
                r.copy_from_slice(here);
                continue;
            }
            (r[0], r[m - 1]) = (here[0], here[m - 1]);
            let inner = |start: usize| &u[start + 1..][..m - 2];
            let (west, here, east) = (inner(row - 1), inner(row), inner(row + 1));
            let [south, north] = [inner(row - m), inner(row + m)];
            let [below, above] = [inner(row - m * m), inner(row + m * m)];
            let (r, rate) = (&mut r[1..][..m - 2], &up[row + 1..][..m - 2]);
            for i in 0..m - 2 {
                let around = west[i] + east[i] + south[i] + north[i] + below[i] + above[i];
                let diffusion = weight * (around - 6.0 * here[i]);
                r[i] = match self.physics {
                    Physics::Eddy if l > m / 5 => -diffusion,
                    Physics::Eddy => rate[i] - diffusion - drive,
                    _ => rate[i] - diffusion + flow * (here[i] - west[i]),
                };
            }
        }
        Ok(())
    }
}

impl Classic for Cube {
    fn start(&self) -> [Vec<f64>; 2] {
        let bump = |k: usize| {
            let along = self.place(k).map(|i| i as f64 / (self.m - 1) as f64);
            let height: f64 = along.iter().map(|x| 4.0 * x * (1.0 - x)).product();
            height * f64::from(self.physics != Physics::Eddy)
        };
        with_derivatives(self, (0..self.m.pow(3)).map(bump).collect())
    }

    fn algebraic(&self) -> Vec<usize> {
        (0..self.m.pow(3))
            .filter(|&k| !self.is_differential(k))
            .collect()
    }

    fn times(&self) -> Vec<f64> {
        even_times(
            if self.physics == Physics::Flow {
                0.02
            } else {
                0.1
            },
            2,
        )
    }

    fn configure<D: 'static>(&self, builder: Builder<'static, D>) -> Builder<'static, D> {
        builder.rtol(1e-6).atol(1e-6).max_steps(100_000)
    }
}
