//! Is an accepted step true, and is the run getting anywhere? Nothing here knows the integrator.

mod comb;
mod jump;
mod magnitude;
mod noise;
mod pace;
mod schedule;
mod screen;
mod strays;
mod verdict;

pub(crate) use comb::Comb;
pub(crate) use jump::find_jump;
pub(crate) use magnitude::Magnitude;
pub(crate) use noise::above_noise;
pub(crate) use pace::{Pace, Slowness};
pub(crate) use schedule::Schedule;
pub(crate) use screen::Screen;
pub(crate) use strays::Strays;
pub(crate) use verdict::{Case, Verdict};
