//! Which variables are algebraic, by the equations and not by the user's marks.

use super::site::Site;
use super::slopes::{Search, slopes};
use crate::error::Error;
use crate::memory::{self, OutOfMemory};
use crate::structure::{Pattern, SparseMatrix, surplus_seekers};
use crate::team::Team;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// No equation uses its rate.
    Algebraic,
    /// The equations that use its rate use no other.
    Differential,
    /// Its rate shares equations with others. Together they form a group, which goes by one of
    /// its variables, and whose block of ∂F/∂y' may be singular.
    Coupled(usize),
}

impl Role {
    /// How much use the equations make of the rate.
    fn level(self) -> f64 {
        match self {
            Self::Algebraic => 0.0,
            Self::Differential => 1.0,
            Self::Coupled(_) => 2.0,
        }
    }
}

pub(super) struct Roles {
    /// The `n` variables, and then a rank's ghosts.
    pub of: Vec<Role>,
    n: usize,
    pub linear_in_rates: bool,
    /// By their structure, the equations cannot determine x' and z.
    pub has_hidden_constraints: bool,
}

impl Roles {
    /// `None` if the equations cannot be differentiated near `guess`.
    pub fn find(site: &mut Site<'_>, guess: &[f64]) -> Result<Option<Self>, Error> {
        let n = site.n;
        // Beside the guess, no slope vanishes merely because a factor is zero.
        let beside = |(k, &value): (usize, &f64)| {
            let size = match (k < n, value.abs()) {
                (true, 0.0) => 1e-6,
                (true, size) => 1e-6 * size,
                (false, size) => 1e-3 * size.max(1.0),
            };
            site.beside(k, value, size * site.scatter(k, 1))
        };
        let mut state = memory::collected(guess.iter().enumerate().map(beside))?;
        let mut r = memory::filled(0.0, n)?;
        if !site.residual(&state, &mut r)? {
            state.copy_from_slice(guess);
            if !site.residual(&state, &mut r)? {
                return Ok(None);
            }
        }
        let at = (&state[..], &r[..]);
        let Some(mass) = slopes(site, at, &moves(n, |_| [0.0, 1.0])?, Search::Exhaustive)? else {
            return Ok(None);
        };
        let mut roles = Self {
            of: reconcile(classify(&mass.matrix)?, site)?,
            n,
            linear_in_rates: is_linear_in_rates(site, at, &mass.rounding)?,
            has_hidden_constraints: false,
        };
        if let Some(slopes) = slopes(site, at, &roles.moves(0.0)?, Search::Regular)? {
            let entries = slopes.matrix.entries().filter(|&(_, value)| value != 0.0);
            // Each equation seeks an unknown. A rank sees the shortage among its own equations.
            let used = entries.map(|((i, j), _)| (j, i));
            let left = surplus_seekers(&Pattern::from_entries(roles.of.len(), used)?);
            let is_short = left.is_ok_and(|left| left.iter().any(|&i| i < n));
            roles.has_hidden_constraints = site.team.any(is_short);
        }
        Ok(Some(roles))
    }

    /// Whether these have seen all the rates that `other` has, and some use of them besides.
    pub fn shows_more_than(&self, other: &Self, team: &Team) -> bool {
        let gains = || (0..self.n).map(|j| self.of[j].level() - other.of[j].level());
        team.all(gains().all(|gain| gain >= 0.0)) && team.any(gains().any(|gain| gain > 0.0))
    }

    pub fn is_algebraic(&self, j: usize) -> bool {
        self.of[j] == Role::Algebraic
    }

    pub fn is_coupled(&self, j: usize) -> bool {
        matches!(self.of[j], Role::Coupled(_))
    }

    /// The entries of a state that are guesses.
    pub fn free(&self) -> Result<Vec<f64>, OutOfMemory> {
        moves(self.n, |j| match self.of[j] {
            Role::Algebraic => [1.0, 0.0],
            Role::Differential => [0.0, 1.0],
            Role::Coupled(_) => [1.0, 1.0],
        })
    }

    /// For the unknowns z and x', where x follows x' as in an Euler step of this size.
    pub fn moves(&self, step: f64) -> Result<Vec<f64>, OutOfMemory> {
        moves(self.n, |j| match self.is_algebraic(j) {
            true => [1.0, 0.0],
            false => [step, 1.0],
        })
    }
}

/// How far each entry of a state moves with its unknown, from the pair for `y[j]` and `yp[j]`.
pub(super) fn moves(n: usize, pair: impl Fn(usize) -> [f64; 2]) -> Result<Vec<f64>, OutOfMemory> {
    memory::collected((0..2 * n).map(|k| pair(k % n)[k / n]))
}

fn classify(mass: &SparseMatrix) -> Result<Vec<Role>, OutOfMemory> {
    let n = mass.pattern.dim();
    let mut roles = memory::filled(Role::Algebraic, n)?;
    let mut first_in_row = memory::filled(None, n)?;
    let mut parents = memory::collected(0..n)?;
    let group = |parents: &mut [usize], mut j: usize| {
        while parents[j] != j {
            parents[j] = parents[parents[j]];
            j = parents[j];
        }
        j
    };
    for ((i, j), _) in mass.entries().filter(|&(_, value)| value != 0.0) {
        let first = *first_in_row[i].get_or_insert(j);
        if first != j {
            let joined = group(&mut parents, j);
            parents[joined] = group(&mut parents, first);
            (roles[j], roles[first]) = (Role::Coupled(j), Role::Coupled(first));
        } else if roles[j] == Role::Algebraic {
            roles[j] = Role::Differential;
        }
    }
    for role in &mut roles {
        if let Role::Coupled(j) = role {
            *j = group(&mut parents, *j);
        }
    }
    Ok(roles)
}

/// Adds what the equations of other ranks show. No rank sees a whole group, so they count as one.
fn reconcile(seen: Vec<Role>, site: &Site<'_>) -> Result<Vec<Role>, OutOfMemory> {
    if !site.team.is_shared() {
        return Ok(seen);
    }
    let mut levels = memory::collected(seen.iter().map(|role| role.level()))?;
    site.team.raise_to_ghosts(&mut levels);
    let levels = site.team.extended(site.n, |j| levels[j])?;
    let roles = [Role::Algebraic, Role::Differential, Role::Coupled(0)];
    memory::collected(levels.iter().map(|&level| roles[level as usize]))
}

fn is_linear_in_rates(
    site: &mut Site<'_>,
    (state, r): (&[f64], &[f64]),
    rounding: &[f64],
) -> Result<bool, Error> {
    let mut trial = memory::copied(state)?;
    let mut sides = [memory::copied(r)?, memory::copied(r)?];
    for (side, sign) in sides.iter_mut().zip([1.0, -2.0]) {
        for k in site.n..state.len() {
            trial[k] = state[k] + sign * site.scatter(k, 2) * state[k].abs().max(1.0);
        }
        if !site.residual(&trial, side)? {
            return Ok(false);
        }
    }
    Ok(site.team.all((0..site.n).all(|i| {
        let [up, down] = [sides[0][i] - r[i], r[i] - sides[1][i]];
        (2.0 * up - down).abs() <= 1e-6 * up.abs() + 100.0 * rounding[i]
    })))
}
