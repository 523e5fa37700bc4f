//! Which settings go with rewritten equations.

use std::collections::HashMap;

use super::linsolver::Method;
use super::options::Options;
use super::provided::Provided;
use crate::error::{Error, ErrorKind, invalid, require};
use crate::memory;

const BOTH: &str = "`Ida::any_index` and `Ida::lagrangian`";

impl Options {
    /// Refuses what does not apply, and looks up the names of held variables.
    pub fn prepare_rewriting(&mut self, provided: Provided) -> Result<(), Error> {
        if !self.rewritten {
            let holds = !self.held.is_empty() || !self.held_names.is_empty();
            for (option, given) in [("hold", holds), ("project_roots", self.raw_roots)] {
                require!(
                    !given,
                    "`{option}` is set, but it is only for {BOTH}; remove it"
                );
            }
            return Ok(());
        }
        let own_matrix = "have their own matrix";
        let own_start = "find the algebraic variables and the start themselves";
        let is_partial = matches!(
            self.linsolver.method,
            Method::Band { .. } | Method::Krylov(_)
        );
        for (option, given, reason) in [
            ("jacfn", provided.jacobian, own_matrix),
            ("sparsity", self.sparsity.is_some(), own_matrix),
            ("jac_times_vecfn", provided.jac_times, own_matrix),
            ("prec_solvefn", provided.prec_solve, own_matrix),
            (
                "linsolver",
                is_partial,
                "add unknowns that suit no band or Krylov solver",
            ),
            ("algebraic_vars_idx", !self.algebraic.is_empty(), own_start),
            (
                "exclude_algvar_from_error",
                self.exclude_algebraic,
                own_start,
            ),
            ("compute_initcond", self.initcond.is_some(), own_start),
        ] {
            require!(!given, "`{option}` is set, but {BOTH} {reason}; remove it");
        }
        let names = self.names.all().unwrap_or_default();
        let places: HashMap<_, _> = names.iter().zip(0..).collect();
        for name in &self.held_names {
            let &index = places.get(name).ok_or_else(|| {
                invalid!(
                    "`hold` lists {name:?}, but no variable has that name; check it against \
                     `names` or the coordinates, or use `hold_idx`"
                )
            })?;
            memory::push(&mut self.held, index)?;
        }
        Ok(())
    }

    /// `nonlin_conv_coef`, or what stands in for it. At index 2, what Newton's method leaves undone
    /// shows up in later error estimates, and with IDA's own share costs half as many steps again.
    pub fn newton_share(&self) -> Option<f64> {
        let index_2 = self.rewritten && self.exclude_algebraic;
        self.nonlin_conv_coef.or(index_2.then_some(0.02))
    }

    /// The least factor by which a step grows, and the change of `cj` that calls for a new matrix, if
    /// they are not IDA's 2 and 0.25. Stabilised constraints turn with the motion, so their matrix
    /// soon ages anyway. These spare a fifth of the steps and of the iterations at equal error.
    pub fn step_changes(&self) -> Option<(f64, f64)> {
        (self.rewritten && self.hidden > 0).then_some((1.3, 0.1))
    }

    pub fn refuse_if_rewritten(&self, method: &str) -> Result<(), Error> {
        let message = || {
            format!(
                "`{method}` is not supported with {BOTH}; state the equations at index 1 for it, \
                 or for derivatives use `sensitivities`"
            )
        };
        match self.rewritten {
            true => Err(Error::new(ErrorKind::Unsupported, message())),
            false => Ok(()),
        }
    }
}
