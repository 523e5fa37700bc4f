//! Stating a problem: the ways to begin, and `build`.

mod callbacks;
mod ode;
mod options;
mod settings;

use std::fmt;

pub use ode::odeint;
pub use settings::Settings;

use super::ida::Ida;
use crate::autodiff::Model;
use crate::error::Error;
use crate::memory;
use crate::problem::{Callbacks, InitCond, Options, Outcome, Rewriting, System, collect};
use crate::run::Engine;

/// The options and callbacks of an [`Ida`], under the names of scikits.odes.
///
/// Setters never fail, and the last value given to an option holds. [`build`](Self::build) checks
/// them, alone and together; what depends on the number of variables is checked when a run starts.
///
/// Callbacks may borrow, for as long as the solver lives:
///
/// ```compile_fail,E0597
/// # use sundials_ida::Ida;
/// let mut solver = {
///     let rate = 0.5;
///     let rate = &rate;
///     Ida::builder(move |_t, y, yp, r| r[0] = yp[0] + rate * y[0]).build().unwrap()
/// };
/// solver.solve([0.0, 1.0], [1.0], [-0.5]).unwrap();
/// ```
///
/// They must be `Send`. State that is not goes into the user data, and the solver then stays on its
/// thread:
///
/// ```compile_fail,E0277
/// # use sundials_ida::Ida;
/// let rate = std::rc::Rc::new(0.5);
/// Ida::builder(move |_t, y, yp, r| r[0] = yp[0] + *rate * y[0]);
/// ```
#[must_use]
pub struct Builder<'a, D: 'a = ()> {
    callbacks: Callbacks<'a, D>,
    pub(crate) options: Options,
    /// The first list that could not be read.
    error: Option<Error>,
}

/// A problem as a type, whose callbacks all share its state.
///
/// ```
/// use sundials_ida::{Builder, Ida, Problem, anyhow};
///
/// struct Tank { outflow: f64 }
///
/// impl Problem for Tank {
///     fn residual(&mut self, _t: f64, y: &[f64], yp: &[f64], r: &mut [f64]) -> anyhow::Result<()> {
///         r[0] = yp[0] + self.outflow * y[0];
///         Ok(())
///     }
///
///     fn configure(builder: Builder<'_, Self>) -> Builder<'_, Self> {
///         builder.rootfn(1, |_t, y, _yp, g| g[0] = y[0] - 0.5)
///     }
/// }
///
/// let mut solver = Ida::problem(Tank { outflow: 2.0 }).build()?;
/// let half_empty = solver.solve([0.0, 1.0], [1.0], [-2.0])?.roots.t[0];
/// assert!((half_empty - f64::ln(2.0) / 2.0).abs() < 1e-5);
/// # Ok::<(), sundials_ida::Error>(())
/// ```
pub trait Problem {
    /// Writes F(t, y, y') into `res`.
    fn residual(&mut self, t: f64, y: &[f64], yp: &[f64], res: &mut [f64]) -> anyhow::Result<()>;

    /// Adds the callbacks and options that belong to this problem.
    fn configure(builder: Builder<'_, Self>) -> Builder<'_, Self>
    where
        Self: Sized,
    {
        builder
    }
}

impl<'a> Ida<'a> {
    /// Begins with the residual `|t, y, yp, r|`, which must assign every entry of `r`.
    ///
    /// An entry that is NaN or infinite makes IDA try a smaller step, like
    /// [`Recoverable`](crate::Recoverable). Callbacks are also called at trial points, and beyond
    /// the last output time unless a stop time prevents it.
    pub fn builder<R: Outcome>(
        mut residual: impl FnMut(f64, &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Builder<'a> {
        Self::builder_with((), move |(), t, y, yp, r| residual(t, y, yp, r))
    }

    /// Begins with the residual `|t, y, yp, p, r|`, where `p` holds the [`Builder::params`].
    /// Sensitivities to them are taken by differences.
    pub fn parametric<R: Outcome>(
        mut residual: impl FnMut(f64, &[f64], &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Builder<'a> {
        let mut builder = Builder::new(Callbacks::new(
            (),
            Box::new(move |(), at, r| residual(at.t, at.y, at.yp, at.p, r).into_result()),
        ));
        builder.callbacks.takes_params = true;
        builder
    }

    /// Begins with the equations m·y' = f(t, y): a name and a mass for each variable, and the
    /// right-hand side `|t, y, f|`. A mass of zero marks an algebraic variable.
    ///
    /// The start is corrected with [`InitCond::Yp0`], so [`solve_from`](Self::solve_from) needs no
    /// derivatives, and only a guess for the algebraic variables. The residual is m·y' − f, and
    /// [`ode_jacfn`](Builder::ode_jacfn) takes the Jacobian of f.
    ///
    /// ```
    /// # use sundials_ida::Ida;
    /// let mut solver = Ida::mass_form(&[("charge", 1.0), ("current", 0.0)], |_t, y, f| {
    ///     f[0] = -y[1];
    ///     f[1] = y[0] - 2.0 * y[1];
    /// })
    /// .build()?;
    /// let solution = solver.solve_from([0.0, 2.0], [1.0, 0.0])?;
    /// let current = solution.values.component("current").unwrap();
    /// assert!((current[0] - 0.5).abs() < 1e-6);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn mass_form<R: Outcome>(
        variables: &[(impl AsRef<str>, f64)],
        mut right_side: impl FnMut(f64, &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Builder<'a> {
        Self::mass_form_with((), variables, move |(), t, y, f| right_side(t, y, f))
    }
}

impl<'a, D> Ida<'a, D> {
    /// Like [`builder`](Ida::builder), with data that all callbacks share: `|data, t, y, yp, r|`.
    pub fn builder_with<R: Outcome>(
        data: D,
        mut residual: impl FnMut(&mut D, f64, &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Builder<'a, D> {
        Builder::new(Callbacks::new(
            data,
            Box::new(move |data, at, r| residual(data, at.t, at.y, at.yp, r).into_result()),
        ))
    }

    /// Like [`mass_form`](Ida::mass_form), with data that all callbacks share: `|data, t, y, f|`.
    pub fn mass_form_with<R: Outcome>(
        data: D,
        variables: &[(impl AsRef<str>, f64)],
        mut right_side: impl FnMut(&mut D, f64, &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Builder<'a, D> {
        let masses = || variables.iter().map(|(_, mass)| *mass);
        let (own_masses, refused) = match memory::collected(masses()) {
            Ok(masses) => (masses, None),
            Err(refused) => (Vec::new(), Some(refused.into())),
        };
        let mut builder = Self::builder_with(data, move |data, t, y, yp, r| {
            right_side(data, t, y, r).into_result()?;
            for ((r, mass), yp) in r.iter_mut().zip(&own_masses).zip(yp) {
                *r = mass * yp - *r;
            }
            Ok(())
        })
        .names(variables.iter().map(|(name, _)| name))
        .algebraic_vars_idx((0..variables.len()).filter(|&index| variables[index].1 == 0.0))
        .compute_initcond(InitCond::Yp0);
        builder.options.masses = builder.list("variables", masses());
        builder.error = builder.error.or(refused);
        builder
    }

    /// Begins with a [`Problem`], which becomes the user data.
    pub fn problem(problem: D) -> Builder<'a, D>
    where
        D: Problem,
    {
        D::configure(Self::builder_with(problem, D::residual))
    }

    /// Begins with a [`Model`], which becomes the user data. Jacobians, their sparsity,
    /// Jacobian-vector products and sensitivities then come from exact derivatives, and its branches
    /// are located.
    ///
    /// ```
    /// use sundials_ida::{Ida, Model, Scalar, anyhow};
    ///
    /// struct Decay;
    ///
    /// impl Model for Decay {
    ///     fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], p: &[S], r: &mut [S]) -> anyhow::Result<()> {
    ///         r[0] = yp[0] + p[0] * y[0];
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut solver = Ida::autodiff(Decay).params([2.0]).sensitivities(true).build()?;
    /// let solution = solver.solve([0.0, 1.0], [1.0], [-2.0])?;
    /// let slope = solution.sensitivities.unwrap()[[1, 0, 0]];
    /// assert!((slope + f64::exp(-2.0)).abs() < 1e-5);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn autodiff(model: D) -> Builder<'a, D>
    where
        D: Model,
    {
        let mut builder = Builder::new(Callbacks::new(
            model,
            Box::new(|model: &mut D, at, r| model.residual(at.t, at.y, at.yp, at.p, r)),
        ));
        builder.callbacks.takes_params = true;
        builder.callbacks.as_model = Some(|model| model);
        builder
    }
}

impl<'a, D> Builder<'a, D> {
    fn new(callbacks: Callbacks<'a, D>) -> Self {
        Self {
            callbacks,
            options: Options::default(),
            error: None,
        }
    }

    /// Begins with equations that IDA gets only as they are rewritten.
    pub(super) fn rewriting(data: D, rewriting: Box<dyn Rewriting<D> + 'a>) -> Self {
        let mut builder = Self::new(Callbacks::new(data, Box::new(|_, _, _| Ok(()))));
        builder.callbacks.takes_params = true;
        builder.callbacks.rewriting = Some(rewriting);
        builder.options.rewritten = true;
        builder
    }

    /// Reads the list given to a setter, and keeps any error for `build`.
    pub(super) fn list<T>(&mut self, option: &str, items: impl Iterator<Item = T>) -> Vec<T> {
        let mut list = Vec::new();
        if let Err(error) = collect(option, items, &mut list) {
            self.error.get_or_insert(error);
            return Vec::new();
        }
        list
    }

    /// The user data.
    pub fn data(&self) -> &D {
        &self.callbacks.data
    }

    /// Makes the solver.
    ///
    /// # Errors
    /// If an option is out of range, or two options cannot work together.
    pub fn build(mut self) -> Result<Ida<'a, D>, Error> {
        self.options.team.clone().together(|| {
            self.error.take().map_or(Ok(()), Err)?;
            self.options.validate_sharing(self.callbacks.provided())?;
            self.options.prepare_rewriting(self.callbacks.provided())?;
            self.options.validate(self.callbacks.provided())
        })?;
        Ok(Ida {
            engine: Engine::new(self.options),
            callbacks: self.callbacks,
            arguments: Default::default(),
        })
    }
}

impl<D> fmt::Debug for Builder<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct("Builder");
        out.field("options", &self.options).finish_non_exhaustive()
    }
}
