//! Having IDAS favour the quadratures and sensitivities, where what suits y would spoil them.
//!
//! A calm y holds the order down. And a matrix that is stale in `cj` leaves errors which y can bear,
//! but not a stiff sensitivity, which follows y'. Other runs keep the steps of C IDAS.

use super::Stepper;
use crate::error::Error;
use crate::ffi::CALM_ERROR;
use crate::problem::Options;
use crate::results::Recovery;

/// The steps between two looks.
const PERIOD: u64 = 4;
/// So many looks in a row must find the order held down.
const PATIENCE: u32 = 2;
/// A smaller scale can make a sensitivity's tolerance too wide for the error test to guard it.
const SMALL_SCALE: f64 = 1e-3;

#[derive(Default)]
pub(super) struct Favour {
    is_granted: bool,
    /// The size of the step at the last look, and the looks in a row that found the order held down.
    size: f64,
    looks: u32,
}

impl Stepper {
    /// Precedes each step of a run with quadratures or sensitivities.
    #[inline(never)]
    pub(super) fn prepare_extras(&mut self, options: &Options) -> Result<(), Error> {
        let (count, mut is_needed) = (self.span.count, false);
        if let Some(forward) = &mut self.work.forward
            && (std::mem::take(&mut forward.scales.changed) || count == 0)
        {
            let scales = &forward.scales.of_tolerances;
            self.integrator.set_sensitivity_scales(scales)?;
            is_needed = scales.iter().any(|&scale| scale < SMALL_SCALE);
        }
        if self.favour.is_granted || !options.safeguards() {
            return Ok(());
        }
        if is_needed || count > 0 && count.is_multiple_of(PERIOD) && self.review_order(options)? {
            self.favour.is_granted = true;
            self.integrator.favour_extras(true)?;
        }
        Ok(())
    }

    /// Tells whether the order has stayed low, in steps that do not grow although y would allow it.
    fn review_order(&mut self, options: &Options) -> Result<bool, Error> {
        let size = self.span.size.abs();
        let has_grown = size > 4.0 * std::mem::replace(&mut self.favour.size, size);
        let is_capped = options.max_step_size.is_some_and(|most| size > 0.5 * most);
        let is_held = !has_grown && !is_capped && self.integrator.probe().last_order() <= 3 && {
            let (errors, weights) = self.integrator.errors_and_weights()?;
            let is_calm = |j: usize| (errors[j] * weights[j]).abs() < CALM_ERROR;
            let mut tested = (0..errors.len()).filter(|&j| !options.excludes(j));
            options.team.all(tested.all(is_calm))
        };
        self.favour.looks = if is_held { self.favour.looks + 1 } else { 0 };
        if self.favour.looks < PATIENCE {
            return Ok(false);
        }
        let trouble = "y was so calm that it held down the order of the method";
        let remedy = "the quadratures and sensitivities chose the order";
        Recovery::note(&mut self.recoveries, self.span.end, trouble, remedy);
        Ok(true)
    }
}
