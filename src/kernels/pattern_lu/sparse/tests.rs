//! Which factorisation takes which matrix. The solutions are tested through `PatternLu`.

use super::*;
use crate::kernels::pattern_lu::tests::matrices::Matrix;

fn with_scaled<R>(matrix: &Matrix, f: impl FnOnce(Scaled) -> R) -> R {
    let mut scales = vec![0.0; matrix.dim()];
    f(Scaled::new(&matrix.pattern, &matrix.values, &mut scales).unwrap())
}

#[test]
fn fronts_take_a_mesh_unless_its_diagonal_is_weak() {
    for matrix in [Matrix::heat(50), Matrix::species(9, 4, 0.2)] {
        let analysis = Analysis::new(&matrix.pattern).unwrap();
        assert!(analysis.has_blocks());
        let mut lu =
            FrontalLu::new(&matrix.pattern, &analysis.0, Isa::detect(), usize::MAX).unwrap();
        let weak = matrix.map(|i, j, v| if i == j { 1e-9 * v } else { v });
        let weak = weak.map(|i, j, v| if i != j && i / 4 == j / 4 { 0.0 } else { v });
        assert!(with_scaled(&weak, |weak| lu.factor(weak)).is_err());
        assert!(with_scaled(&matrix, |matrix| lu.factor(matrix)).is_ok());
    }
}

/// Each diagonal pivot is acceptable alone, but together they multiply the last column by 10ⁿ.
#[test]
fn growth_overrules_the_diagonal() {
    let n = 30;
    let steps = (0..n - 1).flat_map(|i| [(i, i, 0.1), (i + 1, i, -1.0), (i, n - 1, 0.7)]);
    let matrix = Matrix::new(n, steps.chain([(n - 1, n - 1, 0.7)]).collect());
    let mut lu = ColumnLu::new((0..n as u32).collect(), usize::MAX).unwrap();
    let expected = Vec::from_iter((0..n).map(|i| (i as f64).cos()));
    with_scaled(&matrix, |scaled| {
        lu.factor(scaled).unwrap();
        let mut x = vec![0.0; n];
        for (j, expected) in expected.iter().enumerate() {
            scaled.column(j).for_each(|(i, v)| x[i] += v * expected);
        }
        lu.solve(&x.clone(), &vec![1.0; n], &mut x);
        assert!(x.iter().zip(&expected).all(|(x, y)| (x - y).abs() < 1e-12));
    });
}
