//! The same pendulum from its Lagrangian. The solver derives the equations and lowers their index.

use sundials_ida::{Error, Ida, Lagrangian, Scalar, Solution, anyhow::Result};

use crate::model::{GRAVITY, LENGTH, MASS, start};

struct Pendulum;

impl Lagrangian for Pendulum {
    fn coordinates(&self) -> Vec<String> {
        vec!["x".into(), "y".into()]
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        Ok(MASS * (0.5 * (v[0] * v[0] + v[1] * v[1]) - GRAVITY * q[1]))
    }

    fn holonomic_names(&self) -> Vec<String> {
        vec!["lambda".into()]
    }

    fn holonomic<S: Scalar>(&self, _t: S, q: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        g[0] = 0.5 * (q[0] * q[0] + q[1] * q[1] - LENGTH * LENGTH);
        Ok(())
    }
}

pub fn swing(times: &[f64]) -> Result<Solution, Error> {
    let builder = Ida::lagrangian(Pendulum).names(["x", "y", "u", "v", "lambda"]);
    let mut solver = builder.rtol(1e-8).atol(1e-8).build()?;
    solver.solve_from(times, start())
}
