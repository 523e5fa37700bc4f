//! The twin of `parallel_heat.c`. The benchmark includes it too.

use std::ops::Range;

use sundials_ida::distributed::{OnRank, Partition};
use sundials_ida::mpi::collective::SystemOperation;
use sundials_ida::mpi::topology::SimpleCommunicator;
use sundials_ida::mpi::traits::{Communicator, CommunicatorCollectives};
use sundials_ida::{Builder, Ida, LinSolver, Solution};

pub const TIMES: [f64; 2] = [0.0, 0.1];

/// One rank's planes of m × m × m inner points.
#[derive(Clone)]
pub struct Slab {
    m: usize,
    planes: Range<usize>,
    wall: Vec<f64>,
}

impl Slab {
    pub fn new(world: &SimpleCommunicator, m: usize) -> Self {
        let (rank, size) = (world.rank() as usize, world.size() as usize);
        let (planes, wall) = (m * rank / size..m * (rank + 1) / size, vec![0.0; m]);
        Self { m, planes, wall }
    }

    fn weight(&self) -> f64 {
        ((self.m + 1) * (self.m + 1)) as f64
    }

    fn indices(&self, planes: Range<usize>) -> Range<usize> {
        planes.start * self.m * self.m..planes.end * self.m * self.m
    }

    /// The plane below, and then the one above.
    fn ghosts(&self) -> impl Iterator<Item = usize> {
        let Range { start, end } = self.planes;
        (self.indices(start.saturating_sub(1)..start)).chain(self.indices(end..self.m.min(end + 1)))
    }

    fn residual(&self, u: &[f64], up: &[f64], r: &mut [f64]) {
        let (m, area, weight, owned) = (self.m, self.m * self.m, self.weight(), r.len());
        for (line, r) in r.chunks_exact_mut(m).enumerate() {
            let (row, j, l) = (line * m, line % m, self.planes.start + line / m);
            let at = |start: usize| &u[start..][..m];
            let (here, rate, wall) = (at(row), &up[row..][..m], &self.wall[..m]);
            let south = if j > 0 { at(row - m) } else { wall };
            let north = if j < m - 1 { at(row + m) } else { wall };
            let below = match l {
                0 => wall,
                _ if l == self.planes.start => at(owned + j * m),
                _ => at(row - area),
            };
            let above = match l + 1 {
                next if next == m => wall,
                next if next == self.planes.end => at(u.len() - area + j * m),
                _ => at(row + area),
            };
            let point = |i: usize, west: f64, east: f64| {
                let around = west + east + south[i] + north[i] + below[i] + above[i];
                rate[i] - weight * (around - 6.0 * here[i])
            };
            (r[0], r[m - 1]) = (point(0, 0.0, here[1]), point(m - 1, here[m - 2], 0.0));
            for (i, (r, u)) in (1..m - 1).zip(r[1..].iter_mut().zip(here.windows(3))) {
                *r = point(i, u[0], u[2]);
            }
        }
    }

    pub fn start(&self) -> [Vec<f64>; 2] {
        let (m, owned) = (self.m, self.indices(self.planes.clone()));
        let arch = |i: usize| {
            let x = (i + 1) as f64 / (m + 1) as f64;
            4.0 * x * (1.0 - x)
        };
        let bump = |k: usize| arch(k % m) * arch(k / m % m) * arch(k / (m * m));
        let mut y = Vec::from_iter(owned.clone().chain(self.ghosts()).map(bump));
        let mut r = vec![0.0; owned.len()];
        self.residual(&y, &vec![0.0; y.len()], &mut r);
        y.truncate(owned.len());
        [y, r.iter().map(|r| -r).collect()]
    }

    /// With nothing set but the tolerances.
    pub fn builder(&self, world: &SimpleCommunicator) -> Builder<'static, OnRank<f64>> {
        let (slab, owned) = (self.clone(), self.indices(self.planes.clone()));
        let partition = Partition::new(world, owned.len(), self.ghosts()).unwrap();
        Ida::distributed_with(partition, 0.0, move |_, _, u, up, r| {
            slab.residual(u, up, r)
        })
        .rtol(1e-6)
        .atol(1e-6)
        .max_steps(100_000)
    }

    /// With the C program's solver.
    pub fn as_in_c(&self, world: &SimpleCommunicator) -> Builder<'static, OnRank<f64>> {
        let weight = self.weight();
        (self.builder(world).linsolver(LinSolver::spgmr().maxl(20)))
            .prec_setupfn(move |inverse, at| **inverse = 1.0 / (at.cj + 6.0 * weight))
            .prec_solvefn(|inverse, _, r, z| {
                let inverse = **inverse;
                z.iter_mut().zip(r).for_each(|(z, r)| *z = inverse * r);
            })
    }

    /// What the C program prints after its seconds.
    pub fn summary(&self, world: &SimpleCommunicator, solution: &Solution) -> String {
        let values = self
            .indices(self.planes.clone())
            .zip(solution.values.y.row(1));
        let terms = values.map(|(k, u)| u.to_bits().wrapping_mul(2 * k as u64 + 1));
        let (part, mut checksum) = (terms.fold(0, u64::wrapping_add), 0_u64);
        world.all_reduce_into(&part, &mut checksum, SystemOperation::sum());
        let stats = &solution.stats;
        format!("{} {} {checksum}", stats.steps, stats.lin_iters)
    }
}
