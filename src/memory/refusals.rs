//! Allocations that fail on request, which a real shortage cannot be made to do. Only tests have it.

use std::cell::Cell;

thread_local! {
    /// How many allocations succeed before one is refused.
    pub static ALLOWED: Cell<Option<usize>> = const { Cell::new(None) };
}

pub(super) fn refuses() -> bool {
    let allowed = ALLOWED.get();
    ALLOWED.set(allowed.and_then(|count| count.checked_sub(1)));
    allowed == Some(0)
}
