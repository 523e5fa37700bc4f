use super::*;
use crate::autodiff::scatter;

/// A full band has no fill, so its incomplete factors are complete.
#[test]
fn a_band_is_solved_exactly_whatever_its_slices() {
    const N: usize = 600;
    for (width, stride) in (1..10).flat_map(|width| [(width, 1), (width, 3)]) {
        // Blocks of many lengths, which do not touch.
        let block = |i: usize| i.isqrt().min(15);
        let is_linked = |&(i, j): &(usize, usize)| {
            let apart = i.abs_diff(j);
            block(i) == block(j) && apart % stride == 0 && apart <= width * stride
        };
        let near = (0..N).flat_map(|j| (j.saturating_sub(27)..N.min(j + 28)).map(move |i| (i, j)));
        let pattern = Pattern::from_entries(N, near.filter(is_linked)).unwrap();
        let entry = |i, j| if i == j { 20.0 } else { -scatter(i, j as u32) };
        let matrix = SparseMatrix::from_fn(pattern, entry).unwrap();
        let exact = Vec::from_iter((0..N).map(|j| scatter(j, 0)));
        let mut x = vec![0.0; N];
        (matrix.entries()).for_each(|((i, j), value)| x[i] += value * exact[j]);

        let mut ilu = Ilu::new(&matrix.pattern, Isa::detect(), &Team::default()).unwrap();
        let (b, mut product) = (x.clone(), vec![0.0; N]);
        assert!(ilu.factor(&matrix, |j| 1.0 + j as f64));
        ilu.enter(&b, &mut x);
        ilu.apply(&x, &mut product);
        for found in [&mut x, &mut product] {
            ilu.leave(found);
            let mut errors = found.iter().zip(&exact).map(|(x, exact)| (x - exact).abs());
            assert!(errors.all(|error| error < 1e-6), "{width}, {stride}");
        }
    }
}

/// A grid with sides of these lengths and `fields` unknowns at each point, with fixed values on one face.
fn grid([a, b, c]: [usize; 3], fields: usize) -> SparseMatrix {
    let (steps, n) = ([fields, fields * a, fields * a * b], fields * a * b * c);
    let links = (0..n).flat_map(|i| {
        let axes = steps.into_iter().zip([a, b, c]);
        let next = axes
            .filter(move |&(step, len)| i / step % len + 1 < len)
            .map(move |(step, _)| i + step);
        next.chain(i..i - i % fields + fields)
            .flat_map(move |j| [(i, j), (j, i)])
    });
    let entries = links.filter(|&(i, j)| i == j || !(i / fields).is_multiple_of(a));
    let entry = |i, j| {
        if i == j {
            5.0 + fields as f64
        } else {
            -scatter(i, j as u32)
        }
    };
    SparseMatrix::from_fn(Pattern::from_entries(n, entries).unwrap(), entry).unwrap()
}

fn size(j: usize) -> f64 {
    1e-6 * (1 + j % 7) as f64
}

fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    let largest = expected.iter().fold(0.0, |largest, x| x.abs().max(largest));
    assert!(
        found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() <= tolerance * largest)
    );
}

#[test]
fn products_are_those_of_the_matrix_on_any_grid() {
    for (sides, fields) in [
        ([17, 6, 5], 1),
        ([3, 4, 30], 1),
        ([9, 5, 4], 3),
        ([4, 3, 3], 7),
        ([1, 1, 5], 1),
    ] {
        let matrix = grid(sides, fields);
        let v = Vec::from_iter((0..matrix.pattern.dim()).map(|j| scatter(j, 0)));
        let [mut b, mut found, mut expected] = [(); 3].map(|()| vec![0.0; v.len()]);
        (matrix.entries()).for_each(|((i, j), value)| b[i] += value * size(j) * v[j]);
        for isa in [Isa::PORTABLE, Isa::detect()] {
            let mut ilu = Ilu::new(&matrix.pattern, isa, &Team::default()).unwrap();
            assert!(ilu.factor(&matrix, size));
            ilu.apply(&v, &mut found);
            ilu.enter(&b, &mut expected);
            assert_close(&found, &expected, 1e-13);
        }
    }
}

#[test]
fn plain_slices_get_the_factors_of_any_other() {
    let mut matrix = grid([19, 7, 6], 1);
    let b = Vec::from_iter((0..matrix.pattern.dim()).map(|j| scatter(j, 0)));
    let mut both =
        [(); 2].map(|()| Ilu::new(&matrix.pattern, Isa::detect(), &Team::default()).unwrap());
    assert!(2 * both[0].is_plain.iter().filter(|&&is| is).count() > both[0].is_plain.len());
    both[1].is_plain.fill(false);
    let [found, expected] = both.each_mut().map(|ilu| {
        let mut x = b.clone();
        assert!(ilu.factor(&matrix, size));
        ilu.enter(&b, &mut x);
        x
    });
    assert_close(&found, &expected, 1e-6);

    let fixed = matrix.pattern.position(19 * 24, 19 * 24).unwrap();
    matrix.values[fixed] = 0.0;
    assert!(both.iter_mut().all(|ilu| !ilu.factor(&matrix, size)));
}
