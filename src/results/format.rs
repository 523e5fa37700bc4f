//! The version mark of a stored solution, and the checks on reading one.

use ndarray::{Array1, Array2};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Trajectory;
use crate::names::Names;

const CURRENT: u32 = 1;

/// Written as the current format's number. Reading refuses a format that this release cannot open.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Format;

impl Serialize for Format {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u32(CURRENT)
    }
}

impl<'de> Deserialize<'de> for Format {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u32::deserialize(deserializer)? {
            CURRENT => Ok(Self),
            other => Err(D::Error::custom(format!(
                "this solution is stored in format {other}, and this release of sundials-ida \
                 reads format {CURRENT}; open it with the release that wrote it, or a later one"
            ))),
        }
    }
}

/// A [`Trajectory`] whose parts are not yet known to fit together.
#[derive(Deserialize)]
#[serde(rename = "Trajectory")]
pub(crate) struct StoredTrajectory {
    t: Array1<f64>,
    y: Array2<f64>,
    ydot: Array2<f64>,
    names: Names,
}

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
