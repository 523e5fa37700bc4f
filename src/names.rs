//! The names of the variables, and how messages print variables and numbers.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::memory;

/// One name per variable, or none at all. Equation `i` goes by the name of variable `i`.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(
    feature = "serde",
    serde(from = "Option<Vec<String>>", into = "Option<Vec<String>>")
)]
pub(crate) struct Names(Option<Arc<NameList>>);

#[derive(Debug)]
struct NameList {
    names: Vec<String>,
    /// The indices in the order of their names, once a name has been looked up and if there was room.
    sorted: OnceLock<Option<Vec<usize>>>,
}

impl PartialEq for Names {
    fn eq(&self, other: &Self) -> bool {
        self.all() == other.all()
    }
}

impl Eq for Names {}

impl From<Option<Vec<String>>> for Names {
    fn from(names: Option<Vec<String>>) -> Self {
        Self(names.map(|names| {
            Arc::new(NameList {
                names,
                sorted: OnceLock::new(),
            })
        }))
    }
}

impl From<Names> for Option<Vec<String>> {
    fn from(names: Names) -> Self {
        names.all().map(<[_]>::to_vec)
    }
}

impl Names {
    pub fn all(&self) -> Option<&[String]> {
        self.0.as_ref().map(|list| list.names.as_slice())
    }

    pub fn get(&self, index: usize) -> Option<&str> {
        self.all()?.get(index).map(String::as_str)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        let NameList { names, sorted } = &**self.0.as_ref()?;
        let sort = || {
            let mut order = memory::collected(0..names.len()).ok()?;
            order.sort_unstable_by_key(|&index| (&names[index], index));
            Some(order)
        };
        let Some(order) = sorted.get_or_init(sort) else {
            return names.iter().position(|known| known == name);
        };
        let first = order.partition_point(|&index| names[index].as_str() < name);
        order
            .get(first)
            .copied()
            .filter(|&index| names[index] == name)
    }

    /// `y0[2]`, or `y0[2] (speed)` if the variables have names.
    pub fn entry(&self, array: &str, index: usize) -> String {
        self.label(format!("{array}[{index}]"), index)
    }

    /// `equation 2`, or `equation 2 (speed)`.
    pub fn equation(&self, index: usize) -> String {
        self.label(format!("equation {index}"), index)
    }

    fn label(&self, plain: String, index: usize) -> String {
        match self.get(index) {
            Some(name) => format!("{plain} ({name})"),
            None => plain,
        }
    }
}

/// A number in a message: up to eight digits, with an exponent when it is very large or small.
pub(crate) struct Number(pub f64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rounded = format!("{:.7e}", self.0).parse().unwrap_or(self.0);
        if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) {
            write!(f, "{rounded}")
        } else {
            write!(f, "{rounded:e}")
        }
    }
}

/// A size in a message.
pub(crate) struct Bytes(pub usize);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
        match units.into_iter().find(|(bits, _)| self.0 >> bits > 0) {
            Some((bits, unit)) => write!(f, "{:.1} {unit}", self.0 as f64 / f64::from(1 << bits)),
            None => write!(f, "{} bytes", self.0),
        }
    }
}
