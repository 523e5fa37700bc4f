//! The pendulum of index 2, with a second multiplier that keeps it on its circle. The distributed tests
//! include it too.

const G: f64 = 9.81;
pub const MULTIPLIERS: [usize; 2] = [4, 5];

pub fn residual(_t: f64, y: &[f64], yp: &[f64], r: &mut [f64]) {
    let [x, h, u, v, lambda, mu] = y.try_into().unwrap();
    r.copy_from_slice(&[
        yp[0] - u + mu * x,
        yp[1] - v + mu * h,
        yp[2] + lambda * x,
        yp[3] + lambda * h + G,
        x * u + h * v,
        x * x + h * h - 1.0,
    ]);
}

/// The exact values and rates at an angle from the bottom and a speed.
pub fn start(angle: f64, speed: f64) -> [[f64; 6]; 2] {
    let (x, h) = (angle.sin(), -angle.cos());
    let (u, v, lambda) = (-speed * h, speed * x, speed * speed - G * h);
    [
        [x, h, u, v, lambda, 0.0],
        [u, v, -lambda * x, -lambda * h - G, -3.0 * G * v, 0.0],
    ]
}

pub fn energy(y: &[f64]) -> f64 {
    (y[2] * y[2] + y[3] * y[3]) / 2.0 + G * y[1]
}
