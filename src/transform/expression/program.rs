//! Expressions as a list of instructions.
//!
//! A program works on a slice of cells: the reserved ones, then its inputs, then what it computes.

use std::ops::Range;

use super::function::Function;
use super::graph::{Graph, Leaf, Node, Term};
use crate::autodiff::{Scalar, scatter};
use crate::error::Error;
use crate::finite::first_non_finite;
use crate::kernels::straight_line::{Form, Operation, StraightLine};
use crate::memory::{self, OutOfMemory};

/// The cell that holds 1.
const UNIT: u32 = 0;

/// How many cells come before the inputs.
pub(in crate::transform) const RESERVED_CELLS: usize = 1;

/// A function of the first two cells, or else `factors[0]·a + factors[1]·b·c`.
#[derive(Clone, Copy)]
struct Instruction {
    cells: [u32; 3],
    function: Option<Function>,
    factors: [f64; 2],
}

impl Instruction {
    /// The same without the work on zeros and ones. One factor must be 1, unless it only scales `b`.
    fn simplified(self) -> Operation {
        let [a, b, c] = self.cells;
        match (self.function, self.factors) {
            (Some(_), _) => (Form::Call, self.cells, 0.0),
            (_, [0.0, factor]) if c == UNIT => (Form::Scaled, [b, UNIT, UNIT], factor),
            (_, [0.0, 1.0]) => (Form::Product, [b, c, UNIT], 0.0),
            (_, [1.0, 1.0]) if c == UNIT => (Form::Sum, self.cells, 0.0),
            (_, [1.0, -1.0]) if c == UNIT => (Form::Difference, self.cells, 0.0),
            (_, [1.0, factor]) if c == UNIT => (Form::Combination, self.cells, factor),
            (_, [1.0, factor]) => (Form::ProductAdded, self.cells, factor),
            (_, [factor, _]) => (Form::AddedToProduct, [a, b, c], factor),
        }
    }
}

pub(in crate::transform) struct Program {
    instructions: Vec<Instruction>,
    /// The cell of the first instruction's result. The others follow.
    first: usize,
    /// The same instructions for `f64` alone, and the outputs.
    line: StraightLine,
}

impl Program {
    /// `cell_of` says where each leaf is found, which must be below `first`.
    pub fn new(
        graph: &mut Graph,
        outputs: &[Term],
        first: usize,
        cell_of: impl Fn(Leaf) -> usize,
    ) -> Result<Self, Error> {
        graph.check()?;
        let mut order = graph.below(outputs, |_| true)?;
        let node = |index: u32| graph.nodes[index as usize];
        let mut uses = memory::filled(0_u8, graph.nodes.len())?;
        let operands = order.iter().flat_map(|&index| node(index).operands());
        for used in operands.chain(outputs.iter().map(|term| term.node)) {
            uses[used as usize] = uses[used as usize].saturating_add(1);
        }
        // A product that only one sum uses becomes part of that sum's instruction.
        let lone_product = |index: u32| match node(index) {
            Node::Product(b, c) if uses[index as usize] == 1 => Some([b, c]),
            _ => None,
        };
        let arithmetic = |cells, factors| Instruction {
            cells,
            function: None,
            factors,
        };
        // Until they are placed, instructions name nodes instead of cells.
        let instruction = |index: u32| match node(index) {
            Node::One | Node::Leaf(_) => None,
            Node::Scaled(a, factor) => Some(arithmetic([0, a, 0], [0.0, f64::from_bits(factor)])),
            Node::Product(b, c) => Some(arithmetic([0, b, c], [0.0, 1.0])),
            Node::Sum(a, b, factor) => Some(match (lone_product(a), lone_product(b)) {
                (_, Some([b, c])) => arithmetic([a, b, c], [1.0, f64::from_bits(factor)]),
                (Some([a, c]), _) => arithmetic([b, a, c], [f64::from_bits(factor), 1.0]),
                _ => arithmetic([a, b, 0], [1.0, f64::from_bits(factor)]),
            }),
            Node::Call(function, a, b) => Some(Instruction {
                function: Some(function),
                ..arithmetic([a, b, 0], [0.0; 2])
            }),
        };

        // How long before the end each result is needed; 0 if it never is.
        let mut heights = memory::filled(0_u32, graph.nodes.len())?;
        (outputs.iter()).for_each(|term| heights[term.node as usize] = 1);
        let mut cells = memory::filled(UNIT, graph.nodes.len())?;
        for &index in order.iter().rev() {
            let height = heights[index as usize];
            if let Some(leaf) = graph.as_leaf(index) {
                cells[index as usize] = cell_of(leaf) as u32;
            } else if let Some(instruction) = instruction(index).filter(|_| height > 0) {
                for operand in instruction.cells.map(|operand| operand as usize) {
                    heights[operand] = heights[operand].max(height + 1);
                }
            }
        }
        order.retain(|&index| heights[index as usize] > 0 && graph.as_leaf(index).is_none());
        // Neighbours then do not wait for each other, and are mostly of one form.
        let mut order = memory::collected(order.into_iter().map(|index| {
            let form = instruction(index).map(|instruction| instruction.simplified().0);
            (u32::MAX - heights[index as usize], form, index)
        }))?;
        order.sort_unstable();

        let mut instructions = memory::with_capacity(order.len())?;
        let placed = |index: u32, cells: &[u32]| {
            instruction(index).map(|instruction| Instruction {
                cells: instruction.cells.map(|operand| cells[operand as usize]),
                ..instruction
            })
        };
        for run in order.chunk_by_mut(|a, b| (a.0, a.1) == (b.0, b.1)) {
            // Neighbours then often read neighbouring cells.
            run.sort_unstable_by_key(|&(.., index)| {
                (
                    placed(index, &cells).map(|placed| placed.simplified().1),
                    index,
                )
            });
            for &mut (.., index) in run {
                cells[index as usize] = (first + instructions.len()) as u32;
                instructions.extend(placed(index, &cells));
            }
        }
        let outputs = (outputs.iter()).map(|term| (term.scale, cells[term.node as usize]));
        let simplified = instructions
            .iter()
            .map(|instruction| instruction.simplified());
        Ok(Self {
            line: StraightLine::new(first, &memory::collected(simplified)?, outputs)?,
            instructions,
            first,
        })
    }

    /// The number of outputs.
    pub fn len(&self) -> usize {
        self.line.outputs().len()
    }

    /// Computes the outputs from the inputs in `cells`, and gives the first that is not finite.
    pub fn run(&self, cells: &mut Vec<f64>, out: &mut [f64]) -> Result<Option<usize>, OutOfMemory> {
        self.make_room(cells)?;
        self.line.run(cells, out, |index, a, b| {
            (self.instructions[index].function).map_or(a, |function| call(function, a, b))
        });
        if first_non_finite(out).is_none() {
            return Ok(None);
        }
        self.execute(cells, out);
        Ok(first_non_finite(out))
    }

    /// Like `run`, for slopes that only guide Newton's method. Where one is infinite, as for a
    /// square root at 0, that at a point close by serves. To get there, `unknowns` are moved.
    pub fn run_slopes(
        &self,
        cells: &mut Vec<f64>,
        unknowns: Range<usize>,
        out: &mut [f64],
    ) -> Result<(), OutOfMemory> {
        if self.run(cells, out)?.is_none() {
            return Ok(());
        }
        let (mut moved, mut beside) = (memory::copied(cells)?, memory::copied(out)?);
        for side in [1.0, -1.0] {
            for cell in unknowns.clone() {
                let distance = scatter(cell, 0) * (1e-9 * cells[cell].abs() + 1e-14);
                moved[cell] = cells[cell] + side * distance;
            }
            self.run(&mut moved, &mut beside)?;
            for (slope, &beside) in out.iter_mut().zip(&beside) {
                *slope = if slope.is_finite() { *slope } else { beside };
            }
        }
        Ok(())
    }

    /// Bounds what rounding has done to each output of the run that filled `cells`, in units of the
    /// machine's precision.
    pub fn rounding(&self, cells: &[f64], out: &mut [f64]) -> Result<(), OutOfMemory> {
        let cells = &cells[..self.first + self.instructions.len()];
        let mut errors = memory::collected(cells.iter().map(|value| value.abs()))?;
        errors[UNIT as usize] = 0.0;
        for (place, instruction) in (self.first..).zip(&self.instructions) {
            let [a, b, c] = instruction.cells.map(|cell| cells[cell as usize]);
            let [in_a, in_b, in_c] = instruction.cells.map(|cell| errors[cell as usize]);
            let [alone, product] = instruction.factors.map(f64::abs);
            let inherited = match instruction.function {
                None => alone * in_a + product * (in_b * c.abs() + b.abs() * in_c),
                Some(function) if function.is_staircase() => 0.0,
                Some(function) => {
                    let change = |a: f64, b: f64| 1e9 * (call(function, a, b) - cells[place]).abs();
                    change(a + 1e-9 * in_a, b) + change(a, b + 1e-9 * in_b)
                }
            };
            errors[place] += if inherited.is_finite() {
                inherited
            } else {
                0.0
            };
        }
        for (out, (scale, cell)) in out.iter_mut().zip(self.line.outputs()) {
            *out = errors[cell] * scale.abs();
        }
        Ok(())
    }

    /// Like `run`, on any kind of number.
    pub fn run_on<S: Scalar>(&self, cells: &mut Vec<S>, out: &mut [S]) -> Result<(), OutOfMemory> {
        self.make_room(cells)?;
        self.execute(cells, out);
        Ok(())
    }

    #[inline]
    fn make_room<S: Scalar>(&self, cells: &mut Vec<S>) -> Result<(), OutOfMemory> {
        let needed = self.first + self.instructions.len();
        if cells.len() < needed {
            memory::reserve(cells, needed - cells.len())?;
            cells.resize(needed, S::default());
        }
        cells[UNIT as usize] = S::from(1.0);
        Ok(())
    }

    fn execute<S: Scalar>(&self, cells: &mut [S], out: &mut [S]) {
        let cells = &mut cells[..self.first + self.instructions.len()];
        for (place, instruction) in (self.first..).zip(&self.instructions) {
            let [a, b, c] = instruction.cells.map(|cell| cells[cell as usize]);
            cells[place] = match instruction.function {
                None => a * instruction.factors[0] + chain(b, c) * instruction.factors[1],
                Some(function) => call(function, a, b),
            };
        }
        for (out, (scale, cell)) in out.iter_mut().zip(self.line.outputs()) {
            *out = cells[cell] * scale;
        }
    }
}

/// Out of line, so that the loop of arithmetic stays in registers.
#[inline(never)]
fn call<S: Scalar>(function: Function, a: S, b: S) -> S {
    function.apply(a, b)
}

/// The product of the chain rule, in which zero prevails over infinity and NaN.
#[inline]
fn chain<S: Scalar>(a: S, b: S) -> S {
    let product = a * b;
    match product.value().is_nan() && (a.value() == 0.0 || b.value() == 0.0) {
        true => S::from(0.0),
        false => product,
    }
}
