//! Equations that could not be met, and what to say about them.

use crate::error::{Error, ErrorKind};
use crate::memory::{self, OutOfMemory};
use crate::names::{Names, Number};
use crate::transform::elimination::Elimination;
use crate::transform::system::{Follower, LevelEquations, Levels, Snag};
use crate::transform::wording;

/// Why a point could not be made consistent.
pub(in crate::transform) enum Stuck {
    Snag(Snag),
    Unsolved(Unsolved),
    /// The guess for this variable lies between two solutions.
    Undecided(usize),
}

impl<T: Into<Snag>> From<T> for Stuck {
    fn from(snag: T) -> Self {
        Self::Snag(snag.into())
    }
}

pub(in crate::transform) struct Unsolved {
    pub(super) levels: Levels,
    /// The equations at fault.
    pub rows: Vec<usize>,
    /// The cells in them that were not allowed to move.
    pub(super) held: Vec<usize>,
    /// The equations are met, but not independent.
    pub(super) singular: bool,
}

impl Unsolved {
    /// Blames these rows of a stage.
    pub(super) fn new(
        stage: &LevelEquations,
        rows: &[usize],
        is_held: impl Fn(usize) -> bool,
    ) -> Result<Self, OutOfMemory> {
        let mut blamed = memory::filled(false, stage.rows.len())?;
        rows.iter().for_each(|&row| blamed[row] = true);
        let mut held = Vec::new();
        for &[row, column] in &stage.entries {
            if blamed[row] && is_held(column) {
                memory::push(&mut held, stage.unknowns[column])?;
            }
        }
        held.sort_unstable();
        held.dedup();
        Ok(Self {
            levels: stage.levels.clone(),
            rows: memory::collected(rows.iter().map(|&row| stage.rows[row]))?,
            held,
            singular: false,
        })
    }

    /// The error of a start, where `follower` holds the values that were held.
    pub fn into_error(self, follower: &Follower, names: &Names) -> Error {
        let equations = match follower.shape.origins(&self.rows) {
            Ok(rows) => wording::equations(names, &rows),
            Err(refused) => return refused.into(),
        };
        let held = wording::listed(self.held.iter().map(|&cell| {
            let variable = names.entry("y", cell - follower.addresses.y().start);
            format!("{variable} = {}", Number(follower.cells[cell]))
        }));
        let message = match (self.singular, held.is_empty()) {
            (true, _) => format!(
                "the derivatives of {equations} are not independent here, so a constraint is \
                 redundant or the mechanism is locked; remove one, or start from other values"
            ),
            (false, true) => format!(
                "no values near the guess satisfy {equations}; improve the guess, and check that \
                 there is a solution: a mechanism may be unable to close, or be locked"
            ),
            (false, false) => format!(
                "no values near the guess satisfy {equations} while `hold` keeps {held}; hold fewer \
                 variables or other values, or improve the guess for the rest"
            ),
        };
        Error::new(ErrorKind::InitCond, message)
    }
}

/// The rows of all the combinations that end in one of `dependent`.
pub(super) fn involved(
    elimination: &Elimination,
    dependent: &[usize],
) -> Result<Vec<usize>, OutOfMemory> {
    let mut rows = Vec::new();
    // A message lists only a few.
    for &row in dependent.iter().take(8) {
        for (row, _) in elimination.combination(row)? {
            memory::push(&mut rows, row)?;
        }
    }
    Ok(rows)
}

/// These rows of a stage, and those that compete with them: they have no unknowns but theirs.
pub(super) fn with_rivals(
    stage: &LevelEquations,
    rows: &[usize],
) -> Result<Vec<usize>, OutOfMemory> {
    let mut given = memory::filled(false, stage.rows.len())?;
    rows.iter().for_each(|&row| given[row] = true);
    let mut theirs = memory::filled(false, stage.unknowns.len())?;
    (stage.entries.iter()).for_each(|&[row, column]| theirs[column] |= given[row]);
    let mut within = memory::filled(true, stage.rows.len())?;
    (stage.entries.iter()).for_each(|&[row, column]| within[row] &= theirs[column]);
    memory::indices(within.len(), |row| within[row])
}
