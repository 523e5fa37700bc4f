//! Giving each equation a variable of its own.

use super::pattern::Pattern;
use crate::memory::{self, OutOfMemory};

const NONE: usize = usize::MAX;

/// Why an analysis was given up: it ran out of memory or of its allowance of work.
pub(crate) struct TooCostly;

impl From<OutOfMemory> for TooCostly {
    fn from(_: OutOfMemory) -> Self {
        Self
    }
}

/// Keeps a graph search within a multiple of the graph's size.
pub(crate) struct Allowance(usize);

impl Allowance {
    pub fn of(graph: &Pattern) -> Self {
        Self(100_000 + 50 * (graph.len() + graph.dim()))
    }

    pub fn spend(&mut self, work: usize) -> Result<(), TooCostly> {
        self.0 = self.0.checked_sub(work + 1).ok_or(TooCostly)?;
        Ok(())
    }
}

/// A matching of seekers to partners. Column `s` of the graph lists the partners of seeker `s`.
pub(crate) struct Matching<'g> {
    graph: &'g Pattern,
    pub partner_of: Vec<usize>,
    seeker_of: Vec<usize>,
    /// For each partner: the last search that reached it, and from which seeker.
    reached: Vec<(usize, usize)>,
    searches: usize,
    /// The seekers that the last search came by. After a failure, they have one partner too few.
    pub rivals: Vec<usize>,
    allowance: Allowance,
}

impl<'g> Matching<'g> {
    pub fn new(graph: &'g Pattern) -> Result<Self, OutOfMemory> {
        let n = graph.dim();
        Ok(Self {
            graph,
            partner_of: memory::filled(NONE, n)?,
            seeker_of: memory::filled(NONE, n)?,
            reached: memory::filled((0, NONE), n)?,
            searches: 0,
            rivals: memory::with_capacity(n)?,
            allowance: Allowance::of(graph),
        })
    }

    /// Finds a partner for one more seeker, breadth first, along edges that are `usable`.
    pub fn place(
        &mut self,
        newcomer: usize,
        usable: impl Fn(usize, usize) -> bool,
    ) -> Result<bool, TooCostly> {
        self.searches += 1;
        self.rivals.clear();
        self.rivals.push(newcomer);
        let mut next = 0;
        while let Some(&seeker) = self.rivals.get(next) {
            next += 1;
            let partners = self.graph.column(seeker);
            self.allowance.spend(partners.len())?;
            for partner in partners.iter().map(|&partner| partner as usize) {
                if self.reached[partner].0 == self.searches || !usable(seeker, partner) {
                    continue;
                }
                self.reached[partner] = (self.searches, seeker);
                match self.seeker_of[partner] {
                    NONE => {
                        self.shift_towards(partner);
                        return Ok(true);
                    }
                    rival => self.rivals.push(rival),
                }
            }
        }
        Ok(false)
    }

    /// Moves each seeker on the path to a free partner one place along it.
    fn shift_towards(&mut self, mut partner: usize) {
        while partner != NONE {
            let seeker = self.reached[partner].1;
            self.seeker_of[partner] = seeker;
            partner = std::mem::replace(&mut self.partner_of[seeker], partner);
        }
    }
}

/// The seekers that some largest matching leaves without a partner.
pub(crate) fn surplus_seekers(graph: &Pattern) -> Result<Vec<usize>, TooCostly> {
    let mut matching = Matching::new(graph)?;
    let mut surplus = memory::filled(false, graph.dim())?;
    for seeker in 0..graph.dim() {
        if !matching.place(seeker, |_, _| true)? {
            (matching.rivals.iter()).for_each(|&rival| surplus[rival] = true);
        }
    }
    Ok(memory::indices(graph.dim(), |seeker| surplus[seeker])?)
}
