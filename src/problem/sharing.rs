//! What the settings of a distributed solver may be, and which must be the same on all ranks.

use super::linsolver::Method;
use super::options::{Kernels, Options};
use super::provided::Provided;
use crate::error::Error;

impl Options {
    pub fn validate_sharing(&self, provided: Provided) -> Result<(), Error> {
        if !self.team.is_shared() {
            return Ok(());
        }
        let solver = &self.linsolver;
        let direct = !matches!(
            solver.method,
            Method::Unset | Method::Auto | Method::Krylov(_)
        );
        let unset = "leave it unset";
        let refusals = [
            (
                direct,
                "a direct `linsolver`",
                "leave it unset, or use a Krylov solver",
            ),
            (
                solver.kept_band.is_some(),
                "`band_preconditioner`",
                "use `ilu_preconditioner`",
            ),
            (provided.jacobian, "`jacfn`", unset),
            (provided.jac_times, "`jac_times_vecfn`", unset),
            (self.sparsity.is_some(), "`sparsity`", unset),
            (self.kernels == Kernels::Stock, "`Kernels::Stock`", unset),
            (
                !self.held.is_empty() || !self.held_names.is_empty(),
                "`hold`, like all of `any_index`,",
                unset,
            ),
            (self.sensitivities, "`sensitivities`", unset),
            (
                !self.initial_sensitivities.is_empty(),
                "`initial_sensitivities`",
                unset,
            ),
        ];
        for (_, what, remedy) in refusals.into_iter().filter(|refusal| refusal.0) {
            self.team.refuse(what, remedy)?;
        }
        self.team.require_alike(&[("the call", &"build")])?;
        let preconditioner = (provided.prec_setup, provided.prec_solve);
        self.team.require_alike(&[
            ("`rtol`", &self.tolerances.rtol),
            ("`atol`", &self.tolerances.shared_atol()),
            ("`tstop`", &self.tstop),
            ("`linsolver`", &self.linsolver),
            ("the preconditioner", &preconditioner),
            ("`order`", &self.order),
            ("`max_steps`", &self.max_steps),
            ("`first_step_size`", &self.first_step_size),
            ("`max_step_size`", &self.max_step_size),
            ("`min_step_size`", &self.min_step_size),
            ("`max_nonlin_iters`", &self.max_nonlin_iters),
            ("`max_conv_fails`", &self.max_conv_fails),
            ("`max_err_test_fails`", &self.max_err_test_fails),
            ("`nonlin_conv_coef`", &self.nonlin_conv_coef),
            ("`compute_initcond`", &self.initcond),
            ("`compute_initcond_t0`", &self.initcond_offset),
            ("`exclude_algvar_from_error`", &self.exclude_algebraic),
            ("the count of `rootfn`", &self.roots),
            ("`root_directions`", &self.root_directions),
            ("`stop_times`", &self.stop_times),
            ("the count of `quadratures`", &self.quadratures),
            ("`quadrature_atol`", &self.quadrature_atol),
            ("`dense_output`", &self.dense_output),
            ("`safeguards`", &self.skip_safeguards),
            ("`diagnose`", &self.skip_diagnosis),
        ])
    }
}
