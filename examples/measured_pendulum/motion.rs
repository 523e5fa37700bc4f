//! Solves the model frame by frame, with the derivatives that the caller needs.

use anyhow::Result;
use nalgebra::Vector4;
use sundials_ida::ndarray::{Array2, Array3};
use sundials_ida::{Ida, InitCond, Solution};

use crate::frame::FRAME_TIME;
use crate::model::{CONSTANTS, Pendulum};

/// Both angles, then both rates.
pub type State = Vector4<f64>;
pub type Constants = [f64; CONSTANTS.len()];

/// The error that this leaves after 200 frames is far below the markers' noise.
const TOLERANCE: f64 = 1e-6;

/// What the states are differentiated by.
#[derive(Clone, Copy, PartialEq)]
pub enum Slopes {
    None,
    Start,
    StartAndConstants,
}

/// A solver that is built once and run many times.
pub struct Simulator(Ida<'static, Pendulum>);

pub struct Motion {
    /// Indexed [frame, variable].
    states: Array2<f64>,
    /// Indexed [frame, variable, entry of the start].
    pub by_start: Option<Array3<f64>>,
    /// Indexed [frame, variable, constant].
    pub by_constants: Option<Array3<f64>>,
}

impl Simulator {
    pub fn new(constants: &Constants, slopes: Slopes) -> Result<Self> {
        let starts = if slopes == Slopes::None { 0..0 } else { 0..4 };
        let solver = Ida::autodiff(Pendulum)
            .names(["t1", "t2", "w1", "w2"])
            .params(constants)
            .sensitivities(slopes == Slopes::StartAndConstants)
            .initial_sensitivities(starts)
            .compute_initcond(InitCond::Yp0)
            .rtol(TOLERANCE)
            .atol(TOLERANCE)
            // Some constants start from zero, which says nothing of their size.
            .param_scales([10.0, 1.0, 100.0, 10.0, 1.0, 1.0, 0.01, 0.01, 0.01])
            .build()?;
        Ok(Self(solver))
    }

    /// The first of the `frames` is `start` itself.
    pub fn run(&mut self, start: &State, frames: usize) -> Result<Motion> {
        let times = (0..frames).map(|frame| frame as f64 * FRAME_TIME);
        let Solution {
            values,
            sensitivities,
            initial_sensitivities,
            ..
        } = self.0.solve_from(times, start.as_slice())?;
        Ok(Motion {
            states: values.y,
            by_start: initial_sensitivities,
            by_constants: sensitivities,
        })
    }
}

impl Motion {
    pub fn state(&self, frame: usize) -> [f64; 4] {
        std::array::from_fn(|k| self.states[[frame, k]])
    }

    pub fn angles(&self, frame: usize) -> [f64; 2] {
        [self.states[[frame, 0]], self.states[[frame, 1]]]
    }
}
