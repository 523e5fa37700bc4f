//! Records the graph of a computation, for reverse mode and for tracing.
//!
//! A scalar is `Copy + 'static`, so it cannot borrow the graph: the graph sits in a thread-local
//! while the model runs. Each recording has its own stamp, which exposes a scalar that comes from
//! another recording or was computed on another thread.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread::LocalKey;

use super::Point;
use super::active::Derivative;
use super::frame::Frame;
use crate::memory::{self, OutOfMemory};

/// A vertex of one recording: the stamp in the high half, the number in the low half.
/// Number 0 is every constant, then come `y`, `yp` and `p`, and then the nodes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Vertex(u64);

impl Vertex {
    pub const CONSTANT: Self = Self(0);
    /// The result of an operation that could not be recorded. No recording has its stamp.
    const LOST: Self = Self(1);

    #[inline]
    fn new(stamp: u32, number: usize) -> Self {
        Self(u64::from(stamp) << 32 | number as u64)
    }

    #[inline]
    fn stamp(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// Records a node on two vertices, neither of them a constant.
    #[inline(always)]
    pub fn join<W>(self, other: Self, weights: W, slot: &'static LocalKey<Slot<W>>) -> Self {
        // Unlike `with`, `try_with` is inlined. It cannot fail, as the slot has no destructor.
        slot.try_with(|graph| graph.borrow_mut().join(self, other, weights))
            .unwrap_or(Self::LOST)
    }
}

/// An operation on two earlier vertices.
pub(super) struct RecordedOperation<W> {
    pub operands: [u32; 2],
    pub weights: W,
}

/// A recording.
pub(super) struct Recording<W> {
    pub nodes: Vec<RecordedOperation<W>>,
    /// The number of the first node.
    pub first_node: usize,
    /// Odd, except in an idle slot.
    stamp: u32,
    refused: Option<OutOfMemory>,
}

/// Where the running recording is. It owns no memory between recordings, so it needs no destructor,
/// which makes it cheaper to reach, and reachable while the thread ends.
pub(super) type Slot<W> = ManuallyDrop<RefCell<Recording<W>>>;

impl<W> Default for Recording<W> {
    fn default() -> Self {
        Self::IDLE
    }
}

impl<W> Recording<W> {
    const IDLE: Self = Self {
        nodes: Vec::new(),
        first_node: 1,
        stamp: 2,
        refused: None,
    };

    pub const fn slot() -> Slot<W> {
        ManuallyDrop::new(RefCell::new(Self::IDLE))
    }

    /// The number of vertices.
    pub fn len(&self) -> usize {
        self.first_node + self.nodes.len()
    }

    /// The number of a vertex, if it is a constant or belongs to this recording.
    #[inline]
    pub fn number(&self, vertex: Vertex) -> Option<u32> {
        (vertex.stamp() == self.stamp || vertex == Vertex::CONSTANT).then_some(vertex.0 as u32)
    }

    /// Loads `at` into `frame` as the inputs of a new recording, and records what `run` does.
    #[inline]
    pub fn record<D: Derivative, R>(
        &mut self,
        slot: &'static LocalKey<Slot<W>>,
        frame: &mut Frame<D>,
        at: Point,
        input: impl Fn(Vertex) -> D,
        run: impl FnOnce(&mut Frame<D>) -> R,
    ) -> Result<R, OutOfMemory> {
        let stamp = fresh_stamp();
        let first_yp = 1 + at.y.len();
        let first_p = first_yp + at.yp.len();
        self.nodes.clear();
        (self.first_node, self.stamp, self.refused) = (first_p + at.p.len(), stamp, None);
        if self.first_node >= u32::MAX as usize {
            return Err(OutOfMemory::of::<D>(self.first_node));
        }
        frame.load(
            at,
            |i| input(Vertex::new(stamp, 1 + i)),
            |i| input(Vertex::new(stamp, first_yp + i)),
            |i| input(Vertex::new(stamp, first_p + i)),
        )?;
        let result = {
            let mut lent = OuterRecording { slot, graph: self };
            lent.swap();
            run(frame)
        };
        self.refused.map_or(Ok(result), Err)
    }

    #[inline]
    fn join(&mut self, a: Vertex, b: Vertex, weights: W) -> Vertex {
        let number = self.len();
        if a.stamp() != self.stamp
            || b.stamp() != self.stamp
            || (self.nodes.len() == self.nodes.capacity() && !self.grow())
        {
            return Vertex::LOST;
        }
        let operands = [a.0 as u32, b.0 as u32];
        self.nodes.push(RecordedOperation { operands, weights });
        Vertex::new(self.stamp, number)
    }

    #[cold]
    fn grow(&mut self) -> bool {
        let more = self.nodes.len().max(64);
        if self.len() + more >= u32::MAX as usize {
            self.refused = Some(OutOfMemory::of::<RecordedOperation<W>>(self.len() + more));
        } else if self.refused.is_none() {
            self.refused = memory::reserve(&mut self.nodes, more).err();
        }
        self.refused.is_none()
    }
}

/// A stamp that no recent recording has, on any thread.
fn fresh_stamp() -> u32 {
    /// Threads take stamps in batches, so that parallel solvers do not contend for the counter.
    const BATCH: u32 = 256;
    static UNCLAIMED: AtomicU32 = AtomicU32::new(0);
    thread_local!(static NEXT: std::cell::Cell<u32> = const { std::cell::Cell::new(0) });
    let mut next = NEXT.get();
    if next.is_multiple_of(BATCH) {
        next = UNCLAIMED.fetch_add(BATCH, Ordering::Relaxed);
    }
    NEXT.set(next.wrapping_add(2));
    next + 1
}

/// Holds the outer recording, if there is one, and puts it back even if the model panics.
struct OuterRecording<'g, W: 'static> {
    slot: &'static LocalKey<Slot<W>>,
    graph: &'g mut Recording<W>,
}

impl<W> OuterRecording<'_, W> {
    #[inline]
    fn swap(&mut self) {
        self.slot
            .with(|slot| mem::swap(&mut *slot.borrow_mut(), self.graph));
    }
}

impl<W> Drop for OuterRecording<'_, W> {
    #[inline]
    fn drop(&mut self) {
        self.swap();
    }
}
