//! The linear algebra of a run, decided in one place. `ffi` and [`Linear`](super::Linear) obey it.

use crate::derivatives::Source;
use crate::jacobian::Layout;
use crate::problem::{Kernels, Krylov, Method, Options, Provided};

/// Every size in it fits the problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    pub source: Source,
    pub scheme: Scheme,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    /// IDA holds the matrix, and SUNDIALS factors it.
    Stock(Layout),
    /// IDA holds the matrix, and we factor it with SUNDIALS' bits.
    Stored(Layout),
    /// We hold the matrix on its pattern, which decides how it is factored.
    OnPattern {
        always_sparse: bool,
    },
    Krylov(KrylovPlan),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KrylovPlan {
    pub method: Krylov,
    pub maxl: usize,
    pub max_restarts: usize,
    /// GMRES without restarts runs on our own loop.
    pub own_cycle: bool,
    pub preconditioner: Option<Preconditioner>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preconditioner {
    User,
    /// IDA's, with the diagonals below and above the main one that it keeps, and that it assumes.
    Band {
        kept: (usize, usize),
        assumed: (usize, usize),
    },
}

impl Plan {
    pub fn new(n: usize, options: &Options, provided: Provided) -> Self {
        let (asked, stock) = (
            options.linsolver.fitted(n),
            options.kernels == Kernels::Stock,
        );
        let max_restarts = asked.max_restarts.unwrap_or(0);
        let scheme = match (asked.method, asked.layout()) {
            (_, Some(layout)) if stock => Scheme::Stock(layout),
            (_, Some(layout)) => Scheme::Stored(layout),
            (Method::Krylov(method), _) => Scheme::Krylov(KrylovPlan {
                method,
                maxl: asked.maxl.unwrap_or(0),
                max_restarts,
                own_cycle: method == Krylov::Gmres && max_restarts == 0 && !stock,
                preconditioner: match asked.kept_band.zip(asked.difference_band) {
                    Some((kept, assumed)) => Some(Preconditioner::Band { kept, assumed }),
                    None => provided.prec_solve.then_some(Preconditioner::User),
                },
            }),
            (method, _) => Scheme::OnPattern {
                always_sparse: method != Method::Auto,
            },
        };
        let source = Source::of(options, provided);
        Self { source, scheme }
    }

    /// How IDA stores the matrix, if it does.
    pub fn layout(&self) -> Option<Layout> {
        match self.scheme {
            Scheme::Stock(layout) | Scheme::Stored(layout) => Some(layout),
            _ => None,
        }
    }
}
