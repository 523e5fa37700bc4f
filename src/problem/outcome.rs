//! What a callback may return.

use std::fmt;

use super::event::Action;

/// The return type of a callback: plain `T`, or `anyhow::Result<T>` if it can fail. `T` is `()`,
/// or [`Action`] for event handlers.
///
/// An error ends the run and comes back in [`Error::callback_error`](crate::Error::callback_error),
/// unless it is [`Recoverable`]. A closure that only panics needs `-> ()` spelled out.
#[diagnostic::on_unimplemented(
    message = "this callback returns `{Self}`, but must return `{T}` or `anyhow::Result<{T}>`",
    note = "event handlers return `Action::Continue` or `Action::Stop`, and other callbacks nothing",
    note = "to fail, use `?` on your error and end with `Ok(..)`; to ask for a smaller step, fail with `Recoverable`"
)]
pub trait Outcome<T = ()>: sealed::IntoResult<T> {}

mod sealed {
    pub trait IntoResult<T> {
        fn into_result(self) -> anyhow::Result<T>;
    }
}

macro_rules! outcomes {
    ($($value:ty),*) => {$(
        impl Outcome<$value> for $value {}
        impl Outcome<$value> for anyhow::Result<$value> {}

        impl sealed::IntoResult<$value> for $value {
            #[inline]
            fn into_result(self) -> anyhow::Result<$value> {
                Ok(self)
            }
        }

        impl sealed::IntoResult<$value> for anyhow::Result<$value> {
            #[inline]
            fn into_result(self) -> Self {
                self
            }
        }
    )*};
}

outcomes!((), Action);

/// The error that asks IDA to try again with a smaller step, like a positive return value in C.
///
/// Return it, or attach it to another error with `.context(Recoverable)`. Root functions and event
/// handlers cannot recover.
///
/// ```
/// use sundials_ida::{Ida, Recoverable, anyhow::ensure};
///
/// let mut solver = Ida::builder(|_t, y, yp, r| {
///     ensure!(y[0] >= 0.0, Recoverable);
///     r[0] = yp[0] + y[0].sqrt();
///     Ok(())
/// })
/// .build()?;
/// let solution = solver.solve([0.0, 1.0], [1.0], [-1.0])?;
/// assert!((solution.values.y[[1, 0]] - 0.25).abs() < 1e-5);
/// # Ok::<(), sundials_ida::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recoverable;

impl fmt::Display for Recoverable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("try again with a smaller step")
    }
}

impl std::error::Error for Recoverable {}
