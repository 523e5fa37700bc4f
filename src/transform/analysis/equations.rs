//! The user's equations as expressions in the variables and their derivatives.

use crate::error::Error;
use crate::memory::{self, OutOfMemory};
use crate::transform::expression::{Derivation, Graph, Leaf, Partial, Term};
use crate::transform::recording::{Form, Transcript};

/// What one of the user's variables is: a derivative, perhaps of order 0, of one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::transform) struct Jet {
    pub variable: usize,
    pub order: usize,
}

impl Jet {
    pub fn new(variable: usize, order: usize) -> Self {
        Self { variable, order }
    }

    pub fn of(leaf: Leaf) -> Option<Self> {
        match leaf {
            Leaf::Jet(variable, order) => Some(Self::new(variable as usize, order as usize)),
            _ => None,
        }
    }

    pub fn leaf(self) -> Leaf {
        Leaf::Jet(self.variable as u32, self.order as u32)
    }

    pub fn rate(self) -> Self {
        Self::new(self.variable, self.order + 1)
    }
}

pub(in crate::transform) struct Equations {
    pub graph: Graph,
    pub rows: Vec<Term>,
    /// These are all zero as long as the rows hold.
    pub guards: Vec<Term>,
    /// What the code itself wrote.
    pub outputs: Vec<Term>,
    time: Derivation,
}

impl Equations {
    /// `jets` says what each of the user's variables stands for.
    pub fn new(
        transcript: &Transcript,
        form: Form,
        jets: &[Jet],
        params: usize,
        max_bytes: usize,
    ) -> Result<Self, Error> {
        let (n, mut graph) = (jets.len(), Graph::new(max_bytes));
        let mut inputs = memory::with_capacity(1 + 2 * n + params)?;
        let leaves = std::iter::once(Leaf::Time)
            .chain(jets.iter().map(|jet| jet.leaf()))
            .chain(jets.iter().map(|jet| jet.rate().leaf()))
            .chain((0..params as u32).map(Leaf::Param));
        inputs.extend(leaves.map(|leaf| graph.leaf(leaf)));
        let imported = transcript.import(&mut graph, &inputs)?;
        let mut equations = Self {
            graph,
            rows: memory::copied(&imported.outputs)?,
            guards: imported.guards,
            outputs: imported.outputs,
            time: Derivation::default(),
        };
        if let Form::Lagrange {
            coordinates,
            holonomic,
        } = form
        {
            let (y, yp) = inputs[1..].split_at(n);
            equations.derive_motion(coordinates, holonomic, y, yp)?;
        }
        Ok(equations)
    }

    /// Turns the outputs of [`Form::Lagrange`] into q' = v, Lagrange's equations and the constraints.
    fn derive_motion(
        &mut self,
        m: usize,
        holonomic: usize,
        y: &[Term],
        yp: &[Term],
    ) -> Result<(), Error> {
        let Self {
            graph,
            rows,
            outputs,
            time,
            ..
        } = self;
        // The coordinate of a leaf, and whether it is the velocity. That may be an alias, or not.
        let role = |leaf| {
            let jet = Jet::of(leaf).filter(|jet| jet.variable < 2 * m)?;
            Some((jet.variable % m, jet.variable >= m || jet.order > 0))
        };
        let wanted = |row: usize, leaf| {
            let on_velocities = row >= 2 * m + holonomic;
            role(leaf).is_some_and(|(_, velocity)| {
                row == 0 || (row >= 2 * m && velocity == on_velocities)
            })
        };
        for i in 0..m {
            (rows[i], rows[m + i]) = (graph.sub(yp[i], y[m + i]), outputs[m + i].negated());
        }
        for Partial { row, leaf, slope } in graph.partials(outputs, wanted)? {
            let part = match (row, role(leaf)) {
                (0, Some((_, true))) => time.in_time(graph, slope)?,
                (0, _) => slope.negated(),
                _ => graph.mul(y[row].negated(), slope),
            };
            let (i, _) = role(leaf).expect("no others are wanted");
            rows[m + i] = graph.add(rows[m + i], part);
        }
        graph.check()
    }

    /// A row, differentiated this often.
    pub fn derivative(&mut self, row: usize, order: usize) -> Result<Term, Error> {
        (0..order).try_fold(self.rows[row], |term, _| {
            self.time.in_time(&mut self.graph, term)
        })
    }

    /// The highest derivative of each variable in a row, in the order of the variables.
    pub fn highest_in(&mut self, row: usize) -> Result<Vec<Jet>, OutOfMemory> {
        let mut jets = Vec::new();
        for jet in self.graph.leaves(&[self.rows[row]])?.filter_map(Jet::of) {
            memory::push(&mut jets, jet)?;
        }
        jets.sort_unstable_by_key(|jet| (jet.variable, std::cmp::Reverse(jet.order)));
        jets.dedup_by_key(|jet| jet.variable);
        Ok(jets)
    }
}
