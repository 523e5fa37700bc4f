//! Prey and infinitely fast predators on the unit square.

use std::f64::consts::PI;

use sundials_ida::{Builder, InitCond, Model, Scalar, anyhow::Result};

use super::{Classic, with_derivatives};

/// The grid has m × m points, and the Jacobian 2m diagonals on either side. The predators' start is
/// a guess, which the solver corrects.
#[derive(Clone, Debug)]
pub struct FoodWeb {
    pub m: usize,
    growth: Vec<f64>,
}

fn points(m: usize) -> impl Iterator<Item = [f64; 2]> {
    let h = 1.0 / (m - 1) as f64;
    (0..m * m).map(move |point| [point % m, point / m].map(|i| h * i as f64))
}

impl FoodWeb {
    pub fn new(m: usize) -> Self {
        let growth = |[x, y]: [f64; 2]| {
            1.0 + 50.0 * x * y + 1000.0 * (4.0 * PI * x).sin() * (4.0 * PI * y).sin()
        };
        let growth = points(m).map(growth).collect();
        Self { m, growth }
    }
}

impl Model for FoodWeb {
    #[inline]
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        let m = self.m;
        let h = 1.0 / (m - 1) as f64;
        let weights = [1.0 / (h * h), 0.05 / (h * h)];
        // A neighbour outside the square is the mirror image of the one inside.
        let before = |i: usize| if i > 0 { i - 1 } else { 1 };
        let after = |i: usize| if i < m - 1 { i + 1 } else { m - 2 };
        let grid_row = |j: usize| &y.as_chunks::<2>().0[j * m..][..m];
        for j in 0..m {
            let (south, row, north) = (grid_row(before(j)), grid_row(j), grid_row(after(j)));
            let (growth, rates) = (
                &self.growth[j * m..][..m],
                &yp.as_chunks::<2>().0[j * m..][..m],
            );
            let r = &mut r.as_chunks_mut::<2>().0[j * m..][..m];
            for i in 0..m {
                let (west, here, east) = (row[before(i)], row[i], row[after(i)]);
                let diffusion = |s: usize| {
                    let along_y = (north[i][s] - here[s]) - (here[s] - south[i][s]);
                    let along_x = (east[s] - here[s]) - (here[s] - west[s]);
                    weights[s] * along_y + weights[s] * along_x
                };
                let (b, [c, d]) = (growth[i], here);
                r[i] = [
                    rates[i][0] - (diffusion(0) + c * (b - (c + 0.5e-6 * d))),
                    -(diffusion(1) + d * ((1e4 * c - d) - b)),
                ];
            }
        }
        Ok(())
    }
}

impl Classic for FoodWeb {
    fn start(&self) -> [Vec<f64>; 2] {
        let y0 = points(self.m).flat_map(|[x, y]| {
            let bump = 16.0 * x * (1.0 - x) * y * (1.0 - y);
            [10.0 + bump * bump, 1e5]
        });
        with_derivatives(self, y0.collect())
    }

    fn algebraic(&self) -> Vec<usize> {
        (0..self.m * self.m).map(|point| 2 * point + 1).collect()
    }

    fn times(&self) -> Vec<f64> {
        vec![0.0, 0.001, 0.01, 0.1, 0.4, 0.7, 1.0]
    }

    fn configure<D: 'static>(&self, builder: Builder<'static, D>) -> Builder<'static, D> {
        builder
            .rtol(1e-5)
            .atol(1e-5)
            .algebraic_vars_idx(self.algebraic())
            .compute_initcond(InitCond::Yp0)
            .compute_initcond_t0(0.001)
    }
}
