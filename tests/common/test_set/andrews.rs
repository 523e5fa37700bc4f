//! Andrews' squeezing mechanism, index 3: seven bodies in three closed loops, driven by a motor.
//! Constants and reference are those of the Test Set for IVP Solvers, problem `andrews`.

use sundials_ida::{Lagrangian, Scalar, anyhow::Result};

/// The coordinates are the seven angles β, Θ, γ, Φ, δ, Ω and ε.
pub struct Andrews;

pub const END: f64 = 0.03;

pub const REFERENCE: &[(usize, f64)] = &[
    (0, 15.81077119629904),
    (1, -15.75637105984298),
    (2, 0.04082224013073101),
    (3, -0.5347301163226948),
    (4, 0.5244099658805304),
    (5, 0.5347301163226948),
    (6, 1.048080741042263),
];

/// At rest, with Θ = 0. The other angles have one decimal only.
pub fn rough_start() -> Vec<f64> {
    let mut y = vec![-0.1, 0.0, 0.5, 0.2, 0.5, -0.2, 1.2];
    y.resize(20, 0.0);
    y
}

const MASS: [f64; 7] = [0.04325, 0.00365, 0.02373, 0.00706, 0.0705, 0.00706, 0.05498];
const INERTIA: [f64; 7] = [
    2.194e-6, 4.41e-7, 5.255e-6, 5.667e-7, 1.169e-5, 5.667e-7, 1.912e-5,
];
/// The fixed points.
const A: [f64; 2] = [-0.06934, -0.00227];
const B: [f64; 2] = [-0.03635, 0.03273];
const C: [f64; 2] = [0.014, 0.072];
const CRANK: f64 = 0.007;
const ARM: f64 = 0.04;
/// From the joint between an arm and its short link to the link's centre of mass.
const OFFSET: f64 = 0.02 - 0.01421;

impl Lagrangian for Andrews {
    fn coordinates(&self) -> Vec<String> {
        ["beta", "theta", "gamma", "phi", "delta", "omega", "epsilon"]
            .map(String::from)
            .into()
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        let spin = [
            v[0],
            v[0] + v[1],
            v[2],
            v[3] + v[4],
            v[4],
            v[5] + v[6],
            v[6],
        ];
        // The squared speeds of a point on a body that turns about a fixed point, and on one that it carries.
        let direct = |x: f64, y: f64, body: usize| (x * x + y * y) * spin[body].powi(2);
        let carried = |a: S, b: S, cos: S| a * a + b * b + 2.0 * a * b * cos;
        let squares = [
            direct(0.00092, 0.0, 0),
            carried(CRANK * spin[0], 0.0115 * spin[1], -q[1].cos()),
            direct(0.01874, 0.01043, 2),
            carried(ARM * spin[4], OFFSET * spin[3], q[3].sin()),
            direct(0.02308, 0.00916, 4),
            carried(ARM * spin[6], OFFSET * spin[5], -q[5].sin()),
            direct(0.01228, 0.00449, 6),
        ];
        let twice_kinetic = (0..7).map(|i| MASS[i] * squares[i] + INERTIA[i] * spin[i].powi(2));
        let (sin, cos) = q[2].sin_cos();
        let spring =
            (0.02 * cos + 0.018 * sin + B[0] - C[0]).hypot(0.02 * sin - 0.018 * cos + B[1] - C[1]);
        Ok(0.5 * (twice_kinetic.sum::<S>() - 4530.0 * (spring - 0.07785).powi(2)))
    }

    fn holonomic_names(&self) -> Vec<String> {
        (1..=6).map(|i| format!("lambda{i}")).collect()
    }

    fn holonomic<S: Scalar>(&self, _t: S, q: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        let [beta, theta, gamma, phi, delta, omega, epsilon] = q.try_into()?;
        let x = CRANK * beta.cos() - 0.028 * (beta + theta).cos();
        let y = CRANK * beta.sin() - 0.028 * (beta + theta).sin();
        g[0] = x - 0.035 * gamma.sin() - B[0];
        g[1] = y + 0.035 * gamma.cos() - B[1];
        g[2] = x - 0.02 * (phi + delta).sin() - ARM * delta.cos() - A[0];
        g[3] = y + 0.02 * (phi + delta).cos() - ARM * delta.sin() - A[1];
        g[4] = x - 0.02 * (omega + epsilon).cos() - ARM * epsilon.sin() - A[0];
        g[5] = y - 0.02 * (omega + epsilon).sin() + ARM * epsilon.cos() - A[1];
        Ok(())
    }

    fn forces<S: Scalar>(&self, _t: S, _q: &[S], _v: &[S], _p: &[S], f: &mut [S]) -> Result<()> {
        f[0] += 0.033;
        Ok(())
    }
}
