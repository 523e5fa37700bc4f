//! Running the user's problem on both sides.

use super::comparison::Comparison;
use super::run::{Run, load, request};
use crate::api::Ida;
use crate::error::{Error, ErrorKind};
use crate::ffi::flags::IDA_TOO_MUCH_WORK;
use crate::ffi::fusing::sundials_fuses_multiply_adds;
use crate::ffi::plain::JobRequest;
use crate::ffi::plain_callbacks::Lent;
use crate::jacobian::Layout;
use crate::memory;
use crate::problem::{Checked, Floats, Kernels, LinSolver, System};
use crate::results::LinSolverUsed;

impl<D> Ida<'_, D> {
    /// Runs [`solve`](Self::solve), then the same problem and options on C IDA, and compares the
    /// two. Needs the feature `reference`.
    ///
    /// Both runs call your callbacks and handlers, under the same checks: a non-finite output asks
    /// IDA for a retry, a panic resumes here, and a deadline holds for both together. Each run
    /// starts from the same [`params`](Self::params). Any other state that a handler changes
    /// carries over into the C run; see
    /// [`compare_with_c_resetting`](Self::compare_with_c_resetting).
    ///
    /// C IDA has no `auto()`, `sparse()`, `sparsity` or automatic derivatives, and runs here without
    /// sensitivities and quadratures. With any of these it takes the nearest stock form, and
    /// [`Comparison::caveats`] says why the numbers may differ. It also tells if the C compiler
    /// fused multiply-adds in SUNDIALS, as those for ARM do by default.
    ///
    /// # Errors
    /// On bad input, a deadline or a cancellation, or if the C side would exceed a limit on size.
    /// A run that fails is no error: its rows, its counters and its failure are compared.
    ///
    /// ```
    /// # use sundials_ida::Ida;
    /// let mut solver = Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0]).build()?;
    /// let comparison = solver.compare_with_c([0.0, 0.5, 1.0], [1.0], [-1.0])?;
    /// assert!(comparison.is_equal(), "{comparison}");
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn compare_with_c(
        &mut self,
        tspan: impl Floats,
        y0: impl Floats,
        yp0: impl Floats,
    ) -> Result<Comparison, Error> {
        load(self, tspan, y0, yp0)?;
        self.compare(None::<fn(&mut D)>)
    }

    /// Like [`compare_with_c`](Self::compare_with_c), for a run that changes the user data. `reset`
    /// is called between the two runs, to put the data back.
    ///
    /// ```
    /// # use sundials_ida::{Action, Ida};
    /// let mut solver = Ida::builder_with(1.0, |rate, _t, y, yp, r| r[0] = yp[0] + *rate * y[0])
    ///     .tstop(0.5)
    ///     .ontstop(|event| {
    ///         *event.data_mut() = 3.0;
    ///         event.ydot_mut()[0] *= 3.0;
    ///         Action::Continue
    ///     })
    ///     .build()?;
    /// let comparison = solver.compare_with_c_resetting([0.0, 1.0], [1.0], [-1.0], |rate| *rate = 1.0)?;
    /// assert!(comparison.is_equal());
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn compare_with_c_resetting(
        &mut self,
        tspan: impl Floats,
        y0: impl Floats,
        yp0: impl Floats,
        reset: impl FnOnce(&mut D),
    ) -> Result<Comparison, Error> {
        load(self, tspan, y0, yp0)?;
        self.compare(Some(reset))
    }

    fn compare(&mut self, reset: Option<impl FnOnce(&mut D)>) -> Result<Comparison, Error> {
        self.engine.options.refuse_if_rewritten("compare_with_c")?;
        if self.callbacks.as_events.is_some() {
            let message = "C IDA has no counterpart to the resets of `model_events`; compare a run with `rootfn` and `onroot`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        (self.engine.options.team).refuse("`compare_with_c`", "compare a run in one process")?;
        let params = memory::copied(self.params())?;
        let wrapper = Run::of_wrapper(self)?;
        let data_is_reset = reset.map(|reset| reset(self.data_mut())).is_some();
        let request = request(&self.engine, &self.arguments, self.callbacks.provided());
        let problem = Checked::new(&mut self.callbacks, request.options);
        let lent = Lent {
            problem,
            params,
            data_touched: false,
        };
        follow_in_c(wrapper, request, lent, data_is_reset)
    }
}

fn follow_in_c(
    wrapper: Run,
    mut request: JobRequest<'_>,
    mut lent: Lent<'_>,
    data_is_reset: bool,
) -> Result<Comparison, Error> {
    let mut caveats = known_differences(&request);
    if request.linsolver.uses_pattern() || request.linsolver.ilu {
        request.linsolver = nearest_stock_solver(&request, &wrapper)?;
    }
    // C IDA does not notice that time has stalled or that events pile up, so it gets a budget.
    let steps = usize::try_from(wrapper.solution.stats.steps).unwrap_or(usize::MAX);
    let step_budget = steps.saturating_mul(10).saturating_add(100_000);
    let event_budget = wrapper
        .event_count()
        .saturating_mul(10)
        .saturating_add(1000);
    let on_budget = step_budget < request.step_limit;
    request.step_limit = request.step_limit.min(step_budget);

    let c = Run::of_c(&request, event_budget, |job, events| {
        job.run_lent(&mut lent, events)
    })?;

    let c_code = c.error.as_ref().and_then(Error::code);
    if on_budget && c_code == Some(IDA_TOO_MUCH_WORK) {
        caveats.push("the C run was given up after far more steps than this crate took");
    }
    let own_check = |error: &Error| {
        use ErrorKind::{ConvFail, EventPileUp, Unreliable, Unsupported};
        error.code().is_none()
            && matches!(
                error.kind(),
                ConvFail | EventPileUp | Unreliable | Unsupported
            )
    };
    if wrapper.error.as_ref().is_some_and(own_check) {
        caveats.push("this crate's run was ended by a check that C IDA lacks");
    }
    if wrapper.solution.roots.t.len() != c.solution.roots.t.len() {
        caveats.push(
            "the runs found different numbers of roots; C IDA reports a root again after a bounce \
             (unless `root_directions` is set) and when it lies within rounding of an output time, \
             and misses two within one step and a jump across zero",
        );
    }
    if lent.data_touched && !data_is_reset {
        caveats.push(
            "a handler may have changed the user data before the C run; use \
             `compare_with_c_resetting`",
        );
    }
    Ok(Comparison::new(wrapper, c, &request, caveats))
}

fn known_differences(request: &JobRequest<'_>) -> Vec<&'static str> {
    let (options, has) = (request.options, request.provided);
    let reasons = [
        (
            options.kernels != Kernels::Stock && sundials_fuses_multiply_adds(),
            "SUNDIALS was compiled with fused multiply-adds, which round differently from this \
             crate's kernels; run `cargo clean` and build with `CFLAGS=-ffp-contract=off`, or \
             compare with `Kernels::Stock`",
        ),
        (
            request.linsolver.uses_pattern() || request.linsolver.ilu,
            "C IDA has no `auto()`, `sparse()` or incomplete LU, and used its dense or band solver",
        ),
        (
            has.model && !has.jacobian && !has.jac_times,
            "C IDA took difference quotients in place of the model's exact derivatives",
        ),
        (
            options.max_err_test_fails.is_some_and(|limit| limit < 3),
            "C IDA allows three failures of the error test, however low `max_err_test_fails` is",
        ),
        (
            options.sparsity.is_some() && !request.plan().is_lean(),
            "C IDA has no use for `sparsity`",
        ),
        (
            options.sensitivity_count() > 0 || has.quadratures,
            "C IDA ran without the sensitivities and quadratures, which are not compared",
        ),
    ];
    let holding = reasons.into_iter().filter(|&(holds, _)| holds);
    holding.map(|(_, reason)| reason).collect()
}

fn nearest_stock_solver(request: &JobRequest<'_>, wrapper: &Run) -> Result<LinSolver, Error> {
    let n = request.y0.len();
    let solver = match wrapper.solution.stats.linear_solver {
        Some(LinSolverUsed::Band {
            lower,
            upper,
            reordered: false,
        }) => LinSolver::band(lower, upper),
        _ => LinSolver::dense(),
    };
    let entries = solver.layout().unwrap_or(Layout::Dense).len(n);
    let remedy = "compare on a smaller problem or with a Krylov solver";
    (request.options).check_matrix_size("the C driver's matrix", n, entries, remedy)?;
    Ok(solver)
}
