//! Sound models for the diagnosis and the Jacobian check to examine, as a `Model` or as a closure.

use sundials_ida::{Builder, Ida, Jacobian, Model, Scalar};

/// Defines a unit struct that is a `Model`.
macro_rules! model {
    ($(#[$doc:meta])* $name:ident, |$t:pat_param, $y:pat_param, $yp:pat_param, $r:ident| $body:block) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $name;

        impl sundials_ida::Model for $name {
            fn residual<S: sundials_ida::Scalar>(
                &self, $t: S, $y: &[S], $yp: &[S], _: &[S], $r: &mut [S],
            ) -> anyhow::Result<()> {
                $body;
                Ok(())
            }
        }
    };
}
pub(crate) use model;

/// The same equations as a closure, and with automatic derivatives.
pub fn both_ways<M: Model + Copy + Send + 'static>(model: M) -> [Builder<'static, M>; 2] {
    let closure = Ida::builder_with(model, |model, t, y, yp, r| model.residual(t, y, yp, &[], r));
    [closure, Ida::autodiff(model)]
}

model!(Robertson, |_, y, yp, r| {
    r[0] = yp[0] + y[0] * 0.04 - y[1] * y[2] * 1e4;
    r[1] = yp[1] - y[0] * 0.04 + y[1] * y[2] * 1e4 + y[1] * y[1] * 3e7;
    r[2] = y[0] + y[1] + y[2] - 1.0;
});

pub fn robertson_jacobian(y: &[f64], cj: f64, jac: &mut Jacobian<'_>) {
    let rows = [
        [cj + 0.04, -1e4 * y[2], -1e4 * y[1]],
        [-0.04, cj + 1e4 * y[2] + 6e7 * y[1], 1e4 * y[1]],
        [1.0, 1.0, 1.0],
    ];
    for (i, row) in rows.into_iter().enumerate() {
        (0..3).for_each(|j| jac[[i, j]] = row[j]);
    }
}

model!(
    /// u_t = u_xx on [0, 1], with algebraic ends.
    Heat,
    |_, u, up, r| {
        let last = u.len() - 1;
        (r[0], r[last]) = (u[0], u[last]);
        for i in 1..last {
            r[i] = up[i] - (u[i - 1] - u[i] * 2.0 + u[i + 1]) * (last * last) as f64;
        }
    }
);

pub fn heat_jacobian(cj: f64, jac: &mut Jacobian<'_>) {
    let last = jac.dim() - 1;
    let k = (last * last) as f64;
    (jac[[0, 0]], jac[[last, last]]) = (1.0, 1.0);
    for i in 1..last {
        (jac[[i, i - 1]], jac[[i, i]], jac[[i, i + 1]]) = (-k, cj + 2.0 * k, -k);
    }
}

/// u = sin πx, and its rate.
pub fn heat_start(n: usize) -> (Vec<f64>, Vec<f64>) {
    use std::f64::consts::PI;
    let mut u: Vec<f64> = (0..n)
        .map(|i| (PI * i as f64 / (n - 1) as f64).sin())
        .collect();
    u[n - 1] = 0.0;
    let up = u.iter().map(|u| -PI * PI * u).collect();
    (u, up)
}

pub const M1: f64 = 2.0;
const M2: f64 = 1.0;
const GRAVITY: f64 = 9.8;
const W: f64 = 1.0 / M1 + 1.0 / M2;
pub const PENDULUM_NAMES: [&str; 10] =
    ["x1", "y1", "x2", "y2", "u1", "v1", "u2", "v2", "la1", "la2"];

fn differences<S: Scalar>(y: &[S]) -> [S; 4] {
    [y[0] - y[2], y[1] - y[3], y[4] - y[6], y[5] - y[7]]
}

model!(
    /// Of index 1 with 10 variables, and of stabilised index 2 with 12.
    DoublePendulum,
    |_, y, yp, r| {
        let (x1, y1, u1, v1, la1, la2) = (y[0], y[1], y[4], y[5], y[8], y[9]);
        let [dx, dy, du, dv] = differences(y);
        r[0] = yp[4] * M1 - la2 * dx - x1 * la1;
        r[1] = yp[5] * M1 + GRAVITY * M1 - la2 * dy - y1 * la1;
        r[2] = yp[6] * M2 + la2 * dx;
        r[3] = yp[7] * M2 + GRAVITY * M2 + la2 * dy;
        (0..4).for_each(|i| r[4 + i] = yp[i] - y[4 + i]);
        if let &[mu1, mu2] = &y[10..] {
            r[4] += mu1 * x1 + mu2 * dx;
            r[5] += mu1 * y1 + mu2 * dy;
            r[6] -= mu2 * dx;
            r[7] -= mu2 * dy;
            r[8] = x1 * x1 + y1 * y1 - 25.0;
            r[9] = dx * dx + dy * dy - 4.0;
            r[10] = x1 * u1 + y1 * v1;
            r[11] = dx * du + dy * dv;
        } else {
            let s = x1 * dx + y1 * dy;
            r[8] = u1 * u1 + v1 * v1 + la1 / M1 * (x1 * x1 + y1 * y1) - y1 * GRAVITY + la2 / M1 * s;
            r[9] = du * du + dv * dv + la2 * W * (dx * dx + dy * dy) + la1 / M1 * s;
        }
    }
);

pub fn pendulum_start(n: usize) -> (Vec<f64>, Vec<f64>) {
    let (mut y, mut yp) = (vec![0.0; n], vec![0.0; n]);
    (y[0], y[2], yp[5], yp[7]) = (5.0, 7.0, -GRAVITY, -GRAVITY);
    (y, yp)
}

/// The Jacobian of the form of index 1.
pub fn pendulum_jacobian(y: &[f64], cj: f64, jac: &mut Jacobian<'_>) {
    let (x1, y1, x2, y2, la1, la2) = (y[0], y[1], y[2], y[3], y[8], y[9]);
    let [dx, dy, du, dv] = differences(y);
    for (k, (first, second, d, dd, g)) in [(x1, x2, dx, du, 0.0), (y1, y2, dy, dv, GRAVITY)]
        .into_iter()
        .enumerate()
    {
        (jac[[k, k]], jac[[k, 2 + k]], jac[[k, 4 + k]]) = (-la2 - la1, la2, cj * M1);
        (jac[[k, 8]], jac[[k, 9]]) = (-first, -d);
        (jac[[2 + k, k]], jac[[2 + k, 2 + k]]) = (la2, -la2);
        (jac[[2 + k, 6 + k]], jac[[2 + k, 9]]) = (cj * M2, d);
        jac[[8, k]] = (la1 + la2) / M1 * 2.0 * first - la2 / M1 * second - g;
        (jac[[8, 2 + k]], jac[[8, 4 + k]]) = (-la2 / M1 * first, 2.0 * y[4 + k]);
        jac[[9, k]] = la2 * W * 2.0 * d + la1 / M1 * (2.0 * first - second);
        jac[[9, 2 + k]] = -la2 * W * 2.0 * d - la1 / M1 * first;
        (jac[[9, 4 + k]], jac[[9, 6 + k]]) = (2.0 * dd, -2.0 * dd);
    }
    (0..4).for_each(|i| (jac[[4 + i, i]], jac[[4 + i, 4 + i]]) = (cj, -1.0));
    let s = (x1 * dx + y1 * dy) / M1;
    (jac[[8, 8]], jac[[8, 9]]) = ((x1 * x1 + y1 * y1) / M1, s);
    (jac[[9, 8]], jac[[9, 9]]) = (s, W * (dx * dx + dy * dy));
}

/// The Jacobian of the scikits.odes notebook, whose entry [9][3] lacks a term.
pub fn notebook_jacobian(y: &[f64], cj: f64, jac: &mut Jacobian<'_>) {
    pendulum_jacobian(y, cj, jac);
    jac[[9, 3]] = -y[9] * W * 2.0 * (y[1] - y[3]);
}
