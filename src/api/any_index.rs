//! Stating equations of any index, or a Lagrangian.

use std::borrow::Borrow;

use super::builder::Builder;
use super::ida::Ida;
use crate::autodiff::Model;
use crate::results::Structure;
use crate::transform::{Form, Lagrangian, Reduced, lagrangian};

impl<'a, D> Ida<'a, D> {
    /// Begins with a [`Model`] of any index, which becomes the user data. The solver differentiates
    /// what must be differentiated, starts from rough values, and keeps every output on the
    /// constraints. See [the manual](crate::manual::any_index).
    ///
    /// ```
    /// use sundials_ida::{Ida, Model, Scalar, anyhow};
    ///
    /// struct Pendulum;
    ///
    /// impl Model for Pendulum {
    ///     fn residual<S: Scalar>(&self, _t: S, y: &[S], yp: &[S], _p: &[S], r: &mut [S]) -> anyhow::Result<()> {
    ///         r[0] = yp[0] - y[2];
    ///         r[1] = yp[1] - y[3];
    ///         r[2] = yp[2] + y[4] * y[0];
    ///         r[3] = yp[3] + y[4] * y[1] + 9.8;
    ///         r[4] = y[0] * y[0] + y[1] * y[1] - 1.0;
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut solver = Ida::any_index(Pendulum).build()?;
    /// let y = solver.solve_from([0.0, 1.0], [0.7, -0.7, 0.0, 0.0, 0.0])?.values.y;
    /// assert!((y[[1, 0]].hypot(y[[1, 1]]) - 1.0).abs() < 1e-14);
    /// assert_eq!(solver.structure().unwrap().index, 3);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn any_index(model: D) -> Builder<'a, D>
    where
        D: Model,
    {
        let reduced = Reduced::new(Form::Residual, |model: &D, _, t, y, yp, p, r| {
            model.residual(t, y, yp, p, r)
        });
        Builder::rewriting(model, Box::new(reduced))
    }

    /// Begins with a [`Lagrangian`], which becomes the user data. The solver derives its equations,
    /// names its variables, and goes on as for [`any_index`](Self::any_index).
    pub fn lagrangian(system: D) -> Builder<'a, D>
    where
        D: Lagrangian,
    {
        let (form, names) = lagrangian::describe(&system);
        let reduced = Reduced::new(form, |system: &D, form, t, y, _, p, out| {
            lagrangian::evaluate(system, form, t, y, p, out)
        });
        Builder::rewriting(system, Box::new(reduced)).names(names)
    }

    /// What the last run found in the equations, even if it then failed. It is `None` before the
    /// first run, and unless the solver comes from [`any_index`](Self::any_index) or
    /// [`lagrangian`](Self::lagrangian).
    pub fn structure(&self) -> Option<&Structure> {
        self.callbacks.rewriting.as_ref()?.structure()
    }
}

impl<D> Builder<'_, D> {
    /// For [`Ida::any_index`] and [`Ida::lagrangian`]: the variables, by name, that keep their
    /// initial values. The others are guesses, and change as little as will satisfy the equations.
    pub fn hold(mut self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let names = names.into_iter().map(|name| name.as_ref().to_owned());
        self.options.held_names = self.list("hold", names);
        self
    }

    /// Like [`hold`](Self::hold), by index. The two lists add up.
    pub fn hold_idx(mut self, indices: impl IntoIterator<Item: Borrow<usize>>) -> Self {
        self.options.held = self.indices("hold_idx", indices);
        self
    }

    /// For [`Ida::any_index`] and [`Ida::lagrangian`]: whether root functions and integrands see a
    /// state that is put on the constraints, as outputs are. The default is `true`. Without that a
    /// run with such functions is faster, but they see multipliers with no error control.
    pub fn project_roots(mut self, project: bool) -> Self {
        self.options.raw_roots = !project;
        self
    }
}
