//! The structural index, by Pantelides' algorithm.

use super::matching::{Allowance, Matching, TooCostly};
use super::pattern::{Dependencies, Pattern};
use crate::memory::{self, indices};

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
    let order = |equation, variable| i32::from(seen.yp.position(equation, variable).is_some());

    // Equations that compete for too few highest derivatives are differentiated until each has one.
    let mut differentiations = memory::filled(0, n)?;
    let mut highest = memory::collected((0..n).map(|j| i32::from(!seen.yp.column(j).is_empty())))?;
    let mut matching = Matching::new(by_equation)?;
    for equation in 0..n {
        while !matching.place(equation, |i, j| {
            order(i, j) + differentiations[i] == highest[j]
        })? {
            for &rival in &matching.rivals {
                differentiations[rival] += 1;
                if rival != equation {
                    highest[matching.partner_of[rival]] += 1;
                }
            }
        }
    }
    if differentiations.iter().all(|&count| count == 0) {
        return Ok(None);
    }

    // How often a disturbance of the equations is differentiated on its way to each variable. The
    // count of differentiations alone would overrate a constraint that no multiplier answers.
    let mut depths = memory::filled(-1, n)?;
    let mut allowance = Allowance::of(by_equation);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for equation in (0..n).chain((0..n).rev()) {
            let (own, used) = (matching.partner_of[equation], by_equation.column(equation));
            allowance.spend(used.len())?;
            let inputs = used.iter().map(|&j| j as usize);
            let deepest = (inputs.map(|j| depths[j] + order(equation, j))).fold(0, i32::max);
            let depth = deepest - order(equation, own);
            changed |= std::mem::replace(&mut depths[own], depth) != depth;
        }
    }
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
