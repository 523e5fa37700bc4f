//! The rules of differentiation, written once for every way of carrying a derivative.

use std::cmp::Ordering;
use std::fmt;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg};
use std::ops::{Rem, RemAssign, Sub, SubAssign};

use super::scalar::{Scalar, Sealed, continuous_functions, rounding_functions, sums_and_products};

/// What a number knows about its dependence on the inputs.
pub(crate) trait Derivative: Copy + Send + Sync + 'static {
    /// No dependence.
    const ZERO: Self;

    fn is_zero(self) -> bool;

    /// `slope · self`.
    fn scaled(self, slope: f64) -> Self;

    /// `slope · self + other_slope · other`.
    fn combined(self, slope: f64, other: Self, other_slope: f64) -> Self;

    /// `factor · self`, for a factor that is not computed from the inputs.
    #[inline]
    fn times_constant(self, factor: f64) -> Self {
        self.scaled(factor)
    }

    /// `self`, where at another point `_rival` could have been chosen.
    #[inline]
    fn chosen_over(self, _rival: Self) -> Self {
        self
    }

    /// Told of each comparison or rounding, with the quantity whose level decides it, and a number
    /// that changes only when that level is passed.
    #[inline]
    fn note_jump(_level: impl FnOnce() -> (Active<Self>, f64)) {}
}

/// The product of the chain rule, in which zero prevails over infinity and NaN.
#[inline]
pub(super) fn chain(a: f64, b: f64) -> f64 {
    let product = a * b;
    if product.is_nan() {
        std::hint::cold_path();
        if a == 0.0 || b == 0.0 {
            return 0.0;
        }
    }
    product
}

/// A value with its derivative.
#[derive(Clone, Copy)]
pub(crate) struct Active<D> {
    pub(super) value: f64,
    pub(super) derivative: D,
}

impl<D: Derivative> Active<D> {
    #[inline]
    pub(super) fn new(value: f64, derivative: D) -> Self {
        Self { value, derivative }
    }

    #[inline]
    fn unary(self, value: f64, slope: f64) -> Self {
        Self::new(value, self.derivative.scaled(slope))
    }

    #[inline]
    fn binary(self, other: Self, value: f64, slopes: [f64; 2]) -> Self {
        let (left, right) = (self.derivative, other.derivative);
        Self::new(value, left.combined(slopes[0], right, slopes[1]))
    }

    #[inline]
    fn chosen_over(self, rival: Self) -> Self {
        Self::new(self.value, self.derivative.chosen_over(rival.derivative))
    }

    /// Whichever of the two has this value.
    #[inline]
    fn either(self, other: Self, value: f64) -> Self {
        let chosen = if self.value == value {
            self.chosen_over(other)
        } else {
            other.chosen_over(self)
        };
        Self { value, ..chosen }
    }
}

macro_rules! differentiate {
    ($($(#[$doc:meta])* $name:ident: $slope:expr;)*) => {$(
        #[inline]
        fn $name(self) -> Self {
            let slope: fn(f64, f64) -> f64 = $slope;
            let value = self.value.$name();
            self.unary(value, slope(self.value, value))
        }
    )*};
}

macro_rules! flatten {
    ($($(#[$doc:meta])* $name:ident: $plateau:expr;)*) => {$(
        #[inline]
        fn $name(self) -> Self {
            D::note_jump(|| (self, self.value.$name()));
            self.unary(self.value.$name(), 0.0)
        }
    )*};
}

impl<D> Sealed for Active<D> {
    type Float = f64;
}

impl<D: Derivative> Scalar for Active<D> {
    continuous_functions!(differentiate);
    rounding_functions!(flatten);

    #[inline]
    fn value(self) -> f64 {
        self.value
    }

    #[inline]
    fn sin_cos(self) -> (Self, Self) {
        let (sin, cos) = self.value.sin_cos();
        (self.unary(sin, cos), self.unary(cos, -sin))
    }

    #[inline]
    fn powi(self, exponent: i32) -> Self {
        let value = self.value.powi(exponent);
        let lower = match exponent.checked_sub(1) {
            Some(lower) => self.value.powi(lower),
            None => value / self.value,
        };
        self.unary(value, chain(f64::from(exponent), lower))
    }

    #[inline]
    fn powf(self, exponent: impl Into<Self>) -> Self {
        let exponent: Self = exponent.into();
        let (x, e) = (self.value, exponent.value);
        let value = x.powf(e);
        // Dividing saves a second power, unless the first was zero or out of range.
        let lower = if value.is_normal() && x != 0.0 {
            value / x
        } else {
            x.powf(e - 1.0)
        };
        if exponent.derivative.is_zero() {
            return self.unary(value, chain(e, lower));
        }
        self.binary(exponent, value, [chain(e, lower), chain(value, x.ln())])
    }

    #[inline]
    fn atan2(self, x: impl Into<Self>) -> Self {
        let x: Self = x.into();
        let length = self.value.hypot(x.value);
        let slope = |side: f64| {
            if side == 0.0 {
                0.0
            } else {
                side / length / length
            }
        };
        D::note_jump(|| (self, self.value.signum()));
        let slopes = [slope(x.value), slope(-self.value)];
        self.binary(x, self.value.atan2(x.value), slopes)
    }

    #[inline]
    fn hypot(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        let length = self.value.hypot(other.value);
        let slope = |side: f64| if side == 0.0 { 0.0 } else { side / length };
        self.binary(other, length, [slope(self.value), slope(other.value)])
    }

    #[inline]
    fn min(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        self.either(other, self.value.min(other.value))
    }

    #[inline]
    fn max(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        self.either(other, self.value.max(other.value))
    }

    #[inline]
    fn clamp(self, min: impl Into<Self>, max: impl Into<Self>) -> Self {
        match (min.into(), max.into()) {
            (min, max) if self.value < min.value => min.chosen_over(self).chosen_over(max),
            (min, max) if self.value > max.value => max.chosen_over(self).chosen_over(min),
            (min, max) => self.chosen_over(min).chosen_over(max),
        }
    }
}

/// One operator, from its rules for two active operands, a plain right one and a plain left one.
macro_rules! operator {
    ($op:ident::$method:ident, $op_assign:ident::$assign:ident, |$a:ident, $b:ident|
        $both:expr, $plain_right:expr, $plain_left:expr) => {
        operator!(@impl $op::$method(Active<D>, Active<D>), |$a, $b| $both);
        operator!(@impl $op::$method(Active<D>, f64), |$a, $b| $plain_right);
        operator!(@impl $op::$method(f64, Active<D>), |$a, $b| $plain_left);

        impl<D: Derivative, Rhs> $op_assign<Rhs> for Active<D>
        where
            Self: $op<Rhs, Output = Self>,
        {
            #[inline]
            fn $assign(&mut self, other: Rhs) {
                *self = $op::$method(*self, other);
            }
        }
    };
    (@impl $op:ident::$method:ident($left:ty, $right:ty), |$a:ident, $b:ident| $rule:expr) => {
        impl<D: Derivative> $op<$right> for $left {
            type Output = Active<D>;

            #[inline]
            fn $method(self, $b: $right) -> Active<D> {
                let $a = self;
                $rule
            }
        }
    };
}

operator!(
    Add::add,
    AddAssign::add_assign,
    |a, b| a.binary(b, a.value + b.value, [1.0, 1.0]),
    Active::new(a.value + b, a.derivative),
    Active::new(a + b.value, b.derivative)
);
operator!(
    Sub::sub,
    SubAssign::sub_assign,
    |a, b| a.binary(b, a.value - b.value, [1.0, -1.0]),
    Active::new(a.value - b, a.derivative),
    b.unary(a - b.value, -1.0)
);
operator!(
    Mul::mul,
    MulAssign::mul_assign,
    |a, b| a.binary(b, a.value * b.value, [b.value, a.value]),
    Active::new(a.value * b, a.derivative.times_constant(b)),
    Active::new(a * b.value, b.derivative.times_constant(a))
);
operator!(
    Div::div,
    DivAssign::div_assign,
    |a, b| {
        let (quotient, inverse) = (a.value / b.value, b.value.recip());
        a.binary(b, quotient, [inverse, -quotient * inverse])
    },
    a.unary(a.value / b, b.recip()),
    b.unary(a / b.value, -(a / b.value) / b.value)
);

operator!(
    Rem::rem,
    RemAssign::rem_assign,
    |a, b| {
        D::note_jump(|| (a / b, ((a.value - a.value % b.value) / b.value).round()));
        let remainder = a.value % b.value;
        a.binary(
            b,
            remainder,
            [1.0, ((remainder - a.value) / b.value).round()],
        )
    },
    a % Active::from(b),
    Active::from(a) % b
);

impl<D: Derivative> Neg for Active<D> {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self.unary(-self.value, -1.0)
    }
}

sums_and_products!(Active<D>, D: Derivative);

/// Comparisons look at values alone.
macro_rules! comparison {
    ($left:ty, $right:ty) => {
        impl<D: Derivative> PartialEq<$right> for $left {
            #[inline]
            fn eq(&self, other: &$right) -> bool {
                self.value() == other.value()
            }
        }

        impl<D: Derivative> PartialOrd<$right> for $left {
            #[inline]
            fn partial_cmp(&self, other: &$right) -> Option<Ordering> {
                let order = self.value().partial_cmp(&other.value());
                D::note_jump(|| {
                    (
                        *self - *other,
                        order.map_or(2.0, |order| f64::from(order as i8)),
                    )
                });
                order
            }
        }
    };
}

comparison!(Active<D>, Active<D>);
comparison!(Active<D>, f64);
comparison!(f64, Active<D>);

impl<D: Derivative> From<f64> for Active<D> {
    #[inline]
    fn from(value: f64) -> Self {
        Self::new(value, D::ZERO)
    }
}

impl<D: Derivative> Default for Active<D> {
    #[inline]
    fn default() -> Self {
        Self::from(0.0)
    }
}

// A model's messages read the same whichever kind of number it was running on.
impl<D> fmt::Debug for Active<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.value, f)
    }
}

impl<D> fmt::Display for Active<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.value, f)
    }
}
