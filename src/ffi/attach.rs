//! Giving IDA the linear solver that the plan names.

use std::ptr;

use super::integrator::Integrator;
use super::linear_solver::LinearSolver;
use super::matrix::Matrix;
use super::quirks;
use super::sys::*;
use super::trampolines;
use crate::derivatives::Source;
use crate::error::Error;
use crate::jacobian::Layout;
use crate::linear::{KrylovPlan, Plan, Preconditioner, Scheme};
use crate::memory::rehearse;
use crate::problem::{Krylov, Options, Provided};

impl Integrator {
    /// Becomes a new integrator for another plan, with the same `state`. Call `restart` next.
    pub fn follow(
        &mut self,
        plan: &Plan,
        options: &Options,
        provided: Provided,
    ) -> Result<(), Error> {
        let mut new = Self::new(self.len(), options, provided, plan)?;
        let (y, yp) = new.state_mut();
        y.copy_from_slice(self.state().0);
        yp.copy_from_slice(self.state().1);
        *self = new;
        Ok(())
    }

    pub(super) fn attach_linear_solver(
        &mut self,
        plan: &Plan,
        provided: Provided,
    ) -> Result<(), Error> {
        let (mem, context, n) = (self.mem.0, self.context.raw(), self.len());
        if let Scheme::Krylov(krylov) = plan.scheme {
            return self.attach_krylov(krylov, plan.source, provided);
        }
        quirks::check_countable(plan.layout().map_or(0, |layout| layout.len(n)))?;
        let matrix = self.matrix.insert(Matrix::new(n, plan.layout(), context)?);
        let solver = match plan.scheme {
            Scheme::Stock(layout) => {
                LinearSolver::stock(layout, matrix, &self.shared.vectors, context)?
            }
            _ => LinearSolver::delegating(self.shared.user_data(), context)?,
        };
        let (matrix, solver) = (matrix.raw(), self.linear_solver.insert(solver).raw());
        // SAFETY: `self` keeps both until after IDA is freed.
        unsafe {
            self.check(IDASetLinearSolver(mem, solver, matrix))?;
            if plan.source != Source::Ida || plan.layout().is_none() {
                self.check(IDASetJacFn(mem, Some(trampolines::jacobian)))?;
            }
        }
        Ok(())
    }

    fn attach_krylov(
        &mut self,
        plan: KrylovPlan,
        source: Source,
        provided: Provided,
    ) -> Result<(), Error> {
        let (mem, n) = (self.mem.0, self.len());
        let solver = LinearSolver::krylov(plan, &self.shared.vectors, self.context.raw())?;
        let solver = self.linear_solver.insert(solver).raw();
        // SAFETY: `self` keeps the solver until after IDA is freed, and the widths are below `n`.
        unsafe {
            self.check(IDASetLinearSolver(mem, solver, ptr::null_mut()))?;
            let ours = matches!(plan.preconditioner, Some(Preconditioner::Ilu(_)));
            if ours || plan.preconditioner == Some(Preconditioner::User) {
                let setup = (ours || provided.prec_setup).then_some(trampolines::prec_setup as _);
                self.check(IDASetPreconditioner(
                    mem,
                    setup,
                    Some(trampolines::prec_solve),
                ))?;
            }
            if source != Source::Ida {
                let setup = provided
                    .jac_times_setup
                    .then_some(trampolines::jac_times_setup as _);
                self.check(IDASetJacTimes(mem, setup, Some(trampolines::jac_times)))?;
            }
            if let Some(Preconditioner::Band { kept, assumed }) = plan.preconditioner {
                let (lower, upper) = kept;
                assert!(lower.max(upper).max(assumed.0).max(assumed.1) < n);
                let entries = Layout::Band { lower, upper }.len(n);
                quirks::check_countable(entries)?;
                rehearse(entries.saturating_add(8 * n))?;
                let [n, mudq, mldq, mukeep, mlkeep] =
                    [n, assumed.1, assumed.0, upper, lower].map(|x| x as sunindextype);
                let local = Some(trampolines::local_residual as _);
                self.check(IDABBDPrecInit(
                    mem, n, mudq, mldq, mukeep, mlkeep, 0.0, local, None,
                ))?;
                self.band_preconditioner_calls = Some(0);
            }
        }
        // GMRES allocates when it is first initialised, and crashes if it cannot. So that happens
        // now, right after a rehearsal. Each vector comes with a header and some padding.
        let bases = match plan.method {
            Krylov::Gmres => 1,
            Krylov::Fgmres => 2,
            Krylov::Bicgstab | Krylov::Tfqmr => return Ok(()),
        };
        let maxl = plan.maxl;
        rehearse((maxl + 1).saturating_mul(bases * (n + 1024) + maxl))?;
        // SAFETY: the solver has its product and its preconditioner. IDA may initialise it again.
        self.check(unsafe { SUNLinSolInitialize(solver) })
    }
}
