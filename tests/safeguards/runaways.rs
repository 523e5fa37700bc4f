//! Loose tolerances, under which a small error leads to another solution altogether.

use sundials_ida::{Builder, ErrorKind, Ida};

use super::ways::*;
use crate::common::checks::*;

/// The first concentration is 2.083e-8 at t = 1e11, in the test set of the University of Bari.
#[test]
fn robertson_stays_on_its_solution_at_loose_tolerances() {
    let tolerances = [(1e-2, 1e-7), (1e-2, 1e-8), (1e-1, 1e-5), (1e-1, 1e-8)];
    for ((rtol, atol), conserves) in tolerances
        .into_iter()
        .flat_map(|given| [(given, true), (given, false)])
    {
        let builder = Ida::builder(move |_t, y, yp, r| {
            let (slow, fast) = (0.04 * y[0] - 1e4 * y[1] * y[2], 3e7 * y[1] * y[1]);
            let third = if conserves {
                y[0] + y[1] + y[2] - 1.0
            } else {
                yp[2] - fast
            };
            r.copy_from_slice(&[yp[0] + slow, yp[1] - slow + fast, third]);
        });
        let start: Start<'_> = (&[1.0, 0.0, 0.0], &[-0.04, 0.04, 0.0]);
        let builder = builder.rtol(rtol).atol(atol);
        assert_follows(
            builder,
            (&[0.0, 1e11], start),
            (0, |_| 2.083e-8),
            30.0 * atol,
        );
    }
}

/// y' = −y·(1 − t / 20), which falls to e⁻¹⁰ and is back at 1 by t = 40.
fn dormant<'a>(atol: f64) -> Builder<'a> {
    Ida::builder(|t, y, yp, r| r[0] = yp[0] + y[0] * (1.0 - t / 20.0))
        .rtol(1e-4)
        .atol(atol)
}

#[test]
fn a_variable_that_errors_take_below_zero_does_not_grow_there() {
    for way in WAYS {
        let run = |atol: f64, safeguards| {
            let mut solver = dormant(atol).safeguards(safeguards).build().unwrap();
            rows(&mut solver, way, &grid(40.0, 40), (&[1.0], &[-1.0])).map(|rows| rows[40][0])
        };
        let atols = (1..=160).map(|k| 5e-6 * f64::from(k));
        let strays: Vec<_> = atols
            .filter(|&atol| run(atol, false).unwrap() < -0.1)
            .collect();
        assert!(strays.len() >= 3, "{strays:?}");
        for atol in strays {
            match way {
                Way::Solve => assert_near(run(atol, true).unwrap(), 1.0, 0.1),
                _ => drop(failure(
                    run(atol, true),
                    ErrorKind::Unreliable,
                    &["y[0] changed sign below"],
                )),
            }
        }
    }
}

#[test]
fn a_variable_that_is_driven_below_zero_is_left_alone() {
    let builder = || {
        let drive = |t: f64| 1e-3 * (t - 30.0).max(0.0).powi(3);
        Ida::builder(move |t, y, yp, r| r[0] = yp[0] + y[0] * (1.0 - t / 40.0) + drive(t))
            .atol(1e-6)
    };
    let [guarded, plain] = [true, false].map(|on| {
        let mut solver = builder().safeguards(on).build().unwrap();
        solver.solve([0.0, 45.0], [1.0], [-1.0]).unwrap()
    });
    assert!(guarded.values.y[[1, 0]] < -1.0);
    assert_eq!(guarded.values.y, plain.values.y);
}

#[test]
fn an_intermediate_that_starts_at_zero_is_repaired_too() {
    // A → B, and B + B → C, so that B tends to 1/t.
    for atol in [1e-2, 3e-3] {
        let builder = Ida::builder(|_, y, yp, r| {
            r.copy_from_slice(&[yp[0] + y[0], yp[1] - y[0] + y[1] * y[1]])
        });
        let mut solver = builder.rtol(1e-2).atol(atol).build().unwrap();
        let solution = solver.solve([0.0, 1e12], [1.0, 0.0], [-1.0, 1.0]).unwrap();
        assert_near(solution.values.y[[1, 1]], 1e-12, atol);
    }
}
