//! A graph of expressions in which equal subexpressions are one node.
//!
//! Constant factors stay outside the nodes. So `x - y` and `2y - 2x` share a node, and the halves
//! and twos of a differentiated Lagrangian cost nothing.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::function::Function;
use crate::error::{Error, ErrorKind};
use crate::memory::{self, OutOfMemory};
use crate::names::Bytes;

/// What a node takes, with its share of the tables and programs that are made from it.
const BYTES_PER_NODE: usize = 256;

/// How many nodes fit in this many bytes.
pub(in crate::transform) fn most_nodes(bytes: usize) -> usize {
    (bytes / BYTES_PER_NODE).min(1 << 30)
}

pub(in crate::transform) fn graph_too_large(bytes: usize) -> Error {
    let message = format!(
        "the equations and their derivatives have more than {} operations, which is all that fits \
         in the limit of {}; simplify the model, or raise `max_matrix_bytes`",
        most_nodes(bytes),
        Bytes(bytes)
    );
    Error::new(ErrorKind::LimitExceeded, message)
}

/// An input of the expressions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::transform) enum Leaf {
    Time,
    Param(u32),
    /// A number that the model may have computed from `Scalar::value`.
    Loose(u32),
    /// A variable, and how often it is differentiated.
    Jet(u32, u32),
    /// Whatever this cell of a program's memory holds.
    Cell(u32),
}

/// Operands are earlier nodes, and factors are the bits of an `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Node {
    One,
    Leaf(Leaf),
    /// factor·a
    Scaled(u32, u64),
    /// a + factor·b
    Sum(u32, u32, u64),
    Product(u32, u32),
    Call(Function, u32, u32),
}

impl Node {
    /// Node 0, which is `One`, stands in for those that it lacks.
    pub fn operands(self) -> [u32; 2] {
        match self {
            Self::One | Self::Leaf(_) => [0, 0],
            Self::Scaled(a, _) => [a, 0],
            Self::Sum(a, b, _) | Self::Product(a, b) | Self::Call(_, a, b) => [a, b],
        }
    }
}

/// An expression: a multiple of a node.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::transform) struct Term {
    pub(super) scale: f64,
    pub(super) node: u32,
}

impl Term {
    pub const ZERO: Self = Self::constant(0.0);
    pub const ONE: Self = Self::constant(1.0);

    pub const fn constant(scale: f64) -> Self {
        Self { scale, node: 0 }
    }

    pub(super) fn of(node: u32) -> Self {
        Self { scale: 1.0, node }
    }

    pub fn as_constant(self) -> Option<f64> {
        (self.node == 0).then_some(self.scale)
    }

    pub fn is_zero(self) -> bool {
        self.scale == 0.0
    }

    pub fn negated(self) -> Self {
        let scale = -self.scale;
        Self { scale, ..self }
    }
}

/// Keys are not chosen by an adversary, and the default hasher would take most of the analysis.
#[derive(Default)]
struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            self.write_u64(u64::from_ne_bytes(word));
        }
    }

    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    fn write_u64(&mut self, word: u64) {
        let product = (self.0 ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        self.0 = product ^ product >> 32;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// Building never fails. Once the graph is full it gives nonsense, and `check` says so.
pub(in crate::transform) struct Graph {
    pub(super) nodes: Vec<Node>,
    known: HashMap<Node, u32, BuildHasherDefault<Mixer>>,
    max_bytes: usize,
    refused: Option<OutOfMemory>,
    /// For each node, the last search that came by.
    visits: Vec<u32>,
    searches: u32,
}

impl Graph {
    pub fn new(max_bytes: usize) -> Self {
        Self {
            nodes: vec![Node::One],
            known: HashMap::default(),
            max_bytes,
            refused: None,
            visits: vec![0],
            searches: 0,
        }
    }

    /// Whether all that was built so far is sound.
    pub fn check(&self) -> Result<(), Error> {
        if self.nodes.len() > most_nodes(self.max_bytes) {
            return Err(graph_too_large(self.max_bytes));
        }
        self.refused.map_or(Ok(()), |refused| Err(refused.into()))
    }

    fn node(&mut self, node: Node) -> u32 {
        if let Some(&known) = self.known.get(&node) {
            return known;
        }
        let index = self.nodes.len();
        if index > most_nodes(self.max_bytes) || self.refused.is_some() {
            return 0;
        }
        self.refused = (self.known.try_reserve(1))
            .map_err(|_| OutOfMemory::of::<(Node, u32)>(2 * index))
            .and_then(|()| memory::push(&mut self.visits, 0))
            .and_then(|()| memory::push(&mut self.nodes, node))
            .err();
        if self.refused.is_some() {
            return 0;
        }
        self.known.insert(node, index as u32);
        index as u32
    }

    /// The node whose value is that of `term`.
    fn unscaled(&mut self, term: Term) -> u32 {
        match term.scale == 1.0 {
            true => term.node,
            false => self.node(Node::Scaled(term.node, term.scale.to_bits())),
        }
    }

    pub fn leaf(&mut self, leaf: Leaf) -> Term {
        Term::of(self.node(Node::Leaf(leaf)))
    }

    pub fn add(&mut self, a: Term, b: Term) -> Term {
        if a.is_zero() || b.is_zero() {
            return if a.is_zero() { b } else { a };
        }
        if a.node == b.node {
            let scale = cancelling_sum(a.scale, b.scale);
            let node = if scale == 0.0 { 0 } else { a.node };
            return Term { scale, node };
        }
        let (a, b) = if a.node > b.node { (a, b) } else { (b, a) };
        let ratio = b.scale / a.scale;
        if !is_moderate(ratio) {
            let sum = Node::Sum(self.unscaled(a), b.node, b.scale.to_bits());
            return Term::of(self.node(sum));
        }
        let node = self.node(Node::Sum(a.node, b.node, ratio.to_bits()));
        Term { node, ..a }
    }

    pub fn sub(&mut self, a: Term, b: Term) -> Term {
        self.add(a, b.negated())
    }

    pub fn mul(&mut self, a: Term, b: Term) -> Term {
        if a.is_zero() || b.is_zero() {
            return Term::ZERO;
        }
        let scale = a.scale * b.scale;
        let (scale, a, b) = match is_moderate(scale) || a.node + b.node == 0 {
            true => (scale, a.node, b.node),
            false => (1.0, self.unscaled(a), self.unscaled(b)),
        };
        let node = match (a.min(b), a.max(b)) {
            (0, only) => only,
            (a, b) => self.node(Node::Product(a, b)),
        };
        Term { scale, node }
    }

    pub fn times(&mut self, factor: f64, a: Term) -> Term {
        self.mul(Term::constant(factor), a)
    }

    pub fn powi(&mut self, base: Term, exponent: i32) -> Term {
        let mut power = Term::ONE;
        let size = exponent.unsigned_abs();
        for bit in (0..u32::BITS - size.leading_zeros()).rev() {
            power = self.mul(power, power);
            if size >> bit & 1 == 1 {
                power = self.mul(power, base);
            }
        }
        match exponent < 0 {
            true => self.unary(Function::Recip, power),
            false => power,
        }
    }

    pub fn unary(&mut self, function: Function, a: Term) -> Term {
        self.call(function, a, Term::ONE)
    }

    pub fn call(&mut self, function: Function, a: Term, b: Term) -> Term {
        let b = if function.takes_one_argument() {
            Term::ONE
        } else {
            b
        };
        match (function, a.as_constant(), b.as_constant()) {
            (_, Some(a), Some(b)) => Term::constant(function.apply(a, b)),
            (Function::Powf, _, Some(b)) if b.fract() == 0.0 && b.abs() <= 16.0 => {
                self.powi(a, b as i32)
            }
            _ => {
                let call = Node::Call(function, self.unscaled(a), self.unscaled(b));
                Term::of(self.node(call))
            }
        }
    }

    /// The two leaves of which `term` is a multiple of the difference.
    pub fn as_difference(&self, term: Term) -> Option<[Leaf; 2]> {
        let Node::Sum(a, b, factor) = self.nodes[term.node as usize] else {
            return None;
        };
        let leaves = [self.as_leaf(a)?, self.as_leaf(b)?];
        (f64::from_bits(factor) == -1.0).then_some(leaves)
    }

    pub(super) fn as_leaf(&self, node: u32) -> Option<Leaf> {
        match self.nodes[node as usize] {
            Node::Leaf(leaf) => Some(leaf),
            _ => None,
        }
    }

    /// The leaves that these terms depend on.
    pub fn leaves(&mut self, terms: &[Term]) -> Result<impl Iterator<Item = Leaf>, OutOfMemory> {
        let nodes = self.below(terms, |_| true)?;
        Ok(nodes.into_iter().filter_map(|node| self.as_leaf(node)))
    }

    /// The calls in these terms that are constant between jumps.
    pub fn staircases(&mut self, terms: &[Term]) -> Result<Vec<Term>, OutOfMemory> {
        let mut nodes = self.below(terms, |_| true)?;
        nodes.retain(|&node| {
            matches!(self.nodes[node as usize], Node::Call(function, ..) if function.is_staircase())
        });
        memory::collected(nodes.into_iter().map(Term::of))
    }

    /// The nodes that can be reached from `terms` through `wanted` ones, operands first. Node 0 is
    /// left out.
    pub(super) fn below(
        &mut self,
        terms: &[Term],
        wanted: impl Fn(u32) -> bool,
    ) -> Result<Vec<u32>, OutOfMemory> {
        self.searches += 1;
        self.visits[0] = self.searches;
        let mut found = Vec::new();
        let mut visit = |node: u32, found: &mut Vec<u32>| {
            let last = std::mem::replace(&mut self.visits[node as usize], self.searches);
            match last != self.searches && wanted(node) {
                true => memory::push(found, node),
                false => Ok(()),
            }
        };
        for term in terms {
            visit(term.node, &mut found)?;
        }
        let mut next = 0;
        while let Some(&node) = found.get(next) {
            next += 1;
            for operand in self.nodes[node as usize].operands() {
                visit(operand, &mut found)?;
            }
        }
        found.sort_unstable();
        Ok(found)
    }
}

/// Whether a factor can be moved about without making anything overflow.
fn is_moderate(factor: f64) -> bool {
    (1e-60..1e60).contains(&factor.abs())
}

/// `a + b`, or zero if only their rounding is left. That would pass for a dependence.
pub(super) fn cancelling_sum(a: f64, b: f64) -> f64 {
    let sum = a + b;
    match sum.abs() < 32.0 * f64::EPSILON * a.abs() {
        true => 0.0,
        false => sum,
    }
}
