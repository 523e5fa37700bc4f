//! Settings as people write them. Each error names its key, which serde alone would not do.

use std::fmt;

use serde::de::{self, DeserializeOwned, MapAccess, Unexpected, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize};

use crate::problem::{Constraint, InitCond, Kernels, Krylov, LinSolver, Method};
use crate::results::Direction;

/// A struct of `Option`s, of which a text holds those that are set.
pub(super) trait Table: Default {
    const KEYS: &[&str];

    fn read<'de, M: MapAccess<'de>>(&mut self, key: &str, map: &mut M) -> Result<(), M::Error>;
}

/// Implements `Table` and serde's traits.
macro_rules! keys {
    ($table:ident: $($name:ident)*) => { const _: () = {
        use $crate::api::builder::settings::text::{Reader, Table, read_entry, write_entry};

        impl Table for $table {
            const KEYS: &[&str] = &[$(stringify!($name)),*];

            fn read<'de, M: serde::de::MapAccess<'de>>(&mut self, key: &str, map: &mut M) -> Result<(), M::Error> {
                match key {
                    $(stringify!($name) => self.$name = read_entry(key, map)?,)*
                    _ => return Err(serde::de::Error::unknown_field(key, Self::KEYS)),
                }
                Ok(())
            }
        }

        impl serde::Serialize for $table {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let count = [$(self.$name.is_some()),*].into_iter().filter(|&set| set).count();
                let mut map = serializer.serialize_map(Some(count))?;
                $(write_entry(&mut map, stringify!($name), &self.$name)?;)*
                serde::ser::SerializeMap::end(map)
            }
        }

        impl<'de> serde::Deserialize<'de> for $table {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_map(Reader(Self::default()))
            }
        }
    }; };
}
pub(super) use keys;

pub(super) struct Reader<T>(pub T);

impl<'de, T: Table> Visitor<'de> for Reader<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table of settings")
    }

    fn visit_map<M: MapAccess<'de>>(mut self, mut map: M) -> Result<T, M::Error> {
        let mut seen = Vec::new();
        while let Some(key) = map.next_key::<String>()? {
            if seen.contains(&key) {
                return Err(de::Error::custom(format!(
                    "`{key}` is given twice; keep one"
                )));
            }
            self.0.read(&key, &mut map)?;
            seen.push(key);
        }
        Ok(self.0)
    }
}

pub(super) fn read_entry<'de, T: Spelling, M: MapAccess<'de>>(
    key: &str,
    map: &mut M,
) -> Result<Option<T>, M::Error> {
    let named = |why: &dyn fmt::Display| de::Error::custom(format!("`{key}`: {why}"));
    let text: Option<T::Text> = map.next_value().map_err(|error| named(&error))?;
    text.map(T::parse).transpose().map_err(|why| named(&why))
}

pub(super) fn write_entry<T: Spelling, M: SerializeMap>(
    map: &mut M,
    key: &str,
    value: &Option<T>,
) -> Result<(), M::Error> {
    (value.as_ref()).map_or(Ok(()), |value| {
        map.serialize_entry(key, &Some(value.spell()))
    })
}

/// The form that a value has in a text.
pub(super) trait Spelling: Sized {
    type Text: Serialize + DeserializeOwned;

    fn spell(&self) -> Self::Text;
    fn parse(text: Self::Text) -> Result<Self, String>;
}

macro_rules! spelled_as_it_is {
    ($($kind:ty),*) => {$(
        impl Spelling for $kind {
            type Text = Self;

            fn spell(&self) -> Self {
                self.clone()
            }

            fn parse(text: Self) -> Result<Self, String> {
                Ok(text)
            }
        }
    )*};
}

spelled_as_it_is!(bool, f64, String);

/// A whole number, which people also write as `1e6` or `500.0`.
#[derive(Serialize)]
#[serde(transparent)]
pub(super) struct Count(usize);

impl Spelling for usize {
    type Text = Count;

    fn spell(&self) -> Count {
        Count(*self)
    }

    fn parse(Count(count): Count) -> Result<Self, String> {
        Ok(count)
    }
}

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_u64(Self(0))
    }
}

impl Visitor<'_> for Count {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a whole number that is not negative")
    }

    /// Counts beyond the range of `usize` are limits that cannot be reached either way.
    fn visit_u64<E: de::Error>(self, count: u64) -> Result<Self, E> {
        Ok(Self(count.try_into().unwrap_or(usize::MAX)))
    }

    fn visit_i64<E: de::Error>(self, count: i64) -> Result<Self, E> {
        let refusal = E::invalid_value(Unexpected::Signed(count), &self);
        self.visit_u64(count.try_into().map_err(|_| refusal)?)
    }

    fn visit_f64<E: de::Error>(self, count: f64) -> Result<Self, E> {
        match count >= 0.0 && count.floor() == count {
            true => Ok(Self(count as usize)),
            false => Err(E::invalid_value(Unexpected::Float(count), &self)),
        }
    }
}

/// Case and underscores are free, so that the names in Rust work too.
macro_rules! spelled_as_words {
    ($kind:ty: $($(#[$only:meta])* $word:literal = $value:expr,)*) => {
        impl Spelling for $kind {
            type Text = String;

            fn spell(&self) -> String {
                let words = [$($(#[$only])* ($word, $value)),*];
                let found = words.into_iter().find(|(_, value)| value == self);
                found.expect("each value has a word").0.to_owned()
            }

            fn parse(text: String) -> Result<Self, String> {
                let words = [$($(#[$only])* ($word, $value)),*];
                let bare = |word: &str| word.replace('_', "").to_lowercase();
                let found = words.iter().find(|(word, _)| bare(word) == bare(&text));
                found.map(|&(_, value)| value).ok_or_else(|| {
                    format!("{text:?} is none of {:?}", words.map(|(word, _)| word))
                })
            }
        }
    };
}

spelled_as_words! { InitCond: "yp0" = InitCond::Yp0, "y0" = InitCond::Y0, }
spelled_as_words! { Kernels:
    "tuned" = Kernels::Tuned, "portable" = Kernels::Portable, "stock" = Kernels::Stock,
}
spelled_as_words! { Option<Direction>:
    "rising" = Some(Direction::Rising), "falling" = Some(Direction::Falling), "both" = None,
}
spelled_as_words! { Constraint:
    "non_negative" = Constraint::NonNegative, "positive" = Constraint::Positive,
    "non_positive" = Constraint::NonPositive, "negative" = Constraint::Negative,
}
spelled_as_words! { Method:
    "default" = Method::Unset, "dense" = Method::Dense, "band" = BAND, "auto" = Method::Auto,
    #[cfg(feature = "sparse")] "sparse" = Method::Sparse,
    "spgmr" = Method::Krylov(Krylov::Gmres), "spfgmr" = Method::Krylov(Krylov::Fgmres),
    "spbcgs" = Method::Krylov(Krylov::Bicgstab), "sptfqmr" = Method::Krylov(Krylov::Tfqmr),
}

/// A band whose widths stand elsewhere.
const BAND: Method = Method::Band { lower: 0, upper: 0 };

impl<T: Spelling> Spelling for Vec<T> {
    type Text = Vec<T::Text>;

    fn spell(&self) -> Self::Text {
        self.iter().map(T::spell).collect()
    }

    fn parse(text: Self::Text) -> Result<Self, String> {
        text.into_iter().map(T::parse).collect()
    }
}

impl<T: Spelling> Spelling for (usize, T) {
    type Text = (Count, T::Text);

    fn spell(&self) -> Self::Text {
        (Count(self.0), self.1.spell())
    }

    fn parse((Count(index), text): Self::Text) -> Result<Self, String> {
        Ok((index, T::parse(text)?))
    }
}

#[derive(Default)]
pub(super) struct SolverTable {
    method: Option<Method>,
    lower: Option<usize>,
    upper: Option<usize>,
    maxl: Option<usize>,
    max_restarts: Option<usize>,
    band_preconditioner: Option<(usize, usize)>,
    difference_band: Option<(usize, usize)>,
    ilu_preconditioner: Option<bool>,
}

keys!(SolverTable: method lower upper maxl max_restarts band_preconditioner difference_band ilu_preconditioner);

/// A table, or only the name of its method.
#[derive(Serialize)]
#[serde(transparent)]
pub(super) struct SolverText(SolverTable);

impl<'de> Deserialize<'de> for SolverText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let empty = Self(SolverTable::default());
        match deserializer.is_human_readable() {
            true => deserializer.deserialize_any(empty),
            false => deserializer.deserialize_map(empty),
        }
    }
}

impl<'de> Visitor<'de> for SolverText {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a linear solver, or a table with its `method`")
    }

    fn visit_str<E: de::Error>(mut self, name: &str) -> Result<Self, E> {
        self.0.method = Some(Method::parse(name.to_owned()).map_err(E::custom)?);
        Ok(self)
    }

    fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<Self, M::Error> {
        Reader(self.0).visit_map(map).map(Self)
    }
}

impl Spelling for LinSolver {
    type Text = SolverText;

    fn spell(&self) -> SolverText {
        let (method, lower, upper) = match self.method {
            Method::Band { lower, upper } => (BAND, Some(lower), Some(upper)),
            method => (method, None, None),
        };
        SolverText(SolverTable {
            method: Some(method),
            lower,
            upper,
            maxl: self.maxl,
            max_restarts: self.max_restarts,
            band_preconditioner: self.kept_band,
            difference_band: self.difference_band,
            ilu_preconditioner: self.ilu.then_some(true),
        })
    }

    fn parse(SolverText(table): SolverText) -> Result<Self, String> {
        let method = match (table.method, table.lower, table.upper) {
            (None, ..) => return Err("`method` is missing".into()),
            (Some(BAND), Some(lower), Some(upper)) => Method::Band { lower, upper },
            (Some(BAND), ..) => {
                return Err(
                    "give \"band\" as the `method` of a table with `lower` and `upper`".into(),
                );
            }
            (Some(method), None, None) => method,
            _ => return Err("`lower` and `upper` are only for the method \"band\"".into()),
        };
        Ok(Self {
            method,
            maxl: table.maxl,
            max_restarts: table.max_restarts,
            kept_band: table.band_preconditioner,
            difference_band: table.difference_band,
            ilu: table.ilu_preconditioner.unwrap_or(false),
        })
    }
}
