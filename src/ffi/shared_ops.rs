//! The operations on a vector that ranks share: those that give one number combine their parts.

use super::sys::*;
use super::vector::{len_of, team_of};
use super::vector_ops::{ANY, cells};
use crate::kernels::vector::sum;

/// Takes the rest from `local`. With `ordered`, the bits are those of SUNDIALS' parallel vector on
/// up to two ranks; on more, that leaves the order of the ranks' sums to MPI.
pub(super) fn over(local: _generic_N_Vector_Ops, ordered: bool) -> _generic_N_Vector_Ops {
    fn with<const ORDERED: bool>(local: _generic_N_Vector_Ops) -> _generic_N_Vector_Ops {
        _generic_N_Vector_Ops {
            nvgetlength: Some(length),
            nvdotprod: Some(dot::<ORDERED>),
            nvwrmsnorm: Some(norm::<ORDERED>),
            nvwrmsnormmask: Some(masked_norm::<ORDERED>),
            nvmaxnorm: Some(max_norm),
            nvmin: Some(min),
            nvminquotient: Some(min_quotient),
            nvconstrmask: Some(constraint_mask),
            ..local
        }
    }
    match ordered {
        true => with::<true>(local),
        false => with::<false>(local),
    }
}

/// The facts of `vector_ops::operations` hold here too.
macro_rules! reductions {
    ($(fn $name:ident$(<const $constant:ident>)?($($vector:ident),*) -> $result:ty $body:block)*) => {$(
        unsafe extern "C" fn $name$(<const $constant: bool>)?($($vector: N_Vector),*) -> $result {
            // SAFETY: see `reductions`.
            unsafe { $body }
        }
    )*};
}

reductions! {
    fn length(x) -> sunindextype {
        team_of(x).global_len(len_of(x)) as sunindextype
    }

    fn dot<const ORDERED>(x, y) -> f64 {
        team_of(x).sum(sum::<2, ORDERED>([x, y].map(|v| cells::<ANY>(v)), |[x, y]| x * y))
    }

    fn norm<const ORDERED>(x, w) -> f64 {
        let part = sum::<2, ORDERED>([x, w].map(|v| cells::<ANY>(v)), |[x, w]| (x * w) * (x * w));
        (team_of(x).sum(part) / length(x) as f64).sqrt()
    }

    fn masked_norm<const ORDERED>(x, w, mask) -> f64 {
        let part = sum::<3, ORDERED>([x, w, mask].map(|v| cells::<ANY>(v)), |[x, w, mask]| {
            if mask > 0.0 { (x * w) * (x * w) } else { 0.0 }
        });
        (team_of(x).sum(part) / length(x) as f64).sqrt()
    }

    fn max_norm(x) -> f64 {
        team_of(x).max(N_VMaxNorm_Serial(x))
    }

    fn min(x) -> f64 {
        team_of(x).min(N_VMin_Serial(x))
    }

    fn min_quotient(x, y) -> f64 {
        team_of(x).min(N_VMinQuotient_Serial(x, y))
    }

    fn constraint_mask(codes, x, mask) -> std::ffi::c_int {
        team_of(x).all(N_VConstrMask_Serial(codes, x, mask) != 0).into()
    }
}
