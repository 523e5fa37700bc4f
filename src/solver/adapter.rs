//! Answers IDA's callbacks from the user's problem, and remembers what went wrong.

use super::departure::Departures;
use super::forward::Forward;
use super::watch::Watch;
use crate::autodiff::Point;
use crate::error::{Error, invalid};
use crate::ffi::{Callbacks, Probe, Reply, SensitivityVectors, flags};
use crate::kernels::passes;
use crate::linear::Linear;
use crate::problem::{Checked, Linearization, Provided, Refusal, Setback};

/// The part of a session that callbacks work with.
pub(super) struct Work {
    pub provided: Provided,
    /// No absolute tolerance is zero or so small that its inverse overflows.
    pub atol_is_normal: bool,
    pub linear: Linear,
    pub forward: Option<Forward>,
    pub watch: Watch,
    pub departures: Departures,
    pub correcting_start: bool,
    /// The root function's calls since the last restart.
    pub root_calls: u64,
    /// Calls in this run that C IDA would have made and counted itself.
    pub root_calls_for_ida: u64,
    /// IDA may have marked a root function as inactive, and a plain restart would keep the mark.
    pub roots_need_reset: bool,
    /// What ended the current call. IDA does not always notice, so this is looked at after each.
    pub fatal: Option<Error>,
    /// The last recoverable failure in the current call.
    pub setback: Option<Setback>,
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
    fn check_weights(&mut self, weights: &[f64]) -> Reply {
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

impl Callbacks for Adapter<'_> {
    fn residual(&mut self, t: f64, y: &[f64], yp: &[f64], r: &mut [f64]) -> Reply {
        let result = self.problem.residual(t, y, yp, r);
        self.reply(result)
    }

    fn weights(&mut self, y: &[f64], weights: &mut [f64], probe: Probe<'_>) -> Reply {
        if let Err(error) = self.work.watch.look(&mut self.problem, probe) {
            return self.refuse(error.into());
        }
        let tolerances = &self.problem.options.tolerances;
        if let Some(forward) = &mut self.work.forward {
            forward.note_state(y, tolerances);
        }
        let isa = self.problem.options.isa;
        passes::error_weights(isa, tolerances.rtol, tolerances.atols(), y, weights);
        self.check_weights(weights)
    }

    fn tolerances_are_attainable(&self) -> bool {
        // A weight is at most 1 / (rtol·|y|), unless that overflows.
        let tolerances = &self.problem.options.tolerances;
        tolerances.rtol >= 2.0 * f64::EPSILON && self.work.atol_is_normal
    }

    fn sensitivity_weights(&mut self, s: &[f64], weights: &mut [f64]) -> Reply {
        let forward = self.work.forward.as_ref().expect("IDAS has sensitivities");
        let options = self.problem.options;
        passes::error_weights(
            options.isa,
            options.tolerances.rtol,
            &forward.atol,
            s,
            weights,
        );
        self.check_weights(weights)
    }

    fn roots(&mut self, t: f64, y: &[f64], yp: &[f64], g: &mut [f64]) -> Reply {
        let result = self.problem.roots(t, y, yp, g);
        let work = &mut *self.work;
        let starts_at_zero = work.root_calls == 0 && g.contains(&0.0);
        work.departures.follow(t, g, work.root_calls);
        // IDA would look just past that zero, as planning the departure has done in its place.
        work.root_calls_for_ida += u64::from(starts_at_zero && !g.contains(&0.0));
        // IDA marks a function that is zero at the start, and looks once more just after it.
        match work.root_calls {
            0 => work.roots_need_reset = g.contains(&0.0),
            1 if result.is_ok() => work.roots_need_reset &= g.contains(&0.0),
            _ => {}
        }
        work.root_calls += 1;
        self.reply(result)
    }

    fn jacobian(&mut self, at: &Linearization<'_>, matrix: &mut [f64], probe: Probe<'_>) -> Reply {
        let result =
            (self.work.linear).evaluate(&mut self.problem, at, probe.current_step(), matrix);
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
        self.work.linear.solve(matrix, b, x);
        Reply::Done
    }

    fn prec_setup(&mut self, at: &Linearization<'_>) -> Reply {
        let result = self.problem.prec_setup(at);
        self.reply(result)
    }

    fn prec_solve(&mut self, at: &Linearization<'_>, r: &[f64], z: &mut [f64]) -> Reply {
        let result = self.problem.prec_solve(at, r, z);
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
