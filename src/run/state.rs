//! A copy of the variables at one time.

use crate::autodiff::Point;
use crate::error::{Error, ErrorKind};
use crate::finite::first_non_finite;
use crate::ledger::entry;
use crate::memory::{self, OutOfMemory};
use crate::names::{Names, Number};
use crate::results::Row;

/// The variables and their derivatives.
pub(crate) type Values<'v> = (&'v [f64], &'v [f64]);

#[derive(Default)]
pub(crate) struct State {
    pub t: f64,
    pub y: Vec<f64>,
    pub yp: Vec<f64>,
}

entry!(State { t, y, yp });

impl State {
    /// Allocates only the first time.
    pub fn set(&mut self, t: f64, (y, yp): (&[f64], &[f64])) -> Result<(), OutOfMemory> {
        self.t = t;
        memory::refill(&mut self.y, y.iter().copied())?;
        memory::refill(&mut self.yp, yp.iter().copied())
    }

    pub fn parts(&self) -> (&[f64], &[f64]) {
        (&self.y, &self.yp)
    }

    pub fn point<'p>(&'p self, p: &'p [f64]) -> Point<'p> {
        let Self { t, y, yp } = self;
        Point { t: *t, y, yp, p }
    }
}

/// No success may hold a NaN or an infinity.
pub(super) fn refuse_overflow(row: &Row<'_>, names: &Names) -> Result<(), Error> {
    let mut sensitivities = row.sensitivities.iter().chain(&row.initial_sensitivities);
    let what = if let Some(index) = first_non_finite(row.y) {
        names.entry("y", index)
    } else if let Some(index) = first_non_finite(row.ydot) {
        names.entry("ydot", index)
    } else if let Some(index) = row.quadratures.and_then(first_non_finite) {
        format!("quadrature {index}")
    } else if sensitivities.any(|view| view.iter().any(|value| !value.is_finite())) {
        "a sensitivity".to_owned()
    } else {
        return Ok(());
    };
    let message = format!(
        "{what} has overflowed at t = {}; rescale the problem, or end the run before then",
        Number(row.t)
    );
    Err(Error::new(ErrorKind::ConvFail, message).at(row.t))
}
