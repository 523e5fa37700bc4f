//! The numbers that record a graph as they are computed: for reverse mode, and for tracing.

use std::cell::{Cell, RefCell};

use super::active::{Active, Derivative, chain};
use super::graph::{Recording, Slot, Vertex};
use crate::memory::{self, OutOfMemory};

thread_local!(pub(super) static TAPE: Slot<[f64; 2]> = const { Recording::slot() });

/// The quantity whose level decides a jump, and the side of that level on which it lies.
type Level = (Active<Taped>, f64);

thread_local! {
    static WANTS_LEVELS: Cell<bool> = const { Cell::new(false) };
    static LEVELS: RefCell<Result<Vec<Level>, OutOfMemory>> = const { RefCell::new(Ok(Vec::new())) };
}

/// Gives the quantity whose level decides each jump in `run`.
pub(super) fn gather_levels<R>(run: impl FnOnce() -> R) -> (Result<Vec<Level>, OutOfMemory>, R) {
    /// Ends the gathering even if the model panics.
    struct Outer(bool);
    impl Drop for Outer {
        fn drop(&mut self) {
            WANTS_LEVELS.set(self.0);
        }
    }
    let swap = |new| {
        LEVELS
            .try_with(|levels| levels.replace(new))
            .unwrap_or(Ok(Vec::new()))
    };
    let (_outer, outer_levels) = (Outer(WANTS_LEVELS.replace(true)), swap(Ok(Vec::new())));
    let result = run();
    (swap(outer_levels), result)
}

#[cold]
fn keep_level(level: Level) {
    let _ = LEVELS.try_with(|levels| {
        let mut levels = levels.borrow_mut();
        if let Ok(Err(refused)) = levels.as_mut().map(|list| memory::push(list, level)) {
            *levels = Err(refused);
        }
    });
}

/// A multiple of the derivative of a vertex. With the factor kept here, only an operation on two
/// different vertices takes up a node.
#[derive(Clone, Copy)]
pub(crate) struct Taped {
    pub(super) vertex: Vertex,
    pub(super) factor: f64,
}

impl Taped {
    #[inline]
    pub(super) fn of(vertex: Vertex) -> Self {
        let factor = 1.0;
        Self { vertex, factor }
    }
}

impl Derivative for Taped {
    const ZERO: Self = Self {
        vertex: Vertex::CONSTANT,
        factor: 0.0,
    };

    #[inline]
    fn is_zero(self) -> bool {
        self.vertex == Vertex::CONSTANT
    }

    #[inline]
    fn scaled(self, slope: f64) -> Self {
        let factor = chain(self.factor, slope);
        Self { factor, ..self }
    }

    #[inline]
    fn combined(self, slope: f64, other: Self, other_slope: f64) -> Self {
        let (a, b) = (self.scaled(slope), other.scaled(other_slope));
        if a.is_zero() {
            b
        } else if b.is_zero() || a.vertex == b.vertex {
            let factor = a.factor + b.factor;
            Self { factor, ..a }
        } else {
            Self::of(a.vertex.join(b.vertex, [a.factor, b.factor], &TAPE))
        }
    }

    #[inline]
    fn note_jump(level: impl FnOnce() -> Level) {
        if WANTS_LEVELS.get() {
            keep_level(level());
        }
    }
}

thread_local!(pub(super) static GRAPH: Slot<()> = const { Recording::slot() });

/// Depends on the same inputs as this vertex.
#[derive(Clone, Copy)]
pub(crate) struct Traced(pub(super) Vertex);

impl Derivative for Traced {
    const ZERO: Self = Self(Vertex::CONSTANT);

    #[inline]
    fn is_zero(self) -> bool {
        self.0 == Vertex::CONSTANT
    }

    #[inline]
    fn scaled(self, _: f64) -> Self {
        self
    }

    #[inline]
    fn combined(self, _: f64, other: Self, _: f64) -> Self {
        self.chosen_over(other)
    }

    /// The zeros of a coefficient matrix, such as a zero mass, are part of the structure.
    #[inline]
    fn times_constant(self, factor: f64) -> Self {
        if factor == 0.0 { Self::ZERO } else { self }
    }

    fn chosen_over(self, rival: Self) -> Self {
        if self.is_zero() {
            rival
        } else if rival.is_zero() || self.0 == rival.0 {
            self
        } else {
            Self(self.0.join(rival.0, (), &GRAPH))
        }
    }
}
