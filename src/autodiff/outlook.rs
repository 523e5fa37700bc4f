//! What the branches of one evaluation say about an interval of time.
//!
//! A comparison has nowhere to report to but a thread-local, so branches taken on other threads are
//! not seen.

use std::cell::{Cell, RefCell};

use crate::memory;

/// A set of kinds of branch. A kink, such as `max`, has a continuous result; a jump, such as a
/// comparison or `floor`, need not. One that is timed does not depend on the variables. A flank is
/// where a function of time, such as `exp` or `tanh`, leaves a plateau or comes to one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Kinds(u8);

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const STATE_KINKS: Self = Self(2);
    pub const STATE_JUMPS: Self = Self(8);
    pub const FLANKS: Self = Self(16);
    pub const TIMED: Self = Self(1 | 4 | 16);
    pub const STATE: Self = Self(2 | 8);
    pub const JUMPS: Self = Self(4 | 8);
    pub const ALL: Self = Self(31);

    #[inline]
    pub(super) fn of(jump: bool, on_state: bool) -> Self {
        Self(1 << (2 * u8::from(jump) + u8::from(on_state)))
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

const KINDS: usize = 5;

/// Times are shares of the interval. All but `sites` speaks only of the kinds that were watched.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outlook {
    watched: Kinds,
    /// How many branches of each kind were met.
    sites: [u32; KINDS],
    /// How many branches may switch.
    pub doubts: u32,
    /// How many of them may do so there and back, with nothing to show for it at the ends.
    pub dips: u32,
    /// None does before this.
    pub clear: f64,
    /// One has by this.
    pub crossed: f64,
    /// The kinds of those that go another way at the end than at the start.
    pub flipped: Kinds,
    /// Whether the code has taken a plain number out of a scalar.
    pub peeks: bool,
}

impl Outlook {
    const fn new(watched: Kinds) -> Self {
        Self {
            watched,
            sites: [0; KINDS],
            doubts: 0,
            dips: 0,
            clear: 1.0,
            crossed: 1.0,
            flipped: Kinds::NONE,
            peeks: false,
        }
    }

    /// For an evaluation that failed: there may be any branch, and none is known to switch.
    pub fn unknown() -> Self {
        Self {
            sites: [1; KINDS],
            ..Self::new(Kinds::NONE)
        }
    }

    /// How many branches there are of the most common kind.
    pub fn most_sites(&self) -> u32 {
        self.sites.into_iter().fold(0, u32::max)
    }

    /// The kinds of which more than `count` branches were met.
    pub fn kinds_above(&self, count: u32) -> Kinds {
        let bits = (0..KINDS).map(|kind| u8::from(self.sites[kind] > count) << kind);
        Kinds(bits.sum())
    }
}

thread_local! {
    static OUTLOOK: Cell<Outlook> = const { Cell::new(Outlook::new(Kinds::NONE)) };
    static SITES: [Cell<u32>; KINDS] = const { [const { Cell::new(0) }; KINDS] };
    /// Counts every jump, constant ones too, as a tape does.
    static JUMPS: Cell<usize> = const { Cell::new(0) };
    static PEEKS: Cell<bool> = const { Cell::new(false) };
    static FLIPPED: RefCell<Option<Vec<usize>>> = const { RefCell::new(None) };
}

/// Gathers what the branches in `run` report. `flipped` receives the numbers of the jumps that flip.
pub(super) fn gather<R>(
    watched: Kinds,
    flipped: Option<&mut Vec<usize>>,
    run: impl FnOnce() -> R,
) -> (Outlook, R) {
    let swap_sites =
        |new: [u32; KINDS]| SITES.with(|old| std::array::from_fn(|k| old[k].replace(new[k])));
    let swap_list = |new| FLIPPED.try_with(|list| list.replace(new)).ok().flatten();
    // A model may run a solver of its own.
    let outer = (OUTLOOK.replace(Outlook::new(watched)), JUMPS.replace(0));
    let (outer_sites, outer_list) = (
        swap_sites([0; KINDS]),
        swap_list(flipped.is_some().then(Vec::new)),
    );
    let outer_peeks = PEEKS.replace(false);
    let result = run();
    let mut outlook = OUTLOOK.replace(outer.0);
    outlook.peeks = PEEKS.replace(outer_peeks);
    JUMPS.set(outer.1);
    outlook.sites = swap_sites(outer_sites);
    if let (Some(list), Some(flipped)) = (swap_list(outer_list), flipped) {
        *flipped = list;
    }
    (outlook, result)
}

#[inline]
pub(super) fn note_peek() {
    PEEKS.set(true);
}

#[inline]
pub(super) fn count_jump() {
    JUMPS.set(JUMPS.get().wrapping_add(1));
}

/// Reports a branch that switches where a gap changes sign. The gap runs from `start` to `end`, and
/// strays from that line as [`is_clear`] says.
#[inline]
pub(super) fn report(kind: Kinds, [start, end]: [f64; 2], slack: f64, flips: bool) {
    let _ = SITES.try_with(|sites| {
        let count = &sites[kind.0.trailing_zeros() as usize % KINDS];
        count.set(count.get().wrapping_add(1));
    });
    if flips || !is_clear([start, end], slack) {
        report_doubt(kind, [start, end], slack, flips);
    }
}

/// Whether a gap keeps the sign that it has at both ends, if at the share s of the way it strays
/// from the line between them by 4·s·(1 − s)·`slack` at most.
#[inline]
pub(super) fn is_clear([start, end]: [f64; 2], slack: f64) -> bool {
    let (start, end) = (start.abs(), end.abs());
    (start >= slack && end >= slack) || start.sqrt() + end.sqrt() >= 2.0 * slack.sqrt()
}

#[cold]
fn report_doubt(kind: Kinds, [start, end]: [f64; 2], slack: f64, flips: bool) {
    let mut outlook = OUTLOOK.get();
    // A gap that is zero at both ends is the difference of two equal things.
    let is_void = start == 0.0 && end == 0.0 && !flips;
    if !outlook.watched.meets(kind) || !start.is_finite() || is_void {
        return;
    }
    let (gap, approach) = (start.abs(), (end - start).abs());
    outlook.doubts = outlook.doubts.saturating_add(1);
    outlook.dips = outlook.dips.saturating_add(u32::from(!flips));
    let clear = ((gap - slack) / approach).max(gap / (approach + 4.0 * slack));
    outlook.clear = outlook.clear.min(clear.max(0.0));
    if flips && !end.is_nan() {
        outlook.crossed = outlook.crossed.min((gap + slack) / approach);
        outlook.flipped = outlook.flipped.with(kind);
        if kind.meets(Kinds::JUMPS) {
            let number = JUMPS.get().wrapping_sub(1);
            let _ = FLIPPED.try_with(|list| {
                (list.borrow_mut().as_mut()).map(|list| memory::push(list, number))
            });
        }
    }
    OUTLOOK.set(outlook);
}
