//! Every operation other than sums and products.

use crate::autodiff::Scalar;

/// Hands `$apply` the methods of [`Scalar`] that take one argument, each with its [`Function`].
macro_rules! functions_of_one_argument {
    ($apply:ident) => {
        $apply! {
            sin Sin, cos Cos, tan Tan, asin Asin, acos Acos, atan Atan,
            sinh Sinh, cosh Cosh, tanh Tanh, asinh Asinh, acosh Acosh, atanh Atanh,
            exp Exp, exp2 Exp2, exp_m1 ExpM1, ln Ln, ln_1p Ln1p, log2 Log2, log10 Log10,
            sqrt Sqrt, cbrt Cbrt, recip Recip, abs Abs,
            signum Signum, floor Floor, ceil Ceil, round Round, trunc Trunc
        }
    };
}
pub(in crate::transform) use functions_of_one_argument;

macro_rules! define {
    ($($method:ident $function:ident),*) => {
        /// A function of one or two numbers. A comparison gives 1 or 0.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(in crate::transform) enum Function {
            $($function,)*
            Powf,
            Atan2,
            Hypot,
            Min,
            Max,
            Less,
            LessOrEqual,
            Equal,
        }

        impl Function {
            pub fn takes_one_argument(self) -> bool {
                matches!(self, $(Self::$function)|*)
            }

            /// A function of one argument ignores `b`.
            #[inline]
            pub fn apply<S: Scalar>(self, a: S, b: S) -> S {
                match self {
                    $(Self::$function => a.$method(),)*
                    Self::Powf => a.powf(b),
                    Self::Atan2 => a.atan2(b),
                    Self::Hypot => a.hypot(b),
                    Self::Min => a.min(b),
                    Self::Max => a.max(b),
                    Self::Less => S::from(f64::from(a < b)),
                    Self::LessOrEqual => S::from(f64::from(a <= b)),
                    Self::Equal => S::from(f64::from(a == b)),
                }
            }
        }
    };
}

functions_of_one_argument!(define);

impl Function {
    /// Whether it is constant between jumps.
    pub fn is_staircase(self) -> bool {
        use Function::*;
        matches!(
            self,
            Signum | Floor | Ceil | Round | Trunc | Less | LessOrEqual | Equal
        )
    }
}
