//! The scalar that writes a transcript.
//!
//! A scalar is `Copy + 'static`, so the transcript sits in a thread-local while the user's code
//! runs. Each has its own stamp, which exposes a scalar from another call or another thread.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg};
use std::ops::{Rem, RemAssign, Sub, SubAssign};
use std::sync::atomic::{self, AtomicU32};
use std::{fmt, mem};

use super::transcript::{Transcribed, Transcript};
use crate::autodiff::{Scalar, Sealed};
use crate::memory::{self, OutOfMemory};
use crate::transform::expression::{Function, functions_of_one_argument};

/// Stamps that no transcript has, since theirs are odd.
const CONSTANT: u32 = 0;
const UNWRITTEN: u32 = 2;
const FOREIGN: u32 = 4;

#[derive(Clone, Copy)]
pub(crate) struct Symbol {
    value: f64,
    stamp: u32,
    index: u32,
}

/// Why there is no transcript.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unrecordable {
    /// This output was never assigned.
    Unwritten(usize),
    /// This output was computed on another thread, or in another call.
    Foreign(usize),
    TooLong,
    OutOfMemory(OutOfMemory),
}

/// Writes one transcript.
pub(super) struct Scribe {
    transcript: Transcript,
    stamp: u32,
    max_entries: usize,
    flaw: Option<Unrecordable>,
}

thread_local!(static SCRIBE: RefCell<Option<Scribe>> = const { RefCell::new(None) });

/// Puts back the scribe of an outer call, even if the user's code panics.
struct Outer(Option<Scribe>);

impl Drop for Outer {
    fn drop(&mut self) {
        SCRIBE.set(self.0.take());
    }
}

impl Scribe {
    /// Writes to `transcript` what `run` does to `inputs` to get its `outputs`.
    pub fn record<R>(
        transcript: &mut Transcript,
        inputs: &[&[f64]],
        outputs: usize,
        max_entries: usize,
        run: impl FnOnce(&[Symbol], &mut [Symbol]) -> anyhow::Result<R>,
    ) -> Result<anyhow::Result<R>, Unrecordable> {
        static STAMPS: AtomicU32 = AtomicU32::new(1);
        let stamp = STAMPS.fetch_add(2, atomic::Ordering::Relaxed);
        let count = inputs.iter().map(|part| part.len()).sum();
        let max_entries = max_entries
            .checked_sub(count)
            .ok_or(Unrecordable::TooLong)?;
        let mut symbols =
            memory::with_capacity(count + outputs).map_err(Unrecordable::OutOfMemory)?;
        let values = inputs.iter().copied().flatten();
        symbols.extend((values.zip(0..)).map(|(&value, index)| Symbol {
            value,
            stamp,
            index,
        }));
        symbols.resize(count + outputs, Symbol::stamped(f64::NAN, UNWRITTEN));
        let (inputs, outputs) = symbols.split_at_mut(count);

        transcript.entries.clear();
        transcript.constants.clear();
        transcript.outputs.clear();
        (transcript.inputs, transcript.firm) = (count, None);
        let outer = Outer(SCRIBE.replace(Some(Self {
            transcript: mem::take(transcript),
            stamp,
            max_entries,
            flaw: None,
        })));
        let result = run(inputs, outputs);
        let mut scribe = SCRIBE.take().expect("inner calls put it back");
        drop(outer);
        if result.is_ok() {
            scribe.close(outputs)?;
        }
        *transcript = scribe.transcript;
        Ok(result)
    }

    fn close(&mut self, outputs: &[Symbol]) -> Result<(), Unrecordable> {
        for (row, &output) in outputs.iter().enumerate() {
            let index = self.operand(output).ok_or(match output.stamp {
                UNWRITTEN => Unrecordable::Unwritten(row),
                _ => Unrecordable::Foreign(row),
            });
            let index = self.flaw.map_or(index, Err)?;
            memory::push(&mut self.transcript.outputs, index).map_err(Unrecordable::OutOfMemory)?;
        }
        Ok(())
    }

    fn write(&mut self, entry: Transcribed) -> Option<u32> {
        let entries = &mut self.transcript.entries;
        if entries.len() >= self.max_entries {
            self.flaw = Some(Unrecordable::TooLong);
        } else if let Err(refused) = memory::push(entries, entry) {
            self.flaw = Some(Unrecordable::OutOfMemory(refused));
        }
        let index = self.transcript.inputs + entries.len();
        self.flaw.is_none().then(|| index as u32 - 1)
    }

    fn operand(&mut self, symbol: Symbol) -> Option<u32> {
        if symbol.stamp != CONSTANT {
            return (symbol.stamp == self.stamp).then_some(symbol.index);
        }
        let index = self.write(Transcribed::Constant)?;
        if let Err(refused) = memory::push(&mut self.transcript.constants, symbol.value) {
            self.flaw = Some(Unrecordable::OutOfMemory(refused));
        }
        Some(index)
    }
}

fn with_scribe<R>(work: impl FnOnce(&mut Scribe) -> Option<R>) -> Option<R> {
    let result = SCRIBE.try_with(|scribe| scribe.borrow_mut().as_mut().and_then(work));
    result.ok().flatten()
}

impl Symbol {
    const fn stamped(value: f64, stamp: u32) -> Self {
        let index = 0;
        Self {
            value,
            stamp,
            index,
        }
    }

    /// The result of an operation on `self` and `other`.
    fn join(self, other: Self, value: f64, entry: impl FnOnce(u32, u32) -> Transcribed) -> Self {
        let stamps = [self.stamp, other.stamp];
        if stamps == [CONSTANT; 2] {
            return Self::from(value);
        }
        let written = with_scribe(|scribe| {
            let entry = entry(scribe.operand(self)?, scribe.operand(other)?);
            Some((scribe.stamp, scribe.write(entry)?))
        });
        let (stamp, index) = written.unwrap_or(match stamps.contains(&UNWRITTEN) {
            true => (UNWRITTEN, 0),
            false => (FOREIGN, 0),
        });
        Self {
            value,
            stamp,
            index,
        }
    }

    fn call(self, function: Function, other: Self) -> Self {
        let value = function.apply(self.value, other.value);
        self.join(other, value, |a, b| Transcribed::Call(function, a, b))
    }

    fn guard(self, comparison: Function, other: Self) -> bool {
        let outcome = comparison.apply(self.value, other.value) == 1.0;
        self.join(other, 0.0, |a, b| {
            Transcribed::Guard(comparison, a, b, outcome)
        });
        outcome
    }
}

macro_rules! record_unary {
    ($($method:ident $function:ident),*) => {
        $(fn $method(self) -> Self { self.call(Function::$function, self) })*
    };
}

macro_rules! record_binary {
    ($($method:ident $function:ident),*) => {$(
        fn $method(self, other: impl Into<Self>) -> Self {
            self.call(Function::$function, other.into())
        }
    )*};
}

impl Sealed for Symbol {
    type Float = f64;
}

impl Scalar for Symbol {
    functions_of_one_argument!(record_unary);
    record_binary!(powf Powf, atan2 Atan2, hypot Hypot, min Min, max Max);

    fn value(self) -> f64 {
        if self.stamp != CONSTANT {
            with_scribe(|Scribe { transcript, .. }| {
                Some(*transcript.firm.get_or_insert(transcript.constants.len()))
            });
        }
        self.value
    }

    fn sin_cos(self) -> (Self, Self) {
        (self.sin(), self.cos())
    }

    fn powi(self, exponent: i32) -> Self {
        let value = self.value.powi(exponent);
        self.join(self, value, |a, _| Transcribed::Powi(a, exponent))
    }

    fn clamp(self, min: impl Into<Self>, max: impl Into<Self>) -> Self {
        let (min, max): (Self, Self) = (min.into(), max.into());
        let value = Scalar::clamp(self.value, min.value, max.value);
        // Only bounds that have crossed need a branch.
        let clamped = match min <= max || self < min {
            true => self.min(max).max(min),
            false => self.min(max),
        };
        Self { value, ..clamped }
    }

    fn is_finite(self) -> bool {
        self.abs() < f64::INFINITY
    }

    fn is_infinite(self) -> bool {
        self.abs() == f64::INFINITY
    }

    fn is_nan(self) -> bool {
        !self.guard(Function::Equal, self)
    }
}

macro_rules! operators {
    ($($op:ident::$method:ident, $op_assign:ident::$assign:ident;)*) => {$(
        impl<Rhs: Into<Symbol>> $op<Rhs> for Symbol {
            type Output = Self;

            fn $method(self, other: Rhs) -> Self {
                let other = other.into();
                self.join(other, self.value.$method(other.value), Transcribed::$op)
            }
        }

        impl $op<Symbol> for f64 {
            type Output = Symbol;

            fn $method(self, other: Symbol) -> Symbol {
                Symbol::from(self).$method(other)
            }
        }

        impl<Rhs: Into<Symbol>> $op_assign<Rhs> for Symbol {
            fn $assign(&mut self, other: Rhs) {
                *self = self.$method(other);
            }
        }
    )*};
}

operators! {
    Add::add, AddAssign::add_assign;
    Sub::sub, SubAssign::sub_assign;
    Mul::mul, MulAssign::mul_assign;
    Div::div, DivAssign::div_assign;
}

impl<Rhs: Into<Symbol>> Rem<Rhs> for Symbol {
    type Output = Self;

    fn rem(self, divisor: Rhs) -> Self {
        let divisor: Self = divisor.into();
        let value = self.value % divisor.value;
        Self {
            value,
            ..self - (self / divisor).trunc() * divisor
        }
    }
}

impl Rem<Symbol> for f64 {
    type Output = Symbol;

    fn rem(self, divisor: Symbol) -> Symbol {
        Symbol::from(self) % divisor
    }
}

impl<Rhs: Into<Symbol>> RemAssign<Rhs> for Symbol {
    fn rem_assign(&mut self, divisor: Rhs) {
        *self = *self % divisor;
    }
}

impl Neg for Symbol {
    type Output = Self;

    fn neg(self) -> Self {
        let value = -self.value;
        Self::from(0.0).join(self, value, Transcribed::Sub)
    }
}

macro_rules! reductions {
    ($($reduce:ident::$method:ident, $op:path, $start:expr;)*) => {$(
        impl $reduce for Symbol {
            fn $method<I: Iterator<Item = Self>>(terms: I) -> Self {
                terms.reduce($op).unwrap_or(Self::from($start))
            }
        }

        impl<'a> $reduce<&'a Self> for Symbol {
            fn $method<I: Iterator<Item = &'a Self>>(terms: I) -> Self {
                terms.copied().$method()
            }
        }
    )*};
}

reductions! {
    Sum::sum, Add::add, -0.0;
    Product::product, Mul::mul, 1.0;
}

/// Each operator has a guard of its own, so that `x > 0` does not change when x reaches 0 from below.
macro_rules! comparisons {
    ($($left:ty, $right:ty;)*) => {$(
        impl PartialEq<$right> for $left {
            fn eq(&self, other: &$right) -> bool {
                Symbol::from(*self).guard(Function::Equal, Symbol::from(*other))
            }
        }

        impl PartialOrd<$right> for $left {
            fn partial_cmp(&self, other: &$right) -> Option<Ordering> {
                (self < other).then_some(Ordering::Less)
                    .or_else(|| (self > other).then_some(Ordering::Greater))
                    .or_else(|| (self == other).then_some(Ordering::Equal))
            }

            fn lt(&self, other: &$right) -> bool {
                Symbol::from(*self).guard(Function::Less, Symbol::from(*other))
            }

            fn le(&self, other: &$right) -> bool {
                Symbol::from(*self).guard(Function::LessOrEqual, Symbol::from(*other))
            }

            fn gt(&self, other: &$right) -> bool {
                Symbol::from(*other).guard(Function::Less, Symbol::from(*self))
            }

            fn ge(&self, other: &$right) -> bool {
                Symbol::from(*other).guard(Function::LessOrEqual, Symbol::from(*self))
            }
        }
    )*};
}

comparisons! {
    Symbol, Symbol;
    Symbol, f64;
    f64, Symbol;
}

impl From<f64> for Symbol {
    fn from(value: f64) -> Self {
        Self::stamped(value, CONSTANT)
    }
}

impl Default for Symbol {
    fn default() -> Self {
        Self::from(0.0)
    }
}

impl fmt::Debug for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.value, f)
    }
}

impl fmt::Display for Symbol {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.value, f)
    }
}
