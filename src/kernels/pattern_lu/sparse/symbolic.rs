//! What faer finds out from a pattern alone.

use faer::Side;
use faer::dyn_stack::{MemBuffer, MemStack, StackReq};
use faer::perm::PermRef;
use faer::sparse::SymbolicSparseColMat;
use faer::sparse::linalg::cholesky::{
    CholeskySymbolicParams, SymbolicCholesky, SymmetricOrdering, factorize_symbolic_cholesky,
};
use faer::sparse::linalg::{SupernodalThreshold, SymbolicSupernodalParams, amd, qr};

use crate::memory::{self, OutOfMemory};
use crate::structure::Pattern;

/// faer fails when memory or its indices run out, and does not say how much it wanted.
pub(super) const EXHAUSTED: OutOfMemory = OutOfMemory { bytes: usize::MAX };

pub(super) fn workspace(request: StackReq) -> Result<MemBuffer, OutOfMemory> {
    MemBuffer::try_new(request).map_err(|_| OutOfMemory::of::<u8>(request.size_bytes()))
}

pub(super) fn to_faer(pattern: &Pattern) -> Result<SymbolicSparseColMat<u32>, OutOfMemory> {
    let n = pattern.dim();
    // The orderings index a few copies of the pattern with signed 32-bit integers.
    if pattern.len() + n > i32::MAX as usize / 8 {
        return Err(EXHAUSTED);
    }
    let mut starts = memory::with_capacity(n + 1)?;
    starts.push(0);
    starts.extend((0..n).map(|j| pattern.span(j).end as u32));
    let rows = memory::copied(pattern.rows())?;
    Ok(SymbolicSparseColMat::new_checked(n, n, starts, None, rows))
}

/// The entries of the Cholesky factor of AᵀA, with the columns in this order.
pub(super) fn normal_factor_len(
    pattern: &Pattern,
    converted: &SymbolicSparseColMat<u32>,
    order: PermRef<'_, u32>,
) -> Result<usize, OutOfMemory> {
    let n = pattern.dim();
    let list = || memory::filled(0_u32, n);
    let (mut parents, mut post, mut counts, mut firsts) = (list()?, list()?, list()?, list()?);
    let mut buffer = workspace(StackReq::new::<u32>(n).array(8))?;
    let stack = MemStack::new(&mut buffer);
    let tree = qr::col_etree(converted.as_ref(), Some(order), &mut parents, stack);
    qr::postorder(&mut post, tree, stack);
    let transposed = to_faer(&pattern.transposed()?)?;
    qr::column_counts_ata(
        &mut counts,
        &mut firsts,
        transposed.as_ref(),
        Some(order),
        tree,
        &post,
        stack,
    );
    Ok(counts.iter().map(|&count| count as usize).sum())
}

/// An approximate minimum degree ordering of A + Aᵀ. The counts assume pivots on the diagonal.
pub(super) struct MinimumDegree {
    /// The column that is eliminated at each step.
    pub order: Vec<u32>,
    /// The step of each column.
    pub steps: Vec<u32>,
    /// The entries of L below the diagonal.
    pub lower_len: f64,
    /// The multiplications of one factorisation.
    pub products: f64,
}

impl MinimumDegree {
    pub fn new(pattern: &Pattern) -> Result<Self, OutOfMemory> {
        let n = pattern.dim();
        let (mut order, mut steps) = (memory::filled(0, n)?, memory::filled(0, n)?);
        let counts = amd::order(
            &mut order,
            &mut steps,
            to_faer(pattern)?.as_ref(),
            amd::Control::default(),
            MemStack::new(&mut workspace(amd::order_scratch::<u32>(n, pattern.len()))?),
        )
        .map_err(|_| EXHAUSTED)?;
        Ok(Self {
            order,
            steps,
            lower_len: counts.n_div,
            products: counts.n_mult_subs_lu,
        })
    }

    /// Groups the steps into supernodes: runs whose columns of L have (nearly) the same rows.
    pub fn supernodes(&self, pattern: &Pattern) -> Result<SymbolicCholesky<u32>, OutOfMemory> {
        /// Up to how many columns are merged at the price of what share of explicit zeros.
        const RELAX: &[(usize, f64)] = &[(4, 1.0), (16, 0.3), (48, 0.1), (usize::MAX, 0.03)];

        let n = pattern.dim();
        let folded = pattern.entries().map(|(i, j)| (i.min(j), i.max(j)));
        factorize_symbolic_cholesky(
            to_faer(&Pattern::from_entries(n, folded)?)?.as_ref(),
            Side::Upper,
            SymmetricOrdering::Custom(PermRef::new_checked(&self.order, &self.steps, n)),
            CholeskySymbolicParams {
                supernodal_flop_ratio_threshold: SupernodalThreshold(-1.0),
                supernodal_params: SymbolicSupernodalParams { relax: Some(RELAX) },
                ..Default::default()
            },
        )
        .map_err(|_| EXHAUSTED)
    }
}
