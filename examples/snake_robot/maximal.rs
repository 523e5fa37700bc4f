//! The same snake as free links held together by joint forces: a system of index 2.
//!
//! The state is (x, y, θ) of each link, phi and r; then the rates of all these; then for each joint
//! the force on the link behind it; then for each joint a multiplier that keeps it closed.

use sundials_ida::{Builder, Ida, ndarray::aview1};

use super::model::{HALF, INERTIA, MASS, Snake, absolute, friction};

/// The four parts of a state.
fn parts(y: &[f64], n: usize) -> [&[f64]; 4] {
    let (places, rest) = y.split_at(3 * n + 2);
    let (rates, rest) = rest.split_at(3 * n + 2);
    let (forces, multipliers) = rest.split_at(2 * (n - 1));
    [places, rates, forces, multipliers]
}

/// The force and the torque on link `i` from a vector in each joint: its share of Cᵀ·`vectors`.
fn from_joints(vectors: &[f64], i: usize, cos: f64, sin: f64) -> [f64; 3] {
    let joint = |j: Option<usize>| j.and_then(|j| vectors.as_chunks().0.get(j).copied());
    let [ahead, behind] = [Some(i), i.checked_sub(1)].map(|j| joint(j).unwrap_or([0.0; 2]));
    let torque = HALF * (cos * (ahead[1] + behind[1]) - sin * (ahead[0] + behind[0]));
    [ahead[0] - behind[0], ahead[1] - behind[1], torque]
}

impl Snake {
    /// The 10·N equations.
    pub fn maximal(&self) -> Builder<'_> {
        let (n, differential) = (self.n, 6 * self.n + 4);
        Ida::builder(|t, y, yp, res| self.maximal_residual(t, y, yp, res))
            .algebraic_vars_idx(differential..10 * n)
            .exclude_algvar_from_error(true)
            .rtol(1e-8)
            // The algebraic variables of an index-2 system are too noisy to hold Newton's method to.
            .atol_vec((0..10 * n).map(|i| if i < differential { 1e-8 } else { 1e3 }))
    }

    fn maximal_residual(&self, t: f64, y: &[f64], yp: &[f64], res: &mut [f64]) {
        let n = self.n;
        let [q, u, forces, multipliers] = parts(y, n);
        let [q_rate, u_rate, ..] = parts(yp, n);
        let (kinematics, res) = res.split_at_mut(3 * n + 2);
        let (dynamics, joints) = res.split_at_mut(3 * n + 2);
        let minimal = self.to_minimal(y);
        let control = self.control(t, &minimal, &self.mechanics(&minimal));
        let directions: Vec<_> = (0..n).map(|i| q[3 * i + 2].sin_cos()).collect();

        for (i, &(sin, cos)) in directions.iter().enumerate() {
            let [fx, fy] = friction(cos, sin, u[3 * i], u[3 * i + 1]);
            let motors = control.torques[i] - if i > 0 { control.torques[i - 1] } else { 0.0 };
            let held = from_joints(forces, i, cos, sin);
            let nudged = from_joints(multipliers, i, cos, sin);
            for (k, (mass, load)) in [(MASS, fx), (MASS, fy), (INERTIA, motors)]
                .into_iter()
                .enumerate()
            {
                kinematics[3 * i + k] = q_rate[3 * i + k] - u[3 * i + k] - nudged[k];
                dynamics[3 * i + k] = mass * u_rate[3 * i + k] - load - held[k];
            }
        }
        for (k, acc) in [(3 * n, control.phi_acc), (3 * n + 1, control.r_acc)] {
            kinematics[k] = q_rate[k] - u[k];
            dynamics[k] = u_rate[k] - acc;
        }
        // Neighbouring ends meet, and move together.
        for (j, joint) in joints.chunks_exact_mut(4).enumerate() {
            let (a, b) = (3 * j, 3 * j + 3);
            let ((sin_a, cos_a), (sin_b, cos_b)) = (directions[j], directions[j + 1]);
            joint[0] = q[a] - q[b] + HALF * (cos_a + cos_b);
            joint[1] = q[a + 1] - q[b + 1] + HALF * (sin_a + sin_b);
            joint[2] = u[a] - u[b] - HALF * (sin_a * u[a + 2] + sin_b * u[b + 2]);
            joint[3] = u[a + 1] - u[b + 1] + HALF * (cos_a * u[a + 2] + cos_b * u[b + 2]);
        }
    }

    /// (x, y, θ) of each link, phi and r, at the start.
    pub fn maximal_places(&self) -> Vec<f64> {
        let (n, start) = (self.n, self.start());
        let ([xs, ys], angles) = (self.centres(&start), absolute(aview1(&start[..n])));
        let links = (0..n).flat_map(|i| [xs[i], ys[i], angles[i]]);
        links.chain([start[n + 2], start[n + 3]]).collect()
    }

    /// The state and its derivatives at the start. IDA cannot correct those of an index-2 system, so
    /// they are worked out here, which is simple because nothing moves yet.
    pub fn maximal_start(&self) -> (Vec<f64>, Vec<f64>) {
        let (n, start) = (self.n, self.start());
        let control = self.control(0.0, &start, &self.mechanics(&start));
        let angles = absolute(aview1(&start[..n]));
        let angular_acc = absolute(control.z_acc.view());
        let [ax, ay] = self.sway(&angles.cos(), &angles.sin(), &angular_acc);

        let mut y = self.maximal_places();
        y.resize(6 * n + 4, 0.0);
        // Each joint accelerates all the links behind it.
        let mut force = [0.0; 2];
        for j in 0..n - 1 {
            force = [force[0] + MASS * ax[j], force[1] + MASS * ay[j]];
            y.extend(force);
        }
        y.resize(10 * n, 0.0);

        let mut yp = vec![0.0; 3 * n + 2];
        yp.extend((0..n).flat_map(|i| [ax[i], ay[i], angular_acc[i]]));
        yp.extend([control.phi_acc, control.r_acc]);
        yp.resize(10 * n, 0.0);
        (y, yp)
    }

    /// The same state in minimal coordinates.
    pub fn to_minimal(&self, y: &[f64]) -> Vec<f64> {
        let mut minimal = Vec::with_capacity(2 * (self.n + 4));
        for part in &parts(y, self.n)[..2] {
            let (links, phi_and_r) = part.as_chunks::<3>();
            let mean = |k: usize| links.iter().map(|link| link[k]).sum::<f64>() / self.n as f64;
            minimal.extend(links.windows(2).map(|pair| pair[0][2] - pair[1][2]));
            minimal.extend([links[self.n - 1][2], mean(0), mean(1)]);
            minimal.extend(phi_and_r);
        }
        minimal
    }

    /// The size of the force in each joint, in newtons.
    pub fn joint_forces(&self, y: &[f64]) -> Vec<f64> {
        let forces = parts(y, self.n)[2].chunks_exact(2);
        forces.map(|force| force[0].hypot(force[1])).collect()
    }
}
