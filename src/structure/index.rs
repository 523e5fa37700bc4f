//! The structural index.

use super::matching::TooCostly;
use super::offsets::Offsets;
use super::pattern::{Dependencies, Pattern};
use crate::memory::indices;

pub(crate) struct HighIndex {
    pub index: usize,
    /// The equations that must be differentiated.
    pub constraints: Vec<usize>,
    /// The variables that depend on derivatives of equations.
    pub variables: Vec<usize>,
}

/// The index, if it is above 1. Column `i` of `by_equation` lists the variables of equation `i`,
/// and must have a complete matching.
pub(crate) fn high_index(
    seen: &Dependencies,
    by_equation: &Pattern,
) -> Result<Option<HighIndex>, TooCostly> {
    let n = by_equation.dim();
    let order = |equation, variable| usize::from(seen.yp.position(equation, variable).is_some());
    let Offsets {
        differentiations,
        depths,
        ..
    } = Offsets::new(by_equation, order, |_| 0)?;
    let Some(&deepest) = depths.iter().max().filter(|&&deepest| deepest > 0) else {
        return Ok(None);
    };

    // Equations such as x' = u are differentiated too, but only for the sake of the constraints.
    let rates_by_equation = seen.yp.transposed()?;
    let differentiated = |equation: usize| differentiations[equation] > 0;
    let mut constraints = indices(n, |i| {
        differentiated(i) && rates_by_equation.column(i).is_empty()
    })?;
    if constraints.is_empty() {
        constraints = indices(n, differentiated)?;
    }
    Ok(Some(HighIndex {
        index: deepest as usize + 1,
        constraints,
        variables: indices(n, |variable| depths[variable] > 0)?,
    }))
}
