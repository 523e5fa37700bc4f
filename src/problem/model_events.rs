//! Roots and resets that are written over [`Scalar`], and the same behind `dyn`.

use anyhow::Result;

use super::event::Action;
use crate::autodiff::{Differentiable, Model, OnTape, Scalar, Swept};
use crate::results::Crossing;

/// Roots, and what happens at them, in a form that can be differentiated. Forward sensitivities and
/// [`Ida::gradient`](crate::Ida::gradient) both follow the solution across them. Turn them on with
/// [`Builder::model_events`](crate::Builder::model_events).
///
/// ```
/// use sundials_ida::anyhow::Result;
/// use sundials_ida::{Action, Crossing, Events, Ida, Model, Scalar};
///
/// /// A drug that decays, with a dose of `p[0]` at the time `p[1]`.
/// struct Dosed;
///
/// impl Model for Dosed {
///     fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> Result<()> {
///         r[0] = yp[0] + y[0];
///         Ok(())
///     }
/// }
///
/// impl Events for Dosed {
///     fn root_count(&self) -> usize {
///         1
///     }
///
///     fn roots<S: Scalar>(&self, t: S, _y: &[S], p: &[S], g: &mut [S]) -> Result<()> {
///         g[0] = t - p[1];
///         Ok(())
///     }
///
///     fn reset<S: Scalar>(&self, _: Crossing, _t: S, y: &mut [S], p: &[S]) -> Result<Action> {
///         y[0] += p[0];
///         Ok(Action::Continue)
///     }
/// }
///
/// let mut solver = Ida::autodiff(Dosed).model_events().params([3.0, 1.0]).sensitivities(true).build()?;
/// let slopes = solver.solve([0.0, 2.0], [0.0], [0.0])?.sensitivities.unwrap();
/// assert!((slopes[[1, 0, 0]] - f64::exp(-1.0)).abs() < 1e-5);
/// assert!((slopes[[1, 0, 1]] - 3.0 * f64::exp(-1.0)).abs() < 1e-4);
/// # Ok::<(), sundials_ida::Error>(())
/// ```
pub trait Events {
    /// How many root functions there are.
    fn root_count(&self) -> usize;

    /// Writes every root function to `g`. There is an event wherever one changes sign. A zero at the
    /// start is none, so a dose at that very time belongs in `y0`.
    ///
    /// # Errors
    /// An error ends the run.
    fn roots<S: Scalar>(&self, t: S, y: &[S], p: &[S], g: &mut [S]) -> Result<()>;

    /// Changes the differential variables. The solver makes the rest, and y', consistent. Functions
    /// that cross at one time each get a call, in the order of their indices.
    ///
    /// It is called again for derivatives, so the same arguments must give the same result.
    ///
    /// # Errors
    /// An error ends the run.
    fn reset<S: Scalar>(&self, crossing: Crossing, t: S, y: &mut [S], p: &[S]) -> Result<Action>;
}

/// [`Events`] compiled for every kind of number that is used here.
pub(crate) trait DifferentiableEvents {
    fn roots_on_tape(&self, t: OnTape, y: &[OnTape], p: &[OnTape], g: &mut [OnTape]) -> Result<()>;
    fn swept_roots(&self, t: Swept, y: &[Swept], p: &[Swept], g: &mut [Swept]) -> Result<()>;
    fn apply(&self, crossing: Crossing, t: f64, y: &mut [f64], p: &[f64]) -> Result<Action>;
    /// A model whose residual is the state after the reset.
    fn map(&self, crossing: Crossing) -> Box<dyn Differentiable + '_>;
}

impl<E: Events> DifferentiableEvents for E {
    fn roots_on_tape(&self, t: OnTape, y: &[OnTape], p: &[OnTape], g: &mut [OnTape]) -> Result<()> {
        self.roots(t, y, p, g)
    }

    fn swept_roots(&self, t: Swept, y: &[Swept], p: &[Swept], g: &mut [Swept]) -> Result<()> {
        self.roots(t, y, p, g)
    }

    fn apply(&self, crossing: Crossing, t: f64, y: &mut [f64], p: &[f64]) -> Result<Action> {
        self.reset(crossing, t, y, p)
    }

    fn map(&self, crossing: Crossing) -> Box<dyn Differentiable + '_> {
        Box::new(ResetMap(self, crossing))
    }
}

struct ResetMap<'e, E>(&'e E, Crossing);

impl<E: Events> Model for ResetMap<'_, E> {
    fn residual<S: Scalar>(&self, t: S, y: &[S], _yp: &[S], p: &[S], r: &mut [S]) -> Result<()> {
        r.copy_from_slice(y);
        self.0.reset(self.1, t, r, p).map(drop)
    }
}
