//! What one call of the user's code did, step by step.
//!
//! It is kept apart from the graph because it is far cheaper to make. Two transcripts tell whether
//! a graph still holds.

use crate::error::Error;
use crate::memory::{self, OutOfMemory};
use crate::transform::expression::{Function, Graph, Leaf, Term};

/// One operation. Operands count the inputs first, and then the entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Transcribed {
    /// The next of the constants.
    Constant,
    Add(u32, u32),
    Sub(u32, u32),
    Mul(u32, u32),
    Div(u32, u32),
    Powi(u32, i32),
    Call(Function, u32, u32),
    /// A comparison that the code may have branched on, with its outcome.
    Guard(Function, u32, u32, bool),
}

#[derive(Default)]
pub(in crate::transform) struct Transcript {
    pub(super) inputs: usize,
    pub(super) entries: Vec<Transcribed>,
    pub(super) constants: Vec<f64>,
    /// How many constants there were when the code first took a plain value. Later ones may have
    /// been computed from it.
    pub(super) firm: Option<usize>,
    pub(super) outputs: Vec<u32>,
}

/// A transcript as part of a graph.
pub(in crate::transform) struct Imported {
    pub outputs: Vec<Term>,
    /// These are all zero wherever the code takes the same branches.
    pub guards: Vec<Term>,
}

impl Transcript {
    /// Whether the code took plain values, so that guards cannot tell when it does something else.
    pub fn is_volatile(&self) -> bool {
        self.firm.is_some()
    }

    /// The values of the leaves `Loose`.
    pub fn loose(&self) -> &[f64] {
        &self.constants[self.firm.unwrap_or(self.constants.len())..]
    }

    /// Whether both give the same graph.
    pub fn matches(&self, other: &Self) -> bool {
        let firm = self.firm.unwrap_or(self.constants.len());
        let same = |(index, (a, b)): (usize, (&f64, &f64))| match index < firm {
            true => a.to_bits() == b.to_bits(),
            false => (*a == 0.0) == (*b == 0.0),
        };
        let mut constants = self.constants.iter().zip(&other.constants).enumerate();
        (self.inputs, self.firm) == (other.inputs, other.firm)
            && self.has_the_steps_of(other)
            && constants.all(same)
    }

    /// Whether both do the same to constants that may differ.
    pub fn has_the_steps_of(&self, other: &Self) -> bool {
        self.entries == other.entries && self.outputs == other.outputs
    }

    pub fn try_clone(&self) -> Result<Self, OutOfMemory> {
        Ok(Self {
            entries: memory::copied(&self.entries)?,
            constants: memory::copied(&self.constants)?,
            outputs: memory::copied(&self.outputs)?,
            ..*self
        })
    }

    /// Repeats the operations on `inputs`.
    pub fn import(&self, graph: &mut Graph, inputs: &[Term]) -> Result<Imported, Error> {
        let mut terms = memory::with_capacity(inputs.len() + self.entries.len())?;
        terms.extend_from_slice(inputs);
        let mut constants = self.constants.iter().enumerate();
        let mut guards = Vec::new();
        for &entry in &self.entries {
            let of = |operand: u32| terms[operand as usize];
            let term = match entry {
                Transcribed::Constant => {
                    let (index, &value) = constants.next().expect("each has its value");
                    // A zero stays one, since it may be what makes a variable algebraic.
                    match self.firm.filter(|&firm| index >= firm && value != 0.0) {
                        Some(firm) => graph.leaf(Leaf::Loose((index - firm) as u32)),
                        None => Term::constant(value),
                    }
                }
                Transcribed::Add(a, b) => graph.add(of(a), of(b)),
                Transcribed::Sub(a, b) => graph.sub(of(a), of(b)),
                Transcribed::Mul(a, b) => graph.mul(of(a), of(b)),
                Transcribed::Div(a, b) => {
                    let inverse = graph.unary(Function::Recip, of(b));
                    graph.mul(of(a), inverse)
                }
                Transcribed::Powi(a, exponent) => graph.powi(of(a), exponent),
                Transcribed::Call(function, a, b) => graph.call(function, of(a), of(b)),
                Transcribed::Guard(comparison, a, b, outcome) => {
                    let holds = graph.call(comparison, of(a), of(b));
                    let changed = graph.sub(holds, Term::constant(outcome.into()));
                    memory::push(&mut guards, changed)?;
                    holds
                }
            };
            terms.push(term);
        }
        graph.check()?;
        let outputs = memory::collected(self.outputs.iter().map(|&index| terms[index as usize]))?;
        Ok(Imported { outputs, guards })
    }
}
