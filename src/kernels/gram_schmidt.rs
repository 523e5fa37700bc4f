//! Modified Gram-Schmidt with the bits of SUNDIALS', in fewer passes.
//!
//! A sum in index order waits several cycles for each addition. The vector that it reads is computed
//! during those waits, and so costs next to nothing.

use super::vector::Cells;
use crate::team::Team;

/// Sets `z = weights·x`, and gives its norm.
pub(crate) fn weigh(team: &Team, weights: Cells<'_>, x: Cells<'_>, z: Cells<'_>) -> f64 {
    let mut squares = 0.0;
    for ((z, weight), x) in z.iter().zip(weights).zip(x) {
        let value = weight.get() * x.get();
        z.set(value);
        squares += value * value;
    }
    team.sum(squares).sqrt()
}

/// Sets `z` to what is left of `weights·x` without its components along `basis(0..count)`, and hands
/// each component to `keep`. Gives the norms before and after. `count` is at least 1.
pub(crate) fn orthogonalise<'v>(
    team: &Team,
    weights: Cells<'_>,
    x: Cells<'_>,
    count: usize,
    basis: impl Fn(usize) -> Cells<'v>,
    z: Cells<'_>,
    mut keep: impl FnMut(usize, f64),
) -> [f64; 2] {
    let (mut squares, mut component) = (0.0, 0.0);
    for (((z, weight), x), first) in z.iter().zip(weights).zip(x).zip(basis(0)) {
        let value = weight.get() * x.get();
        z.set(value);
        squares += value * value;
        component += first.get() * value;
    }
    (squares, component) = (team.sum(squares), team.sum(component));
    for k in 1..count {
        keep(k - 1, component);
        let mut next_component = 0.0;
        for ((z, this), next) in z.iter().zip(basis(k - 1)).zip(basis(k)) {
            let value = z.get() - component * this.get();
            z.set(value);
            next_component += next.get() * value;
        }
        component = team.sum(next_component);
    }
    keep(count - 1, component);
    let mut left = 0.0;
    for (z, last) in z.iter().zip(basis(count - 1)) {
        let value = z.get() - component * last.get();
        z.set(value);
        left += value * value;
    }
    [squares.sqrt(), team.sum(left).sqrt()]
}
