//! The dense factorisation of a sparse matrix, without its zeros: as lists, or else within its band.

use super::compact::Compact;
use super::discovery::NoLists;
use super::input::SparseInput;
use super::stored::StoredLu;
use crate::jacobian::Layout;
use crate::kernels::Isa;
use crate::memory::{self, OutOfMemory};
use crate::structure::{Pattern, SparseMatrix};

/// For the matrices on one pattern.
pub(crate) struct LeanLu {
    isa: Isa,
    /// The smaller of the band and the whole matrix.
    layout: Layout,
    form: LeanForm,
}

enum LeanForm {
    /// With the transposed matrix, and where each value of the matrix goes in it.
    Lists(Box<Compact>, SparseMatrix, Vec<usize>),
    Stored(Box<StoredLu>, Vec<f64>),
}

impl LeanLu {
    pub fn new(pattern: &Pattern, isa: Isa) -> Result<Self, OutOfMemory> {
        let (n, (lower, upper)) = (pattern.dim(), pattern.bandwidths(|i| i));
        let band = Layout::Band { lower, upper };
        let layout = if band.len(n) < n * n {
            band
        } else {
            Layout::Dense
        };
        let width = lower + upper + 1;
        if 2 * pattern.len() >= n * width {
            let form = LeanForm::stored(n, layout, isa)?;
            return Ok(Self { isa, layout, form });
        }
        let transpose = SparseMatrix::zeros(pattern.transposed()?)?;
        let mut places = memory::with_capacity(pattern.len())?;
        places.extend(
            pattern
                .entries()
                .filter_map(|(i, j)| transpose.pattern.position(j, i)),
        );
        let lists = Compact::new(n, (n / 8).min(width / 3))?;
        let form = LeanForm::Lists(Box::new(lists), transpose, places);
        Ok(Self { isa, layout, form })
    }

    /// Gives `false` if the matrix is singular.
    pub fn factor(&mut self, matrix: &SparseMatrix) -> Result<bool, OutOfMemory> {
        let n = matrix.pattern.dim();
        match &mut self.form {
            LeanForm::Lists(lists, transpose, places) => {
                for (&place, &value) in places.iter().zip(&matrix.values) {
                    transpose.values[place] = value;
                }
                match lists.factor(&SparseInput { matrix, transpose }) {
                    Ok(()) => Ok(true),
                    Err(NoLists::Singular) => Ok(false),
                    Err(NoLists::TooFull) => {
                        self.form = LeanForm::stored(n, self.layout, self.isa)?;
                        self.factor(matrix)
                    }
                }
            }
            LeanForm::Stored(lu, storage) => {
                storage.fill(0.0);
                for j in 0..n {
                    let origin = self.layout.origin(n, j);
                    (matrix.column(j)).for_each(|(i, value)| storage[origin + i] = value);
                }
                Ok(lu.factor(storage).is_ok())
            }
        }
    }

    pub fn solve(&mut self, b: &[f64], x: &mut [f64]) {
        match &mut self.form {
            LeanForm::Lists(lists, ..) if lists.has_factors() => {
                x.copy_from_slice(b);
                lists.solve(x);
            }
            LeanForm::Lists(..) => x.fill(f64::NAN),
            LeanForm::Stored(lu, storage) => lu.solve(storage, Some(b), x),
        }
    }
}

impl LeanForm {
    fn stored(n: usize, layout: Layout, isa: Isa) -> Result<Self, OutOfMemory> {
        let storage = memory::filled(0.0, layout.len(n))?;
        Ok(Self::Stored(
            Box::new(StoredLu::new(n, layout, isa)?),
            storage,
        ))
    }
}
