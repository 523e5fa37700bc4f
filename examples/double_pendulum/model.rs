//! Two bobs on massless rods, in Cartesian coordinates.
//!
//! The variables are the positions (x1, y1, x2, y2), the velocities (u1, v1, u2, v2) and the rod
//! forces per length (la1, la2). The two forms differ in how they keep the rods' lengths.

use sundials_ida::{Action, Builder, Ida, InitCond, Jacobian};

pub const M1: f64 = 2.0; // kg
pub const M2: f64 = 1.0;
pub const L1: f64 = 5.0; // m
pub const L2: f64 = 2.0;
pub const G: f64 = 9.8; // m/s²
const W: f64 = 1.0 / M1 + 1.0 / M2;

pub const NAMES: [&str; 12] = [
    "x1", "y1", "x2", "y2", "u1", "v1", "u2", "v2", "la1", "la2", "mu1", "mu2",
];

/// A solver's settings, with the start that goes with them.
pub struct Pendulum<D: 'static = ()> {
    pub builder: Builder<'static, D>,
    pub y0: Vec<f64>,
    pub yp0: Vec<f64>,
}

/// Index 1: only the second derivatives of the lengths are held at zero, so the lengths drift.
pub fn index1() -> Pendulum {
    let builder = Ida::builder(|_t, y, yp, r| {
        newton(y, yp, r);
        let [x1, y1, x2, y2, u1, v1, u2, v2, la1, la2] = first(y);
        let (dx, dy, du, dv) = (x1 - x2, y1 - y2, u1 - u2, v1 - v2);
        let s = x1 * dx + y1 * dy;
        r[8] = u1 * u1 + v1 * v1 + la1 / M1 * (x1 * x1 + y1 * y1) - G * y1 + la2 / M1 * s;
        r[9] = du * du + dv * dv + la2 * W * (dx * dx + dy * dy) + la1 / M1 * s;
    })
    .jacfn(|_t, y, _yp, _r, cj, jac| index1_jacobian(y, cj, jac))
    .atol(1e-10);
    released(builder, 10)
}

/// Stabilised index 2: the lengths and their first derivatives are held. Two more multipliers,
/// which stay near zero, push the bobs back along the rods.
pub fn index2() -> Pendulum {
    let builder = Ida::builder(|_t, y, yp, r| {
        newton(y, yp, r);
        let [x1, y1, x2, y2, u1, v1, u2, v2, _, _, mu1, mu2] = first(y);
        let (dx, dy, du, dv) = (x1 - x2, y1 - y2, u1 - u2, v1 - v2);
        r[4] += mu1 * x1 + mu2 * dx;
        r[5] += mu1 * y1 + mu2 * dy;
        r[6] -= mu2 * dx;
        r[7] -= mu2 * dy;
        r[8] = x1 * x1 + y1 * y1 - L1 * L1;
        r[9] = dx * dx + dy * dy - L2 * L2;
        r[10] = x1 * u1 + y1 * v1;
        r[11] = dx * du + dy * dv;
    })
    .exclude_algvar_from_error(true)
    // At index 2 the multipliers are noisy. A tighter tolerance can make Newton's method fail.
    .atol_vec((0..12).map(|i| if i < 8 { 1e-10 } else { 1e-6 }));
    released(builder, 12)
}

/// Both rods start level and at rest. Each time that x2 passes zero, the solver notes it.
fn released(builder: Builder<'static>, n: usize) -> Pendulum {
    let (mut y0, mut yp0) = (vec![0.0; n], vec![0.0; n]);
    (y0[0], y0[2]) = (L1, L1 + L2);
    (yp0[5], yp0[7]) = (-G, -G);
    let builder = builder
        .names(&NAMES[..n])
        .algebraic_vars_idx(8..n)
        .compute_initcond(InitCond::Yp0)
        .rootfn(1, |_t, y, _yp, g| g[0] = y[2])
        .onroot(|_| Action::Continue)
        .rtol(1e-8)
        .first_step_size(1e-18);
    Pendulum { builder, y0, yp0 }
}

/// The eight equations of motion.
fn newton(y: &[f64], yp: &[f64], r: &mut [f64]) {
    let [x1, y1, x2, y2, u1, v1, u2, v2, la1, la2] = first(y);
    let (dx, dy) = (x1 - x2, y1 - y2);
    r[0] = M1 * yp[4] - la2 * dx - x1 * la1;
    r[1] = M1 * yp[5] + G * M1 - la2 * dy - y1 * la1;
    r[2] = M2 * yp[6] + la2 * dx;
    r[3] = M2 * yp[7] + G * M2 + la2 * dy;
    r[4] = yp[0] - u1;
    r[5] = yp[1] - v1;
    r[6] = yp[2] - u2;
    r[7] = yp[3] - v2;
}

/// ∂r/∂y + cj·∂r/∂y'. The equations treat both directions alike, except for gravity.
fn index1_jacobian(y: &[f64], cj: f64, jac: &mut Jacobian) {
    let (la1, la2) = (y[8], y[9]);
    for k in [0, 1] {
        let (p1, p2, w1, w2) = (y[k], y[2 + k], y[4 + k], y[6 + k]);
        let d = p1 - p2;
        let mut row = |i: usize, entries: &[(usize, f64)]| {
            entries.iter().for_each(|&(j, value)| jac[[i, j]] += value);
        };
        row(k, &[(k, -la1 - la2), (2 + k, la2), (4 + k, cj * M1)]);
        row(k, &[(8, -p1), (9, -d)]);
        row(2 + k, &[(k, la2), (2 + k, -la2), (6 + k, cj * M2), (9, d)]);
        row(4 + k, &[(k, cj), (4 + k, -1.0)]);
        row(6 + k, &[(2 + k, cj), (6 + k, -1.0)]);

        row(8, &[(k, (2.0 * la1 * p1 + la2 * (p1 + d)) / M1)]);
        row(8, &[(2 + k, -la2 / M1 * p1), (4 + k, 2.0 * w1)]);
        row(8, &[(8, p1 * p1 / M1), (9, p1 * d / M1)]);

        row(9, &[(k, 2.0 * la2 * W * d + la1 / M1 * (p1 + d))]);
        row(9, &[(2 + k, -2.0 * la2 * W * d - la1 / M1 * p1)]);
        row(9, &[(4 + k, 2.0 * (w1 - w2)), (6 + k, -2.0 * (w1 - w2))]);
        row(9, &[(8, p1 * d / M1), (9, W * d * d)]);
    }
    jac[[8, 1]] -= G;
}

/// The total energy in joules. That of the exact motion stays 0.
pub fn energy<'y>(y: impl IntoIterator<Item = &'y f64>) -> f64 {
    let [_, y1, _, y2, u1, v1, u2, v2] = first(y);
    M1 * (G * y1 + (u1 * u1 + v1 * v1) / 2.0) + M2 * (G * y2 + (u2 * u2 + v2 * v2) / 2.0)
}

/// By how many metres the worse of the two rods is too long or too short.
pub fn rod_error<'y>(y: impl IntoIterator<Item = &'y f64>) -> f64 {
    let [x1, y1, x2, y2] = first(y);
    let (upper, lower) = (x1.hypot(y1) - L1, (x1 - x2).hypot(y1 - y2) - L2);
    upper.abs().max(lower.abs())
}

fn first<'y, const N: usize>(y: impl IntoIterator<Item = &'y f64>) -> [f64; N] {
    let mut y = y.into_iter();
    std::array::from_fn(|_| *y.next().expect("the state has these variables"))
}
