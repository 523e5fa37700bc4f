//! What an event handler sees and may change.

use crate::results::Crossing;

/// What `solve` does after an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Action {
    /// Go on to the next output time.
    Continue,
    /// End the run here, with success.
    Stop,
}

/// A root or a stop time, as [`onroot`](crate::Builder::onroot) and
/// [`ontstop`](crate::Builder::ontstop) receive it.
///
/// Changing the state or the parameters restarts the integrator when the handler returns. If
/// [`compute_initcond`](crate::Builder::compute_initcond) is set, in either mode, the restart keeps
/// the differential variables and recomputes their derivatives and the algebraic variables.
///
/// ```
/// use sundials_ida::{Action, Direction, Ida};
///
/// let mut ball = Ida::mass_form(&[("height", 1.0), ("speed", 1.0)], |_t, y, f| {
///     f[0] = y[1];
///     f[1] = -9.8;
/// })
/// .rootfn(1, |_t, y, _yp, g| g[0] = y[0])
/// .root_directions([Some(Direction::Falling)])
/// .onroot(|bounce| {
///     bounce.y_mut()[1] *= -0.5;
///     Action::Continue
/// })
/// .build()?;
/// let bounces = ball.solve_from([0.0, 2.2], [4.9, 0.0])?.roots.t;
/// assert!((bounces[0] - 1.0).abs() < 1e-5 && (bounces[1] - 2.0).abs() < 1e-5);
/// # Ok::<(), sundials_ida::Error>(())
/// ```
///
/// Nothing of it can be kept after the handler returns:
///
/// ```compile_fail,E0521
/// # use sundials_ida::{Action, Ida};
/// let mut kept = None;
/// Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0]).ontstop(|event| {
///     kept = Some(event.y());
///     Action::Stop
/// });
/// ```
pub struct Event<'e, D = ()> {
    pub(crate) data: &'e mut D,
    pub(crate) state: EventState<'e>,
}

pub(crate) struct EventState<'e> {
    pub t: f64,
    pub y: &'e mut [f64],
    pub yp: &'e mut [f64],
    pub params: &'e mut [f64],
    pub crossings: &'e [Crossing],
    pub changes: Changes,
}

/// What a handler asked for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Changes {
    pub restart: bool,
    pub y: bool,
    pub params: bool,
    /// The handler had the chance to change the user data.
    pub data: bool,
    pub tstop: Option<Option<f64>>,
    pub tolerances: Option<(f64, f64)>,
}

impl<D> Event<'_, D> {
    /// The time of the event.
    pub fn t(&self) -> f64 {
        self.state.t
    }

    /// The variables. At a root they lie just past the crossing.
    pub fn y(&self) -> &[f64] {
        self.state.y
    }

    /// Their derivatives.
    pub fn ydot(&self) -> &[f64] {
        self.state.yp
    }

    /// The root functions that crossed zero; none at a stop time.
    pub fn crossings(&self) -> &[Crossing] {
        self.state.crossings
    }

    /// The parameters of [`Builder::params`](crate::Builder::params).
    pub fn params(&self) -> &[f64] {
        self.state.params
    }

    /// The user data.
    pub fn data(&self) -> &D {
        self.data
    }

    /// The user data. Call [`restart`](Self::restart) too if the change alters the equations.
    pub fn data_mut(&mut self) -> &mut D {
        self.state.changes.data = true;
        self.data
    }

    /// The variables to restart from.
    ///
    /// If the change sends a root function straight back across the zero that it has just passed,
    /// as in a bounce, that is not reported as a second event.
    pub fn y_mut(&mut self) -> &mut [f64] {
        self.restart();
        self.state.changes.y = true;
        self.state.y
    }

    /// The derivatives to restart from.
    pub fn ydot_mut(&mut self) -> &mut [f64] {
        self.restart();
        self.state.yp
    }

    /// The parameters to restart with. Like the user data, they stay changed for later runs.
    pub fn params_mut(&mut self) -> &mut [f64] {
        self.restart();
        self.state.changes.params = true;
        self.state.params
    }

    /// Restarts the integrator here, as any jump in the equations requires.
    pub fn restart(&mut self) {
        self.state.changes.restart = true;
    }

    /// Sets the next stop time, or with `None` cancels it, for this run only. The list of
    /// [`stop_times`](crate::Builder::stop_times) is not affected.
    pub fn set_tstop(&mut self, t: impl Into<Option<f64>>) {
        self.state.changes.tstop = Some(t.into());
    }

    /// Changes the tolerances, for the rest of this run only.
    pub fn set_tolerances(&mut self, rtol: f64, atol: f64) {
        self.state.changes.tolerances = Some((rtol, atol));
    }
}

impl<D> std::fmt::Debug for Event<'_, D> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Event")
            .field("t", &self.t())
            .field("y", &self.y())
            .field("ydot", &self.ydot())
            .field("crossings", &self.crossings())
            .finish_non_exhaustive()
    }
}
