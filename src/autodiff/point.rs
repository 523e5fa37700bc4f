//! Where a derivative is taken, and along what.

/// The arguments of a residual. `y` and `yp` have the same length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Point<'a> {
    pub t: f64,
    pub y: &'a [f64],
    pub yp: &'a [f64],
    pub p: &'a [f64],
}

/// Column `j` of the matrix is `a_j · ∂F/∂y_j + b_j · ∂F/∂y'_j`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Weights<'a> {
    /// `a = 1` and `b = cj`.
    Iteration {
        cj: f64,
    },
    PerColumn {
        y: &'a [f64],
        yp: &'a [f64],
    },
}

impl Weights<'_> {
    /// `[a, b]` of a column, times `factor`.
    #[inline]
    pub fn times(self, column: usize, factor: f64) -> [f64; 2] {
        match self {
            Self::Iteration { cj } => [factor, cj * factor],
            Self::PerColumn { y, yp } => [y[column] * factor, yp[column] * factor],
        }
    }
}

/// A number in [0.5, 1) that looks random but is fixed by its arguments, so that runs repeat.
#[inline]
pub(crate) fn scatter(index: usize, stream: u32) -> f64 {
    let mut bits = index as u64 + (u64::from(stream) << 40) + 1;
    for _ in 0..3 {
        bits = bits.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        bits ^= bits >> 32;
    }
    f64::from_bits(0.5f64.to_bits() | bits >> 12)
}

/// A fixed number of either sign and of a size from 0.5 to 1, which looks random in both arguments.
#[inline(always)]
pub(crate) fn signed_scatter(index: usize, direction: u32) -> f64 {
    let seed = (index as u32)
        .wrapping_add(direction.wrapping_mul(0x632b_e5ab))
        .wrapping_add(1);
    let mixed = seed.wrapping_mul(0x9e37_79b9);
    let mixed = (mixed ^ (mixed >> 15)).wrapping_mul(0x85eb_ca6b);
    let share = f64::from(mixed as i32) * (1.0 / f64::from(u32::MAX));
    share + 0.5_f64.copysign(share)
}
