//! The equations at one time, as functions of a state: y and then y', in one slice.

use crate::autodiff::{Point, Weights, scatter};
use crate::derivatives::Differentiator;
use crate::error::Error;
use crate::linear::PatternSolver;
use crate::memory::OutOfMemory;
use crate::problem::{Checked, Refusal};
use crate::structure::SparseMatrix;
use crate::team::Team;

/// What lasts from one start to the next. It allocates nothing until it is used.
#[derive(Default)]
pub(super) struct Tools {
    /// It also counts our own residual calls.
    pub differentiator: Differentiator,
    pub solver: PatternSolver,
}

pub(super) struct Site<'s> {
    pub problem: Checked<'s>,
    pub team: &'s Team,
    pub tools: &'s mut Tools,
    pub t: f64,
    pub n: usize,
    /// The Newton iterations that are left, for all methods together.
    pub budget: usize,
}

impl<'s> Site<'s> {
    pub fn new(problem: Checked<'s>, tools: &'s mut Tools, t: f64, n: usize) -> Self {
        let team = &problem.options.team;
        Self {
            problem,
            team,
            tools,
            t,
            n,
            budget: (20_000_000 / team.global_len(n)).clamp(200, 4000),
        }
    }

    /// Gives `false` outside the domain.
    pub fn residual(&mut self, state: &[f64], r: &mut [f64]) -> Result<bool, Error> {
        if !self.team.all(state.iter().all(|value| value.is_finite())) {
            return Ok(false);
        }
        self.tools.differentiator.calls += 1;
        let (y, yp) = state.split_at(self.n);
        Ok(Refusal::if_fatal(self.problem.residual(self.t, y, yp, r))?.is_some())
    }

    /// The derivatives along `moves`, which has the weights of each y and then of each y'. A closure
    /// is differenced by `increments`. `None` if that leaves the domain, or the matrix is too large.
    pub fn jacobian(
        &mut self,
        state: &[f64],
        r: &[f64],
        moves: &[f64],
        increments: &[f64],
    ) -> Result<Option<&SparseMatrix>, Error> {
        let ((y, yp), p) = (state.split_at(self.n), &self.problem.options.params);
        let (at, moves) = (
            Point {
                t: self.t,
                y,
                yp,
                p,
            },
            moves.split_at(self.n),
        );
        let weights = Weights::PerColumn {
            y: moves.0,
            yp: moves.1,
        };
        let differentiator = &mut self.tools.differentiator;
        match differentiator.evaluate(&mut self.problem, at, r, weights, |_, j| increments[j]) {
            Err(Refusal::Fatal(error)) if self.team.can_do_without(&error) => {
                self.budget = 0;
                Ok(None)
            }
            evaluated => Refusal::if_fatal(evaluated),
        }
    }

    /// Gives `false` if the matrix is singular or too large. `size(j)` is a small change of unknown `j`.
    pub fn factor(
        &mut self,
        matrix: &SparseMatrix,
        size: impl Fn(usize) -> f64,
    ) -> Result<bool, Error> {
        match (self.tools.solver).factor(matrix, size, self.problem.options) {
            Err(error) if self.team.can_do_without(&error) => {
                self.budget = 0;
                Ok(false)
            }
            factored => factored,
        }
    }

    /// Solves with the `matrix` last factored. Gives `false` if it cannot.
    pub fn solve(
        &mut self,
        matrix: &SparseMatrix,
        b: &[f64],
        x: &mut [f64],
    ) -> Result<bool, Error> {
        if self.team.all(b.iter().all(|&value| value == 0.0)) {
            x.fill(0.0);
            return Ok(true);
        }
        let solved = (self.tools.solver).solve(matrix, b, x, 1e-8, self.problem.options)?;
        Ok(solved && self.team.all(x.iter().all(|value| value.is_finite())))
    }

    /// For each row, its product with `vector` and the sum of the sizes of the terms.
    pub fn multiply(
        &self,
        matrix: &SparseMatrix,
        vector: impl Fn(usize) -> f64,
    ) -> Result<Vec<[f64; 2]>, OutOfMemory> {
        let (vector, mut sums) = (self.team.extended(self.n, vector)?, Vec::new());
        matrix.multiply(|j| vector[j], &mut sums)?;
        sums.truncate(self.n);
        Ok(sums)
    }

    /// A number that looks random, for entry `k` of a state. Each rank has its own.
    #[inline]
    pub fn scatter(&self, k: usize, draw: u32) -> f64 {
        scatter(2 * self.team.first() + k, draw)
    }

    /// The tolerance of entry `k` of a state. A rate takes that of its variable.
    pub fn allowed(&self, k: usize, value: f64) -> f64 {
        (self.problem.tolerances.allowed(k % self.n, value)).max(f64::MIN_POSITIVE)
    }

    /// Whether `constraints` allow this value for entry `k` of a state.
    pub fn allows(&self, k: usize, value: f64) -> bool {
        let constraints = &self.problem.options.constraints;
        let found = constraints.binary_search_by_key(&k, |&(index, _)| index);
        found.map_or(true, |at| constraints[at].1.allows(value))
    }

    /// Whether two values of variable `j` lie on either side of zero. A pole there can part them below
    /// any tolerance.
    pub fn are_opposite(&self, j: usize, a: f64, b: f64) -> bool {
        a * b < 0.0 && a.abs().min(b.abs()) > 1e-4 * self.allowed(j, 0.0).min(1e-12)
    }

    /// Entry `k` of a state, moved by `size` without crossing zero, and towards zero if there is
    /// room. The edges of a domain tend to lie at zero and at a full state.
    pub fn beside(&self, k: usize, value: f64, size: f64) -> f64 {
        let upwards = match value.abs() > 4.0 * size {
            true => value < 0.0,
            false => value >= 0.0 && self.allows(k, size),
        };
        if upwards { value + size } else { value - size }
    }
}
