//! The stored form of a checkpoint.

use std::borrow::Cow;
use std::fmt;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Checkpoint;
use crate::names::Names;
use crate::results::format;

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Checkpoint", expecting = "a checkpoint")]
struct Stored<'c> {
    #[serde(deserialize_with = "known_format")]
    format: u32,
    t: Numbers<'c>,
    y: Numbers<'c>,
    ydot: Numbers<'c>,
    params: Numbers<'c>,
    /// Empty if there are none, since not every format has a null.
    names: Cow<'c, [String]>,
    run: Numbers<'c>,
    checksum: String,
}

fn known_format<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    format::read_number(deserializer, "checkpoint", FORMAT).map(|()| FORMAT)
}

impl Stored<'_> {
    /// FNV-1a, over each list and name after its length.
    fn sum(&self) -> String {
        let mut sum = 0xcbf2_9ce4_8422_2325_u64;
        let mut add = |bytes: &[u8]| {
            for &byte in bytes {
                sum = (sum ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
            }
        };
        for Numbers(list) in [&self.t, &self.y, &self.ydot, &self.params, &self.run] {
            add(&(list.len() as u64).to_le_bytes());
            // A text does not tell one NaN from another.
            let bits = |x: &f64| if x.is_nan() { u64::MAX } else { x.to_bits() };
            list.iter().for_each(|x| add(&bits(x).to_le_bytes()));
        }
        for name in self.names.iter() {
            add(&(name.len() as u64).to_le_bytes());
            add(name.as_bytes());
        }
        format!("{sum:016x}")
    }
}

impl Serialize for Checkpoint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let lent = |list| Numbers(Cow::Borrowed(list));
        let mut stored = Stored {
            format: FORMAT,
            t: lent(std::slice::from_ref(&self.t)),
            y: lent(&self.y),
            ydot: lent(&self.ydot),
            params: lent(&self.params),
            names: self.names.all().unwrap_or_default().into(),
            run: lent(&self.run),
            checksum: String::new(),
        };
        stored.checksum = stored.sum();
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Checkpoint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Stored::deserialize(deserializer)?;
        let (&[t], true) = (&*stored.t.0, stored.checksum == stored.sum()) else {
            return Err(D::Error::custom(
                "the stored checkpoint is damaged or has been edited: its `checksum` does not match; \
                 use another copy",
            ));
        };
        Ok(Self {
            t,
            y: stored.y.0.into_owned(),
            ydot: stored.ydot.0.into_owned(),
            params: stored.params.0.into_owned(),
            names: Names::from((!stored.names.is_empty()).then(|| stored.names.into_owned())),
            run: stored.run.0.into_owned(),
        })
    }
}

/// In a text they are one string. JSON has no infinity, and many of its readers get the last bit of
/// a number wrong, which would be enough to repeat a stop time.
struct Numbers<'c>(Cow<'c, [f64]>);

impl fmt::Display for Numbers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.0.iter().enumerate())
            .try_for_each(|(index, x)| write!(f, "{}{x:?}", if index > 0 { " " } else { "" }))
    }
}

impl Serialize for Numbers<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => serializer.collect_str(self),
            false => self.0.serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Numbers<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let damaged = |why: &dyn fmt::Display| {
            D::Error::custom(format!("the stored checkpoint is damaged: {why}"))
        };
        if !deserializer.is_human_readable() {
            return Cow::deserialize(deserializer).map(Self);
        }
        let text = String::deserialize(deserializer).map_err(|error| damaged(&error))?;
        let parse = |word: &str| {
            (word.parse::<f64>()).map_err(|_| damaged(&format_args!("`{word:.40}` is no number")))
        };
        let list: Result<Vec<f64>, _> = text.split_whitespace().map(parse).collect();
        Ok(Self(list?.into()))
    }
}
