//! Which values a rank sends to its neighbours, and where those that it receives belong.

use crate::ffi::{Communicator, Unreachable};
use crate::memory::{self, OutOfMemory};
use crate::team::Parts;

/// The most vectors in one exchange: y and y'.
const VECTORS: usize = 2;

#[derive(Default)]
pub(super) struct Halo {
    outgoing: Messages,
    incoming: Messages,
}

/// The messages in one direction, one after the other.
#[derive(Default)]
struct Messages {
    /// Each neighbour, with the length of its message.
    neighbours: Vec<(usize, usize)>,
    /// For each value, its place in a vector that has the ghosts after the owned values.
    places: Vec<u64>,
    buffer: Vec<f64>,
}

impl Messages {
    fn new(counts: &[u64], places: Vec<u64>) -> Result<Self, OutOfMemory> {
        let mut neighbours = Vec::new();
        for (rank, &count) in counts.iter().enumerate().filter(|&(_, &count)| count > 0) {
            memory::push(&mut neighbours, (rank, count as usize))?;
        }
        let buffer = memory::filled(0.0, VECTORS * places.len())?;
        Ok(Self {
            neighbours,
            places,
            buffer,
        })
    }
}

/// Cuts `values` into the neighbours' messages, at `width` values for each place.
fn messages<'v, T>(
    neighbours: &[(usize, usize)],
    mut values: &'v mut [T],
    width: usize,
) -> impl ExactSizeIterator<Item = (usize, &'v mut [T])> {
    neighbours.iter().map(move |&(rank, count)| {
        let message = values.split_off_mut(..count * width);
        (rank, message.expect("there is room for all"))
    })
}

fn swap<T: mpi::traits::Equivalence>(
    communicator: &Communicator,
    (to, out): (&[(usize, usize)], &mut [T]),
    (from, into): (&[(usize, usize)], &mut [T]),
    width: usize,
) -> Result<(), Unreachable> {
    let sends = messages(to, out, width).map(|(rank, message)| (rank, &*message));
    communicator.exchange(sends, messages(from, into, width))
}

/// What a rank wants of the others.
pub(super) struct Wishes {
    /// How many values of each rank.
    pub counts: Vec<u64>,
    /// Their places on their owners, in the order of those.
    theirs: Vec<u64>,
    /// And their places here.
    ours: Vec<u64>,
}

impl Wishes {
    /// Rank k owns the indices `starts[k]..starts[k + 1]`, among which are all the `ghosts`. This one
    /// has `owned` values.
    pub fn new(starts: &[usize], owned: usize, ghosts: &[usize]) -> Result<Self, OutOfMemory> {
        let mut order = memory::collected(0..ghosts.len())?;
        order.sort_unstable_by_key(|&k| ghosts[k]);
        let mut counts = memory::filled(0, starts.len() - 1)?;
        let theirs = memory::collected(order.iter().map(|&k| {
            let owner = starts.partition_point(|&start| start <= ghosts[k]) - 1;
            counts[owner] += 1;
            (ghosts[k] - starts[owner]) as u64
        }))?;
        let ours = memory::collected(order.iter().map(|&k| (owned + k) as u64))?;
        Ok(Self {
            counts,
            theirs,
            ours,
        })
    }

    /// Makes room for the exchanges, given how many values each rank wants of this one.
    pub fn into_halo(self, wanted: &[u64]) -> Result<(Halo, Vec<u64>), OutOfMemory> {
        let places = memory::filled(0, wanted.iter().sum::<u64>() as usize)?;
        let halo = Halo {
            outgoing: Messages::new(wanted, places)?,
            incoming: Messages::new(&self.counts, self.ours)?,
        };
        Ok((halo, self.theirs))
    }
}

impl Halo {
    /// Tells the owners which `places` this rank wants, and learns the same from the others.
    pub fn introduce(
        &mut self,
        communicator: &Communicator,
        places: &mut [u64],
    ) -> Result<(), Unreachable> {
        let Self { outgoing, incoming } = self;
        let into = (&outgoing.neighbours[..], &mut outgoing.places[..]);
        swap(communicator, (&incoming.neighbours, places), into, 1)
    }

    /// The places of the ghosts that ranks before this one own.
    pub fn places_from_before(&self, rank: usize) -> impl Iterator<Item = usize> {
        let earlier = self
            .incoming
            .neighbours
            .iter()
            .filter(|&&(other, _)| other < rank);
        let places = &self.incoming.places[..earlier.map(|(_, count)| count).sum()];
        places.iter().map(|&place| place as usize)
    }

    /// The other way: raises each owned value to those that others have for it as a ghost.
    pub fn raise(
        &mut self,
        communicator: &Communicator,
        vector: &mut [f64],
    ) -> Result<(), Unreachable> {
        let Self { outgoing, incoming } = self;
        for (value, &place) in incoming.buffer.iter_mut().zip(&incoming.places) {
            *value = vector[place as usize];
        }
        let out = (&incoming.neighbours[..], &mut incoming.buffer[..]);
        swap(
            communicator,
            out,
            (&outgoing.neighbours, &mut outgoing.buffer),
            1,
        )?;
        for (value, &place) in outgoing.buffer.iter().zip(&outgoing.places) {
            vector[place as usize] = value.max(vector[place as usize]);
        }
        Ok(())
    }

    /// Fills in the ghosts of each vector, in one message for each neighbour.
    pub fn exchange(
        &mut self,
        communicator: &Communicator,
        vectors: &mut [Parts<'_>],
    ) -> Result<(), Unreachable> {
        let (Self { outgoing, incoming }, width) = (self, vectors.len());
        for (values, &place) in outgoing.buffer.chunks_mut(width).zip(&outgoing.places) {
            for (value, (owned, _)) in values.iter_mut().zip(&*vectors) {
                *value = owned[place as usize];
            }
        }
        let out = (&outgoing.neighbours[..], &mut outgoing.buffer[..]);
        let into = (&incoming.neighbours[..], &mut incoming.buffer[..]);
        swap(communicator, out, into, width)?;
        for (values, &place) in incoming.buffer.chunks(width).zip(&incoming.places) {
            for (&value, (owned, ghosts)) in values.iter().zip(&mut *vectors) {
                ghosts[place as usize - owned.len()] = value;
            }
        }
        Ok(())
    }
}
