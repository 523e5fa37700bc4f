pub(super) mod matrices;

use fastrand::Rng;
use nalgebra::{DMatrix, DVector};

use super::*;
use matrices::{Matrix, noise, permutation};

const ALWAYS_SPARSE: &[bool] = &[
    false,
    #[cfg(feature = "sparse")]
    true,
];

fn plan(always_sparse: bool) -> PatternLu {
    PatternLu::new(always_sparse, Isa::detect(), usize::MAX)
}

fn right_hand_side(matrix: &Matrix) -> Vec<f64> {
    let mut rng = Rng::with_seed(3);
    matrix.times(&Vec::from_iter((0..matrix.dim()).map(|_| noise(&mut rng))))
}

/// Factors and solves, and checks each equation's residual against the size of its row.
#[track_caller]
fn solved(lu: &mut PatternLu, matrix: &Matrix) -> Vec<f64> {
    let b = right_hand_side(matrix);
    let mut x = b.clone();
    lu.factor(matrix).unwrap();
    assert!(lu.solve(&b, &mut x));
    let largest = x.iter().fold(0.0, |max, x| x.abs().max(max));
    let sizes = matrix.map(|_, _, v| v.abs()).times(&vec![largest; b.len()]);
    for (i, product) in matrix.times(&x).into_iter().enumerate() {
        let error = (product - b[i]).abs() / sizes[i];
        assert!(
            error < 1e-10,
            "{} entries, row {i}: {error:e}",
            matrix.values.len()
        );
    }
    x
}

fn bits(x: Vec<f64>) -> Vec<u64> {
    x.into_iter().map(f64::to_bits).collect()
}

/// Between them, these reach every factorisation.
fn examples() -> Vec<Matrix> {
    let (mesh, band) = (Matrix::species(9, 4, 0.2), Matrix::band(200, 3, 2));
    let (rows, columns) = (permutation(200, 1), permutation(200, 2));
    let unmoved = Vec::from_iter(0..mesh.dim());
    let bordered = mesh.triplets().chain(unmoved.iter().map(|&j| (0, j, 0.01)));
    vec![
        Matrix::band(3, 2, 2),
        Matrix::band(40, 39, 39),
        Matrix::band(50, 0, 0),
        Matrix::band(50, 1, 0),
        Matrix::arrow(150),
        Matrix::heat(12),
        Matrix::species(9, 4, 20.0),
        Matrix::new(mesh.dim(), bordered.collect()),
        mesh.permuted(&permutation(mesh.dim(), 1), &unmoved),
        band.permuted(&rows, &rows),
        band.permuted(&rows, &columns),
        band,
        mesh,
    ]
}

/// Matrices on one pattern, such that the pivots of one do not suit the next.
fn sequence(matrix: &Matrix) -> Vec<Matrix> {
    let mut rng = Rng::with_seed(4);
    let mut sequence = vec![
        matrix.clone(),
        matrix.map(|_, _, v| v + 0.1 * v * noise(&mut rng)),
    ];
    for weight in [1e-13, 1e-2, 1e3] {
        let mut value = |weight: f64| weight * noise(&mut rng);
        sequence.push(matrix.map(|i, j, _| value(if i == j && i % 7 == 1 { weight } else { 1.0 })));
    }
    sequence.push(matrix.clone());
    sequence
}

#[test]
fn solutions_agree_with_nalgebra() {
    let random = (0..40).map(|seed| Matrix::random(1 + 3 * seed, seed % 5, seed as u64));
    for matrix in random.chain(examples()) {
        let mut dense = DMatrix::zeros(matrix.dim(), matrix.dim());
        matrix.triplets().for_each(|(i, j, v)| dense[(i, j)] = v);
        let expected = dense
            .lu()
            .solve(&DVector::from(right_hand_side(&matrix)))
            .unwrap();
        for &always_sparse in ALWAYS_SPARSE {
            let x = DVector::from(solved(&mut plan(always_sparse), &matrix));
            assert!((x - &expected).amax() < 1e-8, "n = {}", matrix.dim());
        }
    }
}

#[test]
fn pivots_follow_the_values_and_reset_forgets_them() {
    for matrix in examples() {
        for &always_sparse in ALWAYS_SPARSE {
            let (mut kept, mut reused) = (plan(always_sparse), plan(always_sparse));
            for matrix in sequence(&matrix) {
                solved(&mut kept, &matrix);
                reused.reset();
                let fresh = solved(&mut plan(always_sparse), &matrix);
                assert_eq!(bits(solved(&mut reused, &matrix)), bits(fresh));
            }
        }
    }
}

#[test]
fn instruction_sets_give_the_same_bits() {
    for matrix in examples() {
        for &always_sparse in ALWAYS_SPARSE {
            let [portable, best] = [Isa::PORTABLE, Isa::detect()].map(|isa| {
                let mut lu = PatternLu::new(always_sparse, isa, usize::MAX);
                bits(solved(&mut lu, &matrix))
            });
            assert_eq!(portable, best);
        }
    }
}

#[test]
fn rows_may_have_any_scale() {
    for matrix in examples() {
        let scaled = matrix.map(|i, _, v| v * [1e18, 1.0, 1e-18, 1e200, 1e-200][i % 5]);
        for &always_sparse in ALWAYS_SPARSE {
            solved(&mut plan(always_sparse), &scaled);
        }
    }
}

#[test]
fn singular_values_are_an_error_that_leaves_no_trace() {
    for matrix in examples() {
        let k = matrix.dim() / 2;
        let broken = [
            matrix.map(|i, _, v| if i == k { 0.0 } else { v }),
            matrix.map(|_, j, v| if j == k { 0.0 } else { v }),
            matrix.map(|_, j, v| if j == k { f64::NAN } else { v }),
            matrix.map(|i, _, v| if i == k { f64::INFINITY } else { v }),
        ];
        for &always_sparse in ALWAYS_SPARSE {
            let mut lu = plan(always_sparse);
            for broken in &broken {
                assert_eq!(lu.factor(broken), Err(FactorError::Singular));
                let mut b = vec![1.0; matrix.dim()];
                assert!(!lu.solve(&b.clone(), &mut b));
                solved(&mut lu, &matrix);
            }
        }
    }
}

#[test]
fn singular_patterns_are_an_error() {
    for matrix in examples() {
        let n = matrix.dim();
        let no_column = matrix.triplets().filter(|&(_, j, _)| j != 1);
        let others = matrix.triplets().filter(|&(i, j, _)| i > 0 && j > 1);
        let one_row_for_two = others.chain([(0, 0, 1.0), (0, 1, 2.0), (1, 2, 1.0)]);
        for triplets in [no_column.collect(), one_row_for_two.collect(), Vec::new()] {
            let singular = Matrix::new(n, triplets);
            for &always_sparse in ALWAYS_SPARSE {
                let result = plan(always_sparse).factor(&singular);
                assert_eq!(result, Err(FactorError::Singular), "n = {n}");
            }
        }
    }
}

fn limited(matrix: Matrix, max_entries: usize) -> Result<LinSolverUsed, FactorError> {
    Candidate::choose(&matrix.pattern, false, max_entries).map(|chosen| chosen.method())
}

#[test]
fn auto_picks_by_the_pattern() {
    let method = |matrix| limited(matrix, usize::MAX).unwrap();
    let band = |lower, upper, reordered| LinSolverUsed::Band {
        lower,
        upper,
        reordered,
    };
    assert_eq!(method(Matrix::band(3, 1, 1)), LinSolverUsed::Dense);
    assert_eq!(method(Matrix::band(10, 1, 1)), LinSolverUsed::Dense);
    assert_eq!(method(Matrix::band(100, 99, 99)), LinSolverUsed::Dense);
    assert_eq!(method(Matrix::band(1000, 1, 1)), band(1, 1, false));
    assert_eq!(method(Matrix::band(1000, 7, 4)), band(7, 4, false));

    let places = permutation(1000, 5);
    let shuffled = Matrix::band(1000, 8, 8).permuted(&places, &places);
    assert_eq!(method(shuffled), band(8, 8, true));

    if cfg!(feature = "sparse") {
        assert_eq!(method(Matrix::heat(60)), LinSolverUsed::Sparse);
        assert_eq!(method(Matrix::arrow(300)), LinSolverUsed::Sparse);
    } else {
        assert!(matches!(
            method(Matrix::heat(60)),
            LinSolverUsed::Band { lower: ..=60, .. }
        ));
        assert_eq!(method(Matrix::arrow(300)), LinSolverUsed::Dense);
    }
}

#[test]
fn auto_respects_the_size_limit() {
    let method = LinSolverUsed::Band {
        lower: 1,
        upper: 1,
        reordered: false,
    };
    assert_eq!(limited(Matrix::band(10, 1, 1), 40), Ok(method));
    let refused = limited(Matrix::band(10, 1, 1), 39);
    assert_eq!(refused, Err(FactorError::TooLarge { entries: 40 }));
}

/// With quadratic fill or storage, these would need tens of gigabytes.
#[test]
fn large_thin_patterns_stay_thin() {
    let matrices = [
        Matrix::band(100_000, 1, 1),
        #[cfg(feature = "sparse")]
        Matrix::arrow(100_000),
    ];
    for matrix in matrices {
        solved(&mut plan(false), &matrix);
    }
}

/// Masses on rods at index 2, whose constraints have no diagonal.
#[cfg(feature = "sparse")]
#[test]
fn a_constrained_chain_stays_thin_as_it_turns() {
    const LINKS: usize = 300;
    let mut lu = PatternLu::new(true, Isa::detect(), 1000 * LINKS);
    for (turn, cj) in [(0.0, 1e6), (0.01, 1e3), (0.02, 1e2), (0.7, 1e2)] {
        let mut triplets = Vec::new();
        for (link, axis) in (0..LINKS).flat_map(|link| [(link, 0), (link, 1)]) {
            let (q, force, push) = (6 * link + axis, 6 * link + 4, 6 * link + 5);
            let (sin, cos) = (turn * link as f64).sin_cos();
            triplets.extend([(q, q, cj), (q, q + 2, -1.0), (q + 2, q + 2, cj)]);
            let (along, across) = [(cos, -sin), (sin, cos)][axis];
            for (end, sign) in [(Some(q), 1.0), (q.checked_sub(6), -1.0)] {
                let Some(q) = end else { continue };
                let both = [(q, push), (q + 2, force)].map(|(i, j)| [(i, j), (j, i)]);
                triplets.extend(
                    both.as_flattened()
                        .iter()
                        .map(|&(i, j)| (i, j, sign * along)),
                );
                triplets.push((force, q, sign * across));
            }
        }
        solved(&mut lu, &Matrix::new(6 * LINKS, triplets));
    }
}

#[test]
fn can_move_to_another_thread() {
    let matrix = Matrix::heat(5);
    let mut lu = plan(false);
    std::thread::spawn(move || solved(&mut lu, &matrix))
        .join()
        .unwrap();
}
