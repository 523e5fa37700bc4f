//! The public check of a hand-written Jacobian.

use super::ida::Ida;
use crate::autodiff::Point;
use crate::diagnose::{self, JacobianCheck};
use crate::error::{Error, require};
use crate::problem::{Checked, Floats, Options, System, check_time, collect_floats};

impl<D> Ida<'_, D> {
    /// Compares the [`jacfn`](crate::Builder::jacfn) or the
    /// [`jac_times_vecfn`](crate::Builder::jac_times_vecfn) with the residual at one point, and
    /// lists the entries that are wrong. A run under way is not disturbed.
    ///
    /// ∂F/∂y and ∂F/∂y' are compared separately, by calling the Jacobian with `cj` = 0 and with a
    /// large `cj`. Expected values are exact for a [`Model`](crate::Model), and otherwise come from
    /// differences at several step sizes. An entry is wrong if it is off by more than their
    /// uncertainty plus 0.001 %. At a kink, the slope of either side passes.
    ///
    /// The point need not satisfy the equations. Choose one where no variable is 0 and no two are
    /// equal, since a wrong term that vanishes there cannot be seen. The residual is called with `y`
    /// up to 3 % away (0.03 for values below 1) and `yp` further, and may fail there.
    ///
    /// # Errors
    /// If there is no Jacobian to check, the point is not valid, or a callback fails at it. Wrong
    /// entries are not an error.
    ///
    /// ```
    /// # use sundials_ida::Ida;
    /// let mut solver = Ida::builder(|_t, y, yp, r| {
    ///     r[0] = yp[0] + y[0];
    ///     r[1] = y[1] - y[0] * y[0];
    /// })
    /// .jacfn(|_t, y, _yp, _res, cj, jac| {
    ///     jac[[0, 0]] = cj + 1.0;
    ///     jac[[1, 0]] = -y[0]; // A factor of 2 is missing.
    ///     jac[[1, 1]] = 1.0;
    /// })
    /// .build()?;
    /// let check = solver.check_jacobian(0.0, [3.0, 0.7], [0.2, 0.4])?;
    /// assert_eq!(check.wrong.len(), 1);
    /// assert_eq!(check.wrong[0].to_string(), "jac[[1, 0]] has dF/dy = -3, expected -6");
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn check_jacobian(
        &mut self,
        t: f64,
        y: impl Floats,
        yp: impl Floats,
    ) -> Result<JacobianCheck, Error> {
        (self.engine.options.team).refuse("`check_jacobian`", "it needs no `jacfn`")?;
        let (mut values, mut rates) = (Vec::new(), Vec::new());
        collect_floats("y", y, &mut values)?;
        collect_floats("yp", yp, &mut rates)?;
        check(
            &mut self.callbacks,
            &self.engine.options,
            t,
            &values,
            &rates,
        )
    }
}

fn check(
    system: &mut dyn System,
    options: &Options,
    t: f64,
    y: &[f64],
    yp: &[f64],
) -> Result<JacobianCheck, Error> {
    options.refuse_if_rewritten("check_jacobian")?;
    let provided = system.provided();
    require!(
        provided.jacobian || provided.jac_times,
        "there is no hand-written Jacobian to check; set `jacfn` or `jac_times_vecfn` first"
    );
    check_time("t", t)?;
    options.validate_size(y.len())?;
    options.validate_state(["y", "yp"], y, yp)?;
    let p = &options.params;
    diagnose::check_jacobian(Checked::new(system, options), Point { t, y, yp, p })
        .map_err(|error| error.during("could not check the Jacobian"))
}
