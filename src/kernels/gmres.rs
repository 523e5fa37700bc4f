//! Restarted GMRES that stops on an estimate of the error, and not on the residual.
//!
//! The estimate is the residual divided by the smallest gain that the operator has shown, if that is
//! below 1. It is for our own systems: nothing here has SUNDIALS' bits.

use super::Isa;
use crate::memory::{self, OutOfMemory};
use crate::team::Team;

/// The iterations between restarts.
const CYCLE: usize = 20;

/// A solve ends once its error meets both bounds, or after so many iterations.
#[derive(Clone, Copy)]
pub(crate) struct GmresGoal {
    pub absolute: f64,
    /// As a share of the solution.
    pub relative: f64,
    pub iterations: usize,
}

pub(crate) struct Reached {
    /// Infinite if the method broke down.
    pub error: f64,
    pub solution_norm: f64,
    pub iterations: usize,
}

/// Its vectors are allocated as they are needed.
#[derive(Default)]
pub(crate) struct Gmres {
    basis: Vec<Vec<f64>>,
}

impl Gmres {
    /// The most vectors that it keeps.
    pub const VECTORS: usize = CYCLE + 1;

    /// Replaces the right-hand side `x` by the solution. `apply(v, product)` gets vectors of length 1.
    pub fn solve<E: From<OutOfMemory>>(
        &mut self,
        isa: Isa,
        team: &Team,
        x: &mut [f64],
        goal: GmresGoal,
        mut apply: impl FnMut(&[f64], &mut [f64]) -> Result<(), E>,
    ) -> Result<Reached, E> {
        let mut residual = norm(isa, team, x);
        let error = if residual == 0.0 { 0.0 } else { f64::INFINITY };
        let mut reached = Reached {
            error,
            solution_norm: 0.0,
            iterations: 0,
        };
        if !residual.is_normal() {
            // A subnormal right-hand side is as good as zero.
            reached.error = if residual.is_finite() { 0.0 } else { error };
            return Ok(reached);
        }
        self.grow(1, x.len())?;
        for (first, x) in self.basis[0].iter_mut().zip(&mut *x) {
            *first = std::mem::take(x) * residual.recip();
        }
        let mut gain = 1.0_f64;
        loop {
            let (mut small, before) = (Projection::new(residual), reached.solution_norm);
            let mut done = false;
            while !done && small.len < CYCLE {
                self.grow(small.len + 2, x.len())?;
                let (known, next) = self.basis.split_at_mut(small.len + 1);
                apply(&known[small.len], &mut next[0])?;
                reached.iterations += 1;
                let (column, rest) = orthogonalise(isa, team, known, &mut next[0]);
                if !small.push(column) {
                    reached.error = f64::INFINITY;
                    return Ok(reached);
                }
                (residual, gain) = (small.residual(), gain.min(small.least_gain()));
                reached.error = residual / gain;
                reached.solution_norm = before.max(length(&small.solve(small.rhs)));
                done = reached.error <= goal.absolute.min(goal.relative * reached.solution_norm)
                    || reached.iterations >= goal.iterations
                    || !rest.is_normal();
                if !done {
                    next[0].iter_mut().for_each(|value| *value *= rest.recip());
                }
            }
            for (vector, share) in self.basis[..small.len].iter().zip(small.solve(small.rhs)) {
                add_multiple(isa, x, share, vector);
            }
            if done {
                return Ok(reached);
            }
            reached.solution_norm = norm(isa, team, x);
            let shares = small.residual_direction();
            let (first, others) = self.basis.split_at_mut(1);
            first[0].iter_mut().for_each(|value| *value *= shares[0]);
            for (vector, &share) in others.iter().zip(&shares[1..]) {
                add_multiple(isa, &mut first[0], share, vector);
            }
        }
    }

    fn grow(&mut self, count: usize, n: usize) -> Result<(), OutOfMemory> {
        while self.basis.len() < count {
            memory::push(&mut self.basis, memory::filled(0.0, n)?)?;
        }
        Ok(())
    }
}

type Short = [f64; CYCLE + 1];

/// The problem within the basis, kept triangular by rotations.
struct Projection {
    len: usize,
    columns: [Short; CYCLE],
    rotations: [(f64, f64); CYCLE],
    rhs: Short,
}

impl Projection {
    fn new(residual: f64) -> Self {
        let mut rhs = [0.0; CYCLE + 1];
        rhs[0] = residual;
        let (columns, rotations) = ([[0.0; CYCLE + 1]; CYCLE], [(1.0, 0.0); CYCLE]);
        Self {
            len: 0,
            columns,
            rotations,
            rhs,
        }
    }

    /// Gives `false` if the column makes it singular.
    fn push(&mut self, mut column: Short) -> bool {
        let rotate = |v: &mut Short, i: usize, (cos, sin): (f64, f64)| {
            (v[i], v[i + 1]) = (cos * v[i] + sin * v[i + 1], cos * v[i + 1] - sin * v[i]);
        };
        let k = self.len;
        (0..k).for_each(|i| rotate(&mut column, i, self.rotations[i]));
        let pivot = column[k].hypot(column[k + 1]);
        self.rotations[k] = (column[k] / pivot, column[k + 1] / pivot);
        rotate(&mut self.rhs, k, self.rotations[k]);
        column[k] = pivot;
        (self.columns[k], self.len) = (column, k + 1);
        pivot.is_normal()
    }

    fn residual(&self) -> f64 {
        self.rhs[self.len].abs()
    }

    /// The residual in terms of the basis, with length 1.
    fn residual_direction(&self) -> Short {
        let mut shares = [0.0; CYCLE + 1];
        shares[self.len] = self.rhs[self.len].signum();
        for (i, &(cos, sin)) in self.rotations[..self.len].iter().enumerate().rev() {
            (shares[i], shares[i + 1]) = (-sin * shares[i + 1], cos * shares[i + 1]);
        }
        shares
    }

    fn solve(&self, mut x: Short) -> Short {
        x[self.len..].fill(0.0);
        for (k, column) in self.columns[..self.len].iter().enumerate().rev() {
            x[k] /= column[k];
            (0..k).for_each(|i| x[i] -= column[i] * x[k]);
        }
        x
    }

    /// The smallest singular value, by two steps of inverse iteration.
    fn least_gain(&self) -> f64 {
        let (mut v, mut gain) = ([1.0; CYCLE + 1], 0.0);
        for _ in 0..2 {
            for (k, column) in self.columns[..self.len].iter().enumerate() {
                v[k] = (v[k] - (0..k).map(|i| column[i] * v[i]).sum::<f64>()) / column[k];
            }
            let size = length(&v[..self.len]);
            v = self.solve(v.map(|value| value / size));
            gain = length(&v).recip();
        }
        gain
    }
}

/// Takes from `vector` its components along the basis. Gives those followed by the norm of what is
/// left, and that norm.
fn orthogonalise(isa: Isa, team: &Team, basis: &[Vec<f64>], vector: &mut [f64]) -> (Short, f64) {
    let mut column = [0.0; CYCLE + 1];
    column[0] = team.sum(dot(isa, &basis[0], vector));
    for (k, known) in basis.iter().enumerate() {
        let next = basis.get(k + 1).map(Vec::as_slice);
        column[k + 1] = team.sum(subtract_and_dot(isa, vector, column[k], known, next));
    }
    column[basis.len()] = column[basis.len()].sqrt();
    (column, column[basis.len()])
}

/// Subtracts `factor · x` from `vector`, and gives its product with `next`, or else with itself.
fn subtract_and_dot(
    isa: Isa,
    vector: &mut [f64],
    factor: f64,
    x: &[f64],
    next: Option<&[f64]>,
) -> f64 {
    /// A piece is still in the first-level cache for its second pass.
    const PIECE: usize = 512;
    let pieces = vector.chunks_mut(PIECE).zip((0..).step_by(PIECE));
    pieces.fold(0.0, |sum, (piece, start)| {
        add_multiple(isa, piece, -factor, &x[start..]);
        sum + dot(
            isa,
            piece,
            next.map_or(piece, |next| &next[start..][..piece.len()]),
        )
    })
}

fn length(short: &[f64]) -> f64 {
    short.iter().map(|x| x * x).sum::<f64>().sqrt()
}

#[track_caller]
pub(crate) fn norm(isa: Isa, team: &Team, x: &[f64]) -> f64 {
    team.sum(dot(isa, x, x)).sqrt()
}

/// In interleaved sums, which are the same on every instruction set.
fn dot(isa: Isa, x: &[f64], y: &[f64]) -> f64 {
    isa.run(
        #[inline(always)]
        || {
            let ((xs, x_rest), (ys, y_rest)) = (x.as_chunks::<16>(), y.as_chunks::<16>());
            let mut sums = [0.0; 16];
            for (x, y) in xs.iter().zip(ys) {
                for lane in 0..16 {
                    sums[lane] += x[lane] * y[lane];
                }
            }
            let rest = x_rest.iter().zip(y_rest).map(|(x, y)| x * y);
            sums.into_iter().chain(rest).sum()
        },
    )
}

fn add_multiple(isa: Isa, sum: &mut [f64], factor: f64, x: &[f64]) {
    isa.run(
        #[inline(always)]
        || {
            for (sum, x) in sum.iter_mut().zip(x) {
                *sum += factor * x;
            }
        },
    );
}
