//! The choice among the sources of derivatives.

use crate::problem::{Options, Provided};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// `jacfn` or `jac_times_vecfn`.
    User,
    /// Exact derivatives of a model, or our differences of a closure.
    Own,
    /// IDA's difference quotients, of which we see only the residual calls.
    Ida,
}

impl Source {
    /// The source of the iteration matrix, or for a Krylov method that of its products.
    pub fn of(options: &Options, provided: Provided) -> Self {
        if provided.jacobian || provided.jac_times {
            Self::User
        } else if provided.model || options.sparsity.is_some() || options.linsolver.uses_pattern() {
            Self::Own
        } else {
            Self::Ida
        }
    }
}
