//! The tables of arithmetic that IDA calls on its vectors: SUNDIALS' own, or our kernels.

use std::cell::Cell;
use std::ffi::c_int;
use std::slice;

use super::sys::*;
use super::vector::{data_of, len_of};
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
const ANY: usize = 0;

/// The table for vectors of `len` values. With `ordered`, sums keep SUNDIALS' order.
pub(super) fn tuned(len: usize, isa: Isa, ordered: bool) -> _generic_N_Vector_Ops {
    macro_rules! by_length {
        ($set:ident: $($fixed:literal)*) => {
            match len {
                $($fixed => $set::table::<$fixed, true>(),)*
                _ if ordered || len < 64 => $set::table::<ANY, true>(),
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
/// `vector` is live and has data, of length `N` unless that is `ANY`. During `'v` no Rust reference
/// to that data exists but those from this function.
#[inline(always)]
unsafe fn cells<'v, const N: usize>(vector: N_Vector) -> Cells<'v> {
    // SAFETY: the caller's promise. `Cell<f64>` has the layout of `f64`, and may be aliased.
    unsafe {
        let len = if N == ANY { len_of(vector) } else { N };
        slice::from_raw_parts(data_of(vector).cast::<Cell<f64>>(), len)
    }
}

/// As `SUNRsqrt(sum / n)`; a sum of squares is never negative.
#[inline(always)]
fn root_mean(sum: f64, n: usize) -> f64 {
    (sum / n as f64).sqrt()
}

/// Defines the entry points, compiled with the given attributes.
///
/// All rely on the same facts. SUNDIALS combines only vectors of one family, whose length picked
/// `N`; its arrays hold `count` entries; and it does arithmetic only between callbacks, when we hold
/// no slice of any vector. `tuned` hands out the AVX2 set only on a CPU that has it.
macro_rules! entry_points {
    ($set:ident $(, #[$attribute:meta])?) => {
        mod $set {
            use super::*;

            pub fn table<const N: usize, const ORDERED: bool>() -> _generic_N_Vector_Ops {
                _generic_N_Vector_Ops {
                    nvlinearsum: Some(linear_sum::<N>),
                    nvconst: Some(constant::<N>),
                    nvscale: Some(scale::<N>),
                    nvprod: Some(product),
                    nvdiv: Some(quotient),
                    nvdotprod: Some(dot::<ORDERED>),
                    nvwrmsnorm: Some(norm::<N, ORDERED>),
                    nvwrmsnormmask: Some(masked_norm::<N, ORDERED>),
                    nvlinearcombination: Some(linear_combination::<N>),
                    nvlinearsumvectorarray: Some(linear_sums::<N>),
                    nvscalevectorarray: Some(scales::<N>),
                    ..stock()
                }
            }

            $(#[$attribute])?
            unsafe extern "C" fn linear_sum<const N: usize>(
                a: f64, x: N_Vector, b: f64, y: N_Vector, z: N_Vector,
            ) {
                // SAFETY: see `entry_points`.
                unsafe { kernel::linear_sum(a, cells::<N>(x), b, cells::<N>(y), cells::<N>(z)) }
            }

            $(#[$attribute])?
            unsafe extern "C" fn constant<const N: usize>(c: f64, z: N_Vector) {
                // SAFETY: see `entry_points`.
                kernel::map([], unsafe { cells::<N>(z) }, |[]| c);
            }

            $(#[$attribute])?
            unsafe extern "C" fn scale<const N: usize>(c: f64, x: N_Vector, z: N_Vector) {
                // SAFETY: see `entry_points`.
                unsafe { kernel::scale(c, cells::<N>(x), cells::<N>(z)) }
            }

            $(#[$attribute])?
            unsafe extern "C" fn product(x: N_Vector, y: N_Vector, z: N_Vector) {
                // SAFETY: see `entry_points`.
                let (x, y, z) = unsafe { (cells::<ANY>(x), cells::<ANY>(y), cells::<ANY>(z)) };
                kernel::map([x, y], z, |[x, y]| x * y);
            }

            $(#[$attribute])?
            unsafe extern "C" fn quotient(x: N_Vector, y: N_Vector, z: N_Vector) {
                // SAFETY: see `entry_points`.
                let (x, y, z) = unsafe { (cells::<ANY>(x), cells::<ANY>(y), cells::<ANY>(z)) };
                kernel::map([x, y], z, |[x, y]| x / y);
            }

            $(#[$attribute])?
            unsafe extern "C" fn dot<const ORDERED: bool>(x: N_Vector, y: N_Vector) -> f64 {
                // SAFETY: see `entry_points`.
                let inputs = unsafe { [cells::<ANY>(x), cells::<ANY>(y)] };
                kernel::sum::<2, ORDERED>(inputs, |[x, y]| x * y)
            }

            $(#[$attribute])?
            unsafe extern "C" fn norm<const N: usize, const ORDERED: bool>(
                x: N_Vector, w: N_Vector,
            ) -> f64 {
                // SAFETY: see `entry_points`.
                let inputs = unsafe { [cells::<N>(x), cells::<N>(w)] };
                let sum = kernel::sum::<2, ORDERED>(inputs, |[x, w]| (x * w) * (x * w));
                root_mean(sum, inputs[0].len())
            }

            $(#[$attribute])?
            unsafe extern "C" fn masked_norm<const N: usize, const ORDERED: bool>(
                x: N_Vector, w: N_Vector, mask: N_Vector,
            ) -> f64 {
                // SAFETY: see `entry_points`.
                let inputs = unsafe { [cells::<N>(x), cells::<N>(w), cells::<N>(mask)] };
                let sum = kernel::sum::<3, ORDERED>(inputs, |[x, w, mask]| {
                    if mask > 0.0 { (x * w) * (x * w) } else { 0.0 }
                });
                root_mean(sum, inputs[0].len())
            }

            $(#[$attribute])?
            unsafe extern "C" fn linear_combination<const N: usize>(
                count: c_int, c: *mut f64, x: *mut N_Vector, z: N_Vector,
            ) -> SUNErrCode {
                // SAFETY: see `entry_points`; the kernel asks only for terms below `count`.
                unsafe {
                    let c = slice::from_raw_parts(c, count as usize);
                    kernel::linear_combination(c, |k| cells::<N>(*x.add(k)), cells::<N>(z));
                }
                0
            }

            $(#[$attribute])?
            unsafe extern "C" fn linear_sums<const N: usize>(
                count: c_int, a: f64, x: *mut N_Vector, b: f64, y: *mut N_Vector, z: *mut N_Vector,
            ) -> SUNErrCode {
                // In order: IDA feeds each result into the next sum.
                for k in 0..count as usize {
                    // SAFETY: see `entry_points`.
                    let [x, y, z] = [x, y, z].map(|array| unsafe { cells::<N>(*array.add(k)) });
                    kernel::linear_sum(a, x, b, y, z);
                }
                0
            }

            $(#[$attribute])?
            unsafe extern "C" fn scales<const N: usize>(
                count: c_int, c: *mut f64, x: *mut N_Vector, z: *mut N_Vector,
            ) -> SUNErrCode {
                for k in 0..count as usize {
                    // SAFETY: see `entry_points`.
                    unsafe { kernel::scale(*c.add(k), cells::<N>(*x.add(k)), cells::<N>(*z.add(k))) }
                }
                0
            }
        }
    };
}

entry_points!(portable);
#[cfg(target_arch = "x86_64")]
entry_points!(avx2, #[target_feature(enable = "avx2")]);
