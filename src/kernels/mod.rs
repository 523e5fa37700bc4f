//! Tuned vector operations and factorisations. Nothing here knows a SUNDIALS type.

/// Evaluates `$fixed` with `$name` a constant equal to `$size` if that is listed, else `$other`.
macro_rules! with_constant {
    ($size:expr, $name:ident in [$($value:literal)*] => $fixed:expr, _ => $other:expr) => {
        match $size {
            $($value => {
                const $name: usize = $value;
                $fixed
            })*
            _ => $other,
        }
    };
}

mod gmres;
mod gmres_series;
pub(crate) mod gram_schmidt;
mod ilu;
mod isa;
mod lu;
pub(crate) mod passes;
mod pattern_lu;
pub(crate) mod straight_line;
pub(crate) mod vector;

pub(crate) use gmres::{Gmres, GmresGoal, Reached, norm};
pub(crate) use gmres_series::GmresSeries;
pub(crate) use ilu::Ilu;
pub(crate) use isa::Isa;
pub(crate) use lu::{LeanLu, StoredLu};
pub(crate) use pattern_lu::{FactorError, PatternLu};
