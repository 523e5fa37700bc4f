//! The version mark of what is stored, and the check on reading it.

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
        read_number(deserializer, "solution", CURRENT).map(|()| Self)
    }
}

/// Reads the format's number of a stored `what`, and refuses any but the `current`.
pub(super) fn read_number<'de, D: Deserializer<'de>>(
    deserializer: D,
    what: &str,
    current: u32,
) -> Result<(), D::Error> {
    match u32::deserialize(deserializer)? {
        found if found == current => Ok(()),
        other => Err(D::Error::custom(format!(
            "this {what} is stored in format {other}, and this release of sundials-ida reads \
             format {current}; open it with the release that wrote it, or a later one"
        ))),
    }
}
