//! A row x' − u makes u another name for x'. Without that, a pendulum would get eight unknowns
//! where six will do.

use super::equations::{Equations, Jet};
use crate::memory::{self, OutOfMemory};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::transform) struct Alias {
    pub row: usize,
    /// The variable that is a rate.
    pub name: usize,
    /// The variable whose rate it is.
    pub of: usize,
}

/// The aliases among the first `rows` equations, in which each variable must stand for itself. Only
/// a variable that has a rate of its own is taken.
pub(super) fn find(
    equations: &Equations,
    rows: usize,
    has_rate: &[bool],
) -> Result<Vec<Alias>, OutOfMemory> {
    let n = has_rate.len();
    // Aliases form chains. Each end of one knows the other end.
    let mut first_of = memory::collected((0..n).map(Some))?;
    let mut last_of = memory::copied(&first_of)?;
    let mut aliases = Vec::new();
    for (row, &term) in equations.rows[..rows].iter().enumerate() {
        let jets = (equations.graph.as_difference(term)).map(|leaves| leaves.map(Jet::of));
        let (of, name) = match jets {
            Some([Some(a), Some(b)]) if (a.order, b.order) == (1, 0) => (a.variable, b.variable),
            Some([Some(a), Some(b)]) if (a.order, b.order) == (0, 1) => (b.variable, a.variable),
            _ => continue,
        };
        if let (Some(first), Some(last)) = (first_of[of], last_of[name])
            && has_rate[name]
            && first != name
        {
            (first_of[of], last_of[name]) = (None, None);
            (first_of[last], last_of[first]) = (Some(first), Some(last));
            memory::push(&mut aliases, Alias { row, name, of })?;
        }
    }
    Ok(aliases)
}

/// What each of `n` variables stands for.
pub(super) fn jets(n: usize, aliases: &[Alias]) -> Result<Vec<Jet>, OutOfMemory> {
    let mut jets = memory::collected((0..n).map(|variable| Jet::new(variable, 0)))?;
    let (mut next, mut is_first) = (memory::filled(None, n)?, memory::filled(true, n)?);
    for alias in aliases {
        (next[alias.of], is_first[alias.name]) = (Some(alias.name), false);
    }
    for mut variable in (0..n).filter(|&variable| is_first[variable]) {
        while let Some(name) = next[variable] {
            (jets[name], variable) = (jets[variable].rate(), name);
        }
    }
    Ok(jets)
}
