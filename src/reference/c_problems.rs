//! The C twins of this repository's test problems, for its tests and benchmarks. Not part of the
//! public API.
//!
//! A C problem runs with the options of a Rust solver, and with those of its own callbacks that the
//! solver has counterparts of. Its `onroot` always goes on, and it has no `ontstop`.

use super::comparison::Comparison;
use super::run::{Run, load, request};
use crate::api::Ida;
use crate::error::Error;
use crate::ffi::plain::Job;
use crate::problem::{Floats, System};

pub use crate::ffi::c_problems::{CProblem, RobertsonInC};

/// CMake's build type for the linked SUNDIALS. Only `Release` is a fair baseline.
pub const SUNDIALS_BUILD_TYPE: &str = env!("SUNDIALS_BUILD_TYPE");

impl CProblem {
    /// Runs the C driver with the options of `solver`.
    pub fn solve<D>(
        &mut self,
        solver: &mut Ida<'_, D>,
        tspan: impl Floats,
        y0: impl Floats,
        yp0: impl Floats,
    ) -> Result<Run, Error> {
        load(solver, tspan, y0, yp0)?;
        let request = request(
            &solver.engine,
            &solver.arguments,
            solver.callbacks.provided(),
        );
        let mut mismatch = Ok(());
        let run = Run::of_c(&request, usize::MAX, |job, events| {
            mismatch = self.callbacks_for(job).map(drop);
            self.run(job, events)
        });
        mismatch.and(run)
    }

    /// Runs `solver` on its own problem, and the C driver on this one.
    pub fn compare<D>(
        &mut self,
        solver: &mut Ida<'_, D>,
        tspan: impl Floats,
        y0: impl Floats,
        yp0: impl Floats,
    ) -> Result<Comparison, Error> {
        let c = self.solve(solver, tspan, y0, yp0)?;
        let wrapper = Run::of_wrapper(solver)?;
        let request = request(
            &solver.engine,
            &solver.arguments,
            solver.callbacks.provided(),
        );
        Ok(Comparison::new(wrapper, c, &request, Vec::new()))
    }

    /// Does all the work on the Rust side now, and gives a closure to time. Each call of that is one
    /// `plain_solve`, and says whether it reached the last output time.
    pub fn prepare<D>(
        mut self,
        solver: &mut Ida<'_, D>,
        tspan: impl Floats,
        y0: impl Floats,
        yp0: impl Floats,
    ) -> Result<Box<dyn FnMut() -> bool>, Error> {
        load(solver, tspan, y0, yp0)?;
        let mut job = Job::new(&request(
            &solver.engine,
            &solver.arguments,
            solver.callbacks.provided(),
        ))?;
        self.callbacks_for(&job)?;
        Ok(Box::new(move || {
            self.run(&mut job, &mut |_| Ok(())).is_ok() && job.code() == 0
        }))
    }
}
