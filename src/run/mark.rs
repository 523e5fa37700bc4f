//! A state to which a run can go back.

use super::roots::Roots;
use super::state::State;
use super::stepper::Stepper;
use crate::error::Error;
use crate::events::Sides;
use crate::memory;

#[derive(Default)]
pub(super) struct Mark {
    pub state: State,
    /// The quadratures and the sensitivities.
    extras: [Vec<f64>; 2],
    sides: Sides,
}

impl Mark {
    /// Keeps the state at which the run stands.
    pub fn set_here(&mut self, stepper: &mut Stepper, roots: &Roots) -> Result<(), Error> {
        self.state.set(stepper.t(), stepper.state())?;
        self.keep_rest(stepper, roots)
    }

    /// Keeps the start of the last step, in which no root has been looked for yet.
    pub fn set_at_step(&mut self, stepper: &mut Stepper, roots: &Roots) -> Result<(), Error> {
        let t = stepper.span().start();
        self.state.set(t, stepper.sample(t)?)?;
        stepper.read_extras(t)?;
        self.keep_rest(stepper, roots)
    }

    fn keep_rest(&mut self, stepper: &mut Stepper, roots: &Roots) -> Result<(), Error> {
        for (kept, values) in self.extras.iter_mut().zip(stepper.extras()) {
            memory::refill(kept, values.iter().copied())?;
        }
        Ok(roots.keep_sides(&mut self.sides)?)
    }

    /// A launch must follow.
    pub fn restore(&self, stepper: &mut Stepper, roots: &mut Roots) {
        stepper.place(self.state.t, self.state.parts());
        for (values, kept) in stepper.extras().into_iter().zip(&self.extras) {
            values.copy_from_slice(kept);
        }
        roots.rewind(&self.sides);
    }
}
