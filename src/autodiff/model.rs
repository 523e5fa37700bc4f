//! What the user writes over [`Scalar`], and the same behind `dyn`.

use super::active::{Active, Derivative};
use super::frame::Frame;
use super::lanes::Lanes;
use super::recorded::{Taped, Traced};
use super::sweep::{Branching, Sweep};
use super::swept::Swept;
use super::{Failure, Scalar};
use crate::memory::refill;

/// A system F(t, y, y', p) = 0 whose derivatives and sparsity the solver works out for itself.
///
/// ```
/// use sundials_ida::{Model, Scalar, anyhow};
///
/// /// A pendulum whose damping is the parameter `p[0]`.
/// struct Swing {
///     g: f64,
///     length: f64,
/// }
///
/// impl Model for Swing {
///     fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> anyhow::Result<()> {
///         r[0] = yp[0] - y[1];
///         r[1] = yp[1] + self.g / self.length * y[0].sin() + p[0] * y[1];
///         Ok(())
///     }
/// }
///
/// // `f64` is a `Scalar`, so a model can be tried on plain numbers.
/// let mut r = [0.0; 2];
/// Swing { g: 9.8, length: 2.0 }.residual(0.0, &[0.0, 2.0], &[2.0, 0.0], &[0.25], &mut r)?;
/// assert_eq!(r, [0.0, 0.5]);
/// # anyhow::Ok(())
/// ```
pub trait Model {
    /// Writes F(t, y, y', p) to every entry of `r`. `p` holds the parameters that sensitivities are
    /// taken against; other constants can be fields of `self`.
    ///
    /// It may branch on anything, but the same arguments must give the same result. The solver
    /// locates each switch of a branch on `t`, `y` or `p`, and restarts where the residual jumps.
    /// For that, and for adjoint gradients, its arithmetic must stay on the calling thread.
    ///
    /// # Errors
    ///
    /// An error ends the run, unless it is marked as recoverable.
    fn residual<S: Scalar>(
        &self,
        t: S,
        y: &[S],
        yp: &[S],
        p: &[S],
        r: &mut [S],
    ) -> anyhow::Result<()>;
}

/// A number G computed from a solution, whose gradient the adjoint method finds.
///
/// G is the integral of [`integrand`](Self::integrand) over the run, plus the sum of
/// [`at_output`](Self::at_output) over the output times that are reached, plus the sum of
/// [`at_root`](Self::at_root) over the roots. Each is zero unless you write it.
///
/// ```
/// use sundials_ida::{Objective, Scalar};
///
/// /// The squared distance from one measurement per output time.
/// struct Misfit(Vec<f64>);
///
/// impl Objective for Misfit {
///     fn at_output<S: Scalar>(&self, index: usize, _t: f64, y: &[S], _p: &[S]) -> S {
///         (y[0] - self.0[index]).powi(2)
///     }
/// }
///
/// let misfit = Misfit(vec![1.0, 0.5]);
/// assert_eq!(misfit.at_output(1, 0.1, &[2.0], &[]), 2.25);
/// assert_eq!(misfit.integrand(0.1, &[2.0], &[]), 0.0);
/// ```
pub trait Objective {
    /// The term that is integrated over time. It may jump, as an indicator of `y[0] > limit` does, and
    /// the gradient then includes how the time of that jump moves.
    fn integrand<S: Scalar>(&self, t: f64, y: &[S], p: &[S]) -> S {
        let _ = (t, y, p);
        S::from(0.0)
    }

    /// The term of output number `index`, which is at time `t`.
    fn at_output<S: Scalar>(&self, index: usize, t: f64, y: &[S], p: &[S]) -> S {
        let _ = (index, t, y, p);
        S::from(0.0)
    }

    /// The term of row `index` of [`Solution::roots`](crate::Solution::roots), with the state that
    /// reaches it. Its time moves with the parameters.
    fn at_root<S: Scalar>(&self, index: usize, t: S, y: &[S], p: &[S]) -> S {
        let _ = (index, t, y, p);
        S::from(0.0)
    }
}

/// A model's residual on numbers that carry a `D`.
pub(crate) trait Evaluate<D> {
    /// Fills `frame.r`.
    fn evaluate(&self, frame: &mut Frame<D>) -> Result<(), Failure>;
}

impl<M: Model, D: Derivative> Evaluate<D> for M {
    fn evaluate(&self, frame: &mut Frame<D>) -> Result<(), Failure> {
        refill(&mut frame.r, frame.y.iter().map(|_| Active::default()))?;
        self.residual(frame.t, &frame.y, &frame.yp, &frame.p, &mut frame.r)
            .map_err(Failure::User)
    }
}

impl<M: Model> Branching for M {
    fn sweep(&self, frame: &mut Sweep) -> Result<(), Failure> {
        refill(&mut frame.r, frame.y.iter().map(|_| Default::default()))?;
        self.residual(frame.t, &frame.y, &frame.yp, &frame.p, &mut frame.r)
            .map_err(Failure::User)
    }
}

/// A [`Model`] compiled for every kind of number that is used here.
pub(crate) trait Differentiable:
    Evaluate<Lanes<1>>
    + Evaluate<Lanes<4>>
    + Evaluate<Lanes<8>>
    + Evaluate<Taped>
    + Evaluate<Traced>
    + Branching
{
    /// The residual on plain numbers.
    #[cfg(test)]
    fn plain(&self, at: super::Point, r: &mut [f64]) -> anyhow::Result<()>;
}

impl<M: Model> Differentiable for M {
    #[cfg(test)]
    fn plain(&self, at: super::Point, r: &mut [f64]) -> anyhow::Result<()> {
        r.fill(0.0);
        self.residual(at.t, at.y, at.yp, at.p, r)
    }
}

/// The number that a tape computes with.
pub(crate) type OnTape = Active<Taped>;

/// One term of an [`Objective`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ObjectiveTerm {
    Integrand,
    AtOutput(usize),
}

impl ObjectiveTerm {
    fn of<S: Scalar>(self, objective: &impl Objective, t: f64, y: &[S], p: &[S]) -> S {
        match self {
            Self::Integrand => objective.integrand(t, y, p),
            Self::AtOutput(index) => objective.at_output(index, t, y, p),
        }
    }
}

/// An [`Objective`] compiled for every kind of number that is used here.
pub(crate) trait DifferentiableObjective {
    /// A term on the tape.
    fn taped(&self, term: ObjectiveTerm, frame: &Frame<Taped>) -> OnTape;
    fn taped_at_root(&self, index: usize, t: OnTape, y: &[OnTape], p: &[OnTape]) -> OnTape;
    fn swept(&self, term: ObjectiveTerm, t: f64, y: &[Swept], p: &[Swept]) -> Swept;
    fn swept_at_root(&self, index: usize, t: Swept, y: &[Swept], p: &[Swept]) -> Swept;
}

impl<O: Objective> DifferentiableObjective for O {
    fn taped(&self, term: ObjectiveTerm, frame: &Frame<Taped>) -> OnTape {
        term.of(self, frame.t.value, &frame.y, &frame.p)
    }

    fn taped_at_root(&self, index: usize, t: OnTape, y: &[OnTape], p: &[OnTape]) -> OnTape {
        self.at_root(index, t, y, p)
    }

    fn swept(&self, term: ObjectiveTerm, t: f64, y: &[Swept], p: &[Swept]) -> Swept {
        term.of(self, t, y, p)
    }

    fn swept_at_root(&self, index: usize, t: Swept, y: &[Swept], p: &[Swept]) -> Swept {
        self.at_root(index, t, y, p)
    }
}
