//! Making a solver for one rank's share.

use std::ops::{Deref, DerefMut};

use super::partition::Partition;
use crate::api::{Builder, Ida};
use crate::error::Error;
use crate::memory;
use crate::problem::{Outcome, OwnFailure};
use crate::results::Solution;
use crate::team::{Ranks, Share};

/// The user data of a distributed solver: its [`Partition`], and a `D` that it dereferences to.
#[derive(Debug)]
pub struct OnRank<D = ()> {
    partition: Partition,
    data: D,
}

impl<D> OnRank<D> {
    /// This rank's share.
    pub fn partition(&self) -> &Partition {
        &self.partition
    }

    /// Gives the data back.
    pub fn into_inner(self) -> D {
        self.data
    }
}

impl<D> Deref for OnRank<D> {
    type Target = D;

    fn deref(&self) -> &D {
        &self.data
    }
}

impl<D> DerefMut for OnRank<D> {
    fn deref_mut(&mut self) -> &mut D {
        &mut self.data
    }
}

impl<'a> Ida<'a, OnRank> {
    /// Begins with this rank's equations, `|t, y, yp, r|`. Here `y` and `yp` hold the unknowns that it
    /// owns and then its ghosts, as listed; `r` has one entry for each that it owns.
    ///
    /// The residual must not communicate: ranks call it different numbers of times. See the
    /// [module](crate::distributed) for the rest.
    pub fn distributed<R: Outcome>(
        partition: Partition,
        mut residual: impl FnMut(f64, &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Builder<'a, OnRank> {
        Self::distributed_with(partition, (), move |(), t, y, yp, r| residual(t, y, yp, r))
    }
}

impl<'a, D> Ida<'a, OnRank<D>> {
    /// Like [`distributed`](Ida::distributed), with data that all callbacks of this rank share:
    /// `|data, t, y, yp, r|`.
    pub fn distributed_with<R: Outcome>(
        partition: Partition,
        data: D,
        mut residual: impl FnMut(&mut D, f64, &[f64], &[f64], &mut [f64]) -> R + Send + 'a,
    ) -> Builder<'a, OnRank<D>> {
        let (team, link) = (partition.team(), partition.link.clone());
        let Share { owned, ghosts, .. } = link.share();
        let mut extended = [Vec::new(), Vec::new()];
        let data = OnRank { partition, data };
        let mut builder = Self::builder_with(data, move |rank, t, y, yp, r| {
            if link.is_alone() {
                // The solver has fetched the ghosts, to move them too. They have no equations here.
                let (own, theirs) = r.split_at_mut(owned);
                theirs.fill(0.0);
                return residual(&mut rank.data, t, y, yp, own).into_result();
            }
            for (extended, values) in extended.iter_mut().zip([y, yp]) {
                if extended.is_empty() {
                    let zeros = memory::filled(0.0, owned + ghosts);
                    *extended = zeros.map_err(|refused| OwnFailure(refused.into()))?;
                }
                extended[..owned].copy_from_slice(values);
            }
            let [all_y, all_yp] = &mut extended;
            let vectors = &mut [(y, &mut all_y[owned..]), (yp, &mut all_yp[owned..])];
            link.fetch_ghosts(line!(), t, vectors);
            link.check().map_err(OwnFailure)?;
            residual(&mut rank.data, t, all_y, all_yp, r).into_result()
        });
        builder.options.team = team;
        builder
    }

    /// Joins the columns that the ranks have in `solution`. All must call it; rank 0 gets the whole,
    /// and the others `None`. Names and dense output stay with the parts.
    ///
    /// # Errors
    /// On all ranks, if the parts do not fit together, or the whole exceeds `max_output_bytes`.
    pub fn gather(&self, solution: &Solution) -> Result<Option<Solution>, Error> {
        let (partition, limits) = (self.data().partition(), self.engine.options.limits);
        (partition.team()).together(|| partition.gather(solution, limits.output_bytes))
    }
}
