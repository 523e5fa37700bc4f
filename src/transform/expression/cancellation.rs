//! Finding, and removing, what cancels in a sum of expressions.

use super::graph::{Graph, Leaf, Node, Term, cancelling_sum};
use crate::autodiff::scatter;
use crate::error::Error;
use crate::memory::{self, OutOfMemory};

impl Graph {
    /// `term` with nested sums opened and like terms gathered.
    pub fn gathered(&mut self, term: Term) -> Result<Term, Error> {
        let nodes = self.below(&[term], |_| true)?;
        // The last place is that of the constant.
        let mut factors = memory::filled(0.0, nodes.len() + 1)?;
        let place = |node| nodes.binary_search(&node).unwrap_or(nodes.len());
        factors[place(term.node)] = term.scale;
        let mut total = Term::ZERO;
        for (own, &node) in nodes.iter().enumerate().rev() {
            let scale = factors[own];
            let mut pass_on = |operand, factor: f64| {
                factors[place(operand)] = cancelling_sum(factors[place(operand)], scale * factor);
            };
            match self.nodes[node as usize] {
                Node::Scaled(a, factor) => pass_on(a, f64::from_bits(factor)),
                Node::Sum(a, b, factor) => {
                    pass_on(a, 1.0);
                    pass_on(b, f64::from_bits(factor));
                }
                _ if scale == 0.0 => {}
                _ => total = self.add(total, Term { scale, node }),
            }
        }
        let total = self.add(total, Term::constant(factors[nodes.len()]));
        self.check().map(|()| total)
    }

    /// `term` with some of its leaves replaced by a number, or `None` if it jumps with one of them.
    pub fn with_leaves_fixed(
        &mut self,
        term: Term,
        fixed: impl Fn(Leaf) -> Option<f64>,
    ) -> Result<Option<Term>, Error> {
        let nodes = self.below(&[term], |_| true)?;
        let mut images = memory::with_capacity(nodes.len())?;
        let image = |images: &[Term], node| {
            (nodes.binary_search(&node)).map_or(Term::ONE, |place| images[place])
        };
        let mut touched = memory::filled(false, self.nodes.len())?;
        for &node in &nodes {
            let old = self.nodes[node as usize];
            touched[node as usize] = self.as_leaf(node).and_then(&fixed).is_some()
                || old
                    .operands()
                    .iter()
                    .any(|&operand| touched[operand as usize]);
            let [a, b] = old.operands().map(|operand| image(&images, operand));
            images.push(match old {
                Node::One => Term::ONE,
                Node::Leaf(leaf) => fixed(leaf).map_or(Term::of(node), Term::constant),
                Node::Scaled(_, factor) => self.times(f64::from_bits(factor), a),
                Node::Sum(_, _, factor) => {
                    let b = self.times(f64::from_bits(factor), b);
                    self.add(a, b)
                }
                Node::Product(..) => self.mul(a, b),
                Node::Call(function, ..) if function.is_staircase() && touched[node as usize] => {
                    return Ok(None);
                }
                Node::Call(function, ..) => self.call(function, a, b),
            });
        }
        let result = self.times(term.scale, image(&images, term.node));
        self.check().map(|()| Some(result))
    }

    /// The values of `terms` where each leaf that is not `given`, and each function of such leaves,
    /// is an arbitrary number. What cancels there cancels everywhere, on every side of every kink.
    /// Each `draw` has other numbers.
    pub fn generic_values(
        &mut self,
        terms: &[Term],
        draw: u32,
        given: impl Fn(Leaf) -> Option<f64>,
    ) -> Result<Vec<f64>, OutOfMemory> {
        // With each value, whether it is arbitrary.
        let mut values = memory::filled((1.0, false), self.nodes.len())?;
        for index in self.below(terms, |_| true)? {
            let node = self.nodes[index as usize];
            let [(a, a_varies), (b, b_varies)] = node.operands().map(|a| values[a as usize]);
            let (varies, arbitrary) = (a_varies || b_varies, scatter(index as usize, draw));
            values[index as usize] = match node {
                Node::One => (1.0, false),
                Node::Leaf(leaf) => given(leaf).map_or((arbitrary, true), |value| (value, false)),
                Node::Scaled(_, factor) => (f64::from_bits(factor) * a, varies),
                Node::Sum(_, _, factor) => (cancelling_sum(a, f64::from_bits(factor) * b), varies),
                Node::Product(..) => (a * b, varies),
                Node::Call(..) if varies => (arbitrary, true),
                Node::Call(function, ..) => (function.apply(a, b), false),
            };
        }
        memory::collected((terms.iter()).map(|term| term.scale * values[term.node as usize].0))
    }
}
