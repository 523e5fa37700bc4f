//! Closing in on the first change of sign, by the Illinois variant of the secant method. The trial
//! times are those that IDA picks, so a root has C IDA's bits and costs as many calls.

use super::path::Path;
use crate::error::Error;
use crate::memory::{self, OutOfMemory};

/// An interval, with the functions at its ends.
#[derive(Default)]
pub(super) struct Bracket {
    pub near: f64,
    pub far: f64,
    pub at_near: Vec<f64>,
    pub at_far: Vec<f64>,
    at_trial: Vec<f64>,
}

/// What lies between the near end and some later time.
enum Between {
    Nothing,
    ZeroAtTheEnd,
    /// With the function whose chord crosses zero first.
    SignChange(usize),
}

impl Bracket {
    pub fn set(&mut self, near: (f64, &[f64]), far: (f64, &[f64])) -> Result<(), OutOfMemory> {
        (self.near, self.far) = (near.0, far.0);
        memory::refill(&mut self.at_near, near.1.iter().copied())?;
        memory::refill(&mut self.at_far, far.1.iter().copied())?;
        memory::refill_with_zeros(&mut self.at_trial, near.1.len())
    }

    /// Moves the far end to the first zero of a function that is `watched`, or up to `resolution`
    /// past it. Gives the number of evaluations.
    pub fn narrow(
        &mut self,
        path: &mut impl Path,
        watched: impl Fn(usize) -> bool,
        resolution: f64,
    ) -> Result<u64, Error> {
        let Between::SignChange(mut first) = between(&self.at_near, &self.at_far, &watched) else {
            return Ok(0);
        };
        let (mut calls, mut weight) = (0, 1.0);
        let mut moved_near: Option<bool> = None;
        while (self.far - self.near).abs() > resolution {
            let trial = self.trial_time(first, weight, resolution);
            path.values(trial, &mut self.at_trial)?;
            calls += 1;
            let found = between(&self.at_near, &self.at_trial, &watched);
            let moves_near = matches!(found, Between::Nothing);
            let (end, values) = match moves_near {
                true => (&mut self.near, &mut self.at_near),
                false => (&mut self.far, &mut self.at_far),
            };
            *end = trial;
            std::mem::swap(values, &mut self.at_trial);
            match found {
                Between::ZeroAtTheEnd => break,
                Between::SignChange(index) => first = index,
                Between::Nothing => {}
            }
            // An end that keeps standing still loses weight, so that it too closes in.
            weight = match moved_near.replace(moves_near) == Some(moves_near) {
                true if moves_near => weight * 2.0,
                true => weight * 0.5,
                false => 1.0,
            };
        }
        Ok(calls)
    }

    /// Where the weighted chord of one function crosses zero, kept clear of both ends.
    fn trial_time(&self, index: usize, weight: f64, resolution: f64) -> f64 {
        let (width, near, far) = (
            self.far - self.near,
            self.at_near[index],
            self.at_far[index],
        );
        let mut trial = self.far - width * far / (far - weight * near);
        if !trial.is_finite() {
            return self.near + 0.5 * width;
        }
        let units = width.abs() / resolution;
        let inset = width * if units > 5.0 { 0.1 } else { 0.5 / units };
        if (trial - self.near).abs() < 0.5 * resolution {
            trial = self.near + inset;
        }
        if (self.far - trial).abs() < 0.5 * resolution {
            trial = self.far - inset;
        }
        trial
    }
}

fn between(at_near: &[f64], later: &[f64], watched: impl Fn(usize) -> bool) -> Between {
    let (mut found, mut largest) = (Between::Nothing, -1.0);
    for (index, (&near, &later)) in at_near.iter().zip(later).enumerate() {
        if near.signum() * later > 0.0 || !watched(index) {
            continue;
        }
        let share_beyond = (later / (later - near)).abs();
        if later != 0.0 && share_beyond > largest {
            (found, largest) = (Between::SignChange(index), share_beyond);
        } else if largest < 0.0 {
            found = Between::ZeroAtTheEnd;
        }
    }
    found
}
