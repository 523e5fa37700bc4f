//! Test matrices.

use fastrand::Rng;

use crate::structure::Pattern;
pub(crate) use crate::structure::SparseMatrix as Matrix;

type Triplets = Vec<(usize, usize, f64)>;

pub fn noise(rng: &mut Rng) -> f64 {
    2.0 * rng.f64() - 1.0
}

pub fn permutation(n: usize, seed: u64) -> Vec<usize> {
    let mut places: Vec<_> = (0..n).collect();
    Rng::with_seed(seed).shuffle(&mut places);
    places
}

impl Matrix {
    /// Sums repeated entries.
    pub fn new(n: usize, triplets: Triplets) -> Self {
        let pattern = Pattern::from_entries(n, triplets.iter().map(|&(i, j, _)| (i, j))).unwrap();
        let mut values = vec![0.0; pattern.len()];
        for (i, j, value) in triplets {
            values[pattern.position(i, j).unwrap()] += value;
        }
        Self { pattern, values }
    }

    pub fn dim(&self) -> usize {
        self.pattern.dim()
    }

    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.entries().map(|((i, j), value)| (i, j, value))
    }

    /// Other values on the same pattern.
    pub fn map(&self, mut f: impl FnMut(usize, usize, f64) -> f64) -> Self {
        Self {
            pattern: self.pattern.clone(),
            values: self.triplets().map(|(i, j, v)| f(i, j, v)).collect(),
        }
    }

    pub fn permuted(&self, rows: &[usize], columns: &[usize]) -> Self {
        let moved = self.triplets().map(|(i, j, v)| (rows[i], columns[j], v));
        Self::new(self.dim(), moved.collect())
    }

    pub fn times(&self, x: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.dim()];
        self.triplets().for_each(|(i, j, v)| product[i] += v * x[j]);
        product
    }

    /// A full band with a dominant diagonal.
    pub fn band(n: usize, lower: usize, upper: usize) -> Self {
        let mut rng = Rng::with_seed(1);
        let mut triplets = Triplets::new();
        for j in 0..n {
            let rows = j.saturating_sub(upper)..n.min(j + lower + 1);
            triplets.extend(rows.map(|i| (i, j, noise(&mut rng))));
            triplets.push((j, j, (lower + upper + 2) as f64));
        }
        Self::new(n, triplets)
    }

    /// Scattered entries, with the largest of each column off the diagonal.
    pub fn random(n: usize, per_column: usize, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut triplets = Triplets::new();
        for (j, i) in permutation(n, seed).into_iter().enumerate() {
            triplets.push((i, j, per_column as f64 + 1.0));
            triplets.extend((0..per_column).map(|_| (rng.usize(..n), j, noise(&mut rng))));
        }
        Self::new(n, triplets)
    }

    /// A diagonal, with the first row and column full.
    pub fn arrow(n: usize) -> Self {
        let spokes = (1..n).flat_map(|i| [(i, i, 1.0 / i as f64), (i, 0, -1.0), (0, i, 1.0)]);
        Self::new(n, spokes.chain([(0, 0, 1.0)]).collect())
    }

    /// The heat equation on an `m × m` grid, with identity rows for the boundary.
    pub fn heat(m: usize) -> Self {
        let coupling = (m * m) as f64;
        let mut triplets = Triplets::new();
        for i in 0..m * m {
            if [i / m, i % m].iter().any(|&at| at == 0 || at == m - 1) {
                triplets.push((i, i, 1.0));
            } else {
                triplets.push((i, i, 100.0 + 4.0 * coupling));
                triplets.extend([i - m, i - 1, i + 1, i + m].map(|j| (i, j, -coupling)));
            }
        }
        Self::new(m * m, triplets)
    }

    /// Species that diffuse on an `m × m` grid, and react at rates of up to `reaction`.
    pub fn species(m: usize, count: usize, reaction: f64) -> Self {
        let mut rng = Rng::with_seed(2);
        let mut triplets = Triplets::new();
        for i in 0..m * m * count {
            let cell = i / count;
            let here = cell * count..(cell + 1) * count;
            triplets.extend(here.map(|j| (i, j, reaction * noise(&mut rng))));
            triplets.push((i, i, 5.0));
            for (at, stride) in [(cell % m, count), (cell / m, m * count)] {
                if at > 0 {
                    triplets.extend([(i, i - stride, -1.2), (i - stride, i, -0.8)]);
                }
            }
        }
        Self::new(m * m * count, triplets)
    }
}
