//! The version mark of a stored solution, and the checks on reading one.

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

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
