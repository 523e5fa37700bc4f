//! A double pendulum of two rigid arms, with friction in its bearings and drag in the air.
//!
//! The state is the arms' angles from straight down, `t1` and `t2`, and their rates, `w1` and `w2`.
//! The equations are divided by the lower arm's inertia about the elbow, which leaves only
//! constants that a film can tell apart.

use sundials_ida::{Model, Scalar, anyhow};

/// Each constant's name and meaning, and the rough value that a fit starts from.
pub const CONSTANTS: [(&str, &str, f64); 9] = [
    ("a", "inertia about the pivot", 10.0),
    ("b", "coupling of the arms", 1.0),
    ("c1", "gravity on the upper arm", 600.0),
    ("c2", "gravity on the lower arm", 120.0),
    ("k1", "friction in the pivot", 1.0),
    ("k2", "friction in the elbow", 1.0),
    ("q1", "drag on the upper arm", 0.0),
    ("q2", "drag on the lower arm", 0.0),
    ("n2", "elbow friction under load", 0.0),
];

pub struct Pendulum;

impl Model for Pendulum {
    fn residual<S: Scalar>(
        &self,
        _t: S,
        y: &[S],
        yp: &[S],
        p: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()> {
        let [t1, t2, w1, w2] = y.try_into()?;
        let [dt1, dt2, dw1, dw2] = yp.try_into()?;
        let [a, b, c1, c2, k1, k2, q1, q2, n2] = p.try_into()?;

        let (sin, cos) = (t1 - t2).sin_cos();
        let pivot = k1 * smooth_sign(w1);
        let elbow = (k2 + n2 * w1 * w1) * smooth_sign(w2 - w1);
        let torque1 = -c1 * t1.sin() - q1 * w1 * w1.abs() + elbow - pivot;
        let torque2 = -c2 * t2.sin() - q2 * w2 * w2.abs() - elbow;

        r[0] = dt1 - w1;
        r[1] = dt2 - w2;
        r[2] = a * dw1 + b * (cos * dw2 + sin * w2 * w2) - torque1;
        r[3] = dw2 + b * (cos * dw1 - sin * w1 * w1) - torque2;
        Ok(())
    }
}

pub fn energy([t1, t2, w1, w2]: [f64; 4], [a, b, c1, c2, ..]: [f64; 9]) -> f64 {
    let kinetic = 0.5 * (a * w1 * w1 + w2 * w2) + b * w1 * w2 * (t1 - t2).cos();
    kinetic - c1 * t1.cos() - c2 * t2.cos()
}

/// The direction of dry friction, rounded off below 0.1 rad/s.
fn smooth_sign<S: Scalar>(rate: S) -> S {
    rate / (rate * rate + 0.01).sqrt()
}
