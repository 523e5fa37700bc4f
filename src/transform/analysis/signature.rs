//! Which derivative of which variable each equation holds.

use super::equations::{Equations, Jet};
use crate::error::{Error, ErrorKind};
use crate::memory::{self, OutOfMemory};
use crate::structure::{Offsets, Pattern, TooCostly, surplus_seekers};

/// For each equation, the highest derivative of each of its variables.
pub(super) struct Signature(Vec<Vec<Jet>>);

/// Why no equation can be given a variable of its own.
pub(super) struct Imbalance {
    /// These have too few variables between them.
    pub equations: Vec<usize>,
    /// These have too few equations between them.
    pub variables: Vec<usize>,
}

impl Signature {
    pub fn of(equations: &mut Equations) -> Result<Self, OutOfMemory> {
        let mut rows = memory::with_capacity(equations.rows.len())?;
        for row in 0..equations.rows.len() {
            rows.push(equations.highest_in(row)?);
        }
        Ok(Self(rows))
    }

    fn entries(&self) -> impl Iterator<Item = (usize, Jet)> + Clone {
        (self.0.iter().enumerate()).flat_map(|(row, jets)| jets.iter().map(move |&jet| (row, jet)))
    }

    /// Column `i` lists the variables of equation `i`.
    fn by_equation(
        &self,
        keep: impl Fn(usize, Jet) -> bool + Copy,
    ) -> Result<Pattern, OutOfMemory> {
        let kept = self.entries().filter(move |&(row, jet)| keep(row, jet));
        Pattern::from_entries(self.0.len(), kept.map(|(row, jet)| (jet.variable, row)))
    }

    /// `inherited` says how often each equation has been differentiated already.
    pub fn offsets(&self, inherited: &[usize]) -> Result<Result<Offsets, Imbalance>, Error> {
        let by_equation = self.by_equation(|_, _| true)?;
        let equations = surplus_seekers(&by_equation).map_err(too_costly)?;
        if !equations.is_empty() {
            let variables = surplus_seekers(&by_equation.transposed()?).map_err(too_costly)?;
            return Ok(Err(Imbalance {
                equations,
                variables,
            }));
        }
        let order = |row: usize, variable| {
            let jets = &self.0[row];
            jets[jets.partition_point(|jet| jet.variable < variable)].order
        };
        let offsets = Offsets::new(&by_equation, order, |row| inherited[row]);
        Ok(Ok(offsets.map_err(too_costly)?))
    }

    /// The equations for which offsets that were found for another signature do not serve.
    pub fn misfits(&self, offsets: &Offsets) -> Result<Vec<usize>, Error> {
        let reach = |row: usize, jet: Jet| {
            (jet.order + offsets.differentiations[row]).cmp(&offsets.highest[jet.variable])
        };
        let beyond = |row: usize| self.0[row].iter().any(|&jet| reach(row, jet).is_gt());
        let misfits = memory::indices(self.0.len(), beyond)?;
        if !misfits.is_empty() {
            return Ok(misfits);
        }
        let leading = self.by_equation(|row, jet| reach(row, jet).is_eq())?;
        surplus_seekers(&leading).map_err(too_costly)
    }
}

fn too_costly(_: TooCostly) -> Error {
    let message = "giving each equation a variable of its own takes too much time or memory; \
                   order the equations like the variables that they determine";
    Error::new(ErrorKind::LimitExceeded, message)
}
