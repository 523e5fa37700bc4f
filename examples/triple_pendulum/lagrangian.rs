//! The same pendulum from its Lagrangian. The solver derives the mass matrix and all the rest.

use sundials_ida::{Builder, Ida, Lagrangian, Scalar, anyhow::Result};

use crate::model::{BOB, CART, DAMPING, G, L, SPRING, pushed};

/// With the force that pushes the top bob to the right.
pub struct Rods(f64);

impl Lagrangian for Rods {
    fn coordinates(&self) -> Vec<String> {
        ["x", "y", "a1", "a2", "a3"].map(String::from).into()
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        // A constant force carries the weight, so heights count from the cart.
        let (mut vx, mut vy, mut height) = (v[0], v[1], S::from(0.0));
        let mut sum = 0.5 * (CART * (vx * vx + vy * vy) - SPRING * q[1] * q[1]);
        for (angle, &rate) in q[2..].iter().zip(&v[2..]) {
            let (sin, cos) = angle.sin_cos();
            (vx, vy, height) = (vx + L * cos * rate, vy + L * sin * rate, height - L * cos);
            sum += BOB * (0.5 * (vx * vx + vy * vy) - G * height);
        }
        Ok(sum)
    }

    fn forces<S: Scalar>(&self, _t: S, q: &[S], v: &[S], _p: &[S], f: &mut [S]) -> Result<()> {
        f[0] += self.0;
        for i in 2..5 {
            f[i] += self.0 * L * q[i].cos() - DAMPING * v[i];
        }
        Ok(())
    }
}

pub fn pendulum(push: &[(f64, f64)]) -> Builder<'_, Rods> {
    pushed(Ida::lagrangian(Rods(0.0)), push, Rods)
}
