//! A small problem, stated whole and dealt out to the ranks.
//!
//! Each rank also owns a bystander, which stays at zero. So a rank may have none of the problem, and
//! then sees nothing of the trouble that it has to go along with.

use std::ops::Range;

use sundials_ida::distributed::{OnRank, Partition};
use sundials_ida::mpi::topology::SimpleCommunicator;
use sundials_ida::mpi::traits::{Communicator, CommunicatorCollectives};
use sundials_ida::{Builder, Error, Ida, Solution, mpi};

use crate::launch::assert_same_on_all_ranks;

pub struct Whole<'w> {
    world: &'w SimpleCommunicator,
    /// Where each rank's part of the problem begins, and where the last ends.
    cuts: Vec<usize>,
    own: Range<usize>,
}

impl<'w> Whole<'w> {
    /// `n` unknowns all on the last rank, and spread evenly.
    pub fn layouts(world: &'w SimpleCommunicator, n: usize) -> [Self; 2] {
        let (rank, size) = (world.rank() as usize, world.size() as usize);
        [false, true].map(|spread| {
            let cut = |k: usize| if spread { n * k / size } else { n * (k / size) };
            let (cuts, own) = ((0..=size).map(cut).collect(), cut(rank)..cut(rank + 1));
            Self { world, cuts, own }
        })
    }

    fn len(&self) -> usize {
        self.cuts[self.cuts.len() - 1]
    }

    pub fn owner(&self, k: usize) -> usize {
        self.cuts.partition_point(|&cut| cut <= k) - 1
    }

    /// Those of these variables that this rank owns, by its own indices.
    pub fn local(&self, variables: &[usize]) -> Vec<usize> {
        let own = variables.iter().filter(|k| self.own.contains(k));
        own.map(|k| k - self.own.start).collect()
    }

    pub fn share(&self, values: &[f64]) -> Vec<f64> {
        [&values[self.own.clone()], &[0.0]].concat()
    }

    pub fn builder(
        &self,
        residual: impl Fn(f64, &[f64], &[f64], &mut [f64]) + Send + 'static,
    ) -> Builder<'static, OnRank> {
        let (own, n) = (self.own.clone(), self.len());
        let others = (0..n).filter(|k| !own.contains(k));
        let partition =
            Partition::new(self.world, own.len() + 1, others.map(|k| k + self.owner(k)));
        Ida::distributed(partition.unwrap(), move |t, y, yp, r| {
            let last = own.len();
            let [all, rates] = [y, yp].map(|values| {
                let (before, after) = values[last + 1..].split_at(own.start);
                [before, &values[..last], after].concat()
            });
            let mut whole = vec![0.0; n];
            residual(t, &all, &rates, &mut whole);
            r[..last].copy_from_slice(&whole[own.clone()]);
            r[last] = yp[last] + y[last];
        })
    }

    /// The problem's variables, on every rank.
    pub fn joined<'v>(&self, share: impl IntoIterator<Item = &'v f64>) -> Vec<f64> {
        let (mut own, mut all) = (vec![0.0; self.len()], vec![0.0; self.len()]);
        (own[self.own.clone()].iter_mut().zip(share)).for_each(|(own, value)| *own = *value);
        let sum = mpi::collective::SystemOperation::sum();
        self.world.all_reduce_into(&own[..], &mut all[..], sum);
        all
    }

    #[track_caller]
    pub fn solve(
        &self,
        builder: Builder<'_, OnRank>,
        times: &[f64],
        [y0, yp0]: [&[f64]; 2],
    ) -> Result<Solution, Error> {
        let outcome = (builder.build().unwrap()).solve(times, self.share(y0), self.share(yp0));
        let course = |run: &Solution| {
            (
                run.stats.steps,
                run.recoveries.first().cloned(),
                run.recoveries.len(),
            )
        };
        let story = |error: &Error| (error.kind(), error.rank(), error.t(), error.to_string());
        assert_same_on_all_ranks(self.world, outcome.as_ref().map(course).map_err(story));
        outcome
    }

    /// The variables at the last of the times. A safeguard must have said these `words`.
    #[track_caller]
    pub fn last_row(
        &self,
        builder: Builder<'_, OnRank>,
        times: &[f64],
        start: [&[f64]; 2],
        words: &str,
    ) -> Vec<f64> {
        let run = self.solve(builder, times, start);
        let run = run.unwrap_or_else(|error| panic!("cut at {:?}: {error}", self.cuts));
        let said = format!("{:?}", run.recoveries);
        assert!(said.contains(words), "cut at {:?}: {said}", self.cuts);
        self.joined(run.values.y.row(times.len() - 1))
    }
}

#[track_caller]
pub fn assert_near(found: &[f64], exact: &[f64], tolerance: f64) {
    let is_near =
        (found.iter().zip(exact)).all(|(found, exact)| (found - exact).abs() <= tolerance);
    assert!(is_near, "{found:?} for {exact:?}");
}
