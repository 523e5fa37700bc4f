//! F = 0 where rates share equations, so that M = ∂F/∂y' may be singular with no column empty.
//!
//! What is kept is then M·y, such as the charges of a circuit, and y is free in the null space of M.
//! No rank has to be decided for that. With A = ∂F/∂y and a step h far below every time constant,
//! (A + M/h)⁻¹·M/h is nearly a projector along that null space, and splits each correction into a
//! change of y' and a change of y. The size of h affects only the speed of convergence.

use super::line::StartEquations;
use super::newton::Newton;
use super::roles::{Role, Roles, moves};
use super::site::Site;
use super::slopes::{Search, StartSlopes, add, product, slopes};
use crate::error::Error;
use crate::memory::{self, OutOfMemory};
use crate::structure::SparseMatrix;
use crate::team::Team;

/// The step as a share of the shortest time constant in sight. Others can act through further
/// equations, and the slopes within the null space can be far smaller.
const SHARES: [f64; 4] = [1e-5, 1e-10, 1e-15, 1e-2];

/// Solves from `start`, and keeps M·y as it is in `guess`.
pub(super) fn solve(
    site: &mut Site<'_>,
    roles: &Roles,
    [guess, start]: [&[f64]; 2],
) -> Result<Option<Vec<f64>>, Error> {
    let newton = Newton::new(roles.linear_in_rates);
    for share in SHARES {
        let mut state = memory::copied(start)?;
        let mut equations = Coupled {
            roles,
            guess,
            share,
            holds_rates: true,
            linearised: None,
        };
        // Far from the solution the rates can be vast, and their part in the null space would stay.
        let rough = Newton {
            accuracy: 1e-6,
            ..newton
        };
        if roles.linear_in_rates && !rough.solve(site, &mut equations, &mut state)? {
            continue;
        }
        equations.holds_rates = false;
        let exact = Newton {
            iterations: 50,
            ..newton
        };
        if exact.solve(site, &mut equations, &mut state)? {
            // A regular M keeps y itself, to the bit.
            for (j, (value, &given)) in state.iter_mut().zip(&guess[..site.n]).enumerate() {
                if roles.is_coupled(j) && (*value - given).abs() < 1e-4 * site.allowed(j, given) {
                    *value = given;
                }
            }
            return Ok(Some(state));
        }
    }
    Ok(None)
}

struct Coupled<'c> {
    roles: &'c Roles,
    guess: &'c [f64],
    share: f64,
    holds_rates: bool,
    linearised: Option<CoupledMatrices>,
}

struct CoupledMatrices {
    /// A + M/h in the coupled columns, and the slope in z or x' in the others.
    matrix: SparseMatrix,
    mass: SparseMatrix,
    /// 1/h for each coupled variable, which is the same within a group, and otherwise 0.
    speeds: Vec<f64>,
}

impl Coupled<'_> {
    fn speeds(
        &self,
        team: &Team,
        matrix: &SparseMatrix,
        mass: &SparseMatrix,
    ) -> Result<Vec<f64>, OutOfMemory> {
        let (roles, n) = (&self.roles.of, self.roles.of.len());
        let mut rows = memory::filled((Role::Algebraic, 0.0, 0.0), n)?;
        for ((i, j), value) in mass.entries().filter(|&(_, value)| value != 0.0) {
            (rows[i].0, rows[i].1) = (roles[j], rows[i].1 + value.abs());
        }
        for ((i, j), value) in matrix.entries() {
            rows[i].2 += if rows[i].0 == roles[j] {
                value.abs()
            } else {
                0.0
            };
        }
        let mut fastest = memory::filled(0.0_f64, n)?;
        for (role, mass, slope) in rows {
            if let Role::Coupled(group) = role {
                fastest[group] = fastest[group].max(slope / mass);
            }
        }
        // On ranks, there is only this group.
        fastest[0] = team.max(fastest[0]);
        memory::collected(roles.iter().map(|role| match *role {
            Role::Coupled(group) if fastest[group] > 0.0 => fastest[group] / self.share,
            Role::Coupled(_) => self.share.recip(),
            _ => 0.0,
        }))
    }
}

impl StartEquations for Coupled<'_> {
    fn linearise(
        &mut self,
        site: &mut Site<'_>,
        state: &[f64],
        r: &[f64],
    ) -> Result<Option<Vec<f64>>, Error> {
        let rates = moves(site.n, |_| [0.0, 1.0])?;
        let others = moves(site.n, |j| match self.roles.of[j] {
            Role::Differential => [0.0, 1.0],
            _ => [1.0, 0.0],
        })?;
        let Some(mass) = slopes(site, (state, r), &rates, Search::Exhaustive)? else {
            return Ok(None);
        };
        let Some(found) = slopes(site, (state, r), &others, Search::Regular)? else {
            return Ok(None);
        };
        let (
            StartSlopes {
                mut matrix,
                rounding,
            },
            mass,
        ) = (found, mass.matrix);
        let speeds = self.speeds(site.team, &matrix, &mass)?;
        add(&mut matrix, &mass, |j| speeds[j]);
        let sizes = memory::collected((0..site.n).map(|j| site.allowed(j, state[j])))?;
        let regular = site.factor(&matrix, |j| sizes[j])?;
        self.linearised = Some(CoupledMatrices {
            matrix,
            mass,
            speeds,
        });
        Ok(regular.then_some(rounding))
    }

    fn correction(
        &self,
        site: &mut Site<'_>,
        state: &[f64],
        r: &[f64],
        change: &mut [f64],
    ) -> Result<bool, Error> {
        let linearised = self.linearised.as_ref().expect("`linearise` comes first");
        let CoupledMatrices {
            matrix,
            mass,
            speeds,
        } = linearised;
        let (whole, slow) = change.split_at_mut(site.n);
        let drift = product(site, mass, |j| speeds[j] * (state[j] - self.guess[j]))?;
        let b = memory::collected(r.iter().zip(&drift).map(|(r, drift)| -r - drift))?;
        if !site.solve(matrix, &b, whole)? {
            return Ok(false);
        }
        let mut b = product(site, mass, |j| speeds[j] * whole[j])?;
        b.iter_mut().zip(&drift).for_each(|(b, drift)| *b += drift);
        let solved = site.solve(matrix, &b, slow)?;
        for j in 0..site.n {
            let rest = whole[j] - slow[j];
            (whole[j], slow[j]) = match self.roles.of[j] {
                Role::Algebraic => (rest, 0.0),
                Role::Differential => (0.0, rest),
                Role::Coupled(_) if self.holds_rates => (rest, 0.0),
                Role::Coupled(_) => (rest, speeds[j] * slow[j]),
            };
        }
        Ok(solved)
    }
}
