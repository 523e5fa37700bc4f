//! Where each number is kept.
//!
//! IDA's unknowns are the user's variables, then the derivatives that the user has no name for,
//! then the multipliers μ. The cells of a program hold t, cj, IDA's y and y', one derivative more,
//! and the parameters. A tangent of all that follows, and then the loose constants.

use std::ops::Range;

use crate::memory::{self, OutOfMemory};
use crate::transform::analysis::{Jet, Shape};
use crate::transform::expression::{Leaf, RESERVED_CELLS};

pub(in crate::transform) struct Addresses {
    /// The number of IDA's unknowns.
    pub size: usize,
    pub params: usize,
    /// For each variable, the unknowns that are it and its derivatives, short of the highest. An
    /// algebraic variable has one too, and an alias has none.
    pub chains: Vec<Vec<usize>>,
    /// For each equation, the first of its multipliers μ.
    pub first_multiplier: Vec<usize>,
    /// For each unknown, the user's variable whose tolerance it has.
    pub owners: Vec<usize>,
    /// Each unknown whose rate is another, with that one.
    links: Vec<[usize; 2]>,
}

impl Addresses {
    pub const TIME: usize = RESERVED_CELLS;
    pub const CJ: usize = Self::TIME + 1;
    const Y: usize = Self::CJ + 1;

    pub fn new(shape: &Shape, params: usize) -> Result<Self, OutOfMemory> {
        let (n, offsets) = (shape.jets.len(), &shape.offsets);
        let mut owners = memory::collected(0..n)?;
        let mut chains = memory::filled(Vec::new(), n)?;
        for (index, jet) in shape.jets.iter().enumerate() {
            let chain = &mut chains[jet.variable];
            if chain.is_empty() {
                *chain = memory::filled(usize::MAX, offsets.highest[jet.variable].max(1))?;
            }
            chain[jet.order] = index;
        }
        for chain in &mut chains {
            for order in 1..chain.len() {
                if chain[order] == usize::MAX {
                    let owner = owners[chain[order - 1]];
                    chain[order] = owners.len();
                    memory::push(&mut owners, owner)?;
                }
            }
        }
        let mut first_multiplier = memory::with_capacity(n)?;
        for (&count, &partner) in offsets.differentiations.iter().zip(&offsets.partner_of) {
            first_multiplier.push(owners.len());
            (1..count).try_for_each(|_| memory::push(&mut owners, partner))?;
        }
        let mut links = Vec::new();
        for link in chains.iter().flat_map(|chain| chain.windows(2)) {
            memory::push(&mut links, [link[0], link[1]])?;
        }
        Ok(Self {
            links,
            size: owners.len(),
            params,
            chains,
            first_multiplier,
            owners,
        })
    }

    pub fn y(&self) -> Range<usize> {
        Self::Y..Self::Y + self.size
    }

    pub fn yp(&self) -> Range<usize> {
        Self::Y + self.size..Self::Y + 2 * self.size
    }

    pub fn p(&self) -> Range<usize> {
        Self::Y + 3 * self.size..self.tangent()
    }

    /// How far beyond a cell its tangent lies.
    pub fn tangent(&self) -> usize {
        Self::Y + 3 * self.size + self.params
    }

    pub fn first_loose(&self) -> usize {
        2 * self.tangent()
    }

    /// The unknown that a cell holds, and how often it is differentiated.
    #[inline]
    pub fn unknown_in(&self, cell: usize) -> Option<(usize, usize)> {
        let place = cell.checked_sub(Self::Y)?;
        let order = usize::from(place >= self.size) + usize::from(place >= 2 * self.size);
        (place < 3 * self.size).then_some((place - order * self.size, order))
    }

    pub fn of_jet(&self, jet: Jet) -> usize {
        let chain = &self.chains[jet.variable];
        let stored = jet.order.min(chain.len() - 1);
        Self::Y + chain[stored] + (jet.order - stored) * self.size
    }

    pub fn of_leaf(&self, leaf: Leaf) -> usize {
        match leaf {
            Leaf::Time => Self::TIME,
            Leaf::Param(index) => self.p().start + index as usize,
            Leaf::Loose(index) => self.first_loose() + index as usize,
            Leaf::Jet(variable, order) => self.of_jet(Jet::new(variable as usize, order as usize)),
            Leaf::Cell(cell) => cell as usize,
        }
    }

    /// Copies a consistent state, or its tangent, from `cells` to IDA's vectors.
    pub fn unload(&self, cells: &[f64], y: &mut [f64], yp: &mut [f64]) {
        y.copy_from_slice(&cells[self.y()]);
        yp.copy_from_slice(&cells[self.yp()]);
        y[self.first_multiplier[0]..].fill(0.0);
        yp[self.first_multiplier[0]..].fill(0.0);
        for &[unknown, rate] in &self.links {
            yp[unknown] = y[rate];
        }
    }
}
