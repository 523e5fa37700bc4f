//! What repairs have changed in the set-up of a run.

use crate::memory::{self, OutOfMemory};
use crate::problem::Options;

/// They take effect at the next launch.
#[derive(Default)]
pub(super) struct Amendments {
    pub order: Option<usize>,
    /// Variables that the user left out of the error test and that it looks at again, in order.
    pub tested: Vec<usize>,
    /// Variables whose tolerance in Newton's test is divided by `rtol`.
    pub loosened: Vec<usize>,
}

impl Amendments {
    pub fn is_empty(&self) -> bool {
        self.order.is_none() && self.tested.is_empty() && self.loosened.is_empty()
    }

    pub fn leaves_untested(&self, j: usize, options: &Options) -> bool {
        options.excludes(j) && self.tested.binary_search(&j).is_err()
    }

    /// IDA's `id` vector for the error test.
    pub fn marks(&self, n: usize, options: &Options) -> Result<Vec<f64>, OutOfMemory> {
        memory::collected((0..n).map(|j| f64::from(!self.leaves_untested(j, options))))
    }
}
