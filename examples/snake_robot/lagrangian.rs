//! The snake from its Lagrangian, with no mass matrix and no formula for the torques.
//!
//! The coordinates are (x, y, θ) of each link, phi and r; then the error of each joint and of the
//! head, which decays like a damped unit mass; then the impulse of each motor, whose rate is its
//! torque. Phi and the impulses have no mass, so the force on each is a law that must hold, and the
//! solver finds the torques that make it so.

use sundials_ida::{Builder, Ida, Lagrangian, Scalar, anyhow::Result};

use super::model::*;

pub struct Links(usize);

impl Lagrangian for Links {
    fn coordinates(&self) -> Vec<String> {
        let links = (1..=self.0).flat_map(|i| ["x", "y", "th"].map(|name| format!("{name}{i}")));
        let errors = (1..=self.0).map(|i| format!("error{i}"));
        let impulses = (1..self.0).map(|i| format!("impulse{i}"));
        let names = links.chain(["phi".into(), "r".into()]);
        names.chain(errors).chain(impulses).collect()
    }

    fn lagrangian<S: Scalar>(&self, _t: S, _q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        let masses = [MASS, MASS, INERTIA]
            .repeat(self.0)
            .into_iter()
            .chain([0.0]);
        let masses = masses.chain(vec![1.0; 1 + self.0]);
        Ok(masses.zip(v).map(|(mass, &v)| 0.5 * mass * v * v).sum())
    }

    fn holonomic_names(&self) -> Vec<String> {
        let pair = |j| [format!("fx{j}"), format!("fy{j}")];
        (1..self.0).flat_map(pair).collect()
    }

    fn holonomic<S: Scalar>(&self, _t: S, q: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        for (gap, pair) in g.chunks_exact_mut(2).zip(q.as_chunks().0.windows(2)) {
            let ([xa, ya, a], [xb, yb, b]) = (pair[0], pair[1]);
            gap[0] = xa - xb + HALF * (a.cos() + b.cos());
            gap[1] = ya - yb + HALF * (a.sin() + b.sin());
        }
        Ok(())
    }

    fn forces<S: Scalar>(&self, t: S, q: &[S], v: &[S], _p: &[S], f: &mut [S]) -> Result<()> {
        let n = self.0;
        let (phi, r, errors, impulses) = (3 * n, 3 * n + 1, 3 * n + 2, 4 * n + 2);
        for i in 0..n {
            let (angle, error) = (3 * i + 2, errors + i);
            [f[3 * i], f[3 * i + 1]] =
                friction(q[angle].cos(), q[angle].sin(), v[3 * i], v[3 * i + 1]);
            if i + 1 < n {
                f[angle] += v[impulses + i];
                f[angle + 3] -= v[impulses + i];
                let wave = ALPHA * (OMEGA * t + i as f64 * DELTA).sin();
                f[impulses + i] = q[angle] - q[angle + 3] - wave - q[phi] - q[error];
                f[error] = settle(JOINT_GAINS, q[error], v[error]);
            } else {
                f[phi] = q[angle] - q[r] - q[error];
                f[error] = settle(HEAD_GAINS, q[error], v[error]);
            }
        }
        let py = (0..n).map(|i| q[3 * i + 1]).sum::<S>() / n as f64;
        f[r] = line_of_sight(py, q[r], v[r]);
        Ok(())
    }
}

impl Snake {
    /// The solver, and its start. The links, phi and r are held, and the rest follows.
    pub fn lagrangian(&self) -> (Builder<'static, Links>, Vec<f64>) {
        let (n, coordinates) = (self.n, 5 * self.n + 1);
        let mut start = self.maximal_places();
        start.resize(2 * coordinates + 2 * (n - 1), 0.0);
        let held = (0..3 * n + 2).flat_map(|i| [i, coordinates + i]);
        let builder = Ida::lagrangian(Links(n)).hold_idx(held);
        (builder.rtol(1e-8).atol(1e-8), start)
    }

    /// The same state in the maximal form, without its last multipliers.
    pub fn to_maximal(&self, y: &[f64]) -> Vec<f64> {
        let (shared, coordinates) = (3 * self.n + 2, 5 * self.n + 1);
        [
            &y[..shared],
            &y[coordinates..][..shared],
            &y[2 * coordinates..],
        ]
        .concat()
    }
}
