//! A factorisation that follows a growing pattern.

use crate::error::Error;
use crate::kernels::{Choice, FactorError, Method, PatternLu, PlanError};
use crate::pattern::Pattern;
use crate::problem::Options;
use crate::results::LinSolverUsed;

pub(super) struct PatternSolver {
    choice: Choice,
    /// With the number of entries that it was planned for. Patterns only grow, so that names one.
    planned: Option<(PatternLu, usize)>,
}

impl PatternSolver {
    pub fn new(choice: Choice) -> Self {
        Self {
            choice,
            planned: None,
        }
    }

    /// Prepares for a new run, on the same pattern or on one yet to be found.
    pub fn reset(&mut self, same_pattern: bool) {
        match &mut self.planned {
            Some((lu, _)) if same_pattern => lu.reset(),
            planned => *planned = None,
        }
    }

    /// Gives `false` if the matrix is singular.
    pub fn factor(
        &mut self,
        pattern: &Pattern,
        values: &[f64],
        options: &Options,
    ) -> Result<bool, Error> {
        self.planned
            .take_if(|(_, entries)| *entries != pattern.len());
        let (lu, _) = match &mut self.planned {
            Some(planned) => planned,
            empty => empty.insert((plan(pattern, self.choice, options)?, pattern.len())),
        };
        match lu.factor(values) {
            Ok(()) => Ok(true),
            Err(FactorError::Singular) => Ok(false),
            Err(FactorError::OutOfMemory(refused)) => Err(refused.into()),
        }
    }

    pub fn solve(&mut self, b: &mut [f64]) {
        match &mut self.planned {
            Some((lu, _)) => lu.solve(b),
            None => b.fill(f64::NAN),
        }
    }

    #[inline]
    pub fn solve_into(&mut self, b: &[f64], x: &mut [f64]) {
        match &mut self.planned {
            Some((lu, _)) => lu.solve_into(b, x),
            None => x.fill(f64::NAN),
        }
    }

    pub fn used(&self) -> Option<LinSolverUsed> {
        Some(match self.planned.as_ref()?.0.method() {
            Method::Dense => LinSolverUsed::Dense,
            Method::Band {
                lower,
                upper,
                reordered,
            } => LinSolverUsed::Band {
                lower,
                upper,
                reordered,
            },
            Method::Sparse => LinSolverUsed::Sparse,
        })
    }
}

fn plan(pattern: &Pattern, choice: Choice, options: &Options) -> Result<PatternLu, Error> {
    let (isa, max_entries) = (options.isa, options.limits.matrix_entries());
    PatternLu::new(pattern, choice, isa, max_entries).map_err(|error| match error {
        PlanError::OutOfMemory(refused) => refused.into(),
        PlanError::TooLarge { entries } => {
            let remedy = match cfg!(feature = "sparse") {
                true => "use a Krylov solver",
                false => "turn on the feature `sparse`, use a Krylov solver",
            };
            options.matrix_too_large("the smallest factorisation", pattern.dim(), entries, remedy)
        }
    })
}
