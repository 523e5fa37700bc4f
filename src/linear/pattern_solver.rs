//! Solving with a matrix on a growing pattern: by LU, or where the factors would be too large or
//! slow, by GMRES with an incomplete LU.

use super::shared_solver::SharedSolver;
use crate::error::Error;
use crate::kernels::{FactorError, GmresGoal, GmresSeries, Ilu, PatternLu};
use crate::problem::Options;
use crate::results::{LinSolverUsed, Stats};
use crate::structure::{Pattern, SparseMatrix};

/// Factors are slow once they have this many times the entries of the matrix, as on a 3-D mesh, and
/// also more than `ALWAYS_QUICK` entries.
const SLOW_FILL: usize = 20;
const ALWAYS_QUICK: usize = 1_000_000;

#[derive(Default)]
pub(crate) struct PatternSolver {
    always_sparse: bool,
    /// Slow factors are accepted, since GMRES has failed.
    patient: bool,
    /// Why GMRES has to go on even so.
    refused: Option<FactorError>,
    route: Route,
    /// The entries of the pattern that the route was chosen for.
    len: usize,
    /// The Krylov counters.
    pub stats: Stats,
}

#[derive(Default)]
enum Route {
    #[default]
    Undecided,
    Direct(PatternLu),
    /// With whether the incomplete factors are sound.
    Iterative(Box<(Ilu, GmresSeries)>, bool),
    Shared(Box<SharedSolver>),
}

impl PatternSolver {
    pub fn new(always_sparse: bool) -> Self {
        Self {
            always_sparse,
            ..Self::default()
        }
    }

    /// Prepares for a new run, on the same pattern or on one yet to be found.
    pub fn reset(&mut self, same_pattern: bool) {
        self.stats = Stats::default();
        match &mut self.route {
            _ if !same_pattern || self.patient => *self = Self::new(self.always_sparse),
            Route::Direct(lu) => lu.reset(),
            Route::Shared(_) => self.route = Route::Undecided,
            _ => {}
        }
    }

    pub fn used(&self) -> Option<LinSolverUsed> {
        match &self.route {
            Route::Undecided => None,
            Route::Direct(lu) => lu.used(),
            Route::Iterative(..) | Route::Shared(_) => Some(LinSolverUsed::Krylov),
        }
    }

    /// `size(j)` is the error allowed in unknown `j`. Gives `false` if the matrix is singular.
    pub fn factor(
        &mut self,
        matrix: &SparseMatrix,
        size: impl Fn(usize) -> f64,
        options: &Options,
    ) -> Result<bool, Error> {
        let factored = self.try_factor(matrix, size, options);
        outcome(factored, matrix, options)
    }

    fn try_factor(
        &mut self,
        matrix: &SparseMatrix,
        size: impl Fn(usize) -> f64,
        options: &Options,
    ) -> Result<(), FactorError> {
        if options.team.is_shared() && matches!(self.route, Route::Undecided) {
            self.route = Route::Shared(Box::default());
        }
        if let Route::Shared(solver) = &mut self.route {
            self.stats.prec_evals += 1;
            return solver.factor(matrix, &size, options);
        }
        let (pattern, limit) = (&matrix.pattern, options.limits.matrix_entries());
        let [fits, may_guess] = GmresSeries::VECTORS
            .map(|vectors| Ilu::entries(pattern) + vectors * pattern.dim() <= limit);
        let may_iterate = !self.always_sparse && fits;
        if std::mem::replace(&mut self.len, pattern.len()) != pattern.len() {
            let quick = pattern.len().saturating_mul(SLOW_FILL).max(ALWAYS_QUICK);
            let limit = if may_iterate && !self.patient {
                limit.min(quick)
            } else {
                limit
            };
            // Factors that were too large have not become smaller.
            self.route = match self.route {
                Route::Iterative(..) if may_iterate => Route::Undecided,
                _ if may_iterate && !self.patient && has_slow_part(pattern)? => Route::Undecided,
                _ => Route::Direct(PatternLu::new(self.always_sparse, options.isa, limit)),
            };
        }
        if let Route::Direct(lu) = &mut self.route {
            match lu.factor(matrix) {
                Err(FactorError::TooLarge { .. }) if may_iterate => {
                    // If it was the pivots that made them grow, the next run must decide afresh.
                    self.patient |= lu.used().is_some();
                    self.route = Route::Undecided;
                }
                factored => return factored,
            }
        }
        if let Route::Undecided = self.route {
            self.route = Route::Iterative(
                Box::new((
                    Ilu::new(pattern, options.isa, &options.team)?,
                    GmresSeries::default(),
                )),
                false,
            );
        }
        if let Route::Iterative(parts, sound) = &mut self.route {
            self.stats.prec_evals += 1;
            parts.1.begin(may_guess);
            *sound = parts.0.factor(matrix, size);
            if *sound {
                return Ok(());
            }
        }
        self.fall_back(matrix, options)
    }

    /// Turns from GMRES to factors of any size within the limit.
    fn fall_back(&mut self, matrix: &SparseMatrix, options: &Options) -> Result<(), FactorError> {
        self.refused.map_or(Ok(()), Err)?;
        self.patient = true;
        let mut lu = PatternLu::new(false, options.isa, options.limits.matrix_entries());
        let factored = lu.factor(matrix);
        match factored {
            Err(FactorError::TooLarge { .. }) => self.refused = factored.err(),
            _ => self.route = Route::Direct(lu),
        }
        factored
    }

    /// Solves with the `matrix` last factored, to a relative error of about `accuracy` or better.
    /// Gives `false` if it cannot.
    #[inline]
    pub fn solve(
        &mut self,
        matrix: &SparseMatrix,
        b: &[f64],
        x: &mut [f64],
        accuracy: f64,
        options: &Options,
    ) -> Result<bool, Error> {
        match &mut self.route {
            Route::Direct(lu) => Ok(lu.solve(b, x)),
            _ => self.iterate(matrix, b, x, accuracy, options),
        }
    }

    fn iterate(
        &mut self,
        matrix: &SparseMatrix,
        b: &[f64],
        x: &mut [f64],
        accuracy: f64,
        options: &Options,
    ) -> Result<bool, Error> {
        /// A mesh of a million takes a quarter of this for each digit.
        const ITERATIONS_PER_DIGIT: f64 = 80.0;
        let effort = if self.refused.is_some() { 5.0 } else { 1.0 };
        let iterations = (effort * ITERATIONS_PER_DIGIT * (-accuracy.log10()).max(1.0)) as usize;
        let goal = GmresGoal {
            absolute: f64::INFINITY,
            relative: accuracy,
            iterations,
        };
        let (ilu, gmres) = match &mut self.route {
            Route::Iterative(parts, true) => &mut **parts,
            Route::Shared(solver) => {
                return solver.solve(matrix, (b, x), goal, options, &mut self.stats);
            }
            _ => return Ok(false),
        };
        ilu.enter(b, x);
        let reached = gmres.solve::<Error>(options.isa, &options.team, x, goal, |v, product| {
            options.interrupt.check()?;
            ilu.apply(v, product);
            Ok(())
        })?;
        ilu.leave(x);
        self.stats.lin_iters += reached.iterations as u64;
        self.stats.prec_solves += reached.iterations as u64 + 1;
        if reached.error <= accuracy * reached.solution_norm {
            return Ok(true);
        }
        self.stats.lin_conv_fails += 1;
        match (self.refused.is_some(), self.fall_back(matrix, options)) {
            (_, Err(FactorError::OutOfMemory(refused))) => Err(refused.into()),
            (true, _) => Ok(false),
            (false, _) => self.solve(matrix, b, x, accuracy, options),
        }
    }
}

/// Whether even a small part has slow factors, which spares a large mesh the search for an ordering.
fn has_slow_part(pattern: &Pattern) -> Result<bool, FactorError> {
    const PART: usize = 1 << 14;
    if pattern.dim() < 3 * PART {
        return Ok(false);
    }
    let part = pattern.neighbourhood(PART)?;
    Ok(!PatternLu::fits(&part, SLOW_FILL * part.len())?)
}

/// Gives `false` if the matrix was singular.
pub(crate) fn outcome(
    factored: Result<(), FactorError>,
    matrix: &SparseMatrix,
    options: &Options,
) -> Result<bool, Error> {
    match factored {
        Ok(()) => Ok(true),
        Err(FactorError::Singular) => Ok(false),
        Err(FactorError::OutOfMemory(refused)) => Err(refused.into()),
        Err(FactorError::TooLarge { entries }) => {
            let remedy = match cfg!(feature = "sparse") {
                true => "use a Krylov solver",
                false => "turn on the feature `sparse`, use a Krylov solver",
            };
            let n = matrix.pattern.dim();
            Err(options.matrix_too_large("the smallest factorisation", n, entries, remedy))
        }
    }
}

#[cfg(all(test, feature = "sparse"))]
mod tests {
    use super::*;

    #[test]
    fn a_part_tells_a_mesh_in_three_dimensions_from_others() {
        const N: usize = 64_000;
        let is_slow = |steps: &[usize]| {
            let links = (0..N).flat_map(|k| steps.iter().map(move |step| (k, k + step)));
            let entries = links.filter(|link| link.1 < N);
            let pattern = Pattern::from_entries(N, entries.flat_map(|(i, j)| [(i, j), (j, i)]));
            has_slow_part(&pattern.unwrap()).ok().unwrap()
        };
        assert!(is_slow(&[0, 1, 40, 1600]));
        assert!(!is_slow(&[0, 1, 250]) && !is_slow(&[0, 1]) && !is_slow(&[0]));
    }
}
