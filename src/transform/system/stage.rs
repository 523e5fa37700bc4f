//! The equations that a consistent state meets, one level of derivatives at a time.
//!
//! Level 0 has every equation differentiated in full, and determines the highest derivatives. Level
//! −1 has one differentiation fewer, and so on. For a mechanism, levels −2, −1 and 0 are those of the
//! positions, the velocities, and the accelerations with the multipliers.

use std::ops::RangeInclusive;

use super::addresses::Addresses;
use crate::error::Error;
use crate::memory;
use crate::transform::analysis::{Equations, Jet, Shape};
use crate::transform::expression::{Graph, Program, Term};

pub(in crate::transform) type Levels = RangeInclusive<isize>;

/// The equations of some levels, for the derivatives of those levels.
pub(in crate::transform) struct LevelEquations {
    pub levels: Levels,
    /// For each row, the equation that it is a derivative of.
    pub rows: Vec<usize>,
    /// For each column, its cell. The first ones are the partners of the rows.
    pub unknowns: Vec<usize>,
    /// The row and the column of each output of `slopes`.
    pub entries: Vec<[usize; 2]>,
    pub values: Program,
    pub slopes: Program,
    /// The slopes do not depend on the unknowns.
    pub has_fixed_slopes: bool,
    pub(super) terms: Vec<Term>,
}

impl LevelEquations {
    pub(super) fn new(
        equations: &mut Equations,
        shape: &Shape,
        addresses: &Addresses,
        levels: Levels,
        compile: impl Fn(&mut Graph, &[Term]) -> Result<Program, Error>,
    ) -> Result<Self, Error> {
        let offsets = &shape.offsets;
        let (mut rows, mut terms, mut unknowns) = (Vec::new(), Vec::new(), Vec::new());
        let mut columns = memory::filled(None, addresses.tangent())?;
        let mut column_of = |jet: Jet| {
            let cell = addresses.of_jet(jet);
            if columns[cell].is_none() {
                columns[cell] = Some(unknowns.len());
                memory::push(&mut unknowns, cell)?;
            }
            Ok::<_, Error>(columns[cell].unwrap_or_default())
        };
        for level in levels.clone() {
            for row in shape.rows() {
                if let Some(order) = offsets.differentiations[row].checked_add_signed(level) {
                    let partner = offsets.partner_of[row];
                    let partner_order = offsets.highest[partner].saturating_add_signed(level);
                    column_of(Jet::new(partner, partner_order))?;
                    memory::push(&mut rows, row)?;
                    memory::push(&mut terms, equations.derivative(row, order)?)?;
                }
            }
        }
        let graph = &mut equations.graph;
        let is_unknown = |leaf| {
            let level = |jet: Jet| jet.order as isize - offsets.highest[jet.variable] as isize;
            Jet::of(leaf).is_some_and(|jet| levels.contains(&level(jet)))
        };
        let partials = graph.partials(&terms, |_, leaf| is_unknown(leaf))?;
        let mut entries = memory::with_capacity(partials.len())?;
        for partial in &partials {
            let jet = Jet::of(partial.leaf).expect("no others are wanted");
            entries.push([partial.row, column_of(jet)?]);
        }
        let slopes = memory::collected(partials.iter().map(|partial| partial.slope))?;
        let has_fixed_slopes = !graph.leaves(&slopes)?.any(is_unknown);
        Ok(Self {
            has_fixed_slopes,
            values: compile(graph, &terms)?,
            slopes: compile(graph, &slopes)?,
            levels,
            rows,
            unknowns,
            entries,
            terms,
        })
    }
}
