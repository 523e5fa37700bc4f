//! Single steps of Gaussian elimination, on dense or band storage.

/// A factorisation met a zero pivot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Singular;

/// Where the entries of a matrix are. A dense matrix is a band that covers everything.
#[derive(Clone, Copy)]
pub(super) struct Strides {
    pub n: usize,
    /// Diagonals below the main one.
    pub lower: usize,
    /// Diagonals above the main one before pivoting.
    pub upper: usize,
    /// The distance between neighbours in a row.
    pub stride: usize,
    origin: usize,
}

impl Strides {
    #[inline(always)]
    pub fn dense(n: usize) -> Self {
        let width = n.saturating_sub(1);
        Self {
            n,
            lower: width,
            upper: width,
            stride: n,
            origin: 0,
        }
    }

    #[inline(always)]
    pub fn band(n: usize, lower: usize, upper: usize) -> Self {
        Self {
            n,
            lower,
            upper,
            stride: 2 * lower + upper,
            origin: lower + upper,
        }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> usize {
        self.origin + column * self.stride + row
    }

    /// How many diagonals of U the storage has room for, besides the main one.
    #[inline(always)]
    pub fn room(self) -> usize {
        self.lower + self.upper
    }

    /// How many entries a column has under the diagonal.
    #[inline(always)]
    pub fn below(self, column: usize) -> usize {
        self.lower.min(self.n - 1 - column)
    }

    /// The end of the columns that can be non-zero in a row that no other has been added to.
    #[inline(always)]
    pub fn row_end(self, row: usize) -> usize {
        self.n.min(row + self.upper + 1)
    }

    /// Moves the pivot of column `k` to the diagonal, turns the `below` entries under it into
    /// multipliers, and returns how far down the pivot was.
    #[inline(always)]
    pub fn pivot(self, a: &mut [f64], k: usize, below: usize) -> Result<usize, Singular> {
        let column = &mut a[self.at(k, k)..][..below + 1];
        let offset = first_largest(column);
        if offset != 0 {
            column.swap(0, offset);
        }
        if column[0] == 0.0 {
            return Err(Singular);
        }
        let scale = 1.0 / column[0];
        for entry in &mut column[1..] {
            *entry *= scale;
        }
        Ok(offset)
    }

    /// Applies step `k`, whose pivot was `offset` rows down, to the later column `j`.
    #[inline(always)]
    pub fn update(self, a: &mut [f64], k: usize, below: usize, offset: usize, j: usize) {
        let (before, target) = a.split_at_mut(self.at(k, j));
        let multipliers = &before[self.at(k + 1, k)..][..below];
        eliminate(&mut target[..below + 1], offset, multipliers);
    }
}

/// Brings `column[offset]` to the top and subtracts its multiples from the rest.
#[inline(always)]
pub(super) fn eliminate(column: &mut [f64], offset: usize, multipliers: &[f64]) {
    if offset != 0 {
        column.swap(0, offset);
    }
    let top = column[0];
    if top != 0.0 {
        subtract_multiple(&mut column[1..], top, multipliers);
    }
}

#[inline(always)]
pub(super) fn subtract_multiple(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target -= factor * source;
    }
}

/// The first position of the largest magnitude.
#[inline(always)]
fn first_largest(column: &[f64]) -> usize {
    // Unlike `f64::max`, this is one instruction.
    let larger = |max: f64, x: &f64| if x.abs() > max { x.abs() } else { max };
    let (chunks, rest) = column[1..].as_chunks::<4>();
    let mut lanes = [0.0; 4];
    for chunk in chunks {
        for lane in 0..4 {
            lanes[lane] = larger(lanes[lane], &chunk[lane]);
        }
    }
    let mut max = rest.iter().fold(0.0, larger);
    if !chunks.is_empty() {
        max = lanes.iter().fold(max, larger);
    }
    if max > column[0].abs() {
        column.iter().position(|x| x.abs() == max).unwrap_or(0)
    } else {
        0
    }
}
