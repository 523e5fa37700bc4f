//! The storage of every `N_Vector` that IDA uses.
//!
//! The vectors have the layout of SUNDIALS' serial ones, so its arithmetic works on them, but we
//! allocate them. That makes them start as zeros, lets a refused allocation be reported, and keeps
//! the temporaries of a second run from being allocated again.

use std::cell::Cell;
use std::ptr::{self, NonNull};
use std::slice;

use super::order_vote::OrderVote;
use super::sys::*;
use crate::memory::{self, OutOfMemory};
use crate::team::Team;

/// All the vectors of one length in one integrator. It owns them, including those that C has
/// cloned, and frees them together.
pub(super) struct Family(NonNull<Pool>);

/// Begins with the table that each vector points to, so a vector leads to its pool.
#[repr(C)]
struct Pool {
    ops: Cell<_generic_N_Vector_Ops>,
    context: SUNContext,
    len: usize,
    /// The ranks that hold the rest of each vector.
    team: Team,
    /// The first vector made, which is never handed back.
    first: Cell<N_Vector>,
    /// An allocation has failed, and some vector shares the data of `first`.
    starved: Cell<bool>,
    /// See [`Family::waive_next_norm`].
    waived: Cell<N_Vector>,
    vote: OrderVote,
    /// The head of a chain through all nodes, which unlike a list needs no allocation to grow.
    newest: Cell<*mut VectorNode>,
    count: Cell<usize>,
    /// Vectors that C has destroyed: those without data of their own, and those with.
    spare: [Cell<*mut VectorNode>; 2],
}

#[repr(C)]
struct VectorNode {
    vector: _generic_N_Vector,
    content: _N_VectorContent_Serial,
    storage: Vec<f64>,
    older: *mut VectorNode,
    next_spare: *mut VectorNode,
}

impl Family {
    /// `arithmetic` supplies the operations on values.
    pub fn new(
        len: usize,
        arithmetic: _generic_N_Vector_Ops,
        team: Team,
        context: SUNContext,
    ) -> Result<Self, OutOfMemory> {
        let ops = _generic_N_Vector_Ops {
            nvclone: Some(clone),
            nvcloneempty: Some(clone_empty),
            nvdestroy: Some(destroy),
            ..arithmetic
        };
        let family = Self(NonNull::from(Box::leak(Box::new(Pool {
            ops: Cell::new(ops),
            context,
            len,
            team,
            first: Cell::new(ptr::null_mut()),
            starved: Cell::new(false),
            waived: Cell::new(ptr::null_mut()),
            vote: OrderVote::new(arithmetic),
            newest: Cell::new(ptr::null_mut()),
            count: Cell::new(0),
            spare: [const { Cell::new(ptr::null_mut()) }; 2],
        }))));
        let first = family.vector()?;
        family.pool().first.set(first);
        Ok(family)
    }

    fn pool(&self) -> &Pool {
        // SAFETY: the pool lives until `drop`, and is only ever shared.
        unsafe { self.0.as_ref() }
    }

    pub fn len(&self) -> usize {
        self.pool().len
    }

    pub fn team(&self) -> &Team {
        &self.pool().team
    }

    /// The vector that the family was made with.
    pub fn first(&self) -> N_Vector {
        self.pool().first.get()
    }

    /// A new vector, valid as long as the family.
    pub fn vector(&self) -> Result<N_Vector, OutOfMemory> {
        // SAFETY: the pointer is that of the live pool.
        let vector = unsafe { take(self.0.as_ptr(), true) };
        self.check().map(|()| vector)
    }

    /// If the next norm taken is that of `vector`, our kernels may answer 0 without adding it up.
    #[inline]
    pub fn waive_next_norm(&self, vector: Option<N_Vector>) {
        self.pool().waived.set(vector.unwrap_or(ptr::null_mut()));
    }

    /// How many vectors have been made.
    pub fn count(&self) -> usize {
        self.pool().count.get()
    }

    /// The vector that was made when `count` was `number`.
    pub fn numbered(&self, number: usize) -> N_Vector {
        let mut node = self.pool().newest.get();
        for _ in number + 1..self.count() {
            // SAFETY: the chain holds `count` nodes, which live as long as the pool.
            node = unsafe { (*node).older };
        }
        node.cast()
    }

    /// Sends the norms through the [`OrderVote`] with these `estimates`, or takes them straight again.
    pub fn floor_norms_of(&self, estimates: Option<N_Vector>) {
        unsafe extern "C" fn norm(x: N_Vector, weights: N_Vector) -> f64 {
            // SAFETY: as in `clone`; the arguments are those of a norm.
            unsafe { (*(*x).ops.cast::<Pool>()).vote.norm(x, weights, None) }
        }
        unsafe extern "C" fn masked(x: N_Vector, weights: N_Vector, mask: N_Vector) -> f64 {
            // SAFETY: as in `norm`.
            unsafe { (*(*x).ops.cast::<Pool>()).vote.norm(x, weights, Some(mask)) }
        }
        let Pool { ops, vote, .. } = self.pool();
        vote.estimates.set(estimates.unwrap_or(ptr::null_mut()));
        let mut table = ops.get();
        (table.nvwrmsnorm, table.nvwrmsnormmask) = match estimates {
            Some(_) => (Some(norm as _), Some(masked as _)),
            None => (vote.arithmetic.nvwrmsnorm, vote.arithmetic.nvwrmsnormmask),
        };
        ops.set(table);
    }

    /// Fails if any allocation has. From then on vectors overlap, so their values mean nothing and
    /// must not be lent out as slices.
    #[inline]
    pub fn check(&self) -> Result<(), OutOfMemory> {
        match self.pool().starved.get() {
            false => Ok(()),
            true => Err(OutOfMemory::of::<f64>(self.len())),
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        // SAFETY: the pool and its nodes came from boxes that nothing else frees, and `Integrator`
        // has already dropped every C object that holds a vector.
        unsafe {
            let pool = Box::from_raw(self.0.as_ptr());
            let mut node = pool.newest.get();
            while !node.is_null() {
                node = Box::from_raw(node).older;
            }
        }
    }
}

/// A spare vector or a new one. It never returns null, which SUNDIALS' release build would not
/// notice: without memory for the data it shares that of the first vector, and marks the pool as
/// starved. The small header cannot be refused, so callers that need many rehearse first.
///
/// # Safety
/// `pool_address` is that of a live pool.
unsafe fn take(pool_address: *mut Pool, with_data: bool) -> N_Vector {
    // SAFETY: the caller's promise.
    let pool = unsafe { &*pool_address };
    let spare = &pool.spare[usize::from(with_data)];
    if let Some(node) = NonNull::new(spare.get()) {
        // SAFETY: a spare node is live, and nobody else is using it.
        spare.set(unsafe { node.as_ref() }.next_spare);
        return node.as_ptr().cast();
    }

    let number = pool.count.replace(pool.count.get() + 1);
    let mut storage = Vec::new();
    let mut data = ptr::null_mut();
    if with_data {
        // Long vectors would all begin at the same offset in a page, and so compete for cache sets.
        let stagger = if pool.len < 512 { 0 } else { 8 * (number % 32) };
        if !pool.starved.get()
            && let Ok(zeros) = zeroed(pool.len + stagger + 7)
        {
            storage = zeros;
            let start = storage.as_mut_ptr();
            data = start.wrapping_add(stagger + start.align_offset(64).min(7));
        } else {
            pool.starved.set(true);
            if !pool.first.get().is_null() {
                // SAFETY: the first vector lives as long as the pool.
                data = unsafe { data_of(pool.first.get()) };
            }
        }
    }
    let node = Box::into_raw(Box::new(VectorNode {
        vector: _generic_N_Vector {
            content: ptr::null_mut(),
            ops: pool_address.cast(),
            sunctx: pool.context,
        },
        content: _N_VectorContent_Serial {
            length: pool.len as sunindextype,
            own_data: 0,
            data,
        },
        storage,
        older: pool.newest.get(),
        next_spare: ptr::null_mut(),
    }));
    // SAFETY: the node was just allocated, and stays where it is.
    unsafe { (*node).vector.content = (&raw mut (*node).content).cast() };
    pool.newest.set(node);
    node.cast()
}

/// Storage for one vector. Every step streams through dozens of them, so on Linux long ones ask for
/// huge pages, which saves most page faults and TLB misses.
fn zeroed(len: usize) -> Result<Vec<f64>, OutOfMemory> {
    let mut storage = memory::with_capacity::<f64>(len)?;
    #[cfg(target_os = "linux")]
    {
        use std::ffi::{c_int, c_void};
        unsafe extern "C" {
            fn madvise(start: *mut c_void, len: usize, advice: c_int) -> c_int;
        }
        const MADV_HUGEPAGE: c_int = 14;
        const HUGE_PAGE: usize = 2 << 20;
        let start = storage.as_mut_ptr().cast::<u8>();
        let skipped = start.align_offset(HUGE_PAGE);
        let whole_pages = (len * size_of::<f64>()).saturating_sub(skipped) / HUGE_PAGE;
        if whole_pages > 0 {
            // SAFETY: the range lies within the allocation, and this advice changes no contents. If
            // it is refused, nothing is lost.
            unsafe {
                madvise(
                    start.add(skipped).cast(),
                    whole_pages * HUGE_PAGE,
                    MADV_HUGEPAGE,
                )
            };
        }
    }
    storage.resize(len, 0.0);
    Ok(storage)
}

unsafe extern "C" fn clone(model: N_Vector) -> N_Vector {
    // SAFETY: only a pool's table holds this function, and that table is the start of the pool.
    unsafe { take((*model).ops.cast(), true) }
}

unsafe extern "C" fn clone_empty(model: N_Vector) -> N_Vector {
    // SAFETY: as in `clone`.
    unsafe { take((*model).ops.cast(), false) }
}

unsafe extern "C" fn destroy(vector: N_Vector) {
    let node = vector.cast::<VectorNode>();
    // SAFETY: as in `clone`; and such a vector is the start of its node, which C has now given up.
    unsafe {
        let pool = &*(*vector).ops.cast::<Pool>();
        let with_data = (*node).storage.capacity() > 0;
        (*node).next_spare = pool.spare[usize::from(with_data)].replace(node);
    }
}

/// # Safety
/// `vector` belongs to a family that lives during `'v`.
pub(super) unsafe fn team_of<'v>(vector: N_Vector) -> &'v Team {
    // SAFETY: the caller's promise; the table of such a vector is the start of its pool.
    unsafe { &(*(*vector).ops.cast::<Pool>()).team }
}

/// See [`Family::waive_next_norm`].
///
/// # Safety
/// `vector` belongs to a live family.
#[inline(always)]
pub(super) unsafe fn norm_is_waived(vector: N_Vector) -> bool {
    // SAFETY: the caller's promise; the table of such a vector is the start of its pool.
    let pool = unsafe { &*(*vector).ops.cast::<Pool>() };
    pool.waived.replace(ptr::null_mut()) == vector
}

/// # Safety
/// `vector` belongs to a live family.
#[inline(always)]
pub(super) unsafe fn data_of(vector: N_Vector) -> *mut f64 {
    // SAFETY: the caller's promise; such a vector is the start of its node.
    unsafe { (*vector.cast::<VectorNode>()).content.data }
}

/// # Safety
/// As for [`data_of`].
#[inline(always)]
pub(super) unsafe fn len_of(vector: N_Vector) -> usize {
    // SAFETY: as in `data_of`.
    unsafe { (*vector.cast::<VectorNode>()).content.length as usize }
}

/// # Safety
/// `vector` belongs to a family and has data, which nothing writes during `'v`.
#[inline(always)]
pub(super) unsafe fn values<'v>(vector: N_Vector) -> &'v [f64] {
    // SAFETY: the caller's promise; a family's data is initialised from the start.
    unsafe { slice::from_raw_parts(data_of(vector), len_of(vector)) }
}

/// # Safety
/// `vector` belongs to a family and has data, which nothing else touches during `'v`.
#[inline(always)]
pub(super) unsafe fn values_mut<'v>(vector: N_Vector) -> &'v mut [f64] {
    // SAFETY: as in `values`.
    unsafe { slice::from_raw_parts_mut(data_of(vector), len_of(vector)) }
}
