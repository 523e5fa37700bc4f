//! The setters that take plain values.

use std::borrow::Borrow;

use super::Builder;
use crate::memory::OutOfMemory;
use crate::problem::{Absolute, Constraint, Floats, InitCond, Kernels, LinSolver, check_length};
use crate::results::Direction;

impl<D> Builder<'_, D> {
    fn floats(&mut self, option: &str, floats: impl Floats) -> Vec<f64> {
        self.list(option, floats.into_iter().map(|x| *x.borrow()))
    }

    pub(in crate::api) fn indices(
        &mut self,
        option: &str,
        indices: impl IntoIterator<Item: Borrow<usize>>,
    ) -> Vec<usize> {
        self.list(option, indices.into_iter().map(|index| *index.borrow()))
    }
}

/// # Accuracy and steps
impl<D> Builder<'_, D> {
    /// The relative tolerance; 1e-6 by default.
    pub fn rtol(mut self, rtol: f64) -> Self {
        self.options.tolerances.rtol = rtol;
        self
    }

    /// The absolute tolerance of every variable. By default it is 1e-12, and less for a solution that
    /// lies near or below that as a whole, or for such a variable that grows by itself.
    pub fn atol(mut self, atol: f64) -> Self {
        self.options.tolerances.atol = Absolute::Shared(atol);
        self
    }

    /// One absolute tolerance per variable, in place of [`atol`](Self::atol).
    pub fn atol_vec(mut self, atol: impl Floats) -> Self {
        self.options.tolerances.atol = Absolute::PerVariable(self.floats("atol_vec", atol));
        self
    }

    /// The highest order of the BDF method, from 1 to 5; 5 by default.
    pub fn order(mut self, order: usize) -> Self {
        self.options.order = Some(order);
        self
    }

    /// The most internal steps between two output times or events; a million by default. With
    /// `usize::MAX` there is no limit, but a run in which time stalls still ends.
    pub fn max_steps(mut self, steps: usize) -> Self {
        self.options.max_steps = Some(steps);
        self
    }

    /// The size of the first step, and of the first after each restart; by default IDA's choice.
    /// Sizes are positive in a backward run too.
    pub fn first_step_size(mut self, size: f64) -> Self {
        self.options.first_step_size = Some(size);
        self
    }

    /// The largest step; unlimited by default. A closure's brief pulse is missed if it touches no
    /// step, output time or stop time. Set this below its length, or use
    /// [`stop_times`](Self::stop_times).
    pub fn max_step_size(mut self, size: f64) -> Self {
        self.options.max_step_size = Some(size);
        self
    }

    /// The smallest step; none by default. A run that needs a smaller one fails, and no
    /// [recovery](crate::manual::reliability#recoveries) is tried.
    pub fn min_step_size(mut self, size: f64) -> Self {
        self.options.min_step_size = Some(size);
        self
    }

    /// The most Newton iterations per attempt at a step, up to 1000; 4 by default.
    pub fn max_nonlin_iters(mut self, iterations: usize) -> Self {
        self.options.max_nonlin_iters = Some(iterations);
        self
    }

    /// The most Newton failures in one step, up to 1000; 10 by default. If it is set, no
    /// [recovery](crate::manual::reliability#recoveries) is tried.
    pub fn max_conv_fails(mut self, failures: usize) -> Self {
        self.options.max_conv_fails = Some(failures);
        self
    }

    /// The most failures of the error test in one step, up to 1000; 10 by default. If it is set, no
    /// [recovery](crate::manual::reliability#recoveries) is tried.
    pub fn max_err_test_fails(mut self, failures: usize) -> Self {
        self.options.max_err_test_fails = Some(failures);
        self
    }

    /// The share of the tolerance to which Newton's method converges; 0.33 by default, or 0.02
    /// where [`Ida::any_index`](crate::Ida::any_index) has lowered the index.
    pub fn nonlin_conv_coef(mut self, factor: f64) -> Self {
        self.options.nonlin_conv_coef = Some(factor);
        self
    }
}

/// # Variables and the start
impl<D> Builder<'_, D> {
    /// One name per variable, for [`Trajectory::component`](crate::Trajectory::component) and for
    /// messages. Equation `i` goes by the name of variable `i`.
    pub fn names(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let (names, mut refused) = (names.into_iter(), None);
        if let Err(error) = check_length("names", names.size_hint().0) {
            self.error.get_or_insert(error);
            return self;
        }
        let names = names.map_while(|name| {
            let mut copy = String::new();
            let name = name.as_ref();
            refused = (copy.try_reserve_exact(name.len()).err()).map(|_| name.len());
            refused.is_none().then(|| copy + name)
        });
        let names = self.list("names", names);
        match refused {
            None => self.options.names = Some(names).into(),
            Some(bytes) => {
                drop(names);
                self.error.get_or_insert(OutOfMemory { bytes }.into());
            }
        }
        self
    }

    /// The variables whose derivatives appear in no equation. By default none is listed.
    /// [`exclude_algvar_from_error`](Self::exclude_algvar_from_error) needs them, and
    /// [`InitCond::Yp0`] finds those that are missing.
    pub fn algebraic_vars_idx(mut self, indices: impl IntoIterator<Item: Borrow<usize>>) -> Self {
        self.options.algebraic = self.indices("algebraic_vars_idx", indices);
        self.options.algebraic.sort_unstable();
        self.options.algebraic.dedup();
        self
    }

    /// Leaves the algebraic variables out of the error test, as systems of index 2 need.
    pub fn exclude_algvar_from_error(mut self, exclude: bool) -> Self {
        self.options.exclude_algebraic = exclude;
        self
    }

    /// Corrects the initial values before each run, and after an event that restarts it. By
    /// default they are taken as given. The guess may be rough, and picks the branch; see
    /// [Consistent values](crate::manual::starts).
    pub fn compute_initcond(mut self, mode: InitCond) -> Self {
        self.options.initcond = Some(mode);
        self
    }

    /// The time scale of IDA's attempt at [`compute_initcond`](Self::compute_initcond), as an offset
    /// from the start; 0.01 by default. It needs setting only to match another program's digits, or
    /// without the [`safeguards`](Self::safeguards). `solve` takes the sign from `tspan`. For
    /// `init_step`, make it negative if the run will go backward.
    pub fn compute_initcond_t0(mut self, offset: f64) -> Self {
        self.options.initcond_offset = Some(offset);
        self
    }

    /// The signs that variables must keep, by index.
    pub fn constraints(
        mut self,
        constraints: impl IntoIterator<Item: Borrow<(usize, Constraint)>>,
    ) -> Self {
        let constraints = constraints.into_iter().map(|entry| *entry.borrow());
        self.options.constraints = self.list("constraints", constraints);
        self.options
            .constraints
            .sort_unstable_by_key(|&(index, _)| index);
        self
    }
}

/// # Events
impl<D> Builder<'_, D> {
    /// For each root function, the only direction to report, or `None` for both.
    pub fn root_directions(
        mut self,
        directions: impl IntoIterator<Item: Borrow<Option<Direction>>>,
    ) -> Self {
        let directions = directions.into_iter().map(|direction| *direction.borrow());
        self.options.root_directions = Some(self.list("root_directions", directions));
        self
    }

    /// A time that the solver stops at and never steps past. Each run arms it again, and it must
    /// lie ahead of the start.
    pub fn tstop(mut self, t: f64) -> Self {
        self.options.tstop = Some(t);
        self
    }

    /// Like [`tstop`](Self::tstop), several times over and in any order. A run skips those that are
    /// not ahead of its start. Where the equations jump, have [`ontstop`](Self::ontstop) call
    /// [`restart`](crate::Event::restart) and continue.
    pub fn stop_times(mut self, times: impl Floats) -> Self {
        self.options.stop_times = self.floats("stop_times", times);
        self.options.stop_times.sort_unstable_by(f64::total_cmp);
        self
    }
}

/// # Linear algebra
impl<D> Builder<'_, D> {
    /// The linear solver. By default the crate chooses; see [`LinSolver`].
    pub fn linsolver(mut self, linsolver: LinSolver) -> Self {
        self.options.linsolver = linsolver;
        self
    }

    /// The `(row, column)` of each entry of the Jacobian that can be non-zero. This saves finding
    /// the pattern, and lets difference quotients take several columns per call with any direct
    /// solver. Entries that turn out to be missing are added.
    pub fn sparsity(mut self, entries: impl IntoIterator<Item: Borrow<(usize, usize)>>) -> Self {
        let entries = entries.into_iter().map(|entry| *entry.borrow());
        self.options.sparsity = Some(self.list("sparsity", entries));
        self
    }

    /// Whose vector operations and factorisations to use; [`Kernels::Tuned`] by default.
    pub fn kernels(mut self, kernels: Kernels) -> Self {
        (self.options.kernels, self.options.isa) = (kernels, kernels.isa());
        self
    }
}

/// # Parameters and sensitivities
impl<D> Builder<'_, D> {
    /// The values of `p`, for a [`Model`](crate::Model), a [`Lagrangian`](crate::Lagrangian) or
    /// [`Ida::parametric`](crate::Ida::parametric).
    pub fn params(mut self, params: impl Floats) -> Self {
        self.options.params = self.floats("params", params);
        self
    }

    /// Also integrates ∂y/∂p, into [`Solution::sensitivities`](crate::Solution::sensitivities).
    /// Above index 1 this needs [`Ida::any_index`](crate::Ida::any_index). Initial values that are
    /// not computed are taken not to depend on `p`. See
    /// [Sensitivities](crate::manual::sensitivities).
    pub fn sensitivities(mut self, compute: bool) -> Self {
        self.options.sensitivities = compute;
        self
    }

    /// Also integrates the derivatives of y with respect to the initial values of these
    /// differential variables, into
    /// [`Solution::initial_sensitivities`](crate::Solution::initial_sensitivities).
    pub fn initial_sensitivities(
        mut self,
        indices: impl IntoIterator<Item: Borrow<usize>>,
    ) -> Self {
        self.options.initial_sensitivities = self.indices("initial_sensitivities", indices);
        self
    }

    /// The typical size of each parameter, which scales the absolute tolerance of its
    /// sensitivities. By default it is the parameter's own size, or 1 if that is 0. For one below
    /// 0.001 it is the change that is seen to matter, between its size and 1.
    pub fn param_scales(mut self, scales: impl Floats) -> Self {
        self.options.param_scales = Some(self.floats("param_scales", scales));
        self
    }

    /// The absolute tolerance of the [`quadratures`](Self::quadratures); by default the smallest
    /// of the variables'.
    pub fn quadrature_atol(mut self, atol: f64) -> Self {
        self.options.quadrature_atol = Some(atol);
        self
    }

    /// The steps between two of the states that [`Ida::gradient`](crate::Ida::gradient) keeps for
    /// its backward pass. By default, as many as fit in 64 MiB.
    pub fn checkpoint_steps(mut self, steps: usize) -> Self {
        self.options.checkpoint_steps = Some(steps);
        self
    }
}

/// # Output and limits
impl<D> Builder<'_, D> {
    /// Makes `solve` keep every internal step, for [`Solution::at`](crate::Solution::at).
    pub fn dense_output(mut self, keep: bool) -> Self {
        self.options.dense_output = keep;
        self
    }

    /// Whether to guard against the ways in which C IDA goes wrong; on by default. With `false`, a
    /// run makes C IDA's calls and no others: no audit, no recovery and no added events. See
    /// [Reliability](crate::manual::reliability).
    pub fn safeguards(mut self, on: bool) -> Self {
        self.options.skip_safeguards = !on;
        self
    }

    /// Whether to look for the cause when a run fails; on by default. That calls the residual and
    /// the Jacobian some more, so turn it off where failures are routine.
    pub fn diagnose(mut self, diagnose: bool) -> Self {
        self.options.skip_diagnosis = !diagnose;
        self
    }

    /// The largest matrix, Krylov basis or set of sensitivities to allocate; 2 GiB by default,
    /// which is a dense matrix for 16,384 unknowns.
    pub fn max_matrix_bytes(mut self, bytes: usize) -> Self {
        self.options.limits.matrix_bytes = bytes;
        self
    }

    /// The most that `solve` may store as rows and events, and again as dense output; 4 GiB by
    /// default.
    pub fn max_output_bytes(mut self, bytes: usize) -> Self {
        self.options.limits.output_bytes = bytes;
        self
    }

    /// The most roots and stop times that `solve` may store; ten million by default.
    pub fn max_events(mut self, events: usize) -> Self {
        self.options.limits.events = events;
        self
    }
}
