//! What repairs have changed in the set-up of a run.

use crate::memory::{self, OutOfMemory};
use crate::problem::Options;

/// No tolerance is tightened below this share of its variable. Steps stop growing well above rounding.
pub(super) const FINEST: f64 = 2e-12;

/// They take effect at the next launch.
#[derive(Default)]
pub(super) struct Amendments {
    pub order: Option<usize>,
    /// Variables that the user left out of the error test and that it looks at again, in order.
    pub tested: Vec<usize>,
    /// Variables whose tolerance in Newton's test is divided by `rtol`.
    pub loosened: Vec<usize>,
    /// One for each variable, or none.
    pub tightened: Vec<Tightening>,
}

/// Divides a tolerance by `factor`, down to `least` or to the rounding of the variable.
pub(super) struct Tightening {
    pub factor: f64,
    pub least: f64,
}

impl Amendments {
    pub fn is_empty(&self) -> bool {
        self.order.is_none()
            && self.tested.is_empty()
            && self.loosened.is_empty()
            && self.tightened.is_empty()
    }

    /// Changes the error `weights` of `y`.
    #[inline]
    pub fn apply(&self, rtol: f64, y: &[f64], weights: &mut [f64]) {
        for &j in &self.loosened {
            weights[j] *= rtol.clamp(1e-12, 1.0);
        }
        for ((weight, y), tight) in weights.iter_mut().zip(y).zip(&self.tightened) {
            let least = tight.least.max(FINEST * y.abs());
            *weight = (*weight * tight.factor).min(least.recip()).max(*weight);
        }
    }

    pub fn leaves_untested(&self, j: usize, options: &Options) -> bool {
        options.excludes(j) && self.tested.binary_search(&j).is_err()
    }

    /// IDA's `id` vector for the error test.
    pub fn marks(&self, n: usize, options: &Options) -> Result<Vec<f64>, OutOfMemory> {
        memory::collected((0..n).map(|j| f64::from(!self.leaves_untested(j, options))))
    }
}
