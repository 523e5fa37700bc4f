//! The options as a value that can be kept, compared and read from a file.

#[cfg(feature = "serde")]
mod text;

use super::Builder;
use crate::error::invalid;
use crate::problem::{Constraint, InitCond, Kernels, LinSolver};
use crate::results::Direction;

/// Each field is named after the setter that takes it.
macro_rules! settings {
    ($(#[$attribute:meta])* pub struct Settings { $($name:ident: $kind:ty,)* }) => {
        $(#[$attribute])*
        pub struct Settings {$(
            #[doc = concat!("See [`Builder::", stringify!($name), "`].")]
            pub $name: Option<$kind>,
        )*}

        impl Settings {
            fn apply<'a, D>(&self, mut builder: Builder<'a, D>) -> Builder<'a, D> {
                $(if let Some(value) = &self.$name {
                    builder = builder.$name(Lend::lend(value));
                })*
                builder
            }
        }

        #[cfg(feature = "serde")]
        text::keys!(Settings: $($name)*);
    };
}

settings! {
    /// Every option that is plain data, under the name of its setter. [`Builder::settings`] applies
    /// those that are set.
    ///
    /// With the feature `serde` it reads from JSON, TOML and the like, as the
    /// [manual](crate::manual::services#settings-as-data) describes.
    ///
    /// ```
    /// use sundials_ida::{Ida, Settings};
    ///
    /// let mut settings = Settings::default();
    /// settings.rtol = Some(1e-9);
    /// let mut solver = Ida::ode(|_t, y, f| f[0] = -y[0]).settings(&settings).build()?;
    /// let end = solver.solve_from([0.0, 1.0], [1.0])?.values.y[[1, 0]];
    /// assert!((end - f64::exp(-1.0)).abs() < 1e-8);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    #[derive(Clone, Debug, Default, PartialEq)]
    #[non_exhaustive]
    pub struct Settings {
        rtol: f64,
        atol: f64,
        atol_vec: Vec<f64>,
        order: usize,
        max_steps: usize,
        first_step_size: f64,
        max_step_size: f64,
        min_step_size: f64,
        max_nonlin_iters: usize,
        max_conv_fails: usize,
        max_err_test_fails: usize,
        nonlin_conv_coef: f64,
        names: Vec<String>,
        algebraic_vars_idx: Vec<usize>,
        exclude_algvar_from_error: bool,
        compute_initcond: InitCond,
        compute_initcond_t0: f64,
        constraints: Vec<(usize, Constraint)>,
        hold: Vec<String>,
        hold_idx: Vec<usize>,
        project_roots: bool,
        root_directions: Vec<Option<Direction>>,
        tstop: f64,
        stop_times: Vec<f64>,
        linsolver: LinSolver,
        sparsity: Vec<(usize, usize)>,
        kernels: Kernels,
        params: Vec<f64>,
        sensitivities: bool,
        initial_sensitivities: Vec<usize>,
        param_scales: Vec<f64>,
        quadrature_atol: f64,
        checkpoint_steps: usize,
        dense_output: bool,
        safeguards: bool,
        diagnose: bool,
        max_matrix_bytes: usize,
        max_output_bytes: usize,
        max_events: usize,
    }
}

/// A field as its setter takes it. Lists are lent, so that only the builder allocates.
trait Lend {
    type Argument<'s>
    where
        Self: 's;

    fn lend(&self) -> Self::Argument<'_>;
}

impl<T> Lend for Vec<T> {
    type Argument<'s>
        = &'s [T]
    where
        T: 's;

    fn lend(&self) -> &[T] {
        self
    }
}

macro_rules! lend_a_copy {
    ($($kind:ty),*) => {$(
        impl Lend for $kind {
            type Argument<'s> = Self;

            fn lend(&self) -> Self {
                self.clone()
            }
        }
    )*};
}

lend_a_copy!(bool, f64, usize, InitCond, Kernels, LinSolver);

/// # Settings as data
impl<D> Builder<'_, D> {
    /// Calls the setter of each option that is set in `settings`. As with any setter, a later call
    /// overrides an earlier one, and [`build`](Self::build) checks the values.
    pub fn settings(mut self, settings: &Settings) -> Self {
        if settings.atol.is_some() && settings.atol_vec.is_some() {
            let error = invalid!("the settings hold both `atol` and `atol_vec`; keep one");
            self.error.get_or_insert(error);
        }
        settings.apply(self)
    }
}
