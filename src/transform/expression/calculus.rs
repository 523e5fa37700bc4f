//! Derivatives of expressions, as expressions.

use std::f64::consts::{LN_2, LOG2_E, LOG10_E};

use super::function::Function::{self, *};
use super::graph::{Graph, Leaf, Node, Term};
use crate::error::Error;
use crate::memory;

/// The derivative of one of several expressions by one leaf.
#[derive(Clone, Copy, Debug)]
pub(in crate::transform) struct Partial {
    pub row: usize,
    pub leaf: Leaf,
    pub slope: Term,
}

/// Differentiates along one direction, and remembers what it has found.
#[derive(Default)]
pub(in crate::transform) struct Derivation(Vec<Option<Term>>);

impl Derivation {
    /// The total derivative by time. `self` must serve no other direction.
    pub fn in_time(&mut self, graph: &mut Graph, term: Term) -> Result<Term, Error> {
        self.along(graph, term, |graph, leaf| match leaf {
            Leaf::Time => Term::ONE,
            Leaf::Jet(variable, order) => graph.leaf(Leaf::Jet(variable, order + 1)),
            _ => Term::ZERO,
        })
    }

    /// The derivative of `term`, given those of the leaves.
    pub fn along(
        &mut self,
        graph: &mut Graph,
        term: Term,
        of_leaf: impl Fn(&mut Graph, Leaf) -> Term,
    ) -> Result<Term, Error> {
        let known = &mut self.0;
        memory::reserve(known, graph.nodes.len() - known.len())?;
        known.resize(graph.nodes.len(), None);
        for node in graph.below(&[term], |node| known[node as usize].is_none())? {
            let mut total = (graph.as_leaf(node)).map_or(Term::ZERO, |leaf| of_leaf(graph, leaf));
            let operands = graph.nodes[node as usize].operands();
            for (side, operand) in operands.into_iter().enumerate() {
                if let Some(inner) = known[operand as usize].filter(|inner| !inner.is_zero()) {
                    let slope = graph.slope(node, side);
                    let part = graph.mul(slope, inner);
                    total = graph.add(total, part);
                }
            }
            known[node as usize] = Some(total);
        }
        let derivative = graph.times(term.scale, known[term.node as usize].unwrap_or(Term::ZERO));
        graph.check().map(|()| derivative)
    }
}

impl Graph {
    /// The derivatives of each row by the leaves that it wants, row by row and without zeros.
    pub fn partials(
        &mut self,
        rows: &[Term],
        wanted: impl Fn(usize, Leaf) -> bool,
    ) -> Result<Vec<Partial>, Error> {
        let mut adjoints = memory::filled(Term::ZERO, self.nodes.len())?;
        let mut leads_to_wanted = memory::filled(false, self.nodes.len())?;
        let mut partials = Vec::new();
        for (row, &term) in rows.iter().enumerate() {
            let nodes = self.below(&[term], |_| true)?;
            for &node in &nodes {
                adjoints[node as usize] = Term::ZERO;
                leads_to_wanted[node as usize] = match self.nodes[node as usize] {
                    Node::Leaf(leaf) => wanted(row, leaf),
                    other => (other.operands().iter()).any(|&a| leads_to_wanted[a as usize]),
                };
            }
            adjoints[term.node as usize] = Term::constant(term.scale);
            for &node in nodes.iter().rev() {
                let slope = adjoints[node as usize];
                if slope.is_zero() || !leads_to_wanted[node as usize] {
                    continue;
                }
                if let Some(leaf) = self.as_leaf(node) {
                    memory::push(&mut partials, Partial { row, leaf, slope })?;
                }
                let operands = self.nodes[node as usize].operands();
                for (side, operand) in operands.map(|a| a as usize).into_iter().enumerate() {
                    if leads_to_wanted[operand] {
                        let inner = self.slope(node, side);
                        let part = self.mul(slope, inner);
                        adjoints[operand] = self.add(adjoints[operand], part);
                    }
                }
            }
            self.check()?;
        }
        Ok(partials)
    }

    /// The derivative of a node by its first or its second operand.
    fn slope(&mut self, node: u32, side: usize) -> Term {
        match (self.nodes[node as usize], side) {
            (Node::Sum(..), 0) => Term::ONE,
            (Node::Scaled(_, factor), 0) | (Node::Sum(_, _, factor), _) => {
                Term::constant(f64::from_bits(factor))
            }
            (Node::Product(a, b), _) => Term::of([b, a][side]),
            (Node::Call(function, a, b), _) if !function.is_staircase() => {
                let [a, b] = [a, b].map(|operand| match self.nodes[operand as usize] {
                    Node::Scaled(0, constant) => Term::constant(f64::from_bits(constant)),
                    _ => Term::of(operand),
                });
                self.slope_of_call(function, [a, b], Term::of(node), side)
            }
            _ => Term::ZERO,
        }
    }

    /// `f` is the value of the call. At kinks the slopes are those that `Scalar` documents.
    fn slope_of_call(&mut self, function: Function, of: [Term; 2], f: Term, side: usize) -> Term {
        let ([x, other], one) = (of, Term::ONE);
        let (numerator, denominator) = match function {
            Sin => return self.unary(Cos, x),
            Cos => return self.unary(Sin, x).negated(),
            Tan => return self.sum_of_squares(f, one),
            Sinh => return self.unary(Cosh, x),
            Cosh => return self.unary(Sinh, x),
            Exp => return f,
            Exp2 => return self.times(LN_2, f),
            ExpM1 => return self.unary(Exp, x),
            Recip => return self.mul(f, f.negated()),
            Abs => {
                let negative = self.call(Less, x, Term::ZERO);
                let twice = self.times(2.0, negative);
                return self.sub(one, twice);
            }
            Min | Max => {
                let [low, high] = if function == Min { [other, x] } else { of };
                let second_wins = self.call(Less, low, high);
                return match side {
                    0 => self.sub(one, second_wins),
                    _ => second_wins,
                };
            }
            Powf if side == 0 => {
                let lower = self.sub(other, one);
                let power = self.call(Powf, x, lower);
                return self.mul(other, power);
            }
            Powf => {
                let logarithm = self.unary(Ln, x);
                return self.mul(f, logarithm);
            }
            Tanh => {
                let cosh = self.unary(Cosh, x);
                let sech = self.unary(Recip, cosh);
                return self.mul(sech, sech);
            }
            Asin | Acos | Acosh => {
                let product = self.one_less_square(x);
                let radicand = self.times(if function == Acosh { -1.0 } else { 1.0 }, product);
                let sign = if function == Acos { -1.0 } else { 1.0 };
                (Term::constant(sign), self.unary(Sqrt, radicand))
            }
            Atan => (one, self.sum_of_squares(x, one)),
            Asinh => (one, self.call(Hypot, x, one)),
            Atanh => (one, self.one_less_square(x)),
            Ln => (one, x),
            Ln1p => (one, self.add(one, x)),
            Log2 => (Term::constant(LOG2_E), x),
            Log10 => (Term::constant(LOG10_E), x),
            Sqrt => (Term::constant(0.5), f),
            Cbrt => (Term::constant(1.0 / 3.0), self.mul(f, f)),
            Atan2 => ([other, x.negated()][side], self.sum_of_squares(x, other)),
            Hypot => (of[side], f),
            Signum | Floor | Ceil | Round | Trunc | Less | LessOrEqual | Equal => {
                return Term::ZERO;
            }
        };
        let inverse = self.unary(Recip, denominator);
        self.mul(numerator, inverse)
    }

    fn sum_of_squares(&mut self, a: Term, b: Term) -> Term {
        let [a, b] = [a, b].map(|term| self.mul(term, term));
        self.add(a, b)
    }

    /// 1 - x², accurate near ±1.
    fn one_less_square(&mut self, x: Term) -> Term {
        let [below, above] = [x.negated(), x].map(|x| self.add(Term::ONE, x));
        self.mul(below, above)
    }
}
