//! The result of a whole run.

use ndarray::{Array1, Array2, Array3, ArrayView1};

use super::{Crossing, DenseOutput, Flag, Recovery, RootSensitivity, Stats};
use crate::names::Names;

/// Everything that [`Ida::solve`](crate::Ida::solve) computed.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Solution {
    #[cfg(feature = "serde")]
    pub(crate) format: super::format::Format,
    /// One row per output time reached. Row 0 of `solve` is the start, after any correction by
    /// [`Builder::compute_initcond`](crate::Builder::compute_initcond).
    pub values: Trajectory,
    /// One row per root, holding the state before `onroot` ran.
    pub roots: Trajectory,
    /// One row per stop time reached, holding the state before `ontstop` ran.
    pub tstop: Trajectory,
    /// For each row of `roots`, the root functions that crossed zero there.
    pub crossings: Vec<Vec<Crossing>>,
    /// Why the run ended. An event exactly on the last output time gives that event's flag.
    pub flag: Flag,
    /// What the [safeguards](crate::Builder::safeguards) did, up to the first hundred times. It is
    /// empty where C IDA needed no help.
    #[cfg_attr(
        feature = "serde",
        serde(default, skip_serializing_if = "Vec::is_empty")
    )]
    pub recoveries: Vec<Recovery>,
    /// The work done.
    pub stats: Stats,
    /// The integrals of [`Builder::quadratures`](crate::Builder::quadratures) from the start to
    /// each row of `values`, indexed \[time, integrand\].
    pub quadratures: Option<Array2<f64>>,
    /// ∂y/∂p at each row of `values`, indexed \[time, variable, parameter\], with
    /// [`Builder::sensitivities`](crate::Builder::sensitivities).
    pub sensitivities: Option<Array3<f64>>,
    /// ∂y/∂y0 at each row of `values`, indexed \[time, variable, chosen initial value\], with
    /// [`Builder::initial_sensitivities`](crate::Builder::initial_sensitivities).
    pub initial_sensitivities: Option<Array3<f64>>,
    /// With either kind of sensitivities, how each row of `roots` moves. An entry is `None` where
    /// the root's time has no derivatives, as where its function only touches zero.
    #[cfg_attr(
        feature = "serde",
        serde(default, skip_serializing_if = "Vec::is_empty")
    )]
    pub root_sensitivities: Vec<Option<RootSensitivity>>,
    pub(crate) dense: Option<DenseOutput>,
}

impl Solution {
    /// A successful run with these rows and nothing else.
    pub(crate) fn new(values: Trajectory, roots: Trajectory, tstop: Trajectory) -> Self {
        Self {
            #[cfg(feature = "serde")]
            format: super::format::Format,
            values,
            roots,
            tstop,
            crossings: Vec::new(),
            flag: Flag::Success,
            recoveries: Vec::new(),
            stats: Stats::default(),
            quadratures: None,
            sensitivities: None,
            initial_sensitivities: None,
            root_sensitivities: Vec::new(),
            dense: None,
        }
    }
}

/// States at a series of times, one row per time. It may have no rows.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(try_from = "StoredTrajectory"))]
#[non_exhaustive]
pub struct Trajectory {
    /// The times.
    pub t: Array1<f64>,
    /// The variables, indexed \[time, variable\].
    pub y: Array2<f64>,
    /// Their derivatives, indexed \[time, variable\].
    pub ydot: Array2<f64>,
    pub(crate) names: Names,
}

impl Trajectory {
    /// The values over time of the variable called `name`, if there is one.
    ///
    /// ```
    /// # use sundials_ida::Ida;
    /// let mut solver = Ida::mass_form(&[("level", 1.0)], |_t, y, f| f[0] = -y[0]).build()?;
    /// let solution = solver.solve_from([0.0, 1.0], [1.0])?;
    /// let level = solution.values.component("level").unwrap();
    /// assert!((level[1] - f64::exp(-1.0)).abs() < 1e-5);
    /// # Ok::<(), sundials_ida::Error>(())
    /// ```
    pub fn component(&self, name: &str) -> Option<ArrayView1<'_, f64>> {
        let index = self.names.position(name)?;
        (index < self.y.ncols()).then(|| self.y.column(index))
    }

    /// The names of the variables, if they were given any.
    pub fn names(&self) -> Option<&[String]> {
        self.names.all()
    }
}

/// A [`Trajectory`] whose parts are not yet known to fit together.
#[cfg(feature = "serde")]
#[derive(serde::Deserialize)]
#[serde(rename = "Trajectory")]
struct StoredTrajectory {
    t: Array1<f64>,
    y: Array2<f64>,
    ydot: Array2<f64>,
    names: Names,
}

#[cfg(feature = "serde")]
impl TryFrom<StoredTrajectory> for Trajectory {
    type Error = &'static str;

    fn try_from(stored: StoredTrajectory) -> Result<Self, Self::Error> {
        let StoredTrajectory { t, y, ydot, names } = stored;
        let n = names.all().map_or(y.ncols(), <[_]>::len);
        match y.dim() == (t.len(), n) && ydot.dim() == y.dim() {
            true => Ok(Self { t, y, ydot, names }),
            false => {
                Err("the stored trajectory is damaged: its times, values and names differ in size")
            }
        }
    }
}
