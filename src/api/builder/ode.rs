//! Equations that are stated by their right-hand side f, and callbacks in terms of it.

use super::Builder;
use crate::api::ida::Ida;
use crate::error::{Error, invalid};
use crate::jacobian::Jacobian;
use crate::memory;
use crate::problem::{Floats, InitCond, Outcome, OwnFailure};
use crate::results::Solution;

/// Solves y' = f(t, y) from `y0` at `times[0]`, with the default options. For others, use
/// [`Ida::ode`].
///
/// # Errors
/// As for [`Ida::solve`].
///
/// ```
/// let solution = sundials_ida::odeint(|_t, y, f| f[0] = -y[0], [0.0, 1.0], [1.0])?;
/// assert!((solution.values.y[[1, 0]] - f64::exp(-1.0)).abs() < 1e-5);
/// # Ok::<(), sundials_ida::Error>(())
/// ```
pub fn odeint<R: Outcome>(
    right_side: impl FnMut(f64, &[f64], &mut [f64]) -> R,
    times: impl Floats,
    y0: impl Floats,
) -> Result<Solution, Error> {
    // As user data, it need not be `Send`.
    let builder = Ida::ode_with(right_side, |right_side, t, y, f| right_side(t, y, f));
    builder.build()?.solve_from(times, y0)
}

impl<'a> Ida<'a> {
    /// Begins with the equations y' = f(t, y), given by their right-hand side `|t, y, f|`.
    ///
    /// y' is computed at the start and after events, so [`solve_from`](Self::solve_from) and
    /// [`init_step_from`](Self::init_step_from) need none. [`ode_jacfn`](Builder::ode_jacfn) and
    /// [`ode_rootfn`](Builder::ode_rootfn) need none either. For other callbacks, the residual is
    /// y' − f.
    ///
    /// ```
    /// # use sundials_ida::Ida;
    /// let mut solver = Ida::ode(|_t, y, f| f.copy_from_slice(&[y[1], -y[0]]))
    ///     .ode_jacfn(|_t, _y, _f, jac| (jac[[0, 1]], jac[[1, 0]]) = (1.0, -1.0))
    ///     .ode_rootfn(1, |_t, y, g| g[0] = y[0])
    ///     .build()?;
    /// let solution = solver.solve_from([0.0, 2.0], [1.0, 0.0])?;
    /// assert!((solution.roots.t[0] - std::f64::consts::FRAC_PI_2).abs() < 1e-5);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn ode<R: Outcome>(
        mut right_side: impl FnMut(f64, &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Builder<'a> {
        Self::ode_with((), move |(), t, y, f| right_side(t, y, f))
    }
}

impl<'a, D> Ida<'a, D> {
    /// Like [`ode`](Ida::ode), with data that all callbacks share: `|data, t, y, f|`.
    pub fn ode_with<R: Outcome>(
        data: D,
        mut right_side: impl FnMut(&mut D, f64, &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Builder<'a, D> {
        let mut builder = Self::builder_with(data, move |data, t, y, yp, r| {
            right_side(data, t, y, r).into_result()?;
            r.iter_mut().zip(yp).for_each(|(r, yp)| *r = yp - *r);
            Ok(())
        });
        builder.options.is_ode = true;
        builder.compute_initcond(InitCond::Yp0)
    }
}

/// # Callbacks without y'
impl<'a, D> Builder<'a, D> {
    /// The Jacobian of the right-hand side, for [`Ida::ode`] and [`Ida::mass_form`]: `|t, y, f, jac|`,
    /// with `jac[[i, j]]` = ∂f\[i\]/∂y\[j\]. It takes the place of [`jacfn`](Self::jacfn).
    pub fn ode_jacfn<R: Outcome>(
        self,
        mut jacfn: impl FnMut(f64, &[f64], &[f64], &mut Jacobian<'_>) -> R + Send + 'a,
    ) -> Self {
        self.ode_jacfn_with(move |_, t, y, f, jac| jacfn(t, y, f, jac))
    }

    /// Like [`ode_jacfn`](Self::ode_jacfn), with the user data first.
    pub fn ode_jacfn_with<R: Outcome>(
        mut self,
        mut jacfn: impl FnMut(&mut D, f64, &[f64], &[f64], &mut Jacobian<'_>) -> R + Send + 'a,
    ) -> Self {
        if !self.options.has_right_side() {
            self.error.get_or_insert(invalid!(
                "`ode_jacfn` is set, but the equations have no right-hand side; state them with \
                 `Ida::ode` or `Ida::mass_form`, or use `jacfn`"
            ));
        }
        let masses = memory::copied(&self.options.masses).unwrap_or_else(|refused| {
            self.error.get_or_insert(refused.into());
            Vec::new()
        });
        let mut f = Vec::new();
        self.jacfn_with(move |data, t, y, yp, res, cj, jac| {
            let mass = |i: usize| masses.get(i).copied().unwrap_or(1.0);
            let right_side = (0..y.len()).map(|i| mass(i) * yp[i] - res[i]);
            memory::refill(&mut f, right_side).map_err(|refused| OwnFailure(refused.into()))?;
            jacfn(data, t, y, &f, jac).into_result()?;
            jac.negate();
            (0..y.len()).for_each(|i| jac[[i, i]] += cj * mass(i));
            Ok(())
        })
    }

    /// Like [`rootfn`](Self::rootfn), for functions `|t, y, g|` that have no use for y'.
    pub fn ode_rootfn<R: Outcome>(
        self,
        count: usize,
        mut rootfn: impl FnMut(f64, &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Self {
        self.rootfn(count, move |t, y, _, g| rootfn(t, y, g))
    }

    /// Like [`ode_rootfn`](Self::ode_rootfn), with the user data first.
    pub fn ode_rootfn_with<R: Outcome>(
        self,
        count: usize,
        mut rootfn: impl FnMut(&mut D, f64, &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Self {
        self.rootfn_with(count, move |data, t, y, _, g| rootfn(data, t, y, g))
    }
}
