//! What the diagnosis of a failed run found.

use std::fmt;

use crate::names::Number;

/// One observation about a failed run, as data and, through `Display`, as a sentence with its
/// remedy.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Finding {
    /// What was found.
    pub cause: Cause,
    pub(crate) text: String,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A possible cause of a failure. Indices count from 0, and lists of them are in increasing order.
///
/// The fields are measurements; that they explain the failure is an inference. For a closure, which
/// equation uses which variable is learnt by trial near one point, so a dependence can be missed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cause {
    /// The initial values do not satisfy the equations.
    #[non_exhaustive]
    InconsistentStart {
        /// The equation that is furthest off, by `excess`.
        equation: usize,
        /// Its residual.
        residual: f64,
        /// Roughly how many times larger that is than the effect of moving the variables by their
        /// tolerances. Scaling the equation does not change this.
        excess: f64,
        /// All equations that are off.
        equations: Vec<usize>,
    },
    /// The residual gave NaN or an infinity in the last steps.
    #[non_exhaustive]
    NonFiniteResidual {
        /// The first such entry.
        equation: usize,
        /// The time of the last such call.
        t: f64,
    },
    /// One variable made up most of the last error estimate.
    #[non_exhaustive]
    DominantError {
        /// That variable.
        variable: usize,
        /// Its share of the sum of the squared, weighted errors; at most 1.
        share: f64,
    },
    /// The iteration matrix ∂F/∂y + cj·∂F/∂y' is singular.
    #[non_exhaustive]
    SingularMatrix {
        /// Equations that are not independent of each other.
        equations: Vec<usize>,
        /// Variables that the equations do not determine.
        variables: Vec<usize>,
        /// Whether the pattern alone shows it, whatever the values.
        structural: bool,
    },
    /// The structural index is above 1.
    #[non_exhaustive]
    HighIndex {
        /// The index.
        index: usize,
        /// The equations that must be differentiated to lower it.
        constraints: Vec<usize>,
        /// The variables that follow only from derivatives of those.
        variables: Vec<usize>,
    },
    /// `jacfn` or `jac_times_vecfn` disagrees with the residual at the last accepted state.
    #[non_exhaustive]
    WrongJacobian {
        /// The entries that are off by more than 0.1 %, row by row.
        entries: Vec<WrongEntry>,
    },
    /// The run was still advancing when it reached `max_steps`.
    #[non_exhaustive]
    StepLimit {
        /// The steps that the whole output interval would take at the latest pace.
        steps_needed: u64,
    },
    /// The steps have become so small that time no longer advances to speak of.
    #[non_exhaustive]
    Stalled {
        /// Where.
        t: f64,
        /// The size of the next step, without its sign.
        step_size: f64,
    },
    /// A Krylov solver struggled, and it has no preconditioner.
    #[non_exhaustive]
    NoPreconditioner {
        /// Its iterations in this run.
        iterations: u64,
        /// Its solves that did not converge.
        failures: u64,
    },
    /// `algebraic_vars_idx` does not match the residual.
    #[non_exhaustive]
    AlgebraicMarks {
        /// Variables that are not listed, though no equation was seen to use their derivative.
        missing: Vec<usize>,
        /// Variables that are listed, though an equation uses their derivative.
        surplus: Vec<usize>,
    },
}

/// One of the two terms of the Jacobian ∂F/∂y + cj·∂F/∂y'.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum JacobianPart {
    /// ∂F/∂y.
    Y,
    /// ∂F/∂y', the factor of `cj`.
    Yp,
}

/// A term of a hand-written Jacobian that disagrees with the residual.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct WrongEntry {
    /// The equation.
    pub row: usize,
    /// The variable.
    pub column: usize,
    /// The name of the variable whose index is `row`, if there are [names](crate::Builder::names).
    pub row_name: Option<String>,
    /// The name of the variable.
    pub column_name: Option<String>,
    /// Which term is wrong. An entry with both terms wrong is listed twice.
    pub part: JacobianPart,
    /// That term as written, without the factor `cj`.
    pub given: f64,
    /// That term according to the residual.
    pub expected: f64,
    /// How far `expected` may itself be off.
    pub uncertainty: f64,
}

impl fmt::Display for WrongEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "jac[[{}, {}]]", self.row, self.column)?;
        if let (Some(equation), Some(variable)) = (&self.row_name, &self.column_name) {
            write!(f, " (equation {equation}, variable {variable})")?;
        }
        let part = match self.part {
            JacobianPart::Y => "dF/dy",
            JacobianPart::Yp => "dF/dy' (the factor of cj)",
        };
        let (given, expected) = (Number(self.given), Number(self.expected));
        write!(f, " has {part} = {given}, expected {expected}")
    }
}
