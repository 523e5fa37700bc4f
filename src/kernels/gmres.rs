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

/// What a matrix has shown on the vectors that it has met.
pub(super) struct Known {
    /// Its smallest gain, or 1.
    pub gain: f64,
    /// The most that it has differed from the identity.
    deviation: f64,
    /// Whether those include a residual. A right-hand side is too smooth to tell.
    has_met_a_residual: bool,
}

impl Default for Known {
    fn default() -> Self {
        Self {
            gain: 1.0,
            deviation: 0.0,
            has_met_a_residual: false,
        }
    }
}

impl Known {
    /// The share of the error that is left once the residual is added to a solution, if that is a gain.
    fn contraction(&self) -> Option<f64> {
        const MARGIN: f64 = 1.5;
        Some(MARGIN * self.deviation).filter(|&share| self.has_met_a_residual && share < 1.0)
    }
}

/// Its vectors are allocated as they are needed.
#[derive(Default)]
pub(crate) struct Gmres {
    basis: Vec<Vec<f64>>,
    /// The last solve's residual in terms of so many of them, if it is known.
    residual: Option<(Short, usize)>,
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
        apply: impl FnMut(&[f64], &mut [f64]) -> Result<(), E>,
    ) -> Result<Reached, E> {
        let unknown = &mut Known {
            deviation: f64::INFINITY,
            ..Known::default()
        };
        self.solve_knowing(isa, team, x, goal, (unknown, 0.0), apply)
    }

    /// The same, for the correction to a guess of the length `guessed`. It adds to what is `known`.
    pub(super) fn solve_knowing<E: From<OutOfMemory>>(
        &mut self,
        isa: Isa,
        team: &Team,
        x: &mut [f64],
        goal: GmresGoal,
        (known, guessed): (&mut Known, f64),
        mut apply: impl FnMut(&[f64], &mut [f64]) -> Result<(), E>,
    ) -> Result<Reached, E> {
        self.residual = None;
        let mut residual = norm(isa, team, x);
        let error = if residual == 0.0 { 0.0 } else { f64::INFINITY };
        let mut reached = Reached {
            error,
            solution_norm: guessed,
            iterations: 0,
        };
        if !residual.is_normal() {
            // A subnormal right-hand side is as good as zero.
            reached.error = if residual.is_finite() { 0.0 } else { error };
            return Ok(reached);
        }
        self.grow(1, x.len())?;
        let (first, inverse) = (&mut self.basis[0], residual.recip());
        isa.run(
            #[inline(always)]
            || {
                (first.iter_mut().zip(&mut *x))
                    .for_each(|(first, x)| *first = std::mem::take(x) * inverse)
            },
        );
        // A solve from a guess is too short to find the gain anew.
        let mut gain = if guessed > 0.0 { known.gain } else { 1.0 };
        loop {
            let (mut small, before) = (Projection::new(residual), reached.solution_norm);
            let mut done = false;
            while !done && small.len < CYCLE {
                self.grow(small.len + 2, x.len())?;
                let (basis, next) = self.basis.split_at_mut(small.len + 1);
                apply(&basis[small.len], &mut next[0])?;
                reached.iterations += 1;
                let (column, rest) = orthogonalise(isa, team, basis, &mut next[0]);
                let mut change = column;
                change[small.len] -= 1.0;
                known.deviation = known.deviation.max(length(&change));
                known.has_met_a_residual |= small.len > 0;
                if !small.push(column) {
                    reached.error = f64::INFINITY;
                    return Ok(reached);
                }
                (residual, gain) = (small.residual(), gain.min(small.least_gain()));
                known.gain = known.gain.min(gain);
                reached.error = known.contraction().unwrap_or(1.0) * residual / gain;
                reached.solution_norm = before.max(length(&small.solve(small.rhs)));
                done = reached.error <= goal.absolute.min(goal.relative * reached.solution_norm)
                    || reached.iterations >= goal.iterations
                    || !rest.is_normal();
            }
            let (mut solution, mut count) = (small.solve(small.rhs), small.len);
            let shares = small.residual_direction();
            if done && known.contraction().is_some() {
                (solution.iter_mut().zip(shares)).for_each(|(x, share)| *x += residual * share);
                count += 1;
            } else if done {
                self.residual = Some((shares.map(|share| residual * share), count + 1));
            }
            let squares = combine(isa, x, &self.basis[..count], &solution, 1.0);
            if done {
                return Ok(reached);
            }
            reached.solution_norm = guessed.max(team.sum(squares).sqrt());
            let (first, others) = self.basis.split_at_mut(1);
            first[0].iter_mut().for_each(|value| *value *= shares[0]);
            combine(isa, &mut first[0], others, &shares[1..], 1.0);
        }
    }

    /// Takes the last solve's residual from `b`. Gives `false` instead if that is not known.
    pub(super) fn subtract_residual(&self, isa: Isa, b: &mut [f64]) -> bool {
        let subtract = |(shares, count): (Short, _)| {
            combine(isa, b, &self.basis[..count], &shares.map(|x| -x), 1.0)
        };
        self.residual.map(subtract).is_some()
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

/// A piece of a vector stays in the first-level cache while it meets the whole basis.
const PIECE: usize = 256;

/// Takes from `vector` its components along the basis, and gives what is left the length 1. Gives those
/// components followed by the length that it had, and that length.
///
/// A round of classical Gram-Schmidt takes two passes, and two sums over ranks. It foresees that length
/// by Pythagoras. If that proves wrong, rounding has spoilt the angles too, and another round mends both.
fn orthogonalise(isa: Isa, team: &Team, basis: &[Vec<f64>], vector: &mut [f64]) -> (Short, f64) {
    let (count, mut column, mut rest) = (basis.len(), [0.0; CYCLE + 1], 1.0);
    for _ in 0..3 {
        let found = products(isa, team, basis, vector);
        (0..count).for_each(|k| column[k] += rest * found[k]);
        let along: f64 = found[..count].iter().map(|x| x * x).sum();
        let foreseen = (found[count] - along).max(1e-14 * found[count]).sqrt();
        rest *= foreseen;
        if !foreseen.is_normal() {
            break;
        }
        let squares = combine(isa, vector, basis, &found.map(|x| -x), foreseen.recip());
        if (team.sum(squares) - 1.0).abs() < 1e-6 {
            break;
        }
    }
    column[count] = rest;
    (column, rest)
}

/// Those of `vector` with each of the `others`, and then with itself.
pub(super) fn products(isa: Isa, team: &Team, others: &[Vec<f64>], vector: &[f64]) -> Short {
    let mut found = [0.0; CYCLE + 1];
    for (piece, start) in vector.chunks(PIECE).zip((0..).step_by(PIECE)) {
        for (sum, other) in found.iter_mut().zip(others) {
            *sum += dot(isa, piece, &other[start..][..piece.len()]);
        }
        found[others.len()] += dot(isa, piece, piece);
    }
    team.combine(&mut found[..=others.len()], |a, b| a + b);
    found
}

/// Adds `shares` of the `vectors` to `sum`, and scales it. Gives its product with itself.
pub(super) fn combine(
    isa: Isa,
    sum: &mut [f64],
    vectors: &[Vec<f64>],
    shares: &[f64],
    scale: f64,
) -> f64 {
    let mut squares = 0.0;
    for (piece, start) in sum.chunks_mut(PIECE).zip((0..).step_by(PIECE)) {
        isa.run(
            #[inline(always)]
            || {
                for (k, (vector, &share)) in vectors.iter().zip(shares).enumerate() {
                    let scale = if k + 1 == vectors.len() { scale } else { 1.0 };
                    for (sum, x) in piece.iter_mut().zip(&vector[start..]) {
                        *sum = (*sum + share * x) * scale;
                    }
                }
            },
        );
        squares += dot(isa, piece, piece);
    }
    squares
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
            let mut total = rest.sum::<f64>();
            for lane in 0..4 {
                total += (sums[lane] + sums[lane + 4]) + (sums[lane + 8] + sums[lane + 12]);
            }
            total
        },
    )
}
