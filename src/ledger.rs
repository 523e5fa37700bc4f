//! Plain data as one list of numbers, which is how a checkpoint holds what only a run understands.
//!
//! The order of the fields in each `entry!` is part of the stored format.

use crate::error::{Error, invalid};
use crate::memory::{self, OutOfMemory};
use crate::results::{Crossing, Direction, Flag};

pub(crate) trait Entry: Sized {
    fn write(&self, ledger: &mut Vec<f64>) -> Result<(), OutOfMemory>;

    /// Takes it off the front of `ledger`.
    fn read(ledger: &mut &[f64]) -> Result<Self, Error>;
}

/// Implements [`Entry`] for a struct, given all its fields, or for an enum without data.
macro_rules! entry {
    ($kind:ident { $($field:ident),* $(,)? }) => {
        impl $crate::ledger::Entry for $kind {
            fn write(&self, ledger: &mut Vec<f64>) -> Result<(), $crate::memory::OutOfMemory> {
                $($crate::ledger::Entry::write(&self.$field, ledger)?;)*
                Ok(())
            }

            fn read(ledger: &mut &[f64]) -> Result<Self, $crate::error::Error> {
                Ok(Self { $($field: $crate::ledger::Entry::read(ledger)?),* })
            }
        }
    };
    ($kind:ident: $($variant:ident = $code:literal),* $(,)?) => {
        impl $crate::ledger::Entry for $kind {
            fn write(&self, ledger: &mut Vec<f64>) -> Result<(), $crate::memory::OutOfMemory> {
                let code: u32 = match self { $(Self::$variant => $code),* };
                $crate::ledger::Entry::write(&code, ledger)
            }

            fn read(ledger: &mut &[f64]) -> Result<Self, $crate::error::Error> {
                match <u32 as $crate::ledger::Entry>::read(ledger)? {
                    $($code => Ok(Self::$variant),)*
                    _ => Err($crate::ledger::damaged()),
                }
            }
        }
    };
}
pub(crate) use entry;

entry!(Flag: Success = 0, TstopReturn = 1, RootReturn = 2, Failed = 3);
entry!(Direction: Rising = 0, Falling = 1);
entry!(Crossing {
    index,
    direction,
    jumped
});

pub(crate) fn damaged() -> Error {
    invalid!("the checkpoint is damaged: its parts do not fit together; resume from another one")
}

/// Fails as for a damaged checkpoint unless `holds`.
pub(crate) fn check(holds: bool) -> Result<(), Error> {
    holds.then_some(()).ok_or_else(damaged)
}

impl Entry for f64 {
    fn write(&self, ledger: &mut Vec<f64>) -> Result<(), OutOfMemory> {
        memory::push(ledger, *self)
    }

    fn read(ledger: &mut &[f64]) -> Result<Self, Error> {
        ledger.split_off_first().copied().ok_or_else(damaged)
    }
}

macro_rules! whole_numbers {
    ($($kind:ty),*) => {$(
        impl Entry for $kind {
            fn write(&self, ledger: &mut Vec<f64>) -> Result<(), OutOfMemory> {
                (*self as f64).write(ledger)
            }

            fn read(ledger: &mut &[f64]) -> Result<Self, Error> {
                let number = f64::read(ledger)?;
                let whole = number as Self;
                check(whole as f64 == number && whole < Self::MAX).map(|()| whole)
            }
        }
    )*};
}

whole_numbers!(u32, u64, usize);

impl Entry for bool {
    fn write(&self, ledger: &mut Vec<f64>) -> Result<(), OutOfMemory> {
        u32::from(*self).write(ledger)
    }

    fn read(ledger: &mut &[f64]) -> Result<Self, Error> {
        let code = u32::read(ledger)?;
        check(code <= 1).map(|()| code == 1)
    }
}

impl<T: Entry> Entry for Option<T> {
    fn write(&self, ledger: &mut Vec<f64>) -> Result<(), OutOfMemory> {
        self.is_some().write(ledger)?;
        self.iter().try_for_each(|value| value.write(ledger))
    }

    fn read(ledger: &mut &[f64]) -> Result<Self, Error> {
        bool::read(ledger)?.then(|| T::read(ledger)).transpose()
    }
}

impl<T: Entry> Entry for Vec<T> {
    fn write(&self, ledger: &mut Vec<f64>) -> Result<(), OutOfMemory> {
        self.len().write(ledger)?;
        self.iter().try_for_each(|value| value.write(ledger))
    }

    fn read(ledger: &mut &[f64]) -> Result<Self, Error> {
        let len = usize::read(ledger)?;
        check(len <= ledger.len())?;
        let mut values = memory::with_capacity(len)?;
        for _ in 0..len {
            values.push(T::read(ledger)?);
        }
        Ok(values)
    }
}

impl<A: Entry, B: Entry> Entry for (A, B) {
    fn write(&self, ledger: &mut Vec<f64>) -> Result<(), OutOfMemory> {
        self.0.write(ledger)?;
        self.1.write(ledger)
    }

    fn read(ledger: &mut &[f64]) -> Result<Self, Error> {
        Ok((A::read(ledger)?, B::read(ledger)?))
    }
}
