//! The models are those of the tests of `autodiff`.

mod jacobians;
mod patterns;

use crate::autodiff::tests::*;
use crate::autodiff::{Differentiable, Point};

/// A model as a plain closure.
fn closure(
    model: &dyn Differentiable,
) -> impl FnMut(&[f64], &[f64], &mut [f64]) -> anyhow::Result<bool> {
    |y, yp, r| {
        model.plain(Point { yp, ..at(y) }, r)?;
        Ok(r.iter().all(|r| r.is_finite()))
    }
}
