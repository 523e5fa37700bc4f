//! Every setting of a solver, as plain data.

use super::interrupt::Interrupt;
use super::linsolver::{LinSolver, Method};
use super::provided::Provided;
use super::tolerances::Tolerances;
use crate::kernels::Isa;
use crate::memory::{self, OutOfMemory};
use crate::names::Names;
use crate::results::Direction;
use crate::team::Team;

/// Which initial values are corrected, so that the residual is zero at the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InitCond {
    /// Keep the differential variables; find their derivatives and the algebraic variables
    /// (`IDA_YA_YDP_INIT`). The derivatives of algebraic variables stay as guessed.
    Yp0,
    /// Keep all derivatives; find all variables (`IDA_Y_INIT`). This finds a steady start.
    Y0,
}

/// A sign that a variable must keep at every internal step. Outputs are interpolated, so they can
/// stray by about the tolerance, and the residual may still be tried on the wrong side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Constraint {
    /// y ≥ 0
    NonNegative,
    /// y > 0
    Positive,
    /// y ≤ 0
    NonPositive,
    /// y < 0
    Negative,
}

impl Constraint {
    pub(crate) fn allows(self, value: f64) -> bool {
        match self {
            Self::NonNegative => value >= 0.0,
            Self::Positive => value > 0.0,
            Self::NonPositive => value <= 0.0,
            Self::Negative => value < 0.0,
        }
    }

    /// The number that stands for it in IDA.
    fn code(self) -> f64 {
        match self {
            Self::NonNegative => 1.0,
            Self::Positive => 2.0,
            Self::NonPositive => -1.0,
            Self::Negative => -2.0,
        }
    }
}

/// Whose vector operations and factorisations IDA runs on. All give the same numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kernels {
    /// Ours, with AVX2 and AVX-512 if the CPU has them.
    #[default]
    Tuned,
    /// Ours, without those.
    Portable,
    /// SUNDIALS' own.
    Stock,
}

impl Kernels {
    pub(crate) fn isa(self) -> Isa {
        match self {
            Self::Tuned => Isa::detect(),
            Self::Portable | Self::Stock => Isa::PORTABLE,
        }
    }
}

/// `None` leaves IDA's own default in force.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub tolerances: Tolerances,
    pub kernels: Kernels,
    /// The instruction set of `kernels`.
    pub isa: Isa,
    pub linsolver: LinSolver,
    pub sparsity: Option<Vec<(usize, usize)>>,

    pub order: Option<usize>,
    pub max_steps: Option<usize>,
    pub first_step_size: Option<f64>,
    pub max_step_size: Option<f64>,
    pub min_step_size: Option<f64>,
    pub max_nonlin_iters: Option<usize>,
    pub max_conv_fails: Option<usize>,
    pub max_err_test_fails: Option<usize>,
    pub nonlin_conv_coef: Option<f64>,

    pub initcond: Option<InitCond>,
    pub initcond_offset: Option<f64>,
    pub algebraic: Vec<usize>,
    pub exclude_algebraic: bool,
    pub constraints: Vec<(usize, Constraint)>,

    /// IDA gets the equations through a [`Rewriting`](super::Rewriting). Each run then sets `hidden`,
    /// and marks as algebraic and excluded what is not to be tested.
    pub rewritten: bool,
    /// How many of IDA's unknowns, the last ones, are not the user's.
    pub hidden: usize,
    /// For rewritten equations: the variables that a start keeps as given.
    pub held: Vec<usize>,
    pub held_names: Vec<String>,
    /// For rewritten equations: root functions and integrands see the state unprojected.
    pub raw_roots: bool,

    pub roots: usize,
    pub root_directions: Option<Vec<Option<Direction>>>,
    pub tstop: Option<f64>,
    /// In increasing order.
    pub stop_times: Vec<f64>,

    pub names: Names,
    /// The diagonal of the mass form; empty for any other problem.
    pub masses: Vec<f64>,
    /// The equations are y' = f, in any number of variables.
    pub is_ode: bool,
    pub params: Vec<f64>,
    pub sensitivities: bool,
    pub param_scales: Option<Vec<f64>>,
    pub initial_sensitivities: Vec<usize>,
    pub quadratures: usize,
    pub quadrature_atol: Option<f64>,
    pub checkpoint_steps: Option<usize>,

    pub dense_output: bool,
    pub skip_diagnosis: bool,
    pub skip_safeguards: bool,
    pub limits: Limits,
    pub interrupt: Interrupt,
    pub team: Team,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub matrix_bytes: usize,
    pub output_bytes: usize,
    pub events: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            matrix_bytes: (1_usize << 30).saturating_mul(2),
            output_bytes: (1_usize << 30).saturating_mul(4),
            events: 10_000_000,
        }
    }
}

impl Limits {
    pub fn matrix_entries(&self) -> usize {
        self.matrix_bytes / size_of::<f64>()
    }
}

impl Options {
    pub fn safeguards(&self) -> bool {
        !self.skip_safeguards
    }

    /// Whether the user has left variable `j` out of the error test.
    pub fn excludes(&self, j: usize) -> bool {
        self.exclude_algebraic && self.algebraic.binary_search(&j).is_ok()
    }

    /// Whether the residual is m·y' - f.
    pub fn has_right_side(&self) -> bool {
        self.is_ode || !self.masses.is_empty()
    }

    /// The step limit per output time.
    pub fn step_limit(&self) -> usize {
        self.max_steps.unwrap_or(1_000_000)
    }

    /// The linear solver for `n` unknowns. The default stays only where it gives dense IDA's results.
    pub fn chosen_linsolver(&self, n: usize, provided: Provided) -> LinSolver {
        const LARGEST_DENSE: usize = 1 << 14;
        let impractical = n > LARGEST_DENSE || n * n > self.limits.matrix_entries();
        let exact = provided.model && !provided.jacobian;
        match self.linsolver.method {
            Method::Unset if self.team.is_shared() => LinSolver::auto(),
            Method::Unset if self.kernels == Kernels::Stock => LinSolver::dense(),
            Method::Unset if impractical || exact => LinSolver::auto(),
            _ => self.linsolver.clone(),
        }
    }

    /// How far from `t` IDA should look when it corrects initial values. The sign follows
    /// `direction` once that is known.
    pub fn initcond_horizon(&self, t: f64, direction: Option<f64>) -> f64 {
        let offset = self.initcond_offset.unwrap_or(0.01);
        // An offset that is lost in the rounding of `t` would be refused.
        let size = offset.abs().max(1e3 * f64::EPSILON * t.abs());
        t + size * direction.unwrap_or(offset.signum())
    }

    /// How many of the sensitivities are to parameters. Those come first.
    pub fn param_sensitivities(&self) -> usize {
        usize::from(self.sensitivities) * self.params.len()
    }

    pub fn sensitivity_count(&self) -> usize {
        self.param_sensitivities() + self.initial_sensitivities.len()
    }

    /// The size of a typical change in parameter `index`.
    pub fn param_scale(&self, index: usize) -> f64 {
        match &self.param_scales {
            Some(scales) => scales[index],
            None if self.params[index].is_normal() => self.params[index].abs(),
            None => 1.0,
        }
    }

    /// Whether parameter `index` is so small that its size may say nothing of its scale.
    pub fn param_may_be_near_zero(&self, index: usize) -> bool {
        self.param_scales.is_none() && self.safeguards() && self.param_scale(index) < 1e-3
    }

    /// For each of `n` variables, whether a start keeps it as given.
    pub fn held_marks(&self, n: usize) -> Result<Vec<bool>, OutOfMemory> {
        let mut marks = memory::filled(false, n)?;
        self.held.iter().for_each(|&index| marks[index] = true);
        Ok(marks)
    }

    /// IDA's `id` vector: 1 for a differential variable and 0 for an algebraic one.
    pub fn differential_marks(&self, n: usize) -> Result<Vec<f64>, OutOfMemory> {
        let mut marks = memory::filled(1.0, n)?;
        self.algebraic.iter().for_each(|&index| marks[index] = 0.0);
        Ok(marks)
    }

    /// IDA's vector of constraints, unless there are none.
    pub fn constraint_codes(&self, n: usize) -> Result<Option<Vec<f64>>, OutOfMemory> {
        if self.team.all(self.constraints.is_empty()) {
            return Ok(None);
        }
        let mut codes = memory::filled(0.0, n)?;
        for &(index, constraint) in &self.constraints {
            codes[index] = constraint.code();
        }
        Ok(Some(codes))
    }
}
