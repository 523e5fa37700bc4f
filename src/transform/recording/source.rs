//! The user's code, and how to get a transcript of it.

use super::symbol::{Scribe, Symbol, Unrecordable};
use super::transcript::Transcript;
use crate::autodiff::Point;
use crate::error::{Error, ErrorKind, invalid};
use crate::names::Names;
use crate::problem::{Callee, Refusal};
use crate::transform::expression::{graph_too_large, most_nodes};

/// What the outputs of the code mean. There is one for each variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// The residuals.
    Residual,
    /// For the variables [q, v, λ, ν]: L and then zeros, the forces, and the two kinds of constraint.
    Lagrange {
        coordinates: usize,
        holonomic: usize,
    },
}

/// Writes its outputs from t, y, y' and p.
pub(crate) type Code<'c> =
    &'c dyn Fn(Symbol, &[Symbol], &[Symbol], &[Symbol], &mut [Symbol]) -> anyhow::Result<()>;

impl Form {
    /// The output in `row`, as the user's code knows it.
    pub(in crate::transform) fn output(self, row: usize, names: &Names) -> String {
        let Self::Lagrange {
            coordinates,
            holonomic,
        } = self
        else {
            return names.entry("r", row);
        };
        let (array, index) = match row.checked_sub(2 * coordinates) {
            None if row < coordinates => return "the Lagrangian".to_owned(),
            None => ("f", row - coordinates),
            Some(index) if index < holonomic => ("g", index),
            Some(index) => ("a", index - holonomic),
        };
        format!("{array}[{index}] ({})", names.get(row).unwrap_or_default())
    }
}

impl Transcript {
    /// Becomes the transcript of `code` at `at`. Its inputs are t, y, y' and p, in this order.
    pub fn record(
        &mut self,
        code: Code<'_>,
        at: Point<'_>,
        form: Form,
        names: &Names,
        max_bytes: usize,
    ) -> Result<(), Refusal> {
        let (n, inputs) = (at.y.len(), [&[at.t], at.y, at.yp, at.p]);
        let recorded = Scribe::record(self, &inputs, n, most_nodes(max_bytes), |inputs, out| {
            let (y, rest) = inputs[1..].split_at(n);
            let (yp, p) = rest.split_at(n);
            code(inputs[0], y, yp, p, out)
        });
        let result = recorded.map_err(|flaw| match flaw {
            Unrecordable::TooLong => graph_too_large(max_bytes),
            Unrecordable::OutOfMemory(refused) => refused.into(),
            Unrecordable::Unwritten(row) => invalid!(
                "there are too few equations for the {n} variables: {} is never written; assign \
                 each entry (they do not arrive zeroed, so `+=` alone is not enough)",
                form.output(row, names)
            ),
            Unrecordable::Foreign(row) => Error::new(
                ErrorKind::Unsupported,
                format!(
                    "{} is computed on another thread, or from a scalar kept from an earlier call, \
                     so it cannot be differentiated; keep the arithmetic within the call",
                    form.output(row, names)
                ),
            ),
        })?;
        result.map_err(|error| Refusal::from_user(Callee::RESIDUAL, at.t, error))
    }
}
