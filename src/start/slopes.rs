//! Jacobians at a guess, which says little about the size of its variables.
//!
//! A short difference step is lost in the rounding of a large term, and a long one measures a secant.
//! So the steps grow in rounds, and an entry takes each new quotient that the rounding of the last
//! can explain.

use super::site::Site;
use crate::error::Error;
use crate::memory::{self, OutOfMemory};
use crate::structure::SparseMatrix;

/// The first step as a share of its variable, and the growth from round to round.
const FIRST_SHARE: f64 = 1.0 / (1 << 27) as f64;
const GROWTH: f64 = 8192.0;
const MAX_ROUNDS: usize = 11;
/// A change counts as seen if it is this many times the rounding of its equation.
const VISIBLE: f64 = 1e3;

pub(super) struct StartSlopes {
    pub matrix: SparseMatrix,
    /// How far rounding may move each residual.
    pub rounding: Vec<f64>,
}

/// How far the steps grow.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Search {
    /// Until each unknown, and each equation that is off, has shown a slope.
    Regular,
    /// Over twenty orders of magnitude, since empty rows and columns are to be expected.
    Exhaustive,
}

/// The derivatives along `moves` at `state`, where the residual is `r`.
pub(super) fn slopes(
    site: &mut Site<'_>,
    (state, r): (&[f64], &[f64]),
    moves: &[f64],
    search: Search,
) -> Result<Option<StartSlopes>, Error> {
    let n = site.n;
    // The entry of the state that sets the size of a column's step.
    let lead = |j: usize| if moves[j] != 0.0 { j } else { n + j };
    let step = |site: &Site<'_>, j: usize, size: f64| {
        let (k, size) = (lead(j), size.max(1e-150).log2().floor().exp2());
        (site.beside(k, state[k], size) - state[k]) / moves[k]
    };
    let first = |j| match state[lead(j)].abs() {
        size if lead(j) >= n => FIRST_SHARE * size.max(1.0),
        0.0 => site.allowed(j, 0.0).clamp(1e-30, FIRST_SHARE),
        size => FIRST_SHARE * size,
    };
    let mut sizes = memory::collected((0..n).map(first))?;
    let mut steps = memory::collected((0..n).map(|j| step(site, j, sizes[j])))?;
    let Some(matrix) = site.jacobian(state, r, moves, &steps)? else {
        return Ok(None);
    };
    let mut matrix = copy(matrix)?;
    let terms = terms(site, state, r)?;
    let rounding_with = |site: &Site<'_>, matrix: &SparseMatrix| {
        let sums = site.multiply(matrix, |j| state[lead(j)] / moves[lead(j)])?;
        memory::collected((0..n).map(|i| f64::EPSILON * (r[i].abs() + terms[i] + sums[i][1])))
    };
    let mut rounding = rounding_with(site, &matrix)?;

    let ample = 1e-8 * site.team.largest(state[..n].iter().copied()).max(1.0);
    let rounds = match (site.problem.system.model(), search) {
        (Some(_), _) => 1,
        (None, Search::Regular) => MAX_ROUNDS,
        (None, Search::Exhaustive) => 8,
    };
    for round in 1..rounds {
        let shorter = site.team.extended(n, |j| steps[j])?;
        let (rows, mut columns) = seen(&matrix, &shorter, &rounding)?;
        site.team.raise_to_ghosts(&mut columns);
        let all = round == 1
            || search == Search::Exhaustive
            || site
                .team
                .any((0..n).any(|i| !rows[i] && r[i].abs() > 1e-3 * terms[i]));
        let grows = memory::indices(n, |j| all || columns[j] == 0.0 || sizes[j] < ample)?;
        if site.team.all(grows.is_empty()) {
            break;
        }
        for j in grows {
            sizes[j] = (GROWTH * sizes[j]).max(sizes[j].sqrt().min(ample) * ample);
            steps[j] = step(site, j, sizes[j]);
        }
        let Some(longer) = site.jacobian(state, r, moves, &steps)? else {
            break;
        };
        let mut merged = copy(longer)?;
        for (j, shorter) in shorter.iter().enumerate() {
            for (i, new) in merged.column_mut(j) {
                let old = matrix.get(i, j);
                if old != 0.0 && ((*new - old) * shorter).abs() > 4.0 * rounding[i] {
                    *new = old;
                }
            }
        }
        matrix = merged;
        rounding = rounding_with(site, &matrix)?;
    }
    Ok(Some(StartSlopes { matrix, rounding }))
}

/// A rough size of the terms in each equation, including those of variables that stay as they are.
fn terms(site: &mut Site<'_>, state: &[f64], r: &[f64]) -> Result<Vec<f64>, Error> {
    const SHARE: f64 = 1e-9;
    let shrunk =
        |(k, value): (usize, &f64)| value * (1.0 - SHARE * (4.0 * site.scatter(k, 0) - 2.0));
    let trial = memory::collected(state.iter().enumerate().map(shrunk))?;
    let mut terms = memory::copied(r)?;
    let inside = site.residual(&trial, &mut terms)?;
    for (term, r) in terms.iter_mut().zip(r) {
        *term = if inside {
            (*term - r).abs() / SHARE
        } else {
            0.0
        };
    }
    Ok(terms)
}

/// The rows and the columns with an entry that stands out from the rounding. Such a column gets a 1.
fn seen(
    matrix: &SparseMatrix,
    steps: &[f64],
    rounding: &[f64],
) -> Result<(Vec<bool>, Vec<f64>), OutOfMemory> {
    let mut rows = memory::filled(false, steps.len())?;
    let mut columns = memory::filled(0.0, steps.len())?;
    for ((i, j), value) in matrix.entries() {
        if value != 0.0 && (value * steps[j]).abs() > VISIBLE * rounding[i] {
            (rows[i], columns[j]) = (true, 1.0);
        }
    }
    Ok((rows, columns))
}

pub(super) fn copy(matrix: &SparseMatrix) -> Result<SparseMatrix, OutOfMemory> {
    Ok(SparseMatrix {
        pattern: matrix.pattern.try_clone()?,
        values: memory::copied(&matrix.values)?,
    })
}

/// `matrix` plus `factor(j)` times each column of `other`, whose pattern must be no newer.
pub(super) fn add(matrix: &mut SparseMatrix, other: &SparseMatrix, factor: impl Fn(usize) -> f64) {
    for j in 0..matrix.pattern.dim() {
        for (i, value) in matrix.column_mut(j) {
            *value += factor(j) * other.get(i, j);
        }
    }
}

/// `matrix` times a vector.
pub(super) fn product(
    site: &Site<'_>,
    matrix: &SparseMatrix,
    vector: impl Fn(usize) -> f64,
) -> Result<Vec<f64>, OutOfMemory> {
    let sums = site.multiply(matrix, vector)?;
    memory::collected(sums.iter().map(|[sum, _]| *sum))
}
