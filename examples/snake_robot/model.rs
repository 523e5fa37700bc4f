//! A snake of N links and its controller, in minimal coordinates.
//!
//! Link 1 is the tail and link N the head. The state is z = (the joint angles q, the head's angle),
//! the centre of mass (px, py), the controller's phi and r, and then the rates of all these.

use std::f64::consts::{FRAC_PI_2, PI};

use sundials_ida::ndarray::{Array1, Array2, ArrayView1, Axis, aview1, s};
use sundials_ida::{Builder, Ida, InitCond, Scalar};

// From the paper, in SI units and radians:
const CT: f64 = 1.0; // friction along a link
const CN: f64 = 10.0; // and across it
pub const ALPHA: f64 = PI / 6.0; // the gait's amplitude,
pub const OMEGA: f64 = 70.0 * PI / 180.0; // frequency
pub const DELTA: f64 = 36.0 * PI / 180.0; // and phase shift per joint
const LOOK_AHEAD: f64 = 1.4;
pub const JOINT_GAINS: (f64, f64) = (10.0, 5.0);
pub const HEAD_GAINS: (f64, f64) = (20.0, 1.0);
// Ours:
pub const MASS: f64 = 1.0; // of one link
pub const HALF: f64 = 0.07; // half its length
pub const INERTIA: f64 = 0.0016;
const FILTER: f64 = FRAC_PI_2; // smooths the heading

pub struct Snake {
    pub n: usize,
    /// The links' centres lie at (px + K·cos θ, py + K·sin θ).
    k: Array2<f64>,
    /// KᵀK.
    v: Array2<f64>,
}

/// The equations of motion: M·z'' + h = (torques, 0) and N·m·p'' = friction.
pub struct Mechanics {
    m: Array2<f64>,
    h: Array1<f64>,
    friction: [f64; 2],
}

/// What the controller decides, and the errors that it drives to zero.
pub struct Control {
    /// One per joint, and then a zero for the head.
    pub torques: Array1<f64>,
    /// The z'' that the torques cause.
    pub z_acc: Array1<f64>,
    pub phi_acc: f64,
    pub r_acc: f64,
    pub joint_errors: Array1<f64>,
    pub head_error: f64,
}

/// The ground's force on a link with the direction (cos, sin) and the velocity (vx, vy).
pub fn friction<S: Scalar>(cos: S, sin: S, vx: S, vy: S) -> [S; 2] {
    let (along, across) = (-CT * (cos * vx + sin * vy), -CN * (cos * vy - sin * vx));
    [along * cos - across * sin, along * sin + across * cos]
}

/// The acceleration that makes an error decay.
pub fn settle<S: Scalar>((kp, kd): (f64, f64), error: S, rate: S) -> S {
    -kp * error - kd * rate
}

/// The acceleration of the heading r, which should point at a spot on the path ahead.
pub fn line_of_sight<S: Scalar>(py: S, r: S, rate: S) -> S {
    FILTER * FILTER * (-(py / LOOK_AHEAD).atan() - r) - 2.0 * FILTER * rate
}

/// The links' angles θ from z, and likewise their rates: each adds its joint to the next link's.
pub fn absolute(z: ArrayView1<f64>) -> Array1<f64> {
    let mut angles = z.to_owned();
    let mut from_head = angles.slice_mut(s![..;-1]);
    from_head.accumulate_axis_inplace(Axis(0), |next, angle| *angle += next);
    angles
}

impl Snake {
    pub fn new(n: usize) -> Self {
        let g = Array2::from_shape_fn((n, n), |(i, k)| HALF * f64::from(i.cmp(&k) as i8 + 1));
        let k = &g - g.sum_axis(Axis(0)) / n as f64;
        let v = k.t().dot(&k);
        Self { n, k, v }
    }

    /// Straight, at rest and facing the path, which is the x axis.
    pub fn start(&self) -> Vec<f64> {
        let (n, px, py) = (self.n, 0.3, 1.7);
        let mut y = vec![0.0; 2 * (n + 4)];
        y[n - 1..n + 4].copy_from_slice(&[-FRAC_PI_2, px, py, 0.0, -(py / LOOK_AHEAD).atan()]);
        y
    }

    /// The x and the y of the links' centres.
    pub fn centres(&self, y: &[f64]) -> [Array1<f64>; 2] {
        let angles = absolute(aview1(&y[..self.n]));
        let (px, py) = (y[self.n], y[self.n + 1]);
        [
            self.k.dot(&angles.cos()) + px,
            self.k.dot(&angles.sin()) + py,
        ]
    }

    /// The velocities of the centres relative to the centre of mass, if the links turn at `w`.
    pub fn sway(&self, cos: &Array1<f64>, sin: &Array1<f64>, w: &Array1<f64>) -> [Array1<f64>; 2] {
        [-self.k.dot(&(sin * w)), self.k.dot(&(cos * w))]
    }

    pub fn mechanics(&self, y: &[f64]) -> Mechanics {
        let (n, rates) = (self.n, &y[self.n + 4..]);
        let (angles, w) = (absolute(aview1(&y[..n])), absolute(aview1(&rates[..n])));
        let (cos, sin) = (angles.cos(), angles.sin());

        let [mut fx, mut fy] = self.sway(&cos, &sin, &w);
        for i in 0..n {
            [fx[i], fy[i]] = friction(cos[i], sin[i], rates[n] + fx[i], rates[n + 1] + fy[i]);
        }
        // First in the links' own angles, then summed from the tail to give the same in z.
        let mut m = Array2::eye(n) * INERTIA;
        let mut h = &sin * fx.dot(&self.k) - &cos * fy.dot(&self.k);
        for ((i, k), v) in self.v.indexed_iter() {
            m[[i, k]] += MASS * v * (cos[i] * cos[k] + sin[i] * sin[k]);
            h[i] += MASS * v * (sin[i] * cos[k] - cos[i] * sin[k]) * w[k] * w[k];
        }
        m.accumulate_axis_inplace(Axis(0), |before, sum| *sum += before);
        m.accumulate_axis_inplace(Axis(1), |before, sum| *sum += before);
        h.accumulate_axis_inplace(Axis(0), |before, sum| *sum += before);
        let friction = [fx.sum(), fy.sum()];
        Mechanics { m, h, friction }
    }

    pub fn control(&self, t: f64, y: &[f64], Mechanics { m, h, .. }: &Mechanics) -> Control {
        let (n, head, rates) = (self.n, self.n - 1, &y[self.n + 4..]);
        let (py, phi, r) = (y[n + 1], y[n + 2], y[n + 3]);
        let (phi_rate, r_rate) = (rates[n + 2], rates[n + 3]);

        let r_acc = line_of_sight(py, r, r_rate);
        let head_error = y[head] - r;
        let head_acc = r_acc + settle(HEAD_GAINS, head_error, rates[head] - r_rate);

        // Virtual constraints: each joint should follow a wave, plus the common offset phi.
        let mut joint_errors = Array1::zeros(head);
        let mut z_acc = Array1::from_elem(n, head_acc);
        for i in 0..head {
            let (sin, cos) = (OMEGA * t + i as f64 * DELTA).sin_cos();
            joint_errors[i] = y[i] - ALPHA * sin - phi;
            let error_rate = rates[i] - ALPHA * OMEGA * cos - phi_rate;
            z_acc[i] =
                -ALPHA * OMEGA * OMEGA * sin + settle(JOINT_GAINS, joint_errors[i], error_rate);
        }

        // No motor turns the head. The offset does, through the last row of M·z'' + h = 0.
        let phi_acc = -(m.row(head).dot(&z_acc) + h[head]) / m.slice(s![head, ..head]).sum();
        z_acc
            .slice_mut(s![..head])
            .mapv_inplace(|acc| acc + phi_acc);

        // Feedback linearisation: the torques that give exactly these accelerations.
        let mut torques = m.dot(&z_acc) + h;
        torques[head] = 0.0;
        Control {
            torques,
            z_acc,
            phi_acc,
            r_acc,
            joint_errors,
            head_error,
        }
    }

    /// The 2·(N + 4) equations of the snake under its controller.
    pub fn minimal(&self) -> Builder<'_> {
        let n = self.n;
        Ida::builder(move |t, y, yp, res| {
            let (rates, (derivatives, acc)) = (&y[n + 4..], yp.split_at(n + 4));
            let (kinematics, dynamics) = res.split_at_mut(n + 4);
            for i in 0..n + 4 {
                kinematics[i] = derivatives[i] - rates[i];
            }
            let body = self.mechanics(y);
            let control = self.control(t, y, &body);
            for (i, row) in body.m.rows().into_iter().enumerate() {
                dynamics[i] = row.dot(&aview1(&acc[..n])) + body.h[i] - control.torques[i];
            }
            dynamics[n] = n as f64 * MASS * acc[n] - body.friction[0];
            dynamics[n + 1] = n as f64 * MASS * acc[n + 1] - body.friction[1];
            dynamics[n + 2] = acc[n + 2] - control.phi_acc;
            dynamics[n + 3] = acc[n + 3] - control.r_acc;
        })
        .compute_initcond(InitCond::Yp0)
        .rtol(1e-8)
        .atol(1e-8)
    }
}
