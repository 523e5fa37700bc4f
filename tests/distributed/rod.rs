//! Heat in a rod with algebraic ends, in uneven shares. From three ranks on, the last has no part in
//! it, and so no neighbours: its unknowns decay on their own, at the same rate.

use std::f64::consts::PI;
use std::ops::Range;

use sundials_ida::distributed::{OnRank, Partition};
use sundials_ida::mpi::topology::SimpleCommunicator;
use sundials_ida::mpi::traits::Communicator;
use sundials_ida::{Builder, Ida};

#[derive(Clone)]
pub struct Rod {
    /// The points of the rod.
    len: usize,
    pub owned: Range<usize>,
    pub global_len: usize,
    /// The right neighbour comes first, so that they are not in order.
    ghosts: Vec<usize>,
}

impl Rod {
    pub fn new(world: &SimpleCommunicator) -> Self {
        const STARTS: [usize; 5] = [0, 7, 11, 12, 17];
        let (rank, size) = (world.rank() as usize, world.size() as usize);
        let (owned, global_len) = (STARTS[rank]..STARTS[rank + 1], STARTS[size]);
        let len = STARTS[size - usize::from(size > 2)];
        let near = [owned.end, owned.start.wrapping_sub(1)].into_iter();
        let ghosts = near.filter(|&k| k < len && owned.start < len).collect();
        Self {
            len,
            owned,
            global_len,
            ghosts,
        }
    }

    pub fn weight(&self) -> f64 {
        ((self.len - 1) * (self.len - 1)) as f64
    }

    pub fn decay(&self) -> f64 {
        4.0 * self.weight() * (PI / (2 * self.len - 2) as f64).sin().powi(2)
    }

    pub fn is_end(&self, k: usize) -> bool {
        k == 0 || k == self.len - 1
    }

    /// The local indices of the ends.
    pub fn algebraic(&self) -> Vec<usize> {
        let ends = self.owned.clone().filter(|&k| self.is_end(k));
        ends.map(|k| k - self.owned.start).collect()
    }

    pub fn exact(&self, k: usize, t: f64) -> f64 {
        let shape = match k.checked_sub(self.len) {
            None => (PI * k.min(self.len - 1 - k) as f64 / (self.len - 1) as f64).sin(),
            Some(_) => 1.0,
        };
        shape * (-self.decay() * t).exp()
    }

    pub fn total(&self, t: f64) -> f64 {
        (0..self.global_len).map(|k| self.exact(k, t)).sum()
    }

    pub fn start(&self) -> [Vec<f64>; 2] {
        [1.0, -self.decay()].map(|by| {
            self.owned
                .clone()
                .map(|k| by * self.exact(k, 0.0))
                .collect()
        })
    }

    pub fn residual(&self, y: &[f64], yp: &[f64], r: &mut [f64]) {
        assert_eq!(r.len(), self.owned.len());
        let known = self.owned.clone().chain(self.ghosts.iter().copied());
        assert_eq!([y.len(), yp.len()], [known.clone().count(); 2]);
        let u = |k: usize| y[known.clone().position(|other| other == k).unwrap()];
        for (i, k) in self.owned.clone().enumerate() {
            r[i] = match k {
                _ if self.is_end(k) => u(k),
                _ if k >= self.len => yp[i] + self.decay() * u(k),
                _ => yp[i] - self.weight() * (u(k - 1) - 2.0 * u(k) + u(k + 1)),
            };
        }
    }

    pub fn partition(&self, world: &SimpleCommunicator) -> Partition {
        Partition::new(world, self.owned.len(), &self.ghosts).unwrap()
    }

    pub fn builder(&self, world: &SimpleCommunicator) -> Builder<'_, OnRank> {
        Ida::distributed(self.partition(world), |_, y, yp, r| self.residual(y, yp, r)).atol(1e-7)
    }

    #[track_caller]
    pub fn assert_exact<'v>(&self, t: f64, y: impl IntoIterator<Item = &'v f64>) {
        for (k, y) in self.owned.clone().zip(y) {
            let exact = self.exact(k, t);
            assert!((y - exact).abs() < 2e-5, "y[{k}] at {t}: {y} for {exact}");
        }
    }
}
