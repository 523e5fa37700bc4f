//! The methods that copy the matrix into dense or band storage.

use super::factors::{FactorError, Factors, Scaled};
use crate::kernels::{BandLu, DenseLu, Isa};
use crate::memory::{self, OutOfMemory};

pub(super) struct Dense {
    lu: DenseLu,
    storage: Vec<f64>,
}

impl Dense {
    pub fn new(n: usize, isa: Isa) -> Result<Self, OutOfMemory> {
        Ok(Self {
            storage: memory::filled(0.0, n.saturating_mul(n))?,
            lu: DenseLu::new(n, isa)?,
        })
    }
}

impl Factors for Dense {
    fn factor(&mut self, matrix: Scaled) -> Result<(), FactorError> {
        let n = matrix.pattern.dim();
        for j in 0..n {
            let column = &mut self.storage[j * n..][..n];
            column.fill(0.0);
            for (i, value) in matrix.column(j) {
                column[i] = value;
            }
        }
        Ok(self.lu.factor(&mut self.storage)?)
    }

    fn solve(&mut self, b: &mut [f64]) {
        self.lu.solve(&self.storage, b);
    }
}

/// A band that holds a pattern.
pub(super) struct BandShape {
    pub lower: usize,
    pub upper: usize,
    /// The place of each row and column, if they are reordered.
    pub places: Option<Vec<u32>>,
}

impl BandShape {
    /// The stored values per column. Row exchanges widen the upper part by `lower`.
    pub fn column_len(&self) -> usize {
        2 * self.lower + self.upper + 1
    }
}

pub(super) struct Band {
    lu: BandLu,
    shape: BandShape,
    storage: Vec<f64>,
    /// The right-hand side in the band's order; empty if that is the given order.
    reordered: Vec<f64>,
}

impl Band {
    pub fn new(n: usize, shape: BandShape, isa: Isa) -> Result<Self, OutOfMemory> {
        Ok(Self {
            storage: memory::filled(0.0, n.saturating_mul(shape.column_len()))?,
            lu: BandLu::new(n, shape.lower, shape.upper, isa)?,
            reordered: memory::filled(0.0, shape.places.as_ref().map_or(0, Vec::len))?,
            shape,
        })
    }
}

impl Factors for Band {
    fn factor(&mut self, matrix: Scaled) -> Result<(), FactorError> {
        let shape = &self.shape;
        let place = |i: usize| shape.places.as_ref().map_or(i, |places| places[i] as usize);
        self.storage.fill(0.0);
        for j in 0..matrix.pattern.dim() {
            let row_zero = place(j) * (shape.column_len() - 1) + shape.lower + shape.upper;
            for (i, value) in matrix.column(j) {
                self.storage[row_zero + place(i)] = value;
            }
        }
        Ok(self.lu.factor(&mut self.storage)?)
    }

    fn solve(&mut self, b: &mut [f64]) {
        let Some(places) = &self.shape.places else {
            return self.lu.solve(&self.storage, b);
        };
        for (&place, b) in places.iter().zip(&*b) {
            self.reordered[place as usize] = *b;
        }
        self.lu.solve(&self.storage, &mut self.reordered);
        for (&place, b) in places.iter().zip(b) {
            *b = self.reordered[place as usize];
        }
    }
}
