//! Lists of numbers as users pass them, and the checks that they all need.

use std::borrow::Borrow;

use crate::error::{Error, ErrorKind, require};
use crate::memory;
use crate::names::{Names, Number};

/// Any list of `f64`: an array, a `Vec`, a slice, a mapped range, an ndarray array or one of its
/// rows. A 2-D array is read row by row.
pub trait Floats: IntoIterator<Item: Borrow<f64>> {}

impl<T: IntoIterator<Item: Borrow<f64>>> Floats for T {}

/// The longest list that we read. It keeps indices within 32 bits.
pub(crate) const MAX_LIST: usize = 1 << 28;

/// An iterator that does not know where it ends is taken to be endless after this many entries.
const MAX_UNSIZED_LIST: usize = 1 << 25;

/// Beyond this, the difference of two times could overflow.
const MAX_TIME: f64 = 1e300;

#[inline]
pub(crate) fn check_length(argument: &str, len: usize) -> Result<(), Error> {
    if len <= MAX_LIST {
        return Ok(());
    }
    let message =
        format!("`{argument}` has more than {MAX_LIST} entries; pass a shorter, finite list");
    Err(Error::new(ErrorKind::LimitExceeded, message))
}

/// Replaces the contents of `list` with `items`, reusing its memory.
pub(crate) fn collect<T>(
    argument: &str,
    items: impl Iterator<Item = T>,
    list: &mut Vec<T>,
) -> Result<(), Error> {
    list.clear();
    let (least, most) = items.size_hint();
    check_length(argument, least)?;
    memory::reserve(list, least)?;
    let longest = most
        .filter(|&most| most <= MAX_LIST)
        .unwrap_or(least)
        .max(MAX_UNSIZED_LIST);
    for item in items {
        if list.len() == longest {
            let message = format!(
                "`{argument}` has more than {longest} entries and does not say where it ends; pass a \
                 finite list, and collect one that is this long into a `Vec`"
            );
            return Err(Error::new(ErrorKind::LimitExceeded, message));
        }
        memory::push(list, item)?;
    }
    Ok(())
}

pub(crate) fn collect_floats(
    argument: &str,
    floats: impl Floats,
    list: &mut Vec<f64>,
) -> Result<(), Error> {
    collect(argument, floats.into_iter().map(|x| *x.borrow()), list)
}

pub(crate) fn check_finite(argument: &str, values: &[f64], names: &Names) -> Result<(), Error> {
    if let Some(index) = crate::finite::first_non_finite(values) {
        let entry = names.entry(argument, index);
        let value = values[index];
        return Err(crate::error::invalid!(
            "{entry} is {value}; give a finite number"
        ));
    }
    Ok(())
}

pub(crate) fn check_time(argument: impl std::fmt::Display, t: f64) -> Result<(), Error> {
    require!(
        t.abs() <= MAX_TIME,
        "{argument} is {}; give a finite time, of size at most {MAX_TIME:e}",
        Number(t)
    );
    Ok(())
}

/// Checks, one at a time, that output times are finite and run one way. Repeats are allowed.
#[derive(Default)]
pub(crate) struct Times {
    count: usize,
    last: f64,
    direction: Option<f64>,
}

impl Times {
    /// Checks a whole list, and gives its first time and its direction.
    pub fn check_all(times: &[f64]) -> Result<(f64, Option<f64>), Error> {
        let mut order = Self::default();
        times.iter().try_for_each(|&t| order.accept(t))?;
        Ok((*times.first().ok_or_else(Self::none)?, order.direction))
    }

    pub fn none() -> Error {
        crate::error::invalid!("tspan is empty; give the start time, followed by the output times")
    }

    pub fn accept(&mut self, t: f64) -> Result<(), Error> {
        let (index, last) = (self.count, self.last);
        check_time(format_args!("tspan[{index}]"), t)?;
        if index > 0 && t != last {
            let direction = (t - last).signum();
            require!(
                *self.direction.get_or_insert(direction) == direction,
                "tspan[{index}] = {t} turns back after {last}; sort the times so that they only \
                 increase or only decrease"
            );
        }
        (self.count, self.last) = (index + 1, t);
        Ok(())
    }
}
