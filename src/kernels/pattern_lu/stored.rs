//! The methods that copy the matrix into dense or band storage.

use super::factors::{FactorError, Factors, Scaled, scale_into};
use crate::jacobian::Layout;
use crate::kernels::{Isa, StoredLu};
use crate::memory::{self, OutOfMemory};

pub(super) struct DenseOrBand {
    lu: StoredLu,
    layout: Layout,
    storage: Vec<f64>,
    /// The place of each row and column; empty if they keep their order.
    places: Vec<u32>,
    /// The right-hand side in that order.
    reordered: Vec<f64>,
}

impl DenseOrBand {
    pub fn new(n: usize, layout: Layout, places: Vec<u32>, isa: Isa) -> Result<Self, OutOfMemory> {
        Ok(Self {
            storage: memory::filled(0.0, layout.len(n))?,
            lu: StoredLu::new(n, layout, isa)?,
            reordered: memory::filled(0.0, places.len())?,
            layout,
            places,
        })
    }
}

impl Factors for DenseOrBand {
    fn factor(&mut self, matrix: Scaled) -> Result<(), FactorError> {
        let n = matrix.pattern.dim();
        let place = |i: usize| self.places.get(i).map_or(i, |&place| place as usize);
        self.storage.fill(0.0);
        for j in 0..n {
            let origin = self.layout.origin(n, place(j));
            for (i, value) in matrix.column(j) {
                self.storage[origin + place(i)] = value;
            }
        }
        (self.lu.factor(&mut self.storage)).map_err(|_| FactorError::Singular)
    }

    fn solve(&mut self, b: &[f64], scales: &[f64], x: &mut [f64]) {
        if self.places.is_empty() {
            scale_into(b, scales, x);
            return self.lu.solve(&self.storage, None, x);
        }
        for ((&place, b), scale) in self.places.iter().zip(b).zip(scales) {
            self.reordered[place as usize] = b * scale;
        }
        self.lu.solve(&self.storage, None, &mut self.reordered);
        for (&place, x) in self.places.iter().zip(x) {
            *x = self.reordered[place as usize];
        }
    }
}
