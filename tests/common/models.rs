//! Short ways to write a model.

use sundials_ida::Scalar;

/// A model from the body of its residual.
#[macro_export]
macro_rules! model {
    (|$t:ident, $y:ident, $yp:ident, $p:ident, $r:ident| $body:block) => {{
        struct Local;
        impl sundials_ida::Model for Local {
            #[allow(unused_variables)]
            fn residual<S: sundials_ida::Scalar>(&self, $t: S, $y: &[S], $yp: &[S], $p: &[S], $r: &mut [S]) -> sundials_ida::anyhow::Result<()> {
                $body
                Ok(())
            }
        }
        sundials_ida::Ida::autodiff(Local)
    }};
}

/// An objective that is the integral of an expression.
#[macro_export]
macro_rules! integral {
    (|$y:ident| $body:expr) => {
        $crate::integral!(|_t, $y, _p| $body)
    };
    (|$t:ident, $y:ident, $p:ident| $body:expr) => {{
        struct Local;
        impl sundials_ida::Objective for Local {
            fn integrand<S: sundials_ida::Scalar>(&self, $t: f64, $y: &[S], $p: &[S]) -> S {
                $body
            }
        }
        Local
    }};
}

/// 1 or 0.
pub fn on<S: Scalar>(condition: bool) -> S {
    S::from(f64::from(condition))
}
