//! The dense and band factorisations against SUNDIALS' own.

use std::ffi::c_void;

use fastrand::Rng;
use sundials_sys::sunindextype as Index;

use super::StoredLu;
use super::elimination::Singular;
use crate::jacobian::Layout;
use crate::kernels::Isa;

unsafe extern "C" {
    fn SUNDlsMat_denseGETRF(a: *mut c_void, m: Index, n: Index, p: *mut Index) -> Index;
    fn SUNDlsMat_denseGETRS(a: *mut c_void, n: Index, p: *mut Index, b: *mut f64);
    fn SUNDlsMat_bandGBTRF(
        a: *mut c_void,
        n: Index,
        mu: Index,
        ml: Index,
        smu: Index,
        p: *mut Index,
    ) -> Index;
    fn SUNDlsMat_bandGBTRS(
        a: *mut c_void,
        n: Index,
        smu: Index,
        ml: Index,
        p: *mut Index,
        b: *mut f64,
    );
}

/// The size of a matrix and, unless it is stored dense, its lower and upper widths.
#[derive(Clone, Copy, Debug)]
struct Shape {
    n: usize,
    band: Option<(usize, usize)>,
}

impl Shape {
    /// Stores `entry(i, j)` at every place that the shape has.
    fn matrix(self, mut entry: impl FnMut(usize, usize) -> f64) -> Vec<f64> {
        let n = self.n;
        let Some((lower, upper)) = self.band else {
            return (0..n * n).map(|at| entry(at % n, at / n)).collect();
        };
        let height = 2 * lower + upper + 1;
        let mut a = vec![0.0; n * height];
        for j in 0..n {
            for i in j.saturating_sub(upper)..n.min(j + lower + 1) {
                a[j * height + lower + upper + i - j] = entry(i, j);
            }
        }
        a
    }

    fn stock_solution(self, a: &[f64], b: &[f64]) -> Result<Vec<f64>, Singular> {
        let (mut a, mut b) = (a.to_vec(), b.to_vec());
        let height = a.len() / self.n;
        let mut columns: Vec<_> = a.chunks_mut(height).map(<[f64]>::as_mut_ptr).collect();
        let mut pivots = vec![0; self.n];
        let (a, p, n) = (
            columns.as_mut_ptr().cast(),
            pivots.as_mut_ptr(),
            self.n as Index,
        );
        let band = self
            .band
            .map(|(lower, upper)| (lower as Index, upper as Index));
        // SAFETY: there are `n` pivots and `n` columns, each as high as the shape requires.
        let status = unsafe {
            match band {
                None => SUNDlsMat_denseGETRF(a, n, n, p),
                Some((ml, mu)) => SUNDlsMat_bandGBTRF(a, n, mu, ml, mu + ml, p),
            }
        };
        if status > 0 {
            return Err(Singular);
        }
        // SAFETY: as above; `b` has `n` values, and the factorisation set every pivot.
        unsafe {
            match band {
                None => SUNDlsMat_denseGETRS(a, n, p, b.as_mut_ptr()),
                Some((ml, mu)) => SUNDlsMat_bandGBTRS(a, n, mu + ml, ml, p, b.as_mut_ptr()),
            }
        }
        Ok(b)
    }
}

struct Lu(StoredLu);

impl Lu {
    fn on_each_isa(Shape { n, band }: Shape) -> [Self; 2] {
        let layout = band.map_or(Layout::Dense, |(lower, upper)| Layout::Band {
            lower,
            upper,
        });
        [Isa::PORTABLE, Isa::detect()].map(|isa| Self(StoredLu::new(n, layout, isa).unwrap()))
    }

    fn solve(&mut self, a: &[f64], b: &[f64]) -> Vec<f64> {
        let mut x = b.to_vec();
        self.0.solve(a, None, &mut x);
        x
    }

    /// Solves even if the factorisation fails, which must be harmless, and twice, which must not
    /// use the factors up.
    fn solution(&mut self, a: &[f64], b: &[f64]) -> Result<Vec<f64>, Singular> {
        let mut a = a.to_vec();
        let factored = self.0.factor(&mut a);
        self.solve(&a, &vec![1.0; b.len()]);
        let x = self.solve(&a, b);
        factored.map(|()| x)
    }
}

fn dense_shapes() -> impl Iterator<Item = Shape> {
    (1..=36)
        .chain([47, 63, 64, 65, 100, 131, 200])
        .map(|n| Shape { n, band: None })
}

fn band_shapes() -> impl Iterator<Item = Shape> {
    let mut rng = Rng::with_seed(1);
    let narrow = (0..6).flat_map(|lower| (0..6).map(move |upper| (40, lower, upper)));
    let any = (1..90).map(move |n| (n, rng.usize(..n), rng.usize(..n)));
    let chosen = [
        (2, 1, 1),
        (3, 2, 2),
        (30, 29, 29),
        (90, 8, 8),
        (90, 10, 10),
        (60, 12, 0),
        (60, 13, 0),
        (60, 0, 21),
        (60, 2, 19),
        (150, 17, 3),
        (300, 50, 50),
    ];
    narrow
        .chain(any)
        .chain(chosen)
        .map(|(n, lower, upper)| Shape {
            n,
            band: Some((lower, upper)),
        })
}

/// A matrix of random fill, values and need for pivoting.
fn random_matrix(shape: Shape, rng: &mut Rng) -> Vec<f64> {
    let density = [1.0, 1.0, 0.5, 0.1, 2.0 / shape.n as f64, 0.0][rng.usize(..6)];
    let near = rng.usize(..4);
    // Small integers make ties between pivots, and exact cancellation.
    let integers = rng.u8(..3) == 0;
    let dominant = [0.0, 0.9, 1.0][rng.usize(..3)];
    let empty_column = rng.usize(..8 * shape.n);
    shape.matrix(|i, j| {
        let value = if integers {
            f64::from(rng.i8(-2..=2))
        } else {
            rng.f64() - 0.5
        };
        if j == empty_column {
            0.0
        } else if i == j && rng.f64() < dominant {
            value + 64.0
        } else if i.abs_diff(j) <= near || rng.f64() < density {
            value
        } else {
            0.0
        }
    })
}

fn assert_equal_to_stock(shapes: impl Iterator<Item = Shape>) {
    let mut rng = Rng::with_seed(2);
    let (mut solved, mut singular) = (0, 0);
    for shape in shapes {
        let mut lus = Lu::on_each_isa(shape);
        for round in 0..24 {
            let mut a = random_matrix(shape, &mut rng);
            // IDA's successive matrices have one pattern and drifting values.
            for drift in [0.0, 0.01, 1.0] {
                a.iter_mut()
                    .for_each(|value| *value *= 1.0 + drift * rng.f64());
                let b: Vec<_> = (0..shape.n).map(|_| rng.f64() - 0.5).collect();
                let expected = shape.stock_solution(&a, &b);
                match &expected {
                    Ok(x) if x.iter().all(|x| x.is_finite()) => solved += 1,
                    Ok(_) => continue,
                    Err(_) => singular += 1,
                }
                for lu in &mut lus {
                    assert_eq!(lu.solution(&a, &b), expected, "{shape:?}, round {round}");
                }
            }
        }
    }
    assert!(
        solved > 1000 && singular > 100,
        "{solved} solved, {singular} singular"
    );
}

#[test]
fn dense_solutions_equal_stock() {
    assert_equal_to_stock(dense_shapes());
}

#[test]
fn band_solutions_equal_stock() {
    assert_equal_to_stock(band_shapes());
}

/// One entry changes at a time, so that the last pattern and pivots nearly fit: they may lack one
/// place, lose one tie, or meet one zero.
#[test]
fn small_changes_to_a_mostly_zero_matrix_are_noticed() {
    let mut rng = Rng::with_seed(4);
    let shape = Shape { n: 24, band: None };
    let mut lus = Lu::on_each_isa(shape);
    let b: Vec<_> = (0..shape.n).map(|_| rng.f64()).collect();
    let mut solved = 0;
    for _ in 0..200 {
        let mut a = shape.matrix(|i, j| {
            if i.abs_diff(j) <= 1 {
                [-1.0, 1.0, 2.0][rng.usize(..3)]
            } else {
                0.0
            }
        });
        for _ in 0..20 {
            let j = rng.usize(..shape.n);
            let i = rng.usize(j.saturating_sub(2)..shape.n.min(j + 3));
            a[j * shape.n + i] = f64::from(rng.i8(-2..=2));
            let expected = shape.stock_solution(&a, &b);
            solved += usize::from(expected.is_ok());
            for lu in &mut lus {
                assert_eq!(lu.solution(&a, &b), expected);
            }
        }
    }
    assert!(solved > 1000, "{solved} solved");
}

#[test]
fn misuse_and_non_finite_input_leave_the_solver_usable() {
    let mut rng = Rng::with_seed(3);
    for shape in dense_shapes().chain(band_shapes()) {
        let good = shape.matrix(|i, j| [4.0, 1.0].get(i.abs_diff(j)).copied().unwrap_or(0.0));
        let b = vec![1.0; shape.n];
        for mut lu in Lu::on_each_isa(shape) {
            lu.solve(&good, &b);
            for bad in [f64::NAN, f64::INFINITY, f64::MAX, 5e-324] {
                for share in [0.01, 0.3, 1.0] {
                    let mut a = random_matrix(shape, &mut rng);
                    a.iter_mut()
                        .filter(|x| **x != 0.0 && rng.f64() < share)
                        .for_each(|x| *x = bad);
                    let _ = lu.solution(&a, &vec![bad; shape.n]);
                }
            }
            assert_eq!(
                lu.solution(&good, &b),
                shape.stock_solution(&good, &b),
                "{shape:?}"
            );
        }
    }
}
