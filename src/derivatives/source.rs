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
    /// The source of the iteration matrix. `on_pattern` says that IDA has no storage for it.
    pub fn of_matrix(options: &Options, provided: Provided, on_pattern: bool) -> Self {
        match provided.jacobian {
            true => Self::User,
            false if provided.model || options.sparsity.is_some() || on_pattern => Self::Own,
            false => Self::Ida,
        }
    }

    /// The source of its products with vectors.
    pub fn of_products(provided: Provided) -> Self {
        match provided.jac_times {
            true => Self::User,
            false if provided.model => Self::Own,
            false => Self::Ida,
        }
    }
}
