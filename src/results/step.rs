//! The state at one time, and why the solver paused there.

use ndarray::{Array1, Array2, ArrayView2};

use crate::memory::{self, OutOfMemory};

/// Why the solver came back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Flag {
    /// The time that was asked for is reached (`IDA_SUCCESS`, 0).
    Success,
    /// A stop time is reached (`IDA_TSTOP_RETURN`, 1).
    TstopReturn,
    /// A root function crossed zero (`IDA_ROOT_RETURN`, 2).
    RootReturn,
    /// The run failed. This occurs only inside an [`Error`](crate::Error).
    Failed,
}

/// The way in which a root function crosses zero, counted along the integration. In a backward
/// run, a function that grows with time is `Falling`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Direction {
    /// From negative to positive.
    Rising,
    /// From positive to negative.
    Falling,
}

/// One root function that crossed zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Crossing {
    /// Which root function, counted from 0.
    pub index: usize,
    /// Which way it went.
    pub direction: Direction,
    /// Whether a restart took it across, by a handler's write or by the correction that followed.
    /// The state is then that after the jump, and need not lie near the root.
    #[cfg_attr(
        feature = "serde",
        serde(default, skip_serializing_if = "std::ops::Not::not")
    )]
    pub jumped: bool,
}

/// How a root moves. Its columns are the parameters, with
/// [`Builder::sensitivities`](crate::Builder::sensitivities), and then the variables of
/// [`Builder::initial_sensitivities`](crate::Builder::initial_sensitivities).
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct RootSensitivity {
    /// The derivatives of its time.
    pub t: Array1<f64>,
    /// The derivatives of the state that reaches it, which moves with that time, indexed
    /// \[variable, column\].
    pub y: Array2<f64>,
}

/// The state at one time.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Step {
    /// The time.
    pub t: f64,
    /// The variables.
    pub y: Array1<f64>,
    /// Their derivatives.
    pub ydot: Array1<f64>,
    /// Why the solver came back here.
    pub flag: Flag,
    /// The root functions that crossed zero here. Empty unless `flag` is [`Flag::RootReturn`].
    pub crossings: Vec<Crossing>,
    /// The integrals of [`Builder::quadratures`](crate::Builder::quadratures) up to here.
    pub quadratures: Option<Array1<f64>>,
    /// ∂y/∂p, indexed \[variable, parameter\], with
    /// [`Builder::sensitivities`](crate::Builder::sensitivities).
    pub sensitivities: Option<Array2<f64>>,
    /// ∂y/∂y0, indexed \[variable, chosen initial value\], with
    /// [`Builder::initial_sensitivities`](crate::Builder::initial_sensitivities).
    pub initial_sensitivities: Option<Array2<f64>>,
    /// With either kind of sensitivities, at a root whose time has derivatives.
    #[cfg_attr(
        feature = "serde",
        serde(default, skip_serializing_if = "Option::is_none")
    )]
    pub root_sensitivity: Option<RootSensitivity>,
}

impl Step {
    pub(crate) fn new(t: f64, y: Vec<f64>, ydot: Vec<f64>, flag: Flag) -> Self {
        Self {
            t,
            y: y.into(),
            ydot: ydot.into(),
            flag,
            crossings: Vec::new(),
            quadratures: None,
            sensitivities: None,
            initial_sensitivities: None,
            root_sensitivity: None,
        }
    }

    pub(crate) fn from_row(row: &Row<'_>) -> Result<Self, OutOfMemory> {
        let table = |view: ArrayView2<'_, f64>| {
            let mut values = memory::with_capacity(view.len())?;
            values.extend(view);
            Ok(Array2::from_shape_vec(view.dim(), values).expect("the shape is the view's"))
        };
        let (y, ydot) = (memory::copied(row.y)?, memory::copied(row.ydot)?);
        Ok(Self {
            crossings: memory::copied(row.crossings)?,
            quadratures: row
                .quadratures
                .map(memory::copied)
                .transpose()?
                .map(Into::into),
            sensitivities: row.sensitivities.map(table).transpose()?,
            initial_sensitivities: row.initial_sensitivities.map(table).transpose()?,
            root_sensitivity: row.root_sensitivity.cloned(),
            ..Self::new(row.t, y, ydot, row.flag)
        })
    }

    pub(crate) fn as_row(&self) -> Row<'_> {
        Row {
            t: self.t,
            y: self.y.as_slice().unwrap_or_default(),
            ydot: self.ydot.as_slice().unwrap_or_default(),
            flag: self.flag,
            crossings: &self.crossings,
            quadratures: self.quadratures.as_ref().and_then(|q| q.as_slice()),
            sensitivities: self.sensitivities.as_ref().map(|s| s.view()),
            initial_sensitivities: self.initial_sensitivities.as_ref().map(|s| s.view()),
            root_sensitivity: self.root_sensitivity.as_ref(),
        }
    }
}

/// A [`Step`] that borrows the solver's memory, as [`Ida::solve_each`](crate::Ida::solve_each)
/// hands them out. Copy what you want to keep, for a row cannot outlive the call:
///
/// ```compile_fail,E0521
/// # use sundials_ida::Ida;
/// let mut solver = Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0]).build().unwrap();
/// let mut kept = Vec::new();
/// solver.solve_each([0.0, 1.0], [1.0], [-1.0], |row| kept.push(*row));
/// ```
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Row<'r> {
    /// The time.
    pub t: f64,
    /// The variables.
    pub y: &'r [f64],
    /// Their derivatives.
    pub ydot: &'r [f64],
    /// [`Flag::Success`] at an output time; otherwise the kind of event.
    pub flag: Flag,
    /// As [`Step::crossings`].
    pub crossings: &'r [Crossing],
    /// As [`Step::quadratures`].
    pub quadratures: Option<&'r [f64]>,
    /// As [`Step::sensitivities`].
    pub sensitivities: Option<ArrayView2<'r, f64>>,
    /// As [`Step::initial_sensitivities`].
    pub initial_sensitivities: Option<ArrayView2<'r, f64>>,
    /// As [`Step::root_sensitivity`].
    pub root_sensitivity: Option<&'r RootSensitivity>,
}
