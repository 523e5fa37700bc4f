//! A chain of unit masses on rods of length 1, released level and at rest.

use sundials_ida::{Builder, Model, Scalar, anyhow::Result};

use super::{Classic, even_times};

const GRAVITY: f64 = 9.8;

/// Each link has the unknowns x, y, u, v and λ.
#[derive(Clone, Copy, Debug)]
pub struct Chain {
    pub links: usize,
}

impl Model for Chain {
    #[inline]
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        let (links, rates) = (y.as_chunks::<5>().0, yp.as_chunks::<5>().0);
        let zero = S::from(0.0);
        let (mut dx, mut dy) = (y[0], y[1]);
        let [mut u_above, mut v_above, mut ax_above, mut ay_above] = [zero; 4];
        let rows = links.iter().zip(rates).zip(r.as_chunks_mut::<5>().0);
        for (i, ((&[x, y, u, v, lambda], rate), r)) in rows.enumerate() {
            let (dx_below, dy_below, lambda_below) = match links.get(i + 1) {
                Some(below) => (below[0] - x, below[1] - y, below[4]),
                None => (zero, zero, zero),
            };
            let ax = lambda * dx - lambda_below * dx_below;
            let ay = lambda * dy - lambda_below * dy_below - GRAVITY;
            let (du, dv) = (u - u_above, v - v_above);
            let rod = du * du + dv * dv + dx * (ax - ax_above) + dy * (ay - ay_above);
            *r = [rate[0] - u, rate[1] - v, rate[2] - ax, rate[3] - ay, rod];
            (dx, dy) = (dx_below, dy_below);
            (u_above, v_above, ax_above, ay_above) = (u, v, ax, ay);
        }
        Ok(())
    }
}

impl Classic for Chain {
    fn start(&self) -> [Vec<f64>; 2] {
        let y0 = (1..=self.links).flat_map(|x| [x as f64, 0.0, 0.0, 0.0, 0.0]);
        [
            y0.collect(),
            [0.0, 0.0, 0.0, -GRAVITY, 0.0].repeat(self.links),
        ]
    }

    fn algebraic(&self) -> Vec<usize> {
        (0..self.links).map(|link| 5 * link + 4).collect()
    }

    fn times(&self) -> Vec<f64> {
        let end = match self.links {
            ..20 => 5.0,
            20..100 => 3.0,
            _ => 2.0,
        };
        even_times(end, 100)
    }

    fn configure<D: 'static>(&self, builder: Builder<'static, D>) -> Builder<'static, D> {
        builder.rtol(1e-8).atol(1e-8).max_steps(100_000)
    }
}
