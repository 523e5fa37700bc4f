//! Which rank owns which unknowns, and which others it reads.

use std::borrow::Borrow;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::halo::Wishes;
use super::link::{Link, Traffic};
use crate::error::{Error, require};
use crate::ffi::Communicator;
use crate::memory;
use crate::problem::collect;
use crate::team::{Share, Team};

/// One rank's share of the unknowns. Rank 0 owns the first, rank 1 the next, and so on. The *ghosts* are
/// the unknowns of other ranks that its equations read.
///
/// It stays on its thread, as MPI requires, and so does a solver that is made from it.
pub struct Partition {
    pub(super) link: Arc<Link>,
    /// Where each rank's share begins, and where the last ends.
    pub(super) starts: Vec<usize>,
    on_its_thread: PhantomData<*const ()>,
}

impl Partition {
    /// Gives this rank `local_len` unknowns, and as its ghosts those with these global indices. All
    /// ranks of `communicator` must call it.
    ///
    /// A ghost may also be one of the rank's own unknowns, as in a periodic domain on a single rank.
    ///
    /// # Errors
    /// On all ranks, if one has no unknowns or a ghost that does not exist, or if `communicator` is an
    /// inter-communicator.
    pub fn new(
        communicator: &impl mpi::traits::Communicator,
        local_len: usize,
        ghosts: impl IntoIterator<Item = impl Borrow<usize>>,
    ) -> Result<Self, Error> {
        let mut partition = Self {
            link: Arc::new(Link::new(Communicator::new(communicator)?)),
            starts: Vec::new(),
            on_its_thread: PhantomData,
        };
        partition.team().together(|| {
            let (ghosts, mut list) = (ghosts.into_iter().map(|k| *k.borrow()), Vec::new());
            collect("ghosts", ghosts, &mut list)?;
            partition.connect(local_len, &list)
        })?;
        Ok(partition)
    }

    /// Whatever can fail on one rank comes before a roll call, and only then is anything sent.
    fn connect(&mut self, local_len: usize, ghosts: &[usize]) -> Result<(), Error> {
        const LONGEST: usize = Communicator::MAX_LEN / 2;
        let (team, communicator) = (self.team(), &self.link.communicator);
        require!(
            (1..=LONGEST).contains(&local_len),
            "local_len is {local_len}; give each rank from 1 to {LONGEST} unknowns"
        );
        let mut counts = memory::filled(0, communicator.size)?;
        self.starts = memory::filled(0, communicator.size + 1)?;
        team.roll_call()?;
        communicator.all_gather(&[local_len as u64], &mut counts)?;
        for (rank, &count) in counts.iter().enumerate() {
            self.starts[rank + 1] = self.starts[rank] + count as usize;
        }

        let global_len = self.global_len();
        for (k, &ghost) in ghosts.iter().enumerate() {
            require!(
                ghost < global_len,
                "ghosts[{k}] is {ghost}, but the ranks own {global_len} unknowns in all; global \
                 indices run from 0 to {}",
                global_len - 1
            );
        }
        require!(
            ghosts.len() <= LONGEST,
            "there are {} ghosts; give each rank at most {LONGEST}",
            ghosts.len()
        );
        let wishes = Wishes::new(&self.starts, local_len, ghosts)?;
        team.roll_call()?;
        communicator.all_to_all(&wishes.counts, &mut counts)?;
        let (mut halo, mut places) = wishes.into_halo(&counts)?;
        team.roll_call()?;
        halo.introduce(communicator, &mut places)?;
        self.link.set_halo(halo);
        self.link.share.get_or_init(|| Share {
            rank: communicator.rank,
            first: self.owned().start,
            owned: local_len,
            ghosts: ghosts.len(),
            global_len,
        });
        Ok(())
    }

    pub(super) fn team(&self) -> Team {
        Team(Some(self.link.clone()))
    }

    /// The global indices of this rank's unknowns.
    pub fn owned(&self) -> Range<usize> {
        let rank = self.link.communicator.rank;
        self.starts[rank]..self.starts[rank + 1]
    }

    /// The number of unknowns on all ranks together.
    pub fn global_len(&self) -> usize {
        self.starts[self.link.communicator.size]
    }

    /// The communication since it was made.
    pub fn traffic(&self) -> Traffic {
        self.link.traffic()
    }
}

impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Partition")
            .field("owned", &self.owned())
            .field("global_len", &self.global_len())
            .finish_non_exhaustive()
    }
}
