//! The lists that a call is given, kept so that the next one need not allocate.

use crate::error::{Error, require};
use crate::memory;
use crate::problem::{Checked, Floats, InitCond, collect_floats};

#[derive(Default)]
pub(crate) struct Arguments {
    pub times: Vec<f64>,
    pub y0: Vec<f64>,
    pub yp0: Vec<f64>,
    pub spare: Vec<f64>,
}

impl Arguments {
    pub fn read(
        &mut self,
        tspan: impl Floats,
        y0: impl Floats,
        yp0: impl Floats,
    ) -> Result<(), Error> {
        collect_floats("tspan", tspan, &mut self.times)?;
        self.read_start(y0, yp0)
    }

    pub fn read_start(&mut self, y0: impl Floats, yp0: impl Floats) -> Result<(), Error> {
        collect_floats("y0", y0, &mut self.y0)?;
        collect_floats("yp0", yp0, &mut self.yp0)
    }

    pub fn start(&self) -> (&[f64], &[f64]) {
        (&self.y0, &self.yp0)
    }

    /// Fills `yp0` for a start from `y0` alone.
    pub fn guess_derivatives(&mut self, mut problem: Checked<'_>, t0: f64) -> Result<(), Error> {
        let (options, n) = (problem.options, self.y0.len());
        require!(
            options.initcond.is_some() || options.rewritten,
            "no yp0 is given, and `compute_initcond` is not set; set it to `InitCond::Yp0`, or \
             pass yp0 to `solve` or `init_step`"
        );
        memory::refill_with_zeros(&mut self.yp0, n)?;
        options.validate_size(n)?;
        options.validate_state(["y0", "yp0"], &self.y0, &self.yp0)?;
        if !options.has_right_side() || options.initcond == Some(InitCond::Y0) {
            return Ok(());
        }
        // The residual m·y' - f at y' = 0 gives y' itself, which IDA would only approach.
        memory::refill_with_zeros(&mut self.spare, n)?;
        let evaluated = problem.residual(t0, &self.y0, &self.yp0, &mut self.spare);
        evaluated.map_err(|refusal| refusal.into_error(&options.names).at(t0))?;
        let masses = options.masses.iter().copied().chain(std::iter::repeat(1.0));
        for ((yp, mass), r) in self.yp0.iter_mut().zip(masses).zip(&self.spare) {
            *yp = if mass == 0.0 { 0.0 } else { (0.0 - r) / mass };
        }
        Ok(())
    }
}
