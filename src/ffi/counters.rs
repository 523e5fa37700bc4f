//! Reading IDA's counters.

use std::ffi::c_long;

use super::integrator::Integrator;
use super::krylov::Guarding;
use super::linear_solver::LinearSolver;
use super::probe::{Getter, read};
use super::sys::*;
use crate::results::Stats;

impl Integrator {
    fn read<T: Default>(&self, getter: Getter<T>) -> T {
        // SAFETY: `mem` is live. The getters of optional parts are used only where those exist.
        unsafe { read(self.mem.0, getter) }
    }

    fn count(&self, getter: Getter<c_long>) -> u64 {
        self.read(getter) as u64
    }

    /// Restarts the counters that IDA does not.
    pub(super) fn reset_own_counts(&mut self) {
        if let Some(guarding) = self
            .linear_solver
            .as_mut()
            .and_then(LinearSolver::guarding_mut)
        {
            guarding.guard.restart();
            guarding.spent = [0; 3];
        }
        if self.band_preconditioner_calls.is_some() {
            self.band_preconditioner_calls = Some(self.count(IDABBDPrecGetNumGfnEvals));
        }
    }

    fn guarding(&self) -> Option<&Guarding> {
        self.linear_solver.as_ref()?.guarding()
    }

    /// The time at which a Krylov method's test was found to misjudge the error, once.
    #[inline]
    pub fn take_krylov_news(&mut self) -> Option<f64> {
        self.linear_solver
            .as_mut()?
            .guarding_mut()?
            .guard
            .news
            .take()
    }

    /// The steps that Newton's method, and that the error test, has rejected since the last `restart`.
    pub fn failures(&self) -> [u64; 2] {
        // Earlier releases count a broken constraint as a failure of Newton's method.
        #[cfg(sundials_counts_constraint_fails)]
        let constraint_fails = self.count(sundials_sys::IDAGetNumConstraintFails);
        #[cfg(not(sundials_counts_constraint_fails))]
        let constraint_fails = 0;
        [
            self.count(IDAGetNumStepSolveFails) + constraint_fails,
            self.count(IDAGetNumErrTestFails),
        ]
    }

    /// The figures since the last `restart`.
    pub fn stats(&self) -> Stats {
        let mut stats = Stats {
            steps: self.count(IDAGetNumSteps),
            res_evals: self.count(IDAGetNumResEvals),
            lin_setups: self.count(IDAGetNumLinSolvSetups),
            err_test_fails: self.count(IDAGetNumErrTestFails),
            nonlin_iters: self.count(IDAGetNumNonlinSolvIters),
            nonlin_conv_fails: self.count(IDAGetNumNonlinSolvConvFails),
            step_solve_fails: self.count(IDAGetNumStepSolveFails),
            root_evals: self.count(IDAGetNumGEvals),
            current_time: self.read(IDAGetCurrentTime),
            ..Stats::default()
        };
        // A restart leaves the linear solver's counters stale until IDA next does any work.
        if stats.res_evals > 0 {
            stats.jac_evals = self.count(IDAGetNumJacEvals);
            stats.lin_res_evals = self.count(IDAGetNumLinResEvals);
            stats.lin_iters = self.count(IDAGetNumLinIters);
            stats.lin_conv_fails = self.count(IDAGetNumLinConvFails);
            stats.prec_evals = self.count(IDAGetNumPrecEvals);
            stats.prec_solves = self.count(IDAGetNumPrecSolves);
            stats.jtimes_evals = self.count(IDAGetNumJtimesEvals);
            stats.jtsetup_evals = self.count(IDAGetNumJTSetupEvals);
            let [calls, products, solves] =
                self.guarding().map_or([0; 3], |guarding| guarding.spent);
            stats.lin_res_evals -= calls;
            stats.jtimes_evals -= products;
            stats.prec_solves -= solves;
            stats.audit_res_evals = calls;
        }
        // And these until its next step.
        if stats.steps > 0 {
            stats.last_order = self.read(IDAGetLastOrder) as u64;
            stats.current_order = self.read(IDAGetCurrentOrder) as u64;
            stats.initial_step = self.read(IDAGetActualInitStep);
            stats.last_step = self.read(IDAGetLastStep);
            stats.current_step = self.read(IDAGetCurrentStep);
        }
        if let Some(before) = self.band_preconditioner_calls {
            stats.prec_res_evals = self.count(IDABBDPrecGetNumGfnEvals) - before;
        }
        if self.integrals.is_some() {
            stats.quad_evals = self.count(IDAGetQuadNumRhsEvals);
        }
        if self.shared.newton_output.get().is_some() {
            stats.sens_res_evals = self.count(IDAGetSensNumResEvals);
        }
        stats
    }
}
