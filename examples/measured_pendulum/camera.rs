//! Where the camera shows the elbow and the tip, given the arms' angles.
//!
//! Each coordinate is a sum of sines and cosines. The first harmonics hold the arms' lengths, the
//! camera's tilt and the markers' offsets; the others hold perspective and the lens's distortion.

use nalgebra::{Matrix4x2, SMatrix, SVector, Vector4};
use sundials_ida::ndarray::Array3;

use crate::frame::Pose;

/// The multiples of the two angles in each wave.
const WAVES: [[f64; 2]; 6] = [
    [1.0, 0.0],
    [0.0, 1.0],
    [2.0, 0.0],
    [0.0, 2.0],
    [1.0, 1.0],
    [1.0, -1.0],
];
/// A constant, and the cosine and sine of each wave.
pub const TERMS: usize = 1 + 2 * WAVES.len();

/// The weight of each term in each coordinate of a pose.
#[derive(Clone)]
pub struct Camera(pub SMatrix<f64, 4, TERMS>);

pub struct View {
    pub pose: Pose,
    pub terms: SVector<f64, TERMS>,
    by_angles: Matrix4x2<f64>,
}

impl Camera {
    /// A level camera without distortion.
    pub fn ideal([upper, lower]: [f64; 2]) -> Self {
        let mut weights = SMatrix::<f64, 4, TERMS>::zeros();
        for axis in 0..2 {
            weights[(axis, 1 + axis)] = upper;
            weights[(2 + axis, 1 + axis)] = upper;
            weights[(2 + axis, 3 + axis)] = lower;
        }
        Self(weights * 1000.0 / (upper + lower))
    }

    pub fn view(&self, [t1, t2]: [f64; 2]) -> View {
        let mut terms = SVector::<f64, TERMS>::repeat(1.0);
        let mut slopes = SMatrix::<f64, TERMS, 2>::zeros();
        for (row, wave) in (1..).step_by(2).zip(WAVES) {
            let (sin, cos) = (wave[0] * t1 + wave[1] * t2).sin_cos();
            (terms[row], terms[row + 1]) = (cos, sin);
            for (arm, multiple) in wave.into_iter().enumerate() {
                (slopes[(row, arm)], slopes[(row + 1, arm)]) = (-multiple * sin, multiple * cos);
            }
        }
        View {
            pose: self.0 * terms,
            terms,
            by_angles: self.0 * slopes,
        }
    }
}

impl View {
    /// The pose's derivative by unknown `k`, from the solver's sensitivities at `frame`.
    pub fn slope(&self, sensitivities: &Array3<f64>, frame: usize, k: usize) -> Vector4<f64> {
        let along = |arm: usize| self.by_angles.column(arm) * sensitivities[[frame, arm, k]];
        along(0) + along(1)
    }
}
