//! The planar pendulum of the examples, against a published table and the exact motion.

use sundials_ida::ndarray::ArrayView1;

use crate::{lagrangian, model};

fn assert_close(found: ArrayView1<f64>, expected: [f64; 5], tolerance: f64) {
    let close = found
        .iter()
        .zip(expected)
        .all(|(a, b)| (a - b).abs() < tolerance);
    assert!(close, "{found} for {expected:?}");
}

/// The table is from the documentation of the STREAM package, and is itself off by up to 1e-5.
#[test]
fn it_matches_the_published_table() {
    let table = [
        [0.866025, -0.5, 0.0, 0.0, -0.5],
        [0.592664, -0.805450, -0.629538, -0.463228, -1.416349],
        [-0.304225, -0.952604, -0.906323, 0.289441, -1.857788],
    ];
    for swing in [model::swing, lagrangian::swing] {
        let states = swing(&[0.0, 1.0, 2.0]).unwrap().values.y;
        for (row, expected) in table.into_iter().enumerate() {
            assert_close(states.row(row), expected, 3e-5);
        }
    }
}

/// Jacobi's sn, cn and dn of modulus `k`, by the descending Landen transformation.
fn jacobi(u: f64, k: f64) -> (f64, f64, f64) {
    if k < 1e-9 {
        return (u.sin(), u.cos(), 1.0);
    }
    let complement = (1.0 - k * k).sqrt();
    let smaller = (1.0 - complement) / (1.0 + complement);
    let (sn, cn, dn) = jacobi(u / (1.0 + smaller), smaller);
    let term = smaller * sn * sn;
    let divisor = 1.0 + term;
    (
        (1.0 + smaller) * sn / divisor,
        cn * dn / divisor,
        (1.0 - term) / divisor,
    )
}

/// Released at the angle a₀, with k = sin(a₀/2), the pendulum follows sin(a/2) = k·cd(t).
#[test]
fn it_follows_the_exact_motion() {
    let k = 0.5;
    let times: Vec<_> = (0..60).map(|n| f64::from(n) * 10.0 / 59.0).collect();
    let runs = [model::swing, lagrangian::swing].map(|swing| swing(&times).unwrap());
    for (row, &t) in times.iter().enumerate() {
        let (sn, cn, dn) = jacobi(t, k);
        let (sin, cos) = (2.0 * (k * cn / dn).asin()).sin_cos();
        let rate = -2.0 * k * (1.0 - k * k).sqrt() * sn / dn;
        let exact = [sin, -cos, rate * cos, rate * sin, -cos - rate * rate];
        for run in &runs {
            assert_close(run.values.y.row(row), exact, 1e-5);
        }
    }
}
