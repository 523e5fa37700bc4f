//! Three rods on a cart that rings on a stiff spring, in the implicit form M(q)·u' = f(q, u, t).
//!
//! q holds the cart's place (x, y) and the rods' angles, counter-clockwise from straight down, and
//! u = q'. The masses sit at the rods' far ends. The values come from a PyDy notebook of 2019.

use sundials_ida::ndarray::ArrayView1;
use sundials_ida::{Action, Builder, Ida, InitCond};

pub const CART: f64 = 10.0; // kg
pub const BOB: f64 = 0.01; // kg
pub const L: f64 = 0.5; // m
pub const G: f64 = 9.81; // m/s²
pub const SPRING: f64 = 1e6; // N/m
pub const DAMPING: f64 = 0.001; // N·m·s
/// The mass at or beyond each rod's end.
const MU: [f64; 3] = [3.0 * BOB, 2.0 * BOB, BOB];

/// From each of these times on, this many newtons push the top bob to the right.
pub const PUSH: &[(f64, f64)] = &[(2.0, 0.5), (2.2, -0.5), (2.4, 0.0)];
/// How far below its rest height the cart is released, in metres. It then rings at 50 Hz.
pub const AMPLITUDE: f64 = 0.025;

/// At rest, with the rods 3° from upright.
pub fn start(amplitude: f64) -> [f64; 10] {
    [0.0, -amplitude, 3.2, 3.2, 3.2, 0.0, 0.0, 0.0, 0.0, 0.0]
}

pub fn pendulum(push: &[(f64, f64)]) -> Builder<'_, f64> {
    let builder = Ida::builder_with(0.0, |force, _t, y, yp, r| residual(*force, y, yp, r));
    pushed(builder.compute_initcond(InitCond::Yp0), push, f64::from)
}

/// The force jumps, so the solver stops at each jump, finds the new accelerations and restarts.
/// In between, the force is constant user data, which `data` makes from it.
pub fn pushed<'a, D>(
    builder: Builder<'a, D>,
    push: &'a [(f64, f64)],
    data: fn(f64) -> D,
) -> Builder<'a, D> {
    builder
        .names(["x", "y", "a1", "a2", "a3", "vx", "vy", "w1", "w2", "w3"])
        .stop_times(push.iter().map(|&(from, _)| from))
        .ontstop(move |event| {
            let latest = push.iter().rfind(|&&(from, _)| from <= event.t());
            *event.data_mut() = data(latest.map_or(0.0, |&(_, force)| force));
            event.restart();
            Action::Continue
        })
        // The top rod's somersault amplifies errors, so the tolerances are tight.
        .rtol(1e-10)
        .atol(1e-10)
}

fn residual(force: f64, y: &[f64], yp: &[f64], r: &mut [f64]) {
    let (a, w) = (&y[2..5], &y[7..]);
    let (ax, ay, dw) = (yp[5], yp[6], &yp[7..]);
    let (sin, cos) = ([0, 1, 2].map(|i| a[i].sin()), [0, 1, 2].map(|i| a[i].cos()));

    for i in 0..5 {
        r[i] = yp[i] - y[5 + i];
    }
    // A constant force carries the weight, so the spring is at rest at y = 0.
    r[5] = (CART + MU[0]) * ax - force;
    r[6] = (CART + MU[0]) * ay + SPRING * y[1];
    for i in 0..3 {
        r[5] += MU[i] * L * (cos[i] * dw[i] - sin[i] * w[i] * w[i]);
        r[6] += MU[i] * L * (sin[i] * dw[i] + cos[i] * w[i] * w[i]);
        r[7 + i] = MU[i] * L * (cos[i] * ax + sin[i] * (ay + G)) + DAMPING * w[i];
        r[7 + i] -= force * L * cos[i];
        for j in 0..3 {
            let cos_ij = cos[i] * cos[j] + sin[i] * sin[j];
            let sin_ij = sin[i] * cos[j] - cos[i] * sin[j];
            r[7 + i] += MU[i.max(j)] * L * L * (cos_ij * dw[j] + sin_ij * w[j] * w[j]);
        }
    }
}

/// The places of the cart and the three bobs.
pub fn points(state: ArrayView1<f64>) -> [(f64, f64); 4] {
    let mut points = [(state[0], state[1]); 4];
    for i in 0..3 {
        let (sin, cos) = state[2 + i].sin_cos();
        points[i + 1] = (points[i].0 + L * sin, points[i].1 - L * cos);
    }
    points
}
