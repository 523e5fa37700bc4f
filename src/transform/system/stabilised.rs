//! The equations that IDA gets: the form of Gear, Gupta and Leimkuhler, for any index.
//!
//! It stops one differentiation short. An equation that needs c of them is kept with its first
//! c − 1 derivatives, and a variable with its derivatives below the highest. Those are linked by
//! z' = z_next + Jᵀμ, with one multiplier for each equation beyond the first. So no constraint
//! drifts, and no states are chosen that could become singular.

use super::addresses::Addresses;
use crate::error::Error;
use crate::memory;
use crate::transform::analysis::{Equations, Jet, Shape};
use crate::transform::expression::{Graph, Leaf, Partial, Term};

/// One row for each unknown, which it depends on, so that a band solver finds a narrow band. With
/// each comes the user's equation that it stems from.
pub(super) fn rows(
    equations: &mut Equations,
    shape: &Shape,
    addresses: &Addresses,
) -> Result<(Vec<Term>, Vec<usize>), Error> {
    let (offsets, chains) = (&shape.offsets, &addresses.chains);
    let mut rows = memory::filled(Term::ZERO, addresses.size)?;
    let mut origins = memory::copied(&addresses.owners)?;
    let cell = |graph: &mut Graph, cell: usize| graph.leaf(Leaf::Cell(cell as u32));

    for (variable, chain) in chains.iter().enumerate() {
        for (order, &unknown) in chain.iter().enumerate().rev().skip(1) {
            let rate = cell(&mut equations.graph, addresses.yp().start + unknown);
            let next = (equations.graph).leaf(Jet::new(variable, order + 1).leaf());
            rows[unknown] = equations.graph.sub(rate, next);
        }
    }
    // The derivatives of an equation lead with the last unknowns of its variables' chains.
    let leading = |variable: usize, row: usize| {
        let chain = &chains[variable];
        &chain[chain.len() - offsets.differentiations[row].max(1)..]
    };
    let has_multipliers = |row: usize| offsets.differentiations[row] > 1;
    for Partial { row, leaf, slope } in shape.system_jacobian(equations, has_multipliers)? {
        let unknowns = leading(Jet::of(leaf).expect("it has only jets").variable, row);
        let multipliers = addresses.first_multiplier[row]..;
        for (&unknown, multiplier) in unknowns[..unknowns.len() - 1].iter().zip(multipliers) {
            let multiplier = cell(&mut equations.graph, addresses.y().start + multiplier);
            let push = equations.graph.mul(slope, multiplier);
            rows[unknown] = equations.graph.sub(rows[unknown], push);
        }
    }
    for row in shape.rows() {
        let unknowns = leading(offsets.partner_of[row], row);
        for (order, &unknown) in unknowns.iter().enumerate() {
            if order + 1 < unknowns.len() {
                let multiplier = addresses.first_multiplier[row] + order;
                (rows[multiplier], origins[multiplier]) = (rows[unknown], row);
            }
            (rows[unknown], origins[unknown]) = (equations.derivative(row, order)?, row);
        }
    }
    Ok((rows, origins))
}

/// The places and the entries of ∂F/∂y + cj·∂F/∂y', column by column.
pub(super) fn iteration_matrix(
    graph: &mut Graph,
    rows: &[Term],
    addresses: &Addresses,
) -> Result<(Vec<[usize; 2]>, Vec<Term>), Error> {
    let unknown_in = |leaf| addresses.unknown_in(addresses.of_leaf(leaf));
    let mut partials = graph.partials(rows, |_, leaf| unknown_in(leaf).is_some())?;
    partials.sort_unstable_by_key(|partial| {
        unknown_in(partial.leaf).map(|(column, order)| (column, partial.row, order))
    });
    let cj = graph.leaf(Leaf::Cell(Addresses::CJ as u32));
    let mut places = memory::with_capacity(partials.len())?;
    let mut entries = memory::with_capacity(partials.len())?;
    for Partial { row, leaf, slope } in partials {
        let (column, order) = unknown_in(leaf).expect("no others are wanted");
        let mut entry = graph.mul(slope, if order == 0 { Term::ONE } else { cj });
        if places.pop_if(|last| *last == [row, column]).is_some() {
            entry = graph.add(entry, entries.pop().expect("it has its entry"));
        }
        places.push([row, column]);
        entries.push(entry);
    }
    Ok((places, entries))
}
