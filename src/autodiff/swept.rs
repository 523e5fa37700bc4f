//! A number that is followed over an interval of time, so that a branch can tell whether it may
//! switch anywhere within.
//!
//! The model sees only the value at the start, and takes that value's branches. Because the line
//! between the ends is carried exactly, the bounds tighten with the square of the interval.

use std::cmp::Ordering;
use std::f64::consts::PI;
use std::fmt;
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg};
use std::ops::{Rem, RemAssign, Sub, SubAssign};

use super::active::chain;
use super::outlook::{Kinds, count_jump, is_clear, note_peek, report};
use super::scalar::{Scalar, Sealed, continuous_functions, rounding_functions, sums_and_products};

#[derive(Clone, Copy, Default)]
pub(crate) struct Swept {
    pub(super) start: f64,
    /// What it would be at the end, if no jump switched.
    pub(super) end: f64,
    /// The height of a parabola that bounds how far it strays from the line between the two.
    pub(super) slack: f64,
    /// [`Self::TIME`] and [`Self::STATE`], if it depends on them.
    pub(super) sources: u8,
}

impl Swept {
    pub(super) const TIME: u8 = 1;
    pub(super) const STATE: u8 = 2;

    #[inline]
    fn with(self, other: Self, operation: impl Fn(f64, f64) -> f64, slack: f64) -> Self {
        Self {
            start: operation(self.start, other.start),
            end: operation(self.end, other.end),
            slack,
            sources: self.sources | other.sources,
        }
    }

    /// A sum or a difference.
    #[inline]
    fn linear(self, other: Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        self.with(other, operation, self.slack + other.slack)
    }

    #[inline]
    fn change(self) -> f64 {
        (self.end - self.start).abs()
    }

    /// The largest size on the line.
    #[inline]
    fn size(self) -> f64 {
        self.start.abs().max(self.end.abs())
    }

    fn range(self) -> [f64; 2] {
        let (low, high) = (self.start.min(self.end), self.start.max(self.end));
        [low - self.slack, high + self.slack]
    }

    /// A function whose slope is monotonic on either side of zero.
    #[inline]
    fn curve(self, function: impl Fn(f64) -> f64, slope: impl Fn(f64) -> f64) -> Self {
        if self.start == self.end && self.slack == 0.0 {
            let value = function(self.start);
            return self.with(self, |_, _| value, 0.0);
        }
        let [low, high] = self.range();
        let (first, last) = (slope(low), slope(high));
        let middle = if low < 0.0 && high > 0.0 {
            slope(0.0)
        } else {
            first
        };
        let (least, most) = (first.min(last).min(middle), first.max(last).max(middle));
        let steepest = least.abs().max(most.abs());
        let slack = chain(0.25 * (most - least), self.change()) + chain(steepest, self.slack);
        let slack = if (first + last).is_nan() {
            f64::INFINITY
        } else {
            slack
        };
        self.with(self, |x, _| function(x), slack)
    }

    /// The sine or the cosine.
    #[inline]
    fn wave(self, function: impl Fn(f64) -> f64) -> Self {
        let slack = self.change() * (0.125 * self.change()).min(1.0) + self.slack;
        self.with(self, |x, _| function(x), slack)
    }

    /// Reports a branch that switches where `self` changes sign.
    #[inline]
    fn branch(self, jump: bool, flips: bool) {
        if self.sources != 0 {
            let kind = Kinds::of(jump, self.sources & Self::STATE != 0);
            report(kind, [self.start, self.end], self.slack, flips);
        }
    }

    /// Reports where a function of time alone passes ± `reach`. Between such times a smooth pulse may
    /// rise and fall, with nothing to show for it outside.
    #[inline]
    fn flanks(self, reach: f64) {
        for gap in [self - reach, self + reach]
            .into_iter()
            .filter(|_| self.sources == Self::TIME)
        {
            let flips = (gap.start < 0.0) != (gap.end < 0.0);
            report(Kinds::FLANKS, [gap.start, gap.end], gap.slack, flips);
        }
    }

    #[inline]
    fn compare<T: PartialEq>(self, other: Self, test: impl Fn(&f64, &f64) -> T) -> T {
        let outcome = test(&self.start, &other.start);
        count_jump();
        (self - other).branch(true, outcome != test(&self.end, &other.end));
        outcome
    }

    /// `self` or `other`, whichever `pick` gives; it gives `self` where their gap has `sign`.
    #[inline]
    fn kink(self, other: Self, sign: f64, pick: impl Fn(f64, f64) -> f64) -> Self {
        let gap = self - other;
        let keeps = [sign * gap.start >= 0.0, sign * gap.end >= 0.0];
        gap.branch(false, keeps[0] != keeps[1]);
        let is_clear = is_clear([gap.start, gap.end], gap.slack);
        let slack = match keeps {
            [true, true] if is_clear => self.slack,
            [false, false] if is_clear => other.slack,
            [a, b] => self.slack.max(other.slack) + chain(0.25 * f64::from(a != b), gap.change()),
        };
        self.with(other, pick, slack)
    }

    /// Reports a jump that switches where `self` leaves `low..high`.
    #[inline]
    fn stay_between(self, [low, high]: [f64; 2], flips: bool) {
        let falls = match flips {
            true => self.end < self.start,
            false if is_clear([self.start - high, self.end - high], self.slack) => low.is_finite(),
            false => false,
        };
        count_jump();
        (self - if falls { low } else { high }).branch(true, flips);
    }

    /// A function that keeps the value `v` over `plateau(v)`.
    #[inline]
    fn stair(self, function: impl Fn(f64) -> f64, plateau: fn(f64) -> [f64; 2]) -> Self {
        let value = function(self.start);
        self.stay_between(plateau(value), value != function(self.end));
        self.with(self, |_, _| value, 0.0)
    }
}

macro_rules! sweep_continuous {
    ($($(#[$doc:meta])* $name:ident: $slope:expr;)*) => {$(
        #[inline]
        fn $name(self) -> Self {
            let slope: fn(f64, f64) -> f64 = $slope;
            // Beyond these, the function or its inverse is within 1e-7 of a constant.
            match stringify!($name) {
                "exp" | "exp_m1" | "cosh" | "sinh" => self.flanks(16.0),
                "exp2" => self.flanks(23.0),
                "tanh" => self.flanks(8.0),
                _ => {}
            }
            match stringify!($name) {
                "sin" | "cos" => self.wave(f64::$name),
                "tan" => self.with(self, |x, _| x.tan(), (self.sin() / self.cos()).slack),
                "abs" => self.with(self, |x, _| x.abs(), self.kink(-self, 1.0, f64::max).slack),
                _ => self.curve(f64::$name, |x| slope(x, x.$name())),
            }
        }
    )*};
}

macro_rules! sweep_rounding {
    ($($(#[$doc:meta])* $name:ident: $plateau:expr;)*) => {
        $(#[inline] fn $name(self) -> Self { self.stair(f64::$name, $plateau) })*
    };
}

impl Sealed for Swept {
    type Float = f64;
}

impl Scalar for Swept {
    continuous_functions!(sweep_continuous);
    rounding_functions!(sweep_rounding);

    #[inline]
    fn value(self) -> f64 {
        note_peek();
        self.start
    }

    fn sin_cos(self) -> (Self, Self) {
        (self.wave(|x| x.sin_cos().0), self.wave(|x| x.sin_cos().1))
    }

    fn powi(self, exponent: i32) -> Self {
        let slope = |x: f64| chain(f64::from(exponent), x.powi(exponent.saturating_sub(1)));
        self.curve(|x| x.powi(exponent), slope)
    }

    fn powf(self, exponent: impl Into<Self>) -> Self {
        let exponent: Self = exponent.into();
        let e = exponent.start;
        let slack = match e == exponent.end && exponent.slack == 0.0 {
            true => self.curve(|_| 0.0, |x| chain(e, x.powf(e - 1.0))).slack,
            false => (exponent * self.ln()).exp().slack,
        };
        self.with(exponent, f64::powf, slack)
    }

    fn atan2(self, x: impl Into<Self>) -> Self {
        let x: Self = x.into();
        let slack = match x.start.abs() > self.start.abs() {
            true => (self / x).atan().slack,
            false => (x / self).atan().slack,
        };
        let mut angle = self.with(x, f64::atan2, slack);
        let wraps = (angle.end - angle.start).abs() > PI;
        if wraps {
            angle.end += (2.0 * PI).copysign(angle.start);
        }
        count_jump();
        match x.start < 0.0 && x.end < 0.0 {
            true => self.with(x, |y, _| y, self.slack).branch(true, wraps),
            false => (angle - PI.copysign(angle.start)).branch(true, wraps),
        }
        angle
    }

    fn hypot(self, other: impl Into<Self>) -> Self {
        let other: Self = other.into();
        let at_worst = self.slack + other.slack + 0.5 * (self.change() + other.change());
        let slack = (self * self + other * other).sqrt().slack;
        self.with(other, f64::hypot, slack.min(at_worst))
    }

    #[inline]
    fn min(self, other: impl Into<Self>) -> Self {
        self.kink(other.into(), -1.0, f64::min)
    }

    #[inline]
    fn max(self, other: impl Into<Self>) -> Self {
        self.kink(other.into(), 1.0, f64::max)
    }

    #[inline]
    fn clamp(self, min: impl Into<Self>, max: impl Into<Self>) -> Self {
        let (min, max): (Self, Self) = (min.into(), max.into());
        Self {
            start: Scalar::clamp(self.start, min.start, max.start),
            end: Scalar::clamp(self.end, min.end, max.end),
            ..self.max(min).min(max)
        }
    }
}

macro_rules! operator {
    ($op:ident::$method:ident, $op_assign:ident::$assign:ident, |$a:ident, $b:ident| $rule:expr) => {
        impl<Rhs: Into<Swept>> $op<Rhs> for Swept {
            type Output = Self;

            #[inline]
            fn $method(self, other: Rhs) -> Self {
                let ($a, $b): (Self, Self) = (self, other.into());
                $rule
            }
        }

        impl $op<Swept> for f64 {
            type Output = Swept;

            #[inline]
            fn $method(self, other: Swept) -> Swept {
                Swept::from(self).$method(other)
            }
        }

        impl<Rhs: Into<Swept>> $op_assign<Rhs> for Swept {
            #[inline]
            fn $assign(&mut self, other: Rhs) {
                *self = self.$method(other);
            }
        }
    };
}

operator!(Add::add, AddAssign::add_assign, |a, b| a
    .linear(b, Add::add));
operator!(Sub::sub, SubAssign::sub_assign, |a, b| a
    .linear(b, Sub::sub));
operator!(Mul::mul, MulAssign::mul_assign, |a, b| {
    let strays = chain(a.slack, b.size() + b.slack) + chain(b.slack, a.size());
    a.with(b, Mul::mul, strays + 0.25 * a.change() * b.change())
});
operator!(Div::div, DivAssign::div_assign, |a, b| {
    let slack = a.mul(b.recip()).slack;
    a.with(b, Div::div, slack)
});
operator!(Rem::rem, RemAssign::rem_assign, |a, b| {
    // The quotient as rounded may be a whole number before the remainder wraps.
    let whole = |a: f64, b: f64| ((a - a % b) / b).round();
    let (count, last) = (whole(a.start, b.start), whole(a.end, b.end));
    let plateau = [
        count - f64::from(count <= 0.0),
        count + f64::from(count >= 0.0),
    ];
    (a / b).stay_between(plateau, count != last);
    let end = a.end % b.end + (last - count) * b.end;
    let slack = a.slack + chain(count.abs(), b.slack);
    Swept {
        end,
        ..a.with(b, Rem::rem, slack)
    }
});

impl Neg for Swept {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        self.with(self, |x, _| -x, self.slack)
    }
}

sums_and_products!(Swept);

/// Equality holds for no length of time, unless it always does, so it is not watched.
macro_rules! comparison {
    ($left:ty, $right:ty) => {
        impl PartialEq<$right> for $left {
            #[inline]
            fn eq(&self, other: &$right) -> bool {
                Swept::from(*self).start == Swept::from(*other).start
            }
        }

        impl PartialOrd<$right> for $left {
            comparison!(@ $right: partial_cmp Option<Ordering>, lt bool, le bool, gt bool, ge bool);
        }
    };
    (@ $right:ty: $($method:ident $outcome:ty),*) => {$(
        #[inline]
        fn $method(&self, other: &$right) -> $outcome {
            Swept::from(*self).compare(Swept::from(*other), f64::$method)
        }
    )*};
}

comparison!(Swept, Swept);
comparison!(Swept, f64);
comparison!(f64, Swept);

impl From<f64> for Swept {
    #[inline]
    fn from(value: f64) -> Self {
        let (start, end) = (value, value);
        Self {
            start,
            end,
            ..Self::default()
        }
    }
}

impl fmt::Debug for Swept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.start, f)
    }
}

impl fmt::Display for Swept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.start, f)
    }
}
