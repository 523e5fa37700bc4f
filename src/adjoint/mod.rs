//! The gradient of an objective by the adjoint method.
//!
//! IDA runs forward once and leaves checkpoints. Then, stretch by stretch from the end, it computes
//! the dense output again and integrates the adjoint equations backward over it, with IDAS's
//! quadratures collecting the gradient. Both passes are ordinary runs of our solver, so they have
//! its linear solvers, stop times, deadlines and safety, none of which IDAS's adjoint driver gives.

mod accuracy;
mod backward;
mod descent;
mod equations;
mod integrand;
mod stretch;
mod sums;

use ndarray::Array1;

use self::sums::Sums;
use crate::api::Ida;
use crate::autodiff::{DifferentiableObjective, Model, Objective};
use crate::error::{Error, require};
use crate::problem::{Floats, System};
use crate::results::{Flag, Solution, Stats};
use crate::run::{Engine, History};

/// The default memory for the dense output of one stretch.
const STRETCH_BYTES: usize = 64 << 20;

/// An objective G with its derivatives, from [`Ida::gradient`].
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Gradient {
    /// G itself.
    pub value: f64,
    /// dG/dp, one entry per parameter.
    pub params: Array1<f64>,
    /// dG/dy0, one entry per variable. It is 0 for those whose initial value follows from the
    /// equations.
    pub y0: Array1<f64>,
    /// The forward run, without dense output.
    pub solution: Solution,
    /// The work of the backward pass.
    pub backward_stats: Stats,
}

impl<M: Model> Ida<'_, M> {
    /// Solves as [`solve`](Self::solve) does, and gives an [`Objective`] of the solution with its
    /// gradient. The cost is that of a few runs, however many parameters there are.
    ///
    /// The system must have index 1, and the solver must come from [`Ida::autodiff`]. The gradient
    /// follows the solution across the model's branches, its [`Events`](crate::Events), and restarts.
    /// If an event ends the run, the objective ends there too.
    ///
    /// # Errors
    /// As for `solve`; and [`Unsupported`](crate::ErrorKind::Unsupported) if a handler changes the
    /// state, the parameters or the model.
    ///
    /// ```
    /// use sundials_ida::{Ida, Model, Objective, Scalar, anyhow};
    ///
    /// struct Decay;
    /// impl Model for Decay {
    ///     fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> anyhow::Result<()> {
    ///         r[0] = yp[0] + p[0] * y[0];
    ///         Ok(())
    ///     }
    /// }
    ///
    /// struct Exposure;
    /// impl Objective for Exposure {
    ///     fn integrand<S: Scalar>(&self, _t: f64, y: &[S], _p: &[S]) -> S {
    ///         y[0]
    ///     }
    /// }
    ///
    /// // Over a long time the integral is y0 / p.
    /// let mut solver = Ida::autodiff(Decay).params([2.0]).build()?;
    /// let gradient = solver.gradient(&Exposure, [0.0, 10.0], [1.0], [-2.0])?;
    /// assert!((gradient.params[0] + 0.25).abs() < 1e-4);
    /// assert!((gradient.y0[0] - 0.5).abs() < 1e-4);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn gradient(
        &mut self,
        objective: &impl Objective,
        tspan: impl Floats,
        y0: impl Floats,
        yp0: impl Floats,
    ) -> Result<Gradient, Error> {
        self.arguments.read(tspan, y0, yp0)?;
        let (times, start) = (&self.arguments.times, self.arguments.start());
        gradient(
            &mut self.engine,
            &mut self.callbacks,
            objective,
            times,
            start,
        )
    }
}

fn gradient(
    engine: &mut Engine,
    system: &mut dyn System,
    objective: &dyn DifferentiableObjective,
    times: &[f64],
    start: (&[f64], &[f64]),
) -> Result<Gradient, Error> {
    engine.options.refuse_if_rewritten("gradient")?;
    require!(
        system.model().is_some(),
        "`gradient` needs the model's exact derivatives; build the solver with `Ida::autodiff`"
    );
    // A step stores up to six vectors.
    let fitting = STRETCH_BYTES / (6 * size_of::<f64>()) / start.0.len().max(1);
    let steps = (engine.options.checkpoint_steps).unwrap_or(fitting.max(20));
    let (solution, history) =
        engine.solve_keeping(system, times, start, Some(History::in_stretches(steps)))?;

    let history = history.expect("a history in stretches is handed back");
    let ends_at_root = solution.flag == Flag::RootReturn && solution.values.t.len() < times.len();
    let outcome = Sums::new(engine, system, objective, start.0.len()).and_then(|mut sums| {
        let stats = backward::go_back(&mut sums, &solution, history, ends_at_root)?;
        Ok((sums, stats))
    });
    match outcome {
        Ok((sums, backward_stats)) => Ok(Gradient {
            value: sums.value,
            params: sums.params.into(),
            y0: sums.state.into(),
            backward_stats,
            solution,
        }),
        Err(error) => Err(error.with_partial(solution)),
    }
}
