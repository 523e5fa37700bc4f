//! The passes over a vector that go with every callback and every step.
//!
//! On a short vector, setting up a loop costs more than the work, so each length has its own code.

use super::Isa;
use crate::finite::all_finite;

/// Runs `pass(len)`, with the length as a constant if it is short, and otherwise on `isa`.
#[inline(always)]
fn specialised<R>(isa: Isa, len: usize, pass: impl FnOnce(usize) -> R) -> R {
    macro_rules! by_length {
        ($($short:literal)*) => {
            match len {
                $($short => pass($short),)*
                _ => isa.run(#[inline(always)] move || pass(len)),
            }
        };
    }
    by_length!(0 1 2 3 4 5 6 7 8 9 10 11 12)
}

#[inline(never)]
pub(crate) fn fill(isa: Isa, values: &mut [f64], value: f64) {
    specialised(
        isa,
        values.len(),
        #[inline(always)]
        move |len| values[..len].fill(value),
    );
}

#[inline(never)]
pub(crate) fn is_finite(isa: Isa, values: &[f64]) -> bool {
    specialised(
        isa,
        values.len(),
        #[inline(always)]
        move |len| match len {
            // These have just been stored one by one, and a wide load would have to wait for them.
            ..4 => values[..len].iter().all(|value| value.is_finite()),
            _ => all_finite(&values[..len]),
        },
    )
}

/// IDA's error weights `1 / (rtol·|y| + atol)`, in one pass where it takes four. `atol` has one
/// entry for all, or one each.
#[inline(never)]
pub(crate) fn error_weights(isa: Isa, rtol: f64, atol: &[f64], y: &[f64], weights: &mut [f64]) {
    specialised(
        isa,
        y.len(),
        #[inline(always)]
        move |len| {
            let pairs = weights[..len].iter_mut().zip(&y[..len]);
            if let &[atol] = atol {
                for (weight, y) in pairs {
                    *weight = 1.0 / (rtol * y.abs() + atol);
                }
            } else {
                for ((weight, y), atol) in pairs.zip(&atol[..len]) {
                    *weight = 1.0 / (rtol * y.abs() + atol);
                }
            }
        },
    );
}
