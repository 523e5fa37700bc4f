//! faer's sparse LU, with its own column ordering and partial pivoting.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::lu::{LuRef, NumericLu, SymbolicLu, factorize_symbolic_lu};
use faer::sparse::linalg::{LuError, colamd};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMat};
use faer::{Conj, MatMut, Par};

use super::stability::bounded;
use super::symbolic::{EXHAUSTED, normal_factor_len, to_faer, workspace};
use crate::kernels::pattern_lu::factors::{FactorError, Factors, Scaled, scale_into};
use crate::memory::{self, OutOfMemory};
use crate::structure::Pattern;

pub(super) struct GeneralLu {
    pattern: SymbolicSparseColMat<u32>,
    values: Vec<f64>,
    symbolic: SymbolicLu<u32>,
    numeric: NumericLu<u32, f64>,
    workspace: MemBuffer,
    probe: Vec<f64>,
}

impl GeneralLu {
    /// Gives `None` if the factors could take more memory than `max_entries` values do.
    pub fn new(pattern: &Pattern, max_entries: usize) -> Result<Option<Self>, OutOfMemory> {
        let converted = to_faer(pattern)?;
        // After its workspace, faer's ordering takes two lists of indices without a check.
        let (n, len) = (pattern.dim(), pattern.len());
        let ordering = colamd::order_scratch::<u32>(n, n, len).size_bytes();
        memory::rehearse(ordering / size_of::<f64>() + 8 * n)?;
        let symbolic =
            factorize_symbolic_lu(converted.as_ref(), Default::default()).map_err(|_| EXHAUSTED)?;
        // Each factor lies within that of AᵀA. Half as much again covers indices and merged columns.
        if 3 * normal_factor_len(pattern, &converted, symbolic.col_perm())? > max_entries {
            return Ok(None);
        }
        let to_factor = symbolic.factorize_numeric_lu_scratch::<f64>(Par::Seq, Default::default());
        let to_solve = symbolic.solve_in_place_scratch::<f64>(1, Par::Seq);
        Ok(Some(Self {
            pattern: converted,
            values: memory::with_capacity(len)?,
            symbolic,
            numeric: NumericLu::new(),
            workspace: workspace(to_factor.or(to_solve))?,
            probe: memory::filled(0.0, n)?,
        }))
    }
}

impl Factors for GeneralLu {
    fn factor(&mut self, matrix: Scaled) -> Result<(), FactorError> {
        self.values.clear();
        for j in 0..matrix.pattern.dim() {
            self.values.extend(matrix.column(j).map(|(_, value)| value));
        }
        self.symbolic
            .factorize_numeric_lu(
                &mut self.numeric,
                SparseColMatRef::new(self.pattern.as_ref(), &self.values),
                Par::Seq,
                MemStack::new(&mut self.workspace),
                Default::default(),
            )
            .map_err(|error| match error {
                LuError::SymbolicSingular { .. } => FactorError::Singular,
                LuError::Generic(_) => EXHAUSTED.into(),
            })?;

        // faer divides by a zero pivot without a word, which shows in any solution.
        let mut probe = std::mem::take(&mut self.probe);
        probe.fill(1.0);
        self.solve_in_place(&mut probe);
        self.probe = probe;
        if bounded(&self.probe, f64::MAX) {
            Ok(())
        } else {
            Err(FactorError::Singular)
        }
    }

    fn solve(&mut self, b: &[f64], scales: &[f64], x: &mut [f64]) {
        scale_into(b, scales, x);
        self.solve_in_place(x);
    }
}

impl GeneralLu {
    fn solve_in_place(&mut self, b: &mut [f64]) {
        let n = b.len();
        LuRef::new_unchecked(&self.symbolic, &self.numeric).solve_in_place_with_conj(
            Conj::No,
            MatMut::from_column_major_slice_mut(b, n, 1),
            Par::Seq,
            MemStack::new(&mut self.workspace),
        );
    }
}
