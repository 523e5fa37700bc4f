//! How often each equation must be differentiated, by Pantelides' algorithm.

use super::matching::{Allowance, Matching, TooCostly};
use super::pattern::Pattern;
use crate::memory;

/// Pryce's offsets.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct Offsets {
    /// For each equation.
    pub differentiations: Vec<usize>,
    /// For each variable, its highest derivative in the differentiated equations.
    pub highest: Vec<usize>,
    /// For each equation, the variable whose highest derivative it determines.
    pub partner_of: Vec<usize>,
    /// For each variable, how often a disturbance of the equations is differentiated on its way
    /// there. The count of differentiations alone would overrate a constraint that no multiplier
    /// answers.
    pub depths: Vec<isize>,
}

impl Offsets {
    /// Column `i` of `by_equation` lists the variables of equation `i`, and must have a complete
    /// matching. `order(i, j)` is the highest derivative of variable `j` there, and `inherited(i)`
    /// how often the equation was differentiated before.
    pub fn new(
        by_equation: &Pattern,
        order: impl Fn(usize, usize) -> usize,
        inherited: impl Fn(usize) -> usize,
    ) -> Result<Self, TooCostly> {
        let n = by_equation.dim();
        let mut differentiations = memory::filled(0, n)?;
        let mut highest = memory::filled(0, n)?;
        for (variable, equation) in by_equation.entries() {
            highest[variable] = order(equation, variable).max(highest[variable]);
        }
        let mut depths = memory::collected(highest.iter().map(|&order| -1 - order as isize))?;

        // Equations that compete for too few highest derivatives are differentiated until each has one.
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

        let mut allowance = Allowance::of(by_equation);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for equation in (0..n).chain((0..n).rev()) {
                let (own, used) = (matching.partner_of[equation], by_equation.column(equation));
                allowance.spend(used.len())?;
                let inputs = used.iter().map(|&j| j as usize);
                let deepest = (inputs.map(|j| depths[j] + order(equation, j) as isize))
                    .fold(inherited(equation) as isize, isize::max);
                let depth = deepest - order(equation, own) as isize;
                changed |= std::mem::replace(&mut depths[own], depth) != depth;
            }
        }
        Ok(Self {
            differentiations,
            highest,
            partner_of: matching.partner_of,
            depths,
        })
    }
}
