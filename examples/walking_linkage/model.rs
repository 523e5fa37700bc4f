//! Six legs of Theo Jansen's linkage on one crankshaft, held in the air and turned by a small motor.
//!
//! The coordinates are the crank's angle and the five free joints of each leg. Sixty rods tie them
//! together, which leaves one degree of freedom. Only the proportions are Jansen's.

use std::f64::consts::TAU;

use sundials_ida::{Builder, Ida, Lagrangian, Scalar, anyhow::Result};

pub const LEGS: usize = 6;
pub const COORDINATES: usize = 1 + 10 * LEGS;

/// A leg's joints. The first five are free.
pub const JOINTS: [&str; 7] = ["top", "hip", "side", "knee", "foot", "crank", "pivot"];
pub const FOOT: usize = 4;
pub const CRANK: usize = 5;
pub const PIVOT: usize = 6;

/// The two joints of each rod, and its length in metres.
pub const RODS: [(usize, usize, f64); 10] = [
    (0, CRANK, 0.5),
    (0, PIVOT, 0.415),
    (1, CRANK, 0.619),
    (1, PIVOT, 0.393),
    (2, 0, 0.558),
    (2, PIVOT, 0.401),
    (3, 2, 0.394),
    (3, 1, 0.367),
    (FOOT, 3, 0.657),
    (FOOT, 1, 0.49),
];

/// Roughly where the free joints of a left leg are, whatever the crank's angle.
const SKETCH: [[f64; 2]; 5] = [
    [-0.4, 0.3],
    [-0.4, -0.4],
    [-0.7, -0.1],
    [-0.7, -0.4],
    [-0.4, -0.9],
];

pub const DENSITY: f64 = 0.2; // kg per metre of rod
pub const FLYWHEEL: f64 = 0.05; // kg·m²
pub const GRAVITY: f64 = 9.81; // m/s²

/// The motor's torque in N·m, which falls with its speed.
pub fn motor<S: Scalar>(speed: S) -> S {
    1.0 - speed / 4.0
}

/// Legs alternate between the left, where this is 1, and its mirror image.
fn side(leg: usize) -> f64 {
    [1.0, -1.0][leg % 2]
}

/// The crank pin of a leg, from the shaft. The three pins are a third of a turn apart.
fn pin<S: Scalar>(leg: usize, angle: S) -> [S; 2] {
    let (sin, cos) = (angle + TAU / 3.0 * (leg / 2) as f64).sin_cos();
    [0.15 * cos, 0.15 * sin]
}

pub fn places<S: Scalar>(leg: usize, q: &[S]) -> [[S; 2]; 7] {
    std::array::from_fn(|joint| match joint {
        CRANK => pin(leg, q[0]),
        PIVOT => [-0.38 * side(leg), -0.078].map(S::from),
        _ => [0, 1].map(|axis| q[1 + 10 * leg + 2 * joint + axis]),
    })
}

fn velocities<S: Scalar>(leg: usize, q: &[S], v: &[S]) -> [[S; 2]; 7] {
    let ([x, y], mut joints) = (pin(leg, q[0]), places(leg, v));
    (joints[CRANK], joints[PIVOT]) = ([-y * v[0], x * v[0]], [S::from(0.0); 2]);
    joints
}

pub struct Walker;

impl Lagrangian for Walker {
    fn coordinates(&self) -> Vec<String> {
        let mut names = vec!["angle".to_owned()];
        for leg in 1..=LEGS {
            for joint in &JOINTS[..CRANK] {
                names.extend(["x", "y"].map(|axis| format!("{joint}{leg}_{axis}")));
            }
        }
        names
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        let dot = |a: [S; 2], b: [S; 2]| a[0] * b[0] + a[1] * b[1];
        let mut sum = 0.5 * FLYWHEEL * v[0] * v[0];
        for leg in 0..LEGS {
            let (at, speed) = (places(leg, q), velocities(leg, q, v));
            for (a, b, length) in RODS {
                // A uniform rod, by the velocities of its ends.
                let kinetic =
                    dot(speed[a], speed[a]) + dot(speed[a], speed[b]) + dot(speed[b], speed[b]);
                sum += DENSITY * length * (kinetic / 6.0 - GRAVITY * (at[a][1] + at[b][1]) / 2.0);
            }
        }
        Ok(sum)
    }

    fn holonomic_names(&self) -> Vec<String> {
        let rods = |leg| RODS.map(|(a, b, _)| format!("{}{leg}_{}", JOINTS[a], JOINTS[b]));
        (1..=LEGS).flat_map(rods).collect()
    }

    /// Each constraint is a length, so its multiplier is the rod's tension in newtons.
    fn holonomic<S: Scalar>(&self, _t: S, q: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        for (leg, g) in g.chunks_exact_mut(RODS.len()).enumerate() {
            let at = places(leg, q);
            for (g, (a, b, length)) in g.iter_mut().zip(RODS) {
                *g = length - (at[a][0] - at[b][0]).hypot(at[a][1] - at[b][1]);
            }
        }
        Ok(())
    }

    fn forces<S: Scalar>(&self, _t: S, _q: &[S], v: &[S], _p: &[S], f: &mut [S]) -> Result<()> {
        f[0] = motor(v[0]);
        Ok(())
    }
}

pub fn walker() -> Builder<'static, Walker> {
    Ida::lagrangian(Walker)
        .hold(["angle"])
        .rtol(1e-8)
        .atol(1e-8)
}

/// At rest, with every leg as in the sketch. The solver assembles them.
pub fn rough_start() -> Vec<f64> {
    let legs = (0..LEGS).flat_map(|leg| SKETCH.map(|[x, y]| [side(leg) * x, y]));
    let mut start: Vec<_> = [0.0].into_iter().chain(legs.flatten()).collect();
    start.resize(2 * COORDINATES + LEGS * RODS.len(), 0.0);
    start
}
