//! The processes that share one problem: the one seam between a run and MPI.
//!
//! Each rank runs its own IDA on its own unknowns, and they stay in step because every decision rests on
//! numbers that they have combined. So code that decides from the values of variables asks the [`Team`].
//! For a single process, that gives each value back as it came.
//!
//! All ranks must ask at the same line. If one does not, having failed, the team is broken: from then
//! on nothing is sent, numbers come back as NaN, and [`Team::check`] and every callback fail.

use std::fmt::{self, Debug};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::panic::{AssertUnwindSafe, Location, catch_unwind, resume_unwind};
use std::sync::Arc;

use crate::error::{Error, ErrorKind, panic_text, require};
use crate::memory::{self, OutOfMemory};
use crate::names::Number;

/// How a number from each rank becomes one, in the order of the ranks.
pub(crate) type Combine = fn(f64, f64) -> f64;

/// The owned values of a vector, and the room for its ghosts.
pub(crate) type Parts<'v> = (&'v [f64], &'v mut [f64]);

/// One rank's part of the unknowns.
#[derive(Clone, Copy, Default)]
pub(crate) struct Share {
    pub rank: usize,
    /// The global index of its first unknown.
    pub first: usize,
    pub owned: usize,
    pub ghosts: usize,
    pub global_len: usize,
}

/// A variable or an equation of some rank.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Place {
    /// `None` for a single process.
    pub rank: Option<usize>,
    pub index: usize,
}

/// `line` tells where a question is asked, so that ranks which are out of step notice.
pub(crate) trait Ranks: Send + Sync {
    fn share(&self) -> Share;
    fn combine(&self, line: u32, values: &mut [f64], how: Combine);
    /// Fills in the ghosts of one or two vectors, which belong to time `t`.
    fn fetch_ghosts(&self, line: u32, t: f64, vectors: &mut [Parts<'_>]);
    /// Sets the flag of each ghost that a rank before this one owns.
    fn mark_earlier_ghosts(&self, flags: &mut [bool]);
    fn raise_to_ghosts(&self, line: u32, vector: &mut [f64]);
    fn retrying_rank(&self, line: u32, retries: bool) -> Option<usize>;
    fn set_alone(&self, alone: bool);
    fn is_alone(&self) -> bool;
    fn give_up(&self, cause: Option<&Error>);
    fn check(&self) -> Result<(), Error>;
    /// Begins a call that all ranks make.
    fn open(&self);
    /// Ends it, with this rank's failure. Gives the one that all agree on.
    fn close(&self, failure: Option<Error>) -> Option<Error>;
}

#[derive(Clone, Default)]
pub(crate) struct Team(pub Option<Arc<dyn Ranks>>);

/// What this rank is.
impl Team {
    /// Without the feature, every question below is compiled away.
    #[inline(always)]
    fn ranks(&self) -> Option<&dyn Ranks> {
        self.0.as_deref().filter(|_| cfg!(feature = "mpi"))
    }

    #[inline(always)]
    pub fn is_shared(&self) -> bool {
        self.ranks().is_some()
    }

    #[inline]
    pub fn share(&self) -> Option<Share> {
        self.ranks().map(Ranks::share)
    }

    #[inline]
    pub fn ghosts(&self) -> usize {
        self.share().map_or(0, |share| share.ghosts)
    }

    /// For each ghost, whether a rank before this one owns it.
    pub fn earlier_ghosts(&self) -> Result<Vec<bool>, OutOfMemory> {
        let mut flags = memory::filled(false, self.ghosts())?;
        self.ranks()
            .inspect(|ranks| ranks.mark_earlier_ghosts(&mut flags));
        Ok(flags)
    }

    /// The global index of variable 0.
    #[inline]
    pub fn first(&self) -> usize {
        self.share().map_or(0, |share| share.first)
    }

    /// The length of a vector of which this rank has `len` values.
    #[inline]
    pub fn global_len(&self, len: usize) -> usize {
        self.share().map_or(len, |share| share.global_len)
    }
}

/// Questions that all ranks ask.
impl Team {
    #[inline(always)]
    #[track_caller]
    pub fn combine(&self, values: &mut [f64], how: Combine) {
        if let Some(ranks) = self.ranks() {
            ranks.combine(Location::caller().line(), values, how);
        }
    }

    #[inline(always)]
    #[track_caller]
    pub fn combined(&self, value: f64, how: Combine) -> f64 {
        if !self.is_shared() {
            return value;
        }
        let mut values = [value];
        self.combine(&mut values, how);
        values[0]
    }

    #[inline(always)]
    #[track_caller]
    pub fn sum(&self, value: f64) -> f64 {
        self.combined(value, |a, b| a + b)
    }

    #[inline(always)]
    #[track_caller]
    pub fn max(&self, value: f64) -> f64 {
        self.combined(value, f64::max)
    }

    #[inline(always)]
    #[track_caller]
    pub fn min(&self, value: f64) -> f64 {
        self.combined(value, f64::min)
    }

    /// The largest magnitude.
    #[inline]
    #[track_caller]
    pub fn largest(&self, values: impl IntoIterator<Item = f64>) -> f64 {
        self.max((values.into_iter()).fold(0.0, |largest, value| largest.max(value.abs())))
    }

    #[inline(always)]
    #[track_caller]
    pub fn any(&self, holds: bool) -> bool {
        match self.is_shared() {
            true => self.max(f64::from(holds)) != 0.0,
            false => holds,
        }
    }

    #[inline(always)]
    #[track_caller]
    pub fn all(&self, holds: bool) -> bool {
        !self.any(!holds)
    }

    /// Of each rank's candidate, an index with a size, the largest.
    #[track_caller]
    pub fn worst(&self, own: Option<(usize, f64)>) -> Option<(Place, f64)> {
        let Some(share) = self.share() else {
            return own.map(|(index, size)| (Place { rank: None, index }, size));
        };
        let size = self.max(own.map_or(f64::NAN, |(_, size)| size));
        let own = own.filter(|own| own.1 == size);
        let rank = self.min(own.map_or(f64::NAN, |_| share.rank as f64));
        let own = own.filter(|_| rank == share.rank as f64);
        let index = self.max(own.map_or(f64::NAN, |(index, _)| index as f64));
        let place = Place {
            rank: Some(rank as usize),
            index: index as usize,
        };
        (!index.is_nan()).then_some((place, size))
    }

    /// What the owner of `place` makes of its index.
    #[track_caller]
    pub fn value_at(&self, place: Place, value: impl FnOnce(usize) -> f64) -> f64 {
        let is_here = place.rank == self.share().map(|share| share.rank);
        self.max(if is_here {
            value(place.index)
        } else {
            f64::NAN
        })
    }

    #[track_caller]
    pub fn holds_at(&self, place: Place, test: impl FnOnce(usize) -> bool) -> bool {
        self.value_at(place, |index| f64::from(test(index))) == 1.0
    }

    /// Fails unless all ranks have come here.
    #[inline(always)]
    #[track_caller]
    pub fn roll_call(&self) -> Result<(), Error> {
        self.sum(0.0);
        self.check()
    }

    /// Fails on all ranks unless they have the same number.
    #[inline(always)]
    #[track_caller]
    pub fn require_equal(&self, what: &str, value: f64) -> Result<(), Error> {
        if !self.is_shared() {
            return Ok(());
        }
        let [least, most] = self.bounds(value)?;
        require!(
            least == most,
            "{what} is {} on one rank and {} on another; give all ranks the same",
            Number(least),
            Number(most)
        );
        Ok(())
    }

    /// Fails on all ranks unless these named settings are the same.
    #[inline(always)]
    #[track_caller]
    pub fn require_alike(&self, settings: &[(&str, &dyn Debug)]) -> Result<(), Error> {
        if !self.is_shared() {
            return Ok(());
        }
        let [least, most] = self.bounds(fingerprint(&settings))?;
        for (name, value) in settings.iter().filter(|_| least != most) {
            let [least, most] = self.bounds(fingerprint(value))?;
            require!(
                least == most,
                "{name} differs between ranks; make it the same on all"
            );
        }
        Ok(())
    }

    #[track_caller]
    fn bounds(&self, value: f64) -> Result<[f64; 2], Error> {
        let mut bounds = [value, -value];
        self.combine(&mut bounds, f64::min);
        self.check().map(|()| [bounds[0], -bounds[1]])
    }

    /// The first rank that wants a smaller step.
    #[track_caller]
    pub fn retrying_rank(&self, retries: bool) -> Option<usize> {
        (self.ranks()?).retrying_rank(Location::caller().line(), retries)
    }

    /// Fills in the ghosts of a vector. Ranks may ask this at different lines.
    #[inline]
    pub fn fetch(&self, owned: &[f64], ghosts: &mut [f64]) {
        if let Some(ranks) = self.ranks() {
            ranks.fetch_ghosts(line!(), 0.0, &mut [(owned, ghosts)]);
        }
    }

    /// Makes `extended` hold the `owned` values and then the ghosts.
    #[track_caller]
    pub fn extend(
        &self,
        owned: impl ExactSizeIterator<Item = f64>,
        extended: &mut Vec<f64>,
    ) -> Result<(), OutOfMemory> {
        let len = owned.len() + self.ghosts();
        extended.clear();
        memory::reserve(extended, len)?;
        extended.extend(owned);
        extended.resize(len, 0.0);
        if let Some(ranks) = self.ranks() {
            let (owned, ghosts) = extended.split_at_mut(len - self.ghosts());
            ranks.fetch_ghosts(Location::caller().line(), 0.0, &mut [(owned, ghosts)]);
        }
        Ok(())
    }

    /// `value` of each of the `n` variables, and then of the ghosts.
    #[track_caller]
    pub fn extended(
        &self,
        n: usize,
        value: impl FnMut(usize) -> f64,
    ) -> Result<Vec<f64>, OutOfMemory> {
        let mut values = Vec::new();
        self.extend((0..n).map(value), &mut values)?;
        Ok(values)
    }

    /// Raises each owned value to the largest that a rank has for it as a ghost.
    #[track_caller]
    pub fn raise_to_ghosts(&self, extended: &mut [f64]) {
        if let Some(ranks) = self.ranks() {
            ranks.raise_to_ghosts(Location::caller().line(), extended);
        }
    }
}

/// Failing together.
impl Team {
    /// Does work in which this rank calls its residual as often as it likes, on vectors that include
    /// the ghosts.
    pub fn alone<T>(&self, work: impl FnOnce() -> T) -> T {
        self.ranks().inspect(|ranks| ranks.set_alone(true));
        let result = work();
        self.ranks().inspect(|ranks| ranks.set_alone(false));
        result
    }

    pub fn is_alone(&self) -> bool {
        self.ranks().is_some_and(Ranks::is_alone)
    }

    /// Tells the other ranks at once that this one has failed. `check` then gives the `cause`, for code
    /// that cannot pass it on.
    #[inline]
    pub fn give_up(&self, cause: Option<&Error>) {
        self.ranks().inspect(|ranks| ranks.give_up(cause));
    }

    #[inline(always)]
    pub fn check(&self) -> Result<(), Error> {
        self.ranks().map_or(Ok(()), Ranks::check)
    }

    /// Whether a safeguard may go on without the matrix that this error refuses. A rank may not, since
    /// the others would have theirs.
    pub fn can_do_without(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::LimitExceeded && !self.is_shared()
    }

    /// Fails if the problem is shared.
    pub fn refuse(&self, what: &str, remedy: &str) -> Result<(), Error> {
        let message = || format!("{what} does not work with `Ida::distributed`; {remedy}");
        match self.is_shared() {
            true => Err(Error::new(ErrorKind::Unsupported, message())),
            false => Ok(()),
        }
    }

    /// Makes a call that all ranks make, and that fails on all if it fails or panics on one.
    pub fn together<T>(&self, call: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let Some(ranks) = self.ranks() else {
            return call();
        };
        ranks.open();
        match catch_unwind(AssertUnwindSafe(call)) {
            Ok(Ok(value)) => ranks.close(None).map_or(Ok(value), Err),
            Ok(Err(error)) => Err(ranks.close(Some(error)).expect("a failure stays one")),
            Err(panic) => {
                let text = panic_text(&*panic).unwrap_or("no text");
                let message = format!("a callback panicked: {text}");
                ranks.close(Some(Error::new(ErrorKind::RankPanicked, message)));
                resume_unwind(panic)
            }
        }
    }
}

impl Place {
    /// `label` has the names of this process, so it serves a single one. Ranks all say the same.
    pub fn describe(self, noun: &str, label: impl FnOnce(usize) -> String) -> String {
        match self.rank {
            Some(rank) => format!("{noun} {} of rank {rank}", self.index),
            None => label(self.index),
        }
    }
}

/// A number by which ranks can compare a value. It is the same in every process of one program.
pub(crate) fn fingerprint(value: &dyn Debug) -> f64 {
    let mut hasher = DefaultHasher::new();
    format!("{value:?}").hash(&mut hasher);
    hasher.finish() as f64
}

impl Debug for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_shared() { "MPI" } else { "Serial" })
    }
}
