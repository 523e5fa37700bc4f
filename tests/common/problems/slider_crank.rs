//! A slider-crank with a spring and a damper, in stabilised index-2 form.

use std::array::from_fn;
use std::f64::consts::FRAC_PI_2;

use sundials_ida::{Builder, Model, Scalar, anyhow::Result};

use super::{Classic, even_times, with_derivatives};

const CRANK: f64 = 0.5;
const STIFFNESS: f64 = 1.0;
const DAMPING: f64 = 1.0;
const REST_LENGTH: f64 = 1.0;
const PUSH: f64 = 1.0;
const MASS: [f64; 3] = [1.0, 1.0, 2.0];

/// The unknowns are the crank's angle, the slider's position, the rod's angle, their rates, and
/// four multipliers.
#[derive(Clone, Copy, Debug)]
pub struct SliderCrank;

impl Model for SliderCrank {
    #[inline]
    fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
        let (x, v, lambda, mu) = (y[1], &y[3..6], &y[6..8], &y[8..10]);
        let (crank_x, crank_y) = (CRANK * y[0].cos(), CRANK * y[0].sin());
        let (rod_x, rod_y) = (y[2].cos(), y[2].sin());
        let [zero, one] = [0.0, 1.0].map(S::from);

        // The spring's vector, and its derivatives by the coordinates.
        let (sx, sy) = (x - (rod_x + crank_x) / 2.0, -(rod_y + crank_y) / 2.0);
        let dsx = [crank_y / 2.0, one, rod_y / 2.0];
        let dsy = [-crank_x / 2.0, zero, -rod_x / 2.0];
        let length = (sx * sx + sy * sy).sqrt();
        let dlength: [S; 3] = from_fn(|i| (sx * dsx[i] + sy * dsy[i]) / length);
        let along_v = |g: [S; 3]| g[0] * v[0] + g[1] * v[1] + g[2] * v[2];
        let tension = STIFFNESS * (length - REST_LENGTH) + DAMPING * along_v(dlength);

        let push = [zero, S::from(PUSH), -PUSH * rod_y];
        let (gx, gy) = ([crank_y, one, rod_y], [-crank_x, zero, -rod_x]);
        for i in 0..3 {
            let force = push[i] - tension * dlength[i];
            r[i] = yp[i] - v[i] + gx[i] * mu[0] + gy[i] * mu[1];
            r[3 + i] = MASS[i] * yp[3 + i] - force + gx[i] * lambda[0] + gy[i] * lambda[1];
        }
        (r[6], r[7]) = (x - rod_x - crank_x, -rod_y - crank_y);
        (r[8], r[9]) = (along_v(gx), along_v(gy));
        Ok(())
    }
}

impl Classic for SliderCrank {
    fn start(&self) -> [Vec<f64>; 2] {
        let rod_angle = (-CRANK).asin();
        let mut y0 = vec![FRAC_PI_2, rod_angle.cos(), rod_angle];
        y0.resize(10, 0.0);
        let [y0, mut yp0] = with_derivatives(self, y0);
        (0..3).for_each(|i| yp0[3 + i] /= MASS[i]);
        [y0, yp0]
    }

    fn algebraic(&self) -> Vec<usize> {
        (6..10).collect()
    }

    fn times(&self) -> Vec<f64> {
        even_times(10.0, 40)
    }

    fn configure<D: 'static>(&self, builder: Builder<'static, D>) -> Builder<'static, D> {
        builder
            .rtol(1e-6)
            .atol(1e-6)
            .algebraic_vars_idx(self.algebraic())
            .exclude_algvar_from_error(true)
    }
}
