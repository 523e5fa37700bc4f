//! The iteration matrix of the direct solvers: where it comes from, and how it is factored.

use super::pattern_solver::PatternSolver;
use crate::autodiff::{Point, Weights};
use crate::error::Error;
use crate::jacobian::{Collected, Jacobian, Layout};
use crate::kernels::{BandLu, DenseLu};
use crate::pattern::Pattern;
use crate::problem::{
    Checked, Differentiator, Kernels, Linearization, Method, Options, Provided, Refusal,
};
use crate::results::LinSolverUsed;

pub(super) struct Linear {
    layout: Option<Layout>,
    hand_written: bool,
    /// The Jacobian, when nobody wrote it and IDA does not build it.
    differentiator: Differentiator,
    /// A hand-written Jacobian for a solver that works on a pattern.
    collected: Option<Collected>,
    /// How often that pattern has grown. The first call always makes it grow.
    growths: usize,
    factors: Factors,
}

#[allow(
    clippy::large_enum_variant,
    reason = "a solver has one, and reads it in every iteration"
)]
enum Factors {
    /// SUNDIALS does the work.
    Elsewhere,
    Dense(DenseLu),
    Band(BandLu),
    Pattern(PatternSolver),
}

impl Linear {
    pub fn new(n: usize, options: &Options, provided: Provided) -> Result<Self, Error> {
        let (choice, isa) = (options.linsolver.fitted(n), options.isa);
        let factors = match choice.method {
            Method::Krylov(_) => Factors::Elsewhere,
            _ if options.kernels == Kernels::Stock => Factors::Elsewhere,
            Method::Dense => Factors::Dense(DenseLu::new(n, isa)?),
            Method::Band { lower, upper } => Factors::Band(BandLu::new(n, lower, upper, isa)?),
            Method::Pattern(choice) => Factors::Pattern(PatternSolver::new(choice)),
        };
        Ok(Self {
            layout: choice.layout(),
            hand_written: provided.jacobian,
            differentiator: Differentiator::default(),
            collected: None,
            growths: 0,
            factors,
        })
    }

    /// Forgets whatever could make the next run differ from that of a new solver.
    pub fn reset(&mut self) {
        self.differentiator.calls = 0;
        self.differentiator.forget_growth();
        if self.growths > 1 {
            (self.collected, self.growths) = (None, 0);
        }
        let same_pattern = self.collected.is_some() || self.differentiator.matrix().is_some();
        if let Factors::Pattern(solver) = &mut self.factors {
            solver.reset(same_pattern);
        }
    }

    /// Residual calls that IDA does not know of.
    pub fn residual_calls(&self) -> u64 {
        self.differentiator.calls
    }

    pub fn used(&self) -> Option<LinSolverUsed> {
        match (&self.factors, self.layout) {
            (Factors::Pattern(solver), _) => solver.used(),
            (_, Some(Layout::Dense)) => Some(LinSolverUsed::Dense),
            (_, Some(Layout::Band { lower, upper })) => Some(LinSolverUsed::Band {
                lower,
                upper,
                reordered: false,
            }),
            (_, None) => Some(LinSolverUsed::Krylov),
        }
    }

    /// Evaluates the Jacobian for a step of signed size `step`, into IDA's zeroed `matrix` if it
    /// has one.
    pub fn evaluate(
        &mut self,
        problem: &mut Checked<'_>,
        at: &Linearization<'_>,
        step: f64,
        matrix: &mut [f64],
    ) -> Result<(), Refusal> {
        let (n, options) = (at.y.len(), problem.options);
        match self.layout {
            Some(layout) if self.hand_written => {
                return problem.jacobian(at, Jacobian::laid_out(n, layout, matrix));
            }
            None if self.hand_written => return self.collect(problem, at),
            _ => {}
        }
        let (weights, point) = (Weights::Iteration { cj: at.cj }, point(at, options));
        let increment = |j| increment(options, at, step, j);
        let found = self
            .differentiator
            .evaluate(problem, point, at.res, weights, increment)?;
        if let Some(layout) = self.layout {
            // Entries outside a band are left out, as a band asks for.
            for ((row, column), &value) in found.pattern().entries().zip(found.values()) {
                if let Some(position) = layout.position(n, row, column) {
                    matrix[position] = value;
                }
            }
        }
        Ok(())
    }

    fn collect(
        &mut self,
        problem: &mut Checked<'_>,
        at: &Linearization<'_>,
    ) -> Result<(), Refusal> {
        let options = problem.options;
        let collected = match &mut self.collected {
            Some(collected) => collected,
            empty => {
                let given = options.sparsity.iter().flatten().copied();
                let pattern = Pattern::from_entries(at.y.len(), given)?;
                empty.insert(Collected::new(pattern, options.limits.matrix_entries())?)
            }
        };
        problem.jacobian(at, Jacobian::collecting(collected))?;
        self.growths += usize::from(collected.absorb()?);
        Ok(())
    }

    /// Factors the Jacobian last evaluated. Gives `false` if it is singular.
    pub fn factor(&mut self, matrix: &mut [f64], options: &Options) -> Result<bool, Error> {
        match &mut self.factors {
            Factors::Dense(lu) => Ok(lu.factor(matrix).is_ok()),
            Factors::Band(lu) => Ok(lu.factor(matrix).is_ok()),
            Factors::Pattern(solver) => match (&self.collected, self.differentiator.matrix()) {
                (Some(written), _) => solver.factor(&written.pattern, &written.values, options),
                (_, Some(found)) => solver.factor(found.pattern(), found.values(), options),
                _ => Ok(false),
            },
            Factors::Elsewhere => Ok(false),
        }
    }

    #[inline]
    pub fn solve(&mut self, matrix: &[f64], b: &[f64], x: &mut [f64]) {
        match &mut self.factors {
            Factors::Dense(lu) => lu.solve_into(matrix, b, x),
            Factors::Band(lu) => {
                x.copy_from_slice(b);
                lu.solve(matrix, x);
            }
            Factors::Pattern(solver) => solver.solve_into(b, x),
            Factors::Elsewhere => x.fill(f64::NAN),
        }
    }
}

pub(super) fn point<'p>(at: &Linearization<'p>, options: &'p Options) -> Point<'p> {
    Point {
        t: at.t,
        y: at.y,
        yp: at.yp,
        p: &options.params,
    }
}

/// The step for the difference quotient of column `j`. It is IDA's own, a whole tolerance, but cut
/// down where tolerances are loose: there the curvature over such a step can stall Newton's method.
fn increment(options: &Options, at: &Linearization<'_>, step: f64, j: usize) -> f64 {
    const TIGHT: f64 = 1e-7;
    let (y, change) = (at.y[j], step * at.yp[j]);
    let (rtol, atol) = (options.tolerances.rtol, options.tolerances.atol(j));
    let cut = (TIGHT / rtol).min(1.0);
    let size = (f64::EPSILON.sqrt() * y.abs().max(change.abs()))
        .max(cut * rtol * y.abs() + atol.min(TIGHT.max(cut * atol)))
        .max(f64::MIN_POSITIVE);
    let increment = (y + if change < 0.0 { -size } else { size }) - y;
    let constraints = &options.constraints;
    match constraints.binary_search_by_key(&j, |&(index, _)| index) {
        Ok(found) if !constraints[found].1.allows(y + increment) => -increment,
        _ => increment,
    }
}
