//! The user's closures, and the view of them that the rest of the crate gets.

use anyhow::Result;

use super::event::{Action, Changes, Event, EventState};
use super::model_events::DifferentiableEvents;
use super::options::Options;
use super::provided::Provided;
use super::rewriting::{Request, Rewriting};
use super::tolerances::Tolerances;
use crate::autodiff::{Differentiable, Point};
use crate::error::Error;
use crate::jacobian::Jacobian;
use crate::results::Flag;

/// The point at which a Krylov callback works with J = ∂F/∂y + cj·∂F/∂y'.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Linearization<'l> {
    /// The time.
    pub t: f64,
    /// The variables.
    pub y: &'l [f64],
    /// Their derivatives.
    pub yp: &'l [f64],
    /// The residual there.
    pub res: &'l [f64],
    /// The factor of ∂F/∂y', proportional to the inverse of the step size.
    pub cj: f64,
    /// In `prec_solvefn`, the tolerance for a preconditioner that iterates; otherwise `None`.
    pub delta: Option<f64>,
}

/// How far a run has come, for [`Builder::progress`](crate::Builder::progress).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The end of the step just taken. It may lie beyond the last output time.
    pub t: f64,
    /// The size of that step.
    pub step_size: f64,
    /// The steps taken in this run.
    pub steps: u64,
}

/// An error or a warning in SUNDIALS' own words, for
/// [`Builder::err_handler`](crate::Builder::err_handler).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// 99 for a warning, and negative for an error. It may differ from the flag of the failure.
    pub code: i32,
    /// The C function that spoke.
    pub function: String,
    /// What it said.
    pub text: String,
}

/// The point goes by reference, so that all arguments fit in registers.
type VectorFn<'a, D> = Box<dyn FnMut(&mut D, &Point<'_>, &mut [f64]) -> Result<()> + Send + 'a>;
type JacobianFn<'a, D> =
    Box<dyn FnMut(&mut D, &Linearization<'_>, &[f64], &mut Jacobian<'_>) -> Result<()> + Send + 'a>;
type Setup<'a, D> = Box<dyn FnMut(&mut D, &Linearization<'_>) -> Result<()> + Send + 'a>;
type Operator<'a, D> =
    Box<dyn FnMut(&mut D, &Linearization<'_>, &[f64], &mut [f64]) -> Result<()> + Send + 'a>;
type Handler<'a, D> = Box<dyn FnMut(&mut Event<'_, D>) -> Result<Action> + Send + 'a>;
type Listener<'a, T> = Box<dyn FnMut(&T) -> Result<()> + Send + 'a>;

pub(crate) struct Callbacks<'a, D> {
    pub data: D,
    pub residual: VectorFn<'a, D>,
    pub takes_params: bool,
    pub as_model: Option<fn(&D) -> &dyn Differentiable>,
    /// If there is one, it stands in for the residual, the model and the Jacobian.
    pub rewriting: Option<Box<dyn Rewriting<D> + 'a>>,
    pub as_events: Option<fn(&D) -> &dyn DifferentiableEvents>,
    pub jacobian: Option<JacobianFn<'a, D>>,
    pub roots: Option<VectorFn<'a, D>>,
    pub quadratures: Option<VectorFn<'a, D>>,
    pub prec_setup: Option<Setup<'a, D>>,
    pub prec_solve: Option<Operator<'a, D>>,
    pub jac_times_setup: Option<Setup<'a, D>>,
    pub jac_times: Option<Operator<'a, D>>,
    pub onroot: Option<Handler<'a, D>>,
    pub ontstop: Option<Handler<'a, D>>,
    pub progress: Option<Listener<'a, Progress>>,
    pub messages: Option<Listener<'a, Message>>,
}

impl<'a, D> Callbacks<'a, D> {
    pub fn new(data: D, residual: VectorFn<'a, D>) -> Self {
        Self {
            data,
            residual,
            takes_params: false,
            as_model: None,
            as_events: None,
            rewriting: None,
            jacobian: None,
            roots: None,
            quadratures: None,
            prec_setup: None,
            prec_solve: None,
            jac_times_setup: None,
            jac_times: None,
            onroot: None,
            ontstop: None,
            progress: None,
            messages: None,
        }
    }

    /// The user has had the chance to change the data.
    pub fn doubt_data(&mut self) {
        (self.rewriting.iter_mut()).for_each(|rewriting| rewriting.doubt_data());
    }
}

/// What root functions and integrands see of a state.
#[inline]
fn visible<'v, D>(
    rewriting: &'v mut Option<Box<dyn Rewriting<D> + '_>>,
    data: &D,
    at: Point<'v>,
) -> (&'v [f64], &'v [f64]) {
    match rewriting {
        None => (at.y, at.yp),
        Some(rewriting) => rewriting.visible(data, at),
    }
}

/// [`Callbacks`] without the type of their data, so that the solver is compiled only once.
/// A callback that is absent does nothing.
pub(crate) trait System {
    fn provided(&self) -> Provided;
    fn model(&self) -> Option<&dyn Differentiable>;
    fn events(&self) -> Option<&dyn DifferentiableEvents>;
    fn residual(&mut self, at: &Point<'_>, r: &mut [f64]) -> Result<()>;
    fn jacobian(
        &mut self,
        at: &Linearization<'_>,
        p: &[f64],
        jacobian: &mut Jacobian<'_>,
    ) -> Result<()>;
    /// At IDA's unknowns.
    fn roots(&mut self, at: Point<'_>, g: &mut [f64]) -> Result<()>;
    /// At the user's variables, which are taken as they are.
    fn roots_as_given(&mut self, at: Point<'_>, g: &mut [f64]) -> Result<()>;
    fn quadratures(&mut self, at: Point<'_>, q: &mut [f64]) -> Result<()>;
    fn prec_setup(&mut self, at: &Linearization<'_>) -> Result<()>;
    fn prec_solve(&mut self, at: &Linearization<'_>, r: &[f64], z: &mut [f64]) -> Result<()>;
    fn jac_times_setup(&mut self, at: &Linearization<'_>) -> Result<()>;
    fn jac_times(&mut self, at: &Linearization<'_>, v: &[f64], jv: &mut [f64]) -> Result<()>;
    /// Runs the handler for a root or a stop time. Without one, the answer is to stop, unless
    /// a reset is there to decide.
    fn event(&mut self, kind: Flag, state: EventState<'_>) -> Result<(Action, Changes)>;
    fn rewrite(
        &mut self,
        options: &Options,
        tolerances: &Tolerances,
        request: Request<'_>,
    ) -> Result<(), Error>;
    fn progress(&mut self, progress: &Progress) -> Result<()>;
    fn message(&mut self, message: &Message) -> Result<()>;
}

macro_rules! call_if_present {
    ($callback:expr, $($argument:expr),*) => {
        $callback.as_mut().map_or(Ok(()), |callback| callback($($argument),*))
    };
}

/// Out of line, so that the way to a closure is a single jump.
#[inline(never)]
fn rewritten_residual<D>(
    rewriting: &mut dyn Rewriting<D>,
    data: &D,
    at: &Point<'_>,
    r: &mut [f64],
) -> Result<()> {
    rewriting.residual(data, *at, r)
}

impl<D> System for Callbacks<'_, D> {
    fn provided(&self) -> Provided {
        Provided {
            params: self.takes_params,
            model: self.as_model.is_some() || self.rewriting.is_some(),
            jacobian: self.jacobian.is_some(),
            roots: self.roots.is_some(),
            quadratures: self.quadratures.is_some(),
            prec_setup: self.prec_setup.is_some(),
            prec_solve: self.prec_solve.is_some(),
            jac_times_setup: self.jac_times_setup.is_some(),
            jac_times: self.jac_times.is_some(),
            onroot: self.onroot.is_some(),
            progress: self.progress.is_some(),
            messages: self.messages.is_some(),
        }
    }

    fn model(&self) -> Option<&dyn Differentiable> {
        match &self.rewriting {
            None => self.as_model.map(|as_model| as_model(&self.data)),
            Some(rewriting) => rewriting.model(),
        }
    }

    fn events(&self) -> Option<&dyn DifferentiableEvents> {
        self.as_events.map(|as_events| as_events(&self.data))
    }

    fn residual(&mut self, at: &Point<'_>, r: &mut [f64]) -> Result<()> {
        match &mut self.rewriting {
            None => (self.residual)(&mut self.data, at, r),
            Some(rewriting) => rewritten_residual(rewriting.as_mut(), &self.data, at, r),
        }
    }

    fn jacobian(
        &mut self,
        at: &Linearization<'_>,
        p: &[f64],
        jacobian: &mut Jacobian<'_>,
    ) -> Result<()> {
        if let Some(rewriting) = &mut self.rewriting {
            let (t, y, yp) = (at.t, at.y, at.yp);
            return rewriting.jacobian(&self.data, Point { t, y, yp, p: &[] }, at.cj, jacobian);
        }
        call_if_present!(self.jacobian, &mut self.data, at, p, jacobian)
    }

    fn roots(&mut self, at: Point<'_>, g: &mut [f64]) -> Result<()> {
        let (y, yp) = visible(&mut self.rewriting, &self.data, at);
        call_if_present!(self.roots, &mut self.data, &Point { y, yp, ..at }, g)
    }

    fn roots_as_given(&mut self, at: Point<'_>, g: &mut [f64]) -> Result<()> {
        call_if_present!(self.roots, &mut self.data, &at, g)
    }

    fn quadratures(&mut self, at: Point<'_>, q: &mut [f64]) -> Result<()> {
        let (y, yp) = visible(&mut self.rewriting, &self.data, at);
        call_if_present!(self.quadratures, &mut self.data, &Point { y, yp, ..at }, q)
    }

    fn prec_setup(&mut self, at: &Linearization<'_>) -> Result<()> {
        call_if_present!(self.prec_setup, &mut self.data, at)
    }

    fn prec_solve(&mut self, at: &Linearization<'_>, r: &[f64], z: &mut [f64]) -> Result<()> {
        call_if_present!(self.prec_solve, &mut self.data, at, r, z)
    }

    fn jac_times_setup(&mut self, at: &Linearization<'_>) -> Result<()> {
        call_if_present!(self.jac_times_setup, &mut self.data, at)
    }

    fn jac_times(&mut self, at: &Linearization<'_>, v: &[f64], jv: &mut [f64]) -> Result<()> {
        call_if_present!(self.jac_times, &mut self.data, at, v, jv)
    }

    fn event(&mut self, kind: Flag, state: EventState<'_>) -> Result<(Action, Changes)> {
        let handler = match kind {
            Flag::RootReturn => &mut self.onroot,
            _ => &mut self.ontstop,
        };
        let Some(handler) = handler else {
            let resets = kind == Flag::RootReturn && self.as_events.is_some();
            let action = if resets {
                Action::Continue
            } else {
                Action::Stop
            };
            return Ok((action, Changes::default()));
        };
        let data = &mut self.data;
        let mut event = Event { data, state };
        let (action, changes) = (handler(&mut event), event.state.changes);
        if changes.data {
            self.doubt_data();
        }
        Ok((action?, changes))
    }

    fn rewrite(
        &mut self,
        options: &Options,
        tolerances: &Tolerances,
        request: Request<'_>,
    ) -> Result<(), Error> {
        (self.rewriting.as_mut()).map_or(Ok(()), |rewriting| {
            rewriting.serve(&self.data, options, tolerances, request)
        })
    }

    fn progress(&mut self, progress: &Progress) -> Result<()> {
        call_if_present!(self.progress, progress)
    }

    fn message(&mut self, message: &Message) -> Result<()> {
        call_if_present!(self.messages, message)
    }
}
