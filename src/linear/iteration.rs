//! Our part in the linear algebra of IDA's Newton iteration.

use super::lean_solver::LeanSolver;
use super::pattern_solver::PatternSolver;
use super::plan::{Plan, Preconditioner, Scheme, Trust};
use crate::derivatives::{Differencing, IterationMatrix};
use crate::error::Error;
use crate::jacobian::Layout;
use crate::kernels::{Ilu, StoredLu};
use crate::memory;
use crate::problem::{Checked, Linearization, Options, Provided, Refusal};
use crate::results::{LinSolverUsed, Stats};

pub(crate) struct Linear {
    pub plan: Plan,
    jacobian: IterationMatrix,
    lu: Lu,
    /// For a solver on a pattern: the error allowed in each variable, where it was last evaluated.
    allowed: Vec<f64>,
    /// And the time there.
    evaluated_at: f64,
}

#[allow(clippy::large_enum_variant, reason = "a solver has only one")]
enum Lu {
    /// SUNDIALS does the work.
    Elsewhere,
    Stored(StoredLu),
    Lean(LeanSolver),
    Pattern(PatternSolver),
    /// A preconditioner, with the entries of the pattern that it was made for.
    Incomplete(Box<Ilu>, usize),
}

impl Linear {
    pub fn new(n: usize, options: &Options, provided: Provided) -> Result<Self, Error> {
        let (plan, isa) = (Plan::new(n, options, provided), options.isa);
        let lu = match plan.scheme {
            Scheme::Stock(_) | Scheme::Krylov(_) => Lu::Elsewhere,
            Scheme::Stored(layout) => Lu::Stored(StoredLu::new(n, layout, isa)?),
            Scheme::Lean => Lu::Lean(LeanSolver::default()),
            Scheme::OnPattern { always_sparse } => Lu::Pattern(PatternSolver::new(always_sparse)),
        };
        let jacobian = IterationMatrix::default();
        Ok(Self {
            plan,
            jacobian,
            lu,
            allowed: Vec::new(),
            evaluated_at: f64::NAN,
        })
    }

    /// Changes to [`Plan::repaired`], for good. The integrator must then follow the new plan.
    pub fn repair(&mut self, trust: Trust) {
        self.plan = Plan::repaired(trust);
        self.lu = Lu::Pattern(PatternSolver::default());
        self.jacobian.forget_written();
        self.jacobian.differentiator.differencing = match trust {
            Trust::Careful => Differencing::Careful,
            _ => Differencing::OneSided,
        };
    }

    /// Forgets whatever could make the next run differ from that of a new solver.
    pub fn reset(&mut self) {
        self.jacobian.reset();
        let same_pattern = self.jacobian.sparse().is_some();
        match &mut self.lu {
            Lu::Pattern(solver) => solver.reset(same_pattern),
            Lu::Lean(solver) if !same_pattern => *solver = LeanSolver::default(),
            Lu::Incomplete(..) if !same_pattern => self.lu = Lu::Elsewhere,
            _ => {}
        }
    }

    /// Adds what IDA does not know of to its counters.
    pub fn count(&self, stats: &mut Stats) {
        stats.lin_res_evals += self.jacobian.calls();
        stats.linear_solver = match &self.lu {
            Lu::Pattern(solver) => {
                *stats = stats.after(&solver.stats);
                solver.used()
            }
            Lu::Lean(_) => Some(LinSolverUsed::of(Some(Layout::Dense), false)),
            _ => Some(LinSolverUsed::of(self.plan.layout(), false)),
        };
    }

    /// Evaluates the Jacobian for a step of this signed size and these error weights, into IDA's zeroed
    /// `matrix` if it has one.
    pub fn evaluate(
        &mut self,
        problem: &mut Checked<'_>,
        at: &Linearization<'_>,
        (step, weights): (f64, &[f64]),
        matrix: &mut [f64],
    ) -> Result<(), Refusal> {
        if let Lu::Lean(_) = self.lu {
            return (self.jacobian).evaluate_lean(problem, self.plan.source, at, step, weights);
        }
        if let Lu::Pattern(solver) = &self.lu {
            // Beside a factorisation, a Jacobian costs too little to be worth saving. And when IDA
            // comes back from a failed step, the last matrix may be to blame.
            let advances = (at.t - std::mem::replace(&mut self.evaluated_at, at.t)) * step > 0.0;
            self.jacobian.differentiator.is_thrifty =
                advances && solver.used() == Some(LinSolverUsed::Krylov);
            let allowed = |(j, &y)| problem.tolerances.allowed(j, y);
            memory::refill(&mut self.allowed, at.y.iter().enumerate().map(allowed))?;
        }
        let stored = self.plan.layout().map(|layout| (layout, matrix));
        (self.jacobian).evaluate(problem, self.plan.source, at, step, stored)
    }

    /// The Jacobian's product with `v`, for a Krylov method.
    pub fn multiply(
        &mut self,
        problem: &mut Checked<'_>,
        at: &Linearization<'_>,
        v: &[f64],
        jv: &mut [f64],
    ) -> Result<(), Refusal> {
        self.jacobian.multiply(problem, self.plan.source, at, v, jv)
    }

    /// Gives `false` if the preconditioner is singular.
    pub fn set_up_preconditioner(
        &mut self,
        problem: &mut Checked<'_>,
        at: &Linearization<'_>,
    ) -> Result<bool, Refusal> {
        let Some(Preconditioner::Ilu(source)) = self.plan.preconditioner() else {
            return problem.prec_setup(at).map(|()| true);
        };
        let step = if at.cj == 0.0 { 0.0 } else { at.cj.recip() };
        self.jacobian.evaluate(problem, source, at, step, None)?;
        let matrix = self.jacobian.sparse().expect("it has been evaluated");
        let (pattern, team) = (&matrix.pattern, &problem.options.team);
        if !matches!(self.lu, Lu::Incomplete(_, len) if len == pattern.len()) {
            let (what, remedy) = ("the incomplete LU", "use `band_preconditioner`");
            (problem.options).check_matrix_size(
                what,
                pattern.dim(),
                Ilu::entries(pattern),
                remedy,
            )?;
            self.lu = Lu::Elsewhere;
            self.lu = Lu::Incomplete(
                Box::new(Ilu::new(pattern, problem.options.isa, team)?),
                pattern.len(),
            );
        }
        let allowed = |(j, &y)| problem.tolerances.allowed(j, y).max(f64::MIN_POSITIVE);
        team.extend(at.y.iter().enumerate().map(allowed), &mut self.allowed)?;
        let Lu::Incomplete(ilu, _) = &mut self.lu else {
            return Ok(false);
        };
        let is_sound = team.all(ilu.factor(matrix, |j| self.allowed[j]));
        if is_sound {
            ilu.join(matrix);
        }
        Ok(is_sound)
    }

    pub fn precondition(
        &mut self,
        problem: &mut Checked<'_>,
        at: &Linearization<'_>,
        r: &[f64],
        z: &mut [f64],
    ) -> Result<(), Refusal> {
        let Lu::Incomplete(ilu, _) = &mut self.lu else {
            return problem.prec_solve(at, r, z);
        };
        ilu.enter(r, z);
        ilu.leave(z);
        Ok(())
    }

    /// Factors the Jacobian last evaluated. Gives `false` if it is singular.
    pub fn factor(&mut self, matrix: &mut [f64], options: &Options) -> Result<bool, Error> {
        if let (Lu::Lean(solver), Some(store)) = (&mut self.lu, &mut self.jacobian.collected) {
            return Ok(solver.factor(store, options.isa)?);
        }
        match (&mut self.lu, self.jacobian.sparse()) {
            (Lu::Stored(lu), _) => Ok(lu.factor(matrix).is_ok()),
            (Lu::Pattern(lu), Some(sparse)) => lu.factor(sparse, |j| self.allowed[j], options),
            _ => Ok(false),
        }
    }

    /// Gives `false` if it cannot, so that IDA tries a shorter step.
    #[inline]
    pub fn solve(
        &mut self,
        matrix: &[f64],
        b: &[f64],
        x: &mut [f64],
        options: &Options,
    ) -> Result<bool, Error> {
        /// Newton's method keeps each matrix until it is about a fifth off. But what a solve
        /// leaves in algebraic variables is noise to the error test, and at 1 % it costs steps.
        const ACCURACY: f64 = 3e-3;
        if let Lu::Stored(lu) = &mut self.lu {
            lu.solve(matrix, Some(b), x);
            return Ok(true);
        }
        if let (Lu::Lean(solver), Some(store)) = (&mut self.lu, &self.jacobian.collected) {
            solver.solve(store, b, x);
            return Ok(true);
        }
        match (&mut self.lu, self.jacobian.sparse()) {
            (Lu::Pattern(solver), Some(sparse)) => solver.solve(sparse, b, x, ACCURACY, options),
            _ => Ok(false),
        }
    }
}
