//! The programs for one way through the user's code. Most are made when they are first needed.

use std::sync::Arc;

use super::addresses::Addresses;
use super::stabilised;
use super::stage::{LevelEquations, Levels};
use crate::error::Error;
use crate::memory;
use crate::structure::Pattern;
use crate::transform::analysis::{Equations, Jet, Shape};
use crate::transform::expression::{Derivation, Graph, Leaf, Program, Term};
use crate::transform::recording::Transcript;

pub(super) struct Branch {
    pub transcript: Transcript,
    /// Its outputs are all zero where this branch is the one taken.
    pub guards: Program,
    /// The comparisons of the guards, and all that jumps in the equations or their derivatives.
    pub switches: Program,
    pub residual: Program,
    /// For each row of the residual, the user's equation that it stems from.
    pub origins: Vec<usize>,
    /// It may jump at a value of a variable that IDA does not test.
    pub jumps_on_untested: bool,
    pub equations: Equations,
    rows: Vec<Term>,
    iteration_matrix: Option<(Pattern, Program)>,
    stages: Vec<Arc<LevelEquations>>,
    derivatives: Vec<((isize, Along), Program)>,
}

/// What a level's equations are differentiated along.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::transform) enum Along {
    Time,
    /// The tangent cells.
    Tangent,
}

fn compiler<'a>(
    addresses: &'a Addresses,
    transcript: &Transcript,
) -> impl Fn(&mut Graph, &[Term]) -> Result<Program, Error> + use<'a> {
    let first = addresses.first_loose() + transcript.loose().len();
    move |graph, outputs| Program::new(graph, outputs, first, |leaf| addresses.of_leaf(leaf))
}

impl Branch {
    pub fn new(
        transcript: Transcript,
        mut equations: Equations,
        shape: &Shape,
        addresses: &Addresses,
    ) -> Result<Self, Error> {
        let compile = compiler(addresses, &transcript);
        let (rows, origins) = stabilised::rows(&mut equations, shape, addresses)?;
        let mut highest = Vec::new();
        for row in shape.rows() {
            let order = shape.offsets.differentiations[row];
            memory::push(&mut highest, equations.derivative(row, order)?)?;
        }
        // A step in a source leaves no trace in its derivative.
        memory::reserve(&mut highest, rows.len() + equations.guards.len())?;
        highest.extend(rows.iter().chain(&equations.guards));
        let jumps = equations.graph.staircases(&highest)?;
        let jumps_on_untested = (equations.graph.leaves(&jumps)?.filter_map(Jet::of))
            .any(|jet| shape.is_untested(jet.variable));
        Ok(Self {
            jumps_on_untested,
            guards: compile(&mut equations.graph, &equations.guards)?,
            switches: compile(&mut equations.graph, &jumps)?,
            residual: compile(&mut equations.graph, &rows)?,
            transcript,
            origins,
            equations,
            rows,
            iteration_matrix: None,
            stages: Vec::new(),
            derivatives: Vec::new(),
        })
    }

    /// The pattern, and the program that gives its values in that order.
    pub fn iteration_matrix(
        &mut self,
        addresses: &Addresses,
    ) -> Result<&(Pattern, Program), Error> {
        Ok(match &mut self.iteration_matrix {
            Some(known) => known,
            empty => {
                let graph = &mut self.equations.graph;
                let (places, entries) = stabilised::iteration_matrix(graph, &self.rows, addresses)?;
                empty.insert((
                    Pattern::from_entries(addresses.size, places.iter().map(|&[i, j]| (i, j)))?,
                    compiler(addresses, &self.transcript)(graph, &entries)?,
                ))
            }
        })
    }

    pub fn stage(
        &mut self,
        shape: &Shape,
        addresses: &Addresses,
        levels: Levels,
    ) -> Result<Arc<LevelEquations>, Error> {
        if let Some(known) = self.stages.iter().find(|stage| stage.levels == levels) {
            return Ok(Arc::clone(known));
        }
        let compile = compiler(addresses, &self.transcript);
        let stage = Arc::new(LevelEquations::new(
            &mut self.equations,
            shape,
            addresses,
            levels,
            compile,
        )?);
        memory::push(&mut self.stages, Arc::clone(&stage))?;
        Ok(stage)
    }

    /// The derivatives of the rows of a stage of one level.
    pub fn derivatives(
        &mut self,
        addresses: &Addresses,
        stage: &LevelEquations,
        along: Along,
    ) -> Result<&Program, Error> {
        let key = (*stage.levels.end(), along);
        if let Some(place) = self.derivatives.iter().position(|known| known.0 == key) {
            return Ok(&self.derivatives[place].1);
        }
        let (graph, mut derivation) = (&mut self.equations.graph, Derivation::default());
        let tangent = |graph: &mut Graph, leaf| match leaf {
            Leaf::Time | Leaf::Loose(_) => Term::ZERO,
            _ => graph.leaf(Leaf::Cell(
                (addresses.of_leaf(leaf) + addresses.tangent()) as u32,
            )),
        };
        let mut terms = memory::with_capacity(stage.terms.len())?;
        for &term in &stage.terms {
            terms.push(match along {
                Along::Time => derivation.in_time(graph, term)?,
                Along::Tangent => derivation.along(graph, term, tangent)?,
            });
        }
        let program = compiler(addresses, &self.transcript)(graph, &terms)?;
        memory::push(&mut self.derivatives, (key, program))?;
        Ok(&self.derivatives[self.derivatives.len() - 1].1)
    }
}
