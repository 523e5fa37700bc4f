//! The tables of arithmetic that IDA calls on its vectors: SUNDIALS' own, or our kernels.

use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::slice;

use super::sys::*;
use super::vector::{data_of, len_of, norm_is_waived};
use crate::kernels::Isa;
use crate::kernels::vector::{self as kernel, Cells};

/// The operations of `N_VNew_Serial` that IDAS and the Krylov solvers use.
pub(super) fn stock() -> _generic_N_Vector_Ops {
    _generic_N_Vector_Ops {
        nvgetvectorid: Some(N_VGetVectorID_Serial),
        nvspace: Some(N_VSpace_Serial),
        nvgetarraypointer: Some(N_VGetArrayPointer_Serial),
        nvsetarraypointer: Some(N_VSetArrayPointer_Serial),
        nvgetlength: Some(N_VGetLength_Serial),
        nvgetlocallength: Some(N_VGetLength_Serial),
        nvlinearsum: Some(N_VLinearSum_Serial),
        nvconst: Some(N_VConst_Serial),
        nvprod: Some(N_VProd_Serial),
        nvdiv: Some(N_VDiv_Serial),
        nvscale: Some(N_VScale_Serial),
        nvabs: Some(N_VAbs_Serial),
        nvinv: Some(N_VInv_Serial),
        nvaddconst: Some(N_VAddConst_Serial),
        nvdotprod: Some(N_VDotProd_Serial),
        nvmaxnorm: Some(N_VMaxNorm_Serial),
        nvwrmsnorm: Some(N_VWrmsNorm_Serial),
        nvwrmsnormmask: Some(N_VWrmsNormMask_Serial),
        nvmin: Some(N_VMin_Serial),
        nvwl2norm: Some(N_VWL2Norm_Serial),
        nvl1norm: Some(N_VL1Norm_Serial),
        nvcompare: Some(N_VCompare_Serial),
        nvinvtest: Some(N_VInvTest_Serial),
        nvconstrmask: Some(N_VConstrMask_Serial),
        nvminquotient: Some(N_VMinQuotient_Serial),
        // SAFETY: the table holds nothing but optional function pointers, for which zero is `None`.
        ..unsafe { std::mem::zeroed() }
    }
}

/// The length parameter of kernels that read the length from the vector.
pub(super) const ANY: usize = 0;

/// The table for vectors of `len` values. With `ordered`, sums keep SUNDIALS' order.
pub(super) fn tuned(len: usize, isa: Isa, ordered: bool) -> _generic_N_Vector_Ops {
    macro_rules! by_length {
        ($set:ident: $($fixed:literal)*) => {
            match len {
                $($fixed if ordered => $set::table::<$fixed, true>(),)*
                $($fixed => $set::table::<$fixed, false>(),)*
                _ if ordered => $set::table::<ANY, true>(),
                _ => $set::table::<ANY, false>(),
            }
        };
    }
    #[cfg(target_arch = "x86_64")]
    if isa.has_avx2() && len >= 4 {
        return by_length!(avx2: 4 5 6 7 8 9 10 11 12);
    }
    let _ = isa;
    by_length!(portable: 1 2 3 4 5 6)
}

/// # Safety
/// `vector` belongs to a live family and has data, of length `N` unless that is `ANY`. During `'v` no `&mut`
/// reference to that data exists, and no shared one if the result is written to.
#[inline(always)]
pub(super) unsafe fn cells<'v, const N: usize>(vector: N_Vector) -> Cells<'v> {
    // SAFETY: the caller's promise. `Cell<f64>` has the layout of `f64`, and may be aliased.
    unsafe {
        let len = if N == ANY { len_of(vector) } else { N };
        slice::from_raw_parts(data_of(vector).cast::<Cell<f64>>(), len)
    }
}

/// Defines each operation once, and an entry point to it for each instruction set. The bodies stay
/// outside the entry points because a closure inside one would not be inlined.
///
/// All rely on the same facts:
/// - SUNDIALS combines only vectors of one family, whose length picked `N`. The band preconditioner
///   makes two serial vectors of its own, but they meet only each other.
/// - Its arrays hold `count` entries.
/// - It does arithmetic between callbacks, when we hold no slice of any vector. There are two
///   exceptions. A `Probe` reads inputs of the running callback and writes only our scratch, and the
///   operators that the Krylov guard calls touch none of its slices except to read the weights.
/// - `tuned` hands out the AVX2 set only on a CPU that has it.
macro_rules! operations {
    ($($field:ident: fn $name:ident<$(const $constant:ident: $kind:ty),*>
        ($($argument:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {
        $(
            #[inline(always)]
            unsafe fn $name<$(const $constant: $kind),*>($($argument: $type),*) $(-> $result)? {
                // SAFETY: see `operations`.
                unsafe { $body }
            }
        )*
        entry_points!(portable, cfg(all()),
            $($field $name [$($constant $kind),*] [$($argument $type),*] [$($result)?])*);
        #[cfg(target_arch = "x86_64")]
        entry_points!(avx2, target_feature(enable = "avx2"),
            $($field $name [$($constant $kind),*] [$($argument $type),*] [$($result)?])*);
    };
}

macro_rules! entry_points {
    ($set:ident, $attribute:meta, $($field:ident $name:ident [$($constant:ident $kind:ty),*]
        [$($argument:ident $type:ty),*] [$($result:ty)?])*) => {
        mod $set {
            use super::*;

            pub fn table<const N: usize, const ORDERED: bool>() -> _generic_N_Vector_Ops {
                _generic_N_Vector_Ops {
                    $($field: Some($name::<$($constant),*>),)*
                    ..stock()
                }
            }

            $(
                #[$attribute]
                unsafe extern "C" fn $name<$(const $constant: $kind),*>($($argument: $type),*)
                    $(-> $result)?
                {
                    // SAFETY: see `operations`.
                    unsafe { super::$name::<$($constant),*>($($argument),*) }
                }
            )*
        }
    };
}

operations! {
    nvlinearsum: fn linear_sum<const N: usize>(a: f64, x: N_Vector, b: f64, y: N_Vector, z: N_Vector) {
        kernel::linear_sum(a, cells::<N>(x), b, cells::<N>(y), cells::<N>(z))
    }

    nvconst: fn constant<const N: usize>(c: f64, z: N_Vector) {
        kernel::map([], cells::<N>(z), |[]| c)
    }

    nvscale: fn scale<const N: usize>(c: f64, x: N_Vector, z: N_Vector) {
        kernel::scale(c, cells::<N>(x), cells::<N>(z))
    }

    nvprod: fn product<>(x: N_Vector, y: N_Vector, z: N_Vector) {
        kernel::map([cells::<ANY>(x), cells::<ANY>(y)], cells::<ANY>(z), |[x, y]| x * y)
    }

    nvdiv: fn quotient<>(x: N_Vector, y: N_Vector, z: N_Vector) {
        kernel::map([cells::<ANY>(x), cells::<ANY>(y)], cells::<ANY>(z), |[x, y]| x / y)
    }

    nvdotprod: fn dot<const ORDERED: bool>(x: N_Vector, y: N_Vector) -> f64 {
        kernel::sum::<2, ORDERED>([cells::<ANY>(x), cells::<ANY>(y)], |[x, y]| x * y)
    }

    nvwrmsnorm: fn norm<const N: usize, const ORDERED: bool>(x: N_Vector, w: N_Vector) -> f64 {
        if norm_is_waived(x) {
            return 0.0;
        }
        let inputs = [cells::<N>(x), cells::<N>(w)];
        let sum = kernel::sum::<2, ORDERED>(inputs, |[x, w]| (x * w) * (x * w));
        root_mean::<ORDERED>(sum, inputs[0].len())
    }

    nvwrmsnormmask: fn masked_norm<const N: usize, const ORDERED: bool>(
        x: N_Vector, w: N_Vector, mask: N_Vector
    ) -> f64 {
        if norm_is_waived(x) {
            return 0.0;
        }
        let inputs = [cells::<N>(x), cells::<N>(w), cells::<N>(mask)];
        let sum = kernel::sum::<3, ORDERED>(inputs, |[x, w, mask]| {
            if mask > 0.0 { (x * w) * (x * w) } else { 0.0 }
        });
        root_mean::<ORDERED>(sum, inputs[0].len())
    }

    nvlinearcombination: fn linear_combination<const N: usize>(
        count: c_int, c: *mut f64, x: *mut N_Vector, z: N_Vector
    ) -> SUNErrCode {
        let c = slice::from_raw_parts(c, count as usize);
        let x = slice::from_raw_parts(x, count as usize);
        kernel::linear_combination(c, #[inline(always)] |k| cells::<N>(x[k]), cells::<N>(z));
        0
    }

    nvlinearsumvectorarray: fn linear_sums<const N: usize>(
        count: c_int, a: f64, x: *mut N_Vector, b: f64, y: *mut N_Vector, z: *mut N_Vector
    ) -> SUNErrCode {
        let count = count as usize;
        let is_running = |k: usize| *y.add(k) == *z.add(k - 1);
        if N != ANY && a == 1.0 && b == 1.0 && (1..count).all(is_running) {
            let terms = (0..count).map(|k| (cells::<N>(*x.add(k)), cells::<N>(*z.add(k))));
            kernel::running_sums::<N>(cells::<N>(*y), terms);
            return 0;
        }
        // IDA feeds each result into the next sum, so they go in order, and on long vectors a piece
        // at a time, while that piece is in the cache.
        for piece in pieces::<N>(*z) {
            for k in 0..count {
                let (x, y, z) = (cells::<N>(*x.add(k)), cells::<N>(*y.add(k)), cells::<N>(*z.add(k)));
                kernel::linear_sum(a, &x[piece.clone()], b, &y[piece.clone()], &z[piece.clone()]);
            }
        }
        0
    }

    nvscalevectorarray: fn scales<const N: usize>(
        count: c_int, c: *mut f64, x: *mut N_Vector, z: *mut N_Vector
    ) -> SUNErrCode {
        for k in 0..count as usize {
            kernel::scale(*c.add(k), cells::<N>(*x.add(k)), cells::<N>(*z.add(k)));
        }
        0
    }
}

#[inline(always)]
fn root_mean<const ORDERED: bool>(sum: f64, len: usize) -> f64 {
    match ORDERED {
        true => (sum / len as f64).sqrt(),
        // The reciprocal does not wait for the sum.
        false => (sum * (len as f64).recip()).sqrt(),
    }
}

/// The indices of `vector`, in pieces that fit the first-level cache several times.
///
/// # Safety
/// As for [`cells`].
#[inline(always)]
unsafe fn pieces<const N: usize>(vector: N_Vector) -> impl Iterator<Item = Range<usize>> {
    const PIECE: usize = 1024;
    // SAFETY: the caller's promise.
    let len = unsafe { cells::<N>(vector) }.len();
    (0..len.div_ceil(PIECE)).map(move |k| k * PIECE..len.min((k + 1) * PIECE))
}
