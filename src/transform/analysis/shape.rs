//! All that is decided once for a model, and must hold on each of its branches.

use super::aliases::{self, Alias};
use super::combination::{Combination, Constants, Validity};
use super::equations::{Equations, Jet};
use super::signature::{Imbalance, Signature};
use crate::error::{Error, invalid};
use crate::memory::{self, OutOfMemory};
use crate::names::Names;
use crate::results::Structure;
use crate::structure::Offsets;
use crate::transform::elimination::{Elimination, ROUNDING};
use crate::transform::expression::Partial;
use crate::transform::recording::{Form, Transcript};
use crate::transform::wording;

pub(in crate::transform) struct Shape {
    pub form: Form,
    /// What each of the user's variables stands for.
    pub jets: Vec<Jet>,
    /// Whether the user's equations hold its rate.
    pub has_rate: Vec<bool>,
    /// In the offsets, the row of an alias is paired with its name. Neither is solved for.
    pub offsets: Offsets,
    aliases: Vec<Alias>,
    combinations: Vec<Combination>,
    /// A row that was combined with others in a way that needs the parameters to be as they are.
    pub tied_to_params: Option<usize>,
}

impl Shape {
    /// Analyses a transcript of `n` variables.
    pub fn find(
        transcript: &Transcript,
        (form, n): (Form, usize),
        constants: Constants<'_>,
        names: &Names,
        max_bytes: usize,
    ) -> Result<(Self, Equations), Error> {
        let params = constants.params.len();
        let mut shape = Self {
            form,
            jets: aliases::jets(n, &[])?,
            has_rate: memory::filled(false, n)?,
            offsets: Offsets::default(),
            aliases: Vec::new(),
            combinations: Vec::new(),
            tied_to_params: None,
        };
        let mut equations = Equations::new(transcript, form, &shape.jets, params, max_bytes)?;
        for jet in equations.graph.leaves(&equations.rows)?.filter_map(Jet::of) {
            shape.has_rate[jet.variable] |= jet.order > 0;
        }
        let candidates = match form {
            Form::Residual => n,
            Form::Lagrange { coordinates, .. } => coordinates,
        };
        shape.aliases = aliases::find(&equations, candidates, &shape.has_rate)?;
        loop {
            shape.jets = aliases::jets(n, &shape.aliases)?;
            (shape.combinations, shape.tied_to_params) = (Vec::new(), None);
            equations = Equations::new(transcript, form, &shape.jets, params, max_bytes)?;
            shape.pair_aliases(&mut equations)?;
            while !shape.settle_offsets(&mut equations, constants, names)? {}
            // If the rate of an alias has cancelled, the alias needs a place of its own after all.
            let before = shape.aliases.len();
            shape.aliases.retain(|alias| {
                let jet = shape.jets[alias.name];
                jet.order < shape.offsets.highest[jet.variable]
            });
            if shape.aliases.len() == before {
                return Ok((shape, equations));
            }
        }
    }

    /// The equations of another branch, or else the rows in which it has another shape.
    pub fn fit(
        &self,
        transcript: &Transcript,
        constants: Constants<'_>,
        max_bytes: usize,
    ) -> Result<Result<Equations, Vec<usize>>, Error> {
        let params = constants.params.len();
        let mut equations = Equations::new(transcript, self.form, &self.jets, params, max_bytes)?;
        let mut misfits = self.pair_aliases(&mut equations)?;
        for combination in &self.combinations {
            let validity = combination.apply(&mut equations, constants)?;
            let tied = validity == Validity::ForTheseParams && self.tied_to_params.is_none();
            if validity == Validity::AtOnePoint || tied {
                memory::push(&mut misfits, combination.target())?;
            }
        }
        if misfits.is_empty() {
            misfits = Signature::of(&mut equations)?.misfits(&self.offsets)?;
        }
        Ok(misfits.is_empty().then_some(equations).ok_or(misfits))
    }

    /// Gives each alias's row its otherwise unused name, and lists the rows that were not empty.
    fn pair_aliases(&self, equations: &mut Equations) -> Result<Vec<usize>, OutOfMemory> {
        let mut misfits = Vec::new();
        for alias in &self.aliases {
            let name = equations.graph.leaf(Jet::new(alias.name, 0).leaf());
            if !std::mem::replace(&mut equations.rows[alias.row], name).is_zero() {
                memory::push(&mut misfits, alias.row)?;
            }
        }
        Ok(misfits)
    }

    /// Finds the offsets, and gives `true` if they tell the truth. Otherwise it combines rows, which
    /// lowers the degrees of freedom that the next offsets claim.
    fn settle_offsets(
        &mut self,
        equations: &mut Equations,
        constants: Constants<'_>,
        names: &Names,
    ) -> Result<bool, Error> {
        let n = self.jets.len();
        let mut inherited = memory::filled(0, n)?;
        for combination in &self.combinations {
            let orders = (combination.parts.iter()).map(|part| inherited[part.row] + part.order);
            inherited[combination.target()] = orders.max().unwrap_or(0);
        }
        self.offsets = (Signature::of(equations)?.offsets(&inherited)?)
            .map_err(|imbalance| self.unbalanced(&imbalance, names))?;

        let jacobian = self.system_jacobian(equations, |_| true)?;
        let slopes = memory::collected(jacobian.iter().map(|partial| partial.slope))?;
        let values = (equations.graph).generic_values(&slopes, 0, |leaf| constants.value(leaf))?;
        if values.iter().any(|value| !value.is_finite()) {
            // The start will say which equation is at fault.
            return Ok(true);
        }
        let entries = (jacobian.iter().zip(values)).filter_map(|(partial, value)| {
            Some((partial.row, Jet::of(partial.leaf)?.variable, value))
        });
        let elimination = Elimination::new((n, n), entries, ROUNDING)?;
        let mut used = memory::filled(false, n)?;
        for &row in &elimination.dependent {
            let weights = elimination.combination(row)?;
            if weights.iter().any(|&(row, _)| used[row]) {
                continue;
            }
            weights.iter().for_each(|&(row, _)| used[row] = true);
            let combination = Combination::new(&weights, &self.offsets, equations)?;
            match combination.apply(equations, constants)? {
                Validity::Always => {}
                Validity::ForTheseParams => self.tied_to_params = Some(combination.target()),
                Validity::AtOnePoint => {
                    let rows = memory::collected(weights.iter().map(|&(row, _)| row))?;
                    return Err(invalid!(
                        "{} are not independent of each other, or their highest derivatives cancel \
                         with weights that vary; remove a redundant one, or replace one by the \
                         combination in which those derivatives are gone",
                        wording::equations(names, &self.origins(&rows)?)
                    ));
                }
            }
            memory::push(&mut self.combinations, combination)?;
        }
        Ok(elimination.dependent.is_empty())
    }

    /// The derivatives of some rows, each differentiated in full, by the highest derivatives.
    pub fn system_jacobian(
        &self,
        equations: &mut Equations,
        rows: impl Fn(usize) -> bool,
    ) -> Result<Vec<Partial>, Error> {
        let Offsets {
            differentiations,
            highest,
            ..
        } = &self.offsets;
        equations.graph.partials(&equations.rows, |row, leaf| {
            rows(row)
                && Jet::of(leaf)
                    .is_some_and(|jet| jet.order + differentiations[row] == highest[jet.variable])
        })
    }

    /// The rows that are solved: all but those of the aliases.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        (0..self.jets.len()).filter(|&row| self.jets[self.offsets.partner_of[row]].order == 0)
    }

    /// Minus the most differentiations of any row.
    pub fn lowest_level(&self) -> isize {
        -(self
            .offsets
            .differentiations
            .iter()
            .copied()
            .max()
            .unwrap_or(0) as isize)
    }

    /// The level of a variable of the user's: 0 if it is algebraic, −1 if its rate is, and so on.
    pub fn level_of(&self, variable: usize) -> isize {
        let jet = self.jets[variable];
        jet.order as isize - self.offsets.highest[jet.variable] as isize
    }

    pub fn is_algebraic(&self, variable: usize) -> bool {
        self.level_of(variable) == 0
    }

    pub fn has_algebraic_variables(&self) -> bool {
        (0..self.jets.len()).any(|variable| self.is_algebraic(variable))
    }

    /// Whether a variable is algebraic and follows from a differentiated equation. IDA's values for it
    /// have no error control.
    pub fn is_untested(&self, variable: usize) -> bool {
        self.is_algebraic(variable) && self.offsets.depths[variable] > 0
    }

    /// The user's equations that went into these rows, in order.
    pub fn origins(&self, rows: &[usize]) -> Result<Vec<usize>, OutOfMemory> {
        let mut involved = memory::filled(false, self.jets.len())?;
        rows.iter().for_each(|&row| involved[row] = true);
        for combination in self.combinations.iter().rev() {
            if involved[combination.target()] {
                (combination.parts.iter()).for_each(|part| involved[part.row] = true);
            }
        }
        memory::indices(involved.len(), |row| involved[row])
    }

    fn unbalanced(&self, imbalance: &Imbalance, names: &Names) -> Error {
        let rows = match self.origins(&imbalance.equations) {
            Ok(rows) => wording::equations(names, &rows),
            Err(refused) => return refused.into(),
        };
        invalid!(
            "there are too many equations for some variables, and too few for others: one is \
             redundant or contradictory among {rows}, and one is missing for {}; remove or replace \
             an equation",
            wording::variables(names, &imbalance.variables)
        )
    }

    pub fn structure(&self) -> Result<Structure, OutOfMemory> {
        let offsets = &self.offsets;
        let depths =
            (self.jets.iter()).map(|jet| offsets.depths[jet.variable] + jet.order as isize);
        let mut differentiations = memory::copied(&offsets.differentiations)?;
        let constraints: usize = differentiations.iter().sum();
        for combination in self.combinations.iter().rev() {
            let own = differentiations[combination.target()];
            for part in &combination.parts {
                differentiations[part.row] = differentiations[part.row].max(own + part.order);
            }
        }
        Ok(Structure {
            index: depths
                .max()
                .map_or(0, |deepest| (deepest + 1).max(0) as usize),
            degrees_of_freedom: offsets.highest.iter().sum::<usize>() - constraints,
            differentiations,
        })
    }
}
