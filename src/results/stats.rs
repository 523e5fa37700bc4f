//! Counters of the work done.

use crate::jacobian::Layout;

/// The linear solver that a run used. This is where [`LinSolver::auto`](crate::LinSolver::auto)
/// says what it picked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum LinSolverUsed {
    /// A dense factorisation.
    Dense,
    /// A band factorisation.
    #[non_exhaustive]
    Band {
        /// Diagonals below the main one.
        lower: usize,
        /// Diagonals above the main one.
        upper: usize,
        /// Whether the unknowns were reordered to narrow the band.
        reordered: bool,
    },
    /// A sparse factorisation.
    Sparse,
    /// A Krylov method.
    Krylov,
}

impl LinSolverUsed {
    /// The solver that stores such a matrix, or none.
    pub(crate) fn of(layout: Option<Layout>, reordered: bool) -> Self {
        match layout {
            Some(Layout::Dense) => Self::Dense,
            Some(Layout::Band { lower, upper }) => Self::Band {
                lower,
                upper,
                reordered,
            },
            None => Self::Krylov,
        }
    }
}

macro_rules! stats {
    ($($(#[$doc:meta])* $counter:ident,)*) => {
        /// The work done since the last `solve`, `resume` or `init_step` began. Counters add up across
        /// restarts. Each field names the C function that it comes from.
        #[derive(Clone, Copy, Debug, Default)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[cfg_attr(feature = "serde", serde(default))]
        #[non_exhaustive]
        pub struct Stats {
            $($(#[$doc])* pub $counter: u64,)*
            /// Residual calls by the [safeguards](crate::Builder::safeguards). C IDA makes none, and
            /// `==` leaves them out.
            pub audit_res_evals: u64,
            /// The order of the last step (`IDAGetLastOrder`); 0 before the first.
            pub last_order: u64,
            /// The order of the next step (`IDAGetCurrentOrder`); 0 before the first.
            pub current_order: u64,
            /// The first step size since the last restart (`IDAGetActualInitStep`).
            pub initial_step: f64,
            /// The size of the last step (`IDAGetLastStep`). Sizes are negative in a backward run.
            pub last_step: f64,
            /// The size of the next step (`IDAGetCurrentStep`).
            pub current_step: f64,
            /// The integrator's own time, at or beyond the last output (`IDAGetCurrentTime`).
            pub current_time: f64,
            /// The linear solver; `None` until `auto()` or `sparse()` has seen a Jacobian.
            pub linear_solver: Option<LinSolverUsed>,
        }

        impl Stats {
            /// These figures, with the counters of an earlier stretch added.
            pub(crate) fn after(mut self, earlier: &Self) -> Self {
                $(self.$counter += earlier.$counter;)*
                self.audit_res_evals += earlier.audit_res_evals;
                self
            }

            /// Each counter with the name of its field.
            pub fn counters(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                self.counters_of_ida().chain([("audit_res_evals", self.audit_res_evals)])
            }

            pub(crate) fn counters_of_ida(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($counter), self.$counter)),*].into_iter()
            }
        }
    };
}

impl PartialEq for Stats {
    fn eq(&self, other: &Self) -> bool {
        let position = |stats: &Self| {
            let sizes = [
                stats.initial_step,
                stats.last_step,
                stats.current_step,
                stats.current_time,
            ];
            (
                stats.last_order,
                stats.current_order,
                sizes,
                stats.linear_solver,
            )
        };
        self.counters_of_ida().eq(other.counters_of_ida()) && position(self) == position(other)
    }
}

stats! {
    /// Internal steps (`IDAGetNumSteps`).
    steps,
    /// Residual calls by the integrator itself (`IDAGetNumResEvals`).
    res_evals,
    /// Jacobians computed (`IDAGetNumJacEvals`).
    jac_evals,
    /// Set-ups of the linear solver (`IDAGetNumLinSolvSetups`).
    lin_setups,
    /// Steps rejected by the error test (`IDAGetNumErrTestFails`).
    err_test_fails,
    /// Newton iterations (`IDAGetNumNonlinSolvIters`).
    nonlin_iters,
    /// Newton failures (`IDAGetNumNonlinSolvConvFails`).
    nonlin_conv_fails,
    /// Steps rejected because Newton failed (`IDAGetNumStepSolveFails`).
    step_solve_fails,
    /// Residual calls spent on difference quotients (`IDAGetNumLinResEvals`), and on probing for
    /// a sparsity pattern, which later runs of the solver keep.
    lin_res_evals,
    /// Krylov iterations (`IDAGetNumLinIters`).
    lin_iters,
    /// Failed linear solves (`IDAGetNumLinConvFails`).
    lin_conv_fails,
    /// Set-ups of the preconditioner (`IDAGetNumPrecEvals`).
    prec_evals,
    /// Solves with the preconditioner (`IDAGetNumPrecSolves`).
    prec_solves,
    /// Residual calls by the band preconditioner (`IDABBDPrecGetNumGfnEvals`).
    prec_res_evals,
    /// Jacobian-vector products (`IDAGetNumJtimesEvals`).
    jtimes_evals,
    /// Set-ups for Jacobian-vector products (`IDAGetNumJTSetupEvals`).
    jtsetup_evals,
    /// The calls of the root function that C IDA makes too (`IDAGetNumGEvals`). The
    /// [safeguards](crate::Builder::safeguards) make some more.
    root_evals,
    /// Evaluations of the sensitivity equations (`IDAGetSensNumResEvals`).
    sens_res_evals,
    /// Evaluations of the integrands (`IDAGetQuadNumRhsEvals`).
    quad_evals,
    /// Restarts within the run, as by an event, `restart` or `reinit`.
    restarts,
}
