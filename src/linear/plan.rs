//! The linear algebra of a run, decided in one place. `ffi` and [`Linear`](super::Linear) obey it.

use crate::derivatives::Source;
use crate::jacobian::Layout;
use crate::kernels::Isa;
use crate::problem::{Kernels, Krylov, Method, Options, Provided};

/// How far a run relies on the linear algebra that it was given. Repairs move down this list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trust {
    #[default]
    AsGiven,
    /// Our own Jacobian and solver, in place of any `jacfn`, product, band or Krylov method.
    Own,
    /// The same, with careful differences.
    Careful,
}

/// Every size in it fits the problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Plan {
    pub trust: Trust,
    pub source: Source,
    pub scheme: Scheme,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
    /// IDA holds the matrix, and SUNDIALS factors it.
    Stock(Layout),
    /// IDA holds the matrix, and we factor it with SUNDIALS' bits.
    Stored(Layout),
    /// The results of a dense matrix, which we hold without its zeros.
    Lean,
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
    /// The instruction set of the guard and the limit on steps, if there is to be a guard.
    pub guarded: Option<(Isa, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Preconditioner {
    User,
    /// Ours, on a matrix from this source.
    Ilu(Source),
    /// IDA's, with the diagonals below and above the main one that it keeps, and that it assumes.
    Band {
        kept: (usize, usize),
        assumed: (usize, usize),
    },
}

impl Plan {
    pub fn new(n: usize, options: &Options, provided: Provided) -> Self {
        let (asked, stock) = (
            options.chosen_linsolver(n, provided).fitted(n),
            options.kernels == Kernels::Stock,
        );
        let max_restarts = asked.max_restarts.unwrap_or(0);
        let scheme = match (asked.method, asked.layout()) {
            // Below this size, the zeros cost less than finding them.
            (Method::Unset, _) if n >= 100 && options.safeguards() => Scheme::Lean,
            (_, Some(layout)) if stock => Scheme::Stock(layout),
            (_, Some(layout)) => Scheme::Stored(layout),
            (Method::Krylov(method), _) => Scheme::Krylov(KrylovPlan {
                method,
                maxl: asked.maxl.unwrap_or(0),
                max_restarts,
                own_cycle: method == Krylov::Gmres && max_restarts == 0 && !stock,
                guarded: options
                    .safeguards()
                    .then_some((options.isa, options.max_steps.unwrap_or(500))),
                preconditioner: match asked.kept_band.zip(asked.difference_band) {
                    Some((kept, assumed)) => Some(Preconditioner::Band { kept, assumed }),
                    None if asked.ilu => Some(Preconditioner::Ilu(Source::of_matrix(
                        options, provided, true,
                    ))),
                    None => provided.prec_solve.then_some(Preconditioner::User),
                },
            }),
            (method, _) => Scheme::OnPattern {
                always_sparse: method != Method::Auto,
            },
        };
        let source = match scheme {
            Scheme::Krylov(_) => Source::of_products(provided),
            Scheme::Stock(_) | Scheme::Stored(_) => Source::of_matrix(options, provided, false),
            _ => Source::of_matrix(options, provided, true),
        };
        Self {
            trust: Trust::AsGiven,
            source,
            scheme,
        }
    }

    /// The plan that a repair puts in the place of any other.
    pub fn repaired(trust: Trust) -> Self {
        let scheme = Scheme::OnPattern {
            always_sparse: false,
        };
        Self {
            trust,
            source: Source::Own,
            scheme,
        }
    }

    /// Whether its matrix could be wrong where ours is right, so that [`Trust::Own`] may help.
    pub fn is_fallible(&self) -> bool {
        let partial = matches!(self.layout(), Some(Layout::Band { .. }));
        self.source == Source::User || partial || matches!(self.scheme, Scheme::Krylov(_))
    }

    #[cfg(feature = "reference")]
    pub fn is_lean(&self) -> bool {
        self.scheme == Scheme::Lean
    }

    pub fn preconditioner(&self) -> Option<Preconditioner> {
        match self.scheme {
            Scheme::Krylov(krylov) => krylov.preconditioner,
            _ => None,
        }
    }

    /// Whether results may equal C IDA's, which fixes the order of every sum.
    pub fn keeps_bits(&self) -> bool {
        let incomplete = matches!(self.preconditioner(), Some(Preconditioner::Ilu(_)));
        !incomplete && !matches!(self.scheme, Scheme::OnPattern { .. })
    }

    /// How IDA stores the matrix, if it does.
    pub fn layout(&self) -> Option<Layout> {
        match self.scheme {
            Scheme::Stock(layout) | Scheme::Stored(layout) => Some(layout),
            _ => None,
        }
    }
}
