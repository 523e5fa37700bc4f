//! What IDAS integrates beside the state: quadratures and forward sensitivities.

use std::ffi::c_int;
use std::ptr;

use super::integrator::Integrator;
use super::sys::*;
use super::vector::{Family, values, values_mut};
use crate::error::Error;

impl Integrator {
    /// Gives the quadratures their values after a `restart`.
    pub fn restart_quadratures(&mut self, integrals: &[f64]) -> Result<(), Error> {
        let Some(vector) = self.integrals.as_ref().map(Family::first) else {
            return Ok(());
        };
        // SAFETY: `&mut self` excludes any other use of the vector, which IDAS copies.
        self.check(unsafe {
            values_mut(vector).copy_from_slice(integrals);
            IDAQuadReInit(self.mem.0, vector)
        })
    }

    pub fn set_quadrature_tolerances(&mut self, rtol: f64, atol: f64) -> Result<(), Error> {
        // SAFETY: this checks that there are quadratures, and only stores numbers.
        self.check(unsafe { IDAQuadSStolerances(self.mem.0, rtol, atol) })
    }

    /// The quadratures at `t`, within the last step.
    pub fn quadratures(&mut self, t: f64) -> Result<&[f64], Error> {
        let Some(out) = self.integrals.as_ref().map(Family::first) else {
            return Ok(&[]);
        };
        // IDAS's allowance for rounding at the start of the step has the wrong sign for some runs.
        let probe = self.probe();
        let (end, step) = (probe.time(), probe.last_step());
        let start = end - step + 200.0 * f64::EPSILON * (end.abs() + step.abs()) * step.signum();
        let t = if (t - start) * step < 0.0 { start } else { t };
        // SAFETY: IDAS reads its history and writes `out`, which the result borrows through `self`.
        unsafe {
            self.check(IDAGetQuadDky(self.mem.0, t, 0, out))?;
            Ok(values(out))
        }
    }

    /// Turns the sensitivities on after a `restart`. `s` and `sp` hold one after the other.
    pub fn restart_sensitivities(
        &mut self,
        s: &[f64],
        sp: &[f64],
        scales: &[f64],
    ) -> Result<(), Error> {
        let (mem, n) = (self.mem.0, self.len());
        assert!(!self.sensitivities[0].is_empty());
        for (vectors, given) in self.sensitivities.iter().zip([s, sp]) {
            for (&vector, given) in vectors.iter().zip(given.chunks_exact(n)) {
                // SAFETY: `&mut self` excludes any other use of the vector.
                unsafe { values_mut(vector) }.copy_from_slice(given);
            }
        }
        let [s, sp] = self.sensitivities.each_mut().map(|list| list.as_mut_ptr());
        // SAFETY: the lists have one entry per sensitivity; IDAS only copies them.
        unsafe {
            self.check(IDASensReInit(mem, IDA_STAGGERED, s, sp))?;
            self.check(IDASetSensErrCon(mem, 1))?;
        }
        self.shared.newton_output.set(Some(ptr::null_mut()));
        self.set_sensitivity_scales(scales)
    }

    /// They count from the next step on.
    pub fn set_sensitivity_scales(&mut self, scales: &[f64]) -> Result<(), Error> {
        assert!(!scales.is_empty() && scales.len() == self.sensitivities[0].len());
        let (mem, scales) = (self.mem.0, scales.as_ptr().cast_mut());
        // SAFETY: `scales` has one entry per sensitivity; IDAS only copies them.
        let flag = unsafe { IDASetSensParams(mem, ptr::null_mut(), scales, ptr::null_mut()) };
        self.check(flag).map(drop)
    }

    /// One sensitivity at `t`, within the last step.
    pub fn sensitivity(&mut self, t: f64, index: usize) -> Result<&[f64], Error> {
        let out = self.scratch[0];
        // SAFETY: IDAS checks the index; otherwise as in `interpolate`.
        unsafe {
            self.check(IDAGetSensDky1(self.mem.0, t, 0, index as c_int, out))?;
            Ok(values(out))
        }
    }
}
