//! The numbers of forward mode.

use super::active::{Derivative, chain};
use super::frame::Frame;

/// The derivatives along `N` directions.
///
/// Only a single lane lets zero prevail over infinity. Wider ones multiply without looking, so that
/// they vectorise, and a pass of theirs that is not finite must be repeated lane by lane.
#[derive(Clone, Copy)]
pub(crate) struct Lanes<const N: usize>(pub(super) [f64; N]);

impl<const N: usize> Lanes<N> {
    #[inline]
    fn times(&self, lane: usize, slope: f64) -> f64 {
        if N == 1 {
            chain(self.0[lane], slope)
        } else {
            self.0[lane] * slope
        }
    }
}

impl<const N: usize> Derivative for Lanes<N> {
    const ZERO: Self = Self([0.0; N]);

    #[inline]
    fn is_zero(self) -> bool {
        self.0.iter().fold(true, |zero, &lane| zero & (lane == 0.0))
    }

    #[inline]
    fn scaled(mut self, slope: f64) -> Self {
        for lane in 0..N {
            self.0[lane] = self.times(lane, slope);
        }
        self
    }

    #[inline]
    fn combined(mut self, slope: f64, other: Self, other_slope: f64) -> Self {
        for lane in 0..N {
            self.0[lane] = self.times(lane, slope) + other.times(lane, other_slope);
        }
        self
    }
}

impl<const N: usize> Frame<Lanes<N>> {
    /// Whether the pass just made has to be repeated lane by lane.
    #[inline]
    pub(super) fn is_spoilt(&self) -> bool {
        let total = |sum: Lanes<N>, lanes| sum.combined(1.0, lanes, 1.0);
        let lanes = self.r.iter().map(|r| r.derivative);
        N > 1
            && lanes
                .fold(Lanes::ZERO, total)
                .0
                .iter()
                .sum::<f64>()
                .is_nan()
    }
}
