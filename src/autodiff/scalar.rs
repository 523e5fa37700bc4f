//! The number type that a model is written over.

use std::fmt::{Debug, Display};
use std::iter::{Product, Sum};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg};
use std::ops::{Rem, RemAssign, Sub, SubAssign};

/// Seals [`Scalar`]. Bounds on `Float` hold wherever `S: Scalar` does, which is how `2.0 * x`
/// compiles without a `where` clause.
pub trait Sealed {
    /// Always `f64`.
    type Float;
}

/// Arithmetic and comparisons with `Rhs` on the right.
pub trait Operators<Rhs>:
    Add<Rhs, Output = Rhs>
    + Sub<Rhs, Output = Rhs>
    + Mul<Rhs, Output = Rhs>
    + Div<Rhs, Output = Rhs>
    + Rem<Rhs, Output = Rhs>
    + PartialOrd<Rhs>
{
}

impl<T, Rhs> Operators<Rhs> for T where
    T: Add<Rhs, Output = Rhs>
        + Sub<Rhs, Output = Rhs>
        + Mul<Rhs, Output = Rhs>
        + Div<Rhs, Output = Rhs>
        + Rem<Rhs, Output = Rhs>
        + PartialOrd<Rhs>
{
}

/// Hands `$apply` every continuous function of one argument, with its slope in terms of the
/// argument and the result.
macro_rules! continuous_functions {
    ($apply:ident) => {
        $apply! {
            /// The sine, of an angle in radians.
            sin: |x, _| x.cos();
            /// The cosine, of an angle in radians.
            cos: |x, _| -x.sin();
            /// The tangent, of an angle in radians.
            tan: |_, f| 1.0 + f * f;
            /// The inverse sine.
            asin: |x, _| ((1.0 - x) * (1.0 + x)).sqrt().recip();
            /// The inverse cosine.
            acos: |x, _| -((1.0 - x) * (1.0 + x)).sqrt().recip();
            /// The inverse tangent.
            atan: |x, _| (1.0 + x * x).recip();
            /// The hyperbolic sine.
            sinh: |x, _| x.cosh();
            /// The hyperbolic cosine.
            cosh: |x, _| x.sinh();
            /// The hyperbolic tangent.
            tanh: |x, _| x.cosh().powi(-2);
            /// The inverse hyperbolic sine.
            asinh: |x, _| x.hypot(1.0).recip();
            /// The inverse hyperbolic cosine.
            acosh: |x, _| ((x - 1.0).sqrt() * (x + 1.0).sqrt()).recip();
            /// The inverse hyperbolic tangent.
            atanh: |x, _| ((1.0 - x) * (1.0 + x)).recip();
            /// `e` to this power.
            exp: |_, f| f;
            /// 2 to this power.
            exp2: |_, f| f * std::f64::consts::LN_2;
            /// `exp(self) - 1`, accurate near zero.
            exp_m1: |x, _| x.exp();
            /// The natural logarithm.
            ln: |x, _| x.recip();
            /// `ln(1 + self)`, accurate near zero.
            ln_1p: |x, _| (1.0 + x).recip();
            /// The logarithm to base 2.
            log2: |x, _| std::f64::consts::LOG2_E / x;
            /// The logarithm to base 10.
            log10: |x, _| std::f64::consts::LOG10_E / x;
            /// The square root. Its slope at zero is infinite.
            sqrt: |_, f| 0.5 / f.abs();
            /// The cube root. Its slope at zero is infinite.
            cbrt: |_, f| (3.0 * f * f).recip();
            /// `1 / self`.
            recip: |_, f| -f * f;
            /// The absolute value. Its slope at zero is the one on the right, 1.
            abs: |x, _| if x < 0.0 { -1.0 } else { 1.0 };
        }
    };
}
pub(super) use continuous_functions;

/// Hands `$apply` every function that jumps, with the interval over which it has a given value.
macro_rules! rounding_functions {
    ($apply:ident) => {
        $apply! {
            /// 1 or -1, as [`f64::signum`] gives. Its slope is zero everywhere.
            signum: |v| if v < 0.0 { [f64::NEG_INFINITY, 0.0] } else { [0.0, f64::INFINITY] };
            /// Rounds down. Its slope is zero everywhere.
            floor: |v| [v, v + 1.0];
            /// Rounds up. Its slope is zero everywhere.
            ceil: |v| [v - 1.0, v];
            /// Rounds to the nearest integer, halves away from zero. Its slope is zero everywhere.
            round: |v| [v - 0.5, v + 0.5];
            /// Rounds towards zero. Its slope is zero everywhere.
            trunc: |v| [v - f64::from(v <= 0.0), v + f64::from(v >= 0.0)];
        }
    };
}
pub(super) use rounding_functions;

macro_rules! declare {
    ($($(#[$doc:meta])* $name:ident: $slope:expr;)*) => {
        $($(#[$doc])* #[must_use] fn $name(self) -> Self;)*
    };
}

/// A real number that may carry derivatives: `f64`, or one of the solver's private types.
///
/// Write code over `S: Scalar` as you would over `f64`. An `f64` may stand on either side of an
/// operator or a comparison, and `S::from` makes a constant. The value of every result has the bits
/// that `f64` would give.
///
/// ```
/// use sundials_ida::Scalar;
///
/// /// Quadratic drag, and a floor that pushes back.
/// fn force<S: Scalar>(height: S, speed: S, stiffness: f64) -> S {
///     let contact = if height < 0.0 { -stiffness * height } else { S::from(0.0) };
///     contact - 0.5 * speed * speed.abs()
/// }
///
/// assert_eq!(force(-0.25, 2.0, 100.0), 23.0);
/// ```
///
/// Derivatives are those of the branch taken. In the chain rule zero times infinity counts as zero,
/// so `x * x.sqrt()` has slope 0 at 0, and an infinite slope spoils no other derivative.
///
/// A scalar belongs to the call that it was handed to. To keep a number for later, keep its
/// [`value`](Self::value).
///
/// The trait is sealed: it cannot be implemented outside this crate, and may gain methods.
pub trait Scalar:
    Copy
    + Debug
    + Default
    + Display
    + Send
    + Sync
    + 'static
    + From<f64>
    + PartialOrd
    + PartialOrd<f64>
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Rem<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + Div<f64, Output = Self>
    + Rem<f64, Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + DivAssign
    + RemAssign
    + AddAssign<f64>
    + SubAssign<f64>
    + MulAssign<f64>
    + DivAssign<f64>
    + RemAssign<f64>
    + Sum
    + Product
    + for<'a> Sum<&'a Self>
    + for<'a> Product<&'a Self>
    + Sealed<Float = f64>
    + Sealed<Float: Operators<Self> + Operators<f64>>
{
    /// The plain number. Whatever is computed from it counts as a constant, and the solver does
    /// not see a branch on it. Use it to choose a row of a table, and keep the rest in `Self`.
    fn value(self) -> f64;

    continuous_functions!(declare);
    rounding_functions!(declare);

    /// What [`trunc`](Self::trunc) leaves over.
    #[must_use]
    fn fract(self) -> Self {
        self - self.trunc()
    }

    /// The remainder that is not negative, unlike that of `%`.
    #[must_use]
    fn rem_euclid(self, divisor: impl Into<Self>) -> Self {
        let divisor: Self = divisor.into();
        let remainder = self % divisor;
        if remainder < 0.0 {
            remainder + divisor.abs()
        } else {
            remainder
        }
    }

    /// The sine and the cosine.
    #[must_use]
    fn sin_cos(self) -> (Self, Self);

    /// Raises to an integer power.
    #[must_use]
    fn powi(self, exponent: i32) -> Self;

    /// Raises to a power, which is an `f64` or a `Self`.
    #[must_use]
    fn powf(self, exponent: impl Into<Self>) -> Self;

    /// The angle of the point `(x, self)`. Its slopes at the origin are zero.
    #[must_use]
    fn atan2(self, x: impl Into<Self>) -> Self;

    /// The length of `(self, other)`. Its slopes at the origin are zero.
    #[must_use]
    fn hypot(self, other: impl Into<Self>) -> Self;

    /// The smaller number, ignoring a NaN. A tie has the derivatives of `self`.
    #[must_use]
    fn min(self, other: impl Into<Self>) -> Self;

    /// The larger number, ignoring a NaN. A tie has the derivatives of `self`.
    #[must_use]
    fn max(self, other: impl Into<Self>) -> Self;

    /// `min` if below `min`, else `max` if above `max`, else `self`. Unlike [`f64::clamp`] it never
    /// panics, since bounds that depend on the state may cross at a trial point.
    #[must_use]
    fn clamp(self, min: impl Into<Self>, max: impl Into<Self>) -> Self;

    /// Whether the value is neither infinite nor NaN.
    #[inline]
    fn is_finite(self) -> bool {
        self.value().is_finite()
    }

    /// Whether the value is infinite.
    #[inline]
    fn is_infinite(self) -> bool {
        self.value().is_infinite()
    }

    /// Whether the value is NaN.
    #[inline]
    fn is_nan(self) -> bool {
        self.value().is_nan()
    }
}

macro_rules! forward_unary {
    ($($(#[$doc:meta])* $name:ident: $slope:expr;)*) => {
        $(#[inline] fn $name(self) -> f64 { f64::$name(self) })*
    };
}

macro_rules! forward_binary {
    ($($name:ident)*) => {
        $(#[inline] fn $name(self, other: impl Into<f64>) -> f64 { f64::$name(self, other.into()) })*
    };
}

impl Sealed for f64 {
    type Float = f64;
}

impl Scalar for f64 {
    continuous_functions!(forward_unary);
    rounding_functions!(forward_unary);
    forward_binary!(powf atan2 hypot min max);

    #[inline]
    fn value(self) -> f64 {
        self
    }

    #[inline]
    fn sin_cos(self) -> (f64, f64) {
        f64::sin_cos(self)
    }

    #[inline]
    fn powi(self, exponent: i32) -> f64 {
        f64::powi(self, exponent)
    }

    #[inline]
    fn clamp(self, min: impl Into<f64>, max: impl Into<f64>) -> f64 {
        match (min.into(), max.into()) {
            (min, _) if self < min => min,
            (_, max) if self > max => max,
            _ => self,
        }
    }
}

/// Implements `Sum` and `Product`, starting from the same bits as for `f64`.
macro_rules! sums_and_products {
    ($kind:ty $(, $parameter:ident: $bound:path)?) => {
        sums_and_products!(@ Sum::sum, Add::add, $kind $(, $parameter: $bound)?);
        sums_and_products!(@ Product::product, Mul::mul, $kind $(, $parameter: $bound)?);
    };
    (@ $reduce:ident::$method:ident, $operator:ident::$op:ident, $kind:ty
        $(, $parameter:ident: $bound:path)?) => {
        impl<$($parameter: $bound)?> std::iter::$reduce for $kind {
            #[inline]
            fn $method<I: Iterator<Item = Self>>(terms: I) -> Self {
                let start = std::iter::empty::<f64>().$method::<f64>();
                terms.fold(Self::from(start), std::ops::$operator::$op)
            }
        }

        impl<'a $(, $parameter: $bound)?> std::iter::$reduce<&'a Self> for $kind {
            #[inline]
            fn $method<I: Iterator<Item = &'a Self>>(terms: I) -> Self {
                terms.copied().$method()
            }
        }
    };
}
pub(super) use sums_and_products;
