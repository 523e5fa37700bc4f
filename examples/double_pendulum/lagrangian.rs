//! The same double pendulum from its Lagrangian, with the variables of the index-1 form.

use sundials_ida::{Action, Ida, Lagrangian, Scalar, anyhow::Result};

use crate::model::{G, L1, L2, M1, M2, NAMES, Pendulum};

pub struct Bobs;

impl Lagrangian for Bobs {
    fn coordinates(&self) -> Vec<String> {
        ["x1", "y1", "x2", "y2"].map(String::from).into()
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        let ([_, y1, _, y2], [u1, v1, u2, v2]) = (q.try_into()?, v.try_into()?);
        Ok(M1 * (0.5 * (u1 * u1 + v1 * v1) - G * y1) + M2 * (0.5 * (u2 * u2 + v2 * v2) - G * y2))
    }

    fn holonomic_names(&self) -> Vec<String> {
        ["la1", "la2"].map(String::from).into()
    }

    fn holonomic<S: Scalar>(&self, _t: S, q: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        let [x1, y1, x2, y2] = q.try_into()?;
        g[0] = 0.5 * (x1 * x1 + y1 * y1 - L1 * L1);
        g[1] = 0.5 * ((x1 - x2).powi(2) + (y1 - y2).powi(2) - L2 * L2);
        Ok(())
    }
}

/// Both rods start level and at rest. The solver finds the rest of the start.
pub fn pendulum() -> Pendulum<Bobs> {
    let (mut y0, yp0) = (vec![0.0; 10], vec![0.0; 10]);
    (y0[0], y0[2]) = (L1, L1 + L2);
    let builder = Ida::lagrangian(Bobs)
        .names(&NAMES[..10])
        .rootfn(1, |_t, y, _yp, g| g[0] = y[2])
        .onroot(|_| Action::Continue)
        .rtol(1e-8)
        .atol(1e-10);
    Pendulum { builder, y0, yp0 }
}
