//! Answers IDA's callbacks from the user's problem, and remembers what went wrong.

use super::amendments::Amendments;
use super::floors::Floors;
use crate::autodiff::Point;
use crate::error::{Error, invalid};
use crate::ffi::{Probe, Reply, Responder, SensitivityVectors, flags};
use crate::kernels::passes;
use crate::linear::Linear;
use crate::problem::{Checked, Linearization, Options, Provided, Refusal, Setback};
use crate::sensitivity::Forward;

/// The part of the stepper that callbacks work with.
pub(super) struct Work {
    /// No absolute tolerance is zero or so small that its inverse overflows.
    pub atol_is_normal: bool,
    pub linear: Linear,
    pub forward: Option<Forward>,
    pub amendments: Amendments,
    pub floors: Floors,
    pub correcting_start: bool,
    /// What ended the current call. IDA does not always notice, so this is looked at after each.
    pub fatal: Option<Error>,
    /// The last recoverable failure in the current call.
    pub setback: Option<Setback>,
}

impl Work {
    pub fn new(n: usize, options: &Options, provided: Provided) -> Result<Self, Error> {
        Ok(Self {
            atol_is_normal: false,
            linear: Linear::new(n, options, provided)?,
            forward: Forward::new(n, options, provided.model)?,
            amendments: Amendments::default(),
            floors: Floors::default(),
            correcting_start: false,
            fatal: None,
            setback: None,
        })
    }
}

pub(super) struct Adapter<'c> {
    pub problem: Checked<'c>,
    pub work: &'c mut Work,
}

impl Adapter<'_> {
    #[inline(always)]
    fn reply(&mut self, result: Result<(), impl Into<Refusal>>) -> Reply {
        match result {
            Ok(()) => Reply::Done,
            Err(refusal) => self.refuse(refusal.into()),
        }
    }

    #[cold]
    fn refuse(&mut self, refusal: Refusal) -> Reply {
        match refusal {
            Refusal::Retry(setback) => {
                self.work.setback = Some(setback);
                Reply::Retry
            }
            Refusal::Fatal(error) => {
                self.work.fatal = Some(error);
                Reply::Halt
            }
        }
    }

    #[inline]
    fn check_weights(&mut self, weights: &mut [f64]) -> Reply {
        if self.problem.options.rewritten {
            // Excluding them from the error test would still leave them in Newton's.
            (self.problem.options.algebraic.iter()).for_each(|&index| weights[index] = 1e-100);
        }
        if self.work.atol_is_normal {
            return Reply::Done;
        }
        match weights.iter().position(|weight| weight.is_infinite()) {
            None => Reply::Done,
            Some(index) => self.refuse(self.no_error_allowed(index).into()),
        }
    }

    #[cold]
    fn no_error_allowed(&self, index: usize) -> Error {
        invalid!(
            "{} or one of its sensitivities is 0 and its atol is 0, which allows no error at all; \
             give it a positive atol",
            self.problem.options.names.entry("y", index)
        )
        .with_code(flags::IDA_ILL_INPUT)
    }
}

impl Responder for Adapter<'_> {
    fn residual(&mut self, t: f64, y: &[f64], yp: &[f64], r: &mut [f64]) -> Reply {
        let result = self.problem.residual(t, y, yp, r);
        self.reply(result)
    }

    fn weights(&mut self, y: &[f64], weights: &mut [f64]) -> Reply {
        let tolerances = self.problem.tolerances;
        if let Some(forward) = &mut self.work.forward {
            forward.note_state(y, tolerances);
        }
        let isa = self.problem.options.isa;
        let n = y.len() - self.problem.options.hidden;
        passes::error_weights(
            isa,
            tolerances.rtol,
            tolerances.atols(),
            &y[..n],
            &mut weights[..n],
        );
        self.work.amendments.apply(tolerances.rtol, y, weights);
        self.work.floors.apply(weights);
        self.check_weights(weights)
    }

    fn sensitivity_weights(&mut self, s: &[f64], weights: &mut [f64]) -> Reply {
        let forward = self.work.forward.as_ref().expect("IDAS has sensitivities");
        let options = self.problem.options;
        passes::error_weights(
            options.isa,
            self.problem.tolerances.rtol,
            &forward.atol,
            s,
            weights,
        );
        self.work.floors.apply_to_next(weights);
        self.check_weights(weights)
    }

    fn jacobian(
        &mut self,
        at: &Linearization<'_>,
        matrix: &mut [f64],
        mut probe: Probe<'_>,
    ) -> Reply {
        let result = (self.work.linear).evaluate(
            &mut self.problem,
            at,
            (probe.current_step(), probe.error_weights()),
            matrix,
        );
        self.reply(result)
    }

    fn factor(&mut self, matrix: &mut [f64]) -> Reply {
        match self.work.linear.factor(matrix, self.problem.options) {
            Ok(true) => Reply::Done,
            Ok(false) => Reply::Retry,
            Err(error) => self.refuse(error.into()),
        }
    }

    fn back_solve(&mut self, matrix: &[f64], b: &[f64], x: &mut [f64]) -> Reply {
        match self.work.linear.solve(matrix, b, x, self.problem.options) {
            Ok(true) => Reply::Done,
            Ok(false) => Reply::Retry,
            Err(error) => self.refuse(error.into()),
        }
    }

    fn prec_setup(&mut self, at: &Linearization<'_>) -> Reply {
        match self
            .work
            .linear
            .set_up_preconditioner(&mut self.problem, at)
        {
            Ok(true) => Reply::Done,
            Ok(false) => Reply::Retry,
            Err(refusal) => self.refuse(refusal),
        }
    }

    fn prec_solve(&mut self, at: &Linearization<'_>, r: &[f64], z: &mut [f64]) -> Reply {
        let result = self.work.linear.precondition(&mut self.problem, at, r, z);
        self.reply(result)
    }

    fn jac_times_setup(&mut self, at: &Linearization<'_>) -> Reply {
        let result = self.problem.jac_times_setup(at);
        self.reply(result)
    }

    fn jac_times(&mut self, at: &Linearization<'_>, v: &[f64], jv: &mut [f64]) -> Reply {
        let result = self.work.linear.multiply(&mut self.problem, at, v, jv);
        self.reply(result)
    }

    fn quadratures(&mut self, t: f64, y: &[f64], yp: &[f64], q: &mut [f64]) -> Reply {
        if self.work.correcting_start {
            // The integrands need not be defined at a guess, and are evaluated again afterwards.
            q.fill(0.0);
            return Reply::Done;
        }
        let result = self.problem.quadratures(t, y, yp, q);
        self.reply(result)
    }

    fn sensitivities(&mut self, t: f64, y: &[f64], yp: &[f64], s: SensitivityVectors<'_>) -> Reply {
        let forward = self.work.forward.as_mut().expect("IDAS has sensitivities");
        let p = &self.problem.options.params;
        let (input, mut residuals) = s.split();
        let output = |k: usize, r: &[f64]| residuals.get_mut(k).copy_from_slice(r);
        let result = forward.residuals(&mut self.problem, Point { t, y, yp, p }, input, output);
        self.reply(result)
    }
}
