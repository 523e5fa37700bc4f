//! Equations that IDA gets in place of the user's. The user's variables are the first of its
//! unknowns, and the rest stay hidden.

use anyhow::Result;

use super::options::Options;
use super::tolerances::Tolerances;
use crate::autodiff::{Differentiable, Point};
use crate::error::Error;
use crate::jacobian::Jacobian;
use crate::results::Structure;

/// Forward sensitivities of IDA's unknowns, one after the other.
pub(crate) struct Perturbations<'p> {
    /// How many of them, the first ones, are to parameters.
    pub params: usize,
    pub scales: &'p [f64],
    /// The derivatives of the time of the state, or none if that is fixed.
    pub shifts: &'p [f64],
    pub values: &'p mut [f64],
    pub rates: &'p mut [f64],
}

/// A consistent start in IDA's unknowns.
#[derive(Default)]
pub(crate) struct Extension {
    pub y: Vec<f64>,
    pub yp: Vec<f64>,
    /// The unknowns that neither the error test nor Newton's test may look at, in order. Outputs
    /// get them from the others.
    pub untested: Vec<usize>,
}

/// IDA's unknowns, which may be changed.
pub(crate) struct Draft<'d> {
    pub t: f64,
    pub y: &'d mut [f64],
    pub yp: &'d mut [f64],
}

/// A switch of the model that the run has located.
#[derive(Clone, Copy)]
pub(crate) struct Brink<'b> {
    /// IDA's unknowns just before it and just after.
    pub sides: [Point<'b>; 2],
    /// A time that is negligible but for rounding, with the sign of the run's direction.
    pub moment: f64,
    /// It depends on the variables, and not on time alone.
    pub on_state: bool,
}

/// All that a run asks of a [`Rewriting`].
pub(crate) enum Request<'r> {
    /// Analyse the equations, and find a start from the user's rough values.
    Open(Point<'r>, &'r mut Extension),
    /// The same for a run that is under way at this state. It only sizes the unknowns, and leaves
    /// their values to `Complete`.
    Reopen(Point<'r>, &'r mut Extension),
    /// Make a state consistent that IDA is to start from. The user has written the marked variables.
    Complete(Draft<'r>, &'r [bool]),
    /// Make [`Rewriting::model`] the branch of this state, if it has one.
    Follow(Point<'r>),
    /// Compute the untested variables of an interpolated state, if they decide a branch.
    Watch(Draft<'r>),
    /// Tell whether a consistent state, or its rates, would jump at a switch.
    Compare(Brink<'r>, &'r mut bool),
    /// Fail if the equations do not say what lies beyond a switch.
    Cross(Brink<'r>),
    /// Find the last consistent state before a switch, from the one that the run has reached.
    /// `step` is the furthest that it may lie behind.
    Approach {
        at: Point<'r>,
        step: f64,
        t: &'r mut f64,
        found: [&'r mut [f64]; 2],
    },
    /// Write how far rounding leaves each unknown in doubt near a state, and then each of these
    /// sensitivities times its scale.
    Doubts(Point<'r>, Option<Perturbations<'r>>, &'r mut [f64]),
    /// Turn derivatives of the state that `Complete` got into those of the one that it gave.
    Differentiate(Point<'r>, Perturbations<'r>),
    /// Rid an interpolated state of what it misses the equations by.
    Project(Draft<'r>, Option<Perturbations<'r>>),
    /// Fail with the cause, if the equations end just beyond a state at which the run has failed
    /// with steps of `step`, after going as far as `span`.
    Explain { at: Point<'r>, step: f64, span: f64 },
}

/// `D` is the user data, which holds the equations.
pub(crate) trait Rewriting<D>: Send {
    fn serve(
        &mut self,
        data: &D,
        options: &Options,
        tolerances: &Tolerances,
        request: Request<'_>,
    ) -> Result<(), Error>;

    fn residual(&mut self, data: &D, at: Point<'_>, r: &mut [f64]) -> Result<()>;

    /// `at` needs no parameters: they are those of the last residual.
    fn jacobian(&mut self, data: &D, at: Point<'_>, cj: f64, out: &mut Jacobian<'_>) -> Result<()>;

    /// The residual on the branch of the last call, with the comparisons that would end it.
    fn model(&self) -> Option<&dyn Differentiable>;

    /// What root functions and integrands see of a state.
    fn visible<'v>(&'v mut self, data: &D, at: Point<'v>) -> (&'v [f64], &'v [f64]);

    /// The user has had the chance to change the data.
    fn doubt_data(&mut self);

    fn structure(&self) -> Option<&Structure>;
}
