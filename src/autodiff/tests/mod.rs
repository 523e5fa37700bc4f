//! Models and helpers that the tests share.

mod functions;
mod misuse;
mod modes;

use super::{Model, Point, Scalar};
use crate::structure::Pattern;

pub(crate) const UNLIMITED: usize = usize::MAX;

/// A model from the body of its residual. `S` names the scalar type inside.
macro_rules! model {
    (|$t:pat_param, $y:pat_param, $yp:pat_param, $p:pat_param, $r:pat_param| $body:expr) => {{
        struct Inline;
        impl $crate::Model for Inline {
            fn residual<S: $crate::Scalar>(
                &self,
                $t: S,
                $y: &[S],
                $yp: &[S],
                $p: &[S],
                $r: &mut [S],
            ) -> anyhow::Result<()> {
                $body;
                Ok(())
            }
        }
        Inline
    }};
}
pub(crate) use model;

/// The point `y` at time zero, whose rates equal its values.
pub(crate) fn at(y: &[f64]) -> Point<'_> {
    Point {
        t: 0.0,
        y,
        yp: y,
        p: &[],
    }
}

pub(crate) fn pattern(n: usize, entries: &[(usize, usize)]) -> Pattern {
    Pattern::from_entries(n, entries.iter().copied()).unwrap()
}

pub(crate) fn band(n: usize, reach: usize) -> Pattern {
    let row = move |i: usize| (i.saturating_sub(reach)..n.min(i + reach + 1)).map(move |j| (i, j));
    Pattern::from_entries(n, (0..n).flat_map(row)).unwrap()
}

#[track_caller]
pub(crate) fn assert_close(found: f64, expected: f64, tolerance: f64) {
    let close = expected.is_finite() && (found - expected).abs() <= tolerance * expected.abs();
    assert!(found == expected || close, "{found:e} is not {expected:e}");
}

/// `y'ᵢ = yᵢ₋₁ - 2yᵢ + yᵢ₊₁ - yᵢ²`, with zeros beyond the ends.
pub(crate) struct Rod;

impl Model for Rod {
    fn residual<S: Scalar>(
        &self,
        _: S,
        y: &[S],
        yp: &[S],
        _: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()> {
        let value = |i: usize| y.get(i).copied().unwrap_or_default();
        for (i, r) in r.iter_mut().enumerate() {
            *r = yp[i] - (value(i.wrapping_sub(1)) - 2.0 * y[i] + value(i + 1)) + y[i] * y[i];
        }
        Ok(())
    }
}
