//! A communicator of our own, and the few messages that ranks send over it.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use mpi::environment::{Threading, is_finalized, is_initialized, threading_support};
use mpi::request::{Request, Scope, multiple_scope, scope};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{self, Communicator as _, CommunicatorCollectives as _};
use mpi::traits::{Destination as _, Equivalence, Root as _, Source as _};

use crate::error::{Error, ErrorKind, require};

/// MPI cannot be called: it is not running, or not for this thread.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Unreachable;

impl From<Unreachable> for Error {
    fn from(_: Unreachable) -> Self {
        let message = "MPI cannot be called here; keep the `Universe` of `mpi::initialize` alive, \
                       and use the solver on the thread that made it";
        Self::new(ErrorKind::Communication, message)
    }
}

pub(crate) struct Communicator {
    raw: ManuallyDrop<SimpleCommunicator>,
    thread: ThreadId,
    /// How many more times a wait sleeps, since the core was found busy.
    naps: Cell<u32>,
    pub rank: usize,
    pub size: usize,
}

// SAFETY: the handle and `naps` are used only after `live` has seen the thread that made it.
unsafe impl Send for Communicator {}
// SAFETY: as above.
unsafe impl Sync for Communicator {}

impl Communicator {
    /// The longest message, since MPI counts in C's `int`.
    pub const MAX_LEN: usize = c_int::MAX as usize;

    /// A duplicate, so that no message of the user's can meet one of ours.
    pub fn new(parent: &impl traits::Communicator) -> Result<Self, Error> {
        if !is_initialized() || is_finalized() {
            return Err(Unreachable.into());
        }
        let mut is_main = 0;
        // SAFETY: MPI is running, and any thread may ask this.
        unsafe { mpi::ffi::MPI_Is_thread_main(&mut is_main) };
        if is_main == 0 && threading_support() != Threading::Multiple {
            return Err(Unreachable.into());
        }
        // MPI would fill our buffers from the other group, which may be larger.
        require!(
            !parent.test_inter(),
            "`communicator` is an inter-communicator; `merge` its two groups, or give one of them"
        );
        let raw = parent.duplicate();
        Ok(Self {
            rank: raw.rank() as usize,
            size: raw.size() as usize,
            thread: thread::current().id(),
            naps: Cell::new(0),
            raw: ManuallyDrop::new(raw),
        })
    }

    /// MPI would abort the process if it were called after it has ended.
    fn live(&self) -> Result<&SimpleCommunicator, Unreachable> {
        let is_live = thread::current().id() == self.thread && !is_finalized();
        is_live.then_some(&*self.raw).ok_or(Unreachable)
    }

    /// Fills `all` with what each rank has in `mine`.
    pub fn all_gather<T: Equivalence>(&self, mine: &[T], all: &mut [T]) -> Result<(), Unreachable> {
        let raw = self.live()?;
        assert_eq!(all.len(), mine.len() * self.size);
        scope(|scope| self.wait(raw.immediate_all_gather_into(scope, mine, all)));
        Ok(())
    }

    /// Sends one number to each rank, and receives one from each.
    pub fn all_to_all(&self, out: &[u64], into: &mut [u64]) -> Result<(), Unreachable> {
        let raw = self.live()?;
        assert!(out.len() == self.size && into.len() == self.size);
        scope(|scope| self.wait(raw.immediate_all_to_all_into(scope, out, into)));
        Ok(())
    }

    pub fn broadcast(&self, root: usize, bytes: &mut [u8]) -> Result<(), Unreachable> {
        let root = self.live()?.process_at_rank(root as c_int);
        scope(|scope| self.wait(root.immediate_broadcast_into(scope, bytes)));
        Ok(())
    }

    /// Sends and receives these messages, each with the rank at its other end.
    pub fn exchange<'m, T: Equivalence + 'm>(
        &self,
        sends: impl ExactSizeIterator<Item = (usize, &'m [T])>,
        receives: impl ExactSizeIterator<Item = (usize, &'m mut [T])>,
    ) -> Result<(), Unreachable> {
        let raw = self.live()?;
        let other = |rank: usize| raw.process_at_rank(rank as c_int);
        multiple_scope(sends.len() + receives.len(), |scope, requests| {
            for (rank, buffer) in receives {
                requests.add(other(rank).immediate_receive_into(scope, buffer));
            }
            for (rank, buffer) in sends {
                requests.add(other(rank).immediate_send(scope, buffer));
            }
            self.poll(|| {
                requests.incomplete() == 0
                    || requests.test_any().is_some() && requests.incomplete() == 0
            });
        });
        Ok(())
    }
}

impl Communicator {
    fn wait<'r, D: ?Sized, S: Scope<'r>>(&self, request: Request<'r, D, S>) {
        let mut pending = Some(request);
        self.poll(|| {
            pending = pending.take().and_then(|request| request.test().err());
            pending.is_none()
        });
    }

    /// MPI's own wait keeps the core, which costs a time slice for each message where ranks outnumber
    /// cores. Yielding costs as much where other programs are busy, so there we sleep.
    fn poll(&self, mut is_done: impl FnMut() -> bool) {
        const EAGER: Duration = Duration::from_micros(10);
        const SLOW_YIELD: Duration = Duration::from_millis(1);
        const NAPS: u32 = 2000;
        let start = Instant::now();
        while !is_done() {
            let now = Instant::now();
            match self.naps.get().checked_sub(1) {
                _ if now - start < EAGER => {}
                Some(left) => {
                    self.naps.set(left);
                    thread::sleep(EAGER);
                }
                None => {
                    thread::yield_now();
                    self.naps
                        .set(if now.elapsed() > SLOW_YIELD { NAPS } else { 0 });
                }
            }
        }
    }
}

impl Drop for Communicator {
    fn drop(&mut self) {
        if self.live().is_ok() {
            // SAFETY: nothing uses it after this.
            unsafe { ManuallyDrop::drop(&mut self.raw) };
        }
    }
}
