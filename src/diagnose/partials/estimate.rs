//! Derivatives with bounds on their errors.

use crate::structure::Pattern;

/// A number, and how far off it may be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Estimate {
    pub value: f64,
    pub error: f64,
}

impl Estimate {
    pub const ZERO: Self = Self {
        value: 0.0,
        error: 0.0,
    };
    pub const UNKNOWN: Self = Self {
        value: 0.0,
        error: f64::INFINITY,
    };

    pub fn is_known(self) -> bool {
        self.value.is_finite() && self.error.is_finite()
    }
}

/// ∂F/∂y or ∂F/∂y'. At a kink, the error of an entry covers the slopes on both sides.
pub(crate) struct PartialMatrix {
    pub pattern: Pattern,
    pub estimates: Vec<Estimate>,
}

impl PartialMatrix {
    pub fn entries(&self) -> impl Iterator<Item = ((usize, usize), Estimate)> {
        self.pattern.entries().zip(self.estimates.iter().copied())
    }
}
