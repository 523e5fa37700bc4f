//! The choice of linear solver.

use crate::error::{Error, require};
use crate::jacobian::Layout;

/// How the linear systems of Newton's method are solved.
///
/// With the dense, band and Krylov solvers, results equal those of C IDA. The default gives a closure
/// the results of [`dense`](Self::dense), and spends no time or memory on zeros that it can avoid. For
/// a [`Model`](crate::Model), and beyond 16,384 unknowns, it is [`auto`](Self::auto).
///
/// ```
/// use sundials_ida::LinSolver;
///
/// let tridiagonal = LinSolver::band(1, 1);
/// let matrix_free = LinSolver::spgmr().maxl(10).band_preconditioner(1, 1);
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct LinSolver {
    pub(crate) method: Method,
    pub(crate) maxl: Option<usize>,
    pub(crate) max_restarts: Option<usize>,
    /// The diagonals below and above the main one that the preconditioner keeps.
    pub(crate) kept_band: Option<(usize, usize)>,
    /// Those that its difference quotients assume.
    pub(crate) difference_band: Option<(usize, usize)>,
    pub(crate) ilu: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Method {
    /// The default, which `chosen_linsolver` turns into `Auto` unless it is to give the results of `Dense`.
    Unset,
    Dense,
    Band {
        lower: usize,
        upper: usize,
    },
    Krylov(Krylov),
    Auto,
    #[cfg(feature = "sparse")]
    Sparse,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Krylov {
    Gmres,
    Fgmres,
    Bicgstab,
    Tfqmr,
}

impl Default for LinSolver {
    fn default() -> Self {
        Self::new(Method::Unset)
    }
}

impl LinSolver {
    fn new(method: Method) -> Self {
        Self {
            method,
            maxl: None,
            max_restarts: None,
            kept_band: None,
            difference_band: None,
            ilu: false,
        }
    }

    /// LU factorisation of the full matrix, with exactly the calls of C IDA.
    pub fn dense() -> Self {
        Self::new(Method::Dense)
    }

    /// LU factorisation of a matrix with `lower` diagonals below the main one and `upper` above
    /// (`lband` and `uband` in scikits.odes). Widths beyond the size of the problem are cut to fit.
    pub fn band(lower: usize, upper: usize) -> Self {
        Self::new(Method::Band { lower, upper })
    }

    /// Finds the Jacobian's pattern, and picks the dense, the band or the sparse factorisation to suit
    /// it. Where the factors would be too large or slow, as on a 3-D mesh, it uses GMRES with an
    /// incomplete LU. [`Stats::linear_solver`](crate::Stats::linear_solver) says which.
    pub fn auto() -> Self {
        Self::new(Method::Auto)
    }

    /// Finds the Jacobian's pattern, and uses a sparse LU factorisation. Needs the default feature
    /// `sparse`.
    #[cfg(feature = "sparse")]
    pub fn sparse() -> Self {
        Self::new(Method::Sparse)
    }

    /// GMRES. Like the other Krylov methods it stores no matrix, and on most problems it needs a
    /// preconditioner.
    pub fn spgmr() -> Self {
        Self::new(Method::Krylov(Krylov::Gmres))
    }

    /// Flexible GMRES.
    pub fn spfgmr() -> Self {
        Self::new(Method::Krylov(Krylov::Fgmres))
    }

    /// BiCGStab.
    pub fn spbcgs() -> Self {
        Self::new(Method::Krylov(Krylov::Bicgstab))
    }

    /// Transpose-free QMR.
    pub fn sptfqmr() -> Self {
        Self::new(Method::Krylov(Krylov::Tfqmr))
    }

    /// The largest Krylov dimension; 5 by default, or 20 with the `ilu_preconditioner`. A value beyond
    /// both 100 and the size of the problem is cut to the larger of these.
    #[must_use]
    pub fn maxl(mut self, maxl: usize) -> Self {
        self.maxl = Some(maxl);
        self
    }

    /// How often `spgmr` or `spfgmr` may restart in one solve, up to 1000; never by default.
    #[must_use]
    pub fn max_restarts(mut self, restarts: usize) -> Self {
        self.max_restarts = Some(restarts);
        self
    }

    /// Preconditions a Krylov method with a band approximation of the Jacobian, which IDA builds
    /// from the residual alone (its band-block-diagonal preconditioner, IDABBDPRE).
    #[must_use]
    pub fn band_preconditioner(mut self, lower: usize, upper: usize) -> Self {
        self.kept_band = Some((lower, upper));
        self
    }

    /// The band that the difference quotients of the [`band_preconditioner`] assume; by default
    /// the one that it keeps. Giving the Jacobian's true widths costs more residual calls, and
    /// keeps far entries from being added to near ones.
    ///
    /// [`band_preconditioner`]: Self::band_preconditioner
    #[must_use]
    pub fn difference_band(mut self, lower: usize, upper: usize) -> Self {
        self.difference_band = Some((lower, upper));
        self
    }

    /// Preconditions a Krylov method with a modified incomplete LU factorisation of the Jacobian,
    /// which is found as for [`auto`](Self::auto). Equation i must involve variable i.
    #[must_use]
    pub fn ilu_preconditioner(mut self) -> Self {
        self.ilu = true;
        self
    }

    /// How IDA stores the matrix, if it does.
    pub(crate) fn layout(&self) -> Option<Layout> {
        match self.method {
            Method::Dense | Method::Unset => Some(Layout::Dense),
            Method::Band { lower, upper } => Some(Layout::Band { lower, upper }),
            _ => None,
        }
    }

    /// Whether it works on the Jacobian's pattern, which C IDA has no solver for.
    pub(crate) fn uses_pattern(&self) -> bool {
        self.layout().is_none() && !self.is_krylov()
    }

    pub(crate) fn is_krylov(&self) -> bool {
        matches!(self.method, Method::Krylov(_))
    }

    pub(crate) fn validate(&self) -> Result<(), Error> {
        for (setter, used) in [
            ("maxl", self.maxl.is_some()),
            ("band_preconditioner", self.kept_band.is_some()),
            ("ilu_preconditioner", self.ilu),
        ] {
            require!(
                !used || self.is_krylov(),
                "`{setter}` is set on a direct linear solver; remove it, or use a Krylov solver \
                 such as `LinSolver::spgmr()`"
            );
        }
        require!(self.maxl != Some(0), "maxl is 0; give 1 or more");
        if let Some(restarts) = self.max_restarts {
            require!(
                matches!(self.method, Method::Krylov(Krylov::Gmres | Krylov::Fgmres)),
                "`max_restarts` works only with `spgmr` and `spfgmr`; remove it, or use one of them"
            );
            require!(
                restarts <= 1000,
                "max_restarts is {restarts}; give at most 1000"
            );
        }
        require!(
            self.difference_band.is_none() || self.kept_band.is_some(),
            "`difference_band` is set without `band_preconditioner`; add that, or remove this"
        );
        Ok(())
    }

    /// This solver with every default filled in and every size cut to fit `n` unknowns.
    pub(crate) fn fitted(&self, n: usize) -> Self {
        let cut = |(lower, upper): (usize, usize)| (lower.min(n - 1), upper.min(n - 1));
        let mut fitted = self.clone();
        if let Method::Band { lower, upper } = &mut fitted.method {
            (*lower, *upper) = cut((*lower, *upper));
        }
        fitted.maxl = Some(
            self.maxl
                .unwrap_or(if self.ilu { 20 } else { 5 })
                .min(n.max(100)),
        );
        fitted.kept_band = self.kept_band.map(cut);
        fitted.difference_band = self.difference_band.or(self.kept_band).map(cut);
        fitted
    }
}
