//! Unit masses on rods, stated by their Lagrangian.

use sundials_ida::{Lagrangian, Scalar, anyhow::Result};

/// With one link it is the pendulum. Each multiplier is a tension.
#[derive(Clone, Copy)]
pub struct Rods {
    pub links: usize,
    pub length: f64,
}

impl Rods {
    pub const GRAVITY: f64 = 9.8;

    /// A chain that is 1 m long.
    pub fn metre(links: usize) -> Self {
        let length = 1.0 / links as f64;
        Self { links, length }
    }

    /// Level and at rest.
    pub fn start(&self) -> Vec<f64> {
        let places = (1..=self.links).flat_map(|i| [i as f64 * self.length, 0.0]);
        places.chain(vec![0.0; 3 * self.links]).collect()
    }

    /// Sloping down, with each mass up to a fifth of a link out of place.
    pub fn rough_start(&self) -> Vec<f64> {
        let place = |j: usize| {
            let noise = (1e3 * (j as f64).sin()).sin();
            self.length * ([0.8, -0.6][j % 2] * (j / 2 + 1) as f64 + 0.2 * noise)
        };
        let places = (0..2 * self.links).map(place);
        places.chain(vec![0.0; 3 * self.links]).collect()
    }
}

impl Lagrangian for Rods {
    fn coordinates(&self) -> Vec<String> {
        let pair = |i| [format!("x{i}"), format!("y{i}")];
        (0..self.links).flat_map(pair).collect()
    }

    fn lagrangian<S: Scalar>(&self, _t: S, q: &[S], v: &[S], _p: &[S]) -> Result<S> {
        let kinetic: S = v.iter().map(|&v| 0.5 * v * v).sum();
        Ok(kinetic - Self::GRAVITY * q.iter().skip(1).step_by(2).sum::<S>())
    }

    fn holonomic_names(&self) -> Vec<String> {
        (0..self.links).map(|i| format!("rod{i}")).collect()
    }

    fn holonomic<S: Scalar>(&self, _t: S, q: &[S], _p: &[S], g: &mut [S]) -> Result<()> {
        let mut above = [S::from(0.0); 2];
        for (g, &[x, y]) in g.iter_mut().zip(q.as_chunks().0) {
            let square = (x - above[0]).powi(2) + (y - above[1]).powi(2);
            *g = (self.length * self.length - square) / (2.0 * self.length);
            above = [x, y];
        }
        Ok(())
    }
}
