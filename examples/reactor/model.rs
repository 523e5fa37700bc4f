//! A flame in a closed cube: u' = D·∇²u + u·(1 − u), where u is the share of the fuel that has burnt.
//!
//! The cube is cut into cells, and each rank has some of their layers.

use std::ops::Range;

const DIFFUSION: f64 = 5e-4;
/// Where the fuel is lit, and how strongly.
const SPARKS: [([f64; 3], f64); 3] = [
    ([0.3, 0.5, 0.3], 1.0),
    ([0.75, 0.5, 0.6], 0.2),
    ([0.3, 0.6, 0.8], 0.2),
];

pub struct Slab {
    /// The cells along an edge.
    pub size: usize,
    pub layers: Range<usize>,
}

impl Slab {
    pub fn new(size: usize, rank: usize, ranks: usize) -> Self {
        let layers = size * rank / ranks..size * (rank + 1) / ranks;
        Self { size, layers }
    }

    fn cells(&self, layers: Range<usize>) -> Range<usize> {
        layers.start * self.size.pow(2)..layers.end * self.size.pow(2)
    }

    pub fn owned(&self) -> Range<usize> {
        self.cells(self.layers.clone())
    }

    /// The layer below and the one above, where there are such.
    pub fn ghosts(&self) -> impl Iterator<Item = usize> {
        let Range { start, end } = self.layers;
        let above = self.cells(end..self.size.min(end + 1));
        self.cells(start.saturating_sub(1)..start).chain(above)
    }

    pub fn start(&self) -> impl Iterator<Item = f64> {
        self.owned().map(|k| {
            let cell = [k, k / self.size, k / self.size.pow(2)];
            let place = cell.map(|i| ((i % self.size) as f64 + 0.5) / self.size as f64);
            let glow = |(spark, strength): ([f64; 3], f64)| {
                let distance: f64 = (0..3).map(|axis| (place[axis] - spark[axis]).powi(2)).sum();
                strength * (-distance / 0.005).exp()
            };
            SPARKS.map(glow).iter().sum()
        })
    }

    /// `u` holds the owned cells and then the ghosts. Nothing passes through the walls.
    pub fn residual(&self, u: &[f64], up: &[f64], r: &mut [f64]) {
        let (size, area, owned) = (self.size, self.size.pow(2), r.len());
        let weight = DIFFUSION * area as f64;
        for (line, r) in r.chunks_exact_mut(size).enumerate() {
            let (at, row, layer) = (line * size, line % size, self.layers.start + line / size);
            let south = if row > 0 { at - size } else { at };
            let north = if row + 1 < size { at + size } else { at };
            let below = match layer {
                0 => at,
                _ if layer == self.layers.start => owned + row * size,
                _ => at - area,
            };
            let above = match layer + 1 {
                next if next == size => at,
                next if next == self.layers.end => u.len() - area + row * size,
                _ => at + area,
            };
            for (i, r) in r.iter_mut().enumerate() {
                let here = u[at + i];
                let along = u[at + i.saturating_sub(1)] + u[at + (i + 1).min(size - 1)];
                let across = u[south + i] + u[north + i] + u[below + i] + u[above + i];
                *r = up[at + i] - weight * (along + across - 6.0 * here) - here * (1.0 - here);
            }
        }
    }
}
