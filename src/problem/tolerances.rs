//! The relative and absolute tolerances.

use crate::error::{Error, require};
use crate::names::{Names, Number};
use crate::team::Team;

const DEFAULT_ATOL: f64 = 1e-12;

#[derive(Clone, Debug)]
pub(crate) enum Absolute {
    /// The default, which a run may lower for values below it.
    Unset(f64),
    Shared(f64),
    PerVariable(Vec<f64>),
}

#[derive(Clone, Debug)]
pub(crate) struct Tolerances {
    pub rtol: f64,
    pub atol: Absolute,
}

impl Default for Tolerances {
    fn default() -> Self {
        Self {
            rtol: 1e-6,
            atol: Absolute::Unset(DEFAULT_ATOL),
        }
    }
}

impl Tolerances {
    pub fn atol(&self, index: usize) -> f64 {
        match &self.atol {
            Absolute::Unset(atol) | Absolute::Shared(atol) => *atol,
            // Hidden unknowns have no tolerance of their own, and are not tested.
            Absolute::PerVariable(atol) => atol[index.min(atol.len() - 1)],
        }
    }

    /// The error allowed in variable `index` at `value`: the inverse of IDA's weight.
    pub fn allowed(&self, index: usize, value: f64) -> f64 {
        self.rtol * value.abs() + self.atol(index)
    }

    /// A positive absolute tolerance for quantities that have none of their own.
    pub fn smallest_atol(&self, team: &Team) -> f64 {
        let positive = self.atols().iter().copied().filter(|&atol| atol > 0.0);
        let smallest = team.min(positive.fold(f64::INFINITY, f64::min));
        if smallest.is_finite() {
            smallest
        } else {
            DEFAULT_ATOL
        }
    }

    /// `atol`, unless each variable has its own.
    pub fn shared_atol(&self) -> Option<&Absolute> {
        (!matches!(self.atol, Absolute::PerVariable(_))).then_some(&self.atol)
    }

    pub fn atols(&self) -> &[f64] {
        match &self.atol {
            Absolute::Unset(atol) | Absolute::Shared(atol) => std::slice::from_ref(atol),
            Absolute::PerVariable(atol) => atol,
        }
    }

    pub fn validate(&self, names: &Names) -> Result<(), Error> {
        let valid = |tolerance: f64| tolerance.is_finite() && tolerance >= 0.0;
        require!(
            valid(self.rtol),
            "rtol is {}; give a finite number that is not negative, such as 1e-6",
            Number(self.rtol)
        );
        for (index, &atol) in self.atols().iter().enumerate() {
            let argument = || match self.atol {
                Absolute::Unset(_) | Absolute::Shared(_) => "atol".to_owned(),
                Absolute::PerVariable(_) => names.entry("atol_vec", index),
            };
            require!(
                valid(atol),
                "{} is {}; give a finite number that is not negative, such as 1e-10",
                argument(),
                Number(atol)
            );
            require!(
                atol > 0.0 || self.rtol > 0.0,
                "rtol and {} are both 0; make at least one of them positive",
                argument()
            );
        }
        Ok(())
    }

    pub fn validate_size(&self, n: usize) -> Result<(), Error> {
        if let Absolute::PerVariable(atol) = &self.atol {
            require!(
                atol.len() == n,
                "atol_vec has {} entries, but y0 has {n}; give one tolerance per variable",
                atol.len()
            );
        }
        Ok(())
    }
}
