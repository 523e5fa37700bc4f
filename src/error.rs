//! The one error type.

use std::fmt;

use crate::finding::Finding;
use crate::memory::OutOfMemory;
use crate::names::Bytes;
use crate::results::{Solution, Step};

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument or option is wrong, or two options cannot work together.
    InvalidInput,
    /// There is no run to continue: call `init_step` or `solve` first.
    NotInitialized,
    /// A callback returned an error, kept asking for a retry, or left an output unusable.
    Callback,
    /// Consistent initial values could not be computed.
    InitCond,
    /// The step limit was reached, or time stopped advancing (`IDA_TOO_MUCH_WORK`).
    TooMuchWork,
    /// The tolerances ask for more than double precision gives (`IDA_TOO_MUCH_ACC`).
    TooMuchAcc,
    /// The error test failed again and again (`IDA_ERR_FAIL`).
    ErrFail,
    /// Newton's method failed again and again (`IDA_CONV_FAIL`).
    ConvFail,
    /// The sign constraints could not be met (`IDA_CONSTR_FAIL`).
    ConstrFail,
    /// Events came ever closer together, so that time could not get past them.
    EventPileUp,
    /// IDA accepted steps that are wrong or one solution of many, and they could not be put right. The
    /// message says from what time on the values are in doubt.
    Unreliable,
    /// The deadline passed, or the run was cancelled.
    Cancelled,
    /// A matrix, the stored output or the list of events would exceed its limit.
    LimitExceeded,
    /// The system refused an allocation.
    OutOfMemory,
    /// The crate cannot do this correctly: derivatives across such an event, say, or a method that
    /// this kind of problem does not have.
    Unsupported,
    /// In a distributed run, a callback panicked on the rank that [`Error::rank`] names.
    RankPanicked,
    /// The ranks of a distributed run fell out of step, or MPI could not be called.
    Communication,
    /// Any other failure inside IDA; see [`Error::code`].
    Other,
}

/// Why a call failed, with all that it had computed.
///
/// `Display` says what happened and what to change. It includes the text of a callback's error, so
/// `source()` is `None`; [`callback_error`](Self::callback_error) gives that error itself.
///
/// ```
/// # use sundials_ida::{ErrorKind, Ida};
/// let mut solver = Ida::builder(|_t, y, yp, r| r[0] = yp[0] + y[0]).max_steps(60).build()?;
/// let error = solver.solve([0.0, 0.1, 100.0], [1.0], [-1.0]).unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::TooMuchWork);
/// assert_eq!(error.code(), Some(-1));
/// assert_eq!(error.partial().unwrap().values.t.len(), 2);
/// # Ok::<(), sundials_ida::Error>(())
/// ```
pub struct Error(Box<Inner>);

struct Inner {
    kind: ErrorKind,
    message: String,
    code: Option<i32>,
    rank: Option<usize>,
    t: Option<f64>,
    state: Option<Step>,
    partial: Option<Solution>,
    source: Option<anyhow::Error>,
    findings: Vec<Finding>,
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// IDA's own flag, if the failure came through IDA.
    pub fn code(&self) -> Option<i32> {
        self.0.code
    }

    /// In a distributed run, the first rank that failed; `None` if all failed alike, or with one process.
    pub fn rank(&self) -> Option<usize> {
        self.0.rank
    }

    /// How far the run got, if it had begun.
    pub fn t(&self) -> Option<f64> {
        self.0.t
    }

    /// The last accepted state (`errors` in scikits.odes). If the initial values could not be
    /// corrected, it holds them as given.
    pub fn state(&self) -> Option<&Step> {
        self.0.state.as_ref()
    }

    /// The rows and events that `solve` had computed. `None` if it failed before row 0.
    pub fn partial(&self) -> Option<&Solution> {
        self.0.partial.as_ref()
    }

    /// Moves [`partial`](Self::partial) out of the error.
    pub fn take_partial(&mut self) -> Option<Solution> {
        self.0.partial.take()
    }

    /// The error that a callback returned, ready for downcasting.
    pub fn callback_error(&self) -> Option<&anyhow::Error> {
        self.0.source.as_ref()
    }

    /// What the diagnosis found, the most telling first. `Display` prints these too.
    pub fn findings(&self) -> &[Finding] {
        &self.0.findings
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Inner {
            kind,
            message: message.into(),
            code: None,
            rank: None,
            t: None,
            state: None,
            partial: None,
            source: None,
            findings: Vec::new(),
        }))
    }

    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Keeps a flag that is already there: it is the closer one to the cause.
    pub(crate) fn with_code(mut self, code: i32) -> Self {
        self.0.code.get_or_insert(code);
        self
    }

    pub(crate) fn at(mut self, t: f64) -> Self {
        self.0.t = Some(t);
        self
    }

    pub(crate) fn with_state(mut self, state: Option<Step>) -> Self {
        self.0.state = state;
        self
    }

    pub(crate) fn with_partial(mut self, partial: Solution) -> Self {
        self.0.partial = Some(partial);
        self
    }

    pub(crate) fn with_source(mut self, source: anyhow::Error) -> Self {
        self.0.source = Some(source);
        self
    }

    pub(crate) fn with_findings(mut self, findings: Vec<Finding>) -> Self {
        self.0.findings = findings;
        self
    }

    /// Keeps what was computed, and says something else.
    #[cfg(feature = "mpi")]
    pub(crate) fn restated(
        mut self,
        (kind, code): (ErrorKind, Option<i32>),
        rank: Option<usize>,
        message: String,
    ) -> Self {
        (self.0.kind, self.0.code, self.0.rank) = (kind, code, rank);
        (self.0.message, self.0.findings) = (message, Vec::new());
        self
    }

    pub(crate) fn on_rank(mut self, rank: Option<usize>) -> Self {
        self.0.rank = rank;
        self
    }

    /// Adds a clause to the message.
    pub(crate) fn followed_by(mut self, clause: &str) -> Self {
        self.0.message = format!("{}; {clause}", self.0.message);
        self
    }

    /// Says, ahead of the message, what was being done.
    pub(crate) fn during(mut self, activity: &str) -> Self {
        self.0.message = format!("{activity}: {}", self.0.message);
        self
    }
}

/// An [`ErrorKind::InvalidInput`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => {
        $crate::error::Error::new($crate::error::ErrorKind::InvalidInput, format!($($message)*))
    };
}

/// Returns an [`ErrorKind::InvalidInput`] unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::invalid!($($message)*).into());
        }
    };
}

pub(crate) use {invalid, require};

/// What a panic said, if that was text.
pub(crate) fn panic_text(panic: &(dyn std::any::Any + Send)) -> Option<&str> {
    (panic.downcast_ref::<String>().map(String::as_str)).or(panic.downcast_ref().copied())
}

impl From<OutOfMemory> for Error {
    fn from(refused: OutOfMemory) -> Self {
        let message = format!(
            "could not allocate {}; make the problem or its output smaller, choose a linear solver \
             that needs less (`LinSolver::auto()`), or allow the process more memory",
            Bytes(refused.bytes)
        );
        Self::new(ErrorKind::OutOfMemory, message)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        let mut findings = self.findings().iter();
        findings.try_for_each(|finding| write!(f, "\n  - {finding}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // This is what a `main` that returns the error prints, so it reads as a message.
        write!(f, "{:?}: {self}", self.0.kind)
    }
}

// No `source`: a report that walks the chain would repeat what `Display` has said.
impl std::error::Error for Error {}
