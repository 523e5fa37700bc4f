//! A `SUNMatrix` over memory of ours, since SUNDIALS' constructors do not check their allocations.

use std::ptr::{self, NonNull};
use std::slice;

use super::sys::*;
use crate::jacobian::Layout;
use crate::memory::{self, OutOfMemory};

pub(super) struct Matrix(NonNull<MatrixNode>);

/// Begins with the C object, so a `SUNMatrix` of ours leads to its node.
#[repr(C)]
struct MatrixNode {
    matrix: _generic_SUNMatrix,
    ops: _generic_SUNMatrix_Ops,
    dense: _SUNMatrixContent_Dense,
    band: _SUNMatrixContent_Band,
    id: SUNMatrix_ID,
    /// Own the memory that `dense` and `band` point to, and are not used otherwise.
    storage: (Vec<f64>, Vec<*mut f64>),
}

impl Matrix {
    /// Without a layout the matrix is empty: a stand-in for one that the solver keeps itself.
    pub fn new(n: usize, layout: Option<Layout>, context: SUNContext) -> Result<Self, OutOfMemory> {
        let (id, lower, upper) = match layout {
            Some(Layout::Dense) => (SUNMatrix_ID_SUNMATRIX_DENSE, 0, 0),
            Some(Layout::Band { lower, upper }) => (SUNMatrix_ID_SUNMATRIX_BAND, lower, upper),
            None => (SUNMatrix_ID_SUNMATRIX_CUSTOM, 0, 0),
        };
        assert!(lower.max(upper) < n, "the band is wider than the matrix");
        let len = layout.map_or(0, |layout| layout.len(n));
        let column_len = len / n;

        // Up to seven more, to begin on a cache line.
        let mut values = memory::filled(0.0, len.saturating_add(7))?;
        let start = values.as_mut_ptr();
        let data = start.wrapping_add(start.align_offset(64).min(7));
        let column_count = layout.map_or(0, |_| n);
        let mut columns = memory::with_capacity(column_count)?;
        columns.extend((0..column_count).map(|j| data.wrapping_add(j * column_len)));
        let cols = columns.as_mut_ptr();

        let index = |count: usize| count as sunindextype;
        let node = Box::into_raw(Box::new(MatrixNode {
            matrix: _generic_SUNMatrix {
                content: ptr::null_mut(),
                ops: ptr::null_mut(),
                sunctx: context,
            },
            ops: _generic_SUNMatrix_Ops {
                getid: Some(identify),
                zero: Some(zero),
                // SAFETY: the table holds only optional function pointers; zero is `None`.
                ..unsafe { std::mem::zeroed() }
            },
            dense: _SUNMatrixContent_Dense {
                M: index(n),
                N: index(n),
                data,
                ldata: index(len),
                cols,
            },
            band: _SUNMatrixContent_Band {
                M: index(n),
                N: index(n),
                ldim: index(column_len),
                mu: index(upper),
                ml: index(lower),
                s_mu: index(lower + upper),
                data,
                ldata: index(len),
                cols,
            },
            id,
            storage: (values, columns),
        }));
        // SAFETY: the node was just allocated, and stays where it is until `drop`.
        unsafe {
            (*node).matrix.ops = &raw mut (*node).ops;
            (*node).matrix.content = match layout {
                Some(Layout::Band { .. }) => (&raw mut (*node).band).cast(),
                _ => (&raw mut (*node).dense).cast(),
            };
            Ok(Self(NonNull::new_unchecked(node)))
        }
    }

    pub fn raw(&self) -> SUNMatrix {
        self.0.as_ptr().cast()
    }
}

impl Drop for Matrix {
    fn drop(&mut self) {
        // SAFETY: the node came from a box, and IDA never destroys a matrix that it was given.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// # Safety
/// `matrix` is a live [`Matrix`], whose values nothing else touches during `'m`.
#[inline]
pub(super) unsafe fn entries<'m>(matrix: SUNMatrix) -> &'m mut [f64] {
    // SAFETY: the caller's promise; `dense` describes the storage whatever the layout.
    unsafe {
        let content = &(*matrix.cast::<MatrixNode>()).dense;
        slice::from_raw_parts_mut(content.data, content.ldata as usize)
    }
}

unsafe extern "C" fn identify(matrix: SUNMatrix) -> SUNMatrix_ID {
    // SAFETY: only a node's table holds this function.
    unsafe { (*matrix.cast::<MatrixNode>()).id }
}

unsafe extern "C" fn zero(matrix: SUNMatrix) -> SUNErrCode {
    // SAFETY: only a node's table holds this function, and IDA calls it between callbacks.
    unsafe { entries(matrix) }.fill(0.0);
    0
}
