//! A mechanical system, stated by its Lagrangian.

use super::recording::Form;
use crate::autodiff::Scalar;

/// A mechanical system with coordinates q and velocities v, for
/// [`Ida::lagrangian`](crate::Ida::lagrangian). The solver derives
///
/// d/dt ∂L/∂v − ∂L/∂q = f + (∂g/∂q)ᵀλ + (∂a/∂v)ᵀν, with g(t, q) = 0 and a(t, q, v) = 0.
///
/// Its variables are q, v, λ and ν, in this order. The velocity of `x` is named `x'`, and a
/// multiplier has the name of its constraint. In every method, `p` holds the
/// [parameters](crate::Builder::params), and an error ends the run unless it is recoverable.
///
/// ```
/// use sundials_ida::{Ida, Lagrangian, Scalar, anyhow::Result};
///
/// struct Pendulum;
///
/// impl Lagrangian for Pendulum {
///     fn coordinates(&self) -> Vec<String> {
///         vec!["x".into(), "y".into()]
///     }
///
///     fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], _p: &[S]) -> Result<S> {
///         Ok(0.5 * (v[0] * v[0] + v[1] * v[1]) - 9.8 * q[1])
///     }
///
///     fn holonomic_names(&self) -> Vec<String> {
///         vec!["rod".into()]
///     }
///
///     fn holonomic<S: Scalar>(&self, _t: S, q: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
///         g[0] = 1.0 - q[0].hypot(q[1]);
///         Ok(())
///     }
/// }
///
/// let mut solver = Ida::lagrangian(Pendulum).hold(["x", "x'"]).build()?;
/// let solution = solver.solve_from([0.0, 1.0], [0.6, -0.5, 0.0, 0.0, 0.0])?;
/// let tension = solution.values.component("rod").unwrap();
/// assert!((tension[0] - 9.8 * 0.8).abs() < 1e-12);
/// # Ok::<(), sundials_ida::Error>(())
/// ```
pub trait Lagrangian {
    /// The names of the coordinates.
    fn coordinates(&self) -> Vec<String>;

    /// L(t, q, v), usually the kinetic less the potential energy.
    fn lagrangian<S: Scalar>(&self, t: S, q: &[S], v: &[S], p: &[S]) -> anyhow::Result<S>;

    /// The names of the constraints on the coordinates. There are none by default.
    fn holonomic_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Writes g(t, q), one entry for each of [`holonomic_names`](Self::holonomic_names).
    fn holonomic<S: Scalar>(&self, t: S, q: &[S], p: &[S], g: &mut [S]) -> anyhow::Result<()> {
        let _ = (t, q, p, g);
        Ok(())
    }

    /// The names of the constraints on the velocities. There are none by default.
    fn nonholonomic_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Writes a(t, q, v), one entry for each of [`nonholonomic_names`](Self::nonholonomic_names).
    fn nonholonomic<S: Scalar>(
        &self,
        t: S,
        q: &[S],
        v: &[S],
        p: &[S],
        a: &mut [S],
    ) -> anyhow::Result<()> {
        let _ = (t, q, v, p, a);
        Ok(())
    }

    /// Writes the applied forces, such as friction or a motor's, one for each coordinate. They
    /// arrive as zeros.
    fn forces<S: Scalar>(
        &self,
        t: S,
        q: &[S],
        v: &[S],
        p: &[S],
        f: &mut [S],
    ) -> anyhow::Result<()> {
        let _ = (t, q, v, p, f);
        Ok(())
    }
}

/// The form of a system, and the names of its variables.
pub(crate) fn describe(system: &impl Lagrangian) -> (Form, Vec<String>) {
    let (mut names, holonomic) = (system.coordinates(), system.holonomic_names());
    let form = Form::Lagrange {
        coordinates: names.len(),
        holonomic: holonomic.len(),
    };
    let velocities: Vec<_> = names.iter().map(|name| format!("{name}'")).collect();
    names.extend([velocities, holonomic, system.nonholonomic_names()].concat());
    (form, names)
}

/// Writes the outputs of [`Form::Lagrange`].
pub(crate) fn evaluate<S: Scalar>(
    system: &impl Lagrangian,
    form: Form,
    t: S,
    y: &[S],
    p: &[S],
    out: &mut [S],
) -> anyhow::Result<()> {
    let Form::Lagrange {
        coordinates,
        holonomic,
    } = form
    else {
        unreachable!("`describe` gave the form");
    };
    let (q, v) = (&y[..coordinates], &y[coordinates..2 * coordinates]);
    let (unconstrained, constraints) = out.split_at_mut(2 * coordinates);
    let (g, a) = constraints.split_at_mut(holonomic);
    unconstrained.fill(S::from(0.0));
    unconstrained[0] = system.lagrangian(t, q, v, p)?;
    system.forces(t, q, v, p, &mut unconstrained[coordinates..])?;
    system.holonomic(t, q, p, g)?;
    system.nonholonomic(t, q, v, p, a)
}
