//! The arguments and results of a residual, as numbers that carry derivatives.

use super::Point;
use super::active::{Active, Derivative};
use crate::memory::{OutOfMemory, refill};

/// The arguments and results of a residual, on numbers that carry a `D`.
pub(crate) struct Frame<D> {
    pub(super) t: Active<D>,
    pub(super) y: Vec<Active<D>>,
    pub(super) yp: Vec<Active<D>>,
    pub(super) p: Vec<Active<D>>,
    pub(super) r: Vec<Active<D>>,
}

impl<D: Derivative> Default for Frame<D> {
    fn default() -> Self {
        let [y, yp, p, r] = std::array::from_fn(|_| Vec::new());
        let t = Active::default();
        Self { t, y, yp, p, r }
    }
}

impl<D: Derivative> Frame<D> {
    /// Takes the values from `at`, and the derivative of each input from its index.
    #[inline]
    pub(super) fn load(
        &mut self,
        at: Point,
        of_y: impl Fn(usize) -> D,
        of_yp: impl Fn(usize) -> D,
        of_p: impl Fn(usize) -> D,
    ) -> Result<(), OutOfMemory> {
        #[inline]
        fn seed<D: Derivative>(
            inputs: &mut Vec<Active<D>>,
            values: &[f64],
            derivative: impl Fn(usize) -> D,
        ) -> Result<(), OutOfMemory> {
            let values = values.iter().enumerate();
            refill(inputs, values.map(|(i, &x)| Active::new(x, derivative(i))))
        }
        self.t = at.t.into();
        seed(&mut self.y, at.y, of_y)?;
        seed(&mut self.yp, at.yp, of_yp)?;
        seed(&mut self.p, at.p, of_p)
    }
}
