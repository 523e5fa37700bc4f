//! The cure for a structure that lies.
//!
//! Both nodes of a floating capacitor have v₁' − v₂' in their equations, which looks like two
//! differential equations. Their sum has no derivative, and replacing one by the sum shows that.
//! This is the linear combination method of Tan, Nedialkov and Pryce, for constant weights.

use super::equations::{Equations, Jet};
use crate::autodiff::scatter;
use crate::error::Error;
use crate::memory::{self, OutOfMemory};
use crate::structure::Offsets;
use crate::transform::elimination::ROUNDING;
use crate::transform::expression::{Leaf, Term};

/// The numbers that do not change along a solution.
#[derive(Clone, Copy)]
pub(in crate::transform) struct Constants<'c> {
    pub params: &'c [f64],
    pub loose: &'c [f64],
}

impl Constants<'_> {
    pub fn value(self, leaf: Leaf) -> Option<f64> {
        match leaf {
            Leaf::Param(index) => Some(self.params[index as usize]),
            Leaf::Loose(index) => Some(self.loose[index as usize]),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::transform) struct Part {
    pub row: usize,
    /// How often the row is differentiated.
    pub order: usize,
    pub weight: f64,
}

/// A sum of rows that takes the place of the first of them.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::transform) struct Combination {
    pub parts: Vec<Part>,
    /// What cancels in the sum, in the order of the variables.
    cancelled: Vec<Jet>,
}

/// Where a combination cancels what it should.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Validity {
    Always,
    ForTheseParams,
    AtOnePoint,
}

impl Combination {
    /// From the weights with which the rows of the system Jacobian sum to zero.
    pub(super) fn new(
        weights: &[(usize, f64)],
        offsets: &Offsets,
        equations: &mut Equations,
    ) -> Result<Self, OutOfMemory> {
        let differentiations = &offsets.differentiations;
        let counts = weights.iter().map(|&(row, _)| differentiations[row]);
        let least = counts.min().unwrap_or(0);
        let mut parts = memory::collected(weights.iter().map(|&(row, weight)| Part {
            row,
            order: differentiations[row] - least,
            weight,
        }))?;
        // Replacing a row that enters differentiated would lose a constraint.
        parts.sort_unstable_by_key(|part| (part.order, std::cmp::Reverse(part.row)));
        let mut cancelled = Vec::new();
        for part in &parts {
            for jet in equations.highest_in(part.row)? {
                let jet = Jet::new(jet.variable, jet.order + part.order);
                if jet.order + least == offsets.highest[jet.variable] {
                    memory::push(&mut cancelled, jet)?;
                }
            }
        }
        cancelled.sort_unstable_by_key(|jet| jet.variable);
        cancelled.dedup();
        Ok(Self { parts, cancelled })
    }

    pub fn target(&self) -> usize {
        self.parts[0].row
    }

    fn place_of(&self, leaf: Leaf) -> Option<usize> {
        let jet = Jet::of(leaf)?;
        let place = (self.cancelled).binary_search_by_key(&jet.variable, |known| known.variable);
        place.ok().filter(|&place| self.cancelled[place] == jet)
    }

    /// Replaces the row, and tells whether that was right.
    pub(super) fn apply(
        &self,
        equations: &mut Equations,
        constants: Constants<'_>,
    ) -> Result<Validity, Error> {
        let mut terms = memory::with_capacity(self.parts.len())?;
        for part in &self.parts {
            let term = equations.derivative(part.row, part.order)?;
            terms.push(equations.graph.times(part.weight, term));
        }
        let graph = &mut equations.graph;
        let partials = graph.partials(&terms, |_, leaf| self.place_of(leaf).is_some())?;
        let slopes = memory::collected(partials.iter().map(|partial| partial.slope))?;
        let mut cancels = |with_other_params: bool| {
            let values = graph.generic_values(&slopes, 1, |leaf| match leaf {
                Leaf::Param(_) => constants.value(leaf).filter(|_| !with_other_params),
                // Equal numbers are taken for one, and stay equal.
                _ => (constants.value(leaf))
                    .map(|value| value * scatter((value.abs().to_bits() >> 24) as usize, 0)),
            })?;
            let mut sums = memory::filled((0.0, 0.0), self.cancelled.len())?;
            for (partial, value) in partials.iter().zip(values) {
                let (sum, size) = &mut sums[self.place_of(partial.leaf).expect("it was wanted")];
                (*sum, *size) = (*sum + value, *size + value.abs());
            }
            Ok::<_, OutOfMemory>((sums.iter()).all(|(sum, size)| sum.abs() <= ROUNDING * size))
        };
        let validity = match (cancels(false)?, cancels(true)?) {
            (true, true) => Validity::Always,
            (true, false) => Validity::ForTheseParams,
            (false, _) => return Ok(Validity::AtOnePoint),
        };

        let sum = (terms.iter()).fold(Term::ZERO, |sum, &term| graph.add(sum, term));
        let sum = graph.gathered(sum)?;
        // What is left of the cancelled leaves has no effect, so any value serves that is no pole.
        for value in [0.0, 0.7] {
            let fixed = |leaf| self.place_of(leaf).map(|_| value);
            let Some(row) = graph.with_leaves_fixed(sum, fixed)? else {
                return Ok(Validity::AtOnePoint);
            };
            equations.rows[self.target()] = row;
            if graph.generic_values(&[row], 1, |leaf| constants.value(leaf))?[0].is_finite() {
                break;
            }
        }
        Ok(validity)
    }
}
