//! Stopping a run from outside.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use crate::error::{Error, ErrorKind};

/// Cancels runs from any thread. Clones share one switch, which stays on once it is thrown.
///
/// ```
/// use sundials_ida::{CancelToken, ErrorKind, Ida};
///
/// let token = CancelToken::new();
/// let mut solver = Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0]).build()?;
/// solver.set_cancel(token.clone());
/// std::thread::spawn(move || token.cancel()).join().unwrap();
/// let error = solver.solve([0.0, 1.0], [1.0], [-1.0]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Cancelled);
/// # Ok::<(), sundials_ida::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<AtomicBool>);

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops every run that holds this token, at its next callback.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Interrupt {
    pub deadline: Option<Instant>,
    pub token: Option<CancelToken>,
}

impl Interrupt {
    #[inline]
    pub fn check(&self) -> Result<(), Error> {
        if self.deadline.is_none() && self.token.is_none() {
            return Ok(());
        }
        self.look()
    }

    fn look(&self) -> Result<(), Error> {
        let message = if self.token.as_ref().is_some_and(CancelToken::is_cancelled) {
            "the run was cancelled; to go on, give `set_cancel` a new token"
        } else if self.deadline.is_some_and(|end| Instant::now() >= end) {
            "the deadline passed; to go on, move or clear it with `set_deadline`"
        } else {
            return Ok(());
        };
        Err(Error::new(ErrorKind::Cancelled, message))
    }
}
