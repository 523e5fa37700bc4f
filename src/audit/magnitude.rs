//! An absolute tolerance for a run whose values lie below the default one.

use crate::ledger::entry;
use crate::memory::{self, OutOfMemory};
use crate::problem::{Absolute, Tolerances};
use crate::team::Team;

/// Below this many times the default `atol`, a value has few right digits.
const FEW: f64 = 1e4;
/// The smallest tolerance whose weight can be squared.
const LEAST_ATOL: f64 = 1e-150;

/// What a run has seen of the size of its solution, where the user has set no `atol`.
#[derive(Clone, Copy, Default)]
pub(crate) struct Magnitude {
    /// The largest variable so far.
    peak: f64,
    /// The size to which `atol` has been fitted, if that holds for all variables.
    fitted: Option<f64>,
}

entry!(Magnitude { peak, fitted });

impl Magnitude {
    #[inline]
    pub fn observe(&mut self, y: &[f64], given: &Tolerances, team: &Team) {
        let matters = self.fitted.is_some() || matches!(given.atol, Absolute::Unset(_));
        if matters && self.peak < 1.0 {
            self.peak = team.max(y.iter().fold(self.peak, |peak, y| peak.max(y.abs())));
        }
    }

    /// Tolerances for a start that is minute as a whole, or has minute seeds that grow by themselves.
    /// `rates` are those after the first step, and `distance` is the signed way to go.
    pub fn for_start(
        &mut self,
        given: &Tolerances,
        (y0, yp0): (&[f64], &[f64]),
        rates: &[f64],
        distance: f64,
        team: &Team,
    ) -> Result<Option<Tolerances>, OutOfMemory> {
        let Absolute::Unset(default) = given.atol else {
            return Ok(None);
        };
        let reach = |j: usize| y0[j].abs() + (distance * yp0[j]).abs();
        let size = |j: usize| reach(j).max((distance * rates[j]).abs());
        if team.all((0..y0.len()).all(|j| size(j) < minute(given, default))) {
            let is_zero = team.all((0..y0.len()).all(|j| reach(j) == 0.0));
            let largest = team.largest((0..y0.len()).map(size));
            return Ok((!is_zero).then(|| self.fit(given, largest)));
        }
        // A variable that others feed grows by far more than its own size.
        let is_seed = |j: usize| {
            let grows = |rate: f64| (1e-9..1e6).contains(&(distance * rate / y0[j]));
            y0[j].abs() < FEW * default && (grows(yp0[j]) || grows(rates[j]))
        };
        if !team.any((0..y0.len()).any(is_seed)) {
            return Ok(None);
        }
        let atol = |j: usize| match is_seed(j) {
            true => share_of(y0[j].abs(), default),
            false => default,
        };
        let atol = Absolute::PerVariable(memory::collected((0..y0.len()).map(atol))?);
        Ok(Some(Tolerances { atol, ..*given }))
    }

    /// Tolerances for a run from zero that has stayed minute to its end.
    pub fn for_whole_run(&mut self, given: &Tolerances) -> Option<Tolerances> {
        let is_minute = |default| self.peak > 0.0 && self.peak < minute(given, default);
        matches!(given.atol, Absolute::Unset(default) if is_minute(default))
            .then(|| self.fit(given, self.peak))
    }

    /// Tolerances for a minute solution that has grown, and with it its rounding errors.
    pub fn after_growth(&mut self, given: &Tolerances) -> Option<Tolerances> {
        (self.fitted.is_some_and(|size| self.peak > 1e3 * size)).then(|| self.fit(given, self.peak))
    }

    fn fit(&mut self, given: &Tolerances, size: f64) -> Tolerances {
        self.fitted = Some(size);
        let atol = Absolute::Shared(share_of(size, Tolerances::default().atol(0)));
        Tolerances { atol, ..*given }
    }
}

/// The size below which a whole solution loses digits to the `default`: of the first six, those that
/// `rtol` asks for and one more.
fn minute(given: &Tolerances, default: f64) -> f64 {
    (10.0 / given.rtol).clamp(FEW, 100.0 * FEW) * default
}

/// As much below `size` as the `default` is below a value of 0.001.
fn share_of(size: f64, default: f64) -> f64 {
    (1e3 * default * size).clamp(LEAST_ATOL, default)
}
