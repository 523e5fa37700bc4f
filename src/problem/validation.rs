//! The checks on options: alone, together, and against the size of a start.

use std::collections::HashMap;

use super::inputs::{MAX_LIST, check_finite, check_time};
use super::linsolver::{Krylov, Method};
use super::options::{InitCond, Kernels, Options};
use super::provided::Provided;
use crate::error::{Error, ErrorKind, require};
use crate::jacobian::Layout;
use crate::memory::OutOfMemory;
use crate::names::{Bytes, Names, Number};

/// More retries than this only hide a failure, for a long time.
const MAX_RETRIES: usize = 1000;

/// The most root functions, and the most integrands. Each takes some 150 bytes.
const MAX_FUNCTIONS: usize = 1 << 24;

impl Options {
    /// All that can be checked before the size of the problem is known.
    pub fn validate(&self, provided: Provided) -> Result<(), Error> {
        self.validate_names()?;
        self.tolerances.validate(&self.names)?;
        self.validate_ranges()?;
        self.validate_linear_algebra(provided)?;
        self.validate_events(provided)?;
        self.validate_params(provided)?;
        require!(
            !self.exclude_algebraic || self.team.any(!self.algebraic.is_empty()),
            "`exclude_algvar_from_error` is set, but no variable is marked algebraic; list them \
             with `algebraic_vars_idx`"
        );
        let mut neighbours = self.constraints.windows(2);
        if let Some(pair) = neighbours.find(|pair| pair[0].0 == pair[1].0 && pair[0] != pair[1]) {
            let (variable, first, second) =
                (self.names.entry("y", pair[0].0), pair[0].1, pair[1].1);
            return Err(crate::error::invalid!(
                "`constraints` makes {variable} both {first:?} and {second:?}; keep one"
            ));
        }
        Ok(())
    }

    fn validate_names(&self) -> Result<(), Error> {
        let names = self.names.all().unwrap_or_default();
        let mut seen = HashMap::new();
        seen.try_reserve(names.len())
            .map_err(|_| OutOfMemory::of::<(&str, usize)>(names.len()))?;
        for (index, name) in names.iter().enumerate() {
            if let Some(earlier) = seen.insert(name.as_str(), index) {
                return Err(crate::error::invalid!(
                    "variables {earlier} and {index} are both named {name:?}; give each its own name"
                ));
            }
        }
        check_finite("mass", &self.masses, &self.names)
    }

    fn validate_ranges(&self) -> Result<(), Error> {
        for (option, value, most) in [
            ("order", self.order, 5),
            ("max_nonlin_iters", self.max_nonlin_iters, MAX_RETRIES),
            ("max_conv_fails", self.max_conv_fails, MAX_RETRIES),
            ("max_err_test_fails", self.max_err_test_fails, MAX_RETRIES),
        ] {
            let value = value.unwrap_or(1);
            require!(
                (1..=most).contains(&value),
                "{option} is {value}; give a number from 1 to {most}"
            );
        }
        for (option, value) in [
            ("max_steps", self.max_steps),
            ("checkpoint_steps", self.checkpoint_steps),
        ] {
            require!(
                value != Some(0),
                "{option} is 0; give 1 or more, or `usize::MAX` for no limit"
            );
        }
        for (option, value) in [
            ("first_step_size", self.first_step_size),
            ("max_step_size", self.max_step_size),
            ("min_step_size", self.min_step_size),
            ("nonlin_conv_coef", self.nonlin_conv_coef),
            ("quadrature_atol", self.quadrature_atol),
        ] {
            let value = value.unwrap_or(1.0);
            require!(
                (1e-300..=1e300).contains(&value),
                "{option} is {}; give a positive, finite number (in a backward run too), or leave \
                 it unset",
                Number(value)
            );
        }
        let smallest = ("min_step_size", self.min_step_size);
        let first = ("first_step_size", self.first_step_size);
        let largest = ("max_step_size", self.max_step_size);
        for pair in [(smallest, largest), (smallest, first)] {
            if let ((low_option, Some(low)), (high_option, Some(high))) = pair {
                require!(
                    low <= high,
                    "{low_option} ({}) exceeds {high_option} ({}); lower the first or raise the second",
                    Number(low),
                    Number(high)
                );
            }
        }
        let offset = self.initcond_offset.unwrap_or(1.0);
        require!(
            (1e-290..=1e290).contains(&offset.abs()),
            "compute_initcond_t0 is {}; give a finite, non-zero offset, such as 0.01",
            Number(offset)
        );
        Ok(())
    }

    fn validate_linear_algebra(&self, provided: Provided) -> Result<(), Error> {
        let solver = &self.linsolver;
        solver.validate()?;
        for (callback, given) in [
            ("prec_setupfn", provided.prec_setup),
            ("prec_solvefn", provided.prec_solve),
            ("jac_times_setupfn", provided.jac_times_setup),
            ("jac_times_vecfn", provided.jac_times),
        ] {
            require!(
                !given || solver.is_krylov(),
                "`{callback}` is set, but the linear solver is a direct one and would never call \
                 it; remove it, or set `linsolver(LinSolver::spgmr())`"
            );
        }
        for (option, given) in [
            ("jacfn", provided.jacobian),
            ("sparsity", self.sparsity.is_some()),
        ] {
            require!(
                !given || !solver.is_krylov() || solver.ilu,
                "`{option}` is set, but a Krylov solver stores no matrix; remove it (see \
                 `jac_times_vecfn`), or use a direct solver such as `LinSolver::auto()`"
            );
        }
        require!(
            !provided.prec_setup || provided.prec_solve,
            "`prec_setupfn` is set without `prec_solvefn`; add that, or remove this"
        );
        require!(
            !provided.jac_times_setup || provided.jac_times,
            "`jac_times_setupfn` is set without `jac_times_vecfn`; add that, or remove this"
        );
        require!(
            !provided.prec_solve || solver.kept_band.is_none(),
            "both `prec_solvefn` and `band_preconditioner` are set; keep one preconditioner"
        );
        require!(
            !solver.ilu || !provided.prec_solve && solver.kept_band.is_none(),
            "`ilu_preconditioner` is set beside `prec_solvefn` or `band_preconditioner`; keep one \
             preconditioner"
        );
        let uses_pattern = solver.uses_pattern();
        require!(
            !matches!(solver.method, Method::Dense | Method::Band { .. })
                || !provided.jacobian
                || self.sparsity.is_none(),
            "with `jacfn` and the dense or band solver, `sparsity` would have no effect; remove \
             it, or use `LinSolver::auto()`"
        );
        require!(
            !uses_pattern || self.kernels != Kernels::Stock,
            "`Kernels::Stock` has no factorisation for `LinSolver::auto()` or `sparse()`; use the \
             default kernels, or another linear solver"
        );
        Ok(())
    }

    fn validate_events(&self, provided: Provided) -> Result<(), Error> {
        if provided.roots {
            self.validate_root_count(self.roots)?;
        }
        for (option, given) in [
            ("onroot", provided.onroot),
            ("root_directions", self.root_directions.is_some()),
        ] {
            require!(
                !given || provided.roots,
                "`{option}` is set without `rootfn`; add that, or remove this"
            );
        }
        self.tstop.map_or(Ok(()), |t| check_time("tstop", t))?;
        (self.stop_times.iter()).try_for_each(|&t| check_time("an entry of stop_times", t))
    }

    pub fn validate_root_count(&self, count: usize) -> Result<(), Error> {
        check_count("rootfn", count)?;
        let directions = self.root_directions.as_ref().map_or(count, Vec::len);
        require!(
            directions == count,
            "root_directions has {directions} entries, but rootfn has {count} functions; give one \
             each, with `None` for both directions"
        );
        Ok(())
    }

    fn validate_params(&self, provided: Provided) -> Result<(), Error> {
        check_finite("params", &self.params, &Names::default())?;
        require!(
            self.params.is_empty() || provided.params,
            "`params` is set, but this residual takes none; build it with `Ida::autodiff` or \
             `Ida::parametric`"
        );
        require!(
            !self.sensitivities || !self.params.is_empty(),
            "`sensitivities` is set, but there are no parameters; give them with `params`"
        );
        if let Some(scales) = &self.param_scales {
            require!(
                scales.len() == self.params.len(),
                "param_scales has {} entries, but params has {}; give one each",
                scales.len(),
                self.params.len()
            );
            for (index, &scale) in scales.iter().enumerate() {
                require!(
                    scale.is_normal() && scale > 0.0,
                    "param_scales[{index}] is {}; give a positive, finite size",
                    Number(scale)
                );
            }
        }
        require!(
            self.initial_sensitivities.is_empty() || self.initcond != Some(InitCond::Y0),
            "`initial_sensitivities` is set, but `InitCond::Y0` replaces y0; use `InitCond::Yp0`"
        );
        require!(
            self.sensitivity_count() <= MAX_LIST,
            "{} sensitivities are asked for; ask for at most {MAX_LIST}",
            self.sensitivity_count()
        );
        if provided.quadratures {
            check_count("quadratures", self.quadratures)?;
        }
        Ok(())
    }

    /// The checks that keep IDA itself from crashing.
    pub fn validate_for_ida(&self, n: usize, provided: Provided) -> Result<(), Error> {
        self.validate_ranges()?;
        self.validate_linear_algebra(provided)?;
        self.validate_params(provided)?;
        self.validate_size(n - self.hidden)?;
        self.validate_matrices(n)
    }

    /// Checks the options against a problem of `n` unknowns.
    pub fn validate_size(&self, n: usize) -> Result<(), Error> {
        require!(n > 0, "y0 is empty; give at least one variable");
        let owned = self.team.share().map_or(n, |share| share.owned);
        require!(
            owned == n,
            "y0 has {n} entries, but this rank owns {owned} unknowns; give those, without the ghosts"
        );
        let named = self.names.all().map_or(n, <[_]>::len);
        require!(
            named == n,
            "{named} variables are named, but y0 has {n} entries; give one value per name"
        );
        require!(
            self.masses.is_empty() || self.masses.len() == n,
            "{} masses are given, but y0 has {n} entries; give one value per mass",
            self.masses.len()
        );
        self.tolerances.validate_size(n)?;
        let sparsity = self.sparsity.iter().flatten();
        for (option, largest) in [
            (
                "algebraic_vars_idx",
                self.algebraic.last().copied().filter(|_| !self.rewritten),
            ),
            ("hold_idx", self.held.iter().copied().max()),
            ("constraints", self.constraints.last().map(|entry| entry.0)),
            ("sparsity", sparsity.map(|&(i, j)| i.max(j)).max()),
            (
                "initial_sensitivities",
                self.initial_sensitivities.iter().copied().max(),
            ),
        ] {
            let index = largest.unwrap_or(0);
            require!(
                index < n,
                "{option} holds the index {index}, but y0 has {n} entries; indices run from 0 to {}",
                n - 1
            );
        }
        require!(
            !self.exclude_algebraic || self.team.any(self.algebraic.len() < n) || self.rewritten,
            "`exclude_algvar_from_error` is set and every variable is algebraic, which leaves no \
             error control; turn it off"
        );
        self.validate_matrices(n)
    }

    fn validate_matrices(&self, n: usize) -> Result<(), Error> {
        let solver = self.linsolver.fitted(n);
        let band = |(lower, upper)| Layout::Band { lower, upper }.len(n);
        let leaner = "use `LinSolver::auto()`, a narrow `LinSolver::band`, or a Krylov solver";
        let (what, entries, remedy) = match solver.method {
            Method::Unset if self.kernels != Kernels::Stock => ("", 0, ""),
            Method::Dense | Method::Unset => ("a dense matrix", Layout::Dense.len(n), leaner),
            Method::Band { lower, upper } => ("the band matrix", band((lower, upper)), leaner),
            Method::Krylov(_) => {
                let maxl = solver.maxl.unwrap_or(0);
                let bases = 1 + usize::from(solver.method == Method::Krylov(Krylov::Fgmres));
                let basis = (bases * n + maxl).saturating_mul(maxl);
                let entries = basis.saturating_add(solver.kept_band.map_or(0, band));
                let remedy = "lower `maxl` or narrow the `band_preconditioner`";
                ("the Krylov solver", entries, remedy)
            }
            _ => ("", 0, ""),
        };
        self.check_matrix_size(what, n, entries, remedy)?;
        // IDAS keeps about twenty vectors for each sensitivity.
        let entries = (self.sensitivity_count().saturating_mul(20)).saturating_mul(n.max(32));
        let remedy = "ask for fewer, or use `Ida::gradient`";
        self.check_matrix_size("the set of sensitivities", n, entries, remedy)
    }

    pub fn check_matrix_size(
        &self,
        what: &str,
        n: usize,
        entries: usize,
        remedy: &str,
    ) -> Result<(), Error> {
        if entries <= self.limits.matrix_entries() {
            return Ok(());
        }
        Err(self.matrix_too_large(what, n, entries, remedy))
    }

    pub fn matrix_too_large(&self, what: &str, n: usize, entries: usize, remedy: &str) -> Error {
        let message = format!(
            "{what} for {n} unknowns needs {}, above the limit of {}; {remedy}, or raise \
             `max_matrix_bytes`",
            Bytes(entries.saturating_mul(size_of::<f64>())),
            Bytes(self.limits.matrix_bytes),
        );
        Error::new(ErrorKind::LimitExceeded, message)
    }

    /// Checks a state that a run is to start or restart from. `arguments` names its two halves.
    pub fn validate_state(&self, arguments: [&str; 2], y: &[f64], yp: &[f64]) -> Result<(), Error> {
        let [y_name, yp_name] = arguments;
        require!(
            yp.len() == y.len(),
            "{yp_name} has {} entries, but {y_name} has {}; give one derivative per variable",
            yp.len(),
            y.len()
        );
        check_finite(y_name, y, &self.names)?;
        check_finite(yp_name, yp, &self.names)?;
        for &(index, constraint) in &self.constraints {
            require!(
                constraint.allows(y[index]),
                "{} is {}, but its constraint is {constraint:?}; start on the allowed side",
                self.names.entry(y_name, index),
                Number(y[index])
            );
        }
        Ok(())
    }
}

fn check_count(callback: &str, count: usize) -> Result<(), Error> {
    require!(
        (1..=MAX_FUNCTIONS).contains(&count),
        "`{callback}` is given {count} functions; give a number from 1 to {MAX_FUNCTIONS}"
    );
    Ok(())
}
